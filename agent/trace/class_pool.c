#include "class_pool.h"

#include <stdlib.h>

enum {
    TAG_UTF8 = 1,
    TAG_INTEGER = 3,
    TAG_LONG = 5,
    TAG_DOUBLE = 6,
    TAG_CLASS = 7,
    TAG_FIELD = 9,
    TAG_METHOD = 10,
    TAG_NAME_AND_TYPE = 12,
};

// The size of an entry after its tag; 0 for unknown tags. UTF-8 text follows its two bytes.
static const uint8_t entry_sizes[] = {0, 2, 0, 4, 4, 8, 8, 2, 2, 4, 4,
                                      4, 4, 0, 0, 3, 2, 4, 4, 2, 2};

// The contents of an old entry; a failed reader unless it has the tag.
static pm_class_reader entry_with_tag(const pm_class_pool *pool, uint32_t index, uint32_t tag) {
    if (index < pool->old_count) {
        pm_class_reader entry = pool->entries[index];
        if (pm_class_read(&entry, 1) == tag) {
            return entry;
        }
    }
    return (pm_class_reader){.failed = true};
}

static void remember_class(pm_class_pool *pool, pm_class_text name, uint32_t index) {
    pm_class_pool_class_entry entry = {name, index};
    pm_class_write_bytes(&pool->classes, &entry, sizeof entry);
}

bool pm_class_pool_read(pm_class_pool *pool, pm_class_reader *reader) {
    uint32_t count = pm_class_read(reader, 2);
    pool->entries = count > 0 ? calloc(count, sizeof *pool->entries) : NULL;
    if (pool->entries == NULL) {
        return false;
    }
    pool->old_count = count;
    pool->old = *reader;
    uint32_t index = 1;
    while (index < count && !reader->failed) {
        pool->entries[index] = *reader;
        uint32_t tag = pm_class_read(reader, 1);
        if (tag >= sizeof entry_sizes || entry_sizes[tag] == 0) {
            pool->has_unknown_tag = !reader->failed;
            return false;
        }
        pm_class_split(reader, tag == TAG_UTF8 ? pm_class_read(reader, 2) : entry_sizes[tag]);
        index += tag == TAG_LONG || tag == TAG_DOUBLE ? 2 : 1;
    }
    pool->old.left -= reader->left;
    for (uint32_t i = 1; i < count; i++) {
        pm_class_text name = pm_class_pool_class_name(pool, i);
        if (name.size > 0) {
            remember_class(pool, name, i);
        }
    }
    return index == count && !reader->failed;
}

void pm_class_pool_clear(pm_class_pool *pool) {
    free(pool->entries);
    pm_buffer_free(&pool->added);
    pm_buffer_free(&pool->classes);
}

static uint32_t next_index(const pm_class_pool *pool) {
    return (pool->old_count > 0 ? pool->old_count : 1) + pool->added_count;
}

void pm_class_pool_write(const pm_class_pool *pool, pm_buffer *out) {
    pm_class_write(out, 2, next_index(pool));
    pm_class_write_bytes(out, pool->old.at, pool->old.left);
    pm_class_write_bytes(out, pool->added.bytes, pool->added.size);
    out->failed |= pool->added.failed;
}

pm_class_text pm_class_pool_text(const pm_class_pool *pool, uint32_t index) {
    pm_class_reader entry = entry_with_tag(pool, index, TAG_UTF8);
    pm_class_reader text = pm_class_split(&entry, pm_class_read(&entry, 2));
    return (pm_class_text){text.failed ? "" : (const char *)text.at, text.left};
}

pm_class_text pm_class_pool_class_name(const pm_class_pool *pool, uint32_t index) {
    pm_class_reader entry = entry_with_tag(pool, index, TAG_CLASS);
    return pm_class_pool_text(pool, pm_class_read(&entry, 2));
}

pm_class_text pm_class_pool_method_class(const pm_class_pool *pool, uint32_t index) {
    pm_class_reader entry = entry_with_tag(pool, index, TAG_METHOD);
    return pm_class_pool_class_name(pool, pm_class_read(&entry, 2));
}

pm_class_text pm_class_pool_method_name(const pm_class_pool *pool, uint32_t index) {
    pm_class_reader entry = entry_with_tag(pool, index, TAG_METHOD);
    pm_class_split(&entry, 2);
    entry = entry_with_tag(pool, pm_class_read(&entry, 2), TAG_NAME_AND_TYPE);
    return pm_class_pool_text(pool, pm_class_read(&entry, 2));
}

static uint32_t add_entry(pm_class_pool *pool, uint32_t tag, uint32_t value) {
    uint32_t index = next_index(pool);
    if (index >= UINT16_MAX) {
        pool->full = true;
        return 0;
    }
    pool->added_count++;
    pm_class_write(&pool->added, 1, tag);
    pm_class_write(&pool->added, entry_sizes[tag], value);
    return index;
}

uint32_t pm_class_pool_add_text(pm_class_pool *pool, pm_class_text text) {
    uint32_t index = add_entry(pool, TAG_UTF8, (uint32_t)text.size);
    if (index != 0) {
        pm_class_write_bytes(&pool->added, text.at, text.size);
    }
    return index;
}

uint32_t pm_class_pool_add_integer(pm_class_pool *pool, uint32_t value) {
    return add_entry(pool, TAG_INTEGER, value);
}

static uint32_t add_member(pm_class_pool *pool, uint32_t tag, uint32_t owner, const char *name,
                           const char *descriptor) {
    uint32_t name_index = pm_class_pool_add_text(pool, pm_class_text_of(name));
    uint32_t type_index = pm_class_pool_add_text(pool, pm_class_text_of(descriptor));
    uint32_t both = add_entry(pool, TAG_NAME_AND_TYPE, name_index << 16 | type_index);
    return add_entry(pool, tag, owner << 16 | both);
}

uint32_t pm_class_pool_add_method(pm_class_pool *pool, uint32_t owner, const char *name,
                                  const char *descriptor) {
    return add_member(pool, TAG_METHOD, owner, name, descriptor);
}

uint32_t pm_class_pool_add_field(pm_class_pool *pool, uint32_t owner, const char *name,
                                 const char *descriptor) {
    return add_member(pool, TAG_FIELD, owner, name, descriptor);
}

uint32_t pm_class_pool_find_class(pm_class_pool *pool, pm_class_text name) {
    pm_class_pool_class_entry entry;
    for (size_t at = 0; at < pool->classes.size; at += sizeof entry) {
        memcpy(&entry, pool->classes.bytes + at, sizeof entry);
        if (pm_class_text_equal(entry.name, name)) {
            return entry.index;
        }
    }
    uint32_t index = add_entry(pool, TAG_CLASS, pm_class_pool_add_text(pool, name));
    if (index != 0) {
        remember_class(pool, name, index);
    }
    return index;
}
