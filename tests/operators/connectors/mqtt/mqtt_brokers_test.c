/* Brokers that are stricter than mosquitto's defaults: their terms, and their reason codes. A
 * script has its codes in decimal. */
#include "broker.h"
#include "operators/connectors/rig.h"

#include <sleet/mqtt.h>

static test_broker broker;
static const sleet_fields *const device_and_value = SLEET_FIELDS("device", "value");

static int printed(const char *part) {
    int count = 0;
    for (const char *at = process_out(broker.server); (at = strstr(at, part)); at++) count++;
    return count;
}

static void open_sink(sleet_mqtt_sink_config config) {
    config.url = scratch_printf("%s/rows/{device}", broker.url);
    CHECK_OK(rig_try_sink(&sleet_mqtt_sink_operator, &config));
}

static void open_scripted_sink(const char *script, sleet_mqtt_sink_config config) {
    rig_free();
    broker = broker_start_scripted(script);
    open_sink(config);
}

static void open_spout(const char *state) {
    const sleet_mqtt_spout_config config = {
        .url = broker.url, .topic = "rows/{device}", .fields = device_and_value};
    CHECK_OK(rig_try_spout(&sleet_mqtt_spout_operator, &config, state));
}

static void open_scripted_spout(const char *script) {
    rig_free();
    broker = broker_start_scripted(script);
    open_spout(scratch_path(scratch_printf("state-%d", broker.port)));
}

/* Row n is from the device p0 to p9 that its last digit names. */
static void push_rows(int count) {
    for (int n = 0; n < count; n++)
        rig_push(sleet_text(scratch_printf("p%d", n % 10)), sleet_i64(n));
}

static int times_accepted(int row) {
    return printed(scratch_printf("\"value\":%d}", row));
}

/* Connecting */

static void a_broker_that_wants_a_client_id_is_given_one(void) {
    broker = broker_prepare("allow_anonymous true\nallow_zero_length_clientid false");
    broker_start(&broker);
    open_sink((sleet_mqtt_sink_config){0});
    push_rows(1);
    CHECK_OK(sleet_job_finish(rig.job, &test_error));
    open_spout(NULL);
    STEP_UNTIL(rig_logged("subscribed to"));
}

static void a_broker_without_mqtt_5_is_spoken_to_in_3_1_1(void) {
    broker = broker_start_nats();
    open_spout(scratch_path("state"));
    STEP_UNTIL(rig_logged("subscribed to"));
    CHECK_INT(rig_logged("refuses MQTT 5; using 3.1.1"), 1);
    CHECK_OK(sleet_job_stop(rig.job, &test_error));

    open_sink((sleet_mqtt_sink_config){0});
    push_rows(20);
    CHECK_OK(sleet_job_finish(rig.job, &test_error));
    open_spout(scratch_path("state"));
    STEP_UNTIL(rig.row_count == 20);
    CHECK_CONTAINS(rig.rows.data, "{\"device\":\"p9\",\"value\":19}\n");
    CHECK_INT(rig_count("in", "sessions_lost"), 0);
}

static void a_busy_broker_is_waited_for_at_the_start(void) {
    open_scripted_spout("{'connacks': [137, 151, 128]}");
    STEP_UNTIL(rig_logged("subscribed to"));
    CHECK_INT(rig_logged("Server busy"), 1);
    CHECK_INT(printed("connect"), 4);
}

static void the_brokers_keepalive_replaces_ours(void) {
    open_scripted_sink("{'limits': {'keepalive': 1}}",
                       (sleet_mqtt_sink_config){.keepalive = SLEET_HOURS(1)});
    STEP_UNTIL(printed("ping"));
}

/* The sink */

static void terms_that_the_sink_cannot_work_under_stop_it(void) {
    broker = broker_prepare("allow_anonymous true\nmax_qos 0");
    broker_start(&broker);
    open_sink((sleet_mqtt_sink_config){0});
    push_rows(5);
    CHECK_STATUS(sleet_job_finish(rig.job, &test_error), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "takes only QoS 0");
    CHECK_INT(rig.reject_count, 0);

    open_scripted_sink("{'limits': {'retain_available': 0, 'maximum_qos': 1}}",
                       (sleet_mqtt_sink_config){.retain = true});
    CHECK_STATUS(rig_step_to_failure(), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "does not retain messages");
    open_sink((sleet_mqtt_sink_config){0});
    push_rows(1);
    CHECK_OK(sleet_job_finish(rig.job, &test_error));
}

static void the_sink_slows_down_to_a_quota(void) {
    enum { ROWS = 400 };
    open_scripted_sink("{'quota': 50, 'pubacks': [151]}", (sleet_mqtt_sink_config){0});
    push_rows(ROWS);
    CHECK_OK(sleet_job_finish(rig.job, &test_error));
    CHECK_INT(rig.reject_count, 0);
    for (int row = 0; row < ROWS; row++) CHECK_INT(times_accepted(row), 1);
    CHECK(printed("refused") < 2 * ROWS);
    CHECK(rig_logged("Quota exceeded"));
    CHECK_INT(printed("connect"), 1);
}

static void a_code_that_is_not_known_is_never_the_rows(void) {
    open_scripted_sink("{'pubacks': [128, 131, 145, 16]}", (sleet_mqtt_sink_config){0});
    push_rows(1);
    CHECK_OK(sleet_job_finish(rig.job, &test_error));
    CHECK_INT(rig.reject_count, 0);
    CHECK_INT(times_accepted(0), 1);
}

static void the_last_message_is_retained_though_an_earlier_one_was_put_off(void) {
    open_scripted_sink("{'pubacks': [0, 151, 0]}", (sleet_mqtt_sink_config){.retain = true});
    for (int n = 0; n < 3; n++) rig_push(sleet_text("p1"), sleet_i64(n));
    CHECK_OK(sleet_job_finish(rig.job, &test_error));
    const char *put_off = strstr(process_out(broker.server), "\"value\":1}");
    CHECK(put_off);
    CHECK_CONTAINS(put_off, "\"value\":2}");
}

static void only_the_rows_that_the_broker_refuses_fail(void) {
    static const char *const cases[][2] = {
        {"{'refuse': {'rows/p3': 144}}", "Topic Name invalid"},
        {"{'refuse': {'rows/p3': 153}}", "Payload format invalid"},
        {"{'hang_up': {'rows/p3': 135}}", "Not authorized"},
        {"{'hang_up': {'rows/p3': 149}}", "Packet too large"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        open_scripted_sink(cases[i][0], (sleet_mqtt_sink_config){0});
        push_rows(30);
        CHECK_OK(sleet_job_finish(rig.job, &test_error));
        CHECK_INT(rig.reject_count, 3);
        CHECK_CONTAINS(rig.rejects.data, cases[i][1]);
        for (int row = 0; row < 30; row++) CHECK_INT(times_accepted(row) > 0, row % 10 != 3);
    }
}

static void a_barred_topic_does_not_cost_a_connection_for_each_row(void) {
    open_scripted_sink("{'hang_up': {'rows/p3': 135}}", (sleet_mqtt_sink_config){0});
    push_rows(1000);
    CHECK_OK(sleet_job_finish(rig.job, &test_error));
    CHECK_INT(rig.reject_count, 100);
    CHECK(printed("connect") < 50);
}

static void a_hang_up_without_a_reason_names_the_message_and_keeps_it(void) {
    open_scripted_sink("{'hang_up': {'rows/p0': null}}", (sleet_mqtt_sink_config){0});
    push_rows(1);
    STEP_UNTIL(printed("connect") >= 6);
    CHECK(rig_logged("the next message is for rows/p0"));
    CHECK_INT(rig.reject_count, 0);
}

static void a_broker_that_refuses_every_row_stops_the_job(void) {
    open_scripted_sink("{'refuse': {'rows/p1': 135}}", (sleet_mqtt_sink_config){.refusals_max = 5});
    for (int n = 0; n < 6; n++) rig_push(sleet_text("p1"), sleet_i64(n));
    CHECK_STATUS(sleet_job_finish(rig.job, &test_error), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "nearly every row is refused");
    CHECK_CONTAINS(test_error.message, "Not authorized");
}

/* The spout */

static void a_session_that_is_cut_short_is_warned_of_once(void) {
    open_scripted_spout("{'limits': {'session_expiry': 3600}, 'kicks': [139]}");
    STEP_UNTIL(printed("connect") == 2 && rig_gauge("in", "broker_down") == 0);
    CHECK_INT(rig_logged("keeps this job's session for 3600 s, not the 604800 s"), 1);
    CHECK_INT(rig_logged("Server shutting down"), 1);
}

static void a_subscription_is_waited_for_unless_it_can_never_be_had(void) {
    open_scripted_spout("{'subacks': [135, 151, 128, 0], 'queue': [['rows/p1', '5']]}");
    STEP_UNTIL(rig.row_count == 1);
    CHECK_INT(rig_logged("refuses a subscription to rows/+: Not authorized"), 1);
    CHECK_INT(rig_logged("grants only QoS 0"), 1);

    open_scripted_spout("{'subacks': [162]}");
    CHECK_STATUS(rig_step_to_failure(), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "Wildcard Subscriptions not supported");
}

static void being_pushed_off_again_and_again_is_one_outage(void) {
    open_scripted_spout("{'kicks': [142, 142, 142, 142, 142, 142]}");
    STEP_UNTIL(printed("connect") == 7 && rig_gauge("in", "broker_down") == 0);
    const int told = rig_logged("another client has connected with the same client id");
    CHECK(told >= 1 && told <= 2);
}

static void a_message_that_blocks_the_session_is_explained(void) {
    static const char *const unreadable[] = {"['rows/p\\r', '3']", "['rows/p3', '3', 'v1\\n']"};
    for (size_t i = 0; i < sizeof unreadable / sizeof *unreadable; i++) {
        open_scripted_spout(
            scratch_printf("{'queue': [['rows/p1', '1'], ['rows/p2', '2'], %s]}", unreadable[i]));
        STEP_UNTIL(printed("connect") >= 6);
        CHECK(rig_logged("control character in a topic or property"));
        CHECK(rig_logged("take a new client id"));

        /* Those ahead of it are acknowledged, and so do not come with every connection. */
        CHECK(printed("acknowledged 1") && printed("acknowledged 2"));
        CHECK(rig.row_count >= 2 && rig.row_count <= 4);
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_broker_that_wants_a_client_id_is_given_one),
        TEST(a_broker_without_mqtt_5_is_spoken_to_in_3_1_1),
        TEST(a_busy_broker_is_waited_for_at_the_start),
        TEST(the_brokers_keepalive_replaces_ours),
        TEST(terms_that_the_sink_cannot_work_under_stop_it),
        TEST(the_sink_slows_down_to_a_quota),
        TEST(a_code_that_is_not_known_is_never_the_rows),
        TEST(the_last_message_is_retained_though_an_earlier_one_was_put_off),
        TEST(only_the_rows_that_the_broker_refuses_fail),
        TEST(a_barred_topic_does_not_cost_a_connection_for_each_row),
        TEST(a_hang_up_without_a_reason_names_the_message_and_keeps_it),
        TEST(a_broker_that_refuses_every_row_stops_the_job),
        TEST(a_session_that_is_cut_short_is_warned_of_once),
        TEST(a_subscription_is_waited_for_unless_it_can_never_be_had),
        TEST(being_pushed_off_again_and_again_is_one_outage),
        TEST(a_message_that_blocks_the_session_is_explained),
    };
    return RUN_SUITE("mqtt_brokers", cases, argc, argv);
}
