#include "reader.h"

#include "cell.h"
#include "spelling.h"

#include <inttypes.h>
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

static sleet_status find_counters(sleet_record_reader *reader) {
    SLEET_TRY(watch_for_values(reader));
    SLEET_TRY(sleet_counter(reader->ctx, "read", &reader->read));
    if (!sleet_output_schema(reader->ctx, 0)->live) return SLEET_OK;
    return sleet_counter(reader->ctx, "restamped", &reader->restamped);
}

static sleet_status list_metrics(sleet_record_reader *reader) {
    const sleet_fields *names = reader->rules->metrics;
    if (!sleet_fields_count(names) || !reader->rules->metric) return SLEET_OK;
    if (names->count > SLEET_METRICS_MAX) return SLEET_ERR_LIMIT;
    reader->metrics = calloc(READER_METRIC_SLOTS, sizeof *reader->metrics);
    if (!reader->metrics) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < names->count; i++)
        *reader_metric_slot(reader, str_of(names->names[i])) = str_of(names->names[i]);
    reader->metric_count = names->count;
    return SLEET_OK;
}

static void describe_fields(sleet_record_reader *reader, const sleet_fields *columns) {
    const sleet_record_rules *rules = reader->rules;
    reader->time_field =
        rules->time ? sleet_fields_index(rules->fields, rules->time) : SLEET_NO_FIELD;
    reader->metric_field =
        rules->metric ? sleet_fields_index(rules->fields, rules->metric) : SLEET_NO_FIELD;
    for (size_t i = 0; i < reader->count; i++) {
        const char *name = rules->fields->names[i];
        const bool identifies =
            i == reader->metric_field || sleet_fields_contains(rules->key, name);
        const bool is_text = identifies || sleet_fields_contains(rules->text, name);
        const bool spread =
            reader->spreads && (i == reader->metric_field || i + 1 == reader->count);
        reader->fields[i] = (reader_field){
            .column = str_of(columns->names[i]),
            .kind = i == reader->time_field ? FIELD_TIME
                    : is_text               ? FIELD_TEXT
                                            : FIELD_ANY,
            .required = !spread && (identifies || sleet_fields_contains(rules->required, name)),
            .spread = spread,
        };
    }
    for (size_t i = reader->count; i < columns->count; i++)
        reader->fields[i] = (reader_field){.column = str_of(columns->names[i]), .kind = FIELD_TEXT};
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

    describe_fields(reader, columns);
    SLEET_TRY(list_metrics(reader));
    SLEET_TRY(payload_open(reader));
    SLEET_TRY(sleet_batch_start(&reader->rows, reader->count, SLEET_BATCH_ROWS));
    SLEET_TRY(find_missing_numbers(reader));
    if (!reader->plans) SLEET_TRY(find_counters(reader));
    return zone_load(&reader->times.zone, rules->time_zone, sleet_context_error(reader->ctx));
}

static sleet_status make_reader(sleet_context *ctx, const sleet_record_rules *rules,
                                const sleet_format *format, bool plans, sleet_record_reader **out) {
    *out = NULL;
    sleet_record_reader *reader = malloc(sizeof *reader);
    if (!reader) return SLEET_ERR_MEMORY;
    *reader = (sleet_record_reader){
        .ctx = ctx,
        .rules = rules,
        .times = {.unit = rules->time_unit,
                  .order = rules->date_order,
                  .format = rules->time_format,
                  .descending = !plans && sleet_output_schema(ctx, 0)->descending},
        .plans = plans,
        .count = rules->fields->count,
        .spreads = sleet_fields_count(rules->values) > 0,
        .spreads_all = rules_spread_all(rules),
        .format = format ? format : &sleet_msgpack_format,
    };
    const sleet_status status = prepare(reader);
    if (status == SLEET_OK)
        *out = reader;
    else
        sleet_record_reader_free(reader);
    return status;
}

sleet_status sleet_record_reader_new(sleet_context *ctx, const sleet_record_rules *rules,
                                     const sleet_format *format, sleet_record_reader **out) {
    return make_reader(ctx, rules, format, false, out);
}

sleet_status reader_new_for_plan(sleet_context *ctx, const sleet_record_rules *rules,
                                 const sleet_format *format, sleet_record_reader **out) {
    return make_reader(ctx, rules, format, true, out);
}

void sleet_record_reader_free(sleet_record_reader *reader) {
    if (!reader) return;
    if (reader->format_state && reader->format->close) reader->format->close(reader->format_state);
    payload_close(reader);
    tape_release(&reader->tape);
    sleet_buffer_release(&reader->spread.cells);
    sleet_buffer_release(&reader->spread.names);
    sleet_batch_release(&reader->rows);
    zone_release(&reader->times.zone);
    free(reader->format_state);
    free(reader->metrics);
    free(reader->missing_numbers);
    free(reader->values);
    free(reader->fields);
    free(reader);
}

/* Under a stated lateness a row waits for the watermark, so one from far ahead would not leave. */
sleet_time reader_horizon(const sleet_record_reader *reader, sleet_time now, bool live) {
    if (reader->plans) return SLEET_TIME_MAX;
    const bool waits = !sleet_output_schema(reader->ctx, 0)->any_order;
    const sleet_duration usual = !live ? SLEET_HOURS(24) : waits ? SLEET_MINUTES(5) : SLEET_FOREVER;
    const sleet_duration ahead = sleet_duration_or(reader->rules->max_future, usual);
    return ahead == SLEET_FOREVER ? SLEET_TIME_MAX
                                  : sleet_time_add(sleet_trusted_time(reader->ctx, now), ahead);
}

void reader_begin(sleet_record_reader *reader, record_source *source, sleet_time now, bool live) {
    reader->horizon = reader_horizon(reader, now, live);
    reader->times.now = reader->plans ? now : sleet_trusted_time(reader->ctx, now);
    source->latest =
        live && !reader->plans && !reader->times.descending ? reader->times.now : SLEET_TIME_MAX;
    reader->is_at_fault = false;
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
    dialect *seen = &reader->source->dialect;
    sleet_time time = value->time;
    const char *fault = NULL;
    if (value->type == SLEET_TIME) {
        seen->fold = (fold_place){0};
    } else {
        if (value->type != SLEET_STRING) spell_out(&reader->fields[reader->time_field], value);
        fault = times_parse((sleet_str){value->data, value->size}, &reader->times, seen, &time);
    }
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
    if (field->kind == FIELD_TIME) return convert_time(reader, value);
    if (value->type != SLEET_STRING && field->kind == FIELD_TEXT) spell_out(field, value);
    if (field->kind == FIELD_ANY && value->type == SLEET_STRING) {
        const char *fault = cell_parse(value, reader->rules, &reader->source->dialect);
        if (fault) return fault;
    }
    if (reader_is_missing(reader, *value)) *value = sleet_null();
    if (value->type == SLEET_NULL) return field->required ? "has no value" : NULL;
    if (value->type != SLEET_STRING) return NULL;
    if (value->size == 0 && field->required) return "has no value";
    const sleet_str text = {value->data, value->size};
    if (sleet_utf8_prefix(text) < text.size)
        return "is not UTF-8: for a file, set `encoding`, such as to windows-1252";
    if (field->required && reader->source->is_file && memchr(text.data, '\0', text.size))
        return "holds NUL bytes, as a power cut leaves them in a file";
    if (index == reader->metric_field && reader->metric_count && !reader_knows_metric(reader, text))
        return "is not listed: add it to `metrics`, or list none and set `layout` to long";
    return NULL;
}

const char *reader_blame(sleet_record_reader *reader, sleet_str column, sleet_value value,
                         const char *fault) {
    reader_field spelled;
    spell_out(&spelled, &value);
    const int named = (int)sleet_utf8_prefix(str_cut(column, SHOWN_CELL_BYTES));
    if (value.size == 0) return READER_FAULT(reader, "\"%.*s\" %s", named, column.data, fault);
    const size_t shown =
        sleet_utf8_prefix(str_cut((sleet_str){value.data, value.size}, SHOWN_CELL_BYTES));
    return READER_FAULT(reader, "%.*s \"%.*s%s\" %s", named, column.data, (int)shown, value.data,
                        shown < value.size ? "..." : "", fault);
}

static const char *blame(sleet_record_reader *reader, size_t index, const char *fault) {
    return reader_blame(reader, reader->fields[index].column, reader->values[index], fault);
}

/* A time that is a timestamp already, such as a message's arrival, needs no date. */
const char *reader_join_date(sleet_record_reader *reader) {
    if (reader->values[reader->time_field].type == SLEET_TIME) return NULL;
    size_t size = 0;
    for (size_t i = reader->count; i <= reader->column_count; i++) {
        const size_t index = i < reader->column_count ? i : reader->time_field;
        sleet_value *value = &reader->values[index];
        spell_out(&reader->fields[index], value);
        const sleet_str part =
            value->type ? str_trim((sleet_str){value->data, value->size}) : str_of("");
        if (part.size == 0) return blame(reader, index, "has no value");
        if (part.size >= sizeof reader->joined - size) return blame(reader, index, "is too long");
        memcpy(reader->joined + size, part.data, part.size);
        size += part.size;
        reader->joined[size++] = ' ';
    }
    reader->values[reader->time_field] = sleet_string(reader->joined, size - 1);
    return NULL;
}

const char *reader_convert_sparing(sleet_record_reader *reader, const char **spared) {
    const char *detail = reader->column_count > reader->count ? reader_join_date(reader) : NULL;
    if (detail) return detail;
    for (size_t i = 0; i < reader->count; i++) {
        const reader_field *field = &reader->fields[i];
        const char *fault = field->spread ? NULL : reader_convert_cell(reader, i);
        if (!fault) continue;
        if (spared && field->kind == FIELD_ANY && !field->required) {
            *spared = blame(reader, i, fault);
            reader->values[i] = sleet_null();
            continue;
        }
        detail = blame(reader, i, fault);
        /* Sniffing learns from the cells after a bad one too. */
        if (!reader->sniffing) break;
    }
    return detail;
}

const char *reader_convert(sleet_record_reader *reader) {
    const char *fault = reader_convert_sparing(reader, NULL);
    reader->is_at_fault = fault != NULL;
    return fault;
}

/* Hashes the text fields, which name the device. False if that cannot be told: there is no text
 * field, and any of several others might name it. */
static bool find_device(const sleet_record_reader *reader, uint64_t *device) {
    *device = 0;
    for (size_t i = 0; i < reader->count; i++)
        if (reader->fields[i].kind == FIELD_TEXT)
            *device = sleet_values_hash(SLEET_VALUES(sleet_u64(*device), reader->values[i]));
    const sleet_record_rules *rules = reader->rules;
    return sleet_fields_count(rules->text) || rules->key || reader->count <= 2;
}

sleet_status reader_settle_pass(sleet_record_reader *reader) {
    record_source *source = reader->source;
    uint64_t device;
    if (!source->dialect.fold.change || !source->is_file || reader->sniffing ||
        !find_device(reader, &device))
        return SLEET_OK;
    sleet_value *stamp = &reader->values[reader->time_field];
    sleet_time time = stamp->time;
    const sleet_time other = time + source->dialect.fold.other_pass;
    stamp->time = (other < time) != reader->times.descending ? other : time;
    /* For a pass that looks for the least times, the earlier of the two will do. */
    if (reader->diversion.times_only) return SLEET_OK;
    const uint64_t reading = sleet_values_hash((sleet_values){reader->values, reader->count});
    SLEET_TRY(folds_settle(&source->folds, device, reading, &source->dialect.fold, &time));
    stamp->time = time;
    return SLEET_OK;
}

/* Handing on */

static void note_value(sleet_record_reader *reader, size_t index) {
    reader_field *field = &reader->fields[index];
    *field->has_values = 1;
    field->has_values = NULL;
    reader->empty_count--;
}

static void note_values(sleet_record_reader *reader, const sleet_batch *batch) {
    for (size_t i = 0; i < reader->count; i++) {
        const uint8_t *types = sleet_batch_column(batch, i).types;
        for (size_t row = 0; row < batch->count && reader->fields[i].has_values; row++)
            if (types[row] != SLEET_NULL) note_value(reader, i);
    }
}

static void observe_times(const sleet_record_reader *reader, sleet_batch *batch) {
    const uint64_t *times = sleet_batch_column(batch, reader->time_field).words;
    const bool descending = reader->times.descending;
    sleet_duration *late_by = batch->late_by;
    record_source source = *reader->source;
    for (size_t row = 0, count = batch->count; row < count; row++)
        late_by[row] = source_observe(&source, (sleet_time)times[row], descending);
    *reader->source = source;
}

static sleet_status prefix_metrics(const sleet_record_reader *reader, sleet_batch *batch) {
    const sleet_str prefix = str_of(reader->rules->metric_prefix);
    uint64_t *words = sleet_batch_column(batch, reader->metric_field).words;
    for (size_t row = 0; row < batch->count; row++) {
        const size_t size = prefix.size + sleet_batch_text(batch, words[row]).size;
        SLEET_TRY(sleet_batch_reserve_text(batch, size));
        const sleet_str name = sleet_batch_text(batch, words[row]);
        char *at = sleet_copy_short(batch->text.data + batch->text.size, prefix.data, prefix.size);
        sleet_copy_short(at, name.data, name.size);
        words[row] = sleet_text_word(batch->text.size, size);
        batch->text.size += size;
    }
    return SLEET_OK;
}

sleet_status reader_hand_on(sleet_record_reader *reader, sleet_batch *batch) {
    const row_diversion *diversion = &reader->diversion;
    reader->is_at_fault = false;
    if (reader->empty_count && !diversion->times_only) note_values(reader, batch);
    if (reader->rules->metric_prefix && !diversion->times_only)
        SLEET_TRY(prefix_metrics(reader, batch));
    if (diversion->take) return diversion->take(diversion->state, batch);
    if (reader->time_field != SLEET_NO_FIELD) observe_times(reader, batch);
    *reader->read += batch->count;
    return sleet_emit_columns(reader->ctx, batch);
}

sleet_status reader_flush(sleet_record_reader *reader) {
    if (!reader->rows.count) return SLEET_OK;
    const sleet_status status = reader_hand_on(reader, &reader->rows);
    SLEET_TRY(sleet_batch_start(&reader->rows, reader->count, SLEET_BATCH_ROWS));
    return status;
}

sleet_status reader_append(sleet_record_reader *reader) {
    if (reader->sniffing) return SLEET_OK;
    SLEET_TRY(reader_settle_pass(reader));
    sleet_batch *rows = &reader->rows;
    const size_t row = rows->count;
    for (size_t i = 0; i < reader->count; i++)
        SLEET_TRY(sleet_batch_set(rows, sleet_batch_column(rows, i), row, reader->values[i]));
    rows->count++;
    return sleet_batch_is_full(rows) ? reader_flush(reader) : SLEET_OK;
}

sleet_status reader_reject(sleet_record_reader *reader, const char *detail) {
    const sleet_value *culprit = reader->is_at_fault ? reader->values : reader->source->given;
    reader->is_at_fault = false;
    if (reader->plans && !reader->sniffing && !reader->first_fault.message[0])
        sleet_error_set(&reader->first_fault, SLEET_ERR_MALFORMED, "%s:%" PRIu64 ": %s",
                        reader->source->name, reader->line, detail);
    if (reader->sniffing || reader->plans || reader->diversion.times_only) return SLEET_OK;
    if (reader->source->rejects++ < reader->source->rejects_to_skip) return SLEET_OK;
    ++*reader->read;
    if (culprit) SLEET_TRY(sleet_blame_device(reader->ctx, culprit));
    sleet_reject reject = {.reason = SLEET_MALFORMED,
                           .detail = detail,
                           .source = reader->source->name,
                           .line = reader->line,
                           .text = reader->text,
                           .cut = reader->is_cut};
    reader->is_cut = false;
    const sleet_payload *payload = reader->payload;
    if (payload) {
        reject.key = payload->key;
        reject.arrived = payload->sent ? payload->sent : payload->arrival;
        reject.record = reader->record_at_fault;
    }
    return sleet_set_aside(reader->ctx, &reject);
}
