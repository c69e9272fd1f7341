#include "output/libcurl.h"

#include "base/error.h"

#include <dlfcn.h>

bool pm_libcurl_load(pm_libcurl *curl, GError **error) {
    void *library = dlopen("libcurl.so.4", RTLD_LAZY | RTLD_NODELETE);
    if (library == NULL) {
        return pm_fail(error, "--push needs libcurl (the package libcurl4 or libcurl): %s",
                       dlerror());
    }
    // Every version with this file name has all of them.
    *(void **)&curl->init = dlsym(library, "curl_easy_init");
    *(void **)&curl->cleanup = dlsym(library, "curl_easy_cleanup");
    *(void **)&curl->set = dlsym(library, "curl_easy_setopt");
    *(void **)&curl->get = dlsym(library, "curl_easy_getinfo");
    *(void **)&curl->perform = dlsym(library, "curl_easy_perform");
    *(void **)&curl->describe = dlsym(library, "curl_easy_strerror");
    *(void **)&curl->append = dlsym(library, "curl_slist_append");
    *(void **)&curl->free_list = dlsym(library, "curl_slist_free_all");
    dlclose(library);
    return true;
}
