/* What a keyed bolt's functions can ask of their row, and the timers that they set. */
#include "keyed_bolt.h"

#include <sleet/text.h>

/* A timer that sets itself again must not keep the worker for a time that is years ahead. */
enum { FIRINGS_IN_A_ROW_MAX = 100000 };

#define GRACE_MIN SLEET_MINUTES(1)
#define GRACE_MAX SLEET_MINUTES(10)
#define BUSY_RECHECK_MIN SLEET_SECONDS(1)

static const countdown stopped = {.due = SLEET_TIME_MAX};

static countdown countdown_of(const keyed_task *self, sleet_duration length) {
    if (length < 1) length = 1; /* or a timer that sets itself again would keep the worker */
    return (countdown){sleet_time_add(sleet_keyed_now(self->keyed), length), length};
}

/* How long a wait of this length allows for a backlog to be read. */
static sleet_duration grace_of(sleet_duration length) {
    if (length / 10 > GRACE_MAX) return GRACE_MAX;
    if (length / 10 > GRACE_MIN) return length / 10;
    return length < GRACE_MIN ? length : GRACE_MIN;
}

/* What a key sent while the job was down or its input stalled has yet to be read. So a countdown
 * ends only once the inputs have been flowing for its grace. */
static sleet_time earliest_end(const keyed_task *self, countdown wait) {
    const sleet_time grace_end = sleet_keyed_now(self->keyed) + grace_of(wait.length) -
                                 sleet_inputs_flowing_for(self->runner.call.row.ctx);
    return wait.due > grace_end ? wait.due : grace_end;
}

static countdown expiry_of(const keyed_task *self, void *block) {
    const sleet_duration length = self->config->expire_after;
    return self->expires ? (countdown){sleet_time_add(*last_seen_at(self, block), length), length}
                         : stopped;
}

void key_timers_clear(const keyed_task *self, void *block) {
    if (self->has_timers)
        *timers_of(self, block) =
            (key_timers){.event_at = SLEET_TIME_MAX, .silence = stopped, .wall = stopped};
}

bool key_has_timer(const keyed_task *self, void *block) {
    const key_timers *timers = timers_of(self, block);
    return self->has_timers &&
           (timers->event_at != SLEET_TIME_MAX || timers->wall.due != SLEET_TIME_MAX);
}

static sleet_status wake_by(const keyed_task *self, void *block, size_t timer, sleet_time time) {
    return time == SLEET_TIME_MAX ? SLEET_OK : sleet_keyed_wake_by(self->keyed, block, timer, time);
}

static bool is_busy(const keyed_task *self, void *block) {
    return head_of(self, block)->waiting || key_has_timer(self, block);
}

/* A key that is overdue but busy is looked at again from time to time. */
static sleet_time next_look_at_expiry(const keyed_task *self, void *block) {
    const countdown expiry = expiry_of(self, block);
    const sleet_time now = sleet_keyed_now(self->keyed), end = earliest_end(self, expiry);
    const sleet_duration grace = grace_of(expiry.length);
    return end > now ? end : now + (grace > BUSY_RECHECK_MIN ? grace : BUSY_RECHECK_MIN);
}

sleet_status key_timers_arm(const keyed_task *self, void *block) {
    SLEET_TRY(wake_by(self, block, SLEET_WALL_TIMER, next_look_at_expiry(self, block)));
    if (!self->has_timers) return SLEET_OK;
    const key_timers *timers = timers_of(self, block);
    SLEET_TRY(wake_by(self, block, EVENT_TIMER, timers->event_at));
    SLEET_TRY(wake_by(self, block, SLEET_WALL_TIMER, earliest_end(self, timers->silence)));
    return wake_by(self, block, SLEET_WALL_TIMER, earliest_end(self, timers->wall));
}

static sleet_status forget(keyed_task *self, void *block) {
    memset(block, 0, self->config->state_size);
    key_timers_clear(self, block);
    key_head *head = head_of(self, block);
    if (head->forgotten) return SLEET_OK;
    head->forgotten = true;
    return sleet_buffer_append(&self->forgotten_keys, &block, sizeof block);
}

sleet_status key_note_time(const keyed_task *self, void *block, sleet_time time) {
    key_timers *timers = timers_of(self, block);
    const sleet_duration ahead = sleet_time_sub(timers->event_at, time);
    timers->silence = timers->event_at == SLEET_TIME_MAX
                          ? stopped
                          : countdown_of(self, sleet_time_add(ahead, SLEET_LIVE_WAIT));
    return wake_by(self, block, SLEET_WALL_TIMER, timers->silence.due);
}

/* Firing */

/* Sets a timer's failure aside. It has no tuple, so the reject holds its key, and is marked `cut`
 * so that no replay takes it for input. */
static sleet_status set_key_aside(keyed_task *self, void *block, sleet_status status) {
    const row_call *call = &self->runner.call;
    call_explain(call, status, NULL);
    sleet_error reason;
    sleet_error_set(&reason, status, "in a timer: %s", call->row.err->message);
    call->row.err->message[0] = '\0';
    sleet_buffer key = {0};
    const sleet_fields *names = self->config->key ? self->config->key : &(sleet_fields){0};
    status = sleet_values_to_json(names, sleet_keyed_key(self->keyed, block).items, &key);
    if (status == SLEET_OK)
        status = sleet_set_aside(call->row.ctx,
                                 &(sleet_reject){SLEET_FAILED, reason.message,
                                                 .text = {key.data, key.size}, .cut = true});
    sleet_buffer_release(&key);
    return status;
}

static sleet_status fire(keyed_task *self, sleet_row_function *function, void *block,
                         sleet_time time) {
    row_call *call = &self->runner.call;
    call->row.in = call->row.out = NULL;
    set_current_key(self, block);
    call->row.time = time;
    self->late_by = 0;
    const sleet_status status = function(&call->row);
    call->row.in = call->in;
    call->row.out = call->out;
    SLEET_TRY(call_check_use(call));
    if (status == SLEET_OK) return SLEET_OK;
    return call_sets_aside(status) ? set_key_aside(self, block, status)
                                   : call_failure(call, status);
}

static bool is_due(const key_timers *timers, sleet_time time) {
    return timers->event_at <= time && timers->event_at != SLEET_TIME_MAX;
}

static sleet_status fire_event_timer(keyed_task *self, void *block) {
    key_timers *timers = timers_of(self, block);
    const sleet_time time = timers->event_at;
    timers->event_at = SLEET_TIME_MAX;
    timers->silence = stopped;
    SLEET_TRY(fire(self, self->config->event_timer, block, time));
    if (timers->event_at <= time)
        return sleet_fail(self->runner.call.row.ctx, SLEET_ERR_INVALID,
                          "`event_timer` must set its timer to a later time than its own");
    return SLEET_OK;
}

sleet_status key_fire_through(keyed_task *self, void *block, sleet_time time) {
    const key_timers *timers = timers_of(self, block);
    for (size_t fired = 0; fired < FIRINGS_IN_A_ROW_MAX && is_due(timers, time); fired++)
        SLEET_TRY(fire_event_timer(self, block));
    return SLEET_OK;
}

sleet_status keyed_fire_event_timers(keyed_task *self, sleet_time through) {
    while (!sleet_output_full(self->runner.call.row.ctx)) {
        void *block = sleet_keyed_take_due(self->keyed, EVENT_TIMER, through);
        if (!block) return SLEET_OK;
        key_timers *timers = timers_of(self, block);
        if (is_due(timers, through)) {
            SLEET_TRY(fire_event_timer(self, block));
            /* At the end a timer fires once, or one that sets itself again would never stop. */
            if (through == SLEET_TIME_MAX) timers->event_at = SLEET_TIME_MAX;
        }
        SLEET_TRY(wake_by(self, block, EVENT_TIMER, timers->event_at));
    }
    return SLEET_AGAIN;
}

static sleet_status fire_countdowns(keyed_task *self, void *block, sleet_time now) {
    key_timers *timers = timers_of(self, block);
    if (earliest_end(self, timers->silence) <= now) {
        /* The key's time has been taken to be this far on, and the wait for stragglers is over. */
        const sleet_time time = sleet_time_add(timers->event_at, now - timers->silence.due);
        SLEET_TRY(key_fire_through(self, block, time));
        SLEET_TRY(key_note_time(self, block, sleet_time_add(time, SLEET_LIVE_WAIT)));
    }
    if (earliest_end(self, timers->wall) <= now) {
        timers->wall = stopped;
        SLEET_TRY(fire(self, self->config->wall_timer, block, timers->wall_at));
        if (self->key_clocks && timers->silence.due == SLEET_TIME_MAX)
            SLEET_TRY(key_note_time(self, block, self->runner.call.row.time));
    }
    return SLEET_OK;
}

sleet_status keyed_fire_wall_timers(keyed_task *self) {
    const sleet_time now = sleet_keyed_now(self->keyed);
    while (!sleet_output_full(self->runner.call.row.ctx)) {
        void *block = sleet_keyed_take_due(self->keyed, SLEET_WALL_TIMER, now);
        if (!block) return SLEET_OK;
        if (self->has_timers) SLEET_TRY(fire_countdowns(self, block, now));
        const bool has_expired =
            earliest_end(self, expiry_of(self, block)) <= now && !is_busy(self, block);
        SLEET_TRY(has_expired ? forget(self, block) : key_timers_arm(self, block));
    }
    return SLEET_AGAIN;
}

void keyed_remove_expired(keyed_task *self) {
    if (!self->expires) return;
    keyed_remove_forgotten(self);
    const sleet_time now = sleet_keyed_now(self->keyed);
    size_t cursor = 0;
    for (void *block; (block = sleet_keyed_next(self->keyed, &cursor));)
        if (expiry_of(self, block).due <= now && !is_busy(self, block))
            sleet_keyed_remove(self->keyed, block);
}

/* The calls on a row */

static keyed_task *task_of(const sleet_row *row) {
    return ((const row_call *)row)->keyed;
}

static sleet_status refuse(sleet_row *row, const char *function, const char *need) {
    return call_refuse((row_call *)row, function, task_of(row) ? need : "SLEET_KEYED");
}

sleet_values sleet_row_key(sleet_row *row) {
    const keyed_task *self = task_of(row);
    if (self) return sleet_keyed_key(self->keyed, current_key(self));
    refuse(row, __func__, NULL);
    return (sleet_values){0};
}

sleet_status sleet_row_emit(sleet_row *row, sleet_values values) {
    const keyed_task *self = task_of(row);
    if (!self || !self->config->emits || values.count != self->config->emits->count)
        return refuse(row, __func__, "`emits` in the config, and a value for each of its fields");
    const sleet_values key = sleet_keyed_key(self->keyed, current_key(self));
    size_t count = 0;
    for (size_t i = 0; i < key.count; i++) self->emitted[count++] = key.items[i];
    if (self->runner.layout.time_at != SLEET_NO_FIELD)
        self->emitted[count++] = sleet_timestamp(row->time);
    for (size_t i = 0; i < values.count; i++) self->emitted[count++] = values.items[i];
    return sleet_emit_with(row->ctx, (sleet_values){self->emitted, count},
                           &(sleet_emit_options){.late_by = self->late_by});
}

sleet_status sleet_row_wake_at(sleet_row *row, sleet_time time) {
    const keyed_task *self = task_of(row);
    if (!self || !self->config->event_timer)
        return refuse(row, __func__, "a function in `event_timer`");
    key_timers *timers = timers_of(self, current_key(self));
    timers->event_at = time;
    timers->silence = stopped; /* it is counted anew when the function has returned */
    return wake_by(self, current_key(self), EVENT_TIMER, time);
}

sleet_status sleet_row_wake_after(sleet_row *row, sleet_duration delay) {
    const keyed_task *self = task_of(row);
    if (!self || !self->config->wall_timer)
        return refuse(row, __func__, "a function in `wall_timer`");
    key_timers *timers = timers_of(self, current_key(self));
    timers->wall = countdown_of(self, delay);
    timers->wall_at = sleet_time_add(row->time, timers->wall.length);
    return wake_by(self, current_key(self), SLEET_WALL_TIMER, timers->wall.due);
}

sleet_status sleet_row_forget(sleet_row *row) {
    keyed_task *self = task_of(row);
    return self ? forget(self, current_key(self)) : refuse(row, __func__, NULL);
}

/* A key with zeroed state and no timer is the same as one that was never seen. */
static bool is_as_new(const keyed_task *self, void *block) {
    const char *state = block;
    for (size_t i = 0; i < self->config->state_size; i++)
        if (state[i]) return false;
    return !is_busy(self, block);
}

void keyed_remove_forgotten(keyed_task *self) {
    void *const *blocks = (void *const *)self->forgotten_keys.data;
    for (size_t i = 0; i < self->forgotten_keys.size / sizeof *blocks; i++) {
        head_of(self, blocks[i])->forgotten = false;
        if (is_as_new(self, blocks[i])) sleet_keyed_remove(self->keyed, blocks[i]);
    }
    self->forgotten_keys.size = 0;
}
