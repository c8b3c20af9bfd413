/* The lane is the short way out for the usual tuple: untracked, on a default stream with one
 * subscriber, and with room in an open batch. It does just what a route would, and leaves any other
 * tuple to the route. */
#ifndef RUNTIME_LANE_H
#define RUNTIME_LANE_H

#include "runtime/worker/route.h"

typedef struct lane {
    sender *senders; /* NULL if the task has no lane */
    uint32_t sender_count;
    bool forwards; /* every input's width and key hash hold for the output */
    size_t width, time_field;
    sleet_time mirror; /* what sleet_time_mirror does, as a mask */
    const size_t *key_indices;
    size_t key_count; /* 0 if all tuples go to the one sender */
} lane;

void lane_prepare(lane *l, const task *t);

/* `late_by` and `watermark` are as for sleet_emit_with. Each returns whether it took the tuple. */
bool lane_emit(const lane *l, const sleet_value *values, sleet_duration late_by,
               sleet_time watermark);

/* Passes on a tuple of `source`. Inside a worker its values stay where they are. */
bool lane_forward(const lane *l, const sleet_tuple *in, message *source, sleet_time watermark);

/* The same for the arguments of sleet_emit_batch and sleet_forward_batch. Each returns the place of
 * the first tuple that it left. The second adds to `*forwarded`. */
size_t lane_emit_batch(const lane *l, const sleet_value *values, size_t count,
                       const sleet_duration *late_by, sleet_time watermark);
size_t lane_forward_batch(const lane *l, const sleet_tuple *in, size_t count, const bool *keep,
                          message *source, sleet_time watermark, size_t *forwarded);

#endif
