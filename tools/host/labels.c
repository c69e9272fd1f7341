#include "host/labels.h"

#define HEX_DIGITS "0123456789abcdef"
enum { CONTAINER_ID_SIZE = 64, SHORTEST_POD_UID = 32, LONGEST_SERVICE = 255 };

// ID under the cgroupfs driver, RUNTIME-ID.scope under systemd's. A monitor such as conmon has the
// id in its name too, but is outside the container.
static char *container_of(const char *cgroup) {
    const char *dash = strrchr(cgroup, '-');
    const char *id = dash != NULL ? dash + 1 : cgroup;
    if (strspn(id, HEX_DIGITS) != CONTAINER_ID_SIZE || strstr(cgroup, "conmon") != NULL) {
        return NULL;
    }
    return g_strndup(id, CONTAINER_ID_SIZE);
}

// podUID, or kubepods-CLASS-podUID.slice with `_` for each `-`. A static pod's UID has no dashes.
static char *pod_of(const char *cgroup) {
    const char *word = g_str_has_prefix(cgroup, "pod") ? cgroup : g_strrstr(cgroup, "-pod");
    if (word == NULL) {
        return NULL;
    }
    const char *uid = strstr(word, "pod") + strlen("pod");
    size_t size = strspn(uid, HEX_DIGITS "-_");
    return size >= SHORTEST_POD_UID ? g_strdelimit(g_strndup(uid, size), "_", '-') : NULL;
}

static char *unit_of(const char *cgroup) {
    bool is_unit = g_str_has_suffix(cgroup, ".service") || g_str_has_suffix(cgroup, ".scope");
    return is_unit ? g_strdup(cgroup) : NULL;
}

static void replace_if_found(const char **label, char *found) {
    if (found != NULL) {
        g_free((char *)*label);
        *label = found;
    }
}

// Each line is "ID:CONTROLLERS:/PATH". The innermost of nested containers or units counts.
pm_process_labels pm_process_labels_parse(const char *cgroups) {
    pm_process_labels labels = {0};
    g_auto(GStrv) names = g_strsplit_set(cgroups, "/\n", 0);
    for (char **name = names; *name != NULL; name++) {
        replace_if_found(&labels.container, container_of(*name));
        replace_if_found(&labels.pod, pod_of(*name));
        replace_if_found(&labels.unit, unit_of(*name));
    }
    return labels;
}

pm_process_labels pm_process_labels_read(const pm_process *process, const char *program) {
    g_autofree char *cgroups = pm_process_read(process, "cgroup", NULL);
    pm_process_labels labels = pm_process_labels_parse(cgroups != NULL ? cgroups : "");
    g_auto(GStrv) environment = pm_process_read_strings(process, "environ");
    const char *service = g_environ_getenv(environment, "OTEL_SERVICE_NAME");
    if (service == NULL || *service == '\0') {
        service = program;
    }
    labels.service = g_strndup(service, LONGEST_SERVICE);
    return labels;
}

pm_process_labels pm_process_labels_copy(const pm_process_labels *labels) {
    return (pm_process_labels){.service = g_strdup(labels->service),
                               .container = g_strdup(labels->container),
                               .pod = g_strdup(labels->pod),
                               .unit = g_strdup(labels->unit)};
}

void pm_process_labels_clear(pm_process_labels *labels) {
    g_free((char *)labels->service);
    g_free((char *)labels->container);
    g_free((char *)labels->pod);
    g_free((char *)labels->unit);
    *labels = (pm_process_labels){0};
}
