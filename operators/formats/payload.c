/* Finds the records on a payload's tape, and reads each into the reader's fields. */
#include "members.h"

#include <stdlib.h>

enum {
    REJECTS_MAX = 100, /* a payload with more bad records is set aside as a whole */
    STAMPS_MAX = 256,
    TOKENS_KEPT = 1 << 14, /* a longer tape gives its memory back */
};

/* How many records of the payload have taken its arrival as their time, for one device. */
typedef struct stamp_count {
    uint64_t device;
    int64_t count;
} stamp_count;

/* A record to set aside. They wait until it is known how many there are. */
typedef struct bad_record {
    uint64_t number;
    size_t detail; /* its offset in `details` */
} bad_record;

typedef struct payload_walk {
    member_finder finder;
    member *scopes; /* `finder.count` for each map that encloses the record, and for the record */
    size_t depth;   /* of the innermost of those maps; scope 0 is always empty */

    size_t records, good, bad; /* so far; a record with one bad member is both good and bad */
    size_t again_taken;        /* of the payload's `again` */
    sleet_buffer rejects, details;
    size_t stamp_count;
    stamp_count stamps[STAMPS_MAX];
} payload_walk;

sleet_status payload_open(sleet_record_reader *reader) {
    payload_walk *walk = reader->walk = calloc(1, sizeof *walk);
    if (!walk) return SLEET_ERR_MEMORY;
    SLEET_TRY(members_open(&walk->finder, reader));
    const size_t scopes = reader->rules->records ? TAPE_DEPTH_MAX + 2 : 2;
    walk->scopes = calloc(scopes * walk->finder.count, sizeof *walk->scopes);
    return walk->scopes ? SLEET_OK : SLEET_ERR_MEMORY;
}

void payload_close(sleet_record_reader *reader) {
    payload_walk *walk = reader->walk;
    if (!walk) return;
    members_release(&walk->finder);
    sleet_buffer_release(&walk->rejects);
    sleet_buffer_release(&walk->details);
    free(walk->scopes);
    free(walk);
}

/* Rejects */

/* A replay may name the records that were set aside. The others are in the output already. */
static bool names_records(const sleet_payload *payload) {
    return payload->again_count && payload->again->record;
}

/* Counts a record, and tells whether it is to be read. */
static bool begin_record(sleet_record_reader *reader) {
    payload_walk *walk = reader->walk;
    const sleet_payload *payload = reader->payload;
    walk->records++;
    if (!names_records(payload)) return true;
    const bool is_next = walk->again_taken < payload->again_count &&
                         payload->again[walk->again_taken].record == walk->records;
    walk->again_taken += is_next;
    return is_next;
}

static sleet_status note_fault(sleet_record_reader *reader, const char *fault) {
    payload_walk *walk = reader->walk;
    if (walk->bad++ >= REJECTS_MAX && !names_records(reader->payload)) return SLEET_OK;
    const bad_record record = {walk->records, walk->details.size};
    SLEET_TRY(sleet_buffer_append(&walk->details, fault, strlen(fault) + 1));
    return sleet_buffer_append(&walk->rejects, &record, sizeof record);
}

static sleet_status refuse_record(sleet_record_reader *reader, const char *fault) {
    return begin_record(reader) ? note_fault(reader, fault) : SLEET_OK;
}

static sleet_status set_faults_aside(sleet_record_reader *reader) {
    const payload_walk *walk = reader->walk;
    const bad_record *bad = (const bad_record *)walk->rejects.data;
    const char *details = walk->details.data;
    if (walk->records == 1) return reader_reject(reader, details);
    reader->is_at_fault = false;
    if (!names_records(reader->payload) && (!walk->good || walk->bad > REJECTS_MAX))
        return reader_reject(reader,
                             READER_FAULT(reader, "%zu of its %zu records are bad; record %zu: %s",
                                          walk->bad, walk->records, (size_t)bad->number, details));
    sleet_status status = SLEET_OK;
    for (size_t i = 0; i < walk->bad && status == SLEET_OK; i++) {
        reader->record_at_fault = bad[i].number;
        status = reader_reject(reader, READER_FAULT(reader, "record %zu: %s", (size_t)bad[i].number,
                                                    details + bad[i].detail));
        /* The payload goes whole into its first reject only. */
        reader->text = str_cut(reader->text, READER_EXCERPT_BYTES);
    }
    reader->record_at_fault = 0;
    return status;
}

/* Times */

/* One device's records in a message must not overwrite each other, in a database either, while
 * those of different devices or metrics belong together. */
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

/* One record */

/* What is wrong with a record, and with a member that it can do without. */
typedef struct record_faults {
    const char *record, *member;
} record_faults;

static bool is_given(const sleet_record_reader *reader, size_t index) {
    const sleet_value *given = reader->source->given;
    return given && index < reader->count && given[index].type != SLEET_NULL;
}

/* Begins the next scope with what the enclosing ones have found. */
static member *inherit(payload_walk *walk) {
    const size_t count = walk->finder.count;
    const member *outer = walk->scopes + walk->depth * count;
    member *inner = walk->scopes + (walk->depth + 1) * count;
    for (size_t i = 0; i < count; i++) inner[i] = (member){outer[i].token, .is_outer = true};
    return inner;
}

/* The next name, from `from` on, that takes a value by its place. Text from outside the record,
 * such as its device, takes none. */
static size_t next_place(const sleet_record_reader *reader, const member *found, size_t from,
                         bool values_only) {
    for (size_t i = from; i < reader->column_count; i++) {
        const reader_field *field = &reader->fields[i];
        if (field->spread || is_given(reader, i) || (field->kind == FIELD_TEXT && found[i].token))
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

/* Where the name is in the elements of one of the record's arrays, those are likely the records. */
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

/* Other kinds of record are told by what they lack: the time, or every one of the values. */
static const char *find_absence(sleet_record_reader *reader, const token *record,
                                const member *found) {
    bool has_values = false;
    for (size_t i = 0; i < reader->count; i++) has_values |= reader->fields[i].kind == FIELD_ANY;
    const reader_field *absent = NULL;
    bool has_one = reader->spreads;
    for (size_t i = 0; i < reader->count; i++) {
        const reader_field *field = &reader->fields[i];
        if (field->spread || is_given(reader, i)) continue;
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

static bool is_plain(const token *t) {
    return t->kind < TOKEN_DAMAGED;
}

/* Returns whether the record has all of its fields' members. */
static bool load_fields(sleet_record_reader *reader, const member *found, record_faults *faults) {
    bool has_all = true;
    for (size_t i = 0; i < reader->column_count; i++) {
        const reader_field *field = &reader->fields[i];
        const token *t = found[i].token;
        reader->values[i] = sleet_null();
        if (is_given(reader, i)) {
            reader->values[i] = reader->source->given[i];
        } else if (!t) {
            has_all = false;
        } else if (!is_plain(t)) {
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
        if (t && !is_plain(t)) faults->member = member_fault(reader, finder->names[i], t);
        SLEET_TRY(spread_add(reader, finder->names[i],
                             t && is_plain(t) ? member_value(t, FIELD_ANY) : sleet_null()));
    }
    if (!has_any) faults->record = lacks(reader, record, finder->names[reader->column_count]);
    return SLEET_OK;
}

static sleet_status load_values(sleet_record_reader *reader, const token *record,
                                const member *found, record_faults *faults) {
    spread_clear(reader);
    if (!reader->spreads_all) return load_named_values(reader, record, found, faults);
    if (is_plain(record))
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
    if (!found[time].token || !is_plain(found[time].token)) return SLEET_OK;
    for (size_t i = 0; i < reader->count; i++) reader->values[i] = sleet_null();
    reader->values[time] = found[time].token->value;
    return reader_convert_cell(reader, time) ? SLEET_OK : reader_append(reader);
}

static sleet_status read_record(sleet_record_reader *reader, const token *record) {
    if (record->kind == TOKEN_DAMAGED) return refuse_record(reader, record->value.data);
    if (!begin_record(reader)) return SLEET_OK;
    member *found = inherit(reader->walk);
    record_faults faults = {0};
    if (record->kind == TOKEN_MAP)
        members_find(&reader->walk->finder, record, found);
    else
        faults.record = find_by_place(reader, record, found);
    if (reader->diversion.times_only && !reader->sniffing && !reader->spreads &&
        reader->column_count == reader->count && !is_given(reader, reader->time_field))
        return read_time_alone(reader, found);

    const bool has_all = load_fields(reader, found, &faults);
    if (!faults.record && !has_all) faults.record = find_absence(reader, record, found);
    if (!faults.record && reader->spreads) SLEET_TRY(load_values(reader, record, found, &faults));
    if (!faults.record) SLEET_TRY(convert_and_emit(reader, &faults));
    if (!faults.record && !faults.member) return SLEET_OK;
    reader->is_at_fault = true;
    return note_fault(reader, faults.record ? faults.record : faults.member);
}

/* Where the records are. The recursion below is as deep as the tape: TAPE_DEPTH_MAX levels. */
/* NOLINTBEGIN(misc-no-recursion) */

/* The end of a token's children, of which the last may be unfinished if the payload is broken. */
static const token *end_of(const sleet_record_reader *reader, const token *t) {
    return t->span ? t + t->span : reader->tape.tokens + reader->tape.count;
}

/* An array is a list of records if it begins with one, and else a record itself. */
static bool is_list(const sleet_record_reader *reader, const token *t) {
    return t->kind == TOKEN_ARRAY && (t + 1 == end_of(reader, t) || token_is_nested(t + 1));
}

static sleet_status read_list(sleet_record_reader *reader, const token *list, bool takes_plain) {
    const token *const end = end_of(reader, list);
    for (const token *child = list + 1; child < end && child->span; child += child->span) {
        if (is_list(reader, child))
            SLEET_TRY(read_list(reader, child, false));
        else if (is_plain(child) && !takes_plain)
            SLEET_TRY(refuse_record(reader, "a plain value stands among the records"));
        else
            SLEET_TRY(read_record(reader, child));
    }
    return SLEET_OK;
}

/* Follows what is left of the path in `records`, through every element of an array on the way. */
static sleet_status follow_path(sleet_record_reader *reader, const token *t, sleet_str path) {
    if (path.size == 0 && t->kind == TOKEN_ARRAY) return read_list(reader, t, true);
    if (path.size == 0 && t->kind == TOKEN_MAP) return read_record(reader, t);
    if (path.size && t->kind == TOKEN_ARRAY) {
        for (const token *child = t + 1; child < token_end(t); child += child->span)
            SLEET_TRY(follow_path(reader, child, path));
        return SLEET_OK;
    }
    if (t->kind == TOKEN_DAMAGED && !t->name_size) return read_record(reader, t);
    const token *next = t->kind == TOKEN_MAP ? members_step(t, &path) : NULL;
    if (!next)
        return refuse_record(reader, READER_FAULT(reader, "it has no array \"%s\" for `records`",
                                                  reader->rules->records));
    payload_walk *walk = reader->walk;
    members_find(&walk->finder, t, inherit(walk));
    walk->depth++;
    const sleet_status status = follow_path(reader, next, path);
    walk->depth--;
    return status;
}

/* NOLINTEND(misc-no-recursion) */

/* `fault` tells why the tape stops short of the payload's end, if it does. Its last value is then
 * in doubt, but for the finished records of a list. */
static sleet_status read_tape(sleet_record_reader *reader, const char *fault) {
    payload_walk *walk = reader->walk;
    walk->records = walk->good = walk->bad = walk->again_taken = walk->stamp_count = 0;
    walk->rejects.size = walk->details.size = 0;
    const char *records = reader->rules->records;
    for (size_t at = 0; at < reader->tape.count;) {
        const token *root = &reader->tape.tokens[at];
        at = (size_t)(end_of(reader, root) - reader->tape.tokens);
        const bool is_sound = root->span && (!fault || at < reader->tape.count);
        if (!records && is_list(reader, root))
            SLEET_TRY(read_list(reader, root, false));
        else if (is_sound)
            SLEET_TRY(records ? follow_path(reader, root, str_of(records))
                              : read_record(reader, root));
    }
    if (fault) SLEET_TRY(refuse_record(reader, fault));
    return walk->bad ? set_faults_aside(reader) : SLEET_OK;
}

/* Documents that are read an element at a time */

const token *payload_find_records(const sleet_record_reader *reader, size_t *objects) {
    const token *t = reader->tape.count ? reader->tape.tokens : NULL;
    *objects = 0;
    for (sleet_str path = str_of(reader->rules->records); t && path.size; ++*objects)
        t = t->kind == TOKEN_MAP ? members_step(t, &path) : NULL;
    return t && t->kind == TOKEN_ARRAY ? t : NULL;
}

static sleet_status write_name(sleet_str name, sleet_buffer *out) {
    const sleet_value text = sleet_string(name.data, name.size);
    SLEET_TRY(sleet_value_to_json(&text, out));
    return sleet_buffer_append(out, ":", 1);
}

/* What no record could take is written as a string with a wrong escape, so that none does. */
static sleet_status write_value(const token *t, sleet_buffer *out) {
    const sleet_str text = token_text(t);
    if (!is_plain(t) || text.size > READER_SHARED_BYTES_MAX || sleet_utf8_prefix(text) < text.size)
        return sleet_buffer_printf(out, "\"\\?\"");
    if (t->kind == TOKEN_DIGITS) return sleet_buffer_append(out, text.data, text.size);
    return sleet_value_to_json(&t->value, out);
}

sleet_status payload_outline(sleet_record_reader *reader, sleet_buffer *out) {
    payload_walk *walk = reader->walk;
    const token *t = reader->tape.count ? reader->tape.tokens : NULL;
    const member *found = walk->scopes;
    sleet_str path = str_of(reader->rules->records);
    for (; t && t->kind == TOKEN_MAP && path.size; t = members_step(t, &path), walk->depth++) {
        member *scope = inherit(walk);
        members_find(&walk->finder, t, scope);
        found = scope;
    }
    walk->depth = 0;

    SLEET_TRY(sleet_buffer_append(out, "{", 1));
    for (size_t i = 0; i < walk->finder.count; i++) {
        if (!found[i].token) continue;
        SLEET_TRY(write_name(walk->finder.names[i], out));
        SLEET_TRY(write_value(found[i].token, out));
        SLEET_TRY(sleet_buffer_append(out, ",", 1));
    }
    SLEET_TRY(write_name(str_of(reader->rules->records), out));
    return sleet_buffer_append(out, "[", 1);
}

/* Payloads */

static sleet_status finish(sleet_record_reader *reader, sleet_status status) {
    reader->payload = NULL;
    if (reader->tape.capacity > TOKENS_KEPT) tape_release(&reader->tape);
    return status;
}

sleet_status payload_take_tape(sleet_record_reader *reader, const sleet_payload *payload) {
    reader->payload = payload;
    reader->text = payload->bytes;
    return finish(reader, read_tape(reader, NULL));
}

static sleet_status parse_and_read(sleet_record_reader *reader, sleet_str bytes) {
    if (bytes.size == 0) return reader_reject(reader, "the message is empty");
    tape *t = &reader->tape;
    tape_clear(t, bytes);
    sleet_error cause;
    cause.message[0] = '\0';
    const sleet_status status = reader->format->parse(reader->format_state, bytes, reader, &cause);
    if (status == SLEET_ERR_MEMORY) return status;
    if (status == SLEET_OK && t->depth == 0) return read_tape(reader, NULL);

    sleet_error fault;
    if (status == SLEET_ERR_LIMIT && t->count >= TAPE_TOKENS_MAX) {
        sleet_error_set(&fault, status, "it holds more than %d values", TAPE_TOKENS_MAX);
        t->count = 0;
    } else if (status == SLEET_ERR_LIMIT) {
        sleet_error_set(&fault, status, "nested past %d levels", TAPE_DEPTH_MAX);
    } else {
        sleet_error_set(&fault, status, "not %s: %s", reader->format->name,
                        status == SLEET_OK ? "it is cut short" : cause.message);
    }
    return read_tape(reader, fault.message);
}

sleet_status payload_take(sleet_record_reader *reader, const sleet_payload *payload) {
    reader->payload = payload;
    reader->text = payload->bytes;
    return finish(reader, parse_and_read(reader, payload->bytes));
}

sleet_status payload_read(sleet_record_reader *reader, const sleet_payload *payload) {
    SLEET_TRY(payload_take(reader, payload));
    return reader_flush(reader);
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
                            .newest = SLEET_TIME_MIN,
                            .given = payload->given};
    reader_begin(reader, &source, payload->arrival, true);
    const sleet_status status = payload_read(reader, payload);
    reader->source = NULL;
    *clock = source.clock;
    return status;
}
