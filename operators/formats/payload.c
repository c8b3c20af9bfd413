/* Finds the records, and their fields, in the maps, arrays and values that a format describes. */
#include "reader.h"
#include "spelling.h"

/* A longer path matches no field. */
enum { PATH_BYTES_MAX = 1024 };

/* Tells the job's failures from the payload's faults, which a format reports in the same way. */
static sleet_status noted(sleet_record_reader *reader, sleet_status status) {
    if (status != SLEET_OK) reader->walk.failure = status;
    return status;
}

/* Records */

static void begin_record(sleet_record_reader *reader) {
    payload_walk *walk = &reader->walk;
    const sleet_value *given = walk->payload->given;
    for (size_t i = 0; i < reader->column_count; i++) {
        reader->values[i] = given && i < reader->count ? given[i] : sleet_null();
        reader->fields[i].match = reader->values[i].type == SLEET_NULL ? MATCH_NONE : MATCH_GIVEN;
    }
    walk->records++;
    walk->fault = NULL;
    walk->path.size = 0;
}

/* Other kinds of record are told by what they lack: the time, or every one of the values. */
static const char *find_absence(sleet_record_reader *reader) {
    const char *absent = NULL;
    bool found = false, has_values = false;
    for (size_t i = 0; i < reader->count; i++) has_values |= reader->fields[i].kind == FIELD_ANY;
    for (size_t i = 0; i < reader->count; i++) {
        const reader_field *field = &reader->fields[i];
        const bool counts = !has_values || field->kind == FIELD_ANY;
        if (field->match != MATCH_NONE) {
            found |= counts && field->match != MATCH_GIVEN;
        } else if (field->required || (field->kind == FIELD_TIME && !reader->values[i].type)) {
            return field->column.data;
        } else if (counts && !absent) {
            absent = field->column.data;
        }
    }
    return found ? NULL : absent;
}

/* The payload goes whole into its first reject only, or a long array would be copied many times. */
static sleet_status reject(sleet_record_reader *reader, const char *fault) {
    const sleet_status status = reader_reject(reader, fault);
    reader->walk.record_at_fault = 0;
    reader->text = str_cut(reader->text, READER_EXCERPT_BYTES);
    return noted(reader, status);
}

/* Midnight in a zone that is ahead of UTC still lies in 1969. */
static bool is_in_1970(sleet_time time) {
    return time >= -SLEET_HOURS(14) && time < 365 * SLEET_HOURS(24);
}

static void restamp_if_unset(sleet_record_reader *reader) {
    const payload_walk *walk = &reader->walk;
    if (!walk->payload->restamp || !reader->restamped || reader->rules->time_unit ||
        reader->time_field == SLEET_NO_FIELD)
        return;
    sleet_time *time = &reader->values[reader->time_field].time;
    if (!is_in_1970(*time) || *time == walk->payload->arrival) return;
    /* The records of one message must not overwrite each other, in a database either. */
    *time = walk->payload->restamp + SLEET_MICROS((int64_t)walk->records - 1);
    ++*reader->restamped;
}

/* In a replay, the records of an array that were not set aside are in the output already. */
static bool was_read_before(payload_walk *walk) {
    const sleet_payload *payload = walk->payload;
    if (!payload->again_count || !payload->again->record || walk->record_depth != 2) return false;
    const bool is_next = walk->again_taken < payload->again_count &&
                         payload->again[walk->again_taken].record == walk->records;
    walk->again_taken += is_next;
    return !is_next;
}

static sleet_status end_record(sleet_record_reader *reader) {
    payload_walk *walk = &reader->walk;
    walk->complete = false;
    if (was_read_before(walk)) return SLEET_OK;
    if (walk->payload->stamp && reader->time_field != SLEET_NO_FIELD &&
        reader->values[reader->time_field].type == SLEET_NULL)
        reader->values[reader->time_field] = sleet_timestamp(walk->payload->arrival);

    const char *fault = walk->fault;
    const char *absent = fault ? NULL : find_absence(reader);
    if (absent) fault = READER_FAULT(reader, "the record has no \"%s\"", absent);
    if (!fault) fault = reader_convert(reader);
    if (!fault) restamp_if_unset(reader);
    if (!fault) return noted(reader, reader_emit(reader));
    if (walk->record_depth == 2) {
        fault = READER_FAULT(reader, "record %zu: %s", walk->records, fault);
        walk->record_at_fault = walk->records;
    }
    return reject(reader, fault);
}

/* Fields */

/* What a format found: a plain value, a number's digits, or the start of a map or an array. */
typedef enum item_kind { ITEM_VALUE, ITEM_DIGITS, ITEM_NESTED } item_kind;

static sleet_status store(sleet_record_reader *reader, size_t index, field_match match,
                          item_kind kind, sleet_value value) {
    reader_field *field = &reader->fields[index];
    if (field->match > match) return SLEET_OK;
    field->match = match;
    sleet_value *slot = &reader->values[index];
    if (kind == ITEM_NESTED) {
        reader->walk.fault = READER_FAULT(
            reader, "\"%s\" holds several values: name one by a dotted path", field->column.data);
        return SLEET_OK;
    }
    if (field->kind == FIELD_ANY && kind == ITEM_DIGITS &&
        sleet_number_parse((sleet_str){value.data, value.size}, slot) == SLEET_OK)
        return SLEET_OK;
    *slot = value;
    if (!sleet_value_has_data(&value)) return SLEET_OK;
    field->held.size = 0;
    SLEET_TRY(noted(reader, sleet_buffer_append(&field->held, value.data, value.size)));
    slot->data = value.size ? field->held.data : "";
    return SLEET_OK;
}

static sleet_status store_by_name(sleet_record_reader *reader, item_kind kind, sleet_value value) {
    const sleet_str path = {reader->walk.path.data, reader->walk.path.size};
    if (path.size == 0 || path.size > PATH_BYTES_MAX) return SLEET_OK;
    bool found = false;
    for (size_t i = 0; i < reader->column_count; i++) {
        const sleet_str column = reader->fields[i].column;
        if (column.size != path.size || memcmp(column.data, path.data, path.size) != 0) continue;
        found = true;
        SLEET_TRY(store(reader, i, MATCH_EXACT, kind, value));
    }
    for (size_t i = 0; i < reader->column_count && !found; i++)
        if (names_alike(reader->fields[i].column, path))
            SLEET_TRY(store(reader, i, MATCH_ALIKE, kind, value));
    return SLEET_OK;
}

static size_t first_open_field(const sleet_record_reader *reader, bool values_only) {
    for (size_t i = 0; i < reader->column_count; i++)
        if (reader->fields[i].match == MATCH_NONE &&
            (!values_only || reader->fields[i].kind == FIELD_ANY))
            return i;
    return SLEET_NO_FIELD;
}

static sleet_status store_by_place(sleet_record_reader *reader, bool alone, item_kind kind,
                                   sleet_value value) {
    const size_t index = first_open_field(reader, alone);
    if (index != SLEET_NO_FIELD) return store(reader, index, MATCH_EXACT, kind, value);
    reader->walk.fault = "the record has more values than there are fields";
    return SLEET_OK;
}

/* Paths */

static sleet_status step_to(sleet_record_reader *reader, sleet_str name) {
    payload_walk *walk = &reader->walk;
    walk->path.size = walk->levels[walk->depth - 1].path_size;
    SLEET_TRY(noted(reader, sleet_buffer_reserve(&walk->path, name.size + 1)));
    if (walk->depth > walk->record_depth) walk->path.data[walk->path.size++] = '.';
    if (name.size) memcpy(walk->path.data + walk->path.size, name.data, name.size);
    walk->path.size += name.size;
    return SLEET_OK;
}

static sleet_status step_to_index(sleet_record_reader *reader, size_t index) {
    char digits[SLEET_NUMBER_TEXT_MAX];
    const sleet_value number = sleet_u64(index);
    return step_to(reader, (sleet_str){digits, sleet_number_format(&number, digits)});
}

static sleet_status take_outermost(sleet_record_reader *reader, item_kind kind, sleet_value value) {
    payload_walk *walk = &reader->walk;
    if (walk->complete) SLEET_TRY(end_record(reader));
    walk->record_depth = 1;
    begin_record(reader);
    if (kind == ITEM_NESTED) return SLEET_OK;
    walk->complete = true;
    return store_by_place(reader, true, kind, value);
}

static sleet_status take_item(sleet_record_reader *reader, item_kind kind, sleet_value value) {
    payload_walk *walk = &reader->walk;
    if (walk->depth == 0) return take_outermost(reader, kind, value);
    payload_level *level = &walk->levels[walk->depth - 1];
    const size_t index = level->count++;
    if (!level->array) return store_by_name(reader, kind, value);

    /* An outermost array is a list of records if it begins with one. */
    if (walk->depth == 1 && index == 0 && kind == ITEM_NESTED) {
        walk->record_depth = 2;
        return SLEET_OK;
    }
    if (walk->depth == walk->record_depth) return store_by_place(reader, false, kind, value);
    if (walk->depth > walk->record_depth) {
        SLEET_TRY(step_to_index(reader, index));
        return store_by_name(reader, kind, value);
    }
    begin_record(reader);
    if (kind == ITEM_NESTED) return SLEET_OK;
    walk->fault = "a plain value stands among the records";
    return end_record(reader);
}

/* The calls for formats */

static sleet_status begin_level(sleet_record_reader *reader, bool array) {
    payload_walk *walk = &reader->walk;
    if (walk->depth == READER_DEPTH_MAX) return SLEET_ERR_LIMIT;
    SLEET_TRY(take_item(reader, ITEM_NESTED, sleet_null()));
    walk->levels[walk->depth++] = (payload_level){.array = array, .path_size = walk->path.size};
    return SLEET_OK;
}

sleet_status sleet_record_begin_map(sleet_record_reader *reader) {
    return begin_level(reader, false);
}

sleet_status sleet_record_begin_array(sleet_record_reader *reader) {
    return begin_level(reader, true);
}

sleet_status sleet_record_end(sleet_record_reader *reader) {
    payload_walk *walk = &reader->walk;
    if (walk->depth == 0) return SLEET_ERR_INVALID;
    const payload_level *level = &walk->levels[--walk->depth];
    if (walk->depth + 1 != walk->record_depth) return SLEET_OK;
    if (level->array && walk->depth == 0 && level->count == 0) return SLEET_OK;
    if (level->array && first_open_field(reader, false) != SLEET_NO_FIELD)
        walk->fault = "the record has fewer values than there are fields";
    walk->complete = true;
    return walk->depth == 0 ? SLEET_OK : end_record(reader);
}

sleet_status sleet_record_key(sleet_record_reader *reader, sleet_str name) {
    return reader->walk.depth ? step_to(reader, name) : SLEET_ERR_INVALID;
}

sleet_status sleet_record_value(sleet_record_reader *reader, sleet_value value) {
    return take_item(reader, ITEM_VALUE, value);
}

sleet_status sleet_record_number(sleet_record_reader *reader, sleet_str digits) {
    return take_item(reader, ITEM_DIGITS, sleet_string(digits.data, digits.size));
}

/* Payloads */

static sleet_status walk_payload(sleet_record_reader *reader, const sleet_payload *payload) {
    payload_walk *walk = &reader->walk;
    walk->payload = payload;
    walk->depth = walk->records = walk->again_taken = 0;
    walk->complete = false;
    walk->failure = SLEET_OK;
    reader->text = payload->bytes;
    if (payload->bytes.size == 0) return reject(reader, "the message is empty");

    sleet_error cause;
    cause.message[0] = '\0';
    const sleet_status status =
        reader->format->parse(reader->format_state, payload->bytes, reader, &cause);
    SLEET_TRY(walk->failure);
    if (status == SLEET_ERR_MEMORY) return status;
    if (status == SLEET_ERR_LIMIT)
        return reject(reader, READER_FAULT(reader, "nested past %d levels", READER_DEPTH_MAX));
    if (status != SLEET_OK)
        return reject(reader,
                      READER_FAULT(reader, "not %s: %s", reader->format->name, cause.message));
    return walk->complete ? end_record(reader) : SLEET_OK;
}

sleet_status payload_read(sleet_record_reader *reader, const sleet_payload *payload) {
    const sleet_status status = walk_payload(reader, payload);
    reader->walk.payload = NULL;
    return status;
}

sleet_payload sleet_payload_again(const sleet_context *ctx, const sleet_reject *rejects,
                                  size_t count) {
    return (sleet_payload){.bytes = rejects->text,
                           .source = rejects->source,
                           .arrival = rejects->arrived ? rejects->arrived : sleet_wall_time(ctx),
                           .key = rejects->key,
                           .again = rejects,
                           .again_count = count};
}

sleet_status sleet_record_read(sleet_record_reader *reader, const sleet_payload *payload,
                               sleet_event_clock *clock) {
    /* Messages come from many senders, so none learns its dialect from the one before. */
    record_source source = {.name = payload->source,
                            .dialect = {.previous = payload->arrival},
                            .clock = *clock,
                            .newest = SLEET_TIME_MIN};
    reader_begin(reader, &source, payload->arrival, true);
    const sleet_status status = payload_read(reader, payload);
    reader->source = NULL;
    *clock = source.clock;
    return status;
}
