/* A job's end of the socket that jobs_folder.h describes. It never blocks. */
#ifndef RUNTIME_CONTROL_H
#define RUNTIME_CONTROL_H

#include "runtime/monitor/jobs_folder.h"
#include "runtime/monitor/view.h"
#include <sys/socket.h>

typedef struct caller {
    struct sockaddr_un address;
    socklen_t size;
} caller;

/* Past this many that wait for the job to stop, the oldest learns only that it is gone. */
enum { STOPPERS_MAX = 8 };

typedef struct control {
    int fd; /* -1 if it could not be opened */
    struct sockaddr_un address;
    caller stoppers[STOPPERS_MAX];
    size_t stop_count;
    bool wants_drain;
} control;

/* The other calls do nothing if this one failed. */
sleet_status control_open(control *c, sleet_error *err);

/* Answers the requests that wait. `page` is the monitor's URL, or NULL. */
void control_serve(control *c, const view *v, const char *page);

/* `failure` is the job's message, or NULL if it ended well. */
void control_close(control *c, const char *failure);

#endif
