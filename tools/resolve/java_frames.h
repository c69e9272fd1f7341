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

// Each of these appends frame ids (uint32_t) to `frames`, outermost first.

// The frames at `offset` in any kind of code. For a return address, pass the offset less one.
void pm_java_frames_of_code(pm_java_frames *java, pm_jit *jit, const pm_code *code, uint32_t offset,
                            GArray *frames);
// A compiled method without the frames that are inlined at `offset`.
void pm_java_frames_of_outermost(pm_java_frames *java, pm_jit *jit, const pm_code *code,
                                 uint32_t offset, GArray *frames);
// A method that is known without its code.
void pm_java_frames_of_method(pm_java_frames *java, pm_jit *jit, pm_java_frame frame,
                              pm_frame_kind kind, GArray *frames);

G_END_DECLS
