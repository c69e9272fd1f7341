// The journal: what the agent writes and the tool reads. doc/journal-format.md describes each
// field. This is a stored format: add new record types, or new fields at the end of a record that
// has no open-ended field, and raise the version only when an old reader would misread the file.
#pragma once

#include <stdint.h>

#define PM_JOURNAL_MAGIC "\x89PMJ\r\n\x1a\n"

// The header: the magic, a 64-bit version, and a 64-bit size that the file is known to have
// reached. That size is the only thing ever rewritten. A file shorter than it has lost its end.
enum {
    PM_JOURNAL_MAGIC_SIZE = 8,
    PM_JOURNAL_VERSION = 2,
    PM_JOURNAL_PROMISE_AT = 16,
    PM_JOURNAL_HEADER_SIZE = 24,
};

// The promised size after a failed write.
#define PM_JOURNAL_BROKEN UINT64_MAX

// A record is the size of the rest, a type and the type's fields.
typedef enum {
    PM_JOURNAL_PROCESS = 1,
    PM_JOURNAL_START = 2, // opens a section, in which strings, methods and codes count from zero
    PM_JOURNAL_STOP = 3,
    PM_JOURNAL_STRINGS = 4,
    PM_JOURNAL_CLASS = 5,
    PM_JOURNAL_METHOD_CODE_1 = 6, // only version 1 writes it
    PM_JOURNAL_STUB_CODE = 7,
    PM_JOURNAL_UNLOAD = 8,
    PM_JOURNAL_THREAD = 9,
    PM_JOURNAL_THREAD_END = 10,
    PM_JOURNAL_COLLECTION = 11,
    PM_JOURNAL_LAYOUT = 12,
    PM_JOURNAL_METHOD_CODE = 13,
    PM_JOURNAL_OUTLINE = 14,
} pm_journal_type;

typedef enum {
    PM_START_LAUNCH = 0,  // with the JVM
    PM_START_ATTACH = 1,  // later
    PM_START_RENEWAL = 2, // in place of a file that was too big, damaged or deleted
} pm_start_cause;

typedef enum {
    PM_STOP_EXIT = 0,
    PM_STOP_DETACH = 1,
    PM_STOP_SUPERSEDED = 2, // a new file has taken this one's path
} pm_stop_cause;

// What the time of a code or class record means.
typedef enum {
    PM_SEEN_EVENT = 0,   // the JVM announced it then, perhaps late
    PM_SEEN_REPLAY = 1,  // it was found to exist then
    PM_SEEN_EARLIER = 2, // it has existed since then, as an earlier file told
} pm_seen;

// A step of an inline table holds two counts in one number. A count that is at its maximum
// continues in a number of its own.
enum { PM_STEP_POP_MAX = 15, PM_STEP_PUSH_MAX = 7, PM_STEP_PUSH_SHIFT = 4 };

// The tier of the optimising compiler.
enum { PM_TIER_C2 = 4 };

// HotSpot's bytecode index for a method's entry, and ours for none. The journal stores an index
// less the latter.
enum { PM_BCI_ENTRY = -1, PM_BCI_UNKNOWN = -2 };

// The line of a bytecode index is that of the entry that starts closest before it.
typedef struct {
    uint16_t bci, line;
} pm_line_entry;

// 0 when unknown. Index -1 is the method's entry. The entries are in the order of their indexes.
static inline uint32_t pm_line_of(const pm_line_entry *entries, uint32_t count, int64_t bci) {
    int64_t wanted = bci == PM_BCI_ENTRY ? 0 : bci;
    if (count == 0 || wanted < entries->bci) {
        return 0;
    }
    for (; count > 1; count -= count / 2) {
        entries += entries[count / 2].bci <= wanted ? count / 2 : 0;
    }
    return entries->line;
}
