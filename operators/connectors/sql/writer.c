#include "writer.h"

#include <sleet/codec.h>
#include <sleet/pool.h>
#include <stdlib.h>

enum { REFUSAL_BYTES_MAX = 1 << 20 }; /* the thread then waits for the task to take them */

struct sink_writer {
    sink_session session; /* the thread's; first, for `refused` */
    sleet_context *task;
    sleet_pool *thread;
    sleet_request request;
    sink_command command;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t taken;
    sleet_status status; /* SLEET_AGAIN from submit until the command is done */
    sleet_error failure;
    sleet_buffer refusals;
    bool closing;
};

static sleet_time now(void) {
    return sleet_deadline_after(0, -1).at;
}

static sleet_status refused(sink_session *session, const load_refusal *refusal) {
    sink_writer *self = (sink_writer *)session;
    pthread_mutex_lock(&self->lock);
    while (self->refusals.size > REFUSAL_BYTES_MAX && !self->closing) {
        sleet_wake(self->task);
        pthread_cond_wait(&self->taken, &self->lock);
    }
    sleet_status status = sleet_values_encode(
        SLEET_VALUES(sleet_text(refusal->reason), sleet_bool(refusal->is_cell)), &self->refusals);
    if (status == SLEET_OK) status = sleet_values_encode(refusal->row, &self->refusals);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static sleet_status try_command(sleet_pool_call *call) {
    sink_writer *self = call->owner;
    sink_session *session = &self->session;
    session->timeout = call->timeout;
    session->target.deadline = call->deadline;
    const sleet_time began = now();
    const sleet_status status = session_run(session, &self->command);
    if (status != SLEET_OK) call->err = session->target.err;

    /* An open transaction is given up in time, so that its locks cannot hold back another sink, and
     * with it the checkpoint, for ever. Keeping its rows is worth about as long as inserting them
     * again would take. */
    const sleet_duration took = now() - began, worth = took < call->timeout ? took : call->timeout;
    call->idle_after = session->in_transaction ? worth + session->driver->linger : 0;
    return status;
}

static void finish_command(sleet_pool_call *call, sleet_status status) {
    sink_writer *self = call->owner;
    pthread_mutex_lock(&self->lock);
    self->status = status;
    if (status != SLEET_OK) self->failure = call->err;
    pthread_mutex_unlock(&self->lock);
}

static void give_up_transaction(sleet_pool_call *call) {
    session_roll_back(&((sink_writer *)call->owner)->session);
}

static void release_session(sleet_pool_call *call) {
    session_release(&((sink_writer *)call->owner)->session);
}

sleet_status writer_new(sleet_context *task, const char *name, const sink_driver *driver,
                        const sink_target *target, const sleet_database_sink_config *config,
                        sink_writer **out) {
    sink_writer *self = malloc(sizeof *self);
    if (!self) return SLEET_ERR_MEMORY;
    *self = (sink_writer){.session = {.driver = driver,
                                      .target = *target,
                                      .job_id = sleet_state_id(task),
                                      .sink_name = name,
                                      .refused = refused,
                                      .loader.refusals.limit = config->refusals_max},
                          .task = task,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .taken = PTHREAD_COND_INITIALIZER};
    const sleet_pool_config thread = {.task = task,
                                      .server = "the database",
                                      .owner = self,
                                      .timeout = config->timeout,
                                      .retry_for = config->retry_for,
                                      .run = try_command,
                                      .finish = finish_command,
                                      .idle = give_up_transaction,
                                      .release = release_session};
    const sleet_status status = sleet_pool_new(&thread, &self->thread, sleet_context_error(task));
    if (status == SLEET_OK)
        *out = self;
    else
        free(self);
    return status;
}

void writer_free(sink_writer *writer) {
    if (!writer) return;
    pthread_mutex_lock(&writer->lock);
    writer->closing = true;
    pthread_cond_signal(&writer->taken);
    pthread_mutex_unlock(&writer->lock);

    sleet_pool_free(writer->thread);
    sleet_buffer_release(&writer->refusals);
    free(writer);
}

void writer_submit(sink_writer *writer, sink_command command) {
    writer->command = command;
    writer->status = SLEET_AGAIN;
    sleet_pool_submit(writer->thread, &writer->request);
}

sleet_status writer_poll(sink_writer *writer, writer_report *report, sleet_error *err) {
    pthread_mutex_lock(&writer->lock);
    const sleet_status status = writer->status;
    if (status != SLEET_OK && status != SLEET_AGAIN) *err = writer->failure;
    report->refusals = writer->refusals;
    writer->refusals = (sleet_buffer){0};
    pthread_cond_signal(&writer->taken);
    pthread_mutex_unlock(&writer->lock);

    const sleet_pool_activity activity = sleet_pool_take_activity(writer->thread);
    report->retries = activity.retries;
    report->down = activity.down;
    return status;
}
