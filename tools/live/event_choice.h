// The events that the user asked for, sorted by who samples them.
#pragma once

#include "events/events.h"
#include "profile/profile.h"
#include "sampler/sampler.h"

G_BEGIN_DECLS

// As the options give it. All is borrowed.
typedef struct {
    char *const *names;  // the values of -e, or null
    unsigned frequency;  // -F, or 0
    uint64_t count;      // -c, or 0
    bool frame_pointers; // --call-graph fp
    unsigned stack_size; // --stack-size, or 0
    bool no_attach;
} pm_event_request;

typedef struct {
    pm_sampler_settings kernel; // its `events` are empty when only the agent samples
    unsigned kernel_needed;     // the first so many were named; the others come from `all`
    pm_events_settings agent;
    char *first; // the first one named, if it is the agent's; else null
} pm_event_choice;

// The error is one of usage. Clear the choice in any case.
bool pm_event_choice_make(pm_event_choice *choice, const pm_event_request *request, GError **error);
// Makes `first` the shown event of a profile that has it.
void pm_event_choice_show_first(const pm_event_choice *choice, pm_profile *profile);
void pm_event_choice_clear(pm_event_choice *choice);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pm_event_choice, pm_event_choice_clear)

G_END_DECLS
