/* A replay is the job's own topology, run once over what it set aside. */
#ifndef PROGRAM_REPLAY_H
#define PROGRAM_REPLAY_H

#include <sleet/operator.h>

/* Reads the file of rejects, and changes the topology, its `components` and the options so that a
 * run replays it. All memory is the arena's. SLEET_ERR_INVALID names a line that has no place in
 * this topology. */
sleet_status replay_prepare(const char *path, sleet_topology *topology, sleet_component *components,
                            sleet_options *options, sleet_arena *arena, sleet_error *err);

#endif
