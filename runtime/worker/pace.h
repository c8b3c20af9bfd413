/* Pacing bounds the state of a join or merge by pausing the spouts that run ahead of its others.
 *
 * A spout's position is its watermark or, for a join on key clocks, the share of its input that it
 * has read. How far it may lead is measured in tuples, since tuples are what the state holds. So
 * after every few thousand tuples a spout notes its position. It pauses while another spout has not
 * reached the position that it noted the time before last. The slowest spout never pauses. */
#ifndef RUNTIME_PACE_H
#define RUNTIME_PACE_H

#include <sleet/time.h>
#include <stdbool.h>

struct task;

typedef struct pace {
    sleet_time gate, next_gate; /* the positions that it noted the time before last, and last */
    uint64_t noted_at;          /* the task's activity at the later note */
    sleet_time announced;       /* the position that the other workers were last told */
    sleet_time share;           /* scaled to an integer; SLEET_TIME_MAX if the spout gives none */
} pace;

#define PACE_START ((pace){SLEET_TIME_MIN, SLEET_TIME_MIN, 0, SLEET_TIME_MIN, SLEET_TIME_MAX})

bool pace_is_ahead(const struct task *t);

/* Shows the spout's progress to the tasks of its worker, and to the other workers. */
void pace_publish(struct task *t);
sleet_status pace_announce(struct task *t);

#endif
