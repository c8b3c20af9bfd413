#include "operators/connectors/file/output.h"
#include "operators/connectors/file/row_text.h"
#include "support/check.h"
#include "support/files.h"
#include <fcntl.h>
#include <math.h>
#include <sleet/file_sink.h>
#include <sleet/harness.h>
#include <sleet/job.h>
#include <sys/resource.h>
#include <unistd.h>

static const sleet_fields *const two_fields = SLEET_FIELDS("a", "b");
static sleet_harness *harness;

static void stop(void) {
    sleet_harness_free(harness);
    harness = NULL;
}

static sleet_status start_with(sleet_file_sink_config config, sleet_harness_inputs inputs,
                               const char *state) {
    stop();
    const sleet_harness_config bench = {
        .bolt = {.type = &sleet_file_sink_operator, .config = &config},
        .inputs = inputs,
        .options = {.state = state},
    };
    return sleet_harness_new(&bench, &harness, &test_error);
}

static sleet_status start(sleet_file_sink_config config, const char *state) {
    return start_with(config, (sleet_harness_inputs)SLEET_HARNESS_INPUTS({.fields = two_fields}),
                      state);
}

static sleet_status push(sleet_value a, sleet_value b) {
    return sleet_harness_push(harness, 0, SLEET_VALUES(a, b), &test_error);
}

/* The text of one cell, as this sink writes it. */
static const char *cell(sleet_file_sink_config config, sleet_value value) {
    config.path = scratch_path("cell.csv");
    CHECK_OK(start(config, NULL));
    CHECK_OK(push(sleet_null(), value));
    stop();
    char *text = read_file(config.path, NULL);
    text[strlen(text) - 1] = '\0';
    return text + strlen("a,b\n,");
}

static const char *csv(sleet_value value) {
    return cell((sleet_file_sink_config){0}, value);
}

static void every_type_has_a_cell(void) {
    CHECK_TEXT(csv(sleet_null()), "");
    CHECK_TEXT(csv(sleet_bool(false)), "false");
    CHECK_TEXT(csv(sleet_i64(INT64_MIN)), "-9223372036854775808");
    CHECK_TEXT(csv(sleet_u64(UINT64_MAX)), "18446744073709551615");
    CHECK_TEXT(csv(sleet_f64(0.1 + 0.2)), "0.30000000000000004");
    CHECK_TEXT(csv(sleet_f64(NAN)), "nan");
    CHECK_TEXT(csv(sleet_timestamp(SLEET_MILLIS(1704067200250))), "2024-01-01T00:00:00.250Z");
    CHECK_TEXT(csv(sleet_binary("\x00\xfe", 2)), "00fe");
}

static void text_is_quoted_only_where_needed(void) {
    CHECK_TEXT(csv(sleet_text("Süd 7")), "Süd 7");
    CHECK_TEXT(csv(sleet_text("")), "\"\"");
    CHECK_TEXT(csv(sleet_text("a,b")), "\"a,b\"");
    CHECK_TEXT(csv(sleet_text("5\" pipe")), "\"5\"\" pipe\"");
    CHECK_TEXT(csv(sleet_text("two\nlines")), "\"two\nlines\"");
    CHECK_TEXT(csv(sleet_text("a\rb")), "\"a\rb\"");
}

/* Text is searched 16 bytes at a time, with what lies past its end masked. */
static void a_byte_that_needs_quotes_is_seen_at_any_place(void) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGH";
    for (int size = 1; size < (int)sizeof letters; size++) {
        CHECK_TEXT(csv(sleet_string(letters, (size_t)size)), scratch_printf("%.*s", size, letters));
        for (int place = 0; place < size; place++) {
            const char *text = scratch_printf("%.*s%c%.*s", place, letters, size % 2 ? ',' : '\n',
                                              size - place - 1, letters);
            CHECK_TEXT(csv(sleet_string(text, (size_t)size)), scratch_printf("\"%s\"", text));
        }
    }
}

static void a_comma_in_the_next_cell_quotes_only_that_cell(void) {
    const char *path = scratch_path("next.csv");
    CHECK_OK(start((sleet_file_sink_config){.path = path}, NULL));
    CHECK_OK(push(sleet_text("seventeen letters"), sleet_text(",")));
    stop();
    CHECK_TEXT(read_file(path, NULL), "a,b\nseventeen letters,\",\"\n");
}

static void formulas_stay_text_and_numbers_stay_numbers(void) {
    static const char *const formulas[] = {"=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "--3"};
    for (size_t i = 0; i < sizeof formulas / sizeof *formulas; i++) {
        const sleet_value text = sleet_text(formulas[i]);
        CHECK_TEXT(csv(text), scratch_printf("'%s", formulas[i]));
        CHECK_TEXT(cell((sleet_file_sink_config){.raw = true}, text), formulas[i]);
    }
    CHECK_TEXT(csv(sleet_text("=IF(1,\"a\")")), "\"'=IF(1,\"\"a\"\")\"");

    static const char *const plain[] = {"-3.5", "+4917012345", "-1e-3", "-", "a=b", " "};
    for (size_t i = 0; i < sizeof plain / sizeof *plain; i++)
        CHECK_TEXT(csv(sleet_text(plain[i])), plain[i]);
    CHECK_TEXT(csv(sleet_f64(-3.5)), "-3.5");
}

static void epoch_times_are_exact(void) {
    static const struct {
        sleet_time_unit unit;
        sleet_time time;
        const char *text;
    } cases[] = {
        {SLEET_UNIT_S, 0, "0"},
        {SLEET_UNIT_S, SLEET_MILLIS(1704067200050), "1704067200.05"},
        {SLEET_UNIT_S, -1, "-0.000000001"},
        {SLEET_UNIT_S, SLEET_TIME_MIN, "-9223372036.854775808"},
        {SLEET_UNIT_MS, SLEET_MILLIS(1704067200050), "1704067200050"},
        {SLEET_UNIT_MS, SLEET_MICROS(-1500), "-1.5"},
        {SLEET_UNIT_US, 1001, "1.001"},
        {SLEET_UNIT_NS, SLEET_TIME_MAX, "9223372036854775807"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const sleet_file_sink_config config = {.time_unit = cases[i].unit};
        CHECK_TEXT(cell(config, sleet_timestamp(cases[i].time)), cases[i].text);
    }
}

static const char *one_row(const char *name, sleet_file_sink_config config) {
    config.path = scratch_path(name);
    CHECK_OK(start(config, NULL));
    CHECK_OK(push(sleet_text("=x;\"y"), sleet_timestamp(SLEET_MILLIS(1500))));
    stop();
    return read_file(config.path, NULL);
}

static void format_follows_the_extension_or_the_option(void) {
    CHECK_TEXT(one_row("r.JSONL", (sleet_file_sink_config){0}),
               "{\"a\":\"=x;\\\"y\",\"b\":\"1970-01-01T00:00:01.500Z\"}\n");
    sleet_file_sink_config config = {.time_unit = SLEET_UNIT_S};
    CHECK_TEXT(one_row("r.tsv", config), "a\tb\n\"'=x;\"\"y\"\t1.5\n");
    config.delimiter = ';';
    CHECK_TEXT(one_row("r", config), "a;b\n\"'=x;\"\"y\";1.5\n");
    config.format = SLEET_WRITE_JSON_LINES;
    CHECK_TEXT(one_row("r.csv", config), "{\"a\":\"=x;\\\"y\",\"b\":1.5}\n");
}

static void header_replaces_an_old_file_even_with_no_rows(void) {
    const sleet_file_sink_config config = {.path = scratch_file("r.csv", "old,rows\n1,2\n3,4\n")};
    const sleet_harness_inputs in = SLEET_HARNESS_INPUTS({.fields = SLEET_FIELDS("=a", "b,c")});
    CHECK_OK(start_with(config, in, NULL));
    CHECK_OK(sleet_harness_finish(harness, &test_error));
    stop();
    CHECK_TEXT(read_file(config.path, NULL), "'=a,\"b,c\"\n");
}

static void an_old_file_stays_until_the_first_row_or_checkpoint(void) {
    const sleet_file_sink_config config = {.path = scratch_file("r.csv", "old,rows\n")};
    CHECK_OK(start(config, NULL));
    CHECK_TEXT(read_file(config.path, NULL), "old,rows\n");
    CHECK_OK(push(sleet_i64(1), sleet_i64(2)));
    CHECK_TEXT(read_file(config.path, NULL), "a,b\n1,2\n");

    CHECK_OK(start(config, scratch_path("state")));
    CHECK_OK(sleet_harness_checkpoint(harness, &test_error));
    stop();
    CHECK_TEXT(read_file(config.path, NULL), "a,b\n");
}

static size_t size_after_a_flood(const char *path) {
    for (int i = 0; i < 100; i++)
        CHECK_OK(
            sleet_harness_queue(harness, 0, SLEET_VALUES(sleet_i64(1), sleet_i64(2)), &test_error));
    CHECK_OK(sleet_harness_advance(harness, 0, &test_error));
    return strlen(read_file(path, NULL));
}

static void a_flood_is_written_after_a_moment_or_before_a_checkpoint(void) {
    const char *path = scratch_path("flood.csv");
    CHECK_OK(start((sleet_file_sink_config){.path = path}, scratch_path("state")));
    CHECK_INT(size_after_a_flood(path), 4);
    CHECK_OK(sleet_harness_advance(harness, SLEET_MILLIS(20), &test_error));
    CHECK_INT(size_after_a_flood(path), 404);
    CHECK_OK(sleet_harness_checkpoint(harness, &test_error));
    CHECK_OK(sleet_harness_restart(harness, 0, &test_error));
    CHECK_INT(strlen(read_file(path, NULL)), 804);
    stop();
}

static void a_lone_null_is_no_empty_line(void) {
    const sleet_file_sink_config config = {.path = scratch_path("r.csv")};
    const sleet_harness_inputs in = SLEET_HARNESS_INPUTS({.fields = SLEET_FIELDS("a")});
    CHECK_OK(start_with(config, in, NULL));
    CHECK_OK(sleet_harness_push(harness, 0, SLEET_VALUES(sleet_null()), &test_error));
    stop();
    CHECK_TEXT(read_file(config.path, NULL), "a\n\"\"\n");
}

static void the_longest_quoting_fits(void) {
    enum { SIZE = 100000 };
    static char quotes[SIZE];
    memset(quotes, '"', SIZE);
    const char *text = csv(sleet_string(quotes, SIZE));
    CHECK_INT(strspn(text, "\""), 2 * SIZE + 2);
    CHECK_INT(strlen(text), 2 * SIZE + 2);
}

static void cells_may_share_their_text_and_their_time(void) {
    enum { ROWS = 200, QUOTES = 3000 };
    sleet_arena arena = {0};
    row_text rows;
    const sleet_file_sink_config style = {
        .format = SLEET_WRITE_CSV, .delimiter = ',', .time_unit = SLEET_UNIT_MS};
    CHECK_OK(row_text_init(&rows, &style, two_fields, &arena));
    const char *quotes = memset(scratch_alloc(2 * QUOTES + 2), '"', 2 * QUOTES + 2);

    sleet_batch batch = {0};
    sleet_buffer expected = {0}, written = {0};
    CHECK_OK(sleet_batch_start(&batch, 2, ROWS));
    for (int row = 0; row < ROWS; row++) {
        const sleet_value time = sleet_timestamp(SLEET_MILLIS(row / 3));
        CHECK_OK(sleet_batch_append(
            &batch, SLEET_VALUES(time, sleet_string(quotes, row ? 0 : QUOTES)).items, 0));
        sleet_batch_column(&batch, 1).words[row] = sleet_text_word(0, QUOTES);
        CHECK_OK(sleet_buffer_printf(&expected, "%d,%.*s\n", row / 3, 2 * QUOTES + 2, quotes));
    }
    CHECK_OK(row_text_encode(&rows, &batch, &written));
    CHECK_INT(written.size, expected.size);
    CHECK(memcmp(written.data, expected.data, expected.size) == 0);
    sleet_buffer_release(&written);
    sleet_buffer_release(&expected);
    sleet_batch_release(&batch);
    sleet_arena_release(&arena);
}

static void inputs_need_equal_fields(void) {
    const sleet_file_sink_config config = {.path = scratch_path("r.csv")};
    sleet_harness_input in[] = {{.fields = two_fields}, {.fields = SLEET_FIELDS("b", "a")}};
    CHECK_STATUS(start_with(config, (sleet_harness_inputs){in, 2}, NULL), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "\"in0\" has \"a\", \"b\" and \"in1\" has \"b\", \"a\"");

    in[1].fields = two_fields;
    CHECK_OK(start_with(config, (sleet_harness_inputs){in, 2}, NULL));
    CHECK_OK(sleet_harness_push(harness, 1, SLEET_VALUES(sleet_i64(1), sleet_i64(2)), &test_error));
    CHECK_OK(push(sleet_i64(3), sleet_i64(4)));
    stop();
    CHECK_TEXT(read_file(config.path, NULL), "a,b\n1,2\n3,4\n");
}

static void bad_settings_are_named(void) {
    CHECK_STATUS(start((sleet_file_sink_config){0}, NULL), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "needs a path");
    CHECK_STATUS(start((sleet_file_sink_config){.path = "-", .delimiter = '.'}, NULL),
                 SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "the delimiter '.'");
    CHECK_STATUS(start((sleet_file_sink_config){.path = scratch_path("no/r.csv")}, NULL),
                 SLEET_ERR_IO);
    CHECK_CONTAINS(test_error.message, "no/r.csv: No such file or directory");
}

/* Leaves "1,1" under a checkpoint and "2,2" after it. */
static sleet_file_sink_config crash_after_checkpoint(void) {
    const sleet_file_sink_config config = {.path = scratch_path("r.csv")};
    CHECK_OK(start(config, scratch_path("state")));
    CHECK_OK(push(sleet_i64(1), sleet_i64(1)));
    CHECK_OK(sleet_harness_checkpoint(harness, &test_error));
    CHECK_OK(push(sleet_i64(2), sleet_i64(2)));
    stop();
    CHECK_TEXT(read_file(config.path, NULL), "a,b\n1,1\n2,2\n");
    return config;
}

static void resuming_cuts_back_to_the_checkpoint(void) {
    const sleet_file_sink_config config = crash_after_checkpoint();
    CHECK_OK(start(config, scratch_path("state")));
    CHECK_OK(push(sleet_i64(3), sleet_i64(3)));
    stop();
    CHECK_TEXT(read_file(config.path, NULL), "a,b\n1,1\n3,3\n");
}

static void resuming_refuses_another_file_and_leaves_it_alone(void) {
    static const struct {
        const char *text, *complaint;
    } cases[] = {
        {"a,b\n", "is shorter than at the last checkpoint (4 bytes, not 8)"},
        {"a,b\n7,7\nsomething else\n", "was replaced or edited"},
    };
    const sleet_file_sink_config config = crash_after_checkpoint();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        scratch_file("r.csv", cases[i].text);
        CHECK_STATUS(start(config, scratch_path("state")), SLEET_ERR_STATE);
        CHECK_CONTAINS(test_error.message, cases[i].complaint);
        CHECK_TEXT(read_file(config.path, NULL), cases[i].text);
    }
    unlink(config.path);
    CHECK_STATUS(start(config, scratch_path("state")), SLEET_ERR_STATE);
    CHECK_CONTAINS(test_error.message, "r.csv is gone");
    CHECK(access(config.path, F_OK) != 0);
}

static void rows_of_another_form_begin_a_new_file(void) {
    sleet_file_sink_config config = crash_after_checkpoint();
    config.time_unit = SLEET_UNIT_MS;
    for (int run = 0; run < 2; run++) { /* the first ends before its checkpoint */
        CHECK_OK(start(config, scratch_path("state")));
        CHECK_OK(push(sleet_i64(3), sleet_i64(3)));
        stop();
        CHECK_TEXT(read_file(scratch_path("r.1.csv"), NULL), "a,b\n1,1\n");
        CHECK_TEXT(read_file(config.path, NULL), "a,b\n3,3\n");
    }
}

static void a_file_has_one_writer(void) {
    const sleet_file_sink_config config = {.path = scratch_path("r.csv")};
    CHECK_OK(start(config, NULL));
    const sleet_topology rival = {
        .components = SLEET_COMPONENTS({.name = "in", SLEET_INLET(0), .fields = SLEET_FIELDS("c")},
                                       {.name = "out",
                                        .inputs = SLEET_INPUTS({.from = "in"}),
                                        SLEET_FILE_SINK(.path = config.path)})};
    sleet_job *second;
    CHECK_STATUS(sleet_job_new(&rival, NULL, &second, &test_error), SLEET_ERR_IO);
    stop();
    CHECK_CONTAINS(test_error.message, "another sink or job is writing");
    CHECK_TEXT(read_file(config.path, NULL), "a,b\n");
}

static const char *continued(const char *text, bool is_csv) {
    output out = output_at(scratch_file("r", text));
    out.fd = open(out.path, O_RDWR | O_APPEND | O_CLOEXEC);
    out.size = strlen(text);
    sleet_str next = {"next\n", 5};
    CHECK_OK(output_continue(&out, is_csv, &test_error));
    CHECK_OK(output_write(&out, &next, &test_error));
    output_close(&out);
    return read_file(out.path, NULL);
}

static void continuing_keeps_whole_lines_only(void) {
    CHECK_TEXT(continued("a,b\n1,2\n", true), "a,b\n1,2\nnext\n");
    CHECK_TEXT(continued("a,b\n1,2\n3,", true), "a,b\n1,2\nnext\n");
    CHECK_TEXT(continued("a,", true), "next\n");
    CHECK_TEXT(continued("a\n\"x\"\"\ny\"\n\"torn\nin quotes\n", true), "a\n\"x\"\"\ny\"\nnext\n");
    CHECK_TEXT(continued("{\"a\":\"\\\"\"}\n{\"a", false), "{\"a\":\"\\\"\"}\nnext\n");
    CHECK_TEXT(continued(scratch_printf("a\n\"%*s\n", 200000, ""), true), "a\nnext\n");
}

static void a_full_disk_is_named(void) {
    CHECK_STATUS(start((sleet_file_sink_config){.path = "/dev/full"}, NULL), SLEET_ERR_IO);
    CHECK_CONTAINS(test_error.message, "cannot write /dev/full: the disk is full");
}

static void the_size_limit_raises_no_signal_and_leaves_no_half_line(void) {
    const sleet_file_sink_config config = {.path = scratch_path("r.csv")};
    CHECK_OK(start(config, NULL));
    struct rlimit before;
    CHECK(getrlimit(RLIMIT_FSIZE, &before) == 0);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){10, before.rlim_max}) == 0);
    const sleet_status status = push(sleet_i64(123456), sleet_i64(7890));
    CHECK(setrlimit(RLIMIT_FSIZE, &before) == 0);
    stop();
    CHECK_STATUS(status, SLEET_ERR_IO);
    CHECK_CONTAINS(test_error.message, "r.csv: File too large");
    CHECK_TEXT(read_file(config.path, NULL), "a,b\n");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(every_type_has_a_cell),
        TEST(text_is_quoted_only_where_needed),
        TEST(a_byte_that_needs_quotes_is_seen_at_any_place),
        TEST(a_comma_in_the_next_cell_quotes_only_that_cell),
        TEST(formulas_stay_text_and_numbers_stay_numbers),
        TEST(epoch_times_are_exact),
        TEST(format_follows_the_extension_or_the_option),
        TEST(header_replaces_an_old_file_even_with_no_rows),
        TEST(an_old_file_stays_until_the_first_row_or_checkpoint),
        TEST(a_flood_is_written_after_a_moment_or_before_a_checkpoint),
        TEST(a_lone_null_is_no_empty_line),
        TEST(the_longest_quoting_fits),
        TEST(cells_may_share_their_text_and_their_time),
        TEST(inputs_need_equal_fields),
        TEST(bad_settings_are_named),
        TEST(resuming_cuts_back_to_the_checkpoint),
        TEST(resuming_refuses_another_file_and_leaves_it_alone),
        TEST(rows_of_another_form_begin_a_new_file),
        TEST(a_file_has_one_writer),
        TEST(continuing_keeps_whole_lines_only),
        TEST(a_full_disk_is_named),
        TEST(the_size_limit_raises_no_signal_and_leaves_no_half_line),
    };
    return RUN_SUITE("file_sink", cases, argc, argv);
}
