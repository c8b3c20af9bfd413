/* --print-c: writes a topology as the C that declares it. Members that are zero are left out, as a
 * person would leave them. */
#include "topology.h"

#include <inttypes.h>
#include <sleet/csv_store.h>
#include <sleet/redis.h>

enum { LINE_WIDTH = 100, DEPTH_MAX = 6 };

/* Lays out nested lists: an item that does not fit goes below the first of its list. */
typedef struct printer {
    FILE *out;
    sleet_arena arena;
    int column, depth;
    int indents[DEPTH_MAX];
    bool is_first;    /* the list in hand has no item yet */
    bool breaks_line; /* the next item begins a line */
} printer;

static void put(printer *p, const char *text) {
    const int room_for_brackets = 2 * p->depth;
    if (!text) return;
    if (!p->is_first) p->column += fprintf(p->out, ",");
    if (p->breaks_line ||
        (!p->is_first && p->column + (int)strlen(text) + room_for_brackets > LINE_WIDTH))
        p->column = fprintf(p->out, "\n%*s", p->indents[p->depth], "") - 1;
    else if (!p->is_first)
        p->column += fprintf(p->out, " ");
    p->column += fprintf(p->out, "%s", text);
    p->is_first = p->breaks_line = false;
}

#define PUT(p, ...) put(p, sleet_arena_printf(&(p)->arena, __VA_ARGS__))

static void open_list(printer *p, const char *opening) {
    p->breaks_line |= !p->is_first;
    put(p, opening);
    p->indents[++p->depth] = p->column;
    p->is_first = true;
}

static void close_list(printer *p, const char *closing) {
    p->column += fprintf(p->out, "%s%s", p->is_first ? "0" : "", closing);
    p->depth--;
    p->is_first = false;
}

/* Values */

/* Whatever a compiler or a terminal could take for more than text is escaped: two question marks
 * begin a trigraph, and 0xc2 begins the second set of control characters. */
static const char *quoted(printer *p, const char *text, char quote) {
    const size_t size = strlen(text);
    const bool is_utf8 = sleet_utf8_prefix((sleet_str){text, size}) == size;
    char *const literal = sleet_arena_alloc(&p->arena, size + 1, 4), *end = literal;
    if (!literal) return "";
    *end++ = quote;
    bool in_control = false;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        const bool begins_control = *at == 0xc2 && at[1] < 0xa0;
        const bool is_plain = *at < 0x80 ? *at >= ' ' && *at != 0x7f : is_utf8;
        if (*at == '\t')
            end = stpcpy(end, "\\t");
        else if (!is_plain || begins_control || in_control)
            end += snprintf(end, 5, "\\%03o", *at);
        else if (*at == (unsigned char)quote || *at == '\\' || (*at == '?' && end[-1] == '?'))
            end += snprintf(end, 3, "\\%c", *at);
        else
            *end++ = (char)*at;
        in_control = begins_control;
    }
    *end = quote;
    return literal;
}

static void put_text(printer *p, const char *member, const char *text) {
    if (text) PUT(p, ".%s = %s", member, quoted(p, text, '"'));
}

static void put_character(printer *p, const char *member, char character) {
    if (character) PUT(p, ".%s = %s", member, quoted(p, (char[]){character, '\0'}, '\''));
}

static void put_fields(printer *p, const char *member, const sleet_fields *fields) {
    if (fields && !fields->count) PUT(p, ".%s = &(const sleet_fields){0}", member);
    if (!fields || !fields->count) return;
    const char *names = quoted(p, fields->names[0], '"');
    for (size_t i = 1; i < fields->count; i++)
        names = sleet_arena_printf(&p->arena, "%s, %s", names, quoted(p, fields->names[i], '"'));
    if (names && strlen(names) < LINE_WIDTH / 2) {
        PUT(p, ".%s = SLEET_FIELDS(%s)", member, names);
        return;
    }
    open_list(p, sleet_arena_printf(&p->arena, ".%s = SLEET_FIELDS(", member));
    for (size_t i = 0; i < fields->count; i++) put(p, quoted(p, fields->names[i], '"'));
    close_list(p, ")");
}

static void put_flag(printer *p, const char *member, bool flag) {
    if (flag) PUT(p, ".%s = true", member);
}

static void put_count(printer *p, const char *member, uint64_t count) {
    if (count) PUT(p, ".%s = %" PRIu64, member, count);
}

static void put_bytes(printer *p, const char *member, uint64_t bytes) {
    if (bytes && bytes % (1 << 20) == 0)
        PUT(p, ".%s = %" PRIu64 "%s << 20", member, bytes >> 20, bytes >> 31 ? "ULL" : "");
    else
        put_count(p, member, bytes);
}

static void put_duration(printer *p, const char *member, sleet_duration duration) {
    static const struct {
        const char *macro;
        sleet_duration size;
    } units[] = {{"HOURS", SLEET_HOURS(1)},
                 {"MINUTES", SLEET_MINUTES(1)},
                 {"SECONDS", SLEET_SECONDS(1)},
                 {"MILLIS", SLEET_MILLIS(1)},
                 {"MICROS", SLEET_MICROS(1)}};
    if (duration == SLEET_FOREVER || duration == SLEET_NO_TIME) {
        PUT(p, ".%s = SLEET_%s", member, duration == SLEET_FOREVER ? "FOREVER" : "NO_TIME");
        return;
    }
    for (size_t i = 0; duration && i < sizeof units / sizeof *units; i++) {
        if (duration % units[i].size) continue;
        PUT(p, ".%s = SLEET_%s(%" PRId64 ")", member, units[i].macro, duration / units[i].size);
        return;
    }
    put_count(p, member, (uint64_t)duration);
}

/* `names` are those of the enum's values from 1 on, without their prefix. */
static void put_choice(printer *p, const char *member, unsigned value, const char *prefix,
                       const sleet_fields *names) {
    if (value) PUT(p, ".%s = SLEET_%s_%s", member, prefix, names->names[value - 1]);
}

/* Puts a member of `config`, which is in scope, with the function for its kind. */
#define MEMBER(kind, member) put_##kind(p, #member, config->member)
#define CHOICE(member, prefix, ...) \
    put_choice(p, #member, config->member, prefix, SLEET_FIELDS(__VA_ARGS__))

/* Configs */

static void put_access(printer *p, const sleet_access *config) {
    if (!config->ca_file && !config->username && !config->password_file && !config->cert_file &&
        !config->key_file && !config->client_id && !config->mqtt_3_1_1 && !config->settings_file &&
        !config->settings && !config->token_file)
        return;
    open_list(p, ".access = {");
    MEMBER(text, ca_file), MEMBER(text, username), MEMBER(text, password_file);
    MEMBER(text, cert_file), MEMBER(text, key_file), MEMBER(text, client_id);
    MEMBER(flag, mqtt_3_1_1), MEMBER(text, settings_file), MEMBER(fields, settings);
    MEMBER(text, token_file);
    close_list(p, "}");
}

static void put_source(printer *p, const sleet_source_config *config) {
    open_list(p, "SLEET_SOURCE(");
    put(p, quoted(p, config->location, '"'));
    MEMBER(fields, fields), MEMBER(fields, columns), MEMBER(fields, key), MEMBER(text, time);
    MEMBER(fields, time_columns), MEMBER(text, time_format), MEMBER(text, time_zone);
    CHOICE(time_unit, "UNIT", "S", "MS", "US", "NS", "DAYS");
    CHOICE(date_order, "DATE", "DMY", "MDY", "YMD");
    MEMBER(text, metric), MEMBER(fields, metrics), MEMBER(fields, values);
    MEMBER(text, metric_prefix);
    CHOICE(layout, "LAYOUT", "WIDE", "LONG");
    CHOICE(format, "READ", "CSV", "JSON", "MSGPACK", "TEXT", "SENML", "INFLUX");
    MEMBER(text, records), MEMBER(fields, missing), MEMBER(character, decimal);
    CHOICE(header, "HEADER", "NONE");
    MEMBER(character, delimiter), MEMBER(text, encoding), MEMBER(flag, follow);
    MEMBER(flag, descending), MEMBER(duration, lateness), MEMBER(duration, max_future);
    MEMBER(bytes, record_bytes_max), MEMBER(bytes, sort_bytes_max),
        MEMBER(bytes, journal_bytes_max);
    MEMBER(flag, arrival_time), MEMBER(flag, skip_retained), MEMBER(flag, skip_expired);
    MEMBER(text, message_key);
    put_access(p, &config->access);
    close_list(p, ")");
}

static void put_dedup(printer *p, const sleet_dedup_config *config) {
    open_list(p, "SLEET_DEDUP(");
    CHOICE(mode, "DEDUP", "EXACT");
    MEMBER(duration, window), MEMBER(duration, repeat_within);
    char rate[SLEET_NUMBER_TEXT_MAX];
    sleet_number_format(&(sleet_value){.type = SLEET_F64, .f64 = config->false_positive_rate},
                        rate);
    if (config->false_positive_rate > 0) PUT(p, ".false_positive_rate = %s", rate);
    MEMBER(flag, key_clocks), MEMBER(fields, clock_key), MEMBER(duration, lateness);
    MEMBER(duration, forget_after), MEMBER(bytes, state_bytes_max);
    close_list(p, ")");
}

static void put_fill(printer *p, const sleet_fill *config) {
    open_list(p, ".fills = SLEET_FILLS({");
    CHOICE(method, "FILL", "PREVIOUS", "LINEAR");
    MEMBER(duration, max_gap);
    close_list(p, "})");
}

static void put_join(printer *p, const sleet_time_join_config *config) {
    open_list(p, "SLEET_TIME_JOIN(");
    MEMBER(fields, key), MEMBER(duration, tolerance);
    CHOICE(kind, "JOIN", "INNER", "LEFT", "ASOF");
    open_list(p, ".series = SLEET_SERIES(");
    for (size_t i = 0; i < config->series.count; i++)
        PUT(p, "{.name = %s}", quoted(p, config->series.items[i].name, '"'));
    close_list(p, ")");
    if (config->fills.count) put_fill(p, config->fills.items);
    MEMBER(flag, mark_filled), MEMBER(duration, max_gap);
    CHOICE(ties, "TIES", "ALL");
    CHOICE(late, "LATE", "KEEP", "REJECT");
    MEMBER(flag, key_clocks), MEMBER(duration, lateness), MEMBER(duration, max_wait);
    MEMBER(duration, forget_after), MEMBER(bytes, state_bytes_max);
    close_list(p, ")");
}

static void put_redis(printer *p, const sleet_redis_store_config *config) {
    open_list(p, ".store = SLEET_REDIS(");
    MEMBER(text, url), MEMBER(text, prefix);
    close_list(p, ")");
}

static void put_database(printer *p, const sleet_database_store_config *config) {
    const bool is_url = sleet_location_is_url(config->url);
    open_list(p, is_url ? ".store = SLEET_POSTGRES(" : ".store = SLEET_SQLITE(");
    put_text(p, is_url ? "url" : "path", config->url);
    MEMBER(text, table), MEMBER(text, query), MEMBER(fields, key);
    close_list(p, ")");
}

static void put_csv(printer *p, const sleet_csv_store_config *config) {
    open_list(p, ".store = SLEET_CSV(");
    MEMBER(text, path), MEMBER(fields, key);
    close_list(p, ")");
}

static void put_lookup(printer *p, const sleet_batch_query_config *config,
                       sleet_location_kind kind) {
    open_list(p, "SLEET_BATCH_QUERY(");
    if (kind == SLEET_AT_FILE)
        put_csv(p, config->store->config);
    else if (kind == SLEET_AT_REDIS)
        put_redis(p, config->store->config);
    else
        put_database(p, config->store->config);
    MEMBER(fields, key), MEMBER(fields, columns);
    CHOICE(on_missing, "MISSING", "SET_ASIDE");
    MEMBER(duration, found_lifetime), MEMBER(duration, missing_lifetime);
    MEMBER(duration, retry_for), MEMBER(count, refusals_max);
    close_list(p, ")");
}

static void put_sink(printer *p, const sleet_sink_config *config) {
    static const char *const types[] = {"AUTO", "NUMBER", "TEXT", "BOOL"};
    open_list(p, "SLEET_SINK(");
    put(p, quoted(p, config->location, '"'));
    MEMBER(text, table);
    CHOICE(time_unit, "UNIT", "S", "MS", "US", "NS");
    CHOICE(format, "WRITE", "CSV", "JSON_LINES", "INFLUX");
    MEMBER(character, delimiter), MEMBER(flag, raw), MEMBER(duration, keep);
    CHOICE(on_conflict, "CONFLICT", "REJECT");
    MEMBER(flag, append_only);
    if (config->types.count) open_list(p, ".types = SLEET_COLUMN_TYPES(");
    for (size_t i = 0; i < config->types.count; i++)
        PUT(p, "{%s, SLEET_COLUMN_%s}", quoted(p, config->types.items[i].name, '"'),
            types[config->types.items[i].type]);
    if (config->types.count) close_list(p, ")");
    MEMBER(count, refusals_max), MEMBER(text, message_key);
    put_access(p, &config->access);
    close_list(p, ")");
}

/* Components */

static void put_inputs(printer *p, sleet_inputs inputs) {
    if (inputs.count == 1 && !inputs.items[0].fields) {
        PUT(p, "SLEET_FROM(%s)", quoted(p, inputs.items[0].from, '"'));
        return;
    }
    open_list(p, ".inputs = SLEET_INPUTS(");
    for (const sleet_input *config = inputs.items; config < inputs.items + inputs.count; config++) {
        if (!config->fields) {
            PUT(p, "{.from = %s}", quoted(p, config->from, '"'));
            continue;
        }
        open_list(p, "{");
        MEMBER(text, from), MEMBER(fields, fields);
        close_list(p, "}");
    }
    close_list(p, ")");
}

static bool is_operator(const sleet_component *component, const sleet_operator *type) {
    return strcmp(component->type->name, type->name) == 0; /* the builder has copies */
}

static void put_component(printer *p, const sleet_component *config, const arguments *args) {
    p->breaks_line = true;
    open_list(p, "{");
    MEMBER(text, name);
    if (config->inputs.count) put_inputs(p, config->inputs);
    if (config->parallelism > 0) put_count(p, "parallelism", (uint64_t)config->parallelism);
    MEMBER(duration, idle_after);
    if (is_operator(config, &sleet_source_operator)) put_source(p, config->config);
    if (is_operator(config, &sleet_dedup_operator)) put_dedup(p, config->config);
    if (is_operator(config, &sleet_union_operator)) put(p, "SLEET_UNION()");
    if (is_operator(config, &sleet_merge_operator)) put(p, "SLEET_MERGE(0)");
    if (is_operator(config, &sleet_time_join_operator)) put_join(p, config->config);
    if (is_operator(config, &sleet_batch_query_operator))
        put_lookup(p, config->config, arguments_devices_kind(args));
    if (is_operator(config, &sleet_sink_operator)) put_sink(p, config->config);
    close_list(p, "}");
}

sleet_status topology_print_c(const sleet_topology *topology, const arguments *args, FILE *out) {
    printer p = {.out = out, .indents = {8}, .is_first = true};
    fprintf(out,
            "/* Run it with `sleet run`, which takes flags such as --state and --rejects. */\n"
            "#include <sleet/sleet.h>\n"
            "\n"
            "static const sleet_topology job = {\n"
            "    .name = %s,\n",
            quoted(&p, args->options.name ? args->options.name : topology->name, '"'));
    if (args->options.workers) fprintf(out, "    .workers = %d,\n", args->options.workers);
    fputs("    .components = SLEET_COMPONENTS(", out);
    for (size_t i = 0; i < topology->components.count; i++)
        put_component(&p, &topology->components.items[i], args);
    fputs("),\n"
          "};\n"
          "\n"
          "int main(int argc, char **argv) {\n"
          "    return sleet_main(&job, argc, argv);\n"
          "}\n",
          out);
    const bool is_whole = !p.arena.exhausted;
    sleet_arena_release(&p.arena);
    return !is_whole ? SLEET_ERR_MEMORY : fflush(out) == 0 ? SLEET_OK : SLEET_ERR_IO;
}
