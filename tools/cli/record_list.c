#include "cli/record_list.h"

#include "base/text.h"
#include "cli/terminal.h"
#include "jvm/jvm.h"

#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#define ROW "%7s  %-10s  %-12s  %s\n"
enum { COMMAND_WIDTH = 100 };

static void print_row(const pm_process *process, const pm_jvm *jvm) {
    const struct passwd *account = getpwuid(process->uid);
    g_autofree char *pid = g_strdup_printf("%d", process->pid);
    g_autofree char *uid = g_strdup_printf("%u", process->uid);
    g_autofree char *version = pm_text_printable(jvm->version != NULL ? jvm->version : "?");
    g_autofree char *command = pm_text_printable(*jvm->command ? jvm->command : process->name);
    g_autofree char *start =
        g_utf8_substring(command, 0, MIN(g_utf8_strlen(command, -1), COMMAND_WIDTH));
    printf(ROW, pid, account != NULL ? account->pw_name : uid, version, start);
}

void pm_list_jvms(void) {
    g_autoptr(GArray) pids = pm_process_list();
    unsigned count = 0;
    for (guint i = 0; i < pids->len; i++) {
        g_autoptr(pm_process) process = pm_process_open(g_array_index(pids, pid_t, i), NULL);
        g_autoptr(pm_jvm) jvm = process != NULL ? pm_jvm_inspect(process, NULL) : NULL;
        if (jvm == NULL) {
            continue;
        }
        if (count++ == 0) {
            printf(ROW, "PID", "USER", "JAVA", "COMMAND");
        }
        print_row(process, jvm);
    }
    (void)fflush(stdout);
    const char *others = geteuid() != 0 ? "; only root sees those of other users" : "";
    if (count == 0) {
        pm_say("no JVM is running%s", others);
    } else {
        pm_say("choose one with '%s -p PID'%s", g_get_prgname(), others);
    }
}
