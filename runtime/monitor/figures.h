/* A worker's figures: what it tells the coordinator of its tasks, a few times a second. They are a
 * run of records in three groups, for tasks, routes and rejects. Rates cover the last few seconds.
 */
#ifndef RUNTIME_FIGURES_H
#define RUNTIME_FIGURES_H

#include <sleet/buffer.h>
#include <sleet/time.h>
#include <stdbool.h>

struct worker;

enum { FIGURES_TASKS, FIGURES_ROUTES, FIGURES_REJECTS, FIGURES_GROUP_COUNT };

#define TASK_FIGURES_SHAPE "uuiuiisffffffffb"
enum {
    FIGURE_TASK,
    FIGURE_CONDITION,
    FIGURE_WATERMARK,
    FIGURE_SLOWEST, /* the task, counted from 1, whose watermark this one follows; or 0 */
    FIGURE_LEAD,    /* the greatest watermark among its inputs */
    FIGURE_TROUBLED_FOR,
    FIGURE_TROUBLE,
    FIGURE_RECEIVED_RATE,
    FIGURE_EMITTED_RATE,
    FIGURE_SECONDS,                     /* one for each kind of load */
    FIGURE_SHARES = FIGURE_SECONDS + 3, /* of recent time, likewise */
    FIGURE_ACCOUNT = FIGURE_SHARES + 3,
    TASK_FIGURE_COUNT,
};

typedef enum load { LOAD_BUSY, LOAD_BLOCKED, LOAD_WAITING, LOAD_COUNT } load;

#define ROUTE_FIGURES_SHAPE "uft"
enum { ROUTE_FIRST_CHANNEL, ROUTE_RATE, ROUTE_IS_FULL };

#define REJECT_FIGURES_SHAPE "uuis"
enum { REJECT_TASK, REJECT_REASON, REJECT_AT, REJECT_TEXT };

/* All zeros is a new one. */
typedef struct reporter {
    sleet_time due_at;
    sleet_buffer groups[FIGURES_GROUP_COUNT], account;

    /* Two earlier readings of each total that has a rate, in the order of the report. */
    sleet_buffer meters;
    size_t next_meter;
    sleet_time now, older_at, recent_at;
    bool shifts; /* this report's readings become the recent ones */
} reporter;

/* Between a worker's steps: sends its figures if they are due. */
sleet_status reporter_step(reporter *r, struct worker *w, sleet_error *err);
void reporter_release(reporter *r);

#endif
