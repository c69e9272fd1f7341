#include "methods.h"

#include "hotspot/hotspot.h"
#include "now.h"
#include "outline.h"
#include "table.h"

#include <pthread.h>
#include <stdatomic.h>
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

typedef struct {
    pm_method_info info;
    atomic_bool has_outline; // in the journal
    pm_line_entry lines[];
} kept_method;

struct pm_methods {
    jvmtiEnv *jvmti;
    JavaVM *vm;
    pm_journal *journal;

    pthread_mutex_t lock;        // guards the rest
    pm_pointer_table by_id;      // jmethodID to pm_method_info. HotSpot never reuses an id.
    pm_pointer_table by_address; // of HotSpot's Method. New classes overwrite unloaded ones.
    pm_pointer_table strings;    // by hash
    uint32_t method_count, string_count;
    block *blocks;
    uint64_t block_bytes;
    pm_buffer record, new_strings; // being built
};

typedef struct {
    uint64_t time;
    pm_seen seen;
    char *signature, *source;
    pm_hotspot_method *methods;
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
    pm_pointer_table_free(&methods->by_id);
    pm_pointer_table_free(&methods->by_address);
    pm_pointer_table_free(&methods->strings);
    pm_buffer_free(&methods->record);
    pm_buffer_free(&methods->new_strings);
    pthread_mutex_destroy(&methods->lock);
    free(methods);
}

uint64_t pm_methods_memory(pm_methods *methods) {
    pthread_mutex_lock(&methods->lock);
    size_t slots =
        methods->by_id.capacity + methods->by_address.capacity + methods->strings.capacity;
    uint64_t bytes = methods->block_bytes + slots * sizeof(pm_pointer_table_slot);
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
    uint64_t hash = pm_string_hash(text);
    const string *known = pm_pointer_table_get(&methods->strings, hash);
    if (known == NULL || strcmp(known->text, text) != 0) {
        string *copy = copy_string(methods, text);
        if (copy == NULL) {
            return "";
        }
        copy->id = methods->string_count++;
        pm_buffer_add_string(&methods->new_strings, text);
        pm_pointer_table_set(&methods->strings, hash, copy);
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

static void add_lines(pm_buffer *record, class_encoder *encoder, const pm_method_info *method) {
    pm_buffer_add_varint(record, method->line_count);
    pm_line_entry last = {.line = encoder->line};
    for (uint32_t i = 0; i < method->line_count; i++) {
        pm_buffer_add_varint(record, (uint16_t)(method->lines[i].bci - last.bci));
        pm_buffer_add_zigzag(record, method->lines[i].line - last.line);
        last = method->lines[i];
    }
    encoder->line = last.line;
}

static int compare_lines(const void *left, const void *right) {
    return ((const pm_line_entry *)left)->bci - ((const pm_line_entry *)right)->bci;
}

// javac's tables are in order already; those of other compilers need not be.
static void copy_lines(pm_line_entry *lines, const pm_hotspot_method *raw) {
    bool ordered = true;
    for (uint32_t i = 0; i < raw->line_count; i++) {
        lines[i] = raw->lines[i];
        ordered &= i == 0 || lines[i - 1].bci <= lines[i].bci;
    }
    if (!ordered) {
        qsort(lines, raw->line_count, sizeof *lines, compare_lines);
    }
}

// HotSpot gives all of its method-handle intrinsics one jmethodID, so the name means nothing.
static bool is_intrinsic(const char *class_signature, const char *name) {
    return (strcmp(name, "invokeBasic") == 0 || strncmp(name, "linkTo", strlen("linkTo")) == 0) &&
           strcmp(class_signature, "Ljava/lang/invoke/MethodHandle;") == 0;
}

// `shared` has the fields that come from the class.
static void add_method(pm_methods *methods, class_encoder *encoder, const pm_method_info *shared,
                       const pm_hotspot_method *raw) {
    kept_method *kept = allocate(methods, sizeof *kept + raw->line_count * sizeof *kept->lines);
    if (kept == NULL) {
        return;
    }
    atomic_init(&kept->has_outline, false);
    copy_lines(kept->lines, raw);
    pm_method_info *method = &kept->info;
    bool intrinsic = raw->address == 0 && is_intrinsic(shared->class_signature, raw->name);
    *method = *shared;
    method->name = add_string(methods, intrinsic ? "<intrinsic>" : raw->name);
    method->descriptor = add_string(methods, intrinsic ? "()V" : raw->descriptor);
    method->lines = kept->lines;
    method->line_count = raw->line_count;
    method->id = methods->method_count++;
    add_place(&methods->record, encoder, raw);
    add_lines(&methods->record, encoder, method);
    methods->record.failed |=
        raw->id != NULL && !pm_pointer_table_set(&methods->by_id, (uintptr_t)raw->id, method);
    methods->record.failed |=
        raw->address != 0 && !pm_pointer_table_set(&methods->by_address, raw->address, method);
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

// Asks the JVM for the rest of `type`, and records it.
static void add_class(pm_methods *methods, jclass reference, raw_class type) {
    jvmtiEnv *jvmti = methods->jvmti;
    if (type.count > 0 &&
        (*jvmti)->GetClassSignature(jvmti, reference, &type.signature, NULL) == JVMTI_ERROR_NONE) {
        (*jvmti)->GetSourceFileName(jvmti, reference, &type.source);
        record_class(methods, &type);
        (*jvmti)->Deallocate(jvmti, (unsigned char *)type.signature);
        (*jvmti)->Deallocate(jvmti, (unsigned char *)type.source);
    }
}

void pm_methods_add_class(pm_methods *methods, JNIEnv *jni, jclass type, pm_seen seen) {
    raw_class raw = {.time = pm_now(), .seen = seen};
    raw.methods = pm_hotspot_class_methods(methods->jvmti, jni, type, &raw.count);
    add_class(methods, type, raw);
    free(raw.methods);
}

static void ask_lines(jvmtiEnv *jvmti, pm_hotspot_method *method) {
    jint count = 0;
    jvmtiLineNumberEntry *table = NULL;
    if ((*jvmti)->GetLineNumberTable(jvmti, method->id, &count, &table) != JVMTI_ERROR_NONE) {
        return;
    }
    method->lines = count > 0 ? malloc((size_t)count * sizeof *method->lines) : NULL;
    for (jint i = 0; method->lines != NULL && i < count; i++) {
        method->lines[method->line_count++] =
            (pm_line_entry){(uint16_t)table[i].start_location, (uint16_t)table[i].line_number};
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)table);
}

// Gives an id to the method that a class has listed at `address`. The names are compared, because
// a redefinition reuses addresses a moment before it is reported. Null when there is none.
static const pm_method_info *adopt(pm_methods *methods, const pm_hotspot_method *method,
                                   uint64_t address) {
    pthread_mutex_lock(&methods->lock);
    const pm_method_info *listed = pm_pointer_table_get(&methods->by_address, address);
    bool adopted = listed != NULL && strcmp(listed->name, method->name) == 0 &&
                   strcmp(listed->descriptor, method->descriptor) == 0 &&
                   pm_pointer_table_set(&methods->by_id, (uintptr_t)method->id, listed);
    pthread_mutex_unlock(&methods->lock);
    return adopted ? listed : NULL;
}

static const pm_method_info *find_method(pm_methods *methods, jmethodID id) {
    pthread_mutex_lock(&methods->lock);
    const pm_method_info *known = pm_pointer_table_get(&methods->by_id, (uintptr_t)id);
    pthread_mutex_unlock(&methods->lock);
    return known;
}

// On a JVM whose internals are unknown, no class lists its methods and each is recorded alone.
static const pm_method_info *learn_id(pm_methods *methods, JNIEnv *jni, jclass type, jmethodID id) {
    jvmtiEnv *jvmti = methods->jvmti;
    char *name = NULL;
    char *descriptor = NULL;
    if ((*jvmti)->GetMethodName(jvmti, id, &name, &descriptor, NULL) != JVMTI_ERROR_NONE) {
        return NULL;
    }
    pm_hotspot_method method = {.id = id, .name = name, .descriptor = descriptor};
    const pm_method_info *learnt =
        adopt(methods, &method, pm_hotspot_method_address(jni, type, id));
    if (learnt == NULL) {
        ask_lines(jvmti, &method);
        raw_class alone = {
            .time = pm_now(), .seen = PM_SEEN_REPLAY, .methods = &method, .count = 1};
        add_class(methods, type, alone);
        free(method.lines);
        learnt = find_method(methods, id);
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)name);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)descriptor);
    return learnt;
}

const pm_method_info *pm_methods_get(pm_methods *methods, jmethodID method) {
    const pm_method_info *known = find_method(methods, method);
    jvmtiEnv *jvmti = methods->jvmti;
    JNIEnv *jni = NULL;
    jclass type = NULL;
    if (known != NULL || method == NULL ||
        (*methods->vm)->GetEnv(methods->vm, (void **)&jni, JNI_VERSION_1_6) != JNI_OK ||
        (*jvmti)->GetMethodDeclaringClass(jvmti, method, &type) != JVMTI_ERROR_NONE) {
        return known;
    }
    known = learn_id(methods, jni, type, method);
    (*jni)->DeleteLocalRef(jni, type);
    return known;
}

void pm_methods_add_outline(pm_methods *methods, jmethodID id, const pm_method_info *method) {
    kept_method *kept = (kept_method *)method;
    jvmtiEnv *jvmti = methods->jvmti;
    jint size = 0;
    unsigned char *bytecodes = NULL;
    if (kept->has_outline ||
        (*jvmti)->GetBytecodes(jvmti, id, &size, &bytecodes) != JVMTI_ERROR_NONE) {
        return;
    }
    pm_buffer record = {0};
    pm_buffer_add_varint(&record, method->id);
    pm_outline_encode(bytecodes, (size_t)size, &record);
    (*jvmti)->Deallocate(jvmti, bytecodes);
    pm_journal_write(methods->journal, PM_JOURNAL_OUTLINE, &record, PM_WRITE_SOON);
    pm_buffer_free(&record);
    kept->has_outline = true;
}

uint32_t pm_method_info_line(const pm_method_info *method, jint bci) {
    return pm_line_of(method->lines, method->line_count, bci);
}
