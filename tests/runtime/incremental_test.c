/* Checkpoints that hold only what changed: what they cost, and that they still hold everything. */
#include "runtime/storage/manifest.h"
#include "support/files.h"
#include "support/process.h"
#include "tests/runtime/probe.h"

#include <fcntl.h>
#include <sleet/keyed.h>
#include <unistd.h>

enum { KEYS = 2000 };

/* The bolt keeps the last value of each key, and a value of 0 removes the key. */
typedef struct latest {
    sleet_keyed *keyed;
} latest;

static struct {
    int64_t expected[KEYS], restored[KEYS];
    size_t saves, commits;
    bool strays; /* it saves a key under the wrong group */
} seen;

static sleet_keyed *keyed_of(const sleet_context *ctx) {
    return ((latest *)sleet_state(ctx))->keyed;
}

static sleet_status save_key(sleet_context *ctx, void *block) {
    seen.saves++;
    const uint32_t group = sleet_keyed_group(keyed_of(ctx), block);
    SLEET_TRY(sleet_save(ctx, group ^ seen.strays, sleet_keyed_key(keyed_of(ctx), block)));
    return sleet_save(ctx, group, SLEET_VALUES(sleet_i64(*(int64_t *)block), sleet_null()));
}

static sleet_status latest_declare(sleet_context *ctx) {
    return sleet_declare_key(ctx, SLEET_FIELDS("key"));
}

static sleet_status latest_open(sleet_context *ctx) {
    const sleet_keyed_config config = {SLEET_FIELDS("key"), .block_size = sizeof(int64_t),
                                       .save = save_key};
    return sleet_keyed_open(ctx, &config, &((latest *)sleet_state(ctx))->keyed);
}

static sleet_status latest_process(sleet_context *ctx, const sleet_tuple *in) {
    int64_t *value = sleet_keyed_block(keyed_of(ctx), (sleet_values){in->values, 1});
    *value = sleet_tuple_time(in);
    if (!*value) sleet_keyed_remove(keyed_of(ctx), value);
    return SLEET_OK;
}

static sleet_status latest_save(sleet_context *ctx) {
    return sleet_save(ctx, sleet_home_group(ctx), (sleet_values){0});
}

/* The task's record is empty. Each key has two: the key, and then its value. */
static sleet_status latest_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    static int64_t key;
    CHECK(sleet_owns_group(ctx, key_group));
    if (record.count == 0) CHECK_INT(sleet_keyed_count(keyed_of(ctx)), 0);
    if (record.count == 1) key = record.items[0].i64;
    if (record.count < 2) return SLEET_OK;
    CHECK_INT(seen.restored[key], 0);
    int64_t *value = sleet_keyed_block(keyed_of(ctx), SLEET_VALUES(sleet_i64(key)));
    *value = seen.restored[key] = record.items[0].i64;
    return SLEET_OK;
}

static sleet_status latest_commit(sleet_context *ctx, uint64_t checkpoint) {
    (void)ctx, (void)checkpoint;
    seen.commits++;
    return SLEET_OK;
}

static const sleet_operator latest_operator = {
    .name = "latest",
    .declare = latest_declare,
    .state_size = sizeof(latest),
    .open = latest_open,
    .process = latest_process,
    .save = latest_save,
    .restore = latest_restore,
    .commit = latest_commit,
};

#define JOB(tasks) \
    TOPOLOGY({INLET("in")}, {.name = "latest", \
                             .type = &latest_operator, \
                             .parallelism = (tasks), \
                             .inputs = SLEET_INPUTS({.from = "in"})})

static sleet_options with_state(void) {
    return (sleet_options){.state = scratch_path("state")};
}

static void check_restores(int tasks) {
    memset(seen.restored, 0, sizeof seen.restored);
    const sleet_options options = with_state();
    start_job(JOB(tasks), &options);
    for (size_t key = 0; key < KEYS; key++) CHECK_INT(seen.restored[key], seen.expected[key]);
}

static void set(int64_t key, int64_t value) {
    push("in", key, seen.expected[key] = value);
}

static void take_checkpoint(void) {
    pass_time(SLEET_SECONDS(1));
}

static void start_with(int64_t keys) {
    memset(&seen, 0, sizeof seen);
    check_restores(2);
    for (int64_t key = 0; key < keys; key++) set(key, 1000000 + key);
    take_checkpoint();
}

typedef struct usage {
    uint64_t checkpoint, parts, bytes, last_bytes;
    const char *first_part;
} usage;

static usage look(void) {
    manifest m;
    CHECK_OK(manifest_read(with_state().state, &m, &test_error));
    const part_entry *last = &m.parts[m.part_count - 1];
    usage u = {m.number, m.part_count, 0, last->size - last->tasks_at,
               scratch_printf("%s/%s", with_state().state, m.parts[0].name)};
    for (const part_entry *part = m.parts; part <= last; part++) u.bytes += part->size;
    manifest_release(&m);
    return u;
}

static const char *listing(void) {
    return process_out(RUN("ls", "-li", "--full-time", with_state().state));
}

static void an_idle_job_writes_nothing_and_goes_on_when_a_tuple_comes(void) {
    start_with(KEYS);
    const char *before = listing();
    seen.saves = seen.commits = 0;
    for (int i = 0; i < 20; i++) take_checkpoint();
    CHECK_TEXT(listing(), before);
    CHECK_INT(seen.saves + seen.commits, 0);

    set(7, 5);
    take_checkpoint();
    CHECK_INT(look().checkpoint, 22);
    CHECK_INT(seen.commits, 2);
    check_restores(3);
}

static void a_watermark_that_moves_when_an_input_goes_idle_is_not_written(void) {
    const sleet_options options = with_state();
    start_job(TOPOLOGY({INLET("in")}, {INLET("silent"), .idle_after = SLEET_SECONDS(5)},
                       {.name = "probe",
                        .type = &probe,
                        .inputs = SLEET_INPUTS({.from = "in"}, {.from = "silent"})}),
              &options);
    mark("in", 100);
    take_checkpoint();
    const char *before = listing();
    CHECK_TEXT(notes(), "");
    for (int i = 0; i < 10; i++) take_checkpoint();
    CHECK_TEXT(notes(), "w100");
    CHECK_TEXT(listing(), before);
}

static void a_checkpoint_that_is_asked_for_is_committed_though_nothing_changed(void) {
    memset(&seen, 0, sizeof seen);
    const sleet_options options = with_state();
    sleet_job *job = start_job(JOB(1), &options);
    set(1, 5);
    for (int i = 0; i < 3; i++) take_checkpoint();
    CHECK_OK(sleet_job_checkpoint(job, &test_error));
    CHECK_INT(look().checkpoint, 4);
    check_restores(2);
}

/* Long enough for several parts to be replaced. */
static uint64_t cost_of_one_busy_key(int64_t keys) {
    start_with(keys);
    const uint64_t whole = look().bytes;
    uint64_t written = 0;
    for (int64_t i = 1; i <= 400; i++) {
        set(0, i);
        take_checkpoint();
        const usage now = look();
        written += now.last_bytes;
        if (keys == KEYS) CHECK(now.bytes < 8 * whole);
    }
    CHECK(!strstr(look().first_part, "/part-1-0"));
    check_restores(1);
    crash_job();
    remove_tree(with_state().state);
    return written;
}

static void silent_keys_add_little_to_what_a_busy_one_costs(void) {
    const uint64_t alone = cost_of_one_busy_key(1);
    CHECK(cost_of_one_busy_key(KEYS) < alone * 17 / 10);
}

static void keys_come_and_go_through_crashes_and_other_task_counts(void) {
    random_seed(15);
    start_with(KEYS);
    for (int run = 0; run < 12; run++) {
        for (size_t checkpoints = random_below(40); checkpoints; checkpoints--) {
            const size_t range = (size_t)KEYS >> random_below(8);
            for (size_t count = random_below(100); count; count--)
                set((int64_t)random_below(range), random_below(3) ? (int64_t)random_below(999) : 0);
            take_checkpoint();
        }
        push("in", 1, 12345); /* after the checkpoint, and so lost */
        check_restores(1 + (int)random_below(5));
    }
}

static void the_parts_shrink_with_the_state(void) {
    start_with(KEYS);
    const uint64_t whole = look().bytes;
    for (int64_t key = 1; key < KEYS; key++) set(key, 0);
    for (int64_t i = 1; i <= 2; i++) {
        take_checkpoint();
        set(0, i);
    }
    take_checkpoint();
    CHECK(look().bytes < whole / 8);
    check_restores(1);
}

/* Leaves two parts. Keys are replaced, removed, and removed and made again. */
static void make_history(void) {
    start_with(300);
    for (int64_t key = 0; key < 4; key++) set(key, key % 2 ? 0 : 5);
    take_checkpoint();
    set(1, 6);
    set(2, 0);
    set(4, 0);
    set(4, 7);
    take_checkpoint();
    CHECK_INT(look().parts, 2);
    crash_job();
}

static void damage_to_an_earlier_part_is_noticed(void) {
    make_history();
    const sleet_options options = with_state();
    const char *path = look().first_part;
    size_t size;
    const char *bytes = read_file(path, &size);
    const int fd = open(path, O_WRONLY);
    for (size_t offset = 0; offset < size; offset += 37) {
        CHECK_INT(pwrite(fd, &(char){(char)(bytes[offset] ^ 4)}, 1, (off_t)offset), 1);
        CHECK_STATUS(try_job(JOB(1), &options), SLEET_ERR_STATE);
        CHECK_CONTAINS(test_error.message, scratch_printf("%s is damaged", path));
        CHECK_INT(pwrite(fd, bytes + offset, 1, (off_t)offset), 1);
    }
    CHECK_INT(ftruncate(fd, (off_t)size - 1), 0);
    CHECK_STATUS(try_job(JOB(1), &options), SLEET_ERR_STATE);
    CHECK_CONTAINS(test_error.message, "its size does not match");

    /* What follows the size that the manifest gives is a checkpoint that never completed. */
    CHECK_INT(pwrite(fd, bytes + size - 1, 2, (off_t)size - 1), 2);
    close(fd);
    check_restores(1);
}

static void the_fixture_of_format_2_resumes(void) {
    make_history();
    for (int tasks = 1; tasks <= 3; tasks++) {
        crash_job();
        remove_tree(with_state().state);
        CHECK_EXIT(
            RUN("cp", "-r", SOURCE_DIR "/tests/fixtures/checkpoint-2/state", with_state().state),
            0);
        check_restores(tasks);
        CHECK_INT(sleet_inlet_position(inlet_named("in")), 308);
        CHECK_INT(count_of("latest", "received"), 308);
    }
}

static void a_key_that_is_saved_under_another_group_is_refused(void) {
    memset(&seen, 0, sizeof seen);
    seen.strays = true;
    const sleet_options options = with_state();
    sleet_job *job = start_job(JOB(1), &options);
    set(1, 5);
    CHECK_STATUS(sleet_job_checkpoint(job, &test_error), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "belong under its sleet_keyed_group");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(an_idle_job_writes_nothing_and_goes_on_when_a_tuple_comes),
        TEST(a_watermark_that_moves_when_an_input_goes_idle_is_not_written),
        TEST(a_checkpoint_that_is_asked_for_is_committed_though_nothing_changed),
        TEST(silent_keys_add_little_to_what_a_busy_one_costs),
        TEST(keys_come_and_go_through_crashes_and_other_task_counts),
        TEST(the_parts_shrink_with_the_state),
        TEST(damage_to_an_earlier_part_is_noticed),
        TEST(the_fixture_of_format_2_resumes),
        TEST(a_key_that_is_saved_under_another_group_is_refused),
    };
    return RUN_SUITE("incremental", cases, argc, argv);
}
