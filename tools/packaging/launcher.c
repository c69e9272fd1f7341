// bin/perfmap of the portable archive. The archive brings its own C library, and an executable can
// only name its loader by an absolute path. So this one is static, finds the loader beside itself,
// and becomes the real program. The environment, which a recorded command inherits, stays as it is.
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int fail(const char *what) {
    (void)fprintf(stderr, "perfmap: %s: %s\n", what, strerror(errno));
    return EXIT_FAILURE;
}

int main(int argc, char **argv) {
    char self[PATH_MAX] = "";
    if (argc < 1 || readlink("/proc/self/exe", self, sizeof self - 1) < 0) {
        return fail("/proc must be mounted, to find the rest of the archive");
    }
    const char *top = dirname(dirname(self));
    char loader[PATH_MAX + sizeof "/libexec/perfmap"];
    char program[PATH_MAX + sizeof "/libexec/program"];
    // The loader has the program's name, because ps(1) shows that.
    (void)snprintf(loader, sizeof loader, "%s/libexec/perfmap", top);
    (void)snprintf(program, sizeof program, "%s/libexec/program", top);

    // The loader expands $ORIGIN itself, so the archive's path may hold `:` and `;`.
    char *const options[] = {argv[0],   "--inhibit-cache", "--library-path", "$ORIGIN",
                             "--argv0", argv[0],           program};
    const size_t option_count = sizeof options / sizeof *options;
    char *arguments[option_count + (size_t)argc];
    memcpy((void *)arguments, (const void *)options, sizeof options);
    memcpy((void *)(arguments + option_count), (const void *)(argv + 1),
           (size_t)argc * sizeof *argv);
    execv(loader, arguments);
    return fail(loader);
}
