#include "output/location.h"

#include "profile/pprof.h"

const char *pm_location_module(const pm_labels *labels, const pm_label *label) {
    if (label->module != 0) {
        return pm_labels_string(labels, label->module);
    }
    if (label->kind == PM_FRAME_LABEL) {
        return PM_MODULE_LABEL;
    }
    if (label->mark == PM_MARK_NONE) {
        return PM_MODULE_OTHER;
    }
    return label->mark == PM_MARK_KERNEL ? PM_MODULE_KERNEL : PM_MODULE_JAVA;
}

char *pm_location_function(const pm_labels *labels, const pm_label *label, unsigned style) {
    return g_strconcat(pm_labels_string(labels, label->name),
                       style & PM_BY_TIER ? pm_mark_text(label->mark) : "", NULL);
}
