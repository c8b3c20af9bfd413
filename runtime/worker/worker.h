/* A worker runs its share of a plan's tasks on one thread, a step at a time. It knows the other
 * workers and the coordinator only through its peer links, and reads the time only from the plan's
 * clock. */
#ifndef RUNTIME_WORKER_H
#define RUNTIME_WORKER_H

#include "runtime/storage/part_writer.h"
#include "runtime/transport/peer_links.h"
#include "runtime/waker.h"
#include "runtime/worker/key_table.h"
#include "runtime/worker/task.h"

typedef enum worker_phase {
    WORKER_WAITING, /* for the coordinator to start it */
    WORKER_RUNNING,
    WORKER_CLOSING, /* its tasks finish their commits */
    WORKER_CLOSED,
    WORKER_DISMISSED,
} worker_phase;

/* What a task saved at the last checkpoint. */
typedef struct saved_task {
    uint64_t digest, tuples;
} saved_task;

/* How the worker's checkpoints are getting on; save.c explains. */
typedef struct saver {
    part_writer *parts;
    saved_task *last; /* by the task's place in the worker */
    int64_t credit;   /* the bytes that may be spent on writing unchanged keys again */

    /* Of the checkpoint under way. */
    bool is_under_way, has_changes, needs_earlier_part;
    size_t unsaved_tasks;
    uint64_t copied_bytes;
    uint32_t key_group; /* of the key whose records are being written; else SLEET_KEY_GROUPS */
} saver;

struct worker {
    const plan *plan;
    peer_links *peers;
    worker_phase phase;
    waker waker;
    sleet_arena arena;

    task *tasks; /* its own, in the plan's order */
    size_t task_count;
    task **task_by_id; /* these three hold NULL for what belongs to other workers */
    sender **sender_by_channel;
    receiver **receiver_by_channel;
    sleet_time *progress; /* by task id: how far each paced spout has got */

    sleet_time now;         /* when this step began */
    sleet_duration overrun; /* how long the last one took, if a callback held it up */
    sleet_time turn_began, flush_at, beat_at;
    bool busy; /* this step did something that may lead to more */
    bool draining, ended;

    uint64_t checkpoint, committed; /* the last that began, and the last that is complete */
    sleet_time checkpoint_time;     /* the latest that the wall clock has shown at one */
    bool checkpoint_is_last;
    saver saver;
    const char *state_id, *fence_folder;

    key_table keys;
    message_pool pool;
    sleet_buffer *acks; /* by worker: those that wait for the next flush */
    sleet_buffer scratch, parents, anchors, reject_text;
    sleet_buffer views;   /* the tuples of a call of `process_batch` */
    sleet_batch lone_row; /* the input of `process_columns` in acked mode */

    /* Its *site* is the node that it is running, counted from 1, or 0 between turns. A supervisor
     * points this into shared memory, and so can name the component in which a worker died. */
    volatile uint32_t *site;
    uint32_t unwatched_site;

    bool *run_flags; /* by task id; a supervisor keeps them across its workers */
};

/* Says hello on the peer links, which are borrowed and must be connected to the coordinator. */
sleet_status worker_new(const plan *p, peer_links *peers, worker **out, sleet_error *err);

/* Closes the tasks where they stand. */
void worker_free(worker *w);

/* SLEET_OK if another step may get further at once; SLEET_AGAIN if not before the deadline, a frame
 * or the waker; SLEET_END once it is dismissed. After an error it must not be stepped again. */
sleet_status worker_step(worker *w, sleet_error *err);
sleet_time worker_deadline(const worker *w);

/* The first part of a step alone: it takes the frames that wait, and gives no task a turn. */
sleet_status worker_receive(worker *w, sleet_error *err);

/* Adds its tasks' metrics. */
sleet_status worker_account(const worker *w, account *into);

/* How often a quiet link shows that it is whole. */
static inline sleet_duration heartbeat_period(const plan *p) {
    return time_min(SLEET_MILLIS(250), p->options.hang_timeout / 8 + 1);
}

/* Between the worker's own files */

/* Makes the tasks, and joins them by routes and channels. */
sleet_status worker_wire(worker *w);

sleet_status worker_take_frame(worker *w, const frame *f, sleet_error *err);

/* Opens, restores and starts the tasks. */
sleet_status worker_start(worker *w, sleet_error *err);

/* Sends heartbeats if they are due. A long save or restore calls this between callbacks, and so is
 * not taken for a hang. */
sleet_status worker_keep_alive(worker *w, sleet_error *err);

/* Between these two a crash is put down to the task, and so is an error that `status` reports. */
void worker_enter(task *t);
sleet_status worker_leave(task *t, sleet_status status, sleet_error *err);

#endif
