#include "date.h"

#include "calendar.h"
#include "operators/formats/digits.h"

static const char *const months[] = {"january",   "february", "march",    "april",
                                     "may",       "june",     "july",     "august",
                                     "september", "october",  "november", "december"};
static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday"};

/* Words and numbers. Each `take_` moves past what it finds, and leaves the text alone otherwise. */

typedef struct number {
    int value, digits; /* a month's name has no digits */
} number;

static char peek(sleet_str text, size_t index) {
    return (char)(index < text.size ? text.data[index] : '\0');
}

static bool take_char(sleet_str *text, char c) {
    if (text->size == 0 || text->data[0] != c) return false;
    *text = str_after(*text, 1);
    return true;
}

/* Newer locale data puts a narrow no-break space before AM and PM. */
static void skip_spaces(sleet_str *text) {
    while (take_char(text, ' ') || str_take(text, "\u202f") || str_take(text, "\u00a0")) continue;
}

static number take_number(sleet_str *text, int digits_max) {
    number found = {0, 0};
    while (found.digits < digits_max && is_digit(peek(*text, 0))) {
        found.value = found.value * 10 + (text->data[0] - '0');
        found.digits++;
        *text = str_after(*text, 1);
    }
    return found;
}

static size_t count_letters(sleet_str text) {
    size_t count = 0;
    while (to_lower(peek(text, count)) >= 'a' && to_lower(peek(text, count)) <= 'z') count++;
    return count;
}

/* Takes a word, in any case, that is at least the first `letters_min` letters of `word`. */
static bool take_word(sleet_str *text, const char *word, size_t letters_min) {
    const size_t letters = count_letters(*text);
    if (letters < letters_min) return false;
    for (size_t i = 0; i < letters; i++)
        if (to_lower(text->data[i]) != word[i]) return false;
    *text = str_after(*text, letters);
    return true;
}

/* The place of a name in the list, from 1; 0 for none. */
static int take_name(sleet_str *text, const char *const *names, int count) {
    for (int i = 0; i < count; i++)
        if (take_word(text, names[i], 3)) return i + 1;
    return 0;
}

/* The clock */

static bool take_half_of_day(sleet_str *text, int *hour) {
    skip_spaces(text);
    const bool morning = take_word(text, "am", 2) || str_take(text, "a.m.");
    if (!morning && !take_word(text, "pm", 2) && !str_take(text, "p.m.")) return true;
    if (*hour > 12) return false;
    *hour = *hour % 12 + (morning ? 0 : 12);
    return true;
}

/* A hyphen is the clock's only if another follows, as in 14-05-09. Alone it may begin an offset. */
static bool take_clock_hyphen(sleet_str *text) {
    return peek(*text, 3) == '-' && take_char(text, '-');
}

/* 14:05, 14:05:09.25, 14.05.09, 14-05-09, 140509 or 2:05 PM. A leap second runs into the next
 * minute. */
static bool take_clock(sleet_str *text, date *out) {
    number hour = take_number(text, 2), second = {0, 2};
    const char separator = peek(*text, 0);
    const bool compact = is_digit(separator);
    const bool hyphens = take_clock_hyphen(text);
    if (!compact && !hyphens && !take_char(text, ':') && !take_char(text, '.')) return false;
    const number minute = take_number(text, 2);
    if (compact ? is_digit(peek(*text, 0)) : take_char(text, separator)) {
        second = take_number(text, 2);
        out->nanos = digits_take_fraction(text);
    }
    if (minute.digits != 2 || second.digits != 2 || minute.value > 59 || second.value > 60 ||
        !take_half_of_day(text, &hour.value))
        return false;
    out->seconds = hour.value * SECONDS_PER_HOUR + minute.value * 60 + second.value;
    return out->seconds <= SECONDS_PER_DAY;
}

/* 14, 14 5 or 14 5 9.25: the hour, the minute and the second have come from a column each. */
static bool take_spaced_clock(sleet_str *text, date *out) {
    static const struct { int max, seconds; } units[] = {{24, SECONDS_PER_HOUR}, {59, 60}, {60, 1}};
    sleet_str rest = *text;
    date clock = {0};
    for (size_t i = 0; i < 3 && rest.size; i++) {
        if (i && !take_char(&rest, ' ')) return false;
        const number part = take_number(&rest, 2);
        if (!part.digits || part.value > units[i].max) return false;
        clock.seconds += (int64_t)part.value * units[i].seconds;
        if (i == 2) clock.nanos = digits_take_fraction(&rest);
    }
    if (rest.size || clock.seconds > SECONDS_PER_DAY) return false;
    *text = rest;
    *out = clock;
    return true;
}

static bool take_offset(sleet_str *text, int *out) {
    sleet_str rest = *text;
    const bool named =
        take_word(&rest, "z", 1) || take_word(&rest, "utc", 2) || take_word(&rest, "gmt", 3);
    const bool west = take_char(&rest, '-');
    if (west || take_char(&rest, '+')) {
        const number hours = take_number(&rest, 2);
        const bool colon = take_char(&rest, ':');
        const number minutes = take_number(&rest, 2);
        if (!hours.digits || hours.value > OFFSET_HOURS_MAX || minutes.value > 59 ||
            (minutes.digits != 2 && (colon || minutes.digits)))
            return false;
        *out = (west ? -1 : 1) * (hours.value * SECONDS_PER_HOUR + minutes.value * 60);
    } else if (named) {
        *out = 0;
    } else {
        return false;
    }
    *text = rest;
    return true;
}

bool date_parse_offset(sleet_str text, int *out) {
    return take_offset(&text, out) && text.size == 0;
}

/* After an offset the zone's name adds nothing: CET, [Europe/Berlin] or (Central European Time). */
static bool is_zone_name(sleet_str text) {
    const char first = text.data[0], last = text.data[text.size - 1];
    return count_letters(text) == text.size || (first == '[' && last == ']') ||
           (first == '(' && last == ')');
}

/* The day */

/* A day as it was written, before its order is known. */
typedef struct written_day {
    number parts[3];
    char separator;
} written_day;

static bool take_part(sleet_str *text, number *out) {
    *out = take_number(text, 4);
    if (!out->digits) out->value = take_name(text, months, 12);
    return out->digits || out->value;
}

static char take_separator(sleet_str *text) {
    const char separator = peek(*text, 0);
    if (separator != '-' && separator != '/' && separator != '.' && separator != ',' &&
        separator != ' ')
        return '\0';
    *text = str_after(*text, 1);
    skip_spaces(text);
    return separator;
}

/* `*year_last` is set for "Mar 4 10:00:00 2024", whose year is still to come. */
static bool take_day(sleet_str *text, written_day *out, bool *year_last) {
    number *parts = out->parts;
    if (!take_part(text, &parts[0])) return false;
    if (parts[0].digits == 4 && is_digit(peek(*text, 0))) {
        parts[1] = take_number(text, 2);
        parts[2] = take_number(text, 2);
        return parts[2].digits == 2;
    }
    out->separator = take_separator(text);
    if (!out->separator || !take_part(text, &parts[1])) return false;
    const char again = take_separator(text);
    if (!again || (parts[0].digits && parts[1].digits && again != out->separator)) return false;
    *year_last = !parts[0].digits && (peek(*text, 1) == ':' || peek(*text, 2) == ':');
    return *year_last || take_part(text, &parts[2]);
}

/* Where the year, the month and the day stand in each order, as numbered by the dialect's bits. */
static const struct { uint8_t year, month, day; } orders[] = {{2, 1, 0}, {2, 0, 1}, {0, 1, 2}};
enum { DMY = DIALECT_NOT_DMY, MDY = DIALECT_NOT_MDY, YMD = DIALECT_NOT_YMD };

static bool day_in_order(const written_day *written, size_t order, int64_t *out) {
    const number year = written->parts[orders[order].year];
    const number month = written->parts[orders[order].month];
    const number day = written->parts[orders[order].day];
    if ((year.digits != 2 && year.digits != 4) || month.digits > 2 || !day.digits || day.digits > 2)
        return false;
    const int century = year.digits == 4 ? 0 : year.value < 69 ? 2000 : 1900;
    if (!calendar_has(century + year.value, month.value, day.value)) return false;
    *out = calendar_days(century + year.value, month.value, day.value);
    return true;
}

/* The order that the spelling or the setting gives; 0 if it is left to the numbers. */
static unsigned known_order(const written_day *written, sleet_date_order setting) {
    if (written->parts[0].digits == 4) return YMD;
    if (!written->parts[0].digits) return MDY;
    if (!written->parts[1].digits)
        return setting == SLEET_DATE_YMD && written->parts[2].digits == 2 ? YMD : DMY;
    switch (setting) {
    case SLEET_DATE_DMY: return DMY;
    case SLEET_DATE_MDY: return MDY;
    case SLEET_DATE_YMD: return YMD;
    default: return written->separator == '.' ? DMY : 0;
    }
}

static const char *settle_day(const written_day *written, sleet_date_order setting, dialect *seen,
                              int64_t *out) {
    const unsigned known = known_order(written, setting);
    if (known)
        return day_in_order(written, (size_t)__builtin_ctz(known), out) ? NULL : "is no such date";

    unsigned fitting = 0;
    bool exists = false, ambiguous = false;
    for (size_t order = 0; order < 3; order++) {
        int64_t day;
        if (!day_in_order(written, order, &day)) continue;
        exists = true;
        if (seen->shown & (1U << order)) continue;
        ambiguous |= fitting && day != *out;
        fitting |= 1U << order;
        *out = day;
    }
    if (!exists) return "is no such date";
    if (!fitting) return "has day and month in another order than the dates before it";
    seen->shown &= ~(unsigned)DIALECT_ORDER_OPEN;
    seen->shown |= (DMY | MDY | YMD) & ~fitting;
    if (fitting & (fitting - 1)) seen->shown |= DIALECT_ORDER_OPEN;
    return ambiguous ? "is ambiguous: set `date_order` to dmy, mdy or ymd" : NULL;
}

/* No format helps a text with too few digits for a date. */
static const char *explain_spelling(sleet_str text) {
    size_t digits = 0;
    for (size_t i = 0; i < text.size; i++) digits += is_digit(text.data[i]);
    return digits < 5 ? "is not a time" : "is not a time: for another spelling, set `time_format`";
}

static const char *explain_lack_of_day(sleet_str text) {
    if (peek(text, 1) != ':' && peek(text, 2) != ':') return explain_spelling(text);
    return "is not a time with a date: if another column has that, set `date_column`";
}

const char *date_parse(sleet_str text, sleet_date_order order, dialect *seen, date *out) {
    *out = (date){0};
    if (!is_digit(peek(text, 0)) && take_name(&text, weekdays, 7)) take_separator(&text);
    written_day written = {0};
    bool year_last = false;
    const sleet_str whole = text;
    if (!take_day(&text, &written, &year_last)) return explain_lack_of_day(whole);

    if (text.size) {
        if (!take_char(&text, 'T') && !take_char(&text, 't') && !take_char(&text, '_') &&
            !take_char(&text, ':') && !take_clock_hyphen(&text))
            take_char(&text, ',');
        skip_spaces(&text);
        const bool spaced = written.separator == ' ' && written.parts[1].digits;
        if (!(spaced && take_spaced_clock(&text, out)) && !take_clock(&text, out))
            return explain_spelling(whole);
        out->has_offset = take_offset(&text, &out->offset);
        skip_spaces(&text);
    }
    if (year_last) written.parts[2] = take_number(&text, 4);
    if (text.size && !is_zone_name(text)) return explain_spelling(whole);
    if (text.size && !out->has_offset)
        return "names its zone without an offset: write the offset, or leave the name out and set "
               "`time_zone`";

    int64_t day = 0;
    const char *fault = settle_day(&written, order, seen, &day);
    out->seconds += day * SECONDS_PER_DAY;
    return fault;
}
