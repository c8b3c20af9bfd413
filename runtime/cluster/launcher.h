/* A launcher starts, watches and stops a supervisor's workers: either as child processes on this
 * machine, or through agents that connect over TCP. */
#ifndef RUNTIME_LAUNCHER_H
#define RUNTIME_LAUNCHER_H

#include "runtime/coordinator/coordinator.h"
#include "runtime/worker/quarantine.h"

/* In place of a wait status: nothing more is heard from the worker's agent. */
enum { WAIT_STATUS_UNKNOWN = -1 };

typedef struct launcher launcher;

/* Why the supervisor exits. Agents are told. */
typedef struct exit_reason {
    const char *failure; /* or NULL */
    bool is_final;       /* no other coordinator is expected to go on with the job */
} exit_reason;

/* An implementation has this as its first member. */
struct launcher {
    transport *transport;           /* made by `start`; its caller frees it after `stop` */
    int fd;                         /* readable when `poll` has work; or -1 */
    const volatile uint32_t *sites; /* see shared_status.h */
    quarantine *quarantine;         /* NULL if agents keep their own */

    /* Exchanges messages with any agents. Call it at least once in each heartbeat period. */
    sleet_status (*poll)(launcher *self, sleet_error *err);

    /* Begins the coordinator's attempt and starts its workers; SLEET_AGAIN while some are missing.
     * Call `stop` afterwards, even if this fails. */
    sleet_status (*start)(launcher *self, sleet_error *err);
    void (*stop)(launcher *self);

    /* Whether a worker is found to have ended, and with what wait status. */
    bool (*has_ended)(launcher *self, uint32_t index, int *wait_status);

    /* Passes SIGHUP on. NULL if the workers are on other hosts, whose agents do that. */
    void (*hang_up)(launcher *self);

    void (*free)(launcher *self, exit_reason why);
};

/* Both borrow the coordinator. *out is to be freed even after a failure, unless it is NULL. */
sleet_status launcher_new_local(coordinator *c, char *const argv[], launcher **out,
                                sleet_error *err);
sleet_status launcher_new_remote(coordinator *c, launcher **out, sleet_error *err);

#endif
