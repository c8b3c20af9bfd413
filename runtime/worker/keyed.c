/* A key's record is a header, the operator's block, and then the times that the config calls for.
 * Records are cut from chunks and never move. A removed one waits in a free list with its timers
 * cleared, since the time index may still point to them. */
#include "runtime/worker/keyed.h"

#include "runtime/worker/keyed_layout.h"
#include <stdlib.h>

enum { CACHE_LINE = 64, PREFETCH_BYTES_MAX = 3 * CACHE_LINE, CHUNK_BYTES = 64 << 10 };
enum { KEY_OVERHEAD = 48 };       /* in the key table and in the arrays by id */
enum { STALE_TIMERS_MIN = 4096 }; /* fewer are not worth compacting */

static sleet_time *time_at(key_record *record, size_t offset) {
    return (sleet_time *)((char *)record + offset);
}

static size_t round_up(size_t size, size_t unit) {
    return (size + unit - 1) / unit * unit;
}

/* Some calls have no status to return, so the task remembers the mistake. */
__attribute__((cold)) static sleet_status refuse(const sleet_keyed *keyed, const char *call,
                                                 const char *need) {
    task *t = keyed->task;
    return t->out.mistake = sleet_fail(&t->context, SLEET_ERR_INVALID, "%s needs %s", call, need);
}

/* Opening */

static bool has_timer(const sleet_keyed_config *config, size_t timer) {
    if (timer == EXPIRY_TIMER) return config->expire_after != SLEET_FOREVER;
    return timer == SLEET_WALL_TIMER ? config->wall_timer : timer < config->timers;
}

static sleet_status lay_out_records(sleet_keyed *keyed) {
    const sleet_keyed_config *config = &keyed->config;
    const size_t clocks = config->key_clocks ? keyed->task->node->input_count : 0;
    keyed->watermarks_offset =
        sizeof(key_record) + round_up(config->block_size, sizeof(sleet_time));
    keyed->seen_offset = keyed->watermarks_offset + clocks * sizeof(sleet_time);
    size_t size = keyed->seen_offset + (has_timer(config, EXPIRY_TIMER) ? sizeof(sleet_time) : 0);
    keyed->prefetched_bytes = size < PREFETCH_BYTES_MAX ? size : PREFETCH_BYTES_MAX;
    for (size_t timer = 0; timer < TIMER_COUNT; timer++) {
        if (!has_timer(config, timer)) continue;
        const size_t offset = timer ? size : offsetof(key_record, first_timer);
        SLEET_TRY(timers_init(&keyed->timers[timer], offset, keyed->prefetched_bytes));
        if (timer) size += sizeof(sleet_time);
    }
    keyed->record_size = round_up(size, size > CACHE_LINE / 2 ? CACHE_LINE : CACHE_LINE / 2);
    return SLEET_OK;
}

static sleet_status find_columns(sleet_context *ctx, const sleet_fields *among,
                                 const sleet_fields *wanted, sleet_key_columns *out) {
    size_t *columns = sleet_arena_alloc(ctx->arena, sleet_fields_count(wanted), sizeof *columns);
    *out = (sleet_key_columns){columns, sleet_fields_count(wanted)};
    return columns ? sleet_fields_resolve(among, wanted, columns, &ctx->error) : SLEET_ERR_MEMORY;
}

/* An input that is not grouped by fields, such as a broadcast, has no say in it. */
static sleet_status locate_partition(sleet_context *ctx, sleet_keyed *keyed) {
    const sleet_fields *key = keyed->config.key, *partition = NULL;
    for (size_t i = 0; i < ctx->node->input_count; i++) {
        const sleet_fields *own = sleet_input_partition(ctx, i);
        if (!partition) partition = own;
        keyed->lacks_partition |= own && !sleet_fields_equal(own, partition);
    }
    keyed->lacks_partition |= sleet_fields_resolve(key, partition, NULL, NULL) != SLEET_OK;
    return keyed->lacks_partition ? SLEET_OK : find_columns(ctx, key, partition, &keyed->partition);
}

static sleet_status locate_key(sleet_context *ctx, sleet_keyed *keyed) {
    const sleet_fields *key = keyed->config.key;
    keyed->columns = sleet_arena_alloc(ctx->arena, ctx->node->input_count, sizeof *keyed->columns);
    keyed->scratch = sleet_arena_alloc(ctx->arena, sleet_fields_count(key), sizeof *keyed->scratch);
    if (ctx->arena->exhausted) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < ctx->node->input_count; i++)
        SLEET_TRY(find_columns(ctx, sleet_input_schema(ctx, i)->fields, key, &keyed->columns[i]));
    SLEET_TRY(locate_partition(ctx, keyed));
    return find_columns(ctx, key, key, &keyed->in_front);
}

sleet_status sleet_keyed_open(sleet_context *ctx, const sleet_keyed_config *config,
                              sleet_keyed **out) {
    if (TOO_EARLY(ctx)) return SLEET_ERR_INVALID;
    task *t = ctx->task;
    if (node_is_spout(t->node) || t->bolt.keyed)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "only a bolt has keyed state, and only one");
    if (config->timers > SLEET_KEY_TIMERS_MAX || (config->wall_timer && !t->node->type->timer))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "a key has at most %d timers, and a wall timer needs the timer callback",
                          SLEET_KEY_TIMERS_MAX);
    sleet_keyed *keyed = sleet_arena_alloc(ctx->arena, 1, sizeof *keyed);
    if (!keyed) return SLEET_ERR_MEMORY;
    *out = t->bolt.keyed = keyed;
    keyed->config = *config;
    keyed->config.expire_after = sleet_duration_or(config->expire_after, SLEET_FOREVER);
    keyed->config.lateness = sleet_duration_or(config->lateness, 0);
    if (!config->bytes_max) keyed->config.bytes_max = SIZE_MAX;
    keyed->task = t;
    keyed->watermark_max = SLEET_TIME_MAX;
    keyed->keys = &t->worker->keys;
    SLEET_TRY(locate_key(ctx, keyed));
    return lay_out_records(keyed);
}

void keyed_free(sleet_keyed *keyed) {
    if (!keyed) return;
    stored_keys_release(&keyed->stored);
    size_t cursor = 0;
    for (void *block; (block = sleet_keyed_next(keyed, &cursor));) sleet_keyed_remove(keyed, block);
    for (size_t timer = 0; timer < TIMER_COUNT; timer++) timers_release(&keyed->timers[timer]);
    free(keyed->records);
    free(keyed->changed);
}

/* Records */

static sleet_status cover_all_ids(sleet_keyed *keyed) {
    const size_t ids = key_table_id_count(keyed->keys), old = keyed->id_capacity;
    if (ids <= old) return SLEET_OK;
    const size_t capacity = ids + ids / 2;
    key_record **records = realloc(keyed->records, capacity * sizeof *records);
    if (records) keyed->records = records;
    bool *changed = records ? realloc(keyed->changed, capacity * sizeof *changed) : NULL;
    if (!changed) return SLEET_ERR_MEMORY;
    keyed->changed = changed;
    memset(records + old, 0, (capacity - old) * sizeof *records);
    memset(changed + old, 0, (capacity - old) * sizeof *changed);
    keyed->id_capacity = capacity;
    return SLEET_OK;
}

/* Chunks start small, for the many tasks that have few keys. None is added when memory is out. */
static void add_free_records(sleet_keyed *keyed) {
    const size_t size = keyed->record_size, most = CHUNK_BYTES / size;
    const size_t count = 1 + (keyed->count < most ? keyed->count : most);
    char *chunk = sleet_arena_alloc(&keyed->task->arena, 1, count * size + CACHE_LINE);
    if (!chunk) return;
    chunk += -(uintptr_t)chunk % CACHE_LINE;
    for (size_t i = count; i-- > 0;) {
        key_record *record = (key_record *)(chunk + i * size);
        record->next_free = keyed->free_records;
        keyed->free_records = record;
    }
}

static void clear_times(const sleet_keyed *keyed, key_record *record) {
    for (const timers *kind = keyed->timers; kind < keyed->timers + TIMER_COUNT; kind++)
        if (kind->block_offset) *time_at(record, kind->block_offset) = SLEET_TIME_MAX;
    for (size_t at = keyed->watermarks_offset; at < keyed->seen_offset; at += sizeof(sleet_time))
        *time_at(record, at) = SLEET_TIME_MIN;
}

static size_t key_bytes(const sleet_keyed *keyed, const key_record *record) {
    return keyed->record_size + KEY_OVERHEAD +
           sleet_values_footprint(sleet_keyed_key(keyed, record->block));
}

__attribute__((noinline)) static key_record *add_record(sleet_keyed *keyed, sleet_key_id id) {
    if (!keyed->free_records) add_free_records(keyed);
    key_record *record = keyed->free_records;
    if (!record) return NULL;
    keyed->free_records = record->next_free;
    memset(record->block, 0, keyed->config.block_size);
    clear_times(keyed, record);
    record->key = key_table_entry(keyed->keys, id);
    record->key->users++;
    keyed->count++;
    keyed->bytes += key_bytes(keyed, record);
    if (keyed->config.init) keyed->config.init(&keyed->task->context, record->block);
    return keyed->records[id] = record;
}

void sleet_keyed_remove(sleet_keyed *keyed, void *block) {
    key_record *record = record_of(block);
    if (keyed->config.release) keyed->config.release(&keyed->task->context, block);
    if (keyed->stored.count && stored_keys_remove(keyed, record) != SLEET_OK)
        keyed->task->out.mistake = SLEET_ERR_MEMORY;
    keyed->count--;
    keyed->bytes -= key_bytes(keyed, record);
    keyed->any_changed = true;
    keyed->records[record->key->id] = NULL;
    keyed->changed[record->key->id] = false;
    key_table_drop_user(keyed->keys, record->key);
    clear_times(keyed, record);
    record->next_free = keyed->free_records;
    keyed->free_records = record;
    /* With the last key go the stale entries of timers, which a look at the first one skips. */
    for (timers *kind = keyed->timers; !keyed->count && kind < keyed->timers + TIMER_COUNT; kind++)
        if (kind->block_offset) timers_first(kind);
}

static sleet_status wake_by(const sleet_keyed *keyed, timers *kind, void *block, sleet_time time) {
    sleet_time *set_to = time_at(record_of(block), kind->block_offset);
    if (time >= *set_to) return SLEET_OK;
    if (kind->count > 2 * keyed->count + STALE_TIMERS_MIN) SLEET_TRY(timers_compact(kind));
    return timers_set(kind, set_to, time);
}

/* The keys have had a tuple, so their silence starts anew. */
static sleet_status note_seen(sleet_keyed *keyed, void *const *blocks, size_t count) {
    keyed->any_changed = true;
    if (!has_timer(&keyed->config, EXPIRY_TIMER)) return SLEET_OK;
    const sleet_time now = sleet_keyed_now(keyed);
    const sleet_time expiry = sleet_time_add(now, keyed->config.expire_after);
    for (size_t i = 0; i < count; i++) {
        *time_at(record_of(blocks[i]), keyed->seen_offset) = now;
        SLEET_TRY(wake_by(keyed, &keyed->timers[EXPIRY_TIMER], blocks[i], expiry));
    }
    return SLEET_OK;
}

static inline void prefetch_record(const sleet_keyed *keyed, const void *block) {
    const char *record = (const char *)record_of(block);
    __builtin_prefetch(record);
    __builtin_prefetch(record + keyed->prefetched_bytes / 2);
    __builtin_prefetch(record + keyed->prefetched_bytes - 1);
}

void sleet_keyed_prefetch(const sleet_keyed *keyed, void *const *blocks, size_t row, size_t count) {
    if (row + SLEET_KEYED_AHEAD < count) prefetch_record(keyed, blocks[row + SLEET_KEYED_AHEAD]);
}

sleet_status sleet_keyed_blocks(sleet_keyed *keyed, sleet_batch *in, void **blocks) {
    if (!in->origin || in->encoded)
        return refuse(keyed, __func__, "the input of process_columns, before it is emitted");
    SLEET_TRY(
        key_table_identify(keyed->keys, in, keyed->columns[in->origin->input], keyed->scratch));
    SLEET_TRY(cover_all_ids(keyed));
    const sleet_schema *schema = in->origin->schema;
    keyed->watermark_max =
        schema->live && !schema->descending
            ? sleet_time_sub(sleet_trusted_time(&keyed->task->context, in->origin->created),
                             keyed->config.lateness)
            : SLEET_TIME_MAX;
    const sleet_key_id *const ids = in->keys.ids;
    key_record *const *const records = keyed->records;
    bool *const changed = keyed->changed;
    const size_t count = in->count;
    for (size_t row = 0; row < count; row++) {
        const sleet_key_id id = ids[row];
        key_record *record = records[id];
        if (!record && !(record = add_record(keyed, id))) return SLEET_ERR_MEMORY;
        changed[id] = true;
        blocks[row] = record->block;
    }
    for (size_t row = 0; row < count && row < SLEET_KEYED_AHEAD; row++)
        prefetch_record(keyed, blocks[row]);
    return note_seen(keyed, blocks, count);
}

void *sleet_keyed_block(sleet_keyed *keyed, sleet_values key) {
    const key_entry *entry = key_table_insert(keyed->keys, key, sleet_values_hash(key));
    if (!entry || cover_all_ids(keyed) != SLEET_OK) return NULL;
    key_record *record = keyed->records[entry->id];
    if (!record && !(record = add_record(keyed, entry->id))) return NULL;
    keyed->changed[entry->id] = true;
    void *block = record->block;
    return note_seen(keyed, &block, 1) == SLEET_OK ? block : NULL;
}

size_t sleet_keyed_count(const sleet_keyed *keyed) {
    return keyed->count;
}

void *sleet_keyed_next(const sleet_keyed *keyed, size_t *cursor) {
    while (*cursor < keyed->id_capacity) {
        key_record *record = keyed->records[(*cursor)++];
        if (record) return record->block;
    }
    return NULL;
}

/* Keys */

sleet_values sleet_keyed_key(const sleet_keyed *keyed, const void *block) {
    return sleet_table_key(keyed->keys->entries, record_of(block)->key);
}

uint32_t sleet_keyed_group(const sleet_keyed *keyed, const void *block) {
    const uint32_t own =
        keyed->config.group ? keyed->config.group(&keyed->task->context, block) : SLEET_KEY_GROUPS;
    if (own < SLEET_KEY_GROUPS) return own;
    const sleet_values key = sleet_keyed_key(keyed, block);
    const bool is_known = !keyed->lacks_partition && key.count == keyed->in_front.count;
    if (!is_known)
        refuse(keyed, __func__, "a key that has the fields by which all inputs are grouped");
    if (!is_known || !keyed->partition.count) return sleet_home_group(&keyed->task->context);
    return sleet_key_group(hash_of(key.items, keyed->partition));
}

sleet_status sleet_keyed_write_key(const sleet_keyed *keyed, const void *block, sleet_batch *out) {
    const size_t row = out->count;
    const sleet_values key = sleet_keyed_key(keyed, block);
    if (row >= out->capacity || key.count > out->width)
        return refuse(keyed, __func__, "a batch that has been started, with room for the row");
    for (size_t i = 0; i < key.count; i++)
        SLEET_TRY(sleet_batch_set(out, sleet_batch_column(out, i), row, key.items[i]));
    if (!row) {
        out->keys.columns = keyed->in_front;
        out->keys.rows = 0;
        out->keys.epoch = keyed->keys->epoch;
    }
    out->keys.ids[row] = record_of(block)->key->id;
    out->keys.rows += out->keys.rows == row && out->keys.columns.items == keyed->in_front.items &&
                      key.count == keyed->in_front.count;
    return SLEET_OK;
}

/* What changed */

bool sleet_keyed_block_changed(const sleet_keyed *keyed, const void *block) {
    return keyed->changed[record_of(block)->key->id];
}

bool sleet_keyed_changed(const sleet_keyed *keyed) {
    return keyed->any_changed;
}

void sleet_keyed_mark_changed(sleet_keyed *keyed, const void *block) {
    keyed->changed[record_of(block)->key->id] = keyed->any_changed = true;
}

void keyed_mark_saved(sleet_keyed *keyed) {
    if (!keyed || !keyed->any_changed) return;
    memset(keyed->changed, 0, keyed->id_capacity * sizeof *keyed->changed);
    keyed->any_changed = false;
}

/* Memory */

void *sleet_keyed_resize(sleet_keyed *keyed, void *memory, size_t old_size, size_t size) {
    void *resized = NULL;
    if (!size)
        free(memory);
    else if (!(resized = realloc(memory, size)))
        return NULL;
    keyed->bytes += size - old_size;
    return resized;
}

void sleet_keyed_account(sleet_keyed *keyed, ptrdiff_t bytes) {
    keyed->bytes += (size_t)bytes;
}

size_t sleet_keyed_bytes(const sleet_keyed *keyed) {
    size_t bytes = keyed->bytes;
    for (const timers *kind = keyed->timers; kind < keyed->timers + TIMER_COUNT; kind++)
        if (kind->block_offset) bytes += timers_bytes(kind);
    return bytes;
}

bool sleet_keyed_is_over_limit(const sleet_keyed *keyed) {
    return sleet_keyed_bytes(keyed) > keyed->config.bytes_max;
}

/* Timers */

sleet_time sleet_keyed_now(const sleet_keyed *keyed) {
    return keyed->task->schedule.free_time;
}

static bool is_operators_timer(const sleet_keyed *keyed, size_t timer) {
    return timer < EXPIRY_TIMER && keyed->timers[timer].block_offset;
}

sleet_status sleet_keyed_wake_by(sleet_keyed *keyed, void *block, size_t timer, sleet_time time) {
    if (!is_operators_timer(keyed, timer))
        return refuse(keyed, __func__, "a timer that the config gives the keys");
    return wake_by(keyed, &keyed->timers[timer], block, time);
}

static key_record *record_with(const timers *kind, const sleet_time *timer) {
    return (key_record *)((const char *)timer - kind->block_offset);
}

void *sleet_keyed_take_due(sleet_keyed *keyed, size_t timer, sleet_time through) {
    if (!is_operators_timer(keyed, timer)) return NULL;
    const sleet_time *due = timers_take(&keyed->timers[timer], through);
    if (!due) return NULL;
    void *block = record_with(&keyed->timers[timer], due)->block;
    sleet_keyed_mark_changed(keyed, block);
    return block;
}

sleet_time sleet_keyed_first_due(sleet_keyed *keyed, size_t timer) {
    return is_operators_timer(keyed, timer) ? timers_first(&keyed->timers[timer]) : SLEET_TIME_MAX;
}

const void *sleet_keyed_upcoming(const sleet_keyed *keyed, size_t timer) {
    if (!is_operators_timer(keyed, timer)) return NULL;
    const sleet_time *soon = timers_upcoming(&keyed->timers[timer]);
    if (!soon || *soon == SLEET_TIME_MAX) return NULL;
    const key_record *record = record_with(&keyed->timers[timer], soon);
    __builtin_prefetch(record->key);
    return record->block;
}

sleet_duration keyed_wall_timer_due(sleet_keyed *keyed) {
    return keyed ? sleet_keyed_first_due(keyed, SLEET_WALL_TIMER) : SLEET_FOREVER;
}

sleet_duration keyed_deadline(sleet_keyed *keyed) {
    if (!keyed) return SLEET_FOREVER;
    timers *expiries = &keyed->timers[EXPIRY_TIMER];
    return time_min(keyed_wall_timer_due(keyed),
                    expiries->block_offset ? timers_first(expiries) : SLEET_FOREVER);
}

sleet_status keyed_expire(sleet_keyed *keyed) {
    if (!keyed || !has_timer(&keyed->config, EXPIRY_TIMER)) return SLEET_OK;
    const sleet_keyed_config *config = &keyed->config;
    const sleet_time now = sleet_keyed_now(keyed);
    timers *expiries = &keyed->timers[EXPIRY_TIMER];
    for (sleet_time *due; (due = timers_take(expiries, now));) {
        key_record *record = record_with(expiries, due);
        sleet_time expiry =
            sleet_time_add(*time_at(record, keyed->seen_offset), config->expire_after);
        if (expiry <= now && config->is_busy &&
            config->is_busy(&keyed->task->context, record->block))
            expiry = sleet_time_add(now, time_max(config->expire_after, SLEET_MILLIS(1)));
        if (expiry <= now)
            sleet_keyed_remove(keyed, record->block);
        else
            SLEET_TRY(wake_by(keyed, expiries, record->block, expiry));
    }
    return SLEET_OK;
}

/* Key clocks */

sleet_time *sleet_keyed_watermarks(const sleet_keyed *keyed, void *block) {
    return keyed->config.key_clocks ? time_at(record_of(block), keyed->watermarks_offset) : NULL;
}

sleet_duration sleet_keyed_observe(const sleet_keyed *keyed, void *block, size_t input,
                                   sleet_time time) {
    if (input >= (keyed->seen_offset - keyed->watermarks_offset) / sizeof(sleet_time)) {
        refuse(keyed, __func__, "key_clocks in the config, and the number of an input");
        return 0;
    }
    sleet_time *watermark = time_at(record_of(block), keyed->watermarks_offset) + input;
    sleet_event_clock clock = {keyed->config.lateness, *watermark};
    const sleet_duration late_by = sleet_event_clock_observe(&clock, time);
    *watermark = time_max(*watermark, time_min(clock.watermark, keyed->watermark_max));
    return late_by;
}

sleet_time sleet_keyed_watermark(const sleet_keyed *keyed, void *block) {
    const task *t = keyed->task;
    if (!keyed->config.key_clocks) return t->bolt.watermark;
    const sleet_time *watermarks = sleet_keyed_watermarks(keyed, block);
    sleet_time least = SLEET_TIME_MAX;
    for (size_t i = 0; i < t->node->input_count; i++)
        if (t->bolt.open_channels[i]) least = time_min(least, watermarks[i]);
    return least;
}
