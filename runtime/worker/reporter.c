#include "runtime/worker/reporter.h"

#include "runtime/metrics/rhythm.h"
#include "runtime/worker/meter.h"
#include "runtime/worker/roster.h"
#include "runtime/worker/worker.h"
#include <sleet/codec.h>

/* A little less than a heartbeat's period, so that an idle worker need not wake for it. */
static const sleet_duration report_period = SLEET_MILLIS(240);

static const sleet_duration devices_period = SLEET_MILLIS(990);

/* When a count last rose, in the task's free time: one that is held up is not silent. */
typedef struct last_rise {
    uint64_t count;
    sleet_duration at;
} last_rise;

typedef struct task_meters {
    meter received_rate, emitted_rate, loads[LOAD_COUNT];

    last_rise emitted, heard; /* the second counts what it sets aside too */
    uint64_t set_aside_then;  /* when it last emitted */
    bool was_read, was_heard;
    rhythm rhythm;
} task_meters;

static double seconds(sleet_duration duration) {
    return (double)duration / (double)SLEET_SECONDS(1);
}

static void note_inputs(const task *t, sleet_value *record) {
    const receiver *slowest = NULL;
    sleet_time lead = SLEET_TIME_MIN;
    for (size_t i = 0; i < t->bolt.receiver_count; i++) {
        const receiver *in = &t->bolt.receivers[i];
        if (in->origin.schema->time_field == SLEET_NO_FIELD) continue;
        lead = time_max(lead, in->watermark);
        if (!in->ended && !in->idle && (!slowest || in->watermark < slowest->watermark))
            slowest = in;
    }
    record[TASK_METRIC_LEAD] = sleet_i64(lead);
    record[TASK_METRIC_SLOWEST] =
        sleet_u64(slowest ? t->node->inputs[slowest->origin.input].from->first_task +
                                slowest->origin.source_task + 1
                          : 0);
}

static void note_rates(const reporter *r, const task *t, task_meters *m, sleet_value *record) {
    const sleet_duration *time_in = t->watch.time_in;
    const sleet_duration loads[LOAD_COUNT] = {
        [LOAD_BUSY] = t->watch.busy,
        [LOAD_BLOCKED] =
            time_in[TASK_IS_BLOCKED] + time_in[TASK_IS_AHEAD] + time_in[TASK_IS_UNACKED],
        [LOAD_WAITING] = time_in[TASK_IS_WAITING],
    };
    for (int i = 0; i < LOAD_COUNT; i++) {
        record[TASK_METRIC_SECONDS + i] = sleet_f64(seconds(loads[i]));
        record[TASK_METRIC_SHARES + i] =
            sleet_f64(meter_read(&m->loads[i], r->now, seconds(loads[i])));
    }
    record[TASK_METRIC_RECEIVED_RATE] =
        sleet_f64(meter_read(&m->received_rate, r->now, (double)*t->counts.received));
    record[TASK_METRIC_EMITTED_RATE] =
        sleet_f64(meter_read(&m->emitted_rate, r->now, (double)*t->counts.emitted));
}

/* Tracks how long the task has been silent, and learns its rhythm. The counts in the first report
 * were restored, and are no sign of life. */
static void note_silence(const task *t, task_meters *m, sleet_value *record) {
    const sleet_duration now = t->schedule.free_time;
    const uint64_t emitted = *t->counts.emitted, set_aside = watch_set_aside(t);
    if (emitted > m->emitted.count || !m->was_read) {
        m->emitted = (last_rise){emitted, now};
        m->set_aside_then = emitted ? set_aside : 0;
    }
    const sleet_duration pause = now - m->heard.at;
    if (m->was_read && emitted + set_aside > m->heard.count &&
        (!m->was_heard || pause >= PAUSE_MIN)) {
        if (m->was_heard) rhythm_note_pause(&m->rhythm, pause);
        m->was_heard = true;
        m->heard.at = now;
    }
    m->heard.count = emitted + set_aside;
    m->was_read = true;
    record[TASK_METRIC_SILENT_FOR] = sleet_i64(now - m->heard.at);
    record[TASK_METRIC_USUAL_PAUSE] = sleet_i64(rhythm_is_known(&m->rhythm) ? m->rhythm.usual : 0);
    record[TASK_METRIC_NO_OUTPUT_FOR] = sleet_i64(now - m->emitted.at);
    record[TASK_METRIC_REJECTED] = sleet_u64(set_aside - m->set_aside_then);
}

static sleet_status add_task(reporter *r, task *t, task_meters *m) {
    task_watch *watch = &t->watch;
    r->account.size = 0;
    SLEET_TRY(account_encode(&t->account, &r->account));
    sleet_value record[TASK_METRIC_COUNT] = {
        [TASK_METRIC_ID] = sleet_u64(t->id),
        [TASK_METRIC_CONDITION] = sleet_u64(watch->condition),
        [TASK_METRIC_WATERMARK] = sleet_i64(t->out.watermark),
        [TASK_METRIC_RESTORED] =
            sleet_u64(watch->has_had_batch ? watch->restored : *t->counts.received),
        [TASK_METRIC_UNWRITTEN] = sleet_u64(watch_unwritten(t)),
        [TASK_METRIC_ACCOUNT] = sleet_binary(r->account.data, r->account.size),
    };
    note_inputs(t, record);
    note_rates(r, t, m, record);
    note_silence(t, m, record);
    for (int i = 0; i < SLEET_REASON_COUNT; i++) watch->wants_reject[i] = true;

    pthread_mutex_lock(&watch->lock);
    record[TASK_METRIC_TROUBLE] = sleet_text(watch->trouble);
    record[TASK_METRIC_TROUBLED_FOR] = sleet_i64(time_max(r->now - watch->troubled_since, 0));
    const sleet_status status =
        sleet_values_encode((sleet_values){record, TASK_METRIC_COUNT}, &r->groups[METRICS_TASKS]);
    pthread_mutex_unlock(&watch->lock);
    return status;
}

static sleet_status add_route(reporter *r, const route *way) {
    uint64_t sent = 0;
    bool full = false;
    for (const sender *s = way->senders; s < way->senders + way->sender_count; s++) {
        sent += s->tuple_count;
        full |= s->backlog.first != NULL;
    }
    if (r->next_route * sizeof(meter) == r->route_meters.size)
        SLEET_TRY(sleet_buffer_append(&r->route_meters, &(meter){0}, sizeof(meter)));
    meter *m = (meter *)r->route_meters.data + r->next_route++;
    return sleet_values_encode(SLEET_VALUES(sleet_u64(way->edge->first_channel), sleet_u64(sent),
                                            sleet_f64(meter_read(m, r->now, (double)sent)),
                                            sleet_bool(full)),
                               &r->groups[METRICS_ROUTES]);
}

static sleet_status add_all(reporter *r, worker *w) {
    r->next_route = r->groups[METRICS_TASKS].size = r->groups[METRICS_ROUTES].size = 0;
    for (task *t = w->tasks; t < w->tasks + w->task_count; t++) {
        SLEET_TRY(add_task(r, t, &r->tasks[t - w->tasks]));
        for (size_t stream = 0; stream < t->node->stream_count; stream++)
            for (const route *way = t->out.routes[stream]; way; way = way->next)
                SLEET_TRY(add_route(r, way));
    }
    if (!r->roster || (r->now < r->devices_due_at && !w->ended)) return SLEET_OK;
    r->devices_due_at = r->now + devices_period;
    r->groups[METRICS_DEVICES].size = 0;
    return roster_report(r->roster, &r->groups[METRICS_DEVICES]);
}

sleet_status reporter_open(reporter *r, worker *w, sleet_error *err) {
    r->tasks = sleet_arena_alloc(&w->arena, w->task_count, sizeof *r->tasks);
    if (!r->tasks || roster_new(w, &r->roster) != SLEET_OK)
        return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    for (size_t i = 0; i < w->task_count; i++) w->tasks[i].watch.roster = r->roster;
    return SLEET_OK;
}

/* One report goes out as soon as its tasks have ended, so that the last view has all rejects. */
sleet_status reporter_step(reporter *r, worker *w, sleet_error *err) {
    if (w->phase != WORKER_RUNNING && w->phase != WORKER_CLOSING) return SLEET_OK;
    if (w->now < r->due_at && w->ended == r->has_told_end) return SLEET_OK;
    r->has_told_end = w->ended;
    r->now = clock_monotonic(&w->plan->options);
    r->due_at = w->now + report_period;
    if (add_all(r, w) != SLEET_OK) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    sleet_value body[METRICS_GROUP_COUNT];
    for (int i = 0; i < METRICS_GROUP_COUNT; i++)
        body[i] = sleet_binary(r->groups[i].size ? r->groups[i].data : "", r->groups[i].size);
    return peer_links_send(w->peers, w->peers->coordinator, FRAME_METRICS,
                           (sleet_values){body, METRICS_GROUP_COUNT}, err);
}

void reporter_release(reporter *r) {
    for (int i = 0; i < METRICS_GROUP_COUNT; i++) sleet_buffer_release(&r->groups[i]);
    sleet_buffer_release(&r->account);
    sleet_buffer_release(&r->route_meters);
    roster_free(r->roster);
}
