/* The sink on a named pipe whose reader is the test, in an embedded job. */
#include "support/check.h"
#include "support/files.h"
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sleet/sleet.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ROWS = 3000, PADDING = 100 };

typedef struct bench {
    sleet_builder *builder;
    sleet_job *job;
    const char *path;
    int reader;
    sleet_buffer got;
    uint64_t sent, acked, failed;
    sleet_time clock;
} bench;

static bench now;

static sleet_status next_row(sleet_context *ctx) {
    if (now.sent == ROWS) return SLEET_END;
    static const char padding[PADDING] = {0};
    const sleet_emit_options tracked = {.message_id = ++now.sent};
    return sleet_emit_with(ctx, SLEET_VALUES(sleet_u64(now.sent), sleet_binary(padding, PADDING)),
                           &tracked);
}

static sleet_status count_ack(sleet_context *ctx, uint64_t id) {
    (void)ctx, (void)id;
    now.acked++;
    return SLEET_OK;
}

static sleet_status count_fail(sleet_context *ctx, uint64_t id) {
    (void)ctx, (void)id;
    now.failed++;
    return SLEET_OK;
}

static void start(bool acked) {
    static const sleet_operator spout = {
        .name = "rows", .next = next_row, .ack = count_ack, .fail = count_fail};
    now = (bench){.path = scratch_path("pipe"), .reader = -1};
    CHECK(mkfifo(now.path, 0600) == 0);
    const sleet_topology topology = {
        .name = "pipe",
        .acked = acked,
        .components = SLEET_COMPONENTS(
            {.name = "rows", .type = &spout, .fields = SLEET_FIELDS("n", "padding")},
            {.name = "out",
             .inputs = SLEET_INPUTS({.from = "rows"}),
             SLEET_FILE_SINK(.path = now.path)}),
    };
    const sleet_options options = {.clock = &now.clock};
    CHECK_OK(sleet_builder_new(&topology, &now.builder));
    CHECK_OK(sleet_job_new(sleet_builder_topology(now.builder), &options, &now.job, &test_error));
}

static void finish(void) {
    sleet_job_free(now.job);
    sleet_builder_free(now.builder);
    sleet_buffer_release(&now.got);
    if (now.reader >= 0) close(now.reader);
}

static void open_reader(void) {
    now.reader = open(now.path, O_RDONLY | O_NONBLOCK);
    CHECK(now.reader >= 0);
}

/* Lets a second pass, and steps until the job waits or is over. */
static sleet_status settle(void) {
    now.clock += SLEET_SECONDS(1);
    sleet_status status = SLEET_OK;
    while (status == SLEET_OK) status = sleet_job_step(now.job, 0, &test_error);
    return status;
}

/* Returns how many rows have come so far. */
static uint64_t drain(void) {
    enum { SIZE = 1 << 20 };
    CHECK_OK(sleet_buffer_reserve(&now.got, SIZE + 1));
    const ssize_t size = read(now.reader, now.got.data + now.got.size, SIZE);
    now.got.size += size > 0 ? (size_t)size : 0;
    now.got.data[now.got.size] = '\0';
    CHECK(!now.got.size || now.got.data[now.got.size - 1] == '\n');
    uint64_t lines = 0;
    for (const char *at = now.got.data; (at = strchr(at, '\n')); at++) lines++;
    return lines ? lines - 1 : 0;
}

static void read_to_the_end(bool acked) {
    sleet_status status = SLEET_AGAIN;
    for (int round = 0; round < 1000 && status == SLEET_AGAIN; round++) {
        status = settle();
        const uint64_t rows = drain();
        if (acked) CHECK(now.acked <= rows);
    }
    CHECK_STATUS(status, SLEET_END);
    sleet_buffer expected = {0};
    CHECK_OK(sleet_buffer_printf(&expected, "n,padding\n"));
    for (uint64_t n = 1; n <= ROWS; n++)
        CHECK_OK(sleet_buffer_printf(&expected, "%" PRIu64 ",%0*d\n", n, 2 * PADDING, 0));
    CHECK(strcmp(now.got.data, expected.data) == 0);
    sleet_buffer_release(&expected);
}

static void a_late_reader_gets_every_row(void) {
    start(false);
    CHECK_STATUS(settle(), SLEET_AGAIN);
    open_reader();
    read_to_the_end(false);
    finish();
}

static void rows_that_wait_for_the_reader_are_neither_acked_nor_replayed(void) {
    start(true);
    open_reader();
    for (int seconds = 0; seconds < 100; seconds++) CHECK_STATUS(settle(), SLEET_AGAIN);
    CHECK(now.acked > 0 && now.acked < ROWS);
    CHECK_INT(now.acked, drain());
    read_to_the_end(true);
    CHECK_INT(now.acked, ROWS);
    CHECK_INT(now.failed, 0);
    finish();
}

static void a_closed_pipe_is_an_error_and_no_signal(void) {
    signal(SIGPIPE, SIG_DFL);
    start(false);
    open_reader();
    CHECK_STATUS(settle(), SLEET_AGAIN);
    close(now.reader);
    now.reader = -1;
    CHECK_STATUS(settle(), SLEET_ERR_IO);
    CHECK_CONTAINS(test_error.message, "its reader has closed the pipe");
    finish();
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_late_reader_gets_every_row),
        TEST(rows_that_wait_for_the_reader_are_neither_acked_nor_replayed),
        TEST(a_closed_pipe_is_an_error_and_no_signal),
    };
    return RUN_SUITE("file_sink_pipe", cases, argc, argv);
}
