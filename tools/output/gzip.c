// Each block is deflated by itself and ends on a byte boundary, so the blocks join into one
// ordinary gzip member (RFC 1952). Browsers do not read a file of several members.
#include "output/gzip.h"

#include <stdbool.h>
#include <zlib.h>

#define BLOCK_SIZE ((size_t)256 << 10)
#define MAX_WORKERS 4
#define MEMORY_LEVEL 8
#define FLUSH_ROOM 16

typedef struct {
    uint8_t *data; // plain, and then deflated
    size_t plain_size, size;
    uLong checksum;
    bool last;
} block;

struct pm_gzip_workers {
    GThreadPool *pool;
    GPtrArray *blocks;
    uint8_t *filling;
};

static void deflate_block(gpointer item, G_GNUC_UNUSED gpointer unused) {
    block *self = item;
    z_stream stream = {.next_in = self->data, .avail_in = (uInt)self->plain_size};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        g_error("out of memory"); // as any other allocation would
    }
    stream.avail_out = (uInt)deflateBound(&stream, self->plain_size) + FLUSH_ROOM;
    uint8_t *deflated = stream.next_out = g_malloc(stream.avail_out);
    deflate(&stream, self->last ? Z_FINISH : Z_SYNC_FLUSH);
    self->size = stream.total_out;
    deflateEnd(&stream);
    self->checksum = crc32_z(0, self->data, self->plain_size);
    g_free(self->data);
    self->data = g_realloc(deflated, self->size);
}

static void submit(pm_gzip *gzip, bool last) {
    pm_gzip_workers *workers = gzip->workers;
    block *full = g_new(block, 1);
    *full = (block){workers->filling, (size_t)(gzip->next - workers->filling), .last = last};
    g_ptr_array_add(workers->blocks, full);
    // When the workers fall behind, the writer helps, which also bounds the memory.
    if (last || g_thread_pool_unprocessed(workers->pool) > MAX_WORKERS) {
        deflate_block(full, NULL);
    } else {
        g_thread_pool_push(workers->pool, full, NULL);
    }
}

static void allocate(pm_gzip *gzip, size_t room) {
    gzip->next = gzip->workers->filling = g_malloc(room);
    gzip->end = gzip->next + room;
}

void pm_gzip_init(pm_gzip *gzip) {
    gzip->workers = g_new(pm_gzip_workers, 1);
    gzip->workers->blocks = g_ptr_array_new_with_free_func(g_free);
    int threads = CLAMP((int)g_get_num_processors() - 1, 1, MAX_WORKERS);
    gzip->workers->pool = g_thread_pool_new(deflate_block, NULL, threads, false, NULL);
    allocate(gzip, BLOCK_SIZE);
}

void pm_gzip_start_block(pm_gzip *gzip, size_t room) {
    submit(gzip, false);
    allocate(gzip, MAX(room, BLOCK_SIZE));
}

GByteArray *pm_gzip_finish(pm_gzip *gzip) {
    submit(gzip, true);
    g_autofree pm_gzip_workers *workers = g_steal_pointer(&gzip->workers);
    g_thread_pool_free(workers->pool, false, true);

    static const uint8_t header[] = {0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3 /* Unix */};
    GByteArray *stream = g_byte_array_append(g_byte_array_new(), header, sizeof header);
    uLong checksum = 0;
    uint32_t plain_size = 0;
    for (guint i = 0; i < workers->blocks->len; i++) {
        block *done = g_ptr_array_index(workers->blocks, i);
        g_byte_array_append(stream, done->data, (guint)done->size);
        g_free(done->data);
        checksum = crc32_combine(checksum, done->checksum, (z_off_t)done->plain_size);
        plain_size += (uint32_t)done->plain_size;
    }
    g_ptr_array_unref(workers->blocks);
    const uint32_t trailer[] = {GUINT32_TO_LE(checksum), GUINT32_TO_LE(plain_size)};
    return g_byte_array_append(stream, (const uint8_t *)trailer, sizeof trailer);
}
