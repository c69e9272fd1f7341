#include "import/pprof/locations.h"

#include "base/mapped_path.h"
#include "base/table.h"
#include "import/text/symbol_names.h"
#include "profile/labels.h"

#include <string.h>

struct pm_pprof_locations {
    const Input__Profile *message;
    pm_recording *recording;
    unsigned detail;
    pm_frame_reader reader;
    pm_table locations, functions, mappings;  // an id to its index, plus one
    uint32_t (*first_frames)[PM_FRAME_ROLES]; // by location; plus one, and 0 until it is needed
};

pm_pprof_locations *pm_pprof_locations_new(const Input__Profile *message, pm_recording *recording,
                                           unsigned detail) {
    pm_pprof_locations *self = g_new(pm_pprof_locations, 1);
    *self = (pm_pprof_locations){.message = message, .recording = recording, .detail = detail};
    self->first_frames = g_malloc0_n(message->n_locations, sizeof *self->first_frames);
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
        g_free((void *)locations->first_frames);
        g_free(locations);
    }
}

static const char *module_of(const pm_pprof_locations *self, const Input__Location *location) {
    uint32_t index = pm_table_get(&self->mappings, location->mapping_id);
    return index > 0 ? pm_pprof_string(self->message, self->message->mappings[index - 1]->file)
                     : "";
}

// Our writer has these mappings for frames that lie in no binary.
static bool is_binary(const char *module) {
    static const char *const others[] = {"", "[java]", "[other]", "[label]", NULL};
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
    return strcmp(module, "[java]") == 0 ? PM_MARK_JAVA : PM_MARK_NONE;
}

// `line` is null for an address without a name.
static void add_frame(pm_pprof_locations *self, const Input__Line *line, const char *module,
                      bool inlined, pm_frame_role role) {
    const Input__Profile *message = self->message;
    uint32_t index = line != NULL ? pm_table_get(&self->functions, line->function_id) : 0;
    const Input__Function *function = index > 0 ? message->functions[index - 1] : NULL;
    const char *name = "";
    if (function != NULL) {
        name =
            pm_pprof_string(message, function->name != 0 ? function->name : function->system_name);
    }
    if (*name == '\0') {
        name = module[0] == '/' ? module : PM_NAME_UNKNOWN;
    }
    g_autofree char *text = g_strconcat(name, pm_mark_text(mark_of(name, module, inlined)), NULL);
    pm_frame_spec spec =
        pm_frame_reader_read(&self->reader, text, is_binary(module) ? PM_AS_CODE : role);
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
        bool has_line =
            (self->detail & PM_DETAIL_LINES) && line->line > 0 && line->line < INT32_MAX;
        spec.line = has_line ? (uint32_t)line->line : 0;
    }
    pm_recording_add_frame(self->recording, &spec);
}

static void add_frames(pm_pprof_locations *self, const Input__Location *location,
                       pm_frame_role role) {
    const char *module = module_of(self, location);
    if (location->n_lines == 0) {
        add_frame(self, NULL, module, false, PM_AS_CODE);
    }
    for (size_t i = location->n_lines; i > 0; i--) {
        bool inlined = i < location->n_lines;
        add_frame(self, location->lines[i - 1], module, inlined, inlined ? PM_AS_CODE : role);
    }
}

bool pm_pprof_locations_append(pm_pprof_locations *locations, uint64_t id, pm_frame_role role,
                               GArray *frames) {
    uint32_t index = pm_table_get(&locations->locations, id);
    if (index == 0) {
        return false;
    }
    const Input__Location *location = locations->message->locations[index - 1];
    uint32_t *first = &locations->first_frames[index - 1][role];
    if (*first == 0) {
        *first = locations->recording->frames->len + 1;
        add_frames(locations, location, role);
    }
    guint start = frames->len;
    guint count = (guint)MAX(location->n_lines, 1);
    g_array_set_size(frames, start + count);
    for (guint i = 0; i < count; i++) {
        g_array_index(frames, uint32_t, start + i) = *first - 1 + i;
    }
    return true;
}
