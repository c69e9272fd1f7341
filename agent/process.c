#include "process.h"

#include "decimal.h"
#include "files.h"
#include "hotspot/hotspot.h"
#include "now.h"
#include "table.h"

#include <link.h>
#include <unistd.h>

enum { TEXT_SIZE = 1024, START_TIME_FIELD = 22 };

uint32_t pm_process_tag(void) {
    static uint32_t tag;
    if (tag == 0) {
        char uuid[TEXT_SIZE];
        pm_file_read_text("/proc/sys/kernel/random/uuid", uuid, sizeof uuid);
        tag = (uint32_t)(pm_string_hash(uuid) ^ pm_now());
        tag += tag == 0;
    }
    return tag;
}

static uint64_t start_ticks(void) {
    char text[TEXT_SIZE];
    pm_file_read_text("/proc/self/stat", text, sizeof text);
    const char *at = strrchr(text, ')'); // the end of field 2, which may hold anything
    for (int field = 2; at != NULL && field < START_TIME_FIELD; field++) {
        at = strchr(at, ' ');
        at = at != NULL ? at + 1 : NULL;
    }
    return at != NULL ? pm_decimal_read(&at) : 0;
}

// The first line is "monotonic SECONDS NANOSECONDS" (time_namespaces(7)).
int64_t pm_process_clock_shift(void) {
    char text[TEXT_SIZE];
    pm_file_read_text("/proc/self/timens_offsets", text, sizeof text);
    const char *at = text + strcspn(text, "-0123456789");
    bool negative = *at == '-';
    at += negative;
    uint64_t seconds = pm_decimal_read(&at);
    at += strspn(at, " ");
    return (int64_t)((negative ? -seconds : seconds) * PM_SECOND + pm_decimal_read(&at));
}

typedef struct {
    uintptr_t address;
    uint64_t offset;
} file_position;

// The linker's name for this library's own ELF header.
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

static int find_offset(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    file_position *position = data;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t inside = position->address - object->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && inside < segment->p_filesz) {
            position->offset = segment->p_offset + inside;
            return 1;
        }
    }
    return 0;
}

void pm_process_describe(JavaVM *vm, pm_buffer *out) {
    char boot_id[TEXT_SIZE];
    pm_file_read_text("/proc/sys/kernel/random/boot_id", boot_id, sizeof boot_id);
    boot_id[strcspn(boot_id, "\n")] = '\0';
    file_position jvm = {.address = (uintptr_t)(*vm)->GetEnv};
    dl_iterate_phdr(find_offset, &jvm);

    pm_buffer_add_varint(out, (uint64_t)getpid());
    pm_buffer_add_varint(out, pm_process_tag());
    pm_buffer_add_varint(out, start_ticks());
    pm_buffer_add_string(out, boot_id);
    pm_buffer_add_varint(out, jvm.address);
    pm_buffer_add_varint(out, jvm.offset);
    pm_buffer_add_zigzag(out, (int64_t)(pm_clock_read(CLOCK_REALTIME) - pm_now()));
    pm_buffer_add_zigzag(out, pm_process_clock_shift());
    pm_buffer_add_varint(out, pm_hotspot_has_frame_pointers());
    pm_buffer_add_varint(out, own_header.e_machine);
}
