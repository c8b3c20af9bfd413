/* The processes of a job that spans hosts, started by hand in the test's scratch folder. */
#ifndef TESTS_FLEET_H
#define TESTS_FLEET_H

#include "hosts.h"
#include "ingest/ingest.h"

#define SLEET BIN_DIR "/sleet"
#define PATIENCE SLEET_MINUTES(1)
#define AWAIT_LOG(child, text) WAIT_UNTIL(strstr(process_err(child), text), PATIENCE)

/* The flags that all processes of a fleet share, beside their job's. */
#define FLEET_FLAGS " --state state --checkpoint-every 50ms --hang-timeout 3s --cluster-key job.key"

typedef struct fleet {
    const char *program;
    const char *job; /* its arguments, as words with single spaces between them */
    bool input_pipe; /* for agents */
} fleet;

/* One of sleet-ingest. It makes job.key, unless that is there. */
fleet fleet_of(const char *job);

/* The same fleet, with another value for one of its flags. */
fleet fleet_with(fleet f, const char *flag, const char *value);

/* Each takes a NULL host for the test's own loopback, and `more` arguments. A coordinator is
 * returned once it listens, and its address is then in the file "address", which agents read. */
process *fleet_start(const fleet *f, const host *on, const char *more);
process *fleet_coordinator(const fleet *f, const host *on);
process *fleet_agent(const fleet *f, const host *on, const char *more);

/* `sleet status` or `sleet stop` for that process. */
process *fleet_ask(const process *coordinator, const host *on, const char *command);

void fleet_await_exit(process *child, int expected);

/* Stops an agent and its worker, whose pid it returns. */
pid_t fleet_freeze(process *agent);

/* Waits for a checkpoint of the current epoch: one that begins after the call, or, since an idle
 * job writes none, one that has stood for twenty periods. */
void fleet_await_checkpoint(void);

/* Opens the first file that matches, to follow it wherever its name goes, until the test ends. */
int file_hold(const char *pattern);
bool file_is_nameless(int fd);

#endif
