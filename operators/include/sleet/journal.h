/* The journal stands between a source that cannot rewind and its spout. An intake thread appends
 * what arrives while the task reads it, so intake goes on when the spout is paused or out of
 * credit. With a state folder the entries are on disk until a checkpoint covers them; without one
 * they wait in memory. The component must have one task. */
#ifndef SLEET_JOURNAL_H
#define SLEET_JOURNAL_H

#include <poll.h>
#include <sleet/context.h>

SLEET_BEGIN_API

typedef struct sleet_journal sleet_journal;

/* The body of the intake thread, which has all signals blocked. It repeats wait, append and sync
 * until the source ends or the wait returns SLEET_END, and then returns SLEET_END. Any other status
 * is an error, which the task gets after the last entry. */
typedef sleet_status sleet_intake(sleet_journal *journal, void *state, sleet_error *err);

typedef struct sleet_journal_config {
    sleet_intake *intake;
    void *state;

    /* The number of the first entry to read: what was last given to sleet_journal_keep in the
     * checkpoint that the task was restored from, or else 0. */
    uint64_t resume_at;

    /* At this size intake waits, and so holds the source back: 1 GiB on disk, 4 MiB in memory, and
     * at least 4 KiB. The batch in hand may go past it. */
    uint64_t bytes_max;

    /* Of a longer payload only the beginning is kept: 1 MiB, and at most SLEET_TUPLE_BYTES_MAX. */
    size_t payload_bytes_max;
} sleet_journal_config;

typedef struct sleet_journal_entry {
    uint64_t number;    /* they count from 0, across runs */
    sleet_time arrived; /* by the wall clock; it rises unless that is set back */
    sleet_str source;   /* such as a topic */
    sleet_str payload;
    uint64_t size; /* of the payload as it came; above payload.size if it was too long to keep */
} sleet_journal_entry;

/* The task's calls. A failure leaves its message in the context. */

/* In `start`: recovers the journal, and starts the intake thread unless the run only drains. */
sleet_status sleet_journal_new(sleet_context *ctx, const sleet_journal_config *config,
                               sleet_journal **out);

/* In `next`: lends the next entry until the next call. SLEET_AGAIN if there is none now (the task
 * is woken when there is), and SLEET_END once intake has ended and all is read. */
sleet_status sleet_journal_read(sleet_journal *journal, sleet_journal_entry *out);

/* In `save`: this checkpoint will resume at entry `number`, which the spout saves itself. */
void sleet_journal_keep(sleet_journal *journal, uint64_t number);

/* In `commit`: deletes what that checkpoint no longer needs. */
sleet_status sleet_journal_trim(sleet_journal *journal, uint64_t checkpoint);

/* In `drain`: asks intake to end. What it has taken can still be read. */
void sleet_journal_stop(sleet_journal *journal);

/* In `close`: stops intake and waits for its thread. */
void sleet_journal_free(sleet_journal *journal);

/* The intake thread's calls. */

/* Waits until the journal has room and `watch` is ready; with NULL, for room alone. Returns
 * SLEET_END when intake must end. After `timeout` it returns SLEET_ERR_LIMIT if the journal is
 * full, and otherwise SLEET_AGAIN. */
sleet_status sleet_journal_wait(sleet_journal *journal, struct pollfd *watch,
                                sleet_duration timeout);

/* Adds a copy to the batch in hand. Returns whether the batch has room for more. A failure shows
 * at the sync. */
bool sleet_journal_append(sleet_journal *journal, sleet_str source, sleet_str payload);

/* Writes and syncs the batch in hand, and hands it to the task. Only after SLEET_OK may the source
 * be told that it arrived. */
sleet_status sleet_journal_sync(sleet_journal *journal, sleet_error *err);

SLEET_END_API
#endif
