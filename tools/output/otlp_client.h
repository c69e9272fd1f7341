// The client of a collector that takes OTLP over HTTP, as a URL and the OTEL_EXPORTER_OTLP_*
// variables describe it. No text that comes from here holds a header's value, or more of the URL
// than its host.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

G_BEGIN_DECLS

typedef struct pm_otlp_client pm_otlp_client;

typedef enum { PM_POST_ACCEPTED, PM_POST_TRY_AGAIN, PM_POST_REFUSED } pm_post_outcome;

typedef struct {
    pm_post_outcome outcome;
    int64_t retry_after; // microseconds, where the collector names a time; else 0
    char *problem;       // a phrase, which the caller frees; null when accepted
} pm_post_result;

// Connects to nothing.
pm_otlp_client *pm_otlp_client_new(const char *url, GError **error);
void pm_otlp_client_free(pm_otlp_client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_otlp_client, pm_otlp_client_free)

// Any thread may call these.
const char *pm_otlp_client_name(const pm_otlp_client *client);
// For one request, in microseconds.
int64_t pm_otlp_client_timeout(const pm_otlp_client *client);
// What is posted for a request: compressed, unless the user said otherwise.
GBytes *pm_otlp_client_body(const pm_otlp_client *client, GBytes *request);
// Makes the current and all later posts fail, within a second.
void pm_otlp_client_cancel(pm_otlp_client *client);

// Waits for the answer. For one thread at a time, which blocks SIGPIPE.
pm_post_result pm_otlp_client_post(pm_otlp_client *client, GBytes *body);

G_END_DECLS
