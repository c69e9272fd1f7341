// The messages come from the tool's own programs, through memory that no one else may write.
#include "sampler/bpf_messages.h"

#include "sampler/bpf/messages.h"
#include "sampler/registers.h"

G_STATIC_ASSERT((int)PM_BPF_PAGE == (int)PM_STACK_PAGE);
G_STATIC_ASSERT((int)PM_BPF_MAX_STACK == (int)PM_SAMPLER_MAX_STACK);

// What a sample points to, besides its message.
typedef struct {
    uint64_t registers[PM_SAMPLED_COUNT];
    pm_stack_chunk chunks[PM_BPF_CHUNKS];
    char name[2 * PM_BPF_VIRTUAL_NAME + 1];
} sample_parts;

// A character of Latin-1 takes at most two bytes of UTF-8, and a unit of UTF-16 at most three.
static void convert_name(const pm_bpf_stack_message *message, char *name) {
    size_t unit_size = message->name_is_utf16 ? 2 : 1;
    gunichar2 units[PM_BPF_VIRTUAL_NAME] = {0};
    size_t count = message->name_size / unit_size;
    for (size_t i = 0; i < count; i++) {
        memcpy(&units[i], message->name + i * unit_size, unit_size);
    }
    long read = 0; // with which a pair that was cut in two is no error
    g_autofree char *text = g_utf16_to_utf8(units, (long)count, &read, NULL, NULL);
    g_strlcpy(name, text != NULL ? text : "", 2 * PM_BPF_VIRTUAL_NAME + 1);
}

static const uint8_t *holes_of(const pm_bpf_stack_message *message) {
    static const uint8_t none[sizeof message->holes];
    return memcmp(message->holes, none, sizeof none) != 0 ? message->holes : NULL;
}

static void take_copy(const pm_bpf_stack_message *message, pm_sample *sample, sample_parts *parts) {
    for (unsigned i = 0; i < PM_SAMPLED_COUNT; i++) {
        parts->registers[i] = message->registers[pm_sampled_register_slot(i)];
    }
    const uint8_t *payload = (const uint8_t *)(message + 1);
    sample->form = PM_STACK_COPY;
    sample->regs = (const uint8_t *)parts->registers;
    sample->stack = payload;
    sample->stack_size = message->user_size;
    sample->holes = holes_of(message);
    payload += message->user_size;
    for (uint32_t i = 0; i < message->chunk_count; i++) {
        pm_bpf_range range = message->chunks[i];
        if (range.size > 0) {
            parts->chunks[sample->chunk_count++] =
                (pm_stack_chunk){range.address, payload, (uint32_t)range.size};
        }
        payload += range.size;
    }
    sample->chunks = message->has_layout ? parts->chunks : NULL;
}

static pm_sample sample_of(const pm_bpf_stack_message *message, sample_parts *parts) {
    pm_sample sample = {
        .event = message->event,
        .period = message->period,
        .kernel = message->kernel_size > 0 ? (const uint8_t *)message->kernel : NULL,
        .kernel_depth = message->kernel_size / sizeof(uint64_t),
        .labels = {.virtual_thread = message->virtual_thread, .inner_tid = message->inner_tid},
    };
    if (message->name_size > 0) {
        convert_name(message, parts->name);
        sample.labels.virtual_name = parts->name;
    }
    switch (message->form) {
    case PM_BPF_USER_COPY:
        take_copy(message, &sample, parts);
        break;
    case PM_BPF_USER_CHAIN:
        sample.user = (const uint8_t *)(message + 1);
        sample.user_depth = message->user_size / sizeof(uint64_t);
        break;
    case PM_BPF_USER_PC:
        sample.user = (const uint8_t *)&message->registers[PM_BPF_PC];
        sample.user_depth = 1;
        sample.truncated = true;
        break;
    case PM_BPF_TORN:
        sample.truncated = true;
        break;
    default:
        break;
    }
    return sample;
}

static pm_thread_totals totals_of(const pm_bpf_stack_message *message) {
    return (pm_thread_totals){message->running, message->runnable};
}

static void fill_change(const pm_bpf_task_message *message, pm_record *record) {
    if (message->header.kind == PM_BPF_FORK || message->header.kind == PM_BPF_EXIT) {
        record->kind = message->header.kind == PM_BPF_FORK ? PM_RECORD_FORK : PM_RECORD_EXIT;
        record->fork.parent_pid = message->parent_pid;
        record->fork.parent_tid = message->parent_tid;
    } else {
        record->kind = PM_RECORD_COMM;
        record->comm.name = message->name;
        record->comm.exec = message->header.kind == PM_BPF_EXEC;
    }
}

void pm_bpf_message_deliver(const void *message, const pm_sampling_plan *plan,
                            pm_record_sorter *sorter, pm_wait_ledger *ledger) {
    const pm_bpf_header *header = message;
    uint64_t own_time = header->time + (uint64_t)plan->clock_offset;
    pm_record record = {
        .kind = PM_RECORD_SAMPLE, .pid = header->pid, .tid = header->tid, .time = header->time};
    sample_parts parts;
    switch (header->kind) {
    case PM_BPF_SAME_WAIT:
        pm_wait_ledger_extend(ledger, header->tid, own_time, header->runnable);
        break;
    case PM_BPF_WAIT:
        record.time = own_time;
        record.sample = sample_of(message, &parts);
        record.sample.labels.state = header->runnable ? PM_THREAD_RUNNABLE : PM_THREAD_BLOCKED;
        pm_wait_ledger_begin(ledger, &record, totals_of(message));
        break;
    case PM_BPF_REMAP:
        record.kind = PM_RECORD_MAPPING;
        record.mapping = (pm_mapping){0};
        pm_record_sorter_add(sorter, &record);
        break;
    case PM_BPF_SAMPLE:
        record.sample = sample_of(message, &parts);
        pm_record_sorter_add(sorter, &record);
        break;
    default:
        fill_change(message, &record);
        pm_record_sorter_add(sorter, &record);
        break;
    }
}
