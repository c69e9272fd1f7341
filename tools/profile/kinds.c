#include "profile/kinds.h"

#include "profile/labels.h"

// An unmarked Java frame cannot say whether it was inlined, so all of Java's kinds are one here.
static pm_frame_kind broad_kind(const pm_frame *frame) {
    switch (pm_frame_mark(frame, 0)) {
    case PM_MARK_NONE:
        return PM_FRAME_NATIVE;
    case PM_MARK_KERNEL:
        return PM_FRAME_KERNEL;
    default:
        return PM_FRAME_COMPILED;
    }
}

// Maps each name to its broad kind, or to PM_FRAME_NATIVE if it has several.
static GHashTable *kinds_by_name(const pm_profile *profile) {
    GHashTable *kinds = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < profile->frames->len; i++) {
        const pm_frame *frame = &g_array_index(profile->frames, pm_frame, i);
        const char *name = pm_profile_string(profile, frame->name);
        void *kind = GUINT_TO_POINTER(broad_kind(frame));
        void *earlier = g_hash_table_lookup(kinds, name);
        bool differs = earlier != NULL && earlier != kind;
        g_hash_table_insert(kinds, (char *)name,
                            differs ? GUINT_TO_POINTER(PM_FRAME_NATIVE) : kind);
    }
    return kinds;
}

void pm_profile_borrow_kinds(pm_profile *profile, const pm_profile *other) {
    if (profile->recorder != PM_RECORDER_UNKNOWN) {
        return;
    }
    g_autoptr(GHashTable) kinds = kinds_by_name(other);
    for (guint i = 0; i < profile->frames->len; i++) {
        pm_frame *frame = &g_array_index(profile->frames, pm_frame, i);
        pm_frame_kind known =
            GPOINTER_TO_UINT(g_hash_table_lookup(kinds, pm_profile_string(profile, frame->name)));
        bool unmarked = frame->kind == PM_FRAME_NATIVE || frame->kind == PM_FRAME_MARK;
        if (unmarked && (known == PM_FRAME_KERNEL || known == PM_FRAME_COMPILED)) {
            frame->kind = (uint8_t)known;
        }
    }
}
