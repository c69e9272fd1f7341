#include "base/text.h"

char *pm_text_printable(const char *text) {
    char *valid = g_utf8_make_valid(text, -1);
    char *out = valid;
    for (const char *in = valid; *in != '\0';) {
        const char *next = g_utf8_next_char(in);
        if (!g_ascii_isprint(*in) && g_unichar_iscntrl(g_utf8_get_char(in))) {
            *out++ = '?';
            in = next;
        }
        while (in < next) {
            *out++ = *in++;
        }
    }
    *out = '\0';
    return valid;
}
