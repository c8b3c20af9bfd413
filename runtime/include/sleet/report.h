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

/* A line for each component, and the first reject of each reason. */
void sleet_report_print(const sleet_report *report, FILE *out);

void sleet_report_free(sleet_report *report);

SLEET_END_API
#endif
