// A frame that has its name.
#pragma once

#include <stdint.h>

typedef enum {
    PM_FRAME_PROCESS,  // the root of a stack: `java`, or `java-1234` with PM_DETAIL_PIDS
    PM_FRAME_THREAD,   // `[main]`, with PM_DETAIL_THREADS
    PM_FRAME_COMPILED, // a Java method; without PM_DETAIL_KINDS, an interpreted one too
    PM_FRAME_INLINED,
    PM_FRAME_INTERPRETED,
    PM_FRAME_JVM, // libjvm and generated stubs; needs PM_DETAIL_KINDS, else native
    PM_FRAME_NATIVE,
    PM_FRAME_KERNEL,
    PM_FRAME_MARK,  // `[unknown]`, `[truncated]`...; needs PM_DETAIL_KINDS, else native
    PM_FRAME_LABEL, // a last frame that is no code: `new byte[]`, `[waiting for CPU]`
    PM_FRAME_JAVA,  // a Java method that may have run in any way; needs PM_DETAIL_KINDS
    PM_FRAME_KINDS,
} pm_frame_kind;

// A frame as its maker describes it. `file` and `module` may be null.
typedef struct {
    const char *name; // bare: no `_[j]` mark and no line
    const char *file;
    const char *module;
    uint32_t line; // 0 when unknown
    pm_frame_kind kind;
    uint8_t tier; // HotSpot's compilation level, 1 to 4; 0 when unknown
} pm_frame_spec;

// The names of frames that say what is not known.
#define PM_NAME_UNKNOWN "[unknown]"
#define PM_NAME_UNKNOWN_CALLER "[unknown caller]"
#define PM_NAME_AMBIGUOUS "[ambiguous]"
#define PM_NAME_INTERPRETED "[interpreted]"
#define PM_NAME_INLINED_CODE "[inlined code]"
#define PM_NAME_TRUNCATED "[truncated]"
#define PM_NAME_FROZEN "[frozen frames]"

// The labels of a thread's state.
#define PM_NAME_WAITING_FOR_CPU "[waiting for CPU]"
#define PM_NAME_PINNED "[pinned]"
