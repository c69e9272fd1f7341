// Patterns that choose methods. A zeroed set is empty. Any number of threads may match at once.
//
// `*` stands for any text, dots included. The class and the method are matched apart. `NAME.*`
// takes NAME for a package as well as for a class.
#pragma once

#include "class_bytes.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    pm_buffer texts;  // for each pattern the class and then the method, with terminators
    uint8_t *matches; // if set, receives each pattern's pm_trace_match
} pm_patterns;

typedef enum { PM_CHOSEN_NOT, PM_CHOSEN_BY_WILDCARD, PM_CHOSEN_BY_NAME } pm_choice;

// False when the text is no pattern, or memory ran out.
bool pm_patterns_add(pm_patterns *patterns, const char *text);
void pm_patterns_clear(pm_patterns *patterns);
// Names are in modified UTF-8; a class's may have dots or slashes.
bool pm_patterns_match_class(const pm_patterns *patterns, pm_class_text class_name);
pm_choice pm_patterns_match(const pm_patterns *patterns, pm_class_text class_name,
                            pm_class_text method);
// For a class whose methods cannot be read: any of them might match.
bool pm_patterns_match_unread(const pm_patterns *patterns, pm_class_text class_name);

#ifdef __cplusplus
}
#endif
