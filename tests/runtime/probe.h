/* Embedded jobs under a fake clock, and a bolt that writes down what happens to it. */
#ifndef TESTS_PROBE_H
#define TESTS_PROBE_H

#include "support/check.h"
#include <sleet/sleet.h>

#define TOPOLOGY(...) (&(const sleet_topology){.components = SLEET_COMPONENTS(__VA_ARGS__)})

/* An inlet of (key, ts), whose watermark moves only when the test moves it. */
#define INLET(name_) \
    .name = (name_), .fields = SLEET_FIELDS("key", "ts"), .time = "ts", \
    SLEET_INLET(.lateness = SLEET_FOREVER)

extern sleet_time fake_clock;

/* The job lasts until the test ends, or until another is started. `options` may be NULL. */
sleet_job *start_job(const sleet_topology *topology, const sleet_options *options);
sleet_status try_job(const sleet_topology *topology, const sleet_options *options);
void crash_job(void);

/* These act on that job, and step it until it has nothing to do. */
void settle(void);
void push(const char *inlet, int64_t key, sleet_time time);
void mark(const char *inlet, sleet_time watermark);
void end(const char *inlet);
void pass_time(sleet_duration duration);

sleet_inlet *inlet_named(const char *name);
uint64_t count_of(const char *component, const char *name);

/* The probe forwards tuples. It notes "key@time" for each, with "-late_by" if it is late, "wN" for
 * a watermark, and "idle", "end", "endN" for an input's end. */
extern const sleet_operator probe;

void note(const char *format, ...) SLEET_PRINTF(1, 2);

/* The notes since the last call, with spaces between them. */
const char *notes(void);

#endif
