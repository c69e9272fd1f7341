#include "resolve/place.h"

static uint32_t add_text(pm_profile *profile, const char *text) {
    return text != NULL ? pm_profile_add_string(profile, text) : 0;
}

static uint32_t add_thread(pm_profile *profile, const pm_owner *owner) {
    pm_thread thread = {.pid = owner->pid, .tid = owner->tid, .is_virtual = owner->is_virtual};
    thread.process_name = add_text(profile, owner->process_name);
    thread.name = add_text(profile, owner->name);
    thread.service = add_text(profile, owner->service);
    thread.container = add_text(profile, owner->container);
    thread.pod = add_text(profile, owner->pod);
    thread.unit = add_text(profile, owner->unit);
    return pm_profile_intern_thread(profile, &thread);
}

pm_definition pm_place_name(const pm_place *place, pm_profile *profile, GArray *frames) {
    guint first = frames->len;
    pm_definition definition = {.location = place->location};
    if (place->kind == PM_PLACE_JAVA) {
        definition.inlines = pm_java_frames_append(&place->java, frames);
    } else if (place->kind == PM_PLACE_FRAME) {
        uint32_t frame = pm_profile_add_frame(profile, &place->frame);
        g_array_append_val(frames, frame);
    } else if (place->kind == PM_PLACE_OWNER) {
        definition.thread = add_thread(profile, place->owner);
        uint32_t roots[PM_MAX_ROOT_FRAMES];
        unsigned count = pm_profile_root_frames(profile, definition.thread, roots);
        g_array_append_vals(frames, roots, count);
    }
    definition.count = frames->len - first;
    if (definition.count > 0) {
        uint32_t outermost = g_array_index(frames, uint32_t, first);
        definition.function = g_array_index(profile->frames, pm_frame, outermost).name;
    }
    return definition;
}
