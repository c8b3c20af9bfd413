#include "doubles.h"

#include <charconv>

char *double_write_fixed(char *at, char *end, double number) {
    return std::to_chars(at, end, number, std::chars_format::fixed).ptr;
}

char *double_write_scientific(char *at, char *end, double number) {
    return std::to_chars(at, end, number, std::chars_format::scientific).ptr;
}

sleet_status double_read(const char *at, const char *end, double *out) {
    const std::from_chars_result result = std::from_chars(at, end, *out);
    if (result.ptr != end || result.ec == std::errc::invalid_argument) return SLEET_ERR_MALFORMED;
    return result.ec == std::errc::result_out_of_range ? SLEET_ERR_RANGE : SLEET_OK;
}
