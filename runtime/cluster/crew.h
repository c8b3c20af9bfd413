/* A crew is where a supervisor gets its workers: processes that it starts on its own machine, or
 * agents that come to it over TCP. */
#ifndef RUNTIME_CREW_H
#define RUNTIME_CREW_H

#include "runtime/coordinator/coordinator.h"

/* In place of a wait status: nothing more is heard from the worker's agent. */
enum { ENDING_UNKNOWN = -1 };

typedef struct crew crew;

/* How the supervisor ends. */
typedef struct farewell {
    const char *failure; /* or NULL */
    bool is_final;       /* no other coordinator is expected to go on with the job */
} farewell;

/* An implementation has this as its first member. */
struct crew {
    transport *transport;           /* the attempt's, or NULL between attempts */
    int fd;                         /* as a transport's, for `tend`; or -1 */
    const volatile uint32_t *sites; /* as on a board */

    /* Keeps in touch. Due at least once in each heartbeat period. */
    sleet_status (*tend)(crew *self, sleet_error *err);

    /* Begins the coordinator's attempt and starts its workers; SLEET_AGAIN while some are missing.
     * `disband` ends them, and is due even after a failure. */
    sleet_status (*muster)(crew *self, sleet_error *err);
    void (*disband)(crew *self);

    /* Whether a worker is found to have ended, and with what wait status. */
    bool (*has_ended)(crew *self, uint32_t index, int *ending);

    void (*free)(crew *self, farewell why);
};

/* Both borrow the coordinator. *out is to be freed even after a failure, unless it is NULL. */
sleet_status crew_new_local(coordinator *c, char *const argv[], crew **out, sleet_error *err);
sleet_status crew_new_remote(coordinator *c, crew **out, sleet_error *err);

#endif
