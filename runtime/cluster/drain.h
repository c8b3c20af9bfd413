/* Draining a job: a run that takes no new input, and in which bolts write out their open rows.
 *
 * A changed job has to be drained under its old settings. So the state folder keeps the command
 * that made its checkpoint, and the supervisor runs its own program once more with that. */
#ifndef RUNTIME_DRAIN_H
#define RUNTIME_DRAIN_H

#include "runtime/cluster/signals.h"
#include "runtime/worker/worker.h"

/* Keeps this process's command, without its passwords. A failure is only logged. */
void drain_keep_command(const plan *p, char *const argv[]);

/* Runs the kept command, if the plan needs a drain and that could give it. What is still amiss is
 * left for the coordinator to refuse. SLEET_AGAIN if the drain was stopped on request. */
sleet_status drain_for_change(const plan *p, char *const argv[], signals *s, sleet_error *err);

/* The exit code of that process if it was asked to stop, as `sleet stop` does. */
enum { DRAIN_EXIT_STOPPED = 75 };

/* In the process that drain_for_change has started: the components to drain. It exits if its parent
 * is gone. */
const sleet_fields *drain_join(sleet_arena *arena);

/* drain_order tells the workers that are started next, on any host, to drain these components, or
 * with NULL all. drain_cancel withdraws that. */
sleet_status drain_order(const plan *p, const sleet_fields *components, sleet_error *err);
sleet_status drain_cancel(const plan *p, sleet_error *err);

/* In a new worker: takes that order, if there is one. */
sleet_status drain_obey(worker *w, sleet_error *err);

#endif
