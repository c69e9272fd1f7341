// How HotSpot's stubs and interpreter leave on x86-64, as pm_processor describes.
#pragma once

#include "unwind/processor.h"

pm_exit pm_x86_64_leave_stub(const pm_facts *code, const pm_machine *machine,
                             const pm_followed *exit);
pm_exit pm_x86_64_leave_interpreter(const pm_machine *machine, const pm_followed *exit);
pm_rule pm_x86_64_enter_interpreted(const pm_machine_code *code, uint32_t offset);
