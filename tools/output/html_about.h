// What the page says about its profile, in words and in figures.
#pragma once

#include "output/output.h"

// Appends the text for the page's "About": the facts, the notes, and a section for each of
// `events`, which are pm_report_event.
void pm_html_append_about(GString *html, const pm_report *report, const GArray *events);
// Appends JSON members, which page/decode.js describes as Facts. They hold no text of the user's.
void pm_html_append_facts(GString *json, const pm_report *report, const GArray *events);
