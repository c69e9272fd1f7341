// The agent's files. They live in a directory that anyone can write to, so a file is only ever
// created anew, with mode 0600, and then renamed into place: nothing is written through a link or
// into a file that someone else prepared. Failures leave their cause in errno.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PM_PATH_SIZE = 256 };

// Belongs to one thread at a time. Start from PM_FILE_CLOSED.
typedef struct {
    int fd;        // -1 when closed
    uint64_t size; // what has been written
    uint64_t device, inode;
    char path[PM_PATH_SIZE];
} pm_file;

#define PM_FILE_CLOSED ((pm_file){.fd = -1})

// Atomically puts a new file with this content at `path`, open for reading and writing, and
// closes the one that `file` had. On failure, `file` and the path stay as they were.
bool pm_file_create(pm_file *file, const char *path, const void *bytes, size_t size);
// Appends all of the bytes or none. Fails with ESTALE when someone else has changed the file's
// size.
bool pm_file_append(pm_file *file, const void *bytes, size_t size);
// Changes bytes that have been written.
bool pm_file_overwrite(const pm_file *file, uint64_t offset, const void *bytes, size_t size);
// Takes the file away from its path, if it is still there.
void pm_file_remove(const pm_file *file);
// Whether the path still leads to this file, and nobody else has changed its size.
bool pm_file_is_intact(const pm_file *file);
void pm_file_close(pm_file *file);
// Opens a closed file again, if it is intact.
bool pm_file_reopen(pm_file *file);

// Reads the start of a small file, such as one in /proc, as a string; "" on failure.
void pm_file_read_text(const char *path, char *text, size_t size);
