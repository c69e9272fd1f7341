#include "live/event_choice.h"

#include "base/error.h"

#define ALL_EVENTS "all"
enum {
    MEMORY_EVENTS = PM_AGENT_ALLOC | PM_AGENT_LIVE | PM_AGENT_NATIVE_MEMORY,
    // The sampler has these, and the agent only adds to them.
    SHARED_EVENTS = PM_AGENT_WALL | PM_AGENT_OFF_CPU,
    AGENT_EVENTS = MEMORY_EVENTS | PM_AGENT_LOCK,
};

// Those that need most rights come last.
static const char *const kernel_events[] = {PM_EVENT_CPU, PM_EVENT_WALL, PM_EVENT_OFF_CPU, NULL};

static void add_once(GPtrArray *names, const char *name) {
    if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL)) {
        g_ptr_array_add(names, g_strdup(name));
    }
}

static GPtrArray *split_names(char *const *values) {
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (char *const *value = values; value != NULL && *value != NULL; value++) {
        g_auto(GStrv) parts = pm_sampler_split_events(*value);
        for (char **part = parts; *part != NULL; part++) {
            add_once(names, *part);
        }
    }
    if (values == NULL) {
        add_once(names, PM_EVENT_CPU);
    }
    return names;
}

static void sort_events(pm_event_choice *choice, const GPtrArray *names) {
    GPtrArray *kernel = g_ptr_array_new();
    unsigned named = 0;
    bool all = false;
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        named |= pm_agent_event_named(name);
        if (strcmp(name, ALL_EVENTS) == 0) {
            all = true;
        } else if ((pm_agent_event_named(name) & AGENT_EVENTS) == 0) {
            add_once(kernel, name);
        } else if (i == 0) {
            choice->first = g_strdup(name);
        }
    }
    choice->kernel_needed = kernel->len;
    for (const char *const *name = kernel_events; all && *name != NULL; name++) {
        add_once(kernel, *name);
    }
    g_ptr_array_add(kernel, NULL);
    choice->kernel.events = (char **)g_ptr_array_free(kernel, FALSE);
    choice->agent.events = all ? AGENT_EVENTS | SHARED_EVENTS : named;
    choice->agent.optional = choice->agent.events & ~(named & AGENT_EVENTS);
}

static bool has_perf_event(const pm_event_choice *choice) {
    for (char **name = choice->kernel.events; *name != NULL; name++) {
        if (!g_strv_contains(kernel_events, *name)) {
            return true;
        }
    }
    return false;
}

// -c is for the events of memory if there are any, else for the kernel's, else for locks.
static bool assign_rates(pm_event_choice *choice, const pm_event_request *request, GError **error) {
    bool has_kernel = choice->kernel.events[0] != NULL;
    bool has_memory = (choice->agent.events & MEMORY_EVENTS) != 0;
    choice->kernel.frequency = request->frequency;
    if (request->frequency != 0 && !has_kernel) {
        return pm_fail_usage(error, "-F is for cpu, wall and perf's events; -c sets the rate of "
                                    "the others");
    }
    if (request->count != 0 && has_memory && has_perf_event(choice)) {
        return pm_fail_usage(error, "-c cannot be both bytes and a number of perf's events; record "
                                    "them one after the other");
    }
    if (has_memory || !has_kernel) {
        choice->agent.interval = request->count;
        return true;
    }
    if (request->count != 0 && request->frequency != 0) {
        return pm_fail_usage(error, "give either -F or -c");
    }
    if (request->count > G_MAXUINT) {
        return pm_fail_usage(error, "-c is at most %u for these events", G_MAXUINT);
    }
    choice->kernel.period = (unsigned)request->count;
    return true;
}

bool pm_event_choice_make(pm_event_choice *choice, const pm_event_request *request,
                          GError **error) {
    *choice = (pm_event_choice){
        .kernel = {.frame_pointers = request->frame_pointers, .stack_size = request->stack_size}};
    g_autoptr(GPtrArray) names = split_names(request->names);
    if (names->len == 0 || g_ptr_array_find_with_equal_func(names, "", g_str_equal, NULL)) {
        return pm_fail_usage(error, "-e needs the name of an event, such as cpu or alloc");
    }
    sort_events(choice, names);
    if (request->no_attach) {
        if (choice->agent.events != choice->agent.optional) {
            return pm_fail_usage(error, "alloc, live, lock and native-memory come from the agent, "
                                        "which --no-attach rules out");
        }
        choice->agent = (pm_events_settings){0};
    }
    return assign_rates(choice, request, error);
}

void pm_event_choice_show_first(const pm_event_choice *choice, pm_profile *profile) {
    for (uint32_t event = 0; event < profile->events->len; event++) {
        if (g_strcmp0(pm_profile_event_at(profile, event)->name, choice->first) == 0) {
            profile->shown = event;
        }
    }
}

void pm_event_choice_clear(pm_event_choice *choice) {
    g_strfreev(choice->kernel.events);
    g_free(choice->first);
}
