#include "events/message.h"

#include "base/cursor.h"
#include "jit/names.h"

#include <asm/perf_regs.h>

enum { MAX_REGISTERS = 4 };

struct pm_message_decoder {
    GArray *calls; // pm_java_call
    GString *leaf, *virtual_name;
    uint64_t registers[MAX_REGISTERS];
};

bool pm_message_is_sample(const pm_message *message) {
    return message->header.kind == PM_MESSAGE_CALLS || message->header.kind == PM_MESSAGE_COPY;
}

static bool is_one_event(unsigned event) {
    return event != 0 && (event & (event - 1)) == 0 && event < 1U << PM_AGENT_EVENT_COUNT;
}

static bool is_consistent(const pm_event_message *header) {
    bool native = header->event == PM_AGENT_NATIVE_MEMORY;
    if (!is_one_event(header->event) || header->weight > INT64_MAX ||
        header->id + header->length < header->id) {
        return false;
    }
    switch (header->kind) {
    case PM_MESSAGE_CALLS:
        return !native && header->length == 0 && header->stack_size % sizeof(pm_event_call) == 0;
    case PM_MESSAGE_COPY:
        return native && header->stack_size >= sizeof(pm_event_registers);
    case PM_MESSAGE_SURVIVED:
        return header->event == PM_AGENT_LIVE;
    case PM_MESSAGE_FREED:
        return native || header->event == PM_AGENT_LIVE;
    case PM_MESSAGE_UNMAPPED:
    case PM_MESSAGE_CODE:
        return native;
    default:
        return false;
    }
}

pm_message *pm_message_new(const void *bytes, size_t size) {
    if (size < sizeof(pm_event_message)) {
        return NULL;
    }
    size_t body_size = size - sizeof(pm_event_message);
    g_autofree pm_message *message = g_malloc(sizeof *message + body_size);
    *message = (pm_message){.type = "", .virtual_name = ""};
    memcpy(&message->header, bytes, sizeof message->header);
    memcpy(message + 1, (const uint8_t *)bytes + sizeof message->header, body_size);
    message->header.size = (uint32_t)size;
    pm_cursor body = pm_cursor_of(message + 1, body_size);
    if (pm_message_is_sample(message) || message->header.kind == PM_MESSAGE_CODE) {
        message->type = pm_cursor_string(&body);
        message->virtual_name = pm_cursor_string(&body);
        message->stack = pm_cursor_take(&body, message->header.stack_size);
    }
    return !body.failed && is_consistent(&message->header) ? g_steal_pointer(&message) : NULL;
}

void pm_message_erase_addresses(pm_message *message, uint64_t start, uint64_t end) {
    // Null would pass for the stack's root.
    static const uint64_t nowhere = 0x100;
    if (message->header.kind != PM_MESSAGE_COPY) {
        return;
    }
    pm_cursor stack = pm_cursor_of(message->stack, message->header.stack_size);
    while (pm_cursor_left(&stack) >= sizeof nowhere) {
        uint8_t *word = (uint8_t *)stack.at;
        uint64_t address = pm_cursor_u64(&stack) & PM_USER_ADDRESS_MASK;
        if (address >= start && address < end) {
            memcpy(word, &nowhere, sizeof nowhere);
        }
    }
}

#ifdef __aarch64__

uint64_t pm_message_register_mask(void) {
    return UINT64_C(1) << PERF_REG_ARM64_X29 | UINT64_C(1) << PERF_REG_ARM64_LR |
           UINT64_C(1) << PERF_REG_ARM64_SP | UINT64_C(1) << PERF_REG_ARM64_PC;
}

static void list_registers(pm_event_registers from, uint64_t to[MAX_REGISTERS]) {
    const uint64_t ordered[] = {from.fp, from.pc, from.sp, from.pc};
    memcpy(to, ordered, sizeof ordered);
}

#else

uint64_t pm_message_register_mask(void) {
    return 1U << PERF_REG_X86_BP | 1U << PERF_REG_X86_SP | 1U << PERF_REG_X86_IP;
}

static void list_registers(pm_event_registers from, uint64_t to[MAX_REGISTERS]) {
    const uint64_t ordered[] = {from.fp, from.sp, from.pc};
    memcpy(to, ordered, sizeof ordered);
}

#endif

pm_message_decoder *pm_message_decoder_new(void) {
    pm_message_decoder *decoder = g_new0(pm_message_decoder, 1);
    decoder->calls = g_array_new(FALSE, FALSE, sizeof(pm_java_call));
    decoder->leaf = g_string_new(NULL);
    decoder->virtual_name = g_string_new(NULL);
    return decoder;
}

void pm_message_decoder_free(pm_message_decoder *decoder) {
    if (decoder != NULL) {
        g_array_unref(decoder->calls);
        g_string_free(decoder->leaf, TRUE);
        g_string_free(decoder->virtual_name, TRUE);
        g_free(decoder);
    }
}

static void decode_calls(pm_message_decoder *decoder, pm_cursor stack, pm_sample *sample) {
    g_array_set_size(decoder->calls, pm_cursor_left(&stack) / sizeof(pm_event_call));
    for (guint i = 0; i < decoder->calls->len; i++) {
        pm_java_call *call = &g_array_index(decoder->calls, pm_java_call, i);
        call->method = pm_cursor_u64(&stack);
        call->bci = (int32_t)pm_cursor_u64(&stack);
    }
    sample->form = PM_STACK_METHODS;
    sample->calls = (const pm_java_call *)decoder->calls->data;
    sample->call_count = decoder->calls->len;
}

static void decode_copy(pm_message_decoder *decoder, pm_cursor stack, pm_sample *sample) {
    pm_event_registers registers;
    registers.fp = pm_cursor_u64(&stack);
    registers.sp = pm_cursor_u64(&stack);
    registers.pc = pm_cursor_u64(&stack);
    list_registers(registers, decoder->registers);
    sample->form = PM_STACK_COPY;
    sample->regs = (const uint8_t *)decoder->registers;
    sample->stack = stack.at;
    sample->stack_size = (uint32_t)pm_cursor_left(&stack);
    // The one address of a sample without a chain.
    sample->user = stack.at - sizeof registers.pc;
    sample->user_depth = 1;
}

static const char *decode_leaf(pm_message_decoder *decoder, const pm_message *message) {
    if (*message->type == '\0') {
        return NULL;
    }
    g_string_assign(decoder->leaf, message->header.event == PM_AGENT_LOCK ? "lock " : "new ");
    pm_name_append_type(decoder->leaf, message->type);
    if ((message->header.flags & PM_SAMPLE_OF_CLASS_OBJECT) != 0) {
        g_string_append(decoder->leaf, ".class");
    }
    return decoder->leaf->str;
}

static pm_thread_state state_of(unsigned flags) {
    if ((flags & PM_SAMPLE_BLOCKED) != 0) {
        return PM_THREAD_BLOCKED;
    }
    return (flags & PM_SAMPLE_RUNNABLE) != 0 ? PM_THREAD_RUNNABLE : PM_THREAD_RUNNING;
}

pm_sample pm_message_decode(pm_message_decoder *decoder, const pm_message *message) {
    const pm_event_message *header = &message->header;
    g_string_truncate(decoder->virtual_name, 0);
    pm_name_append_text(decoder->virtual_name, message->virtual_name,
                        strlen(message->virtual_name));
    pm_sample sample = {.period = header->weight,
                        .truncated = (header->flags & PM_SAMPLE_TRUNCATED) != 0,
                        .labels = {.leaf = decode_leaf(decoder, message),
                                   .virtual_thread = header->virtual_thread,
                                   .virtual_name = decoder->virtual_name->str,
                                   .state = state_of(header->flags),
                                   .inner_tid = header->tid}};
    pm_cursor stack = pm_cursor_of(message->stack, header->stack_size);
    if (header->kind == PM_MESSAGE_CALLS) {
        decode_calls(decoder, stack, &sample);
    } else {
        decode_copy(decoder, stack, &sample);
    }
    return sample;
}
