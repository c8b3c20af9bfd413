/* The framed spout on FIFOs, sockets and pseudo-terminals. With the argument "job", this program is
 * the topology that the test of kills runs. */
#include "operators/connectors/rig.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sleet/framed.h>
#include <sleet/json.h>
#include <sleet/sleet.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

static const sleet_fields number_field = {(const char *const[]){"n"}, 1};

static sleet_status parse_number(sleet_context *ctx, sleet_str frame, sleet_value *values) {
    if (frame.data[0] == '#') return SLEET_AGAIN;
    if (sleet_number_parse(frame, &values[0]) == SLEET_OK) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_MALFORMED, "no number");
}

#define NUMBERS .parse = parse_number, .fields = &number_field

static sleet_status try_spout(sleet_framed_spout_config config, const char *state) {
    sleet_framed_spout_config *lasting = scratch_alloc(sizeof config);
    *lasting = config;
    return rig_try_spout(&sleet_framed_spout_operator, lasting, state);
}
#define TRY_SPOUT(state, ...) try_spout((sleet_framed_spout_config){__VA_ARGS__}, state)

static void send_text(int fd, const char *text) {
    CHECK_INT(write(fd, text, strlen(text)), strlen(text));
}

static void close_at_end(void *fd) {
    close(*(int *)fd);
}

static int lasting_fd(int fd) {
    CHECK(fd >= 0);
    int *kept = scratch_alloc(sizeof fd);
    *kept = fd;
    test_defer(close_at_end, kept);
    return fd;
}

/* Makes a FIFO called "in", and holds it open. */
static int make_fifo(void) {
    CHECK(mkfifo(scratch_path("in"), 0600) == 0);
    return lasting_fd(open(scratch_path("in"), O_RDWR | O_CLOEXEC));
}

/* Returns the device's end of a terminal, whose other end "in" then links to. */
static int plug_in(void) {
    const int fd = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    CHECK(fd >= 0 && grantpt(fd) == 0 && unlockpt(fd) == 0);
    unlink(scratch_path("in"));
    CHECK(symlink(ptsname(fd), scratch_path("in")) == 0);
    return fd;
}

static bool is_raw(int fd) {
    struct termios mode;
    return tcgetattr(fd, &mode) == 0 && !(mode.c_lflag & (ICANON | ECHO));
}

static void test_lines_are_parsed_and_bad_ones_set_aside(void) {
    const int fd = make_fifo();
    CHECK_OK(TRY_SPOUT(NULL, .path = scratch_path("in"), NUMBERS, .frame_bytes_max = 20));
    send_text(fd, "1\r\n\n# hello\nERR\n2");
    STEP_UNTIL(rig.reject_count == 1);
    send_text(fd, scratch_printf("3\n%0100d", 0));
    STEP_UNTIL(rig.reject_count == 2);
    send_text(fd, "55\n4\n");
    STEP_UNTIL(rig.row_count == 3);
    CHECK_TEXT(rig.rows.data, "{\"n\":1}\n{\"n\":23}\n{\"n\":4}\n");
    CHECK_CONTAINS(rig.rejects.data, "no number");
    CHECK_CONTAINS(rig.rejects.data, "longer than 20 bytes");
    CHECK_INT(rig_count("in", "read"), 5);
}

static void test_frames_that_arrive_together_have_times_of_their_own(void) {
    const int fd = make_fifo();
    CHECK_OK(TRY_SPOUT(NULL, .path = scratch_path("in"), .parse = parse_number,
                       .fields = SLEET_FIELDS("n", "ts"), .time = "ts", .delimiter = "<>"));
    send_text(fd, "7<>7<>");
    STEP_UNTIL(rig.row_count == 2);
    const char *second = strchr(rig.rows.data, '\n') + 1;
    CHECK(strncmp(rig.rows.data, second, strlen(second)) != 0);
}

static void test_a_format_reads_frames_by_the_record_rules(void) {
    const int fd = make_fifo();
    CHECK_OK(TRY_SPOUT(NULL, .path = scratch_path("in"), .format = &sleet_json_format,
                       .fields = &number_field, .columns = SLEET_FIELDS("reading.n")));
    send_text(fd, "{\"reading\":{\"n\":\"1,5\"}}\n{\n");
    STEP_UNTIL(rig.row_count == 1 && rig.reject_count == 1);
    CHECK_TEXT(rig.rows.data, "{\"n\":1.5}\n");
}

/* The first digit counts the frame's bytes, itself included. */
static size_t split_counted(sleet_str bytes) {
    return bytes.data[0] > '0' && bytes.data[0] <= '9' ? (size_t)(bytes.data[0] - '0') : 1;
}

static void test_sized_frames_stay_aligned_across_a_restart(void) {
    const int fd = make_fifo();
    const sleet_framed_spout_config framings[] = {
        {.path = scratch_path("in"), NUMBERS, .frame_bytes = 3},
        {.path = scratch_path("in"), NUMBERS, .split = split_counted},
    };
    for (size_t i = 0; i < 2; i++) {
        const char *state = scratch_path(scratch_printf("state-%zu", i));
        CHECK_OK(try_spout(framings[i], state));
        send_text(fd, "31132");
        STEP_UNTIL(rig.row_count == 1);
        CHECK_OK(sleet_job_checkpoint(rig.job, &test_error));
        CHECK_OK(try_spout(framings[i], state));
        send_text(fd, "2333");
        STEP_UNTIL(rig.row_count == 2);
        CHECK_TEXT(rig.rows.data, "{\"n\":322}\n{\"n\":333}\n");
    }
}

static void test_the_layout_1_fixture_resumes(void) {
    CHECK_EXIT(RUN("cp", "-rT", SOURCE_DIR "/tests/operators/connectors/framed/layout-1",
                   scratch_path("")),
               0);
    send_text(make_fifo(), "33");
    CHECK_OK(
        TRY_SPOUT(scratch_path("state"), .path = scratch_path("in"), NUMBERS, .frame_bytes = 3));
    STEP_UNTIL(rig.row_count == 2);
    CHECK_TEXT(rig.rows.data, "{\"n\":222}\n{\"n\":333}\n");
}

static void test_halves_from_either_side_of_a_restart_are_not_joined(void) {
    const int fd = make_fifo();
    CHECK_OK(TRY_SPOUT(scratch_path("state"), .path = scratch_path("in"), NUMBERS));
    send_text(fd, "11\n22");
    STEP_UNTIL(rig.row_count == 1);
    CHECK_OK(sleet_job_checkpoint(rig.job, &test_error));
    CHECK_OK(TRY_SPOUT(scratch_path("state"), .path = scratch_path("in"), NUMBERS));
    send_text(fd, "3\n44\n");
    STEP_UNTIL(rig.row_count == 1);
    CHECK_TEXT(rig.rows.data, "{\"n\":44}\n");
    CHECK_CONTAINS(rig.rejects.data, "broke off");
    CHECK_CONTAINS(rig.rejects.data, "may have begun before");
}

static void test_a_fifo_takes_one_writer_after_another(void) {
    CHECK_OK(TRY_SPOUT(NULL, .path = scratch_path("in"), NUMBERS));
    STEP_UNTIL(rig_logged("waiting for it") == 1);
    CHECK(mkfifo(scratch_path("in"), 0600) == 0);
    for (size_t i = 1; i <= 3; i++) {
        const int fd = open(scratch_path("in"), O_WRONLY);
        send_text(fd, scratch_printf("%zu\n", i));
        close(fd);
        STEP_UNTIL(rig.row_count == i);
    }
    CHECK_TEXT(rig.rows.data, "{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n");
}

static void test_a_port_is_set_up_again_when_it_comes_back(void) {
    int fd = plug_in();
    CHECK_OK(TRY_SPOUT(NULL, .path = scratch_path("in"), .baud = 9600, NUMBERS));
    STEP_UNTIL(is_raw(fd));
    struct termios mode;
    CHECK(tcgetattr(fd, &mode) == 0 && cfgetispeed(&mode) == B9600);
    send_text(fd, "1\n2");
    STEP_UNTIL(rig.row_count == 1);
    CHECK(unlink(scratch_path("in")) == 0);
    close(fd);
    STEP_UNTIL(rig_logged("waiting for it") == 1);

    fd = lasting_fd(plug_in());
    STEP_UNTIL(is_raw(fd));
    send_text(fd, "3\n");
    STEP_UNTIL(rig.row_count == 2);
    CHECK_TEXT(rig.rows.data, "{\"n\":1}\n{\"n\":3}\n");
    CHECK_CONTAINS(rig.rejects.data, "broke off");
}

static void test_silence_shows_where_a_frame_begins(void) {
    const int fd = make_fifo();
    const sleet_duration gap = SLEET_MILLIS(50);
    send_text(fd, "3.5\n24.5\n");
    CHECK_OK(TRY_SPOUT(NULL, .path = scratch_path("in"), NUMBERS, .frame_gap = gap));
    STEP_UNTIL(rig.row_count == 1);
    CHECK_TEXT(rig.rows.data, "{\"n\":24.5}\n");
    rig_free();

    send_text(fd, "1222");
    CHECK_OK(
        TRY_SPOUT(NULL, .path = scratch_path("in"), NUMBERS, .frame_gap = gap, .frame_bytes = 3));
    STEP_UNTIL(rig.reject_count == 1);
    rig_step_for(10 * gap);
    send_text(fd, "3334");
    STEP_UNTIL(rig.row_count == 1);
    rig_step_for(10 * gap);
    send_text(fd, "555");
    STEP_UNTIL(rig.row_count == 2);
    CHECK_TEXT(rig.rows.data, "{\"n\":333}\n{\"n\":555}\n");
    CHECK_INT(rig.reject_count, 2);
}

/* Each connection sends its number and a half frame, and closes. */
static int connect_next(void *state) {
    int *count = state, ends[2];
    errno = ECONNREFUSED;
    if (*count == 2 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) return -1;
    dprintf(ends[1], "%d\n9", ++*count);
    close(ends[1]);
    return ends[0];
}

static void test_any_descriptor_is_opened_again(void) {
    CHECK_OK(
        TRY_SPOUT(NULL, .open = connect_next, .open_state = scratch_alloc(sizeof(int)), NUMBERS));
    STEP_UNTIL(rig.row_count == 2);
    CHECK_OK(sleet_job_stop(rig.job, &test_error));
    CHECK_TEXT(rig.rows.data, "{\"n\":1}\n{\"n\":2}\n");
    CHECK_INT(rig.reject_count, 2);
}

static void test_mistakes_are_caught_in_planning(void) {
    make_fifo();
    const char *fifo = scratch_path("in"), *absent = scratch_path("absent");
    const struct {
        sleet_framed_spout_config config;
        const char *message;
    } mistakes[] = {
        {{NUMBERS}, "one of `path` and `open`"},
        {{.path = scratch_file("file", ""), NUMBERS}, "neither a serial port nor a FIFO"},
        {{.path = fifo, NUMBERS, .baud = 9600}, "is a FIFO"},
        {{.path = absent, NUMBERS, .baud = 9660}, "must be one of 300, 600"},
        {{.path = absent, NUMBERS, .line = "8X1"}, "as in \"8N1\""},
        {{.path = fifo, NUMBERS, .delimiter = ";", .frame_bytes = 4}, "one of `delimiter`"},
        {{.path = fifo, NUMBERS, .delimiter = ""}, "`delimiter` is empty"},
        {{.path = fifo, NUMBERS, .frame_bytes = 2 << 20}, "`frame_bytes` must be at most"},
        {{.path = fifo, .fields = &number_field}, "one of `parse` and `format`"},
        {{.path = fifo, .parse = parse_number}, "`fields`"},
        {{.path = fifo, NUMBERS, .columns = &number_field}, "are for a `format`"},
        {{.path = fifo, NUMBERS, .time = "ts"}, "\"n\""},
    };
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
        CHECK(try_spout(mistakes[i].config, NULL) != SLEET_OK);
        CHECK_CONTAINS(test_error.message, "spout \"in\"");
        CHECK_CONTAINS(test_error.message, mistakes[i].message);
    }
}

/* Kills */

static int run_job(char *const argv[]) {
    const sleet_topology topology = {
        .components = SLEET_COMPONENTS(
            {.name = "in", SLEET_FRAMED_SPOUT(.path = "in", .baud = 115200, NUMBERS)},
            {.name = "out",
             SLEET_FILE_SINK(.path = "out.csv"),
             .inputs = SLEET_INPUTS({.from = "in"})}),
    };
    const sleet_options options = {.state = "state", .checkpoint_every = SLEET_MILLIS(40)};
    return sleet_program_run(&topology, &options, NULL, argv, NULL, &test_error) != SLEET_OK;
}

static const char *frame_of(int number) {
    return scratch_printf("%d\n", 100000 + number);
}

static bool is_journalled(int number) {
    const char *path = scratch_path("state/files-in/00000000000000000000.journal");
    if (access(path, F_OK) != 0) return false;
    size_t size;
    const char *bytes = read_file(path, &size), *frame = frame_of(number);
    return memmem(bytes, size, frame, strlen(frame)) != NULL;
}

static bool is_written(int number) {
    return strstr(read_file(scratch_path("out.csv"), NULL), frame_of(number)) != NULL;
}

/* The job is killed as a whole or in its worker, each time with frames that no checkpoint has. */
static void test_a_port_loses_no_journalled_frame_through_kills(void) {
    const int fd = lasting_fd(plug_in());
    lasting_fd(open(scratch_path("in"), O_RDONLY | O_NOCTTY | O_CLOEXEC));
    const process_config config = {.argv =
                                       ARGS(realpath("/proc/self/exe", scratch_alloc(4096)), "job"),
                                   .folder = scratch_path("")};
    process *job = process_start(&config);
    WAIT_UNTIL(is_raw(fd), PATIENCE);
    random_seed(1);
    const char *expected = "n\n";
    int sent = 0;
    for (int round = 0; round < 8; round++) {
        for (size_t left = 1 + random_below(20); left > 0; left--) {
            send_text(fd, frame_of(++sent));
            expected = scratch_printf("%s%s", expected, frame_of(sent));
            WAIT_UNTIL(is_journalled(sent), PATIENCE);
        }
        pid_t worker;
        CHECK_INT(process_children(job, &worker, 1), 1);
        if (round % 2) process_signal(job, SIGKILL);
        if (round % 2) process_wait(job, PATIENCE);
        if (round % 2 == 0) kill(worker, SIGKILL);
        WAIT_UNTIL(!pid_alive(worker), PATIENCE);
        if (round % 2) job = process_start(&config);
    }
    send_text(fd, frame_of(++sent));
    WAIT_UNTIL(is_journalled(sent) && is_written(sent), PATIENCE);
    process_signal(job, SIGTERM);
    CHECK_INT(process_wait(job, PATIENCE), 0);
    CHECK_TEXT(read_file(scratch_path("out.csv"), NULL),
               scratch_printf("%s%s", expected, frame_of(sent)));
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "job") == 0) return run_job(argv);
    static const test_case cases[] = {
        TEST(test_lines_are_parsed_and_bad_ones_set_aside),
        TEST(test_frames_that_arrive_together_have_times_of_their_own),
        TEST(test_a_format_reads_frames_by_the_record_rules),
        TEST(test_sized_frames_stay_aligned_across_a_restart),
        TEST(test_the_layout_1_fixture_resumes),
        TEST(test_halves_from_either_side_of_a_restart_are_not_joined),
        TEST(test_a_fifo_takes_one_writer_after_another),
        TEST(test_a_port_is_set_up_again_when_it_comes_back),
        TEST(test_silence_shows_where_a_frame_begins),
        TEST(test_any_descriptor_is_opened_again),
        TEST(test_mistakes_are_caught_in_planning),
        TEST(test_a_port_loses_no_journalled_frame_through_kills),
    };
    return RUN_SUITE("framed", cases, argc, argv);
}
