/* A live job whose flags or components change between runs. */
#include "live_job.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define AT(second) "2023-11-14T22:13:2" #second "Z"

/* No row leaves for want of a partner while a test lasts. */
#define PATIENT "--max-wait 10m "

static const char *with_humidity(const char *flags) {
    return scratch_printf("%s --series h=%s/h/{device}", live_arguments(flags), broker.url);
}

static bool has_subscribed_twice(process *job) {
    if (!process_running(job)) CHECK_EXIT(job, -1);
    return occurrences(process_err(job), "subscribed to") == 2;
}

static process *start_both(const char *flags) {
    process *job = ingest_start(with_humidity(flags), NULL);
    WAIT_UNTIL(has_subscribed_twice(job), WAIT_MAX);
    return job;
}

static void publish_humidity(const char *device, int second, int value) {
    broker_publish(&broker, scratch_printf("h/%s", device),
                   scratch_printf("{\"ts\":%d,\"value\":%d}\n", 1700000000 + second, value));
}

/* A malformed message, which is logged, shows that all before it on that topic has arrived. */
static void await_arrival(const process *job, const char *topic) {
    broker_publish(&broker, topic, "marker\n");
    WAIT_UNTIL(strstr(process_err(job), topic), WAIT_MAX);
}

static void drain(process *job) {
    CHECK_EXIT(RUN(BIN_DIR "/sleet", "stop", "--drain", scratch_printf("%d", job->pid)), 0);
    process_wait(job, WAIT_MAX);
    CHECK_EXIT(job, 0);
}

static const char *values_in(const char *database) {
    return process_out(
        RUN("sqlite3", scratch_path(database), "SELECT CAST(t AS INT) FROM readings ORDER BY ts"));
}

/* Leaves a stopped job whose join has one open row, and gives its state folder. */
static const char *leave_an_open_row(const char *flags) {
    start_broker();
    process *job = start_both(flags);
    publish_humidity("a", 0, 55);
    await_arrival(job, "h/marker");
    stop(job, 0);
    CHECK(!strstr(text_of("out.csv"), "55"));
    return strstr(flags, "--state") ? NULL : state_of(job);
}

static void a_series_is_added_and_the_backlog_kept(void) {
    start_broker();
    process *job = start_ingest(PATIENT "--out out.csv");
    const char *state = state_of(job);
    stop(job, 0);

    publish("a", 0, 21);
    job = start_both(PATIENT "--out out.csv");
    CHECK_CONTAINS(process_err(job), state);
    CHECK(!strstr(process_err(job), "old flags"));
    publish_humidity("a", 0, 55);
    await_arrival(job, "p/marker");
    await_arrival(job, "h/marker");
    drain(job);
    CHECK_TEXT(contents("out.csv"), "device,ts,t,h\na," AT(0) ",21,55\n");
}

static void an_open_row_outlasts_new_settings_and_outputs(void) {
    leave_an_open_row(PATIENT "--out out.csv");
    publish("a", 1, 21);
    process *job = start_both(PATIENT "--tolerance 2s --fill previous --max-gap 1m --time-zone "
                                      "Europe/Vienna --workers 2 --out out.csv --out rows.db");
    CHECK(!strstr(process_err(job), "old flags"));
    await_arrival(job, "p/marker");
    drain(job);
    CHECK_TEXT(contents("out.csv"), "device,ts,t,h\na," AT(0) ",21,55\n");
}

static void a_removed_series_is_written_out_under_the_old_flags(void) {
    const char *state = leave_an_open_row(PATIENT "--workers 2 --out out.csv");
    CHECK_INT(access(scratch_printf("%s/files-read%%20h", state), F_OK), 0);
    publish("a", 1, 21);
    process *job = start_ingest(PATIENT "--out out.csv");
    await_arrival(job, "p/marker");
    drain(job);
    CHECK_TEXT(contents("out.1.csv"), "device,ts,t,h\na," AT(0) ",,55\n");
    CHECK_TEXT(contents("out.csv"), "device,ts,t\na," AT(1) ",21\n");
    CHECK(access(scratch_printf("%s/files-read%%20h", state), F_OK) != 0);

    struct stat command;
    CHECK_INT(stat(scratch_printf("%s/command", state), &command), 0);
    CHECK_INT(command.st_mode & 0777, 0600);
}

static void the_drain_needs_no_broker_and_no_particular_folder(void) {
    const char *state = scratch_printf("--state %s", scratch_path("state"));
    leave_an_open_row(scratch_printf(PATIENT "%s --out out.csv", state));
    broker_stop(&broker);
    process *job = process_start(
        &(process_config){.argv = ARGS(ingest_program, "--state", scratch_path("state"), "--out",
                                       scratch_path("new.csv"), "--series",
                                       scratch_printf("t=%s/p/{device}", broker.url)),
                          .folder = "/"});
    WAIT_UNTIL(strstr(process_err(job), "\"read h\" is removed"), WAIT_MAX);
    stop(job, 0);
    CHECK_TEXT(contents("out.csv"), "device,ts,t,h\na," AT(0) ",,55\n");
}

static void a_copy_of_the_folder_leaves_the_original_outputs_alone(void) {
    leave_an_open_row(PATIENT "--state state --out out.csv");
    CHECK_EXIT(RUN("cp", "-a", scratch_path("state"), scratch_path("copy")), 0);
    const process *job = ingest(live_arguments(PATIENT "--state copy --out other.csv"));
    CHECK_EXIT(job, 1);
    CHECK_CONTAINS(process_err(job), "with --drain");
    CHECK(!strstr(contents("out.csv"), "55"));
}

static void a_drain_that_cannot_end_is_stopped_or_left_out(void) {
    scratch_file("devices.csv", "device,site\na,north\n");
    leave_an_open_row(PATIENT "--devices devices.csv --out out.csv");
    remove_tree(scratch_path("devices.csv"));
    publish("a", 1, 21);
    process *job = ingest_start(live_arguments(PATIENT "--out out.csv"), NULL);
    WAIT_UNTIL(strstr(process_err(job), "devices.csv"), WAIT_MAX);
    stop(job, 0);

    job = start_ingest(PATIENT "--no-drain --out out.csv");
    CHECK_CONTAINS(process_err(job), "warning: \"read h\" is removed, and any open rows");
    await_arrival(job, "p/marker");
    drain(job);
    CHECK_TEXT(contents("out.csv"), "device,ts,t\na," AT(1) ",21\n");
}

/* The old job's sink waits for the database, so the stop comes in the middle of the drain. */
static void sleet_stop_during_the_drain_ends_the_changed_job_too(void) {
    leave_an_open_row(PATIENT "--out rows.db");
    process *holder = process_start(
        &(process_config){.argv = ARGS("sqlite3", scratch_path("rows.db")), .input_pipe = true});
    process_write(holder, "BEGIN IMMEDIATE;\n.shell echo locked\n");
    WAIT_UNTIL(strstr(process_out(holder), "locked"), WAIT_MAX);

    process *job = ingest_start(live_arguments(PATIENT "--out rows.db"), NULL);
    WAIT_UNTIL(strstr(process_err(job), "resuming from"), WAIT_MAX);
    pid_t old_job;
    CHECK_INT(process_children(job, &old_job, 1), 1);
    process *stopper = START(BIN_DIR "/sleet", "stop", scratch_printf("%d", old_job));
    WAIT_UNTIL(strstr(process_err(job), "as `sleet stop` asked"), WAIT_MAX);
    process_close_input(holder);
    CHECK_INT(process_wait(stopper, WAIT_MAX), 0);
    CHECK_INT(process_wait(job, WAIT_MAX), 0);
    CHECK(!strstr(process_err(job), "subscribed"));
}

static void an_output_moves_to_another_database(void) {
    start_broker();
    static const char *const outputs[] = {"--out a.db --out b.db", "--out b.db", "--out c.db",
                                          "--out c.db --out b.db"};
    for (int i = 0; i < 4; i++) {
        process *job = start_ingest(scratch_printf("--name plant %s", outputs[i]));
        publish("a", i, i);
        await_arrival(job, "p/marker");
        drain(job);
    }
    CHECK_TEXT(values_in("a.db"), "0\n");
    CHECK_TEXT(values_in("b.db"), "0\n1\n3\n");
    CHECK_TEXT(values_in("c.db"), "2\n3\n");
}

/* The table refuses the new key before any checkpoint, but after the old join was dropped. */
static void a_change_that_failed_at_its_start_is_followed_by_another(void) {
    start_broker();
    process *job = start_ingest("--name plant --out rows.db");
    publish("a", 0, 20);
    await_arrival(job, "p/marker");
    drain(job);

    job = ingest(scratch_printf("--key device,site --name plant --series t=%s/p/{device} --out "
                                "rows.db --checkpoint-every 1h",
                                broker.url));
    CHECK_EXIT(job, 1);
    CHECK_CONTAINS(process_err(job), "write them to another table");

    job = start_ingest("--key device,site --name plant --out rows.db --out-table sited");
    broker_publish(&broker, "p/a", "{\"site\":\"north\",\"ts\":1700000001,\"value\":21}\n");
    await_arrival(job, "p/marker");
    drain(job);
    CHECK_TEXT(values_in("rows.db"), "20\n");
    CHECK_TEXT(process_out(RUN("sqlite3", scratch_path("rows.db"), "SELECT site FROM sited")),
               "north\n");
}

static void the_table_of_devices_gains_a_column(void) {
    const char *devices = scratch_path("devices.db");
    CHECK_EXIT(
        RUN("sqlite3", devices, "CREATE TABLE devices AS SELECT 'a' AS device, 'north' AS site"),
        0);
    static const char flags[] = PATIENT "--devices devices.db --out out.csv --out rows.db";
    leave_an_open_row(flags);
    CHECK_EXIT(RUN("sqlite3", devices, "ALTER TABLE devices ADD COLUMN floor DEFAULT 3"), 0);
    drain(start_both(flags));
    CHECK_TEXT(contents("out.csv"), "device,ts,t,h,site,floor\na," AT(0) ",,55,north,3\n");
    CHECK_TEXT(process_out(RUN("sqlite3", scratch_path("rows.db"),
                               "SELECT count(*) FROM readings WHERE h = 55 AND floor = 3")),
               "1\n");
}

static void a_drained_job_goes_on(void) {
    leave_an_open_row(PATIENT "--out out.csv");
    CHECK_EXIT(ingest(with_humidity(PATIENT "--drain --out out.csv")), 0);
    CHECK_TEXT(contents("out.csv"), "device,ts,t,h\na," AT(0) ",,55\n");

    publish_humidity("a", 0, 55);
    publish_humidity("a", 1, 56);
    publish("a", 1, 21);
    process *job = start_both(PATIENT "--out out.csv");
    broker_publish(&broker, "h/again", "marker\n");
    await_arrival(job, "p/marker");
    WAIT_UNTIL(strstr(process_err(job), "h/again"), WAIT_MAX);
    drain(job);
    CHECK_TEXT(contents("out.csv"), "device,ts,t,h\na," AT(0) ",,55\na," AT(1) ",21,56\n");
    CHECK(!strstr(process_err(job), "after their row had left"));
}

static void a_drain_loses_nothing_of_files_that_it_has_not_read(void) {
    const char *lines = "device,ts,value\n";
    for (int i = 0; i < 300; i++) lines = scratch_printf("%sa,%d,%d\n", lines, 1700000000 + i, i);
    scratch_file("in.csv", lines);
    CHECK_EXIT(ingest("--state state --series t=in.csv --out out.csv --drain"), 0);
    CHECK_INT(occurrences(text_of("out.csv"), "a,"), 0);
    ingest_ok("--state state --series t=in.csv");
    CHECK_INT(occurrences(contents("out.csv"), "a,"), 300);
    CHECK_EXIT(ingest("--series t=in.csv --out out.csv --drain"), 2);
}

static void a_changed_topic_keeps_the_session(void) {
    start_broker();
    stop(start_ingest("--name plant --out out.csv"), 0);
    publish("a", 0, 21);
    process *job = ingest_start(
        scratch_printf("--name plant --out out.csv --series t=%s/+/{device}", broker.url), NULL);
    await_subscription(job);
    await_arrival(job, "p/marker");
    drain(job);
    CHECK_TEXT(contents("out.csv"), "device,ts,t\na," AT(0) ",21\n");
}

/* The program stands for one that is compiled again: its old form cannot be had from its flags. */
static void a_component_in_c_is_added_freely_and_removed_after_a_drain(void) {
    start_broker();
    stop(start_plant(NULL), 0);
    publish("a", 0, 1);
    process *job = start_plant("TOTAL=1");
    CHECK_CONTAINS(process_err(job), "\"total\" is new");
    await_lines("good.jsonl", 1);
    stop(job, 0);

    job = launch_plant(NULL, ARGS(PLANT_JOB, "--strict"));
    CHECK_INT(process_wait(job, WAIT_MAX), 1);
    CHECK_CONTAINS(process_err(job), "\"total\" is removed; so that its open rows are not lost");
    CHECK_CONTAINS(process_err(job), "`sleet stop --drain`");

    job = start_plant("TOTAL=1");
    drain(job);
    publish("a", 1, 2);
    job = start_plant(NULL);
    await_lines("good.jsonl", 2);
    stop(job, 0);
}

static void another_job_is_refused_the_folder(void) {
    leave_an_open_row(PATIENT "--state state --out out.csv");
    scratch_file("in.csv", "device,ts,value\na,1700000000,1\n");
    const process *job = ingest("--state state --series other=in.csv --out out.csv");
    CHECK_EXIT(job, 1);
    CHECK_CONTAINS(process_err(job), "give each job a state folder of its own");
}

/* The default folder */

static const char *folder_of(const char *flags) {
    process *job = start_ingest(flags);
    stop(job, 0);
    const char *log = process_err(job), *path = strstr(log, "resuming from checkpoint");
    if (!path) return state_of(job);
    path = strchr(path, '/');
    return scratch_printf("%.*s", (int)strcspn(path, "\n"), path);
}

static void the_folder_follows_a_job_through_its_outputs(void) {
    start_broker();
    const char *first = folder_of("--out a.csv");
    CHECK_TEXT(folder_of("--out a.csv --out rows.db"), first);
    CHECK_TEXT(folder_of("--out rows.db"), first);

    /* These places were once that job's, and its folder is named after them. */
    const char *second = folder_of("--out a.csv");
    CHECK(strcmp(second, first) != 0);
    const process *unclear = ingest(live_arguments("--out a.csv --out rows.db"));
    CHECK_EXIT(unclear, 2);
    CHECK_CONTAINS(process_err(unclear), "say which with --state");
}

static void a_name_keeps_the_folder_for_its_job_alone(void) {
    start_broker();
    const char *first = folder_of("--out rows.db");
    CHECK_TEXT(folder_of("--name north --out rows.db"), first);
    CHECK(strcmp(folder_of("--name south --out rows.db"), first) != 0);
    CHECK(strcmp(folder_of("--out rows.db"), first) != 0);
    CHECK_TEXT(folder_of("--name north --out other.csv"), first);
}

static void a_running_job_is_not_changed_from_outside(void) {
    start_broker();
    process *job = start_ingest("--out rows.db");
    const process *second = ingest(with_humidity("--out rows.db"));
    CHECK_EXIT(second, 1);
    CHECK_CONTAINS(process_err(second), "stop it to change it, or give this one a --name");
    stop(job, 0);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_series_is_added_and_the_backlog_kept),
        TEST(an_open_row_outlasts_new_settings_and_outputs),
        TEST(a_removed_series_is_written_out_under_the_old_flags),
        TEST(the_drain_needs_no_broker_and_no_particular_folder),
        TEST(a_copy_of_the_folder_leaves_the_original_outputs_alone),
        TEST(a_drain_that_cannot_end_is_stopped_or_left_out),
        TEST(sleet_stop_during_the_drain_ends_the_changed_job_too),
        TEST(an_output_moves_to_another_database),
        TEST(a_change_that_failed_at_its_start_is_followed_by_another),
        TEST(the_table_of_devices_gains_a_column),
        TEST(a_drained_job_goes_on),
        TEST(a_drain_loses_nothing_of_files_that_it_has_not_read),
        TEST(a_changed_topic_keeps_the_session),
        TEST(a_component_in_c_is_added_freely_and_removed_after_a_drain),
        TEST(another_job_is_refused_the_folder),
        TEST(the_folder_follows_a_job_through_its_outputs),
        TEST(a_name_keeps_the_folder_for_its_job_alone),
        TEST(a_running_job_is_not_changed_from_outside),
    };
    return RUN_SUITE("change", cases, argc, argv);
}
