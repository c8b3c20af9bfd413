/* Between the files that work out a view's findings. They speak of inputs, devices and rows, and
 * leave watermarks and credit to the tables. */
#ifndef RUNTIME_FINDINGS_H
#define RUNTIME_FINDINGS_H

#include "runtime/monitor/view.h"

/* Adds it behind all that are at least as severe, with this text. */
void findings_add(view *v, finding found, const char *format, ...) SLEET_PRINTF(3, 4);

/* As: " and 3 other inputs", or nothing for a count of 0. */
const char *findings_and_others(view *v, uint64_t count, const char *noun);

/* What happened at this time deserves a warning for a day, and after that a note. */
static inline severity severity_by_age(const view *v, sleet_time at) {
    return sleet_time_sub(v->wall_time, at) < SLEET_HOURS(24) ? SEVERITY_WARNING : SEVERITY_NOTE;
}

/* Inputs that are silent, send garbage or lag, and devices that are silent or have wrong clocks. */
void find_failing_sources(view *v);

/* What was lost before it was read, and what was set aside. */
void find_losses(view *v);

#endif
