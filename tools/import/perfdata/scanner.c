#include "import/perfdata/scanner.h"

#include "import/perfdata/readahead.h"

#include <inttypes.h>

// A round is one pass of perf over all ring buffers. A record may be older than those of its own
// round and the one before, but of no earlier one. Where perf marks no rounds (before 3.17, and
// with --threads), a round is ended once it takes too much memory.
enum {
    MAX_ROUND_MEMORY = 128 << 20,
    // A file that holds a single ring buffer is in order, but for records that interrupt another.
    SINGLE_BUFFER_ROUND_SIZE = 256 << 10,
    // Mapped records need no memory of their own, because their pages can be dropped.
    MAX_MAPPED_ROUND_SIZE = 1 << 30,
    MAX_RESIDENT_ROUND_SIZE = 16 << 20,
    MAX_READAHEAD_THREADS = 4,
};

typedef struct {
    pm_stream *stream; // null once it has ended
    pm_readahead *ahead;
    bool single_buffer;
    uint64_t offset;
    uint64_t latest, latest_of_last_round, complete_until;
    uint64_t round_size, round_memory;
    pm_block *block; // the mapping that is being scanned
} input_stream;

struct pm_scanner {
    pm_metadata *metadata;
    pm_order *order;
    input_stream *inputs;
    size_t input_count;
    input_stream *hindmost; // the one that holds the others back; null when all have ended
    unsigned spare_threads;
    uint64_t lost_in_rings, lost_by_summary, lost_in_hardware;
    uint64_t unknown_records;
    bool has_traces;
};

pm_scanner *pm_scanner_new(GPtrArray *sources, pm_metadata *metadata, pm_order *order) {
    pm_scanner *scanner = g_new0(pm_scanner, 1);
    scanner->metadata = metadata;
    scanner->order = order;
    g_autofree void **taken = g_ptr_array_steal(sources, &scanner->input_count);
    scanner->inputs = g_new0(input_stream, scanner->input_count);
    bool file_per_cpu = metadata->cpu_count > 0 && scanner->input_count > metadata->cpu_count;
    for (size_t i = 0; i < scanner->input_count; i++) {
        scanner->inputs[i].stream = pm_stream_new(taken[i]);
        scanner->inputs[i].single_buffer = i > 0 && file_per_cpu;
    }
    scanner->hindmost = scanner->inputs;
    scanner->spare_threads = MAX_READAHEAD_THREADS;
    return scanner;
}

static void close_input(input_stream *input) {
    g_clear_pointer(&input->ahead, pm_readahead_free);
    g_clear_pointer(&input->stream, pm_stream_free);
    g_clear_pointer(&input->block, pm_block_unref);
}

void pm_scanner_free(pm_scanner *scanner) {
    if (scanner == NULL) {
        return;
    }
    for (size_t i = 0; i < scanner->input_count; i++) {
        close_input(&scanner->inputs[i]);
    }
    g_free(scanner->inputs);
    g_free(scanner);
}

uint64_t pm_scanner_complete_until(const pm_scanner *scanner) {
    return scanner->hindmost != NULL ? scanner->hindmost->complete_until : UINT64_MAX;
}

static void find_hindmost(pm_scanner *scanner) {
    input_stream *hindmost = NULL;
    for (input_stream *input = scanner->inputs; input < scanner->inputs + scanner->input_count;
         input++) {
        if (input->stream != NULL &&
            (hindmost == NULL || input->complete_until < hindmost->complete_until)) {
            hindmost = input;
        }
    }
    scanner->hindmost = hindmost;
}

static void end_round(input_stream *input) {
    input->complete_until = input->latest_of_last_round;
    input->latest_of_last_round = input->latest;
    input->round_size = 0;
    input->round_memory = 0;
}

// The kernel reports what a full ring buffer lost as it goes. When it ends, perf 6.1 and later
// reports the same again, in LOST_SAMPLES records that have no time. Those that have one are from
// the hardware.
static void count_lost(pm_scanner *scanner, pm_raw raw) {
    pm_attrs *attrs = &scanner->metadata->attrs;
    if (raw.type == PERF_RECORD_LOST) {
        scanner->lost_in_rings += pm_word_from_start(raw.body, PM_WORD);
    } else if (!(raw.misc & PM_MISC_LOST_BY_FILTER)) {
        bool summary = pm_attrs_time_of(attrs, &raw) == 0;
        *(summary ? &scanner->lost_by_summary : &scanner->lost_in_hardware) +=
            pm_cursor_u64(&raw.body);
    }
    scanner->metadata->recording.lost =
        MAX(scanner->lost_in_rings, scanner->lost_by_summary) + scanner->lost_in_hardware;
}

static bool is_queued(uint32_t type) {
    static const uint32_t types = 1U << PERF_RECORD_SAMPLE | 1U << PERF_RECORD_MMAP |
                                  1U << PERF_RECORD_MMAP2 | 1U << PERF_RECORD_COMM |
                                  1U << PERF_RECORD_FORK | 1U << PERF_RECORD_EXIT |
                                  1U << PM_PERF_SWITCH | 1U << PM_PERF_SWITCH_CPU_WIDE |
                                  1U << PM_PERF_KSYMBOL | 1U << PM_PERF_CALLCHAIN_DEFERRED;
    return type <= PM_PERF_LAST_KERNEL_TYPE && (types >> type & 1);
}

static bool take_at_once(pm_scanner *scanner, input_stream *input, pm_raw raw, GError **error) {
    if (raw.type == PM_PERF_FINISHED_ROUND) {
        end_round(input);
    } else if (raw.type == PERF_RECORD_LOST || raw.type == PERF_RECORD_LOST_SAMPLES) {
        count_lost(scanner, raw);
    } else if (raw.type == PERF_RECORD_THROTTLE) {
        scanner->metadata->recording.throttled++;
    } else if (raw.type == PERF_RECORD_AUX) {
        scanner->has_traces = true;
    } else if (raw.type >= PM_PERF_ATTR && raw.type <= PM_PERF_LAST_TOOL_TYPE) {
        return pm_metadata_add_record(scanner->metadata, raw, error);
    } else if (raw.type == 0 || raw.type > PM_PERF_LAST_KERNEL_TYPE) {
        scanner->unknown_records++;
    }
    return true;
}

// Queues the records at the chunk's start for as long as their times rise. Returns whether there
// were any.
static bool queue_run(pm_scanner *scanner, input_stream *input, pm_chunk *chunk) {
    pm_attrs *attrs = &scanner->metadata->attrs;
    pm_cursor records = chunk->bytes;
    const uint8_t *start = records.at;
    const uint8_t *end = start;
    uint64_t first = 0;
    uint64_t last = 0;
    while (pm_cursor_left(&records) > 0) {
        pm_raw raw = pm_raw_take(&records);
        if (!is_queued(raw.type)) {
            break;
        }
        uint64_t time = pm_attrs_time_of(attrs, &raw);
        if (time < last) {
            break;
        }
        first = end == start ? time : first;
        last = time;
        end = records.at;
    }
    if (end == start) {
        return false;
    }
    pm_order_add(scanner->order, chunk->block, start, end, first);
    chunk->bytes.at = end;
    input->latest = MAX(input->latest, last);
    input->round_memory += 2 * sizeof(pm_run);
    return true;
}

static void account(input_stream *input, const pm_chunk *chunk) {
    size_t size = pm_cursor_left(&chunk->bytes);
    input->round_size += size;
    if (!pm_block_is_mapped(chunk->block)) {
        input->round_memory += size;
    } else if (chunk->block != input->block) {
        if (input->block != NULL && input->round_size > MAX_RESIDENT_ROUND_SIZE) {
            pm_block_drop_pages(input->block);
        }
        pm_block_unref(input->block);
        input->block = pm_block_ref(chunk->block);
    }
}

static bool scan(pm_scanner *scanner, input_stream *input, pm_chunk *chunk, GError **error) {
    scanner->metadata->recording.bytes_read += chunk->offset - input->offset;
    input->offset = chunk->offset;
    if (chunk->tracing_data) {
        pm_metadata_add_feature(scanner->metadata, PM_FEATURE_TRACING_DATA, chunk->bytes);
        return true;
    }
    account(input, chunk);
    while (pm_cursor_left(&chunk->bytes) > 0) {
        if (!queue_run(scanner, input, chunk) &&
            !take_at_once(scanner, input, pm_raw_take(&chunk->bytes), error)) {
            g_prefix_error(error, "cannot read %s: ", pm_stream_source(input->stream)->name);
            return false;
        }
    }
    uint64_t max_size = input->single_buffer ? SINGLE_BUFFER_ROUND_SIZE : MAX_MAPPED_ROUND_SIZE;
    if (input->round_size > max_size || input->round_memory > MAX_ROUND_MEMORY) {
        end_round(input);
    }
    return true;
}

static void warn_of_skipped(pm_scanner *scanner) {
    if (scanner->unknown_records > 0) {
        pm_metadata_warn(scanner->metadata, "%" PRIu64 " records of unknown types were skipped.",
                         scanner->unknown_records);
    }
    if (scanner->has_traces) {
        pm_metadata_warn(scanner->metadata, "The recording's hardware trace is not decoded. "
                                            "`perf inject --itrace` turns it into samples.");
    }
}

static void end_input(pm_scanner *scanner, input_stream *input) {
    const char *damage = pm_stream_damage(input->stream);
    if (damage != NULL) {
        pm_metadata_warn(scanner->metadata, "%s", damage);
    }
    close_input(input);
    find_hindmost(scanner);
    if (scanner->hindmost == NULL) {
        warn_of_skipped(scanner);
    }
}

static pm_read_status next_chunk(pm_scanner *scanner, input_stream *input, pm_chunk *chunk,
                                 GError **error) {
    if (input->ahead == NULL && scanner->spare_threads > 0 && pm_stream_is_costly(input->stream)) {
        scanner->spare_threads--;
        input->ahead = pm_readahead_new(input->stream);
    }
    return input->ahead != NULL ? pm_readahead_next(input->ahead, chunk, error)
                                : pm_stream_next(input->stream, chunk, error);
}

pm_read_status pm_scanner_advance(pm_scanner *scanner, GError **error) {
    input_stream *input = scanner->hindmost;
    if (input == NULL) {
        return PM_READ_END;
    }
    pm_chunk chunk;
    pm_read_status status = next_chunk(scanner, input, &chunk, error);
    if (status == PM_READ_END) {
        end_input(scanner, input);
        return PM_READ_RECORD;
    }
    if (status == PM_READ_RECORD) {
        status = scan(scanner, input, &chunk, error) ? PM_READ_RECORD : PM_READ_ERROR;
        pm_block_unref(chunk.block);
        find_hindmost(scanner);
    }
    return status;
}
