#include "resolve/draft.h"

pm_draft *pm_draft_new(unsigned detail, pm_kernel *kernel, const pm_kernel_code *kernel_code,
                       pm_unwinder *unwinder) {
    pm_draft *draft = g_new(pm_draft, 1);
    draft->profile = pm_profile_new(detail);
    draft->names = pm_names_new(draft->profile, kernel, kernel_code);
    draft->builder = pm_builder_new(draft->profile);
    draft->conveyor = pm_conveyor_new(draft->builder);
    pm_locations_init(&draft->locations, draft->profile, draft->conveyor, draft->names, unwinder);
    draft->paths = pm_paths_new(&draft->locations);
    return draft;
}

void pm_draft_free(pm_draft *draft) {
    if (draft != NULL) {
        pm_paths_free(draft->paths);
        pm_locations_clear(&draft->locations);
        pm_conveyor_free(draft->conveyor);
        pm_builder_free(draft->builder);
        pm_names_free(draft->names);
        pm_profile_free(draft->profile);
        g_free(draft);
    }
}

void pm_draft_restart(pm_draft *draft) {
    pm_conveyor_drain(draft->conveyor);
    pm_builder_drop_counts(draft->builder);
    *pm_paths_cuts(draft->paths) = (pm_cuts){0};
}

void pm_draft_finish(pm_draft *draft) {
    pm_locations_finish(&draft->locations);
    pm_names_finish(draft->names);
    pm_conveyor_drain(draft->conveyor);
    pm_builder_finish(draft->builder);
}
