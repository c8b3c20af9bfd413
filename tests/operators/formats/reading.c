#include "reading.h"

#include "support/process.h"

#include <stdlib.h>

static const char *const field_names[] = {"device", "ts", "value"};
const sleet_fields reading_fields = {field_names, 3}, reading_key = {field_names, 1};

static reading *reading_of(const sleet_context *ctx) {
    return (reading *)sleet_config(ctx);
}

void reading_write_row(sleet_buffer *rows, sleet_values row, sleet_duration late_by) {
    for (size_t i = 0; i < row.count; i++) {
        const sleet_value *value = &row.items[i];
        if (i) CHECK_OK(sleet_buffer_printf(rows, " "));
        CHECK_OK(value->type == SLEET_TIME
                     ? sleet_buffer_printf(rows, "%.13g", (double)value->time / 1e9)
                     : sleet_value_to_json(value, rows));
    }
    if (late_by) CHECK_OK(sleet_buffer_printf(rows, " late %g", (double)late_by / 1e9));
    CHECK_OK(sleet_buffer_printf(rows, "\n"));
}

static sleet_status note_row(sleet_context *ctx, const sleet_tuple *in) {
    reading *r = reading_of(ctx);
    reading_write_row(&r->rows, (sleet_values){in->values, sleet_tuple_size(in)}, in->late_by);
    if (r->row_count++ == 0) {
        char list[256];
        r->fields = scratch_printf("%s", sleet_fields_format(sleet_tuple_fields(in), list, 256));
    }
    return SLEET_OK;
}

static sleet_status note_watermark(sleet_context *ctx, sleet_time watermark) {
    reading_of(ctx)->watermark = watermark;
    return SLEET_OK;
}

static sleet_status note_reject(sleet_context *ctx, const sleet_tuple *in) {
    reading *r = reading_of(ctx);
    sleet_str source, detail, text = {"", 0};
    uint64_t line = 0;
    SLEET_TRY(sleet_get_string(sleet_tuple_named(in, "source"), &source));
    SLEET_TRY(sleet_get_string(sleet_tuple_named(in, "detail"), &detail));
    sleet_get_u64(sleet_tuple_named(in, "line"), &line);
    sleet_get_string(sleet_tuple_named(in, "text"), &text);
    r->source = scratch_printf("%.*s", (int)source.size, source.data);
    r->reject_count++;
    return sleet_buffer_printf(&r->rejects, "%llu: %.*s: %.*s\n", (unsigned long long)line,
                               (int)detail.size, detail.data, (int)text.size, text.data);
}

/* Like a sink, each bolt goes back to where it stood at the checkpoint. */
static sleet_buffer *lines_of(sleet_context *ctx, size_t **count) {
    reading *r = reading_of(ctx);
    const bool rows = strcmp(sleet_component_name(ctx), "rows") == 0;
    *count = rows ? &r->row_count : &r->reject_count;
    return rows ? &r->rows : &r->rejects;
}

static sleet_status save_lines(sleet_context *ctx) {
    size_t *count;
    const sleet_buffer *lines = lines_of(ctx, &count);
    return sleet_save(ctx, sleet_home_group(ctx),
                      SLEET_VALUES(sleet_u64(lines->size), sleet_u64(*count)));
}

static sleet_status restore_lines(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    size_t *count;
    sleet_buffer *lines = lines_of(ctx, &count);
    lines->size = (size_t)record.items[0].u64;
    lines->data[lines->size] = '\0';
    *count = (size_t)record.items[1].u64;
    return SLEET_OK;
}

static void free_reading(void *state) {
    reading *r = state;
    sleet_job_free(r->job);
    sleet_buffer_release(&r->rows);
    sleet_buffer_release(&r->rejects);
    free(r);
}

reading *reading_new(const sleet_component *spout, const char *state) {
    static const sleet_operator rows = {.name = "rows",
                                        .process = note_row,
                                        .watermark = note_watermark,
                                        .save = save_lines,
                                        .restore = restore_lines};
    static const sleet_operator rejects = {
        .name = "rejects", .process = note_reject, .save = save_lines, .restore = restore_lines};
    static const sleet_input inputs[] = {{.from = "in"}, {.from = "in", .stream = "malformed"}};
    reading *r = calloc(1, sizeof *r);
    CHECK(r);
    test_defer(free_reading, r);
    r->components[0] = *spout;
    r->components[0].name = "in";
    r->components[1] =
        (sleet_component){.name = "rows", .type = &rows, .config = r, .inputs = {&inputs[0], 1}};
    r->components[2] = (sleet_component){
        .name = "rejects", .type = &rejects, .config = r, .inputs = {&inputs[1], 1}};
    r->topology = (sleet_topology){.name = "reading", .components = {r->components, 3}};
    r->options = (sleet_options){
        .state = state, .checkpoint_every = SLEET_HOURS(1), .log_level = SLEET_LOG_ERROR};
    r->watermark = SLEET_TIME_MIN;
    CHECK_OK(sleet_buffer_printf(&r->rows, "%s", ""));
    CHECK_OK(sleet_buffer_printf(&r->rejects, "%s", ""));
    return r;
}

sleet_status reading_open(reading *r) {
    return r->job ? SLEET_OK : sleet_job_new(&r->topology, &r->options, &r->job, &test_error);
}

sleet_status reading_finish(reading *r) {
    SLEET_TRY(reading_open(r));
    return sleet_job_finish(r->job, &test_error);
}

void reading_close(reading *r) {
    sleet_job_free(r->job);
    r->job = NULL;
}

static sleet_status step(reading *r) {
    const sleet_status status = sleet_job_step(r->job, SLEET_MILLIS(5), &test_error);
    return status == SLEET_AGAIN || status == SLEET_END ? SLEET_OK : status;
}

void reading_await(reading *r, size_t records) {
    CHECK_OK(reading_open(r));
    const sleet_time deadline = monotonic_now() + SLEET_SECONDS(20);
    while (r->row_count + r->reject_count < records) {
        CHECK_OK(step(r));
        CHECK(monotonic_now() < deadline);
    }
}

void reading_crash(reading *r) {
    CHECK_OK(sleet_job_checkpoint(r->job, &test_error));
    reading_close(r);
}

reading *reading_run(const sleet_component *spout) {
    reading *r = reading_new(spout, NULL);
    CHECK_OK(reading_finish(r));
    sleet_report *report;
    CHECK_OK(sleet_job_report(r->job, &report));
    const uint64_t read = sleet_report_counter(report, "in", "read");
    sleet_report_free(report);
    CHECK_INT(read, r->row_count + r->reject_count);
    return r;
}

const char *reading_failure(reading *r) {
    CHECK(reading_finish(r) != SLEET_OK);
    return test_error.message;
}

const char *write_bytes(const char *name, const char *mode, const char *data, size_t size) {
    const char *path = scratch_path(name);
    FILE *file = fopen(path, mode);
    CHECK(file);
    const size_t written = fwrite(data, 1, size, file);
    CHECK(fclose(file) == 0 && written == size);
    return path;
}

const char *append_text(const char *name, const char *text) {
    return write_bytes(name, "a", text, strlen(text));
}
