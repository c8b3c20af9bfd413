/* mqtt_intake URL STATE COUNT journals and parses COUNT readings, whose values must count up from
 * 0, and stops. With a COUNT of 0 it only subscribes. */
#include <sleet/job.h>
#include <sleet/mqtt.h>
#include <stdatomic.h>
#include <stdlib.h>

static int64_t received;
static atomic_bool subscribed;

static sleet_status count(sleet_context *ctx, const sleet_tuple *in) {
    int64_t value;
    SLEET_TRY(sleet_get_i64(sleet_tuple_at(in, 2), &value));
    return value == received++ ? SLEET_OK
                               : sleet_fail(ctx, SLEET_ERR_RANGE, "a reading is lost or repeated");
}

static void watch_log(void *state, sleet_log_level level, const char *component,
                      const char *message) {
    (void)state, (void)component;
    if (strstr(message, "subscribed to")) subscribed = true;
    if (level >= SLEET_LOG_WARNING) fprintf(stderr, "%s\n", message);
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    const int64_t wanted = strtoll(argv[3], NULL, 10);
    const sleet_topology topology = {
        .name = "intake",
        .components = SLEET_COMPONENTS(
            {.name = "in",
             SLEET_MQTT_SPOUT(.url = argv[1], .fields = SLEET_FIELDS("device", "ts", "value"),
                              .time = "ts")},
            {.name = "count", .inputs = SLEET_INPUTS({.from = "in"}), SLEET_BOLT(count)}),
    };
    const sleet_options options = {.state = argv[2], .log = watch_log};

    sleet_error err;
    sleet_job *job = NULL;
    sleet_status status = sleet_job_new(&topology, &options, &job, &err);
    while (status <= SLEET_AGAIN && (!subscribed || received < wanted))
        status = sleet_job_step(job, SLEET_MILLIS(100), &err);
    if (status <= SLEET_AGAIN) status = sleet_job_stop(job, &err);
    if (status != SLEET_OK) fprintf(stderr, "%s\n", err.message);
    sleet_job_free(job);
    return status != SLEET_OK;
}
