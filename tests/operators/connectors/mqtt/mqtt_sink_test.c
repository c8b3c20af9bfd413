#include "broker.h"
#include "operators/connectors/rig.h"

#include <signal.h>
#include <sleet/mqtt.h>

static test_broker broker;

static void start_broker(const char *settings) {
    broker = broker_prepare(settings);
    broker_start(&broker);
}

/* Prints `count` messages in `format`. Its session outlives it, and a restart of the broker. */
static process *start_reader(const char *format, const char *count) {
    return START("mosquitto_sub", "-L", scratch_printf("%s/rows/#", broker.url), "-q", "1", "-c",
                 "-i", "reader", "-F", format, "-C", count);
}

static process *subscribe(const char *format, const char *count) {
    process *reader = start_reader(format, count);
    WAIT_UNTIL(strstr(process_err(broker.server), "reader 1 rows/#"), PATIENCE);
    return reader;
}

static const char *all_read_by(process *reader) {
    process_wait(reader, PATIENCE);
    CHECK_EXIT(reader, 0);
    return process_out(reader);
}

static void open_sink(sleet_mqtt_sink_config config) {
    config.url = scratch_printf("%s/rows/{device}", broker.url);
    CHECK_OK(rig_try_sink(&sleet_mqtt_sink_operator, &config));
}

static void tuples_are_published_as_json_under_their_fields(void) {
    start_broker(NULL);
    process *reader = subscribe("%t %q %p", "2");
    open_sink((sleet_mqtt_sink_config){.version = SLEET_MQTT_3_1_1});
    rig_push(sleet_text("p\"1"), sleet_f64(1.5));
    rig_push(sleet_i64(7), sleet_null());
    CHECK_OK(sleet_job_finish(rig.job, &test_error));
    CHECK_TEXT(all_read_by(reader), "rows/p\"1 1 {\"device\":\"p\\\"1\",\"value\":1.5}\n"
                                    "rows/7 1 {\"device\":7,\"value\":null}\n");
}

static void msgpack_can_be_retained(void) {
    start_broker(NULL);
    open_sink((sleet_mqtt_sink_config){.msgpack = true, .retain = true});
    rig_push(sleet_text("a"), sleet_i64(5));
    CHECK_OK(sleet_job_finish(rig.job, &test_error));
    CHECK_TEXT(all_read_by(start_reader("%r %x", "1")), "1 92a16105\n");
}

static void tuples_that_cannot_be_published_fail_alone(void) {
    start_broker(scratch_printf("allow_anonymous true\nmax_packet_size 200\nacl_file %s",
                                scratch_file("acl", "topic read rows/#\ntopic write rows/good\n")));
    process *reader = subscribe("%p", "1");
    open_sink((sleet_mqtt_sink_config){.payload_bytes_max = 1000});
    const sleet_value no_levels[] = {sleet_text("good/x"),      sleet_text("#"), sleet_text("\xff"),
                                     sleet_string("good\0", 5), sleet_text(""),  sleet_null()};
    for (size_t i = 0; i < 6; i++) rig_push(no_levels[i], sleet_i64(1));
    rig_push(sleet_text("secret"), sleet_i64(2));
    rig_push(sleet_text("good"), sleet_text(scratch_printf("%500d", 3)));
    rig_push(sleet_text("good"), sleet_text(scratch_printf("%5000d", 4)));
    rig_push(sleet_text("good"), sleet_i64(5));
    CHECK_OK(sleet_job_finish(rig.job, &test_error));

    CHECK_TEXT(all_read_by(reader), "{\"device\":\"good\",\"value\":5}\n");
    CHECK_INT(rig_count("out", "failed"), 9);
    CHECK_CONTAINS(rig.rejects.data, "a level of the topic must be");
    CHECK_CONTAINS(rig.rejects.data, "Not authorized");
    CHECK_CONTAINS(rig.rejects.data, "larger than supported");
    CHECK_CONTAINS(rig.rejects.data, "past payload_bytes_max");
}

/* Without a topic or a payload, a packet has 7 bytes, or 8 once its length needs a second one. */
static void a_message_just_past_the_brokers_packet_size_fails_alone(void) {
    const int overhead = (int)strlen("rows/a{\"device\":\"a\",\"value\":\"\"}");
    for (int limit = 100; limit <= 200; limit += 100) {
        start_broker(scratch_printf("allow_anonymous true\nmax_packet_size %d", limit));
        open_sink((sleet_mqtt_sink_config){0});
        const int longest = limit - overhead - (limit < 128 ? 7 : 8);
        for (int size = longest + 5; size > longest - 3; size--)
            rig_push(sleet_text("a"), sleet_text(scratch_printf("%*s", size, "")));
        CHECK_OK(sleet_job_finish(rig.job, &test_error));
        CHECK_INT(rig.reject_count, 5);
        CHECK_INT(rig_logged("waiting for"), 0);
    }
}

static void what_a_dead_broker_did_not_acknowledge_is_published_again(void) {
    start_broker(NULL);
    process *reader = subscribe("%p", "1");
    process_signal(reader, SIGKILL);
    broker_stop(&broker); /* saves the reader's session */
    broker_start(&broker);

    open_sink((sleet_mqtt_sink_config){0});
    STEP_UNTIL(rig_gauge("out", "broker_down") == 0);
    process_signal(broker.server, SIGSTOP);
    for (int n = 0; n < 500; n++) rig_push(sleet_text("p1"), sleet_i64(n));
    rig_step_for(SLEET_MILLIS(200));
    process_signal(broker.server, SIGKILL);
    STEP_UNTIL(rig_gauge("out", "broker_down") == 1);
    broker_start(&broker);
    CHECK_OK(sleet_job_finish(rig.job, &test_error));

    const char *line = all_read_by(start_reader("%p", "500"));
    for (int n = 0; n < 500; n++) {
        const char *expected = scratch_printf("{\"device\":\"p1\",\"value\":%d}\n", n);
        CHECK(strncmp(line, expected, strlen(expected)) == 0);
        line += strlen(expected);
    }
}

static void wrong_topics_and_refused_connections_fail_the_job(void) {
    start_broker("allow_anonymous false");
    sleet_mqtt_sink_config config = {.url = broker.url, .topic = "rows/+"};
    CHECK_STATUS(rig_try_sink(&sleet_mqtt_sink_operator, &config), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "has a wildcard");
    config.topic = "rows/{site}";
    CHECK_STATUS(rig_try_sink(&sleet_mqtt_sink_operator, &config), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "no field \"site\"");

    open_sink((sleet_mqtt_sink_config){0});
    CHECK_STATUS(rig_step_to_failure(), SLEET_ERR_IO);
    CHECK_CONTAINS(test_error.message, "Not authorized");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(tuples_are_published_as_json_under_their_fields),
        TEST(msgpack_can_be_retained),
        TEST(tuples_that_cannot_be_published_fail_alone),
        TEST(a_message_just_past_the_brokers_packet_size_fails_alone),
        TEST(what_a_dead_broker_did_not_acknowledge_is_published_again),
        TEST(wrong_topics_and_refused_connections_fail_the_job),
    };
    return RUN_SUITE("mqtt_sink", cases, argc, argv);
}
