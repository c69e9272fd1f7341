#include "import/perfdata/compose.h"

#include "base/error.h"
#include "import/perfdata/attrs.h"

#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

enum {
    FILE_HEADER_SIZE = 104,
    FILE_ATTRS_AT = 16, // the size of an entry, then the offset and size of their list
    FILE_DATA_AT = 40,  // the offset and size of the records
    MAX_FILE_HEAD = 64 << 20,
    MAX_IDS_SIZE = 65000,
    UPDATE_NAME = 2,
    CLOCK_DATA_VERSION = 1,
    // Stack copies are made on x86-64 alone. These are its PERF_REG_X86_* numbers.
    REGISTER_SP = 7,
    REGISTER_IP = 8,
    // Leaves room for a sample's other fields within 16 bits.
    MAX_STACK_COPY = 65000,
};

struct pm_composer {
    GByteArray *head;
    GByteArray *rest; // what followed the attributes in `head`
    uint64_t sample_type, regs_mask;
};

static void put_word(GByteArray *bytes, uint64_t word) {
    g_byte_array_append(bytes, (const uint8_t *)&word, sizeof word);
}

static void put_text(GByteArray *bytes, const char *text) {
    g_byte_array_append(bytes, (const uint8_t *)text, (guint)strlen(text) + 1);
}

static void put_cursor(GByteArray *bytes, pm_cursor cursor) {
    g_byte_array_append(bytes, cursor.at, (guint)pm_cursor_left(&cursor));
}

// Takes over `body`.
static void put_record(GByteArray *bytes, uint32_t type, uint16_t misc, GByteArray *body) {
    static const uint8_t padding[PM_WORD] = {0};
    g_byte_array_append(body, padding, -body->len % PM_WORD);
    uint64_t size = PM_RECORD_HEADER_SIZE + body->len;
    put_word(bytes, type | (uint64_t)misc << 32 | size << 48);
    g_byte_array_append(bytes, body->data, body->len);
    g_byte_array_unref(body);
}

static GByteArray *body_of(uint64_t first_word) {
    GByteArray *body = g_byte_array_new();
    put_word(body, first_word);
    return body;
}

static void put_text_feature(GByteArray *head, uint64_t feature, const char *text) {
    GByteArray *body = body_of(feature);
    uint32_t size = (uint32_t)strlen(text) + 1;
    g_byte_array_append(body, (const uint8_t *)&size, sizeof size);
    put_text(body, text);
    put_record(head, PM_PERF_FEATURE, 0, body);
}

// A file gets its features only at its end.
static void put_features(GByteArray *head) {
    struct utsname machine;
    uname(&machine);
    put_text_feature(head, PM_FEATURE_OS_RELEASE, machine.release);
    put_text_feature(head, PM_FEATURE_ARCH, machine.machine);
    GByteArray *clock = body_of(PM_FEATURE_CLOCK_DATA);
    put_word(clock, CLOCK_DATA_VERSION | (uint64_t)CLOCK_MONOTONIC << 32);
    put_word(clock, (uint64_t)g_get_real_time() * 1000);
    put_word(clock, (uint64_t)g_get_monotonic_time() * 1000);
    put_record(head, PM_PERF_FEATURE, 0, clock);
}

// The part of `file` that an offset and a size at `section` give.
static pm_cursor take_section(pm_cursor file, pm_cursor *section) {
    pm_cursor_take(&file, pm_cursor_u64(section));
    return pm_cursor_split(&file, pm_cursor_u64(section));
}

static void put_attr(GByteArray *head, pm_cursor attr, pm_cursor ids, const char *name) {
    GByteArray *body = g_byte_array_new();
    put_cursor(body, attr);
    put_cursor(body, pm_cursor_of(ids.at, MIN(pm_cursor_left(&ids), MAX_IDS_SIZE)));
    put_record(head, PM_PERF_ATTR, 0, body);
    if (name != NULL) {
        body = body_of(UPDATE_NAME);
        put_word(body, pm_cursor_u64(&ids));
        put_text(body, name);
        put_record(head, PM_PERF_EVENT_UPDATE, 0, body);
    }
}

static bool is_dummy(pm_cursor attr) {
    return pm_cursor_u32(&attr) == PERF_TYPE_SOFTWARE &&
           pm_word_from_start(attr, sizeof(uint32_t)) == PERF_COUNT_SW_DUMMY;
}

// A record holds only so many ids, and they matter only when there are several events. perf's
// dummy event has no samples.
static bool put_attrs(GByteArray *head, pm_cursor file, char *const *names, GError **error) {
    pm_cursor header = file;
    pm_cursor_take(&header, FILE_ATTRS_AT);
    uint64_t entry_size = pm_cursor_u64(&header);
    pm_cursor entries = take_section(file, &header);
    unsigned count = 0;
    while (pm_cursor_left(&entries) > 0) {
        pm_cursor attr = pm_cursor_split(&entries, entry_size - 2 * (uint64_t)PM_WORD);
        pm_cursor ids = take_section(file, &entries);
        if (is_dummy(attr)) {
            continue;
        }
        if (count++ > 0 && pm_cursor_left(&ids) > MAX_IDS_SIZE) {
            return pm_fail(error, "with so many threads and CPUs, record one event at a time");
        }
        put_attr(head, attr, ids, names != NULL && *names != NULL ? *names++ : NULL);
    }
    return (count > 0 && !entries.failed) || pm_fail(error, "perf wrote no sound header");
}

static pm_cursor read_data_section(int fd, uint8_t header[FILE_HEADER_SIZE]) {
    pm_cursor section =
        pm_cursor_of(header, (size_t)MAX(pread(fd, header, FILE_HEADER_SIZE, 0), 0));
    pm_cursor_take(&section, FILE_DATA_AT);
    return section;
}

bool pm_compose_pipe_head(int fd, char *const *names, GByteArray *head, uint64_t *data_start,
                          GError **error) {
    uint8_t header[FILE_HEADER_SIZE];
    pm_cursor section = read_data_section(fd, header);
    *data_start = pm_cursor_u64(&section);
    size_t size = MIN(*data_start, MAX_FILE_HEAD);
    g_autofree uint8_t *bytes = g_malloc(size);
    pm_cursor file = pm_cursor_of(bytes, (size_t)MAX(pread(fd, bytes, size, 0), 0));
    put_word(head, pm_word_from_start(file, 0)); // the magic number
    put_word(head, PM_PIPE_HEADER_SIZE);
    if (!put_attrs(head, file, names, error)) {
        return false;
    }
    put_features(head);
    return true;
}

uint64_t pm_compose_data_end(int fd) {
    uint8_t header[FILE_HEADER_SIZE];
    pm_cursor section = read_data_section(fd, header);
    uint64_t start = pm_cursor_u64(&section);
    uint64_t size = pm_cursor_u64(&section);
    return size != 0 ? start + size : 0;
}

pm_composer *pm_composer_new(GByteArray *head) {
    pm_attrs *attrs = g_new0(pm_attrs, 1);
    pm_attrs_init(attrs);
    pm_cursor records = pm_cursor_of(head->data, head->len);
    pm_cursor_take(&records, PM_PIPE_HEADER_SIZE);
    pm_cursor rest = records;
    for (pm_raw raw = pm_raw_take(&records); !records.failed; raw = pm_raw_take(&records)) {
        if (raw.type == PM_PERF_ATTR && pm_attrs_add(attrs, &raw.body, NULL) != NULL) {
            rest = records;
        }
    }
    pm_composer *composer = NULL;
    if (attrs->first != NULL) {
        composer = g_new(pm_composer, 1);
        *composer = (pm_composer){head, g_byte_array_new(), attrs->first->sample_type,
                                  attrs->first->event.regs_mask};
        put_cursor(composer->rest, rest);
        g_byte_array_set_size(head, head->len - composer->rest->len);
    }
    pm_attrs_clear(attrs);
    g_free(attrs);
    return composer;
}

void pm_composer_commit(pm_composer *composer) {
    g_byte_array_append(composer->head, composer->rest->data, composer->rest->len);
    g_clear_pointer(&composer->rest, g_byte_array_unref);
    composer->head = NULL;
}

void pm_composer_free(pm_composer *composer) {
    if (composer != NULL) {
        g_clear_pointer(&composer->rest, g_byte_array_unref);
        g_free(composer);
    }
}

// Writes `word` once for each of `fields` that the event has. Id 0 means the first event.
static void put_fields(GByteArray *body, const pm_composer *composer, uint64_t fields,
                       uint64_t word) {
    for (int i = __builtin_popcountll(composer->sample_type & fields); i > 0; i--) {
        put_word(body, word);
    }
}

static void put_chain(GByteArray *body, uint64_t pc) {
    put_word(body, pc != 0 ? 2 : 0);
    if (pc != 0) {
        put_word(body, (uint64_t)PERF_CONTEXT_USER);
        put_word(body, pc);
    }
}

static void put_registers(GByteArray *body, uint64_t mask, uint64_t pc, uint64_t sp) {
    put_word(body, pc != 0 ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_NONE);
    for (; pc != 0 && mask != 0; mask &= mask - 1) {
        int number = __builtin_ctzll(mask);
        put_word(body, number == REGISTER_IP ? pc : (number == REGISTER_SP ? sp : 0));
    }
}

static void put_stack(GByteArray *body, const pm_sample *sample) {
    uint32_t size = MIN(sample->stack_size, MAX_STACK_COPY) / PM_WORD * PM_WORD;
    put_word(body, size);
    if (size > 0) {
        g_byte_array_append(body, sample->stack, size);
        put_word(body, size);
    }
}

void pm_composer_add_sample(pm_composer *composer, const pm_record *record, uint64_t pc,
                            uint64_t sp) {
    GByteArray *body = g_byte_array_new();
    put_fields(body, composer, PERF_SAMPLE_IDENTIFIER, 0);
    put_fields(body, composer, PERF_SAMPLE_IP, pc);
    put_fields(body, composer, PERF_SAMPLE_TID, record->pid | (uint64_t)record->tid << 32);
    put_fields(body, composer, PERF_SAMPLE_TIME, record->time);
    put_fields(body, composer,
               PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU, 0);
    put_fields(body, composer, PERF_SAMPLE_PERIOD, 1);
    if (composer->sample_type & PERF_SAMPLE_CALLCHAIN) {
        put_chain(body, pc);
    }
    if (composer->sample_type & PERF_SAMPLE_REGS_USER) {
        put_registers(body, composer->regs_mask, pc, sp);
    }
    if (composer->sample_type & PERF_SAMPLE_STACK_USER) {
        put_stack(body, &record->sample);
    }
    put_fields(body, composer, PERF_SAMPLE_DATA_SRC, 0);
    put_record(composer->head, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, body);
}

// A context switch of the idle task, which no profile shows.
GByteArray *pm_composer_end_mark(const pm_composer *composer, uint64_t time) {
    GByteArray *body = g_byte_array_new();
    put_fields(body, composer, PERF_SAMPLE_TID, 0);
    put_fields(body, composer, PERF_SAMPLE_TIME, time);
    put_fields(body, composer,
               PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
               0);
    GByteArray *mark = g_byte_array_new();
    put_record(mark, PM_PERF_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, body);
    return mark;
}
