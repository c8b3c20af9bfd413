/* What is refused before anything starts, in the command line's own words. */
#include "connectors.h"

#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_dash(const char *location) {
    return location && strcmp(location, "-") == 0;
}

/* Series */

static sleet_status check_columns(const series *source, const series *first, sleet_error *err) {
    if (!source->key != !first->key)
        return REFUSE(
            err, "\"%s\" has --key none and \"%s\" has a key; all series need one, or none",
            source->key ? first->name : source->name, source->key ? source->name : first->name);
    if (source->key && strcmp(source->key, source->time) == 0)
        return REFUSE(err, "\"%s\" cannot be both --key and --time", source->key);
    const char *taken[] = {source->key, source->time, first->key, first->time};
    for (size_t i = 0; i < sizeof taken / sizeof *taken; i++)
        if (taken[i] && sleet_fields_contains(source->values, taken[i]))
            return REFUSE(err, "\"%s\" cannot be both a --value and the %s", taken[i],
                          i % 2 ? "--time" : "--key");
    return SLEET_OK;
}

static sleet_status check_series(const arguments *args, sleet_error *err) {
    if (!args->series_count) return REFUSE(err, "there is no input: give --series NAME=SOURCE");
    for (const series *each = args->series; each < args->series + args->series_count; each++) {
        SLEET_TRY(check_columns(each, args->series, err));
        if (each->kafka_key && !each->key) return REFUSE(err, "--kafka-key needs a --key");
        if (args->descending && series_is_live(each))
            return REFUSE(err, "--descending is for whole files, and \"%s\" is live", each->name);
        for (const series *other = args->series; other < each; other++) {
            if (strcmp(each->name, other->name) == 0)
                return REFUSE(
                    err, "two series are named \"%s\"; a quoted glob reads several files as one",
                    each->name);
            if (is_dash(each->source) && is_dash(other->source))
                return REFUSE(err, "\"%s\" and \"%s\" cannot both read standard input", other->name,
                              each->name);
        }
    }
    return SLEET_OK;
}

/* Flags that would have no effect */

static bool writes_to(const arguments *args, connector_kind kind) {
    for (size_t i = 0; i < args->outs->count; i++)
        if (connector_kind_of(args->outs->names[i]) == kind) return true;
    return false;
}

static sleet_status check_needs(const arguments *args, sleet_error *err) {
    const bool dedups = args->dedup != DEDUP_OFF;
    bool by_device = args->clock == CLOCK_OF_DEVICE;
    for (size_t i = 0; i < args->series_count; i++)
        by_device |= series_is_live(&args->series[i]) && !args->lateness;
    const bool to_file = writes_to(args, CONNECTOR_FILE);
    const bool to_table = writes_to(args, CONNECTOR_SQLITE) || writes_to(args, CONNECTOR_POSTGRES);
    const bool to_influx = writes_to(args, CONNECTOR_INFLUX);
    const bool to_points = to_influx || args->out_format == SLEET_WRITE_INFLUX;
    const struct {
        const char *flag;
        bool given, met;
        const char *need;
    } rules[] = {
        {"--devices", args->devices, arguments_has_key(args), "a --key to look up"},
        {"--devices-table", args->devices_table, args->devices, "--devices"},
        {"--devices-table", args->devices_table, !args->devices_query, "no --devices-query"},
        {"--devices-query", args->devices_query, args->devices, "--devices"},
        {"--devices-key", args->devices_key, args->devices, "--devices"},
        {"--devices-columns", args->devices_columns, args->devices, "--devices"},
        {"--unknown-devices", args->unknown_devices, args->devices, "--devices"},
        {"--max-gap", args->max_gap, args->fill || args->join == SLEET_JOIN_ASOF,
         "--fill previous or linear, or --join asof"},
        {"--mark-filled", args->mark_filled, args->fill, "--fill previous or linear"},
        {"--max-wait", args->max_wait, by_device, "--clock device"},
        {"--forget-after", args->forget_after, by_device, "--clock device"},
        {"--dedup-memory", args->dedup_memory, dedups, "--dedup bloom or exact"},
        {"--out-time", args->out_time, to_file || to_table, "a file or a database as --out"},
        {"--out-format", args->out_format, to_file, "a text file or - as --out"},
        {"--out-table", args->out_table, to_table || to_points, "a database as --out"},
        {"--on-conflict", args->on_conflict, to_table, "a database as --out"},
        {"--ties all", args->ties, !to_points, "another output: InfluxDB keeps one row for a time"},
        {"--influx-token-file", args->influx_token_file, to_influx, "an influx:// --out"},
        {"--influx-ca", args->influx_ca, to_influx, "an influxs:// --out"},
        {"--type", args->types, to_table, "a database as --out"},
    };
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
        if (rules[i].given && !rules[i].met)
            return REFUSE(err, "%s needs %s", rules[i].flag, rules[i].need);
    return SLEET_OK;
}

/* Settings that miss their place would leave a connection without its TLS. */
static sleet_status check_kafka_settings(const arguments *args, sleet_error *err) {
    const series *common = &args->common;
    const bool out_has_none =
        writes_to(args, CONNECTOR_KAFKA) && !common->kafka_config && !common->kafka_settings;
    for (const series *each = args->series; each < args->series + args->series_count; each++) {
        const bool has_own = each->kafka_config != common->kafka_config ||
                             each->kafka_settings != common->kafka_settings;
        if (has_own && (out_has_none || connector_kind_of(each->source) != CONNECTOR_KAFKA))
            return REFUSE(err,
                          "a --kafka-config or --kafka-set is given for the series \"%s\" alone, "
                          "%s; before the first --series it serves all series and --out",
                          each->name,
                          out_has_none ? "and none for --out" : "which does not read Kafka");
    }
    return SLEET_OK;
}

/* Outputs */

typedef struct path {
    char text[PATH_MAX + NAME_MAX + 1];
} path;

/* The real path of a location's folder. False if there is no such folder. */
static bool find_folder(const char *location, path *folder) {
    path typed;
    snprintf(typed.text, sizeof typed.text, "%.*s.", (int)(basename(location) - location),
             location);
    return realpath(typed.text, folder->text);
}

static bool share_folder(const char *a, const char *b) {
    path first, second;
    return find_folder(a, &first) && find_folder(b, &second) &&
           strcmp(first.text, second.text) == 0;
}

/* Whether writing one would harm the other, even if neither exists yet. */
static bool are_one_file(const char *a, const char *b) {
    struct stat first, second;
    if (stat(a, &first) != 0 || stat(b, &second) != 0)
        return strcmp(basename(a), basename(b)) == 0 && share_folder(a, b);
    return S_ISREG(first.st_mode) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* A glob also takes in an output that is yet to be made, in the workers or in the next run. */
static bool glob_covers(const char *source, const char *file) {
    const char *pattern = basename(source);
    const bool name_matches = fnmatch(pattern, basename(file), FNM_PERIOD) == 0;
    path folders;
    snprintf(folders.text, sizeof folders.text, "%.*s.", (int)(pattern - source), source);
    glob_t found = {0};
    glob(source, 0, NULL, &found);
    if (name_matches) glob(folders.text, GLOB_APPEND, NULL, &found);
    bool covered = false;
    for (size_t i = 0; i < found.gl_pathc && !covered; i++)
        covered = are_one_file(found.gl_pathv[i], file) ||
                  (name_matches && share_folder(found.gl_pathv[i], file));
    globfree(&found);
    return covered;
}

/* fnmatch knows no braces, so each choice in the first innermost pair is tried in its place. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the pattern has braces */
static bool source_covers(const char *source, const char *file) {
    if (location_is_url(source)) return false;
    if (are_one_file(is_dash(source) ? "/dev/stdin" : source, file)) return true;
    const char *first = strchr(source, '{'), *end = first ? strchr(first, '}') : NULL;
    if (!end) return strpbrk(source, "*?[") && glob_covers(source, file);

    const char *start = memrchr(source, '{', (size_t)(end - source));
    for (const char *word = start + 1; word <= end;) {
        const int size = (int)strcspn(word, ",}");
        path chosen;
        snprintf(chosen.text, sizeof chosen.text, "%.*s%.*s%s", (int)(start - source), source, size,
                 word, end + 1);
        if (source_covers(chosen.text, file)) return true;
        word += size + 1;
    }
    return false;
}

typedef struct output {
    const char *flag, *location;
    bool takes_rows;
} output;

static const char *file_of(const output *out) {
    if (!out->location || location_is_url(out->location)) return NULL;
    return is_dash(out->location) ? "/dev/stdout" : out->location;
}

static sleet_status check_writable(const output *out, sleet_error *err) {
    struct stat about;
    path folder;
    const bool exists = stat(out->location, &about) == 0;
    if (exists && S_ISDIR(about.st_mode))
        return REFUSE(err, "%s %s is a folder; name a file in it", out->flag, out->location);
    if (!exists && !find_folder(out->location, &folder))
        return REFUSE(err, "%s %s: there is no such folder", out->flag, out->location);
    if (access(exists ? out->location : folder.text, W_OK) != 0)
        return REFUSE(err, "%s %s: %s", out->flag, out->location, strerror(errno));
    return SLEET_OK;
}

static sleet_status check_spares_inputs(const arguments *args, const output *out,
                                        sleet_error *err) {
    const char *file = file_of(out);
    for (const series *each = args->series; each < args->series + args->series_count; each++)
        if (file ? source_covers(each->source, file) : strcmp(each->source, out->location) == 0)
            return REFUSE(err, "%s %s is also an input, of the series \"%s\"", out->flag,
                          location_shown(out->location).text, each->name);
    if (file && args->devices && are_one_file(args->devices, file))
        return REFUSE(err, "%s %s is also an input, of --devices", out->flag, out->location);
    return SLEET_OK;
}

/* The outputs are numbered: each --out, then --rejects and --summary, which may be absent. */
static output output_at(const arguments *args, size_t index) {
    const size_t outs = args->outs->count;
    if (index < outs) return (output){"--out", args->outs->names[index], .takes_rows = true};
    return index == outs ? (output){"--rejects", args->rejects, .takes_rows = false}
                         : (output){"--summary", args->summary, .takes_rows = false};
}

/* Different kinds of output may share a device such as /dev/null. */
static bool collide(const output *a, const output *b) {
    if (!a->location || !b->location) return false;
    if (strcmp(a->location, b->location) == 0 &&
        (is_dash(a->location) || (a->takes_rows && b->takes_rows)))
        return true;
    return file_of(a) && file_of(b) && are_one_file(file_of(a), file_of(b));
}

static sleet_status check_output(const arguments *args, size_t index, sleet_error *err) {
    const output out = output_at(args, index);
    if (!out.location) return SLEET_OK;
    const shown_location shown = location_shown(out.location);
    if (!out.takes_rows && connector_kind_of(out.location) != CONNECTOR_FILE)
        return REFUSE(err, "%s takes a text file or -, not %s", out.flag, shown.text);
    if (file_of(&out) && !is_dash(out.location)) SLEET_TRY(check_writable(&out, err));
    SLEET_TRY(check_spares_inputs(args, &out, err));
    for (size_t i = 0; i < index; i++) {
        const output other = output_at(args, i);
        if (collide(&other, &out))
            return REFUSE(err, "%s and %s both write to %s", other.flag,
                          out.takes_rows ? "another --out" : out.flag,
                          is_dash(out.location) ? "standard output" : shown.text);
    }
    return SLEET_OK;
}

sleet_status arguments_check(const arguments *args, sleet_error *err) {
    SLEET_TRY(check_series(args, err));
    if (!args->outs)
        return REFUSE(err, "there is no output: give --out FILE, or --out - for standard output");
    SLEET_TRY(check_needs(args, err));
    SLEET_TRY(check_kafka_settings(args, err));
    for (size_t i = 0; i < args->outs->count + 2; i++) SLEET_TRY(check_output(args, i, err));
    return SLEET_OK;
}
