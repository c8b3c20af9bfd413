/* An operator is a constant table of callbacks: a spout if it has `next`, a bolt if it has
 * `process`, `process_batch` or `process_columns`. Unused callbacks stay NULL. One thread runs all
 * tasks of a worker, so callbacks never overlap and must not wait.
 *
 * An error from any callback fails the job; sleet_fail gives it a message. Those marked "resumable"
 * may return SLEET_AGAIN to be called again: as soon as there is room if they emitted something,
 * and otherwise after a wake or a timer, or within 100 ms. */
#ifndef SLEET_OPERATOR_H
#define SLEET_OPERATOR_H

#include <sleet/arena.h>
#include <sleet/context.h>
#include <sleet/declare.h>
#include <sleet/emit.h>
#include <sleet/keyed.h>
#include <sleet/state.h>

SLEET_BEGIN_API

struct sleet_operator {
    const char *name; /* with `save` it is kept in checkpoints, which another name cannot restore */

    /* For the builder, which copies `config_size` bytes of the config and then has `keep_config`
     * point the copy's members at copies in `arena`. With a size of 0 the config is borrowed,
     * and may be NULL. */
    size_t config_size;
    void (*keep_config)(void *config, sleet_arena *arena);

    /* Checks the config and declares streams, key and traits. It runs while the topology is
     * planned, at least once in every process, and must change nothing outside it. There is no task
     * yet: a call that needs one, such as sleet_state or sleet_emit, fails the plan. */
    sleet_status (*declare)(sleet_context *ctx);

    /* Each task gets `state_size` zeroed bytes, which sleet_state returns. A task runs `open`, then
     * `restore` for each saved record, then `start`. `close` follows whenever `open` was called,
     * even if that failed. */
    size_t state_size;
    sleet_status (*open)(sleet_context *ctx);
    sleet_status (*start)(sleet_context *ctx);
    void (*close)(sleet_context *ctx);

    /* Spouts. Emits one tuple or a few hundred. Returns SLEET_OK to be called again at once,
     * SLEET_AGAIN when there is nothing to read now (resumable), or SLEET_END. */
    sleet_status (*next)(sleet_context *ctx);

    /* The job drains, or is stopping without a state folder: take in no more. `next` is then called
     * until it returns SLEET_END. A spout without this callback is ended where it stands. What it
     * saves afterwards must be a position to go on from. */
    void (*drain)(sleet_context *ctx);

    /* The fate of a tuple that was emitted with a message id. It is acked when its tree is complete
     * (acked mode), when a checkpoint covers it (checkpointed), or else at once. After `fail`,
     * `next` is called again even if it had returned SLEET_END. */
    sleet_status (*ack)(sleet_context *ctx, uint64_t message_id);
    sleet_status (*fail)(sleet_context *ctx, uint64_t message_id);

    /* Bolts. SLEET_OK acks the input, and what was emitted is anchored to it. SLEET_NACK fails it:
     * the spout is told in acked mode, and otherwise it goes to the `failed` stream.
     * SLEET_ERR_TYPE and SLEET_ERR_RANGE send it to that stream in every mode. So does a crash that
     * it causes each time, in a cluster that can restart its workers. */
    sleet_status (*process)(sleet_context *ctx, const sleet_tuple *in);

    /* Instead of `process`, for a bolt that prefetches or emits in batches: one or more tuples that
     * share their origin, with no fixed limit. In acked mode they come one at a time. SLEET_NACK
     * fails them all. After a type or range error, or a crash, the job restarts to find the tuple,
     * and for a minute hands them over one by one. A job that cannot restart fails. */
    sleet_status (*process_batch)(sleet_context *ctx, const sleet_tuple *in, size_t count);

    /* No tuple before `watermark` will come, unless it is late. Once this has returned SLEET_OK the
     * runtime passes the watermark on. Resumable; no input is read meanwhile. */
    sleet_status (*watermark)(sleet_context *ctx, sleet_time watermark);

    /* Every input that has not ended is idle: emit what waits for a watermark. Resumable. */
    sleet_status (*idle)(sleet_context *ctx);

    /* One input has ended. It is told again after a restore. */
    sleet_status (*input_end)(sleet_context *ctx, size_t input);

    /* All inputs have ended: emit what is left. No last watermark precedes it. Resumable. After a
     * drain, the job may go on from the state that this leaves. */
    sleet_status (*end)(sleet_context *ctx);

    /* A barrier, idleness or the end waits for this task: finish the holds without waiting for
     * more input. It follows `idle` and `end`, and precedes `save`. Resumable. Holds that are
     * left fail the job: at once without a `timer` or a `wake` that could end them, and with only a
     * `timer` after `ack_timeout` in which none was ended or given more time. */
    sleet_status (*flush)(sleet_context *ctx);

    /* Both kinds; see sleet_timer_set and sleet_wake. Neither is called while the task's output is
     * full, or after the task has ended. */
    sleet_status (*timer)(sleet_context *ctx);
    sleet_status (*wake)(sleet_context *ctx);

    /* Checkpoints; see <sleet/state.h>. `save` calls sleet_save for each record and emits nothing.
     * `restore` borrows one record. An operator has both or neither. Ended tasks take part too. */
    sleet_status (*save)(sleet_context *ctx);
    sleet_status (*restore)(sleet_context *ctx, uint32_t key_group, sleet_values record);

    /* `checkpoint` is complete, and the job will never go back behind it. It is also called for the
     * checkpoint that a task was restored from. It emits nothing. Resumable: input goes on
     * meanwhile, a later checkpoint may take this one's place, and the job does not finish before
     * SLEET_OK. */
    sleet_status (*commit)(sleet_context *ctx, uint64_t checkpoint);

    /* Instead of `process`, and the fastest: the tuples as they travel, in columns. There is at
     * least one, and in acked mode only one. The bolt may drop rows, add columns and emit the
     * batch, but changes a cell that it was given only through sleet_batch_rewrite. SLEET_NACK
     * fails the rows that are left. */
    sleet_status (*process_columns)(sleet_context *ctx, sleet_batch *in);

    /* Spouts, for --replay: reads again the line or message that it once set aside. There are
     * several rejects if they are for records of one message, in order, and the first has the text.
     * In such a run no other callback is called but `declare` and `close`, so the state is zeroed
     * at the first call, and the source must be left alone. */
    sleet_status (*replay)(sleet_context *ctx, const sleet_reject *rejects, size_t count);

    /* For an operator that only stands for another, as SLEET_SOURCE does for the spout that suits
     * its URL. It gives the component that one's `type` and `config`, made in `arena`, before the
     * topology is planned. It has no other callback but `keep_config`. */
    sleet_status (*choose)(sleet_component *component, sleet_arena *arena, sleet_error *err);
};

/* Points `components` at a copy in `arena`, in which each `choose` has been carried out. */
sleet_status sleet_components_choose(sleet_components *components, sleet_arena *arena,
                                     sleet_error *err);

/* A spout or a bolt that is one function: {.name = "hot", SLEET_BOLT(keep_hot), ...}. */
#define SLEET_SPOUT(function) \
    .type = (&(const sleet_operator){.name = #function, .next = (function)})
#define SLEET_BOLT(function) \
    .type = (&(const sleet_operator){.name = #function, .process = (function)})

/* For an operator's own macro: SLEET_USE(my_operator, my_config, __VA_ARGS__). C11 wants at
 * least one argument, so a config that is all defaults is written as in SLEET_DEDUP(0). */
#define SLEET_USE(operator, config_type, ...) \
    .type = &(operator), .config = (&(const config_type){__VA_ARGS__})

SLEET_END_API
#endif
