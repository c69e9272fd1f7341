#include "sampler/proc_sweep.h"

#include "host/maps.h"
#include "host/process.h"
#include "host/system.h"
#include "sampler/kernel_stack.h"
#include "sampler/registers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

enum { ATTEMPTS = 3, KERNEL_DEPTH = 64, TEXT_SIZE = 4096 };

typedef struct {
    pm_thread_totals totals; // up to the last time that it got a CPU
    uint64_t slices;         // how often it got one; 0 when the kernel does not count
} schedule;

typedef struct {
    uint32_t pid, tid;
    uint64_t sweep; // the last that listed it
    bool is_unwatched;
    schedule seen;
    // The sweeps in a row that found it blocked in the stack that the ledger has.
    unsigned same_waits;
    uint64_t stack_start, stack_end;
} swept_thread;

struct pm_proc_sweeper {
    const pm_sampling_plan *plan;
    pm_wait_ledger *ledger;
    pm_outbox *outbox;
    GHashTable *threads; // by tid
    uint64_t sweep;
    uint64_t since;              // the time of the previous one
    pm_kernel_addresses *kernel; // made when the first kernel stack is read
    bool kernel_withheld, refused;
    uint8_t *stack;
    char text[TEXT_SIZE];
    // Of the process that is being swept.
    int directory;
    GArray *mappings; // read when the first is needed
};

typedef enum { THREAD_ACTIVE, THREAD_BLOCKED, THREAD_HIDDEN } thread_view;

pm_proc_sweeper *pm_proc_sweeper_new(const pm_sampling_plan *plan, pm_wait_ledger *ledger,
                                     pm_outbox *outbox) {
    pm_proc_sweeper *sweeper = g_new(pm_proc_sweeper, 1);
    *sweeper = (pm_proc_sweeper){.plan = plan,
                                 .ledger = ledger,
                                 .outbox = outbox,
                                 .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                 .stack = g_malloc(plan->stack_size)};
    return sweeper;
}

void pm_proc_sweeper_free(pm_proc_sweeper *sweeper) {
    if (sweeper != NULL) {
        g_hash_table_unref(sweeper->threads);
        pm_kernel_addresses_free(sweeper->kernel);
        g_free(sweeper->stack);
        g_free(sweeper);
    }
}

// The text is valid until the next call. Returns null with errno set.
static char *read_text(pm_proc_sweeper *sweeper, const swept_thread *thread, const char *name) {
    g_snprintf(sweeper->text, TEXT_SIZE, "task/%u/%s", thread->tid, name);
    int fd = openat(sweeper->directory, sweeper->text, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return NULL;
    }
    ssize_t size = read(fd, sweeper->text, TEXT_SIZE - 1);
    int cause = errno;
    close(fd);
    errno = cause;
    sweeper->text[MAX(size, 0)] = '\0';
    return size >= 0 ? sweeper->text : NULL;
}

// The file reads "RUNNING RUNNABLE SLICES".
static schedule read_schedule(pm_proc_sweeper *sweeper, const swept_thread *thread) {
    schedule now = {0};
    char *at = read_text(sweeper, thread, "schedstat");
    if (at != NULL) {
        now.totals.running = g_ascii_strtoull(at, &at, 10);
        now.totals.runnable = g_ascii_strtoull(at, &at, 10);
        now.slices = g_ascii_strtoull(at, NULL, 10);
    }
    return now;
}

static bool is_blocked(pm_proc_sweeper *sweeper, const swept_thread *thread) {
    const char *line = read_text(sweeper, thread, "stat");
    const char *name_end = line != NULL ? strrchr(line, ')') : NULL;
    return name_end != NULL && strlen(name_end) > 2 && strchr("SDTt", name_end[2]) != NULL;
}

// The file reads "running", or ends with the stack pointer and the program counter.
static thread_view read_registers(pm_proc_sweeper *sweeper, const swept_thread *thread,
                                  uint64_t *registers) {
    char *line = read_text(sweeper, thread, "syscall");
    if (line == NULL) {
        bool is_hidden = (errno == EPERM || errno == EACCES) && is_blocked(sweeper, thread);
        sweeper->refused |= is_hidden;
        return is_hidden ? THREAD_HIDDEN : THREAD_ACTIVE;
    }
    char *pc = strrchr(line, ' ');
    const char *sp = pc != NULL ? memrchr(line, ' ', (size_t)(pc - line)) : NULL;
    if (sp == NULL) {
        return THREAD_ACTIVE;
    }
    registers[PM_SAMPLED_SP] = g_ascii_strtoull(sp, NULL, 16);
    registers[PM_SAMPLED_PC] = g_ascii_strtoull(pc, NULL, 16);
    bool has_ended = registers[PM_SAMPLED_PC] == 0;
    return has_ended ? THREAD_ACTIVE : THREAD_BLOCKED;
}

static int compare_with_mapping(const void *address, const void *element) {
    const pm_mapping *mapping = element;
    uint64_t wanted = *(const uint64_t *)address;
    return wanted < mapping->start ? -1 : wanted - mapping->start >= mapping->size;
}

static uint32_t copy_stack(pm_proc_sweeper *sweeper, swept_thread *thread, uint64_t sp) {
    if (sp < thread->stack_start || sp >= thread->stack_end) {
        if (sweeper->mappings == NULL) {
            sweeper->mappings = pm_maps_read(sweeper->directory);
        }
        const GArray *all = sweeper->mappings;
        const pm_mapping *stack =
            all->len > 0 ? bsearch(&sp, all->data, all->len, sizeof *stack, compare_with_mapping)
                         : NULL;
        if (stack == NULL) {
            return 0;
        }
        thread->stack_start = stack->start;
        thread->stack_end = stack->start + stack->size;
    }
    size_t size = MIN(thread->stack_end - sp, sweeper->plan->stack_size);
    struct iovec local = {sweeper->stack, size};
    struct iovec remote = {GSIZE_TO_POINTER(sp), size};
    ssize_t copied = process_vm_readv((pid_t)thread->tid, &local, 1, &remote, 1, 0);
    return (uint32_t)MAX(copied, 0);
}

static uint32_t read_kernel_chain(pm_proc_sweeper *sweeper, const swept_thread *thread,
                                  uint64_t *chain) {
    const char *stack = sweeper->kernel_withheld ? NULL : read_text(sweeper, thread, "stack");
    if (stack == NULL) {
        sweeper->kernel_withheld |= errno == EACCES;
        return 0;
    }
    if (sweeper->kernel == NULL) {
        char *kallsyms = NULL;
        g_file_get_contents("/proc/kallsyms", &kallsyms, NULL, NULL);
        sweeper->kernel = pm_kernel_addresses_new(kallsyms != NULL ? kallsyms : g_strdup(""));
    }
    return pm_kernel_addresses_of_stack(sweeper->kernel, stack, chain, KERNEL_DEPTH);
}

// Copies the stack of a thread that has `registers` and has had `slices`. False if it ran
// meanwhile.
static bool try_copy(pm_proc_sweeper *sweeper, swept_thread *thread, const uint64_t *registers,
                     uint64_t *slices, pm_sample *sample) {
    sample->stack_size = copy_stack(sweeper, thread, registers[PM_SAMPLED_SP]);
    uint64_t before = *slices;
    *slices = read_schedule(sweeper, thread).slices;
    return *slices == before;
}

// A thread that was found blocked is booked in any case, or else short waits would weigh too
// little.
static void book_blocked(pm_proc_sweeper *sweeper, swept_thread *thread, uint64_t *registers,
                         pm_record sighting) {
    pm_sample *sample = &sighting.sample;
    uint64_t pc = registers[PM_SAMPLED_PC];
    uint64_t sp = registers[PM_SAMPLED_SP];
    uint64_t slices = thread->seen.slices;
    bool whole = try_copy(sweeper, thread, registers, &slices, sample);
    for (int attempt = 1; attempt < ATTEMPTS && !whole; attempt++) {
        bool is_back = read_registers(sweeper, thread, registers) == THREAD_BLOCKED &&
                       registers[PM_SAMPLED_PC] == pc && registers[PM_SAMPLED_SP] == sp;
        whole = is_back && try_copy(sweeper, thread, registers, &slices, sample);
    }
    uint64_t chain[KERNEL_DEPTH];
    if (whole && sample->stack_size > 0) {
        sample->form = PM_STACK_COPY;
        sample->regs = (const uint8_t *)registers;
        sample->stack = sweeper->stack;
        sample->kernel = (const uint8_t *)chain;
        sample->kernel_depth = read_kernel_chain(sweeper, thread, chain);
        if (sample->kernel_depth > 0 && read_schedule(sweeper, thread).slices != slices) {
            sample->kernel_depth = 0;
        }
        thread->same_waits = slices == thread->seen.slices;
    } else {
        sample->stack_size = 0;
        sample->truncated = true;
    }
    pm_wait_ledger_begin(sweeper->ledger, &sighting, thread->seen.totals);
}

static void look_at(pm_proc_sweeper *sweeper, swept_thread *thread, uint64_t most_delay) {
    uint64_t time = pm_system_now();
    schedule before = thread->seen;
    thread->seen = read_schedule(sweeper, thread);
    uint64_t delay =
        MAX(thread->seen.totals.runnable, before.totals.runnable) - before.totals.runnable;
    if (delay > 0 && most_delay > 0) {
        pm_wait_ledger_add_delay(sweeper->ledger, thread->pid, thread->tid, time,
                                 MIN(delay, most_delay));
    }
    bool has_run = thread->seen.slices != before.slices || before.slices == 0;
    unsigned same_waits = has_run ? 0 : thread->same_waits;
    thread->same_waits = 0;
    // One that has just blocked may well be waiting for a CPU again. An idle one is not asked.
    uint64_t registers[PM_SAMPLED_COUNT] = {0};
    thread_view view = same_waits > 1 ? THREAD_BLOCKED : read_registers(sweeper, thread, registers);
    if (view == THREAD_ACTIVE) {
        return;
    }
    pm_record sighting = {.kind = PM_RECORD_SAMPLE,
                          .pid = thread->pid,
                          .tid = thread->tid,
                          .time = time,
                          .sample.labels.state = PM_THREAD_BLOCKED};
    if (same_waits > 0) {
        thread->same_waits = 2;
        pm_wait_ledger_extend(sweeper->ledger, thread->tid, time, false);
    } else if (view == THREAD_HIDDEN) {
        thread->same_waits = 1;
        pm_wait_ledger_begin(sweeper->ledger, &sighting, thread->seen.totals);
    } else {
        book_blocked(sweeper, thread, registers, sighting);
    }
}

// The kernel reports no threads of a process that is not watched.
static void announce(pm_proc_sweeper *sweeper, const swept_thread *thread, pm_record_kind kind) {
    pm_record record = {
        .kind = kind, .pid = thread->pid, .tid = thread->tid, .time = sweeper->since};
    if (kind == PM_RECORD_COMM) {
        char *name = read_text(sweeper, thread, "comm");
        record.comm.name = name != NULL ? g_strchomp(name) : "";
    }
    pm_wait_ledger_precede(sweeper->ledger, &record);
    pm_outbox_put_copy(sweeper->outbox, &record);
}

void pm_proc_sweeper_begin(pm_proc_sweeper *sweeper, uint64_t since) {
    sweeper->since = since;
    GHashTableIter each;
    g_hash_table_iter_init(&each, sweeper->threads);
    for (void *value = NULL; g_hash_table_iter_next(&each, NULL, &value);) {
        const swept_thread *thread = value;
        if (thread->sweep != sweeper->sweep) {
            if (thread->is_unwatched) {
                announce(sweeper, thread, PM_RECORD_EXIT);
            }
            g_hash_table_iter_remove(&each);
        }
    }
    sweeper->sweep++;
}

void pm_proc_sweeper_sweep(pm_proc_sweeper *sweeper, pm_member *member, uint64_t weight) {
    pm_process process = {.pid = member->pid, .directory = pm_member_directory(member)};
    sweeper->directory = process.directory;
    g_autoptr(GArray) tids = pm_process_threads(&process);
    for (guint i = 0; i < tids->len; i++) {
        uint32_t tid = (uint32_t)g_array_index(tids, pid_t, i);
        swept_thread *thread = g_hash_table_lookup(sweeper->threads, GUINT_TO_POINTER(tid));
        bool is_new = thread == NULL;
        if (is_new) {
            thread = g_new(swept_thread, 1);
            *thread = (swept_thread){
                .pid = (uint32_t)member->pid, .tid = tid, .is_unwatched = !member->is_watched};
            g_hash_table_insert(sweeper->threads, GUINT_TO_POINTER(tid), thread);
        }
        if (is_new && thread->is_unwatched) {
            announce(sweeper, thread, PM_RECORD_COMM);
        }
        thread->sweep = sweeper->sweep;
        // A thread's earlier delay counts only if it started during the recording.
        uint64_t first_delay = member->was_swept ? weight : 0;
        look_at(sweeper, thread, is_new ? first_delay : UINT64_MAX);
    }
    g_clear_pointer(&sweeper->mappings, g_array_unref);
}

bool pm_proc_sweeper_take_refusal(pm_proc_sweeper *sweeper) {
    bool refused = sweeper->refused;
    sweeper->refused = false;
    return refused;
}
