/* Bolts on keyed state, whose checkpoints hold only the keys that changed. */
#include "simulation/operators.h"

#include "support/check.h"
#include <inttypes.h>

enum { TOGGLE_SLOT = 16 };

typedef struct keyed_sum {
    sleet_keyed *keyed;
    sleet_batch rows;
} keyed_sum;

static sleet_keyed *keyed_of(const sleet_context *ctx) {
    return ((keyed_sum *)sleet_state(ctx))->keyed;
}

static sleet_status declare(sleet_context *ctx) {
    sleet_declare_traits(ctx, SLEET_ALIGNS);
    SLEET_TRY(sleet_declare_setting(ctx, "seed", "%" PRIu64, config_of(ctx)->seed));
    return sleet_declare_key(ctx, SLEET_FIELDS("key"));
}

static sleet_status save_nothing(sleet_context *ctx) {
    (void)ctx;
    return SLEET_OK;
}

/* A block is a total. Its record is that, masked by the component's seed, and then the key. */
static sleet_status save_total(sleet_context *ctx, void *block) {
    const sleet_values key = sleet_keyed_key(keyed_of(ctx), block);
    sleet_value record[3] = {sleet_u64(*(uint64_t *)block ^ config_of(ctx)->seed)};
    memcpy(record + 1, key.items, key.count * sizeof *key.items);
    return sleet_save(ctx, sleet_keyed_group(keyed_of(ctx), block),
                      (sleet_values){record, 1 + key.count});
}

static sleet_status restore_total(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    const size_t count = sleet_keyed_count(keyed_of(ctx));
    uint64_t *total =
        sleet_keyed_block(keyed_of(ctx), (sleet_values){record.items + 1, record.count - 1});
    if (!total) return SLEET_ERR_MEMORY;
    CHECK_INT(sleet_keyed_count(keyed_of(ctx)), count + 1); /* no key comes twice */
    CHECK_INT(sleet_keyed_group(keyed_of(ctx), total), key_group);
    *total = record.items[0].u64 ^ config_of(ctx)->seed;
    return SLEET_OK;
}

static void close_sum(sleet_context *ctx) {
    sleet_batch_release(&((keyed_sum *)sleet_state(ctx))->rows);
}

/* The sum */

static sleet_status sum_open(sleet_context *ctx) {
    const sleet_keyed_config config = {SLEET_FIELDS("key"), .block_size = sizeof(uint64_t),
                                       .save = save_total};
    return sleet_keyed_open(ctx, &config, &((keyed_sum *)sleet_state(ctx))->keyed);
}

static sleet_status sum_process(sleet_context *ctx, sleet_batch *in) {
    void *blocks[SLEET_BATCH_ROWS_MAX];
    SLEET_TRY(sleet_keyed_blocks(keyed_of(ctx), in, blocks));
    for (size_t row = 0; row < in->count; row++)
        *(uint64_t *)blocks[row] += sleet_batch_column(in, VALUE).words[row];
    return SLEET_OK;
}

static sleet_status sum_end(sleet_context *ctx) {
    keyed_sum *sum = sleet_state(ctx);
    sleet_batch *rows = &sum->rows;
    SLEET_TRY(sleet_batch_start(rows, WIDTH, 8));
    size_t cursor = 0;
    for (uint64_t *total;
         !sleet_batch_is_full(rows) && (total = sleet_keyed_next(sum->keyed, &cursor));
         rows->count++) {
        const sleet_value row[WIDTH] = {
            [TS] = sleet_timestamp(AFTER_ALL), [VALUE] = sleet_u64(*total)};
        SLEET_TRY(sleet_keyed_write_key(sum->keyed, total, rows));
        for (size_t i = TS; i < WIDTH; i++)
            SLEET_TRY(sleet_batch_set(rows, sleet_batch_column(rows, i), rows->count, row[i]));
        sleet_keyed_remove(sum->keyed, total);
    }
    SLEET_TRY(sleet_emit_columns(ctx, rows));
    return sleet_keyed_count(sum->keyed) ? SLEET_AGAIN : SLEET_OK;
}

const sleet_operator sum_columns_operator = {
    .name = "sum",
    .config_size = sizeof(model_config),
    .declare = declare,
    .state_size = sizeof(keyed_sum),
    .open = sum_open,
    .close = close_sum,
    .process_columns = sum_process,
    .end = sum_end,
    .save = save_nothing,
    .restore = restore_total,
};

/* The toggle. Each tuple switches its key and slot of time on or off. Off is the same as absent. */

static bool is_on(sleet_context *ctx, void *block) {
    (void)ctx;
    return *(uint64_t *)block;
}

static sleet_status toggle_open(sleet_context *ctx) {
    const sleet_keyed_config config = {
        SLEET_FIELDS("key", "ts"),
        .block_size = sizeof(uint64_t),
        .expire_after = SLEET_MILLIS(20),
        .is_busy = is_on,
        .save = save_total,
    };
    return sleet_keyed_open(ctx, &config, &((keyed_sum *)sleet_state(ctx))->keyed);
}

/* A key that goes off is removed at once, or is left to expire. */
static sleet_status toggle_process(sleet_context *ctx, const sleet_tuple *in) {
    const sleet_time slot = sleet_tuple_time(in) / TOGGLE_SLOT;
    uint64_t *block =
        sleet_keyed_block(keyed_of(ctx), SLEET_VALUES(in->values[KEY], sleet_timestamp(slot)));
    if (!block) return SLEET_ERR_MEMORY;
    CHECK(*block <= 1); /* else its record was saved under another seed */
    *block ^= 1;
    if (!*block && random_below(2)) sleet_keyed_remove(keyed_of(ctx), block);
    return SLEET_OK;
}

static sleet_status toggle_end(sleet_context *ctx) {
    size_t cursor = 0;
    for (uint64_t *block; (block = sleet_keyed_next(keyed_of(ctx), &cursor));) {
        const sleet_value *key = sleet_keyed_key(keyed_of(ctx), block).items;
        CHECK(*block <= 1);
        if (*block)
            SLEET_TRY(
                sleet_emit(ctx, SLEET_VALUES(key[KEY], sleet_timestamp(AFTER_ALL),
                                             sleet_u64(scramble(0, key[TS].u64)), sleet_null())));
        sleet_keyed_remove(keyed_of(ctx), block);
        if (sleet_output_full(ctx)) return SLEET_AGAIN;
    }
    return SLEET_OK;
}

const sleet_operator toggle_operator = {
    .name = "toggle",
    .config_size = sizeof(model_config),
    .declare = declare,
    .state_size = sizeof(keyed_sum),
    .open = toggle_open,
    .close = close_sum,
    .process = toggle_process,
    .end = toggle_end,
    .save = save_nothing,
    .restore = restore_total,
};
