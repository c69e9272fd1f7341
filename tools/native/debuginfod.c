// libdebuginfod brings in libcurl and some thirty other libraries, which take longer to load than
// a small recording takes to resolve. So it is loaded on first use.
#include "native/debuginfod.h"

#include <dlfcn.h>
#include <unistd.h>

typedef void *begin_function(void);
typedef int find_function(void *client, const unsigned char *id, int size, char **path);
typedef void end_function(void *client);

char *pm_debuginfod_fetch(const pm_build_id *id, pm_debuginfod_file file) {
    const char *servers = g_getenv("DEBUGINFOD_URLS");
    if (servers == NULL || *servers == '\0') {
        return NULL;
    }
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (library == NULL) {
        return NULL;
    }
    begin_function *begin = (begin_function *)dlsym(library, "debuginfod_begin");
    end_function *end = (end_function *)dlsym(library, "debuginfod_end");
    find_function *find =
        (find_function *)dlsym(library, file == PM_DEBUGINFOD_BINARY ? "debuginfod_find_executable"
                                                                     : "debuginfod_find_debuginfo");
    void *client = begin != NULL && end != NULL && find != NULL ? begin() : NULL;
    char *path = NULL;
    if (client != NULL) {
        int fd = find(client, id->bytes, id->size, &path);
        if (fd >= 0) {
            close(fd);
        }
        end(client);
    }
    dlclose(library);
    return path;
}
