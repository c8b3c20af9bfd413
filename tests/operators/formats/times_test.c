#include "operators/formats/spelling.h"
#include "operators/formats/time/times.h"
#include "support/check.h"
#include "support/files.h"

#include <stdlib.h>
#include <time.h>

static time_rules rules;
static dialect seen;

static void use(const char *zone_name, sleet_time_unit unit, sleet_date_order order) {
    zone_release(&rules.zone);
    rules = (time_rules){.unit = unit, .order = order};
    seen = (dialect){.previous = SLEET_TIME_MIN};
    CHECK_OK(zone_load(&rules.zone, zone_name, &test_error));
}

/* The time in UTC, or the fault. */
static const char *parse(const char *text) {
    sleet_time time;
    const char *fault = times_parse(str_of(text), &rules, &seen, &time);
    if (fault) return fault;
    char iso[SLEET_TIME_TEXT_MAX];
    sleet_time_format(time, iso);
    return scratch_printf("%s", iso);
}

static void test_the_usual_spellings_give_one_time(void) {
    static const char *const spellings[] = {
        "1710511500",
        "1710511500000",
        "1710511500000000",
        "1710511500000000000",
        "1710511500.000",
        "1.7105115E+12",
        " 1710511500 ",
        "2024-03-15T14:05:00Z",
        "2024-03-15t14:05:00z",
        "2024-03-15 14:05",
        "2024-03-15 14:05:00,000",
        "2024-03-15_14.05.00",
        "2024-03-15_14-05-00",
        "2024-03-15-14-05-00",
        "2024-03-15T09-05-00-05:00",
        "2024/3/15 14:05:00",
        "2024.03.15 14:05:00 UTC",
        "20240315T140500Z",
        "20240315140500",
        "202403151405",
        "2024-03-15T19:35:00+05:30",
        "2024-03-15T09:05:00-0500",
        "2024-03-15 15:05:00+01",
        "2024-03-15 15:05:00 +0100 CET",
        "2024-03-15 15:05 GMT+1",
        "2024-03-15T15:05:00+01:00[Europe/Berlin]",
        "15.03.2024 14:05:00",
        "15.03.24, 14:05",
        "15/03/2024 14:05",
        "15-03-2024 14:05",
        "3/15/2024 2:05:00 PM",
        "3/15/24, 2:05\u202fpm",
        "15 Mar 2024 14:05:00",
        "15-MAR-24 14:05",
        "March 15, 2024 2:05 p.m.",
        "Fri, 15 Mar 2024 14:05:00 GMT",
        "Fri Mar 15 14:05:00 2024",
        "Fri Mar 15 14:05:00 UTC 2024",
        "Fri Mar 15 2024 15:05:00 GMT+0100 (Central European Standard Time)",
        "15/Mar/2024:14:05:00 +0000",
    };
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++) {
        use(NULL, 0, 0);
        CHECK_TEXT(scratch_printf("%s: %s", spellings[i], parse(spellings[i])),
                   scratch_printf("%s: 2024-03-15T14:05:00Z", spellings[i]));
    }
}

static void test_fractions_and_edges_are_exact(void) {
    use(NULL, 0, 0);
    CHECK_TEXT(parse("1710511500.123456789"), "2024-03-15T14:05:00.123456789Z");
    CHECK_TEXT(parse("1710511500123,5"), "2024-03-15T14:05:00.123500Z");
    CHECK_TEXT(parse("2024-03-15T14:05:00.1234567891Z"), "2024-03-15T14:05:00.123456789Z");
    CHECK_TEXT(parse("2024-02-29"), "2024-02-29T00:00:00Z");
    CHECK_TEXT(parse("2024-02-29 24:00"), "2024-03-01T00:00:00Z");
    CHECK_TEXT(parse("2016-12-31T23:59:60Z"), "2017-01-01T00:00:00Z");
    CHECK_TEXT(parse("1/1/2024 12:30 AM"), "2024-01-01T00:30:00Z");
    CHECK_TEXT(parse("0"), "1970-01-01T00:00:00Z");
    CHECK_TEXT(parse("0.05"), "1970-01-01T00:00:00.050Z");
    CHECK_TEXT(parse("-1.5"), "1969-12-31T23:59:58.500Z");
    use(NULL, SLEET_UNIT_MS, 0);
    CHECK_TEXT(parse("1499"), "1970-01-01T00:00:01.499Z");
    CHECK_TEXT(parse("1710511500"), "1970-01-20T19:08:31.500Z");
    CHECK_TEXT(parse("20240315"), "1970-01-01T05:37:20.315Z");
}

static void test_one_unset_clock_does_not_turn_dates_into_counts(void) {
    use(NULL, 0, 0);
    CHECK_TEXT(parse("0"), "1970-01-01T00:00:00Z");
    CHECK_TEXT(parse("20240315"), "2024-03-15T00:00:00Z");
    CHECK_TEXT(parse("20240316"), "2024-03-16T00:00:00Z");
    CHECK_TEXT(parse("202403151405"), "2024-03-15T14:05:00Z");
    CHECK_TEXT(parse("20240315140500"), "2024-03-15T14:05:00Z");

    CHECK_TEXT(parse("19999999"), "1970-08-20T11:33:19Z");
    CHECK_TEXT(parse("20240315"), "1970-08-23T06:18:35Z");
}

static void test_what_is_no_time_is_refused(void) {
    static const char *const cases[][2] = {
        {"", "empty"},
        {"soon", "not a time"},
        {"14:05:00", "`date_column`"},
        {"2024-03-15T14-05", "not a time"},
        {"2024-03-15-05:00", "not a time"},
        {"17105115x0", "not a time"},
        {"2024-03-15 25:00", "not a time"},
        {"2024-03-15 14:5", "not a time"},
        {"2024-03-15 13:05 PM", "not a time"},
        {"2024-03-15T14:05:00+1:3", "not a time"},
        {"2023-02-29", "no such date"},
        {"13/13/2024", "no such date"},
        {"2024-03-15 14:05 CET", "`time_zone`"},
        {"9999-12-31", "outside the years"},
        {"99999999999", "`time_unit`"},
        {"1e400", "`time_unit`"},
    };
    use(NULL, 0, 0);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        CHECK_CONTAINS(parse(cases[i][0]), cases[i][1]);
}

static void test_an_ambiguous_date_is_settled_by_the_option_or_by_an_earlier_date(void) {
    use(NULL, 0, 0);
    CHECK_CONTAINS(parse("03/04/2024"), "`date_order`");
    CHECK_TEXT(parse("03/03/2024"), "2024-03-03T00:00:00Z");
    CHECK_TEXT(parse("13/03/2024"), "2024-03-13T00:00:00Z");
    CHECK_TEXT(parse("03/04/2024"), "2024-04-03T00:00:00Z");
    CHECK_CONTAINS(parse("03/13/2024"), "another order");
    use(NULL, 0, 0);
    CHECK_CONTAINS(parse("24-03-15"), "`date_order`");
    use(NULL, 0, SLEET_DATE_MDY);
    CHECK_TEXT(parse("03/04/2024"), "2024-03-04T00:00:00Z");
    CHECK_TEXT(parse("2024-04-03"), "2024-04-03T00:00:00Z");
    use(NULL, 0, SLEET_DATE_YMD);
    CHECK_TEXT(parse("24-03-15"), "2024-03-15T00:00:00Z");
}

static void test_a_spreadsheets_serial_number_needs_its_unit(void) {
    use(NULL, 0, 0);
    CHECK_CONTAINS(parse("45366.586805556"), "`time_unit`");
    CHECK_TEXT(parse("0.5"), "1970-01-01T00:00:00.500Z");
    CHECK_TEXT(parse("45366.5"), "1970-01-01T12:36:06.500Z");
    use("Europe/Berlin", SLEET_UNIT_DAYS, 0);
    CHECK_TEXT(parse("45366.586805556"), "2024-03-15T13:05:00Z");
    CHECK_TEXT(parse("45366,58681"), "2024-03-15T13:05:00Z");
    CHECK_TEXT(parse("45366.5868084491"), "2024-03-15T13:05:00.250Z");
}

static void test_skipped_and_repeated_hours_follow_the_rule(void) {
    use("Europe/Berlin", 0, 0);
    CHECK_TEXT(parse("2024-03-31 02:30"), "2024-03-31T01:30:00Z");
    CHECK_TEXT(parse("2024-10-27 02:00"), "2024-10-27T00:00:00Z");
    CHECK_TEXT(parse("2024-10-27 02:30"), "2024-10-27T00:30:00Z");
    CHECK_TEXT(parse("2024-10-27 02:00"), "2024-10-27T01:00:00Z");
    CHECK_TEXT(parse("2024-10-27 02:59:58"), "2024-10-27T00:59:58Z");
    CHECK_TEXT(parse("2024-10-27 02:00:03"), "2024-10-27T01:00:03Z");
    CHECK_TEXT(parse("2024-10-27 02:30"), "2024-10-27T01:30:00Z");
    CHECK_TEXT(parse("2024-10-27 03:00"), "2024-10-27T02:00:00Z");
    CHECK_TEXT(parse("2024-10-27 03:00Z"), "2024-10-27T03:00:00Z");
    use("-03:30", 0, 0);
    CHECK_TEXT(parse("2024-10-27 03:00"), "2024-10-27T06:30:00Z");
}

static void test_a_half_hourly_log_keeps_both_passes_in_either_direction(void) {
    static const char *const log[][2] = {
        {"2024-10-27 02:00", "2024-10-27T00:00:00Z"},
        {"2024-10-27 02:30", "2024-10-27T00:30:00Z"},
        {"2024-10-27 02:00", "2024-10-27T01:00:00Z"},
        {"2024-10-27 02:30", "2024-10-27T01:30:00Z"},
    };
    const size_t count = sizeof log / sizeof *log;
    use("Europe/Berlin", 0, 0);
    for (size_t i = 0; i < count; i++) CHECK_TEXT(parse(log[i][0]), log[i][1]);
    use("Europe/Berlin", 0, 0);
    rules.descending = true;
    for (size_t i = count; i-- > 0;) CHECK_TEXT(parse(log[i][0]), log[i][1]);
}

static void test_an_unknown_zone_is_refused(void) {
    static const char *const names[] = {"Mars/Olympus", "Europe", "zone.tab", ""};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        zone place = {0};
        CHECK_STATUS(zone_load(&place, names[i], &test_error), SLEET_ERR_INVALID);
        CHECK_CONTAINS(test_error.message, "Europe/Berlin");
        zone_release(&place);
    }
}

/* Past 2037 every zone file leaves the changes to its rule. */
static void test_zones_agree_with_libc_from_1900_to_2200(void) {
    static const char *const names[] = {
        "America/New_York", "Europe/Dublin",    "Australia/Lord_Howe",
        "Asia/Kolkata",     "America/Nuuk",     "Africa/Casablanca",
        "Pacific/Apia",     "America/Santiago", "Asia/Jerusalem"};
    random_seed(3);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        use(names[i], 0, 0);
        setenv("TZ", names[i], 1);
        tzset();
        for (int round = 0; round < 20000; round++) {
            const time_t when = (time_t)(random_next() % UINT64_C(9467000000)) - 2208988800;
            struct tm local;
            char text[40];
            strftime(text, sizeof text, "%F %T", localtime_r(&when, &local));
            sleet_time time = 0;
            seen.previous = SLEET_SECONDS(when - 60);
            CHECK(!times_parse(str_of(text), &rules, &seen, &time));
            CHECK_INT(time, SLEET_SECONDS(when));
        }
    }
}

static void test_the_fast_path_reads_epochs_as_the_plain_one_does(void) {
    random_seed(4);
    for (int round = 0; round < 20000; round++) {
        use(NULL, (sleet_time_unit)random_below(SLEET_UNIT_DAYS), 0);
        const char *text =
            scratch_printf("%llu", (unsigned long long)random_next() >> (8 + random_below(30)));
        CHECK_TEXT(parse(text), parse(scratch_printf(" %s", text)));
    }
}

/* A blank in front keeps a time from its quick case. */
static void test_quick_cases_read_damaged_times_as_the_general_one_does(void) {
    static const char *const samples[] = {"2024-02-29T23:59:59Z",
                                          "2023-10-29 02:30:00",
                                          "2024-03-15T14:05:09.123456789012+05:30",
                                          "1677-09-21T00:12:43,25-0100",
                                          "2262-04-11T23:47:16.854775807+00",
                                          "1710511500.123456789",
                                          "9223372036.854775807",
                                          "9223372036854775807",
                                          "20240315140500"};
    static const char strays[] = "0011223456789:-+.,TZ e/\xf0";
    random_seed(3);
    for (sleet_time_unit unit = 0; unit <= SLEET_UNIT_DAYS; unit++) {
        use("Europe/Berlin", unit, 0);
        for (int round = 0; round < 10000; round++) {
            char text[64];
            const char *sample = samples[random_below(sizeof samples / sizeof *samples)];
            const size_t size = strlen(sample) - (random_below(3) ? 0 : random_below(8));
            snprintf(text, sizeof text, " %.*s", (int)size, sample);
            for (size_t n = random_below(3); n; n--)
                text[1 + random_below(size)] = strays[random_below(sizeof strays - 1)];
            const dialect before = seen;
            const char *general = parse(text);
            const unsigned shown = seen.shown;
            seen = before;
            CHECK_TEXT(parse(text + 1), general);
            CHECK_INT(seen.shown, shown);
            seen.shown = 0;
        }
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_the_usual_spellings_give_one_time),
        TEST(test_fractions_and_edges_are_exact),
        TEST(test_one_unset_clock_does_not_turn_dates_into_counts),
        TEST(test_what_is_no_time_is_refused),
        TEST(test_an_ambiguous_date_is_settled_by_the_option_or_by_an_earlier_date),
        TEST(test_a_spreadsheets_serial_number_needs_its_unit),
        TEST(test_skipped_and_repeated_hours_follow_the_rule),
        TEST(test_a_half_hourly_log_keeps_both_passes_in_either_direction),
        TEST(test_an_unknown_zone_is_refused),
        TEST(test_zones_agree_with_libc_from_1900_to_2200),
        TEST(test_the_fast_path_reads_epochs_as_the_plain_one_does),
        TEST(test_quick_cases_read_damaged_times_as_the_general_one_does),
    };
    return RUN_SUITE("times", cases, argc, argv);
}
