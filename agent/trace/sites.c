#include "sites.h"

#include "keys.h"
#include "perfmap/utf8.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pm_keys numbers;
static uint32_t count;
pm_trace_site *_Atomic pm_trace_sites[PM_TRACE_MAX_SITES];

static void add_name(pm_buffer *names, pm_class_text name, bool dotted) {
    size_t start = names->size;
    pm_buffer_add(names, name.at, name.size);
    if (names->size > start) {
        names->size = start + pm_utf8_from_modified((char *)names->bytes + start, name.size);
    }
    for (size_t i = start; dotted && i < names->size; i++) {
        names->bytes[i] = names->bytes[i] == '/' ? '.' : names->bytes[i];
    }
    pm_buffer_add_string(names, "");
}

static uint32_t add_site(const pm_buffer *names) {
    pm_trace_site *site = calloc(1, sizeof *site + names->size);
    if (site == NULL) {
        return 0;
    }
    const char *class_name = memcpy(site + 1, names->bytes, names->size);
    const char *name = class_name + strlen(class_name) + 1;
    site->method = (pm_probe_method){class_name, name, name + strlen(name) + 1};
    site->number = ++count;
    pm_trace_sites[count] = site;
    return count;
}

static uint32_t number_for(const pm_buffer *names) {
    uint32_t *number = count + 1 < PM_TRACE_MAX_SITES
                           ? pm_keys_add(&numbers, names->bytes, names->size)
                           : pm_keys_find(&numbers, names->bytes, names->size);
    if (number != NULL && *number == 0 && count + 1 < PM_TRACE_MAX_SITES) {
        *number = add_site(names);
    }
    return number != NULL ? *number : 0;
}

pm_trace_site *pm_trace_site_for(const pm_class_method *method) {
    pm_buffer names = {0};
    add_name(&names, method->class_name, true);
    add_name(&names, method->name, false);
    add_name(&names, method->descriptor, false);
    pthread_mutex_lock(&lock);
    uint32_t number = names.failed ? 0 : number_for(&names);
    pthread_mutex_unlock(&lock);
    pm_buffer_free(&names);
    return pm_trace_site_at(number);
}
