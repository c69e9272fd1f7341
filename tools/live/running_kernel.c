#include "live/running_kernel.h"

#include "host/system.h"
#include "native/identity.h"

#include <stdio.h>
#include <unistd.h>

// The symbol is among the first, and reading them all is slow.
uint64_t pm_running_kernel_start(void) {
    FILE *symbols = fopen("/proc/kallsyms", "re");
    if (symbols == NULL) {
        return 0;
    }
    char line[512];
    bool found = false;
    while (!found && fgets(line, sizeof line, symbols) != NULL) {
        found = g_str_has_suffix(line, " _stext\n");
    }
    (void)fclose(symbols);
    return found ? g_ascii_strtoull(line, NULL, 16) : 0;
}

// The rule is kallsyms_show_value, in the kernel.
const char *pm_running_kernel_remedy(void) {
    if (pm_system_setting("kptr_restrict", 0) > 1) {
        return "run 'sudo sysctl kernel.kptr_restrict=1', and perfmap as root";
    }
    return geteuid() == 0 ? "give perfmap's container or service the capability SYSLOG"
                          : "run perfmap as root, or run 'sudo sysctl kernel.kptr_restrict=0 "
                            "kernel.perf_event_paranoid=1'";
}

static void visit_mapping(pm_mapping mapping, pm_snapshot_visitor visit, void *context) {
    mapping.kernel = mapping.executable = true;
    visit(&(pm_record){.kind = PM_RECORD_MAPPING, .pid = UINT32_MAX, .mapping = mapping}, context);
}

// A line reads "NAME SIZE USERS DEPENDENTS STATE ADDRESS".
static void describe_module(const char *line, pm_snapshot_visitor visit, void *context) {
    enum { NAME, SIZE, ADDRESS = 5 };
    g_auto(GStrv) fields = g_strsplit(line, " ", 0);
    if (g_strv_length(fields) <= ADDRESS) {
        return;
    }
    g_autofree char *path = g_strdup_printf("[%s]", fields[NAME]);
    g_autofree char *notes =
        g_strdup_printf("/sys/module/%s/notes/.note.gnu.build-id", fields[NAME]);
    visit_mapping((pm_mapping){.start = g_ascii_strtoull(fields[ADDRESS], NULL, 16),
                               .size = g_ascii_strtoull(fields[SIZE], NULL, 10),
                               .path = path,
                               .build_id = pm_build_id_of_notes(notes)},
                  visit, context);
}

bool pm_running_kernel_describe(pm_snapshot_visitor visit, void *context) {
    uint64_t start = pm_running_kernel_start();
    if (start == 0) {
        return false;
    }
    visit_mapping((pm_mapping){.start = start,
                               .size = UINT64_MAX - start,
                               .offset = start,
                               .path = "[kernel.kallsyms]_stext",
                               .build_id = pm_build_id_of_notes("/sys/kernel/notes")},
                  visit, context);
    g_autofree char *modules = NULL;
    g_file_get_contents("/proc/modules", &modules, NULL, NULL);
    g_auto(GStrv) lines = g_strsplit(modules != NULL ? modules : "", "\n", 0);
    for (char **line = lines; *line != NULL; line++) {
        describe_module(*line, visit, context);
    }
    return true;
}
