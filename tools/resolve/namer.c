#include "resolve/namer.h"

struct pm_namer {
    pm_profile *profile;
    pm_builder *builder;
    GArray *frames;   // uint32_t: of the place being named
    pm_table threads; // an owner's location to its thread plus one
};

pm_namer *pm_namer_new(pm_profile *profile, pm_builder *builder) {
    pm_namer *namer = g_new(pm_namer, 1);
    *namer = (pm_namer){.profile = profile,
                        .builder = builder,
                        .frames = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    return namer;
}

void pm_namer_free(pm_namer *namer) {
    if (namer != NULL) {
        g_array_unref(namer->frames);
        pm_table_clear(&namer->threads);
        g_free(namer);
    }
}

static uint32_t add_text(pm_profile *profile, const char *text) {
    return text != NULL ? pm_profile_add_string(profile, text) : 0;
}

static void name_owner(pm_namer *namer, uint32_t location, const pm_owner *owner) {
    pm_profile *profile = namer->profile;
    pm_thread thread = {.pid = owner->pid, .tid = owner->tid, .is_virtual = owner->is_virtual};
    thread.process_name = add_text(profile, owner->process_name);
    thread.name = add_text(profile, owner->name);
    thread.service = add_text(profile, owner->service);
    thread.container = add_text(profile, owner->container);
    thread.pod = add_text(profile, owner->pod);
    thread.unit = add_text(profile, owner->unit);
    uint32_t id = pm_profile_intern_thread(profile, &thread);
    *pm_table_at(&namer->threads, location) = id + 1;
    uint32_t frames[PM_MAX_ROOT_FRAMES];
    unsigned count = pm_profile_root_frames(profile, id, frames);
    g_array_append_vals(namer->frames, frames, count);
}

void pm_namer_define(pm_namer *namer, const pm_place *place) {
    GArray *frames = namer->frames;
    pm_definition definition = {.location = place->location};
    if (place->kind == PM_PLACE_JAVA) {
        definition.inlines = pm_java_frames_append(&place->java, frames);
    } else if (place->kind == PM_PLACE_FRAME) {
        uint32_t frame = pm_profile_add_frame(namer->profile, &place->frame);
        g_array_append_val(frames, frame);
    } else if (place->kind == PM_PLACE_OWNER) {
        name_owner(namer, place->location, place->owner);
    }
    const uint32_t *ids = (const uint32_t *)(void *)frames->data;
    definition.count = frames->len;
    if (frames->len > 0) {
        definition.function = g_array_index(namer->profile->frames, pm_frame, ids[0]).name;
    }
    pm_builder_define(namer->builder, &definition, ids);
    frames->len = 0;
}

uint32_t pm_namer_thread(const pm_namer *namer, uint32_t location) {
    uint32_t known = pm_table_get(&namer->threads, location);
    return known != 0 ? known - 1 : 0;
}
