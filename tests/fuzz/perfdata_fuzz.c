// Reads a recording, and touches every byte that its records point to.
#include "import/perfdata/reader.h"

#include "fuzz.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile uint64_t sink;

static void touch(const uint8_t *bytes, size_t size) {
    if (bytes != NULL && size > 0) {
        sink += bytes[0] + bytes[size - 1];
    }
}

static void touch_record(const pm_recording *recording, const pm_record *record) {
    if (record->kind == PM_RECORD_SAMPLE) {
        const pm_sample *sample = &record->sample;
        g_assert(sample->event < recording->events->len);
        const pm_event *event = g_ptr_array_index(recording->events, sample->event);
        touch(sample->kernel, sample->kernel_depth * sizeof(uint64_t));
        touch(sample->user, sample->user_depth * sizeof(uint64_t));
        touch(sample->regs, (size_t)__builtin_popcountll(event->regs_mask) * sizeof(uint64_t));
        touch(sample->stack, sample->stack_size);
        touch((const uint8_t *)sample->names, sample->name_count * sizeof *sample->names);
        touch(sample->next_chain, PM_NEXT_WORDS * sizeof(uint64_t));
        sink += sample->labels.leaf != NULL ? strlen(sample->labels.leaf) : 0;
        sink += pm_event_matches(event->name, "cycles");
    } else if (record->kind == PM_RECORD_MAPPING || record->kind == PM_RECORD_KSYMBOL) {
        g_assert(record->mapping.build_id.size <= sizeof record->mapping.build_id.bytes);
        sink += strlen(record->mapping.path);
    } else if (record->kind == PM_RECORD_COMM) {
        sink += strlen(record->comm.name);
    }
}

static void read_all(int fd, const uint8_t *head, size_t head_size) {
    g_autoptr(pm_reader) reader = pm_reader_open(fd, head, head_size, "input", NULL);
    pm_record record;
    while (reader != NULL && pm_reader_next(reader, &record, NULL) == PM_READ_RECORD) {
        touch_record(pm_reader_source(reader)->recording, &record);
    }
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int file = memfd_create("recording", 0);
    if (file < 0 || write(file, data, size) != (ssize_t)size) {
        abort();
    }
    read_all(file, NULL, 0);

    // All bytes as the head of a pipe that has ended. A file's format would only be copied to a
    // file.
    int ends[2];
    if (size > sizeof(uint64_t) && data[sizeof(uint64_t)] == 16 && pipe(ends) == 0) {
        close(ends[1]);
        read_all(ends[0], data, size);
    }
    return 0;
}
