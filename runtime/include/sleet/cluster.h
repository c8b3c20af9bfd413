/* A topology as a cluster: this process supervises workers that ZeroMQ joins. They run on this
 * machine, unless the options make this process one part of a job that spans hosts.
 *
 * A worker is this same program, started again with the same arguments. It must build the same
 * topology and reach the same call, which in a worker never returns. So do nothing before that call
 * that must happen only once. The same goes for the run with its old arguments that drains a
 * changed job. */
#ifndef SLEET_CLUSTER_H
#define SLEET_CLUSTER_H

#include <sleet/arena.h>
#include <sleet/options.h>
#include <sleet/report.h>
#include <sleet/topology.h>

SLEET_BEGIN_API

/* Runs the job to its end. SIGINT or SIGTERM stops it cleanly, and a second one at once. SIGHUP has
 * files reopened, and stays ignored afterwards. `argv` is main's. If `report` is not NULL it gets
 * the account of a job that ran, for the caller to free, and NULL on failure. SLEET_ERR_INVALID
 * means that the topology was refused and nothing started. With `worker_of` it returns when the job
 * is over or at a stop signal, which ends this worker alone; the outcome is then SLEET_NOT_RUN, and
 * SLEET_ERR_INVALID means that it was refused. */
sleet_status sleet_cluster_run(const sleet_topology *topology, const sleet_options *options,
                               char *const argv[], sleet_report **report, sleet_error *err);

/* In a process that a supervisor has started: the job's state folder, or NULL if it has none. It is
 * for a program that picks the folder itself, and is NULL in any other process. */
const char *sleet_inherited_state(void);

/* The flags that all Sleet programs share (--workers, --state and so on), for a program that has
 * flags of its own too. If argv[*index] is one of them, this reads it and its value into `options`
 * and moves *index past them. If not, it returns SLEET_ERR_NOT_FOUND. A flag that has another value
 * earlier in `argv` is refused. `options` borrows from `argv`. */
sleet_status sleet_options_parse(sleet_options *options, int argc, char *const argv[], int *index,
                                 sleet_error *err);

/* main's arguments, with "--config FILE" replaced by the flags in that file. It has one to a line,
 * as "--flag value" or "--flag=value", and "#" begins a comment. Each becomes one argument. */
typedef struct sleet_command_line {
    int argc;
    char **argv;
    const char *file; /* or NULL */
    unsigned *lines;  /* for each argument: its line in the file, or 0 */
    sleet_arena arena;
} sleet_command_line;

/* The file's flags go into the environment, so that workers get what their supervisor read. Give
 * sleet_cluster_run main's own `argv`, and the file's passwords stay off every command line.
 * Release `out` even after a failure. */
sleet_status sleet_command_line_read(int argc, char *const argv[], sleet_command_line *out,
                                     sleet_error *err);
void sleet_command_line_release(sleet_command_line *line);

/* Puts "FILE:LINE: " before the message, if argument `index` came from the file. */
void sleet_command_line_blame(const sleet_command_line *line, int index, sleet_error *err);

/* A line for each of those flags, for the program's --help. */
const char *sleet_options_help(void);

/* The library's version, such as "1.2.0". */
const char *sleet_version(void);

/* A whole main: reads those flags and --rejects, --replay and --strict, calls sleet_program_run of
 * <sleet/program.h>, and prints the account to standard error. Returns the exit code: 0 if the job
 * ran, 1 if it failed, 2 for a wrong call or topology, 3 for a loss under --strict. */
int sleet_main(const sleet_topology *topology, int argc, char *const argv[]);

SLEET_END_API
#endif
