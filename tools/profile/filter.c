#include "profile/filter.h"

#include "profile/labels.h"

enum { INCLUDED = 1 << 0, EXCLUDED = 1 << 1 };

static GPatternSpec *compile(const char *pattern) {
    g_autoptr(GString) glob = g_string_new(pattern);
    if (g_str_has_prefix(glob->str, "^")) {
        g_string_erase(glob, 0, 1);
    } else {
        g_string_prepend_c(glob, '*');
    }
    if (g_str_has_suffix(glob->str, "$")) {
        g_string_truncate(glob, glob->len - 1);
    } else {
        g_string_append_c(glob, '*');
    }
    return g_pattern_spec_new(glob->str);
}

static bool matches(GPatternSpec *pattern, const pm_profile *profile, const pm_frame *frame,
                    unsigned style, GString *text) {
    g_string_assign(text, pm_profile_string(profile, frame->name));
    if (g_pattern_spec_match_string(pattern, text->str)) {
        return true;
    }
    if ((style & PM_BY_LINE) && frame->line != 0) {
        g_string_append_printf(text, ":%u", frame->line);
    }
    g_string_append(text, pm_mark_text(pm_frame_mark(frame, style | PM_BY_INLINING)));
    return g_pattern_spec_match_string(pattern, text->str);
}

// Adds `flag` to the flags of each frame that matches one of the patterns.
static void flag_frames(pm_profile *profile, const char *const *patterns, unsigned style,
                        uint8_t flag, uint8_t *flags) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (; patterns && *patterns; patterns++) {
        g_autoptr(GPatternSpec) pattern = compile(*patterns);
        const char *option = flag == INCLUDED ? "include" : "exclude";
        pm_profile_describe(profile, PM_TOPIC_FILTER, "--%s %s", option, *patterns);
        bool found = false;
        for (guint id = 0; id < profile->frames->len; id++) {
            if (matches(pattern, profile, &g_array_index(profile->frames, pm_frame, id), style,
                        text)) {
                flags[id] |= flag;
                found = true;
            }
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
