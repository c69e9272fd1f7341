// Whether what is on this machine is what was recorded.
#pragma once

#include "native/module.h"

G_BEGIN_DECLS

// Keeps as many bytes as perf does.
pm_build_id pm_build_id_of(const void *bytes, size_t size);
// The id in a file of ELF notes, such as /sys/kernel/notes; empty when there is none.
pm_build_id pm_build_id_of_notes(const char *path);
// An empty id equals none. Older perf pads short ids with zeros, which do not count.
bool pm_build_id_equal(const pm_build_id *a, const pm_build_id *b);
// Free these two with g_free.
char *pm_build_id_hex(const pm_build_id *id);
// `DIRECTORY/.build-id/ab/cdef...SUFFIX`. A null directory is perf's build-id cache.
char *pm_build_id_path(const pm_build_id *id, const char *directory, const char *suffix);

// Whether the recording names this machine's kernel release and architecture, or none.
bool pm_origin_is_like_this_machine(const pm_origin *origin);
// For a file that has no build id to go by: why `fd` cannot be taken for the mapped file, as the
// end of a sentence about it; or null.
const char *pm_origin_doubt_file(const pm_origin *origin, const pm_module_key *key, int fd);
// Whether the content of `fd` was written after the recording.
bool pm_origin_is_written_later(const pm_origin *origin, int fd);
// Whether `fd` took the mapped file's place while perf ran. perf reads build ids by path when it
// ends, so the key then has the id of the wrong file.
bool pm_origin_saw_replacement(const pm_origin *origin, const pm_module_key *key, int fd);

G_END_DECLS
