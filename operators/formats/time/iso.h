/* The quick case of date_parse: 2024-03-15T14:05:09, with T or a space, and with any fraction and
 * offset or none. */
#ifndef FORMAT_ISO_H
#define FORMAT_ISO_H

#include "calendar.h"
#include "date.h"
#include "operators/formats/digits.h"

enum { ISO_DAY_SIZE = sizeof "2024-03-15T" - 1, ISO_CLOCK_SIZE = sizeof "14:05:09" - 1 };

/* Reads eight characters of the pattern's shape, where '0' stands for any digit. Each byte of
 * `*pairs` is then the number that begins there, as two digits. */
static inline bool iso_read_pairs(const char *text, const char *pattern, uint64_t *pairs) {
    const uint64_t shape = load_word(pattern);
    const uint64_t separators =
        (shape >> 3 & EACH_BYTE(1)) * 0xff; /* ':', '-' and '+' have that bit */
    const digit_word word = load_word(text) ^ shape;
    *pairs = word * 10 + (word >> 8);
    return !digits_strays(word) && !(word & separators);
}

static inline int iso_pair(uint64_t pairs, unsigned place) {
    return (int)(pairs >> 8 * place & 0xff);
}

static inline bool iso_read_day(const char *text, known_day *day) {
    const uint64_t head = load_word(text), tail = load_word(text + ISO_DAY_SIZE - 8);
    if (head == day->head && tail == day->tail) return true;
    uint64_t front, back;
    if (!iso_read_pairs(text, "0000-00-", &front) || !iso_read_pairs(text + 2, "00-00-00", &back))
        return false;
    const int year = iso_pair(front, 0) * 100 + iso_pair(front, 2);
    if (!calendar_has(year, iso_pair(back, 3), iso_pair(back, 6))) return false;
    *day = (known_day){head, tail,
                       calendar_days(year, iso_pair(back, 3), iso_pair(back, 6)) * SECONDS_PER_DAY};
    return true;
}

/* Reads all of `text`, before which two more bytes can be read. */
static inline bool iso_read_offset(sleet_str text, int *out) {
    *out = 0;
    if (str_is(text, "Z")) return true;
    const bool west = text.data[0] == '-';
    uint64_t pairs;
    if (text.size != strlen("+01:00") ||
        !iso_read_pairs(text.data - 2, west ? "00-00:00" : "00+00:00", &pairs))
        return date_parse_offset(text, out);
    const int hours = iso_pair(pairs, 3), minutes = iso_pair(pairs, 6);
    *out = (west ? -1 : 1) * (hours * SECONDS_PER_HOUR + minutes * 60);
    return hours <= OFFSET_HOURS_MAX && minutes <= 59;
}

/* False for all else, leap seconds and 24:00:00 included. */
static inline bool iso_parse(sleet_str text, known_day *day, date *out) {
    if (text.size < ISO_DAY_SIZE + ISO_CLOCK_SIZE) return false;
    const char separator = text.data[ISO_DAY_SIZE - 1];
    uint64_t clock;
    if ((separator != 'T' && separator != ' ') || !iso_read_day(text.data, day) ||
        !iso_read_pairs(text.data + ISO_DAY_SIZE, "00:00:00", &clock))
        return false;
    const int hour = iso_pair(clock, 0), minute = iso_pair(clock, 3), second = iso_pair(clock, 6);
    if (hour > 23 || minute > 59 || second > 59) return false;

    text = str_after(text, ISO_DAY_SIZE + ISO_CLOCK_SIZE);
    const int64_t nanos = digits_take_fraction(&text);
    int offset = 0;
    if (text.size && !iso_read_offset(text, &offset)) return false;
    *out = (date){.seconds = day->seconds + (hour * SECONDS_PER_HOUR + minute * 60 + second),
                  .nanos = nanos,
                  .has_offset = text.size > 0,
                  .offset = offset};
    return true;
}

#endif
