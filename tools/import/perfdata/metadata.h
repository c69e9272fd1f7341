// What a recording says about itself. A file has it in its header, and a pipe in records.
#pragma once

#include "import/perfdata/attrs.h"

typedef struct {
    pm_recording recording;
    pm_attrs attrs;
    GHashTable *build_ids; // path to pm_build_id
    uint32_t cpu_count;    // 0 when unknown
    bool events_stale;     // recording.events lags behind `attrs`
} pm_metadata;

void pm_metadata_init(pm_metadata *metadata);
void pm_metadata_clear(pm_metadata *metadata);

// Takes the content of a PM_FEATURE_*. Others are ignored.
void pm_metadata_add_feature(pm_metadata *metadata, uint64_t feature, pm_cursor bytes);
// Takes a record that perf itself wrote. Those that say nothing of use are ignored.
bool pm_metadata_add_record(pm_metadata *metadata, pm_raw raw, GError **error);

// The id that the recording's table has for a mapping; of size 0 when it has none.
pm_build_id pm_metadata_build_id(const pm_metadata *metadata, const char *path);
void pm_metadata_warn(pm_metadata *metadata, const char *format, ...) G_GNUC_PRINTF(2, 3);
// Sets one of the recording's strings, unless `value` is empty. The first value stays, because
// users of the recording borrow it.
void pm_metadata_set_once(char **field, const char *value);
