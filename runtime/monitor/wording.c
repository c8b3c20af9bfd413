#include "runtime/monitor/wording.h"

#include "runtime/metrics/worker_metrics.h"
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

words words_for_amount(double amount) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T"};
    size_t step = 0;
    for (; amount >= 999.5 && step + 1 < sizeof prefixes / sizeof *prefixes; step++) amount /= 1000;
    const bool has_decimal = step ? amount < 99.95 : amount < 9.95 && amount != floor(amount);
    words shown;
    snprintf(shown.text, sizeof shown.text, "%.*f%s", has_decimal, amount, prefixes[step]);
    return shown;
}

words words_for_duration(sleet_duration span) {
    const long long seconds = span / SLEET_SECONDS(1), minutes = seconds / 60, hours = minutes / 60;
    words shown;
    if (hours >= 48)
        snprintf(shown.text, sizeof shown.text, "%lldd", hours / 24);
    else if (hours)
        snprintf(shown.text, sizeof shown.text, "%lldh%02lldm", hours, minutes % 60);
    else if (minutes)
        snprintf(shown.text, sizeof shown.text, "%lldm%02llds", minutes, seconds % 60);
    else if (seconds)
        snprintf(shown.text, sizeof shown.text, "%llds", seconds);
    else
        snprintf(shown.text, sizeof shown.text, "%lldms", (long long)(span / SLEET_MILLIS(1)));
    return shown;
}

words words_for_period(sleet_duration period) {
    const sleet_duration unit =
        period < SLEET_HOURS(1) - SLEET_SECONDS(30) ? SLEET_SECONDS(1) : SLEET_MINUTES(1);
    const sleet_duration rounded = sleet_time_add(period, unit / 2) / unit * unit;
    return words_for_duration(rounded ? rounded : unit);
}

words words_for_offset(sleet_duration ahead) {
    if (ahead == CLOCK_NOT_SET) return (words){"not set"};
    words shown = words_for_period(ahead < 0 ? sleet_time_sub(0, ahead) : ahead);
    const size_t length = strlen(shown.text);
    snprintf(shown.text + length, sizeof shown.text - length, ahead < 0 ? " behind" : " ahead");
    return shown;
}

words words_for_time(sleet_time time) {
    words shown;
    sleet_time_format(time - time % SLEET_MILLIS(1), shown.text);
    return shown;
}
