/* Users' names appear only as label values, so that none can clash with a metric of Sleet's or
 * break Prometheus's rules for names. */
#include "runtime/monitor/http/documents.h"

#include <sleet/text.h>

typedef struct family {
    const char *name, *help;
} family;

/* A family's samples follow one another. The first brings its heading. */
typedef struct writer {
    const view *view;
    sleet_buffer *out;
    family family;
    bool has_heading;
    sleet_status status; /* of the first write that failed */
} writer;

typedef struct label {
    const char *name, *value;
} label;

#define NO_LABEL ((label){NULL, NULL})

static void put_bytes(writer *w, const char *bytes, size_t size) {
    if (w->status == SLEET_OK) w->status = sleet_buffer_append(w->out, bytes, size);
}

static void put(writer *w, const char *text) {
    put_bytes(w, text, strlen(text));
}

static void put_escaped(writer *w, const char *text) {
    for (sleet_str rest = {text, strlen(text)}; rest.size;) {
        const size_t valid = sleet_utf8_prefix(rest);
        for (const char *c = rest.data; c < rest.data + valid; c++) {
            if (strchr("\"\\\n", *c)) put(w, "\\");
            put_bytes(w, *c == '\n' ? "n" : c, 1);
        }
        if (valid == rest.size) return;
        char spelled[sizeof "\\\\xFF"]; /* so that two such names stay distinct */
        snprintf(spelled, sizeof spelled, "\\\\x%02X", (unsigned char)rest.data[valid]);
        put(w, spelled);
        rest = (sleet_str){rest.data + valid + 1, rest.size - valid - 1};
    }
}

static void put_label(writer *w, const char *before, label l) {
    put(w, before);
    put(w, l.name);
    put(w, "=\"");
    put_escaped(w, l.value);
    put(w, "\"");
}

static void begin(writer *w, family f) {
    w->family = f;
    w->has_heading = false;
}

/* `n` is NULL for a sample of the whole job. */
static void sample(writer *w, const node_view *n, label extra, sleet_value value) {
    const char *name = w->family.name;
    if (!w->has_heading && w->status == SLEET_OK)
        w->status =
            sleet_buffer_printf(w->out, "# HELP %s %s\n# TYPE %s %s\n", name, w->family.help, name,
                                strstr(name, "_total") ? "counter" : "gauge");
    w->has_heading = true;
    put(w, name);
    put_label(w, "{", (label){"topology", w->view->plan->name});
    if (n) put_label(w, ",", (label){"component", n->node->name});
    if (extra.name) put_label(w, ",", extra);
    char number[SLEET_NUMBER_TEXT_MAX];
    sleet_number_format(&value, number);
    put(w, "} ");
    put(w, number);
    put(w, "\n");
}

/* The job */

static void job_sample(writer *w, family f, sleet_value value) {
    begin(w, f);
    sample(w, NULL, NO_LABEL, value);
}

static void write_job(writer *w) {
    const view *v = w->view;
    job_sample(w, (family){"sleet_ready", "1 while the job runs and nothing is in trouble."},
               sleet_u64(v->is_ready));
    job_sample(w, (family){"sleet_uptime_seconds", "Time since this run began."},
               in_seconds(v->uptime));
    job_sample(w, (family){"sleet_workers", "Worker processes."}, sleet_u64(v->plan->worker_count));
    job_sample(w, (family){"sleet_workers_silent", "Workers that do not answer."},
               sleet_u64(v->silent_workers));
    job_sample(w, (family){"sleet_restarts_total", "Restarts of the workers in this run."},
               sleet_u64(v->restarts));
    if (v->plan->mode != SLEET_CHECKPOINTED) return;
    job_sample(w, (family){"sleet_checkpoints_total", "Checkpoints completed in the state folder."},
               sleet_u64(v->checkpoint));
    job_sample(w,
               (family){"sleet_checkpoint_age_seconds",
                        "Time since the last checkpoint completed, or else since this run began."},
               in_seconds(v->checkpoint_age));
}

/* Their names stay out: a fleet would make a time series of each. */
static void write_devices(writer *w) {
    static const family families[DEVICE_LIST_COUNT] = {
        [DEVICES_KNOWN] = {"sleet_devices", "Devices that have sent live readings."},
        [DEVICES_SILENT] = {"sleet_devices_silent", "Those whose next reading is long overdue."},
        [DEVICES_CLOCK_OFF] = {"sleet_devices_clock_off", "Those whose clocks are off."},
        [DEVICES_REJECTED] = {"sleet_devices_with_rejects", "Devices that have had rejects."},
    };
    for (device_list which = 0; which < DEVICE_LIST_COUNT; which++)
        job_sample(w, families[which], sleet_u64(w->view->devices[which].total));
}

/* What the runtime measures for every component */

typedef enum measure {
    RECEIVED,
    EMITTED,
    BUSY,
    BLOCKED,
    WAITING,
    WATERMARK,
    LAG,
    TROUBLED,
    MEASURE_COUNT,
} measure;

static const family measures[MEASURE_COUNT] = {
    [RECEIVED] = {"sleet_tuples_received_total", "Tuples that the component was given."},
    [EMITTED] = {"sleet_tuples_emitted_total", "Tuples that it emitted, side streams apart."},
    [BUSY] = {"sleet_busy_seconds_total", "Time that its tasks spent in their turns."},
    [BLOCKED] = {"sleet_blocked_seconds_total", "Time that they were out of credit or paused."},
    [WAITING] = {"sleet_waiting_seconds_total",
                 "Time that they held input off for their own work."},
    [WATERMARK] = {"sleet_watermark_timestamp_seconds", "The least watermark of its tasks."},
    [LAG] = {"sleet_watermark_lag_seconds", "How far that is behind the wall clock."},
    [TROUBLED] = {"sleet_tasks_in_trouble", "Tasks that report a trouble, such as a lost store."},
};

static sleet_value troubled_tasks(const view *v, const plan_node *node) {
    uint64_t count = 0;
    for (uint32_t i = 0; i < node->task_count; i++)
        count += v->tasks[node->first_task + i].trouble != NULL;
    return sleet_u64(count);
}

/* Null where there is nothing to measure. */
static sleet_value measure_of(const view *v, const node_view *n, measure which) {
    switch (which) {
    case RECEIVED: return sleet_u64(n->counts.received);
    case EMITTED: return sleet_u64(n->counts.emitted);
    case BUSY: return sleet_f64(n->seconds[LOAD_BUSY]);
    case BLOCKED: return sleet_f64(n->seconds[LOAD_BLOCKED]);
    case WAITING: return sleet_f64(n->seconds[LOAD_WAITING]);
    case WATERMARK: return n->has_watermark ? in_seconds(n->watermark) : sleet_null();
    case LAG:
        return n->has_watermark ? in_seconds(sleet_time_sub(v->wall_time, n->watermark))
                                : sleet_null();
    default: return troubled_tasks(v, n->node);
    }
}

static void write_components(writer *w) {
    const view *v = w->view;
    const node_view *const end = v->nodes + v->plan->node_count;
    for (measure which = 0; which < MEASURE_COUNT; which++) {
        begin(w, measures[which]);
        for (const node_view *n = v->nodes; n < end; n++) {
            const sleet_value value = measure_of(v, n, which);
            if (value.type != SLEET_NULL) sample(w, n, NO_LABEL, value);
        }
    }
    begin(w, (family){"sleet_tuples_set_aside_total", "Tuples that it sent to a side stream."});
    for (const node_view *n = v->nodes; n < end; n++)
        for (int reason = 0; reason < SLEET_REASON_COUNT; reason++)
            sample(w, n, (label){"reason", sleet_reason_name((sleet_reason)reason)},
                   sleet_u64(n->counts.set_aside[reason]));
}

/* What operators count themselves */

/* A metric goes to the first of these that fits it. */
static const struct {
    const char *metric; /* NULL for any */
    bool is_counter;
    family family;
} destinations[] = {
    {"state_bytes", false, {"sleet_state_bytes", "Memory that its state takes."}},
    {"lookup_seconds", false, {"sleet_lookup_latency_seconds", "How long a recent lookup took."}},
    {"cache_hits", true, {"sleet_cache_hits_total", "Keys that its cache answered."}},
    {"cache_misses", true, {"sleet_cache_misses_total", "Keys that its cache did not have."}},
    {METRIC_LOSSES, true, {"sleet_source_losses_total", "Times that its source lost unread data."}},
    {NULL, true, {"sleet_operator_events_total", "The counters that operators keep, by name."}},
    {NULL, false, {"sleet_operator_value", "The gauges that operators keep, by name."}},
};

static bool is_the_runtimes(const metric *m) {
    if (m->kind != METRIC_COUNT)
        return m->kind == METRIC_FIRST_TEXT || m->kind == METRIC_LATEST_TEXT;
    for (int reason = 0; reason < SLEET_REASON_COUNT; reason++)
        if (strcmp(m->name, sleet_reason_name((sleet_reason)reason)) == 0) return true;
    return strcmp(m->name, "received") == 0 || strcmp(m->name, "emitted") == 0;
}

static size_t destination_of(const metric *m) {
    size_t i = 0;
    while (destinations[i].is_counter != (m->kind == METRIC_COUNT) ||
           (destinations[i].metric && strcmp(destinations[i].metric, m->name) != 0))
        i++;
    return i;
}

static void write_operators(writer *w) {
    const view *v = w->view;
    for (size_t i = 0; i < sizeof destinations / sizeof *destinations; i++) {
        begin(w, destinations[i].family);
        for (const node_view *n = v->nodes; n < v->nodes + v->plan->node_count; n++)
            for (const metric *m = n->account.metrics; m; m = m->next)
                if (!is_the_runtimes(m) && destination_of(m) == i)
                    sample(w, n, destinations[i].metric ? NO_LABEL : (label){"name", m->name},
                           m->kind == METRIC_COUNT ? sleet_u64(m->count) : sleet_f64(m->gauge));
    }
}

sleet_status metrics_write(const view *v, sleet_buffer *out) {
    writer w = {.view = v, .out = out};
    write_job(&w);
    write_devices(&w);
    write_components(&w);
    write_operators(&w);
    return w.status;
}
