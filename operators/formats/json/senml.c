/* SenML in JSON (RFC 8428). A pack is an array of records, in which a base field such as "bn"
 * applies from its record on. Each record is resolved, and given to the reader as a plain map. */
#include "operators/formats/reader.h"
#include "operators/formats/text.h"
#include "scanner.h"

#include <math.h>

enum { VERSION = 10 };
#define RELATIVE_BELOW SLEET_SECONDS(1 << 28)

/* The base fields come first, and those that hold text last in each group. */
/* clang-format off */
enum {
    BASE_TIME, BASE_VALUE, BASE_SUM, BASE_VERSION, BASE_NAME, BASE_UNIT,
    TIME, VALUE, SUM, NAME, UNIT, STRING_VALUE, DATA_VALUE, BOOLEAN_VALUE, LABEL_COUNT
};
static const char *const labels[LABEL_COUNT] = {
    "bt", "bv", "bs", "bver", "bn", "bu",
    "t", "v", "s", "n", "u", "vs", "vd", "vb"
};
/* clang-format on */

typedef struct senml_state {
    tape pack;
    sleet_buffer padded;
} senml_state;

typedef struct senml_record {
    const token *fields[LABEL_COUNT]; /* NULL where absent */
    bool has_unknown;                 /* a field that a reader must understand, and we do not */
} senml_record;

/* The base fields stay as the last record left them, unless this one has its own. */
static void take_fields(senml_record *record, const token *map) {
    for (size_t i = TIME; i < LABEL_COUNT; i++) record->fields[i] = NULL;
    record->has_unknown = false;
    for (const token *field = map + 1; field < token_end(map); field += field->span) {
        const sleet_str name = token_name(field);
        for (size_t i = 0; i < LABEL_COUNT; i++)
            if (str_is(name, labels[i])) record->fields[i] = field;
        record->has_unknown |= name.size && name.data[name.size - 1] == '_';
    }
}

static bool is_text(const token *field) {
    return field->kind <= TOKEN_DIGITS && field->value.type == SLEET_STRING &&
           field->value.size <= READER_SHARED_BYTES_MAX;
}

static sleet_str text_of(const token *field) {
    return field ? token_text(field) : str_of("");
}

/* A field that is absent is 0. */
static bool number_of(const token *field, sleet_value *out) {
    *out = sleet_i64(0);
    return !field || (is_text(field) && sleet_number_parse(token_text(field), out) == SLEET_OK);
}

/* A double holds a present time to within a microsecond, so it is rounded to that. */
static bool duration_of(const token *field, sleet_duration *out) {
    sleet_value number;
    double seconds;
    if (!number_of(field, &number) || sleet_get_f64(&number, &seconds) != SLEET_OK ||
        fabs(seconds) > 9e9)
        return false;
    const int64_t whole = (int64_t)seconds;
    const double micros = (seconds - (double)whole) * 1e6;
    *out = SLEET_SECONDS(whole) + SLEET_MICROS((int64_t)(micros + (micros < 0 ? -0.5 : 0.5)));
    return true;
}

static const char *resolve_time(const senml_record *record, const sleet_payload *payload,
                                sleet_value *out) {
    sleet_duration base, own, time;
    if (!duration_of(record->fields[BASE_TIME], &base) ||
        !duration_of(record->fields[TIME], &own) || __builtin_add_overflow(base, own, &time))
        return "its time, in \"bt\" and \"t\", is no number of seconds";
    const sleet_time now = payload->sent ? payload->sent : payload->arrival;
    if (time < RELATIVE_BELOW && !now)
        return "its time is relative to that of its sending, which a file does not tell";
    *out = sleet_timestamp(time < RELATIVE_BELOW ? sleet_time_add(now, time) : time);
    return NULL;
}

/* Writes the token for a value or a sum. Without a base, it keeps the digits as they were sent. */
static bool add_base(const token *field, const token *base, token *out) {
    if (field) *out = *field;
    if (!field || !base) return true;
    sleet_value a, b;
    double x, y;
    int64_t whole;
    if (!number_of(field, &a) || !number_of(base, &b) || sleet_get_f64(&a, &x) != SLEET_OK ||
        sleet_get_f64(&b, &y) != SLEET_OK)
        return false;
    const bool is_whole =
        a.type == SLEET_I64 && b.type == SLEET_I64 && !__builtin_add_overflow(a.i64, b.i64, &whole);
    *out = (token){.value = is_whole ? sleet_i64(whole) : sleet_f64(x + y), .span = 1};
    return true;
}

/* A token's span is 0 if the record has no such value. */
typedef struct resolved {
    sleet_value time;
    token value, sum;
} resolved;

static const char *resolve(const senml_record *record, const sleet_payload *payload,
                           resolved *out) {
    const token *const *fields = record->fields;
    sleet_value version;
    if (!number_of(fields[BASE_VERSION], &version) || version.type != SLEET_I64 ||
        version.i64 > VERSION)
        return "its version, in \"bver\", is not one up to 10";
    if (record->has_unknown) return "it has a field that ends in _, which must be understood";
    static const size_t texts[] = {BASE_NAME, BASE_UNIT, NAME, UNIT};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        if (fields[texts[i]] && !is_text(fields[texts[i]]))
            return "its name or its unit is no text of at most 1024 bytes";
    if (!add_base(fields[VALUE], fields[BASE_VALUE], &out->value) ||
        !add_base(fields[SUM], fields[BASE_SUM], &out->sum))
        return "a value and its base are not both numbers";
    for (size_t i = STRING_VALUE; i < LABEL_COUNT && !out->value.span; i++)
        if (fields[i]) out->value = *fields[i];
    if (token_is_nested(&out->value) || token_is_nested(&out->sum))
        return "its value is an object or an array";
    return resolve_time(record, payload, &out->time);
}

/* The base name is the device, and the rest of the name its metric. Records that have no name of
 * their own differ in their units, as in the RFC's examples. */
static sleet_status add_names(tape *t, const senml_record *record) {
    const token *const *fields = record->fields;
    const sleet_str name = text_of(fields[NAME]);
    const sleet_str unit = text_of(fields[UNIT] ? fields[UNIT] : fields[BASE_UNIT]);
    sleet_str device = text_of(fields[BASE_NAME]);
    if (device.size && is_one_of(device.data[device.size - 1], "/:.-_")) device.size--;
    if (device.size == 0) device = name;
    if (device.size) SLEET_TRY(tape_add_label(t, str_of("device"), device));
    if (unit.size) SLEET_TRY(tape_add_label(t, str_of("unit"), unit));
    return tape_add_label(t, str_of("metric"),
                          name.size   ? name
                          : unit.size ? unit
                                      : str_of("value"));
}

static sleet_status add_record(sleet_record_reader *reader, senml_record *record,
                               const token *map) {
    tape *t = &reader->tape;
    resolved r = {0};
    if (map->kind == TOKEN_MAP) take_fields(record, map);
    const char *fault =
        map->kind == TOKEN_MAP ? resolve(record, reader->payload, &r) : "it is no SenML record";
    if (fault) return tape_add(t, str_of(""), TOKEN_DAMAGED, sleet_text(fault));

    /* A record may do no more than set the base fields. */
    bool sets_base = false;
    for (size_t i = 0; i < TIME; i++) sets_base |= record->fields[i] && record->fields[i] > map;
    if (sets_base && !r.value.span && !r.sum.span) return SLEET_OK;

    SLEET_TRY(tape_add(t, str_of(""), TOKEN_MAP, sleet_null()));
    SLEET_TRY(add_names(t, record));
    SLEET_TRY(tape_add(t, str_of("ts"), TOKEN_VALUE, r.time));
    if (r.value.span) SLEET_TRY(tape_add(t, str_of("value"), r.value.kind, r.value.value));
    if (r.sum.span) SLEET_TRY(tape_add(t, str_of("sum"), r.sum.kind, r.sum.value));
    return tape_end(t);
}

static sleet_status parse_senml(void *state, sleet_str bytes, sleet_record_reader *reader,
                                sleet_error *err) {
    senml_state *senml = state;
    tape *pack = &senml->pack;
    tape_clear(pack, bytes);
    SLEET_TRY(json_scan_text(pack, text_strip(bytes), &senml->padded, err));
    if (!token_is_nested(pack->tokens))
        return sleet_error_set(err, SLEET_ERR_MALFORMED, "a pack is an array of records");
    for (const token *root = pack->tokens; root < pack->tokens + pack->count; root += root->span) {
        senml_record record = {0};
        const token *first = root->kind == TOKEN_ARRAY ? root + 1 : root;
        for (const token *map = first; map < token_end(root); map += map->span)
            SLEET_TRY(add_record(reader, &record, map));
    }
    return SLEET_OK;
}

static void close_senml(void *state) {
    senml_state *senml = state;
    tape_release(&senml->pack);
    sleet_buffer_release(&senml->padded);
}

const sleet_format sleet_senml_format = {
    .name = "SenML",
    .state_size = sizeof(senml_state),
    .parse = parse_senml,
    .close = close_senml,
};
