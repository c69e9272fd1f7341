#include "output/sample_type.h"

#include "profile/measure.h"

static const char *unit_of(const pm_profile_event *event) {
    pm_period_unit unit = event->unit == PM_PERIOD_SAMPLES ? event->period_unit : event->unit;
    if (pm_measure_of(event)->kind == PM_MEASURE_CPU) {
        unit = PM_PERIOD_NANOSECONDS;
    }
    return unit == PM_PERIOD_NANOSECONDS || unit == PM_PERIOD_BYTES ? pm_unit_name(unit) : "count";
}

pm_sample_type pm_sample_type_of(const pm_profile_event *event) {
    const pm_measure *measure = pm_measure_of(event);
    pm_sample_type type = {
        .samples = measure->kind == PM_MEASURE_TRACE ? "calls" : "samples",
        .unit = unit_of(event),
        .period = event->period != 0 ? event->period : event->weight / MAX(event->samples, 1),
    };
    const char *name = measure->value_type != NULL ? measure->value_type : event->name;
    g_strlcpy(type.name, *name != '\0' ? name : "events", sizeof type.name);
    g_strcanon(type.name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
    g_strlcpy(type.period_name, measure->period_type != NULL ? measure->period_type : type.name,
              sizeof type.period_name);
    return type;
}
