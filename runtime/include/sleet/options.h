/* How to run a topology, embedded or as a cluster. NULL and zero select the defaults. */
#ifndef SLEET_OPTIONS_H
#define SLEET_OPTIONS_H

#include <sleet/buffer.h>
#include <sleet/context.h>

SLEET_BEGIN_API

/* Any thread may call it. `component` is NULL for the runtime's own messages. */
typedef void sleet_log_sink(void *state, sleet_log_level level, const char *component,
                            const char *message);

/* What sleet_cluster_run does with a topology that is valid. */
typedef enum sleet_action {
    SLEET_RUN = 0,
    SLEET_PRINT_PLAN,      /* to standard output, and start nothing */
    SLEET_PRINT_GRAPH,     /* the same, for Graphviz */
    SLEET_PRINT_NOMAD_JOB, /* the same, as a job file that runs this command across hosts */
} sleet_action;

typedef struct sleet_options {
    int workers; /* in place of the topology's; an embedded job always has one */

    const char *state;               /* a folder, made if need be: it turns checkpoints on */
    sleet_duration checkpoint_every; /* 1 s */

    /* A worker that is silent this long is taken for hung, if the job can recover: 30 s. */
    sleet_duration hang_timeout;

    /* The bytes that may wait between one task and another: 512 KiB. */
    size_t credit_bytes;

    sleet_log_level log_level; /* the least that is logged */
    sleet_log_sink *log;       /* standard error */
    void *log_state;

    /* For tests of an embedded job: where to read both clocks, in place of the system's.
     * Checkpoints are then not synced to disk. */
    const sleet_time *clock;

    /* The rest is for a cluster. */
    sleet_action action;
    bool no_progress; /* show none, though standard error is a terminal */

    /* Serves metrics and a page over HTTP at "PORT", on loopback, or at "ADDRESS:PORT". The server
     * is sleet::http, which is loaded then. */
    const char *monitor;

    /* Across hosts, with a state folder that all mount. With `listen` alone, "HOST:PORT", this
     * process is the coordinator and starts no workers. With `worker_of` it is a worker of the
     * coordinator at "HOST:PORT", or at the address that "@FILE" holds at the time; the others then
     * reach it at `listen`, which needs no port and is loopback by default. */
    const char *listen, *worker_of;
    const char *cluster_key_file; /* a file from `sleet keygen`, which all need beyond loopback */

    bool no_state; /* for sleet_program_run: give the job no state folder by default */

    const char *name; /* in place of the topology's; it also tells default state folders apart */

    /* Takes no new input: writes out the journals and open rows in the state folder, and stops. */
    bool drain;

    /* Lets a changed job start without the drain that it needs. The open rows of the components
     * that cannot keep their state are lost. */
    bool no_drain;

    /* Where the plans of one run share what sleet_declare_finding is given. A cluster sets it. */
    sleet_buffer *findings;

    /* The program's flag for a member of a config, as "--max-wait" for "max_wait", or NULL if it
     * has none. The monitor's advice names that flag in the member's place. */
    const char *(*flag_for)(const char *member);
} sleet_options;

/* Logs a program's own message where the job's go. */
void sleet_options_log(const sleet_options *options, sleet_log_level level, const char *message);

/* Copies users' text so that it stays on one line and cannot steer a terminal. Tabs and line ends
 * become blanks; other control characters, and bytes that are not UTF-8, become \x1b or \u009b.
 * What does not fit is cut between characters. Returns `out`. */
const char *sleet_printable(const char *text, char *out, size_t size);

SLEET_END_API
#endif
