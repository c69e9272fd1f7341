// /tmp/perf-PID.map. It has no notion of time, and perf picks a stale line where two overlap. So
// lines are appended only while none overlap, and otherwise the file is replaced atomically.
// A pm_map belongs to one thread at a time.
#pragma once

#include "codes.h"
#include "files.h"

typedef struct {
    pm_file file;
    uint64_t next_replacement; // the earliest time for it
} pm_map;

#define PM_MAP_CLOSED ((pm_map){.file = PM_FILE_CLOSED})

// Brings the file up to date, unless that takes a replacement and the last one is too recent.
void pm_map_update(pm_map *map, pm_codes *codes);
// Brings the file up to date in any case.
void pm_map_settle(pm_map *map, pm_codes *codes);
void pm_map_close(pm_map *map);
