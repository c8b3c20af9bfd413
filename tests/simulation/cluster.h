/* The real coordinator and the real workers, in one thread, over a fake clock and network. The
 * tests' seeded generator decides who runs next and what goes wrong, so a seed repeats a run
 * exactly. */
#ifndef SIMULATION_CLUSTER_H
#define SIMULATION_CLUSTER_H

#include <sleet/sleet.h>

/* What the runs so far went through. */
typedef struct tally {
    uint64_t crashes, hangs, lost_frames, job_kills, stops, mid_checkpoint, resumes, rescales;
    uint64_t encoded_batches;
} tally;

/* Runs the topology to its end on one worker, with nothing going wrong. */
sleet_report *simulate_calm(const sleet_topology *topology);

/* Runs it to its end through random faults, starting it again whenever the whole job is killed or
 * stopped. `state` is NULL for acked mode. */
sleet_report *simulate_storm(const sleet_topology *topology, const char *state, tally *t);

#endif
