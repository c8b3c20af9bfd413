/* --replay: what a job set aside reaches the output once its flags are right. */
#include "live_job.h"

#include <string.h>

#define HEADER "device,ts,t\n"
#define ROW(device, second, value) #device ",2023-11-14T22:13:2" #second "Z," #value "\n"
#define PROMPT "--lateness 0s --clock device --max-wait 10ms "

static process *replay(const char *flags, const char *file) {
    return ingest(live_arguments(scratch_printf("%s --replay %s", flags, file)));
}

static void messages_are_read_under_the_new_flags(void) {
    start_broker();
    process *job = start_ingest(PROMPT "--out out.csv");
    const char *kept = scratch_printf("%s/rejects.jsonl", state_of(job));
    publish("a", 0, 1);
    broker_publish(&broker, "p/b\xc3\xa4", "{\"at\":1700000001,\"value\":2}\n");
    broker_publish(
        &broker, "p/c",
        "[{\"at\":1700000002,\"value\":3},{\"ts\":1700000003,\"at\":1700000003,\"value\":4},"
        "{\"at\":1700000004,\"value\":5}]\n");
    await_lines(kept, 3);
    await_lines("out.csv", 3);

    /* While the job runs, its file is its own. */
    const process *refused = replay("--time at --out out.csv", kept);
    CHECK_EXIT(refused, 1);
    CHECK_CONTAINS(process_err(refused), "out.csv");
    CHECK_EXIT(replay("--time at --out other.csv --strict", kept), 0);
    CHECK_TEXT(sorted_rows("other.csv"), "device,at,t\n" ROW(bä, 1, 2) ROW(c, 2, 3) ROW(c, 4, 5));

    publish("a", 5, 6);
    await_lines("out.csv", 4);
    stop(job, 0);
    CHECK_INT(occurrences(process_err(job), "subscribed to"), 1);
}

static void a_message_keeps_its_time_of_arrival(void) {
    start_broker();
    process *job = start_ingest("--out out.csv --rejects r.jsonl");
    broker_publish(&broker, "p/a", "21.5\n");
    await_lines("r.jsonl", 1);
    stop(job, NOTHING_USED);
    broker_stop(&broker);

    const char *before = contents("r.jsonl");
    CHECK_EXIT(replay("--out out.csv --rejects r.jsonl --strict", "r.jsonl"), 3);
    CHECK_EXIT(replay("--out out.csv --rejects r.jsonl --strict --arrival-time", "r.jsonl"), 0);
    CHECK_TEXT(contents("r.jsonl"), before);
    CHECK_CONTAINS(before, "\"arrived\":\"");
    const char *arrived = strstr(before, "\"arrived\":\"") + strlen("\"arrived\":\"");
    CHECK_TEXT(contents("out.csv"),
               scratch_printf(HEADER "a,%.*s,21.5\n", (int)strcspn(arrived, "\""), arrived));
}

static void a_binary_payload_is_kept_whole(void) {
    start_broker();
    process *job = start_ingest("--out out.csv --rejects r.jsonl");
    broker_publish(&broker, "p/a", "\x82\xa2ts\xce\x65\x53\xf1\x01\xa5value\x07\n");
    await_lines("r.jsonl", 1);
    stop(job, NOTHING_USED);
    CHECK_EXIT(replay("--out out.csv --format msgpack", "r.jsonl"), 0);
    CHECK_TEXT(contents("out.csv"), HEADER ROW(a, 1, 7));
}

static void a_message_that_was_cut_is_not_read(void) {
    start_broker();
    process *job =
        start_ingest("--out out.csv --rejects r.jsonl --arrival-time --max-record-bytes 4");
    broker_publish(&broker, "p/a", "123456\n");
    await_lines("r.jsonl", 1);
    stop(job, NOTHING_USED);
    job = replay("--out out.csv --arrival-time --strict", "r.jsonl");
    CHECK_EXIT(job, 3);
    CHECK_CONTAINS(process_err(job), "r.jsonl:1 cannot be replayed: only its beginning was kept");
    CHECK_TEXT(contents("out.csv"), HEADER);
}

static void the_job_keeps_the_rows_that_were_replayed_while_it_was_stopped(void) {
    start_broker();
    const char *flags = PROMPT "--out out.csv --state real";
    process *job = start_ingest(flags);
    publish("a", 5, 1);
    publish("a", 2, 2);
    await_lines("real/rejects.jsonl", 1);
    await_lines("out.csv", 2);
    stop(job, 0);
    CHECK_CONTAINS(contents("real/rejects.jsonl"), "\"reason\":\"late\"");

    CHECK_EXIT(replay(scratch_printf("%s --strict", flags), "real/rejects.jsonl"), 0);
    job = start_ingest(flags);
    publish("a", 6, 3);
    WAIT_UNTIL(strstr(text_of("out.csv"), ROW(a, 6, 3)), WAIT_MAX);
    stop(job, 0);
    CHECK_TEXT(contents("out.csv"), HEADER ROW(a, 5, 1) ROW(a, 2, 2) ROW(a, 6, 3));
}

static void a_tuple_goes_to_the_bolt_that_set_it_aside_alone(void) {
    start_broker();
    process *job = start_plant("LIMIT=10");
    const char *kept = scratch_printf("%s/rejects.jsonl", state_of(job));
    publish("a", 0, 50);
    await_lines(kept, 1);
    stop(job, 3);
    CHECK_TEXT(contents("good.jsonl"), "");

    CHECK_EXIT(replay_plant("LIMIT=10", kept), 3);
    CHECK_EXIT(replay_plant("LIMIT=100", kept), 0);
    CHECK_INT(occurrences(contents("all.jsonl"), "\n"), 1);
    CHECK_TEXT(contents("good.jsonl"), contents("all.jsonl"));

    job = replay_plant("TOTAL=1", kept);
    CHECK_EXIT(job, 3);
    CHECK_CONTAINS(process_err(job), "total: set aside as failed: check: its results depend on");
}

static void lines_of_files_are_read_again(void) {
    scratch_file("in.csv", "value;ts;device\n1;2023-11-14 22:13:20;a\n2,5;14.11.3023 22:13:21;a\n");
    scratch_file("in.jsonl", "{\"device\":\"b\",\"ts\":1700000002,\"value\":3,,}\n");
    const char *series = "--series t=in.csv --series u=in.jsonl --out out.csv --strict";
    CHECK_EXIT(ingest(scratch_printf("%s --rejects r.jsonl", series)), 3);

    /* A user may mend the text. */
    char *text = (char *)contents("r.jsonl");
    CHECK(strstr(text, "2,5;14.11.3023") && strstr(text, ":3,,}"));
    strstr(text, "2,5;14.11.3023")[strlen("2,5;14.11.")] = '2';
    strstr(text, ":3,,}")[2] = ' ';
    scratch_file("r.jsonl", text);
    CHECK_EXIT(ingest(scratch_printf("%s --replay r.jsonl", series)), 0);
    CHECK_TEXT(sorted_rows("out.csv"), "device,ts,t,u\na,2023-11-14T22:13:20Z,1,\n"
                                       "a,2023-11-14T22:13:21Z,2.5,\nb,2023-11-14T22:13:22Z,,3\n");
}

static void a_replay_leaves_the_socket_to_the_live_job(void) {
    start_broker(); /* it holds the port, as the live job would */
    scratch_file("r.jsonl", "{\"reason\":\"malformed\",\"component\":\"read "
                            "t\",\"source\":\"tcp\",\"text\":\"[\\\"a\\\",1700000000,1]\"}\n");
    CHECK_EXIT(ingest(scratch_printf(
                   "--format json --series t=zmq+tcp://127.0.0.1:%d --out out.csv --replay r.jsonl",
                   broker.port)),
               0);
    CHECK_TEXT(contents("out.csv"), HEADER ROW(a, 0, 1));
}

#define TUPLE(reason, component, source) \
    "{\"reason\":\"" reason "\",\"component\":\"" component "\",\"source\":\"" source \
    "\",\"text\":\"{\\\"device\\\":\\\"\\u00e4\\ud83d\\ude00\\\",\\\"ts\\\":\\\"2023-11-14T22:13:" \
    "20Z\\\"," \
    "\\\"value\\\":1}\"}\n"

static void duplicates_and_overwritten_readings_stay_out(void) {
    broker = broker_prepare(NULL);
    scratch_file("r.jsonl",
                 TUPLE("duplicate", "dedup t", "read t") TUPLE("overwritten", "join", "dedup t"));
    CHECK_EXIT(replay("--out out.csv", "r.jsonl"), 0);
    CHECK_TEXT(contents("out.csv"), HEADER);
    scratch_file("r.jsonl", TUPLE("late", "join", "dedup t") "{\"reason\":\"la");
    CHECK_EXIT(replay("--out out.csv", "r.jsonl"), 0);
    CHECK_TEXT(contents("out.csv"), HEADER "ä😀,2023-11-14T22:13:20Z,1\n");
}

static void a_wrong_file_is_refused_before_any_row(void) {
    broker = broker_prepare(NULL);
    static const char *const cases[][2] = {
        {"reason,component\n", "r.jsonl:2: this is no reject"},
        {"{\"reason\":\"late\",\"text\":\"\\u12\n", "r.jsonl:2: this is no reject"},
        {TUPLE("late", "gone", "read t"), "r.jsonl:2: \"gone\" set this aside, and the job has no"},
        {TUPLE("late", "join", "read x"), "r.jsonl:2: this came to \"join\" from \"read x\""},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        scratch_file("r.jsonl",
                     scratch_printf("%s%s", TUPLE("late", "join", "dedup t"), cases[i][0]));
        const process *job = replay("--out out.csv", "r.jsonl");
        CHECK_EXIT(job, 2);
        CHECK_CONTAINS(process_err(job), cases[i][1]);
    }
    CHECK_CONTAINS(process_err(replay("--out out.csv", "absent")), "cannot read absent");
    CHECK_INT(file_size("out.csv"), 0);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(messages_are_read_under_the_new_flags),
        TEST(a_message_keeps_its_time_of_arrival),
        TEST(a_binary_payload_is_kept_whole),
        TEST(a_message_that_was_cut_is_not_read),
        TEST(the_job_keeps_the_rows_that_were_replayed_while_it_was_stopped),
        TEST(a_tuple_goes_to_the_bolt_that_set_it_aside_alone),
        TEST(lines_of_files_are_read_again),
        TEST(a_replay_leaves_the_socket_to_the_live_job),
        TEST(duplicates_and_overwritten_readings_stay_out),
        TEST(a_wrong_file_is_refused_before_any_row),
    };
    return RUN_SUITE("replay", cases, argc, argv);
}
