/* How rows reach the writer. Without checkpoints one batch fills while the writer has the other,
 * and input pauses when both are taken. With them, full batches go to the spool, and what holds
 * input back is the barrier, which waits until the spool's rows have been tried. */
#include "sink.h"

#include <sleet/codec.h>

enum { BATCH_BYTES = 1 << 20 };

static bool is_full(const database_sink *self) {
    return self->filling.count >= self->config.batch_size || self->filling.rows.size >= BATCH_BYTES;
}

static void clear_batch(sink_batch *batch) {
    batch->rows.size = batch->count = 0;
}

static void submit(database_sink *self, sink_command command) {
    command.shape = command.step == SINK_COMMIT ? self->sealed_shape : &self->target.shape;
    self->command = command;
    self->busy = true;
    writer_submit(self->writer, command);
}

static void write_batch(database_sink *self) {
    const sink_batch spare = self->writing;
    self->writing = self->filling;
    self->filling = spare;
    holds_begin_write(&self->holds);
    self->owes_table = false;
    submit(self, (sink_command){.step = SINK_WRITE, .batch = &self->writing.rows});
}

static sleet_status spool_batch(sleet_context *ctx, database_sink *self) {
    if (self->open.size + self->filling.rows.size > self->config.spool_bytes_max)
        return sleet_fail(
            ctx, SLEET_ERR_LIMIT,
            "the rows since the last checkpoint pass `spool_bytes_max` (%llu); raise it, "
            "or take checkpoints more often",
            (unsigned long long)self->config.spool_bytes_max);
    SLEET_TRY(
        spool_write(&self->open, &self->open.size, &self->filling.rows, sleet_context_error(ctx)));
    clear_batch(&self->filling);
    return SLEET_OK;
}

/* The writer's results */

/* Gives a refused row the form of its stream again, so that it can be replayed. */
static void restore_row(database_sink *self) {
    const size_t split = self->target.split_field;
    if (split != SLEET_NO_FIELD && self->row[split].type == SLEET_NULL)
        self->row[split] = self->row[self->schema->fields->count];
    if (!self->config.time_unit || self->schema->time_field == SLEET_NO_FIELD) return;
    sleet_value *time = &self->row[self->schema->time_field];
    const sleet_duration unit = sleet_time_unit_length(self->config.time_unit);
    if (time->type == SLEET_F64) {
        const int64_t whole = (int64_t)time->f64;
        const double rest = (time->f64 - (double)whole) * (double)unit;
        *time = sleet_timestamp(
            sleet_time_add(whole * unit, (int64_t)(rest + (rest < 0 ? -0.5 : 0.5))));
    } else if (time->type == SLEET_I64 || time->type == SLEET_U64) {
        *time = sleet_timestamp(time->i64 * unit);
    }
}

static sleet_status set_aside(sleet_context *ctx, database_sink *self, sleet_str refusals) {
    const size_t width = self->target.shape.fields->count;
    while (refusals.size) {
        enum { REASON, IS_CELL, HEAD_SIZE };
        sleet_value head[HEAD_SIZE];
        size_t count;
        SLEET_TRY(sleet_values_decode(&refusals, head, HEAD_SIZE, &count));
        SLEET_TRY(sleet_values_decode(&refusals, self->row, width, &count));
        restore_row(self);
        *self->failed_cells += head[IS_CELL].u64;
        sleet_error detail;
        sleet_error_set(&detail, SLEET_NACK, "%.*s", (int)head[REASON].size, head[REASON].data);
        SLEET_TRY(sleet_set_aside(ctx, &(sleet_reject){.reason = SLEET_FAILED,
                                                       .detail = detail.message,
                                                       .schema = self->schema,
                                                       .values = self->row}));
    }
    return SLEET_OK;
}

static sleet_status finish_command(sleet_context *ctx, database_sink *self) {
    self->busy = false;
    if (self->command.step == SINK_TRY) self->tried = self->command.spool.size;
    if (self->command.step == SINK_COMMIT) {
        self->progress = SPOOL_COMMITTED;
        self->sealed_for = self->database;
        SLEET_TRY(spool_empty(&self->sealed, sleet_context_error(ctx)));
    }
    clear_batch(&self->writing);
    return holds_ack_written(ctx, &self->holds);
}

static sleet_status collect(sleet_context *ctx, database_sink *self) {
    if (!self->busy) return SLEET_OK;
    writer_report report;
    const sleet_status status = writer_poll(self->writer, &report, sleet_context_error(ctx));
    *self->retries += report.retries;
    *self->down = report.down;
    const sleet_status told =
        set_aside(ctx, self, (sleet_str){report.refusals.data, report.refusals.size});
    sleet_buffer_release(&report.refusals);
    SLEET_TRY(told);
    if (status == SLEET_AGAIN) return SLEET_OK;
    return status == SLEET_OK ? finish_command(ctx, self) : status;
}

/* Scheduling */

/* In the other modes the runtime knows which rows still wait for the database. */
static void count_unwritten(const database_sink *self) {
    if (self->mode == SLEET_UNGUARDED)
        *self->unwritten = (double)(self->filling.count + self->writing.count);
}

static void schedule_batches(sleet_context *ctx, database_sink *self) {
    const sleet_time now = sleet_monotonic_time(ctx);
    count_unwritten(self);
    if (!self->busy && self->filling.count && (is_full(self) || now >= self->due))
        write_batch(self);
    sleet_input_pause(ctx, is_full(self));

    sleet_duration delay = holds_renew(ctx, &self->holds, now);
    if (!self->busy && self->filling.count && self->due - now < delay) delay = self->due - now;
    sleet_timer_set(ctx, delay);
}

/* A new database gets the sealed spool, unless the old one is known to have it: only then is its
 * file emptied, or used again. */
static void commit_sealed(database_sink *self) {
    sink_command command = {.step = SINK_COMMIT,
                            .spool = self->sealed,
                            .is_handover = self->sealed_for != self->database};
    if (command.is_handover && spool_fingerprint(&self->sealed) != self->sealed_fingerprint)
        command.spool.size = 0;
    submit(self, command);
}

sleet_status sink_advance(sleet_context *ctx) {
    database_sink *self = sleet_state(ctx);
    SLEET_TRY(collect(ctx, self));
    if (self->mode != SLEET_CHECKPOINTED)
        schedule_batches(ctx, self);
    else if (!self->busy && self->progress == SPOOL_DUE)
        commit_sealed(self);
    return SLEET_OK;
}

/* Input */

static sleet_values with_times_as_numbers(database_sink *self, sleet_values row) {
    const sleet_duration unit = sleet_time_unit_length(self->config.time_unit);
    for (size_t i = 0; i < row.count; i++) {
        self->row[i] = row.items[i];
        if (row.items[i].type != SLEET_TIME) continue;
        const int64_t whole = row.items[i].time / unit, rest = row.items[i].time % unit;
        self->row[i] =
            rest ? sleet_f64((double)whole + (double)rest / (double)unit) : sleet_i64(whole);
    }
    return (sleet_values){self->row, row.count};
}

/* `row` may be the scratch row already. */
static sleet_values with_text_apart(database_sink *self, sleet_values row) {
    memmove(self->row, row.items, row.count * sizeof *row.items);
    sleet_value *value = &self->row[self->target.split_field];
    self->row[row.count] = value->type == SLEET_STRING ? *value : sleet_null();
    if (value->type == SLEET_STRING) *value = sleet_null();
    return (sleet_values){self->row, row.count + 1};
}

/* Whether a bolt has made this tuple and the one before it out of one, as a lookup does for a key
 * with several rows. They then differ in the added fields alone. */
static bool is_distinct(database_sink *self, const sleet_tuple *in) {
    if (!self->target.shape.has_added) return false;
    row_hashes hashes = {0};
    for (size_t i = 0; i < self->schema->fields->count; i++) {
        uint64_t *hash = self->target.shape.rules[i].is_added ? &hashes.added : &hashes.others;
        *hash = sleet_value_hash(&in->values[i], *hash);
    }
    const row_hashes last = self->last_rows[in->origin->source_task];
    self->last_rows[in->origin->source_task] = hashes;
    return hashes.others == last.others && hashes.added != last.added;
}

static sleet_status add_row(sleet_context *ctx, database_sink *self, const sleet_tuple *in) {
    sleet_values row = sleet_tuple_values(in);
    if (self->config.time_unit) row = with_times_as_numbers(self, row);
    if (self->target.split_field != SLEET_NO_FIELD) row = with_text_apart(self, row);
    SLEET_TRY(rows_append(&self->filling.rows, row, is_distinct(self, in)));
    self->filling.count++;
    return self->mode == SLEET_ACKED ? holds_take(ctx, &self->holds, in) : SLEET_OK;
}

sleet_status sink_process(sleet_context *ctx, const sleet_tuple *in, size_t count) {
    database_sink *self = sleet_state(ctx);
    const bool is_first = !self->filling.count;
    for (size_t i = 0; i < count; i++) SLEET_TRY(add_row(ctx, self, &in[i]));
    self->has_written = true;
    count_unwritten(self);
    if (self->mode == SLEET_CHECKPOINTED) return is_full(self) ? spool_batch(ctx, self) : SLEET_OK;

    if (is_first) self->due = sleet_time_add(sleet_monotonic_time(ctx), self->config.delay);
    if (is_first || is_full(self)) schedule_batches(ctx, self);
    return SLEET_OK;
}

sleet_status sink_end(sleet_context *ctx) {
    database_sink *self = sleet_state(ctx);
    self->owes_table = !self->has_written;
    return SLEET_OK;
}

static sleet_status flush_spool(sleet_context *ctx, database_sink *self) {
    if (self->filling.count) SLEET_TRY(spool_batch(ctx, self));
    if (self->tried == self->open.size) return SLEET_OK;
    if (!self->busy && self->progress == SPOOL_COMMITTED)
        submit(self, (sink_command){.step = SINK_TRY, .spool = self->open});
    return SLEET_AGAIN;
}

sleet_status sink_flush(sleet_context *ctx) {
    database_sink *self = sleet_state(ctx);
    self->due = SLEET_TIME_MIN;
    SLEET_TRY(sink_advance(ctx));
    if (self->owes_table && !self->busy) write_batch(self);
    if (self->owes_table || (self->busy && self->command.step == SINK_WRITE)) return SLEET_AGAIN;
    if (self->mode == SLEET_CHECKPOINTED) return flush_spool(ctx, self);
    return self->filling.count ? SLEET_AGAIN : SLEET_OK;
}

/* While this waits, the writer has no command that could give refusals, so nothing is emitted. */
sleet_status sink_commit(sleet_context *ctx, uint64_t checkpoint) {
    database_sink *self = sleet_state(ctx);
    if (self->progress == SPOOL_SEALED && checkpoint >= self->sealed_at) self->progress = SPOOL_DUE;
    if (self->progress == SPOOL_DUE) SLEET_TRY(sink_advance(ctx));
    return self->progress == SPOOL_DUE ? SLEET_AGAIN : SLEET_OK;
}
