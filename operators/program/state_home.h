/* Where a job keeps its state when nobody has said where. */
#ifndef PROGRAM_STATE_HOME_H
#define PROGRAM_STATE_HOME_H

#include <sleet/operator.h>

/* Gives the folder's path, in `arena`, or NULL if the job fills neither a file nor a table.
 * It makes nothing. */
sleet_status state_home_choose(const sleet_topology *topology, const sleet_outline *outlines,
                               sleet_arena *arena, const char **out, sleet_error *err);

/* Makes the folder and any that are missing above it, for this user alone. */
sleet_status state_home_make(const char *path, sleet_error *err);

#endif
