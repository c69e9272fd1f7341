// libcurl brings in some thirty other libraries, which take longer to load than a small recording
// takes to resolve. So it is loaded only when something is to be pushed.
#pragma once

#include <curl/curl.h>
#include <glib.h>
#include <stdbool.h>

typedef struct {
    CURL *(*init)(void);
    void (*cleanup)(CURL *handle);
    CURLcode (*set)(CURL *handle, CURLoption option, ...);
    CURLcode (*get)(CURL *handle, CURLINFO info, ...);
    CURLcode (*perform)(CURL *handle);
    const char *(*describe)(CURLcode code);
    struct curl_slist *(*append)(struct curl_slist *list, const char *text);
    void (*free_list)(struct curl_slist *list);
} pm_libcurl;

// The library stays loaded.
bool pm_libcurl_load(pm_libcurl *curl, GError **error);
