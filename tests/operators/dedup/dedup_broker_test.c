/* sleet-ingest on a broker: repeats of messages that have no time, and ever-new devices. */
#include "operators/connectors/mqtt/broker.h"
#include "operators/connectors/rig.h"

#include <signal.h>
#include <sleet/buffer.h>

static test_broker broker;

/* `options` has at most eight. */
static process *start(const char *const *options) {
    const char *argv[16] = {BIN_DIR "/sleet-ingest",
                            "--arrival-time",
                            "--out",
                            "-",
                            "--series",
                            scratch_printf("v=%s/radio", broker.url)};
    for (size_t i = 0; options[i]; i++) argv[6 + i] = options[i];
    process *job = process_start(&(process_config){.argv = argv});
    WAIT_UNTIL(strstr(process_err(job), "subscribed to"), PATIENCE);
    return job;
}

/* The device "last" shows that all has been read. Returns the log. */
static const char *stop(process *job) {
    WAIT_UNTIL(strstr(process_out(job), "\nlast,"), PATIENCE);
    process_signal(job, SIGINT);
    process_wait(job, PATIENCE);
    CHECK_EXIT(job, 0);
    return process_err(job);
}

static void one_radio_burst_is_one_reading(void) {
    broker = broker_prepare(NULL);
    broker_start(&broker);
    process *job = start(ARGS("--repeat-within", "1m", "--max-wait", "100ms"));
    broker_publish(&broker, "radio",
                   "{\"device\":\"p\",\"value\":5.5}\n{\"device\":\"p\",\"value\":5.5}\n"
                   "{\"device\":\"q\",\"value\":5.5}\n{\"device\":\"p\",\"value\":5.5}\n"
                   "{\"device\":\"p\",\"value\":6}\n{\"device\":\"last\",\"value\":0}\n");
    CHECK_CONTAINS(stop(job), "read 6: used 4, duplicates 2,");
}

static void ever_new_devices_pass_the_memory_limits_without_loss(void) {
    broker = broker_prepare(NULL);
    broker_start(&broker);
    sleet_buffer lines = {0};
    for (int i = 0; i < 799; i++)
        CHECK_OK(sleet_buffer_printf(&lines, "{\"device\":\"d%d\",\"value\":1}\n", i));
    const char *messages = scratch_printf("%s{\"device\":\"last\",\"value\":0}\n", lines.data);
    sleet_buffer_release(&lines);
    for (int fills = 0; fills < 2; fills++) {
        process *job =
            start(ARGS(fills ? "--fill" : "--clock", fills ? "previous" : "device", "--join-memory",
                       "64K", "--dedup-memory", "64K", "--max-wait", "1s"));
        broker_publish(&broker, "radio", messages);
        const char *log = stop(job);
        CHECK_CONTAINS(log, "silent longest");
        CHECK_CONTAINS(log, "read 800: used 800,");
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(one_radio_burst_is_one_reading),
        TEST(ever_new_devices_pass_the_memory_limits_without_loss),
    };
    return RUN_SUITE("dedup on a broker", cases, argc, argv);
}
