#include "mock.h"

static void open_sink(sleet_kafka_sink_config config) {
    CHECK_OK(rig_try_sink(&sleet_kafka_sink_operator, &config));
}

static void push_numbers(int first, int last) {
    for (int n = first; n <= last; n++) rig_push(sleet_text("p1"), sleet_i64(n));
}

static void check_holds_numbers(const mock *kafka, int last) {
    char *expected = scratch_alloc((size_t)last * 40), *end = expected;
    for (int n = 1; n <= last; n++) end += sprintf(end, "{\"device\":\"p1\",\"value\":%d}\n", n);
    CHECK_TEXT(mock_read(kafka, "t", "%s\n"), expected);
}

static void tuples_become_json_under_their_key(void) {
    const mock *kafka = mock_start(1);
    open_sink((sleet_kafka_sink_config){.url = kafka->url, .message_key = "device"});
    rig_push(sleet_text("007"), sleet_f64(1.5));
    rig_push(sleet_i64(7), sleet_null());
    rig_push(sleet_null(), sleet_i64(3));
    CHECK_OK(sleet_job_finish(rig.job, &test_error));
    CHECK_TEXT(mock_read(kafka, "t", "%K %k %s\n"), "3 007 {\"device\":\"007\",\"value\":1.5}\n"
                                                    "1 7 {\"device\":7,\"value\":null}\n"
                                                    "-1  {\"device\":null,\"value\":3}\n");
}

static void compressed_msgpack_comes_back_through_the_spout(void) {
    const mock *kafka = mock_start(1);
    open_sink((sleet_kafka_sink_config){
        .url = kafka->url, .msgpack = true, .settings = SLEET_FIELDS("compression.type=gzip")});
    push_numbers(1, 100);
    CHECK_OK(sleet_job_finish(rig.job, &test_error));
    const sleet_kafka_spout_config config = {.url = kafka->url,
                                             .fields = SLEET_FIELDS("device", "value"),
                                             .format = &sleet_msgpack_format};
    CHECK_OK(rig_try_spout(&sleet_kafka_spout_operator, &config, NULL));
    STEP_UNTIL(rig.row_count == 100);
    CHECK_CONTAINS(rig.rows.data, "{\"device\":\"p1\",\"value\":100}\n");
}

static void open_checkpointed(const mock *kafka, const char *setting, sleet_duration every) {
    const sleet_topology topology = {
        .name = "rig",
        .components = SLEET_COMPONENTS(
            {.name = "in", .fields = SLEET_FIELDS("device", "value"), SLEET_INLET(0)},
            {.name = "out",
             .inputs = SLEET_INPUTS({.from = "in"}),
             SLEET_KAFKA_SINK(.url = kafka->url, .settings = SLEET_FIELDS(setting))}),
    };
    CHECK_OK(rig_try(&topology,
                     &(sleet_options){.state = scratch_path("state"), .checkpoint_every = every}));
}

static void a_barrier_flushes_what_lingers(void) {
    const mock *kafka = mock_start(1);
    open_checkpointed(kafka, "linger.ms=900000", SLEET_HOURS(1));
    for (int last = 3; last <= 6; last += 3) {
        push_numbers(last - 2, last);
        STEP_UNTIL(rig_count("out", "received") == (uint64_t)last);
        check_holds_numbers(kafka, last - 3);
        CHECK_OK(sleet_job_checkpoint(rig.job, &test_error));
        check_holds_numbers(kafka, last);
    }
}

static void no_checkpoint_covers_what_is_undelivered(void) {
    const mock *kafka = mock_start(1);
    open_checkpointed(kafka, "linger.ms=5", SLEET_MILLIS(20));
    push_numbers(1, 2);
    CHECK_OK(sleet_job_checkpoint(rig.job, &test_error));
    mock_set_down(kafka, ALL_BROKERS);
    push_numbers(3, 4);
    rig_step_for(SLEET_MILLIS(300));
    rig_free();

    mock_set_up(kafka, ALL_BROKERS);
    open_checkpointed(kafka, "linger.ms=5", SLEET_MILLIS(20));
    CHECK_INT(sleet_inlet_position(rig_inlet()), 2);
}

static bool emitted, acked;

static sleet_status emit_one(sleet_context *ctx) {
    if (emitted) return SLEET_AGAIN;
    emitted = true;
    return sleet_emit_with(ctx, SLEET_VALUES(sleet_text("p1"), sleet_i64(1)),
                           &(sleet_emit_options){.message_id = 1});
}

static sleet_status note_ack(sleet_context *ctx, uint64_t message_id) {
    (void)ctx;
    acked = message_id == 1;
    return SLEET_OK;
}

static void a_tracked_tuple_is_acked_when_it_is_delivered(void) {
    static const sleet_operator source = {.name = "source", .next = emit_one, .ack = note_ack};
    const mock *kafka = mock_start(1);
    mock_set_down(kafka, ALL_BROKERS);
    const sleet_topology topology = {
        .name = "rig",
        .acked = true,
        .components = SLEET_COMPONENTS(
            {.name = "in", .type = &source, .fields = SLEET_FIELDS("device", "value")},
            {.name = "out",
             .inputs = SLEET_INPUTS({.from = "in"}),
             SLEET_KAFKA_SINK(.url = kafka->url)}),
    };
    CHECK_OK(rig_try(&topology, NULL));
    STEP_UNTIL(rig_count("out", "received") == 1);
    rig_step_for(SLEET_MILLIS(100));
    CHECK(!acked);
    mock_set_up(kafka, ALL_BROKERS);
    STEP_UNTIL(acked);
    check_holds_numbers(kafka, 1);
}

static void an_outage_pauses_input_at_the_limit_and_keeps_the_order(void) {
    const mock *kafka = mock_start(1);
    mock_set_down(kafka, ALL_BROKERS);
    open_sink((sleet_kafka_sink_config){
        .url = kafka->url, .settings = SLEET_FIELDS("queue.buffering.max.messages=10")});
    push_numbers(1, 100);
    STEP_UNTIL(rig_logged("waiting for the topic \"t\"") == 1);
    CHECK_INT(rig_gauge("out", "broker_down"), 1);
    CHECK_INT(rig_count("out", "received"), 11);

    rd_kafka_mock_push_request_errors(kafka->cluster, PRODUCE_REQUEST, 2,
                                      RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS,
                                      RD_KAFKA_RESP_ERR__TRANSPORT);
    mock_set_up(kafka, ALL_BROKERS);
    CHECK_OK(sleet_job_finish(rig.job, &test_error));
    check_holds_numbers(kafka, 100);
}

static void a_message_that_is_not_delivered_fails_the_job(void) {
    const mock *kafka = mock_start(1);
    rd_kafka_mock_push_request_errors(kafka->cluster, PRODUCE_REQUEST, 1,
                                      RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT);
    open_checkpointed(kafka, "linger.ms=5", SLEET_HOURS(1));
    push_numbers(1, 1);
    CHECK_STATUS(sleet_job_checkpoint(rig.job, &test_error), SLEET_ERR_IO);
    CHECK_CONTAINS(test_error.message, "cannot deliver to the topic \"t\"");
    CHECK_CONTAINS(test_error.message, "Message format on broker does not support");

    mock_set_down(kafka, ALL_BROKERS);
    open_checkpointed(kafka, "message.timeout.ms=100", SLEET_HOURS(1));
    CHECK_INT(sleet_inlet_position(rig_inlet()), 0);
    push_numbers(1, 1);
    CHECK_STATUS(rig_step_to_failure(), SLEET_ERR_IO);
    CHECK_CONTAINS(test_error.message, "timed out");
}

static void a_message_that_is_too_long_goes_to_failed(void) {
    const mock *kafka = mock_start(1);
    const char *limits[] = {"message.max.bytes=1000", "queue.buffering.max.kbytes=1"};
    for (int i = 0; i < 2; i++) {
        open_sink(
            (sleet_kafka_sink_config){.url = kafka->url, .settings = SLEET_FIELDS(limits[i])});
        rig_push(sleet_text("p1"), sleet_text(scratch_printf("%2000s", "")));
        push_numbers(i + 1, i + 1);
        CHECK_OK(sleet_job_finish(rig.job, &test_error));
        CHECK_INT(rig_count("out", "failed"), 1);
        CHECK_CONTAINS(rig.rejects.data,
                       scratch_printf("past %.*s", (int)strcspn(limits[i], "="), limits[i]));
    }
    check_holds_numbers(kafka, 2);
}

/* With these settings librdkafka gives the messages back at once, and not after 30 s. */
static void a_topic_or_a_permission_that_is_not_there_yet_is_waited_for(void) {
    const mock *kafka = mock_start(1);
    for (int i = 0; i < ABSENCE_COUNT; i++) {
        rd_kafka_mock_topic_set_error(kafka->cluster, "t", absences[i].error);
        open_sink((sleet_kafka_sink_config){
            .url = kafka->url, .settings = SLEET_FIELDS("topic.metadata.propagation.max.ms=0")});
        push_numbers(100 * i + 1, 100 * i + 50);
        STEP_UNTIL(rig_logged(absences[i].cause));
        push_numbers(100 * i + 51, 100 * i + 100);
        rig_step_for(SLEET_MILLIS(100));
        rd_kafka_mock_topic_set_error(kafka->cluster, "t", RD_KAFKA_RESP_ERR_NO_ERROR);
        CHECK_OK(sleet_job_finish(rig.job, &test_error));
        CHECK_INT(rig.reject_count, 0);
    }
    check_holds_numbers(kafka, 100 * ABSENCE_COUNT);
}

/* Sends the numbers from 1 to 3 as one batch, whose fate and that of later requests is given. */
static void send_batch(const mock *kafka, uint64_t refusals_max, size_t count,
                       const rd_kafka_resp_err_t answers[]) {
    rd_kafka_mock_push_request_errors_array(kafka->cluster, PRODUCE_REQUEST, count, answers);
    open_sink((sleet_kafka_sink_config){
        .url = kafka->url,
        .settings = SLEET_FIELDS("linger.ms=900000", "batch.num.messages=3"),
        .refusals_max = refusals_max});
    push_numbers(1, 3);
}

static void a_permission_to_write_is_waited_for(void) {
    const mock *kafka = mock_start(1);
    send_batch(kafka, 0, 1, (rd_kafka_resp_err_t[]){RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED});
    CHECK_OK(sleet_job_finish(rig.job, &test_error));
    CHECK_INT(rig_logged(scratch_printf("%s: Broker: Topic authorization failed", kafka->brokers)),
              1);
    check_holds_numbers(kafka, 3);
}

static void of_a_refused_batch_only_the_message_at_fault_fails(void) {
    const mock *kafka = mock_start(1);
    const rd_kafka_resp_err_t too_large = RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE;
    send_batch(kafka, 0, 4, (rd_kafka_resp_err_t[]){too_large, 0, 0, too_large});
    CHECK_OK(sleet_job_finish(rig.job, &test_error));
    check_holds_numbers(kafka, 2);
    CHECK_INT(rig.reject_count, 1);
    CHECK_CONTAINS(rig.rejects.data, "Message size too large");
}

static void brokers_that_refuse_every_message_stop_the_job(void) {
    const mock *kafka = mock_start(1);
    const rd_kafka_resp_err_t invalid = RD_KAFKA_RESP_ERR_INVALID_RECORD;
    send_batch(kafka, 2, 4, (rd_kafka_resp_err_t[]){invalid, invalid, invalid, invalid});
    CHECK_STATUS(sleet_job_finish(rig.job, &test_error), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "nearly every row is refused");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(tuples_become_json_under_their_key),
        TEST(compressed_msgpack_comes_back_through_the_spout),
        TEST(a_barrier_flushes_what_lingers),
        TEST(no_checkpoint_covers_what_is_undelivered),
        TEST(a_tracked_tuple_is_acked_when_it_is_delivered),
        TEST(an_outage_pauses_input_at_the_limit_and_keeps_the_order),
        TEST(a_message_that_is_not_delivered_fails_the_job),
        TEST(a_message_that_is_too_long_goes_to_failed),
        TEST(a_topic_or_a_permission_that_is_not_there_yet_is_waited_for),
        TEST(a_permission_to_write_is_waited_for),
        TEST(of_a_refused_batch_only_the_message_at_fault_fails),
        TEST(brokers_that_refuse_every_message_stop_the_job),
    };
    return RUN_SUITE("kafka_sink", cases, argc, argv);
}
