/* Programs that a test runs. What these calls return lasts until the test ends. Then whatever still
 * runs is killed, with its descendants, whether the test passed or not. */
#ifndef TESTS_PROCESS_H
#define TESTS_PROCESS_H

#include <sleet/time.h>
#include <stdbool.h>
#include <sys/types.h>

/* A list of strings that ends in NULL. */
#define ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct process_config {
    const char *const *argv; /* the first is a path, or a name on PATH */
    const char *const *env;  /* NAME=value, beside the test's own environment */
    const char *folder;      /* its working folder: the test's */
    const char *input_file;  /* its standard input: /dev/null */
    bool input_pipe;         /* in place of a file: see process_write */
    int stop_signal;         /* what ends it after the test, if SIGKILL would leave litter */
} process_config;

typedef struct process {
    const char *name;
    pid_t pid;
    int input; /* the pipe to its standard input, or -1 */
    const char *out_path, *err_path;
    int stop_signal;
    bool ended;
    int status; /* once ended: the exit code, or 128 plus the signal, as a shell gives it */
} process;

process *process_start(const process_config *config);
#define START(...) process_start(&(const process_config){.argv = ARGS(__VA_ARGS__)})

/* Closes its input, waits for it, and returns its status. Fails the test after `timeout`. */
int process_wait(process *child, sleet_duration timeout);
bool process_running(process *child);

/* Starts it and waits, for at most two minutes. */
process *process_run(const process_config *config);
#define RUN(...) process_run(&(const process_config){.argv = ARGS(__VA_ARGS__)})

/* Checks the status of one that has ended. A failure shows its standard error. */
#define CHECK_EXIT(child, expected) check_exit(__FILE__, __LINE__, child, expected)
void check_exit(const char *file, int line, const process *child, int expected);

/* All that it has written so far. */
const char *process_out(const process *child);
const char *process_err(const process *child);

void process_write(process *child, const char *text);
void process_close_input(process *child);

/* Signals that process alone, unless it has ended. */
void process_signal(process *child, int signal_number);

/* Writes the pids of its live children, lowest first, and returns how many it wrote. */
size_t process_children(const process *parent, pid_t *pids, size_t capacity);

/* Whether there is such a process, and it is no zombie. */
bool pid_alive(pid_t pid);

/* Evaluates `condition` every few milliseconds until it holds. Fails the test after `timeout`. */
#define WAIT_UNTIL(condition, timeout) \
    for (const sleet_time wait_deadline = monotonic_now() + (timeout); !(condition);) \
    wait_step(__FILE__, __LINE__, #condition, wait_deadline)
void wait_step(const char *file, int line, const char *condition, sleet_time deadline);

sleet_time monotonic_now(void);
void sleep_for(sleet_duration duration);

/* A TCP port on 127.0.0.1 that was free just now, and whether one accepts connections. */
int free_port(void);
bool port_listens(int port);

#endif
