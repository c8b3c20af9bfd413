/* Emitting tuples and watermarks, setting tuples aside, and finishing them later. */
#ifndef SLEET_EMIT_H
#define SLEET_EMIT_H

#include <sleet/batch.h>
#include <sleet/context.h>

SLEET_BEGIN_API

typedef struct sleet_hold sleet_hold;

typedef struct sleet_emit_options {
    size_t stream; /* its number; see sleet_stream_find */
    uint32_t task; /* the receiver, for subscribers with the direct grouping */

    /* Spouts: have `ack` or `fail` called with this id. 0 leaves the tuple untracked. */
    uint64_t message_id;

    /* How far the tuple is behind the watermark of its own file or partition. The runtime raises
     * it to the distance from this task's watermark, and to the late_by of an anchor or of the
     * input in `process` that has the same time. In `process_batch`, pass the input's on. */
    sleet_duration late_by;

    /* Bolts: anchor to these holds, in place of the current input. */
    sleet_hold *const *anchors;
    size_t anchor_count;

    const char *subscriber; /* the name of the one bolt that gets it; NULL for all */
} sleet_emit_options;

/* Queues a copy of the values for each subscriber. It never blocks, and never fails for lack of
 * room. Past SLEET_TUPLE_BYTES_MAX it returns SLEET_ERR_LIMIT. A wrong number of values, or a time
 * field without a time, fails the job even if the status is ignored. */
sleet_status sleet_emit(sleet_context *ctx, sleet_values values);
sleet_status sleet_emit_with(sleet_context *ctx, sleet_values values,
                             const sleet_emit_options *options);

/* Emits an input of the running callback on the default stream as it is, lateness included. */
sleet_status sleet_forward(sleet_context *ctx, const sleet_tuple *in);

/* Emits the rows of a batch on the default stream: the fast way to emit. The batch is the
 * operator's own, or the input of `process_columns` after sleet_batch_keep or sleet_batch_widen.
 * As a rule its memory is passed on and not copied, so afterwards it is empty, and must be started
 * again before it is written. Errors are as for sleet_emit, and the rows from the one at fault on
 * are dropped. */
sleet_status sleet_emit_columns(sleet_context *ctx, sleet_batch *batch);

/* A row of the input of `process_columns` as a tuple, for the calls that take one, such as
 * sleet_hold_take. It is lent until the next call, or until the batch is changed. NULL if there is
 * no such row, or the batch is `encoded`. */
const sleet_tuple *sleet_input_tuple(sleet_context *ctx, const sleet_batch *in, size_t row);

/* sleet_emit and sleet_forward for many tuples. `count` may be 0. After an error the tuples before
 * it have been emitted. */

/* `count` tuples of `width` values lie end to end. `late_by` has one for each tuple, as in
 * sleet_emit_options, or is NULL for 0. */
sleet_status sleet_emit_batch(sleet_context *ctx, const sleet_value *values, size_t width,
                              size_t count, const sleet_duration *late_by);

/* Forwards in[i], an input of the running callback, wherever keep[i] is true. */
sleet_status sleet_forward_batch(sleet_context *ctx, const sleet_tuple *in, size_t count,
                                 const bool *keep);

/* The number of one of this component's streams. SLEET_ERR_INVALID for an unknown name or a side
 * stream. It also works in `declare`, for those declared so far. */
sleet_status sleet_stream_find(sleet_context *ctx, const char *name, size_t *out);

/* Whether a subscriber is out of credit. A resumable callback with much to emit should then return
 * SLEET_AGAIN, which keeps memory flat. */
bool sleet_output_full(const sleet_context *ctx);

/* Event time */

/* Watermarks only rise. On a descending stream they are therefore given in mirrored time, which
 * this converts to and from. */
static inline sleet_time sleet_time_mirror(sleet_time time, bool descending) {
    return descending ? ~time : time;
}

/* Spouts: what is emitted from now on with a time before `watermark` is late. A lower watermark
 * than the last is ignored. */
void sleet_watermark_advance(sleet_context *ctx, sleet_time watermark);

/* Spouts that know where their input ends: the share of it that has been read, from 0 to 1. Times
 * on different keys' clocks do not compare, so this is what keeps the spouts of a bolt with
 * SLEET_ALIGNS_BY_KEY in step. A lower share than the last, as when a file grows, is ignored. */
void sleet_progress_set(sleet_context *ctx, double share);

/* Spouts: the time so far was not silence, as when the source could not be reached. It starts
 * `idle_after` anew, and an idle spout counts again. */
void sleet_silence_reset(sleet_context *ctx);

/* Says that the tuples which this task should be passing on are queued out of its reach, so that no
 * bolt downstream takes their absence for silence. An outage of <sleet/fault.h> does so, as does an
 * output that stays full for 5 s. Any thread may call it until `close` returns. A change wakes the
 * task. */
void sleet_stall_set(const sleet_context *ctx, bool stalled);

/* Bolts: how long ago the run began or the last stall upstream ended, on the clock of
 * sleet_keyed_now. It is 0 during a stall. */
sleet_duration sleet_inputs_flowing_for(const sleet_context *ctx);

/* Bolts: pass on no watermark above `limit`, because tuples that old may yet be emitted.
 * SLEET_TIME_MAX lifts the limit. */
void sleet_watermark_limit(sleet_context *ctx, sleet_time limit);

/* Bolts: the watermark last given to this task; SLEET_TIME_MIN before the first. */
sleet_time sleet_watermark(const sleet_context *ctx);

/* The watermark of one file or partition: the greatest time read from it, less the lateness. */
typedef struct sleet_event_clock {
    sleet_duration lateness; /* SLEET_FOREVER: the watermark never moves */
    sleet_time watermark;    /* starts at SLEET_TIME_MIN */
} sleet_event_clock;

/* Moves the clock for a tuple with this (mirrored) time, and returns the tuple's late_by. */
static inline sleet_duration sleet_event_clock_observe(sleet_event_clock *clock, sleet_time time) {
    if (time < clock->watermark) return sleet_time_sub(clock->watermark, time);
    const sleet_time watermark = sleet_time_sub(time, clock->lateness);
    if (watermark > clock->watermark && clock->lateness != SLEET_FOREVER)
        clock->watermark = watermark;
    return 0;
}

/* Side streams. Every component has one for each reason, named "malformed", "duplicate", "late",
 * "overwritten", "unmatched" and "failed", and one named "rejects" that carries all six. They are
 * counted whether or not a bolt subscribes. Their fields are the same everywhere:
 *     reason, component, source, line, detail, text
 * "replayable_rejects" has the same tuples, and "replayable_losses" all but the duplicates, with
 * further fields that a replay needs where `text` does not tell all. Most are null:
 *     stream, types, bytes, key, arrived, record, cut */

enum { SLEET_REJECT_FIELDS = 6 }; /* those that all side streams have */

typedef enum sleet_reason {
    SLEET_MALFORMED,
    SLEET_DUPLICATE,
    SLEET_LATE,
    SLEET_OVERWRITTEN,
    SLEET_UNMATCHED,
    SLEET_FAILED,
} sleet_reason;
enum { SLEET_REASON_COUNT = SLEET_FAILED + 1 };

const char *sleet_reason_name(sleet_reason reason);

typedef struct sleet_reject {
    sleet_reason reason;
    const char *detail; /* the cause, in words; by default the reason's name */

    /* A tuple gives `source` (its component) and `text` (its values as a JSON object). */
    const sleet_schema *schema;
    const sleet_value *values;

    /* What never became a tuple gives them itself. */
    const char *source; /* a file or a topic; by default this component */
    uint64_t line;      /* from 1; 0 for none */
    sleet_str text;

    /* What else it takes to read that again; zero for none. */
    sleet_str key;      /* a message's, beside its payload */
    sleet_time arrived; /* the time that a message without one would get */
    uint64_t record;    /* from 1, if only this one of the text's records is set aside */
    bool cut;           /* the text is only the beginning, and must never be read as the whole */
} sleet_reject;

/* Counts it, keeps the first of each reason for the report, and emits it to any subscribers. Unless
 * it is a duplicate, it is logged if this task has had none of its reason for a minute. */
sleet_status sleet_set_aside(sleet_context *ctx, const sleet_reject *reject);

/* Whether the next reject's words will be read. If not, they need not be worked out. */
bool sleet_reject_is_read(const sleet_context *ctx, sleet_reason reason);

/* Holds. A bolt that finishes with an input after its callback returns takes a hold on it. The hold
 * keeps a copy of the tuple, and keeps back its ack, later watermarks, barriers and the end. See
 * `flush` in <sleet/operator.h> for holds that stay too long. */

/* `in` is an input of the running callback, and can be held once. */
sleet_status sleet_hold_take(sleet_context *ctx, const sleet_tuple *in, sleet_hold **out);
const sleet_tuple *sleet_hold_tuple(const sleet_hold *hold); /* lent until the hold ends */

/* sleet_emit_columns, with the rows anchored to the hold in place of the current input. */
sleet_status sleet_hold_emit_columns(sleet_context *ctx, sleet_hold *hold, sleet_batch *batch);

/* Each ends and frees the hold, even after an error, as returning SLEET_OK or SLEET_NACK would
 * have. Holds that are left when the task closes are freed for it. */
sleet_status sleet_hold_ack(sleet_context *ctx, sleet_hold *hold);
sleet_status sleet_hold_fail(sleet_context *ctx, sleet_hold *hold, const char *detail);

/* Sets the tuple aside and acks it, so that in acked mode too it is not replayed. */
sleet_status sleet_hold_set_aside(sleet_context *ctx, sleet_hold *hold, sleet_reason reason,
                                  const char *detail);

/* In acked mode, a tuple that is held for `ack_timeout` fails at its spout; the hold must still be
 * ended. This starts that time anew, and in any mode the time for which a checkpoint waits. */
void sleet_hold_reset_timeout(sleet_context *ctx, sleet_hold *hold);

/* Poison records. The runtime finds a tuple that crashes the callback that is given it. A bolt that
 * works on its tuples later, or on other threads, must say which one it has in hand. */

/* For `open`, in a bolt that keeps tuples and works on them in later callbacks. If it returns true,
 * the bolt has crashed before, and puts the work on each tuple between the next two calls. */
bool sleet_probe_take_over(sleet_context *ctx);

/* False if the tuple is poison: set it aside, with the reason in sleet_context_error. */
bool sleet_probe_begin(sleet_context *ctx, sleet_values row);
void sleet_probe_end(sleet_context *ctx);

/* For a helper thread: it now works on this hold's tuple, or with NULL on none. In a worker
 * process, the first call puts a handler of crash signals ahead of any earlier one. */
void sleet_probe_hold(const sleet_context *ctx, const sleet_hold *hold);

SLEET_END_API
#endif
