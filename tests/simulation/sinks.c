#include "simulation/operators.h"

#include "support/check.h"

typedef struct sink {
    size_t saved_size; /* the file's */
    sleet_buffer
        staged; /* the database's: pairs of the checkpoint that covers a row, and the row */
} sink;

static sleet_buffer *rows_of(const sleet_context *ctx) {
    return &config_of(ctx)->outside->rows;
}

static sleet_status sink_declare(sleet_context *ctx) {
    sleet_declare_traits(ctx, SLEET_ONE_TASK | SLEET_REPLAY_SAFE);
    return SLEET_OK;
}

static sleet_status file_start(sleet_context *ctx) {
    if (sleet_job_mode(ctx) != SLEET_ACKED)
        rows_of(ctx)->size = ((sink *)sleet_state(ctx))->saved_size;
    return SLEET_OK;
}

static sleet_status file_process(sleet_context *ctx, const sleet_tuple *in) {
    const uint64_t row = sleet_values_hash(sleet_tuple_values(in));
    return sleet_buffer_append(rows_of(ctx), &row, sizeof row);
}

static sleet_status file_save(sleet_context *ctx) {
    return sleet_save(ctx, sleet_home_group(ctx), SLEET_VALUES(sleet_u64(rows_of(ctx)->size)));
}

static sleet_status file_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    ((sink *)sleet_state(ctx))->saved_size = record.items->u64;
    return SLEET_OK;
}

const sleet_operator file_operator = {
    .name = "file",
    .config_size = sizeof(model_config),
    .declare = sink_declare,
    .state_size = sizeof(sink),
    .start = file_start,
    .process = file_process,
    .save = file_save,
    .restore = file_restore,
};

static sleet_buffer *staged_of(const sleet_context *ctx) {
    return &((sink *)sleet_state(ctx))->staged;
}

static sleet_status database_process(sleet_context *ctx, const sleet_tuple *in) {
    if (sleet_job_mode(ctx) != SLEET_CHECKPOINTED) return file_process(ctx, in);
    const uint64_t pair[] = {sleet_checkpoint_number(ctx) + 1,
                             sleet_values_hash(sleet_tuple_values(in))};
    return sleet_buffer_append(staged_of(ctx), pair, sizeof pair);
}

static sleet_status database_save(sleet_context *ctx) {
    const sleet_buffer *staged = staged_of(ctx);
    return sleet_save(ctx, sleet_home_group(ctx),
                      SLEET_VALUES(sleet_binary(staged->data, staged->size)));
}

static sleet_status database_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    return sleet_buffer_append(staged_of(ctx), record.items->data, record.items->size);
}

static sleet_status database_commit(sleet_context *ctx, uint64_t checkpoint) {
    if (random_below(2)) return SLEET_AGAIN; /* the database is away */
    outside *database = config_of(ctx)->outside;
    sleet_buffer *staged = staged_of(ctx);
    uint64_t(*pairs)[2] = (uint64_t(*)[2])staged->data;
    const size_t count = staged->size / sizeof *pairs;
    size_t done = 0;
    for (; done < count && pairs[done][0] <= checkpoint; done++)
        if (pairs[done][0] > database->committed)
            SLEET_TRY(sleet_buffer_append(&database->rows, &pairs[done][1], sizeof(uint64_t)));
    database->committed = checkpoint;
    staged->size -= done * sizeof *pairs;
    if (done) memmove(pairs, pairs + done, staged->size);
    return SLEET_OK;
}

static void database_close(sleet_context *ctx) {
    sleet_buffer_release(staged_of(ctx));
}

const sleet_operator database_operator = {
    .name = "database",
    .config_size = sizeof(model_config),
    .declare = sink_declare,
    .state_size = sizeof(sink),
    .close = database_close,
    .process = database_process,
    .save = database_save,
    .restore = database_restore,
    .commit = database_commit,
};
