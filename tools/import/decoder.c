#include "import/decoder.h"

#include "base/error.h"
#include "base/source.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    CHUNK_SIZE = 256 << 10,
    GZIP_ONLY = 16 + MAX_WBITS, // for inflateInit2
};

static const char gzip_magic[] = "\x1f\x8b";
static const char utf16_little[] = "\xff\xfe";
static const char utf16_big[] = "\xfe\xff";

struct pm_decoder {
    pm_source *input;
    int read_end, write_end;
    GThread *thread;
    // The thread's, until it is joined.
    GError *error;
    bool cut;
};

static bool starts_with(const uint8_t *bytes, size_t size, const char *magic) {
    return size >= 2 && memcmp(bytes, magic, 2) == 0;
}

bool pm_decoder_recognises(const uint8_t *head, size_t size) {
    return starts_with(head, size, gzip_magic) || starts_with(head, size, utf16_little) ||
           starts_with(head, size, utf16_big);
}

// False when the reader has left.
static bool hand_over(const pm_decoder *decoder, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(decoder->write_end, (const char *)bytes + done, size - done);
        if (count < 0 && errno != EINTR) {
            return false;
        }
        done += (size_t)MAX(count, 0);
    }
    return true;
}

static bool fill(pm_decoder *decoder, size_t size) {
    return pm_source_fill(decoder->input, size, &decoder->error) == PM_READ_RECORD;
}

// Returns zlib's last answer.
static int inflate_member(pm_decoder *decoder, z_stream *stream, uint8_t *chunk) {
    pm_cursor *bytes = &decoder->input->window.bytes;
    int status = Z_OK;
    while (status == Z_OK) {
        if (stream->avail_out > 0 && !fill(decoder, 1)) {
            decoder->cut = true;
            return Z_OK;
        }
        stream->next_in = bytes->at;
        stream->avail_in = (uInt)pm_cursor_left(bytes);
        stream->next_out = chunk;
        stream->avail_out = CHUNK_SIZE;
        status = inflate(stream, Z_NO_FLUSH);
        status = status == Z_BUF_ERROR ? Z_OK : status;
        bytes->at = stream->next_in;
        if (!hand_over(decoder, chunk, CHUNK_SIZE - stream->avail_out)) {
            return Z_OK;
        }
    }
    return status;
}

// Files that were joined are members of one gzip file.
static void decode_gzip(pm_decoder *decoder) {
    g_autofree uint8_t *chunk = g_malloc(CHUNK_SIZE);
    z_stream stream = {.avail_out = CHUNK_SIZE};
    int status = inflateInit2(&stream, GZIP_ONLY);
    while (status == Z_OK && (status = inflate_member(decoder, &stream, chunk)) == Z_STREAM_END &&
           fill(decoder, 1)) {
        status = inflateReset(&stream);
    }
    if (status != Z_OK && status != Z_STREAM_END) {
        pm_fail(&decoder->error, "%s: its gzip data is damaged (%s)", decoder->input->name,
                stream.msg != NULL ? stream.msg : zError(status));
    }
    inflateEnd(&stream);
}

static void decode_utf16(pm_decoder *decoder, bool big_endian) {
    pm_cursor *bytes = &decoder->input->window.bytes;
    g_autofree gunichar2 *units = g_malloc(CHUNK_SIZE);
    // Half of a surrogate pair is left for the next round, which then waits for more.
    for (size_t wanted = 2; fill(decoder, wanted);) {
        size_t size = MIN(pm_cursor_left(bytes), CHUNK_SIZE) & ~(size_t)1;
        if (big_endian) {
            swab(bytes->at, units, (ssize_t)size);
        } else {
            memcpy(units, bytes->at, size);
        }
        glong taken = 0;
        glong made = 0;
        g_autofree char *text = g_utf16_to_utf8(units, (glong)size / 2, &taken, &made, NULL);
        if (text == NULL || (size_t)taken + 1 < size / 2) {
            pm_fail(&decoder->error,
                    "%s starts as UTF-16 text, but is not that at byte %" G_GUINT64_FORMAT,
                    decoder->input->name, pm_source_offset(decoder->input) + 2 * (uint64_t)taken);
            return;
        }
        pm_cursor_take(bytes, 2 * (uint64_t)taken);
        wanted = (size_t)taken < size / 2 ? 4 : 2;
        if (!hand_over(decoder, text, (size_t)made)) {
            return;
        }
    }
    decoder->cut = pm_cursor_left(bytes) > 0;
}

static void *decode(void *data) {
    pm_decoder *decoder = data;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    const pm_cursor *bytes = &decoder->input->window.bytes;
    if (fill(decoder, 2) && starts_with(bytes->at, 2, gzip_magic)) {
        decode_gzip(decoder);
    } else if (decoder->error == NULL) {
        decode_utf16(decoder, starts_with(bytes->at, pm_cursor_left(bytes), utf16_big));
    }
    close(decoder->write_end);
    return NULL;
}

pm_decoder *pm_decoder_new(int fd, const uint8_t *head, size_t head_size, const char *name,
                           GError **error) {
    g_autoptr(pm_source) input = pm_source_new_pipe(fd, head, head_size, name, error);
    int ends[2];
    if (input == NULL) {
        return NULL;
    }
    if (pipe2(ends, O_CLOEXEC) != 0) {
        pm_fail_errno(error, "cannot read %s", name);
        return NULL;
    }
    pm_decoder *decoder = g_new(pm_decoder, 1);
    *decoder =
        (pm_decoder){.input = g_steal_pointer(&input), .read_end = ends[0], .write_end = ends[1]};
    decoder->thread = g_thread_try_new("decoder", decode, decoder, error);
    if (decoder->thread == NULL) {
        close(decoder->write_end);
        g_clear_pointer(&decoder, pm_decoder_free);
    }
    return decoder;
}

int pm_decoder_output(const pm_decoder *decoder) {
    return decoder->read_end;
}

static void stop(pm_decoder *decoder) {
    if (decoder->read_end >= 0) {
        close(decoder->read_end);
        decoder->read_end = -1;
    }
    pm_source_cancel(decoder->input);
    g_clear_pointer(&decoder->thread, g_thread_join);
}

bool pm_decoder_finish(pm_decoder *decoder, bool *cut, GError **error) {
    stop(decoder);
    *cut |= decoder->cut;
    if (decoder->error != NULL) {
        g_propagate_error(error, g_steal_pointer(&decoder->error));
        return false;
    }
    return true;
}

void pm_decoder_free(pm_decoder *decoder) {
    if (decoder != NULL) {
        stop(decoder);
        pm_source_free(decoder->input);
        g_clear_error(&decoder->error);
        g_free(decoder);
    }
}
