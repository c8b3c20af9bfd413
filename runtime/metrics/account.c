#include "runtime/metrics/account.h"

#include "runtime/record.h"
#include <sleet/codec.h>
#include <sleet/text.h>

enum { VALUE = 3, LATEST_AT };

static metric *find_or_add(account *a, sleet_value component, sleet_value name, metric_kind kind) {
    metric **link = &a->metrics;
    for (; *link; link = &(*link)->next) {
        metric *m = *link;
        if (m->kind == kind && value_is_text(&name, m->name) &&
            value_is_text(&component, m->component))
            return m;
    }
    const metric added = {
        .component = value_keep_text(&component, &a->arena),
        .name = value_keep_text(&name, &a->arena),
        .kind = kind,
    };
    if (!a->arena.exhausted) *link = sleet_arena_copy(&a->arena, &added, sizeof added);
    return *link;
}

metric *account_metric(account *a, const char *component, const char *name, metric_kind kind) {
    return find_or_add(a, sleet_text(component), sleet_text(name), kind);
}

const metric *account_find(const account *a, const char *component, const char *name,
                           metric_kind kind) {
    for (const metric *m = a->metrics; m; m = m->next)
        if (m->kind == kind && strcmp(m->name, name) == 0 && strcmp(m->component, component) == 0)
            return m;
    return NULL;
}

uint64_t account_count(const account *a, const char *component, const char *name) {
    const metric *m = account_find(a, component, name, METRIC_COUNT);
    return m ? m->count : 0;
}

static sleet_status set_latest(account *a, metric *m, sleet_time at, sleet_str text) {
    if (m && !m->latest) m->latest = sleet_arena_alloc(&a->arena, 1, sizeof *m->latest);
    if (!m || !m->latest) return SLEET_ERR_MEMORY;
    if (text.size >= LATEST_TEXT_MAX) text.size = LATEST_TEXT_MAX - 1;
    m->latest->at = at;
    snprintf(m->latest->text, LATEST_TEXT_MAX, "%.*s", (int)sleet_utf8_prefix(text), text.data);
    return SLEET_OK;
}

sleet_status account_note_latest(account *a, const char *component, const char *name, sleet_time at,
                                 const char *text) {
    return set_latest(a, account_metric(a, component, name, METRIC_LATEST_TEXT), at,
                      (sleet_str){text, strlen(text)});
}

sleet_values metric_record(const metric *m, sleet_value room[METRIC_RECORD_SIZE]) {
    room[0] = sleet_text(m->component);
    room[1] = sleet_text(m->name);
    room[2] = sleet_i64(m->kind);
    switch (m->kind) {
    case METRIC_COUNT: room[VALUE] = sleet_u64(m->count); break;
    case METRIC_FIRST_TEXT: room[VALUE] = sleet_text(m->text ? m->text : ""); break;
    case METRIC_LATEST_TEXT:
        room[VALUE] = sleet_text(m->latest ? m->latest->text : "");
        room[LATEST_AT] = sleet_i64(m->latest ? m->latest->at : 0);
        return (sleet_values){room, LATEST_AT + 1};
    default: room[VALUE] = sleet_f64(m->gauge);
    }
    return (sleet_values){room, VALUE + 1};
}

sleet_status account_merge_record(account *a, sleet_values record) {
    static const char *const shapes[] = {"ssuu", "ssuf", "ssuf", "ssus", "ssusi"};
    if (record.count <= VALUE || record.items[2].u64 > METRIC_LATEST_TEXT ||
        !record_has_shape(record, shapes[record.items[2].u64]))
        return SLEET_ERR_MALFORMED;

    metric *m = find_or_add(a, record.items[0], record.items[1], (metric_kind)record.items[2].u64);
    if (!m) return SLEET_ERR_MEMORY;
    const sleet_value *value = &record.items[VALUE];
    switch (m->kind) {
    case METRIC_COUNT: m->count += value->u64; break;
    case METRIC_GAUGE_SUM: m->gauge += value->f64; break;
    case METRIC_GAUGE_MAX: m->gauge = value->f64 > m->gauge ? value->f64 : m->gauge; break;
    case METRIC_FIRST_TEXT:
        if (!m->text && value->size) m->text = value_keep_text(value, &a->arena);
        break;
    case METRIC_LATEST_TEXT:
        if (value->size && (!m->latest || record.items[LATEST_AT].i64 > m->latest->at))
            return set_latest(a, m, record.items[LATEST_AT].i64, value_bytes(value));
    }
    return a->arena.exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

sleet_status account_merge(account *a, const account *other) {
    sleet_value room[METRIC_RECORD_SIZE];
    for (const metric *m = other->metrics; m; m = m->next)
        SLEET_TRY(account_merge_record(a, metric_record(m, room)));
    return SLEET_OK;
}

sleet_status account_encode(const account *a, sleet_buffer *out) {
    sleet_value room[METRIC_RECORD_SIZE];
    for (const metric *m = a->metrics; m; m = m->next)
        SLEET_TRY(sleet_values_encode(metric_record(m, room), out));
    return SLEET_OK;
}

sleet_status account_merge_encoded(account *a, sleet_str records) {
    while (records.size) {
        sleet_value room[METRIC_RECORD_SIZE];
        size_t count;
        SLEET_TRY(sleet_values_decode(&records, room, METRIC_RECORD_SIZE, &count));
        SLEET_TRY(account_merge_record(a, (sleet_values){room, count}));
    }
    return SLEET_OK;
}

void account_release(account *a) {
    sleet_arena_release(&a->arena);
    a->metrics = NULL;
}
