/* An account is a list of metrics: one task's, or a whole job's. In frames and checkpoints each is
 * the record [component, name, kind, value], and accounts are combined by merging records. A latest
 * text has its time as a fifth value. */
#ifndef RUNTIME_ACCOUNT_H
#define RUNTIME_ACCOUNT_H

#include "runtime/plan/plan.h"
#include <sleet/buffer.h>
#include <sleet/report.h>

/* These numbers are stored in checkpoints. */
typedef enum metric_kind {
    METRIC_COUNT = 0,
    METRIC_GAUGE_SUM = 1,
    METRIC_GAUGE_MAX = 2,
    METRIC_FIRST_TEXT = 3,
    METRIC_LATEST_TEXT = 4,
} metric_kind;

enum { LATEST_TEXT_MAX = 400 };

typedef struct latest_text {
    sleet_time at; /* on the wall clock */
    char text[LATEST_TEXT_MAX];
} latest_text;

typedef struct metric {
    const char *component, *name;
    metric_kind kind;
    union {
        uint64_t count;
        double gauge;
        const char *text;
        latest_text *latest; /* NULL until there is one */
    };
    struct metric *next;
} metric;

typedef struct account {
    metric *metrics; /* in the order in which they were added; they never move */
    sleet_arena arena;
} account;

struct sleet_report {
    account account;
    sleet_outcome outcome;
    sleet_mode mode;
    uint32_t restarts;
    const sleet_balance *balances; /* in the account's arena */
    size_t balance_count;
};

/* Finds the metric, or adds it at zero. NULL when memory is out. */
metric *account_metric(account *a, const char *component, const char *name, metric_kind kind);

/* NULL, or 0, if the account has no such metric. */
const metric *account_find(const account *a, const char *component, const char *name,
                           metric_kind kind);
uint64_t account_count(const account *a, const char *component, const char *name);

/* Makes this the latest text of its name. A longer one is cut. */
sleet_status account_note_latest(account *a, const char *component, const char *name, sleet_time at,
                                 const char *text);

enum { METRIC_RECORD_SIZE = 5 }; /* at most */
sleet_values metric_record(const metric *m, sleet_value room[METRIC_RECORD_SIZE]);

/* SLEET_ERR_MALFORMED if it is no metric's record. */
sleet_status account_merge_record(account *a, sleet_values record);
sleet_status account_merge(account *a, const account *other);

/* All its records, one after another. */
sleet_status account_encode(const account *a, sleet_buffer *out);
sleet_status account_merge_encoded(account *a, sleet_str records);

void account_release(account *a);

/* A report with a copy of the metrics, and the components in the plan's order. */
sleet_status report_new(const plan *p, const account *metrics, sleet_report **out);

#endif
