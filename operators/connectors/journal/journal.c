#include <sleet/journal.h>

#include "entry.h"
#include "segment_log.h"

#include <errno.h>
#include <inttypes.h>
#include <sleet/declare.h>
#include <sleet/state.h>
#include <sleet/thread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

enum {
    DISK_BYTES_DEFAULT = 1 << 30,
    MEMORY_BYTES_DEFAULT = 4 << 20,
    PAYLOAD_BYTES_DEFAULT = 1 << 20,
    BYTES_MAX_LEAST = 4096,
    SEGMENT_BYTES_MOST = 16 << 20,
    BATCH_BYTES_MOST = 256 << 10,
    EXCERPT_BYTES = 256, /* what is kept of a payload that is too long */
};
#define FULL_WARNING_EVERY SLEET_MINUTES(1)

/* The intake thread's own. */
typedef struct writer_side {
    sleet_buffer batch;
    uint32_t count;
    sleet_status failure; /* of an append */
    sleet_time last_arrival;
    sleet_time next_warning;
} writer_side;

/* The task's own. */
typedef struct reader_side {
    sleet_buffer batch;
    sleet_str unread;
    uint64_t next; /* the number of the first entry in `unread` */
    double *bytes_gauge;

    /* By the checkpoint's parity, since one may be saved before the last is committed. */
    struct {
        uint64_t checkpoint, number;
    } kept[2];
} reader_side;

typedef struct shared_side {
    pthread_mutex_t lock;
    uint64_t bytes;      /* on disk, or in `queue` */
    uint64_t synced;     /* the number of the first entry that is not yet readable */
    sleet_buffer queue;  /* the synced entries, without a state folder */
    bool stopping;       /* the task has asked intake to end */
    sleet_status result; /* SLEET_AGAIN while intake runs; any other makes `error` the task's */
    sleet_error error;
} shared_side;

struct sleet_journal {
    sleet_context *ctx;
    sleet_journal_config config; /* with the defaults filled in */
    uint64_t part_bytes;         /* a quarter of the limit: bounds batches and segments */
    bool on_disk, started;
    segment_log files;
    pthread_t thread;
    int nudge; /* an eventfd: there is room again, or intake must end */
    writer_side writer;
    reader_side reader;
    shared_side shared;
};

static uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

/* The intake thread */

static sleet_time clock_now(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return SLEET_SECONDS(now.tv_sec) + now.tv_nsec;
}

/* In memory, a full queue is ordinary back-pressure. On disk the job is far behind. */
static void warn_full(sleet_journal *journal, sleet_time now) {
    if (!journal->on_disk || now < journal->writer.next_warning) return;
    journal->writer.next_warning = now + FULL_WARNING_EVERY;
    sleet_log(journal->ctx, SLEET_LOG_WARNING,
              "the journal has reached its limit of %" PRIu64
              " bytes; intake waits until a checkpoint frees some",
              journal->config.bytes_max);
}

sleet_status sleet_journal_wait(sleet_journal *journal, struct pollfd *watch,
                                sleet_duration timeout) {
    shared_side *shared = &journal->shared;
    const sleet_time deadline = sleet_time_add(clock_now(CLOCK_MONOTONIC), timeout);
    for (;;) {
        pthread_mutex_lock(&shared->lock);
        const bool stopping = shared->stopping, full = shared->bytes >= journal->config.bytes_max;
        pthread_mutex_unlock(&shared->lock);
        if (stopping) return SLEET_END;
        if (!full && !watch) return SLEET_OK;

        const sleet_time now = clock_now(CLOCK_MONOTONIC);
        if (full) warn_full(journal, now);
        const sleet_duration left = deadline > now ? deadline - now : 0;
        const struct timespec span = {(time_t)(left / SLEET_SECONDS(1)),
                                      (long)(left % SLEET_SECONDS(1))};
        struct pollfd fds[] = {{.fd = journal->nudge, .events = POLLIN},
                               full ? (struct pollfd){.fd = -1} : *watch};
        if (ppoll(fds, 2, timeout == SLEET_FOREVER ? NULL : &span, NULL) == 0)
            return full ? SLEET_ERR_LIMIT : SLEET_AGAIN;

        if (fds[0].revents) {
            eventfd_read(journal->nudge, &(eventfd_t){0});
        } else if (!full && fds[1].revents) {
            watch->revents = fds[1].revents;
            return SLEET_OK;
        }
    }
}

/* Readings that share an arrival time would be taken for repeats of one another, and PostgreSQL
 * tells only microseconds apart. A clock that is well behind the last arrival has been set back. */
static sleet_time arrival_after(sleet_time last) {
    const sleet_time now = clock_now(CLOCK_REALTIME), next = last + SLEET_MICROS(1);
    return now < next && now > last - SLEET_SECONDS(1) ? next : now;
}

bool sleet_journal_append(sleet_journal *journal, sleet_str source, sleet_str payload) {
    writer_side *writer = &journal->writer;

    writer->last_arrival = arrival_after(writer->last_arrival);

    sleet_journal_entry entry = {.arrived = writer->last_arrival,
                                 .source = source,
                                 .payload = payload,
                                 .size = payload.size};
    if (payload.size > journal->config.payload_bytes_max)
        entry.payload.size = (size_t)least(EXCERPT_BYTES, journal->config.payload_bytes_max);
    if (writer->failure == SLEET_OK) writer->failure = entry_encode(&entry, &writer->batch);
    if (writer->batch.size > SEGMENT_BATCH_BYTES_MAX) writer->failure = SLEET_ERR_LIMIT;
    writer->count++;
    return writer->failure == SLEET_OK &&
           writer->batch.size < least(journal->part_bytes, BATCH_BYTES_MOST);
}

sleet_status sleet_journal_sync(sleet_journal *journal, sleet_error *err) {
    writer_side *writer = &journal->writer;
    shared_side *shared = &journal->shared;
    if (writer->failure != SLEET_OK)
        return sleet_error_set(err, writer->failure, "cannot add to the journal's batch: %s",
                               sleet_status_text(writer->failure));
    if (writer->count == 0) return SLEET_OK;

    const sleet_str entries = {writer->batch.data, writer->batch.size};
    uint64_t grown = entries.size;
    if (journal->on_disk)
        SLEET_TRY(segment_log_append(&journal->files, entries, writer->count, &grown, err));

    pthread_mutex_lock(&shared->lock);
    const sleet_status status =
        journal->on_disk ? SLEET_OK
                         : sleet_buffer_append(&shared->queue, entries.data, entries.size);
    if (status == SLEET_OK) {
        shared->bytes += grown;
        shared->synced += writer->count;
    }
    pthread_mutex_unlock(&shared->lock);

    writer->batch.size = 0;
    writer->count = 0;
    sleet_wake(journal->ctx);
    return status;
}

static void *run_intake(void *argument) {
    sleet_journal *journal = argument;
    shared_side *shared = &journal->shared;
    const sleet_status status =
        journal->config.intake(journal, journal->config.state, &shared->error);
    pthread_mutex_lock(&shared->lock);
    shared->result = status == SLEET_OK || status == SLEET_AGAIN ? SLEET_END : status;
    pthread_mutex_unlock(&shared->lock);
    sleet_wake(journal->ctx);
    return NULL;
}

/* The task */

static sleet_status open_files(sleet_journal *journal) {
    sleet_context *ctx = journal->ctx;
    const char *folder;
    SLEET_TRY(sleet_state_folder(ctx, &folder));
    segment_log_found found;
    SLEET_TRY(segment_log_open(&journal->files, ctx, folder,
                               least(journal->part_bytes, SEGMENT_BYTES_MOST),
                               journal->config.resume_at, &found, sleet_context_error(ctx)));
    if (found.torn)
        sleet_log(ctx, SLEET_LOG_WARNING,
                  "dropped %" PRIu64 " bytes that a crash left half written in %s", found.torn,
                  journal->files.writer.path);
    journal->shared.bytes = found.bytes;
    journal->shared.synced = journal->files.writer.next;
    sleet_journal_keep(journal, journal->config.resume_at);
    return SLEET_OK;
}

static sleet_status start_intake(sleet_journal *journal) {
    journal->nudge = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (journal->nudge < 0)
        return sleet_fail(journal->ctx, SLEET_ERR_IO, "cannot make an eventfd: %s",
                          strerror(errno));
    if (sleet_is_draining(journal->ctx)) {
        journal->shared.result = SLEET_END;
        return SLEET_OK;
    }
    SLEET_TRY(sleet_thread_start(&journal->thread, run_intake, journal,
                                 sleet_context_error(journal->ctx)));
    journal->started = true;
    return SLEET_OK;
}

static sleet_status set_up(sleet_journal *journal) {
    sleet_journal_config *config = &journal->config;
    if (!config->bytes_max)
        config->bytes_max = journal->on_disk ? DISK_BYTES_DEFAULT : MEMORY_BYTES_DEFAULT;
    if (!config->payload_bytes_max) config->payload_bytes_max = PAYLOAD_BYTES_DEFAULT;
    if (config->bytes_max < BYTES_MAX_LEAST)
        return sleet_fail(journal->ctx, SLEET_ERR_INVALID,
                          "the journal's limit is %" PRIu64 " bytes, and must be at least %d",
                          config->bytes_max, BYTES_MAX_LEAST);
    if (config->payload_bytes_max > SLEET_TUPLE_BYTES_MAX)
        return sleet_fail(journal->ctx, SLEET_ERR_INVALID,
                          "the limit on a payload is %zu bytes, and may be at most %d",
                          config->payload_bytes_max, SLEET_TUPLE_BYTES_MAX);
    journal->part_bytes = config->bytes_max / 4;

    SLEET_TRY(
        sleet_gauge(journal->ctx, "journal_bytes", SLEET_GAUGE_SUM, &journal->reader.bytes_gauge));
    if (journal->on_disk) SLEET_TRY(open_files(journal));
    return start_intake(journal);
}

sleet_status sleet_journal_new(sleet_context *ctx, const sleet_journal_config *config,
                               sleet_journal **out) {
    *out = NULL;
    sleet_journal *journal = malloc(sizeof *journal);
    if (!journal) return SLEET_ERR_MEMORY;
    *journal = (sleet_journal){
        .ctx = ctx,
        .config = *config,
        .on_disk = sleet_state_id(ctx) != NULL,
        .files = {.folder_fd = -1, .writer.fd = -1, .reader.fd = -1},
        .nudge = -1,
        .shared = {.lock = PTHREAD_MUTEX_INITIALIZER, .result = SLEET_AGAIN},
    };
    const sleet_status status = set_up(journal);
    if (status == SLEET_OK)
        *out = journal;
    else
        sleet_journal_free(journal);
    return status;
}

/* With the lock held. */
static void give_back(sleet_journal *journal, uint64_t bytes) {
    if (journal->shared.bytes >= journal->config.bytes_max) eventfd_write(journal->nudge, 1);
    journal->shared.bytes -= bytes;
    *journal->reader.bytes_gauge = (double)journal->shared.bytes;
}

static sleet_status fetch_batch(sleet_journal *journal) {
    reader_side *reader = &journal->reader;
    shared_side *shared = &journal->shared;
    if (journal->on_disk) reader->next = journal->files.reader.next;

    pthread_mutex_lock(&shared->lock);
    const sleet_status status = reader->next < shared->synced ? SLEET_OK : shared->result;
    *reader->bytes_gauge = (double)shared->bytes;
    if (status == SLEET_OK && !journal->on_disk) {
        const sleet_buffer spent = {reader->batch.data, 0, reader->batch.capacity};
        reader->batch = shared->queue;
        shared->queue = spent;
        give_back(journal, reader->batch.size);
    }
    pthread_mutex_unlock(&shared->lock);

    sleet_error *err = sleet_context_error(journal->ctx);
    if (status == SLEET_AGAIN || status == SLEET_END) return status;
    if (status != SLEET_OK) {
        *err = shared->error;
        return status;
    }
    if (journal->on_disk) SLEET_TRY(segment_log_read(&journal->files, &reader->batch, err));
    reader->unread = (sleet_str){reader->batch.data, reader->batch.size};
    return SLEET_OK;
}

sleet_status sleet_journal_read(sleet_journal *journal, sleet_journal_entry *out) {
    reader_side *reader = &journal->reader;
    do {
        if (reader->unread.size == 0) SLEET_TRY(fetch_batch(journal));
        if (!entry_decode(&reader->unread, out))
            return sleet_fail(journal->ctx, SLEET_ERR_STATE,
                              "the journal %s is damaged: entry %" PRIu64 " cannot be read",
                              journal->files.reader.path, reader->next);
        out->number = reader->next++;
    } while (out->number < journal->config.resume_at);
    return SLEET_OK;
}

void sleet_journal_keep(sleet_journal *journal, uint64_t number) {
    const uint64_t checkpoint = sleet_checkpoint_number(journal->ctx);
    journal->reader.kept[checkpoint % 2].checkpoint = checkpoint;
    journal->reader.kept[checkpoint % 2].number = number;
}

sleet_status sleet_journal_trim(sleet_journal *journal, uint64_t checkpoint) {
    if (!journal->on_disk || journal->reader.kept[checkpoint % 2].checkpoint != checkpoint)
        return SLEET_OK;
    uint64_t freed;
    SLEET_TRY(segment_log_trim(&journal->files, journal->reader.kept[checkpoint % 2].number, &freed,
                               sleet_context_error(journal->ctx)));
    pthread_mutex_lock(&journal->shared.lock);
    give_back(journal, freed);
    pthread_mutex_unlock(&journal->shared.lock);
    return SLEET_OK;
}

void sleet_journal_stop(sleet_journal *journal) {
    pthread_mutex_lock(&journal->shared.lock);
    journal->shared.stopping = true;
    pthread_mutex_unlock(&journal->shared.lock);
    eventfd_write(journal->nudge, 1);
}

void sleet_journal_free(sleet_journal *journal) {
    if (!journal) return;
    if (journal->started) {
        sleet_journal_stop(journal);
        pthread_join(journal->thread, NULL);
    }
    if (journal->nudge >= 0) close(journal->nudge);
    segment_log_close(&journal->files);
    sleet_buffer_release(&journal->writer.batch);
    sleet_buffer_release(&journal->reader.batch);
    sleet_buffer_release(&journal->shared.queue);
    pthread_mutex_destroy(&journal->shared.lock);
    free(journal);
}
