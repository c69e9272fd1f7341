#include "jit/map_code.h"

struct pm_named_codes {
    pm_jit *jit;
    pm_name_parser *parser;
    GHashTable *links; // the text of one method in a `->` chain, to its pm_method
    GString *text;
    GArray *frames;
    bool from_hotspot;
};

pm_named_codes *pm_named_codes_new(pm_jit *jit) {
    pm_named_codes *codes = g_new0(pm_named_codes, 1);
    codes->jit = jit;
    codes->parser = pm_name_parser_new();
    codes->links = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    codes->text = g_string_new(NULL);
    codes->frames = g_array_new(FALSE, FALSE, sizeof(pm_java_frame));
    return codes;
}

void pm_named_codes_free(pm_named_codes *codes) {
    if (codes == NULL) {
        return;
    }
    pm_name_parser_free(codes->parser);
    g_hash_table_unref(codes->links);
    g_string_free(codes->text, TRUE);
    g_array_unref(codes->frames);
    g_free(codes);
}

void pm_named_codes_survey(pm_named_codes *codes, pm_cursor bytes) {
    static const char *const signs[] = {"flush_icache", " Interpreter", "call_stub",
                                        "StubRoutines"};
    size_t size = pm_cursor_left(&bytes);
    for (size_t i = 0; !codes->from_hotspot && size > 0 && i < G_N_ELEMENTS(signs); i++) {
        codes->from_hotspot = memmem(bytes.at, size, signs[i], strlen(signs[i])) != NULL;
    }
}

static const pm_method *add_method(const pm_named_codes *codes, const pm_name_frame *frame) {
    return pm_jit_add_method(codes->jit, frame->name, frame->signature, frame->file);
}

static void add_frame(pm_named_codes *codes, const pm_method *method) {
    pm_java_frame frame = {method, 0};
    g_array_append_val(codes->frames, frame);
}

// Null unless `text` is exactly one method.
static const pm_method *find_link(pm_named_codes *codes, const char *text) {
    const pm_method *method = g_hash_table_lookup(codes->links, text);
    if (method != NULL) {
        return method;
    }
    pm_name name = pm_name_parse(codes->parser, text, strlen(text));
    if (name.kind == PM_CODE_METHOD && name.count == 1) {
        method = add_method(codes, name.frames);
        g_hash_table_insert(codes->links, g_strdup(text), (gpointer)method);
    }
    return method;
}

// An `unfoldall` map names a few thousand methods a million times, so each is parsed only once.
static bool read_known_links(pm_named_codes *codes, pm_cursor name) {
    if (memmem(name.at, pm_cursor_left(&name), "->", 2) == NULL) {
        return false;
    }
    g_string_truncate(codes->text, 0);
    g_string_append_len(codes->text, (const char *)name.at, (gssize)pm_cursor_left(&name));
    for (char *link = codes->text->str; link != NULL;) {
        char *arrow = strstr(link, "->");
        if (arrow != NULL) {
            *arrow = '\0';
        }
        const pm_method *method = find_link(codes, link);
        if (method == NULL || codes->frames->len == PM_NAME_MAX_FRAMES) {
            g_array_set_size(codes->frames, 0);
            return false;
        }
        add_frame(codes, method);
        link = arrow != NULL ? arrow + 2 : NULL;
    }
    return true;
}

pm_named_code pm_named_codes_parse(pm_named_codes *codes, pm_cursor name) {
    g_array_set_size(codes->frames, 0);
    if (!read_known_links(codes, name)) {
        pm_name parsed = pm_name_parse(codes->parser, (const char *)name.at, pm_cursor_left(&name));
        if (parsed.kind != PM_CODE_METHOD) {
            bool unknown = parsed.kind == PM_CODE_STUB && !codes->from_hotspot;
            return (pm_named_code){.kind = unknown ? PM_CODE_OTHER : parsed.kind,
                                   .name = parsed.frames[0].name};
        }
        for (size_t i = 0; i < parsed.count; i++) {
            add_frame(codes, add_method(codes, &parsed.frames[i]));
        }
    }
    return (pm_named_code){.kind = PM_CODE_METHOD,
                           .frames = &g_array_index(codes->frames, pm_java_frame, 0),
                           .depth = codes->frames->len};
}

static unsigned hash_frames(const pm_named_code *named) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < named->depth; i++) {
        hash = (hash + (uintptr_t)named->frames[i].method) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return (unsigned)(hash >> 32);
}

pm_code *pm_named_codes_add(pm_named_codes *codes, const pm_named_code *named, uint64_t start,
                            uint64_t size, uint64_t time) {
    if (size == 0 || size > UINT32_MAX || size > UINT64_MAX - start) {
        return NULL;
    }
    pm_code code = {
        .start = start, .size = (uint32_t)size, .kind = named->kind, .name = named->name};
    // Codes of one method at one place count as the same, unless their names differ.
    char chain[sizeof "ffffffff"];
    if (named->depth > 1) {
        g_snprintf(chain, sizeof chain, "%x", hash_frames(named));
        code.name = chain;
    }
    return pm_jit_add_code(codes->jit, &code, named->depth > 0 ? named->frames[0].method : NULL,
                           time);
}
