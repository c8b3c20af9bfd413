/* A number that parses must agree with libc, and print as text that reads back the same. */
#include "fuzz/fuzz.h"
#include <sleet/text.h>

static void check_number(sleet_str text, const char *terminated) {
    sleet_value number, again;
    if (sleet_number_parse(text, &number) != SLEET_OK) return;
    double rounded;
    char *end;
    REQUIRE(sleet_get_f64(&number, &rounded) == SLEET_OK);
    REQUIRE(rounded == strtod(terminated, &end) && end == terminated + text.size);

    char printed[SLEET_NUMBER_TEXT_MAX];
    const size_t length = sleet_number_format(&number, printed);
    REQUIRE(sleet_number_parse((sleet_str){printed, length}, &again) == SLEET_OK);
    REQUIRE(sleet_value_equal(&number, &again));
}

static void check_duration(const char *text) {
    sleet_duration duration, again;
    if (sleet_duration_parse(text, &duration, NULL) != SLEET_OK) return;
    char printed[SLEET_TIME_TEXT_MAX];
    sleet_duration_format(duration, printed);
    REQUIRE(sleet_duration_parse(printed, &again, NULL) == SLEET_OK && again == duration);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *terminated = strndup((const char *)data, size);
    REQUIRE(terminated);
    check_number((sleet_str){(const char *)data, size}, terminated);
    check_duration(terminated);
    free(terminated);
    return 0;
}
