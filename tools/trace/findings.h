// What a trace tells its user about the methods: these add to the tracer's notes.
#pragma once

#include "trace/tracer.h"

G_BEGIN_DECLS

// Tells what the running JVMs of `links` trace. Fails when that is nothing, and no class to come
// could match.
bool pm_findings_check_start(pm_tracer *tracer, pm_agent_link *const *links, size_t count,
                             GError **error);
// Tells what was not traced, once all links have ended. Fails when nothing was.
bool pm_findings_check_end(pm_tracer *tracer, GError **error);
// Returns the table, to be freed, and tells what it leaves out.
char *pm_findings_summarise(pm_tracer *tracer);

G_END_DECLS
