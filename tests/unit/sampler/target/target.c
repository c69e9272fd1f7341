// A process to sample. It obeys lines of "VERB NUMBER", and answers each with "done LINE_NUMBER".
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile long sink;

static long cpu_microseconds(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

static void spin(long microseconds) {
    for (long end = cpu_microseconds() + microseconds; cpu_microseconds() < end;) {
        for (int i = 0; i < 50000; i++) {
            sink = sink + 1;
        }
    }
}

__attribute__((noinline)) void probed(void) {
    syscall(SYS_getppid);
    sink = sink + 1;
}

static void fault(long count) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long i = 0; i < count; i++) {
        *(volatile char *)memory = 1;
        madvise(memory, page, MADV_DONTNEED);
    }
    munmap(memory, page);
}

// Spins below a text, and between the two lie 400 KiB of which 128 cannot be read. The
// first 64 can.
static void *spin_below_hole(void *microseconds) {
    enum { SIZE = 400 << 10, HOLE = 128 << 10, LARGEST_PAGE = 64 << 10 };
    char *space = alloca(SIZE);
    memset(space, 1, SIZE);
    snprintf(space + SIZE - 64, 64, "above the hole");
    char *hole = space + LARGEST_PAGE + LARGEST_PAGE - (size_t)space % LARGEST_PAGE;
    mprotect(hole, HOLE, PROT_NONE);
    spin(*(long *)microseconds);
    mprotect(hole, HOLE, PROT_READ | PROT_WRITE);
    return NULL;
}

static void *spin_briefly(void *microseconds) {
    spin(*(long *)microseconds);
    return NULL;
}

static void *idle(void *unused) {
    pthread_setname_np(pthread_self(), "idle");
    while (pause() != 0) {
    }
    return unused;
}

static void run_thread(void *(*job)(void *), long argument) {
    pthread_t thread;
    pthread_create(&thread, NULL, job, &argument);
    pthread_join(thread, NULL);
}

// Loads NUMBER.so from the working directory, in the place of the last one.
static void *load_library(void *number) {
    static void *library;
    if (library != NULL) {
        dlclose(library);
    }
    char path[32];
    snprintf(path, sizeof path, "./%ld.so", *(long *)number);
    library = dlopen(path, RTLD_NOW);
    return NULL;
}

// The child runs this program again, and spins.
static void *run_child(void *microseconds) {
    char text[32];
    snprintf(text, sizeof text, "%ld", *(long *)microseconds);
    pid_t child = fork();
    if (child == 0) {
        execl("/proc/self/exe", "child", text, NULL);
        _exit(1);
    }
    waitpid(child, NULL, 0);
    return NULL;
}

static void repeat(const char *verb, long count) {
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        if (strcmp(verb, "call") == 0) {
            probed();
        } else if (strcmp(verb, "brief") == 0) {
            run_thread(spin_briefly, 1000);
        } else {
            pthread_create(&thread, NULL, idle, NULL);
        }
    }
}

static void obey(const char *verb, long number) {
    if (strcmp(verb, "spin") == 0) {
        spin(number * 1000);
    } else if (strcmp(verb, "hole") == 0) {
        run_thread(spin_below_hole, number * 1000);
    } else if (strcmp(verb, "fault") == 0) {
        fault(number);
    } else if (strcmp(verb, "load") == 0) {
        run_thread(load_library, number);
    } else if (strcmp(verb, "child") == 0) {
        run_thread(run_child, number * 1000);
    } else {
        repeat(verb, number);
    }
}

static void *serve(void *unused) {
    char line[64];
    for (int count = 1; fgets(line, sizeof line, stdin) != NULL; count++) {
        char *space = strchr(line, ' ');
        *space = '\0';
        obey(line, strtol(space + 1, NULL, 10));
        printf("done %d\n", count);
        fflush(stdout);
    }
    return unused;
}

// As in a JVM, the main thread only waits.
int main(int count, char **words) {
    if (count > 1) {
        spin(strtol(words[1], NULL, 10));
    } else {
        run_thread(serve, 0);
    }
    return 0;
}
