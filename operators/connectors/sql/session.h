/* A sink's session with its database, which runs one try at one command.
 *
 * Under checkpoints a spool's rows are inserted before the barrier passes, to learn which of them
 * the database refuses while those can still be set aside. That transaction stays open, and is
 * committed with the spool's number once the checkpoint is complete. If it is lost before then, the
 * rows are inserted again; the number tells whether they must be. */
#ifndef SQL_SESSION_H
#define SQL_SESSION_H

#include "loader.h"
#include "spool.h"

typedef enum sink_step {
    SINK_CHECK,  /* sees that the table fits or can be made, and changes nothing */
    SINK_WRITE,  /* inserts a batch and commits */
    SINK_TRY,    /* inserts a spool, and leaves the transaction open */
    SINK_COMMIT, /* sees a spool's rows committed */
} sink_step;

typedef struct sink_command {
    sink_step step;
    sleet_buffer *batch;
    spool spool;
    const row_shape *shape; /* of its rows */
    bool is_handover;       /* the spools before this one may have gone to another database */
} sink_command;

typedef struct sink_session sink_session;

/* Told of each row or cell that is refused, once, however often its command is tried. */
typedef sleet_status session_refusal(sink_session *session, const load_refusal *refusal);

/* The owner fills in the first group of members. */
struct sink_session {
    const sink_driver *driver;
    sink_target target;
    const char *job_id, *sink_name; /* the first is NULL without checkpoints */
    sleet_duration timeout;         /* for each batch */
    session_refusal *refused;
    sink_loader loader; /* of which the owner gives only the limit on refusals */

    void *connection;
    bool in_transaction;
    sink_step step;         /* of the command that is under way */
    uint64_t inserted;      /* how much of the spool the transaction has */
    int64_t moved_position; /* the commits of a file that was moved, until the next file has them */
    sleet_buffer batch;
    bool marked; /* a row of the batch was marked */
    sql_text sql;
};

/* After a failure the message is in the target, and the command may be tried again. */
sleet_status session_run(sink_session *session, const sink_command *command);

/* Gives up the open transaction and its locks. */
void session_roll_back(sink_session *session);

void session_release(sink_session *session);

#endif
