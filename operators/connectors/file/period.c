#include "period.h"

#include "rotation.h"

#include <errno.h>
#include <glob.h>
#include <time.h>
#include <unistd.h>

#define DAY SLEET_HOURS(24)

static bool has_field(const char *pattern, const char *letters) {
    for (const char *at = pattern; (at = strchr(at, '%')) && at[1]; at += 2)
        if (strchr(letters, at[1])) return true;
    return false;
}

bool period_has_fields(const char *pattern) {
    return has_field(pattern, "YyGmdjFUVWH");
}

sleet_duration period_step(const char *pattern) {
    return has_field(pattern, "SsTcrX")  ? SLEET_SECONDS(1)
           : has_field(pattern, "MR")    ? SLEET_MINUTES(1)
           : has_field(pattern, "HIklp") ? SLEET_HOURS(1)
                                         : DAY;
}

bool period_path(const char *pattern, sleet_time time, char path[PATH_MAX]) {
    const sleet_duration second = SLEET_SECONDS(1);
    const time_t seconds = time / second - (time % second < 0);
    struct tm parts;
    return gmtime_r(&seconds, &parts) && strftime(path, PATH_MAX, pattern, &parts) > 0;
}

/* Finds when the period of this path ends. False for a path that the pattern does not give. */
static bool find_end(const char *pattern, const char *path, sleet_time *end) {
    struct tm parts = {.tm_mday = 1};
    const char *rest = strptime(path, pattern, &parts);
    if (!rest || *rest || __builtin_mul_overflow(timegm(&parts), SLEET_SECONDS(1), end))
        return false;
    const sleet_time start = *end;
    char named[PATH_MAX];
    while (*end < SLEET_TIME_MAX && period_path(pattern, *end, named) && strcmp(named, path) == 0)
        *end = sleet_time_add(*end, period_step(pattern));
    return *end > start;
}

bool period_is_dated(const char *pattern) {
    const sleet_time sample = SLEET_SECONDS(1718454896); /* 2024-06-15T12:34:56Z */
    char path[PATH_MAX];
    sleet_time end;
    return period_path(pattern, sample, path) && find_end(pattern, path, &end) && end > sample;
}

/* The pattern as a glob, in which each field matches anything and the rest only itself. */
static void write_glob(const char *pattern, char glob_text[2 * PATH_MAX]) {
    char *end = glob_text;
    for (const char *at = pattern; *at && at - pattern < PATH_MAX - 1; at++) {
        const bool is_field = *at == '%' && at[1];
        if (strchr("*?[\\", *at)) *end++ = '\\';
        *end++ = (char)(is_field ? '*' : *at);
        at += is_field;
    }
    *end = '\0';
}

/* Removes the file, its numbered siblings and the folders that this empties. It overwrites
 * `path`. */
static void remove_period(sleet_context *ctx, const char *pattern, char *path) {
    if (unlink(path) != 0) {
        sleet_log(ctx, SLEET_LOG_WARNING, "cannot remove %s: %s", path, strerror(errno));
        return;
    }
    sleet_log(ctx, SLEET_LOG_INFO, "removed %s, which is older than is kept", path);
    char set_aside[PATH_MAX];
    unsigned number = 1;
    while (rotation_numbered_name(path, number, set_aside) && unlink(set_aside) == 0) number++;

    const char *const first_field = path + strcspn(pattern, "%");
    for (char *slash; (slash = strrchr(path, '/')) && slash > first_field;) {
        *slash = '\0';
        if (rmdir(path) != 0) break;
    }
}

void period_remove_before(sleet_context *ctx, const char *pattern, sleet_time time) {
    char glob_text[2 * PATH_MAX];
    write_glob(pattern, glob_text);
    glob_t found = {0};
    glob(glob_text, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        sleet_time end;
        if (find_end(pattern, found.gl_pathv[i], &end) && end <= time)
            remove_period(ctx, pattern, found.gl_pathv[i]);
    }
    globfree(&found);
}
