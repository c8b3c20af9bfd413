/* Pacing bounds the state of a join or merge by pausing the spouts that run ahead of its others.
 *
 * "Ahead" is measured in tuples, not in event time, since tuples are what the state holds. A spout
 * notes its watermark after each stride of tuples, and waits while the note before last is above
 * another spout's watermark. So the slowest never waits. */
#ifndef RUNTIME_PACE_H
#define RUNTIME_PACE_H

#include <sleet/time.h>
#include <stdbool.h>

struct task;

typedef struct pace {
    sleet_time gate, next_gate; /* the two notes */
    uint64_t noted_at;          /* the task's activity at the later one */
    sleet_time announced;       /* what the other workers were last told */
} pace;

#define PACE_START ((pace){SLEET_TIME_MIN, SLEET_TIME_MIN, 0, SLEET_TIME_MIN})

bool pace_is_ahead(const struct task *t);

/* Shows the spout's progress to the tasks of its worker, and to the other workers. */
void pace_publish(struct task *t);
sleet_status pace_announce(struct task *t);

#endif
