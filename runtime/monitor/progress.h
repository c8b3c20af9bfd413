/* The line that shows, on a terminal, how far a job has got through its files. */
#ifndef RUNTIME_PROGRESS_H
#define RUNTIME_PROGRESS_H

#include "runtime/monitor/view.h"

/* All zeros is a new one. */
typedef struct progress {
    /* The present workers' first report. Speed is measured from it, to leave out earlier runs. */
    sleet_duration first_at;
    double first_bytes;
    bool is_shown;
} progress;

bool progress_is_wanted(const sleet_options *options);
void progress_show(progress *p, const view *v);
void progress_erase(progress *p);

#endif
