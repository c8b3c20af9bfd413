/* What is refused before anything starts, in the command line's own words. */
#include "arguments.h"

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

/* A column has one role, in its own source and among the names that the first gives the output. */
static sleet_status check_roles(const series *source, const series *naming, sleet_error *err) {
    const struct {
        const char *flag;
        const sleet_fields *columns;
    } roles[] = {
        {"--key", naming->key},
        {"--time", naming->time},
        {"--metric", source->metric ? SLEET_FIELDS(source->metric) : NULL},
        {"--value", source->values},
    };
    for (size_t a = 0; a < sizeof roles / sizeof *roles; a++)
        for (size_t b = 0; b < a; b++)
            for (size_t i = 0; i < sleet_fields_count(roles[a].columns); i++)
                if (sleet_fields_contains(roles[b].columns, roles[a].columns->names[i]))
                    return REFUSE(err, "\"%s\" cannot be both %s and %s",
                                  roles[a].columns->names[i], roles[b].flag, roles[a].flag);
    return SLEET_OK;
}

static sleet_status check_columns(const series *source, const series *first, sleet_error *err) {
    if (!source->key != !first->key)
        return REFUSE(
            err, "\"%s\" has --key none and \"%s\" has a key; all series need one, or none",
            source->key ? first->name : source->name, source->key ? source->name : first->name);
    if (source->key && source->key->count != first->key->count)
        return REFUSE(err, "\"%s\" and \"%s\" need as many --key columns as each other",
                      first->name, source->name);
    if (source->kafka_key && sleet_fields_count(source->key) != 1)
        return REFUSE(err, "--kafka-key needs a --key of one column");
    if (source->metrics && !source->metric && !series_takes_all_values(source))
        return REFUSE(err, "--metrics needs --metric, the column that holds these names");
    if (source->metric && series_takes_all_values(source))
        return REFUSE(err,
                      "--value '*' makes each column a metric, so \"%s\" cannot be --metric too",
                      source->metric);
    SLEET_TRY(check_roles(source, source, err));
    return check_roles(source, first, err);
}

/* The sources of one series meet in one stream, so their readings need one shape. */
static sleet_status check_sources(const series *source, const series *other, sleet_error *err) {
    if (is_dash(source->source) && is_dash(other->source))
        return REFUSE(err, "\"%s\" and \"%s\" cannot both read standard input", other->name,
                      source->name);
    if (strcmp(source->name, other->name) != 0) return SLEET_OK;
    if (strcmp(source->source, other->source) == 0 &&
        sleet_fields_equal(source->values, other->values))
        return REFUSE(err, "the series \"%s\" is given twice with the same source", source->name);
    if (source->values->count != other->values->count || !source->metric != !other->metric ||
        series_takes_all_values(source) != series_takes_all_values(other))
        return REFUSE(err,
                      "the sources of \"%s\" need as many --value columns as each other, and a "
                      "--metric in all or in none",
                      source->name);
    if (source->repeat_within != other->repeat_within)
        return REFUSE(err, "the sources of \"%s\" need the same --repeat-within", source->name);
    return SLEET_OK;
}

static sleet_status check_series(const arguments *args, sleet_error *err) {
    if (!args->series_count) return REFUSE(err, "there is no input: give --series NAME=SOURCE");
    for (const series *each = args->series; each < args->series + args->series_count; each++) {
        SLEET_TRY(check_columns(each, args->series, err));
        if (args->descending && series_is_live(each))
            return REFUSE(err, "--descending is for whole files, and \"%s\" is live", each->name);
        if (each->repeat_within && args->dedup == DEDUP_OFF)
            return REFUSE(err, "--repeat-within needs --dedup bloom or exact");
        for (const series *other = args->series; other < each; other++)
            SLEET_TRY(check_sources(each, other, err));
    }
    return SLEET_OK;
}

/* Flags that would have no effect */

static bool writes_to(const arguments *args, sleet_location_kind kind) {
    for (size_t i = 0; i < sleet_fields_count(args->outs); i++)
        if (sleet_location_kind_of(args->outs->names[i]) == kind) return true;
    return false;
}

static sleet_status check_needs(const arguments *args, sleet_error *err) {
    const bool dedups = args->dedup != DEDUP_OFF;
    bool by_device = args->clock == CLOCK_OF_DEVICE;
    for (size_t i = 0; i < args->series_count; i++)
        by_device |= series_is_live(&args->series[i]) && !args->lateness;
    const bool to_file = writes_to(args, SLEET_AT_FILE);
    const bool to_table = writes_to(args, SLEET_AT_SQLITE) || writes_to(args, SLEET_AT_POSTGRES);
    const bool to_influx = writes_to(args, SLEET_AT_INFLUX);
    const bool to_points = to_influx || args->out_format == SLEET_WRITE_INFLUX;
    const bool is_wide = args->layout == SLEET_LAYOUT_WIDE;
    const char *wide =
        "a column for each metric: list them in --metrics, and give no --layout long";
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
        {"--tolerance", args->tolerance, is_wide, wide},
        {"--join", args->join, is_wide, wide},
        {"--fill", args->fill, is_wide, wide},
        {"--max-wait", args->max_wait, is_wide, wide},
        {"--late reject", args->late == SLEET_LATE_REJECT, is_wide, wide},
        {"--keep", args->keep, to_file, "a text file as --out"},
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

static sleet_status check_devices(const arguments *args, sleet_error *err) {
    if (!args->devices) return SLEET_OK;
    const sleet_location_kind kind = arguments_devices_kind(args);
    if (kind > SLEET_AT_REDIS)
        return REFUSE(
            err, "--devices %s is not a CSV or SQLite file, or a postgresql:// or redis:// URL",
            sleet_location_shown(args->devices).text);
    if (kind == SLEET_AT_REDIS && (args->devices_query || args->devices_key))
        return REFUSE(err, "--devices-query and --devices-key are not for Redis");
    if (kind == SLEET_AT_FILE && (args->devices_query || args->devices_table))
        return REFUSE(err, "--devices-query and --devices-table are not for a CSV file");
    return SLEET_OK;
}

/* Refuses Kafka settings that were given to one series, where they were probably meant for all: a
 * connection would go without its TLS. */
static sleet_status check_kafka_settings(const arguments *args, sleet_error *err) {
    const series *common = &args->common;
    const bool out_has_none = writes_to(args, SLEET_AT_KAFKA) && !common->access.settings_file &&
                              !common->access.settings;
    for (const series *each = args->series; each < args->series + args->series_count; each++) {
        const bool has_own = each->access.settings_file != common->access.settings_file ||
                             each->access.settings != common->access.settings;
        if (has_own && (out_has_none || sleet_location_kind_of(each->source) != SLEET_AT_KAFKA))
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

/* fnmatch knows no braces, so each choice in the first innermost pair is tried in its place. A
 * pair with no choice is a {column}, which matches anything. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the pattern has braces */
static bool source_covers(const char *source, const char *file) {
    if (sleet_location_is_url(source)) return false;
    if (are_one_file(is_dash(source) ? "/dev/stdin" : source, file)) return true;
    const char *first = strchr(source, '{'), *end = first ? strchr(first, '}') : NULL;
    if (!end) return strpbrk(source, "*?[") && glob_covers(source, file);

    const char *start = memrchr(source, '{', (size_t)(end - source));
    for (const char *word = start + 1; word <= end;) {
        const int size = (int)strcspn(word, ",}");
        const bool is_column = word == start + 1 && word + size == end;
        path chosen;
        snprintf(chosen.text, sizeof chosen.text, "%.*s%.*s%s", (int)(start - source), source,
                 is_column ? 1 : size, is_column ? "*" : word, end + 1);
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
    if (!out->location || sleet_location_is_url(out->location)) return NULL;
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
                          sleet_location_shown(out->location).text, each->name);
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
    const sleet_shown_location shown = sleet_location_shown(out.location);
    if (!out.takes_rows && sleet_location_kind_of(out.location) != SLEET_AT_FILE)
        return REFUSE(err, "%s takes a text file or -, not %s", out.flag, shown.text);
    const bool makes_folders = strchr(out.location, '%'); /* as a file for each period does */
    if (file_of(&out) && !is_dash(out.location) && !makes_folders)
        SLEET_TRY(check_writable(&out, err));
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
    SLEET_TRY(check_devices(args, err));
    if (!args->outs && args->options.action == SLEET_PRINT_PLAN) return SLEET_OK;
    if (!args->outs)
        return REFUSE(err, "there is no output: give --out FILE, or --out - for standard output");
    SLEET_TRY(check_needs(args, err));
    SLEET_TRY(check_kafka_settings(args, err));
    for (size_t i = 0; i < args->outs->count + 2; i++) SLEET_TRY(check_output(args, i, err));
    return SLEET_OK;
}
