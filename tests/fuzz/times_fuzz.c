/* Times in any spelling. The first byte picks the settings; from 128 on, the first line after it
 * is a format. What is read must read back as ISO. */
#include "fuzz/fuzz.h"
#include "operators/formats/time/times.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static time_rules rules;
    if (size == 0) return 0;
    if (!rules.zone.periods.size)
        REQUIRE(zone_load(&rules.zone, "Australia/Lord_Howe", NULL) == SLEET_OK);
    rules.unit = (sleet_time_unit)(data[0] / 4 % (SLEET_UNIT_DAYS + 1));
    rules.order = (sleet_date_order)(data[0] % 4);
    sleet_str text = {(const char *)data + 1, size - 1};
    const char *line_end = data[0] & 0x80 ? memchr(text.data, '\n', text.size) : NULL;
    char *format = line_end ? strndup(text.data, (size_t)(line_end - text.data)) : NULL;
    if (line_end) text = str_after(text, (size_t)(line_end + 1 - text.data));
    rules.format = format;
    rules.now = SLEET_SECONDS(1700000000);

    dialect seen = {.previous = SLEET_TIME_MIN};
    sleet_time time, again;
    const bool is_time =
        time_format_check(format, NULL) == SLEET_OK && !times_parse(text, &rules, &seen, &time);
    rules.format = NULL;
    free(format);
    if (!is_time) return 0;
    if (time < SLEET_TIME_MIN + SLEET_SECONDS(1)) return 0;

    char iso[SLEET_TIME_TEXT_MAX];
    REQUIRE(!times_parse((sleet_str){iso, sleet_time_format(time, iso)}, &rules, &seen, &again));
    REQUIRE(again == time);
    return 0;
}
