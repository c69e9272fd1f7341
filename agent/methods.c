#include "methods.h"

#include "hotspot.h"
#include "now.h"
#include "table.h"

#include <pthread.h>
#include <stdlib.h>

enum { BLOCK_SIZE = 64 * 1024 };

// Memory that is handed out piece by piece and freed all at once.
typedef struct block {
    struct block *previous;
    size_t size, used;
    uint64_t bytes[];
} block;

typedef struct {
    uint32_t id; // in the journal
    char text[];
} string;

struct pm_methods {
    jvmtiEnv *jvmti;
    JavaVM *vm;
    pm_journal *journal;

    pthread_mutex_t lock; // guards the rest
    pm_table by_id;       // jmethodID to pm_method_info. HotSpot never reuses an id.
    pm_table strings;     // by hash
    uint32_t method_count, string_count;
    block *blocks;
    uint64_t block_bytes;
    pm_buffer record, new_strings; // being built
};

// A method as JVMTI gives it.
typedef struct {
    pm_hotspot_method place; // only `id` when HotSpot's internals were not asked
    char *name, *descriptor;
    jvmtiLineNumberEntry *lines;
    jint line_count;
} raw_method;

typedef struct {
    uint64_t time;
    pm_seen seen;
    char *signature, *source;
    raw_method *methods;
    size_t count;
} raw_class;

pm_methods *pm_methods_new(jvmtiEnv *jvmti, JavaVM *vm, pm_journal *journal) {
    pm_methods *methods = malloc(sizeof *methods);
    if (methods != NULL) {
        *methods = (pm_methods){
            .jvmti = jvmti, .vm = vm, .journal = journal, .lock = PTHREAD_MUTEX_INITIALIZER};
    }
    return methods;
}

void pm_methods_free(pm_methods *methods) {
    if (methods == NULL) {
        return;
    }
    while (methods->blocks != NULL) {
        block *last = methods->blocks;
        methods->blocks = last->previous;
        free(last);
    }
    pm_table_free(&methods->by_id);
    pm_table_free(&methods->strings);
    pm_buffer_free(&methods->record);
    pm_buffer_free(&methods->new_strings);
    pthread_mutex_destroy(&methods->lock);
    free(methods);
}

uint64_t pm_methods_memory(pm_methods *methods) {
    pthread_mutex_lock(&methods->lock);
    uint64_t bytes = methods->block_bytes +
                     (methods->by_id.capacity + methods->strings.capacity) * sizeof(pm_table_slot);
    pthread_mutex_unlock(&methods->lock);
    return bytes;
}

// Running out of memory fails the record, and with it the journal.
static void *allocate(pm_methods *methods, size_t size) {
    size = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
    block *last = methods->blocks;
    if (last == NULL || last->size - last->used < size) {
        size_t capacity = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        last = malloc(sizeof *last + capacity);
        if (last == NULL) {
            methods->record.failed = true;
            return NULL;
        }
        *last = (block){.previous = methods->blocks, .size = capacity};
        methods->blocks = last;
        methods->block_bytes += capacity;
    }
    last->used += size;
    return (char *)last->bytes + last->used - size;
}

static string *copy_string(pm_methods *methods, const char *text) {
    size_t size = strlen(text) + 1;
    string *copy = allocate(methods, sizeof *copy + size);
    if (copy != NULL) {
        memcpy(copy->text, text, size);
    }
    return copy;
}

// Adds a string's number to the record, and returns a lasting copy.
static const char *add_string(pm_methods *methods, const char *text) {
    uint64_t hash = pm_table_hash(text);
    const string *known = pm_table_get(&methods->strings, hash);
    if (known == NULL || strcmp(known->text, text) != 0) {
        string *copy = copy_string(methods, text);
        if (copy == NULL) {
            return "";
        }
        copy->id = methods->string_count++;
        pm_buffer_add_string(&methods->new_strings, text);
        pm_table_set(&methods->strings, hash, copy);
        known = copy;
    }
    pm_buffer_add_varint(&methods->record, known->id);
    return known->text;
}

// Addresses and lines are written relative to the ones before them in the record.
typedef struct {
    uint64_t address;
    uint16_t line;
} class_encoder;

static void add_place(pm_buffer *record, class_encoder *encoder, const pm_hotspot_method *place) {
    if (place->address == 0 || place->address == encoder->address) {
        pm_buffer_add_zigzag(record, 0);
        return;
    }
    pm_buffer_add_zigzag(record, (int64_t)(place->address - encoder->address));
    pm_buffer_add_zigzag(record, (int64_t)(place->bytecodes - place->address));
    pm_buffer_add_varint(record, place->bytecodes_size);
    encoder->address = place->address;
}

static void add_lines(pm_buffer *record, class_encoder *encoder, const raw_method *raw,
                      pm_line_entry *lines) {
    pm_buffer_add_varint(record, (uint64_t)raw->line_count);
    pm_line_entry last = {.line = encoder->line};
    for (jint i = 0; i < raw->line_count; i++) {
        lines[i] = (pm_line_entry){(uint16_t)raw->lines[i].start_location,
                                   (uint16_t)raw->lines[i].line_number};
        pm_buffer_add_varint(record, (uint16_t)(lines[i].bci - last.bci));
        pm_buffer_add_zigzag(record, lines[i].line - last.line);
        last = lines[i];
    }
    encoder->line = last.line;
}

// HotSpot gives all of its method-handle intrinsics one jmethodID, so the name means nothing.
static bool is_intrinsic(const char *class_signature, const char *name) {
    return (strcmp(name, "invokeBasic") == 0 || strncmp(name, "linkTo", strlen("linkTo")) == 0) &&
           strcmp(class_signature, "Ljava/lang/invoke/MethodHandle;") == 0;
}

// `shared` has the fields that come from the class.
static void add_method(pm_methods *methods, class_encoder *encoder, const pm_method_info *shared,
                       const raw_method *raw) {
    pm_method_info *method =
        allocate(methods, sizeof *method + (size_t)raw->line_count * sizeof(pm_line_entry));
    if (method == NULL) {
        return;
    }
    pm_line_entry *lines = (pm_line_entry *)(method + 1);
    bool intrinsic = is_intrinsic(shared->class_signature, raw->name);
    *method = *shared;
    method->name = add_string(methods, intrinsic ? "<intrinsic>" : raw->name);
    method->descriptor = add_string(methods, intrinsic ? "()V" : raw->descriptor);
    method->lines = lines;
    method->line_count = (uint32_t)raw->line_count;
    method->id = methods->method_count++;
    add_place(&methods->record, encoder, &raw->place);
    add_lines(&methods->record, encoder, raw, lines);
    methods->record.failed |= !pm_table_set(&methods->by_id, (uintptr_t)raw->place.id, method);
}

static void record_class(pm_methods *methods, const raw_class *type) {
    pthread_mutex_lock(&methods->lock);
    pm_buffer *record = &methods->record;
    record->size = methods->new_strings.size = 0;
    pm_buffer_add_varint(record, type->time);
    pm_buffer_add_varint(record, type->seen);
    pm_buffer_add_varint(record, type->count);
    pm_buffer_add_string(record, type->signature);
    const string *signature = copy_string(methods, type->signature);
    pm_method_info shared = {.class_signature = signature != NULL ? signature->text : "",
                             .source_file =
                                 add_string(methods, type->source != NULL ? type->source : "")};
    class_encoder encoder = {0};
    for (size_t i = 0; i < type->count; i++) {
        add_method(methods, &encoder, &shared, &type->methods[i]);
    }
    if (methods->new_strings.size > 0 || methods->new_strings.failed) {
        pm_journal_write(methods->journal, PM_JOURNAL_STRINGS, &methods->new_strings,
                         PM_WRITE_SOON);
    }
    pm_journal_write(methods->journal, PM_JOURNAL_CLASS, record,
                     type->seen == PM_SEEN_EVENT ? PM_WRITE_NOW : PM_WRITE_SOON);
    pthread_mutex_unlock(&methods->lock);
}

static int compare_lines(const void *left, const void *right) {
    const jvmtiLineNumberEntry *a = left;
    const jvmtiLineNumberEntry *b = right;
    return (a->start_location > b->start_location) - (a->start_location < b->start_location);
}

// javac's tables are in order already; those of other compilers need not be.
static void sort_lines(jvmtiLineNumberEntry *lines, jint count) {
    for (jint i = 1; i < count; i++) {
        if (compare_lines(&lines[i - 1], &lines[i]) > 0) {
            qsort(lines, (size_t)count, sizeof *lines, compare_lines);
            return;
        }
    }
}

static bool ask_method(jvmtiEnv *jvmti, const pm_hotspot_method *place, raw_method *method) {
    *method = (raw_method){.place = *place};
    if ((*jvmti)->GetMethodName(jvmti, place->id, &method->name, &method->descriptor, NULL) !=
        JVMTI_ERROR_NONE) {
        return false;
    }
    if ((*jvmti)->GetLineNumberTable(jvmti, place->id, &method->line_count, &method->lines) !=
        JVMTI_ERROR_NONE) {
        method->line_count = 0;
    }
    sort_lines(method->lines, method->line_count);
    return true;
}

static void release(jvmtiEnv *jvmti, void *memory) {
    if (memory != NULL) {
        (*jvmti)->Deallocate(jvmti, memory);
    }
}

// Asks the JVM about some methods of a class, and records them.
static void add_methods(pm_methods *methods, jclass class_ref, raw_class type,
                        const pm_hotspot_method *places, size_t count) {
    jvmtiEnv *jvmti = methods->jvmti;
    type.methods = count > 0 ? malloc(count * sizeof *type.methods) : NULL;
    if (type.methods != NULL &&
        (*jvmti)->GetClassSignature(jvmti, class_ref, &type.signature, NULL) == JVMTI_ERROR_NONE) {
        (*jvmti)->GetSourceFileName(jvmti, class_ref, &type.source);
        for (size_t i = 0; i < count; i++) {
            type.count += ask_method(jvmti, &places[i], &type.methods[type.count]);
        }
        record_class(methods, &type);
    }
    for (size_t i = 0; i < type.count; i++) {
        release(jvmti, type.methods[i].name);
        release(jvmti, type.methods[i].descriptor);
        release(jvmti, type.methods[i].lines);
    }
    release(jvmti, type.signature);
    release(jvmti, type.source);
    free(type.methods);
}

void pm_methods_add_class(pm_methods *methods, JNIEnv *jni, jclass type, pm_seen seen) {
    raw_class raw = {.time = pm_now(), .seen = seen};
    size_t count = 0;
    pm_hotspot_method *places = pm_hotspot_class_methods(methods->jvmti, jni, type, &count);
    add_methods(methods, type, raw, places, count);
    free(places);
}

static const pm_method_info *find_method(pm_methods *methods, jmethodID method) {
    pthread_mutex_lock(&methods->lock);
    const pm_method_info *known = pm_table_get(&methods->by_id, (uintptr_t)method);
    pthread_mutex_unlock(&methods->lock);
    return known;
}

const pm_method_info *pm_methods_get(pm_methods *methods, jmethodID method) {
    const pm_method_info *known = find_method(methods, method);
    jvmtiEnv *jvmti = methods->jvmti;
    jclass type = NULL;
    if (known != NULL || method == NULL ||
        (*jvmti)->GetMethodDeclaringClass(jvmti, method, &type) != JVMTI_ERROR_NONE) {
        return known;
    }
    add_methods(methods, type, (raw_class){.time = pm_now(), .seen = PM_SEEN_REPLAY},
                &(pm_hotspot_method){.id = method}, 1);
    JNIEnv *jni = NULL;
    if ((*methods->vm)->GetEnv(methods->vm, (void **)&jni, JNI_VERSION_1_6) == JNI_OK) {
        (*jni)->DeleteLocalRef(jni, type);
    }
    return find_method(methods, method);
}

uint32_t pm_method_info_line(const pm_method_info *method, jint bci) {
    return pm_line_of(method->lines, method->line_count, bci);
}
