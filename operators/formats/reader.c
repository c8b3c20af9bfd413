#include "reader.h"

#include "cell.h"
#include "spelling.h"

#include <stdio.h>
#include <stdlib.h>

enum { SHOWN_CELL_BYTES = 60 };

static sleet_status find_missing_numbers(sleet_record_reader *reader) {
    const sleet_fields *words = reader->rules->missing;
    if (!sleet_fields_count(words)) return SLEET_OK;
    reader->missing_numbers = calloc(words->count, sizeof *reader->missing_numbers);
    if (!reader->missing_numbers) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < words->count; i++) {
        sleet_value *next = &reader->missing_numbers[reader->missing_count];
        if (sleet_number_parse(str_of(words->names[i]), next) == SLEET_OK) reader->missing_count++;
    }
    return SLEET_OK;
}

static sleet_status watch_for_values(sleet_record_reader *reader) {
    for (size_t i = 0; i < reader->count; i++) {
        reader_field *field = &reader->fields[i];
        if (field->kind != FIELD_ANY) continue;
        char name[48];
        snprintf(name, sizeof name, "field_%zu_has_values", i);
        SLEET_TRY(sleet_gauge(reader->ctx, name, SLEET_GAUGE_MAX, &field->has_values));
        reader->empty_count++;
    }
    return SLEET_OK;
}

static sleet_status prepare(sleet_record_reader *reader) {
    const sleet_record_rules *rules = reader->rules;
    const sleet_fields *columns = reader_columns(reader->ctx, rules);
    if (!columns) return SLEET_ERR_MEMORY;
    reader->column_count = columns->count;
    reader->fields = calloc(columns->count, sizeof *reader->fields);
    reader->values = calloc(columns->count, sizeof *reader->values);
    reader->format_state = calloc(1, reader->format->state_size + 1);
    if (!reader->fields || !reader->values || !reader->format_state) return SLEET_ERR_MEMORY;

    reader->time_field =
        rules->time ? sleet_fields_index(rules->fields, rules->time) : SLEET_NO_FIELD;
    for (size_t i = 0; i < reader->count; i++) {
        const char *name = rules->fields->names[i];
        reader_field *field = &reader->fields[i];
        field->column = str_of(columns->names[i]);
        field->kind = i == reader->time_field                    ? FIELD_TIME
                      : sleet_fields_contains(rules->text, name) ? FIELD_TEXT
                                                                 : FIELD_ANY;
        field->required = sleet_fields_contains(rules->required, name);
    }
    if (rules->date_column)
        reader->fields[reader->count] =
            (reader_field){.column = str_of(rules->date_column), .kind = FIELD_TEXT};
    SLEET_TRY(watch_for_values(reader));
    SLEET_TRY(find_missing_numbers(reader));
    SLEET_TRY(sleet_counter(reader->ctx, "read", &reader->read));
    if (sleet_output_schema(reader->ctx, 0)->live)
        SLEET_TRY(sleet_counter(reader->ctx, "restamped", &reader->restamped));
    return zone_load(&reader->times.zone, rules->time_zone, sleet_context_error(reader->ctx));
}

sleet_status sleet_record_reader_new(sleet_context *ctx, const sleet_record_rules *rules,
                                     const sleet_format *format, sleet_record_reader **out) {
    *out = NULL;
    sleet_record_reader *reader = malloc(sizeof *reader);
    if (!reader) return SLEET_ERR_MEMORY;
    *reader = (sleet_record_reader){
        .ctx = ctx,
        .rules = rules,
        .times = {.unit = rules->time_unit,
                  .order = rules->date_order,
                  .descending = sleet_output_schema(ctx, 0)->descending},
        .count = rules->fields->count,
        .format = format ? format : &sleet_msgpack_format,
    };
    const sleet_status status = prepare(reader);
    if (status == SLEET_OK)
        *out = reader;
    else
        sleet_record_reader_free(reader);
    return status;
}

void sleet_record_reader_free(sleet_record_reader *reader) {
    if (!reader) return;
    if (reader->format_state && reader->format->close) reader->format->close(reader->format_state);
    for (size_t i = 0; reader->fields && i < reader->column_count; i++)
        sleet_buffer_release(&reader->fields[i].held);
    sleet_buffer_release(&reader->walk.path);
    sleet_batch_release(&reader->diverted);
    zone_release(&reader->times.zone);
    free(reader->format_state);
    free(reader->missing_numbers);
    free(reader->values);
    free(reader->fields);
    free(reader);
}

/* Under a stated lateness a row waits for the watermark, so one from far ahead would not leave. */
sleet_time reader_horizon(const sleet_record_reader *reader, sleet_time now, bool live) {
    const bool waits = !sleet_output_schema(reader->ctx, 0)->any_order;
    const sleet_duration usual = !live ? SLEET_HOURS(24) : waits ? SLEET_MINUTES(5) : SLEET_FOREVER;
    const sleet_duration ahead = sleet_duration_or(reader->rules->max_future, usual);
    return ahead == SLEET_FOREVER ? SLEET_TIME_MAX
                                  : sleet_time_add(sleet_trusted_time(reader->ctx, now), ahead);
}

void reader_begin(sleet_record_reader *reader, record_source *source, sleet_time now, bool live) {
    reader->horizon = reader_horizon(reader, now, live);
    source->latest =
        live && !reader->times.descending ? sleet_trusted_time(reader->ctx, now) : SLEET_TIME_MAX;
    reader->source = source;
}

/* Converting */

/* A payload's number becomes text, so that 7 is one key and one time in every format. */
static void spell_out(reader_field *field, sleet_value *value) {
    switch (value->type) {
    case SLEET_I64:
    case SLEET_U64:
    case SLEET_F64:
        *value = sleet_string(field->digits, sleet_number_format(value, field->digits));
        break;
    case SLEET_TIME:
        *value = sleet_string(field->digits, sleet_time_format(value->time, field->digits));
        break;
    case SLEET_BOOL: *value = sleet_text(value->u64 ? "true" : "false"); break;
    case SLEET_BINARY: value->type = SLEET_STRING; break;
    default: break;
    }
}

static const char *convert_time(sleet_record_reader *reader, sleet_value *value) {
    if (value->type == SLEET_NULL) return "has no value";
    sleet_time time;
    const char *fault = times_parse((sleet_str){value->data, value->size}, &reader->times,
                                    &reader->source->dialect, &time);
    if (fault) return fault;
    if (time > reader->horizon)
        return "is in the future: check `time_zone` and `time_unit`, or "
               "raise `max_future`";
    *value = sleet_timestamp(time);
    return NULL;
}

/* By value, since -999 is also written -999.0 and -999,00, and msgpack does not spell it at all. */
bool reader_is_missing(const sleet_record_reader *reader, sleet_value number) {
    for (size_t i = 0; i < reader->missing_count; i++)
        if (sleet_value_equal(&number, &reader->missing_numbers[i])) return true;
    return false;
}

/* A value with a fault is left as it came, or as its text. */
const char *reader_convert_cell(sleet_record_reader *reader, size_t index) {
    reader_field *field = &reader->fields[index];
    sleet_value *value = &reader->values[index];
    if (value->type != SLEET_STRING && field->kind != FIELD_ANY) spell_out(field, value);
    if (field->kind == FIELD_TIME) return convert_time(reader, value);
    if (field->kind == FIELD_ANY && value->type == SLEET_STRING) {
        const char *fault = cell_parse(value, reader->rules, &reader->source->dialect);
        if (fault) return fault;
    }
    if (reader_is_missing(reader, *value)) *value = sleet_null();
    if (value->type == SLEET_NULL) return field->required ? "has no value" : NULL;
    if (value->type != SLEET_STRING) return NULL;
    if (value->size == 0 && field->required) return "has no value";
    if (sleet_utf8_prefix((sleet_str){value->data, value->size}) == value->size) return NULL;
    return "is not UTF-8: for a file, set `encoding`, such as to windows-1252";
}

static const char *blame(sleet_record_reader *reader, size_t index, const char *fault) {
    const sleet_value *value = &reader->values[index];
    const char *column = reader->fields[index].column.data;
    if (value->size == 0) return READER_FAULT(reader, "\"%s\" %s", column, fault);
    const size_t shown =
        sleet_utf8_prefix(str_cut((sleet_str){value->data, value->size}, SHOWN_CELL_BYTES));
    return READER_FAULT(reader, "%s \"%.*s%s\" %s", column, (int)shown, value->data,
                        shown < value->size ? "..." : "", fault);
}

/* A timestamp, such as a message's arrival, needs no date. */
const char *reader_join_date(sleet_record_reader *reader) {
    if (reader->values[reader->time_field].type == SLEET_TIME) return NULL;
    const size_t indices[] = {reader->count, reader->time_field};
    size_t size = 0;
    for (size_t i = 0; i < 2; i++) {
        sleet_value *value = &reader->values[indices[i]];
        spell_out(&reader->fields[indices[i]], value);
        const sleet_str part =
            value->type ? str_trim((sleet_str){value->data, value->size}) : str_of("");
        if (part.size == 0) return blame(reader, indices[i], "has no value");
        if (part.size >= sizeof reader->joined / 2) return blame(reader, indices[i], "is too long");
        memcpy(reader->joined + size, part.data, part.size);
        size += part.size;
        reader->joined[size++] = ' ';
    }
    reader->values[reader->time_field] = sleet_string(reader->joined, size - 1);
    return NULL;
}

const char *reader_convert(sleet_record_reader *reader) {
    const char *detail = reader->column_count > reader->count ? reader_join_date(reader) : NULL;
    if (detail) return detail;
    for (size_t i = 0; i < reader->count; i++) {
        const char *fault = reader_convert_cell(reader, i);
        if (!fault) continue;
        detail = blame(reader, i, fault);
        /* Sniffing learns from the cells after a bad one too. */
        if (!reader->sniffing) break;
    }
    return detail;
}

/* The text fields name the device. Without any, one of several other fields might, so only a lone
 * value is taken for one device's. */
static bool find_device(const sleet_record_reader *reader, uint64_t *device) {
    *device = 0;
    for (size_t i = 0; i < reader->count; i++)
        if (reader->fields[i].kind == FIELD_TEXT)
            *device = sleet_values_hash(SLEET_VALUES(sleet_u64(*device), reader->values[i]));
    return sleet_fields_count(reader->rules->text) || reader->count <= 2;
}

sleet_status reader_settle_pass(sleet_record_reader *reader) {
    record_source *source = reader->source;
    uint64_t device;
    if (!source->dialect.other_pass || !source->is_file || reader->sniffing ||
        !find_device(reader, &device))
        return SLEET_OK;
    sleet_value *stamp = &reader->values[reader->time_field];
    sleet_time time = stamp->time;
    const sleet_time other = time + source->dialect.other_pass;
    stamp->time = (other < time) != reader->times.descending ? other : time;
    /* For a pass that looks for the least times, the earlier of the two will do. */
    if (reader->diversion.times_only) return SLEET_OK;
    const uint64_t reading = sleet_values_hash((sleet_values){reader->values, reader->count});
    SLEET_TRY(repeats_settle(&source->repeats, device, reading, other, &time));
    stamp->time = time;
    return SLEET_OK;
}

/* Handing on */

void reader_note_value(sleet_record_reader *reader, size_t index) {
    reader_field *field = &reader->fields[index];
    *field->has_values = 1;
    field->has_values = NULL;
    reader->empty_count--;
}

static sleet_status divert(sleet_record_reader *reader) {
    SLEET_TRY(sleet_batch_start(&reader->diverted, reader->count, 1));
    SLEET_TRY(sleet_batch_append(&reader->diverted, reader->values, 0));
    return reader->diversion.take(reader->diversion.state, &reader->diverted);
}

sleet_status reader_emit(sleet_record_reader *reader) {
    if (reader->sniffing) return SLEET_OK;
    SLEET_TRY(reader_settle_pass(reader));
    const sleet_value *values = reader->values;
    for (size_t i = 0; i < reader->count && reader->empty_count; i++)
        if (reader->fields[i].has_values && values[i].type != SLEET_NULL)
            reader_note_value(reader, i);
    if (reader->diversion.take) return divert(reader);
    sleet_emit_options options = {0};
    if (reader->time_field != SLEET_NO_FIELD)
        options.late_by = source_observe(reader->source, values[reader->time_field].time,
                                         reader->times.descending);
    ++*reader->read;
    return sleet_emit_with(reader->ctx, (sleet_values){values, reader->count}, &options);
}

sleet_status reader_reject(sleet_record_reader *reader, const char *detail) {
    if (reader->sniffing || reader->diversion.times_only) return SLEET_OK;
    if (reader->source->rejects++ < reader->source->rejects_to_skip) return SLEET_OK;
    ++*reader->read;
    sleet_reject reject = {.reason = SLEET_MALFORMED,
                           .detail = detail,
                           .source = reader->source->name,
                           .line = reader->line,
                           .text = reader->text,
                           .cut = reader->is_cut};
    reader->is_cut = false;
    const payload_walk *walk = &reader->walk;
    if (walk->payload) {
        reject.key = walk->payload->key;
        reject.arrived = walk->payload->sent ? walk->payload->sent : walk->payload->arrival;
        reject.record = walk->record_at_fault;
    }
    return sleet_set_aside(reader->ctx, &reject);
}
