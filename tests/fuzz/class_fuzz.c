// The class-file rewriter. Whatever it writes, it must be able to read again.
#include "class_loops.h"
#include "class_rewrite.h"
#include "fuzz.h"
#include "patterns.h"

static bool choose(pm_class_chooser *chooser, const pm_class_method *method, uint32_t *site) {
    static pm_patterns patterns;
    (void)chooser;
    if (patterns.texts.size == 0) {
        pm_patterns_add(&patterns, "*a*.*b*c");
    }
    *site = 1;
    return pm_patterns_match(&patterns, method->class_name, method->name) == PM_CHOSEN_NOT;
}

static void report(pm_class_chooser *chooser, uint32_t site, const char *refusal) {
    (void)chooser, (void)site, (void)refusal;
}

static bool choose_none(pm_class_chooser *chooser, const pm_class_method *method, uint32_t *site) {
    (void)chooser, (void)method;
    *site = 0;
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pm_buffer once = {0};
    pm_buffer twice = {0};
    if (pm_class_rewrite(data, size, &(pm_class_chooser){choose, report}, &once) == NULL &&
        once.size > 0 &&
        pm_class_rewrite(once.bytes, once.size, &(pm_class_chooser){choose_none, report}, &twice) !=
            NULL) {
        abort();
    }
    pm_buffer_free(&once);
    pm_buffer_free(&twice);
    pm_loops loops;
    pm_loops_find(&loops, data, size);
    pm_loops_repeating(&loops, (uint32_t)size / 2);
    pm_loops_ahead(&loops, (uint32_t)size / 2);
    return 0;
}
