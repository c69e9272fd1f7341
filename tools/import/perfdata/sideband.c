// The layouts are those of Linux's include/uapi/linux/perf_event.h.
#include "import/perfdata/sideband.h"

enum { KSYMBOL_UNREGISTER = 1 };

static void take_thread(pm_cursor *body, pm_record *record) {
    record->pid = pm_cursor_u32(body);
    record->tid = pm_cursor_u32(body);
}

static void read_trailer(const pm_attr *attr, pm_cursor body, pm_record *record) {
    if (!attr->sample_id_all) {
        return;
    }
    pm_cursor_take(&body, pm_cursor_left(&body) - attr->trailer_size);
    if (attr->sample_type & PERF_SAMPLE_TID) {
        take_thread(&body, record);
    }
    if (attr->sample_type & PERF_SAMPLE_TIME) {
        uint64_t time = pm_cursor_u64(&body);
        record->time = time == UINT64_MAX ? 0 : time;
    }
}

static void take_file_identity(pm_raw *raw, pm_mapping *mapping) {
    pm_cursor *body = &raw->body;
    if (raw->misc & PM_MISC_MMAP_BUILD_ID) {
        pm_build_id *id = &mapping->build_id;
        uint8_t size = (uint8_t)pm_cursor_u32(body);
        const uint8_t *bytes = pm_cursor_take(body, sizeof id->bytes);
        if (bytes != NULL && size <= sizeof id->bytes) {
            id->size = size;
            memcpy(id->bytes, bytes, size);
        }
    } else {
        mapping->major = pm_cursor_u32(body);
        mapping->minor = pm_cursor_u32(body);
        mapping->inode = pm_cursor_u64(body);
        mapping->inode_generation = pm_cursor_u64(body);
    }
}

static void take_mapping(const pm_metadata *metadata, pm_raw *raw, pm_record *record) {
    pm_mapping *mapping = &record->mapping;
    record->kind = PM_RECORD_MAPPING;
    take_thread(&raw->body, record);
    mapping->start = pm_cursor_u64(&raw->body);
    mapping->size = pm_cursor_u64(&raw->body);
    mapping->offset = pm_cursor_u64(&raw->body);
    if (raw->type == PERF_RECORD_MMAP2) {
        take_file_identity(raw, mapping);
        pm_cursor_u64(&raw->body); // protection and flags
    }
    mapping->path = pm_cursor_string(&raw->body);
    mapping->kernel = (raw->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    mapping->executable = !(raw->misc & PERF_RECORD_MISC_MMAP_DATA);
    if (mapping->build_id.size == 0) {
        mapping->build_id = pm_metadata_build_id(metadata, mapping->path);
    }
}

static void take_task(const pm_attr *attr, pm_raw *raw, pm_record *record) {
    record->kind = raw->type == PERF_RECORD_FORK ? PM_RECORD_FORK : PM_RECORD_EXIT;
    record->pid = pm_cursor_u32(&raw->body);
    record->fork.parent_pid = pm_cursor_u32(&raw->body);
    record->tid = pm_cursor_u32(&raw->body);
    record->fork.parent_tid = pm_cursor_u32(&raw->body);
    // perf has set the flag since 4.20. Before that, only the missing time gives it away.
    record->fork.synthesised =
        (raw->misc & PM_MISC_FORK_SYNTHESISED) || (attr->time_from_start >= 0 && record->time == 0);
}

// Returns whether the symbol is being added.
static bool take_kernel_symbol(pm_cursor *body, pm_record *record) {
    record->kind = PM_RECORD_KSYMBOL;
    record->mapping.start = pm_cursor_u64(body);
    record->mapping.size = pm_cursor_u32(body);
    pm_cursor_u16(body); // its kind
    uint16_t flags = pm_cursor_u16(body);
    record->mapping.path = pm_cursor_string(body);
    record->mapping.kernel = true;
    record->mapping.executable = true;
    return !(flags & KSYMBOL_UNREGISTER);
}

static void take_user_chain(pm_cursor *body, pm_sample *sample, uint64_t *cookie) {
    *cookie = pm_cursor_u64(body);
    uint64_t depth = pm_cursor_u64(body);
    sample->user = pm_cursor_array(body, depth, PM_WORD);
    sample->user_depth = (uint32_t)depth;
}

pm_sideband_result pm_sideband_decode(const pm_metadata *metadata, const pm_attr *attr, pm_raw raw,
                                      pm_record *record, uint64_t *cookie) {
    if ((raw.misc & PERF_RECORD_MISC_CPUMODE_MASK) >= PERF_RECORD_MISC_GUEST_KERNEL) {
        return PM_SIDEBAND_IGNORED;
    }
    memset(record, 0, sizeof *record);
    read_trailer(attr, raw.body, record);
    pm_sideband_result result = PM_SIDEBAND_RECORD;
    switch (raw.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        take_mapping(metadata, &raw, record);
        break;
    case PERF_RECORD_COMM:
        record->kind = PM_RECORD_COMM;
        take_thread(&raw.body, record);
        record->comm.name = pm_cursor_string(&raw.body);
        record->comm.exec = raw.misc & PERF_RECORD_MISC_COMM_EXEC;
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        take_task(attr, &raw, record);
        break;
    case PM_PERF_SWITCH:
    case PM_PERF_SWITCH_CPU_WIDE:
        record->kind = PM_RECORD_SWITCH;
        record->context_switch.out = raw.misc & PERF_RECORD_MISC_SWITCH_OUT;
        record->context_switch.preempted = raw.misc & PM_MISC_SWITCH_PREEMPTED;
        break;
    case PM_PERF_KSYMBOL:
        result = take_kernel_symbol(&raw.body, record) ? result : PM_SIDEBAND_IGNORED;
        break;
    case PM_PERF_CALLCHAIN_DEFERRED:
        take_user_chain(&raw.body, &record->sample, cookie);
        result = PM_SIDEBAND_USER_CHAIN;
        break;
    default:
        result = PM_SIDEBAND_IGNORED;
        break;
    }
    return raw.body.failed ? PM_SIDEBAND_DAMAGED : result;
}
