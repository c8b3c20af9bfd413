#include "rows.h"

/* The plan */

sleet_status rows_declare_reads(sleet_context *ctx, const sleet_fields *reads) {
    SLEET_TRY(sleet_inputs_check_alike(ctx));
    return sleet_declare_reads(ctx, reads);
}

sleet_status rows_declare_writes(sleet_context *ctx, const sleet_fields *writes) {
    const sleet_schema *input = sleet_input_schema(ctx, 0);
    sleet_error *err = sleet_context_error(ctx);
    if (sleet_fields_check(writes, err) != SLEET_OK)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "`writes`: %s", err->message);
    const char *time = sleet_fields_name(input->fields, input->time_field);
    if (time && sleet_fields_contains(writes, time))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "`writes` cannot replace \"%s\", the event time that the watermarks "
                          "follow; give the new time a name of its own",
                          time);

    const char **names = sleet_arena_alloc(
        sleet_context_arena(ctx), input->fields->count + sleet_fields_count(writes), sizeof *names);
    if (!names) return SLEET_ERR_MEMORY;
    sleet_fields all = {names, 0};
    for (size_t i = 0; i < input->fields->count; i++) names[all.count++] = input->fields->names[i];
    for (size_t i = 0; i < sleet_fields_count(writes); i++)
        if (!sleet_fields_contains(input->fields, writes->names[i]))
            names[all.count++] = writes->names[i];
    return sleet_declare_stream(ctx, &(sleet_stream){.fields = &all});
}

sleet_status row_layout_make(sleet_context *ctx, const sleet_fields *reads,
                             const sleet_fields *writes, row_layout *out) {
    const sleet_schema *input = sleet_input_schema(ctx, 0);
    const sleet_fields *output = writes ? sleet_output_schema(ctx, 0)->fields : input->fields;
    const size_t write_count = sleet_fields_count(writes);
    *out = (row_layout){
        .reads = reads,
        .read_at = sleet_read_columns(ctx, 0),
        .write_at = sleet_arena_alloc(sleet_context_arena(ctx), write_count, sizeof(size_t)),
        .read_count = sleet_fields_count(reads),
        .write_count = write_count,
        .in_width = input->fields->count,
        .out_width = output->count,
        .time_at = input->time_field,
    };
    if (!out->write_at) return SLEET_ERR_MEMORY;
    return sleet_fields_resolve(output, writes, out->write_at, sleet_context_error(ctx));
}

/* Batches */

sleet_status runner_open(sleet_context *ctx, row_runner *runner, const sleet_fields *reads,
                         const sleet_fields *writes, const void *config) {
    const row_layout *layout = &runner->layout;
    sleet_arena *arena = sleet_context_arena(ctx);
    SLEET_TRY(row_layout_make(ctx, reads, writes, &runner->layout));
    runner->scratch = sleet_arena_alloc(arena, layout->out_width, sizeof *runner->scratch);
    runner->read_columns = sleet_arena_alloc(arena, layout->read_count, sizeof(sleet_column));
    runner->write_columns = sleet_arena_alloc(arena, layout->write_count, sizeof(sleet_column));
    if (!runner->passes_none) SLEET_TRY(sleet_counter(ctx, "filtered", &runner->filtered));
    return call_open(ctx, &runner->call, layout->read_count, layout->write_count, config);
}

sleet_status runner_begin(row_runner *runner, sleet_batch *batch) {
    const row_layout *layout = &runner->layout;
    SLEET_TRY(sleet_batch_widen(batch, layout->out_width - layout->in_width));
    for (size_t i = 0; i < layout->read_count; i++)
        runner->read_columns[i] = sleet_batch_column(batch, layout->read_at[i]);
    for (size_t i = 0; i < layout->write_count; i++)
        runner->write_columns[i] = sleet_batch_rewrite(batch, layout->write_at[i]);
    runner->times = layout->time_at == SLEET_NO_FIELD
                        ? NULL
                        : (const sleet_time *)sleet_batch_column(batch, layout->time_at).words;
    runner->batch = batch;
    runner->origin = batch->origin;
    runner->kept_count = runner->failed_count = 0;
    return SLEET_OK;
}

sleet_status runner_finish(row_runner *runner) {
    sleet_batch *batch = runner->batch;
    SLEET_TRY(call_check_use(&runner->call));
    if (runner->passes_none) return SLEET_OK;
    *runner->filtered += batch->count - runner->kept_count - runner->failed_count;
    sleet_batch_keep(batch, runner->kept, runner->kept_count);
    return sleet_emit_columns(runner->call.row.ctx, batch);
}

/* Rows */

static sleet_values input_of(const row_runner *runner, size_t row) {
    for (size_t i = 0; i < runner->layout.in_width; i++)
        runner->scratch[i] =
            sleet_batch_get(runner->batch, sleet_batch_column(runner->batch, i), row);
    return (sleet_values){runner->scratch, runner->layout.in_width};
}

__attribute__((cold)) static sleet_status fail_row(row_runner *runner, size_t row,
                                                   sleet_status status) {
    const row_call *call = &runner->call;
    if (!call_sets_aside(status)) return call_failure(call, status);
    call_explain(call, status, runner->layout.reads);
    const sleet_error reason = *call->row.err;
    call->row.err->message[0] = '\0';
    runner->failed_count++;
    return sleet_set_aside(call->row.ctx, &(sleet_reject){SLEET_FAILED, reason.message,
                                                          .schema = runner->origin->schema,
                                                          .values = input_of(runner, row).items});
}

static bool is_in_text(const sleet_batch *batch, const sleet_value *value) {
    return sleet_value_has_data(value) &&
           (uintptr_t)value->data - (uintptr_t)batch->text.data < batch->text.size;
}

/* Text that is a part of an input stays where it is. Copying other text may move the batch's, so
 * offsets are taken from where that was before. */
__attribute__((noinline)) static sleet_status store_with_text(row_runner *runner, size_t row) {
    sleet_batch *batch = runner->batch;
    const sleet_batch before = *batch;
    for (size_t i = 0; i < runner->layout.write_count; i++) {
        const sleet_value *value = &runner->call.out[i];
        const sleet_column column = runner->write_columns[i];
        if (!is_in_text(&before, value)) {
            SLEET_TRY(sleet_batch_set(batch, column, row, *value));
            continue;
        }
        const size_t offset = (uintptr_t)value->data - (uintptr_t)before.text.data;
        column.words[row] = sleet_text_word(offset, value->size);
        column.types[row] = (uint8_t)value->type;
    }
    return SLEET_OK;
}

/* The counts are the layout's. Where they are constants, the inner loops are unrolled. */
__attribute__((always_inline)) static inline sleet_status
call_row(row_runner *runner, size_t row, size_t read_count, size_t write_count) {
    row_call *call = &runner->call;
    for (size_t i = 0; i < read_count; i++)
        call->in[i] = sleet_batch_get(runner->batch, runner->read_columns[i], row);
    for (size_t i = 0; i < write_count; i++)
        call->out[i] = runner->layout.write_at[i] < runner->layout.in_width
                           ? sleet_batch_get(runner->batch, runner->write_columns[i], row)
                           : sleet_null();
    call->row.time = runner_time(runner, row);
    call->row.keep = true;

    const sleet_status status = runner->function(&call->row);
    if (status != SLEET_OK) return fail_row(runner, row, status);
    if (!call->row.keep) return SLEET_OK;
    runner->kept[runner->kept_count++] = (uint16_t)row;
    for (size_t i = 0; i < write_count; i++) {
        const sleet_value value = call->out[i];
        if (sleet_value_has_data(&value)) return store_with_text(runner, row);
        const sleet_column column = runner->write_columns[i];
        column.words[row] = value.u64;
        column.types[row] = (uint8_t)value.type;
    }
    return SLEET_OK;
}

sleet_status runner_call(row_runner *runner, size_t row) {
    return call_row(runner, row, runner->layout.read_count, runner->layout.write_count);
}

sleet_status runner_probe(row_runner *runner, size_t row) {
    sleet_context *ctx = runner->call.row.ctx;
    if (!sleet_probe_begin(ctx, input_of(runner, row))) return fail_row(runner, row, SLEET_NACK);
    const sleet_status status = runner_call(runner, row);
    sleet_probe_end(ctx);
    return status;
}

sleet_status runner_call_all(row_runner *runner, const sleet_keyed *keyed, void *const *states) {
    const size_t count = runner->batch->count;
    const size_t read_count = runner->layout.read_count, write_count = runner->layout.write_count;
    for (size_t row = 0; row < count; row++) {
        if (states) {
            sleet_keyed_prefetch(keyed, states, row, count);
            runner->call.row.state = states[row];
        }
        SLEET_TRY(call_row(runner, row, read_count, write_count));
    }
    return SLEET_OK;
}
