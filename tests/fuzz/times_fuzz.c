/* Times in any spelling. The first byte picks the settings. What is read must read back as ISO. */
#include "fuzz/fuzz.h"
#include "operators/formats/time/times.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static time_rules rules;
    if (size == 0) return 0;
    if (!rules.zone.periods.size)
        REQUIRE(zone_load(&rules.zone, "Australia/Lord_Howe", NULL) == SLEET_OK);
    rules.unit = (sleet_time_unit)(data[0] / 4 % (SLEET_UNIT_DAYS + 1));
    rules.order = (sleet_date_order)(data[0] % 4);
    dialect seen = {.previous = SLEET_TIME_MIN};
    sleet_time time, again;
    if (times_parse((sleet_str){(const char *)data + 1, size - 1}, &rules, &seen, &time)) return 0;
    if (time < SLEET_TIME_MIN + SLEET_SECONDS(1)) return 0;

    char iso[SLEET_TIME_TEXT_MAX];
    REQUIRE(!times_parse((sleet_str){iso, sleet_time_format(time, iso)}, &rules, &seen, &again));
    REQUIRE(again == time);
    return 0;
}
