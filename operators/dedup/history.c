#include "history.h"

/* A series' timer is set to the number of its oldest generation, or of one that was before it. The
 * least number stands for a series that was made for a tuple which left nothing in it. */
enum { OLDEST_TIMER };
#define MAY_BE_EMPTY INT64_MIN

enum { SILENT_SERIES_MAX = 50000 };

/* Lifetime */

/* A device's quantities may come far apart, as in an export that is sorted by quantity. So each is
 * a series with a clock of its own. */
static const sleet_fields *with_metric(sleet_context *ctx, const dedup_settings *settings,
                                       const sleet_fields *device) {
    const char *metric = sleet_input_schema(ctx, 0)->metric;
    const bool is_in_key = metric && sleet_fields_contains(settings->key, metric);
    return sleet_arena_fields_with(sleet_context_arena(ctx), device, is_in_key ? metric : NULL);
}

static uint64_t hash_names(const sleet_schema *schema, sleet_key_columns columns) {
    uint64_t hash = 0;
    for (size_t i = 0; i < columns.count; i++) {
        const sleet_value name = sleet_text(schema->fields->names[columns.items[i]]);
        hash = sleet_value_hash(&name, hash);
    }
    return hash;
}

static uint64_t form_of(const sleet_schema *schema, const dedup_history *history) {
    return sleet_values_hash(SLEET_VALUES(
        sleet_u64(hash_names(schema, history->series_columns)),
        sleet_u64(hash_names(schema, history->entry_columns)), sleet_bool(history->by_group),
        sleet_bool(history->settings->time_in_key), sleet_bool(history->settings->repeat_within),
        sleet_text(dedup_clock_name(schema))));
}

sleet_status history_open(sleet_context *ctx, dedup_history *history, dedup_settings *settings,
                          sleet_keyed_config keys) {
    const sleet_dedup_config *config = sleet_config(ctx);
    const sleet_fields *device =
        config->key_clocks ? config->clock_key : sleet_input_partition(ctx, 0);
    const char *time = sleet_fields_name(sleet_input_schema(ctx, 0)->fields, settings->time_field);
    history->settings = settings;
    history->oldest_kept = INT64_MIN;
    history->by_group =
        !config->key_clocks && (sleet_fields_count(device) == settings->key->count ||
                                (time && sleet_fields_contains(device, time)));
    const sleet_fields *series = history->by_group ? device : with_metric(ctx, settings, device);
    if (sleet_context_arena(ctx)->exhausted) return SLEET_ERR_MEMORY;
    const bool by_default = sleet_inputs_need_key_clocks(ctx) && settings->confirms;
    settings->key_clocks |= by_default && !history->by_group;
    history->is_live = by_default && settings->key_clocks && !config->lateness;
    SLEET_TRY(dedup_find_columns(ctx, series, NULL, NULL, &history->series_columns));
    SLEET_TRY(dedup_find_columns(ctx, settings->key, history->by_group ? NULL : series, time,
                                 &history->entry_columns));
    history->form = form_of(sleet_input_schema(ctx, 0), history);

    const sleet_duration two_windows = sleet_time_add(settings->window, settings->window);
    keys.key = history->by_group ? NULL : series;
    keys.block_size = sizeof(dedup_series) + (history->is_live ? sizeof(live_expiry) : 0);
    keys.bytes_max = settings->limit;
    keys.timers = 1;
    keys.key_clocks = settings->key_clocks;
    keys.lateness = history->is_live ? SLEET_LIVE_WAIT : config->lateness;
    const bool forgets_by_default = history->is_live && !config->forget_after;
    keys.expire_after = forgets_by_default ? sleet_time_add(two_windows, 2 * SLEET_LIVE_WAIT)
                                           : config->forget_after;
    if (!forgets_by_default) keys.is_busy = NULL;
    SLEET_TRY(sleet_keyed_open(ctx, &keys, &history->keyed));
    set_store_init(&history->store, history->keyed, settings->repeat_within);
    return SLEET_OK;
}

bool history_keeps_silent(const dedup_history *history, const dedup_series *series) {
    const sleet_time heard = ((const live_expiry *)(series + 1))->due;
    return sleet_keyed_count(history->keyed) <= SILENT_SERIES_MAX &&
           sleet_keyed_now(history->keyed) - heard < SLEET_HOURS(1);
}

void history_release_series(dedup_history *history, dedup_series *series) {
    for (size_t i = 0; i < series->older_count; i++)
        entry_set_clear(&history->store, &series->older[i].set);
    entry_set_clear(&history->store, &series->newest.set);
    sleet_keyed_resize(history->keyed, series->older, series->older_capacity * sizeof(generation),
                       0);
}

void history_close(dedup_history *history) {
    size_t cursor = 0;
    for (void *series; history->keyed && (series = sleet_keyed_next(history->keyed, &cursor));)
        sleet_keyed_remove(history->keyed, series);
    set_store_release(&history->store);
    sleet_buffer_release(&history->bytes);
}

/* A series' generations */

/* The place of the first older generation whose number is at least this. */
__attribute__((noinline)) static size_t older_place(const dedup_series *series, int64_t number) {
    size_t place = series->older_count;
    if (place && series->older[place - 1].number == number) return place - 1;
    for (size_t low = 0; low < place;) {
        const size_t middle = low + (place - low) / 2;
        if (series->older[middle].number < number)
            low = middle + 1;
        else
            place = middle;
    }
    return place;
}

static inline generation *find_generation(dedup_series *series, int64_t number) {
    if (number >= series->newest.number)
        return number == series->newest.number && series->newest.set.count ? &series->newest : NULL;
    const size_t place = older_place(series, number);
    return place < series->older_count && series->older[place].number == number
               ? &series->older[place]
               : NULL;
}

/* A gap among the older generations; NULL when memory is out. */
static generation *insert_older(dedup_history *history, dedup_series *series, size_t place) {
    if (series->older_count == series->older_capacity) {
        const uint32_t capacity = series->older_capacity ? 2 * series->older_capacity : 2;
        generation *older =
            sleet_keyed_resize(history->keyed, series->older,
                               series->older_capacity * sizeof *older, capacity * sizeof *older);
        if (!older) return NULL;
        series->older = older;
        series->older_capacity = capacity;
    }
    generation *gap = &series->older[place];
    memmove(gap + 1, gap, (series->older_count++ - place) * sizeof *gap);
    return gap;
}

static const generation *oldest_of(const dedup_series *series) {
    return series->older_count ? series->older : &series->newest;
}

static sleet_status arm(dedup_history *history, dedup_series *series, int64_t number) {
    number += (number == MAY_BE_EMPTY) - (number == SLEET_TIME_MAX);
    return sleet_keyed_wake_by(history->keyed, series, OLDEST_TIMER, number);
}

/* Drops the older generations before this one. */
static void drop_older(dedup_history *history, dedup_series *series, int64_t first_kept) {
    size_t count = 0;
    for (; count < series->older_count && series->older[count].number < first_kept; count++)
        entry_set_clear(&history->store, &series->older[count].set);
    series->older_count -= (uint32_t)count;
    if (count)
        memmove(series->older, series->older + count, series->older_count * sizeof(generation));
}

/* The caller must add an entry to it. NULL when memory is out. */
__attribute__((noinline)) static generation *add_generation(dedup_history *history,
                                                            dedup_series *series, int64_t number) {
    generation *added = &series->newest;
    if (series->newest.set.count) {
        const bool is_newest = number > series->newest.number;
        const size_t place = is_newest ? series->older_count : older_place(series, number);
        generation *gap = insert_older(history, series, place);
        if (!gap) return NULL;
        if (is_newest && place) entry_set_shed_filters(&history->store, &gap[-1].set);
        if (is_newest)
            *gap = series->newest;
        else
            added = gap;
    }
    *added = (generation){.number = number};
    return arm(history, series, number) == SLEET_OK ? added : NULL;
}

static inline sleet_status add(dedup_history *history, dedup_series *series, int64_t number,
                               dedup_entry entry, uint64_t hash, bool *seen) {
    generation *own = find_generation(series, number);
    if (!own && !(own = add_generation(history, series, number))) return SLEET_ERR_MEMORY;
    return entry_set_add(&history->store, &own->set, entry, hash, seen);
}

/* Expiry and the limit */

/* Drops all generations through this one, and the series if that leaves none. */
static sleet_status drop_through(dedup_history *history, dedup_series *series, int64_t last) {
    if (series->newest.number <= last) {
        sleet_keyed_remove(history->keyed, series);
        return SLEET_OK;
    }
    drop_older(history, series, last + 1);
    return arm(history, series, oldest_of(series)->number);
}

sleet_status history_doubt(dedup_history *history, dedup_series *series) {
    return sleet_keyed_wake_by(history->keyed, series, OLDEST_TIMER, MAY_BE_EMPTY);
}

static sleet_status remove_empty_series(dedup_history *history) {
    for (dedup_series *series;
         (series = sleet_keyed_take_due(history->keyed, OLDEST_TIMER, MAY_BE_EMPTY));) {
        if (series->newest.set.count)
            SLEET_TRY(arm(history, series, oldest_of(series)->number));
        else
            sleet_keyed_remove(history->keyed, series);
    }
    return SLEET_OK;
}

sleet_status history_expire(dedup_history *history, sleet_time watermark) {
    const int64_t oldest_kept = dedup_oldest_generation(history->settings, watermark);
    if (oldest_kept <= history->oldest_kept) return SLEET_OK;
    history->oldest_kept = oldest_kept;
    for (dedup_series *series;
         (series = sleet_keyed_take_due(history->keyed, OLDEST_TIMER, oldest_kept - 1));) {
        const dedup_series *soon = sleet_keyed_upcoming(history->keyed, OLDEST_TIMER);
        if (soon) __builtin_prefetch(soon->older);
        SLEET_TRY(drop_through(history, series, oldest_kept - 1));
    }
    return SLEET_OK;
}

static bool is_over_limit(dedup_history *history) {
    set_store_collect(&history->store);
    return sleet_keyed_is_over_limit(history->keyed);
}

sleet_status history_trim(dedup_history *history) {
    SLEET_TRY(remove_empty_series(history));
    while (is_over_limit(history)) {
        const int64_t oldest = sleet_keyed_first_due(history->keyed, OLDEST_TIMER);
        dedup_series *series = sleet_keyed_take_due(history->keyed, OLDEST_TIMER, oldest);
        if (!series) break;
        const uint64_t before = history->store.entries;
        SLEET_TRY(drop_through(history, series, oldest < INT64_MAX - 1 ? oldest : INT64_MAX));
        *history->forgotten += before - history->store.entries;
    }
    return SLEET_OK;
}

/* Checking */

/* A worker's tasks share their keys, so a number could come back as another task's equal double. */
dedup_series *history_series_of_group(const dedup_history *history, uint32_t group) {
    return sleet_keyed_block(history->keyed,
                             SLEET_VALUES(sleet_binary(&(uint8_t){(uint8_t)group}, 1)));
}

static sleet_status find_series(dedup_history *history, sleet_batch *in, void **series) {
    if (!history->by_group) return sleet_keyed_blocks(history->keyed, in, series);
    uint64_t hashes[SLEET_BATCH_ROWS_MAX];
    sleet_batch_hash(in, history->series_columns, hashes);
    for (size_t row = 0; row < in->count; row++)
        if (!(series[row] = history_series_of_group(history, sleet_key_group(hashes[row]))))
            return SLEET_ERR_MEMORY;
    return SLEET_OK;
}

/* Writes the time's generation, and returns how far into that it is. A multiplication nearly always
 * finds it, at a fraction of what a division costs. */
static inline uint64_t place_time(const dedup_settings *settings, double per_window,
                                  sleet_time time, int64_t *number) {
    const uint64_t window = (uint64_t)settings->window;
    *number = time > 0 && time < INT64_MAX / 2 ? (int64_t)((double)time * per_window) : 0;
    if ((uint64_t)time - (uint64_t)*number * window >= window)
        *number = dedup_generation(settings, time);
    return (uint64_t)time - (uint64_t)*number * window;
}

static bool generation_holds(const dedup_history *history, dedup_series *series, int64_t number,
                             dedup_entry entry) {
    const generation *found = find_generation(series, number);
    if (!found) return false;
    return history->settings->repeat_within
               ? entry_set_has_near(&history->store, &found->set, entry)
               : entry_set_contains(&history->store, &found->set, entry, entry_hash(entry));
}

/* Whether it repeats an entry that adding it to its own generation would not find. */
static bool repeats_another(const dedup_history *history, dedup_series *series, int64_t own,
                            bool before_is_live, dedup_entry entry) {
    return (history->settings->repeat_within && generation_holds(history, series, own, entry)) ||
           (before_is_live && own > INT64_MIN &&
            generation_holds(history, series, own - 1, entry)) ||
           (own < INT64_MAX && generation_holds(history, series, own + 1, entry));
}

/* Two generations are live for most of the time, so only a third can have expired. */
static void expire_on_own_clock(dedup_history *history, dedup_series *series) {
    if (series->older_count < 2) return;
    const sleet_time watermark = sleet_keyed_watermark(history->keyed, series);
    drop_older(history, series, dedup_oldest_generation(history->settings, watermark));
}

/* Where each row of a batch belongs. */
typedef struct located_rows {
    void *series[SLEET_BATCH_ROWS_MAX];
    int64_t generations[SLEET_BATCH_ROWS_MAX];
    uint64_t offsets[SLEET_BATCH_ROWS_MAX]; /* of their times, into those generations */
    dedup_entry entries[SLEET_BATCH_ROWS_MAX];
    uint64_t hashes[SLEET_BATCH_ROWS_MAX];
} located_rows;

static sleet_status locate(dedup_history *history, sleet_batch *in, const sleet_time *times,
                           located_rows *restrict out) {
    static const uint64_t no_offsets[SLEET_BATCH_ROWS_MAX];
    const dedup_settings *settings = history->settings;
    const double per_window = 1 / (double)settings->window;
    SLEET_TRY(find_series(history, in, out->series));
    for (size_t row = 0; row < in->count; row++)
        out->offsets[row] = place_time(settings, per_window, times[row], &out->generations[row]);
    SLEET_TRY(entries_make(in, history->entry_columns,
                           settings->time_in_key ? out->offsets : no_offsets, settings->window,
                           &history->bytes, out->entries));
    for (size_t row = 0; settings->repeat_within && row < in->count; row++)
        out->entries[row] = entry_stamp(out->entries[row], times[row]);
    return SLEET_OK;
}

/* It goes by the clock of the tuple's own input, since another may never send this series. The
 * tuple needs the generation before its own too, wherever that clock stands. */
static void expire_live(dedup_history *history, dedup_series *series, size_t input, int64_t own) {
    live_expiry *expiry = (live_expiry *)(series + 1);
    const sleet_time now = sleet_keyed_now(history->keyed);
    const int64_t needed = sleet_time_sub(own, 1);
    if (needed < expiry->first_kept) expiry->first_kept = needed;
    if (now < expiry->due) return;
    if (expiry->due) drop_older(history, series, expiry->first_kept);
    const sleet_time watermark = sleet_keyed_watermarks(history->keyed, series)[input];
    const int64_t oldest = dedup_oldest_generation(history->settings, watermark);
    *expiry = (live_expiry){now + 2 * SLEET_LIVE_WAIT, oldest < needed ? oldest : needed};
}

/* To remember a series with so long a name would cost all the others. */
static bool is_too_large(const dedup_history *history, const dedup_series *series) {
    return sleet_values_footprint(sleet_keyed_key(history->keyed, series)) >
           history->settings->limit / 2;
}

static inline void prefetch_set(const dedup_history *history, const located_rows *rows,
                                size_t row) {
    const dedup_series *series = rows->series[row];
    entry_set_prefetch(&history->store, &series->newest.set, rows->hashes[row]);
    if (rows->generations[row] < series->newest.number) __builtin_prefetch(series->older);
}

sleet_status history_check(dedup_history *history, sleet_batch *in, const sleet_time *times,
                           uint8_t *outcomes) {
    const dedup_settings settings = *history->settings; /* a copy, which no store can alias */
    const size_t count = in->count;
    located_rows rows;
    SLEET_TRY(locate(history, in, times, &rows));
    for (size_t row = 0; row < count; row++)
        rows.hashes[row] = entry_set_hash(&history->store, rows.entries[row]);

    const size_t ahead = SLEET_KEYED_AHEAD / 2;
    for (size_t row = 0; row < count && row < ahead; row++) prefetch_set(history, &rows, row);
    for (size_t row = 0; row < count; row++) {
        sleet_keyed_prefetch(history->keyed, rows.series, row, count);
        if (row + ahead < count) prefetch_set(history, &rows, row + ahead);
        dedup_series *series = rows.series[row];
        sleet_duration late_by = in->late_by[row];
        if (settings.key_clocks) {
            late_by = sleet_keyed_observe(history->keyed, series, in->origin->input, times[row]);
            if (history->is_live) {
                late_by = 0; /* so it is checked and remembered, however old it is */
                expire_live(history, series, in->origin->input, rows.generations[row]);
            } else {
                expire_on_own_clock(history, series);
            }
        }
        const unsigned passed = dedup_windows_passed(
            &settings, rows.generations[row], rows.offsets[row], late_by, history->oldest_kept);
        if (passed > 1) outcomes[row] = DEDUP_UNCHECKED;
        const bool is_empty = !series->newest.set.count;
        if (outcomes[row] != DEDUP_NEW || (is_empty && is_too_large(history, series))) {
            *history->forgotten += outcomes[row] == DEDUP_NEW;
            if (is_empty) SLEET_TRY(history_doubt(history, series));
            continue;
        }
        bool seen = !settings.time_in_key && repeats_another(history, series, rows.generations[row],
                                                             !passed, rows.entries[row]);
        if (!seen)
            SLEET_TRY(add(history, series, rows.generations[row], rows.entries[row],
                          rows.hashes[row], &seen));
        outcomes[row] = seen ? DEDUP_REPEAT : DEDUP_NEW;
    }
    return SLEET_OK;
}

/* Restoring */

sleet_status history_add(dedup_history *history, dedup_series *series, int64_t number,
                         dedup_entry entry) {
    bool seen;
    return add(history, series, number, entry, entry_set_hash(&history->store, entry), &seen);
}

/* A key without a time counts from the start of its old generation, so it may expire early, but
 * never holds a tuple back for longer than the new window allows. */
sleet_status history_inherit(dedup_history *history, dedup_series *series, sleet_duration window,
                             int64_t number, dedup_entry entry) {
    const dedup_settings *settings = history->settings;
    const size_t value_count = history->entry_columns.count;
    uint64_t offset = 0;
    if (settings->time_in_key && !entry_get_offset(entry, value_count, window, &offset))
        return SLEET_OK;
    const uint64_t time =
        settings->repeat_within ? entry.high : (uint64_t)number * (uint64_t)window + offset;
    number = dedup_generation(settings, (sleet_time)time);
    offset = time - (uint64_t)number * (uint64_t)settings->window;
    if (settings->time_in_key && !entry_set_offset(&entry, value_count, settings->window, offset))
        return SLEET_OK;
    return history_add(history, series, number, entry);
}

sleet_status history_add_keys(dedup_history *history, sleet_batch *keys, const sleet_time *times) {
    located_rows rows;
    SLEET_TRY(locate(history, keys, times, &rows));
    for (size_t row = 0; row < keys->count; row++)
        SLEET_TRY(history_add(history, rows.series[row], rows.generations[row], rows.entries[row]));
    return SLEET_OK;
}
