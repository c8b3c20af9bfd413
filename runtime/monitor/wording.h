/* Numbers for people: rounded, and short enough for a column. */
#ifndef RUNTIME_WORDING_H
#define RUNTIME_WORDING_H

#include <sleet/time.h>

/* Returned by value, so that `.text` can be an argument of printf. */
typedef struct words {
    char text[SLEET_TIME_TEXT_MAX];
} words;

words words_for_amount(double amount);         /* 0.5, 812, 45.1k, 2.3M */
words words_for_duration(sleet_duration span); /* 250ms, 42s, 3m05s, 2h10m, 12d */
words words_for_period(sleet_duration period); /* the same, but to the nearest: 1s, 2h00m */
words words_for_offset(sleet_duration ahead);  /* 2m00s ahead, 45s behind, not set */
words words_for_time(sleet_time time);         /* to the millisecond */

static inline const char *plural_ending(uint64_t count) {
    return count == 1 ? "" : "s";
}

#endif
