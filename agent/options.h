// The agent's options, parsed.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// perf-map-agent's options, which shape the names in the map.
typedef struct {
    bool unfold, unfoldall, unfoldsimple, msig, sourcepos, dottedclass, cleanclass;
    bool annotate_java_frames, use_semicolon_unfold_delimiter;
} pm_map_style;

typedef struct {
    bool detach;
    bool jitdump;
    uint64_t journal_limit; // bytes
    pm_map_style map;
    // The options whose names begin with "trace", as given and comma-separated; or null.
    char *trace;
} pm_options;

// `text` may be null. Logs what is wrong and returns false, with nothing left to free.
bool pm_options_parse(pm_options *options, const char *text);
void pm_options_free(pm_options *options);
