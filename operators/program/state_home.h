/* Where a job keeps its state when nobody has said where.
 *
 * Each such folder has a file that says whose it is: the job's name, if it has one, and what it
 * last read and filled. A named job is found by its name. Any other is the same job for as long as
 * it keeps one of its sources and one of its outputs. Two jobs that differ do not share both,
 * since they would write the same readings to the same place. */
#ifndef PROGRAM_STATE_HOME_H
#define PROGRAM_STATE_HOME_H

#include <sleet/operator.h>
#include <sleet/options.h>

/* Sets options->state to a path in `arena`, unless the job fills neither a file nor a table. If
 * the job is to run, it makes the folder, for this user alone, and marks it as the job's. */
sleet_status state_home_settle(const sleet_topology *topology, const sleet_outline *outlines,
                               sleet_options *options, sleet_arena *arena, sleet_error *err);

#endif
