#include "session.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define POSITIONS "sleet_positions"
#define REFUSED "sleet_refused"

static void renew_deadline(sink_session *self) {
    self->target.deadline = sleet_deadline_after(self->timeout, self->target.deadline.cancel_fd);
}

static sleet_status run(sink_session *self, const char *sql) {
    return self->driver->execute(self->connection, sql, NULL, 0, NULL);
}

/* A statement about one of the sink's own tables, which stand beside the user's. */
static const char *own_table_sql(sink_session *self, const char *before, const char *table,
                                 const char *after) {
    sql_add_table(&self->sql, before, self->target.table, self->driver->schemas, table);
    sql_add(&self->sql, "%s", after);
    return sql_finish(&self->sql);
}

static void close_connection(sink_session *self) {
    if (self->connection) self->driver->disconnect(self->connection);
    free(self->connection);
    self->connection = NULL;
    self->in_transaction = false;
}

static sleet_status begin(sink_session *self) {
    self->in_transaction = true;
    self->inserted = 0;
    return self->driver->begin(self->connection);
}

static sleet_status finish(sink_session *self, const char *how) {
    renew_deadline(self);
    self->in_transaction = false;
    return run(self, how);
}

/* Connecting */

/* It looks before it creates, for a user who may write to the table but not make one. */
static sleet_status make_positions(sink_session *self) {
    SLEET_TRY(begin(self));
    const sleet_status status =
        run(self, own_table_sql(self, "SELECT 1 FROM ", POSITIONS, " LIMIT 0"));
    if (status != SLEET_OK && status != SLEET_ERR_INVALID) return status;
    SLEET_TRY(finish(self, "ROLLBACK"));
    if (status == SLEET_OK) return status;

    SLEET_TRY(begin(self));
    SLEET_TRY(run(
        self,
        own_table_sql(self, "CREATE TABLE IF NOT EXISTS ", POSITIONS,
                      " (job text, sink text, spool bigint NOT NULL, PRIMARY KEY (job, sink))")));
    return finish(self, "COMMIT");
}

/* The file that takes the place of a moved one counts on from that one's commits. */
static sleet_status hand_position_on(sink_session *self) {
    char number[SLEET_NUMBER_TEXT_MAX];
    snprintf(number, sizeof number, "%" PRId64, self->moved_position);
    SLEET_TRY(self->driver->execute(self->connection,
                                    own_table_sql(self, "INSERT INTO ", POSITIONS,
                                                  " VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"),
                                    (const char *[]){self->job_id, self->sink_name, number}, 3,
                                    NULL));
    self->moved_position = 0;
    return SLEET_OK;
}

static sleet_status connect(sink_session *self) {
    self->connection = calloc(1, self->driver->connection_size);
    if (!self->connection) return SLEET_ERR_MEMORY;
    sleet_status status = self->driver->connect(self->connection, &self->target);
    if (status == SLEET_OK && self->job_id) status = make_positions(self);
    if (status == SLEET_OK && self->moved_position) status = hand_position_on(self);
    if (status != SLEET_OK) close_connection(self);
    return status;
}

static bool has_moved(const sink_session *self) {
    return self->connection && self->driver->has_moved && self->driver->has_moved(self->connection);
}

/* Rows that were only tried are rolled back, and so go to the new file. */
static sleet_status follow_move(sink_session *self) {
    if (self->in_transaction) (void)finish(self, "ROLLBACK"); /* a failure may have ended it */
    if (self->job_id)
        SLEET_TRY(self->driver->execute(
            self->connection,
            own_table_sql(self, "SELECT spool FROM ", POSITIONS, " WHERE job = $1 AND sink = $2"),
            (const char *[]){self->job_id, self->sink_name}, 2, &self->moved_position));
    SLEET_TRY(self->driver->leave_moved(self->connection));
    close_connection(self);
    sleet_log(self->target.task, SLEET_LOG_WARNING,
              "%s was moved or deleted; further rows go to the file that now has this name, or to "
              "a new one",
              self->target.address);
    return connect(self);
}

/* Refused rows */

/* The row passed its try, and its checkpoint is complete, so it can no longer be set aside. The
 * table must have changed since. */
static sleet_status keep_in_database(sink_session *self, sleet_values row, const char *reason) {
    sleet_log(self->target.task, SLEET_LOG_WARNING,
              "a row was refused after its checkpoint, and is kept in the table " REFUSED ": %s",
              reason);
    SLEET_TRY(run(self, own_table_sql(self, "CREATE TABLE IF NOT EXISTS ", REFUSED,
                                      " (job text, sink text, reason text, fields text)")));
    sleet_buffer json = {0};
    sleet_status status = sleet_values_to_json(self->target.shape.fields, row.items, &json);
    if (status == SLEET_OK) status = sleet_buffer_append(&json, "", 1);
    if (status == SLEET_OK)
        status = self->driver->execute(
            self->connection,
            own_table_sql(self, "INSERT INTO ", REFUSED, " VALUES ($1, $2, $3, $4)"),
            (const char *[]){self->job_id, self->sink_name, reason, json.data}, 4, NULL);
    sleet_buffer_release(&json);
    return status;
}

static sleet_status handle_refusal(void *owner, const load_refusal *refusal) {
    sink_session *self = owner;
    if (self->step == SINK_COMMIT) return keep_in_database(self, refusal->row, refusal->reason);
    (refusal->is_cell ? rows_mark_partial : rows_mark_refused)(refusal->notes);
    self->marked = true;
    return self->refused(self, refusal);
}

static sleet_status insert_batch(sink_session *self, sleet_buffer *batch) {
    sink_loader *loader = &self->loader;
    loader->table.target = &self->target;
    loader->table.driver = self->driver;
    loader->table.connection = self->connection;
    loader->refused = handle_refusal;
    loader->owner = self;
    loader->timeout = self->timeout;
    renew_deadline(self);
    return loader_load(loader, batch);
}

/* Spools */

/* Reads the number of the last spool that was committed. The write locks the row, so it waits for
 * a commit that an earlier connection left under way. */
static sleet_status lock_position(sink_session *self, uint64_t *position) {
    int64_t number = 0;
    SLEET_TRY(
        self->driver->execute(self->connection,
                              own_table_sql(self, "INSERT INTO ", POSITIONS,
                                            " AS p VALUES ($1, $2, 0) ON CONFLICT (job, sink) DO "
                                            "UPDATE SET spool = p.spool RETURNING spool"),
                              (const char *[]){self->job_id, self->sink_name}, 2, &number));
    *position = (uint64_t)number;
    return SLEET_OK;
}

/* SLEET_END if the spool is committed already. */
static sleet_status begin_spool(sink_session *self, const sink_command *command) {
    uint64_t position;
    SLEET_TRY(begin(self));
    SLEET_TRY(lock_position(self, &position));
    if (position + 1 == command->spool.number) return SLEET_OK;
    if (position < command->spool.number && command->is_handover) return SLEET_OK;
    if (position == command->spool.number && command->step == SINK_COMMIT) return SLEET_END;
    return sleet_error_set(
        &self->target.err, SLEET_ERR_STATE,
        "the database and the state folder do not belong together: the table " POSITIONS
        " counts %" PRIu64 " of this job's commits, and the folder is at number %" PRIu64
        ". Bring back the one that was replaced, or start over with a new folder",
        position, command->spool.number);
}

static sleet_status insert_spool(sink_session *self, const sink_command *command) {
    sleet_error *err = &self->target.err;
    while (self->inserted < command->spool.size) {
        uint64_t start = self->inserted;
        SLEET_TRY(spool_read(&command->spool, &self->inserted, &self->batch, err));
        self->marked = false;
        const sleet_status status = insert_batch(self, &self->batch);
        /* The marks must outlast this try, even if it failed. */
        if (self->marked) SLEET_TRY(spool_write(&command->spool, &start, &self->batch, err));
        SLEET_TRY(status);
    }
    return SLEET_OK;
}

static sleet_status run_spool(sink_session *self, const sink_command *command) {
    const sleet_status status = self->in_transaction ? SLEET_OK : begin_spool(self, command);
    if (status == SLEET_END) return finish(self, "ROLLBACK");
    SLEET_TRY(status);
    SLEET_TRY(insert_spool(self, command));
    if (command->step == SINK_TRY) return SLEET_OK;

    char number[SLEET_NUMBER_TEXT_MAX];
    snprintf(number, sizeof number, "%" PRIu64, command->spool.number);
    SLEET_TRY(self->driver->execute(
        self->connection,
        own_table_sql(self, "UPDATE ", POSITIONS, " SET spool = $1 WHERE job = $2 AND sink = $3"),
        (const char *[]){number, self->job_id, self->sink_name}, 3, NULL));
    return finish(self, "COMMIT");
}

static sleet_status run_command(sink_session *self, const sink_command *command) {
    self->step = command->step;
    renew_deadline(self);
    if (has_moved(self)) SLEET_TRY(follow_move(self));
    /* A connection's statements are made for one shape. */
    if (command->shape->rules != self->target.shape.rules) close_connection(self);
    self->target.shape = *command->shape;
    if (!self->connection) SLEET_TRY(connect(self));
    if (command->step == SINK_TRY || command->step == SINK_COMMIT) return run_spool(self, command);

    SLEET_TRY(begin(self));
    SLEET_TRY(insert_batch(self, command->batch));
    return finish(self, command->step == SINK_WRITE ? "COMMIT" : "ROLLBACK");
}

sleet_status session_run(sink_session *session, const sink_command *command) {
    const sleet_status status = run_command(session, command);
    /* This connection is the only way to a moved file, so the next try needs it. */
    if (status != SLEET_OK && !has_moved(session)) close_connection(session);
    if (status == SLEET_ERR_MEMORY) sleet_error_set(&session->target.err, status, "out of memory");
    return status;
}

void session_roll_back(sink_session *session) {
    if (finish(session, "ROLLBACK") != SLEET_OK) close_connection(session);
}

void session_release(sink_session *session) {
    if (has_moved(session) && follow_move(session) != SLEET_OK)
        sleet_log(session->target.task, SLEET_LOG_WARNING,
                  "the database was moved, and the job ends before it could follow: %s",
                  session->target.err.message);
    close_connection(session);
    sleet_buffer_release(&session->batch);
    loader_release(&session->loader);
    sql_release(&session->sql);
}
