#include <sleet/line_protocol.h>

#include <math.h>
#include <sleet/declare.h>
#include <sleet/text.h>
#include <stdlib.h>

/* Room for a cell without data of its own, with its quotes or its suffix. */
enum { PLAIN_CELL_MAX = SLEET_NUMBER_TEXT_MAX + 2 };
enum { ESCAPED_BYTE_MAX = 3 };
_Static_assert((int)SLEET_TIME_TEXT_MAX <= (int)SLEET_NUMBER_TEXT_MAX, "a time fits in a cell");

#define EXACT_IN_DOUBLE (INT64_C(1) << 53)

/* A tag or a field. */
typedef struct member {
    size_t column;
    sleet_str prefix;      /* such as ",site=" */
    sleet_str text_prefix; /* if text goes to a field of its own, such as ",value_text=" */
} member;

struct sleet_point_writer {
    sleet_str measurement;
    member *tags, *fields;
    size_t tag_count, field_count;
    size_t time_column, width;
    bool *is_field;     /* by column: it is written as one field, whatever its type */
    size_t plain_bytes; /* the most that a line takes, without the data of its cells */
};

/* Text. Each put_ function writes at `at`, where room is reserved, and returns the end. */

/* The places in a line, each of which has its own escapes. */
enum { IN_TAG = 1, IN_NAME = 2, IN_STRING = 4, ANYWHERE = IN_TAG | IN_NAME | IN_STRING };

/* For each byte, the places in which it cannot simply be copied. */
static const uint8_t special_in[256] = {
    ['\n'] = ANYWHERE,           ['%'] = ANYWHERE,         ['\\'] = ANYWHERE,
    [','] = IN_TAG | IN_NAME,    [' '] = IN_TAG | IN_NAME, ['='] = IN_TAG | IN_NAME,
    ['"'] = IN_NAME | IN_STRING,
};

static bool starts_with_code(sleet_str text) {
    return text.size >= 2 && (!memcmp(text.data, "0A", 2) || !memcmp(text.data, "5C", 2) ||
                              !memcmp(text.data, "25", 2));
}

/* Outside strings, VictoriaMetrics reads two backslashes as one and InfluxDB as two. They agree
 * only on a lone backslash before a byte that has no escape. */
static bool backslash_can_precede(sleet_str rest, unsigned place) {
    if (!rest.size) return false;
    const unsigned char next = (unsigned char)*rest.data;
    return next == '\n' || next == '%' || !(special_in[next] & place);
}

static char *put_special(char byte, sleet_str rest, unsigned place, char *at) {
    if (byte == '\n') return stpcpy(at, "%0A");
    if (byte == '%') return stpcpy(at, starts_with_code(rest) ? "%25" : "%");
    if (byte == '\\' && place != IN_STRING)
        return stpcpy(at, backslash_can_precede(rest, place) ? "\\" : "%5C");
    *at++ = '\\';
    *at++ = byte;
    return at;
}

static inline char *put_text(sleet_str text, unsigned place, char *at) {
    for (size_t i = 0; i < text.size; i++) {
        const char byte = text.data[i];
        if (special_in[(unsigned char)byte] & place)
            at = put_special(byte, (sleet_str){text.data + i + 1, text.size - i - 1}, place, at);
        else
            *at++ = byte;
    }
    return at;
}

/* Cells */

static char *put_data(const sleet_value *cell, unsigned place, char *at) {
    static const char digits[] = "0123456789abcdef";
    if (cell->type == SLEET_STRING) return put_text((sleet_str){cell->data, cell->size}, place, at);
    for (size_t i = 0; i < cell->size; i++) {
        *at++ = digits[(unsigned char)cell->data[i] >> 4];
        *at++ = digits[cell->data[i] & 15];
    }
    return at;
}

static char *put_number(sleet_value number, char *at) {
    return at + sleet_number_format(&number, at);
}

static char *put_tag(const sleet_value *cell, char *at) {
    if (sleet_value_has_data(cell)) return put_data(cell, IN_TAG, at);
    if (cell->type == SLEET_TIME) return at + sleet_time_format(cell->time, at);
    if (cell->type == SLEET_BOOL) return stpcpy(at, cell->u64 ? "true" : "false");
    return put_number(*cell, at);
}

/* The first version of InfluxDB has no unsigned integers, so `u` is kept for what needs it. */
static const char *integer_suffix(const sleet_value *cell) {
    if (cell->type == SLEET_U64 && cell->u64 > INT64_MAX) return "u";
    return cell->i64 > EXACT_IN_DOUBLE || cell->i64 < -EXACT_IN_DOUBLE ? "i" : "";
}

static char *put_field(const sleet_value *cell, char *at) {
    if (cell->type == SLEET_F64) return put_number(*cell, at);
    if (cell->type == SLEET_BOOL) return stpcpy(at, cell->u64 ? "true" : "false");
    if (cell->type == SLEET_TIME) return stpcpy(put_number(sleet_i64(cell->time), at), "i");
    if (!sleet_value_has_data(cell)) return stpcpy(put_number(*cell, at), integer_suffix(cell));
    *at++ = '"';
    return stpcpy(put_data(cell, IN_STRING, at), "\"");
}

/* Lines */

static char *put_as_is(sleet_str text, char *at) {
    return sleet_copy_short(at, text.data, text.size);
}

static char *put_tags(const sleet_point_writer *writer, const sleet_value *row, char *at) {
    for (size_t i = 0; i < writer->tag_count; i++) {
        const sleet_value *cell = &row[writer->tags[i].column];
        if (cell->type == SLEET_NULL || (sleet_value_has_data(cell) && !cell->size)) continue;
        at = put_tag(cell, put_as_is(writer->tags[i].prefix, at));
    }
    return at;
}

static char *put_fields(const sleet_point_writer *writer, const sleet_value *row, char *at) {
    for (size_t i = 0; i < writer->field_count; i++) {
        const sleet_value *cell = &row[writer->fields[i].column];
        if (cell->type == SLEET_NULL || (cell->type == SLEET_F64 && !isfinite(cell->f64))) continue;
        const member *field = &writer->fields[i];
        const bool is_split = field->text_prefix.size;
        at = put_as_is(is_split && sleet_value_has_data(cell) ? field->text_prefix : field->prefix,
                       at);
        at = is_split && cell->type == SLEET_BOOL ? put_number(sleet_u64(cell->u64), at)
                                                  : put_field(cell, at);
    }
    return at;
}

sleet_status sleet_point_write(const sleet_point_writer *writer, const sleet_value *row,
                               sleet_buffer *out) {
    size_t data_bytes = 0;
    for (size_t i = 0; i < writer->width; i++) data_bytes += row[i].size;
    SLEET_TRY(sleet_buffer_reserve(out, writer->plain_bytes + ESCAPED_BYTE_MAX * data_bytes));

    char *const fields =
        put_tags(writer, row, put_as_is(writer->measurement, out->data + out->size));
    char *at = put_fields(writer, row, fields);
    if (at == fields) return SLEET_OK;
    *fields = ' '; /* in place of the first field's comma */
    *at++ = ' ';
    at = put_number(sleet_i64(row[writer->time_column].time), at);
    *at++ = '\n';
    out->size = (size_t)(at - out->data);
    return SLEET_OK;
}

bool sleet_point_writer_is_field(const sleet_point_writer *writer, size_t field) {
    return field < writer->width && writer->is_field[field];
}

/* Making a writer */

/* InfluxDB drops a field named "time" without a word, and skips a tab before a name. */
static sleet_status check_name(sleet_context *ctx, const char *name) {
    if (*name != '\t' &&
        !sleet_fields_contains(SLEET_FIELDS("time", "_field", "_measurement"), name))
        return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_INVALID,
                      "InfluxDB takes no tag or field named \"%s\"; give it another name", name);
}

static sleet_status check_input(sleet_context *ctx, const char *measurement,
                                const sleet_fields *tags) {
    SLEET_TRY(sleet_inputs_check_alike(ctx));
    const sleet_schema *schema = sleet_input_schema(ctx, 0);
    const char *time = sleet_fields_name(schema->fields, schema->time_field);
    if (!*measurement || *measurement == '#' || *measurement == '\t')
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "the measurement \"%s\" is empty, or begins with # or a tab",
                          measurement);
    if (!time)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "a point needs a time, and its input \"%s\" has no event time",
                          schema->component);
    if (!tags && !schema->key)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "points with the same tags and time overwrite each other, and its input "
                          "\"%s\" has no key to tell its rows apart; name the `tags` that do",
                          schema->component);
    if (sleet_fields_contains(tags, time))
        return sleet_fail(ctx, SLEET_ERR_INVALID, "the event time \"%s\" cannot be a tag", time);
    return sleet_fields_resolve(schema->fields, tags, NULL, sleet_context_error(ctx));
}

/* The name with its escapes, between two pieces of punctuation. */
static sleet_str escape_name(sleet_arena *arena, const char *before, const char *name,
                             unsigned place, const char *after) {
    const size_t size = strlen(name);
    char *text = sleet_arena_alloc(arena, ESCAPED_BYTE_MAX * size + sizeof ",=", 1);
    if (!text) return (sleet_str){0};
    const char *end = stpcpy(put_text((sleet_str){name, size}, place, stpcpy(text, before)), after);
    return (sleet_str){text, (size_t)(end - text)};
}

static bool is_tag(const sleet_schema *schema, const sleet_fields *tags, const char *name) {
    if (tags) return sleet_fields_contains(tags, name);
    return sleet_fields_contains(schema->key, name) || sleet_fields_contains(schema->added, name);
}

static sleet_status add_members(sleet_context *ctx, sleet_point_writer *writer,
                                const sleet_fields *tags) {
    const sleet_schema *schema = sleet_input_schema(ctx, 0);
    for (size_t column = 0; column < writer->width; column++) {
        if (column == writer->time_column) continue;
        const char *name = schema->fields->names[column];
        SLEET_TRY(check_name(ctx, name));
        const bool is_field = writer->is_field[column] = !is_tag(schema, tags, name);
        member *added =
            is_field ? &writer->fields[writer->field_count++] : &writer->tags[writer->tag_count++];
        *added = (member){.column = column,
                          .prefix = escape_name(sleet_context_arena(ctx), ",", name,
                                                is_field ? IN_NAME : IN_TAG, "=")};
        writer->plain_bytes += added->prefix.size + PLAIN_CELL_MAX;
    }
    if (writer->field_count) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_INVALID,
                      "a point needs a field, and its input \"%s\" has only tags and the time",
                      schema->component);
}

/* In the long layout the field after the metric has the values of every quantity, and a server
 * gives a field one type. So it keeps the numbers, and a further field takes the text. */
static void split_long_value(sleet_context *ctx, sleet_point_writer *writer) {
    const sleet_schema *schema = sleet_input_schema(ctx, 0);
    if (!schema->metric) return;
    const size_t metric = sleet_fields_index(schema->fields, schema->metric);
    member *value = writer->fields, *const end = value + writer->field_count;
    while (value < end && value->column <= metric) value++;
    if (value == end) return;

    sleet_arena *arena = sleet_context_arena(ctx);
    const char *name = sleet_arena_printf(arena, "%s_text", schema->fields->names[value->column]);
    if (!name || sleet_fields_contains(schema->fields, name)) return;
    value->text_prefix = escape_name(arena, ",", name, IN_NAME, "=");
    writer->plain_bytes += value->text_prefix.size;
    writer->is_field[value->column] = false;
}

static int compare_members(const void *a, const void *b) {
    return strcmp(((const member *)a)->prefix.data, ((const member *)b)->prefix.data);
}

sleet_status sleet_point_writer_new(sleet_context *ctx, const char *measurement,
                                    const sleet_fields *tags, const sleet_point_writer **out) {
    if (!measurement) measurement = sleet_component_name(ctx);
    SLEET_TRY(check_input(ctx, measurement, tags));
    const sleet_schema *schema = sleet_input_schema(ctx, 0);
    const size_t width = schema->fields->count;
    sleet_arena *arena = sleet_context_arena(ctx);
    sleet_point_writer *writer = sleet_arena_alloc(arena, 1, sizeof *writer);
    if (!writer) return SLEET_ERR_MEMORY;
    *writer = (sleet_point_writer){
        .measurement = escape_name(arena, "", measurement, IN_NAME, ""),
        .tags = sleet_arena_alloc(arena, width, sizeof *writer->tags),
        .fields = sleet_arena_alloc(arena, width, sizeof *writer->fields),
        .time_column = schema->time_field,
        .width = width,
        .is_field = sleet_arena_alloc(arena, width, sizeof *writer->is_field),
    };
    if (arena->exhausted) return SLEET_ERR_MEMORY;
    writer->plain_bytes = writer->measurement.size + PLAIN_CELL_MAX;
    SLEET_TRY(add_members(ctx, writer, tags));
    split_long_value(ctx, writer);
    if (arena->exhausted) return SLEET_ERR_MEMORY;

    /* The server would otherwise sort the tags of every point. */
    qsort(writer->tags, writer->tag_count, sizeof *writer->tags, compare_members);
    *out = writer;
    return SLEET_OK;
}
