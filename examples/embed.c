/* Sleet inside a program that has its own loop. This one polls two sensors on two pumps, over a
 * link that repeats some readings and delays others. It handles them twice: with the plain
 * structures, which need no runtime, and with a topology that it feeds and steps itself. */
#include <inttypes.h>
#include <sleet/sleet.h>
#include <stdio.h>
#include <stdlib.h>

typedef enum sensor { TEMPERATURE, FLOW, SENSOR_COUNT } sensor;

typedef struct reading {
    const char *pump;
    sensor sensor;
    int second;
    double value;
} reading;

static const reading arrivals[] = {
    {"p1", TEMPERATURE, 0, 20.5},  {"p1", FLOW, 1, 3.25},         {"p1", FLOW, 1, 3.25},
    {"p2", TEMPERATURE, 4, 31.0},  {"p2", FLOW, 3, 1.5},          {"p1", TEMPERATURE, 10, 21.0},
    {"p1", FLOW, 10, 3.5},         {"p2", TEMPERATURE, 4, 31.0},  {"p1", FLOW, 20, 3.75},
    {"p2", TEMPERATURE, 21, 30.5}, {"p2", TEMPERATURE, 18, 30.0}, {"p2", FLOW, 21, 1.25},
};
enum { ARRIVAL_COUNT = sizeof arrivals / sizeof *arrivals };

#define VALUES_OF(reading) \
    SLEET_VALUES(sleet_text((reading)->pump), sleet_timestamp(SLEET_SECONDS((reading)->second)), \
                 sleet_f64((reading)->value))

/* The plain structures: a Bloom filter spots the repeats, and the heap sorts the times. */

static sleet_status list_times(sleet_bloom *seen, sleet_time_heap *times) {
    int repeats = 0;
    for (const reading *in = arrivals; in < arrivals + ARRIVAL_COUNT; in++) {
        if (sleet_bloom_add(seen, sleet_values_hash(VALUES_OF(in))))
            repeats++;
        else
            SLEET_TRY(sleet_time_heap_push(times, in->second));
    }
    printf("%d repeats; readings at", repeats);
    for (sleet_time second; sleet_time_heap_pop(times, &second);) printf(" %" PRId64, second);
    printf("\n");
    return SLEET_OK;
}

static sleet_status use_structures(sleet_error *err) {
    sleet_bloom *seen;
    SLEET_TRY(sleet_bloom_new(1000, 1e-6, &seen, err));
    sleet_time_heap *times;
    sleet_status status = sleet_time_heap_new(false, &times);
    if (status == SLEET_OK) status = list_times(seen, times);
    sleet_time_heap_free(times);
    sleet_bloom_free(seen);
    return status;
}

/* The topology: two inlets, a Dedup behind each, a TimeJoin, and a callback. */

static sleet_status print_row(sleet_context *ctx, const sleet_tuple *row) {
    (void)ctx;
    sleet_str pump;
    SLEET_TRY(sleet_get_string(sleet_tuple_named(row, "pump"), &pump));
    printf("%.*s at %" PRId64 ":", (int)pump.size, pump.data,
           sleet_tuple_time(row) / SLEET_SECONDS(1));
    double value;
    if (sleet_get_f64(sleet_tuple_named(row, "celsius"), &value) == SLEET_OK)
        printf(" %g C", value);
    if (sleet_get_f64(sleet_tuple_named(row, "litres"), &value) == SLEET_OK)
        printf(" %g l/s", value);
    printf("\n");
    return SLEET_OK;
}

#define SENSOR_INLET \
    .fields = SLEET_FIELDS("pump", "ts", "value"), .time = "ts", SLEET_INLET(.live = true)

static const sleet_topology pumps = {
    .name = "pumps",
    .components = SLEET_COMPONENTS(
        {.name = "temperature", SENSOR_INLET}, {.name = "flow", SENSOR_INLET},
        {.name = "celsius", SLEET_FROM("temperature"), SLEET_DEDUP(0)},
        {.name = "litres", SLEET_FROM("flow"), SLEET_DEDUP(0)},
        {.name = "rows",
         .inputs = SLEET_INPUTS({.from = "celsius"}, {.from = "litres"}),
         SLEET_TIME_JOIN(.key = SLEET_FIELDS("pump"), .tolerance = SLEET_SECONDS(2))},
        {.name = "print", SLEET_FROM("rows"), SLEET_BOLT(print_row)}),
};

/* Does what work there is without waiting. A loop that sleeps in poll adds sleet_job_fd to it. */
static sleet_status catch_up(sleet_job *job, sleet_error *err) {
    sleet_status status;
    do status = sleet_job_step(job, 0, err);
    while (status == SLEET_OK);
    return status == SLEET_AGAIN ? SLEET_OK : status;
}

static sleet_status poll_sensors(sleet_job *job, sleet_error *err) {
    sleet_inlet *inlets[SENSOR_COUNT];
    SLEET_TRY(sleet_job_inlet(job, "temperature", &inlets[TEMPERATURE], err));
    SLEET_TRY(sleet_job_inlet(job, "flow", &inlets[FLOW], err));

    for (const reading *in = arrivals; in < arrivals + ARRIVAL_COUNT;) {
        const sleet_status pushed = sleet_inlet_push(inlets[in->sensor], VALUES_OF(in), err);
        if (pushed != SLEET_OK && pushed != SLEET_AGAIN) return pushed;
        if (pushed == SLEET_OK) in++;
        SLEET_TRY(catch_up(job, err));
    }
    printf("the link is closed\n");
    return sleet_job_finish(job, err);
}

static sleet_status use_topology(sleet_error *err) {
    sleet_job *job;
    SLEET_TRY(sleet_job_new(&pumps, NULL, &job, err));
    sleet_report *report = NULL;
    sleet_status status = poll_sensors(job, err);
    if (status == SLEET_OK) status = sleet_job_report(job, &report);
    if (status == SLEET_OK)
        printf("%" PRIu64 " used, %" PRIu64 " repeats, %" PRIu64 " late\n",
               sleet_report_counter(report, "rows", "used"),
               sleet_report_counter(report, NULL, "duplicate"),
               sleet_report_counter(report, NULL, "late"));
    sleet_report_free(report);
    sleet_job_free(job);
    return status;
}

int main(void) {
    sleet_error err = {""};
    sleet_status status = use_structures(&err);
    if (status == SLEET_OK) status = use_topology(&err);
    if (status == SLEET_OK) return EXIT_SUCCESS;
    fprintf(stderr, "embed: %s\n", *err.message ? err.message : sleet_status_text(status));
    return EXIT_FAILURE;
}
