/* The Dedup bolt. It hashes the keys of a run of tuples and starts to load what each will probe,
 * and only then decides on them. */
#include "saved.h"

#include <inttypes.h>
#include <sleet/buffer.h>
#include <sleet/dedup.h>

enum { RUN = 64 };
enum { LIMIT_MIN = 64 << 10, LIMIT_DEFAULT = 256 << 20, EXPECTED_KEYS_DEFAULT = 4096 };

/* How soon the gauges follow the input. */
static const sleet_duration gauge_delay = SLEET_MILLIS(250);

/* Where a tuple has the key. */
typedef struct key_fields {
    size_t *all;
    size_t *unhashed; /* those that its tuples' key_hash leaves out */
    size_t unhashed_count;
} key_fields;

/* The times of the newest slice and the one before it, kept to spare most tuples a division. */
typedef struct span {
    int64_t slice;
    sleet_time first, border, last;
} span;

typedef struct dedup {
    dedup_memory memory;
    dedup_restorer restorer;
    key_fields key;
    sleet_buffer encoded; /* a run's keys, in exact mode */
    span span;
    bool by_arrival;
    sleet_time arrival; /* the wall clock, kept from going back */
    bool gauges_due, warned;
    uint64_t *unchecked, forgotten_at_start;
    double *state_bytes, *fill, *rate;
} dedup;

/* Settings */

static const sleet_fields *key_of(const sleet_context *ctx) {
    const sleet_dedup_config *config = sleet_config(ctx);
    return sleet_fields_count(config->key) ? config->key : sleet_input_schema(ctx, 0)->fields;
}

static bool time_is_in_key(const sleet_context *ctx) {
    const sleet_schema *schema = sleet_input_schema(ctx, 0);
    return schema->time_field != SLEET_NO_FIELD &&
           sleet_fields_contains(key_of(ctx), schema->fields->names[schema->time_field]);
}

static dedup_settings settings_of(const sleet_context *ctx) {
    const sleet_dedup_config *config = sleet_config(ctx);
    return (dedup_settings){
        .exact = config->mode == SLEET_DEDUP_EXACT,
        .time_in_key = time_is_in_key(ctx),
        .key_width = sleet_fields_count(key_of(ctx)),
        .window = config->window ? config->window : SLEET_SECONDS(60),
        .rate = config->false_positive_rate != 0 ? config->false_positive_rate : 1e-6,
        .expected_keys = config->expected_keys ? config->expected_keys : EXPECTED_KEYS_DEFAULT,
        .limit = config->state_bytes_max ? config->state_bytes_max : LIMIT_DEFAULT,
    };
}

static const char *clock_of(const sleet_schema *schema) {
    if (schema->time_field == SLEET_NO_FIELD) return "arrival time";
    return schema->descending ? "descending event time" : "ascending event time";
}

static sleet_status check_settings(sleet_context *ctx, const dedup_settings *settings) {
    const sleet_dedup_config *config = sleet_config(ctx);
    if (config->mode != SLEET_DEDUP_BLOOM && config->mode != SLEET_DEDUP_EXACT)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "mode is %d; it must be SLEET_DEDUP_BLOOM or SLEET_DEDUP_EXACT",
                          (int)config->mode);
    if (settings->window < 0)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "window must be longer than 0");
    if (settings->limit < LIMIT_MIN)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "state_bytes_max is %zu; it must be at least %d",
                          config->state_bytes_max, LIMIT_MIN);
    return bloom_check_rate(settings->rate, sleet_context_error(ctx));
}

static sleet_status dedup_declare(sleet_context *ctx) {
    const dedup_settings settings = settings_of(ctx);
    SLEET_TRY(sleet_inputs_check_alike(ctx));
    SLEET_TRY(check_settings(ctx, &settings));
    SLEET_TRY(sleet_declare_key(ctx, key_of(ctx)));

    char window[SLEET_TIME_TEXT_MAX], key[512];
    sleet_duration_format(settings.window, window);
    sleet_fields_format(key_of(ctx), key, sizeof key);
    SLEET_TRY(sleet_declare_setting(ctx, "layout", "%d", DEDUP_LAYOUT));
    SLEET_TRY(sleet_declare_setting(ctx, "key", "%s", key));
    SLEET_TRY(sleet_declare_setting(ctx, "window", "%s of %s", window,
                                    clock_of(sleet_input_schema(ctx, 0))));
    return settings.exact ? sleet_declare_setting(ctx, "mode", "exact")
                          : sleet_declare_setting(ctx, "mode", "bloom at %g", settings.rate);
}

static void dedup_keep_config(void *copy, sleet_arena *arena) {
    sleet_dedup_config *config = copy;
    config->key = sleet_arena_fields(arena, config->key);
}

/* The task */

__attribute__((noinline)) static span span_up_to(const dedup_memory *memory, sleet_time time) {
    const sleet_duration into = dedup_time_into(memory, time), length = memory->slice_length;
    const sleet_time border = sleet_time_sub(time, into);
    return (span){dedup_slice(memory, time), sleet_time_sub(border, length), border,
                  sleet_time_add(time, length - 1 - into)};
}

static sleet_status locate_key(sleet_context *ctx, key_fields *fields) {
    const sleet_fields *key = key_of(ctx), *partition = sleet_input_partition(ctx, 0);
    sleet_arena *arena = sleet_context_arena(ctx);
    fields->all = sleet_arena_alloc(arena, key->count, sizeof *fields->all);
    fields->unhashed = sleet_arena_alloc(arena, key->count, sizeof *fields->unhashed);
    if (!fields->all || !fields->unhashed) return SLEET_ERR_MEMORY;
    SLEET_TRY(sleet_fields_resolve(sleet_input_schema(ctx, 0)->fields, key, fields->all,
                                   sleet_context_error(ctx)));
    for (size_t i = 0; i < key->count; i++)
        if (!sleet_fields_contains(partition, key->names[i]))
            fields->unhashed[fields->unhashed_count++] = fields->all[i];
    return SLEET_OK;
}

static sleet_status dedup_open(sleet_context *ctx) {
    dedup *self = sleet_state(ctx);
    const dedup_settings settings = settings_of(ctx);
    dedup_memory_init(&self->memory, &settings);
    self->span = span_up_to(&self->memory, SLEET_TIME_MIN);
    self->by_arrival = sleet_input_schema(ctx, 0)->time_field == SLEET_NO_FIELD;
    self->arrival = SLEET_TIME_MIN;
    SLEET_TRY(locate_key(ctx, &self->key));
    SLEET_TRY(sleet_counter(ctx, "unchecked", &self->unchecked));
    SLEET_TRY(sleet_counter(ctx, "forgotten_early", &self->memory.forgotten));
    SLEET_TRY(sleet_gauge(ctx, "state_bytes", SLEET_GAUGE_SUM, &self->state_bytes));
    SLEET_TRY(sleet_gauge(ctx, "fill", SLEET_GAUGE_MAX, &self->fill));
    return sleet_gauge(ctx, "false_positive_rate", SLEET_GAUGE_MAX, &self->rate);
}

static void dedup_close(sleet_context *ctx) {
    dedup *self = sleet_state(ctx);
    dedup_memory_release(&self->memory);
    sleet_buffer_release(&self->encoded);
}

static sleet_status update_gauges(sleet_context *ctx) {
    dedup *self = sleet_state(ctx);
    const dedup_memory *memory = &self->memory;
    *self->state_bytes = (double)memory->bytes;
    *self->fill = memory->capacity ? (double)memory->keys / (double)memory->capacity : 0;
    *self->rate = dedup_memory_rate(memory);
    return SLEET_OK;
}

static void note_change(sleet_context *ctx, dedup *self) {
    if (!self->gauges_due) sleet_timer_set(ctx, gauge_delay);
    self->gauges_due = true;
    if (self->warned || *self->memory.forgotten == self->forgotten_at_start) return;
    self->warned = true;
    sleet_log(ctx, SLEET_LOG_WARNING,
              "at its state_bytes_max of %" PRIu64
              " bytes it forgets keys early, so duplicates may "
              "pass; raise the limit or shorten the window",
              self->memory.settings.limit);
}

static void follow_wall_clock(sleet_context *ctx, dedup *self) {
    const sleet_time now = sleet_wall_time(ctx);
    if (now > self->arrival) self->arrival = now;
    dedup_memory_expire(&self->memory, self->arrival);
}

static sleet_status dedup_timer(sleet_context *ctx) {
    dedup *self = sleet_state(ctx);
    self->gauges_due = false;
    if (self->by_arrival) {
        follow_wall_clock(ctx, self);
        if (self->memory.keys) sleet_timer_set(ctx, self->memory.settings.window);
    }
    return update_gauges(ctx);
}

static sleet_status dedup_watermark(sleet_context *ctx, sleet_time watermark) {
    dedup *self = sleet_state(ctx);
    if (self->by_arrival) return SLEET_OK;
    dedup_memory_expire(&self->memory, watermark);
    note_change(ctx, self);
    return SLEET_OK;
}

/* Tuples */

/* Appends the key's bytes. A time that is part of the key is the shorter for being counted from the
 * start of its slice, the only one in which it is compared. */
static sleet_status encode_key(dedup *self, const sleet_tuple *in, dedup_key *key) {
    const size_t width = self->memory.settings.key_width, *fields = self->key.all;
    size_t most = width * EXACT_VALUE_OVERHEAD;
    for (size_t i = 0; i < width; i++) most += in->values[fields[i]].size;
    sleet_buffer *encoded = &self->encoded;
    if (most > encoded->capacity - encoded->size) SLEET_TRY(sleet_buffer_reserve(encoded, most));

    const uint64_t slice_start = (uint64_t)key->slice * (uint64_t)self->memory.slice_length;
    const sleet_value into = sleet_i64((int64_t)((uint64_t)key->time - slice_start));
    const size_t time_field = in->origin->schema->time_field;
    char *const start = encoded->data + encoded->size, *end = start;
    for (size_t i = 0; i < width; i++)
        end = exact_encode(end, fields[i] == time_field ? &into : &in->values[fields[i]]);
    key->bytes = (sleet_str){start, (size_t)(end - start)};
    encoded->size += key->bytes.size;
    return SLEET_OK;
}

/* What holds for all of a run. It is passed by value, so that no store can alias it. */
typedef struct run {
    const sleet_tuple *tuples;
    size_t count, time_field;
    sleet_time mirror; /* what sleet_time_mirror does, as a mask */
} run;

/* Each step is a short loop of its own, so that the processor has several tuples in hand at once
 * and their cache misses overlap. */

__attribute__((noinline)) static void place_keys(dedup *self, run r, dedup_key *restrict key) {
    span last = self->span;
    for (size_t i = 0; i < r.count; i++, key++) {
        const sleet_tuple *in = &r.tuples[i];
        const sleet_time time = r.time_field == SLEET_NO_FIELD
                                    ? self->arrival
                                    : in->values[r.time_field].time ^ r.mirror;
        if (time > last.last) last = self->span = span_up_to(&self->memory, time);
        key->hash = in->key_hash;
        key->time = time;
        key->slice = time < last.first ? dedup_slice(&self->memory, time)
                                       : last.slice - (time < last.border);
        key->group = sleet_key_group(in->key_hash);
    }
}

__attribute__((noinline, flatten)) static void hash_field(run r, size_t field,
                                                          dedup_key *restrict key) {
    for (size_t i = 0; i < r.count; i++, key++)
        key->hash = sleet_value_hash(&r.tuples[i].values[field], key->hash);
}

__attribute__((noinline, flatten)) static sleet_status encode_keys(dedup *self, run r,
                                                                   dedup_key *restrict keys) {
    self->encoded.size = 0;
    for (size_t i = 0; i < r.count; i++) SLEET_TRY(encode_key(self, &r.tuples[i], &keys[i]));
    /* The buffer may have moved since a key was written. */
    for (size_t i = 0, offset = 0; i < r.count; offset += keys[i++].bytes.size) {
        keys[i].bytes.data = self->encoded.data + offset;
        keys[i].hash = exact_hash(keys[i].bytes);
    }
    return SLEET_OK;
}

/* A late tuple is judged by its source's watermark when it was read. This task's own may lag behind
 * that by any amount, and what had not expired yet would depend on timing. */
static int64_t oldest_kept_for(const dedup *self, const sleet_tuple *in, const dedup_key *key) {
    const dedup_memory *memory = &self->memory;
    const sleet_duration window = memory->settings.window;
    /* Less than a window late it finds its own generation, which may be all that it needs. */
    const sleet_duration harmless = memory->settings.time_in_key ? window : 1;
    if (in->late_by < harmless || self->by_arrival) return memory->oldest_kept;
    const int64_t when_read = dedup_oldest_kept(memory, sleet_time_add(key->time, in->late_by));
    return when_read > memory->oldest_kept ? when_read : memory->oldest_kept;
}

__attribute__((noinline, flatten)) static sleet_status
decide(dedup *self, run r, const dedup_key *keys, bool *restrict is_first) {
    for (size_t i = 0; i < r.count; i++) {
        const int64_t oldest_kept = oldest_kept_for(self, &r.tuples[i], &keys[i]);
        bool seen = false;
        if (keys[i].slice < oldest_kept)
            ++*self->unchecked;
        else
            SLEET_TRY(dedup_memory_add(&self->memory, &keys[i], oldest_kept, &seen));
        is_first[i] = !seen;
    }
    return SLEET_OK;
}

/* Which tuples are repeats cannot be predicted, so they are picked out without a branch. */
static sleet_status set_repeats_aside(sleet_context *ctx, run r, const bool *is_first) {
    const sleet_tuple *repeats[RUN];
    size_t count = 0;
    for (size_t i = 0; i < r.count; i++) {
        repeats[count] = &r.tuples[i];
        count += !is_first[i];
    }
    sleet_reject reject = {.reason = SLEET_DUPLICATE,
                           .detail = "its key was seen before",
                           .schema = r.tuples->origin->schema};
    for (size_t i = 0; i < count; i++) {
        reject.values = repeats[i]->values;
        SLEET_TRY(sleet_set_aside(ctx, &reject));
    }
    return SLEET_OK;
}

static sleet_status process_run(sleet_context *ctx, dedup *self, const sleet_tuple *in,
                                size_t count) {
    const sleet_schema *schema = in->origin->schema;
    const run r = {in, count, schema->time_field, sleet_time_mirror(0, schema->descending)};
    dedup_key keys[RUN];
    place_keys(self, r, keys);
    if (self->memory.settings.exact)
        SLEET_TRY(encode_keys(self, r, keys));
    else
        for (size_t i = 0; i < self->key.unhashed_count; i++)
            hash_field(r, self->key.unhashed[i], keys);
    dedup_memory_prefetch(&self->memory, keys, count);
    bool is_first[RUN];
    SLEET_TRY(decide(self, r, keys, is_first));
    SLEET_TRY(sleet_forward_batch(ctx, in, count, is_first));
    return set_repeats_aside(ctx, r, is_first);
}

static sleet_status dedup_process_batch(sleet_context *ctx, const sleet_tuple *in, size_t count) {
    dedup *self = sleet_state(ctx);
    if (self->by_arrival) follow_wall_clock(ctx, self);
    for (size_t done = 0; done < count; done += RUN)
        SLEET_TRY(process_run(ctx, self, in + done, count - done < RUN ? count - done : RUN));
    note_change(ctx, self);
    return SLEET_OK;
}

/* Checkpoints */

static sleet_status save(sleet_context *ctx) {
    const dedup *self = sleet_state(ctx);
    SLEET_TRY(update_gauges(ctx));
    return dedup_save(ctx, &self->memory);
}

static sleet_status explain_restore(sleet_context *ctx, sleet_status status) {
    if (status != SLEET_ERR_STATE) return status;
    return sleet_fail(ctx, status, "the keys in the checkpoint are damaged");
}

static sleet_status restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    dedup *self = sleet_state(ctx);
    return explain_restore(ctx, dedup_restore(&self->restorer, &self->memory, key_group, record));
}

static sleet_status dedup_start(sleet_context *ctx) {
    dedup *self = sleet_state(ctx);
    self->forgotten_at_start = *self->memory.forgotten;
    SLEET_TRY(explain_restore(ctx, dedup_restore_finish(&self->restorer, &self->memory)));
    if (self->memory.keys) note_change(ctx, self);
    return update_gauges(ctx);
}

const sleet_operator sleet_dedup_operator = {
    .name = "dedup",
    .config_size = sizeof(sleet_dedup_config),
    .keep_config = dedup_keep_config,
    .declare = dedup_declare,
    .state_size = sizeof(dedup),
    .open = dedup_open,
    .start = dedup_start,
    .close = dedup_close,
    .process_batch = dedup_process_batch,
    .watermark = dedup_watermark,
    .end = update_gauges,
    .timer = dedup_timer,
    .save = save,
    .restore = restore,
};
