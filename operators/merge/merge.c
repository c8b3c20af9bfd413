/* The Merge bolt. It reads every input all the time and keeps what cannot leave yet. */
#include "merger.h"

enum { LAYOUT = 1, LIMIT_DEFAULT = 256 << 20 };

/* A checkpoint holds a record for each of these rows: the four integers below, then its values. */
typedef enum record_kind {
    RECORD_POPPED, /* the row that left last */
    RECORD_LAST,   /* the last row of an input that has none waiting */
    RECORD_WAITING,
} record_kind;
enum { AT_KIND, AT_INPUT, AT_KEPT, AT_DELETED, RECORD_HEAD };

typedef struct merge {
    sleet_merger *merger;
    const sleet_schema *schema; /* the first input's */
    bool by_time, keeps_late;
    size_t key_count, *key_fields, version_field, deleted_field;
    sleet_value *key, *record; /* room for one of each */
    uint32_t *senders;         /* by key: for each input, 1 + the task that it comes from */
    size_t limit;
    double *state_bytes;
    bool starts_over; /* its files are read, and those of a later run may be of any time */
} merge;

/* Settings */

static sleet_status find_field(sleet_context *ctx, const char *name, size_t *index) {
    if (!name) return SLEET_OK;
    return sleet_fields_resolve(sleet_input_schema(ctx, 0)->fields, SLEET_FIELDS(name), index,
                                sleet_context_error(ctx));
}

/* Works out where the fields are, for both `declare` and `open`. */
static sleet_status locate_fields(sleet_context *ctx, merge *self) {
    const sleet_merge_config *config = sleet_config(ctx);
    self->schema = sleet_input_schema(ctx, 0);
    self->by_time = !sleet_fields_count(config->key);
    self->keeps_late = !config->max_versions && sleet_keeps_late(ctx, config->late);
    self->key_count = self->by_time ? 1 : config->key->count;
    self->key_fields = sleet_arena_alloc(sleet_context_arena(ctx), self->key_count, sizeof(size_t));
    if (!self->key_fields) return SLEET_ERR_MEMORY;
    self->key_fields[0] = self->schema->time_field;
    self->version_field = config->max_versions ? self->schema->time_field : SLEET_NO_FIELD;
    self->deleted_field = SLEET_NO_FIELD;
    SLEET_TRY(find_field(ctx, config->version, &self->version_field));
    SLEET_TRY(find_field(ctx, config->deleted, &self->deleted_field));
    return sleet_fields_resolve(self->schema->fields, config->key, self->key_fields,
                                sleet_context_error(ctx));
}

static const char *fault_of(const sleet_merge_config *config, const merge *self) {
    if (self->by_time && self->schema->time_field == SLEET_NO_FIELD)
        return "its input has no event time; name a key to order by";
    if (self->by_time && config->descending)
        return "descending needs a key; by time it follows its inputs' direction";
    if (self->by_time && config->max_versions) return "max_versions needs a key";
    if (!config->max_versions && (config->version || config->deleted || config->keep_markers))
        return "version, deleted and keep_markers need max_versions, which may be "
               "SLEET_ALL_VERSIONS";
    if (config->max_versions && self->version_field == SLEET_NO_FIELD)
        return "its input has no event time; name the version field";
    if ((unsigned)config->late > SLEET_LATE_REJECT) return "late must be a sleet_late_rule";
    if (config->max_versions && config->late == SLEET_LATE_KEEP)
        return "compaction cannot keep a late tuple, which a version that has left may hide";
    return NULL;
}

static sleet_status merge_declare(sleet_context *ctx) {
    const sleet_merge_config *config = sleet_config(ctx);
    merge self;
    SLEET_TRY(sleet_inputs_check_alike(ctx));
    SLEET_TRY(locate_fields(ctx, &self));
    const char *fault = fault_of(config, &self);
    if (fault) return sleet_fail(ctx, SLEET_ERR_INVALID, "%s", fault);
    SLEET_TRY(sleet_declare_key(ctx, NULL));
    sleet_declare_traits(ctx, SLEET_PIECEWISE);
    sleet_declare_traits(ctx, self.by_time ? SLEET_ONE_TASK | SLEET_ALIGNS : SLEET_ONE_TASK);

    char key[512];
    const bool descending = self.by_time ? self.schema->descending : config->descending;
    SLEET_TRY(sleet_declare_setting(ctx, "layout", "%d", LAYOUT));
    SLEET_TRY(sleet_declare_setting(
        ctx, "order", "%s %s", descending ? "descending" : "ascending",
        self.by_time ? "time" : sleet_fields_format(config->key, key, sizeof key)));
    return sleet_declare_setting(ctx, "compaction", "%zu versions by %s, markers in %s %s",
                                 config->max_versions, config->version ? config->version : "time",
                                 config->deleted ? config->deleted : "no field",
                                 config->keep_markers ? "kept" : "dropped");
}

static void merge_keep_config(void *copy, sleet_arena *arena) {
    sleet_merge_config *config = copy;
    config->key = sleet_arena_fields(arena, config->key);
    config->version = sleet_arena_text(arena, config->version);
    config->deleted = sleet_arena_text(arena, config->deleted);
}

static sleet_status merge_open(sleet_context *ctx) {
    const sleet_merge_config *config = sleet_config(ctx);
    merge *self = sleet_state(ctx);
    SLEET_TRY(locate_fields(ctx, self));
    self->limit = config->state_bytes_max ? config->state_bytes_max : LIMIT_DEFAULT;
    sleet_arena *arena = sleet_context_arena(ctx);
    self->key = sleet_arena_alloc(arena, self->key_count, sizeof *self->key);
    self->record =
        sleet_arena_alloc(arena, RECORD_HEAD + self->schema->fields->count, sizeof *self->record);
    self->senders = sleet_arena_alloc(arena, sleet_input_count(ctx), sizeof *self->senders);
    if (arena->exhausted) return SLEET_ERR_MEMORY;

    /* In key order any time may come next, until the end. */
    if (!self->by_time) sleet_watermark_limit(ctx, SLEET_TIME_MIN);
    SLEET_TRY(sleet_gauge(ctx, "state_bytes", SLEET_GAUGE_SUM, &self->state_bytes));
    const sleet_merger_config plain = {
        .input_count = sleet_input_count(ctx),
        .descending = self->by_time ? self->schema->descending : config->descending,
        .max_versions = config->max_versions,
        .keep_markers = config->keep_markers,
    };
    return sleet_merger_new(&plain, &self->merger);
}

static void merge_close(sleet_context *ctx) {
    const merge *self = sleet_state(ctx);
    sleet_merger_free(self->merger);
}

/* Emitting */

static sleet_status set_aside(sleet_context *ctx, sleet_reason reason, size_t input,
                              const sleet_value *values, const char *detail) {
    return sleet_set_aside(ctx, &(sleet_reject){.reason = reason,
                                                .detail = detail,
                                                .schema = sleet_input_schema(ctx, input),
                                                .values = values});
}

static sleet_status emit_first(sleet_context *ctx, const merge *self) {
    const sleet_merger_row row = merger_give(self->merger);
    *self->state_bytes = (double)self->merger->runs.bytes;
    if (!row.hidden) return sleet_emit(ctx, row.values);
    const char *detail = row.marker              ? "it is a delete marker, and has been applied"
                         : self->merger->deleted ? "a delete marker hides it"
                                                 : "newer versions take its place";
    return set_aside(ctx, SLEET_OVERWRITTEN, row.input, row.values.items, detail);
}

typedef enum release { RELEASE_DUE, RELEASE_ALL } release;

/* A tuple at the watermark stays, since an earlier input may yet send one of the same time. */
static bool is_due(const merge *self, const merge_entry *first, sleet_time watermark) {
    if (!self->by_time) return LIST_EMPTY(&self->merger->needed);
    return sleet_time_mirror(first->row.key.items[0].time, self->schema->descending) < watermark;
}

static sleet_status drain(sleet_context *ctx, release what, sleet_time watermark) {
    const merge *self = sleet_state(ctx);
    for (const merge_entry *first; (first = merge_runs_first(&self->merger->runs));) {
        if (what == RELEASE_DUE && !is_due(self, first, watermark)) break;
        if (sleet_output_full(ctx)) return SLEET_AGAIN;
        SLEET_TRY(emit_first(ctx, self));
    }
    return SLEET_OK;
}

/* By key, tuples fall due in callbacks that cannot be resumed, so a wake takes over the rest. */
static sleet_status drain_by_key(sleet_context *ctx) {
    const merge *self = sleet_state(ctx);
    const sleet_status status = self->by_time ? SLEET_OK : drain(ctx, RELEASE_DUE, 0);
    if (status != SLEET_AGAIN) return status;
    sleet_wake(ctx);
    return SLEET_OK;
}

static sleet_status merge_watermark(sleet_context *ctx, sleet_time watermark) {
    return drain(ctx, RELEASE_DUE, watermark);
}

static sleet_status merge_idle(sleet_context *ctx) {
    const merge *self = sleet_state(ctx);
    /* A time from a fast clock stays, or all that comes before its time would be late. */
    if (self->by_time && sleet_inputs_live(ctx) && !self->schema->descending)
        return drain(ctx, RELEASE_DUE, sleet_time_add(sleet_trusted_time(ctx, SLEET_TIME_MAX), 1));
    return drain(ctx, self->by_time ? RELEASE_ALL : RELEASE_DUE, 0);
}

static sleet_status merge_input_end(sleet_context *ctx, size_t input) {
    const merge *self = sleet_state(ctx);
    sleet_merger_end(self->merger, input);
    return drain_by_key(ctx);
}

static sleet_status merge_end(sleet_context *ctx) {
    merge *self = sleet_state(ctx);
    self->starts_over = self->by_time && !sleet_inputs_live(ctx) && !sleet_is_draining(ctx);
    return drain(ctx, RELEASE_ALL, 0);
}

/* Tuples */

static bool is_one_of(const sleet_value *value, sleet_values choices) {
    for (size_t i = 0; i < choices.count; i++)
        if (sleet_value_equal(value, &choices.items[i])) return true;
    return false;
}

/* Returns what is wrong with the values, or NULL. The row borrows them and the task's key. */
static const char *read_row(const merge *self, size_t input, const sleet_value *values,
                            sleet_merger_row *row) {
    for (size_t i = 0; i < self->key_count; i++) self->key[i] = values[self->key_fields[i]];
    *row = (sleet_merger_row){
        input, {self->key, self->key_count}, .values = {values, self->schema->fields->count}};
    if (self->version_field == SLEET_NO_FIELD) return NULL;
    const sleet_value *version = &values[self->version_field];
    if (sleet_get_time(version, &row->version) != SLEET_OK &&
        sleet_get_i64(version, &row->version) != SLEET_OK)
        return "its version is neither a time nor an integer";
    if (self->deleted_field == SLEET_NO_FIELD) return NULL;
    const sleet_value *flag = &values[self->deleted_field];
    row->marker = is_one_of(
        flag, SLEET_VALUES(sleet_bool(true), sleet_i64(1), sleet_text("true"), sleet_text("1")));
    if (row->marker || is_one_of(flag, SLEET_VALUES(sleet_null(), sleet_bool(false), sleet_i64(0),
                                                    sleet_text("false"), sleet_text("0"))))
        return NULL;
    return "its delete flag is none of true, false, 1, 0 and null";
}

static sleet_status take_late(sleet_context *ctx, const merge *self, const sleet_tuple *in,
                              const char *detail) {
    return self->keeps_late ? sleet_forward(ctx, in)
                            : set_aside(ctx, SLEET_LATE, in->origin->input, in->values, detail);
}

/* Whether it would wait for the watermark until its time had come, which may be in years. */
static bool is_in_the_future(sleet_context *ctx, const sleet_tuple *in) {
    const sleet_origin *origin = in->origin;
    return origin->schema->live && !origin->schema->descending &&
           sleet_time_sub(sleet_tuple_time(in), SLEET_LIVE_WAIT) >
               sleet_trusted_time(ctx, origin->created);
}

static sleet_status take_by_time(sleet_context *ctx, const merge *self, const sleet_tuple *in,
                                 const sleet_merger_row *row) {
    if (self->keeps_late && is_in_the_future(ctx, in)) return sleet_forward(ctx, in);
    const merge_entry *popped = self->merger->popped;
    const char *detail = NULL;
    if (in->late_by)
        detail = "its input is not sorted by time, beyond its lateness";
    else if (popped && merge_runs_compare(&self->merger->runs, row, &popped->row) < 0)
        detail = "later tuples left while its input was idle";
    /* Silence does not cancel a stated lateness. */
    if (detail && !in->late_by && in->origin->schema->live) return sleet_forward(ctx, in);
    return detail ? take_late(ctx, self, in, detail) : merger_take(self->merger, row);
}

static sleet_status take_by_key(sleet_context *ctx, const merge *self, const sleet_tuple *in,
                                const sleet_merger_row *row) {
    uint32_t *sender = &self->senders[row->input];
    if (*sender && *sender != in->origin->source_task + 1)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "input \"%s\" comes from several tasks, so it has no order to merge by; "
                          "give it a parallelism of 1",
                          in->origin->schema->component);
    *sender = in->origin->source_task + 1;
    const sleet_status status = sleet_merger_push(self->merger, row, NULL);
    if (status != SLEET_ERR_MALFORMED) return status == SLEET_OK ? drain_by_key(ctx) : status;
    return take_late(ctx, self, in,
                     self->merger->runs.versioned
                         ? "its input is not sorted by the key and then newest first"
                         : "its input is not sorted by the key");
}

static sleet_status refuse_more(sleet_context *ctx, const merge *self) {
    const merger_input *needed = LIST_FIRST(&self->merger->needed);
    if (self->by_time || !needed)
        return sleet_fail(
            ctx, SLEET_ERR_LIMIT,
            "the tuples that wait exceed its state_bytes_max of %zu bytes; raise that, "
            "or lower the inputs' lateness",
            self->limit);
    return sleet_fail(
        ctx, SLEET_ERR_LIMIT,
        "the tuples that wait for input \"%s\" exceed its state_bytes_max of %zu bytes",
        sleet_input_schema(ctx, (size_t)(needed - self->merger->inputs))->component, self->limit);
}

static sleet_status take(sleet_context *ctx, const sleet_tuple *in) {
    const merge *self = sleet_state(ctx);
    sleet_merger_row row;
    const char *fault = read_row(self, in->origin->input, in->values, &row);
    if (fault) return set_aside(ctx, SLEET_MALFORMED, row.input, in->values, fault);
    SLEET_TRY((self->by_time ? take_by_time : take_by_key)(ctx, self, in, &row));
    *self->state_bytes = (double)self->merger->runs.bytes;
    return self->merger->runs.bytes > self->limit ? refuse_more(ctx, self) : SLEET_OK;
}

/* It is not `process`, where the tuples that leave would inherit the input tuple's `late_by`. */
static sleet_status merge_process_batch(sleet_context *ctx, const sleet_tuple *in, size_t count) {
    for (size_t i = 0; i < count; i++) SLEET_TRY(take(ctx, &in[i]));
    return SLEET_OK;
}

/* Checkpoints */

static sleet_status save_row(sleet_context *ctx, record_kind kind, const merge_entry *entry) {
    const merge *self = sleet_state(ctx);
    const sleet_values values = entry->row.values;
    self->record[AT_KIND] = sleet_u64(kind);
    self->record[AT_INPUT] = sleet_u64(entry->row.input);
    self->record[AT_KEPT] = sleet_u64(self->merger->kept);
    self->record[AT_DELETED] = sleet_u64(self->merger->deleted);
    memcpy(self->record + RECORD_HEAD, values.items, values.count * sizeof *values.items);
    return sleet_save(ctx, sleet_home_group(ctx),
                      (sleet_values){self->record, RECORD_HEAD + values.count});
}

static sleet_status merge_save(sleet_context *ctx) {
    const merge *self = sleet_state(ctx);
    const sleet_merger *merger = self->merger;
    if (merger->popped && !self->starts_over)
        SLEET_TRY(save_row(ctx, RECORD_POPPED, merger->popped));
    for (size_t i = 0; i < merger->config.input_count; i++)
        if (merger->inputs[i].last && !merger->inputs[i].waiting)
            SLEET_TRY(save_row(ctx, RECORD_LAST, merger->inputs[i].last));
    for (const merge_entry *entry = TAILQ_FIRST(&merger->runs.waiting); entry;
         entry = TAILQ_NEXT(entry, by_arrival))
        SLEET_TRY(save_row(ctx, RECORD_WAITING, entry));
    return SLEET_OK;
}

static bool read_record(const merge *self, sleet_values record, uint64_t *head,
                        sleet_merger_row *row) {
    if (record.count != RECORD_HEAD + self->schema->fields->count) return false;
    for (size_t i = 0; i < RECORD_HEAD; i++)
        if (sleet_get_u64(&record.items[i], &head[i]) != SLEET_OK) return false;
    return head[AT_KIND] <= RECORD_WAITING && head[AT_INPUT] < self->merger->config.input_count &&
           !read_row(self, (size_t)head[AT_INPUT], record.items + RECORD_HEAD, row);
}

static sleet_status merge_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    const merge *self = sleet_state(ctx);
    sleet_merger *merger = self->merger;
    uint64_t head[RECORD_HEAD];
    sleet_merger_row row;
    if (!read_record(self, record, head, &row))
        return sleet_fail(ctx, SLEET_ERR_STATE, "a tuple in the checkpoint is damaged");
    merger->kept = (size_t)head[AT_KEPT];
    merger->deleted = head[AT_DELETED];
    if (head[AT_KIND] == RECORD_WAITING) return merger_take(merger, &row);
    merge_entry *entry = merge_runs_copy(&merger->runs, &row);
    if (!entry) return SLEET_ERR_MEMORY;
    merge_runs_replace(
        &merger->runs,
        head[AT_KIND] == RECORD_POPPED ? &merger->popped : &merger->inputs[row.input].last, entry);
    return SLEET_OK;
}

/* A checkpoint may have come between a full output and the wake that was to follow. */
static sleet_status merge_start(sleet_context *ctx) {
    sleet_wake(ctx);
    return SLEET_OK;
}

const sleet_operator sleet_merge_operator = {
    .name = "merge",
    .config_size = sizeof(sleet_merge_config),
    .keep_config = merge_keep_config,
    .declare = merge_declare,
    .state_size = sizeof(merge),
    .open = merge_open,
    .start = merge_start,
    .close = merge_close,
    .process_batch = merge_process_batch,
    .watermark = merge_watermark,
    .idle = merge_idle,
    .input_end = merge_input_end,
    .end = merge_end,
    .wake = drain_by_key,
    .save = merge_save,
    .restore = merge_restore,
};
