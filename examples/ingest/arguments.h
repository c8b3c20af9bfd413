/* What sleet-ingest's command line asks for. Text is borrowed from `line`. */
#ifndef INGEST_ARGUMENTS_H
#define INGEST_ARGUMENTS_H

#include <sleet/location.h>
#include <sleet/sleet.h>

enum { SERIES_MAX = 256 };

#define REFUSE(err, ...) sleet_error_set(err, SLEET_ERR_INVALID, __VA_ARGS__)

/* A flag with choices is stored as the index of the one chosen, so the first is the default. Where
 * the library has an enum for it, the choices follow that. */
typedef int choice;
enum { DEDUP_AUTO, DEDUP_BLOOM, DEDUP_EXACT, DEDUP_OFF };
enum { CLOCK_OF_STREAM, CLOCK_OF_DEVICE };

/* One --series. Those with the same name are the sources of one series. */
typedef struct series {
    const char *name, *source;

    /* --key, --time and --value as they were typed, and the columns that series_settle makes of
     * them. `key` is NULL for none, and `values` may be the one name "*". */
    struct {
        const char *key, *time, *values;
    } typed;
    const sleet_fields *key, *time, *values;

    const char *metric, *records;
    const sleet_fields *metrics;
    sleet_duration repeat_within;

    const char *time_format, *time_zone, *encoding;
    const sleet_fields *missing;
    choice format, header, time_unit, date_order, decimal;
    char delimiter;
    sleet_duration max_future;
    size_t record_bytes_max, sort_memory;
    bool follow;

    bool arrival_time, skip_retained, kafka_key, skip_expired;
    size_t journal_limit;
    choice mqtt_version;
    sleet_access access;
} series;

typedef struct arguments {
    enum { WANTS_JOB, WANTS_HELP, WANTS_VERSION } wants;
    sleet_options options;
    bool print_c;

    series common; /* what was given before the first --series */
    series series[SERIES_MAX];
    size_t series_count;

    /* A series' flag that was given for the last of several alone, perhaps meant for all. */
    const char *trailing_flag;

    sleet_duration lateness, idle_after, max_wait, forget_after;
    choice clock, late;
    bool descending;

    choice dedup;
    sleet_duration dedup_window;
    double fpp;
    size_t dedup_memory;

    choice layout; /* a sleet_layout: wide or long, once the series are settled */
    choice join, ties, fill;
    sleet_duration tolerance, max_gap;
    bool mark_filled;
    size_t join_memory;

    const char *devices, *devices_table, *devices_query;
    const sleet_fields *devices_key, *devices_columns;
    choice unknown_devices;
    sleet_duration devices_cache_for, devices_retry_for;

    const sleet_fields *outs; /* the target of each --out */
    const char *out_table, *rejects, *replay, *summary;
    const char *influx_token_file, *influx_ca;
    choice out_format, out_time, on_conflict;
    const sleet_fields *types; /* each COL=TYPE */
    uint64_t refusals_max;
    sleet_duration keep;
    char out_delimiter;
    bool raw, strict;

    sleet_command_line line;
    sleet_arena arena; /* holds the lists */
} arguments;

/* Reads and checks the command line. Release the arguments whatever the result. */
sleet_status arguments_read(arguments *args, int argc, char *const argv[], sleet_error *err);
void arguments_release(arguments *args);

/* Fills in each series' columns, and decides the layout. */
sleet_status series_settle(arguments *args, sleet_error *err);

/* Whether the source has no end; and whether it is files that can be read again and again. */
bool series_is_live(const series *source);
bool series_is_on_disk(const series *source);

static inline bool series_takes_all_values(const series *source) {
    return sleet_fields_equal(source->values, SLEET_FIELDS("*"));
}

/* Whether its input names the quantities. */
static inline bool series_has_metrics(const series *source) {
    return source->metric || series_takes_all_values(source);
}

/* The settings for reading the source, without the names of its fields. */
sleet_source_config series_source_config(const series *source);

/* The first source of the series that this one belongs to. */
const series *series_first_source(const arguments *args, const series *source);

/* Refuses flags that do not go together, and outputs that would overwrite an input. */
sleet_status arguments_check(const arguments *args, sleet_error *err);

void arguments_print_help(FILE *out);
void arguments_print_version(FILE *out);

/* A file is a SQLite database unless it is named like CSV, which gives SLEET_AT_FILE. */
sleet_location_kind arguments_devices_kind(const arguments *args);

static inline bool arguments_has_key(const arguments *args) {
    return args->series[0].key;
}

#endif
