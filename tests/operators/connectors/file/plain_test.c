/* The short way through plain CSV rows against the long one, on files of random layout. */
#include "operators/formats/reading.h"

enum { FILES = 48, ROWS = 2500 };
enum { DEVICE, TS, FIRST, SECOND, UNWANTED, COLUMNS };

/* One of the first `usual` in the array; in an odd row, now and then any. */
#define PICK(array, usual, odd) \
    ((array)[random_below((odd) && random_below(3) == 0 ? sizeof(array) / sizeof *(array) \
                                                        : (usual))])

typedef struct dialect {
    char delimiter;
    size_t order[COLUMNS];
    size_t usual_cells; /* how many of the kinds of value below, from integers on */
    const char *time, *end;
} dialect;

static const char *const times[] = {"17000", "17001000", "16999999", "17000000000", "1700000000",
                                    "1",     "x",        "99999",    "202403041"};
static const char *const ends[] = {"\n", "\r\n", "\r", "\n\n"};

static dialect random_dialect(void) {
    dialect d = {.delimiter = ",;\t|"[random_below(4)], .usual_cells = 3 + 2 * random_below(4)};
    for (size_t i = 0; i < COLUMNS; i++) {
        const size_t other = random_below(i + 1);
        d.order[i] = d.order[other];
        d.order[other] = i;
    }
    return d;
}

static void write_cell(sleet_buffer *text, const dialect *d, size_t column, bool odd) {
    static const char *const values[] = {"7",        "-0",
                                         "12345678", "1.234",
                                         "-0.001",   "-12.5",
                                         "5.",       "123456.789",
                                         ".1234567", "",
                                         ".",        "-",
                                         "open",     "NA",
                                         "1e3",      "+4",
                                         "1.2.3",    "1,5",
                                         "1 2",      "é",
                                         "\"8\"",    "-.",
                                         "1:",       "1e999",
                                         "1.0,5",    "99999999999999999999"};
    if (column == TS)
        CHECK_OK(sleet_buffer_printf(text, "%s%05d", odd ? PICK(times, 5, odd) : d->time,
                                     (int)random_below(100000)));
    else if (column == DEVICE && !(odd && random_below(9) == 0))
        CHECK_OK(sleet_buffer_printf(text, "%0*d", (int)random_below(odd ? 300 : 30), 7));
    else
        CHECK_OK(sleet_buffer_printf(text, "%s", PICK(values, d->usual_cells, odd)));
}

/* Rows come in runs of one kind of time and of line end, and a few are odd in some way. */
static const char *random_file(void) {
    static const char *const names[COLUMNS] = {"device", "ts", "first", "second", "unwanted"};
    dialect d = random_dialect();
    sleet_buffer text = {0};
    for (size_t i = 0; i < COLUMNS; i++)
        CHECK_OK(sleet_buffer_printf(&text, "%s%c", names[d.order[i]],
                                     i + 1 < COLUMNS ? d.delimiter : '\n'));
    for (size_t row = 0; row < ROWS; row++) {
        if (row % 200 == 0) d.end = PICK(ends, 2, false);
        if (row % 70 == 0) d.time = PICK(times, 5, false);
        const bool odd = random_below(60) == 0;
        const size_t width = odd && random_below(9) == 0 ? 1 + random_below(COLUMNS + 2) : COLUMNS;
        for (size_t i = 0; i < width; i++) {
            if (i) CHECK_OK(sleet_buffer_printf(&text, "%c", d.delimiter));
            write_cell(&text, &d, d.order[i % COLUMNS], odd);
        }
        CHECK_OK(sleet_buffer_printf(&text, "%s", odd ? PICK(ends, 2, odd) : d.end));
    }
    const char *path = scratch_file("a.csv", text.data);
    sleet_buffer_release(&text);
    return path;
}

/* Its job ends here, so that it does not outlive the config. */
static const reading *read_with(sleet_file_spout_config config) {
    reading *r =
        reading_run(&(sleet_component){.type = &sleet_file_spout_operator, .config = &config});
    sleet_job_free(r->job);
    r->job = NULL;
    return r;
}

static void plain_rows_read_as_any_others_do(void) {
    size_t rows = 0, rejects = 0;
    random_seed(1);
    for (size_t file = 0; file < FILES; file++) {
        sleet_file_spout_config config = {
            .path = random_file(),
            .fields = SLEET_FIELDS("device", "ts", "first", "second"),
            .time = "ts",
            .text = &reading_key,
            .required = &reading_key,
            .time_unit = random_below(4) ? SLEET_UNIT_DEFAULT : SLEET_UNIT_US,
            .decimal = "\0\0.,"[random_below(4)],
            .lateness = SLEET_SECONDS(50000 * (int64_t)random_below(2)),
            .descending = random_below(3) == 0,
        };
        const reading *quick = read_with(config);
        /* With a word for a missing value no row is plain, and this one is in no file. */
        config.missing = SLEET_FIELDS("absent");
        const reading *slow = read_with(config);
        CHECK(strcmp(quick->rows.data, slow->rows.data) == 0);
        CHECK_TEXT(quick->rejects.data, slow->rejects.data);
        CHECK_INT(quick->watermark, slow->watermark);
        rows += quick->row_count;
        rejects += quick->reject_count;
    }
    CHECK(rows > FILES * ROWS / 2 && rejects > FILES);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(plain_rows_read_as_any_others_do),
    };
    return RUN_SUITE("plain", cases, argc, argv);
}
