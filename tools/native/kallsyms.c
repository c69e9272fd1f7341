#include "native/kallsyms.h"

#include "base/error.h"
#include "base/lines.h"

#include <fcntl.h>
#include <unistd.h>

enum { USUAL_LINE_SIZE = 40, PAGE_BYTES = 4096 };

static const char id_prefix[] = "# build-id ";

// Ends the text at `end`, which is a blank, a line's ending or the terminator of the whole.
static const char *terminate(pm_kallsyms *kallsyms, const uint8_t *start, const uint8_t *end) {
    kallsyms->text->str[(const char *)end - kallsyms->text->str] = '\0';
    return (const char *)start;
}

static void note_landmark(pm_kallsyms *kallsyms, const char *name, uint64_t address) {
    if (strcmp(name, "_text") == 0) {
        kallsyms->text_start = address;
    } else if (strcmp(name, "_stext") == 0) {
        kallsyms->first_code = address;
    } else if (strcmp(name, "_etext") == 0) {
        kallsyms->code_end = address;
    } else if (strcmp(name, "_edata") == 0) {
        kallsyms->data_end = address;
    }
}

// The linker script puts symbols around each group of functions, with the type of code.
static bool is_marker(const char *name, size_t size) {
    static const char *const whole[] = {"_text", "_stext", "_etext", "_sinittext", "_einittext"};
    for (size_t i = 0; name[1] != '_' && i < G_N_ELEMENTS(whole); i++) {
        if (strcmp(name, whole[i]) == 0) {
            return true;
        }
    }
    return (name[size - 1] == 't' && g_str_has_suffix(name, "_text_start")) ||
           (name[size - 1] == 'd' && g_str_has_suffix(name, "_text_end"));
}

static void add_to_module(pm_kallsyms *kallsyms, pm_cursor tag, pm_symbol symbol) {
    if (pm_cursor_u8(&tag) != '[' || pm_cursor_left(&tag) == 0 || tag.end[-1] != ']') {
        return;
    }
    g_autofree char *name = g_strndup((const char *)tag.at, pm_cursor_left(&tag) - 1);
    pm_symbols *symbols = g_hash_table_lookup(kallsyms->modules, name);
    if (symbols == NULL) {
        symbols = pm_symbols_new();
        g_hash_table_insert(kallsyms->modules, g_steal_pointer(&name), symbols);
    }
    pm_symbols_add(symbols, symbol);
}

static void parse_line(pm_kallsyms *kallsyms, pm_cursor line) {
    pm_symbol symbol = {.start = pm_cursor_hex_field(&line), .size = UINT32_MAX};
    uint8_t type = pm_cursor_u8(&line);
    if (!pm_cursor_skip_blanks(&line)) {
        return;
    }
    const uint8_t *name = line.at;
    while (pm_cursor_left(&line) > 0 && *line.at > ' ') {
        line.at++;
    }
    const uint8_t *name_end = line.at;
    if (name_end == name || (!pm_cursor_skip_blanks(&line) && line.at < line.end)) {
        return;
    }
    kallsyms->lines++;
    kallsyms->readable |= symbol.start != 0;
    symbol.name = terminate(kallsyms, name, name_end);
    symbol.rank = g_ascii_isupper(type) ? PM_RANK_EXPORTED : PM_RANK_LOCAL;
    bool code = (type | 0x20) == 't' || (type | 0x20) == 'w';
    if (name[0] == '$') { // Arm's marks for code and data
        return;
    }
    if (pm_cursor_left(&line) > 0) {
        if (code) {
            add_to_module(kallsyms, line, symbol);
        }
        return;
    }
    if (name[0] == '_' && name[1] != '_') {
        note_landmark(kallsyms, symbol.name, symbol.start);
    }
    code &= name[0] != '_' || !is_marker(symbol.name, (size_t)(name_end - name));
    symbol.name = code ? symbol.name : NULL;
    pm_symbols_add(kallsyms->kernel, symbol);
}

// Nothing says where a module's last function ends, but the module owns that page.
static void finish_module(G_GNUC_UNUSED gpointer name, gpointer symbols,
                          G_GNUC_UNUSED gpointer data) {
    pm_symbols_add(symbols,
                   (pm_symbol){.start = (pm_symbols_highest(symbols) | (PAGE_BYTES - 1)) + 1});
    pm_symbols_sort(symbols);
}

pm_kallsyms *pm_kallsyms_parse(GString *text) {
    pm_kallsyms *kallsyms = g_new0(pm_kallsyms, 1);
    kallsyms->text = text;
    kallsyms->kernel = pm_symbols_new();
    kallsyms->modules =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)pm_symbols_free);
    pm_symbols_reserve(kallsyms->kernel, text->len / USUAL_LINE_SIZE);

    pm_cursor cursor = pm_cursor_of(text->str, text->len);
    pm_cursor_skip_bom(&cursor);
    if (g_str_has_prefix((const char *)cursor.at, id_prefix)) {
        pm_cursor line = pm_cursor_line(&cursor);
        pm_cursor_take(&line, strlen(id_prefix));
        kallsyms->build_id = line.failed ? NULL : terminate(kallsyms, line.at, line.end);
    }
    while (pm_cursor_left(&cursor) > 0) {
        parse_line(kallsyms, pm_cursor_line(&cursor));
    }
    pm_symbols_sort(kallsyms->kernel);
    g_hash_table_foreach(kallsyms->modules, finish_module, NULL);
    return kallsyms;
}

pm_kallsyms *pm_kallsyms_read(const char *path, GError **error) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        pm_fail_errno(error, "%s", path);
        return NULL;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    bool whole = pm_read_rest(fd, -1, text, PM_KALLSYMS_MAX_SIZE, path, error);
    close(fd);
    if (!whole) {
        return NULL;
    }
    pm_kallsyms *kallsyms = pm_kallsyms_parse(g_steal_pointer(&text));
    if (kallsyms->readable) {
        return kallsyms;
    }
    pm_fail(error,
            kallsyms->lines == 0
                ? "%s has no lines of the form ADDRESS TYPE NAME"
                : "%s hides its addresses; read it as root, with kernel.kptr_restrict below 2",
            path);
    pm_kallsyms_free(kallsyms);
    return NULL;
}

void pm_kallsyms_free(pm_kallsyms *kallsyms) {
    if (kallsyms == NULL) {
        return;
    }
    pm_symbols_free(kallsyms->kernel);
    g_hash_table_unref(kallsyms->modules);
    g_string_free(kallsyms->text, TRUE);
    g_free(kallsyms);
}

bool pm_kallsyms_write(const pm_kallsyms *kallsyms, const char *build_id, const char *path,
                       GError **error) {
    g_autoptr(GString) copy = g_string_new(NULL);
    if (kallsyms->build_id == NULL && build_id[0] != '\0') {
        g_string_printf(copy, "%s%s\n", id_prefix, build_id);
    }
    g_string_append_len(copy, kallsyms->text->str, (gssize)kallsyms->text->len);
    // Parsing put a terminator after each name.
    for (char *at = copy->str; (at += strlen(at)) < copy->str + copy->len;) {
        *at = at[1] == '[' || pm_is_blank((uint8_t)at[1]) ? '\t' : '\n';
    }
    return g_file_set_contents_full(path, copy->str, (gssize)copy->len,
                                    G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}
