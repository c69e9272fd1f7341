#include "jitdump.h"

#include "buffer.h"
#include "files.h"
#include "log.h"
#include "map_names.h"
#include "now.h"
#include "perfmap/jitdump.h"

#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
#define MACHINE EM_X86_64
#elif defined(__aarch64__)
#define MACHINE EM_AARCH64
#else
#define MACHINE EM_NONE
#endif

// The format cannot be compacted, so a JVM that compiles for months must stop somewhere.
enum { MAX_MEBIBYTES = 1024 };

static struct {
    pthread_mutex_t lock;
    pm_file file;
    void *marker; // a mapping of the file: perf records it, and so learns where the dump is
    atomic_bool running;
    atomic_uint_fast64_t next_index;
} dump = {.lock = PTHREAD_MUTEX_INITIALIZER, .file = {.fd = -1}};

static void stop_locked(void) {
    dump.running = false;
    if (dump.marker != NULL) {
        munmap(dump.marker, 1);
        dump.marker = NULL;
    }
    pm_file_close(&dump.file);
}

// `perf inject` writes a file for each piece of code beside the dump. JITDUMPDIR is the variable
// with which perf's own agent lets users choose the place.
static bool create_file(void) {
    const char *directory = getenv("JITDUMPDIR");
    char path[PM_PATH_SIZE];
    int size = snprintf(path, sizeof path, "%s/jit-%d.dump",
                        directory != NULL && directory[0] != '\0' ? directory : "/tmp", getpid());
    pm_jitdump_header header = {.magic = PM_JITDUMP_MAGIC,
                                .version = PM_JITDUMP_VERSION,
                                .size = sizeof header,
                                .machine = MACHINE,
                                .pid = (uint32_t)getpid(),
                                .time = pm_now()};
    errno = ENAMETOOLONG;
    if (size >= (int)sizeof path || !pm_file_create(&dump.file, path, &header, sizeof header)) {
        pm_log_write_failure(path);
        return false;
    }
    return true;
}

// perf records only executable mappings, unless it is asked for more.
static void announce_file(void) {
    void *marker = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump.file.fd, 0);
    if (marker == MAP_FAILED) {
        pm_log("perf will not find %s, which cannot be mapped as executable (%s); set JITDUMPDIR "
               "to a directory that is not mounted noexec",
               dump.file.path, strerror(errno));
    } else {
        dump.marker = marker;
    }
}

void pm_jitdump_start(void) {
    pthread_mutex_lock(&dump.lock);
    if (!dump.running && ((dump.file.size > 0 && pm_file_reopen(&dump.file)) || create_file())) {
        announce_file();
        dump.running = true;
    }
    pthread_mutex_unlock(&dump.lock);
}

void pm_jitdump_stop(void) {
    pthread_mutex_lock(&dump.lock);
    stop_locked();
    pthread_mutex_unlock(&dump.lock);
}

// Frees `records`. A load goes out in one piece with its lines, because perf pairs them by order.
static void write_records(pm_buffer *records) {
    pthread_mutex_lock(&dump.lock);
    if (dump.running && !records->failed) {
        if (dump.file.size + records->size > (uint64_t)MAX_MEBIBYTES << 20) {
            pm_log("%s has reached %d MiB and ends here", dump.file.path, MAX_MEBIBYTES);
            stop_locked();
        } else if (!pm_file_append(&dump.file, records->bytes, records->size)) {
            pm_log_write_failure(dump.file.path);
            stop_locked();
        }
    }
    pthread_mutex_unlock(&dump.lock);
    pm_buffer_free(records);
}

// A record's head says how long it is, so it is filled in last.
static size_t begin_record(pm_buffer *records, size_t head_size) {
    size_t start = records->size;
    if (pm_buffer_reserve(records, head_size)) {
        records->size += head_size;
    }
    return start;
}

static void end_record(pm_buffer *records, size_t start, pm_jitdump_prefix *head,
                       size_t head_size) {
    head->size = (uint32_t)(records->size - start);
    if (!records->failed) {
        memcpy(records->bytes + start, head, head_size);
    }
}

// The name has been added since `start`.
static void end_load(pm_buffer *records, size_t start, const void *code, uint32_t size,
                     uint64_t time) {
    pm_buffer_add_string(records, "");
    pm_buffer_add(records, code, size);
    pm_jitdump_load load = {.prefix = {.kind = PM_JITDUMP_LOAD, .time = time},
                            .pid = (uint32_t)getpid(),
                            .tid = (uint32_t)syscall(SYS_gettid),
                            .mapped_address = (uintptr_t)code,
                            .address = (uintptr_t)code,
                            .size = size,
                            .index = dump.next_index++};
    end_record(records, start, &load.prefix, sizeof load);
}

void pm_jitdump_add_stub(const char *name, const void *code, uint32_t size, uint64_t time) {
    if (!dump.running || size == 0) {
        return;
    }
    pm_buffer records = {0};
    size_t start = begin_record(&records, sizeof(pm_jitdump_load));
    pm_map_names_add_text(&records, name);
    end_load(&records, start, code, size, time);
    write_records(&records);
}

typedef struct {
    const pm_method_info *method;
    uint32_t line;
} position;

// Line 0 is DWARF's way to say that code has no line.
static position position_of(const pm_compiled *compiled, const pm_range *range, uint32_t index) {
    pm_inline_frame frame = pm_compiled_frame(compiled, range, index);
    if (frame.method == NULL || frame.method->source_file[0] == '\0') {
        return (position){compiled->method, 0};
    }
    return (position){frame.method, pm_method_info_line(frame.method, frame.bci)};
}

static bool same_position(position a, position b) {
    return a.method == b.method && a.line == b.line;
}

// The file is named as it lies under a source root: `java/util/HashMap.java`.
static void add_line(pm_buffer *records, const uint8_t *address, position at, bool inlined) {
    pm_jitdump_line line = {(uintptr_t)address, at.line, inlined};
    pm_buffer_add(records, &line, sizeof line);
    const char *class_name = at.method->class_signature + 1;
    const char *slash = strrchr(class_name, '/');
    pm_buffer_add(records, class_name, slash != NULL ? (size_t)(slash + 1 - class_name) : 0);
    pm_map_names_add_text(records, at.method->source_file);
    pm_buffer_add_string(records, "");
}

// Inlined code gets two entries. Tools that read DWARF show the last, which is the innermost line.
// The first is the line of the call in the named method, for readers that have only that name.
static void add_lines(pm_buffer *records, const pm_compiled *compiled, uint64_t time) {
    pm_jitdump_lines lines = {.prefix = {.kind = PM_JITDUMP_LINES, .time = time},
                              .address = (uintptr_t)compiled->code};
    size_t start = begin_record(records, sizeof lines);
    position last_outer = {0};
    position last_inner = {0};
    for (pm_range range = pm_compiled_checked_ranges(compiled);
         pm_compiled_next_range(compiled, &range);) {
        position outer = position_of(compiled, &range, 0);
        position inner = position_of(compiled, &range, range.depth - 1);
        if (same_position(outer, last_outer) && same_position(inner, last_inner)) {
            continue;
        }
        add_line(records, compiled->code + range.start, outer, false);
        lines.count++;
        if (inner.line != 0 && !same_position(inner, outer)) {
            add_line(records, compiled->code + range.start, inner, true);
            lines.count++;
        }
        last_outer = outer;
        last_inner = inner;
    }
    // perf ends the table at its last entry.
    add_line(records, compiled->code + compiled->size, (position){compiled->method, 0}, false);
    lines.count++;
    end_record(records, start, &lines.prefix, sizeof lines);
}

void pm_jitdump_add_method(const pm_compiled *compiled, uint64_t time) {
    if (!dump.running || compiled->size == 0) {
        return;
    }
    const pm_method_info *method = compiled->method;
    pm_buffer records = {0};
    if (method->source_file[0] != '\0' && method->line_count > 0) {
        add_lines(&records, compiled, time);
    }
    // This is the form that perf demangles: `Ljava/lang/String;charAt(I)C`.
    size_t start = begin_record(&records, sizeof(pm_jitdump_load));
    pm_map_names_add_text(&records, method->class_signature);
    pm_map_names_add_text(&records, method->name);
    pm_map_names_add_text(&records, method->descriptor);
    end_load(&records, start, compiled->code, compiled->size, time);
    write_records(&records);
}
