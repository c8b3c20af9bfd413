/* Times in a stated format, in several columns, and in digits that may or may not be a date. */
#include "operators/formats/spelling.h"
#include "operators/formats/time/times.h"
#include "support/check.h"
#include "support/files.h"

#include <time.h>

/* The time in UTC, or the fault. */
static const char *parse_by(const time_rules *rules, const char *text) {
    CHECK_OK(time_format_check(rules->format, &test_error));
    sleet_time time;
    const char *fault =
        times_parse(str_of(text), rules, &(dialect){.previous = SLEET_TIME_MIN}, &time);
    if (fault) return fault;
    char iso[SLEET_TIME_TEXT_MAX];
    sleet_time_format(time, iso);
    return scratch_printf("%s", iso);
}
#define PARSE(text, ...) parse_by(&(time_rules){__VA_ARGS__}, text)

static void a_format_reads_what_it_describes_and_nothing_else(void) {
    static const char mismatch[] = "does not fit `time_format`";
    static const char *const cases[][3] = {
        {"%Y%m%d%H", "2020081322", "2020-08-13T22:00:00Z"},
        {"%y%m%d%H%M", " 2403151405 ", "2024-03-15T14:05:00Z"},
        {"%Y-%d-%m %T", "2024-03-04 10:00:00", "2024-04-03T10:00:00Z"},
        {"%Y-%m", "2024-03", "2024-03-01T00:00:00Z"},
        {"%Y %j %H%M", "2024 366 0930", "2024-12-31T09:30:00Z"},
        {"%d/%b/%Y:%T %z", "15/Mar/2024:14:05:00 -0730", "2024-03-15T21:35:00Z"},
        {"%F %T%z", "2024-03-15 14:05:00.25+01:00", "2024-03-15T13:05:00.250Z"},
        {"%F %T%z", "2024-03-15 14:05:00Z", "2024-03-15T14:05:00Z"},
        {"%-m/%-d/%y %I:%M:%S.%f %p", "3/5/24 12:05:09.5 AM", "2024-03-05T00:05:09.500Z"},
        {"%Y%m%d%H%M%S%f", "20240315140509007", "2024-03-15T14:05:09.007Z"},
        {"%F %T:%f", "2024-03-15 14:05:09:1234567891", "2024-03-15T14:05:09.123456789Z"},
        {"%H.%M.%S.%d.%m.%Y", "14.05.09.15.03.2024", "2024-03-15T14:05:09Z"},
        {"%Y%m%d", "20240230", "is no such date"},
        {"%Y %j", "2023 366", "is no such date"},
        {"%Y%m%d", "2024031514", mismatch},
        {"%Y%m%d", "2024111", mismatch},
        {"%Y %j %H%M", "2024 5 130", mismatch},
        {"%Y%m%d%H", "2024-03-15T14:05:00Z", mismatch},
        {"%Y%m%d%H", "1710511500", mismatch},
        {"%F %T %z", "2024-03-15 14:05:00 +9900", mismatch},
        {"%Y-%m-%d", "24-03-15", "is outside the years 1678 to 2261"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        CHECK_TEXT(PARSE(cases[i][1], .format = cases[i][0]), cases[i][2]);
    CHECK_TEXT(PARSE(scratch_printf("%0500d", 1), .format = "%Y"), mismatch);
}

static void what_strftime_writes_reads_back(void) {
    static const char *const formats[] = {"%Y%m%d%H%M%S", "%a %e %B %Y %r", "%T %j/%Y", "%D %T"};
    random_seed(1);
    for (size_t i = 0; i < 2000; i++) {
        const time_t seconds = (time_t)random_below(2100000000);
        char text[64], iso[SLEET_TIME_TEXT_MAX];
        struct tm parts;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        strftime(text, sizeof text, formats[i % 4], gmtime_r(&seconds, &parts));
#pragma GCC diagnostic pop
        sleet_time_format(SLEET_SECONDS(seconds), iso);
        CHECK_TEXT(PARSE(text, .format = formats[i % 4]), iso);
    }
}

static void a_format_that_would_give_a_wrong_time_is_refused(void) {
    static const char *const cases[][2] = {
        {"%b %d %T", "has no year"},
        {"yyyy-MM-dd", "has no year"},
        {"%Y-%m-%d %H:%m", "one part twice"},
        {"%Y-%M-%d", "leaves out a part"},
        {"%F %I:%M", "%I and %p"},
        {"%F %H:%M %p", "%I and %p"},
        {"%F %T %Z", "`time_zone`"},
        {"%s", "need no format"},
        {"%G-W%V", "not known"},
        {"%F %", "not known"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        CHECK_STATUS(time_format_check(cases[i][0], &test_error), SLEET_ERR_INVALID);
        CHECK_CONTAINS(test_error.message, cases[i][1]);
    }
}

static void the_parts_of_a_time_may_stand_between_spaces(void) {
    CHECK_TEXT(PARSE("2024 3 5 7", 0), "2024-03-05T07:00:00Z");
    CHECK_TEXT(PARSE("2024 03 05 7 4", 0), "2024-03-05T07:04:00Z");
    CHECK_TEXT(PARSE("2024 3 5 07 04 9.5", 0), "2024-03-05T07:04:09.500Z");
    CHECK_TEXT(PARSE("2024 3 5 24 0", 0), "2024-03-06T00:00:00Z");
    CHECK_TEXT(PARSE("2024 3 5 07:04", 0), "2024-03-05T07:04:00Z");
    CHECK_CONTAINS(PARSE("2024 3 5 7 60", 0), "is not a time");
    CHECK_CONTAINS(PARSE("2024 3 5 24 1", 0), "is not a time");
    CHECK_CONTAINS(PARSE("5 3 2024 7 4", 0), "`date_order`");
}

static void digits_that_may_be_a_date_are_no_count(void) {
    const sleet_time in_2026 = SLEET_SECONDS(1790000000), in_2035 = SLEET_SECONDS(2060000000);
    CHECK_CONTAINS(PARSE("2020081322", .now = in_2026), "set `time_format` to %Y%m%d%H");
    CHECK_TEXT(PARSE("2020081322", .now = in_2035), "2034-01-05T13:42:02Z");
    CHECK_TEXT(PARSE("2020081322", .now = in_2026, .unit = SLEET_UNIT_S), "2034-01-05T13:42:02Z");
    CHECK_CONTAINS(PARSE("20240230", 0), "is no such date: for another spelling set `time_format`");
    CHECK_CONTAINS(PARSE("202413011200", 0), "`time_format`");
    CHECK_TEXT(PARSE("20240230", .unit = SLEET_UNIT_S), "1970-08-23T06:17:10Z");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_format_reads_what_it_describes_and_nothing_else),
        TEST(what_strftime_writes_reads_back),
        TEST(a_format_that_would_give_a_wrong_time_is_refused),
        TEST(the_parts_of_a_time_may_stand_between_spaces),
        TEST(digits_that_may_be_a_date_are_no_count),
    };
    return RUN_SUITE("time_format", cases, argc, argv);
}
