/* The keyed bolt in checkpoints. Each record begins with a binary that names its kind and layout:
 *
 *     a key     "key 1", a hash of the key's names, the state's version, its bytes, the key,
 *               if it has a timer, the TIMER_VALUES below, and if it expires, the wall time of
 *               its last tuple
 *     a tuple   "row 1", a hash of the input's names, its input, its late_by, its values
 *
 * Any other record is from the operator in `replaces`. Each says enough to be checked by itself. */
#include "keyed_bolt.h"

enum { KIND, NAMES, KEY_VERSION, KEY_STATE, KEY_VALUES };
enum { ROW_INPUT = NAMES + 1, ROW_LATE_BY, ROW_VALUES };
enum { EVENT_AT, SILENCE_END, SILENCE_LENGTH, WALL_END, WALL_LENGTH, WALL_AT, TIMER_VALUES };

static const sleet_value key_kind = {SLEET_BINARY, 5, {.data = "key 1"}},
                         row_kind = {SLEET_BINARY, 5, {.data = "row 1"}};

static uint32_t hash_of_names(const sleet_fields *fields) {
    uint64_t hash = 0;
    for (size_t i = 0; i < sleet_fields_count(fields); i++) {
        const sleet_value name = sleet_text(fields->names[i]);
        hash = sleet_value_hash(&name, hash);
    }
    return (uint32_t)hash;
}

sleet_status keyed_saved_open(sleet_context *ctx, keyed_task *self) {
    const sleet_fields *input = sleet_input_schema(ctx, 0)->fields;
    self->key_names = hash_of_names(self->config->key);
    self->input_names = hash_of_names(input);
    self->record =
        sleet_arena_alloc(sleet_context_arena(ctx), KEY_VALUES + input->count + TIMER_VALUES + 1,
                          sizeof(sleet_value));
    return self->record ? SLEET_OK : SLEET_ERR_MEMORY;
}

/* Countdowns are saved by the wall time of their end. That stays true while the record lies
 * unchanged through later checkpoints, as the time that is left would not. */

static sleet_value wall_time_of(const sleet_context *ctx, const keyed_task *self, sleet_time time) {
    if (time == SLEET_TIME_MAX) return sleet_i64(SLEET_TIME_MAX);
    return sleet_i64(sleet_time_add(sleet_wall_time(ctx), time - sleet_keyed_now(self->keyed)));
}

/* No more than all of the wait is left, however the clock has been set since. */
static countdown resumed(const sleet_context *ctx, const keyed_task *self, sleet_time end,
                         sleet_duration length) {
    if (end == SLEET_TIME_MAX) return (countdown){.due = SLEET_TIME_MAX};
    sleet_duration left = sleet_time_sub(end, sleet_wall_time(ctx));
    if (left > length) left = length;
    if (left < 1) left = 1;
    return (countdown){sleet_time_add(sleet_keyed_now(self->keyed), left), length > 0 ? length : 1};
}

/* A wall clock that was never set would make every key look years old once it is. */
static bool wall_clock_is_set(const sleet_context *ctx) {
    return sleet_trusted_time(ctx, SLEET_TIME_MAX) != SLEET_TIME_MAX;
}

/* Saving */

sleet_status keyed_save_key(sleet_context *ctx, void *block) {
    const keyed_task *self = sleet_state(ctx);
    const sleet_values key = sleet_keyed_key(self->keyed, block);
    sleet_value *record = self->record;
    record[KIND] = key_kind;
    record[NAMES] = sleet_u64(self->key_names);
    record[KEY_VERSION] = sleet_u64(self->config->state_version);
    record[KEY_STATE] = sleet_binary(block, self->config->state_size);
    size_t count = KEY_VALUES;
    for (size_t i = 0; i < key.count; i++) record[count++] = key.items[i];
    if (key_has_timer(self, block)) {
        const key_timers *timers = timers_of(self, block);
        record[count + EVENT_AT] = sleet_i64(timers->event_at);
        record[count + SILENCE_END] = wall_time_of(ctx, self, timers->silence.due);
        record[count + SILENCE_LENGTH] = sleet_i64(timers->silence.length);
        record[count + WALL_END] = wall_time_of(ctx, self, timers->wall.due);
        record[count + WALL_LENGTH] = sleet_i64(timers->wall.length);
        record[count + WALL_AT] = sleet_i64(timers->wall_at);
        count += TIMER_VALUES;
    }
    if (self->expires && wall_clock_is_set(ctx))
        record[count++] = wall_time_of(ctx, self, *last_seen_at(self, block));
    return sleet_save(ctx, sleet_keyed_group(self->keyed, block), (sleet_values){record, count});
}

static sleet_status save_row(sleet_context *ctx, const sorted_run *run, size_t row) {
    const keyed_task *self = sleet_state(ctx);
    sleet_value *record = self->record;
    record[KIND] = row_kind;
    record[NAMES] = sleet_u64(self->input_names);
    record[ROW_INPUT] = sleet_u64(run->input);
    record[ROW_LATE_BY] = sleet_i64(run->rows.late_by[row]);
    sleet_batch_row(&run->rows, row, record + ROW_VALUES);
    return sleet_save(ctx, sleet_keyed_group(self->keyed, run_block(run, row)),
                      (sleet_values){record, ROW_VALUES + run->rows.width});
}

sleet_status keyed_save_waiting(sleet_context *ctx) {
    keyed_task *self = sleet_state(ctx);
    return reorder_walk(&self->waiting, ctx, save_row);
}

/* Restoring */

static sleet_status refuse_damage(sleet_context *ctx) {
    return sleet_fail(ctx, SLEET_ERR_STATE, "a record in the checkpoint is damaged");
}

static sleet_status make_block(sleet_context *ctx, const keyed_task *self, const sleet_value *key,
                               void **out) {
    *out =
        sleet_keyed_block(self->keyed, (sleet_values){key, sleet_fields_count(self->config->key)});
    if (!*out) return SLEET_ERR_MEMORY;
    if (sleet_owns_group(ctx, sleet_keyed_group(self->keyed, *out))) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_STATE,
                      "its state was saved while its input was grouped by other fields; run it "
                      "once with one worker");
}

static sleet_status migrate(sleet_context *ctx, const keyed_task *self,
                            const sleet_saved_state *saved, void *block) {
    const sleet_keyed_bolt_config *config = self->config;
    const sleet_status status = config->migrate ? config->migrate(saved, block) : SLEET_ERR_STATE;
    if (status == SLEET_OK) return SLEET_OK;
    if (saved->values.items)
        return sleet_fail(ctx, SLEET_ERR_STATE, "`migrate` refuses a record of \"%s\": %s",
                          config->replaces, sleet_status_text(status));
    return sleet_fail(ctx, SLEET_ERR_STATE,
                      "its saved state has version %u and %zu bytes, but `state_version` is %u and "
                      "`state_size` %zu; %s",
                      saved->version, saved->bytes.size, config->state_version, config->state_size,
                      config->migrate ? "`migrate` refuses it"
                                      : "convert it with a function in `migrate`");
}

static sleet_status restore_timers(sleet_context *ctx, const keyed_task *self, void *block,
                                   const sleet_value *values) {
    int64_t saved[TIMER_VALUES];
    for (size_t i = 0; i < TIMER_VALUES; i++)
        if (sleet_get_i64(&values[i], &saved[i]) != SLEET_OK) return refuse_damage(ctx);
    if (!self->has_timers) return SLEET_OK;

    /* A timer whose function has been taken out of the config is dropped. */
    key_timers *timers = timers_of(self, block);
    if (self->config->wall_timer) {
        timers->wall = resumed(ctx, self, saved[WALL_END], saved[WALL_LENGTH]);
        timers->wall_at = saved[WALL_AT];
    }
    if (self->config->event_timer) timers->event_at = saved[EVENT_AT];
    if (self->key_clocks)
        timers->silence = resumed(ctx, self, saved[SILENCE_END], saved[SILENCE_LENGTH]);
    return SLEET_OK;
}

static sleet_status restore_last_seen(sleet_context *ctx, const keyed_task *self, void *block,
                                      const sleet_value *value) {
    int64_t last_seen;
    if (sleet_get_i64(value, &last_seen) != SLEET_OK) return refuse_damage(ctx);
    const sleet_duration ago = sleet_time_sub(sleet_wall_time(ctx), last_seen);
    if (self->expires && ago > 0) *last_seen_at(self, block) = sleet_keyed_now(self->keyed) - ago;
    return SLEET_OK;
}

static sleet_status restore_key(sleet_context *ctx, const keyed_task *self, sleet_values record) {
    const sleet_keyed_bolt_config *config = self->config;
    const size_t untimed = KEY_VALUES + sleet_fields_count(config->key);
    uint64_t names, version;
    sleet_saved_state saved = {0};
    if (record.count < KEY_VALUES || sleet_get_u64(&record.items[NAMES], &names) != SLEET_OK ||
        sleet_get_u64(&record.items[KEY_VERSION], &version) != SLEET_OK ||
        sleet_get_binary(&record.items[KEY_STATE], &saved.bytes) != SLEET_OK)
        return refuse_damage(ctx);
    if (names != self->key_names)
        return sleet_fail(ctx, SLEET_ERR_STATE,
                          "its state was saved under another `key`; to start with none, give the "
                          "component a new name");
    const bool has_timer = record.count >= untimed + TIMER_VALUES;
    const size_t last_seen = untimed + (has_timer ? TIMER_VALUES : 0);
    if (record.count != last_seen && record.count != last_seen + 1) return refuse_damage(ctx);

    void *block;
    SLEET_TRY(make_block(ctx, self, record.items + KEY_VALUES, &block));
    saved.version = (unsigned)version;
    if (version != config->state_version || saved.bytes.size != config->state_size)
        SLEET_TRY(migrate(ctx, self, &saved, block));
    else if (saved.bytes.size)
        memcpy(block, saved.bytes.data, saved.bytes.size);
    if (has_timer) SLEET_TRY(restore_timers(ctx, self, block, record.items + untimed));
    if (record.count > last_seen)
        SLEET_TRY(restore_last_seen(ctx, self, block, record.items + last_seen));
    return key_timers_arm(self, block);
}

static sleet_status restore_row(sleet_context *ctx, keyed_task *self, sleet_values record) {
    uint64_t names, input;
    sleet_duration late_by;
    if (record.count < ROW_VALUES || sleet_get_u64(&record.items[NAMES], &names) != SLEET_OK ||
        sleet_get_u64(&record.items[ROW_INPUT], &input) != SLEET_OK ||
        sleet_get_i64(&record.items[ROW_LATE_BY], &late_by) != SLEET_OK)
        return refuse_damage(ctx);
    if (names != self->input_names || !self->reorders)
        return sleet_fail(ctx, SLEET_ERR_STATE,
                          "the checkpoint has tuples that wait for the watermark of an input that "
                          "has changed; run the job as it was, and stop it with --drain");
    const sleet_values values = {record.items + ROW_VALUES, record.count - ROW_VALUES};
    if (values.count != self->waiting.width ||
        values.items[self->waiting.time_at].type != SLEET_TIME)
        return refuse_damage(ctx);

    void *block;
    const sleet_fields *fields = sleet_input_schema(ctx, 0)->fields;
    SLEET_TRY(sleet_fields_select(fields, self->config->key, values, self->record));
    SLEET_TRY(make_block(ctx, self, self->record, &block));
    head_of(self, block)->waiting++;
    sleet_batch *row = &self->released.batch;
    SLEET_TRY(sleet_batch_start(row, values.count, 1));
    SLEET_TRY(sleet_batch_append(row, values.items, late_by));
    return reorder_add(&self->waiting, row, input < sleet_input_count(ctx) ? (size_t)input : 0,
                       &block);
}

static sleet_status restore_replaced(sleet_context *ctx, const keyed_task *self,
                                     sleet_values record) {
    const size_t key_count = sleet_fields_count(self->config->key);
    if (!self->config->replaces || record.count <= key_count) return refuse_damage(ctx);
    void *block;
    SLEET_TRY(make_block(ctx, self, record.items, &block));
    const sleet_saved_state saved = {
        .values = {record.items + key_count, record.count - key_count}};
    SLEET_TRY(migrate(ctx, self, &saved, block));
    return key_timers_arm(self, block);
}

sleet_status keyed_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    keyed_task *self = sleet_state(ctx);
    (void)key_group;
    if (!record.count) return refuse_damage(ctx);
    if (sleet_value_equal(&record.items[KIND], &key_kind)) return restore_key(ctx, self, record);
    if (sleet_value_equal(&record.items[KIND], &row_kind)) return restore_row(ctx, self, record);
    return restore_replaced(ctx, self, record);
}
