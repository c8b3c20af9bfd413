#include "runtime/monitor/progress.h"

#include "runtime/log.h"
#include "runtime/monitor/wording.h"
#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_WIDTH = 20 };

/* A job that is over sooner shows no line at all. */
static const sleet_duration first_shown_after = SLEET_MILLIS(700);

bool progress_is_wanted(const sleet_options *options) {
    return !options->no_progress && options->log_level <= SLEET_LOG_INFO &&
           log_is_terminal(options);
}

static words time_left(const progress *p, const view *v) {
    const double left = (double)(v->uptime - p->first_at) * (v->size_bytes - v->read_bytes) /
                        (v->read_bytes - p->first_bytes);
    if (!(left >= 0 && left < (double)SLEET_HOURS(24) * 365)) return (words){"?"};
    return words_for_duration((sleet_duration)left + SLEET_SECONDS(1));
}

/* A line that wraps could not be drawn over. */
static int line_width(void) {
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    return size.ws_col ? size.ws_col - 1 : 79;
}

void progress_show(progress *p, const view *v) {
    if (!(v->size_bytes > 0)) return;
    if (!p->first_at || v->read_bytes < p->first_bytes) {
        p->first_at = v->uptime;
        p->first_bytes = v->read_bytes;
    }
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (v->uptime < first_shown_after || (foreground > 0 && foreground != getpgrp())) return;

    const double done = v->read_bytes / v->size_bytes;
    char bar[BAR_WIDTH + 1] = "", line[256];
    for (int i = 0; i < BAR_WIDTH; i++) bar[i] = i + 1 <= done * BAR_WIDTH ? '#' : '.';
    snprintf(line, sizeof line, "[%s] %3.0f%%  %sB of %sB  %s records/s  %s left", bar,
             floor(100 * done), words_for_amount(v->read_bytes).text,
             words_for_amount(v->size_bytes).text, words_for_amount(v->throughput.in).text,
             time_left(p, v).text);
    /* The cursor waits at the start of the line, where any process's log message replaces it. */
    fprintf(stderr, LOG_ERASE_LINE "%.*s\r", line_width(), line);
    p->is_shown = true;
}

void progress_erase(progress *p) {
    if (p->is_shown) fputs(LOG_ERASE_LINE, stderr);
    p->is_shown = false;
}
