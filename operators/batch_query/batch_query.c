/* A tuple leaves when its key has an answer and all tuples before it have left. As a rule that is
 * at once, and the input batch goes on with the store's columns appended. A tuple that must wait,
 * for the store or for room for its several rows, takes a hold and joins the line. Unknown keys
 * gather in a request, the pool answers it, and the line moves as far as there are answers. */
#include "cache.h"
#include "pool.h"
#include "query_plan.h"

#include <stdlib.h>

enum { DEFAULT_BATCH_SIZE = 8000, DEFAULT_CACHE_BYTES = 32 << 20, LINE_BYTES_MAX = 32 << 20 };
enum { APPENDED_BYTES_MAX = 256 << 10 }; /* to one batch, give or take a row */
#define DEFAULT_DELAY SLEET_MILLIS(5)
#define DEFAULT_FOUND_LIFETIME SLEET_MINUTES(5)
#define DEFAULT_MISSING_LIFETIME SLEET_SECONDS(30)
/* While tuples wait: renews their holds, and updates the metrics. */
#define TICK SLEET_MILLIS(100)

/* Keys that are asked for together. */
typedef struct request {
    struct request *next;
    lookup_round round;
    sleet_buffer entries; /* a pointer to each key's cache_entry */
    sleet_arena arena;    /* the round's keys and answers */
    size_t tuples;        /* that joined the line while it gathered */
    sleet_time due;
} request;

typedef struct waiter {
    sleet_hold *hold;
    answer *answer;
    size_t bytes;
    uint32_t rows_sent, bytes_sent; /* of the answer */
    bool too_large;                 /* with its next row, so that it gets no more */
} waiter;

typedef struct batch_query {
    sleet_batch_query_config config; /* with the defaults filled in */
    lookup_cache cache;
    lookup_pool *pool;
    request *gathering;
    request *sent, **sent_end; /* oldest first */

    sleet_buffer line; /* of waiters, from `front` on */
    size_t front, line_bytes;
    sleet_batch leaving; /* tuples from the line, once for each of their rows */
    sleet_time next_tick;
    sleet_refusals refusals;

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
    return line_length(self) && line_at(self, 0)->answer->packed;
}

static bool line_is_full(const batch_query *self) {
    return line_length(self) >= 2 * self->config.batch_size || self->line_bytes >= LINE_BYTES_MAX;
}

/* Output */

/* Appends a packed row of the store's to each row of the batch. It uses up `rows`. */
static sleet_status append_columns(const batch_query *self, sleet_batch *batch, const char **rows) {
    const size_t first = batch->width, count = batch->count;
    SLEET_TRY(sleet_batch_widen(batch, self->cache.width));
    for (size_t column = first; column < batch->width; column++) {
        const sleet_column cells = sleet_batch_column(batch, column);
        for (size_t row = 0; row < count; row++)
            SLEET_TRY(sleet_batch_set(batch, cells, row, unpack_cell(&rows[row])));
    }
    return SLEET_OK;
}

static bool is_unmatched(const batch_query *self, size_t row_count) {
    return !row_count && self->config.on_missing == SLEET_MISSING_SET_ASIDE;
}

static sleet_status set_aside(sleet_context *ctx, const sleet_tuple *in, sleet_reason reason,
                              const char *detail) {
    return sleet_set_aside(ctx, &(sleet_reject){.reason = reason,
                                                .detail = detail,
                                                .schema = in->origin->schema,
                                                .values = in->values});
}

static sleet_status set_aside_unmatched(sleet_context *ctx, const sleet_tuple *in) {
    return set_aside(ctx, in, SLEET_UNMATCHED, "the store has no row for its key");
}

/* The line */

static sleet_status finish_first(sleet_context *ctx, batch_query *self) {
    const waiter *first = line_at(self, 0);
    const answer *given = first->answer;
    if (given->refused || first->too_large) {
        /* It is acked, since a replay would be refused again. */
        const char *reason = given->refused ? given->packed : ROW_TOO_LARGE;
        SLEET_TRY(sleet_refusals_note_refused(&self->refusals, reason, sleet_context_error(ctx)));
        SLEET_TRY(set_aside(ctx, sleet_hold_tuple(first->hold), SLEET_FAILED, reason));
        SLEET_TRY(sleet_hold_ack(ctx, first->hold));
    } else if (given->failed) {
        SLEET_TRY(sleet_hold_fail(ctx, first->hold, given->packed));
    } else {
        sleet_refusals_note_taken(&self->refusals, 1);
        *self->missing += !given->row_count;
        if (is_unmatched(self, given->row_count))
            SLEET_TRY(set_aside_unmatched(ctx, sleet_hold_tuple(first->hold)));
        SLEET_TRY(sleet_hold_ack(ctx, first->hold));
    }
    answer_unshare(first->answer);
    self->line_bytes -= first->bytes;
    self->front++;
    return SLEET_OK;
}

/* Emits one batch from the front of the line. It may end in the middle of a tuple's rows. */
static sleet_status emit_leaving(sleet_context *ctx, batch_query *self) {
    const sleet_tuple *front = sleet_hold_tuple(line_at(self, 0)->hold);
    sleet_batch *out = &self->leaving;
    SLEET_TRY(sleet_batch_start(out, sleet_tuple_values(front).count, SLEET_BATCH_ROWS));
    const char *rows[SLEET_BATCH_ROWS];
    size_t done = 0;
    for (size_t bytes = 0; !sleet_batch_is_full(out) && bytes < APPENDED_BYTES_MAX;) {
        waiter *next = done < line_length(self) ? line_at(self, done) : NULL;
        if (!next || !next->answer->packed) break;
        const sleet_tuple *tuple = sleet_hold_tuple(next->hold);
        if (done && (front->id || tuple->id)) break; /* a batch has one anchor */
        const answer *given = next->answer;
        if (!given->failed && !is_unmatched(self, given->row_count)) {
            const char *const row = rows[out->count] = given->packed + next->bytes_sent, *end = row;
            for (size_t i = 0; i < self->cache.width; i++) unpack_cell(&end);
            next->too_large = next->bytes + (size_t)(end - row) > SLEET_TUPLE_BYTES_MAX;
            if (next->too_large) {
                done++;
                continue;
            }
            bytes += (size_t)(end - row);
            SLEET_TRY(sleet_batch_append(out, tuple->values, tuple->late_by));
            next->bytes_sent = (uint32_t)(end - given->packed);
            if (++next->rows_sent < given->row_count) continue;
        }
        done++;
    }
    SLEET_TRY(append_columns(self, out, rows));
    SLEET_TRY(sleet_hold_emit_columns(ctx, line_at(self, 0)->hold, out));
    while (done--) SLEET_TRY(finish_first(ctx, self));
    return SLEET_OK;
}

static sleet_status move_line(sleet_context *ctx, batch_query *self) {
    while (line_can_move(self) && !sleet_output_full(ctx)) SLEET_TRY(emit_leaving(ctx, self));
    if (line_can_move(self)) sleet_wake(ctx); /* which comes when there is room */
    if (self->front && self->front >= line_length(self)) {
        const size_t size = line_length(self) * sizeof(waiter);
        memmove(self->line.data, line_at(self, 0), size);
        self->line.size = size;
        self->front = 0;
    }
    return SLEET_OK;
}

/* Requests */

static void free_request(request *old) {
    if (!old) return;
    round_release(&old->round);
    sleet_buffer_release(&old->entries);
    sleet_arena_release(&old->arena);
    free(old);
}

static cache_entry *entry_at(const request *in, size_t index) {
    return ((cache_entry *const *)in->entries.data)[index];
}

static sleet_status begin_request(batch_query *self, sleet_time now) {
    self->gathering = calloc(1, sizeof *self->gathering);
    if (!self->gathering) return SLEET_ERR_MEMORY;
    self->gathering->due = sleet_time_add(now, self->config.delay);
    return SLEET_OK;
}

static sleet_status send_request(batch_query *self) {
    request *full = self->gathering;
    lookup_round *round = &full->round;
    sleet_values *keys = sleet_arena_alloc(&full->arena, round->count, sizeof *keys);
    round->answers = sleet_arena_alloc(&full->arena, round->count, sizeof *round->answers);
    if (full->arena.exhausted) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < round->count; i++)
        keys[i] = sleet_keyed_key(self->cache.entries, entry_at(full, i));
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
        if (part->status != SLEET_OK &&
            (outage_ends_job || sleet_fault_of(part->status) != SLEET_FAULT_PASSING))
            return sleet_fail(ctx, part->status, "%s", part->failure);
    }
    return SLEET_OK;
}

static sleet_status collect(sleet_context *ctx, batch_query *self, const request *done,
                            sleet_time now) {
    const lookup_round *round = &done->round;
    SLEET_TRY(check_failures(ctx, self, round));
    for (size_t i = 0; i < round->count; i++) {
        const sleet_answer *given = &round->answers[i];
        SLEET_TRY(cache_fill(&self->cache, entry_at(done, i), given));
        cache_keep(&self->cache, entry_at(done, i), now,
                   given->row_count ? self->config.found_lifetime : self->config.missing_lifetime);
    }
    if (round->count)
        *self->latency = (double)(round->answered - round->asked) / (double)SLEET_SECONDS(1);
    return SLEET_OK;
}

static sleet_status collect_answered(sleet_context *ctx, batch_query *self, sleet_time now) {
    request **link = &self->sent;
    for (request *each; (each = *link);) {
        if (atomic_load(&each->round.unanswered)) {
            link = &each->next;
            continue;
        }
        SLEET_TRY(collect(ctx, self, each, now));
        *link = each->next;
        free_request(each);
    }
    self->sent_end = link;
    cache_trim(&self->cache);
    *self->cached = (double)self->cache.bytes;
    return SLEET_OK;
}

/* Sends what is due, and sets the pause and the timer to suit the line. */
static sleet_status schedule(sleet_context *ctx, batch_query *self, sleet_time now) {
    const bool full = line_is_full(self);
    if (self->gathering && (full || now >= self->gathering->due)) SLEET_TRY(send_request(self));
    /* A line that only waits for room empties before it grows, so that tuples can pass at once. */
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
    SLEET_TRY(collect_answered(ctx, self, now));

    const pool_activity activity = pool_take_activity(self->pool);
    *self->queries += activity.queries;
    *self->retries += activity.retries;
    *self->down = activity.down;

    SLEET_TRY(move_line(ctx, self));
    return schedule(ctx, self, now);
}

/* Input */

static bool has_null(sleet_values key) {
    for (size_t i = 0; i < key.count; i++)
        if (key.items[i].type == SLEET_NULL) return true;
    return false;
}

/* Adds the key to the request that is gathering, unless it is in a request already. */
static sleet_status ask(batch_query *self, cache_entry *entry, sleet_time now) {
    if (entry->answer && !entry->answer->packed) return SLEET_OK;
    SLEET_TRY(cache_renew(&self->cache, entry));
    if (has_null(sleet_keyed_key(self->cache.entries, entry)))
        return cache_fill(&self->cache, entry, &(sleet_answer){0});
    if (!self->gathering) SLEET_TRY(begin_request(self, now));
    SLEET_TRY(sleet_buffer_append(&self->gathering->entries, &entry, sizeof(cache_entry *)));
    self->gathering->round.count++;
    return SLEET_OK;
}

static sleet_status join_line(sleet_context *ctx, batch_query *self, const sleet_tuple *in,
                              cache_entry *entry, sleet_time now) {
    const bool is_hit = now < entry->expires;
    ++*(is_hit ? self->hits : self->misses);
    entry->used |= is_hit;
    if (!is_hit) SLEET_TRY(ask(self, entry, now));

    waiter last = {.answer = entry->answer,
                   .bytes = sleet_values_footprint(sleet_tuple_values(in))};
    SLEET_TRY(sleet_hold_take(ctx, in, &last.hold));
    SLEET_TRY(sleet_buffer_append(&self->line, &last, sizeof last));
    last.answer->shares++;
    self->line_bytes += last.bytes;

    const bool gathered = self->gathering && ++self->gathering->tuples >= self->config.batch_size;
    return gathered ? send_request(self) : SLEET_OK;
}

static sleet_status process_columns(sleet_context *ctx, sleet_batch *in) {
    batch_query *self = sleet_state(ctx);
    const sleet_time now = sleet_monotonic_time(ctx);
    void *entries[SLEET_BATCH_ROWS_MAX];
    SLEET_TRY(sleet_keyed_blocks(self->cache.entries, in, entries));

    const char *rows[SLEET_BATCH_ROWS_MAX];
    uint16_t kept[SLEET_BATCH_ROWS_MAX];
    const size_t may_pass = line_length(self) ? 0 : in->count;
    size_t passed = 0, kept_count = 0, missing = 0;
    for (size_t bytes = 0; passed < may_pass; passed++) {
        sleet_keyed_prefetch(self->cache.entries, entries, passed, may_pass);
        cache_entry *entry = entries[passed];
        if (entry->expires <= now) break;
        size_t row_count = entry->copied_rows;
        rows[kept_count] = entry->copy;
        if (!entry->has_copy) {
            row_count = entry->answer->row_count;
            rows[kept_count] = entry->answer->packed;
            if (entry->answer->refused || row_count > 1 ||
                (bytes += entry->answer->size) > APPENDED_BYTES_MAX)
                break;
        }
        entry->used = true;
        missing += !row_count;
        if (is_unmatched(self, row_count))
            SLEET_TRY(set_aside_unmatched(ctx, sleet_input_tuple(ctx, in, passed)));
        else
            kept[kept_count++] = (uint16_t)passed;
    }
    sleet_refusals_note_taken(&self->refusals, passed);
    *self->hits += passed;
    *self->missing += missing;
    for (size_t row = passed; row < in->count; row++)
        SLEET_TRY(join_line(ctx, self, sleet_input_tuple(ctx, in, row), entries[row], now));

    sleet_batch_keep(in, kept, kept_count);
    SLEET_TRY(append_columns(self, in, rows));
    SLEET_TRY(sleet_emit_columns(ctx, in));
    return line_length(self) ? advance(ctx) : SLEET_OK;
}

static sleet_status flush(sleet_context *ctx) {
    batch_query *self = sleet_state(ctx);
    if (self->gathering) SLEET_TRY(send_request(self));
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
    self->config = with_defaults(*(const sleet_batch_query_config *)sleet_config(ctx));
    self->sent_end = &self->sent;
    self->refusals.limit = self->config.refusals_max;
    SLEET_TRY(open_metrics(ctx, self));
    SLEET_TRY(cache_open(&self->cache, ctx, lookup.key, lookup.columns->count,
                         self->config.cache_bytes_max));
    return pool_new(&lookup, ctx, &self->pool, sleet_context_error(ctx));
}

/* An empty request only connects, so a wrong table or password shows before the first tuple. */
static sleet_status start(sleet_context *ctx) {
    SLEET_TRY(begin_request(sleet_state(ctx), 0));
    return send_request(sleet_state(ctx));
}

static void close_task(sleet_context *ctx) {
    batch_query *self = sleet_state(ctx);
    pool_free(self->pool);
    for (size_t i = 0; i < line_length(self); i++) answer_unshare(line_at(self, i)->answer);
    for (request *each = self->sent, *next; each; each = next) {
        next = each->next;
        free_request(each);
    }
    free_request(self->gathering);
    sleet_buffer_release(&self->line);
    sleet_batch_release(&self->leaving);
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
    .process_columns = process_columns,
    .flush = flush,
    .timer = advance,
    .wake = advance,
};
