#include "runtime/worker/reporter.h"

#include "runtime/worker/roster.h"
#include "runtime/worker/worker.h"
#include <sleet/codec.h>

/* A little less than a heartbeat's period, so that an idle worker need not wake for it. */
static const sleet_duration report_period = SLEET_MILLIS(240);

/* A rate covers between one and two of these. */
static const sleet_duration rate_window = SLEET_SECONDS(1);

typedef struct meter {
    double older, recent;
} meter;

static double seconds(sleet_duration duration) {
    return (double)duration / (double)SLEET_SECONDS(1);
}

/* The rate per second of the report's next total. */
static sleet_status take_rate(reporter *r, double total, sleet_value *out) {
    if (r->next_meter * sizeof(meter) == r->meters.size)
        SLEET_TRY(sleet_buffer_append(&r->meters, &(meter){total, total}, sizeof(meter)));
    meter *m = (meter *)r->meters.data + r->next_meter++;
    *out = sleet_f64(r->now > r->older_at ? (total - m->older) / seconds(r->now - r->older_at) : 0);
    if (r->shifts) *m = (meter){m->recent, total};
    return SLEET_OK;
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

static sleet_status note_loads(reporter *r, const task *t, sleet_value *record) {
    const sleet_duration *time_in = t->watch.time_in;
    const sleet_duration loads[LOAD_COUNT] = {
        [LOAD_BUSY] = t->watch.busy,
        [LOAD_BLOCKED] =
            time_in[TASK_IS_BLOCKED] + time_in[TASK_IS_AHEAD] + time_in[TASK_IS_UNACKED],
        [LOAD_WAITING] = time_in[TASK_IS_WAITING],
    };
    for (int i = 0; i < LOAD_COUNT; i++) {
        record[TASK_METRIC_SECONDS + i] = sleet_f64(seconds(loads[i]));
        SLEET_TRY(take_rate(r, seconds(loads[i]), &record[TASK_METRIC_SHARES + i]));
    }
    SLEET_TRY(take_rate(r, (double)*t->counts.received, &record[TASK_METRIC_RECEIVED_RATE]));
    return take_rate(r, (double)*t->counts.emitted, &record[TASK_METRIC_EMITTED_RATE]);
}

static sleet_status add_task(reporter *r, task *t) {
    task_watch *watch = &t->watch;
    r->account.size = 0;
    SLEET_TRY(account_encode(&t->account, &r->account));
    sleet_value record[TASK_METRIC_COUNT] = {
        [TASK_METRIC_ID] = sleet_u64(t->id),
        [TASK_METRIC_CONDITION] = sleet_u64(watch->condition),
        [TASK_METRIC_WATERMARK] = sleet_i64(t->out.watermark),
        [TASK_METRIC_ACCOUNT] = sleet_binary(r->account.data, r->account.size),
    };
    note_inputs(t, record);
    SLEET_TRY(note_loads(r, t, record));
    for (int i = 0; i < SLEET_REASON_COUNT; i++) watch->wants_reject[i] = true;

    pthread_mutex_lock(&watch->trouble_lock);
    record[TASK_METRIC_TROUBLE] = sleet_text(watch->trouble);
    record[TASK_METRIC_TROUBLED_FOR] = sleet_i64(time_max(r->now - watch->troubled_since, 0));
    const sleet_status status =
        sleet_values_encode((sleet_values){record, TASK_METRIC_COUNT}, &r->groups[METRICS_TASKS]);
    pthread_mutex_unlock(&watch->trouble_lock);
    return status;
}

static sleet_status add_route(reporter *r, const route *way) {
    uint64_t tuples = 0;
    bool full = false;
    for (const sender *o = way->senders; o < way->senders + way->sender_count; o++) {
        tuples += o->handed_over;
        full |= o->backlog.first != NULL;
    }
    sleet_value rate;
    SLEET_TRY(take_rate(r, (double)tuples, &rate));
    return sleet_values_encode(
        SLEET_VALUES(sleet_u64(way->edge->first_channel), rate, sleet_bool(full)),
        &r->groups[METRICS_ROUTES]);
}

static sleet_status add_all(reporter *r, worker *w) {
    for (task *t = w->tasks; t < w->tasks + w->task_count; t++) {
        SLEET_TRY(add_task(r, t));
        for (size_t stream = 0; stream < t->node->stream_count; stream++)
            for (const route *way = t->out.routes[stream]; way; way = way->next)
                SLEET_TRY(add_route(r, way));
    }
    const reject_ring *ring = &w->latest_rejects;
    for (size_t i = 0; i < LATEST_REJECTS_MAX && i < ring->added; i++) {
        const shown_reject *kept = &ring->items[i];
        SLEET_TRY(sleet_values_encode(SLEET_VALUES(sleet_u64(kept->task), sleet_u64(kept->reason),
                                                   sleet_i64(kept->at), sleet_text(kept->text)),
                                      &r->groups[METRICS_REJECTS]));
    }
    return SLEET_OK;
}

sleet_status reporter_open(reporter *r, worker *w, sleet_error *err) {
    if (roster_new(w, &r->roster) != SLEET_OK)
        return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    for (size_t i = 0; i < w->task_count; i++) w->tasks[i].watch.roster = r->roster;
    return SLEET_OK;
}

sleet_status reporter_step(reporter *r, worker *w, sleet_error *err) {
    if (w->now < r->due_at || (w->phase != WORKER_RUNNING && w->phase != WORKER_CLOSING))
        return SLEET_OK;
    r->now = clock_monotonic(&w->plan->options);
    if (!r->due_at) r->older_at = r->recent_at = r->now;
    r->due_at = w->now + report_period;
    r->shifts = r->now - r->recent_at >= rate_window;
    r->next_meter = 0;
    for (int i = 0; i < METRICS_GROUP_COUNT; i++) r->groups[i].size = 0;
    if (add_all(r, w) != SLEET_OK) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    if (r->shifts) {
        r->older_at = r->recent_at;
        r->recent_at = r->now;
    }
    sleet_value body[METRICS_GROUP_COUNT];
    for (int i = 0; i < METRICS_GROUP_COUNT; i++)
        body[i] = sleet_binary(r->groups[i].size ? r->groups[i].data : "", r->groups[i].size);
    return peer_links_send(w->peers, w->peers->coordinator, FRAME_METRICS,
                           (sleet_values){body, METRICS_GROUP_COUNT}, err);
}

void reporter_release(reporter *r) {
    for (int i = 0; i < METRICS_GROUP_COUNT; i++) sleet_buffer_release(&r->groups[i]);
    sleet_buffer_release(&r->account);
    sleet_buffer_release(&r->meters);
    roster_free(r->roster);
}
