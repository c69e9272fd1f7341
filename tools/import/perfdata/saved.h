// The perf.data that `record --save` writes, and how it is read.
//
// It is perf's pipe format, compressed, so perf reads it too. Its attributes have PM_SAVED_MAGIC in
// `config1`. Its records are in the order in which they were resolved. A sample's raw data holds
// what the kernel's samples lack:
//
//   u8 form, flags, thread state, frozen cause; u32 kernel depth, inner tid; u64 count, virtual
//   thread; the leaf and the virtual thread's name, each terminated
//
// Its call chain holds the words of record/walked.h, or the indices of named frames. Whatever has
// no record of perf's is a note: a sample of the first attribute, whose raw data starts with its
// kind.
#pragma once

#include "import/perfdata/metadata.h"

#define PM_SAVED_MAGIC UINT64_C(0x3170616d66726570) // "perfmap1"

#define PM_SAVED_SAMPLE_TYPE                                                                       \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |                \
     PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW)

enum {
    PM_SAVED_FOREIGN = 1 << 0,
    PM_SAVED_TRUNCATED = 1 << 1,
    PM_SAVED_COPY_TOO_SHORT = 1 << 2,
    PM_SAVED_VIRTUAL = 1 << 3,
};

// Strings in notes are terminated, and empty when unknown.
typedef enum {
    // u64 wall offset, lost, throttled; u8 recompiled; architecture, release, command
    PM_NOTE_RECORDING = 1,
    // u8 unit, weighted, elapsed, uncounted, monotonic, has chains; u32 event, max stack, stack
    // size, its limit; u64 interval
    PM_NOTE_EVENT,
    PM_NOTE_WARNING, // the sentence
    PM_NOTE_TIME,
    PM_NOTE_LABELS, // service, container, pod, unit
    PM_NOTE_FRAME,  // the recording's next: u8 kind, tier; u32 line; name, file, module
    PM_NOTE_WORDS,  // its chain continues that of the next sample, which one record cannot hold
} pm_note_kind;

// What lasts from one record to the next. All zero is the start.
typedef struct {
    GByteArray *outer_words; // from PM_NOTE_WORDS
    GByteArray *stack;       // of the last sample, where that is not as it lies in the file
} pm_saved_reader;

void pm_saved_reader_clear(pm_saved_reader *reader);

typedef enum { PM_SAVED_RECORD, PM_SAVED_NOTHING, PM_SAVED_DAMAGED } pm_saved_result;

// Decodes a sample or a note.
pm_saved_result pm_saved_decode(pm_saved_reader *reader, pm_metadata *metadata, const pm_attr *attr,
                                pm_raw raw, pm_record *record);
