#include "profile/filter.h"

#include "profile/labels.h"

enum { INCLUDED = 1 << 0, EXCLUDED = 1 << 1 };

// With `anchors_end` false, a final `$` is literal.
static GRegex *compile(const char *pattern, bool anchors_end) {
    g_autofree char *valid = g_utf8_make_valid(pattern, -1);
    g_autoptr(GString) text = g_string_new(valid);
    bool at_start = g_str_has_prefix(text->str, "^");
    g_string_erase(text, 0, at_start ? 1 : 0);
    bool at_end = anchors_end && g_str_has_suffix(text->str, "$");
    g_string_truncate(text, text->len - (at_end ? 1 : 0));
    g_auto(GStrv) pieces = g_strsplit(text->str, "*", -1);
    g_autoptr(GString) regex = g_string_new("^");
    for (char **piece = pieces; *piece != NULL; piece++) {
        g_autofree char *literal = g_regex_escape_string(*piece, -1);
        // The first place that fits is the best, so the groups are atomic and never go back.
        g_string_append_printf(regex, "(?>%s%s%s)", at_start && piece == pieces ? "" : ".*?",
                               literal, at_end && piece[1] == NULL ? "$" : "");
    }
    return g_regex_new(regex->str, G_REGEX_OPTIMIZE, 0, NULL);
}

static bool matches(const GRegex *pattern, const pm_profile *profile, const pm_frame *frame,
                    unsigned style, GString *text) {
    g_string_assign(text, pm_profile_string(profile, frame->name));
    if (g_regex_match(pattern, text->str, 0, NULL)) {
        return true;
    }
    if ((style & PM_BY_LINE) && frame->line != 0) {
        g_string_append_printf(text, ":%u", frame->line);
    }
    g_string_append(text, pm_mark_text(pm_frame_mark(frame, style | PM_BY_INLINING)));
    return g_regex_match(pattern, text->str, 0, NULL);
}

// Adds `flag` to the flags of each frame that matches. Returns whether any does.
static bool flag_matches(const pm_profile *profile, const char *pattern, bool anchors_end,
                         unsigned style, uint8_t flag, uint8_t *flags) {
    g_autoptr(GRegex) regex = compile(pattern, anchors_end);
    g_autoptr(GString) text = g_string_new(NULL);
    bool found = false;
    for (guint id = 0; regex != NULL && id < profile->frames->len; id++) {
        if (matches(regex, profile, &g_array_index(profile->frames, pm_frame, id), style, text)) {
            flags[id] |= flag;
            found = true;
        }
    }
    return found;
}

static void flag_frames(pm_profile *profile, const char *const *patterns, unsigned style,
                        uint8_t flag, uint8_t *flags) {
    const char *option = flag == INCLUDED ? "include" : "exclude";
    for (; patterns && *patterns; patterns++) {
        pm_profile_describe(profile, PM_TOPIC_FILTER, "--%s %s", option, *patterns);
        bool found = flag_matches(profile, *patterns, true, style, flag, flags);
        if (!found && g_str_has_suffix(*patterns, "$")) {
            found = flag_matches(profile, *patterns, false, style, flag, flags);
        }
        if (!found) {
            pm_profile_note(profile,
                            "No frame matches --%s '%s'. A pattern is plain text with *, not a "
                            "regular expression; repeat the option to give several.",
                            option, *patterns);
        }
    }
}

void pm_profile_filter(pm_profile *profile, const char *const *include, const char *const *exclude,
                       unsigned style) {
    if (!include && !exclude) {
        return;
    }
    g_autofree uint8_t *of_frame = g_new0(uint8_t, profile->frames->len + 1);
    flag_frames(profile, include, style, INCLUDED, of_frame);
    flag_frames(profile, exclude, style, EXCLUDED, of_frame);

    g_autofree uint8_t *of_node = g_new(uint8_t, profile->nodes->len);
    of_node[PM_ROOT] = include ? 0 : INCLUDED;
    for (guint id = 1; id < profile->nodes->len; id++) {
        pm_node node = g_array_index(profile->nodes, pm_node, id);
        of_node[id] = of_node[node.parent] | of_frame[node.frame];
    }
    guint kept = 0;
    uint64_t removed = 0;
    uint64_t all = 0;
    for (guint i = 0; i < profile->counts->len; i++) {
        pm_count count = g_array_index(profile->counts, pm_count, i);
        all += count.samples;
        if (of_node[count.node] == INCLUDED) {
            g_array_index(profile->counts, pm_count, kept++) = count;
        } else {
            removed += count.samples;
        }
    }
    g_array_set_size(profile->counts, kept);
    pm_profile_assess(profile);
    if (removed > 0) {
        pm_profile_note(profile,
                        "The frame filter left out %" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT
                        " samples.",
                        removed, all);
    }
}
