#include "zone.h"

#include "calendar.h"
#include "date.h"
#include "operators/formats/spelling.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { ZONE_FILE_MAX = 1 << 16, TZIF_HEADER = 44, TZIF_TYPE = 6, LAST_YEAR = 2262 };

/* Far enough back for every time, and far enough from INT64_MIN to add an offset to. */
#define DISTANT_PAST (INT64_MIN / 2)

typedef struct period {
    int64_t from;   /* seconds since 1970 UTC */
    int64_t offset; /* seconds east of Greenwich */
} period;

static const period *periods_of(const zone *tz, size_t *count) {
    *count = tz->periods.size / sizeof(period);
    return (const period *)(const void *)tz->periods.data;
}

/* Periods stay in order: one that is no later than the last is left out. */
static sleet_status add_period(zone *tz, period next) {
    size_t count;
    const period *periods = periods_of(tz, &count);
    if (count && (next.from <= periods[count - 1].from || next.from > -DISTANT_PAST))
        return SLEET_OK;
    return sleet_buffer_append(&tz->periods, &next, sizeof next);
}

/* The rule for the years after a file's table, such as CET-1CEST,M3.5.0,M10.5.0/3. */

typedef struct yearly_change {
    int month, week, weekday; /* week 5 is the last; weekday 0 is Sunday */
    int64_t clock;            /* seconds after local midnight */
} yearly_change;

static void skip_abbreviation(const char **rule) {
    if (**rule == '<')
        *rule += strcspn(*rule, ">");
    else
        *rule += strcspn(*rule, "+-,0123456789");
    *rule += **rule == '>';
}

static int64_t take_clock(const char **rule) {
    const int64_t sign = **rule == '-' ? -1 : 1;
    *rule += **rule == '-' || **rule == '+';
    int64_t seconds = 0;
    for (int64_t unit = SECONDS_PER_HOUR; unit && is_digit(**rule); unit /= 60) {
        char *end;
        seconds += strtol(*rule, &end, 10) % 1000 * unit;
        *rule = end + (*end == ':');
    }
    return sign * seconds;
}

static bool take_change(const char **rule, yearly_change *out) {
    int size = 0;
    if (sscanf(*rule, ",M%2d.%1d.%1d%n", &out->month, &out->week, &out->weekday, &size) != 3)
        return false;
    *rule += size;
    out->clock = (int64_t)2 * SECONDS_PER_HOUR;
    if (**rule != '/') return true;
    ++*rule;
    out->clock = take_clock(rule);
    return true;
}

static int64_t local_time_of(const yearly_change *change, int year) {
    const int64_t first = calendar_days(year, change->month, 1);
    const int64_t first_weekday = (first + 4) % 7;
    int64_t days = (change->weekday - first_weekday + 7) % 7 + (int64_t)(change->week - 1) * 7;
    if (days >= calendar_month_length(year, change->month)) days -= 7;
    return (first + days) * SECONDS_PER_DAY + change->clock;
}

static sleet_status add_yearly_periods(zone *tz, const char *rule) {
    skip_abbreviation(&rule);
    const int64_t winter = -take_clock(&rule);
    skip_abbreviation(&rule);
    const int64_t summer = *rule == ',' ? winter + SECONDS_PER_HOUR : -take_clock(&rule);
    yearly_change spring, autumn;
    if (!take_change(&rule, &spring) || !take_change(&rule, &autumn)) return SLEET_OK;

    for (int year = 1970; year <= LAST_YEAR; year++) {
        const period forward = {local_time_of(&spring, year) - winter, summer};
        const period back = {local_time_of(&autumn, year) - summer, winter};
        const bool northern = forward.from < back.from;
        SLEET_TRY(add_period(tz, northern ? forward : back));
        SLEET_TRY(add_period(tz, northern ? back : forward));
    }
    return SLEET_OK;
}

/* TZif: a block with 32-bit times, the same with 64-bit times, and then the rule. */

typedef struct tzif_block {
    size_t change_count, type_count;
    const char *times, *change_types, *types;
} tzif_block;

static bool take_block(sleet_str *file, size_t time_size, tzif_block *out) {
    if (file->size < TZIF_HEADER || memcmp(file->data, "TZif", 4) != 0) return false;
    enum { UT_FLAGS, STANDARD_FLAGS, LEAPS, CHANGES, TYPES, LETTERS, COUNTS };
    uint64_t count[COUNTS];
    for (size_t i = 0; i < COUNTS; i++) count[i] = big_endian(file->data + 20 + 4 * i, 4);
    const uint64_t size = TZIF_HEADER + count[CHANGES] * (time_size + 1) +
                          count[TYPES] * TZIF_TYPE + count[LETTERS] +
                          count[LEAPS] * (time_size + 4) + count[STANDARD_FLAGS] + count[UT_FLAGS];
    if (size > file->size || count[TYPES] == 0) return false;

    out->change_count = (size_t)count[CHANGES];
    out->type_count = (size_t)count[TYPES];
    out->times = file->data + TZIF_HEADER;
    out->change_types = out->times + out->change_count * time_size;
    out->types = out->change_types + out->change_count;
    *file = str_after(*file, (size_t)size);
    return true;
}

static int64_t offset_of(const tzif_block *block, size_t type) {
    return (int32_t)big_endian(block->types + type * TZIF_TYPE, 4);
}

/* A NUL follows `file`. */
static sleet_status read_tzif(zone *tz, sleet_str file) {
    tzif_block block;
    if (!take_block(&file, 4, &block) || !take_block(&file, 8, &block)) return SLEET_ERR_INVALID;
    SLEET_TRY(add_period(tz, (period){DISTANT_PAST, offset_of(&block, 0)}));
    for (size_t i = 0; i < block.change_count; i++) {
        const size_t type = (uint8_t)block.change_types[i];
        if (type >= block.type_count) return SLEET_ERR_INVALID;
        const int64_t from = (int64_t)big_endian(block.times + 8 * i, 8);
        SLEET_TRY(add_period(tz, (period){from, offset_of(&block, type)}));
    }
    return str_take(&file, "\n") ? add_yearly_periods(tz, file.data) : SLEET_OK;
}

static sleet_status read_zone_file(zone *tz, const char *path) {
    FILE *file = fopen(path, "re");
    if (!file) return SLEET_ERR_INVALID;
    char *bytes = calloc(ZONE_FILE_MAX + 1, 1);
    const sleet_status status =
        bytes ? read_tzif(tz, (sleet_str){bytes, fread(bytes, 1, ZONE_FILE_MAX, file)})
              : SLEET_ERR_MEMORY;
    free(bytes);
    fclose(file);
    return status;
}

sleet_status zone_load(zone *tz, const char *name, sleet_error *err) {
    int offset = 0;
    if (!name || date_parse_offset(str_of(name), &offset))
        return offset ? add_period(tz, (period){DISTANT_PAST, offset}) : SLEET_OK;

    const char *folder = getenv("TZDIR");
    if (!folder) folder = "/usr/share/zoneinfo";
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    const sleet_status status = read_zone_file(tz, path);
    if (status != SLEET_ERR_INVALID) return status;
    return sleet_error_set(err, status,
                           "no time zone \"%s\" in %s; give UTC, an offset such as +05:30, or a "
                           "name such as Europe/Berlin",
                           name, folder);
}

void zone_release(zone *tz) {
    sleet_buffer_release(&tz->periods);
}

int64_t zone_to_utc(const zone *tz, int64_t local, sleet_time previous, bool descending,
                    fold_place *fold) {
    size_t count;
    const period *now = periods_of(tz, &count);
    if (count == 0) return local;
    const period *const end = now + count;

    /* Find the last period that has begun by its own clock. */
    while (count > 1) {
        const size_t half = count / 2;
        if (now[half].from + now[half].offset <= local) now += half;
        count -= half;
    }
    const int64_t second = local - now->offset;
    if (now + 1 < end && now[1].from - second <= 2 * (now->offset - now[1].offset) &&
        now->offset > now[1].offset)
        fold->change = now[1].from;
    if (now->from == DISTANT_PAST) return second;
    const int64_t first = local - now[-1].offset;
    if (first < second && first - now->from <= second - first) fold->change = now->from;
    if (first >= now->from) return second;

    const int64_t last = previous / SLEET_SECONDS(1), middle = (first + second) / 2;
    const bool is_first = previous == SLEET_TIME_MIN ? !descending
                          : last == middle           ? descending
                                                     : last < middle;
    const int64_t chosen = is_first ? first : second;
    fold->other_pass = SLEET_SECONDS(first + second - 2 * chosen);
    fold->from_previous = time_distance(chosen, last);
    return chosen;
}
