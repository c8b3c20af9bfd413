/* One embedded job at a time, whose rows, rejects and log are kept as text. */
#ifndef TESTS_LIVE_RIG_H
#define TESTS_LIVE_RIG_H

#include "support/check.h"
#include "support/files.h"
#include "support/process.h"

#include <sleet/buffer.h>
#include <sleet/job.h>

#define PATIENCE SLEET_SECONDS(60)

typedef struct rig_state {
    sleet_job *job;
    sleet_buffer rows, rejects; /* a line of JSON for each */
    size_t row_count, reject_count;
} rig_state;
extern rig_state rig;

/* Bolts that write to `rig`. The first can be made to take no input. */
extern const sleet_operator rig_rows_operator, rig_rejects_operator;
void rig_pause_rows(bool paused);

/* Frees any job before it, as a crash would, and forgets its text. `options` may be NULL. */
sleet_status rig_try(const sleet_topology *topology, const sleet_options *options);

/* The same for a spout named "in", whose rows and rejects go to `rig`. `state` may be NULL. */
sleet_status rig_try_spout(const sleet_operator *type, const void *config, const char *state);

/* The same for a sink named "out", which takes what rig_push is given as (device, value). */
sleet_status rig_try_sink(const sleet_operator *type, const void *config);
void rig_push(sleet_value device, sleet_value value);
sleet_inlet *rig_inlet(void);

void rig_free(void);

/* Steps until the condition holds, for a while, or until the job fails with test_error. */
#define STEP_UNTIL(condition) WAIT_UNTIL((rig_step(), (condition)), PATIENCE)
void rig_step(void);
void rig_step_for(sleet_duration duration);
sleet_status rig_step_to_failure(void);

uint64_t rig_count(const char *component, const char *name);
double rig_gauge(const char *component, const char *name);

/* How many lines of the log hold `part`. */
int rig_logged(const char *part);

#endif
