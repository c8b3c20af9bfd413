/* A tuple whose key is cached, with no tuple waiting before it, is emitted at once. Every other
 * takes a hold and joins the line. Their unknown keys gather in a batch, the pool answers it, and
 * the line moves as far as there are answers. */
#include "cache.h"
#include "pool.h"
#include "query_plan.h"

#include <stdlib.h>

enum { DEFAULT_BATCH_SIZE = 8000, DEFAULT_CACHE_BYTES = 32 << 20, LINE_BYTES_MAX = 32 << 20 };
enum { STRIDE = 64 }; /* tuples whose cache misses overlap */
#define DEFAULT_DELAY SLEET_MILLIS(5)
#define DEFAULT_FOUND_LIFETIME SLEET_MINUTES(5)
#define DEFAULT_MISSING_LIFETIME SLEET_SECONDS(30)
/* While tuples wait: renews their holds, and updates the metrics. */
#define TICK SLEET_MILLIS(100)

typedef struct batch {
    struct batch *next;
    lookup_round round;
    sleet_buffer questions; /* a pointer to each of its entries in `asked` */
    sleet_arena arena;      /* the round's keys and answers */
    size_t tuples;          /* that joined the line while it gathered */
    size_t waiters;
    sleet_time due;
    bool collected; /* it is answered, and the cache has seen the answers */
} batch;

/* A key that is gathered or under way. */
typedef struct question {
    batch *batch;
    size_t index;
} question;

/* A tuple in line has cached rows or a question; with a null in its key, neither. */
typedef struct waiter {
    sleet_hold *hold;
    cached_rows *rows;
    question asked;
    size_t bytes;
} waiter;

typedef struct batch_query {
    sleet_batch_query_config config; /* with the defaults filled in */
    size_t input_width, column_count;
    size_t *key_fields;
    bool *hashed;           /* for each input: whether key_hash is the hash of our key */
    sleet_value *key, *out; /* scratch: a key, and STRIDE rows */

    lookup_cache cache;
    lookup_pool *pool;
    sleet_table *asked; /* of questions */
    batch *gathering;
    batch *sent, **sent_end; /* oldest first */

    sleet_buffer line; /* of waiters, from `front` on */
    size_t front, line_bytes;
    sleet_time next_tick;

    uint64_t *hits, *misses, *missing, *queries, *retries;
    double *latency, *cached, *down;
} batch_query;

static size_t line_length(const batch_query *self) {
    return self->line.size / sizeof(waiter) - self->front;
}

static waiter *line_at(const batch_query *self, size_t place) {
    return (waiter *)self->line.data + self->front + place;
}

static bool line_can_move(const batch_query *self) {
    if (!line_length(self)) return false;
    const batch *awaited = line_at(self, 0)->asked.batch;
    return !awaited || awaited->collected;
}

static bool line_is_full(const batch_query *self) {
    return line_length(self) >= 2 * self->config.batch_size || self->line_bytes >= LINE_BYTES_MAX;
}

static sleet_values key_of(const batch_query *self, const sleet_tuple *in) {
    const size_t count = self->config.key->count;
    if (count == 1) return (sleet_values){&in->values[self->key_fields[0]], 1};
    for (size_t i = 0; i < count; i++) self->key[i] = in->values[self->key_fields[i]];
    return (sleet_values){self->key, count};
}

/* Output */

/* Writes the tuple's values and then the row's, or nulls for a NULL row. Returns the end. */
static inline sleet_value *write_row(const batch_query *self, const sleet_tuple *in,
                                     const sleet_value *row, sleet_value *restrict out) {
    for (size_t i = 0; i < self->input_width; i++) *out++ = in->values[i];
    for (size_t i = 0; i < self->column_count; i++) *out++ = row ? row[i] : sleet_null();
    return out;
}

__attribute__((noinline)) static sleet_status emit_rows(sleet_context *ctx, batch_query *self,
                                                        const sleet_tuple *in, sleet_hold *hold,
                                                        const sleet_value *rows, size_t row_count) {
    *self->missing += !row_count;
    if (!row_count && self->config.on_missing == SLEET_MISSING_SET_ASIDE)
        return sleet_set_aside(ctx, &(sleet_reject){.reason = SLEET_UNMATCHED,
                                                    .detail = "the store has no row for its key",
                                                    .schema = in->origin->schema,
                                                    .values = in->values});

    const sleet_emit_options options = {
        .late_by = in->late_by, .anchors = hold ? &hold : NULL, .anchor_count = hold != NULL};
    const size_t width = self->column_count;
    size_t row = 0;
    do {
        write_row(self, in, row_count ? &rows[row * width] : NULL, self->out);
        SLEET_TRY(
            sleet_emit_with(ctx, (sleet_values){self->out, self->input_width + width}, &options));
    } while (++row < row_count);
    return SLEET_OK;
}

static sleet_status finish_waiter(sleet_context *ctx, batch_query *self, const waiter *first) {
    sleet_answer answer = {0};
    if (first->rows) answer = (sleet_answer){first->rows->cells, first->rows->row_count, NULL};
    if (first->asked.batch) answer = first->asked.batch->round.answers[first->asked.index];

    if (answer.failure) return sleet_hold_fail(ctx, first->hold, answer.failure);
    SLEET_TRY(emit_rows(ctx, self, sleet_hold_tuple(first->hold), first->hold, answer.rows,
                        answer.row_count));
    return sleet_hold_ack(ctx, first->hold);
}

static sleet_status move_line(sleet_context *ctx, batch_query *self) {
    while (line_can_move(self)) {
        const waiter *first = line_at(self, 0);
        if (sleet_output_full(ctx)) {
            sleet_wake(ctx); /* which comes when there is room */
            break;
        }
        SLEET_TRY(finish_waiter(ctx, self, first));
        cache_unshare(first->rows);
        if (first->asked.batch) first->asked.batch->waiters--;
        self->line_bytes -= first->bytes;
        self->front++;
    }
    if (self->front && self->front >= line_length(self)) {
        const size_t size = line_length(self) * sizeof(waiter);
        memmove(self->line.data, line_at(self, 0), size);
        self->line.size = size;
        self->front = 0;
    }
    return SLEET_OK;
}

/* Batches */

static void free_batch(batch *old) {
    if (!old) return;
    round_release(&old->round);
    sleet_buffer_release(&old->questions);
    sleet_arena_release(&old->arena);
    free(old);
}

static question *question_at(const batch *in, size_t index) {
    return ((question *const *)in->questions.data)[index];
}

static sleet_status begin_batch(batch_query *self, sleet_time now) {
    self->gathering = calloc(1, sizeof *self->gathering);
    if (!self->gathering) return SLEET_ERR_MEMORY;
    self->gathering->due = sleet_time_add(now, self->config.delay);
    return SLEET_OK;
}

static sleet_status send_batch(batch_query *self) {
    batch *full = self->gathering;
    lookup_round *round = &full->round;
    sleet_values *keys = sleet_arena_alloc(&full->arena, round->count, sizeof *keys);
    round->answers = sleet_arena_alloc(&full->arena, round->count, sizeof *round->answers);
    if (full->arena.exhausted) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < round->count; i++)
        keys[i] = sleet_table_key(self->asked, question_at(full, i));
    round->keys = keys;
    SLEET_TRY(pool_ask(self->pool, round));

    *self->sent_end = full;
    self->sent_end = &full->next;
    self->gathering = NULL;
    return SLEET_OK;
}

static sleet_status check_failures(sleet_context *ctx, const batch_query *self,
                                   const lookup_round *round) {
    const bool outage_ends_job = round->count && self->config.on_failure == SLEET_FAILURE_ENDS_JOB;
    for (size_t i = 0; i < round->partition_count; i++) {
        const lookup_partition *part = &round->partitions[i];
        if (part->status != SLEET_OK && (outage_ends_job || !lookup_may_retry(part->status)))
            return sleet_fail(ctx, part->status, "%s", part->failure);
    }
    return SLEET_OK;
}

static sleet_status collect_batch(sleet_context *ctx, batch_query *self, batch *done,
                                  sleet_time now) {
    const lookup_round *round = &done->round;
    SLEET_TRY(check_failures(ctx, self, round));
    for (size_t i = 0; i < round->count; i++) {
        const sleet_answer *answer = &round->answers[i];
        question *settled = question_at(done, i);
        const sleet_duration lifetime =
            answer->row_count ? self->config.found_lifetime : self->config.missing_lifetime;
        if (!answer->failure && lifetime)
            SLEET_TRY(cache_put(&self->cache, round->keys[i],
                                sleet_table_hash(self->asked, settled), answer, self->column_count,
                                sleet_time_add(now, lifetime)));
        sleet_table_remove(self->asked, settled);
    }
    done->collected = true;
    *self->cached = (double)self->cache.bytes;
    if (round->count)
        *self->latency = (double)(round->answered - round->asked) / (double)SLEET_SECONDS(1);
    return SLEET_OK;
}

static void free_spent_batches(batch_query *self) {
    while (self->sent && self->sent->collected && !self->sent->waiters) {
        batch *spent = self->sent;
        if (!(self->sent = spent->next)) self->sent_end = &self->sent;
        free_batch(spent);
    }
}

/* Sends what is due, and sets the pause and the timer to suit the line. */
static sleet_status schedule(sleet_context *ctx, batch_query *self, sleet_time now) {
    const bool full = line_is_full(self);
    if (self->gathering && (full || now >= self->gathering->due)) SLEET_TRY(send_batch(self));
    /* A line that only waits for room empties before it grows, which brings back the fast path. */
    sleet_input_pause(ctx, full || line_can_move(self));

    if (self->next_tick <= now) {
        if (sleet_job_mode(ctx) == SLEET_ACKED)
            for (size_t i = 0; i < line_length(self); i++)
                sleet_hold_reset_timeout(ctx, line_at(self, i)->hold);
        self->next_tick = sleet_time_add(now, TICK);
    }
    sleet_time next = self->next_tick;
    if (self->gathering && self->gathering->due < next) next = self->gathering->due;
    sleet_timer_set(ctx, line_length(self) ? next - now : SLEET_FOREVER);
    return SLEET_OK;
}

static sleet_status advance(sleet_context *ctx) {
    batch_query *self = sleet_state(ctx);
    const sleet_time now = sleet_monotonic_time(ctx);
    for (batch *each = self->sent; each; each = each->next)
        if (!each->collected && !atomic_load(&each->round.unanswered))
            SLEET_TRY(collect_batch(ctx, self, each, now));

    const pool_activity activity = pool_take_activity(self->pool);
    *self->queries += activity.queries;
    *self->retries += activity.retries;
    *self->down = activity.down;

    SLEET_TRY(move_line(ctx, self));
    free_spent_batches(self);
    return schedule(ctx, self, now);
}

/* Input */

static bool has_null(sleet_values key) {
    for (size_t i = 0; i < key.count; i++)
        if (key.items[i].type == SLEET_NULL) return true;
    return false;
}

/* Finds the key's question, or adds one to the batch that is gathering. */
static sleet_status ask(batch_query *self, sleet_values key, uint64_t hash, sleet_time now,
                        question *out) {
    question *asked = sleet_table_insert(self->asked, key, hash);
    if (!asked) return SLEET_ERR_MEMORY;
    if (!asked->batch) {
        if (!self->gathering) SLEET_TRY(begin_batch(self, now));
        SLEET_TRY(sleet_buffer_append(&self->gathering->questions, &asked, sizeof asked));
        *asked = (question){self->gathering, self->gathering->round.count++};
    }
    asked->batch->waiters++;
    *out = *asked;
    return SLEET_OK;
}

static sleet_status join_line(sleet_context *ctx, batch_query *self, const sleet_tuple *in,
                              uint64_t hash, cached_rows *rows, sleet_time now) {
    waiter last = {.bytes = sleet_values_footprint(sleet_tuple_values(in))};
    const sleet_values key = key_of(self, in);
    if (!rows && !has_null(key))
        SLEET_TRY(ask(self, key, hash, now, &last.asked));
    else if (!line_length(self))
        return emit_rows(ctx, self, in, NULL, NULL, 0);

    SLEET_TRY(sleet_hold_take(ctx, in, &last.hold));
    SLEET_TRY(sleet_buffer_append(&self->line, &last, sizeof last));
    if (rows) line_at(self, line_length(self) - 1)->rows = cache_share(rows);
    self->line_bytes += last.bytes;

    const bool gathered = self->gathering && ++self->gathering->tuples >= self->config.batch_size;
    return gathered ? send_batch(self) : SLEET_OK;
}

/* Several passes, so that each tuple's loads from the table and from its rows overlap the others'.
 */
__attribute__((noinline, flatten)) static void find_cached(batch_query *self, const sleet_tuple *in,
                                                           size_t count, sleet_time now,
                                                           uint64_t *restrict hashes,
                                                           cached_rows **restrict found) {
    const bool hashed = self->hashed[in->origin->input];
    for (size_t i = 0; i < count; i++)
        hashes[i] = hashed ? in[i].key_hash : sleet_values_hash(key_of(self, &in[i]));
    for (size_t i = 0; i < count; i++) sleet_table_prefetch(self->cache.table, hashes[i]);
    size_t hits = 0;
    for (size_t i = 0; i < count; i++) {
        found[i] = cache_find(&self->cache, key_of(self, &in[i]), hashes[i], now);
        if (!found[i]) continue;
        __builtin_prefetch(found[i]);
        __builtin_prefetch(found[i]->cells + self->column_count); /* a lone row's text */
        hits++;
    }
    *self->hits += hits;
    *self->misses += count - hits;
}

/* Emits the tuples in front that make one row each, and counts them in `*taken`. */
__attribute__((noinline)) static sleet_status
emit_single_rows(sleet_context *ctx, batch_query *self, const sleet_tuple *in,
                 cached_rows *const *found, size_t count, size_t *taken) {
    const uint32_t fewest = self->config.on_missing == SLEET_MISSING_SET_ASIDE;
    sleet_value *out = self->out;
    sleet_duration late_by[STRIDE];
    size_t i = 0, missing = 0;
    for (; i < count && found[i]; i++) {
        const uint32_t row_count = found[i]->row_count;
        if (row_count < fewest || row_count > 1) break;
        missing += !row_count;
        late_by[i] = in[i].late_by;
        out = write_row(self, &in[i], row_count ? found[i]->cells : NULL, out);
    }
    *self->missing += missing;
    *taken = i;
    return sleet_emit_batch(ctx, self->out, self->input_width + self->column_count, i, late_by);
}

static sleet_status process_stride(sleet_context *ctx, batch_query *self, const sleet_tuple *in,
                                   size_t count, sleet_time now) {
    uint64_t hashes[STRIDE];
    cached_rows *found[STRIDE];
    find_cached(self, in, count, now, hashes, found);
    for (size_t i = 0; i < count; i++) {
        size_t taken = 0;
        if (!self->line.size)
            SLEET_TRY(emit_single_rows(ctx, self, in + i, found + i, count - i, &taken));
        i += taken;
        if (i == count) break;
        if (found[i] && !self->line.size)
            SLEET_TRY(emit_rows(ctx, self, &in[i], NULL, found[i]->cells, found[i]->row_count));
        else
            SLEET_TRY(join_line(ctx, self, &in[i], hashes[i], found[i], now));
    }
    return SLEET_OK;
}

static sleet_status process_batch(sleet_context *ctx, const sleet_tuple *in, size_t count) {
    batch_query *self = sleet_state(ctx);
    const sleet_time now = sleet_monotonic_time(ctx);
    for (size_t done = 0; done < count; done += STRIDE)
        SLEET_TRY(process_stride(ctx, self, in + done,
                                 count - done < STRIDE ? count - done : STRIDE, now));
    return line_length(self) ? schedule(ctx, self, now) : SLEET_OK;
}

static sleet_status flush(sleet_context *ctx) {
    batch_query *self = sleet_state(ctx);
    if (self->gathering) SLEET_TRY(send_batch(self));
    SLEET_TRY(advance(ctx));
    return line_length(self) ? SLEET_AGAIN : SLEET_OK;
}

/* The task */

static sleet_batch_query_config with_defaults(sleet_batch_query_config config) {
    if (!config.batch_size) config.batch_size = DEFAULT_BATCH_SIZE;
    if (!config.cache_bytes_max) config.cache_bytes_max = DEFAULT_CACHE_BYTES;
    if (config.cache_bytes_max == SLEET_NO_CACHE) config.cache_bytes_max = 0;
    config.delay = sleet_duration_or(config.delay, DEFAULT_DELAY);
    config.found_lifetime = sleet_duration_or(config.found_lifetime, DEFAULT_FOUND_LIFETIME);
    config.missing_lifetime = sleet_duration_or(config.missing_lifetime, DEFAULT_MISSING_LIFETIME);
    return config;
}

static sleet_status open_metrics(sleet_context *ctx, batch_query *self) {
    SLEET_TRY(sleet_counter(ctx, "cache_hits", &self->hits));
    SLEET_TRY(sleet_counter(ctx, "cache_misses", &self->misses));
    SLEET_TRY(sleet_counter(ctx, "missing", &self->missing));
    SLEET_TRY(sleet_counter(ctx, "queries", &self->queries));
    SLEET_TRY(sleet_counter(ctx, "retries", &self->retries));
    SLEET_TRY(sleet_gauge(ctx, "lookup_seconds", SLEET_GAUGE_MAX, &self->latency));
    SLEET_TRY(sleet_gauge(ctx, "cache_bytes", SLEET_GAUGE_SUM, &self->cached));
    return sleet_gauge(ctx, "store_down", SLEET_GAUGE_MAX, &self->down);
}

static sleet_status open_task(sleet_context *ctx) {
    batch_query *self = sleet_state(ctx);
    sleet_lookup_config lookup;
    SLEET_TRY(query_planned_lookup(ctx, &lookup));
    const sleet_fields *fields = sleet_input_schema(ctx, 0)->fields;
    self->config = with_defaults(*(const sleet_batch_query_config *)sleet_config(ctx));
    self->input_width = fields->count;
    self->column_count = lookup.columns->count;
    self->sent_end = &self->sent;

    sleet_arena *arena = sleet_context_arena(ctx);
    self->key_fields = sleet_arena_alloc(arena, lookup.key->count, sizeof *self->key_fields);
    self->key = sleet_arena_alloc(arena, lookup.key->count, sizeof *self->key);
    self->out =
        sleet_arena_alloc(arena, STRIDE * (fields->count + self->column_count), sizeof *self->out);
    self->hashed = sleet_arena_alloc(arena, sleet_input_count(ctx), sizeof *self->hashed);
    if (arena->exhausted) return SLEET_ERR_MEMORY;
    SLEET_TRY(sleet_fields_resolve(fields, lookup.key, self->key_fields, sleet_context_error(ctx)));
    for (size_t i = 0; i < sleet_input_count(ctx); i++)
        self->hashed[i] = sleet_fields_equal(sleet_input_partition(ctx, i), lookup.key);

    SLEET_TRY(open_metrics(ctx, self));
    SLEET_TRY(cache_init(&self->cache, self->config.cache_bytes_max));
    SLEET_TRY(sleet_table_new(sizeof(question), &self->asked));
    return pool_new(&lookup, ctx, &self->pool, sleet_context_error(ctx));
}

/* An empty batch only connects, so a wrong table or password shows before the first tuple. */
static sleet_status start(sleet_context *ctx) {
    SLEET_TRY(begin_batch(sleet_state(ctx), 0));
    return send_batch(sleet_state(ctx));
}

static void close_task(sleet_context *ctx) {
    batch_query *self = sleet_state(ctx);
    pool_free(self->pool);
    for (size_t i = 0; i < line_length(self); i++) cache_unshare(line_at(self, i)->rows);
    for (batch *each = self->sent, *next; each; each = next) {
        next = each->next;
        free_batch(each);
    }
    free_batch(self->gathering);
    sleet_buffer_release(&self->line);
    sleet_table_free(self->asked);
    cache_release(&self->cache);
}

const sleet_operator sleet_batch_query_operator = {
    .name = "batch_query",
    .config_size = sizeof(sleet_batch_query_config),
    .keep_config = query_keep_config,
    .declare = query_declare,
    .state_size = sizeof(batch_query),
    .open = open_task,
    .start = start,
    .close = close_task,
    .process_batch = process_batch,
    .flush = flush,
    .timer = advance,
    .wake = advance,
};
