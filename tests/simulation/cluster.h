/* The real coordinator and the real workers, in one thread, over a fake clock, network and disk.
 * The tests' seeded generator decides who runs next and what goes wrong, so a seed repeats a run
 * exactly. */
#ifndef SIMULATION_CLUSTER_H
#define SIMULATION_CLUSTER_H

#include "simulation/scenario.h"

/* What the runs so far went through. */
typedef struct tally {
    uint64_t crashes, hangs, lost_frames, job_kills, stops, mid_checkpoint, resumes, rescales;
    uint64_t power_cuts, disk_losses, deaths_in_sync, changes, resets;
    uint64_t two_part_restores, dropped_checkpoints, encoded_batches;
} tally;

/* Runs the topology to its end on one worker, with nothing going wrong. */
sleet_report *simulate_calm(scenario *s);

/* Runs it to its end through random faults, starting it again whenever the whole job is killed or
 * stopped, perhaps changed. `state` is NULL for acked mode. NULL if a run refuses its checkpoint,
 * with the reason in test_error. */
sleet_report *simulate_storm(scenario *s, const char *state, tally *t);

#endif
