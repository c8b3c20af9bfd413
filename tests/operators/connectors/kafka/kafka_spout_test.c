/* What the spout emits: its tuples, its rejects and its watermark. */
#include "mock.h"

#include <time.h>

#define QUIET SLEET_MILLIS(200)

static sleet_time watermark;
static size_t rows_of_task[8];
static sleet_time newest;

static sleet_status note_watermark(sleet_context *ctx, sleet_time given) {
    (void)ctx;
    watermark = given;
    return SLEET_OK;
}

static sleet_status note_tuple(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx;
    sleet_time time;
    SLEET_TRY(sleet_get_time(&in->values[0], &time));
    if (time > newest) newest = time;
    rows_of_task[in->origin->source_task]++;
    return SLEET_OK;
}

static void start(const sleet_kafka_spout_config *config, int tasks) {
    static const sleet_operator watcher = {
        .name = "watcher", .process = note_tuple, .watermark = note_watermark};
    watermark = SLEET_TIME_MIN;
    newest = 0;
    memset(rows_of_task, 0, sizeof rows_of_task);
    const sleet_topology topology = {
        .name = "rig",
        .components = SLEET_COMPONENTS(
            {.name = "in",
             .type = &sleet_kafka_spout_operator,
             .config = config,
             .parallelism = tasks},
            {.name = "rows", .type = &rig_rows_operator, .inputs = SLEET_INPUTS({.from = "in"})},
            {.name = "watcher", .type = &watcher, .inputs = SLEET_INPUTS({.from = "in"})}),
    };
    CHECK_OK(rig_try(&topology, NULL));
}

static void start_alone(const sleet_kafka_spout_config *config) {
    CHECK_OK(rig_try_spout(&sleet_kafka_spout_operator, config, NULL));
}

static void partitions_are_divided_among_the_tasks(void) {
    const mock *kafka = mock_start(4);
    for (int i = 0; i < 4; i++) mock_send_readings(kafka, i, 1, 1 << i);
    const sleet_kafka_spout_config config = mock_spout(kafka);
    start(&config, 2);
    STEP_UNTIL(rig.row_count == 15);
    rig_step_for(QUIET);
    CHECK_INT(rows_of_task[0], 1 + 4);
    CHECK_INT(rows_of_task[1], 2 + 8);
    CHECK_INT(rig_gauge("in", "partitions"), 4);
}

static void each_partition_has_its_own_watermark(void) {
    const mock *kafka = mock_start(2);
    mock_send_readings(kafka, 0, 100, 101);
    mock_send_readings(kafka, 1, 10, 11);
    sleet_kafka_spout_config config = mock_spout(kafka);
    config.lateness = SLEET_SECONDS(2);
    config.partition_idle_after = SLEET_FOREVER;
    start(&config, 1);
    STEP_UNTIL(rig.row_count == 4 && watermark == SLEET_SECONDS(9));

    mock_send_readings(kafka, 1, 50, 50);
    STEP_UNTIL(rig.row_count == 5 && watermark == SLEET_SECONDS(48));
    CHECK(!strstr(rig.rows.data, "late"));
    mock_send_readings(kafka, 0, 60, 60);
    STEP_UNTIL(rig.row_count == 6);
    CHECK_CONTAINS(rig.rows.data, "\"value\":60} late");
}

static void empty_and_quiet_partitions_do_not_stall_the_job(void) {
    const mock *kafka = mock_start(3);
    mock_send_readings(kafka, 0, 100, 100);
    mock_send_readings(kafka, 1, 10, 10);
    sleet_kafka_spout_config config = mock_spout(kafka);
    config.partition_idle_after = QUIET;
    for (int tasks = 1; tasks <= 4; tasks += 3) { /* the fourth has no partition */
        start(&config, tasks);
        STEP_UNTIL(rig.row_count == 2 && watermark == SLEET_SECONDS(100));
    }
}

static void a_partition_that_cannot_be_fetched_is_not_made_late(void) {
    const mock *kafka = mock_start(2);
    mock_send_readings(kafka, 0, 100, 100);
    mock_send_readings(kafka, 1, 10, 12);
    sleet_kafka_spout_config config = mock_spout(kafka);
    config.partition_idle_after = QUIET;
    for (int tasks = 1; tasks <= 2; tasks++) {
        mock_set_down(kafka, 2);
        start(&config, tasks);
        STEP_UNTIL(rig.row_count == 1);
        rig_step_for(4 * QUIET);
        CHECK_INT(watermark, SLEET_TIME_MIN);
        mock_set_up(kafka, 2);
        STEP_UNTIL(rig.row_count == 4 && watermark == SLEET_SECONDS(100));
        CHECK(!strstr(rig.rows.data, "late"));
    }
}

static void a_pause_of_the_job_is_not_silence(void) {
    const mock *kafka = mock_start(2);
    mock_send_readings(kafka, 0, 100, 100);
    mock_send_readings(kafka, 1, 10, 10);
    sleet_kafka_spout_config config = mock_spout(kafka);
    config.partition_idle_after = SLEET_SECONDS(2);
    start(&config, 1);
    STEP_UNTIL(rig.row_count == 2);

    /* Word that partition 1 is at its end now waits in its queue, and no newer word follows. */
    sleep_for(config.partition_idle_after + QUIET);
    mock_set_down(kafka, 2);
    rig_step_for(QUIET);
    CHECK_INT(watermark, SLEET_SECONDS(10));
}

/* The mock answers each fetch with one batch, so partition 0 takes six fetches and 1 takes one. */
static void a_backlog_is_read_in_order_of_time(void) {
    const mock *kafka = mock_start(2);
    for (int first = 0; first < 600; first += 100) mock_send_readings(kafka, 0, first, first + 99);
    mock_send_readings(kafka, 1, 1000, 1999);
    const sleet_kafka_spout_config config = mock_spout(kafka);
    start(&config, 1);
    STEP_UNTIL(rig.row_count == 1600);
    CHECK_CONTAINS(strstr(rig.rows.data, "\"value\":599}"), "\"value\":1300}");
    CHECK_INT(rig_gauge("in", "lag_messages"), 0);
}

/* Each question then races with a fetch that is under way, whose answer is dropped. */
static void tiny_batches_come_once_and_in_order(void) {
    enum { COUNT = 1000 };
    const mock *kafka = mock_start(1);
    const sleet_kafka_sink_config sink = {.url = kafka->url,
                                          .settings = SLEET_FIELDS("batch.num.messages=1")};
    CHECK_OK(rig_try_sink(&sleet_kafka_sink_operator, &sink));
    char *expected = scratch_alloc((size_t)COUNT * 16), *end = expected;
    for (int n = 0; n < COUNT; n++) {
        rig_push(sleet_text("p1"), sleet_i64(n));
        end += sprintf(end, "{\"value\":%d}\n", n);
    }
    CHECK_OK(sleet_job_finish(rig.job, &test_error));
    start_alone(&(sleet_kafka_spout_config){.url = kafka->url, .fields = SLEET_FIELDS("value")});
    STEP_UNTIL(rig.row_count >= COUNT);
    CHECK_TEXT(rig.rows.data, expected);
}

static void a_time_in_1970_takes_the_messages_timestamp(void) {
    const mock *kafka = mock_start(1);
    mock_send(kafka, "t", 0, "{\"ts\":3,\"value\":1}\n{\"ts\":\"2200-01-01\",\"value\":2}\n");
    start_alone(&(sleet_kafka_spout_config){
        .url = kafka->url, .fields = SLEET_FIELDS("ts", "value"), .time = "ts"});
    STEP_UNTIL(rig.row_count == 2);
    CHECK_INT(rig_count("in", "restamped"), 1);
    CHECK(!strstr(rig.rows.data, "1970-"));
    CHECK_CONTAINS(rig.rows.data, "2200-01-01");
}

static void every_message_is_accounted_for(void) {
    const mock *kafka = mock_start(1);
    mock_send(kafka, "t", 0,
              "{\"ts\":1,\"value\":1}\n"
              "{\"ts\":\n"
              "tombstone|\n"
              "{\"value\":3}\n"
              "{\"ts\":4,\"value\":4,\"note\":\"this is longer than the sixty bytes allowed\"}\n"
              "[{\"ts\":5,\"value\":5},{\"ts\":6,\"value\":6}]\n");
    sleet_kafka_spout_config config = mock_spout(kafka);
    config.payload_bytes_max = 60;
    start_alone(&config);
    STEP_UNTIL(rig.row_count == 3 && rig.reject_count == 4);
    CHECK_INT(rig_count("in", "read"), 7);
    CHECK_INT(rig_count("in", "malformed"), 4);
    for (int offset = 1; offset <= 4; offset++)
        CHECK_CONTAINS(rig.rejects.data, scratch_printf("\"source\":\"t[0]@%d\"", offset));
    CHECK_CONTAINS(rig.rejects.data, "null payload");
    CHECK_CONTAINS(rig.rejects.data, "past payload_bytes_max");
}

static void the_key_and_the_timestamp_can_be_fields(void) {
    const mock *kafka = mock_start(1);
    const sleet_time before = (time(NULL) - 1) * SLEET_SECONDS(1);
    mock_send(kafka, "t", 0, "007|21.5\n22\n");
    const sleet_kafka_spout_config config = {
        .url = kafka->url,
        .fields = SLEET_FIELDS("ts", "device", "value"),
        .text = SLEET_FIELDS("device"),
        .time = "ts",
        .message_key = "device",
        .arrival_time = true,
    };
    start(&config, 1);
    STEP_UNTIL(rig.row_count == 2);
    CHECK_CONTAINS(rig.rows.data, "\"device\":\"007\",\"value\":21.5}");
    CHECK_CONTAINS(rig.rows.data, "\"device\":null,\"value\":22}");
    CHECK(newest >= before);
    CHECK_CONTAINS(mock_read(kafka, "t", "%T\n"),
                   scratch_printf("%lld\n", (long long)(newest / SLEET_MILLIS(1))));
}

static void an_outage_loses_and_repeats_nothing(void) {
    const mock *kafka = mock_start(2);
    mock_send_readings(kafka, 0, 1, 3);
    mock_set_down(kafka, ALL_BROKERS);
    const sleet_kafka_spout_config config = mock_spout(kafka);
    start(&config, 1);
    STEP_UNTIL(rig_logged("waiting for the topic \"t\"") == 1);
    mock_set_up(kafka, ALL_BROKERS);
    STEP_UNTIL(rig.row_count == 3 && rig_gauge("in", "broker_down") == 0);

    mock_set_down(kafka, ALL_BROKERS);
    STEP_UNTIL(rig_gauge("in", "broker_down") == 1);
    mock_set_up(kafka, ALL_BROKERS);
    mock_send_readings(kafka, 0, 4, 5);
    STEP_UNTIL(strstr(rig.rows.data, "\"value\":5") && rig_gauge("in", "broker_down") == 0);
    CHECK_INT(rig.row_count, 5);
}

static void a_partition_is_followed_to_its_new_leader(void) {
    const mock *kafka = mock_start(1);
    mock_send_readings(kafka, 0, 1, 3);
    const sleet_kafka_spout_config config = mock_spout(kafka);
    start_alone(&config);
    STEP_UNTIL(rig.row_count == 3);
    CHECK_INT(rd_kafka_mock_partition_set_leader(kafka->cluster, "t", 0, 2), 0);
    mock_send_readings(kafka, 0, 4, 5);
    STEP_UNTIL(strstr(rig.rows.data, "\"value\":5"));
    CHECK_INT(rig.row_count, 5);
}

/* The mock cannot grow a topic. A second cluster with the same messages and more partitions takes
 * the place of the first, while the job runs. */
static void partitions_that_are_added_later_are_picked_up(void) {
    const mock *small = mock_start(1), *grown = mock_start(3);
    mock_send_readings(small, 0, 1, 2);
    for (int i = 0; i < 3; i++) mock_send_readings(grown, i, 10 * i + 1, 10 * i + 3);
    mock_set_down(grown, ALL_BROKERS);
    sleet_kafka_spout_config config = mock_spout(small);
    config.url = scratch_printf("kafka://%s,%s/t", small->brokers, grown->brokers);
    start(&config, 2);
    STEP_UNTIL(rig.row_count == 2 && rig_gauge("in", "partitions") == 1);

    mock_set_down(small, ALL_BROKERS);
    mock_set_up(grown, ALL_BROKERS);
    STEP_UNTIL(rig.row_count == 9);
    CHECK_INT(rig_gauge("in", "partitions"), 3);
    CHECK_INT(rows_of_task[0], 6);
    CHECK_INT(rows_of_task[1], 3);
}

static void a_topic_or_a_permission_that_is_not_there_yet_is_waited_for(void) {
    const mock *kafka = mock_start(1);
    mock_send_readings(kafka, 0, 1, 3);
    const sleet_kafka_spout_config config = mock_spout(kafka);
    for (size_t i = 0; i < ABSENCE_COUNT; i++) {
        rd_kafka_mock_topic_set_error(kafka->cluster, "t", absences[i].error);
        start_alone(&config);
        STEP_UNTIL(rig_logged(scratch_printf("waiting for the topic \"t\" at %s: %s",
                                             kafka->brokers, absences[i].cause)));
        CHECK_INT(rig_gauge("in", "broker_down"), 1);
        rd_kafka_mock_topic_set_error(kafka->cluster, "t", RD_KAFKA_RESP_ERR_NO_ERROR);
        STEP_UNTIL(rig.row_count == 3 && rig_gauge("in", "broker_down") == 0);
    }
}

static void brokers_that_come_back_without_the_topic_are_news(void) {
    const mock *kafka = mock_start(1);
    mock_set_down(kafka, ALL_BROKERS);
    rd_kafka_mock_topic_set_error(kafka->cluster, "t", absences[0].error);
    const sleet_kafka_spout_config config = mock_spout(kafka);
    start_alone(&config);
    STEP_UNTIL(rig_logged("waiting for the topic"));
    mock_set_up(kafka, ALL_BROKERS);
    WAIT_UNTIL((rig_step(), rig_logged(absences[0].cause)),
               SLEET_SECONDS(25)); /* no reminder yet */
}

static void a_name_that_no_topic_may_have_fails_the_job(void) {
    const mock *kafka = mock_start(1);
    const sleet_kafka_spout_config config = mock_spout(kafka);
    rd_kafka_mock_topic_set_error(kafka->cluster, "t", RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION);
    start_alone(&config);
    CHECK_STATUS(rig_step_to_failure(), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "no topic may have that name");
}

static void a_topic_that_is_denied_for_a_while_is_waited_for(void) {
    const mock *kafka = mock_start(1);
    mock_send_readings(kafka, 0, 1, 1);
    const sleet_kafka_spout_config config = mock_spout(kafka);
    start_alone(&config);
    STEP_UNTIL(rig.row_count == 1);
    rd_kafka_mock_topic_set_error(kafka->cluster, "t", RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
    STEP_UNTIL(rig_logged("there is no such topic") == 1);
    rd_kafka_mock_topic_set_error(kafka->cluster, "t", RD_KAFKA_RESP_ERR_NO_ERROR);
    mock_send_readings(kafka, 0, 2, 2);
    STEP_UNTIL(strstr(rig.rows.data, "\"value\":2"));
    CHECK_INT(rig.row_count, 2);
}

static void a_fetch_that_is_refused_is_tried_again(void) {
    const mock *kafka = mock_start(1);
    mock_send_readings(kafka, 0, 1, 3);
    const sleet_kafka_spout_config config = mock_spout(kafka);
    const rd_kafka_resp_err_t errors[] = {RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED,
                                          RD_KAFKA_RESP_ERR_UNKNOWN};
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) {
        rig_free();
        rd_kafka_mock_push_request_errors(kafka->cluster, FETCH_REQUEST, 1, errors[i]);
        start_alone(&config);
        STEP_UNTIL(rig.row_count == 3 && rig_logged("is back"));
        CHECK_INT(rig_logged(scratch_printf("%s: %s", kafka->brokers, rd_kafka_err2str(errors[i]))),
                  1);
    }
}

/* Had librdkafka fetched ahead, it would hold the later batches when the brokers go. */
static void a_job_that_is_held_up_fetches_no_further(void) {
    enum { BATCHES = 6, BATCH = 1000 };
    const mock *kafka = mock_start(1);
    for (int i = 0; i < BATCHES; i++) mock_send_readings(kafka, 0, i * BATCH + 1, (i + 1) * BATCH);
    const sleet_kafka_spout_config config = mock_spout(kafka);
    start_alone(&config);
    rig_pause_rows(true);
    STEP_UNTIL(rig_count("in", "read") > 0);
    rig_step_for(2 * QUIET);
    CHECK_INT(rig_gauge("in", "lag_messages") + (double)rig_count("in", "read"), BATCHES * BATCH);
    mock_set_down(kafka, ALL_BROKERS);
    rig_pause_rows(false);
    rig_step_for(2 * QUIET);
    CHECK(rig.row_count <= (size_t)2 * BATCH);
    mock_set_up(kafka, ALL_BROKERS);
    STEP_UNTIL(rig.row_count == (size_t)BATCHES * BATCH);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(partitions_are_divided_among_the_tasks),
        TEST(each_partition_has_its_own_watermark),
        TEST(empty_and_quiet_partitions_do_not_stall_the_job),
        TEST(a_partition_that_cannot_be_fetched_is_not_made_late),
        TEST(a_pause_of_the_job_is_not_silence),
        TEST(a_backlog_is_read_in_order_of_time),
        TEST(tiny_batches_come_once_and_in_order),
        TEST(a_time_in_1970_takes_the_messages_timestamp),
        TEST(every_message_is_accounted_for),
        TEST(the_key_and_the_timestamp_can_be_fields),
        TEST(an_outage_loses_and_repeats_nothing),
        TEST(a_partition_is_followed_to_its_new_leader),
        TEST(partitions_that_are_added_later_are_picked_up),
        TEST(a_topic_or_a_permission_that_is_not_there_yet_is_waited_for),
        TEST(brokers_that_come_back_without_the_topic_are_news),
        TEST(a_name_that_no_topic_may_have_fails_the_job),
        TEST(a_topic_that_is_denied_for_a_while_is_waited_for),
        TEST(a_fetch_that_is_refused_is_tried_again),
        TEST(a_job_that_is_held_up_fetches_no_further),
    };
    return RUN_SUITE("kafka_spout", cases, argc, argv);
}
