/* A cluster with the defaults that keep a program's data safe. sleet_main runs this, and so should
 * a program with flags of its own.
 *
 *   - A job that reads a broker and fills a file or a table gets a state folder, unless it is acked
 *     or `no_state` is set. The folder is in $STATE_DIRECTORY, or else in $XDG_STATE_HOME/sleet, or
 *     else in ~/.local/state/sleet.
 *   - What a live job sets aside, but for duplicates, goes to rejects.jsonl in its state folder,
 *     unless `rejects` names a file or a bolt subscribes to that component's "rejects". */
#ifndef SLEET_PROGRAM_H
#define SLEET_PROGRAM_H

#include <sleet/cluster.h>

SLEET_BEGIN_API

typedef struct sleet_program_options {
    const char *rejects; /* a file for all that is set aside: JSON Lines, unless .csv or .tsv */
    bool raw_rejects;    /* the file sink's `raw` */

    /* A JSON Lines file of rejects. The job reads it in place of its sources, adds to its outputs,
     * and ends. It uses no state folder, and does not change this file. */
    const char *replay;
} sleet_program_options;

/* As sleet_cluster_run. `program` may be NULL. */
sleet_status sleet_program_run(const sleet_topology *topology, const sleet_options *options,
                               const sleet_program_options *program, char *const argv[],
                               sleet_report **report, sleet_error *err);

/* The exit code under --strict of a job for which the next call is true. */
enum { SLEET_EXIT_LOSS = 3 };

/* Whether anything but duplicates was set aside, or a broker lost messages or a session. */
bool sleet_report_has_losses(const sleet_report *report);

SLEET_END_API
#endif
