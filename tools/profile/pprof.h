// What the writer and the reader of pprof profiles agree on: the messages, and the words by which
// ours read back as they were.
#pragma once

#include "profile.pb-c.h"

// The mappings of frames that lie in no binary.
#define PM_MODULE_JAVA "[java]"
#define PM_MODULE_KERNEL "[kernel]"
#define PM_MODULE_LABEL "[label]"
#define PM_MODULE_OTHER "[other]"

// How comments start.
#define PM_PPROF_EVENT "event: "
#define PM_PPROF_UNCOUNTED "uncounted"
#define PM_PPROF_FACT "fact: " // and then `TOPIC: TEXT`
