#include "record/record.h"

static void free_event(void *event) {
    g_free(((pm_event *)event)->name);
    g_free(event);
}

pm_recording *pm_recording_new(void) {
    pm_recording *recording = g_new0(pm_recording, 1);
    recording->events = g_ptr_array_new_with_free_func(free_event);
    recording->frames = g_array_new(FALSE, FALSE, sizeof(pm_frame_spec));
    recording->warnings = g_ptr_array_new_with_free_func(g_free);
    return recording;
}

void pm_recording_free(pm_recording *recording) {
    if (recording != NULL) {
        g_ptr_array_unref(recording->events);
        g_array_unref(recording->frames);
        g_ptr_array_unref(recording->warnings);
        g_free(recording->arch);
        g_free(recording->os_release);
        g_free(recording->command);
        g_free(recording);
    }
}

uint32_t pm_recording_add_event(pm_recording *recording, const pm_event *event) {
    pm_event *copy = g_memdup2(event, sizeof *event);
    copy->name = g_strdup(event->name);
    g_ptr_array_add(recording->events, copy);
    return recording->events->len - 1;
}
