#include "native_memory.h"

#include "blocks.h"
#include "channels.h"
#include "hotspot/heap.h"
#include "imports.h"
#include "now.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define POLL_PERIOD (50 * PM_MILLISECOND)

// The registers of the function that has called this one. Its stack is copied from there on, so no
// frame of the agent needs walking.
#define CALLER                                                                                     \
    (&(pm_event_registers){*(const uint64_t *)__builtin_frame_address(0),                          \
                           (uintptr_t)__builtin_dwarf_cfa(),                                       \
                           (uintptr_t)__builtin_return_address(0)})

// Functions whose first argument is the size. Those of C++ and jemalloc are here because an
// allocator that is preloaded defines them without calling malloc.
#define ALLOCATORS(X)                                                                              \
    X(malloc)                                                                                      \
    X(valloc)                                                                                      \
    X(pvalloc)                                                                                     \
    X(mallocx)                                                                                     \
    X(_Znwm)                                                                                       \
    X(_Znam)                                                                                       \
    X(_ZnwmRKSt9nothrow_t)                                                                         \
    X(_ZnamRKSt9nothrow_t)                                                                         \
    X(_ZnwmSt11align_val_t)                                                                        \
    X(_ZnamSt11align_val_t)                                                                        \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t)                                                          \
    X(_ZnamSt11align_val_tRKSt9nothrow_t)

// The alignment, and then the size.
#define ALIGNED_ALLOCATORS(X) X(memalign) X(aligned_alloc)

// The block, and then its new size.
#define REALLOCATORS(X) X(realloc) X(rallocx)

// The block.
#define DEALLOCATORS(X)                                                                            \
    X(free)                                                                                        \
    X(cfree)                                                                                       \
    X(free_sized)                                                                                  \
    X(free_aligned_sized)                                                                          \
    X(dallocx)                                                                                     \
    X(sdallocx)                                                                                    \
    X(_ZdlPv)                                                                                      \
    X(_ZdaPv)                                                                                      \
    X(_ZdlPvm)                                                                                     \
    X(_ZdaPvm)                                                                                     \
    X(_ZdlPvRKSt9nothrow_t)                                                                        \
    X(_ZdaPvRKSt9nothrow_t)                                                                        \
    X(_ZdlPvSt11align_val_t)                                                                       \
    X(_ZdaPvSt11align_val_t)                                                                       \
    X(_ZdlPvmSt11align_val_t)                                                                      \
    X(_ZdaPvmSt11align_val_t)                                                                      \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t)                                                         \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

// The functions of one group take up to three arguments, all in integer registers, so one type
// passes on whatever each has.
#define DEFINE_ALLOCATOR(name)                                                                     \
    static void *(*real_##name)(size_t, uintptr_t, uintptr_t);                                     \
    static void *hook_##name(size_t size, uintptr_t second, uintptr_t third) {                     \
        void *block = real_##name(size, second, third);                                            \
        pm_blocks_allocated(block, size, CALLER);                                                  \
        return block;                                                                              \
    }

#define DEFINE_ALIGNED_ALLOCATOR(name)                                                             \
    static void *(*real_##name)(size_t, size_t);                                                   \
    static void *hook_##name(size_t alignment, size_t size) {                                      \
        void *block = real_##name(alignment, size);                                                \
        pm_blocks_allocated(block, size, CALLER);                                                  \
        return block;                                                                              \
    }

#define DEFINE_REALLOCATOR(name)                                                                   \
    static void *(*real_##name)(void *, size_t, uintptr_t);                                        \
    static void *hook_##name(void *old, size_t size, uintptr_t third) {                            \
        pm_blocks_freed(old);                                                                      \
        void *block = real_##name(old, size, third);                                               \
        pm_blocks_allocated(block, size, CALLER);                                                  \
        return block;                                                                              \
    }

#define DEFINE_DEALLOCATOR(name)                                                                   \
    static void (*real_##name)(void *, uintptr_t, uintptr_t);                                      \
    static void hook_##name(void *block, uintptr_t second, uintptr_t third) {                      \
        pm_blocks_freed(block);                                                                    \
        real_##name(block, second, third);                                                         \
    }

ALLOCATORS(DEFINE_ALLOCATOR)
ALIGNED_ALLOCATORS(DEFINE_ALIGNED_ALLOCATOR)
REALLOCATORS(DEFINE_REALLOCATOR)
DEALLOCATORS(DEFINE_DEALLOCATOR)

static void *(*real_calloc)(size_t, size_t);
static void *(*real_reallocarray)(void *, size_t, size_t);
static int (*real_posix_memalign)(void **, size_t, size_t);
static void *(*real_mmap)(void *, size_t, int, int, int, off_t);
static int (*real_munmap)(void *, size_t);
static void *(*real_mremap)(void *, size_t, size_t, int, ...);

static pm_address_range java_heap;

static void *hook_calloc(size_t count, size_t size) {
    void *block = real_calloc(count, size);
    pm_blocks_allocated(block, count * size, CALLER);
    return block;
}

static void *hook_reallocarray(void *old, size_t count, size_t size) {
    pm_blocks_freed(old);
    void *block = real_reallocarray(old, count, size);
    pm_blocks_allocated(block, count * size, CALLER);
    return block;
}

static int hook_posix_memalign(void **block, size_t alignment, size_t size) {
    int error = real_posix_memalign(block, alignment, size);
    if (error == 0) {
        pm_blocks_allocated(*block, size, CALLER);
    }
    return error;
}

static size_t whole_pages(size_t size) {
    size_t page = (size_t)getpagesize();
    return (size + page - 1) & -page;
}

// Memory that cannot be accessed is only reserved. The JVM commits and gives back parts of such a
// reservation by mapping over them.
static void *hook_mmap(void *wanted, size_t size, int protection, int flags, int fd, off_t offset) {
    if ((flags & MAP_FIXED) != 0) {
        pm_blocks_unmapped(wanted, whole_pages(size));
    }
    void *start = real_mmap(wanted, size, protection, flags, fd, offset);
    bool is_java_heap = (uintptr_t)start - java_heap.start < java_heap.size;
    if (start != MAP_FAILED && (flags & MAP_ANONYMOUS) != 0 && protection != PROT_NONE &&
        !is_java_heap) {
        pm_blocks_mapped(start, whole_pages(size), CALLER);
    }
    return start;
}

static int hook_munmap(void *start, size_t size) {
    pm_blocks_unmapped(start, whole_pages(size));
    return real_munmap(start, size);
}

// Nothing tells whether the mapping is anonymous, so it is followed no further.
static void *hook_mremap(void *old, size_t old_size, size_t size, int flags, void *wanted) {
    pm_blocks_unmapped(old, whole_pages(old_size));
    return real_mremap(old, old_size, size, flags, wanted);
}

#define IMPORT(name) {#name, (void *)hook_##name, (void **)&real_##name, false},
#define MAPPER(symbol, name) {symbol, (void *)hook_##name, (void **)&real_##name, true},

// clang-format off
static const pm_import releases[] = {
    DEALLOCATORS(IMPORT)
    MAPPER("munmap", munmap)
    MAPPER("mremap", mremap)
};

static const pm_import allocations[] = {
    ALLOCATORS(IMPORT)
    ALIGNED_ALLOCATORS(IMPORT)
    REALLOCATORS(IMPORT)
    IMPORT(calloc)
    IMPORT(reallocarray)
    IMPORT(posix_memalign)
    MAPPER("mmap", mmap)
    MAPPER("mmap64", mmap)
};
// clang-format on

enum {
    RELEASE_COUNT = sizeof releases / sizeof *releases,
    ALLOCATION_COUNT = sizeof allocations / sizeof *allocations,
};

// Held while the tables are changed, which waits for the loader. So a thread of the program, which
// may be inside the loader, never waits for it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool intercepting;
static uint64_t generation;

// A tool that uses no perf events has no other way to learn of libraries in time.
static void report_code(void) {
    FILE *maps = fopen("/proc/self/maps", "re");
    if (maps == NULL) {
        return;
    }
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, maps) > 0) {
        if (strstr(line, " r-xp ") != NULL && strchr(line, '/') != NULL) {
            pm_event_message message = {.kind = PM_MESSAGE_CODE, .event = PM_AGENT_NATIVE_MEMORY};
            pm_channels_send(message, &(pm_message_body){.type = line, .stack = ""});
        }
    }
    free(line);
    (void)fclose(maps);
}

// Releases come first, so that no sampled block is freed unseen.
static bool intercept(void) {
    generation = pm_imports_generation();
    pm_imports_redirect(releases, RELEASE_COUNT, true);
    return pm_imports_redirect(allocations, ALLOCATION_COUNT, true);
}

static bool start(void) {
    if (real_malloc == NULL) {
        java_heap = pm_hotspot_heap_range();
        pm_imports_resolve(releases, RELEASE_COUNT);
        pm_imports_resolve(allocations, ALLOCATION_COUNT);
    }
    return intercept();
}

static void stop(void) {
    pm_imports_redirect(allocations, ALLOCATION_COUNT, false);
    pm_imports_redirect(releases, RELEASE_COUNT, false);
}

void pm_native_memory_serve(pm_demand demand) {
    bool wanted = pm_demand_exists(demand);
    if (!wanted && !intercepting) {
        return;
    }
    pthread_mutex_lock(&lock);
    intercepting = wanted && (intercepting || start());
    pm_blocks_sample(intercepting ? demand.interval : 0);
    if (intercepting) {
        report_code();
    } else {
        stop();
        pm_channels_report_lack(demand.events, PM_LACKS_INTERCEPTION);
    }
    pthread_mutex_unlock(&lock);
}

void pm_native_memory_catch_up(void) {
    if (intercepting && pthread_mutex_trylock(&lock) == 0) {
        if (intercepting && pm_imports_generation() != generation) {
            intercept();
            report_code();
        }
        pthread_mutex_unlock(&lock);
    }
}

uint64_t pm_native_memory_poll(void) {
    if (!intercepting) {
        return PM_NEVER;
    }
    pm_native_memory_catch_up();
    pm_blocks_forget_reported();
    return pm_now() + POLL_PERIOD;
}
