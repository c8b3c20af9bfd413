/* Reads one record on a tape into the reader's fields, and emits its tuples. */
#include "payload_walk.h"

/* Times */

/* A time for a record that takes its message's. Each further record of one device gets a
 * microsecond more, so that none overwrites another, in a database either. Those of different
 * devices or metrics keep the same time. */
static sleet_time distinct_time(sleet_record_reader *reader, sleet_time time) {
    payload_walk *walk = reader->walk;
    uint64_t device = 0;
    for (size_t i = 0; i < reader->count; i++)
        if (reader->fields[i].kind == FIELD_TEXT && !reader->fields[i].spread)
            device = sleet_value_hash(&reader->values[i], device);
    size_t at = 0;
    while (at < walk->stamp_count && walk->stamps[at].device != device) at++;
    if (at == STAMPS_MAX) return time + SLEET_MICROS((int64_t)walk->records);
    if (at == walk->stamp_count) walk->stamps[walk->stamp_count++] = (stamp_count){device, 0};
    /* A replay passes over records, so only their numbers keep it clear of the first reading. */
    const int64_t earlier =
        names_records(reader->payload) ? (int64_t)walk->records - 1 : walk->stamps[at].count++;
    return time + SLEET_MICROS(earlier);
}

/* Midnight in a zone that is ahead of UTC still lies in 1969. */
static bool is_in_1970(sleet_time time) {
    return time >= -SLEET_HOURS(14) && time < 365 * SLEET_HOURS(24);
}

static void settle_time(sleet_record_reader *reader, bool is_stamped) {
    const sleet_payload *payload = reader->payload;
    sleet_time *time = &reader->values[reader->time_field].time;
    if (is_stamped) {
        *time = distinct_time(reader, *time);
    } else if (payload->restamp && reader->restamped && !reader->rules->time_unit &&
               is_in_1970(*time) && *time != payload->arrival) {
        *time = distinct_time(reader, payload->restamp);
        ++*reader->restamped;
        sleet_blame_clock(reader->ctx, reader->values);
    }
}

/* Fields */

/* What is wrong with a record, and with a member that it can do without. */
typedef struct record_faults {
    const char *record, *member;
} record_faults;

/* The next name, from `from` on, that takes a value by its place. Text from outside the record,
 * such as its device, takes none. */
static size_t next_place(const sleet_record_reader *reader, const member *found, size_t from,
                         bool values_only) {
    for (size_t i = from; i < reader->column_count; i++) {
        const reader_field *field = &reader->fields[i];
        if (field->spread || reader_is_given(reader, i) ||
            (field->kind == FIELD_TEXT && found[i].token))
            continue;
        if (!values_only || field->kind == FIELD_ANY) return i;
    }
    return from > reader->column_count ? from : reader->column_count;
}

static const char *find_by_place(sleet_record_reader *reader, const token *record, member *found) {
    static const char too_many[] = "the record has more values than there are fields";
    const size_t count = reader->walk->finder.count;
    size_t place = next_place(reader, found, 0, record->kind != TOKEN_ARRAY);
    if (record->kind != TOKEN_ARRAY) {
        if (place < count) found[place] = (member){.token = record};
        return place < count || reader->spreads_all ? NULL : too_many;
    }
    for (const token *child = record + 1; child < token_end(record); child += child->span) {
        if (place == count) return too_many;
        found[place] = (member){.token = child};
        place = next_place(reader, found, place + 1, false);
    }
    return place < count ? "the record has fewer values than there are fields" : NULL;
}

/* Words the fault of a record that lacks `name`, with a hint if it looks like SenML or like a
 * wrapper around an array of records. */
static const char *lacks(sleet_record_reader *reader, const token *record, sleet_str name) {
    const token *const end = record->kind == TOKEN_MAP ? token_end(record) : record;
    for (const token *t = record + 1; t < end && !reader->rules->records; t += t->span) {
        sleet_str path = name;
        if (t->kind == TOKEN_ARRAY && t->span > 1 && t[1].kind == TOKEN_MAP &&
            members_step(t + 1, &path))
            return READER_FAULT(reader,
                                "the record has no \"%s\", but the elements of \"%.*s\" do: if "
                                "they are the readings, name that in `records`",
                                name.data, (int)sleet_utf8_prefix(str_cut(token_name(t), 60)),
                                t->name);
    }
    const bool has_base_name =
        record->kind == TOKEN_MAP && members_step(record, &(sleet_str){"bn", 2});
    return READER_FAULT(reader, "the record has no \"%s\"%s", name.data,
                        has_base_name ? ": if this is SenML, set `format` to senml" : "");
}

/* Says what the record lacks, if that makes it malformed: a required field, the time, or every one
 * of the values. That is how messages of another kind are told from readings. */
static const char *find_absence(sleet_record_reader *reader, const token *record,
                                const member *found) {
    bool has_values = false;
    for (size_t i = 0; i < reader->count; i++) has_values |= reader->fields[i].kind == FIELD_ANY;
    const reader_field *absent = NULL;
    bool has_one = reader->spreads;
    for (size_t i = 0; i < reader->count; i++) {
        const reader_field *field = &reader->fields[i];
        if (field->spread || reader_is_given(reader, i)) continue;
        const bool counts = !has_values || field->kind == FIELD_ANY;
        if (found[i].token)
            has_one |= counts;
        else if (field->required || (field->kind == FIELD_TIME && !reader->payload->stamp))
            return lacks(reader, record, field->column);
        else if (counts && !absent)
            absent = field;
    }
    return has_one || !absent ? NULL : lacks(reader, record, absent->column);
}

/* Returns whether the record has all of its fields' members. */
static bool load_fields(sleet_record_reader *reader, const member *found, record_faults *faults) {
    bool has_all = true;
    for (size_t i = 0; i < reader->column_count; i++) {
        const reader_field *field = &reader->fields[i];
        const token *t = found[i].token;
        reader->values[i] = sleet_null();
        if (reader_is_given(reader, i)) {
            reader->values[i] = reader->source->given[i];
        } else if (!t) {
            has_all = false;
        } else if (!token_is_plain(t)) {
            const bool is_spared = field->kind == FIELD_ANY && !field->required;
            *(is_spared ? &faults->member : &faults->record) =
                member_fault(reader, field->column, t);
        } else if (found[i].is_outer && t->value.size > READER_SHARED_BYTES_MAX) {
            faults->record = READER_FAULT(reader, "\"%s\" is longer than %d bytes",
                                          field->column.data, READER_SHARED_BYTES_MAX);
        } else {
            reader->values[i] = member_value(t, field->kind);
        }
    }
    return has_all;
}

static sleet_status load_named_values(sleet_record_reader *reader, const token *record,
                                      const member *found, record_faults *faults) {
    const member_finder *finder = &reader->walk->finder;
    bool has_any = false;
    for (size_t i = reader->column_count; i < finder->count; i++) {
        const token *t = found[i].token;
        has_any |= t != NULL;
        if (t && !token_is_plain(t)) faults->member = member_fault(reader, finder->names[i], t);
        SLEET_TRY(spread_add(reader, finder->names[i],
                             t && token_is_plain(t) ? member_value(t, FIELD_ANY) : sleet_null()));
    }
    if (!has_any) faults->record = lacks(reader, record, finder->names[reader->column_count]);
    return SLEET_OK;
}

static sleet_status load_values(sleet_record_reader *reader, const token *record,
                                const member *found, record_faults *faults) {
    spread_clear(reader);
    if (!reader->spreads_all) return load_named_values(reader, record, found, faults);
    if (token_is_plain(record))
        return spread_add(reader, str_of("value"), member_value(record, FIELD_ANY));
    size_t count = 0;
    SLEET_TRY(
        members_spread(&reader->walk->finder, record, found, reader, &count, &faults->member));
    if (count == 0 && !faults->member) faults->record = "the record has no values";
    if (count > SLEET_FIELDS_MAX)
        faults->record =
            READER_FAULT(reader, "the record has more than %d values", SLEET_FIELDS_MAX);
    return SLEET_OK;
}

static bool has_good_value(const sleet_record_reader *reader) {
    for (size_t i = 0; i < reader->count; i++)
        if (reader->fields[i].kind == FIELD_ANY && reader->values[i].type != SLEET_NULL)
            return true;
    return false;
}

static sleet_status convert_and_emit(sleet_record_reader *reader, record_faults *faults) {
    const size_t time = reader->time_field;
    const bool is_stamped =
        reader->payload->stamp && time != SLEET_NO_FIELD && reader->values[time].type == SLEET_NULL;
    if (is_stamped) reader->values[time] = sleet_timestamp(reader->payload->arrival);
    faults->record = reader_convert_sparing(reader, &faults->member);
    if (faults->record) return SLEET_OK;
    if (faults->member && !reader->spreads && !has_good_value(reader)) return SLEET_OK;
    if (time != SLEET_NO_FIELD) settle_time(reader, is_stamped);
    reader->walk->good++;
    return reader->spreads ? spread_emit(reader, &faults->member) : reader_append(reader);
}

/* For a first pass over a file, which needs no more than a time for each record. */
static sleet_status read_time_alone(sleet_record_reader *reader, const member *found) {
    const size_t time = reader->time_field;
    if (!found[time].token || !token_is_plain(found[time].token)) return SLEET_OK;
    for (size_t i = 0; i < reader->count; i++) reader->values[i] = sleet_null();
    reader->values[time] = found[time].token->value;
    return reader_convert_cell(reader, time) ? SLEET_OK : reader_append(reader);
}

sleet_status payload_read_record(sleet_record_reader *reader, const token *record,
                                 const char **fault) {
    member *found = payload_open_scope(reader->walk);
    record_faults faults = {0};
    if (record->kind == TOKEN_MAP)
        members_find(&reader->walk->finder, record, found);
    else
        faults.record = find_by_place(reader, record, found);
    if (reader->diversion.times_only && !reader->sniffing && !reader->spreads &&
        reader->column_count == reader->count && !reader_is_given(reader, reader->time_field))
        return read_time_alone(reader, found);

    const bool has_all = load_fields(reader, found, &faults);
    if (!faults.record && !has_all) faults.record = find_absence(reader, record, found);
    if (!faults.record && reader->spreads) SLEET_TRY(load_values(reader, record, found, &faults));
    if (!faults.record) SLEET_TRY(convert_and_emit(reader, &faults));
    *fault = faults.record ? faults.record : faults.member;
    return SLEET_OK;
}
