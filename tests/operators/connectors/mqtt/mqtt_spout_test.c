#include "broker.h"
#include "operators/connectors/rig.h"

#include <signal.h>
#include <sleet/mqtt.h>
#include <sleet/time_join.h>
#include <stdlib.h>
#include <sys/resource.h>

static test_broker broker;
static const sleet_fields *const reading = SLEET_FIELDS("device", "ts", "value");
static const sleet_fields *const device = SLEET_FIELDS("device");

static sleet_mqtt_spout_config usual(void) {
    return (sleet_mqtt_spout_config){.url = broker.url,
                                     .topic = "plant/{device}/temp",
                                     .fields = reading,
                                     .text = device,
                                     .time = "ts",
                                     .time_unit = SLEET_UNIT_S,
                                     .lateness = SLEET_NO_TIME};
}

static sleet_mqtt_spout_config start_broker(void) {
    broker = broker_prepare(NULL);
    broker_start(&broker);
    return usual();
}

static void subscribe(const sleet_mqtt_spout_config *config, const char *state) {
    CHECK_OK(rig_try_spout(&sleet_mqtt_spout_operator, config, state));
    STEP_UNTIL(rig_logged("subscribed to"));
}

static void publish_one(const char *topic, const char *option, const char *payload) {
    CHECK_EXIT(RUN("mosquitto_pub", "-L", scratch_printf("%s/%s", broker.url, topic), "-q", "1",
                   option, payload),
               0);
}

static void check_rows_count_up(int first, int count) {
    const char *row = rig.rows.data;
    for (int n = first; n < first + count; n++) {
        row = strstr(row, "\"value\":");
        CHECK(row);
        row += strlen("\"value\":");
        CHECK_INT(strtol(row, NULL, 10), n);
    }
    CHECK_INT(rig.row_count, count);
}

static void json_payloads_and_topic_levels_become_fields(void) {
    sleet_mqtt_spout_config config = start_broker();
    for (config.version = SLEET_MQTT_5; config.version <= SLEET_MQTT_3_1_1; config.version++) {
        subscribe(&config, NULL);
        broker_publish(&broker, "plant/007/temp",
                       "{\"ts\":10,\"value\":1.5}\n"
                       "[{\"ts\":11,\"value\":2},{\"ts\":9,\"value\":3,\"other\":[]}]\n");
        STEP_UNTIL(rig.row_count == 3);
        CHECK_TEXT(rig.rows.data,
                   "{\"device\":\"007\",\"ts\":\"1970-01-01T00:00:10Z\",\"value\":1.5}\n"
                   "{\"device\":\"007\",\"ts\":\"1970-01-01T00:00:11Z\",\"value\":2}\n"
                   "{\"device\":\"007\",\"ts\":\"1970-01-01T00:00:09Z\",\"value\":3} late\n");
    }
    CHECK_CONTAINS(process_err(broker.server), "(p5, c1");
    CHECK_CONTAINS(process_err(broker.server), "(p2, c1");
}

static void msgpack_comes_through_a_shared_subscription_named_in_the_url(void) {
    sleet_mqtt_spout_config config = start_broker();
    config.url = scratch_printf("%s/$share/team/{device}/#", broker.url);
    config.topic = NULL;
    config.format = &sleet_msgpack_format;
    subscribe(&config, NULL);
    publish_one("p1/a/b", "-m", "\x82\xa2ts\x05\xa5value\x07");
    STEP_UNTIL(rig.row_count == 1);
    CHECK_TEXT(rig.rows.data, "{\"device\":\"p1\",\"ts\":\"1970-01-01T00:00:05Z\",\"value\":7}\n");
}

static void bare_numbers_keep_their_arrival_time_in_a_replay(void) {
    sleet_mqtt_spout_config config = start_broker();
    config.arrival_time = true;
    subscribe(&config, scratch_path("state"));
    broker_publish(&broker, "plant/p1/temp", "21\n22\n");
    STEP_UNTIL(rig.row_count == 2);
    check_rows_count_up(21, 2);
    CHECK(!strstr(rig.rows.data, "1970"));
    const char *first_time = scratch_printf("%s", rig.rows.data);

    subscribe(&config, scratch_path("state"));
    STEP_UNTIL(rig.row_count >= 2);
    CHECK_TEXT(rig.rows.data, first_time);
}

static void a_bare_payload_is_read_like_a_cell(void) {
    sleet_mqtt_spout_config config = start_broker();
    config.arrival_time = true;
    subscribe(&config, NULL);
    broker_publish(&broker, "plant/p1/temp", "-05.5\n1 013\n2024-01-02\n");
    STEP_UNTIL(strstr(rig.rows.data ? rig.rows.data : "", "\"value\":\"2024-01-02\"}"));
    CHECK_CONTAINS(rig.rows.data, "\"value\":-5.5}");
    CHECK_CONTAINS(rig.rows.data, "\"value\":1013}");
    CHECK_INT(rig.row_count, 3);
    CHECK_INT(rig_count("in", "read"), 3);
}

/* Leaves the broker with a session for the client "gateway" that subscribes to `topic`. */
static sleet_mqtt_spout_config start_broker_with_session(const char *topic) {
    sleet_mqtt_spout_config config = start_broker();
    config.client_id = "gateway";
    config.topic = topic;
    subscribe(&config, NULL);
    rig_free();
    return config;
}

static void what_an_old_subscription_delivers_is_set_aside(void) {
    sleet_mqtt_spout_config config = start_broker_with_session("plant/{device}/temp");
    broker_publish(&broker, "plant/p1/temp", numbered_readings(20, 1));
    config.topic = "plant/{device}/humidity";
    subscribe(&config, scratch_path("state"));
    broker_publish(&broker, "plant/p1/temp", numbered_readings(21, 1));
    broker_publish(&broker, "plant/p1/humidity", numbered_readings(55, 1));
    STEP_UNTIL(rig.row_count + rig.reject_count == 3);
    check_rows_count_up(55, 1);
    CHECK_CONTAINS(rig.rejects.data, "\"source\":\"plant/p1/temp\"");
    CHECK_CONTAINS(rig.rejects.data, "does not match the subscription");
    CHECK_CONTAINS(rig.rejects.data, "value\\\":20}");
    CHECK_INT(rig_count("in", "read"), 3);
    CHECK_INT(rig_logged("older subscription"), 1);
}

static void whatever_the_broker_matches_is_read(void) {
    static const char *const cases[][2] = {
        {"{device}/#", "p1"},      {"+/{device}/#", "a/p1"},       {"+/{device}/+", "/p1/"},
        {"{device}/+/b", "p1//b"}, {"$data/{device}", "$data/p1"}, {"a/{device}/+/#", "a/p1/$b"},
        {"{device}/+/#", "p1/"}};
    sleet_mqtt_spout_config config = start_broker();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        config.topic = cases[i][0];
        subscribe(&config, NULL);
        broker_publish(&broker, cases[i][1], numbered_readings(1, 1));
        STEP_UNTIL(rig.row_count + rig.reject_count == 1);
        CHECK_INT(rig.row_count, 1);
        CHECK_CONTAINS(rig.rows.data, "{\"device\":\"p1\",");
    }
}

/* mosquitto takes these prefixes literally. The session's plain subscription delivers the topics
 * without them, as EMQX does. */
static void a_subscriptions_prefix_is_no_level(void) {
    sleet_mqtt_spout_config config = start_broker_with_session("plant/+/temp");
    static const char *const prefixes[] = {"$queue", "$exclusive"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        config.topic = scratch_printf("%s/plant/{device}/temp", prefixes[i]);
        subscribe(&config, NULL);
        broker_publish(&broker, "plant/p1/temp", numbered_readings(1, 1));
        broker_publish(&broker, scratch_printf("%s/plant/p2/temp", prefixes[i]),
                       numbered_readings(2, 1));
        STEP_UNTIL(rig.row_count + rig.reject_count == 2);
        CHECK_TEXT(rig.rows.data,
                   "{\"device\":\"p1\",\"ts\":\"1970-01-01T00:00:01Z\",\"value\":1}\n"
                   "{\"device\":\"p2\",\"ts\":\"1970-01-01T00:00:02Z\",\"value\":2}\n");
        CHECK_OK(sleet_job_stop(rig.job, &test_error));
    }
}

static void two_components_cannot_share_a_client_id(void) {
    sleet_mqtt_spout_config first = start_broker();
    first.client_id = "gateway";
    sleet_mqtt_spout_config second = first;
    sleet_mqtt_sink_config sink = {.url = broker.url, .topic = "rows"};
    const sleet_topology topology = {
        .name = "shared",
        .components =
            SLEET_COMPONENTS({.name = "a", .type = &sleet_mqtt_spout_operator, .config = &first},
                             {.name = "b", .type = &sleet_mqtt_spout_operator, .config = &second},
                             {.name = "out",
                              .type = &sleet_mqtt_sink_operator,
                              .config = &sink,
                              .inputs = SLEET_INPUTS({.from = "a"}, {.from = "b"})}),
    };
    CHECK_STATUS(rig_try(&topology, NULL), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "\"b\": it cannot share the MQTT client id \"gateway\" at ");

    second.url = broker_prepare(NULL).url; /* another broker has its own sessions */
    sink.client_id = "gateway";
    CHECK_STATUS(rig_try(&topology, NULL), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "\"out\": it cannot share");
    sink.client_id = "publisher";
    CHECK_OK(rig_try(&topology, NULL));
    rig_free();
}

static void unusable_messages_are_set_aside_and_intake_goes_on(void) {
    sleet_mqtt_spout_config config = start_broker();
    config.payload_bytes_max = 1000;
    subscribe(&config, scratch_path("state"));
    publish_one("plant/p1/temp", "-m", "");
    broker_publish(&broker, "plant/p1/temp",
                   scratch_printf("{\"ts\":1,\n\xff\xfe\n{\"value\":1}\n%5000d\n"
                                  "{\"ts\":\"2200-01-01T00:00:00Z\",\"value\":1}\n"
                                  "{\"ts\":2,\"value\":2}\n",
                                  1));
    STEP_UNTIL(rig.row_count == 1 && rig.reject_count == 6);
    CHECK_TEXT(rig.rows.data, "{\"device\":\"p1\",\"ts\":\"1970-01-01T00:00:02Z\",\"value\":2}\n");
    CHECK_CONTAINS(rig.rejects.data, "\"source\":\"plant/p1/temp\"");
    CHECK_CONTAINS(rig.rejects.data, "has 5000 bytes, past payload_bytes_max");
    CHECK_INT(rig_count("in", "malformed"), 6);
    CHECK_INT(rig_count("in", "read"), 7);
}

static void retained_messages_can_be_skipped(void) {
    sleet_mqtt_spout_config config = start_broker();
    CHECK_EXIT(RUN("mosquitto_pub", "-L", scratch_printf("%s/plant/p1/temp", broker.url), "-q", "1",
                   "-r", "-m", "{\"ts\":1,\"value\":1}"),
               0);
    subscribe(&config, NULL);
    STEP_UNTIL(rig.row_count == 1);

    config.skip_retained = true;
    subscribe(&config, NULL);
    broker_publish(&broker, "plant/p1/temp", numbered_readings(2, 1));
    STEP_UNTIL(rig.row_count == 1 && rig_count("in", "retained_skipped") == 1);
    check_rows_count_up(2, 1);
}

static void it_starts_before_the_broker_and_subscribes_again_after_it(void) {
    broker = broker_prepare(NULL);
    const sleet_mqtt_spout_config config = usual();
    CHECK_OK(rig_try_spout(&sleet_mqtt_spout_operator, &config, scratch_path("state")));
    STEP_UNTIL(rig_logged("Connection refused") && rig_gauge("in", "broker_down") == 1);
    broker_start(&broker);
    STEP_UNTIL(rig_gauge("in", "broker_down") == 0);

    process_signal(broker.server, SIGKILL);
    process_wait(broker.server, PATIENCE);
    broker_start(&broker);
    STEP_UNTIL(rig_logged("subscribed to") == 2);
    CHECK_INT(rig_logged("kept no session"), 1);
    broker_publish(&broker, "plant/p1/temp", numbered_readings(1, 5));
    STEP_UNTIL(rig.row_count == 5);
    CHECK_INT(rig_count("in", "sessions_lost"), 1);
}

/* The job has had no message, so only its count of subscriptions shows that it had a session. */
static void a_session_that_the_broker_has_lost_is_counted_for_good(void) {
    const sleet_mqtt_spout_config config = start_broker();
    for (int run = 0; run < 3; run++) {
        subscribe(&config, scratch_path("state"));
        CHECK_OK(sleet_job_stop(rig.job, &test_error));
        CHECK_INT(rig_count("in", "sessions_lost"), run > 0);
        CHECK_INT(rig_logged("kept no session"), run == 1);
        if (run > 0) continue;
        process_signal(broker.server, SIGKILL);
        process_wait(broker.server, PATIENCE);
        broker_start(&broker);
    }
}

static void a_stop_in_mid_flow_neither_loses_nor_repeats(void) {
    sleet_mqtt_spout_config config = start_broker();
    for (config.version = SLEET_MQTT_5; config.version <= SLEET_MQTT_3_1_1; config.version++) {
        /* With a client id the broker keeps a session, which shows what was acknowledged. */
        for (int with_state = 0; with_state < 2; with_state++) {
            const char *name = scratch_printf("job%d%d", config.version, with_state);
            const char *state = with_state ? scratch_path(name) : NULL;
            config.client_id = with_state ? NULL : name;
            config.topic = scratch_printf("%s/{device}", name);
            subscribe(&config, state);
            CHECK_OK(sleet_job_stop(rig.job, &test_error));
            rig_free();
            broker_publish(&broker, scratch_printf("%s/p1", name), numbered_readings(0, 2000));

            CHECK_OK(rig_try_spout(&sleet_mqtt_spout_operator, &config, state));
            WAIT_UNTIL(sleet_job_step(rig.job, SLEET_MILLIS(5), NULL) <= SLEET_AGAIN &&
                           rig.row_count,
                       PATIENCE);
            CHECK_OK(sleet_job_stop(rig.job, &test_error));
            const int before = (int)rig.row_count;
            check_rows_count_up(0, before);

            subscribe(&config, state);
            STEP_UNTIL(before + (int)rig.row_count >= 2000);
            check_rows_count_up(before, 2000 - before);
            CHECK_INT(rig_logged("kept no session"), 0);
        }
    }
}

static void a_full_journal_leaves_the_rest_at_the_broker(void) {
    sleet_mqtt_spout_config config = start_broker();
    config.journal_bytes_max = 16384;
    subscribe(&config, scratch_path("state"));
    broker_publish(&broker, "plant/p1/temp", numbered_readings(0, 1500));
    STEP_UNTIL(rig_logged("has reached its limit"));
    CHECK(rig.row_count < 500);
    STEP_UNTIL(sleet_job_checkpoint(rig.job, &test_error) == SLEET_OK && rig.row_count >= 1500);
    check_rows_count_up(0, 1500);
}

static void limit_file_size(rlim_t bytes) {
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_FSIZE, &limit) == 0);
    limit.rlim_cur = bytes ? bytes : limit.rlim_max;
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
}

static void what_the_disk_refuses_is_not_acknowledged(void) {
    const sleet_mqtt_spout_config config = start_broker();
    subscribe(&config, scratch_path("state"));
    rig_free();
    broker_publish(&broker, "plant/p1/temp", numbered_readings(0, 1000));

    limit_file_size(20000);
    sleet_status status = rig_try_spout(&sleet_mqtt_spout_operator, &config, scratch_path("state"));
    if (status == SLEET_OK) status = rig_step_to_failure();
    limit_file_size(0);
    CHECK_STATUS(status, SLEET_ERR_IO);
    CHECK_CONTAINS(test_error.message, ".journal: File too large");

    /* The part of the refused batch that did reach the disk comes twice. None may be missing. */
    subscribe(&config, scratch_path("state"));
    STEP_UNTIL(rig.row_count >= 1000 && strstr(rig.rows.data, "\"value\":999"));
    long next = 0;
    for (const char *row = rig.rows.data; (row = strstr(row, "\"value\":"));) {
        row += strlen("\"value\":");
        const long value = strtol(row, NULL, 10);
        CHECK(value <= next);
        next += value == next;
    }
    CHECK_INT(next, 1000);
}

static void an_outage_is_not_silence_but_a_quiet_topic_is(void) {
    const sleet_mqtt_spout_config near = start_broker();
    test_broker other = broker_prepare(NULL);
    broker_start(&other);
    sleet_mqtt_spout_config far = near;
    far.url = other.url;
    const sleet_duration idle_after = SLEET_MILLIS(700);
    const sleet_topology topology = {
        .name = "two brokers",
        .components = SLEET_COMPONENTS(
            {.name = "near",
             .type = &sleet_mqtt_spout_operator,
             .config = &near,
             .idle_after = idle_after},
            {.name = "far",
             .type = &sleet_mqtt_spout_operator,
             .config = &far,
             .idle_after = idle_after},
            {.name = "join",
             .inputs = SLEET_INPUTS({.from = "near"}, {.from = "far"}),
             SLEET_TIME_JOIN(.key = device)},
            {.name = "rows", .type = &rig_rows_operator, .inputs = SLEET_INPUTS({.from = "join"})}),
    };
    const sleet_options options = {.state = scratch_path("state")};
    CHECK_OK(rig_try(&topology, &options));
    STEP_UNTIL(rig_logged("subscribed to") == 2);
    rig_free();
    broker_publish(&broker, "plant/p1/temp", numbered_readings(0, 100));
    broker_publish(&other, "plant/p1/temp", numbered_readings(0, 100));
    broker_stop(&other);

    CHECK_OK(rig_try(&topology, &options));
    rig_step_for(2 * idle_after);
    CHECK_INT(rig.row_count, 0);
    broker_start(&other);
    STEP_UNTIL(rig.row_count == 100); /* the last row leaves once both are idle */
    CHECK_INT(rig_count("join", "used"), 200);
    CHECK(!strstr(rig.rows.data, "null"));
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(json_payloads_and_topic_levels_become_fields),
        TEST(msgpack_comes_through_a_shared_subscription_named_in_the_url),
        TEST(bare_numbers_keep_their_arrival_time_in_a_replay),
        TEST(a_bare_payload_is_read_like_a_cell),
        TEST(what_an_old_subscription_delivers_is_set_aside),
        TEST(whatever_the_broker_matches_is_read),
        TEST(a_subscriptions_prefix_is_no_level),
        TEST(two_components_cannot_share_a_client_id),
        TEST(unusable_messages_are_set_aside_and_intake_goes_on),
        TEST(retained_messages_can_be_skipped),
        TEST(it_starts_before_the_broker_and_subscribes_again_after_it),
        TEST(a_session_that_the_broker_has_lost_is_counted_for_good),
        TEST(a_stop_in_mid_flow_neither_loses_nor_repeats),
        TEST(a_full_journal_leaves_the_rest_at_the_broker),
        TEST(what_the_disk_refuses_is_not_acknowledged),
        TEST(an_outage_is_not_silence_but_a_quiet_topic_is),
    };
    return RUN_SUITE("mqtt_spout", cases, argc, argv);
}
