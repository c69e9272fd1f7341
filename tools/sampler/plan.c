#include "sampler/plan.h"

#include "base/error.h"
#include "host/system.h"
#include "sampler/event_syntax.h"
#include "sampler/perf_command.h"
#include "sampler/registers.h"
#include "sampler/rights.h"
#include "sampler/tracefs.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    SMALLEST_STACK = 512,
    STACK_UNIT = 8,
    MAX_EVENTS = 1024,
    DEFAULT_MAX_DEPTH = 127,
    UNKNOWN_RATE = 20000, // when every hit is a sample
};

const char *pm_sampling_plan_name(const pm_sampling_plan *plan, uint32_t event) {
    return ((const pm_event *)plan->recording->events->pdata[event])->name;
}

static int find_event(const pm_sampling_plan *plan, const char *name) {
    for (guint i = 0; i < plan->recording->events->len; i++) {
        if (strcmp(pm_sampling_plan_name(plan, i), name) == 0) {
            return (int)i;
        }
    }
    return PM_PLAN_NO_EVENT;
}

static uint32_t add_event(pm_sampling_plan *plan, const char *name, pm_period_unit unit) {
    pm_event event = {
        .name = (char *)name,
        .unit = unit,
        .monotonic = true,
        .has_chains = true,
        .max_stack = (uint32_t)pm_system_setting("perf_event_max_stack", DEFAULT_MAX_DEPTH),
        .regs_mask = PM_SAMPLED_MASK,
    };
    return pm_recording_add_event(plan->recording, &event);
}

static void add_counter(pm_sampling_plan *plan, uint32_t event, struct perf_event_attr attr) {
    pm_planned_counter counter = {event, attr};
    g_array_append_val(plan->counters, counter);
}

static void add_perf_event(pm_sampling_plan *plan, const char *name,
                           const struct perf_event_attr *attrs, size_t count) {
    if (find_event(plan, name) != PM_PLAN_NO_EVENT) {
        return;
    }
    uint32_t event =
        add_event(plan, name, pm_attr_is_clock(attrs) ? PM_PERIOD_NANOSECONDS : PM_PERIOD_EVENTS);
    for (size_t i = 0; i < count; i++) {
        add_counter(plan, event, attrs[i]);
    }
}

static bool add_tracepoints(pm_sampling_plan *plan, const char *pattern, GError **error) {
    g_autoptr(GArray) found = pm_tracefs_find(pattern, error);
    for (guint i = 0; found != NULL && i < found->len; i++) {
        const pm_tracepoint *point = &g_array_index(found, pm_tracepoint, i);
        struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT, .config = point->id};
        add_perf_event(plan, point->name, &attr, 1);
    }
    return found != NULL;
}

static bool add_named(pm_sampling_plan *plan, const char *name, GError **error) {
    if (strcmp(name, PM_EVENT_WALL) == 0 || strcmp(name, PM_EVENT_OFF_CPU) == 0) {
        if (find_event(plan, name) == PM_PLAN_NO_EVENT) {
            add_event(plan, name, PM_PERIOD_NANOSECONDS);
        }
        return true;
    }
    struct perf_event_attr attr;
    if (pm_event_syntax_parse(name, &attr)) {
        add_perf_event(plan, name, &attr, 1);
        return true;
    }
    if (pm_event_syntax_is_tracepoint(name)) {
        return add_tracepoints(plan, name, error);
    }
    g_autoptr(GArray) attrs = pm_perf_command_ask(name, error);
    if (attrs != NULL) {
        add_perf_event(plan, name, (const struct perf_event_attr *)(void *)attrs->data, attrs->len);
    }
    return attrs != NULL;
}

static pm_planned_counter *counter_at(const pm_sampling_plan *plan, guint index) {
    return &g_array_index(plan->counters, pm_planned_counter, index);
}

// `-c` means nanoseconds only where no other event could take it as a count.
static bool choose_time_interval(const pm_sampling_plan *plan, const pm_sampler_settings *settings,
                                 uint64_t *interval, GError **error) {
    bool counts_others = false;
    for (guint i = 0; i < plan->counters->len; i++) {
        counts_others |= !pm_attr_is_clock(&counter_at(plan, i)->attr);
    }
    uint64_t fastest = (uint64_t)MAX(pm_system_setting("perf_event_max_sample_rate", G_MAXINT), 1);
    if (settings->frequency > fastest) {
        return pm_fail_usage(error, "-F needs a whole number from 1 to %" PRIu64 ", not '%u'",
                             fastest, settings->frequency);
    }
    if (settings->period == 0 || counts_others) {
        *interval = PM_SECOND / (settings->frequency != 0 ? settings->frequency
                                                          : MIN(PM_SAMPLER_FREQUENCY, fastest));
        return true;
    }
    if (settings->period < PM_SECOND / fastest) {
        return pm_fail_usage(error,
                             "for an event of time, -c is the nanoseconds between samples, and "
                             "needs at least %" PRIu64,
                             PM_SECOND / fastest);
    }
    *interval = settings->period;
    return true;
}

// A rate that the event's own name gave stands.
static void set_rate(struct perf_event_attr *attr, const pm_sampler_settings *settings,
                     uint64_t time_interval) {
    if (pm_attr_is_clock(attr)) {
        uint64_t own = attr->freq ? PM_SECOND / MAX(attr->sample_freq, 1) : attr->sample_period;
        attr->sample_period = own != 0 ? own : time_interval;
        attr->freq = 0;
        attr->exclude_idle = 1;
    } else if (attr->sample_period != 0) {
        return;
    } else if (settings->period != 0) {
        attr->sample_period = settings->period;
    } else if (settings->frequency == 0 && attr->type == PERF_TYPE_TRACEPOINT) {
        attr->sample_period = 1;
    } else {
        attr->freq = 1;
        attr->sample_freq = PM_SECOND / time_interval;
    }
}

static bool is_whole_clock(const struct perf_event_attr *attr) {
    return pm_attr_is_clock(attr) && !attr->exclude_kernel && !attr->exclude_user;
}

static void plan_time(pm_sampling_plan *plan, const pm_sampler_settings *settings,
                      uint64_t interval) {
    plan->wall = find_event(plan, PM_EVENT_WALL);
    plan->off_cpu = find_event(plan, PM_EVENT_OFF_CPU);
    plan->timer = PM_PLAN_NO_EVENT;
    for (guint i = 0; i < plan->counters->len; i++) {
        pm_planned_counter *counter = counter_at(plan, i);
        set_rate(&counter->attr, settings, interval);
        if (plan->timer == PM_PLAN_NO_EVENT && is_whole_clock(&counter->attr)) {
            plan->timer = (int)counter->event;
            plan->timer_interval = counter->attr.sample_period;
        }
    }
    if (plan->wall != PM_PLAN_NO_EVENT && plan->timer == PM_PLAN_NO_EVENT) {
        struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE,
                                        .config = PERF_COUNT_SW_CPU_CLOCK};
        set_rate(&clock, settings, interval);
        add_counter(plan, (uint32_t)plan->wall, clock);
        plan->timer = plan->wall;
        plan->timer_interval = interval;
    }
    const int waits[] = {plan->wall, plan->off_cpu};
    for (size_t i = 0; i < G_N_ELEMENTS(waits); i++) {
        if (waits[i] != PM_PLAN_NO_EVENT) {
            pm_event *event = plan->recording->events->pdata[waits[i]];
            event->weighted = true;
            event->elapsed = true;
            event->interval = interval;
            plan->sweep_interval = interval;
        }
    }
}

static bool happens_only_in_kernel(const struct perf_event_attr *attr) {
    bool scheduling = attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                      attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
                      attr->config == PERF_COUNT_SW_CGROUP_SWITCHES;
    return attr->exclude_user || attr->type == PERF_TYPE_TRACEPOINT ||
           (attr->type == PERF_TYPE_SOFTWARE && scheduling);
}

// Closing a tracepoint's event takes many milliseconds, and tracefs has vouched for it.
static bool check_counter(const char *name, struct perf_event_attr *attr,
                          const pm_sampler_ability *ability, GError **error) {
    if (ability->level == PM_SAMPLER_USER_RINGS) {
        if (happens_only_in_kernel(attr)) {
            return pm_fail(error, "'%s' happens in the kernel, and %s", name, ability->reason);
        }
        attr->exclude_kernel = 1;
        attr->exclude_hv = 1;
    }
    if (attr->type == PERF_TYPE_TRACEPOINT) {
        return true;
    }
    struct perf_event_attr trial = *attr;
    trial.disabled = 1;
    int fd = pm_perf_event_open(&trial, 0, -1, 0);
    if (fd >= 0) {
        close(fd);
        return true;
    }
    if (errno == ENOENT || errno == ENODEV || errno == EOPNOTSUPP || errno == EINVAL) {
        return pm_event_syntax_fail_missing(name, error);
    }
    return pm_fail_errno(error, "cannot sample '%s'", name);
}

static bool check_settings(const pm_sampler_settings *settings, GError **error) {
    if (settings->frequency != 0 && settings->period != 0) {
        return pm_fail_usage(error, "give either -F or -c");
    }
    if (settings->stack_size != 0 && settings->frame_pointers) {
        return pm_fail_usage(error, "--stack-size needs --call-graph dwarf");
    }
    if (settings->stack_size != 0 &&
        (settings->stack_size < SMALLEST_STACK || settings->stack_size > PM_SAMPLER_MAX_STACK)) {
        return pm_fail_usage(error, "--stack-size needs a whole number from %d to %d, not '%u'",
                             SMALLEST_STACK, PM_SAMPLER_MAX_STACK, settings->stack_size);
    }
    return true;
}

pm_sampling_plan *pm_sampling_plan_new(const pm_sampler_settings *settings,
                                       const pm_sampler_ability *ability, GError **error) {
    if (!check_settings(settings, error)) {
        return NULL;
    }
    unsigned stack_size = settings->stack_size != 0 ? settings->stack_size : PM_SAMPLER_MAX_STACK;
    g_autoptr(pm_sampling_plan) plan = g_new(pm_sampling_plan, 1);
    *plan = (pm_sampling_plan){.recording = pm_recording_new(),
                               .counters = g_array_new(FALSE, FALSE, sizeof(pm_planned_counter)),
                               .frame_pointers = settings->frame_pointers,
                               .stack_size = stack_size / STACK_UNIT * STACK_UNIT,
                               .clock_offset = pm_system_clock_offset(getpid())};
    for (char **name = settings->events; *name != NULL; name++) {
        if (!add_named(plan, *name, error)) {
            return NULL;
        }
        if (plan->recording->events->len > MAX_EVENTS) {
            pm_fail_usage(error, "with '%s', there are more events than the limit of %d", *name,
                          MAX_EVENTS);
            return NULL;
        }
    }
    uint64_t interval = 0;
    if (!choose_time_interval(plan, settings, &interval, error)) {
        return NULL;
    }
    plan_time(plan, settings, interval);
    for (guint i = 0; i < plan->counters->len; i++) {
        pm_planned_counter *counter = counter_at(plan, i);
        const char *name = pm_sampling_plan_name(plan, counter->event);
        if (!check_counter(name, &counter->attr, ability, error)) {
            return NULL;
        }
    }
    return g_steal_pointer(&plan);
}

void pm_sampling_plan_free(pm_sampling_plan *plan) {
    if (plan != NULL) {
        pm_recording_free(plan->recording);
        g_array_unref(plan->counters);
        g_free(plan);
    }
}

uint32_t pm_sampling_plan_publish(const pm_sampling_plan *plan, pm_sampler_level level,
                                  pm_recording *recording) {
    uint32_t first = recording->events->len;
    for (guint i = 0; i < plan->recording->events->len; i++) {
        pm_event event = *(const pm_event *)plan->recording->events->pdata[i];
        // Waiting threads are copied in any case, and not through the rings.
        bool is_swept = (int)i == plan->wall || (int)i == plan->off_cpu;
        bool is_limited = level != PM_SAMPLER_BPF && (int)i != plan->off_cpu;
        if (is_swept || !plan->frame_pointers) {
            event.stack_size_limit = is_limited ? PM_RING_MAX_STACK : PM_SAMPLER_MAX_STACK;
            event.stack_size = MIN(plan->stack_size, event.stack_size_limit);
        } else {
            event.regs_mask = 0;
        }
        pm_recording_add_event(recording, &event);
    }
    return first;
}

uint64_t pm_sampling_plan_rate(const pm_sampling_plan *plan) {
    uint64_t rate = 0;
    for (guint i = 0; i < plan->counters->len; i++) {
        const struct perf_event_attr *attr = &counter_at(plan, i)->attr;
        if (attr->freq) {
            rate += attr->sample_freq;
        } else {
            rate += pm_attr_is_clock(attr) ? PM_SECOND / attr->sample_period : UNKNOWN_RATE;
        }
    }
    return rate;
}
