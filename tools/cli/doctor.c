// perfmap doctor [PID]. It changes nothing, and neither signals nor attaches to the JVM.
#include "base/text.h"
#include "cli/commands.h"
#include "cli/live_arguments.h"
#include "cli/terminal.h"
#include "jvm/attach.h"
#include "jvm/library.h"
#include "live/running_kernel.h"
#include "sampler/sampler.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

typedef enum {
    FINE,
    LIMITED, // `record` works, but shows less than it could
    BROKEN,
} verdict;

enum { NEEDED_SPACE = 32 << 20 };

// Prints a finding and returns whether it is BROKEN. A remedy follows the first "; ".
G_GNUC_PRINTF(3, 4) static bool find(verdict level, const char *topic, const char *format, ...) {
    static const char *const labels[] = {"ok", "note", "PROBLEM"};
    va_list values;
    va_start(values, format);
    g_autofree char *raw = g_strdup_vprintf(format, values);
    va_end(values);
    g_autofree char *text = pm_text_printable(raw);
    g_auto(GStrv) parts = g_strsplit(text, "; ", 2);
    printf("%-8s%-16s%s\n", labels[level], topic, parts[0]);
    if (parts[1] != NULL) {
        printf("%24sfix: %s\n", "", parts[1]);
    }
    return level == BROKEN;
}

static bool check_agent(void) {
    g_autoptr(GError) error = NULL;
    g_autofree char *library = pm_library_find(&error);
    return library != NULL ? find(FINE, "agent", "%s", library)
                           : find(BROKEN, "agent", "%s", error->message);
}

static bool check_sampler(void) {
    g_autoptr(GError) error = NULL;
    g_auto(pm_sampler_ability) ability = {0};
    if (!pm_sampler_probe(&ability, &error)) {
        return find(BROKEN, "sampler", "only alloc, live, lock and native-memory work: %s",
                    error->message);
    }
    const char *level = pm_sampler_level_name(ability.level);
    return ability.reason == NULL ? find(FINE, "sampler", "%s", level)
                                  : find(LIMITED, "sampler", "%s: %s", level, ability.reason);
}

// Only recordings for `resolve` need it, and events in a spelling that the sampler does not know.
static void check_perf(void) {
    g_autofree char *program = g_find_program_in_path("perf");
    find(FINE, "perf", "%s",
         program != NULL ? program : "not installed, which record and top do not need");
}

static bool check_kernel_symbols(void) {
    if (pm_running_kernel_start() != 0) {
        return find(FINE, "kernel symbols", "/proc/kallsyms has addresses");
    }
    return find(LIMITED, "kernel symbols",
                "kernel frames have no names, because /proc/kallsyms hides addresses; %s",
                pm_running_kernel_remedy());
}

static bool check_tmp(const pm_process *process) {
    g_autoptr(GError) error = NULL;
    int tmp = pm_process_open_directory(process, "/tmp", &error);
    if (tmp < 0) {
        return find(BROKEN, "/tmp", "%s; give the JVM a writable /tmp", error->message);
    }
    struct statvfs system = {0};
    fstatvfs(tmp, &system);
    bool writable = true; // as far as this user can tell
    if (pm_process_assume_identity(process)) {
        writable = faccessat(tmp, ".", W_OK, AT_EACCESS) == 0;
        pm_process_restore_identity();
    }
    close(tmp);
    if (!writable) {
        return find(BROKEN, "/tmp", "the JVM cannot write to it; give the JVM a writable /tmp");
    }
    uint64_t free_space = (uint64_t)system.f_bavail * system.f_frsize;
    return find(free_space < NEEDED_SPACE ? LIMITED : FINE, "/tmp", "%" PRIu64 " MiB free%s",
                free_space >> 20, free_space < NEEDED_SPACE ? "; make room for the journal" : "");
}

static bool check_attach(const pm_process *process, const pm_jvm *jvm) {
    g_autoptr(GError) error = NULL;
    if (jvm->agent_from_start) {
        return find(FINE, "attach", "not needed: the JVM was started with the agent");
    }
    if (!pm_attach_check(process, jvm, &error)) {
        return find(BROKEN, "attach", "%s", error->message);
    }
    if (!pm_jvm_flag(jvm, "EnableDynamicAgentLoading", true)) {
        return find(LIMITED, "attach",
                    "-XX:-EnableDynamicAgentLoading leaves only Compiler.perfmap, without inlined "
                    "or interpreted methods; restart the JVM with -agentpath:libperfmap.so or "
                    "-XX:+EnableDynamicAgentLoading");
    }
    return find(FINE, "attach", "the agent can be loaded");
}

static void check_flags(const pm_jvm *jvm) {
    if (pm_jvm_flag(jvm, "PreserveFramePointer", jvm->agent_from_start)) {
        find(FINE, "frame pointers", "on");
    } else {
        find(LIMITED, "frame pointers",
             "off, which matters to 'perf record -g' and --call-graph fp, not to stack copies; "
             "start the JVM with %s",
             jvm->agent_from_start ? "-XX:+PreserveFramePointer" : "-agentpath:libperfmap.so");
    }
    if (pm_jvm_flag(jvm, "DebugNonSafepoints", jvm->agent_from_start)) {
        find(FINE, "inlining", "exact in all compiled code");
    } else {
        find(LIMITED, "inlining",
             "lines and inlined methods are coarse in code compiled without the agent; start the "
             "JVM with -agentpath:libperfmap.so, or -XX:+UnlockDiagnosticVMOptions "
             "-XX:+DebugNonSafepoints");
    }
    if (pm_jvm_flag(jvm, "DumpPerfMapAtExit", false)) {
        find(LIMITED, "map",
             "the JVM overwrites the agent's map at exit; remove "
             "-XX:+DumpPerfMapAtExit");
    }
}

static bool check_jvm(pid_t pid) {
    g_autoptr(GError) error = NULL;
    g_autoptr(pm_process) process = pm_process_open(pid, &error);
    g_autoptr(pm_jvm) jvm = process != NULL ? pm_attach_await(process, &error) : NULL;
    if (jvm == NULL) {
        return find(BROKEN, "JVM", "%s", error->message);
    }
    find(FINE, "JVM", "Java %s, user %u%s", jvm->version != NULL ? jvm->version : "HotSpot",
         process->uid, process->root != AT_FDCWD ? ", with its own file system" : "");
    bool broken = check_attach(process, jvm);
    broken |= check_tmp(process);
    check_flags(jvm);
    return broken;
}

int pm_command_doctor(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GOptionContext) context = pm_arguments_context(
        "[PID]",
        "Checks the sampler, kernel symbols and a JVM's flags, and prints the fix for each\n"
        "problem. It changes nothing.",
        NULL);
    pid_t pid = 0;
    if (!pm_arguments_parse(context, &argc, &argv, 1, &error) ||
        (argc > 1 && !pm_process_parse_pid(argv[1], &pid, &error))) {
        return pm_say_error(error);
    }
    bool broken = check_agent();
    broken |= check_sampler();
    check_perf();
    broken |= check_kernel_symbols();
    broken |= pid != 0 && check_jvm(pid);
    return broken ? 1 : 0;
}
