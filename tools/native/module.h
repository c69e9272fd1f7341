// The symbols of executables and shared libraries. Modules belong to their pm_modules, which
// belongs to one thread at a time.
#pragma once

#include "base/build_id.h"
#include "base/file.h"

#include <libelf.h>

G_BEGIN_DECLS

// A mapped file as the recording describes it.
typedef struct {
    const char *path; // or "[vdso]"; "[vdso32]" for a 32-bit process on a 64-bit kernel
    pm_build_id build_id;
    uint32_t major, minor;
    uint64_t inode, inode_generation; // inode 0 when unknown
} pm_module_key;

// What is known of the recorded machine, to check a file that has no recorded build id.
typedef struct {
    const char *arch, *os_release; // null when not recorded
    int64_t recorded_by; // Unix nanoseconds at or after the recording's end; 0 when unknown
    int64_t begun;       // Unix nanoseconds when the recording's file was created; 0 when unknown
    bool vouched;        // the user chose these files (--symfs), so inodes and times say nothing
    bool live;           // the recording is being made now, so no other machine has its files
} pm_origin;

typedef struct pm_modules pm_modules;
typedef struct pm_module pm_module;

// `files` and `origin` are borrowed, and `origin` is read only when a module loads.
pm_modules *pm_modules_new(pm_files *files, const pm_origin *origin);
void pm_modules_free(pm_modules *modules);

// The module for a mapping of process `pid`. Cheap: nothing is read until it is needed.
pm_module *pm_modules_get(pm_modules *modules, uint32_t pid, const pm_module_key *key);

// Frees the modules that are not in the set `in_use`, with their files. Returns whether any went.
bool pm_modules_retain(pm_modules *modules, GHashTable *in_use);
// Copies the binaries and debug files that were used into `directory`, as a tree for --symfs.
bool pm_modules_save(const pm_modules *modules, const char *directory, GError **error);

const char *pm_module_path(const pm_module *module);
// The demangled name of the function at a file offset, or null. It lives as long as the module.
const char *pm_module_symbol(pm_module *module, uint64_t offset);
// The recorded binary, or null when it was not found or is another one.
Elf *pm_module_elf(pm_module *module);
// Turns a file offset into the address that the binary's own tables use.
bool pm_module_address(pm_module *module, uint64_t offset, uint64_t *address);
// Why a module that was asked for names has none, with the remedy; else null.
const char *pm_module_problem(const pm_module *module);

G_END_DECLS
