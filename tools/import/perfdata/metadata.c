#include "import/perfdata/metadata.h"

#include "base/command_line.h"

#include "import/perfdata/tracepoints.h"

enum { MAX_COMMAND = 4096 };

static const char kernel_path[] = "[kernel.kallsyms]";

void pm_metadata_init(pm_metadata *metadata) {
    metadata->recording.events = g_ptr_array_new();
    metadata->recording.frames = g_array_new(FALSE, FALSE, sizeof(pm_frame_spec));
    metadata->recording.frame_text = g_string_chunk_new(MAX_COMMAND);
    metadata->recording.warnings = g_ptr_array_new_with_free_func(g_free);
    metadata->build_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    pm_attrs_init(&metadata->attrs);
}

void pm_metadata_clear(pm_metadata *metadata) {
    pm_attrs_clear(&metadata->attrs);
    g_hash_table_unref(metadata->build_ids);
    g_ptr_array_unref(metadata->recording.events);
    g_ptr_array_unref(metadata->recording.warnings);
    g_array_unref(metadata->recording.frames);
    g_string_chunk_free(metadata->recording.frame_text);
    g_free(metadata->recording.command);
    g_free(metadata->recording.arch);
    g_free(metadata->recording.os_release);
}

void pm_metadata_warn(pm_metadata *metadata, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(metadata->recording.warnings, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

// A string that is stored with its padded length.
static const char *take_string(pm_cursor *bytes) {
    pm_cursor text = pm_cursor_split(bytes, pm_cursor_u32(bytes));
    return pm_cursor_string(&text);
}

void pm_metadata_set_once(char **field, const char *value) {
    if (*field == NULL && *value != '\0') {
        *field = g_strdup(value);
    }
}

static void name_attr(pm_metadata *metadata, pm_attr *attr, const char *name) {
    if (attr != NULL && *name != '\0') {
        g_free(attr->name);
        attr->name = g_strdup(name);
        metadata->events_stale = true;
    }
}

static void read_event_names(pm_metadata *metadata, pm_cursor bytes) {
    pm_attrs *attrs = &metadata->attrs;
    uint32_t count = pm_cursor_u32(&bytes);
    uint32_t attr_size = pm_cursor_u32(&bytes);
    for (uint32_t i = 0; i < count && i < attrs->all->len; i++) {
        pm_cursor_take(&bytes, attr_size);
        uint32_t id_count = pm_cursor_u32(&bytes);
        const char *name = take_string(&bytes);
        pm_cursor ids = pm_cursor_split(&bytes, (uint64_t)id_count * PM_WORD);
        uint64_t id = pm_cursor_u64(&ids);
        pm_attr *attr = id != 0 ? pm_attrs_by_id(attrs, id) : NULL;
        name_attr(metadata, attr != NULL ? attr : g_ptr_array_index(attrs->all, i), name);
    }
}

// Before Linux 5.11 every id was stored as 20 bytes, and shorter kinds were padded with zeros.
static uint8_t unpadded_size(const pm_build_id *id) {
    static const uint8_t zeros[sizeof id->bytes];
    static const uint8_t sizes[] = {0, 8, 16};
    for (size_t i = 0; i < sizeof sizes; i++) {
        if (memcmp(id->bytes + sizes[i], zeros, sizeof zeros - sizes[i]) == 0) {
            return sizes[i];
        }
    }
    return sizeof id->bytes;
}

static void read_build_id(pm_metadata *metadata, pm_raw raw) {
    pm_build_id id = {0};
    pm_cursor_u32(&raw.body); // the machine's pid
    const uint8_t *bytes = pm_cursor_take(&raw.body, sizeof id.bytes);
    uint8_t size = (uint8_t)pm_cursor_u32(&raw.body);
    const char *path = pm_cursor_string(&raw.body);
    unsigned mode = raw.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (raw.body.failed || mode >= PERF_RECORD_MISC_HYPERVISOR) {
        return;
    }
    memcpy(id.bytes, bytes, sizeof id.bytes);
    id.size = raw.misc & PM_MISC_BUILD_ID_SIZE ? MIN(size, sizeof id.bytes) : unpadded_size(&id);
    // perf lists the kernel under the path of its vmlinux, if it found one.
    if (mode == PERF_RECORD_MISC_KERNEL && *path != '[' && strstr(path, ".ko") == NULL) {
        path = kernel_path;
    }
    pm_build_id *known = g_hash_table_lookup(metadata->build_ids, path);
    if (known == NULL) {
        g_hash_table_insert(metadata->build_ids, g_strdup(path), g_memdup2(&id, sizeof id));
    } else if (memcmp(known->bytes, id.bytes, sizeof id.bytes) != 0) {
        // Two containers have different files at this path, and nothing says which has which.
        *known = (pm_build_id){0};
    }
}

pm_build_id pm_metadata_build_id(const pm_metadata *metadata, const char *path) {
    // The kernel's mapping has the name of a symbol appended.
    const pm_build_id *id = g_hash_table_lookup(
        metadata->build_ids, g_str_has_prefix(path, kernel_path) ? kernel_path : path);
    return id != NULL ? *id : (pm_build_id){0};
}

static void read_command(pm_metadata *metadata, pm_cursor bytes) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    size_t size = 0;
    for (uint32_t left = pm_cursor_u32(&bytes); left > 0 && !bytes.failed; left--) {
        const char *word = take_string(&bytes);
        size += strlen(word) + 1;
        if (size > MAX_COMMAND) {
            g_strv_builder_add(builder, "...");
            break;
        }
        g_strv_builder_add(builder, word);
    }
    g_auto(GStrv) words = g_strv_builder_end(builder);
    g_autofree char *command = pm_command_line_show(words);
    pm_metadata_set_once(&metadata->recording.command, command);
}

static void read_clock(pm_metadata *metadata, pm_cursor bytes) {
    pm_cursor_u64(&bytes); // version and clock
    uint64_t wall_time = pm_cursor_u64(&bytes);
    uint64_t clock_time = pm_cursor_u64(&bytes);
    if (!bytes.failed) {
        metadata->recording.wall_offset = (int64_t)(wall_time - clock_time);
    }
}

void pm_metadata_add_feature(pm_metadata *metadata, uint64_t feature, pm_cursor bytes) {
    switch (feature) {
    case PM_FEATURE_TRACING_DATA:
        pm_tracepoints_name(&metadata->attrs, bytes);
        metadata->events_stale = true;
        break;
    case PM_FEATURE_BUILD_ID:
        while (pm_cursor_left(&bytes) > 0) {
            read_build_id(metadata, pm_raw_take(&bytes));
        }
        break;
    case PM_FEATURE_OS_RELEASE:
        pm_metadata_set_once(&metadata->recording.os_release, take_string(&bytes));
        break;
    case PM_FEATURE_ARCH:
        pm_metadata_set_once(&metadata->recording.arch, take_string(&bytes));
        break;
    case PM_FEATURE_CPU_COUNT:
        pm_cursor_u32(&bytes); // those that could be brought online
        metadata->cpu_count = pm_cursor_u32(&bytes);
        break;
    case PM_FEATURE_COMMAND_LINE:
        read_command(metadata, bytes);
        break;
    case PM_FEATURE_EVENT_DESC:
        read_event_names(metadata, bytes);
        break;
    case PM_FEATURE_CLOCK_DATA:
        read_clock(metadata, bytes);
        break;
    default:
        break;
    }
}

bool pm_metadata_add_record(pm_metadata *metadata, pm_raw raw, GError **error) {
    if (raw.type == PM_PERF_ATTR) {
        pm_attr *attr = pm_attrs_add(&metadata->attrs, &raw.body, error);
        metadata->events_stale = true;
        return attr != NULL && pm_attrs_add_ids(&metadata->attrs, attr, raw.body, error);
    }
    if (raw.type == PM_PERF_FEATURE) {
        uint64_t feature = pm_cursor_u64(&raw.body);
        pm_metadata_add_feature(metadata, feature, raw.body);
    } else if (raw.type == PM_PERF_BUILD_ID) {
        read_build_id(metadata, raw);
    } else if (raw.type == PM_PERF_EVENT_UPDATE && pm_cursor_u64(&raw.body) == PM_UPDATE_NAME) {
        pm_attr *attr = pm_attrs_by_id(&metadata->attrs, pm_cursor_u64(&raw.body));
        name_attr(metadata, attr, pm_cursor_string(&raw.body));
    }
    return true;
}
