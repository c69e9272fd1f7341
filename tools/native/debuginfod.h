// Downloads from the servers in DEBUGINFOD_URLS. Without that variable nothing is loaded or sent.
#pragma once

#include "base/build_id.h"

#include <glib.h>

G_BEGIN_DECLS

typedef enum { PM_DEBUGINFOD_BINARY, PM_DEBUGINFOD_DEBUG_FILE } pm_debuginfod_file;

// The file's path in debuginfod's cache, or null. Free it with g_free.
char *pm_debuginfod_fetch(const pm_build_id *id, pm_debuginfod_file file);

G_END_DECLS
