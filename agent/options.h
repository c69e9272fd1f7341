// The agent's options, parsed.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// perf-map-agent's options, which shape the names in the map.
typedef struct {
    bool unfold, unfoldall, unfoldsimple, msig, sourcepos, dottedclass, cleanclass;
    bool annotate_java_frames, use_semicolon_unfold_delimiter;
} pm_map_style;

typedef struct {
    bool detach;
    bool keep_tracing; // with `detach`
    bool recompile;
    bool jitdump;
    uint64_t journal_limit; // bytes; 0 when not given
    pm_map_style map;
    const char **trace_patterns;
    size_t trace_pattern_count;
    const char *trace_socket;  // or null
    const char *events_socket; // or null
    char *text;                // holds the strings above
} pm_options;

#define PM_DEFAULT_OPTIONS ((pm_options){.journal_limit = UINT64_C(64) << 20})

// `text` may be null. Logs what is wrong and returns false, with nothing left to free.
bool pm_options_parse(pm_options *options, const char *text);
void pm_options_free(pm_options *options);
// Adds what `given` says about recording, which holds no strings. Returns whether that was news.
bool pm_options_merge(pm_options *settings, const pm_options *given);
