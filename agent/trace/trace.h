// Method tracing: rewrites the chosen methods so that they call hooks, and restores them.
//
// It has its own JVMTI environment, made at first use, and follows the VM's start and death by
// itself. It does not need the agent to be recording.
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// Option `trace=PATTERN`: the matching methods fire method_entry and method_return until
// pm_trace_stop. Patterns add up over calls, and are copied.
// Call it from Agent_OnLoad or Agent_OnAttach. Returns false after a warning.
bool pm_trace_add_patterns(JavaVM *vm, const char *const *patterns, size_t count);

// Option `trace_socket=ADDRESS`: serves the `perfmap trace` that listens there, until it hangs up.
// Call it from Agent_OnLoad or Agent_OnAttach. Returns false when the tool cannot be served.
bool pm_trace_connect(JavaVM *vm, const char *address);

// Whether the tool that is being served is `perfmap record --during`.
bool pm_trace_serves_recording(void);

// Option `detach`: ends all tracing and restores the classes. Call it from Agent_OnAttach.
void pm_trace_stop(void);

#ifdef __cplusplus
}
#endif
