#include "support/check.h"
#include "support/files.h"
#include <sleet/time.h>
#include <string.h>
#include <time.h>

static void check_time(sleet_time time, const char *expected) {
    char text[SLEET_TIME_TEXT_MAX];
    const size_t length = sleet_time_format(time, text);
    CHECK_TEXT(text, expected);
    CHECK_INT(length, strlen(expected));
}

static void a_time_has_the_decimals_it_needs(void) {
    check_time(0, "1970-01-01T00:00:00Z");
    check_time(SLEET_MILLIS(1704067200250), "2024-01-01T00:00:00.250Z");
    check_time(SLEET_MICROS(1), "1970-01-01T00:00:00.000001Z");
    check_time(-1, "1969-12-31T23:59:59.999999999Z");
    check_time(SLEET_TIME_MIN, "1677-09-21T00:12:43.145224192Z");
    check_time(SLEET_TIME_MAX, "2262-04-11T23:47:16.854775807Z");
}

static void every_day_is_the_day_that_libc_says(void) {
    const int64_t days = SLEET_TIME_MAX / SLEET_HOURS(24);
    random_seed(9);
    for (int64_t day = -days; day < days; day++) {
        const time_t second = (time_t)(day * 86400 + (int64_t)random_below(86400));
        char expected[64];
        strftime(expected, sizeof expected, "%Y-%m-%dT%H:%M:%SZ",
                 gmtime_r(&second, &(struct tm){0}));
        check_time(SLEET_SECONDS(second), expected);
    }
}

static void sums_stop_at_the_ends(void) {
    CHECK_INT(sleet_time_add(5, -7), -2);
    CHECK_INT(sleet_time_add(1, SLEET_FOREVER), SLEET_TIME_MAX);
    CHECK_INT(sleet_time_add(SLEET_TIME_MIN, -1), SLEET_TIME_MIN);
    CHECK_INT(sleet_time_sub(-2, SLEET_FOREVER), SLEET_TIME_MIN);
    CHECK_INT(sleet_time_sub(0, SLEET_TIME_MIN), SLEET_TIME_MAX);
    CHECK_INT(sleet_duration_or(0, 7), 7);
    CHECK_INT(sleet_duration_or(SLEET_NO_TIME, 7), 0);
}

static void durations_read_and_print(void) {
    static const struct {
        const char *text;
        sleet_duration duration;
        const char *printed;
    } cases[] = {
        {"0", 0, "0s"},
        {"1.5s", SLEET_MILLIS(1500), "1500ms"},
        {"3300s", SLEET_MINUTES(55), "55m"},
        {"1h30m", SLEET_MINUTES(90), "90m"},
        {"48h", SLEET_HOURS(48), "2d"},
        {".25d", SLEET_HOURS(6), "6h"},
        {"1ms5us", SLEET_MICROS(1005), "1005us"},
        {"0.29s", SLEET_MILLIS(290), "290ms"},
        {"1.0000000019999999999999s", 1000000001, "1000000001ns"},
        {"9223372036.854775807s", SLEET_FOREVER, "9223372036854775807ns"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        sleet_duration duration = -1;
        CHECK_OK(sleet_duration_parse(cases[i].text, &duration, &test_error));
        CHECK_INT(duration, cases[i].duration);
        char text[SLEET_TIME_TEXT_MAX];
        CHECK_INT(sleet_duration_format(duration, text), strlen(cases[i].printed));
        CHECK_TEXT(text, cases[i].printed);
    }
    char text[SLEET_TIME_TEXT_MAX];
    sleet_duration_format(INT64_MIN, text);
    CHECK_TEXT(text, "-9223372036854775808ns");
}

static void check_refused(const char *text, sleet_status status, const char *cause) {
    sleet_duration duration = 7;
    CHECK_STATUS(sleet_duration_parse(text, &duration, &test_error), status);
    CHECK_CONTAINS(test_error.message, scratch_printf("\"%s\" %s", text, cause));
    CHECK_INT(duration, 7);
}

static void a_wrong_duration_is_explained(void) {
    static const char *const malformed[] = {"",     "5",    "s",    ".s",    "5 s",
                                            "5sec", "1h30", "1,5s", "1.2.3s"};
    for (size_t i = 0; i < sizeof malformed / sizeof *malformed; i++)
        check_refused(malformed[i], SLEET_ERR_MALFORMED, "is not a duration; write a number");
    check_refused("-5s", SLEET_ERR_RANGE, "is negative");
    check_refused("9223372036.854775808s", SLEET_ERR_RANGE, "is longer than");
    check_refused("100000d100000d", SLEET_ERR_RANGE, "is longer than");
    check_refused("99999999999999999999999ns", SLEET_ERR_RANGE, "is longer than");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_time_has_the_decimals_it_needs),
        TEST(every_day_is_the_day_that_libc_says),
        TEST(sums_stop_at_the_ends),
        TEST(durations_read_and_print),
        TEST(a_wrong_duration_is_explained),
    };
    return RUN_SUITE("time", cases, argc, argv);
}
