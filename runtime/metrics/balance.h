/* Works out each sleet_balance of a job from its plan and its counters. The monitor and the report
 * both use it, so the page and a program's closing words cannot disagree. */
#ifndef RUNTIME_BALANCE_H
#define RUNTIME_BALANCE_H

#include "runtime/metrics/account.h"

/* What the balances need to know of one component. */
typedef struct component_counts {
    uint64_t received, emitted, set_aside[SLEET_REASON_COUNT];
    uint64_t failed_cells; /* those of the failed that lost only a cell, and went on */
    uint64_t unwritten;    /* what a sink has received, and is not in its output yet */
    uint64_t sent;         /* to it: what it has received, and what is on its way there */
    const metric *used;    /* NULL unless it has that counter */
} component_counts;

/* `sent` is set as if no tuple were on its way to the component. */
component_counts counts_read(const account *a, const char *component);

/* The tuples that it has set aside for this reason, leaving out rows that lost only a cell. */
uint64_t counts_lost(const component_counts *counts, sleet_reason reason);

typedef struct balance_list {
    sleet_balance *items; /* in the plan's order */
    size_t count;
    bool *takes_rows; /* by node: whether its input is rows that were made of readings */
} balance_list;

/* `counts` is by node. */
sleet_status balances_make(const plan *p, const component_counts *counts, sleet_arena *arena,
                           balance_list *out);

/* Once all bolts have ended, what one of them never passed on will not come any more. */
static inline void balance_drain(sleet_balance *b) {
    b->filtered += b->pending;
    b->pending = 0;
}

/* Whether a job that came to this end has left nothing in its bolts. */
static inline bool outcome_drains(sleet_outcome outcome, sleet_mode mode) {
    return outcome == SLEET_STOPPED ? mode != SLEET_CHECKPOINTED : outcome != SLEET_UNFINISHED;
}

#endif
