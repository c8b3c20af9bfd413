/* A view is a running job at one moment, as the supervisor knows it from its workers' metrics. It
 * is plain data, from which the status, the progress line, the metrics and the page are written. */
#ifndef RUNTIME_VIEW_H
#define RUNTIME_VIEW_H

#include "runtime/metrics/account.h"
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

/* A component: its tasks taken together. */
typedef struct node_view {
    const plan_node *node;
    account account;
    uint64_t received, emitted, set_aside[SLEET_REASON_COUNT];
    double received_rate, emitted_rate;
    double seconds[LOAD_COUNT]; /* summed */
    double shares[LOAD_COUNT];  /* the greatest */
    edge_view *inputs;

    const char *condition;    /* in a word or two */
    const task_view *laggard; /* of those that count, the one with the least watermark; or NULL */
    bool has_watermark;
    sleet_time watermark; /* as an event time, not mirrored */
    const char *held_by;  /* the spout that its watermark comes from; or NULL */
} node_view;

typedef struct reject_view {
    sleet_time at;
    const char *component, *reason, *text;
} reject_view;

/* One answer to "why is nothing coming out?". */
typedef struct finding {
    const char *text;
    bool is_fault; /* and not just how the job is meant to work */
    struct finding *next;
} finding;

typedef struct throughput {
    sleet_time at;
    double in, out; /* tuples a second: from the spouts, and into the last bolts */
} throughput;

enum { HISTORY_MAX = 180 };

typedef struct history {
    throughput items[HISTORY_MAX]; /* oldest first */
    size_t count;
} history;

typedef struct view {
    const plan *plan;
    const char *phase; /* starting, running or stopping */
    sleet_time wall_time;
    sleet_duration uptime;
    uint32_t restarts, silent_workers;
    uint64_t checkpoint;
    sleet_duration checkpoint_age; /* since this run began, if it has made none */
    bool is_healthy, is_ready;

    task_view *tasks;
    node_view *nodes;
    const node_view *bottleneck; /* or NULL */
    finding *findings;           /* the gravest first */
    reject_view *rejects;        /* newest first */
    size_t reject_count;
    throughput throughput;
    const history *history;

    /* Of the job's input, if every spout knows its size; else 0. */
    double read_bytes, size_bytes;
    sleet_arena arena;
} view;

/* A worker that has said nothing for this long "does not answer". */
#define SILENCE_MIN SLEET_SECONDS(2)

/* `sites` are those of launch.h, or NULL between attempts. view_release is due even on failure. */
sleet_status view_take(view *v, const struct coordinator *c, const volatile uint32_t *sites);
void view_release(view *v);

/* What `sleet status` shows. `page` is the monitor's URL, or NULL. */
void view_print_status(const view *v, const char *page, FILE *out);

/* Between the view's own files: works out the bottleneck, the findings and the job's health. */
void view_diagnose(view *v, const struct coordinator *c, const volatile uint32_t *sites);

/* The spout's task from which this one's watermark comes, as far as that is known. */
static inline const task_view *task_view_source(const task_view *t) {
    while (t->slowest && t->slowest->node) t = t->slowest;
    return t;
}

#endif
