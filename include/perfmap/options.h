// How the tool talks to the agent.
//
// Options are comma-separated `name[=value]`. Loading the library again through the attach socket
// is the control channel: a JVM has one instance of the agent, even when a second copy of the
// library is loaded from another path.
#pragma once

// Stops all work. The files stay.
#define PM_OPTION_DETACH "detach"
// The same, but method tracing and events go on.
#define PM_OPTION_DETACH_RECORDING "detach=recording"
// Has hot code that lacks full inline tables compiled again.
#define PM_OPTION_RECOMPILE "recompile"

// The agent's files. The number is the JVM's process id in its own namespace.
#define PM_MAP_PATH "/tmp/perf-%u.map"
#define PM_JOURNAL_PATH "/tmp/perf-%u.journal"

// What Agent_OnAttach returns. The values stay clear of the JVM's and the JDK's own codes.
typedef enum {
    PM_ATTACH_OK = 0,              // this call started the recording, or ended it for `detach`
    PM_ATTACH_ALREADY = 200,       // it was recording before, and goes on: do not detach it
    PM_ATTACH_NOT_RECORDING = 201, // `detach` found nothing to stop
    PM_ATTACH_BAD_OPTION = 202,    // nothing changed; the JVM's stderr names the option
    PM_ATTACH_NO_FILES = 203,      // nothing changed: the journal cannot be written
    PM_ATTACH_UNSUPPORTED = 204,   // nothing changed: the JVM lacks JVMTI support, or is exiting
    PM_ATTACH_TRACE_FAILED = 205,  // nothing changed: the tracing options were refused
    PM_ATTACH_EVENTS_FAILED = 206, // nothing changed: the tool that wants events cannot be served
} pm_attach_result;
