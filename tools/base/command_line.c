#include "base/command_line.h"

#include <stdbool.h>

#define HIDDEN "***"
#define SECRET_NAME "(?:pass|pwd|secret|token|key|credential|auth|cookie|signature\\b)[\\w.-]{0,64}"
#define SECRET_OPTION "--?[\\w.-]{0,64}" SECRET_NAME
// NAME=, a header's NAME: and JSON's "NAME":. A bare colon is also that of a class path.
#define ASSIGNMENT SECRET_NAME "(?:=|:\\s|[\"']:)|authorization:"
// The second is Oracle's jdbc:oracle:thin:USER/PASSWORD@HOST.
#define USER_INFO "(?:://\\K[^/\\s]+|jdbc:oracle:\\w+:\\K[^@\\s]+)(?=@)"

static GRegex *compile(const char *pattern) {
    return g_regex_new(pattern, G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_DOTALL, 0, NULL);
}

// Takes over `word`. One that is too much for the pattern is hidden whole.
static char *hide(const GRegex *pattern, char *word) {
    char *shown = g_regex_replace_literal(pattern, word, -1, 0, HIDDEN, 0, NULL);
    g_free(word);
    return shown != NULL ? shown : g_strdup(HIDDEN);
}

char *pm_command_line_show(char *const *words) {
    g_autoptr(GRegex) option = compile("^" SECRET_OPTION "$");
    // An option and its value are in one word in a shell's script.
    g_autoptr(GRegex) value = compile("(?:" ASSIGNMENT "|(?:^|\\s)" SECRET_OPTION "\\s)\\K.+");
    g_autoptr(GRegex) user_info = compile(USER_INFO);
    GString *text = g_string_new(NULL);
    bool is_secret = false;
    for (char *const *word = words; *word != NULL; word++) {
        g_autofree char *shown =
            is_secret ? g_strdup(HIDDEN) : hide(value, hide(user_info, g_strdup(*word)));
        g_string_append_printf(text, "%s%s", word > words ? " " : "", shown);
        is_secret = g_regex_match(option, *word, 0, NULL);
    }
    return g_string_free(text, FALSE);
}
