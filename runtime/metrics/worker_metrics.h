/* The metrics that a worker sends to the coordinator a few times a second: records in three groups,
 * for tasks, routes and devices. */
#ifndef RUNTIME_WORKER_METRICS_H
#define RUNTIME_WORKER_METRICS_H

enum { METRICS_TASKS, METRICS_ROUTES, METRICS_DEVICES, METRICS_GROUP_COUNT };

/* How a task's last turn left it. */
typedef enum task_condition {
    TASK_IS_RUNNING,
    TASK_IS_IDLE,    /* its inputs are silent, so it holds no watermark back */
    TASK_IS_BLOCKED, /* out of credit */
    TASK_IS_WAITING, /* a bolt that takes no input until its own work is done */
    TASK_IS_AHEAD,   /* a spout that is paused until the others catch up */
    TASK_IS_UNACKED, /* a spout that is paused by its pending messages */
    TASK_IS_ENDED,
    TASK_CONDITION_COUNT,
} task_condition;

/* What a task spends its time on: its turns, a lack of credit or a pause, or work of its own. */
typedef enum load { LOAD_BUSY, LOAD_BLOCKED, LOAD_WAITING, LOAD_COUNT } load;

#define TASK_METRICS_SHAPE "uuiuiisuuiiiuffffffffb"
enum {
    TASK_METRIC_ID,
    TASK_METRIC_CONDITION,
    TASK_METRIC_WATERMARK,
    TASK_METRIC_SLOWEST, /* the task, counted from 1, whose watermark this one follows; or 0 */
    TASK_METRIC_LEAD,    /* the greatest watermark among its inputs */
    TASK_METRIC_TROUBLED_FOR,
    TASK_METRIC_TROUBLE,
    TASK_METRIC_RESTORED,      /* the tuples that it had received in earlier runs */
    TASK_METRIC_UNWRITTEN,     /* those that it has, and that are not in a sink's output for sure */
    TASK_METRIC_SILENT_FOR,    /* since it last emitted or set aside anything */
    TASK_METRIC_USUAL_PAUSE,   /* of that, or 0 while its rhythm is not known */
    TASK_METRIC_NO_OUTPUT_FOR, /* since it last emitted anything */
    TASK_METRIC_REJECTED,      /* how many it has set aside since then */
    TASK_METRIC_RECEIVED_RATE,
    TASK_METRIC_EMITTED_RATE,
    TASK_METRIC_SECONDS,                                   /* one for each kind of load */
    TASK_METRIC_SHARES = TASK_METRIC_SECONDS + LOAD_COUNT, /* of recent time, likewise */
    TASK_METRIC_ACCOUNT = TASK_METRIC_SHARES + LOAD_COUNT,
    TASK_METRIC_COUNT,
};

#define ROUTE_METRICS_SHAPE "uuft"
enum { ROUTE_FIRST_CHANNEL, ROUTE_SENT /* in this run */, ROUTE_RATE, ROUTE_IS_FULL };

/* The names of the counter and of the latest text that sleet_log_loss keeps. */
#define METRIC_LOSSES "losses"

typedef enum device_list {
    DEVICES_KNOWN,
    DEVICES_SILENT,    /* measured by the silence */
    DEVICES_CLOCK_OFF, /* by how far the clock is ahead, or CLOCK_NOT_SET */
    DEVICES_REJECTED,  /* by the number of rejects */
    DEVICE_LIST_COUNT,
} device_list;

/* A worker sends the top DEVICES_SHOWN_MAX devices of each list. It sends all that have rejects or
 * an unset clock, since other workers may have seen the same ones. A record without a name gives,
 * as its measure, how many devices this worker has in the list. */
#define DEVICE_METRICS_SHAPE "usii"
enum { DEVICE_LIST, DEVICE_NAME, DEVICE_MEASURE, DEVICE_USUAL_PAUSE };
enum { CLOCK_NOT_SET = 0 };
enum { DEVICES_SHOWN_MAX = 10, DEVICES_BLAMED_MAX = 256 };

#endif
