/* What a task does for its keyed state; the calls of operators are in <sleet/keyed.h>. Each of
 * these accepts NULL, for a task that has none. */
#ifndef RUNTIME_KEYED_H
#define RUNTIME_KEYED_H

#include <sleet/keyed.h>

/* When the earliest wall timer is due, and when that or an expiry is: both in free time. */
sleet_duration keyed_wall_timer_due(sleet_keyed *keyed);
sleet_duration keyed_deadline(sleet_keyed *keyed);

/* Removes the keys that have been silent for too long. */
sleet_status keyed_expire(sleet_keyed *keyed);

/* Adds to the checkpoint the keys that have changed or gone since the last one. */
sleet_status keyed_save(sleet_keyed *keyed);

/* The worker has begun a new part, so every stored key is in the earlier one. keyed_copy then adds
 * such keys to a checkpoint, until that has `size_max` bytes. */
void keyed_begin_part(sleet_keyed *keyed);
sleet_status keyed_copy(sleet_keyed *keyed, uint64_t size_max);
bool keyed_needs_earlier_part(const sleet_keyed *keyed);

/* The state has been saved, so nothing in it counts as changed. */
void keyed_mark_saved(sleet_keyed *keyed);

void keyed_free(sleet_keyed *keyed);

#endif
