#include "format.h"

#include "calendar.h"
#include "operators/formats/digits.h"

#include <locale.h>
#include <stdlib.h>
#include <time.h>

/* Moves past the next conversion, such as %d or %-d, and returns its letter; 0 if none is left. */
static char next_conversion(const char **format) {
    const char *at = strchr(*format, '%');
    if (!at) return '\0';
    at += 1 + (at[1] == '-');
    *format = at + (*at != '\0');
    return (char)(*at ? *at : ' ');
}

/* Checking */

enum {
    YEAR = 1 << 0,
    MONTH = 1 << 1,
    DAY = 1 << 2,
    HOUR = 1 << 3,
    MINUTE = 1 << 4,
    SECOND = 1 << 5,
    FRACTION = 1 << 6,
    OFFSET = 1 << 7,
    HALF_OF_DAY = 1 << 8,
    TWELVE_HOURS = 1 << 9,
};

/* The parts of a time that a conversion gives; -1 for one that is not taken. */
static int parts_of(char conversion) {
    static const struct {
        const char *letters;
        int parts;
    } conversions[] = {
        {"Yy", YEAR},
        {"mbBh", MONTH},
        {"de", DAY},
        {"j", MONTH | DAY},
        {"FD", YEAR | MONTH | DAY},
        {"Hk", HOUR},
        {"Il", HOUR | TWELVE_HOURS},
        {"p", HALF_OF_DAY},
        {"M", MINUTE},
        {"S", SECOND},
        {"R", HOUR | MINUTE},
        {"T", HOUR | MINUTE | SECOND},
        {"r", HOUR | TWELVE_HOURS | MINUTE | SECOND | HALF_OF_DAY},
        {"f", FRACTION},
        {"z", OFFSET},
        {"aAuwnt%", 0},
    };
    for (size_t i = 0; i < sizeof conversions / sizeof *conversions; i++)
        if (strchr(conversions[i].letters, conversion)) return conversions[i].parts;
    return -1;
}

static const char *find_format_fault(const char *format) {
    if (strlen(format) > TIME_FORMAT_BYTES_MAX) return "is longer than 127 bytes";
    int parts = 0;
    for (char conversion; (conversion = next_conversion(&format));) {
        if (conversion == 's') return "has %s: seconds since 1970 need no format";
        if (conversion == 'Z')
            return "has %Z, but zones share their names: write the name out, and set `time_zone`";
        const int more = parts_of(conversion);
        if (more < 0) return "has a conversion that is not known";
        if (parts & more) return "has one part twice: %m is the month, and %M the minute";
        parts |= more;
    }
    if (!(parts & YEAR)) return "has no year, such as %Y";
    /* The parts from the year to the fraction are the low bits, so a gap is a zero among them. */
    const int given = parts & (OFFSET - 1);
    if (given & (given + 1)) return "leaves out a part between the year and its finest one";
    if (!(parts & TWELVE_HOURS) != !(parts & HALF_OF_DAY)) return "needs %I and %p together";
    return NULL;
}

sleet_status time_format_check(const char *format, sleet_error *err) {
    const char *fault = format ? find_format_fault(format) : NULL;
    if (!fault) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_INVALID, "`time_format` \"%s\" %s", format, fault);
}

/* Parsing */

typedef struct text_copy {
    char bytes[TIME_FORMAT_BYTES_MAX + 1];
} text_copy;

static text_copy copy_of(sleet_str text) {
    text_copy copy = {{0}};
    memcpy(copy.bytes, text.data, text.size);
    return copy;
}

static void cut_out(char *begin, size_t size) {
    memmove(begin, begin + size, strlen(begin + size) + 1);
}

/* Months have their English names, whatever locale the program has set. glibc makes no new object
 * for the C locale. */
static char *scan(const char *text, const char *format, struct tm *out) {
    const locale_t english = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!english) return NULL;
    char *end = strptime_l(text, format, out, english);
    freelocale(english);
    return end;
}

/* Where the text stands when the first `size` bytes of the format have been matched. */
static char *text_after(text_copy *text, const text_copy *format, size_t size) {
    return scan(text->bytes, copy_of((sleet_str){format->bytes, size}).bytes, &(struct tm){0});
}

/* The offset just past the first of these conversions; 0 if the format has none. */
static size_t find_conversion(const char *format, const char *letters) {
    const char *at = format;
    for (char conversion; (conversion = next_conversion(&at));)
        if (strchr(letters, conversion)) return (size_t)(at - format);
    return 0;
}

/* strptime knows no fractions, so these two take one out of the text and return its nanoseconds. */

/* For %f, which goes from the format too. */
static int64_t cut_stated_fraction(text_copy *text, text_copy *format, size_t end) {
    const size_t begin = end - (format->bytes[end - 2] == '-' ? 3 : 2);
    char *digits = text_after(text, format, begin);
    if (!digits || digits == text->bytes) return 0;
    const size_t count = strspn(digits, "0123456789");
    text_copy marked = copy_of((sleet_str){digits - 1, count + 1});
    marked.bytes[0] = '.';
    cut_out(digits, count);
    cut_out(format->bytes + begin, end - begin);
    return digits_take_fraction(&(sleet_str){marked.bytes, count + 1});
}

/* Seconds may have a fraction that the format does not mention. */
static int64_t cut_implied_fraction(text_copy *text, const text_copy *format) {
    const size_t end = find_conversion(format->bytes, "ST");
    char *mark = end && strpbrk(text->bytes, ".,") ? text_after(text, format, end) : NULL;
    if (!mark || *mark == format->bytes[end]) return 0;
    sleet_str rest = str_of(mark);
    const int64_t nanos = digits_take_fraction(&rest);
    cut_out(mark, (size_t)(rest.data - mark));
    return nanos;
}

/* The digits of the conversion that the format begins with; 0 unless it is a number. */
static size_t width_of(const char *format) {
    if (format[0] != '%' || !format[1]) return 0;
    return format[1] == 'Y' ? 4 : format[1] == 'j' ? 3 : strchr("ymdHIMS", format[1]) ? 2 : 0;
}

/* Numbers with nothing between them need all their digits. strptime reads 130 under %H%M as 13:00,
 * where a logger means 01:30. */
static bool has_all_digits(text_copy *text, const text_copy *format) {
    for (const char *at = format->bytes; *at;) {
        const char *const run = at;
        size_t digits = 0;
        for (; width_of(at); at += 2) digits += width_of(at);
        if (at == run) at += 1 + (at[0] == '%' && at[1]);
        if (at - run <= 2) continue;
        const char *number = text_after(text, format, (size_t)(run - format->bytes));
        if (!number || strspn(number, "0123456789") < digits) return false;
    }
    return true;
}

const char *time_format_parse(sleet_str text, const char *format, date *out) {
    static const char mismatch[] = "does not fit `time_format`";
    if (text.size > TIME_FORMAT_BYTES_MAX || memchr(text.data, '\0', text.size)) return mismatch;
    text_copy time = copy_of(text), pattern = copy_of(str_of(format));
    const size_t stated = find_conversion(format, "f");
    const int64_t nanos = stated ? cut_stated_fraction(&time, &pattern, stated)
                                 : cut_implied_fraction(&time, &pattern);

    struct tm parts = {.tm_mday = 1};
    const char *end = scan(time.bytes, pattern.bytes, &parts);
    if (!end || *end || !has_all_digits(&time, &pattern)) return mismatch;
    const int year = parts.tm_year + 1900, month = parts.tm_mon + 1;
    if (!calendar_has(year, month, parts.tm_mday)) return "is no such date";
    const bool has_offset = find_conversion(format, "z") != 0;
    if (labs(parts.tm_gmtoff) > (long)OFFSET_HOURS_MAX * SECONDS_PER_HOUR) return mismatch;
    *out = (date){.seconds = calendar_days(year, month, parts.tm_mday) * SECONDS_PER_DAY +
                             (parts.tm_hour * SECONDS_PER_HOUR + parts.tm_min * 60 + parts.tm_sec),
                  .nanos = nanos,
                  .has_offset = has_offset,
                  .offset = (int)parts.tm_gmtoff};
    return NULL;
}
