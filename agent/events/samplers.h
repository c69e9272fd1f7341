// The agent's kinds of sampling, as one. They share a JVMTI environment that is made at first use.
// One Java thread at a time may call these.
#pragma once

#include "perfmap/events.h"

#include <jni.h>
#include <stdbool.h>
#include <stddef.h>

// The static probes that someone listens to, as pm_agent_event.
unsigned pm_samplers_probed_events(void);

// Samples what the requests and `probed` need from now on, and nothing else. False when the JVM
// lets nothing be sampled.
bool pm_samplers_serve(JNIEnv *jni, const pm_events_request *requests, size_t count,
                       unsigned probed);
// Does the work that is due, or all of it if this is the `last` chance. Returns when more is due.
uint64_t pm_samplers_poll(JNIEnv *jni, bool last);
