// perf's jitdump format, from tools/perf/Documentation/jitdump-specification.txt in Linux.
#pragma once

#include <stdint.h>

#define PM_JITDUMP_MAGIC 0x4A695444U

enum {
    PM_JITDUMP_VERSION = 1,
    PM_JITDUMP_CPU_TIMESTAMPS = 1, // a flag: times are the processor's counter, not nanoseconds
};

typedef enum {
    PM_JITDUMP_LOAD,
    PM_JITDUMP_MOVE,
    PM_JITDUMP_LINES, // comes before the load that it describes
} pm_jitdump_kind;

typedef struct {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t time, flags;
} pm_jitdump_header;

// `size` includes this prefix.
typedef struct {
    uint32_t kind, size;
    uint64_t time;
} pm_jitdump_prefix;

// A terminated name follows, and then the code.
typedef struct {
    pm_jitdump_prefix prefix;
    uint32_t pid, tid;
    uint64_t mapped_address, address, size;
    uint64_t index; // unique in the dump
} pm_jitdump_load;

// `count` entries follow.
typedef struct {
    pm_jitdump_prefix prefix;
    uint64_t address, count;
} pm_jitdump_lines;

// The line of the code from `address` on. A terminated file name follows.
typedef struct {
    uint64_t address;
    uint32_t line, discriminator;
} pm_jitdump_line;
