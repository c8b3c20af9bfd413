/* The account of a job: its metrics, summed over tasks and over the runs that share a state folder.
 * Every component counts "received" and "emitted" tuples, and each side stream under its name. */
#ifndef SLEET_REPORT_H
#define SLEET_REPORT_H

#include <sleet/emit.h>
#include <stdio.h>

SLEET_BEGIN_API

typedef struct sleet_report sleet_report;

typedef enum sleet_outcome {
    SLEET_UNFINISHED = 0,   /* it is still running, or it failed */
    SLEET_FINISHED,         /* all input was read */
    SLEET_STOPPED,          /* it was asked to stop */
    SLEET_ALREADY_FINISHED, /* by an earlier run; this one changed nothing */
    SLEET_NOT_RUN,          /* here: it was only printed, or its coordinator has the account */
} sleet_outcome;

sleet_outcome sleet_report_outcome(const sleet_report *report);
sleet_mode sleet_report_mode(const sleet_report *report);
uint32_t sleet_report_restarts(const sleet_report *report); /* in this run */

/* One component's metric, or with NULL that of all components together; 0 if there is none. */
uint64_t sleet_report_counter(const sleet_report *report, const char *component, const char *name);
double sleet_report_gauge(const sleet_report *report, const char *component, const char *name);

/* The first that was set aside for this reason, as "source:line: detail: text", or NULL. Lent. */
const char *sleet_report_first(const sleet_report *report, const char *component,
                               sleet_reason reason);

/* Where the tuples went that were bound for one bolt. Each sink has a balance, and so has each bolt
 * that combines tuples into rows, as TimeJoin and Window do. A balance begins at the spouts, or at
 * the nearest bolts before it that combine, and
 *     entered + added = arrived + set_aside + filtered + pending */
typedef struct sleet_balance {
    const char *component;
    bool is_output; /* nothing subscribes to what the bolt emits */
    bool of_rows;   /* it begins at a bolt that combines, and not at the spouts alone */

    uint64_t entered; /* readings that the spouts read, or rows that were made */
    uint64_t added;   /* by bolts on the way that emit more than they take */
    uint64_t arrived; /* used in a row, or written to the output */
    uint64_t set_aside[SLEET_REASON_COUNT]; /* not counting a row that lost only a cell */
    uint64_t filtered;                      /* dropped on purpose, or sent elsewhere */
    uint64_t pending;                       /* under way, in open rows, or not yet committed */
} sleet_balance;

/* All zeros for a component that has none. While a job runs, what is in a queue has not entered
 * yet. */
sleet_balance sleet_report_balance(const sleet_report *report, const char *component);

/* A line for each component, and the first reject of each reason. */
void sleet_report_print(const sleet_report *report, FILE *out);

void sleet_report_free(sleet_report *report);

SLEET_END_API
#endif
