/* --check: runs the job in this process until it has given a few rows, and writes only those. */
#include "hints.h"
#include "topology.h"

/* It ends at so many rows, or where so many records could not be read. */
enum { ROWS_SHOWN = 5, MALFORMED_MAX = 1000 };

static sleet_status declare_head(sleet_context *ctx) {
    sleet_declare_traits(ctx, SLEET_ONE_TASK);
    return SLEET_OK;
}

static sleet_status pass_first_rows(sleet_context *ctx, const sleet_tuple *in) {
    size_t *passed = sleet_state(ctx);
    return (*passed)++ < ROWS_SHOWN ? sleet_forward(ctx, in) : SLEET_OK;
}

static const sleet_operator head = {.name = "head",
                                    .declare = declare_head,
                                    .state_size = sizeof(size_t),
                                    .process = pass_first_rows};

static sleet_status add_components(sleet_builder *builder, arguments *args, sleet_error *err) {
    const char *rows;
    SLEET_TRY(topology_add_rows(builder, args, &rows, err));
    SLEET_TRY(sleet_builder_add(
        builder, &(sleet_component){.name = "head", .type = &head, SLEET_FROM(rows)}));
    const sleet_component out = {
        .name = "out",
        SLEET_FROM("head"),
        SLEET_FILE_SINK(.path = "-", .time_unit = (sleet_time_unit)args->out_time,
                        .raw = args->raw),
    };
    return sleet_builder_add(builder, &out);
}

static bool has_seen_enough(const sleet_report *report) {
    return sleet_report_counter(report, "out", "received") >= ROWS_SHOWN ||
           sleet_report_counter(report, NULL, "malformed") >= MALFORMED_MAX;
}

static void print_first_rejects(const sleet_report *report) {
    for (sleet_reason reason = 0; reason < (sleet_reason)SLEET_REASON_COUNT; reason++) {
        const char *first = sleet_report_first(report, NULL, reason);
        if (!first || reason == SLEET_DUPLICATE) continue;
        printf("\nThe first that is set aside as %s:\n", sleet_reason_name(reason));
        hints_print_message("  ", first, stdout);
    }
}

static sleet_status run_briefly(sleet_job *job, sleet_error *err) {
    sleet_report *report = NULL;
    sleet_status status;
    do {
        sleet_report_free(report);
        status = sleet_job_step(job, SLEET_MILLIS(100), err);
        SLEET_TRY(sleet_job_report(job, &report));
    } while ((status == SLEET_OK || status == SLEET_AGAIN) && !has_seen_enough(report));
    print_first_rejects(report);
    sleet_report_free(report);
    return status == SLEET_AGAIN || status == SLEET_END ? SLEET_OK : status;
}

sleet_status topology_preview(arguments *args, sleet_error *err) {
    for (size_t i = 0; i < args->series_count; i++)
        if (!series_is_on_disk(&args->series[i])) return SLEET_OK;
    puts("\nThe first rows:");
    fflush(stdout);

    sleet_builder *builder = NULL;
    sleet_job *job = NULL;
    const sleet_options quiet = {.log_level = SLEET_LOG_ERROR};
    sleet_status status = sleet_builder_new(NULL, &builder);
    if (status == SLEET_OK) status = add_components(builder, args, err);
    if (status == SLEET_OK)
        status = sleet_job_new(sleet_builder_topology(builder), &quiet, &job, err);
    if (status == SLEET_OK) status = run_briefly(job, err);
    sleet_job_free(job);
    sleet_builder_free(builder);
    return status;
}
