/*   read A ---> dedup A \
 *   read B ---> dedup B -> join -> devices -> out
 *   read B 2 /                             \-> out 2
 *
 * In the long layout the series are only brought together, in place of the join. Checkpoints know
 * components by their names, so those stay as they are from release to release. */
#include "topology.h"

#include <sleet/csv_store.h>
#include <sleet/redis.h>

typedef struct job {
    const arguments *args;
    const sleet_fields *key; /* as the rows name it; NULL with --key none */
    const char *time;
    sleet_builder *builder;
    sleet_arena *arena;
    sleet_error *err;
} job;

out_name name_of_out(size_t index) {
    out_name name = {"out"};
    if (index) snprintf(name.text, sizeof name.text, "out %zu", index + 1);
    return name;
}

const char *name_of_reader(const series *source, size_t index, sleet_arena *arena) {
    return index ? sleet_arena_printf(arena, "read %s %zu", source->name, index + 1)
                 : sleet_arena_printf(arena, "read %s", source->name);
}

/* Reading */

static const char *last_of(const sleet_fields *names) {
    return names->names[names->count - 1];
}

/* The rows name the key and the time as the first series does, where that has names for them. */
static void name_key_and_time(job *self) {
    const series *first = self->args->series;
    const bool has_names = first->header != SLEET_HEADER_NONE;
    const bool is_numbered = !has_names && sleet_fields_count(first->key) == 1 &&
                             strspn(last_of(first->key), "0123456789");
    self->key = is_numbered ? sleet_arena_fields(self->arena, SLEET_FIELDS("device")) : first->key;
    self->time = has_names && first->time->count <= 2 ? last_of(first->time) : "ts";
}

/* The key, the time, any metric and the values, in one list. */
static const sleet_fields *list_columns(const job *self, const sleet_fields *key, const char *time,
                                        const char *metric, const sleet_fields *values) {
    const size_t key_count = sleet_fields_count(key);
    const char **names =
        sleet_arena_alloc(self->arena, key_count + 2 + values->count, sizeof *names);
    if (!names) return NULL;
    size_t count = 0;
    for (size_t i = 0; i < key_count; i++) names[count++] = key->names[i];
    names[count++] = time;
    if (metric) names[count++] = metric;
    for (size_t i = 0; i < values->count; i++) names[count++] = values->names[i];
    return sleet_arena_fields(self->arena, &(sleet_fields){names, count});
}

/* In the long layout, the only value of a series is called by the series' name. Each of several
 * keeps its column's name, behind that of the series if there are other series. */
static const sleet_fields *name_values_as_metrics(const job *self, const series *naming) {
    const arguments *args = self->args;
    bool is_alone = true;
    for (size_t i = 0; i < args->series_count; i++)
        is_alone &= strcmp(args->series[i].name, naming->name) == 0;
    const size_t count = naming->values->count;
    if (count == 1) return sleet_arena_fields(self->arena, SLEET_FIELDS(naming->name));
    if (is_alone) return naming->values;
    const char **names = sleet_arena_alloc(self->arena, count, sizeof *names);
    for (size_t i = 0; names && i < count; i++)
        names[i] = sleet_arena_printf(self->arena, "%s.%s", naming->name, naming->values->names[i]);
    return names ? sleet_arena_fields(self->arena, &(sleet_fields){names, count}) : NULL;
}

/* Two series may well find the same names in their inputs, and long rows have nothing else to tell
 * their readings apart. */
static const char *metric_prefix(const job *self, const series *source) {
    const arguments *args = self->args;
    if (args->layout != SLEET_LAYOUT_LONG || !series_has_metrics(source)) return NULL;
    for (const series *other = args->series; other < args->series + args->series_count; other++)
        if (series_has_metrics(other) && strcmp(other->name, source->name) != 0)
            return sleet_arena_printf(self->arena, "%s.", source->name);
    return NULL;
}

/* Says which fields the source gives, and from which of its columns. */
static void name_fields(const job *self, const series *source, sleet_record_rules *rules) {
    const series *naming = series_first_source(self->args, source);
    const bool is_long = self->args->layout == SLEET_LAYOUT_LONG;
    const bool takes_all = series_takes_all_values(source);
    const bool unpivots = takes_all || (is_long && !source->metric);
    const sleet_fields *one_value = SLEET_FIELDS("value");
    const bool has_one_value = unpivots || (source->metric && source->values->count == 1);

    static const sleet_fields no_key = {0};
    rules->key = self->key || !is_long ? self->key : &no_key;
    rules->time = self->time;
    rules->time_columns = source->time->count > 1 ? source->time : NULL;
    rules->metric = unpivots || source->metric ? "metric" : NULL;
    rules->metrics =
        unpivots && !takes_all ? name_values_as_metrics(self, naming) : source->metrics;
    rules->metric_prefix = metric_prefix(self, source);
    rules->values = unpivots ? source->values : NULL;
    rules->layout = rules->metric ? (sleet_layout)self->args->layout : SLEET_LAYOUT_DEFAULT;
    rules->fields = list_columns(self, self->key, self->time, rules->metric,
                                 has_one_value ? one_value : naming->values);
    rules->columns = list_columns(self, source->key, last_of(source->time),
                                  unpivots ? rules->metric : source->metric,
                                  unpivots ? one_value : source->values);
    if (sleet_fields_equal(rules->columns, rules->fields)) rules->columns = NULL;
}

static sleet_status add_reader(const job *self, const series *source, const char *name) {
    const arguments *args = self->args;
    sleet_source_config config = series_source_config(source);
    name_fields(self, source, &config.rules);
    config.descending = args->descending;
    config.message_key = source->kafka_key ? self->key->names[0] : NULL;

    /* With a clock for each device, a file's own watermark says nothing, and would only make Dedup
     * forget times that the next device has yet to reach. */
    const bool has_watermark = args->clock == CLOCK_OF_STREAM || series_is_live(source);
    config.lateness = has_watermark || !args->lateness ? args->lateness : SLEET_FOREVER;

    const sleet_component reader = {.name = name,
                                    .type = &sleet_source_operator,
                                    .config = &config,
                                    .idle_after = args->idle_after};
    return self->arena->exhausted ? SLEET_ERR_MEMORY : sleet_builder_add(self->builder, &reader);
}

/* Series */

static sleet_status add_union(const job *self, const char *name, sleet_inputs inputs) {
    return sleet_builder_add(self->builder,
                             &(sleet_component){.name = name, .inputs = inputs, SLEET_UNION()});
}

static sleet_status add_dedup(const job *self, const series *source, const char *name,
                              sleet_inputs readers) {
    const arguments *args = self->args;
    const bool key_clocks = args->clock == CLOCK_OF_DEVICE;
    const sleet_component dedup = {
        .name = name,
        .inputs = readers,
        .parallelism = self->key ? 0 : 1,
        SLEET_DEDUP(.mode = args->dedup == DEDUP_EXACT ? SLEET_DEDUP_EXACT : SLEET_DEDUP_BLOOM,
                    .window = args->dedup_window, .repeat_within = source->repeat_within,
                    .false_positive_rate = args->fpp, .state_bytes_max = args->dedup_memory,
                    .key_clocks = key_clocks, .clock_key = key_clocks ? self->key : NULL,
                    .lateness = key_clocks ? args->lateness : 0,
                    .forget_after = args->forget_after),
    };
    return sleet_builder_add(self->builder, &dedup);
}

/* Dedup keeps the first of a burst that it sees, so files in any order are put in order for it. The
 * sort then takes the readers' place. */
static sleet_status add_sort(const job *self, const series *first, sleet_input *readers,
                             size_t *count) {
    const char *name = sleet_arena_printf(self->arena, "sort %s", first->name);
    for (size_t i = 0; i < *count; i++) readers[i].fields = NULL;
    const sleet_component sort = {.name = name, .inputs = {readers, *count}, SLEET_MERGE(0)};
    SLEET_TRY(sleet_builder_add(self->builder, &sort));
    readers[0] = (sleet_input){.from = name, .fields = self->key};
    *count = 1;
    return SLEET_OK;
}

/* Adds what the series of this first source goes through, and names the component at its end.
 * Grouping by the key keeps each device's readings in order, and in one worker. */
static sleet_status add_series(const job *self, const series *first, const char **end) {
    const arguments *args = self->args;
    sleet_input readers[SERIES_MAX];
    size_t count = 0;
    bool sorts = first->repeat_within && !args->lateness && args->clock == CLOCK_OF_STREAM;
    bool is_live = false;
    for (const series *source = first; source < args->series + args->series_count; source++) {
        if (strcmp(source->name, first->name) != 0) continue;
        const char *name = name_of_reader(source, count, self->arena);
        readers[count++] = (sleet_input){.from = name, .fields = self->key};
        SLEET_TRY(add_reader(self, source, name));
        sorts &= series_is_on_disk(source);
        is_live |= series_is_live(source);
    }
    if (sorts) SLEET_TRY(add_sort(self, first, readers, &count));
    const bool dedups = args->dedup != DEDUP_OFF;
    /* The monitor follows live devices where they are first grouped, and long rows have no join. */
    const bool needs_grouping = is_live && self->key && args->layout == SLEET_LAYOUT_LONG;
    *end = readers[0].from;
    if (!dedups && count == 1 && !needs_grouping) return SLEET_OK;
    *end = sleet_arena_printf(self->arena, "%s %s", dedups ? "dedup" : "union", first->name);
    const sleet_inputs inputs = {readers, count};
    return dedups ? add_dedup(self, first, *end, inputs) : add_union(self, *end, inputs);
}

/* Rows */

static sleet_status add_join(const job *self, sleet_inputs inputs, const sleet_series *names) {
    const arguments *args = self->args;
    const bool key_clocks = args->clock == CLOCK_OF_DEVICE;
    const bool is_asof = args->join == SLEET_JOIN_ASOF;
    const sleet_duration lateness = args->lateness ? args->lateness : SLEET_LIVE_WAIT;
    const bool keeps_late = key_clocks && !args->lateness && !args->late;
    const sleet_late_rule late = keeps_late ? SLEET_LATE_KEEP : (sleet_late_rule)args->late;
    const sleet_fill fill = {.method = (sleet_fill_method)args->fill, .max_gap = args->max_gap};
    const sleet_component join = {
        .name = JOIN,
        .inputs = inputs,
        SLEET_TIME_JOIN(.key = self->key, .series = {names, inputs.count},
                        .kind = (sleet_join_kind)args->join, .tolerance = args->tolerance,
                        .fills = {&fill, fill.method ? 1 : 0}, .mark_filled = args->mark_filled,
                        .key_clocks = key_clocks, .lateness = key_clocks ? lateness : 0,
                        .late = late, .ties = (sleet_ties)args->ties,
                        .max_gap = is_asof ? args->max_gap : 0, .max_wait = args->max_wait,
                        .forget_after = args->forget_after, .state_bytes_max = args->join_memory),
    };
    return sleet_builder_add(self->builder, &join);
}

static sleet_status choose_store(const job *self, sleet_store *store) {
    const arguments *args = self->args;
    const char *table = args->devices_table ? args->devices_table : "devices";
    const sleet_csv_store_config csv = {.path = args->devices, .key = args->devices_key};
    const sleet_redis_store_config redis = {
        .url = args->devices, .prefix = sleet_arena_printf(self->arena, "%s:", table)};
    const sleet_database_store_config database = {
        .url = args->devices,
        .table = args->devices_query ? NULL : table,
        .query = args->devices_query,
        .key = args->devices_key,
    };
    const sleet_location_kind kind = arguments_devices_kind(args);
    const void *config = kind == SLEET_AT_FILE    ? (const void *)&csv
                         : kind == SLEET_AT_REDIS ? (const void *)&redis
                                                  : &database;
    const void *type;
    SLEET_TRY(sleet_location_load(kind, "store", &type, self->err));
    store->type = type;
    store->config = sleet_arena_copy(self->arena, config, store->type->config_size);
    return self->arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

static sleet_status add_devices(const job *self, const char *from) {
    const arguments *args = self->args;
    sleet_store store;
    SLEET_TRY(choose_store(self, &store));
    const sleet_component devices = {
        .name = DEVICES,
        SLEET_FROM(from),
        SLEET_BATCH_QUERY(.store = &store, .key = self->key, .columns = args->devices_columns,
                          .on_missing = (sleet_on_missing)args->unknown_devices,
                          .found_lifetime = args->devices_cache_for,
                          .missing_lifetime = args->devices_cache_for,
                          .retry_for = args->devices_retry_for, .refusals_max = args->refusals_max),
    };
    return sleet_builder_add(self->builder, &devices);
}

sleet_status topology_add_rows(sleet_builder *builder, arguments *args, const char **rows,
                               sleet_error *err) {
    job self = {.args = args, .builder = builder, .arena = &args->arena, .err = err};
    name_key_and_time(&self);

    sleet_input ends[SERIES_MAX] = {0};
    sleet_series names[SERIES_MAX];
    size_t count = 0;
    for (const series *each = args->series; each < args->series + args->series_count; each++) {
        if (series_first_source(args, each) != each) continue;
        names[count] = (sleet_series){.name = each->name};
        SLEET_TRY(add_series(&self, each, &ends[count++].from));
    }

    const sleet_inputs inputs = {ends, count};
    const bool is_wide = args->layout == SLEET_LAYOUT_WIDE;
    *rows = is_wide ? JOIN : count > 1 ? "union" : ends[0].from;
    if (is_wide) SLEET_TRY(add_join(&self, inputs, names));
    if (!is_wide && count > 1) SLEET_TRY(add_union(&self, *rows, inputs));
    if (!args->devices) return SLEET_OK;
    const char *from = *rows;
    *rows = DEVICES;
    return add_devices(&self, from);
}

/* Writing */

static sleet_status read_types(const sleet_fields *given, sleet_arena *arena,
                               sleet_typed_columns *out, sleet_error *err) {
    const sleet_fields *words = SLEET_FIELDS("number", "text", "bool");
    sleet_typed_column *columns =
        sleet_arena_alloc(arena, sleet_fields_count(given), sizeof *columns);
    *out = (sleet_typed_columns){columns, sleet_fields_count(given)};
    for (size_t i = 0; columns && i < out->count; i++) {
        const char *text = given->names[i], *equals = strrchr(text, '=');
        const size_t word = equals ? sleet_fields_index(words, equals + 1) : SLEET_NO_FIELD;
        if (word == SLEET_NO_FIELD)
            return REFUSE(err, "--type %s is not COL=number, COL=text or COL=bool", text);
        columns[i] =
            (sleet_typed_column){sleet_arena_printf(arena, "%.*s", (int)(equals - text), text),
                                 (sleet_column_type)(SLEET_COLUMN_NUMBER + word)};
    }
    return arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

/* --keep goes to the outputs that have a file for each period. If none has, it goes to all, so that
 * they refuse it. */
static sleet_duration keep_for(const arguments *args, const char *target) {
    for (size_t i = 0; i < args->outs->count; i++) {
        const char *other = args->outs->names[i];
        if (sleet_location_kind_of(other) == SLEET_AT_FILE && strchr(other, '%'))
            return strchr(target, '%') ? args->keep : 0;
    }
    return args->keep;
}

/* Each kind of sink is given only what it has a use for, so that --print-c shows no more. */
static sleet_sink_config sink_config(const job *self, const char *target,
                                     sleet_typed_columns types) {
    const arguments *args = self->args;
    const sleet_location_kind kind = sleet_location_kind_of(target);
    const char *table = args->out_table ? args->out_table : "readings";
    sleet_sink_config config = {.location = target, .refusals_max = args->refusals_max};
    switch (kind) {
    case SLEET_AT_FILE:
        return (sleet_sink_config){.location = target,
                                   .table = args->out_format == SLEET_WRITE_INFLUX ? table : NULL,
                                   .time_unit = (sleet_time_unit)args->out_time,
                                   .format = (sleet_write_format)args->out_format,
                                   .delimiter = args->out_delimiter,
                                   .raw = args->raw,
                                   .keep = keep_for(args, target)};
    case SLEET_AT_SQLITE:
    case SLEET_AT_POSTGRES:
        config.table = table;
        config.time_unit = (sleet_time_unit)args->out_time;
        config.on_conflict = (sleet_on_conflict)args->on_conflict;
        config.types = types;
        /* In the wide layout the join says so itself. */
        config.append_only = args->ties == SLEET_TIES_ALL && args->layout == SLEET_LAYOUT_LONG;
        break;
    case SLEET_AT_INFLUX:
        config.table = table;
        config.access =
            (sleet_access){.ca_file = args->influx_ca, .token_file = args->influx_token_file};
        break;
    case SLEET_AT_MQTT:
    case SLEET_AT_KAFKA:
        config.access = series_source_config(&args->common).access;
        config.access.client_id = NULL; /* a broker drops the first of two clients with one id */
        if (kind == SLEET_AT_KAFKA && self->key) config.message_key = self->key->names[0];
        break;
    default: break;
    }
    return config;
}

sleet_status topology_add_outs(sleet_builder *builder, arguments *args, const char *rows,
                               sleet_error *err) {
    job self = {.args = args, .builder = builder, .arena = &args->arena, .err = err};
    name_key_and_time(&self);
    sleet_typed_columns types;
    SLEET_TRY(read_types(args->types, self.arena, &types, err));
    for (size_t i = 0; i < sleet_fields_count(args->outs); i++) {
        const out_name name = name_of_out(i);
        const sleet_sink_config config = sink_config(&self, args->outs->names[i], types);
        const sleet_component out = {
            .name = name.text, .type = &sleet_sink_operator, .config = &config, SLEET_FROM(rows)};
        SLEET_TRY(sleet_builder_add(builder, &out));
    }
    return SLEET_OK;
}
