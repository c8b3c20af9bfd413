/* sleet-ingest: sensor readings in, one clean row for each device and time out.
 *
 *   read A -> dedup A \
 *   read B -> dedup B -> join -> devices -> out        every component -> rejects
 *   ...               /                   \-> out 2
 *
 * This file is the topology. flags.c and arguments.c read the command line, connectors.c picks the
 * connector for each file or URL, and account.c says where every reading went. */
#include "account.h"
#include "connectors.h"
#include "flags.h"

#include <stdlib.h>

enum { EXIT_WRONG_CALL = 2 };

typedef struct job {
    const arguments *args;
    const sleet_fields *key; /* NULL with --key none */
    sleet_builder *builder;
    sleet_arena *arena;
    sleet_error *err;
} job;

/* A series' key, time and values, with the key and the time named as in `naming`. */
static const sleet_fields *fields_of(const job *self, const series *source, const series *naming) {
    const char *names[2 + SLEET_FIELDS_MAX];
    size_t count = 0;
    if (naming->key) names[count++] = naming->key;
    names[count++] = naming->time;
    for (size_t i = 0; i < source->values->count; i++) names[count++] = source->values->names[i];
    return sleet_arena_fields(self->arena, &(sleet_fields){names, count});
}

static sleet_status add_reader(const job *self, const series *source, const char *name) {
    const series *first = self->args->series;
    const sleet_record_rules rules = {
        .fields = fields_of(self, source, first),
        .columns = fields_of(self, source, source),
        .text = self->key,
        .required = self->key,
        .missing = source->missing,
        .time = first->time,
        .date_column = source->date,
        .time_zone = source->time_zone,
        .time_unit = (sleet_time_unit)source->time_unit,
        .date_order = (sleet_date_order)source->date_order,
        .max_future = source->max_future,
        .decimal = "\0.,"[source->decimal],
    };
    if (self->arena->exhausted) return SLEET_ERR_MEMORY;
    return connector_add_source(self->builder, (sleet_component){.name = name}, self->args, source,
                                &rules, self->err);
}

/* Grouping by the join's key keeps each device's readings in order, and in one worker. */
static sleet_status add_dedup(const job *self, const char *name, const char *from) {
    const arguments *args = self->args;
    const bool key_clocks = args->clock == CLOCK_OF_DEVICE;
    const sleet_component dedup = {
        .name = name,
        .inputs = SLEET_INPUTS({.from = from, .fields = self->key}),
        .parallelism = self->key ? SLEET_PER_WORKER : 1,
        SLEET_DEDUP(.mode = args->dedup == DEDUP_EXACT ? SLEET_DEDUP_EXACT : SLEET_DEDUP_BLOOM,
                    .window = args->dedup_window, .false_positive_rate = args->fpp,
                    .state_bytes_max = args->dedup_memory, .key_clocks = key_clocks,
                    .clock_key = key_clocks ? self->key : NULL,
                    .lateness = key_clocks ? args->lateness : 0,
                    .forget_after = args->forget_after),
    };
    return sleet_builder_add(self->builder, &dedup);
}

/* Adds what one series goes through before the join, and says where it comes out. */
static sleet_status add_series(const job *self, const series *source, sleet_input *output) {
    const char *reader = sleet_arena_printf(self->arena, READER_OF_SERIES, source->name);
    const char *dedup = sleet_arena_printf(self->arena, "dedup %s", source->name);
    const bool dedups = self->args->dedup != DEDUP_OFF;
    *output = (sleet_input){.from = dedups ? dedup : reader};
    SLEET_TRY(add_reader(self, source, reader));
    return dedups ? add_dedup(self, dedup, reader) : SLEET_OK;
}

static sleet_status add_join(const job *self, const sleet_input *outputs) {
    const arguments *args = self->args;
    const bool key_clocks = args->clock == CLOCK_OF_DEVICE;
    const bool is_asof = args->join == SLEET_JOIN_ASOF;
    const sleet_duration lateness = args->lateness ? args->lateness : SLEET_LIVE_WAIT;
    const bool keeps_late = key_clocks && !args->lateness && !args->late;
    const sleet_late_rule late = keeps_late ? SLEET_LATE_KEEP : (sleet_late_rule)args->late;
    const sleet_fill fill = {.method = (sleet_fill_method)args->fill, .max_gap = args->max_gap};
    sleet_series names[SERIES_MAX];
    for (size_t i = 0; i < args->series_count; i++)
        names[i] = (sleet_series){.name = args->series[i].name};

    const sleet_component join = {
        .name = JOIN,
        .inputs = {outputs, args->series_count},
        SLEET_TIME_JOIN(.key = self->key, .series = {names, args->series_count},
                        .kind = (sleet_join_kind)args->join, .tolerance = args->tolerance,
                        .fills = {&fill, fill.method ? 1 : 0}, .mark_filled = args->mark_filled,
                        .key_clocks = key_clocks, .lateness = key_clocks ? lateness : 0,
                        .late = late, .ties = (sleet_ties)args->ties,
                        .max_gap = is_asof ? args->max_gap : 0, .max_wait = args->max_wait,
                        .forget_after = args->forget_after, .state_bytes_max = args->join_memory),
    };
    return sleet_builder_add(self->builder, &join);
}

static sleet_status add_components(const job *self) {
    const arguments *args = self->args;
    sleet_input outputs[SERIES_MAX];
    for (size_t i = 0; i < args->series_count; i++)
        SLEET_TRY(add_series(self, &args->series[i], &outputs[i]));
    SLEET_TRY(add_join(self, outputs));

    const sleet_component devices = {.name = DEVICES, .inputs = SLEET_INPUTS({.from = JOIN})};
    if (args->devices) SLEET_TRY(connector_add_devices(self->builder, devices, args, self->err));

    const char *rows = args->devices ? DEVICES : JOIN;
    for (size_t i = 0; i < args->outs->count; i++) {
        const out_name name = name_of_out(i);
        const sleet_component out = {.name = name.text, .inputs = SLEET_INPUTS({.from = rows})};
        SLEET_TRY(connector_add_out(self->builder, out, args, args->outs->names[i], self->err));
    }
    return SLEET_OK;
}

/* Each worker comes this far too, and stays in sleet_program_run. */
static sleet_status run(arguments *args, char *const argv[], sleet_report **report,
                        sleet_error *err) {
    const sleet_fields *key = SLEET_FIELDS(args->series[0].key);
    job self = {args, arguments_has_key(args) ? key : NULL, NULL, &args->arena, err};
    sleet_status status = sleet_builder_new(&(sleet_topology){.name = "ingest"}, &self.builder);
    if (status == SLEET_OK) status = add_components(&self);
    if (status == SLEET_OK)
        status = sleet_program_run(sleet_builder_topology(self.builder), &args->options,
                                   &(sleet_program_options){args->rejects, args->raw, args->replay},
                                   argv, report, err);
    sleet_builder_free(self.builder);
    return status;
}

static int complain(const arguments *args, sleet_status status, const sleet_error *err) {
    flags_print_message("sleet-ingest: ", *err->message ? err->message : sleet_status_text(status),
                        stderr);
    if (status != SLEET_ERR_INVALID && status != SLEET_ERR_NOT_FOUND) return EXIT_FAILURE;
    if (args->trailing_flag)
        fprintf(stderr,
                "Note: %s applies to the last series alone. Before the first --series it applies "
                "to all.\n",
                args->trailing_flag);
    fputs("See sleet-ingest --help.\n", stderr);
    return EXIT_WRONG_CALL;
}

int main(int argc, char **argv) {
    static arguments args;
    sleet_error err = {0};
    sleet_report *report = NULL;
    sleet_status status = arguments_read(&args, argc, argv, &err);
    if (status == SLEET_OK && args.wants == WANTS_JOB) status = run(&args, argv, &report, &err);

    int exit_code = EXIT_SUCCESS;
    if (status != SLEET_OK)
        exit_code = complain(&args, status, &err);
    else if (args.wants == WANTS_HELP)
        arguments_print_help(stdout);
    else if (args.wants == WANTS_VERSION)
        arguments_print_version(stdout);
    else
        exit_code = account_close(&args, report);
    sleet_report_free(report);
    sleet_arena_release(&args.arena);
    return exit_code;
}
