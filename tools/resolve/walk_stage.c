#include "resolve/walk_stage.h"

#include "base/cursor.h"
#include "record/walked.h"

// The kernel shortens the largest copies by the rest of the sample, to fit a record.
enum { COPY_SLACK = 2048 };

struct pm_walk_stage {
    const pm_recording *recording;
    pm_unwinder *unwinder;
    pm_record walked;
    GArray *words; // uint64_t
};

pm_walk_stage *pm_walk_stage_new(const pm_recording *recording, pm_unwinder *unwinder) {
    pm_walk_stage *stage = g_new0(pm_walk_stage, 1);
    stage->recording = recording;
    stage->unwinder = unwinder;
    stage->words = g_array_sized_new(FALSE, FALSE, sizeof(uint64_t), 1);
    return stage;
}

void pm_walk_stage_free(pm_walk_stage *stage) {
    if (stage != NULL) {
        g_array_unref(stage->words);
        g_free(stage);
    }
}

// Starts the walked record, and returns its words for the caller to fill.
static uint64_t *start_walked(pm_walk_stage *stage, const pm_record *record, uint32_t depth) {
    const pm_sample *sample = &record->sample;
    g_array_set_size(stage->words, depth);
    stage->walked = (pm_record){
        .kind = PM_RECORD_SAMPLE, .pid = record->pid, .tid = record->tid, .time = record->time};
    stage->walked.sample = (pm_sample){.event = sample->event,
                                       .period = sample->period,
                                       .count = sample->count,
                                       .form = PM_STACK_WALKED,
                                       .kernel = sample->kernel,
                                       .kernel_depth = sample->kernel_depth,
                                       .user = (const uint8_t *)stage->words->data,
                                       .user_depth = depth,
                                       .truncated = sample->truncated,
                                       .labels = sample->labels};
    return &g_array_index(stage->words, uint64_t, 0);
}

static void join_calls(pm_walk_stage *stage, const pm_record *record) {
    const pm_sample *sample = &record->sample;
    uint64_t *words = start_walked(stage, record, sample->user_depth + sample->call_count);
    for (uint32_t i = 0; i < sample->user_depth; i++) {
        *words++ = pm_word_of_address(pm_word_at(sample->user, i) - (i > 0 ? 1 : 0));
    }
    for (uint32_t i = 0; i < sample->call_count; i++) {
        *words++ = pm_word_of_call(PM_WORD_JAVA, sample->calls[i]);
    }
}

typedef struct {
    pm_unwind_target target;
    const pm_address_space *space;
} walk_target;

static pm_module *find_module(const pm_unwind_target *target, uint64_t address, uint64_t *offset) {
    const pm_region *region = pm_address_space_find(((const walk_target *)target)->space, address);
    if (region == NULL) {
        return NULL;
    }
    *offset = address - region->start + region->offset;
    return pm_region_binary(region);
}

static void walk_copy(pm_walk_stage *stage, const pm_record *record,
                      const pm_recorded_process *process, uint64_t time, pm_arch arch) {
    const pm_sample *sample = &record->sample;
    const pm_event *event = g_ptr_array_index(stage->recording->events, sample->event);
    walk_target target = {{pm_runtime_jit(process->runtime), time, find_module}, &process->space};
    pm_stack_copy copy = {.regs_mask = event->regs_mask,
                          .regs = sample->regs,
                          .stack = sample->stack,
                          .stack_size = sample->stack_size,
                          .holes = sample->holes,
                          .chunks = sample->chunks,
                          .chunk_count = sample->chunk_count,
                          .arch = arch};
    pm_walk walk = pm_unwinder_walk(stage->unwinder, &target.target, &copy);
    uint64_t *words = start_walked(stage, record, walk.depth);
    for (uint32_t i = 0; i < walk.depth; i++) {
        const pm_walked_frame *frame = &walk.frames[i];
        pm_java_call call = {frame->method_address, frame->bci};
        words[i] = call.method != 0 ? pm_word_of_call(PM_WORD_INTERPRETED, call)
                                    : pm_word_of_address(frame->address);
    }
    pm_sample *walked = &stage->walked.sample;
    walked->truncated = walk.truncated;
    walked->findings = (pm_walk_findings){
        // The kernel also ends a copy at a page that was never touched, which no larger size would
        // cure.
        .copy_too_short = walk.out_of_stack && sample->stack_size + COPY_SLACK >= event->stack_size,
        .is_virtual = walk.is_virtual,
        .frozen = (uint8_t)walk.frozen,
    };
}

const pm_record *pm_walk_stage_apply(pm_walk_stage *stage, const pm_record *record,
                                     const pm_recorded_process *process, uint64_t time) {
    const pm_sample *sample = &record->sample;
    if (sample->form == PM_STACK_METHODS) {
        join_calls(stage, record);
        return &stage->walked;
    }
    if (sample->form != PM_STACK_COPY || sample->regs == NULL || sample->foreign) {
        return record;
    }
    pm_arch arch = pm_arch_of_name(stage->recording->arch);
    if (arch == PM_ARCH_OTHER) {
        return record;
    }
    walk_copy(stage, record, process, time, arch);
    return &stage->walked;
}
