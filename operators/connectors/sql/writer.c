#include "writer.h"

#include <errno.h>
#include <sleet/codec.h>
#include <sleet/thread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { REFUSAL_BYTES_MAX = 1 << 20 }; /* the thread then waits for the task to take them */
#define FIRST_PAUSE SLEET_MILLIS(10)
#define LONGEST_PAUSE SLEET_SECONDS(1)
#define REMINDER SLEET_SECONDS(30)

struct sink_writer {
    sink_session session; /* the thread's; first, for `refused` */
    sleet_context *task;
    sleet_duration timeout, retry_for;
    int cancel_fd;
    pthread_t thread;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t changed;
    sink_job job;
    sleet_status status; /* SLEET_AGAIN from submit until the job is done */
    sleet_error failure;
    writer_news news;
    bool closing;
};

static sleet_time now(void) {
    return sleet_deadline_after(0, -1).at;
}

static sleet_status refused(sink_session *session, sleet_values row, const char *reason) {
    sink_writer *self = (sink_writer *)session;
    pthread_mutex_lock(&self->lock);
    while (self->news.refusals.size > REFUSAL_BYTES_MAX && !self->closing) {
        sleet_wake(self->task);
        pthread_cond_wait(&self->changed, &self->lock);
    }
    sleet_status status =
        sleet_values_encode(SLEET_VALUES(sleet_text(reason)), &self->news.refusals);
    if (status == SLEET_OK) status = sleet_values_encode(row, &self->news.refusals);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static void note_outage(sink_writer *self) {
    pthread_mutex_lock(&self->lock);
    self->news.down = true;
    self->news.retries++;
    pthread_mutex_unlock(&self->lock);
    sleet_wake(self->task);
}

/* The timeout grows, since widening a large table may simply take that long. */
static sleet_status persist(sink_writer *self, const sink_job *job) {
    sink_session *session = &self->session;
    sleet_error *err = &session->target.err;
    sleet_deadline give_up = {.cancel_fd = self->cancel_fd};
    sleet_time remind_at = SLEET_TIME_MIN;
    session->timeout = self->timeout;
    for (sleet_duration pause = FIRST_PAUSE;;
         pause = pause < LONGEST_PAUSE / 2 ? pause * 2 : LONGEST_PAUSE) {
        const sleet_status status = session_run(session, job);
        const bool first = pause == FIRST_PAUSE;
        if (status == SLEET_OK && !first) {
            sleet_log(self->task, SLEET_LOG_INFO, "the database is back");
            sleet_trouble_clear(self->task);
        }
        if (status != SLEET_ERR_IO && status != SLEET_ERR_TIMEOUT) return status;

        if (first) give_up.at = sleet_time_add(now(), self->retry_for);
        if (!sleet_deadline_left(&give_up))
            return sleet_error_set(err, status, "%s (gave up; see `retry_for`)", err->message);
        sleet_trouble_set(self->task, "waiting for the database: %s", err->message);
        if (now() >= remind_at) {
            sleet_log(self->task, SLEET_LOG_WARNING, "waiting for the database: %s", err->message);
            remind_at = now() + REMINDER;
        }
        if (status == SLEET_ERR_TIMEOUT)
            session->timeout = sleet_time_add(session->timeout, session->timeout);
        note_outage(self);
        const sleet_deadline rested = sleet_deadline_after(pause, self->cancel_fd);
        sleet_deadline_wait(&rested, -1, SLEET_READABLE);
    }
}

/* With the lock held. An open transaction is given up at `keep_until`, so that its locks cannot
 * hold back another sink, and with it the checkpoint, for ever. */
static void await_job(sink_writer *self, sleet_time keep_until) {
    const struct timespec limit = {keep_until / SLEET_SECONDS(1), keep_until % SLEET_SECONDS(1)};
    while (self->status != SLEET_AGAIN && !self->closing) {
        if (!self->session.in_transaction) {
            pthread_cond_wait(&self->changed, &self->lock);
        } else if (pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &limit)) {
            pthread_mutex_unlock(&self->lock);
            session_roll_back(&self->session);
            pthread_mutex_lock(&self->lock);
        }
    }
}

static void *serve(void *argument) {
    sink_writer *self = argument;
    pthread_mutex_lock(&self->lock);
    for (await_job(self, 0); !self->closing;) {
        const sink_job job = self->job;
        pthread_mutex_unlock(&self->lock);
        const sleet_time began = now();
        const sleet_status status = persist(self, &job);
        const sleet_time ended = now();

        pthread_mutex_lock(&self->lock);
        self->status = status;
        self->failure = self->session.target.err;
        self->news.down = false;
        sleet_wake(self->task);
        /* Keeping the rows is worth about as long as inserting them again would take. */
        const sleet_duration worth = ended - began < self->timeout ? ended - began : self->timeout;
        await_job(self, ended + worth + self->session.driver->linger);
    }
    pthread_mutex_unlock(&self->lock);
    session_release(&self->session);
    return NULL;
}

sleet_status writer_new(sleet_context *task, const sink_driver *driver,
                        const sleet_database_sink_config *config, sink_writer **out) {
    sink_writer *self = malloc(sizeof *self);
    if (!self) return SLEET_ERR_MEMORY;
    *self = (sink_writer){.session = {.task = task,
                                      .driver = driver,
                                      .target = {.address = config->url,
                                                 .table = config->table,
                                                 .fields = sleet_input_schema(task, 0)->fields},
                                      .job_id = sleet_state_id(task),
                                      .sink_name = sleet_component_name(task),
                                      .refused = refused},
                          .task = task,
                          .timeout = config->timeout,
                          .retry_for = config->retry_for,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER};
    self->cancel_fd = self->session.target.deadline.cancel_fd = eventfd(0, EFD_CLOEXEC);

    const sleet_status status =
        self->cancel_fd < 0
            ? sleet_fail(task, SLEET_ERR_IO, "cannot make an eventfd: %s", strerror(errno))
            : sleet_thread_start(&self->thread, serve, self, sleet_context_error(task));
    if (status == SLEET_OK) {
        *out = self;
        return SLEET_OK;
    }
    if (self->cancel_fd >= 0) close(self->cancel_fd);
    free(self);
    return status;
}

void writer_free(sink_writer *writer) {
    if (!writer) return;
    eventfd_write(writer->cancel_fd, 1);
    pthread_mutex_lock(&writer->lock);
    writer->closing = true;
    pthread_cond_signal(&writer->changed);
    pthread_mutex_unlock(&writer->lock);

    pthread_join(writer->thread, NULL);
    close(writer->cancel_fd);
    sleet_buffer_release(&writer->news.refusals);
    free(writer);
}

void writer_submit(sink_writer *writer, sink_job job) {
    pthread_mutex_lock(&writer->lock);
    writer->job = job;
    writer->status = SLEET_AGAIN;
    pthread_cond_signal(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
}

sleet_status writer_poll(sink_writer *writer, writer_news *news, sleet_error *err) {
    pthread_mutex_lock(&writer->lock);
    const sleet_status status = writer->status;
    if (status != SLEET_OK && status != SLEET_AGAIN) *err = writer->failure;
    *news = writer->news;
    writer->news = (writer_news){.down = news->down};
    if (news->refusals.size) pthread_cond_signal(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
    return status;
}
