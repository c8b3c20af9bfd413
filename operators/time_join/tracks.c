/* Tracks: their lifetime, closing rows within the tolerance, and what a track does next. */
#include "tracks.h"

enum { FIRST_PRUNE = 256 };

/* Lifetime */

static size_t clock_size(const join_plan *plan) {
    if (!plan->config.key_clocks) return 0;
    return sizeof(join_key_clock) + plan->input_count * sizeof(sleet_time);
}

/* Where the parts that follow a track start, aligned for their times. */
typedef struct track_entry {
    join_track track;
    sleet_time parts[];
} track_entry;

sleet_status join_tracks_init(join_task *join) {
    const join_plan *plan = &join->plan;
    join->prune_at = FIRST_PRUNE;
    return sleet_table_new(sizeof(track_entry) + clock_size(plan) +
                               plan->column_count * sizeof(join_memory) +
                               plan->input_count * sizeof(join_id),
                           &join->tracks);
}

void join_tracks_release(join_task *join) {
    if (!join->tracks) return;
    for (join_track *track = NULL; (track = sleet_table_next(join->tracks, track));)
        if (track->clock) join_clock_release(join, track->clock);
    sleet_table_free(join->tracks);
    sleet_buffer_release(&join->due.heap);
    sleet_buffer_release(&join->oldest.heap);
}

sleet_status join_track_get(join_task *join, const sleet_value *key, join_key_hash hash,
                            join_track **out) {
    const join_plan *plan = &join->plan;
    track_entry *entry = sleet_table_insert(join->tracks, (sleet_values){key, plan->key_count},
                                            join_track_hash(hash));
    if (!entry) return SLEET_ERR_MEMORY;
    join_track *track = *out = &entry->track;
    if (track->memories) return SLEET_OK;

    track->hash = hash;
    track->memories = (void *)((char *)entry->parts + clock_size(plan));
    track->cursors = (void *)(track->memories + plan->column_count);
    if (!plan->config.key_clocks) return SLEET_OK;
    track->clock = (void *)entry->parts;
    return join_clock_init(join, track->clock);
}

void join_track_remove(join_task *join, join_track *track) {
    if (track->clock) join_clock_release(join, track->clock);
    for (size_t i = 0; i < join->plan.column_count; i++)
        join_cell_clear(&join->slots, join_memory_cell(&track->memories[i]));
    sleet_table_remove(join->tracks, track);
}

/* Each prune waits until the tracks have doubled, so a new key bears a constant share of it. */
static void prune(join_task *join) {
    for (join_track *track = NULL; (track = sleet_table_next(join->tracks, track));)
        if (!join_track_has_rows(track) && !join_fill_remembers(join, track, join->closed))
            join_track_remove(join, track);
    join->prune_at = FIRST_PRUNE + 2 * sleet_table_count(join->tracks);
}

/* Closing rows */

/* The earliest open slot with a reading of this input, if that is at most at `through`. */
static join_slot *earliest_unused(const join_task *join, join_track *track, size_t input,
                                  sleet_time through) {
    join_id *cursor = &track->cursors[input];
    for (join_id id = *cursor ? *cursor : track->open.head; id;) {
        join_slot *slot = join_slot_at(&join->slots, id);
        if (slot->time > through) break;
        *cursor = id;
        if (join_slot_has(&join->slots, slot, &join->plan.inputs[input])) return slot;
        id = slot->next;
    }
    return NULL;
}

static join_id pop_open(const join_task *join, join_track *track) {
    const join_id id = join_queue_pop(&join->slots, &track->open);
    for (size_t i = 0; i < join->plan.input_count; i++)
        if (track->cursors[i] == id) track->cursors[i] = 0;
    return id;
}

static bool is_spent(const join_task *join, join_id id) {
    const join_slot *slot = join_slot_at(&join->slots, id);
    for (size_t i = 0; i < join->plan.input_count; i++)
        if (join_slot_has(&join->slots, slot, &join->plan.inputs[i])) return false;
    return true;
}

static sleet_time head_time(const join_task *join, join_queue queue) {
    return join_slot_at(&join->slots, queue.head)->time;
}

static sleet_time close_due(const join_task *join, const join_track *track) {
    return sleet_time_add(head_time(join, track->open), join->plan.config.tolerance);
}

static sleet_status close_row(join_task *join, join_track *track) {
    const sleet_time through = close_due(join, track);
    for (size_t i = 0; i < join->plan.input_count; i++)
        join->sources[i] = earliest_unused(join, track, i, through);

    const join_id id = pop_open(join, track);
    bool kept;
    SLEET_TRY(join_row_close(join, join_slot_at(&join->slots, id), &kept));
    if (kept)
        join_queue_push(&join->slots, &track->closed, id);
    else
        join_slot_free(&join->slots, id);

    while (track->open.head && is_spent(join, track->open.head))
        join_slot_free(&join->slots, pop_open(join, track));
    return SLEET_OK;
}

/* Scheduling */

typedef struct track_step {
    bool closes;    /* the first open row; otherwise it emits the first closed one */
    sleet_time due; /* the time that the watermark must pass */
    bool ready;
} track_step;

static track_step step_for(const join_task *join, const join_track *track, bool closes,
                           sleet_time due) {
    const join_key_clock *clock = track->clock;
    const bool passed = due < (clock ? clock->closed : join->closed);
    const bool overdue =
        clock && head_time(join, closes ? track->open : track->closed) < clock->overdue;
    return (track_step){closes, due, passed || overdue || join->flushing};
}

/* A row gives up on linear fill only after every row that could end its gap has closed. */
static track_step next_step(const join_task *join, join_track *track) {
    if (!track->closed.head) return step_for(join, track, true, close_due(join, track));
    const track_step emit = step_for(join, track, false, join_fill_due(join, track));
    if (!track->open.head) return emit;
    const track_step close = step_for(join, track, true, close_due(join, track));
    if (close.ready != emit.ready) return close.ready ? close : emit;
    return close.due <= emit.due ? close : emit;
}

sleet_status join_track_arm(join_task *join, join_track *track) {
    if (track->closed.head && !track->clock)
        SLEET_TRY(join_alarm_set(&join->oldest, &track->oldest, head_time(join, track->closed)));
    else
        join_alarm_clear(&join->oldest, &track->oldest);

    if (join_track_has_rows(track)) {
        /* Times on different clocks do not compare, so there only ready tracks have an alarm. */
        const track_step step = next_step(join, track);
        if (step.ready || !track->clock) return join_alarm_set(&join->due, &track->due, step.due);
    }
    join_alarm_clear(&join->due, &track->due);
    return SLEET_OK;
}

sleet_status join_tracks_accept(join_task *join, join_id id) {
    join_slot *slot = join_slot_at(&join->slots, id);
    join_slot_key(&join->slots, slot, join->key);
    join_track *track;
    SLEET_TRY(join_track_get(join, join->key, slot->hash, &track));
    join_queue_push(&join->slots, &track->open, id);
    return track->open.head == id ? join_track_arm(join, track) : SLEET_OK;
}

sleet_status join_tracks_run(join_task *join) {
    for (const join_ring *ring; (ring = join_alarms_first(&join->due));) {
        join_track *track = (join_track *)ring->alarm;
        track_step step = next_step(join, track);
        if (!step.ready) break;
        if (sleet_output_full(join->ctx)) return SLEET_AGAIN;
        if (step.closes) {
            SLEET_TRY(close_row(join, track));
            if (track->closed.head) step = next_step(join, track);
        }
        if (step.ready && !step.closes) SLEET_TRY(join_fill_emit(join, track));
        SLEET_TRY(join_track_arm(join, track));
    }
    if (!join->plan.config.key_clocks && sleet_table_count(join->tracks) >= join->prune_at)
        prune(join);
    return SLEET_OK;
}
