#include "record/record.h"

static void free_event(void *event) {
    g_free(((pm_event *)event)->name);
    g_free(event);
}

pm_recording *pm_recording_new(void) {
    pm_recording *recording = g_new0(pm_recording, 1);
    recording->events = g_ptr_array_new_with_free_func(free_event);
    recording->frames = g_array_new(FALSE, FALSE, sizeof(pm_frame_spec));
    recording->frame_text = g_string_chunk_new(1 << 16);
    recording->warnings = g_ptr_array_new_with_free_func(g_free);
    return recording;
}

void pm_recording_free(pm_recording *recording) {
    if (recording != NULL) {
        g_ptr_array_unref(recording->events);
        g_array_unref(recording->frames);
        g_string_chunk_free(recording->frame_text);
        g_ptr_array_unref(recording->warnings);
        g_free(recording->arch);
        g_free(recording->os_release);
        g_free(recording->command);
        g_free(recording);
    }
}

static const char *keep_text(pm_recording *recording, const char *text) {
    return text != NULL ? g_string_chunk_insert_const(recording->frame_text, text) : NULL;
}

uint32_t pm_recording_add_frame(pm_recording *recording, const pm_frame_spec *frame) {
    pm_frame_spec copy = *frame;
    copy.name = keep_text(recording, frame->name);
    copy.file = keep_text(recording, frame->file);
    copy.module = keep_text(recording, frame->module);
    g_array_append_val(recording->frames, copy);
    return recording->frames->len - 1;
}

uint32_t pm_recording_add_event(pm_recording *recording, const pm_event *event) {
    pm_event *copy = g_memdup2(event, sizeof *event);
    copy->name = g_strdup(event->name);
    g_ptr_array_add(recording->events, copy);
    return recording->events->len - 1;
}
