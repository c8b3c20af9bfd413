/* A meter turns a total into a rate. It measures between the moments at which the total rose, so a
 * burst every five seconds gives a steady rate, and a busy stream a recent one. */
#ifndef RUNTIME_METER_H
#define RUNTIME_METER_H

#include <sleet/time.h>
#include <stdbool.h>

enum { METER_MARKS_MAX = 16 };

/* All zeros is a new one. */
typedef struct meter {
    struct meter_mark {
        sleet_time at;
        double total;
    } marks[METER_MARKS_MAX]; /* oldest first */
    size_t count;
    bool is_past_start; /* the first mark is a rise too, and not where it began */
} meter;

/* Notes the total, and returns its rate per second: 0 once the next rise is long overdue. */
double meter_read(meter *m, sleet_time now, double total);

#endif
