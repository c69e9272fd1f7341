#include "import/input.h"

#include "base/error.h"
#include "import/decoder.h"
#include "import/perfdata/reader.h"
#include "import/pprof/pprof.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)
enum { HEAD_SIZE = 16, MAX_DECODERS = 4 };

typedef struct {
    int fd;
    uint8_t head[HEAD_SIZE];
    size_t size;
} stream;

static bool read_head(stream *from, const char *name, GError **error) {
    while (from->size < HEAD_SIZE) {
        ssize_t got = read(from->fd, from->head + from->size, HEAD_SIZE - from->size);
        if (got == 0) {
            break;
        }
        if (got < 0 && errno != EINTR) {
            return pm_fail_errno(error, "%s", name);
        }
        from->size += got > 0 ? (size_t)got : 0;
    }
    return true;
}

// Leaves `from` at the head of the plain bytes.
static bool unwrap(pm_input *input, stream *from, GError **error) {
    while (read_head(from, input->name, error)) {
        if (!pm_decoder_recognises(from->head, from->size)) {
            return true;
        }
        if (input->decoders->len == MAX_DECODERS) {
            return pm_fail(error, "%s is compressed more than %d times", input->name, MAX_DECODERS);
        }
        pm_decoder *decoder = pm_decoder_new(from->fd, from->head, from->size, input->name, error);
        if (decoder == NULL) {
            return false;
        }
        g_ptr_array_add(input->decoders, decoder);
        *from = (stream){.fd = pm_decoder_output(decoder)};
    }
    return false;
}

static pm_record_source *open_source(pm_input *input, int fd, unsigned detail,
                                     const pm_text_options *options, GError **error) {
    struct stat status;
    if (fstat(fd, &status) != 0) {
        pm_fail_errno(error, "%s", input->name);
        return NULL;
    }
    stream from = {.fd = fd};
    if (!S_ISDIR(status.st_mode) && !unwrap(input, &from, error)) {
        return NULL;
    }
    if (S_ISDIR(status.st_mode) || pm_reader_recognises(from.head, from.size)) {
        input->kind = PM_INPUT_RECORDING;
        pm_reader *reader = pm_reader_open(from.fd, from.head, from.size, input->name, error);
        if (reader == NULL) {
            return NULL;
        }
        pm_record_source *source = pm_reader_source(reader);
        if (from.fd != fd && S_ISREG(status.st_mode)) {
            source->recording->modified = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
        }
        return source;
    }
    if (pm_pprof_recognises(from.head, from.size)) {
        input->kind = PM_INPUT_PPROF;
        return pm_pprof_open(from.fd, from.head, from.size, input->name, detail, error);
    }
    input->kind = PM_INPUT_TEXT;
    return pm_text_open(from.fd, from.head, from.size, input->name, options, error);
}

pm_input *pm_input_open(int fd, const char *name, unsigned detail, const pm_text_options *options,
                        GError **error) {
    pm_input *input = g_new(pm_input, 1);
    *input = (pm_input){
        .name = name, .decoders = g_ptr_array_new_with_free_func((GDestroyNotify)pm_decoder_free)};
    input->source = open_source(input, fd, detail, options, error);
    if (input->source == NULL) {
        pm_input_close(input, NULL, error);
        return NULL;
    }
    return input;
}

// An inner decoder reads the one before it, so it must go first.
static bool finish_decoders(GPtrArray *decoders, bool *cut, GError **error) {
    bool sound = true;
    while (decoders->len > 0) {
        g_autoptr(GError) damage = NULL;
        if (!pm_decoder_finish(decoders->pdata[decoders->len - 1], cut, &damage)) {
            g_clear_error(error);
            g_propagate_error(error, g_steal_pointer(&damage));
            sound = false;
        }
        g_ptr_array_remove_index(decoders, decoders->len - 1);
    }
    return sound;
}

bool pm_input_close(pm_input *input, pm_profile *profile, GError **error) {
    if (profile != NULL && input->kind == PM_INPUT_PPROF) {
        pm_pprof_describe(input->source, profile);
    }
    pm_record_source_free(input->source);
    bool cut = false;
    bool sound = finish_decoders(input->decoders, &cut, error);
    if (profile != NULL && cut) {
        pm_profile_note(profile, "%s is cut short, so its last samples are missing", input->name);
    }
    g_ptr_array_unref(input->decoders);
    g_free(input);
    return sound && profile != NULL;
}
