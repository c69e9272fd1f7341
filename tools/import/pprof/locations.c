#include "import/pprof/locations.h"

#include "base/interner.h"
#include "base/mapped_path.h"
#include "import/text/frame_text.h"
#include "import/text/symbol_names.h"
#include "profile/labels.h"

#include <string.h>

enum { MAX_DEPTH = 100000 };

// All that a frame depends on. It has no padding, so that its bytes can be interned.
typedef struct {
    uint32_t function, mapping; // indices plus one; 0 for none
    uint32_t line;
    uint16_t inlined, role;
} frame_key;

// A location's frames, in `frame_lists`.
typedef struct {
    uint32_t start, count; // a count of 0 until they are needed
} frame_list;

// A location of the last stack.
typedef struct {
    uint64_t id;
    uint32_t end; // of its frames in `stack`
} stack_level;

struct pm_pprof_locations {
    const Pprof__Profile *message;
    pm_recording *recording;
    unsigned detail;
    pm_frame_reader reader;
    pm_table locations, functions, mappings; // an id to its index, plus one
    pm_interner keys;                        // numbered as the recording's frames
    frame_list *lists[PM_FRAME_ROLES];       // by location
    GArray *frame_lists;                     // uint32_t
    GArray *levels, *stack;
};

pm_pprof_locations *pm_pprof_locations_new(const Pprof__Profile *message, pm_recording *recording,
                                           unsigned detail) {
    pm_pprof_locations *self = g_new(pm_pprof_locations, 1);
    *self = (pm_pprof_locations){.message = message,
                                 .recording = recording,
                                 .detail = detail,
                                 .frame_lists = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                                 .levels = g_array_new(FALSE, FALSE, sizeof(stack_level)),
                                 .stack = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    for (int role = 0; role < PM_FRAME_ROLES; role++) {
        self->lists[role] = g_new0(frame_list, message->n_locations);
    }
    pm_interner_init(&self->keys);
    pm_frame_reader_init(&self->reader, (detail & PM_DETAIL_SIGNATURES) != 0);
    for (size_t i = 0; i < message->n_locations; i++) {
        *pm_table_at(&self->locations, message->locations[i]->id) = (uint32_t)i + 1;
    }
    for (size_t i = 0; i < message->n_functions; i++) {
        *pm_table_at(&self->functions, message->functions[i]->id) = (uint32_t)i + 1;
    }
    for (size_t i = 0; i < message->n_mappings; i++) {
        *pm_table_at(&self->mappings, message->mappings[i]->id) = (uint32_t)i + 1;
    }
    return self;
}

void pm_pprof_locations_free(pm_pprof_locations *locations) {
    if (locations != NULL) {
        pm_frame_reader_clear(&locations->reader);
        pm_table_clear(&locations->locations);
        pm_table_clear(&locations->functions);
        pm_table_clear(&locations->mappings);
        pm_interner_clear(&locations->keys);
        for (int role = 0; role < PM_FRAME_ROLES; role++) {
            g_free(locations->lists[role]);
        }
        g_array_unref(locations->frame_lists);
        g_array_unref(locations->levels);
        g_array_unref(locations->stack);
        g_free(locations);
    }
}

static bool is_binary(const char *module) {
    static const char *const others[] = {"", PM_MODULE_JAVA, PM_MODULE_OTHER, PM_MODULE_LABEL,
                                         NULL};
    return !g_strv_contains(others, module);
}

static bool has_mark(const char *name) {
    return g_str_has_suffix(name, "]") && strstr(name, "_[") != NULL;
}

// The mark to add, so that the name is as in folded text.
static pm_mark mark_of(const char *name, const char *module, bool inlined) {
    uint32_t pid = 0;
    if (has_mark(name)) {
        return PM_MARK_NONE;
    }
    if (is_binary(module) && pm_text_place_of(module, 0, &pid) == PM_TEXT_KERNEL) {
        return PM_MARK_KERNEL;
    }
    if (name[0] == '[') {
        return PM_MARK_NONE;
    }
    if (inlined) {
        return PM_MARK_INLINED;
    }
    return strcmp(module, PM_MODULE_JAVA) == 0 ? PM_MARK_JAVA : PM_MARK_NONE;
}

// Without its line.
static pm_frame_spec read_frame(pm_pprof_locations *self, frame_key key) {
    const Pprof__Profile *message = self->message;
    const Pprof__Function *function =
        key.function > 0 ? message->functions[key.function - 1] : NULL;
    const char *module =
        key.mapping > 0 ? pm_pprof_string(message, message->mappings[key.mapping - 1]->file) : "";
    const char *name = "";
    if (function != NULL) {
        name =
            pm_pprof_string(message, function->name != 0 ? function->name : function->system_name);
    }
    if (*name == '\0') {
        name = module[0] == '/' ? module : PM_NAME_UNKNOWN;
    }
    g_autofree char *text =
        g_strconcat(name, pm_mark_text(mark_of(name, module, key.inlined)), NULL);
    pm_frame_spec spec =
        pm_frame_reader_read(&self->reader, text, is_binary(module) ? PM_AS_CODE : key.role);
    if (is_binary(module)) {
        // Only our own profiles have owners, and their native names need no respelling.
        bool is_ours = !self->recording->folded && name[0] != '/' && !has_mark(name);
        spec.name = is_ours ? name : spec.name;
        spec.module = module;
        bool in_jvm = spec.kind == PM_FRAME_NATIVE && pm_mapped_path_is_libjvm(module);
        spec.kind = in_jvm ? PM_FRAME_JVM : spec.kind;
    }
    if (function != NULL) {
        spec.file = pm_pprof_string(message, function->file);
        spec.line = 0;
    }
    return spec;
}

// Reading a name is costly, and many locations and lines share one function.
static uint32_t frame_of(pm_pprof_locations *self, frame_key key) {
    uint32_t frame = pm_interner_find(&self->keys, (const char *)&key, sizeof key);
    if (frame != PM_INTERNER_ABSENT) {
        return frame;
    }
    pm_frame_spec spec;
    if (key.line == 0) {
        spec = read_frame(self, key);
    } else {
        frame_key without_line = key;
        without_line.line = 0;
        frame = frame_of(self, without_line);
        spec = g_array_index(self->recording->frames, pm_frame_spec, frame);
        spec.line = key.line;
    }
    pm_interner_add(&self->keys, (const char *)&key, sizeof key);
    return pm_recording_add_frame(self->recording, &spec);
}

static frame_list list_frames(pm_pprof_locations *self, const Pprof__Location *location,
                              pm_frame_role role) {
    frame_list list = {self->frame_lists->len, (uint32_t)MAX(location->n_lines, 1)};
    frame_key key = {.mapping = pm_table_get(&self->mappings, location->mapping_id),
                     .role = PM_AS_CODE};
    for (size_t i = list.count; i > 0; i--) {
        if (location->n_lines > 0) {
            const Pprof__Line *line = location->lines[i - 1];
            key.function = pm_table_get(&self->functions, line->function_id);
            bool has_line = (self->detail & PM_DETAIL_LINES) && key.function > 0 &&
                            line->line > 0 && line->line < INT32_MAX;
            key.line = has_line ? (uint32_t)line->line : 0;
            key.inlined = i < location->n_lines;
            key.role = (uint16_t)(key.inlined ? PM_AS_CODE : role);
        }
        uint32_t frame = frame_of(self, key);
        g_array_append_val(self->frame_lists, frame);
    }
    return list;
}

static bool append_location(pm_pprof_locations *self, uint64_t id) {
    uint32_t index = pm_table_get(&self->locations, id);
    if (index == 0) {
        return false;
    }
    pm_frame_role role = MIN(self->stack->len, PM_AS_CODE);
    frame_list *list = &self->lists[role][index - 1];
    if (list->count == 0) {
        *list = list_frames(self, self->message->locations[index - 1], role);
    }
    g_array_append_vals(self->stack, &g_array_index(self->frame_lists, uint32_t, list->start),
                        list->count);
    stack_level level = {id, self->stack->len};
    g_array_append_val(self->levels, level);
    return self->stack->len <= MAX_DEPTH;
}

const GArray *pm_pprof_locations_stack(pm_pprof_locations *locations, const Pprof__Sample *sample) {
    const stack_level *levels = (const stack_level *)(void *)locations->levels->data;
    size_t left = sample->n_location_ids;
    guint shared = 0;
    while (left > 0 && shared < locations->levels->len &&
           levels[shared].id == sample->location_ids[left - 1]) {
        shared++;
        left--;
    }
    g_array_set_size(locations->stack, shared > 0 ? levels[shared - 1].end : 0);
    g_array_set_size(locations->levels, shared);
    while (left > 0) {
        if (!append_location(locations, sample->location_ids[--left])) {
            return NULL;
        }
    }
    return locations->stack;
}
