/* What becomes of a checkpoint when its job has changed.
 *
 * Components are matched by name, and as a rule take over what was saved under it. One that is
 * removed, or whose declared settings differ, cannot. Its state is dropped, but only once a drain
 * under the old settings has written out its open rows, and has marked it so in the manifest. */
#ifndef RUNTIME_CHANGE_H
#define RUNTIME_CHANGE_H

#include "runtime/storage/folder.h"

/* Lists the components whose state the plan would drop, and which have yet to be drained. It fails
 * if no drain would help. */
sleet_status change_list_undrained(const plan *p, const manifest *m, sleet_arena *arena,
                                   sleet_fields *out, sleet_error *err);

/* SLEET_ERR_STATE, with the way out, unless the plan can follow the checkpoint now. */
sleet_status change_check(const plan *p, const manifest *m, sleet_error *err);

/* After that check, and before any worker starts: drops the state that is not taken over, and the
 * marks of a drain, which new input is about to outdate. */
sleet_status change_apply(state_folder *f, sleet_error *err);

/* Marks these components as drained; NULL stands for all. */
sleet_status change_mark_drained(state_folder *f, const sleet_fields *components, sleet_error *err);

#endif
