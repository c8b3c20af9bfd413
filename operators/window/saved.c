/* Every record begins with three integers: its kind and two that the kind explains. */
#include "saved.h"

#include <sleet/codec.h>

typedef enum record_kind {
    RECORD_CLOCK,   /* closed, newest; in every group, so that each new task is given one */
    RECORD_SERIES,  /* due, seen; then its key */
    RECORD_PANE,    /* number, flags; then a session's last time; of the series before it */
    RECORD_PARTIAL, /* its index, 0; then its values; of the pane before it */
    RECORD_TUPLE,   /* 0, 0; then its values; of the pane before it */

    /* From layout 2. */
    RECORD_HISTORY,  /* latest, before_latest; then each sealed range; of the series before it */
    RECORD_PROGRESS, /* owed, touched; then the time until it ends; of the pane before it */

    /* From layout 3. */
    RECORD_CHUNK, /* 0, 0; then the key of the series whose panes follow */
} record_kind;
enum { HEAD = 3 };
enum { HAS_LEFT = 1, IS_WRITTEN = 2 }; /* from layout 3 */

typedef struct writer {
    sleet_context *ctx;
    const window_store *store;
    sleet_value *record; /* with room for any */
} writer;

/* The `count` values after the head are in place. */
static sleet_status save_record(const writer *out, uint32_t group, record_kind kind, int64_t first,
                                int64_t second, size_t count) {
    out->record[0] = sleet_i64(kind);
    out->record[1] = sleet_i64(first);
    out->record[2] = sleet_i64(second);
    return sleet_save(out->ctx, group, (sleet_values){out->record, HEAD + count});
}

static sleet_status save_pane(const writer *out, uint32_t group, const window_pane *pane) {
    const window_plan *plan = &out->store->plan;
    const int flags = (pane->has_left ? HAS_LEFT : 0) | (pane->is_written ? IS_WRITTEN : 0);
    out->record[HEAD] = sleet_i64(pane->last);
    SLEET_TRY(save_record(out, group, RECORD_PANE, pane->number, flags, plan->by_gap));
    if (window_has_history(plan)) {
        const sleet_time now = sleet_keyed_now(out->store->keyed);
        out->record[HEAD] = sleet_i64(
            pane->owed == WINDOW_NONE ? SLEET_TIME_MIN : sleet_time_sub(pane->ends_at, now));
        SLEET_TRY(save_record(out, group, RECORD_PROGRESS, pane->owed, pane->touched, 1));
    }
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        partial_write(&pane->partials[i], plan->aggregates[i].kind, out->record + HEAD);
        SLEET_TRY(save_record(out, group, RECORD_PARTIAL, (int64_t)i, 0, PARTIAL_VALUES));
    }
    for (sleet_str bytes = {pane->tuples.data, pane->tuples.size}; bytes.size;) {
        size_t count;
        SLEET_TRY(
            sleet_values_decode(&bytes, out->record + HEAD, plan->schema->fields->count, &count));
        SLEET_TRY(save_record(out, group, RECORD_TUPLE, 0, 0, count));
    }
    return SLEET_OK;
}

static sleet_status save_history(const writer *out, uint32_t group, const window_history *history) {
    for (size_t i = 0; i < history->sealed_count; i++) {
        out->record[HEAD + 2 * i] = sleet_i64(history->sealed[i].first);
        out->record[HEAD + 2 * i + 1] = sleet_i64(history->sealed[i].last);
    }
    return save_record(out, group, RECORD_HISTORY, history->latest, history->before_latest,
                       2 * history->sealed_count);
}

size_t window_record_room(const window_plan *plan) {
    return HEAD + PARTIAL_VALUES + 2 * WINDOW_SEALED_MAX + plan->schema->fields->count;
}

sleet_status window_save_block(sleet_context *ctx, const window_store *store, const void *block,
                               sleet_value *record) {
    const writer out = {ctx, store, record};
    const bool is_chunk = window_is_chunk(store, block);
    const window_chunk *chunk = block;
    const window_series *series = is_chunk ? &chunk->owner->series : block;
    const uint32_t group = sleet_keyed_group(store->keyed, series);
    const sleet_values key = sleet_keyed_key(store->keyed, series);
    for (size_t i = 0; i < key.count; i++) record[HEAD + i] = key.items[i];
    SLEET_TRY(is_chunk
                  ? save_record(&out, group, RECORD_CHUNK, 0, 0, key.count)
                  : save_record(&out, group, RECORD_SERIES, series->due, series->seen, key.count));
    if (!is_chunk && window_has_history(&store->plan)) SLEET_TRY(save_history(&out, group, block));
    for (size_t i = 0; i < window_pane_count(series); i++) {
        const window_pane *pane = window_pane_of(store, series, i);
        if (pane->chunk == (is_chunk ? chunk->number : 0)) SLEET_TRY(save_pane(&out, group, pane));
    }
    return SLEET_OK;
}

sleet_status window_save(sleet_context *ctx, const window_store *store) {
    if (store->plan.by_count || (store->plan.key_clocks && store->closed == INT64_MIN))
        return SLEET_OK;
    sleet_value record[HEAD];
    const writer out = {ctx, store, record};
    for (uint32_t group = 0; group < SLEET_KEY_GROUPS; group++)
        if (sleet_owns_group(ctx, group))
            SLEET_TRY(save_record(&out, group, RECORD_CLOCK, store->closed, store->newest, 0));
    return SLEET_OK;
}

static sleet_status restore_series(window_restorer *restorer, window_store *store,
                                   const int64_t *head, sleet_values key) {
    if (key.count != store->plan.key_count || head[2] < 0) return SLEET_ERR_STATE;
    window_series *series = sleet_keyed_block(store->keyed, key);
    if (!series) return SLEET_ERR_MEMORY;
    *restorer = (window_restorer){.series = series, .has_history = head[0] == RECORD_CHUNK};
    if (restorer->has_history) return window_has_history(&store->plan) ? SLEET_OK : SLEET_ERR_STATE;
    series->seen = head[2];
    return window_series_await(store, series, head[1]);
}

static sleet_status restore_history(window_history *history, const int64_t *head,
                                    sleet_values ends) {
    if (!history || ends.count % 2 || ends.count / 2 > WINDOW_SEALED_MAX) return SLEET_ERR_STATE;
    history->latest = head[1];
    history->before_latest = head[2];
    history->sealed_count = ends.count / 2;
    for (size_t i = 0; i < history->sealed_count; i++)
        if (sleet_get_i64(&ends.items[2 * i], &history->sealed[i].first) != SLEET_OK ||
            sleet_get_i64(&ends.items[2 * i + 1], &history->sealed[i].last) != SLEET_OK)
            return SLEET_ERR_STATE;
    return SLEET_OK;
}

/* A pane that was saved without a history owes what its series has yet to report. */
static sleet_status restore_pane(window_restorer *restorer, window_store *store,
                                 const int64_t *head, sleet_values rest) {
    window_series *series = restorer->series;
    int64_t last = head[1];
    if (!series || rest.count != store->plan.by_gap ||
        (rest.count && sleet_get_i64(rest.items, &last) != SLEET_OK) || last < head[1])
        return SLEET_ERR_STATE;
    window_pane *pane = restorer->pane = window_pane_get(store, series, head[1]);
    if (!pane) return SLEET_ERR_MEMORY;
    pane->last = last;
    pane->has_left = head[2] & HAS_LEFT;
    pane->is_written = head[2] & IS_WRITTEN;
    SLEET_TRY(window_session_note_start(store, series, pane));
    if (!window_has_history(&store->plan) || restorer->has_history) return SLEET_OK;
    const int64_t first = window_first_of(&store->plan, pane);
    pane->owed = first > series->due ? first : series->due;
    pane->ends_at = sleet_keyed_now(store->keyed) + store->plan.pane_width;
    return history_await(store, (window_history *)series, pane);
}

static sleet_status restore_progress(const window_restorer *restorer, window_store *store,
                                     const int64_t *head, sleet_values rest) {
    window_pane *pane = restorer->pane;
    sleet_duration left;
    if (!pane || !restorer->has_history || rest.count != 1 || head[2] < 0 ||
        sleet_get_i64(&rest.items[0], &left) != SLEET_OK)
        return SLEET_ERR_STATE;
    if (head[1] != WINDOW_NONE &&
        (head[1] < pane->number || window_first_pane(&store->plan, head[1]) > pane->last))
        return SLEET_ERR_STATE;
    pane->owed = head[1];
    pane->touched = head[2];
    pane->ends_at = sleet_time_add(sleet_keyed_now(store->keyed), left);
    return history_await(store, (window_history *)restorer->series, pane);
}

static sleet_status restore_partial(window_store *store, window_pane *pane, int64_t index,
                                    sleet_values values) {
    const window_plan *plan = &store->plan;
    if (!pane || (uint64_t)index >= plan->aggregate_count || values.count != PARTIAL_VALUES)
        return SLEET_ERR_STATE;
    return partial_read(&pane->partials[index], plan->aggregates[index].kind, values.items,
                        store->keyed);
}

sleet_status window_restore(window_restorer *restorer, window_store *store, sleet_values record) {
    int64_t head[HEAD];
    for (size_t i = 0; i < HEAD; i++)
        if (i >= record.count || sleet_get_i64(&record.items[i], &head[i]) != SLEET_OK)
            return SLEET_ERR_STATE;
    const sleet_values rest = {record.items + HEAD, record.count - HEAD};
    switch (head[0]) {
    case RECORD_CLOCK:
        if (head[1] > store->closed) store->closed = head[1];
        if (head[2] > store->newest) store->newest = head[2];
        return SLEET_OK;
    case RECORD_SERIES:
    case RECORD_CHUNK: return restore_series(restorer, store, head, rest);
    case RECORD_HISTORY:
        if (!window_has_history(&store->plan)) return SLEET_ERR_STATE;
        restorer->has_history = true;
        return restore_history((window_history *)restorer->series, head, rest);
    case RECORD_PANE: return restore_pane(restorer, store, head, rest);
    case RECORD_PROGRESS: return restore_progress(restorer, store, head, rest);
    case RECORD_PARTIAL: return restore_partial(store, restorer->pane, head[1], rest);
    case RECORD_TUPLE:
        if (!restorer->pane || rest.count != store->plan.schema->fields->count)
            return SLEET_ERR_STATE;
        return window_pane_keep(store, restorer->pane, rest);
    default: return SLEET_ERR_STATE;
    }
}
