/* The file spout against a naive model, which scans a byte at a time and converts a cell at a time,
 * on CSV files of random layout. */
#include "operators/formats/cell.h"
#include "operators/formats/csv_model.h"
#include "operators/formats/reading.h"
#include "operators/formats/time/folds.h"
#include "operators/formats/time/times.h"

#include <time.h>

enum { FILES = 64, ROWS = 2500, RECORD_BYTES = 4096 };
enum { DEVICE, TS, FIRST, SECOND, FIELDS, UNWANTED = FIELDS, COLUMNS };
static const char *const names[COLUMNS] = {"device", "ts", "first", "second", "unwanted"};

/* Sniffing ends somewhere among these rows, so they teach the dialect nothing. */
enum { CALM_FROM = 200, SNIFFED_LINES = 500, CALM_TO = 1100 };

/* Files */

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PICK(array) ((array)[random_below(COUNT(array))])

typedef struct style {
    char delimiter;
    size_t order[COLUMNS];
    size_t usual_from, usual_count; /* among the values below */
    size_t time;
    const char *end;
    bool quoted;
} style;

typedef enum mood { USUAL, CALM, ODD } mood;

/* Each takes two numbers from 10 to 59. In Berlin, that night had the hour from 02:00 twice. */
static const char *const times[][3] = {{"17000", "", "0"},
                                       {"17001000", "", "0"},
                                       {"170000", "", ".25"},
                                       {"170000000000000", "", ""},
                                       {"2023-10-29T02:", ":", ""},
                                       {"2023-10-29 01:", ":", ".5+01:00"},
                                       {"2023-10-29T02:", ":", ".123456Z"},
                                       {"29.10.2023 02:", ":", ""},
                                       /* Only in odd rows: */
                                       {"x", "", ""},
                                       {"", "", ""},
                                       {"999999", "", ""},
                                       {"2023102902", "", ""},
                                       {"2023-02-29T02:", ":", "Z"},
                                       {"2023-10-29T24:", ":", "Z"}};
enum { USUAL_TIMES = 8 };

static const char *const values[] = {"7",
                                     "-0",
                                     "12345678",
                                     "1.234",
                                     "-0.001",
                                     "-12.5",
                                     "5.",
                                     "-999",
                                     "",
                                     "123456.789",
                                     "22.559999465942383",
                                     "-999.0",
                                     "1,5",
                                     "-0,25",
                                     "1,234",
                                     "52,52000812",
                                     "-999,0",
                                     "0,123",
                                     ".",
                                     "-",
                                     "open",
                                     "NA",
                                     "1e3",
                                     "+4",
                                     "1.2.3",
                                     ".1234567",
                                     "1 2",
                                     "é",
                                     "\xff",
                                     "\"8\"",
                                     "-.",
                                     "1:",
                                     "1e999",
                                     "1.013,5",
                                     " 3 ",
                                     "99999999999999999999",
                                     "a\"b",
                                     "\"a\"\"b\"",
                                     "\"a\nb\"",
                                     "\"a\"b"};
enum { USUAL_VALUES = 18 };

static void write_cell(sleet_buffer *text, const style *s, size_t column, mood m) {
    const bool odd = m == ODD && random_below(3) == 0;
    const char *cell = m == CALM ? "7"
                       : odd
                           ? PICK(values)
                           : values[(s->usual_from + random_below(s->usual_count)) % USUAL_VALUES];
    char room[320];
    if (column == TS) {
        const char *const *form = odd ? PICK(times) : times[s->time];
        snprintf(room, sizeof room, "%s%d%s%d%s", form[0], 10 + (int)random_below(50), form[1],
                 10 + (int)random_below(50), form[2]);
        cell = room;
    } else if (column == DEVICE && !odd) {
        snprintf(room, sizeof room, "%0*d", (int)random_below(m == ODD ? 300 : 40), 7);
        cell = room;
    }
    const char *quote = !odd && (s->quoted || strchr(cell, s->delimiter)) ? "\"" : "";
    CHECK_OK(sleet_buffer_printf(text, "%s%s%s", quote, cell, quote));
}

static void write_header(sleet_buffer *text, style *s) {
    s->delimiter = ",;\t|"[random_below(4)];
    for (size_t i = 0; i < COLUMNS; i++) {
        const size_t other = random_below(i + 1);
        s->order[i] = s->order[other];
        s->order[other] = i;
    }
    for (size_t i = 0; i < COLUMNS; i++)
        CHECK_OK(sleet_buffer_printf(text, "%s%c", names[s->order[i]],
                                     i + 1 < COLUMNS ? s->delimiter : '\n'));
}

/* Rows come in runs of one style, and a few are odd in some way. */
static void write_file(sleet_buffer *text) {
    static const char *const ends[] = {"\n", "\r\n", "\r", "\n\n"};
    style s = {.usual_from = 3 * random_below(6), .usual_count = 1 + random_below(8)};
    const size_t odds = random_below(2) ? 30 : 600;
    write_header(text, &s);
    for (size_t row = 0; row < ROWS; row++) {
        if (row > CALM_TO && random_below(700) == 0) write_header(text, &s);
        if (row % 200 == 0) s.end = PICK(ends), s.quoted = random_below(4) == 0;
        if (row % 70 == 0) s.time = random_below(USUAL_TIMES);
        const mood m = row >= CALM_FROM && row < CALM_TO ? CALM : random_below(odds) ? USUAL : ODD;
        const size_t width =
            m == ODD && random_below(9) == 0 ? 1 + random_below(COLUMNS + 2) : COLUMNS;
        for (size_t i = 0; i < width; i++) {
            if (i) CHECK_OK(sleet_buffer_append(text, &s.delimiter, 1));
            write_cell(text, &s, s.order[i % COLUMNS], m);
        }
        CHECK_OK(sleet_buffer_printf(text, "%s", m == ODD ? PICK(ends) : s.end));
    }
}

/* The model */

typedef struct model {
    const sleet_file_spout_config *config;
    time_rules times;
    dialect seen;
    fold_table folds;
    sleet_event_clock clock;
    bool sniffing;
    char delimiter;
    size_t places[COLUMNS];
    csv_scanner scanner;
    char unquoted[RECORD_BYTES];
    sleet_buffer rows, rejects; /* as a `reading` has them */
} model;

static bool read_header(model *m, const csv_text *text) {
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        if (csv_model_scan(&m->scanner, text, *delimiter) != CSV_RECORD) continue;
        size_t found = 0;
        for (size_t cell = 0; cell < m->scanner.count; cell++)
            for (size_t i = 0; i < COLUMNS; i++)
                if (str_is(m->scanner.cells[cell], names[i])) m->places[i] = cell, found++;
        if (!found) continue;
        m->delimiter = *delimiter;
        if (*delimiter == ';') m->seen.shown |= DIALECT_SEMICOLONS;
        return true;
    }
    return false;
}

static const char *convert_cell(model *m, size_t field, sleet_str text, sleet_value *out) {
    *out = sleet_string(text.data, text.size);
    if (field == TS) {
        *out = sleet_timestamp(0);
        const char *fault = times_parse(text, &m->times, &m->seen, &out->time);
        if (fault || out->time < SLEET_SECONDS(4000000000)) return fault;
        return "is in the future: check `time_zone` and `time_unit`, or "
               "raise `max_future`";
    }
    if (field == DEVICE && text.size == 0) return "has no value";
    const char *fault = field == DEVICE ? NULL : cell_parse(out, &m->config->rules, &m->seen);
    const sleet_value missing = sleet_i64(-999);
    if (m->config->missing && sleet_value_equal(out, &missing)) *out = sleet_null();
    if (fault || out->type != SLEET_STRING || sleet_utf8_prefix(text) == text.size) return fault;
    return "is not UTF-8: for a file, set `encoding`, such as to windows-1252";
}

static void emit_row(model *m, sleet_value *row) {
    if (m->seen.fold.change)
        CHECK_OK(folds_settle(&m->folds, sleet_values_hash(SLEET_VALUES(row[DEVICE])),
                              sleet_values_hash((sleet_values){row + TS + 1, FIELDS - TS - 1}),
                              &m->seen.fold, &row[TS].time));
    const sleet_time mirrored = sleet_time_mirror(row[TS].time, m->config->descending);
    reading_write_row(&m->rows, (sleet_values){row, FIELDS},
                      sleet_event_clock_observe(&m->clock, mirrored));
}

/* Returns NULL, or why the record in the scanner is malformed. */
static const char *read_record(model *m) {
    const csv_scanner *s = &m->scanner;
    size_t filled = 0;
    for (size_t i = 0; i < s->count; i++)
        if (s->cells[i].size) filled = i + 1;
    if (filled == 0) return NULL;
    bool lacks_a_field = false;
    for (size_t i = 0; i < FIELDS; i++) lacks_a_field |= m->places[i] >= s->count;
    if (lacks_a_field || filled > COLUMNS)
        return scratch_printf("%zu cell%s, where the header has 5", s->count,
                              s->count == 1 ? "" : "s");

    sleet_value row[FIELDS];
    const char *detail = NULL;
    for (size_t i = 0; i < FIELDS && (!detail || m->sniffing); i++) {
        const sleet_str cell = s->cells[m->places[i]];
        const char *fault = convert_cell(m, i, cell, &row[i]);
        const int shown = (int)sleet_utf8_prefix(cell);
        if (fault && cell.size == 0) detail = scratch_printf("\"%s\" %s", names[i], fault);
        if (fault && cell.size)
            detail = scratch_printf("%s \"%.*s%s\" %s", names[i], shown, cell.data,
                                    shown < (int)cell.size ? "..." : "", fault);
    }
    if (!detail && !m->sniffing) emit_row(m, row);
    return detail;
}

static void read_lines(model *m, sleet_str bytes, size_t lines_max) {
    csv_scanner *s = &m->scanner;
    m->seen.previous = SLEET_TIME_MIN;
    for (size_t line = 1; bytes.size && line <= lines_max; line += s->lines) {
        const csv_text text = {.bytes = bytes, .last = true};
        const char *fault = NULL;
        if (!read_header(m, &text)) {
            const bool whole = csv_model_scan(s, &text, m->delimiter) == CSV_RECORD;
            fault = whole ? read_record(m) : NULL;
            if (!whole || (fault && is_digit(fault[0]) && s->lines > 1)) {
                fault = "a quote is not closed, or text follows the closing quote";
                csv_scan_line(s, &text);
            }
        }
        if (fault && !m->sniffing)
            CHECK_OK(sleet_buffer_printf(&m->rejects, "%zu: %s: %.*s\n", line, fault,
                                         (int)s->text_size, bytes.data));
        bytes = str_after(bytes, s->size);
    }
}

/* The comparison */

/* Shows only the first line that differs. */
static void check_same_lines(const char *actual, const char *expected) {
    size_t same = 0, line = 0;
    for (; actual[same] && actual[same] == expected[same]; same++)
        if (actual[same] == '\n') line = same + 1;
    if (actual[same] != expected[same])
        CHECK_TEXT(scratch_printf("%.400s", actual + line),
                   scratch_printf("%.400s", expected + line));
}

static void check_against_model(const reading *r, const sleet_file_spout_config *config,
                                sleet_buffer *text) {
    static model m;
    m = (model){.config = config,
                .times = {.unit = config->time_unit, .descending = config->descending},
                .clock = {sleet_duration_or(config->lateness, 0), SLEET_TIME_MIN},
                .scanner = {.limits = {RECORD_BYTES, SIZE_MAX}, .unquoted = m.unquoted}};
    CHECK_OK(zone_load(&m.times.zone, config->time_zone, NULL));
    CHECK_OK(sleet_buffer_printf(&m.rejects, "%s", ""));
    const size_t size = text->size;
    CHECK_OK(sleet_buffer_printf(text, "\n%*s", CSV_PADDING, ""));
    m.sniffing = true;
    read_lines(&m, (sleet_str){text->data, size}, SNIFFED_LINES);
    m.sniffing = false;
    read_lines(&m, (sleet_str){text->data, size}, SIZE_MAX);

    check_same_lines(r->rejects.data, m.rejects.data);
    check_same_lines(r->rows.data, m.rows.data);
    sleet_buffer_release(&m.rows);
    sleet_buffer_release(&m.rejects);
    folds_release(&m.folds);
    zone_release(&m.times.zone);
}

static void any_file_reads_as_the_model_reads_it(void) {
    size_t rows = 0, rejects = 0;
    random_seed(1);
    for (size_t file = 0; file < FILES; file++) {
        sleet_buffer text = {0};
        write_file(&text);
        const sleet_file_spout_config config = {
            .path = write_bytes("a.csv", "w", text.data, text.size),
            .fields = SLEET_FIELDS("device", "ts", "first", "second"),
            .time = "ts",
            .text = &reading_key,
            .required = &reading_key,
            .missing = random_below(4) ? NULL : SLEET_FIELDS("-999"),
            .time_zone = random_below(2) ? "Europe/Berlin" : NULL,
            .time_unit = random_below(4) ? SLEET_UNIT_DEFAULT : SLEET_UNIT_US,
            .decimal = "\0\0\0\0.,"[random_below(6)],
            .lateness = random_below(2) ? SLEET_SECONDS(50000) : SLEET_NO_TIME,
            .descending = random_below(3) == 0,
            .record_bytes_max = RECORD_BYTES,
        };
        reading *r =
            reading_run(&(sleet_component){.type = &sleet_file_spout_operator, .config = &config});
        reading_close(r); /* so that it does not outlive the config */
        check_against_model(r, &config, &text);
        sleet_buffer_release(&text);
        rows += r->row_count;
        rejects += r->reject_count;
    }
    CHECK(rows > FILES * ROWS / 2 && rejects > FILES);
}

/* Cases that random files seldom hit */

static void a_time_that_was_never_reached_does_not_settle_the_repeated_hour(void) {
    const char *path = scratch_file("a.csv", "device,ts,value\n"
                                             "a,2023-10-29 01:50:00,1\n"
                                             ",2023-10-29 03:10:00,2\n"
                                             "a,2023-10-29 02:20:00,3\n");
    const reading *r = READ(.path = path, READINGS, .time_zone = "Europe/Berlin");
    CHECK_TEXT(r->rows.data, "\"a\" 1698537000 1\n\"a\" 1698538800 3\n");
}

/* A file's first row is read by itself, so it takes three. */
static void a_future_time_is_refused_though_it_begins_like_the_one_before(void) {
    const long long now = time(NULL), later = now + 2LL * 86400;
    const char *path =
        scratch_file("a.csv", scratch_printf("device,ts,value\na,%lld,1\na,%lld,2\na,%lld,3\n", now,
                                             now, later));
    const reading *r = READ(.path = path, READINGS);
    CHECK_TEXT(r->rows.data, scratch_printf("\"a\" %lld 1\n\"a\" %lld 2\n", now, now));
    CHECK(strstr(r->rejects.data, "is in the future"));
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(any_file_reads_as_the_model_reads_it),
        TEST(a_time_that_was_never_reached_does_not_settle_the_repeated_hour),
        TEST(a_future_time_is_refused_though_it_begins_like_the_one_before),
    };
    return RUN_SUITE("file_model", cases, argc, argv);
}
