#include "live/feed.h"

#include "import/perfdata/writer.h"
#include "live/running_kernel.h"

// Between batches the main loop sees to signals and deadlines.
enum { RECORDS_A_BATCH = 4096 };

struct pm_feed {
    pm_sources *sources;
    pm_targets *targets;
    pm_saved *saved;
    pm_perfdata_writer *writer;
    pm_resolver *resolver;
    uint64_t start, samples;
    bool ended, kernel_hidden;
};

pm_feed *pm_feed_new(pm_sources *sources, pm_targets *targets, pm_saved *saved,
                     const pm_resolve_options *options) {
    pm_feed *feed = g_new(pm_feed, 1);
    *feed = (pm_feed){.sources = sources, .targets = targets, .saved = saved};
    pm_resolve_options live = *options;
    live.files = pm_targets_files(targets);
    if (saved != NULL) {
        live.save = feed->writer =
            pm_perfdata_writer_new(pm_saved_recording(saved), sources->recording);
    }
    feed->resolver = pm_resolver_new(sources->recording, &live);
    return feed;
}

void pm_feed_free(pm_feed *feed) {
    if (feed != NULL) {
        pm_resolver_free(feed->resolver);
        pm_perfdata_writer_free(feed->writer);
        g_free(feed);
    }
}

void pm_feed_describe(const pm_record *record, void *feed) {
    pm_resolver_add(((pm_feed *)feed)->resolver, record);
}

void pm_feed_start(pm_feed *feed, uint64_t time) {
    feed->start = time;
    pm_targets_forget_before(feed->targets, time);
    const pm_sampler *sampler = feed->sources->sampler;
    if (sampler != NULL && pm_sampler_ability_of(sampler)->level != PM_SAMPLER_USER_RINGS) {
        feed->kernel_hidden = !pm_running_kernel_describe(pm_feed_describe, feed);
    }
    pm_resolver_advance(feed->resolver, time);
}

static void add_record(pm_feed *feed, const pm_record *record) {
    // An agent starts its events when it is attached, which is before the others.
    if (record->kind == PM_RECORD_SAMPLE && record->time < feed->start) {
        return;
    }
    pm_record labels;
    if (pm_targets_pass(feed->targets, record, &labels)) {
        pm_resolver_add(feed->resolver, &labels);
    }
    feed->samples += record->kind == PM_RECORD_SAMPLE;
    pm_resolver_add(feed->resolver, record);
}

static pm_read_status read_batch(pm_feed *feed, uint64_t horizon, GError **error) {
    pm_record_source *source = feed->sources->merged;
    for (int i = 0; i < RECORDS_A_BATCH; i++) {
        pm_record record;
        pm_read_status status = source->next(source, horizon, &record, error);
        if (status != PM_READ_RECORD) {
            return status;
        }
        if (i == 0) {
            pm_resolver_refresh(feed->resolver);
        }
        add_record(feed, &record);
    }
    return PM_READ_RECORD;
}

pm_read_status pm_feed_read(pm_feed *feed, uint64_t horizon, GError **error) {
    pm_read_status status = read_batch(feed, horizon, error);
    feed->ended = status == PM_READ_END;
    if (status == PM_READ_AGAIN && horizon != UINT64_MAX) {
        g_autoptr(GArray) gone = pm_targets_release(feed->targets, horizon);
        for (guint i = 0; i < gone->len; i++) {
            pm_resolver_forget_process(feed->resolver, (uint32_t)g_array_index(gone, pid_t, i));
        }
    }
    return status;
}

uint64_t pm_feed_samples(const pm_feed *feed) {
    return feed->samples;
}

// The memory that is still held at the end of an interval is known only then.
static bool read_held_memory(pm_feed *feed, uint64_t end, GError **error) {
    if (feed->sources->events == NULL || feed->ended) {
        return true;
    }
    pm_events_end_interval(feed->sources->events, end);
    pm_read_status status = PM_READ_RECORD;
    while (status == PM_READ_RECORD) {
        status = read_batch(feed, end, error);
    }
    return status != PM_READ_ERROR;
}

pm_profile *pm_feed_take(pm_feed *feed, uint64_t end, GError **error) {
    if (!read_held_memory(feed, end, error)) {
        return NULL;
    }
    pm_resolver_refresh(feed->resolver);
    pm_resolver_advance(feed->resolver, end);
    pm_profile *profile = pm_resolver_take(feed->resolver, error);
    pm_targets_forget_before(feed->targets, end);
    if (feed->writer != NULL) {
        pm_perfdata_writer_flush(feed->writer);
    }
    if (profile == NULL) {
        return NULL;
    }
    pm_sources_annotate(feed->sources, profile);
    if (feed->kernel_hidden) {
        pm_profile_note(profile,
                        "kernel frames have no names, because /proc/kallsyms hides addresses; %s",
                        pm_running_kernel_remedy());
    }
    return profile;
}

bool pm_feed_finish(pm_feed *feed, GError **error) {
    if (feed->saved == NULL) {
        return true;
    }
    g_autofree char *root = pm_saved_path(feed->saved, PM_SAVED_ROOT);
    g_autofree char *kallsyms = pm_saved_path(feed->saved, PM_SAVED_KALLSYMS);
    return pm_targets_finish_saving(feed->targets, error) &&
           pm_resolver_save_symbols(feed->resolver, root, kallsyms, error) &&
           pm_perfdata_writer_finish(feed->writer, error);
}
