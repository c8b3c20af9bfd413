/* The spout on a topic that is written in transactions, which only scripted_broker.py has. */
#include "mock.h"

static process *broker;
static sleet_kafka_spout_config config;

static void start_spout(void) {
    CHECK_OK(rig_try_spout(&sleet_kafka_spout_operator, &config, NULL));
}

static void start_with_log(const char *script) {
    const int port = free_port();
    const char *program = SOURCE_DIR "/tests/operators/connectors/kafka/scripted_broker.py";
    broker = process_start(&(process_config){
        .argv = ARGS("/usr/bin/python3", program, scratch_printf("%d", port)), .input_pipe = true});
    process_write(broker, script);
    WAIT_UNTIL(port_listens(port), PATIENCE);
    config = mock_spout(&(mock){.url = scratch_printf("kafka://127.0.0.1:%d/t", port)});
    config.partition_idle_after = SLEET_MILLIS(100);
    start_spout();
}

/* Each value is its record's offset. */
static void await_rows(size_t count, int last_offset) {
    const char *last = scratch_printf("\"value\":%d}\n", last_offset);
    STEP_UNTIL(strstr(rig.rows.data, last));
    CHECK_INT(rig.row_count, count);
    CHECK_INT(rig_count("in", "read"), count);
}

/* A spout that asks for the same markers over and over gets hundreds of answers in this time. */
static void check_comes_to_rest(size_t fetches_most) {
    rig_step_for(SLEET_MILLIS(300));
    STEP_UNTIL(rig_gauge("in", "lag_messages") == 0);
    CHECK(count_lines(process_out(broker)) <= fetches_most);
}

static void markers_at_the_end_are_passed(void) {
    start_with_log("write 1 1 5\nwrite 2 1 5\ncommit 1\ncommit 2\n");
    await_rows(10, 9);
    check_comes_to_rest(3);
    process_write(broker, "write 1 1 1\ncommit 1\n");
    await_rows(11, 12);
}

static void aborted_transactions_are_skipped(void) {
    start_with_log("write 1 1 10\ncommit 1\n");
    await_rows(10, 9);
    for (int i = 0; i < 10; i++) process_write(broker, "write 1 10 100\nabort 1\n");
    process_write(broker, "write 1 1 10\ncommit 1\n");
    await_rows(20, 11 + 10 * 1001 + 9);

    start_spout(); /* now each fetch holds several of them */
    await_rows(20, 11 + 10 * 1001 + 9);
    check_comes_to_rest(40);
}

static void an_abort_that_is_longer_than_a_fetch_is_skipped(void) {
    start_with_log("write 1 100 200\nabort 1\nwrite 1 1 10\ncommit 1\nwrite 1 1 5\nabort 1\n");
    await_rows(10, 20010);
    check_comes_to_rest(10);
}

static void an_open_transaction_holds_back_what_follows_it(void) {
    start_with_log("write 1 1 2\ncommit 1\nwrite 2 1 3\nwrite 1 1 4\ncommit 1\n");
    await_rows(2, 1);
    check_comes_to_rest(3);
    CHECK_INT(rig.row_count, 2);
    process_write(broker, "abort 2\n");
    await_rows(6, 9);
}

static void a_gap_that_compaction_left_is_no_loss(void) {
    start_with_log("write 1 1 2\nskip 1000\nwrite 1 1 2\ncommit 1\n");
    await_rows(4, 1003);
    CHECK_INT(rig_count("in", "expired"), 0);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(markers_at_the_end_are_passed),
        TEST(aborted_transactions_are_skipped),
        TEST(an_abort_that_is_longer_than_a_fetch_is_skipped),
        TEST(an_open_transaction_holds_back_what_follows_it),
        TEST(a_gap_that_compaction_left_is_no_loss),
    };
    return RUN_SUITE("kafka_transactions", cases, argc, argv);
}
