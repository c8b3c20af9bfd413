/* Clocks per key. A reading is late only against what its own input has sent for its key, so the
 * rows do not depend on how the inputs interleave, unless a wait is cut short. */
#include "tracks.h"

static sleet_time later(sleet_time a, sleet_time b) {
    return a > b ? a : b;
}

sleet_status join_clock_init(join_task *join, join_key_clock *clock) {
    clock->closed = clock->overdue = SLEET_TIME_MIN;
    for (size_t i = 0; i < JOIN_WAIT_TICKS; i++) clock->reached[i] = SLEET_TIME_MIN;
    for (size_t i = 0; i < join->plan.input_count; i++) clock->watermarks[i] = SLEET_TIME_MIN;
    SLEET_TRY(sleet_time_heap_new(false, &clock->times));
    join->clock_bytes += sleet_time_heap_bytes(clock->times);
    return SLEET_OK;
}

void join_clock_release(join_task *join, join_key_clock *clock) {
    if (clock->times) join->clock_bytes -= sleet_time_heap_bytes(clock->times);
    sleet_time_heap_free(clock->times);
}

sleet_duration join_clock_observe(const join_task *join, join_key_clock *clock, size_t input,
                                  sleet_time time) {
    sleet_event_clock own = {join->plan.config.lateness, clock->watermarks[input]};
    const sleet_duration late_by = sleet_event_clock_observe(&own, time);
    clock->watermarks[input] = own.watermark;
    clock->silence = 0;
    return late_by;
}

sleet_status join_clock_add(join_task *join, join_key_clock *clock, sleet_time time) {
    clock->reached[0] = later(clock->reached[0], sleet_time_add(time, 1));
    const size_t bytes = sleet_time_heap_bytes(clock->times);
    SLEET_TRY(sleet_time_heap_push(clock->times, time));
    join->clock_bytes += sleet_time_heap_bytes(clock->times) - bytes;
    return SLEET_OK;
}

static sleet_time key_watermark(const join_task *join, const join_key_clock *clock) {
    sleet_time watermark = SLEET_TIME_MAX;
    for (size_t i = 0; i < join->plan.input_count; i++)
        if (!join->inputs[i].ended && clock->watermarks[i] < watermark)
            watermark = clock->watermarks[i];
    return watermark;
}

/* An overdue row still takes the readings that have come within its tolerance. */
static bool is_released(const join_task *join, const join_track *track, sleet_time time) {
    const join_key_clock *clock = track->clock;
    if (time < clock->closed || time < clock->overdue || join->flushing) return true;
    return track->open.head &&
           join_slot_at(&join->slots, track->open.head)->time < clock->overdue &&
           sleet_time_sub(time, join->plan.config.tolerance) < clock->overdue;
}

sleet_status join_clock_advance(join_task *join, join_track *track) {
    join_key_clock *clock = track->clock;
    clock->closed = later(clock->closed, key_watermark(join, clock));
    sleet_time time;
    while (sleet_time_heap_peek(clock->times, &time) && is_released(join, track, time)) {
        sleet_time_heap_pop(clock->times, &time);
        const sleet_value *key = sleet_table_key(join->tracks, track).items;
        join_queue_push(&join->slots, &track->open,
                        join_pending_take(join, key, track->hash, time));
        clock->closed = later(clock->closed, sleet_time_add(time, 1));
    }
    return join_track_arm(join, track);
}

/* The wall clock */

void join_ticker_start(join_task *join) {
    const sleet_time_join_config *config = &join->plan.config;
    const sleet_duration wait =
        config->max_wait != SLEET_FOREVER ? config->max_wait : config->forget_after;
    if (wait == SLEET_FOREVER) return;
    join->ticker.period = later(wait / JOIN_WAIT_TICKS, SLEET_MILLIS(1));
    join->ticker.last = sleet_monotonic_time(join->ctx);
    join_ticker_set_timer(join);
}

void join_ticker_set_timer(join_task *join) {
    const sleet_duration elapsed = sleet_monotonic_time(join->ctx) - join->ticker.last;
    sleet_timer_set(join->ctx, later(join->ticker.period - elapsed, 0));
}

static void age(join_key_clock *clock, int64_t ticks) {
    for (int64_t tick = 0; tick < ticks && tick < JOIN_WAIT_TICKS; tick++) {
        clock->overdue = later(clock->overdue, clock->reached[JOIN_WAIT_TICKS - 1]);
        memmove(&clock->reached[1], clock->reached, sizeof clock->reached - sizeof(sleet_time));
    }
}

static bool is_forgotten(const join_task *join, const join_track *track) {
    /* The first tick of a silence may have come at its very start. */
    const sleet_duration silence = track->clock->silence - join->ticker.period;
    sleet_time time;
    return silence >= join->plan.config.forget_after && !join_track_has_rows(track) &&
           !sleet_time_heap_peek(track->clock->times, &time);
}

sleet_status join_ticker_catch_up(join_task *join) {
    join_ticker *ticker = &join->ticker;
    if (!ticker->period) return SLEET_OK;
    int64_t ticks = (sleet_monotonic_time(join->ctx) - ticker->last) / ticker->period;
    if (ticks <= 0) return SLEET_OK;
    ticker->last += ticks * ticker->period;
    /* While the output was full, the awaited readings may have been kept waiting too. */
    if (ticker->blocked) ticks = 1;
    ticker->blocked = false;

    for (join_track *track = NULL; (track = sleet_table_next(join->tracks, track));) {
        track->clock->silence += ticks * ticker->period;
        if (join->plan.config.max_wait != SLEET_FOREVER) age(track->clock, ticks);
        SLEET_TRY(join_clock_advance(join, track));
        if (is_forgotten(join, track)) join_track_remove(join, track);
    }
    return SLEET_OK;
}
