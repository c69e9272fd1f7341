// Java methods, by number and by the address of HotSpot's `Method`. A journal lists every method of
// every class and a profile needs few, so a class is decoded, and a name spelt, at first use.
#include "jit/internal.h"
#include "jit/names.h"

// A CLASS record, or one method of a map or a jitdump.
typedef struct {
    const pm_section *section;
    uint64_t time;
    pm_seen seen;
    uint32_t first, count; // the numbers of its methods
    pm_cursor body;
    const char *signature, *source;
    pm_method *methods; // null until decoded
    pm_line_entry *lines;
} class_record;

struct pm_method {
    const class_record *type;
    const char *name, *descriptor; // as the JVM has them
    char *spelt[2], *file;         // ours: without and with parameters
    uint64_t address, bytecodes;
    uint32_t bytecodes_size;
    uint32_t number;
    uint32_t first_line, line_count;
    const pm_method *earlier; // at the same address, or with the same name in a map
};

// A method's fields are at least this many bytes.
enum { SMALLEST_METHOD = 4 };

static void free_class(void *data) {
    class_record *type = data;
    for (uint32_t i = 0; type->methods != NULL && i < type->count; i++) {
        g_free(type->methods[i].spelt[0]);
        g_free(type->methods[i].spelt[1]);
        g_free(type->methods[i].file);
    }
    g_free(type->methods);
    g_free(type->lines);
    g_free(type);
}

void pm_section_init_methods(pm_section *section) {
    section->methods = g_ptr_array_new();
    section->classes = g_ptr_array_new_with_free_func(free_class);
    section->string_records = g_array_new(FALSE, FALSE, sizeof(pm_cursor));
    section->strings = g_ptr_array_new();
}

void pm_section_clear_methods(pm_section *section) {
    g_ptr_array_unref(section->strings);
    g_array_unref(section->string_records);
    g_ptr_array_unref(section->classes);
    g_ptr_array_unref(section->methods);
}

void pm_section_add_strings(pm_section *section, pm_cursor record) {
    g_array_append_val(section->string_records, record);
}

static class_record *add_class(pm_section *section, class_record type) {
    type.section = section;
    type.first = section->methods->len;
    g_ptr_array_set_size(section->methods, (gint)(type.first + type.count));
    class_record *copy = g_memdup2(&type, sizeof type);
    g_ptr_array_add(section->classes, copy);
    return copy;
}

bool pm_section_add_class(pm_section *section, pm_cursor record) {
    class_record type = {.time = pm_cursor_varint(&record)};
    type.seen = (pm_seen)pm_cursor_varint(&record);
    uint64_t count = pm_cursor_varint(&record);
    if (record.failed || count > pm_cursor_left(&record) / SMALLEST_METHOD) {
        return false;
    }
    type.count = (uint32_t)count;
    type.body = record;
    if (count > 0) {
        add_class(section, type);
    }
    return true;
}

static void split_strings(pm_section *section) {
    for (guint i = 0; i < section->string_records->len; i++) {
        pm_cursor record = g_array_index(section->string_records, pm_cursor, i);
        while (pm_cursor_left(&record) > 0) {
            g_ptr_array_add(section->strings, (void *)pm_cursor_string(&record));
        }
    }
    g_array_set_size(section->string_records, 0);
}

static const char *read_string(const pm_section *section, pm_cursor *body) {
    uint64_t number = pm_cursor_varint(body);
    if (number >= section->strings->len) {
        pm_cursor_fail(body);
        return "";
    }
    return section->strings->pdata[number];
}

// Where the decoding of a class stands. Addresses and lines are relative to the ones before.
typedef struct {
    pm_cursor body;
    uint64_t address;
    uint16_t line;
    pm_line_entry *lines; // null when they are not wanted
    uint32_t line_count;
} class_decoder;

static class_decoder start_class(pm_section *section, class_record *type) {
    split_strings(section);
    class_decoder decoder = {.body = type->body};
    type->signature = pm_cursor_string(&decoder.body);
    type->source = read_string(section, &decoder.body);
    return decoder;
}

static void decode_method(const pm_section *section, class_decoder *decoder, pm_method *method) {
    pm_cursor *body = &decoder->body;
    method->name = read_string(section, body);
    method->descriptor = read_string(section, body);
    uint64_t step = (uint64_t)pm_cursor_zigzag(body);
    if (step != 0) {
        decoder->address += step;
        method->address = decoder->address;
        method->bytecodes = method->address + (uint64_t)pm_cursor_zigzag(body);
        method->bytecodes_size = (uint32_t)pm_cursor_varint(body);
    }
    method->first_line = decoder->line_count;
    pm_line_entry entry = {.line = decoder->line};
    for (uint64_t left = pm_cursor_varint(body); left > 0; left--) {
        entry.bci += (uint16_t)pm_cursor_varint(body);
        entry.line += (uint16_t)pm_cursor_zigzag(body);
        if (body->failed) {
            break;
        }
        if (decoder->lines != NULL) {
            decoder->lines[decoder->line_count++] = entry;
            method->line_count++;
        }
    }
    decoder->line = entry.line;
}

static void warn_of_damage(pm_jit *jit) {
    pm_jit_warn(jit, "%s: the record of a class is damaged", jit->name);
}

static void decode_class(pm_jit *jit, pm_section *section, class_record *type) {
    if (type->methods != NULL) {
        return;
    }
    class_decoder decoder = start_class(section, type);
    type->methods = g_new0(pm_method, type->count);
    type->lines = decoder.lines = g_new(pm_line_entry, pm_cursor_left(&decoder.body) / 2 + 1);
    for (uint32_t i = 0; i < type->count; i++) {
        pm_method method = {.type = type, .number = type->first + i};
        decode_method(section, &decoder, &method);
        if (decoder.body.failed) {
            warn_of_damage(jit);
            return;
        }
        type->methods[i] = method;
        section->methods->pdata[method.number] = &type->methods[i];
    }
}

static class_record *class_of(const pm_section *section, uint32_t number) {
    guint low = 0;
    for (guint high = section->classes->len; high - low > 1;) {
        guint middle = low + (high - low) / 2;
        if (((const class_record *)section->classes->pdata[middle])->first <= number) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return section->classes->pdata[low];
}

const pm_method *pm_section_method(pm_jit *jit, pm_section *section, uint32_t number) {
    static char name[] = "[unknown]";
    static const class_record no_class = {.source = ""};
    static const pm_method unknown = {.type = &no_class, .spelt = {name, name}};
    if (number >= section->methods->len) {
        return &unknown;
    }
    if (section->methods->pdata[number] == NULL) {
        decode_class(jit, section, class_of(section, number));
    }
    return section->methods->pdata[number] != NULL ? section->methods->pdata[number] : &unknown;
}

const pm_method *pm_jit_add_method(pm_jit *jit, const char *name, const char *signed_name,
                                   const char *file) {
    const char *key = signed_name != NULL ? signed_name : name;
    const pm_method *namesakes = g_hash_table_lookup(jit->methods_by_name, key);
    for (const pm_method *known = namesakes; known != NULL; known = known->earlier) {
        if (strcmp(known->spelt[0], name) == 0 && g_strcmp0(known->file, file) == 0) {
            return known;
        }
    }
    pm_section *section = pm_jit_section(jit);
    pm_method *method = g_new(pm_method, 1);
    const class_record *type =
        add_class(section, (class_record){.count = 1, .source = "", .methods = method});
    *method = (pm_method){.type = type,
                          .spelt = {g_strdup(name), g_strdup(key)},
                          .file = g_strdup(file),
                          .number = type->first,
                          .earlier = namesakes};
    section->methods->pdata[method->number] = method;
    g_hash_table_insert(jit->methods_by_name, method->spelt[1], method);
    return method;
}

uint32_t pm_method_number(const pm_method *method) {
    return method->number;
}

const char *pm_method_name(pm_jit *jit, const pm_method *method, bool signature) {
    if (method->spelt[signature] == NULL) {
        pm_name_append_method(g_string_truncate(jit->scratch, 0), method->type->signature,
                              method->name, signature ? method->descriptor : NULL);
        ((pm_method *)method)->spelt[signature] = g_strdup(jit->scratch->str);
    }
    return method->spelt[signature];
}

const char *pm_method_file(pm_jit *jit, const pm_method *method) {
    if (method->file == NULL && method->type->source[0] != '\0') {
        pm_name_append_file(g_string_truncate(jit->scratch, 0), method->type->signature,
                            method->type->source);
        ((pm_method *)method)->file = g_strdup(jit->scratch->str);
    }
    return method->file;
}

uint32_t pm_method_line(const pm_method *method, int64_t bci) {
    return method->line_count > 0
               ? pm_line_of(method->type->lines + method->first_line, method->line_count, bci)
               : 0;
}

// A method in the index by address. Most are never asked for, so their classes stay undecoded.
typedef struct {
    pm_section *section;
    uint32_t number;
    uint32_t earlier; // at the same address, from 1
} addressed_method;

static void index_class(pm_jit *jit, pm_section *section, class_record *type) {
    class_decoder decoder = start_class(section, type);
    for (uint32_t i = 0; i < type->count && !decoder.body.failed; i++) {
        pm_method method = {0};
        decode_method(section, &decoder, &method);
        if (method.address != 0 && !decoder.body.failed) {
            uint32_t *latest = pm_table_at(&jit->methods_by_address, method.address);
            addressed_method added = {section, type->first + i, *latest};
            *latest = g_array_append_val(jit->addressed, added)->len;
        }
    }
    if (decoder.body.failed) {
        warn_of_damage(jit);
    }
}

static void index_section(pm_jit *jit, pm_section *section) {
    for (; section->indexed_classes < section->classes->len; section->indexed_classes++) {
        class_record *type = section->classes->pdata[section->indexed_classes];
        if (pm_cursor_left(&type->body) > 0) {
            index_class(jit, section, type);
        }
    }
}

void pm_methods_forget_addresses(pm_jit *jit) {
    pm_table_clear(&jit->methods_by_address);
    g_clear_pointer(&jit->addressed, g_array_unref);
    for (guint i = 0; i < jit->sections->len; i++) {
        ((pm_section *)jit->sections->pdata[i])->indexed_classes = 0;
    }
}

// Sections are read in order, so the unindexed ones are the last.
static void index_addresses(pm_jit *jit) {
    if (jit->addressed == NULL) {
        jit->addressed = g_array_new(FALSE, FALSE, sizeof(addressed_method));
    }
    guint first = jit->sections->len;
    while (first > 0 &&
           ((const pm_section *)jit->sections->pdata[first - 1])->indexed_classes == 0) {
        first--;
    }
    for (guint i = first > 0 ? first - 1 : 0; i < jit->sections->len; i++) {
        index_section(jit, jit->sections->pdata[i]);
    }
}

// The latest method at an address, with the earlier ones linked to it; or null.
static const pm_method *find_latest(pm_jit *jit, uint64_t address) {
    index_addresses(jit);
    const pm_method *latest = NULL;
    const pm_method **link = &latest;
    for (uint32_t place = pm_table_get(&jit->methods_by_address, address); place != 0;) {
        addressed_method found = g_array_index(jit->addressed, addressed_method, place - 1);
        decode_class(jit, found.section, class_of(found.section, found.number));
        pm_method *method = found.section->methods->pdata[found.number];
        if (method != NULL) {
            *link = method;
            link = &method->earlier;
        }
        place = found.earlier;
    }
    *link = NULL;
    return latest;
}

static bool is_same_method(const pm_method *a, const pm_method *b) {
    return a->bytecodes == b->bytecodes && a->bytecodes_size == b->bytecodes_size &&
           strcmp(a->name, b->name) == 0 && strcmp(a->descriptor, b->descriptor) == 0 &&
           strcmp(a->type->signature, b->type->signature) == 0;
}

static pm_method_match match_of(const pm_method *method, uint64_t from, uint64_t until) {
    pm_method_match match = {.method = method, .from = from, .until = until};
    if (method != NULL) {
        match.bytecodes = method->bytecodes;
        match.bytecodes_size = method->bytecodes_size;
    }
    return match;
}

static pm_method_match find_sole_method(const pm_jit *jit, const pm_method *latest) {
    bool sole = !jit->incomplete;
    for (const pm_method *other = latest->earlier; sole && other != NULL; other = other->earlier) {
        sole = is_same_method(latest, other);
    }
    return match_of(sole ? latest : NULL, 0, PM_NEVER);
}

// A class is prepared before its methods run, so an address keeps its method until another's
// record, or until the agent stops looking.
static uint64_t last_use(const pm_method *method, const pm_method *next) {
    const pm_section *section = method->type->section;
    if (next == NULL) {
        return section->renewed ? PM_NEVER : section->stop;
    }
    return is_same_method(method, next) ? next->type->time : MIN(next->type->time, section->stop);
}

pm_method_match pm_jit_find_method(pm_jit *jit, uint64_t address, uint64_t time) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = pm_jit_lock(jit);
    const pm_method *last = find_latest(jit, address);
    if (last == NULL) {
        return match_of(NULL, 0, PM_NEVER);
    }
    if (time == PM_TIME_UNKNOWN) {
        return find_sole_method(jit, last);
    }
    const pm_method *next = NULL;
    for (; last != NULL && last->type->time > time; last = last->earlier) {
        next = next == NULL || last->type->time <= next->type->time ? last : next;
    }
    uint64_t end = last != NULL ? last_use(last, next) : 0;
    if (last != NULL && time < end) {
        return match_of(last, last->type->time, end);
    }
    end = last != NULL ? MAX(end, last->type->time) : 0;
    if (next == NULL) {
        return match_of(NULL, end, PM_NEVER);
    }
    const class_record *type = next->type;
    uint64_t start =
        type->seen == PM_SEEN_EVENT ? type->section->start : pm_section_horizon(type->section);
    return time < start ? match_of(NULL, end, MIN(start, type->time))
                        : match_of(next, MAX(start, end), type->time);
}
