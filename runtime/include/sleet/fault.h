/* The one rule for a server's errors, which every connector follows. An error is
 *
 *   - the row's: the server would refuse this row at any time, and takes others. Set it aside.
 *   - passing: the server is away, busy, or not ready for the row yet. Wait, and say why.
 *   - the set-up's: nothing works until a person changes something. Stop, with nothing lost.
 *
 * A connector lists the codes that it knows to be the row's or passing, and gives them as the
 * statuses below. A code that it does not know is never the row's. */
#ifndef SLEET_FAULT_H
#define SLEET_FAULT_H

#include <sleet/context.h>

SLEET_BEGIN_API

typedef enum sleet_fault {
    SLEET_FAULT_NONE,    /* SLEET_OK */
    SLEET_FAULT_ROW,     /* SLEET_NACK */
    SLEET_FAULT_PASSING, /* SLEET_ERR_IO and SLEET_ERR_TIMEOUT */
    SLEET_FAULT_SETUP,   /* any other status */
} sleet_fault;

sleet_fault sleet_fault_of(sleet_status status);

/* Rows' errors. A server that refuses nearly every row is set up wrongly, whatever its codes say.
 * So a sink keeps a score, as a leaky bucket: a refused row adds 1, and a row that was taken takes
 * off 10. A job goes on through any run of bad rows that is shorter than the limit, and through any
 * number of them while one row in ten is good. */

#define SLEET_REFUSALS_DEFAULT 1000
#define SLEET_REFUSALS_UNLIMITED UINT64_MAX

typedef struct sleet_refusals {
    uint64_t limit; /* the sink's `refusals_max`; 0 is SLEET_REFUSALS_DEFAULT */
    uint64_t score;
} sleet_refusals;

void sleet_refusals_note_taken(sleet_refusals *refusals, uint64_t rows);

/* SLEET_OK if the row is to be set aside. Past the limit it is SLEET_ERR_INVALID, with a message
 * that quotes `reason`, and the sink stops and keeps the row. */
sleet_status sleet_refusals_note_refused(sleet_refusals *refusals, const char *reason,
                                         sleet_error *err);

/* Passing errors. <sleet/pool.h> sees to these for calls that block; a connector with an event loop
 * of its own keeps an outage itself. All zeros is none. One thread at a time may use it. */

typedef struct sleet_outage {
    uint64_t failures;    /* in a row; 0 while the server is there */
    sleet_time since;     /* the first of them, on sleet_deadline's clock */
    sleet_time logged_at; /* likewise */
} sleet_outage;

/* Notes a failed try. It sets the task's trouble to "waiting for SERVER: CAUSE", and logs that at
 * first and then every 30 s; a NULL `ctx` is told nothing. Returns the pause before the next try,
 * which doubles from 10 ms to 1 s. */
sleet_duration sleet_outage_note(sleet_outage *outage, const sleet_context *ctx, const char *server,
                                 const char *cause);

/* The server has answered. If it was away, this clears the trouble and logs "SERVER is back". */
void sleet_outage_end(sleet_outage *outage, const sleet_context *ctx, const char *server);

SLEET_END_API
#endif
