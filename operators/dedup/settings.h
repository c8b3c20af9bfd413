/* A Dedup's config, checked against its input and with the defaults filled in, and the rules of
 * time that its two kinds of memory share. Times are mirrored on a descending stream. */
#ifndef DEDUP_SETTINGS_H
#define DEDUP_SETTINGS_H

#include <sleet/dedup.h>

typedef struct dedup_settings {
    const sleet_fields *key;
    size_t time_field; /* SLEET_NO_FIELD if the clock is arrival time */
    bool time_in_key, key_clocks;
    bool confirms; /* keys go to the history, and not to the filters */
    sleet_duration window;
    sleet_duration repeat_within; /* if it is not 0, `key` lacks the time */
    double rate;
    uint64_t expected_keys;
    size_t limit;
} dedup_settings;

/* What becomes of a tuple. */
enum { DEDUP_NEW, DEDUP_REPEAT, DEDUP_UNCHECKED };

sleet_status dedup_settings_make(sleet_context *ctx, dedup_settings *out);

/* The operator's callbacks of these names. */
sleet_status dedup_declare(sleet_context *ctx);
void dedup_keep_config(void *config, sleet_arena *arena);

/* Where the input has the `wanted` fields, leaving out those in `but` and the one called `nor`. The
 * result is in the context's arena. */
sleet_status dedup_find_columns(sleet_context *ctx, const sleet_fields *wanted,
                                const sleet_fields *but, const char *nor, sleet_key_columns *out);

static inline int64_t dedup_generation(const dedup_settings *settings, sleet_time time) {
    return time / settings->window - (time % settings->window < 0);
}

/* In words that are kept in checkpoints. */
const char *dedup_clock_name(const sleet_schema *schema);

/* The first generation that has not expired at this watermark. */
static inline int64_t dedup_oldest_generation(const dedup_settings *settings,
                                              sleet_time watermark) {
    return sleet_time_sub(dedup_generation(settings, watermark), 1);
}

/* For a tuple that is `offset` into its generation: 0 if the generation before is still live, 1 if
 * that has expired, and 2 if its own has too. A late tuple is judged by its source's watermark when
 * it was read. The task's own may lag behind that by any amount, and what had not expired yet would
 * then depend on timing. */
static inline unsigned dedup_windows_passed(const dedup_settings *settings, int64_t generation,
                                            uint64_t offset, sleet_duration late_by,
                                            int64_t oldest_kept) {
    const uint64_t lead = offset + (uint64_t)late_by, window = (uint64_t)settings->window;
    if (generation < oldest_kept || lead / 2 >= window) return 2;
    return generation == oldest_kept || lead >= window;
}

#endif
