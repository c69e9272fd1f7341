// What a process shows of the HotSpot JVM in it, learned without disturbing it.
#pragma once

#include "host/process.h"

G_BEGIN_DECLS

// Who would take a SIGQUIT.
typedef enum {
    PM_QUIT_HOTSPOT,
    PM_QUIT_REDUCED, // not HotSpot, because of -Xrs
    PM_QUIT_UNKNOWN, // nobody, or perhaps a program around the JVM
} pm_quit_handler;

typedef struct {
    char *version; // such as "17.0.15"; null when the JVM keeps no counters
    char *main;    // the main class, or the name of the jar; "" when unknown
    char *command; // the main class or jar, with its arguments
    GStrv options; // the JVM's options in the order that they take effect, as far as they show
    char *agent;   // the path from which it has loaded a library named like our agent, or null
    bool started;  // it has finished starting
    pm_quit_handler quit_handler;
    bool attach_disabled, agent_from_start;
} pm_jvm;

// Fails when the process holds no HotSpot JVM, or none yet.
pm_jvm *pm_jvm_inspect(const pm_process *process, GError **error);
void pm_jvm_free(pm_jvm *jvm);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_jvm, pm_jvm_free)

// Whether `options`, one or several, load the agent when a JVM starts.
bool pm_jvm_options_load_agent(const char *options);
// The value of -XX:+NAME or -XX:-NAME, or `otherwise`.
bool pm_jvm_flag(const pm_jvm *jvm, const char *name, bool otherwise);
// The value of -XX:NAME=VALUE, which lives as long as `jvm`; or null.
const char *pm_jvm_value(const pm_jvm *jvm, const char *name);

G_END_DECLS
