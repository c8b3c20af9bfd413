/* The journal inside a job, fed by a pipe: each byte is an entry. */
#include "operators/connectors/rig.h"

#include <sleet/journal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { ENTRY_BYTES = 100, LIMIT = 8192 };

static int feed_pipe[2];
static atomic_int confirmed; /* entries whose sync has returned */
static uint64_t bytes_max;

typedef struct pipe_spout {
    sleet_journal *journal;
    uint64_t position;
} pipe_spout;

static sleet_status take_in(sleet_journal *journal, void *state, sleet_error *err) {
    (void)state;
    for (;;) {
        SLEET_TRY(
            sleet_journal_wait(journal, &(struct pollfd){feed_pipe[0], POLLIN, 0}, SLEET_FOREVER));
        char bytes[10];
        const ssize_t count = read(feed_pipe[0], bytes, sizeof bytes);
        for (ssize_t i = 0; i < count; i++) {
            if (bytes[i] == '.') return SLEET_END;
            if (bytes[i] == '!') return sleet_error_set(err, SLEET_ERR_IO, "the source broke");
            const char payload[ENTRY_BYTES] = {bytes[i]};
            sleet_journal_append(journal, (sleet_str){0}, (sleet_str){payload, sizeof payload});
        }
        SLEET_TRY(sleet_journal_sync(journal, err));
        confirmed += (int)count;
    }
}

static sleet_status declare(sleet_context *ctx) {
    return sleet_declare_stream(ctx, &(sleet_stream){.fields = SLEET_FIELDS("n", "byte", "at")});
}

static sleet_status start(sleet_context *ctx) {
    pipe_spout *self = sleet_state(ctx);
    const sleet_journal_config config = {
        .intake = take_in, .resume_at = self->position, .bytes_max = bytes_max};
    return sleet_journal_new(ctx, &config, &self->journal);
}

static sleet_status next(sleet_context *ctx) {
    pipe_spout *self = sleet_state(ctx);
    sleet_journal_entry entry;
    SLEET_TRY(sleet_journal_read(self->journal, &entry));
    self->position = entry.number + 1;
    return sleet_emit(ctx, SLEET_VALUES(sleet_u64(entry.number), sleet_text(entry.payload.data),
                                        sleet_i64(entry.arrived)));
}

static sleet_status save(sleet_context *ctx) {
    const pipe_spout *self = sleet_state(ctx);
    sleet_journal_keep(self->journal, self->position);
    return sleet_save(ctx, sleet_home_group(ctx), SLEET_VALUES(sleet_u64(self->position)));
}

static sleet_status restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    return sleet_get_u64(record.items, &((pipe_spout *)sleet_state(ctx))->position);
}

static sleet_status commit(sleet_context *ctx, uint64_t checkpoint) {
    return sleet_journal_trim(((pipe_spout *)sleet_state(ctx))->journal, checkpoint);
}

static void drain(sleet_context *ctx) {
    sleet_journal_stop(((pipe_spout *)sleet_state(ctx))->journal);
}

static void close_spout(sleet_context *ctx) {
    sleet_journal_free(((pipe_spout *)sleet_state(ctx))->journal);
}

static const sleet_operator pipe_operator = {
    .name = "pipe",
    .declare = declare,
    .state_size = sizeof(pipe_spout),
    .start = start,
    .close = close_spout,
    .next = next,
    .drain = drain,
    .save = save,
    .restore = restore,
    .commit = commit,
};

static void run(const char *state, uint64_t limit) {
    rig_free();
    if (feed_pipe[1]) CHECK(close(feed_pipe[0]) == 0 && close(feed_pipe[1]) == 0);
    CHECK(pipe(feed_pipe) == 0);
    confirmed = 0;
    bytes_max = limit;
    CHECK_OK(rig_try_spout(&pipe_operator, NULL, state));
}

static void send_bytes(char byte, int count) {
    char bytes[3000];
    memset(bytes, byte, sizeof bytes);
    CHECK(write(feed_pipe[1], bytes, (size_t)count) == count);
}

static void a_replay_gives_the_same_entries_from_the_checkpoint_on(void) {
    run(scratch_path("state"), 0);
    send_bytes('a', 25);
    STEP_UNTIL(rig.row_count == 25);
    CHECK_OK(sleet_job_checkpoint(rig.job, &test_error));
    const size_t covered = rig.rows.size;
    send_bytes('b', 15);
    STEP_UNTIL(rig.row_count == 40);
    const char *uncovered = scratch_printf("%s", rig.rows.data + covered);

    run(scratch_path("state"), 0);
    STEP_UNTIL(rig.row_count >= 15);
    CHECK_TEXT(rig.rows.data, uncovered);
    send_bytes('c', 1);
    STEP_UNTIL(rig.row_count == 16);
    CHECK_CONTAINS(rig.rows.data, "{\"n\":40,\"byte\":\"c\"");
}

static void intake_goes_on_while_the_spout_is_out_of_credit(void) {
    const char *states[] = {scratch_path("state"), NULL};
    for (size_t i = 0; i < 2; i++) {
        run(states[i], 0);
        rig_pause_rows(true);
        send_bytes('a', 3000);
        STEP_UNTIL(confirmed == 3000);
        rig_step_for(SLEET_MILLIS(50));
        CHECK(rig_count("in", "emitted") < 3000);
        rig_pause_rows(false);
        STEP_UNTIL(rig.row_count == 3000);
    }
}

static void a_full_journal_holds_the_source_back_until_checkpoints_trim_it(void) {
    run(scratch_path("state"), LIMIT);
    send_bytes('a', 400);
    STEP_UNTIL(rig_logged("has reached its limit of 8192 bytes"));
    rig_step_for(SLEET_MILLIS(100));
    CHECK(confirmed * ENTRY_BYTES <= LIMIT + 10 * ENTRY_BYTES);
    CHECK(rig_gauge("in", "journal_bytes") >= LIMIT);

    STEP_UNTIL(sleet_job_checkpoint(rig.job, &test_error) == SLEET_OK && rig.row_count == 400);
    CHECK_OK(sleet_job_checkpoint(rig.job, &test_error));
    STEP_UNTIL(rig_gauge("in", "journal_bytes") < LIMIT / 4.0);
}

static void a_full_queue_holds_the_source_back_and_a_stop_empties_it(void) {
    run(NULL, LIMIT);
    send_bytes('a', 1000);
    WAIT_UNTIL(confirmed * ENTRY_BYTES > LIMIT / 2, PATIENCE);
    sleep_for(SLEET_MILLIS(100));
    CHECK(confirmed * ENTRY_BYTES <= LIMIT + 10 * ENTRY_BYTES);

    CHECK_OK(sleet_job_stop(rig.job, &test_error));
    CHECK_INT(rig.row_count, confirmed);
}

static void the_end_of_intake_and_its_error_come_after_the_entries(void) {
    run(scratch_path("state"), 0);
    send_bytes('a', 10);
    send_bytes('.', 1);
    CHECK_OK(sleet_job_finish(rig.job, &test_error));
    CHECK_INT(rig.row_count, 10);

    run(NULL, 0);
    send_bytes('!', 1);
    CHECK_STATUS(rig_step_to_failure(), SLEET_ERR_IO);
    CHECK_CONTAINS(test_error.message, "the source broke");
}

static void a_limit_too_small_to_work_is_refused(void) {
    bytes_max = 100;
    CHECK_STATUS(rig_try_spout(&pipe_operator, NULL, NULL), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "must be at least 4096");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_replay_gives_the_same_entries_from_the_checkpoint_on),
        TEST(intake_goes_on_while_the_spout_is_out_of_credit),
        TEST(a_full_journal_holds_the_source_back_until_checkpoints_trim_it),
        TEST(a_full_queue_holds_the_source_back_and_a_stop_empties_it),
        TEST(the_end_of_intake_and_its_error_come_after_the_entries),
        TEST(a_limit_too_small_to_work_is_refused),
    };
    return RUN_SUITE("journal", cases, argc, argv);
}
