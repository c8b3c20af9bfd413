/* What sleet-ingest's command line asks for. Text is borrowed from argv. */
#ifndef INGEST_ARGUMENTS_H
#define INGEST_ARGUMENTS_H

#include <sleet/mqtt.h>
#include <sleet/sleet.h>

enum { SERIES_MAX = 256 };

#define REFUSE(err, ...) sleet_error_set(err, SLEET_ERR_INVALID, __VA_ARGS__)

/* A flag with choices is stored as the index of the one chosen, so the first is the default. Where
 * the library has an enum for it, the choices follow that. */
typedef int choice;
enum { DEDUP_AUTO, DEDUP_BLOOM, DEDUP_EXACT, DEDUP_OFF };
enum { CLOCK_OF_STREAM, CLOCK_OF_DEVICE };
enum { FORMAT_BY_NAME, FORMAT_CSV, FORMAT_JSON, FORMAT_MSGPACK };

typedef struct series {
    const char *name, *source;

    const char *key; /* NULL for none */
    const char *time;
    const char *date; /* the column with the date, if `time` has only the time of day */
    const sleet_fields *values;

    const char *time_zone, *encoding;
    const sleet_fields *missing;
    choice format, time_unit, date_order, decimal;
    char delimiter;
    sleet_duration max_future;
    size_t record_bytes_max, sort_memory;
    bool follow;

    bool arrival_time, skip_retained;
    size_t journal_limit;
    sleet_mqtt_broker broker;
    choice mqtt_version;

    const char *kafka_config;
    const sleet_fields *kafka_settings;
    bool kafka_key, skip_expired;
} series;

typedef struct arguments {
    enum { WANTS_JOB, WANTS_HELP, WANTS_VERSION } wants;
    sleet_options options;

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

    choice join, ties, fill;
    sleet_duration tolerance, max_gap;
    bool mark_filled;
    size_t join_memory;

    const char *devices, *devices_table, *devices_query, *devices_key;
    const sleet_fields *devices_columns;
    choice unknown_devices;
    sleet_duration devices_cache_for, devices_retry_for;

    const sleet_fields *outs; /* the target of each --out */
    const char *out_table, *rejects, *replay, *summary;
    const char *influx_token_file, *influx_ca;
    choice out_format, out_time, on_conflict;
    const sleet_fields *types; /* each COL=TYPE */
    uint64_t refusals_max;
    char out_delimiter;
    bool raw, strict;

    sleet_arena arena; /* holds the lists */
} arguments;

/* Reads and checks the command line. Release `arena` whatever the result. */
sleet_status arguments_read(arguments *args, int argc, char *const argv[], sleet_error *err);

/* Refuses flags that do not go together, and outputs that would overwrite an input. */
sleet_status arguments_check(const arguments *args, sleet_error *err);

void arguments_print_help(FILE *out);
void arguments_print_version(FILE *out);

static inline bool arguments_has_key(const arguments *args) {
    return args->series[0].key;
}

#endif
