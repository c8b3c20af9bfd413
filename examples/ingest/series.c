/* Works out which columns each series reads, from its flags, its location and its file's header. */
#include "arguments.h"

#include <sys/stat.h>

/* Standard input and pipes do not count: they mostly carry a file. */
bool series_is_live(const series *source) {
    return source->follow || sleet_location_is_url(source->source);
}

bool series_is_on_disk(const series *source) {
    struct stat about;
    if (series_is_live(source) || strcmp(source->source, "-") == 0) return false;
    return stat(source->source, &about) != 0 || S_ISREG(about.st_mode); /* a glob is no file */
}

const series *series_first_source(const arguments *args, const series *source) {
    const series *first = args->series;
    while (strcmp(first->name, source->name) != 0) first++;
    return first;
}

sleet_source_config series_source_config(const series *source) {
    sleet_source_config config = {
        .location = source->source,
        .format = (sleet_read_format)source->format,
        .records = source->records,
        .missing = source->missing,
        .time_format = source->time_format,
        .time_zone = source->time_zone,
        .time_unit = (sleet_time_unit)source->time_unit,
        .date_order = (sleet_date_order)source->date_order,
        .max_future = source->max_future,
        .decimal = "\0.,"[source->decimal],
        .record_bytes_max = source->record_bytes_max,
        .follow = source->follow,
        .delimiter = source->delimiter,
        .header = (sleet_header)source->header,
        .encoding = source->encoding,
        .sort_bytes_max = source->sort_memory,
        .arrival_time = source->arrival_time,
        .skip_retained = source->skip_retained,
        .skip_expired = source->skip_expired,
        .journal_bytes_max = source->journal_limit,
        .access = source->access,
    };
    config.access.mqtt_3_1_1 = source->mqtt_version;
    return config;
}

/* Lists of columns, whose names may hold commas */

/* Asks the source's header by planning a source that wants only this column. One that also accepts
 * a made-up name has no header to ask. */
static bool is_in_header(const series *source, const char *name) {
    sleet_source_config config = series_source_config(source);
    config.follow = false;
    config.time_format = NULL;
    config.fields = SLEET_FIELDS(name);
    const sleet_topology probe = {
        .components =
            SLEET_COMPONENTS({.name = "probe", .type = &sleet_source_operator, .config = &config})};
    const sleet_options quiet = {.log_level = SLEET_LOG_ERROR};
    if (sleet_topology_outline(&probe, &quiet, NULL, NULL, NULL) != SLEET_OK) return false;
    config.fields = SLEET_FIELDS("no header has this name");
    return sleet_topology_outline(&probe, &quiet, NULL, NULL, NULL) != SLEET_OK;
}

/* The length of the first name in a list. A name may hold commas if the header has it so: it may be
 * the whole list, or run on over commas that a space follows. */
static size_t first_name_size(const series *source, const char *list, sleet_arena *arena) {
    const size_t shortest = strcspn(list, ",");
    if (!list[shortest] || sleet_location_is_url(source->source)) return shortest;
    for (size_t size = strlen(list); size > shortest; size--) {
        if (list[size] && (list[size] != ',' || list[shortest + 1] != ' ')) continue;
        const char *name = sleet_arena_printf(arena, "%.*s", (int)size, list);
        if (name && is_in_header(source, name)) return size;
    }
    return shortest;
}

/* Where no header can say, a time's comma before a space is part of its name, as in
 * "Date Time, GMT+01:00". */
static size_t first_time_size(const series *source, const char *list, sleet_arena *arena) {
    const size_t size = first_name_size(source, list, arena);
    const bool runs_on = list[size] && list[size + 1] == ' ';
    return runs_on && !is_in_header(source, sleet_arena_printf(arena, "%.*s", (int)size, list))
               ? strlen(list)
               : size;
}

/* The length of a first name that stands in double quotes, with them; or 0. */
static size_t quoted_name_size(const char *list) {
    const char *end = list[0] == '"' ? strchr(list + 1, '"') : NULL;
    return end && (!end[1] || end[1] == ',') ? (size_t)(end + 1 - list) : 0;
}

static sleet_status read_columns(const series *source, const char *flag, const char *list,
                                 sleet_arena *arena, const sleet_fields **out, sleet_error *err) {
    const char **names = sleet_arena_alloc(arena, strlen(list) + 1, sizeof *names);
    sleet_fields columns = {names, 0};
    const bool is_time = strcmp(flag, "--time") == 0;
    for (const char *rest = list; names; rest++) {
        rest += strspn(rest, " ");
        const size_t quoted = quoted_name_size(rest);
        const size_t size =
            quoted ? quoted : (is_time ? first_time_size : first_name_size)(source, rest, arena);
        names[columns.count++] = quoted ? sleet_arena_printf(arena, "%.*s", (int)size - 2, rest + 1)
                                        : sleet_arena_printf(arena, "%.*s", (int)size, rest);
        if (!*(rest += size)) break;
    }
    *out = sleet_arena_fields(arena, &columns);
    if (arena->exhausted) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    if (sleet_fields_check(*out, err) == SLEET_OK) return SLEET_OK;
    return REFUSE(err, "%s: %s", flag, err->message);
}

/* Defaults */

static bool has_role(const series *source, const char *column) {
    return sleet_fields_contains(source->key, column) ||
           sleet_fields_contains(source->time, column) ||
           sleet_fields_contains(source->values, column) ||
           (source->metric && strcmp(source->metric, column) == 0);
}

/* The next {column} in a topic or a path, from `*rest` on. Braces with a comma are a glob's. */
static const char *next_placeholder(const char **rest, sleet_arena *arena) {
    for (const char *open; (open = strchr(*rest, '{'));) {
        const size_t size = strcspn(*rest = open + 1, "{},/");
        if (size && (*rest)[size] == '}')
            return sleet_arena_printf(arena, "%.*s", (int)size, *rest);
    }
    return NULL;
}

/* A file without a header has its key, time and value in the first columns that are left. */
static const sleet_fields *default_column(const series *source, const char *name,
                                          sleet_arena *arena) {
    const bool is_in_path = strstr(source->source, sleet_arena_printf(arena, "{%s}", name));
    if (source->header == SLEET_HEADER_NONE && !is_in_path) {
        size_t number = 0;
        do name = sleet_arena_printf(arena, "%zu", ++number);
        while (name && has_role(source, name));
    }
    return sleet_arena_fields(arena, SLEET_FIELDS(name));
}

/* A {column} of the location that has no other role names the quantity. */
static sleet_status default_metric(series *source, sleet_arena *arena, sleet_error *err) {
    struct stat about;
    if (!source->metric && source->format == SLEET_READ_SENML) source->metric = "metric";
    if (stat(source->source, &about) == 0) return SLEET_OK; /* braces of a file's own name */
    const char *rest = source->source;
    for (const char *column; (column = next_placeholder(&rest, arena));) {
        if (has_role(source, column)) continue;
        if (source->metric)
            return REFUSE(err,
                          "series \"%s\": {%s} and {%s} cannot both name the quantity; add the one "
                          "that tells devices apart to --key, or write + or * in its place",
                          source->name, source->metric, column);
        source->metric = column;
    }
    return SLEET_OK;
}

static sleet_status settle_columns(series *source, sleet_arena *arena, sleet_error *err) {
    const bool has_key = !source->typed.key || strcmp(source->typed.key, "none") != 0;
    if (has_key && source->typed.key)
        SLEET_TRY(read_columns(source, "--key", source->typed.key, arena, &source->key, err));
    if (source->typed.time)
        SLEET_TRY(read_columns(source, "--time", source->typed.time, arena, &source->time, err));
    if (source->typed.values)
        SLEET_TRY(
            read_columns(source, "--value", source->typed.values, arena, &source->values, err));

    if (has_key && !source->key) source->key = default_column(source, "device", arena);
    if (!source->time) source->time = default_column(source, "ts", arena);
    if (!source->values) source->values = default_column(source, "value", arena);
    if (arena->exhausted) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    return default_metric(source, arena, err);
}

/* Whether the columns that the series would have in wide rows can be known before it is read. */
static bool has_known_columns(const series *source) {
    return !series_has_metrics(source) || source->metrics || series_is_on_disk(source);
}

sleet_status series_settle(arguments *args, sleet_error *err) {
    bool are_known = true;
    for (series *each = args->series; each < args->series + args->series_count; each++) {
        SLEET_TRY(settle_columns(each, &args->arena, err));
        are_known &= has_known_columns(each);
    }
    if (!args->layout) args->layout = are_known ? SLEET_LAYOUT_WIDE : SLEET_LAYOUT_LONG;
    return SLEET_OK;
}
