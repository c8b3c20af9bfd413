/* A rhythm is how long a source or a device usually pauses, learnt from its pauses so far. It tells
 * one that has stopped from one that reports every few minutes. */
#ifndef RUNTIME_RHYTHM_H
#define RUNTIME_RHYTHM_H

#include "runtime/clock.h"

/* All zeros is a new one. */
typedef struct rhythm {
    sleet_duration usual;  /* about the longest of its recent pauses */
    sleet_duration outage; /* the last pause that was overdue, fading as the time goes by */
    uint8_t pauses;        /* how many it has seen, up to RHYTHM_PAUSES_MIN */
} rhythm;

enum { RHYTHM_PAUSES_MIN = 2 };

/* A shorter gap is no pause: it lies within one burst. */
#define PAUSE_MIN SLEET_MILLIS(500)

/* Nothing is overdue sooner than this, however fast it was. */
#define OVERDUE_MIN SLEET_SECONDS(10)

static inline bool rhythm_is_known(const rhythm *r) {
    return r->pauses == RHYTHM_PAUSES_MIN;
}

/* The silence after which a source with this usual pause is overdue. */
static inline sleet_duration silence_limit(sleet_duration usual_pause) {
    return time_max(3 * usual_pause, OVERDUE_MIN);
}

/* Learns from a pause. `usual` is a decaying maximum. It shrinks with the time that passes, and not
 * with the number of pauses, so a long burst does not make it forget the gaps between bursts.
 *
 * One overdue pause is an outage, and is kept out of `usual` so that it cannot hide the next. Only
 * a second one soon after shows that the source comes in bursts. */
static inline void rhythm_note_pause(rhythm *r, sleet_duration pause) {
    pause = time_min(pause, SLEET_HOURS(24));
    if (rhythm_is_known(r) && pause > silence_limit(r->usual)) {
        r->usual = time_max(r->usual, time_min(pause, r->outage));
        r->outage = pause;
        return;
    }
    if (!rhythm_is_known(r)) r->pauses++;
    r->usual = time_max(pause, r->usual - pause / 8);
    r->outage = time_max(r->outage - pause / 2, 0);
}

#endif
