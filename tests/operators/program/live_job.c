#include "live_job.h"

#include <string.h>
#include <unistd.h>

test_broker broker;

void start_broker(void) {
    broker = broker_prepare(NULL);
    broker_start(&broker);
}

const char *live_arguments(const char *flags) {
    return scratch_printf("--checkpoint-every 50ms --no-progress %s --series t=%s/p/{device}",
                          flags, broker.url);
}

static bool is_subscribed(process *job) {
    if (!process_running(job)) CHECK_EXIT(job, -1);
    return strstr(process_err(job), "subscribed to");
}

void await_subscription(process *job) {
    WAIT_UNTIL(is_subscribed(job), WAIT_MAX);
}

process *start_ingest(const char *flags) {
    process *job = ingest_start(live_arguments(flags), NULL);
    await_subscription(job);
    return job;
}

process *launch_plant(const char *setting, const char *const *argv) {
    return process_start(&(process_config){
        .argv = argv,
        .env = ARGS(scratch_printf("BROKER=%s/p/{device}", broker.url), setting),
        .folder = scratch_path(""),
    });
}

process *start_plant(const char *setting) {
    process *job = launch_plant(setting, ARGS(PLANT_JOB, "--strict", "--workers=2"));
    await_subscription(job);
    return job;
}

process *replay_plant(const char *setting, const char *file) {
    process *job = launch_plant(setting, ARGS(PLANT_JOB, "--strict", "--replay", file));
    process_wait(job, WAIT_MAX);
    return job;
}

void stop(process *job, int code) {
    process_signal(job, SIGTERM);
    process_wait(job, WAIT_MAX);
    CHECK_EXIT(job, code);
}

void publish(const char *device, int second, int value) {
    broker_publish(&broker, scratch_printf("p/%s", device),
                   scratch_printf("{\"ts\":%d,\"value\":%d}\n", 1700000000 + second, value));
}

const char *state_of(const process *job) {
    CHECK_CONTAINS(process_err(job), "keeping state in /");
    const char *path = strchr(strstr(process_err(job), "keeping state in /"), '/');
    return scratch_printf("%.*s", (int)strcspn(path, "\n"), path);
}

const char *text_of(const char *path) {
    if (path[0] != '/') path = scratch_path(path);
    return access(path, F_OK) == 0 ? read_file(path, NULL) : "";
}

size_t occurrences(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text += strlen(part)) count++;
    return count;
}

void await_lines(const char *path, size_t count) {
    WAIT_UNTIL(occurrences(text_of(path), "\n") >= count, WAIT_MAX);
}
