#include "simulation/operators.h"

#include "simulation/disk.h"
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
    if (sleet_job_mode(ctx) == SLEET_ACKED) return SLEET_OK;
    outside *file = config_of(ctx)->outside;
    const size_t saved_size = ((sink *)sleet_state(ctx))->saved_size;
    if (file->rows.size < saved_size)
        return sleet_fail(ctx, SLEET_ERR_STATE, "its file is shorter than the checkpoint says");
    file->rows.size = saved_size;
    if (file->synced_size > saved_size) file->synced_size = saved_size;
    return SLEET_OK;
}

static sleet_status file_process(sleet_context *ctx, const sleet_tuple *in) {
    const uint64_t row = sleet_values_hash(sleet_tuple_values(in));
    return sleet_buffer_append(rows_of(ctx), &row, sizeof row);
}

static sleet_status file_save(sleet_context *ctx) {
    SLEET_TRY(sleet_save_file(ctx, disk_file_of(config_of(ctx)->outside), "rows"));
    return sleet_save(ctx, sleet_home_group(ctx), SLEET_VALUES(sleet_u64(rows_of(ctx)->size)));
}

static sleet_status file_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    ((sink *)sleet_state(ctx))->saved_size = (size_t)record.items->u64;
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

static sleet_status encode_rows(const void *config, sleet_batch *rows, sleet_buffer *out) {
    (void)config;
    static const size_t all[] = {0, 1, 2, 3, 4, 5}; /* as many as a reject has */
    uint64_t hashes[SLEET_BATCH_ROWS_MAX];
    CHECK(rows->width <= sizeof all / sizeof *all);
    sleet_batch_hash(rows, (sleet_key_columns){all, rows->width}, hashes);
    return sleet_buffer_append(out, hashes, rows->count * sizeof *hashes);
}

static sleet_status file_columns_declare(sleet_context *ctx) {
    sleet_declare_encoder(ctx, encode_rows, NULL);
    return sink_declare(ctx);
}

static sleet_status file_columns(sleet_context *ctx, sleet_batch *in) {
    if (!in->encoded) return encode_rows(NULL, in, rows_of(ctx));
    CHECK_INT(in->text.size, in->count * sizeof(uint64_t));
    config_of(ctx)->outside->encoded_batches++;
    return sleet_buffer_append(rows_of(ctx), in->text.data, in->text.size);
}

const sleet_operator file_columns_operator = {
    .name = "file",
    .config_size = sizeof(model_config),
    .declare = file_columns_declare,
    .state_size = sizeof(sink),
    .start = file_start,
    .process_columns = file_columns,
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
