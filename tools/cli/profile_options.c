#include "cli/profile_options.h"

#include "base/duration.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "output/output.h"
#include "output/summary.h"
#include "profile/filter.h"
#include "resolve/input.h"

#include <string.h>
#include <sys/stat.h>

#define DEFAULT_TOP 30

struct pm_profile_options {
    // As typed. GOption would convert a "string" from the locale's character set, and refuse a
    // Java name in the C locale, so all text is taken as a "filename".
    char *output, *format_name, *event, *weight, *from, *to, *top;
    char *jit_dir, *symfs, *kallsyms;
    char **include, **exclude;
    gboolean threads, pids, lines, signatures, tiers, no_inline;

    const pm_format *format;
    unsigned rows;
    pm_resolve_options resolve;
};

pm_profile_options *pm_profile_options_new(GOptionContext *context) {
    pm_profile_options *self = g_new0(pm_profile_options, 1);
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionArg texts = G_OPTION_ARG_FILENAME_ARRAY;
    const GOptionArg flag = G_OPTION_ARG_NONE;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, text, &self->output, "Write the profile to FILE", "FILE"},
        {"format", 0, 0, text, &self->format_name,
         "folded, html, svg, text, pprof, jfr or otlp (default: from the extension of -o)",
         "FORMAT"},
        {"event", 0, 0, text, &self->event,
         "Show only this event (default: all, or in folded, svg and pprof the first)", "NAME"},
        {"weight", 0, 0, text, &self->weight,
         "Count samples or period (default: samples when all periods are equal)", "WEIGHT"},
        {"threads", 0, 0, flag, &self->threads, "Add a frame with each thread's name", NULL},
        {"pids", 0, 0, flag, &self->pids, "Keep processes apart by their PID", NULL},
        {"lines", 0, 0, flag, &self->lines, "Add source lines to Java frames", NULL},
        {"signatures", 0, 0, flag, &self->signatures, "Add parameter types to Java frames", NULL},
        {"tiers", 0, 0, flag, &self->tiers, "Keep interpreted, C1, C2 and inlined code apart",
         NULL},
        {"no-inline", 0, 0, flag, &self->no_inline, "Leave out inlined frames", NULL},
        {"include", 0, 0, texts, &self->include,
         "Keep only stacks with a frame that contains PATTERN (* is any text; repeatable)",
         "PATTERN"},
        {"exclude", 0, 0, texts, &self->exclude, "Leave out stacks with such a frame", "PATTERN"},
        {"from", 0, 0, text, &self->from, "Start this far into the recording", "SECONDS"},
        {"to", 0, 0, text, &self->to, "End this far into the recording", "SECONDS"},
        {"top", 0, 0, text, &self->top,
         "Rows in each part of a text table (default: " G_STRINGIFY(DEFAULT_TOP) "; 0 for all)",
         "N"},
        {"jit-dir", 0, 0, text, &self->jit_dir, "Find journals, maps and jitdumps in DIR", "DIR"},
        {"symfs", 0, 0, text, &self->symfs, "Find the recorded machine's binaries below DIR",
         "DIR"},
        {"kallsyms", 0, 0, text, &self->kallsyms, "Take kernel symbols from FILE", "FILE"},
        {0},
    };
    g_option_context_add_main_entries(context, entries, NULL);
    return self;
}

void pm_profile_options_free(pm_profile_options *options) {
    if (!options) {
        return;
    }
    char *texts[] = {options->output, options->format_name, options->event, options->weight,
                     options->from,   options->to,          options->top,   options->jit_dir,
                     options->symfs,  options->kallsyms};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_free(texts[i]);
    }
    g_strfreev(options->include);
    g_strfreev(options->exclude);
    g_free(options);
}

static bool choose_format(pm_profile_options *options, const char *default_format, GError **error) {
    if (!options->format_name && options->output) {
        options->format = pm_format_of_path(options->output);
    }
    if (!options->format) {
        options->format =
            pm_format_named(options->format_name ? options->format_name : default_format);
    }
    return options->format ||
           pm_fail_usage(error, "--format is folded, html, svg, text, pprof, jfr or otlp, not '%s'",
                         options->format_name);
}

static bool parse_weight(const char *text, pm_weight *weight, GError **error) {
    if (g_strcmp0(text, "samples") == 0) {
        *weight = PM_WEIGHT_SAMPLES;
    } else if (g_strcmp0(text, "period") == 0) {
        *weight = PM_WEIGHT_PERIOD;
    } else if (text) {
        return pm_fail_usage(error, "--weight is samples or period, not '%s'", text);
    }
    return true;
}

static bool parse_interval(pm_profile_options *options, GError **error) {
    pm_resolve_options *resolve = &options->resolve;
    if (!pm_duration_parse("--from", options->from, PM_DURATION_OFFSET, &resolve->from, error) ||
        !pm_duration_parse("--to", options->to, PM_DURATION_OFFSET, &resolve->to, error)) {
        return false;
    }
    if (options->to && resolve->to <= resolve->from) {
        return pm_fail_usage(error, "--to must be later than %s", options->from ? "--from" : "0");
    }
    return true;
}

static bool parse_rows(pm_profile_options *options, GError **error) {
    guint64 rows = DEFAULT_TOP;
    if (options->top && !g_ascii_string_to_unsigned(options->top, 10, 0, G_MAXINT, &rows, NULL)) {
        return pm_fail_usage(error, "--top needs a number of rows, not '%s'", options->top);
    }
    options->rows = (unsigned)rows;
    return true;
}

static bool check_patterns(const char *option, char *const *patterns, GError **error) {
    for (; patterns && *patterns; patterns++) {
        if (**patterns == '\0' || !g_utf8_validate(*patterns, -1, NULL)) {
            return pm_fail_usage(error, "%s needs a pattern, in UTF-8", option);
        }
    }
    return true;
}

// A mistyped path would otherwise only show as frames without names.
static bool check_path(const char *option, const char *path, bool is_folder, GError **error) {
    struct stat status;
    if (!path) {
        return true;
    }
    if (stat(path, &status) != 0) {
        return pm_fail_errno(error, "%s %s", option, path);
    }
    return (bool)S_ISDIR(status.st_mode) == is_folder ||
           pm_fail(error, "%s %s: %s a directory", option, path, is_folder ? "is not" : "is");
}

// With --event, that event alone is kept.
static unsigned detail_of_format(const pm_profile_options *options) {
    return options->format->detail & ~(options->event ? (unsigned)PM_DETAIL_EVENTS : 0);
}

static unsigned chosen_detail(const pm_profile_options *options) {
    return (options->threads ? PM_DETAIL_THREADS : 0) | (options->pids ? PM_DETAIL_PIDS : 0) |
           (options->lines ? PM_DETAIL_LINES : 0) | (options->tiers ? PM_DETAIL_KINDS : 0) |
           (options->signatures ? PM_DETAIL_SIGNATURES : 0) |
           (options->no_inline ? PM_DETAIL_NO_INLINE : 0);
}

bool pm_profile_options_check(pm_profile_options *options, const char *default_format,
                              GError **error) {
    pm_resolve_options *resolve = &options->resolve;
    if (!choose_format(options, default_format, error) ||
        !parse_weight(options->weight, &resolve->weight, error) ||
        !parse_interval(options, error) || !parse_rows(options, error) ||
        !check_patterns("--include", options->include, error) ||
        !check_patterns("--exclude", options->exclude, error) ||
        !check_path("--jit-dir", options->jit_dir, true, error) ||
        !check_path("--symfs", options->symfs, true, error) ||
        !check_path("--kallsyms", options->kallsyms, false, error)) {
        return false;
    }
    resolve->detail = chosen_detail(options) | detail_of_format(options);
    resolve->event = options->event;
    resolve->jit_dir = options->jit_dir;
    resolve->symfs = options->symfs;
    resolve->kallsyms = options->kallsyms;
    return resolve->series || !options->output || pm_sink_check(options->output, error);
}

bool pm_profile_options_check_comparison(pm_profile_options *options, const char *default_format,
                                         GError **error) {
    if (!pm_profile_options_check(options, default_format, error)) {
        return false;
    }
    options->resolve.detail =
        chosen_detail(options) | (detail_of_format(options) & PM_DETAIL_EVENTS);
    return options->format->compares ||
           pm_fail_usage(error, "a comparison is written as html, svg, text or folded, not as %s",
                         options->format->name);
}

static bool is_file_of(const char *input, const struct stat *file) {
    struct stat read;
    return stat(strcmp(input, "-") == 0 ? "/dev/stdin" : input, &read) == 0 &&
           pm_file_is_same(&read, file);
}

bool pm_profile_options_spare(const pm_profile_options *options, const char *const *inputs,
                              GError **error) {
    struct stat written;
    if (!options->output || stat(options->output, &written) != 0 || !S_ISREG(written.st_mode)) {
        return true;
    }
    g_autoptr(GPtrArray) files = pm_resolve_list_inputs(inputs, error);
    for (guint i = 0; files != NULL && i < files->len; i++) {
        if (is_file_of(files->pdata[i], &written)) {
            return pm_fail_usage(error, "-o %s would replace the input", options->output);
        }
    }
    return files != NULL;
}

void pm_profile_options_set_series(pm_profile_options *options) {
    options->resolve.series = true;
}

const char *pm_profile_options_extension(const pm_profile_options *options) {
    return options->format->extensions[0];
}

pm_resolve_options *pm_profile_options_resolve(pm_profile_options *options) {
    return &options->resolve;
}

const char *pm_profile_options_output(const pm_profile_options *options) {
    return options->output;
}

unsigned pm_profile_options_rows(const pm_profile_options *options, unsigned otherwise) {
    return options->top ? options->rows : otherwise;
}

unsigned pm_profile_options_style(const pm_profile_options *options) {
    return (options->lines ? PM_BY_LINE : 0) | (options->tiers ? PM_BY_TIER : 0);
}

void pm_profile_options_filter(const pm_profile_options *options, pm_profile *profile) {
    pm_profile_filter(profile, (const char *const *)options->include,
                      (const char *const *)options->exclude, pm_profile_options_style(options));
}

bool pm_profile_options_filters(const pm_profile_options *options) {
    return options->include || options->exclude || options->from || options->to;
}

static bool write_report(const pm_profile_options *options, pm_report *report, const char *path,
                         GError **error) {
    report->style = pm_profile_options_style(options);
    if (options->format->write == pm_write_folded && !report->baseline) {
        // Folded input brings its lines and tiers along, and should read back unchanged.
        unsigned unasked = report->profile->detail & ~options->resolve.detail;
        report->style |= (unasked & PM_DETAIL_LINES ? PM_BY_LINE : 0) |
                         (unasked & PM_DETAIL_KINDS ? PM_BY_TIER : 0);
    }
    report->top = options->rows;
    g_autoptr(pm_sink) sink = pm_sink_open(path, error);
    if (!sink) {
        return false;
    }
    if (pm_sink_is_terminal(sink)) {
        pm_status_clear();
        if (options->format->binary) {
            return pm_fail_usage(error, "%s is binary, so it is not written to a terminal; use -o",
                                 options->format->name);
        }
    }
    options->format->write(report, sink);
    return pm_sink_commit(sink, error);
}

void pm_say_summary(const char *prefix, const pm_profile *profile) {
    g_auto(GStrv) lines = pm_summary_lines(profile);
    for (char **line = lines; *line; line++) {
        pm_say("%s%s", prefix, *line);
    }
}

bool pm_profile_options_write(const pm_profile_options *options, pm_profile *profile,
                              const char *path, GError **error) {
    pm_profile_options_filter(options, profile);
    if (!write_report(options, &(pm_report){.profile = profile}, path, error)) {
        return false;
    }
    pm_say_summary("", profile);
    return true;
}

bool pm_profile_options_write_comparison(const pm_profile_options *options,
                                         const pm_profile *before, const char *before_input,
                                         const pm_profile *after, const char *after_input,
                                         GError **error) {
    g_autofree char *before_name = pm_text_printable(before_input);
    g_autofree char *after_name = pm_text_printable(after_input);
    pm_report report = {
        .profile = after,
        .baseline = before,
        .names = {[PM_SIDE_PROFILE] = after_name, [PM_SIDE_BASELINE] = before_name}};
    if (!write_report(options, &report, options->output, error)) {
        return false;
    }
    pm_say_summary("before: ", before);
    pm_say_summary("after: ", after);
    return true;
}
