#include "import/perfdata/stream.h"

#include "base/error.h"
#include "import/perfdata/format.h"

#include <inttypes.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    // Small enough to be in the cache still when the receiver walks it again.
    CHUNK_SIZE = 128 << 10,
    // The event formats, which are all that is wanted of it, come first in the tracing data.
    MAX_TRACING_DATA = 8 << 20,
    MAX_EXPANSION_MB = 128,
    // With records this large, reading a file is mostly page faults.
    LARGE_RECORD = 4096,
};

struct pm_stream {
    pm_source *source;
    uint64_t skip; // payload bytes still to be passed over
    char *damage;
    bool has_large_records;

    // All compressed records are parts of one zstd stream, and inner records straddle them.
    ZSTD_DCtx *zstd;
    ZSTD_inBuffer packed; // lies in the source's window, which stays put while `unpacking`
    bool unpacking;
    uint64_t expansion; // what `packed` has given so far
    pm_window unpacked;
};

pm_stream *pm_stream_new(pm_source *source) {
    pm_stream *stream = g_new0(pm_stream, 1);
    stream->source = source;
    return stream;
}

void pm_stream_free(pm_stream *stream) {
    if (stream == NULL) {
        return;
    }
    ZSTD_freeDCtx(stream->zstd);
    pm_window_clear(&stream->unpacked);
    pm_source_free(stream->source);
    g_free(stream->damage);
    g_free(stream);
}

pm_source *pm_stream_source(const pm_stream *stream) {
    return stream->source;
}

bool pm_stream_is_costly(const pm_stream *stream) {
    return stream->zstd != NULL || stream->has_large_records || pm_source_is_pipe(stream->source);
}

const char *pm_stream_damage(const pm_stream *stream) {
    return stream->damage;
}

static pm_read_status end_damaged(pm_stream *stream, const char *cause) {
    stream->damage = g_strdup_printf("%s is damaged at byte %" PRIu64
                                     " (%s). Only the samples before that are shown.",
                                     stream->source->name, pm_source_offset(stream->source), cause);
    return PM_READ_END;
}

static void check_clean_end(pm_stream *stream) {
    bool unread = stream->skip > 0 || pm_cursor_left(&stream->source->window.bytes) > 0 ||
                  pm_cursor_left(&stream->unpacked.bytes) > 0;
    if (unread && stream->damage == NULL) {
        end_damaged(stream, "it ends inside a record");
    }
}

// Whether the record stands for more than its own bytes.
static bool has_payload(uint32_t type) {
    return type >= PM_PERF_ATTR && (type == PM_PERF_TRACING_DATA || type == PM_PERF_AUXTRACE ||
                                    type == PM_PERF_COMPRESSED || type == PM_PERF_COMPRESSED2);
}

static void take_chunk(pm_window *window, size_t size, pm_chunk *chunk) {
    chunk->block = pm_block_ref(window->block);
    chunk->bytes = pm_cursor_split(&window->bytes, size);
}

// Takes the whole, ordinary records at the window's start, if there are any.
static bool take_records(pm_window *window, pm_chunk *chunk) {
    pm_cursor records = window->bytes;
    size_t size = 0;
    while (size < CHUNK_SIZE && pm_cursor_left(&records) > 0) {
        pm_raw raw = pm_raw_take(&records);
        pm_prefetch_ahead(&records, (size_t)(records.at - window->bytes.at) - size);
        if (records.failed || has_payload(raw.type)) {
            break;
        }
        size = (size_t)(records.at - window->bytes.at);
    }
    if (size > 0) {
        take_chunk(window, size, chunk);
    }
    return size > 0;
}

// The size that the record at the window's start claims; that of a header while there is none.
static size_t claimed_size(const pm_window *window) {
    pm_cursor header = window->bytes;
    uint64_t size = pm_cursor_u64(&header) >> 48;
    return header.failed ? PM_RECORD_HEADER_SIZE : size;
}

// Each step below answers PM_READ_RECORD to go on, with or without a chunk.
static pm_read_status unpack(pm_stream *stream, GError **error) {
    pm_window *window = &stream->unpacked;
    if (claimed_size(window) <= pm_cursor_left(&window->bytes)) {
        return end_damaged(stream, "its compressed data does not hold records");
    }
    size_t room = 0;
    ZSTD_outBuffer out = {pm_window_reserve(window, CHUNK_SIZE, &room), CHUNK_SIZE, 0};
    size_t result = ZSTD_decompressStream(stream->zstd, &out, &stream->packed);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation ||
        ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge) {
        pm_fail(error, "cannot decompress %s: %s", stream->source->name, ZSTD_getErrorName(result));
        return PM_READ_ERROR;
    }
    if (ZSTD_isError(result)) {
        g_autofree char *cause = g_strconcat("zstd: ", ZSTD_getErrorName(result), NULL);
        return end_damaged(stream, cause);
    }
    window->bytes.end += out.pos;
    stream->expansion += out.pos;
    stream->unpacking = stream->packed.pos < stream->packed.size || out.pos == out.size;
    if (stream->expansion > (uint64_t)MAX_EXPANSION_MB << 20) {
        pm_fail(error,
                "%s: the compressed record before byte %" PRIu64 " expands past the limit of %d MB",
                stream->source->name, pm_source_offset(stream->source), MAX_EXPANSION_MB);
        return PM_READ_ERROR;
    }
    return PM_READ_RECORD;
}

static pm_read_status start_unpacking(pm_stream *stream, pm_raw raw) {
    if (raw.type == PM_PERF_COMPRESSED2) {
        raw.body = pm_cursor_split(&raw.body, pm_cursor_u64(&raw.body)); // without its padding
    }
    if (raw.body.failed) {
        return end_damaged(stream, "a compressed record is shorter than it says");
    }
    if (stream->zstd == NULL) {
        stream->zstd = ZSTD_createDCtx();
    }
    stream->packed = (ZSTD_inBuffer){raw.body.at, pm_cursor_left(&raw.body), 0};
    stream->unpacking = true;
    stream->expansion = 0;
    return PM_READ_RECORD;
}

static pm_read_status take_tracing_data(pm_stream *stream, uint32_t size, pm_chunk *chunk,
                                        GError **error) {
    pm_window *window = &stream->source->window;
    size_t record_size = claimed_size(window);
    size_t wanted = MIN(size, MAX_TRACING_DATA);
    pm_read_status status = pm_source_fill(stream->source, record_size + wanted, error);
    if (status == PM_READ_RECORD) {
        pm_cursor_take(&window->bytes, record_size);
        take_chunk(window, wanted, chunk);
        chunk->tracing_data = true;
        stream->skip = size - wanted;
    }
    return status;
}

// Deals with whatever keeps take_records from the source's next record.
static pm_read_status advance(pm_stream *stream, pm_chunk *chunk, GError **error) {
    pm_window *window = &stream->source->window;
    size_t size = claimed_size(window);
    if (size < PM_RECORD_HEADER_SIZE) {
        return end_damaged(stream, "a record has no size");
    }
    if (size > pm_cursor_left(&window->bytes)) {
        return pm_source_fill(stream->source, size, error);
    }
    pm_cursor rest = window->bytes;
    pm_raw raw = pm_raw_take(&rest);
    if (raw.type == PM_PERF_TRACING_DATA) {
        return take_tracing_data(stream, pm_cursor_u32(&raw.body), chunk, error);
    }
    window->bytes = rest;
    if (raw.type == PM_PERF_AUXTRACE) {
        stream->skip = pm_cursor_u64(&raw.body);
        return PM_READ_RECORD;
    }
    return start_unpacking(stream, raw);
}

static pm_read_status step(pm_stream *stream, pm_chunk *chunk, GError **error) {
    if (stream->zstd != NULL && take_records(&stream->unpacked, chunk)) {
        return PM_READ_RECORD;
    }
    if (stream->unpacking) {
        return unpack(stream, error);
    }
    if (stream->skip > 0) {
        return pm_source_skip(stream->source, &stream->skip, error);
    }
    stream->has_large_records |= claimed_size(&stream->source->window) >= LARGE_RECORD;
    return take_records(&stream->source->window, chunk) ? PM_READ_RECORD
                                                        : advance(stream, chunk, error);
}

pm_read_status pm_stream_next(pm_stream *stream, pm_chunk *chunk, GError **error) {
    *chunk = (pm_chunk){0};
    pm_read_status status = PM_READ_RECORD;
    while (status == PM_READ_RECORD && chunk->block == NULL) {
        status = step(stream, chunk, error);
    }
    if (status == PM_READ_END) {
        check_clean_end(stream);
    }
    chunk->offset = pm_source_offset(stream->source);
    return status;
}
