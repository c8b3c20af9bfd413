/* One batch fills while the writer has the other, and input pauses when both are taken. Nothing is
 * saved: `flush` holds a barrier back until the server has answered for every row before it. */
#include "../holds.h"
#include "address.h"
#include "writer.h"

#include <sleet/line_protocol.h>
#include <strings.h>

enum { DEFAULT_BATCH_SIZE = 5000, BATCH_BYTES = 4 << 20 };
#define DEFAULT_DELAY SLEET_MILLIS(100)

typedef struct influx_sink {
    size_t batch_size;
    sleet_duration delay;
    const sleet_schema *schema;
    const sleet_point_writer *points;
    sleet_value *row;     /* scratch */
    int64_t *number_lead; /* for each field, how many more numbers than texts it has held */

    influx_writer *writer;
    influx_batch filling, writing;
    batch_holds holds;
    sleet_time due; /* when `filling` is written even if it is not full */

    uint64_t *retries, *failed_cells;
    double *down, *unwritten;
} influx_sink;

/* Settings */

static void sink_keep_config(void *config, sleet_arena *arena) {
    sleet_influx_sink_config *kept = config;
    kept->url = sleet_arena_text(arena, kept->url);
    kept->measurement = sleet_arena_text(arena, kept->measurement);
    kept->tags = sleet_arena_fields(arena, kept->tags);
    kept->token_file = sleet_arena_text(arena, kept->token_file);
    kept->token_env = sleet_arena_text(arena, kept->token_env);
    kept->ca_file = sleet_arena_text(arena, kept->ca_file);
}

static const char *settings_fault(const sleet_influx_sink_config *config) {
    if (!config || !config->url) return "it needs a `url`";
    if (config->token_file && config->token_env)
        return "give `token_file` or `token_env`, not both";
    if (config->ca_file && strncmp(config->url, "influxs:", strlen("influxs:")) != 0)
        return "a file of authorities needs an influxs:// URL";
    if (config->timeout < 0) return "`timeout` must be positive";
    if (config->delay < SLEET_NO_TIME || config->retry_for < SLEET_NO_TIME)
        return "`delay` and `retry_for` must be positive, or SLEET_NO_TIME";
    return NULL;
}

static sleet_status sink_declare(sleet_context *ctx) {
    const sleet_influx_sink_config *config = sleet_config(ctx);
    const char *fault = settings_fault(config);
    if (fault) return sleet_fail(ctx, SLEET_ERR_INVALID, "%s", fault);
    influx_address address;
    const sleet_point_writer *points;
    SLEET_TRY(influx_address_parse(config->url, sleet_context_arena(ctx), &address,
                                   sleet_context_error(ctx)));
    SLEET_TRY(sleet_point_writer_new(ctx, config->measurement, config->tags, &points));
    char fields[4096];
    const char *place = sleet_arena_printf(
        sleet_context_arena(ctx), "%s %s %s", address.write_url,
        config->measurement ? config->measurement : sleet_component_name(ctx),
        sleet_fields_format(sleet_input_schema(ctx, 0)->fields, fields, sizeof fields));
    SLEET_TRY(sleet_declare_place(ctx, place));
    return sleet_declare_caveat(ctx, "at least once: points since the last checkpoint are sent "
                                     "again after a restart, and overwrite themselves");
}

static sleet_status sink_open(sleet_context *ctx) {
    influx_sink *self = sleet_state(ctx);
    const sleet_influx_sink_config *config = sleet_config(ctx);
    sleet_arena *arena = sleet_context_arena(ctx);
    self->batch_size = config->batch_size ? config->batch_size : DEFAULT_BATCH_SIZE;
    self->delay = sleet_duration_or(config->delay, DEFAULT_DELAY);
    self->schema = sleet_input_schema(ctx, 0);
    const size_t width = self->schema->fields->count;
    self->row = sleet_arena_alloc(arena, width, sizeof *self->row);
    self->number_lead = sleet_arena_alloc(arena, width, sizeof *self->number_lead);
    if (arena->exhausted) return SLEET_ERR_MEMORY;
    SLEET_TRY(sleet_point_writer_new(ctx, config->measurement, config->tags, &self->points));
    SLEET_TRY(sleet_counter(ctx, "retries", &self->retries));
    SLEET_TRY(sleet_counter(ctx, "failed_cells", &self->failed_cells));
    SLEET_TRY(sleet_gauge(ctx, "unwritten", SLEET_GAUGE_SUM, &self->unwritten));
    SLEET_TRY(sleet_gauge(ctx, "store_down", SLEET_GAUGE_MAX, &self->down));
    return influx_writer_new(ctx, config, &self->writer);
}

static void release_batch(influx_batch *batch) {
    sleet_buffer_release(&batch->lines);
    sleet_buffer_release(&batch->refused);
}

static void sink_close(sleet_context *ctx) {
    influx_sink *self = sleet_state(ctx);
    influx_writer_free(self->writer);
    release_batch(&self->filling);
    release_batch(&self->writing);
    holds_release(&self->holds);
}

/* The writer's results */

static sleet_status set_refused_aside(sleet_context *ctx, const sleet_buffer *refused) {
    for (size_t done = 0; done < refused->size;) {
        const char *cause = refused->data + done, *line = cause + strlen(cause) + 1;
        const char *end = rawmemchr(line, '\n');
        sleet_error detail;
        sleet_error_set(&detail, SLEET_NACK, "the server refused it: %s", cause);
        SLEET_TRY(sleet_set_aside(ctx, &(sleet_reject){.reason = SLEET_FAILED,
                                                       .detail = detail.message,
                                                       .text = {line, (size_t)(end - line)}}));
        done = (size_t)(end + 1 - refused->data);
    }
    return SLEET_OK;
}

static sleet_status collect(sleet_context *ctx, influx_sink *self) {
    influx_batch *batch = &self->writing;
    if (!batch->count) return SLEET_OK;
    sleet_pool_activity activity;
    const sleet_status status =
        influx_writer_poll(self->writer, &activity, sleet_context_error(ctx));
    *self->retries += activity.retries;
    *self->down = activity.down;
    if (status != SLEET_OK) return status == SLEET_AGAIN ? SLEET_OK : status;

    SLEET_TRY(set_refused_aside(ctx, &batch->refused));
    batch->count = batch->lines.size = batch->refused.size = 0;
    return holds_ack_written(ctx, &self->holds);
}

/* Scheduling */

static bool is_full(const influx_sink *self) {
    return self->filling.count >= self->batch_size || self->filling.lines.size >= BATCH_BYTES;
}

static bool could_write(const influx_sink *self) {
    return self->filling.count && !self->writing.count;
}

static void write_batch(influx_sink *self) {
    const influx_batch spare = self->writing;
    self->writing = self->filling;
    self->filling = spare;
    holds_begin_write(&self->holds);
    influx_writer_submit(self->writer, &self->writing);
}

/* With checkpoints or acks the runtime knows this itself. */
static void count_unwritten(const sleet_context *ctx, influx_sink *self) {
    if (sleet_job_mode(ctx) == SLEET_UNGUARDED)
        *self->unwritten = (double)(self->filling.count + self->writing.count);
}

static sleet_status sink_advance(sleet_context *ctx) {
    influx_sink *self = sleet_state(ctx);
    SLEET_TRY(collect(ctx, self));
    const sleet_time now = sleet_monotonic_time(ctx);
    if (could_write(self) && (is_full(self) || now >= self->due)) write_batch(self);
    count_unwritten(ctx, self);
    sleet_input_pause(ctx, is_full(self));

    const sleet_duration renew_in = holds_renew(ctx, &self->holds, now);
    const sleet_duration write_in = could_write(self) ? self->due - now : SLEET_FOREVER;
    sleet_timer_set(ctx, write_in < renew_in ? write_in : renew_in);
    return SLEET_OK;
}

static sleet_status sink_flush(sleet_context *ctx) {
    influx_sink *self = sleet_state(ctx);
    self->due = SLEET_TIME_MIN;
    SLEET_TRY(sink_advance(ctx));
    return self->writing.count ? SLEET_AGAIN : SLEET_OK;
}

/* Input. Text such as "ERR" in a field of numbers must not reach the server: InfluxDB would refuse
 * the whole point, or make the field one of text, and VictoriaMetrics would store a reading of 0.
 * A field is one of numbers unless it has held more texts than numbers. */

/* Words that devices send in place of a number. They say nothing of a field's type. */
static bool stands_for_no_reading(sleet_value text) {
    static const char *const words[] = {"err", "error", "fault", "n/a", "unavailable", "unknown"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (text.size == strlen(words[i]) && strncasecmp(text.data, words[i], text.size) == 0)
            return true;
    return false;
}

/* Counts each field's numbers and texts. Returns whether the batch has text in a field of
 * numbers. */
static bool count_types(influx_sink *self, const sleet_batch *in) {
    bool has_stray_text = false;
    for (size_t i = 0; i < in->width; i++) {
        if (!sleet_point_writer_is_field(self->points, i)) continue;
        const sleet_column column = sleet_batch_column(in, i);
        bool has_text = false;
        for (size_t row = 0; row < in->count; row++) {
            const uint8_t type = column.types[row];
            self->number_lead[i] += type >= SLEET_I64 && type <= SLEET_F64;
            if (type != SLEET_STRING) continue;
            has_text = true;
            self->number_lead[i] -= !stands_for_no_reading(sleet_batch_get(in, column, row));
        }
        has_stray_text |= has_text && self->number_lead[i] >= 0;
    }
    return has_stray_text;
}

static bool is_stray_text(const influx_sink *self, size_t field) {
    return self->row[field].type == SLEET_STRING && self->number_lead[field] >= 0 &&
           sleet_point_writer_is_field(self->points, field);
}

static sleet_status take_out_stray_text(sleet_context *ctx, influx_sink *self, bool *found) {
    const sleet_fields *fields = self->schema->fields;
    size_t first = 0;
    while (first < fields->count && !is_stray_text(self, first)) first++;
    if (first == fields->count) return SLEET_OK;

    *found = true;
    sleet_error detail;
    sleet_error_set(&detail, SLEET_NACK,
                    "\"%s\" holds numbers, so its text is left out; the rest of the row is sent",
                    fields->names[first]);
    SLEET_TRY(sleet_set_aside(ctx, &(sleet_reject){.reason = SLEET_FAILED,
                                                   .detail = detail.message,
                                                   .schema = self->schema,
                                                   .values = self->row}));
    for (size_t i = first; i < fields->count; i++)
        if (is_stray_text(self, i)) self->row[i] = sleet_null();
    return SLEET_OK;
}

static sleet_status add_points(sleet_context *ctx, influx_sink *self, const sleet_batch *in) {
    influx_batch *points = &self->filling;
    const bool has_stray_text = count_types(self, in);
    for (size_t row = 0; row < in->count; row++) {
        sleet_batch_row(in, row, self->row);
        bool lost_cell = false;
        if (has_stray_text) SLEET_TRY(take_out_stray_text(ctx, self, &lost_cell));
        const size_t size_before = points->lines.size;
        SLEET_TRY(sleet_point_write(self->points, self->row, &points->lines));
        const bool has_point = points->lines.size > size_before;
        points->count += has_point;
        *self->failed_cells += lost_cell && has_point;
    }
    return SLEET_OK;
}

static sleet_status sink_process(sleet_context *ctx, sleet_batch *in) {
    influx_sink *self = sleet_state(ctx);
    const size_t count_before = self->filling.count;
    SLEET_TRY(add_points(ctx, self, in));
    if (self->filling.count == count_before) return SLEET_OK;
    count_unwritten(ctx, self);
    if (sleet_job_mode(ctx) == SLEET_ACKED) /* a tracked tuple comes alone */
        SLEET_TRY(holds_take(ctx, &self->holds, sleet_input_tuple(ctx, in, 0)));

    if (!count_before) self->due = sleet_time_add(sleet_monotonic_time(ctx), self->delay);
    return !count_before || is_full(self) ? sink_advance(ctx) : SLEET_OK;
}

const sleet_operator sleet_influx_sink_operator = {
    .name = "influx_sink",
    .config_size = sizeof(sleet_influx_sink_config),
    .keep_config = sink_keep_config,
    .declare = sink_declare,
    .state_size = sizeof(influx_sink),
    .open = sink_open,
    .close = sink_close,
    .process_columns = sink_process,
    .flush = sink_flush,
    .timer = sink_advance,
    .wake = sink_advance,
};
