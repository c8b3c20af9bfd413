/* The state folder: resuming, rescaling, and refusing what does not fit without harming it. */
#include "runtime/storage/manifest.h"
#include "support/files.h"
#include "support/process.h"
#include "tests/runtime/probe.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum { KEYS = 4 };

static sleet_status sum_declare(sleet_context *ctx) {
    SLEET_TRY(sleet_declare_setting(ctx, "unit", "%s", (const char *)sleet_config(ctx)));
    return sleet_declare_key(ctx, SLEET_FIELDS("key"));
}

static sleet_status sum_process(sleet_context *ctx, const sleet_tuple *in) {
    ((int64_t *)sleet_state(ctx))[in->values[0].i64] += sleet_tuple_time(in);
    return SLEET_OK;
}

static sleet_status sum_save(sleet_context *ctx) {
    const int64_t *sums = sleet_state(ctx);
    for (int64_t key = 0; key < KEYS; key++)
        if (sums[key])
            SLEET_TRY(sleet_save(ctx,
                                 sleet_key_group(sleet_values_hash(SLEET_VALUES(sleet_i64(key)))),
                                 SLEET_VALUES(sleet_i64(key), sleet_i64(sums[key]))));
    return SLEET_OK;
}

static sleet_status sum_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    CHECK(sleet_owns_group(ctx, key_group));
    ((int64_t *)sleet_state(ctx))[record.items[0].i64] = record.items[1].i64;
    return SLEET_OK;
}

static sleet_status sum_end(sleet_context *ctx) {
    const int64_t *sums = sleet_state(ctx);
    for (int64_t key = 0; key < KEYS; key++)
        if (sums[key]) note("%" PRId64 "=%" PRId64, key, sums[key]);
    return SLEET_OK;
}

static const sleet_operator sum = {
    .name = "sum",
    .declare = sum_declare,
    .state_size = KEYS * sizeof(int64_t),
    .process = sum_process,
    .end = sum_end,
    .save = sum_save,
    .restore = sum_restore,
};

#define SUMS(name_, unit, tasks) \
    TOPOLOGY({INLET("in")}, {.name = (name_), \
                             .type = &sum, \
                             .config = (unit), \
                             .parallelism = (tasks), \
                             .inputs = SLEET_INPUTS({.from = "in"})})

static void note_log(void *state, sleet_log_level level, const char *component,
                     const char *message) {
    (void)state, (void)level, (void)component;
    note("[%s]", message);
}

static sleet_options with_state(void) {
    return (sleet_options){.state = scratch_path("a/state")};
}

static sleet_job *start_sums(int tasks) {
    const sleet_options options = with_state();
    return start_job(SUMS("sum", "litres", tasks), &options);
}

static void leave_a_checkpoint(void) {
    sleet_job *job = start_sums(1);
    for (int64_t key = 0; key < KEYS; key++) push("in", key, 10 + key);
    CHECK_OK(sleet_job_checkpoint(job, &test_error));
    crash_job();
}

static void check_that_it_resumes(int tasks) {
    sleet_job *job = start_sums(tasks);
    CHECK_INT(sleet_inlet_position(inlet_named("in")), KEYS);
    push("in", 2, 100);
    CHECK_OK(sleet_job_finish(job, &test_error));
    const char *sums = notes();
    CHECK_INT(strlen(sums), strlen("0=10 1=11 2=112 3=13"));
    CHECK(strstr(sums, "0=10") && strstr(sums, "1=11") && strstr(sums, "2=112") &&
          strstr(sums, "3=13"));
    CHECK_INT(count_of("sum", "received"), KEYS + 1);
}

static const char *listing(void) {
    return process_out(RUN("ls", with_state().state));
}

static const char *refusal(const sleet_topology *topology) {
    const char *before = listing();
    const sleet_options options = with_state();
    CHECK_STATUS(try_job(topology, &options), SLEET_ERR_STATE);
    CHECK_TEXT(listing(), before);
    return scratch_printf("%s", test_error.message);
}

static void a_crash_goes_back_to_the_last_checkpoint_at_any_parallelism(void) {
    leave_a_checkpoint();
    sleet_job *job = start_sums(5);
    CHECK_OK(sleet_job_checkpoint(job, &test_error));
    push("in", 1, 1000);
    CHECK_TEXT(listing(), "checkpoint\nlock\npart-2-0\n");
    check_that_it_resumes(2);
}

static void a_stop_saves_without_flushing(void) {
    sleet_job *job = start_sums(3);
    for (int64_t key = 0; key < KEYS; key++) push("in", key, 10 + key);
    CHECK_OK(sleet_job_stop(job, &test_error));
    CHECK_TEXT(notes(), "");
    check_that_it_resumes(1);
}

static void a_finished_job_changes_nothing_and_says_so(void) {
    leave_a_checkpoint();
    check_that_it_resumes(1);
    sleet_options options = with_state();
    options.log = note_log;
    sleet_job *job = start_job(SUMS("sum", "litres", 1), &options);
    CHECK_INT(sleet_inlet_position(inlet_named("in")), KEYS + 1);
    CHECK_STATUS(
        sleet_inlet_push(inlet_named("in"), SLEET_VALUES(sleet_i64(1), sleet_timestamp(1)), NULL),
        SLEET_END);
    CHECK_OK(sleet_job_finish(job, &test_error));
    CHECK_CONTAINS(notes(), "has already finished, so nothing was changed");
    CHECK_INT(count_of("sum", "received"), KEYS + 1);
}

static void a_task_that_had_ended_does_not_end_again(void) {
    const sleet_topology *topology = TOPOLOGY(
        {INLET("in")}, {INLET("other")},
        {.name = "sum", .type = &sum, .config = "", .inputs = SLEET_INPUTS({.from = "in"})});
    const sleet_options options = with_state();
    sleet_job *job = start_job(topology, &options);
    push("in", 1, 5);
    end("in");
    CHECK_TEXT(notes(), "1=5");
    CHECK_OK(sleet_job_checkpoint(job, &test_error));
    CHECK_OK(sleet_job_finish(start_job(topology, &options), &test_error));
    CHECK_TEXT(notes(), "");
}

static void a_job_that_no_longer_fits_is_refused(void) {
    leave_a_checkpoint();
    CHECK_CONTAINS(refusal(SUMS("sum", "gallons", 1)),
                   "\"sum\" had unit litres, and now has gallons");
    CHECK_CONTAINS(
        refusal(TOPOLOGY({INLET("in")},
                         {.name = "sum", .type = &probe, .inputs = SLEET_INPUTS({.from = "in"})})),
        "\"sum\" no longer saves state");
    check_that_it_resumes(1);
}

static void components_are_matched_by_name(void) {
    leave_a_checkpoint();
    sleet_options draining = with_state();
    draining.drain = true;
    CHECK_OK(sleet_job_finish(start_job(SUMS("sum", "litres", 1), &draining), &test_error));
    CHECK_TEXT(notes(), "0=10 1=11 2=12 3=13");
    const sleet_options options = with_state();
    sleet_job *job = start_job(SUMS("total", "litres", 1), &options);
    CHECK_INT(sleet_inlet_position(inlet_named("in")), KEYS);
    push("in", 2, 100);
    CHECK_OK(sleet_job_checkpoint(job, &test_error));
    CHECK_OK(sleet_job_finish(start_job(SUMS("total", "litres", 2), &options), &test_error));
    CHECK_TEXT(notes(), "2=100");
}

static void a_second_job_on_the_folder_is_refused(void) {
    leave_a_checkpoint();
    start_sums(1);
    const sleet_options options = with_state();
    sleet_job *second;
    CHECK_STATUS(sleet_job_new(SUMS("sum", "litres", 1), &options, &second, &test_error),
                 SLEET_ERR_STATE);
    CHECK_CONTAINS(test_error.message, "is in use by another job");
    check_that_it_resumes(1);
}

static void flip_bits(const char *path, size_t offset, char bits) {
    const char flipped = (char)(read_file(path, NULL)[offset] ^ bits);
    const int fd = open(path, O_WRONLY);
    CHECK_INT(pwrite(fd, &flipped, 1, (off_t)offset), 1);
    close(fd);
}

static void damage_to_any_byte_is_noticed(void) {
    static const char *const files[] = {"a/state/checkpoint", "a/state/part-1-0"};
    leave_a_checkpoint();
    const sleet_options options = with_state();
    for (size_t i = 0; i < 2; i++) {
        const char *path = scratch_path(files[i]);
        size_t size;
        read_file(path, &size);
        for (size_t offset = 0; offset < size; offset++) {
            flip_bits(path, offset, 1);
            CHECK_STATUS(try_job(SUMS("sum", "litres", 1), &options), SLEET_ERR_STATE);
            CHECK_CONTAINS(test_error.message, scratch_printf("%s is damaged", path));
            flip_bits(path, offset, 1);
        }
    }
    check_that_it_resumes(1);
}

static void a_missing_file_is_noticed(void) {
    leave_a_checkpoint();
    const char *aside = scratch_path("aside");
    CHECK_INT(rename(scratch_path("a/state/checkpoint"), aside), 0);
    CHECK_CONTAINS(refusal(SUMS("sum", "litres", 1)),
                   "has parts of a checkpoint, but not the file");
    CHECK_INT(rename(aside, scratch_path("a/state/checkpoint")), 0);
    CHECK_INT(rename(scratch_path("a/state/part-1-0"), aside), 0);
    CHECK_CONTAINS(refusal(SUMS("sum", "litres", 1)), "part-1-0: No such file");
}

static void a_newer_format_is_refused(void) {
    leave_a_checkpoint();
    const plan later = {.options = with_state()};
    CHECK_OK(manifest_write(&(manifest){.format = 9}, later.options.state, &later, &test_error));
    CHECK_CONTAINS(refusal(SUMS("sum", "litres", 1)), "has format 9, and this Sleet reads up to 2");
}

static void a_full_disk_leaves_the_last_checkpoint(void) {
    static const char *const files[] = {"a/state/part-2-0", "a/state/checkpoint.new"};
    leave_a_checkpoint();
    for (size_t i = 0; i < 2; i++) {
        sleet_job *job = start_sums(1);
        CHECK_INT(symlink("/dev/full", scratch_path(files[i])), 0);
        push("in", 1, 1000);
        CHECK_STATUS(sleet_job_checkpoint(job, &test_error), SLEET_ERR_IO);
        CHECK_CONTAINS(test_error.message, scratch_printf("%s: No space left on device", files[i]));
        unlink(scratch_path(files[i]));
    }
    check_that_it_resumes(1);
}

static sleet_status declare_layout(sleet_context *ctx) {
    const unsigned *versions = sleet_config(ctx);
    return sleet_declare_layout(ctx, versions[0], versions[1]);
}

/* Resumes with an operator of this layout, and takes a checkpoint if that works. */
static sleet_status run_with_layout(unsigned version, unsigned oldest) {
    const unsigned versions[] = {version, oldest};
    sleet_operator type = sum;
    type.declare = declare_layout;
    const sleet_topology *topology = TOPOLOGY(
        {INLET("in")},
        {.name = "sum", .type = &type, .config = versions, .inputs = SLEET_INPUTS({.from = "in"})});
    const sleet_options options = with_state();
    SLEET_TRY(try_job(topology, &options));
    sleet_job *job = start_job(topology, &options);
    push("in", 1, 1);
    CHECK_OK(sleet_job_checkpoint(job, &test_error));
    crash_job();
    return SLEET_OK;
}

static void an_operator_resumes_from_the_layouts_that_it_names(void) {
    CHECK_OK(run_with_layout(2, 2));
    CHECK_STATUS(run_with_layout(1, 1), SLEET_ERR_STATE);
    CHECK_CONTAINS(test_error.message, "\"sum\" had layout 2, and now has 1");
    CHECK_STATUS(run_with_layout(4, 3), SLEET_ERR_STATE);
    CHECK_OK(run_with_layout(10, 2));
    CHECK_STATUS(run_with_layout(9, 1), SLEET_ERR_STATE);
    CHECK_CONTAINS(test_error.message, "had layout 10");
    CHECK_STATUS(run_with_layout(10, 11), SLEET_ERR_INVALID);
    CHECK_STATUS(run_with_layout(10, 0), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "must be from 1 to that, not 0");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_crash_goes_back_to_the_last_checkpoint_at_any_parallelism),
        TEST(a_stop_saves_without_flushing),
        TEST(an_operator_resumes_from_the_layouts_that_it_names),
        TEST(a_finished_job_changes_nothing_and_says_so),
        TEST(a_task_that_had_ended_does_not_end_again),
        TEST(a_job_that_no_longer_fits_is_refused),
        TEST(components_are_matched_by_name),
        TEST(a_second_job_on_the_folder_is_refused),
        TEST(damage_to_any_byte_is_noticed),
        TEST(a_missing_file_is_noticed),
        TEST(a_newer_format_is_refused),
        TEST(a_full_disk_leaves_the_last_checkpoint),
    };
    return RUN_SUITE("checkpoint", cases, argc, argv);
}
