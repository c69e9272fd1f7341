// Turns generated code into a profile's frames, naming each method once.
#pragma once

#include "jit/jit.h"
#include "profile/profile.h"

G_BEGIN_DECLS

// Borrows the profile. It remembers methods by address, so it must not outlive any pm_jit that it
// was given, nor a call of pm_jit_forget.
typedef struct pm_java_frames pm_java_frames;

pm_java_frames *pm_java_frames_new(pm_profile *profile);
void pm_java_frames_free(pm_java_frames *java);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_java_frames, pm_java_frames_free)

// The frame for a whole piece of code of this kind and name.
pm_frame_spec pm_java_frames_spec(pm_code_kind kind, const char *name);

// A place in generated code of any kind, or in a method that is known without its code.
typedef struct {
    pm_java_frames *known;
    pm_jit *jit;
    const pm_code *code; // null when there is a method
    const pm_method *method;
    uint32_t offset; // in the code; for a return address, less one
    int32_t bci;     // in the method; negative when unknown
    bool is_leaf;    // the innermost of its stack
    bool is_timed;   // and a timer interrupted it
    bool is_interpreted;
} pm_java_place;

// Appends the place's frame ids (uint32_t) to `frames`, outermost first. Returns whether its code
// has inlined frames, there or elsewhere. It may run beside the jit's own thread: see pm_jit_lock.
bool pm_java_frames_append(const pm_java_place *place, GArray *frames);

G_END_DECLS
