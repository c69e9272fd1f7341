// Included before every source of the agent, so that it loads under glibc 2.17 wherever it was
// built. These functions got a new version when they moved from libpthread and libdl into libc.
// The old version is the same code, and every JVM has those two libraries loaded.
#pragma once

#include <features.h>

#if defined(__GLIBC__) && defined(__x86_64__)
#define PM_OLDEST_GLIBC "GLIBC_2.2.5"
#elif defined(__GLIBC__) && defined(__aarch64__)
#define PM_OLDEST_GLIBC "GLIBC_2.17"
#endif

#ifdef PM_OLDEST_GLIBC
#define PM_PIN(name) __asm__(".symver " #name "," #name "@" PM_OLDEST_GLIBC)
PM_PIN(dladdr);
PM_PIN(dlclose);
PM_PIN(dlopen);
PM_PIN(dlsym);
PM_PIN(pthread_attr_setstacksize);
PM_PIN(pthread_create);
PM_PIN(pthread_detach);
PM_PIN(pthread_getspecific);
PM_PIN(pthread_join);
PM_PIN(pthread_key_create);
PM_PIN(pthread_key_delete);
PM_PIN(pthread_mutex_trylock);
PM_PIN(pthread_once);
PM_PIN(pthread_setspecific);
PM_PIN(pthread_sigmask);
#endif
