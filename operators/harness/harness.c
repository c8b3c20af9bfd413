/* The harness is a topology of three layers: an inlet for each input, the bolt, and a collector for
 * each of the bolt's streams. */
#include <sleet/harness.h>

#include "collector.h"
#include <sleet/thread.h>
#include <stdlib.h>

#define DEFAULT_NOW SLEET_SECONDS(1704067200) /* 2024-01-01 */
#define POLL_EVERY SLEET_MILLIS(10)

struct sleet_harness {
    sleet_arena arena;
    sleet_builder *builder;
    sleet_topology topology;
    sleet_component *bolt; /* in `topology`, after the inlets */
    size_t input_count;

    collector *collectors; /* the default stream's is first */
    size_t collector_count;

    sleet_options options;
    sleet_time now;
    sleet_duration time_unit;
    sleet_job *job; /* NULL after a restart that failed */
    bool over;
};

/* The topology */

static sleet_status add_inlet(sleet_harness *harness, const sleet_harness_input *input,
                              const char *name) {
    const sleet_component inlet = {
        .name = name,
        .fields = input->fields,
        .time = input->time,
        .idle_after = input->idle_after,
        SLEET_INLET(.lateness = input->lateness || input->live ? input->lateness : SLEET_FOREVER,
                    .live = input->live, .descending = input->descending, .metric = input->metric,
                    .metrics = input->metrics),
    };
    return sleet_builder_add(harness->builder, &inlet);
}

static sleet_status add_inlets_and_bolt(sleet_harness *harness, sleet_harness_inputs inputs,
                                        sleet_component bolt) {
    sleet_input *all = sleet_arena_alloc(&harness->arena, inputs.count, sizeof *all);
    if (!all) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < inputs.count; i++) {
        const char *name = inputs.items[i].name;
        all[i].from = name ? name : sleet_arena_printf(&harness->arena, "in%zu", i);
        SLEET_TRY(add_inlet(harness, &inputs.items[i], all[i].from));
    }
    if (bolt.inputs.count == 0) bolt.inputs = (sleet_inputs){all, inputs.count};
    return sleet_builder_add(harness->builder, &bolt);
}

static collector *find_collector(const sleet_harness *harness, const char *stream) {
    for (size_t i = 0; i < harness->collector_count; i++)
        if (strcmp(harness->collectors[i].stream, stream ? stream : "default") == 0)
            return &harness->collectors[i];
    return NULL;
}

static sleet_status add_collector(sleet_harness *harness, const char *bolt, const char *stream) {
    if (find_collector(harness, stream)) return SLEET_OK;
    if (!stream) stream = "default";
    collector *added = &harness->collectors[harness->collector_count];
    *added = (collector){.stream = sleet_arena_text(&harness->arena, stream),
                         .watermark = SLEET_TIME_MIN};
    const sleet_component component = {
        .name = sleet_arena_printf(&harness->arena, "collector of %s", stream),
        .type = &collector_operator,
        .config = sleet_arena_copy(&harness->arena, &added, sizeof added),
        .inputs = SLEET_INPUTS({.from = bolt, .stream = stream}),
    };
    if (harness->arena.exhausted) return SLEET_ERR_MEMORY;
    harness->collector_count++;
    return sleet_builder_add(harness->builder, &component);
}

static sleet_status add_collectors(sleet_harness *harness, const sleet_component *bolt,
                                   const sleet_fields *declared) {
    const size_t most = 2 + SLEET_REASON_COUNT + bolt->streams.count + sleet_fields_count(declared);
    harness->collectors = sleet_arena_alloc(&harness->arena, most, sizeof(collector));
    if (!harness->collectors) return SLEET_ERR_MEMORY;
    SLEET_TRY(add_collector(harness, bolt->name, NULL));
    SLEET_TRY(add_collector(harness, bolt->name, "rejects"));
    for (int reason = 0; reason < SLEET_REASON_COUNT; reason++)
        SLEET_TRY(add_collector(harness, bolt->name, sleet_reason_name((sleet_reason)reason)));
    for (size_t i = 0; i < bolt->streams.count; i++)
        SLEET_TRY(add_collector(harness, bolt->name, bolt->streams.items[i].name));
    for (size_t i = 0; i < sleet_fields_count(declared); i++)
        SLEET_TRY(add_collector(harness, bolt->name, declared->names[i]));
    return SLEET_OK;
}

static sleet_status build_topology(sleet_harness *harness, const sleet_harness_config *config) {
    sleet_component bolt = config->bolt;
    if (!bolt.name) bolt.name = "bolt";
    SLEET_TRY(sleet_builder_new(&(const sleet_topology){.name = "harness"}, &harness->builder));
    SLEET_TRY(add_inlets_and_bolt(harness, config->inputs, bolt));
    SLEET_TRY(add_collectors(harness, &bolt, config->streams));

    /* A list of our own, in which a restart can change the parallelism. */
    harness->topology = *sleet_builder_topology(harness->builder);
    sleet_components *list = &harness->topology.components;
    sleet_component *own =
        sleet_arena_copy(&harness->arena, list->items, list->count * sizeof *own);
    if (!own) return SLEET_ERR_MEMORY;
    list->items = own;
    harness->input_count = config->inputs.count;
    harness->bolt = &own[harness->input_count];
    return SLEET_OK;
}

/* The job */

static sleet_status check_job(const sleet_harness *harness, sleet_error *err) {
    if (harness->job) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_INVALID, "the harness has no job: its restart failed");
}

static void commit_output(sleet_harness *harness) {
    for (size_t i = 0; i < harness->collector_count; i++)
        harness->collectors[i].committed = collector_count(&harness->collectors[i]);
}

static sleet_status settle(sleet_harness *harness, sleet_error *err) {
    SLEET_TRY(check_job(harness, err));
    sleet_status status;
    do status = sleet_job_step(harness->job, 0, err);
    while (status == SLEET_OK);
    harness->over = status == SLEET_END;
    if (harness->over) commit_output(harness);
    return status == SLEET_AGAIN || status == SLEET_END ? SLEET_OK : status;
}

static sleet_status start_job(sleet_harness *harness, sleet_error *err) {
    sleet_job *job;
    SLEET_TRY(sleet_job_new(&harness->topology, &harness->options, &job, err));
    harness->job = job;
    return settle(harness, err);
}

sleet_status sleet_harness_new(const sleet_harness_config *config, sleet_harness **out,
                               sleet_error *err) {
    *out = NULL;
    sleet_harness *harness = calloc(1, sizeof *harness);
    if (!harness) return sleet_error_set(err, SLEET_ERR_MEMORY, "no memory for the harness");
    harness->now = config->now ? config->now : DEFAULT_NOW;
    harness->time_unit = sleet_time_unit_length(config->time_unit);
    harness->options = config->options;
    harness->options.clock = &harness->now;
    harness->options.checkpoint_every = config->options.state ? SLEET_FOREVER : 0;

    sleet_status status = build_topology(harness, config);
    if (status == SLEET_OK)
        status = start_job(harness, err);
    else
        sleet_error_set(err, status, "cannot copy the bolt: %s", sleet_status_text(status));
    if (status == SLEET_OK)
        *out = harness;
    else
        sleet_harness_free(harness);
    return status;
}

void sleet_harness_free(sleet_harness *harness) {
    if (!harness) return;
    sleet_job_free(harness->job);
    for (size_t i = 0; i < harness->collector_count; i++)
        collector_release(&harness->collectors[i]);
    sleet_builder_free(harness->builder);
    sleet_arena_release(&harness->arena);
    free(harness);
}

/* Feeding */

static sleet_status find_inlet(sleet_harness *harness, size_t input, sleet_inlet **out,
                               sleet_error *err) {
    SLEET_TRY(check_job(harness, err));
    if (input >= harness->input_count)
        return sleet_error_set(err, SLEET_ERR_NOT_FOUND,
                               "no input %zu; the harness has %zu, from 0", input,
                               harness->input_count);
    return sleet_job_inlet(harness->job, harness->topology.components.items[input].name, out, err);
}

sleet_status sleet_harness_queue(sleet_harness *harness, size_t input, sleet_values values,
                                 sleet_error *err) {
    sleet_inlet *inlet = NULL;
    SLEET_TRY(find_inlet(harness, input, &inlet, err));
    const sleet_status status = sleet_inlet_push(inlet, values, err);
    if (status != SLEET_AGAIN) return status;
    SLEET_TRY(settle(harness, err));
    return sleet_inlet_push(inlet, values, err);
}

sleet_status sleet_harness_push(sleet_harness *harness, size_t input, sleet_values values,
                                sleet_error *err) {
    SLEET_TRY(sleet_harness_queue(harness, input, values, err));
    return settle(harness, err);
}

sleet_status sleet_harness_watermark(sleet_harness *harness, size_t input, sleet_time watermark,
                                     sleet_error *err) {
    sleet_inlet *inlet = NULL;
    SLEET_TRY(find_inlet(harness, input, &inlet, err));
    sleet_inlet_watermark(inlet, watermark);
    return settle(harness, err);
}

sleet_status sleet_harness_advance(sleet_harness *harness, sleet_duration by, sleet_error *err) {
    if (by < 0) return sleet_error_set(err, SLEET_ERR_INVALID, "the clock cannot go back");
    SLEET_TRY(settle(harness, err)); /* what was queued happened before */
    harness->now = sleet_time_add(harness->now, by);
    return settle(harness, err);
}

sleet_status sleet_harness_end(sleet_harness *harness, size_t input, sleet_error *err) {
    sleet_inlet *inlet = NULL;
    SLEET_TRY(find_inlet(harness, input, &inlet, err));
    sleet_inlet_end(inlet);
    return settle(harness, err);
}

/* Waiting */

static bool woken_soon(const sleet_harness *harness) {
    const sleet_deadline soon = sleet_deadline_after(POLL_EVERY, -1);
    return sleet_deadline_wait(&soon, sleet_job_fd(harness->job), SLEET_READABLE) == SLEET_OK;
}

sleet_status sleet_harness_finish(sleet_harness *harness, sleet_error *err) {
    SLEET_TRY(settle(harness, err));
    for (size_t i = 0; i < harness->input_count; i++) SLEET_TRY(sleet_harness_end(harness, i, err));
    while (!harness->over)
        SLEET_TRY(sleet_harness_advance(harness, woken_soon(harness) ? 0 : POLL_EVERY, err));
    return SLEET_OK;
}

sleet_status sleet_harness_await(sleet_harness *harness, const char *stream, size_t count,
                                 sleet_duration timeout, sleet_error *err) {
    const collector *awaited = find_collector(harness, stream);
    if (!awaited)
        return sleet_error_set(err, SLEET_ERR_NOT_FOUND,
                               "stream \"%s\" is not collected; name it in `streams`", stream);
    for (const sleet_deadline deadline = sleet_deadline_after(timeout, -1);; woken_soon(harness)) {
        SLEET_TRY(settle(harness, err));
        if (collector_count(awaited) >= count) return SLEET_OK;
        if (harness->over || !sleet_deadline_left(&deadline))
            return sleet_error_set(err, SLEET_ERR_TIMEOUT,
                                   "stream \"%s\" carried %zu of %zu tuples", awaited->stream,
                                   collector_count(awaited), count);
    }
}

/* Recovery */

static sleet_status check_state(const sleet_harness *harness, sleet_error *err) {
    if (harness->options.state) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_INVALID, "checkpoints need a folder in options.state");
}

sleet_status sleet_harness_checkpoint(sleet_harness *harness, sleet_error *err) {
    SLEET_TRY(check_state(harness, err));
    SLEET_TRY(settle(harness, err));
    SLEET_TRY(sleet_job_checkpoint(harness->job, err));
    commit_output(harness);
    return settle(harness, err);
}

sleet_status sleet_harness_restart(sleet_harness *harness, int parallelism, sleet_error *err) {
    SLEET_TRY(check_state(harness, err));
    sleet_job_free(harness->job);
    harness->job = NULL;
    for (size_t i = 0; i < harness->collector_count; i++)
        collector_roll_back(&harness->collectors[i]);
    if (parallelism) harness->bolt->parallelism = parallelism;
    return start_job(harness, err);
}

/* Results */

size_t sleet_harness_count(const sleet_harness *harness, const char *stream) {
    const collector *from = find_collector(harness, stream);
    return from ? collector_count(from) : 0;
}

const sleet_tuple *sleet_harness_tuple(const sleet_harness *harness, const char *stream,
                                       size_t index) {
    const collector *from = find_collector(harness, stream);
    return from ? collector_tuple(from, index) : NULL;
}

const char *sleet_harness_take(sleet_harness *harness, const char *stream) {
    collector *from = find_collector(harness, stream);
    return from ? collector_take(from, harness->time_unit) : NULL;
}

sleet_time sleet_harness_output_watermark(const sleet_harness *harness) {
    return harness->collectors[0].watermark;
}

/* NULL if there is none to be had. */
static sleet_report *new_report(const sleet_harness *harness) {
    sleet_report *report;
    return harness->job && sleet_job_report(harness->job, &report) == SLEET_OK ? report : NULL;
}

uint64_t sleet_harness_counter(const sleet_harness *harness, const char *name) {
    sleet_report *report = new_report(harness);
    const uint64_t count = report ? sleet_report_counter(report, harness->bolt->name, name) : 0;
    sleet_report_free(report);
    return count;
}

double sleet_harness_gauge(const sleet_harness *harness, const char *name) {
    sleet_report *report = new_report(harness);
    const double level = report ? sleet_report_gauge(report, harness->bolt->name, name) : 0;
    sleet_report_free(report);
    return level;
}
