// Decides from the evidence to which inlined method an instruction belongs (doc/inlining.md).
#pragma once

#include "jit/gap.h"

typedef struct {
    uint32_t scope;
    int32_t bci;       // PM_BCI_UNKNOWN when no line is known
    bool is_undecided; // between that scope and those that are inlined into it
} pm_verdict;

pm_verdict pm_verdict_at(const pm_evidence *evidence, uint32_t instruction);
