#include "jvm/jvm.h"

#include "base/error.h"
#include "host/maps.h"
#include "jvm/counters.h"

#include <unistd.h>

// HotSpot maps 32 or 64 KiB unless told otherwise, and cuts its strings at 1,024 characters.
enum { MAX_COUNTERS_SIZE = 256 << 10, MAX_COUNTER_TEXT = 1023 };
// Without counters, the age at which a JVM is taken to have started: if it shows the threads that
// it makes last; if it gives its threads no names, as many builds of JDK 8 do not; and in any case.
#define START_SECONDS 0.5
#define BLIND_START_SECONDS 3.0
#define SLOWEST_START_SECONDS 8.0

// The path of a mapping that has `part` in it, or null.
static const char *find_mapping(const GArray *mappings, const char *part) {
    for (guint i = 0; i < mappings->len; i++) {
        const char *path = g_array_index(mappings, pm_mapping, i).path;
        if (strstr(path, part) != NULL) {
            return path;
        }
    }
    return NULL;
}

// The file is copied, not mapped, because its owner could truncate it.
static GHashTable *read_counters(const pm_process *process, const char *path) {
    g_autofree uint8_t *bytes = g_malloc(MAX_COUNTERS_SIZE);
    ssize_t size = 0;
    int fd = path != NULL ? pm_process_open_own(process, path, NULL) : -1;
    if (fd >= 0) {
        size = read(fd, bytes, MAX_COUNTERS_SIZE);
        close(fd);
    }
    return pm_counters_parse(bytes, (size_t)MAX(size, 0));
}

static void add_words(GStrvBuilder *options, const char *text) {
    g_auto(GStrv) words = g_strsplit_set(text != NULL ? text : "", " \t\n\"'", 0);
    g_strv_builder_addv(options, (const char **)words);
}

static bool takes_value(const char *option) {
    static const char *const short_options[] = {"-cp", "-classpath", "-p", NULL};
    static const char *const prefixes[] = {"--add-",   "--class-", "--module-",       "--upgrade-",
                                           "--limit-", "--patch-", "--enable-native", "--source"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(option, prefixes[i])) {
            return strchr(option, '=') == NULL;
        }
    }
    return g_strv_contains(short_options, option);
}

// Adds the launcher's options and returns the rest of the command line.
static char *add_launcher_options(GStrvBuilder *options, const pm_process *process) {
    g_auto(GStrv) arguments = pm_process_read_strings(process, "cmdline");
    char **at = arguments[0] != NULL ? arguments + 1 : arguments;
    while (*at != NULL && (**at == '-' || **at == '@')) {
        // The JDK's other tools pass -JOPTION on to their JVM.
        g_strv_builder_add(options, g_str_has_prefix(*at, "-J") ? *at + 2 : *at);
        at += takes_value(*at) && at[1] != NULL ? 2 : 1;
    }
    return g_strjoinv(" ", at);
}

static bool is_complete(const char *counted) {
    return counted != NULL && strlen(counted) < MAX_COUNTER_TEXT;
}

static void read_options(pm_jvm *jvm, const pm_process *process, const char *counted) {
    g_autoptr(GStrvBuilder) options = g_strv_builder_new();
    g_auto(GStrv) environment = pm_process_read_strings(process, "environ");
    add_words(options, counted);
    add_words(options, g_environ_getenv(environment, "JAVA_TOOL_OPTIONS"));
    add_words(options, g_environ_getenv(environment, "JDK_JAVA_OPTIONS"));
    jvm->command = add_launcher_options(options, process);
    add_words(options, g_environ_getenv(environment, "_JAVA_OPTIONS"));
    if (is_complete(counted)) {
        add_words(options, counted); // so that it has the last word
    }
    jvm->options = g_strv_builder_end(options);
}

bool pm_jvm_options_load_agent(const char *options) {
    return g_regex_match_simple("-agent(path:.*lib|lib:)perfmap", options, G_REGEX_RAW, 0);
}

bool pm_jvm_flag(const pm_jvm *jvm, const char *name, bool otherwise) {
    bool value = otherwise;
    for (char **option = jvm->options; *option != NULL; option++) {
        bool on = g_str_has_prefix(*option, "-XX:+");
        if ((on || g_str_has_prefix(*option, "-XX:-")) && strcmp(*option + 5, name) == 0) {
            value = on;
        }
    }
    return value;
}

const char *pm_jvm_value(const pm_jvm *jvm, const char *name) {
    g_autofree char *prefix = g_strconcat("-XX:", name, "=", NULL);
    const char *value = NULL;
    for (char **option = jvm->options; *option != NULL; option++) {
        value = g_str_has_prefix(*option, prefix) ? *option + strlen(prefix) : value;
    }
    return value;
}

// A program that embeds a JVM may pass it -Xrs unseen, and have a handler of its own.
static pm_quit_handler find_quit_handler(const pm_jvm *jvm, const pm_process *process,
                                         bool shows_all_options, bool has_launcher) {
    if (g_strv_contains((const char *const *)jvm->options, "-Xrs") ||
        pm_jvm_flag(jvm, "ReduceSignalUsage", false)) {
        return PM_QUIT_REDUCED;
    }
    if (!process->catches_quit) {
        return PM_QUIT_UNKNOWN;
    }
    if (shows_all_options || has_launcher || pm_process_has_thread(process, "Signal Dispatcher")) {
        return PM_QUIT_HOTSPOT;
    }
    return PM_QUIT_UNKNOWN;
}

static bool has_started(const pm_jvm *jvm, const pm_process *process, GHashTable *counters) {
    // A JVM's child looks like its parent until it executes a program, which a signal would end.
    g_autoptr(GArray) threads = pm_process_threads(process);
    if (threads->len <= 1) {
        return false;
    }
    const char *end_of_start = g_hash_table_lookup(counters, "sun.rt.createVmEndTime");
    if (end_of_start != NULL) {
        return strcmp(end_of_start, "0") != 0;
    }
    double age = pm_process_age(process);
    if (age > START_SECONDS && pm_process_has_thread(process, "Service Thread")) {
        return true;
    }
    bool names_threads = pm_process_has_thread(process, "VM Thread");
    return age > (names_threads ? SLOWEST_START_SECONDS : BLIND_START_SECONDS) &&
           (process->catches_quit || jvm->quit_handler == PM_QUIT_REDUCED);
}

static bool has_attach_disabled(const pm_jvm *jvm, GHashTable *counters) {
    const char *capabilities = g_hash_table_lookup(counters, "sun.rt.jvmCapabilities");
    if (capabilities != NULL && capabilities[0] != '\0') {
        return capabilities[0] == '0';
    }
    return pm_jvm_flag(jvm, "DisableAttachMechanism", false);
}

static char *main_of(const char *command) {
    g_autofree char *first = g_strndup(command, strcspn(command, " "));
    const char *slash = strrchr(first, '/'); // after a jar's folder, or a class's module
    return g_strdup(slash != NULL ? slash + 1 : first);
}

pm_jvm *pm_jvm_inspect(const pm_process *process, GError **error) {
    g_autoptr(GArray) mappings = pm_maps_read(process->directory);
    if (find_mapping(mappings, "/libj9vm") != NULL) {
        pm_fail(error, "process %d runs OpenJ9; perfmap works with HotSpot", process->pid);
        return NULL;
    }
    if (!pm_maps_have_libjvm(mappings)) {
        pm_fail(error, "process %d (%s) is not a JVM; 'perfmap record' lists the running ones",
                process->pid, process->name);
        return NULL;
    }
    g_autoptr(GHashTable) counters = read_counters(process, find_mapping(mappings, "/hsperfdata_"));
    pm_jvm *jvm = g_new0(pm_jvm, 1);
    jvm->version = g_strdup(g_hash_table_lookup(counters, "java.property.java.version"));
    jvm->agent = g_strdup(find_mapping(mappings, "libperfmap"));
    const char *counted = g_hash_table_lookup(counters, "java.rt.vmArgs");
    read_options(jvm, process, counted);
    const char *command = g_hash_table_lookup(counters, "sun.rt.javaCommand");
    jvm->main = main_of(command != NULL ? command : jvm->command);
    g_autofree char *options = g_strjoinv(" ", jvm->options);
    jvm->agent_from_start = jvm->agent != NULL && pm_jvm_options_load_agent(options);
    jvm->attach_disabled = has_attach_disabled(jvm, counters);
    jvm->quit_handler = find_quit_handler(jvm, process, is_complete(counted),
                                          find_mapping(mappings, "/libjli.so") != NULL);
    jvm->started = has_started(jvm, process, counters);
    return jvm;
}

void pm_jvm_free(pm_jvm *jvm) {
    if (jvm == NULL) {
        return;
    }
    g_free(jvm->version);
    g_free(jvm->main);
    g_free(jvm->command);
    g_strfreev(jvm->options);
    g_free(jvm->agent);
    g_free(jvm);
}
