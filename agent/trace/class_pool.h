// A class file's constant pool (JVMS 4.4): look-ups in the old entries, and new ones after them.
// The pool borrows the class's bytes, and every name given to pm_class_pool_find_class.
#pragma once

#include "class_bytes.h"

typedef struct {
    pm_class_text name;
    uint32_t index;
} pm_class_pool_class_entry;

// A zeroed pool is empty, and ready for new entries.
typedef struct {
    pm_class_reader old;      // the bytes of the old entries
    pm_class_reader *entries; // each old entry, from its tag on
    uint32_t old_count;       // as the file counts: one more than the last index
    pm_buffer added;
    uint32_t added_count;
    pm_buffer classes;    // pm_class_pool_class_entry: every class, old or new
    bool full;            // an entry could not be added, and its index was given as 0
    bool has_unknown_tag; // which ended the reading, since the entry's size is not known
} pm_class_pool;

// Reads from constant_pool_count on. False when the bytes are not understood or memory ran out.
bool pm_class_pool_read(pm_class_pool *pool, pm_class_reader *reader);
void pm_class_pool_clear(pm_class_pool *pool);
void pm_class_pool_write(const pm_class_pool *pool, pm_buffer *out);

// Each gives empty text unless `index` is an old entry of the right kind.
pm_class_text pm_class_pool_text(const pm_class_pool *pool, uint32_t index);
pm_class_text pm_class_pool_class_name(const pm_class_pool *pool, uint32_t index);
pm_class_text pm_class_pool_method_class(const pm_class_pool *pool, uint32_t index);
pm_class_text pm_class_pool_method_name(const pm_class_pool *pool, uint32_t index);

// Each returns the new entry's index.
uint32_t pm_class_pool_add_text(pm_class_pool *pool, pm_class_text text);
uint32_t pm_class_pool_add_integer(pm_class_pool *pool, uint32_t value);
uint32_t pm_class_pool_add_method(pm_class_pool *pool, uint32_t owner, const char *name,
                                  const char *descriptor);
uint32_t pm_class_pool_add_field(pm_class_pool *pool, uint32_t owner, const char *name,
                                 const char *descriptor);
// The index of a class, which is added if it is not there.
uint32_t pm_class_pool_find_class(pm_class_pool *pool, pm_class_text name);
