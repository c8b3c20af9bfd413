/* Jobs that read the topic p/{device} at a mosquitto of the test's own, in its scratch folder. */
#ifndef TESTS_LIVE_JOB_H
#define TESTS_LIVE_JOB_H

#include "ingest/ingest.h"
#include "operators/connectors/mqtt/broker.h"

#include <signal.h>

#define WAIT_MAX SLEET_SECONDS(30)

extern test_broker broker;
void start_broker(void);

/* The arguments of sleet-ingest for that topic, followed by `flags`. */
const char *live_arguments(const char *flags);

/* Each returns once the job has subscribed. `setting` is NAME=value, for plant_job.c. */
process *start_ingest(const char *flags);
process *start_plant(const char *setting);

/* Starts plant_job.c, which is PLANT_JOB, with these arguments. */
process *launch_plant(const char *setting, const char *const *argv);

/* Runs plant_job.c to its end. */
process *replay_plant(const char *setting, const char *file);

void await_subscription(process *job);

/* Stops it cleanly, and checks its exit code. */
enum { NOTHING_USED = 1 }; /* sleet-ingest's, when it could use no reading */
void stop(process *job, int code);

/* {"ts":N,"value":value} from that device, at N = 1700000000 + second. */
void publish(const char *device, int second, int value);

/* The folder that the job has logged as its own. */
const char *state_of(const process *job);

/* The path is whole, or else in the scratch folder. A file that is not there has no lines. */
const char *text_of(const char *path);
size_t occurrences(const char *text, const char *part);
void await_lines(const char *path, size_t count);

#endif
