#include "base/out_of_memory.h"
#include "cli/commands.h"
#include "cli/terminal.h"

#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"record", pm_command_record, "profile processes, a command or the whole host"},
    {"resolve", pm_command_resolve, "turn a perf recording into a profile"},
    {"top", pm_command_top, "show the hottest methods, live"},
    {"diff", pm_command_diff, "compare two profiles"},
    {"trace", pm_command_trace, "count and time the calls of chosen methods"},
    {"attach", pm_command_attach, "load the agent into a running JVM"},
    {"detach", pm_command_detach, "stop the agent in a running JVM"},
    {"doctor", pm_command_doctor, "check this machine, and a JVM, for what profiling needs"},
};

static void print_usage(FILE *out) {
    (void)fputs("Usage:\n  perfmap COMMAND [OPTION...]\n\nCommands:\n", out);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        (void)fprintf(out, "  %-9s%s\n", commands[i].name, commands[i].summary);
    }
    (void)fputs("\n`perfmap COMMAND --help` lists a command's options.\n", out);
}

// Safe in a signal handler, and without memory.
G_GNUC_NORETURN static void die(const char *message) {
    (void)!write(STDERR_FILENO, message, strlen(message));
    _exit(1);
}

// Recordings are mapped, and this is how the kernel reports that a mapped page is gone.
static void on_lost_page(int number) {
    (void)number;
    die("perfmap: an input was shortened, or its disk failed, while it was read\n");
}

static void on_out_of_memory(void) {
    die("perfmap: out of memory; raise its limit (ulimit -v or -d, or the container's), or ask for "
        "a smaller profile\n");
}

int main(int argc, char **argv) {
    pm_out_of_memory_catch(on_out_of_memory);
    (void)signal(SIGBUS, on_lost_page);
    // Only the character set: numbers in the results must not depend on the user's locale.
    (void)setlocale(LC_CTYPE, "");
    if (argc < 2) {
        print_usage(stderr);
        return 2;
    }
    const char *name = argv[1];
    if (g_strv_contains((const char *const[]){"--help", "-h", "help", NULL}, name)) {
        print_usage(stdout);
        return 0;
    }
    if (strcmp(name, "--version") == 0) {
        (void)puts("perfmap " PERFMAP_VERSION);
        return 0;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (strcmp(name, commands[i].name) == 0) {
            g_autofree char *program = g_strconcat("perfmap ", name, NULL);
            g_set_prgname(program);
            return commands[i].run(argc - 1, argv + 1);
        }
    }
    pm_say("unknown command '%s'; `perfmap --help` lists the commands", name);
    return 2;
}
