/* A view is a running job at one moment, as the supervisor knows it from its workers' metrics. It
 * is plain data, from which the status, the progress line, the metrics and the page are written. */
#ifndef RUNTIME_VIEW_H
#define RUNTIME_VIEW_H

#include "runtime/metrics/balance.h"
#include "runtime/metrics/worker_metrics.h"

struct coordinator;

typedef struct task_view {
    const plan_node *node; /* NULL until its worker has reported */
    task_condition condition;
    sleet_time watermark, lead;
    const struct task_view *slowest; /* the input whose watermark it follows, or NULL */
    const char *trouble;             /* or NULL */
    sleet_duration troubled_for;
} task_view;

typedef struct edge_view {
    double rate;
    bool is_full;
} edge_view;

/* How lately a component has emitted; see the TASK_METRIC of each name. */
typedef struct liveness {
    sleet_duration silent_for, usual_pause, no_output_for;
    uint64_t rejected;
} liveness;

/* A component: its tasks taken together. */
typedef struct node_view {
    const plan_node *node;
    account account;
    component_counts counts;
    uint64_t sent, unwritten; /* what its workers add to the counts */
    liveness liveness;        /* of the liveliest task */
    double received_rate, emitted_rate;
    double seconds[LOAD_COUNT]; /* summed */
    double shares[LOAD_COUNT];  /* the greatest */
    edge_view *inputs;
    const struct node_view *aligned_in; /* the next bolt that aligns its inputs; or NULL */

    const char *condition;    /* in a word or two */
    const task_view *laggard; /* of those that count, the one with the least watermark; or NULL */
    bool has_watermark;
    sleet_time watermark;     /* as an event time, not mirrored */
    const plan_node *held_by; /* the spout that its watermark comes from; or NULL */
} node_view;

/* What one component has set aside for one reason. */
typedef struct reject_view {
    const char *component;
    sleet_reason reason;
    uint64_t count;
    const char *sample; /* the latest that was put into words */
    sleet_time at;      /* of that; 0 if an older release kept it */
} reject_view;

typedef struct device_view {
    const char *name;
    int64_t measure;            /* as its device_list says */
    sleet_duration usual_pause; /* of a silent one; 0 if that is not known */
} device_view;

typedef struct device_ranking {
    uint64_t total;
    device_view *items; /* the top few */
    size_t count;
} device_ranking;

typedef enum severity {
    SEVERITY_NOTE,    /* how the job is meant to work, or what is long past */
    SEVERITY_WARNING, /* the job works, but readings are lost or do not come */
    SEVERITY_FAULT,   /* the job does not work */
} severity;

/* One answer to "is all well?" or to "why is nothing coming out?". */
typedef struct finding {
    severity severity;
    sleet_time at; /* when it last happened; 0 for a condition that lasts */
    const char *text;
    const char *advice; /* what to check or set; or NULL */
    struct finding *next;
} finding;

typedef struct throughput {
    sleet_time at;
    double in, out; /* tuples a second: from the spouts, and into the last bolts */
} throughput;

typedef struct restart {
    sleet_time at;
    sleet_error cause;
} restart;

enum { HISTORY_MAX = 180, RESTARTS_KEPT_MAX = 3 };

/* What the monitor remembers from one view to the next. */
typedef struct history {
    throughput items[HISTORY_MAX]; /* oldest first */
    size_t count;
    restart restarts[RESTARTS_KEPT_MAX]; /* newest first; `at` is 0 where there is none */
    uint32_t restarts_seen;
    bool is_over;
    const char *failure; /* NULL unless the job is over, and failed */
} history;

typedef struct view {
    const plan *plan;
    const char *phase;   /* starting, running, stopping, stopped, finished or failed */
    const char *verdict; /* how it is doing, such as "Running well" */
    sleet_time wall_time;
    sleet_duration uptime;
    uint32_t restarts, silent_workers;
    uint64_t checkpoint;
    sleet_duration checkpoint_age; /* since this run began, if it has made none */
    bool is_healthy, is_ready;

    task_view *tasks;
    node_view *nodes;
    const node_view *bottleneck; /* or NULL */
    finding *findings;           /* the most severe first */
    reject_view *rejects;        /* by reason, with duplicates last */
    size_t reject_count;
    balance_list balances;
    device_ranking devices[DEVICE_LIST_COUNT];
    bool has_resumed;           /* the counts go back further than the lists of devices */
    sleet_duration devices_age; /* those lists begin when the workers start */
    throughput throughput;
    const history *history;

    /* Of the job's input, if every spout knows its size; else 0. */
    double read_bytes, size_bytes;
    sleet_arena arena;
} view;

/* A worker that has said nothing for this long "does not answer". */
#define SILENCE_MIN SLEET_SECONDS(2)

/* `sites` are those of shared_status.h, or NULL between attempts. view_release is due even on
 * failure. */
sleet_status view_take(view *v, const struct coordinator *c, const volatile uint32_t *sites,
                       const history *past);
void view_release(view *v);

/* What `sleet status` shows. `page` is the monitor's URL, or NULL. */
void view_print_status(const view *v, const char *page, FILE *out);

static inline severity view_severity(const view *v) {
    return v->findings ? v->findings->severity : SEVERITY_NOTE;
}

/* Between the view's own files */

/* Works out the bottleneck, the findings and the job's health. */
void view_diagnose(view *v, const struct coordinator *c, const volatile uint32_t *sites);

/* Takes each record of METRICS_DEVICES, and then puts the lists in order. */
sleet_status view_take_device(view *v, const sleet_value *record, bool is_current);
void view_rank_devices(view *v);

reject_view node_view_reject(const node_view *n, sleet_reason reason);

/* The spout's task from which this one's watermark comes, as far as that is known. */
static inline const task_view *task_view_source(const task_view *t) {
    while (t->slowest && t->slowest->node) t = t->slowest;
    return t;
}

#endif
