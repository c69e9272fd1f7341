#include "jvm/command.h"

#include "base/error.h"
#include "jvm/library.h"

#define OPTIONS_VARIABLE "JAVA_TOOL_OPTIONS"

// HotSpot splits the variable at white space, except between quotes.
static void append_quoted(GString *text, const char *word) {
    for (const char *at = word; *at != '\0'; at++) {
        if (g_ascii_isspace(*at) || *at == '\'') {
            g_string_append_printf(text, "\"%c\"", *at);
        } else if (*at == '"') {
            g_string_append(text, "'\"'");
        } else {
            g_string_append_c(text, *at);
        }
    }
}

static GStrv make_environment(const char *agent_options, GError **error) {
    g_autofree char *library = pm_library_find(error);
    if (library == NULL) {
        return NULL;
    }
    if (strchr(library, '=') != NULL) {
        pm_fail(error, "%s: a JVM cannot load an agent whose path holds '='; move it", library);
        return NULL;
    }
    const char *existing = g_getenv(OPTIONS_VARIABLE);
    g_autoptr(GString) value = g_string_new(existing);
    g_string_append(value, existing != NULL ? " -agentpath:" : "-agentpath:");
    append_quoted(value, library);
    if (agent_options != NULL) {
        g_string_append_c(value, '=');
        append_quoted(value, agent_options);
    }
    return g_environ_setenv(g_get_environ(), OPTIONS_VARIABLE, value->str, TRUE);
}

pm_command *pm_command_new(char *const *argv, const char *agent_options, GError **error) {
    g_auto(GStrv) environment = make_environment(agent_options, error);
    return environment != NULL ? pm_command_hold(argv, environment, error) : NULL;
}
