/* The Gregorian calendar. */
#ifndef FORMAT_CALENDAR_H
#define FORMAT_CALENDAR_H

#include <stdbool.h>
#include <stdint.h>

enum { SECONDS_PER_HOUR = 3600, SECONDS_PER_DAY = 86400 };

static inline int calendar_month_length(int year, int month) {
    if (month != 2) return 30 + ((month + month / 8) & 1);
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) ? 29 : 28;
}

static inline bool calendar_has(int year, int month, int day) {
    return year >= 1 && month >= 1 && month <= 12 && day >= 1 &&
           day <= calendar_month_length(year, month);
}

/* Days since 1970-01-01. Years are counted from March, which puts the leap day last. */
static inline int64_t calendar_days(int year, int month, int day) {
    const int64_t years = year - (month <= 2);
    const int64_t months = (month + 9) % 12;
    return years * 365 + years / 4 - years / 100 + years / 400 + (months * 153 + 2) / 5 + day -
           719469;
}

#endif
