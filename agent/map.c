#include "map.h"

#include "log.h"
#include "now.h"
#include "perfmap/options.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

// Until it is replaced, a map names reused addresses wrongly. So replacements are only as far apart
// as it takes to keep them under 2 MB a second.
enum { PAUSE_PER_BYTE = 500 };
#define SHORTEST_PAUSE (10 * PM_MILLISECOND)

static void replace(pm_map *map, pm_codes *codes) {
    pm_buffer lines = {0};
    pm_codes_take_all_lines(codes, &lines);
    char path[PM_PATH_SIZE];
    snprintf(path, sizeof path, PM_MAP_PATH, (unsigned)getpid());
    errno = ENOMEM;
    if (lines.failed || !pm_file_create(&map->file, path, lines.bytes, lines.size)) {
        pm_log_write_failure(path);
        pm_file_remove(&map->file); // no name is better than a stale one
        pm_file_close(&map->file);
    }
    uint64_t pause = (uint64_t)lines.size * PAUSE_PER_BYTE;
    uint64_t shortest = map->file.fd >= 0 ? SHORTEST_PAUSE : PM_SECOND;
    map->next_replacement = pm_now() + (pause > shortest ? pause : shortest);
    pm_buffer_free(&lines);
}

// The check matters: `jcmd Compiler.perfmap` overwrites the file, and cleaners delete it.
static bool append(pm_map *map, pm_codes *codes) {
    pm_buffer lines = {0};
    bool appended = map->file.fd >= 0 && pm_file_is_intact(&map->file) &&
                    pm_codes_take_new_lines(codes, &lines) &&
                    pm_file_append(&map->file, lines.bytes, lines.size);
    if (!appended && lines.size > 0) {
        pm_file_close(&map->file); // it lacks those lines for good
    }
    pm_buffer_free(&lines);
    return appended;
}

void pm_map_update(pm_map *map, pm_codes *codes) {
    if (!append(map, codes) && pm_now() >= map->next_replacement) {
        replace(map, codes);
    }
}

void pm_map_settle(pm_map *map, pm_codes *codes) {
    if (!append(map, codes)) {
        replace(map, codes);
    }
}

void pm_map_close(pm_map *map) {
    pm_file_close(&map->file);
}
