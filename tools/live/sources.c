#include "live/sources.h"

#include "base/error.h"
#include "host/system.h"
#include "live/merge.h"
#include "record/event_names.h"

#include <sys/utsname.h>

// It is read anew for each interval, because it may be set while a recording goes on for months.
static void read_wall_clock(pm_recording *recording) {
    recording->wall_offset = g_get_real_time() * 1000 - (int64_t)pm_system_now();
}

static pm_recording *new_recording(void) {
    pm_recording *recording = pm_recording_new();
    struct utsname system = {0};
    uname(&system);
    recording->arch = g_strdup(system.machine);
    recording->os_release = g_strdup(system.release);
    recording->recorder = PM_RECORDER_PERFMAP;
    read_wall_clock(recording);
    return recording;
}

// `all` goes on without the events that the kernel refuses, which are the last ones.
static bool make_sampler(pm_sources *sources, const pm_event_choice *choice, const pm_scope *scope,
                         GError **error) {
    pm_sampler_settings settings = choice->kernel;
    g_auto(GStrv) names = settings.events = g_strdupv(choice->kernel.events);
    for (guint count = g_strv_length(names); count > 0; count--) {
        g_autoptr(GError) failure = NULL;
        sources->sampler = pm_sampler_new(&settings, scope, sources->recording, &failure);
        if (sources->sampler != NULL) {
            return true;
        }
        bool is_last_hope = count == 1 && choice->agent.events == 0;
        if (count == choice->kernel_needed || is_last_hope ||
            g_error_matches(failure, PM_ERROR, PM_ERROR_USAGE)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        g_autofree char *omitted = g_strjoinv(", ", choice->kernel.events + count - 1);
        g_free(sources->omission);
        sources->omission = g_strdup_printf("left out: %s, because %s", omitted, failure->message);
        g_clear_pointer(&names[count - 1], g_free);
        g_ptr_array_set_size(sources->recording->events, 0);
    }
    return true;
}

// Without the sampler's threads, the agent's would pass for all of them.
static void make_events(pm_sources *sources, pm_events_settings settings) {
    unsigned sampled = 0;
    for (guint i = 0; i < sources->recording->events->len; i++) {
        sampled |=
            pm_agent_event_named(((const pm_event *)sources->recording->events->pdata[i])->name);
    }
    settings.events &= sampled | ~(unsigned)(PM_AGENT_WALL | PM_AGENT_OFF_CPU);
    if (settings.events != 0) {
        sources->events = pm_events_new(sources->recording, &settings);
    }
}

pm_sources *pm_sources_new(const pm_event_choice *choice, const pm_scope *scope, pm_during *during,
                           GError **error) {
    g_autoptr(pm_sources) sources = g_new0(pm_sources, 1);
    sources->recording = new_recording();
    sources->during = during;
    if (!make_sampler(sources, choice, scope, error)) {
        return NULL;
    }
    make_events(sources, choice->agent);
    return g_steal_pointer(&sources);
}

void pm_sources_free(pm_sources *sources) {
    if (sources == NULL) {
        return;
    }
    pm_record_source_free(sources->merged);
    pm_during_free(sources->during);
    if (sources->events != NULL) {
        pm_record_source_free(pm_events_source(sources->events));
    }
    pm_sampler_free(sources->sampler);
    pm_recording_free(sources->recording);
    g_free(sources->omission);
    g_free(sources);
}

bool pm_sources_check_event(const pm_sources *sources, const char *name, GError **error) {
    const GPtrArray *events = sources->recording->events;
    for (guint i = 0; name != NULL && i < events->len; i++) {
        if (pm_event_matches(((const pm_event *)events->pdata[i])->name, name)) {
            return true;
        }
    }
    return name == NULL ||
           pm_fail_usage(
               error, "--event chooses among the events that are sampled; to sample %s, give -e %s",
               name, name);
}

// Takes over `option`, which is null after a failure.
static bool add_option(GString *options, char *option) {
    if (option == NULL) {
        return false;
    }
    g_string_append_printf(options, "%s%s", options->len > 0 ? "," : "", option);
    g_free(option);
    return true;
}

char *pm_sources_listen(pm_sources *sources, GError **error) {
    g_autoptr(GString) options = g_string_new(NULL);
    if (sources->events != NULL && !add_option(options, pm_events_listen(sources->events, error))) {
        return NULL;
    }
    if (sources->during != NULL && !add_option(options, pm_during_listen(sources->during, error))) {
        return NULL;
    }
    return g_strdup(options->str);
}

static uint64_t start_sampler(pm_sampler *sampler, const pm_scope *scope, GError **error) {
    for (size_t i = 0; i < scope->pid_count; i++) {
        if (!pm_sampler_add_process(sampler, scope->pids[i], error)) {
            return 0;
        }
    }
    pm_sampler_changes(sampler);
    return pm_sampler_start(sampler, error);
}

uint64_t pm_sources_start(pm_sources *sources, const pm_scope *scope, pm_files *files,
                          GError **error) {
    pm_record_source *parts[2];
    size_t count = 0;
    if (sources->sampler != NULL) {
        parts[count++] = pm_sampler_source(sources->sampler);
    }
    if (sources->events != NULL) {
        parts[count++] = pm_events_source(sources->events);
    }
    sources->merged = pm_merge_new(sources->recording, parts, count);
    if (sources->during != NULL) {
        sources->merged = pm_during_wrap(sources->during, sources->merged, files);
    }
    return sources->sampler != NULL ? start_sampler(sources->sampler, scope, error)
                                    : pm_system_now();
}

uint64_t pm_sources_cut(pm_sources *sources) {
    read_wall_clock(sources->recording);
    return sources->sampler != NULL ? pm_sampler_cut(sources->sampler) : pm_system_now();
}

uint64_t pm_sources_stop(pm_sources *sources) {
    uint64_t time = sources->sampler != NULL ? pm_sampler_stop(sources->sampler) : pm_system_now();
    if (sources->events != NULL) {
        pm_events_stop(sources->events);
    }
    if (sources->during != NULL) {
        pm_during_stop(sources->during);
    }
    return time;
}

static void add_notes(pm_profile *profile, GStrv notes) {
    for (char **note = notes; note != NULL && *note != NULL; note++) {
        pm_profile_note(profile, "%s", *note);
    }
    g_strfreev(notes);
}

void pm_sources_annotate(pm_sources *sources, pm_profile *profile) {
    pm_profile_describe(profile, PM_TOPIC_HOST, "%s", g_get_host_name());
    if (sources->omission != NULL) {
        pm_profile_note(profile, "%s", sources->omission);
    }
    if (sources->sampler != NULL) {
        pm_sampler_level level = pm_sampler_ability_of(sources->sampler)->level;
        pm_profile_describe(profile, "Sampler", "%s", pm_sampler_level_name(level));
        add_notes(profile, pm_sampler_take_warnings(sources->sampler));
    }
    if (sources->events != NULL) {
        add_notes(profile, pm_events_take_notes(sources->events));
    }
    if (sources->during != NULL) {
        pm_profile_describe(profile, PM_TOPIC_FILTER, "%s", pm_during_describe(sources->during));
    }
}
