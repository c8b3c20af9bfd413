/* The spout's offsets: in checkpoints, at the consumer group, and when the brokers lack them. */
#include "mock.h"

/* Starts a run, after a crash of any run before it. */
static sleet_status try_run(sleet_kafka_spout_config config, int tasks) {
    config.settings = SLEET_FIELDS("group.id=plant");
    const sleet_topology topology = {
        .name = "rig",
        .components = SLEET_COMPONENTS(
            {.name = "in",
             .type = &sleet_kafka_spout_operator,
             .config = &config,
             .parallelism = tasks},
            {.name = "rows", .type = &rig_rows_operator, .inputs = SLEET_INPUTS({.from = "in"})}),
    };
    return rig_try(&topology, &(sleet_options){.state = scratch_path("state"),
                                               .checkpoint_every = SLEET_HOURS(1)});
}

static void read_and_checkpoint(const mock *kafka, size_t rows) {
    CHECK_OK(try_run(mock_spout(kafka), 1));
    STEP_UNTIL(rig.row_count == rows);
    CHECK_OK(sleet_job_checkpoint(rig.job, &test_error));
}

static void offsets_follow_their_partitions_to_any_number_of_tasks(void) {
    enum { PARTITIONS = 5 };
    const mock *kafka = mock_start(PARTITIONS);
    static const int task_counts[] = {1, 3, 8, 2};
    for (int run = 0; run < 4; run++) {
        for (int i = 0; i < PARTITIONS; i++)
            mock_send_readings(kafka, i, 10 * run + i, 10 * run + i);
        CHECK_OK(try_run(mock_spout(kafka), task_counts[run]));
        for (int i = 0; i < PARTITIONS; i++) {
            const char *row = scratch_printf("\"value\":%d}\n", 10 * run + i);
            STEP_UNTIL(strstr(rig.rows.data, row));
        }
        CHECK_OK(sleet_job_checkpoint(rig.job, &test_error));
        CHECK_INT(rig.row_count, PARTITIONS);
        CHECK_INT(rig_count("in", "read"), (run + 1) * PARTITIONS);
    }
}

static void a_crash_goes_back_to_the_checkpoint_and_its_watermark(void) {
    const mock *kafka = mock_start(1);
    mock_send_readings(kafka, 0, 10, 12);
    read_and_checkpoint(kafka, 3);
    mock_send(kafka, "t", 0, "{\"ts\":5,\"value\":5}\n{\"ts\":13,\"value\":13}\n");
    STEP_UNTIL(rig.row_count == 5);

    CHECK_OK(try_run(mock_spout(kafka), 1));
    STEP_UNTIL(strstr(rig.rows.data, "\"value\":13}"));
    CHECK_INT(rig.row_count, 2);
    CHECK_CONTAINS(rig.rows.data, "\"value\":5} late");
}

static void the_group_gets_the_offsets_of_complete_checkpoints_only(void) {
    const mock *kafka = mock_start(2);
    mock_send_readings(kafka, 0, 1, 3);
    mock_send_readings(kafka, 1, 1, 5);
    CHECK_OK(try_run(mock_spout(kafka), 2));
    STEP_UNTIL(rig.row_count == 8);
    CHECK_INT(mock_committed(kafka, "plant", 0), -1);
    CHECK_OK(sleet_job_checkpoint(rig.job, &test_error));
    STEP_UNTIL(mock_committed(kafka, "plant", 0) == 3 && mock_committed(kafka, "plant", 1) == 5);

    mock_send_readings(kafka, 0, 4, 7);
    STEP_UNTIL(rig.row_count == 12);
    rig_free();
    CHECK_INT(mock_committed(kafka, "plant", 0), 3);

    CHECK_OK(try_run(mock_spout(kafka), 1));
    STEP_UNTIL(rig.row_count == 4);
    CHECK_OK(sleet_job_stop(rig.job, &test_error));
    STEP_UNTIL(mock_committed(kafka, "plant", 0) == 7);
}

static void a_commit_that_fails_is_counted_and_the_job_goes_on(void) {
    const mock *kafka = mock_start(1);
    mock_send_readings(kafka, 0, 1, 3);
    rd_kafka_mock_push_request_errors(kafka->cluster, COMMIT_REQUEST, 1,
                                      RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED);
    read_and_checkpoint(kafka, 3);
    STEP_UNTIL(rig_count("in", "commits_failed") == 1);
    CHECK_INT(rig_logged("cannot commit offsets to the group"), 1);
    CHECK_OK(sleet_job_checkpoint(rig.job, &test_error));
    STEP_UNTIL(mock_committed(kafka, "plant", 0) == 3);
}

static void a_job_stops_while_the_brokers_are_down(void) {
    const mock *kafka = mock_start(1);
    mock_send_readings(kafka, 0, 1, 3);
    CHECK_OK(try_run(mock_spout(kafka), 1));
    STEP_UNTIL(rig.row_count == 3);
    mock_set_down(kafka, ALL_BROKERS);
    CHECK_OK(sleet_job_stop(rig.job, &test_error));
    rig_free();

    mock_set_up(kafka, ALL_BROKERS);
    CHECK_OK(try_run(mock_spout(kafka), 1));
    STEP_UNTIL(mock_committed(kafka, "plant", 0) == 3);
    CHECK_INT(rig.row_count, 0);
}

static void expired_offsets_are_an_error_unless_they_may_be_skipped(void) {
    const mock *kafka = mock_start(2);
    mock_send_readings(kafka, 1, 1, 3);
    read_and_checkpoint(kafka, 3);
    rig_free();
    mock_send_readings(kafka, 1, 4, 10);
    mock_overflow(kafka, 1);
    mock_send_readings(kafka, 1, 11, 11);
    const int64_t kept = (int64_t)count_lines(mock_read(kafka, "t", "\n")), oldest = 18 - kept;
    CHECK(oldest >= 10);

    sleet_kafka_spout_config config = mock_spout(kafka);
    CHECK_OK(try_run(config, 1));
    CHECK_STATUS(rig_step_to_failure(), SLEET_ERR_STATE);
    const char *loss =
        scratch_printf("topic \"t\", partition 1: offsets 3 to %d expired unread", (int)oldest - 1);
    CHECK_CONTAINS(test_error.message, loss);
    CHECK_INT(rig.row_count, 0);

    config.skip_expired = true;
    CHECK_OK(try_run(config, 1));
    STEP_UNTIL(rig.row_count == 1);
    CHECK_INT(rig_logged(loss), 1);
    CHECK_INT(rig_count("in", "expired"), oldest - 3);
    CHECK_INT(rig_count("in", "read") + rig_count("in", "expired"), 18);
}

/* Fills a partition past what the mock retains, ends it with a reading, and returns how many of its
 * 11 messages have expired. The topic's other partitions have `others` messages. */
static int64_t let_messages_expire(const mock *kafka, int partition, int64_t others) {
    mock_send_readings(kafka, partition, 1, 3);
    mock_overflow(kafka, partition);
    mock_send_readings(kafka, partition, 11, 11);
    const int64_t expired = 11 + others - (int64_t)count_lines(mock_read(kafka, "t", "\n"));
    CHECK(expired >= 3);
    return expired;
}

/* The mock cannot grow a topic, so a wider one takes its place. The task that gets the new
 * partition has had none before. */
static void what_a_new_partition_has_lost_is_counted(void) {
    const mock *old = mock_start(1), *grown = mock_start(2);
    mock_send_readings(old, 0, 1, 2);
    mock_send_readings(grown, 0, 1, 2);
    const int64_t expired = let_messages_expire(grown, 1, 2);
    read_and_checkpoint(old, 2);

    CHECK_OK(try_run(mock_spout(grown), 2));
    STEP_UNTIL(rig.row_count == 1);
    CHECK_INT(rig_logged(scratch_printf("partition 1: offsets 0 to %d expired", (int)expired - 1)),
              1);
    CHECK_OK(sleet_job_checkpoint(rig.job, &test_error));

    CHECK_OK(try_run(mock_spout(grown), 1));
    STEP_UNTIL(rig_gauge("in", "partitions") == 2);
    CHECK_INT(rig_count("in", "expired"), expired);
    CHECK_INT(rig_count("in", "read") + rig_count("in", "expired"), 13);
}

static void what_expired_before_the_job_began_is_no_loss(void) {
    const mock *kafka = mock_start(1);
    let_messages_expire(kafka, 0, 0);
    read_and_checkpoint(kafka, 1);
    CHECK_INT(rig_count("in", "expired"), 0);
}

static void a_topic_that_was_made_anew_is_refused(void) {
    const mock *old = mock_start(2), *shorter = mock_start(2), *narrower = mock_start(1);
    mock_send_readings(old, 0, 1, 5);
    mock_send_readings(shorter, 0, 1, 2);
    read_and_checkpoint(old, 5);

    sleet_kafka_spout_config config = mock_spout(shorter);
    config.skip_expired = true;
    CHECK_OK(try_run(config, 1));
    CHECK_STATUS(rig_step_to_failure(), SLEET_ERR_STATE);
    CHECK_CONTAINS(test_error.message,
                   "partition 0: the job is at offset 5, but the partition ends at 2");

    CHECK_OK(try_run(mock_spout(narrower), 1));
    CHECK_STATUS(rig_step_to_failure(), SLEET_ERR_STATE);
    CHECK_CONTAINS(test_error.message, "partition 1 of the topic \"t\", which now has only 1");

    config.url = scratch_printf("kafka://%s/other", old->brokers);
    CHECK_STATUS(try_run(config, 1), SLEET_ERR_STATE);
    CHECK_CONTAINS(test_error.message, "topic");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(offsets_follow_their_partitions_to_any_number_of_tasks),
        TEST(a_crash_goes_back_to_the_checkpoint_and_its_watermark),
        TEST(the_group_gets_the_offsets_of_complete_checkpoints_only),
        TEST(a_commit_that_fails_is_counted_and_the_job_goes_on),
        TEST(a_job_stops_while_the_brokers_are_down),
        TEST(expired_offsets_are_an_error_unless_they_may_be_skipped),
        TEST(what_a_new_partition_has_lost_is_counted),
        TEST(what_expired_before_the_job_began_is_no_loss),
        TEST(a_topic_that_was_made_anew_is_refused),
    };
    return RUN_SUITE("kafka_offsets", cases, argc, argv);
}
