#include "profile/labels.h"

#include <stdlib.h>
#include <string.h>

#define HIGHEST_C1_TIER 3

const char *pm_mark_text(pm_mark mark) {
    static const char *const texts[] = {"", "_[j]", "_[i]", "_[0]", "_[1]", "_[k]"};
    return texts[mark];
}

pm_mark pm_frame_mark(const pm_frame *frame, unsigned style) {
    bool tiers = style & (PM_BY_TIER | PM_BY_ALL);
    switch (frame->kind) {
    case PM_FRAME_KERNEL:
        return PM_MARK_KERNEL;
    case PM_FRAME_INLINED:
        return tiers || (style & PM_BY_INLINING) ? PM_MARK_INLINED : PM_MARK_JAVA;
    case PM_FRAME_INTERPRETED:
        return tiers ? PM_MARK_INTERPRETED : PM_MARK_JAVA;
    case PM_FRAME_JAVA:
        return PM_MARK_JAVA;
    case PM_FRAME_COMPILED:
        return tiers && frame->tier > 0 && frame->tier <= HIGHEST_C1_TIER ? PM_MARK_C1
                                                                          : PM_MARK_JAVA;
    default:
        return PM_MARK_NONE;
    }
}

// Where the name's ending would be taken for a mark; else null.
static const char *misleading_ending(const char *name) {
    size_t length = strlen(name);
    for (int mark = PM_MARK_JAVA; mark <= PM_MARK_KERNEL; mark++) {
        if (g_str_has_suffix(name, pm_mark_text(mark))) {
            return name + length - strlen(pm_mark_text(mark));
        }
    }
    return NULL;
}

static const char *folded_name(pm_labels *labels, const char *name) {
    const char *ending = misleading_ending(name);
    if (!ending && !strchr(name, ';')) {
        return name;
    }
    char *copy = g_strdelimit(g_string_chunk_insert(labels->changed_names, name), ";", ':');
    if (ending) {
        copy[ending - name] = '-';
    }
    return copy;
}

typedef struct {
    const char *text;
    uint32_t *rank;
} string_entry;

static int compare_strings(const void *left, const void *right) {
    return strcmp(((const string_entry *)left)->text, ((const string_entry *)right)->text);
}

static void rank_strings(pm_labels *labels, const pm_profile *const profiles[PM_SIDES]) {
    uint32_t **ranks = labels->of_string;
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(string_entry));
    for (int side = 0; side < PM_SIDES && profiles[side]; side++) {
        ranks[side] = g_new(uint32_t, profiles[side]->strings->len);
        for (uint32_t id = 0; id < profiles[side]->strings->len; id++) {
            const char *text = pm_profile_string(profiles[side], id);
            string_entry entry = {labels->style & PM_AS_FOLDED ? folded_name(labels, text) : text,
                                  &ranks[side][id]};
            g_array_append_val(entries, entry);
        }
    }
    g_array_sort(entries, compare_strings);
    for (guint i = 0; i < entries->len; i++) {
        const string_entry *entry = &g_array_index(entries, string_entry, i);
        if (i == 0 || compare_strings(entry - 1, entry) != 0) {
            g_ptr_array_add(labels->strings, (char *)entry->text);
        }
        *entry->rank = labels->strings->len - 1;
    }
}

typedef struct {
    pm_label label;
    uint8_t group; // marks that the style does not tell apart have one group
    uint32_t *id;
} frame_entry;

static frame_entry describe(const pm_frame *frame, const uint32_t *ranks, unsigned style) {
    frame_entry entry = {.label = {.name = ranks[frame->name]}};
    entry.label.mark = pm_frame_mark(frame, style);
    if (style & (PM_BY_LINE | PM_BY_ALL)) {
        entry.label.line = frame->line;
    }
    if (style & PM_BY_ALL) {
        entry.label.kind = frame->kind;
        entry.label.file = ranks[frame->file];
        entry.label.module = ranks[frame->module];
    }
    // Other tools' folded text may have no marks, and its methods are still the same methods.
    bool by_name = !(style & (PM_BY_INLINING | PM_BY_ALL)) && entry.label.mark == PM_MARK_JAVA;
    entry.group = by_name ? PM_MARK_NONE : entry.label.mark;
    return entry;
}

static int compare_frames(const void *left_entry, const void *right_entry) {
    const frame_entry *left = left_entry;
    const frame_entry *right = right_entry;
    const uint32_t keys[][2] = {
        {left->label.name, right->label.name}, {left->label.line, right->label.line},
        {left->group, right->group},           {left->label.kind, right->label.kind},
        {left->label.file, right->label.file}, {left->label.module, right->label.module},
    };
    return pm_compare_keys(keys, G_N_ELEMENTS(keys));
}

static void number_labels(pm_labels *labels, GArray *entries) {
    g_array_sort(entries, compare_frames);
    labels->items = g_new(pm_label, entries->len);
    for (guint i = 0; i < entries->len; i++) {
        const frame_entry *entry = &g_array_index(entries, frame_entry, i);
        if (i == 0 || compare_frames(entry - 1, entry) != 0) {
            labels->items[labels->count++] = entry->label;
        } else if (entry->label.mark != PM_MARK_NONE) {
            labels->items[labels->count - 1].mark = entry->label.mark;
        }
        *entry->id = labels->count - 1;
    }
}

pm_labels *pm_labels_new(const pm_profile *const profiles[PM_SIDES], unsigned style) {
    pm_labels *labels = g_new0(pm_labels, 1);
    labels->style = style;
    labels->strings = g_ptr_array_new();
    labels->changed_names = g_string_chunk_new(4096);
    rank_strings(labels, profiles);

    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(frame_entry));
    for (int side = 0; side < PM_SIDES && profiles[side]; side++) {
        const GArray *frames = profiles[side]->frames;
        labels->of_frame[side] = g_new(uint32_t, frames->len);
        for (guint id = 0; id < frames->len; id++) {
            frame_entry entry =
                describe(&g_array_index(frames, pm_frame, id), labels->of_string[side], style);
            entry.id = &labels->of_frame[side][id];
            g_array_append_val(entries, entry);
        }
    }
    number_labels(labels, entries);
    return labels;
}

void pm_labels_free(pm_labels *labels) {
    if (!labels) {
        return;
    }
    for (int side = 0; side < PM_SIDES; side++) {
        g_free(labels->of_frame[side]);
        g_free(labels->of_string[side]);
    }
    g_free(labels->items);
    g_ptr_array_unref(labels->strings);
    g_string_chunk_free(labels->changed_names);
    g_free(labels);
}

void pm_labels_append_name(const pm_labels *labels, uint32_t label, GString *text) {
    const pm_label *item = &labels->items[label];
    g_string_append(text, pm_labels_string(labels, item->name));
    if (item->line != 0) {
        g_string_append_printf(text, ":%u", item->line);
    }
}

void pm_labels_append_title(const pm_labels *labels, uint32_t label, GString *text) {
    pm_labels_append_name(labels, label, text);
    pm_mark mark = labels->items[label].mark;
    if (mark != PM_MARK_JAVA || (labels->style & PM_BY_TIER)) {
        g_string_append(text, pm_mark_text(mark));
    }
}
