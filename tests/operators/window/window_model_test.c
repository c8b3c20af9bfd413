/* Window against a model that tries every window on every reading. */
#include "support/bolt.h"

#include <sleet/window.h>

enum { SEEDS = 48, READINGS = 300, DEVICES = 4, LATENESS = 6, TIME_MAX = 3000 };
enum { COUNT, SUM, MIN, MAX, MEAN, FIRST, LAST, AGGREGATES };

typedef struct reading {
    int64_t device, time, value;
    int64_t place; /* its time, or by count its number among its device's */
    bool late;
} reading;

typedef struct scenario {
    bool by_count, applies, descending;
    int64_t size, slide, totals[DEVICES];
    reading readings[READINGS];
} scenario;

static scenario run;

static void invent(uint64_t seed) {
    run = (scenario){.by_count = seed % 3 == 0,
                     .applies = seed % 4 == 0,
                     .descending = random_below(2),
                     .size = 1 + (int64_t)random_below(24)};
    run.slide = random_below(3) ? 1 + (int64_t)random_below((uint64_t)run.size) : run.size;
    int64_t now = -300, newest = -TIME_MAX;
    for (reading *r = run.readings; r < run.readings + READINGS; r++) {
        now += (int64_t)random_below(random_below(40) ? 3 : 80);
        const int64_t time = now - (int64_t)random_below(LATENESS + 4);
        r->device = (int64_t)random_below(DEVICES);
        r->time = run.descending ? -time : time;
        r->value = (int64_t)random_below(200) - 100;
        r->place = run.by_count ? run.totals[r->device]++ : r->time;
        r->late = !run.by_count && time < newest - LATENESS;
        if (time > newest) newest = time;
    }
}

static void feed(sleet_harness *h, size_t step) {
    const reading *r = &run.readings[step];
    QUEUE(h, 0, sleet_i64(r->device), sleet_timestamp(r->time), sleet_i64(r->value));
}

/* The row that Window itself would give for these values, which are in order. Returns its width. */
static size_t row_of(int64_t device, int64_t start, int64_t end, const int64_t *values,
                     size_t count, sleet_value *row) {
    int64_t sum = 0, min = INT64_MAX, max = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        sum += values[i];
        if (values[i] < min) min = values[i];
        if (values[i] > max) max = values[i];
    }
    row[0] = sleet_i64(device);
    row[1] = sleet_timestamp(start);
    row[2] = sleet_timestamp(end);
    sleet_value *cells = row + (run.by_count && !run.applies ? 1 : 3);
    cells[COUNT] = sleet_u64(count);
    cells[SUM] = sleet_i64(sum);
    cells[MIN] = sleet_i64(min);
    cells[MAX] = sleet_i64(max);
    cells[MEAN] = sleet_f64((double)sum / (double)count);
    cells[FIRST] = sleet_i64(values[0]);
    cells[LAST] = sleet_i64(values[count - 1]);
    return (size_t)(cells - row) + AGGREGATES;
}

static sleet_status apply(sleet_context *ctx, const sleet_window *window, const void *config) {
    (void)config;
    int64_t values[READINGS] = {0};
    sleet_value row[3 + AGGREGATES];
    for (size_t i = 0; i < window->count; i++) values[i] = window->tuples[i].values[2].i64;
    const size_t width =
        row_of(window->key.items[0].i64, window->start, window->end, values, window->count, row);
    return sleet_emit(ctx, (sleet_values){row, width});
}

/* Checks the device's next row, from `*next` on, if the window that starts here has any. */
static bool check_window(const sleet_harness *h, int64_t device, int64_t start, size_t *next) {
    int64_t values[READINGS], end = start + run.size;
    if (run.by_count) {
        const int64_t total = run.totals[device];
        if (start < 0 || (start > 0 && total <= end - run.slide)) return false;
        if (end > total) end = total;
    }
    const reading *inside[READINGS];
    size_t count = 0;
    for (const reading *r = run.readings; r < run.readings + READINGS; r++) {
        if (r->device != device || r->late || r->place < start || r->place >= end) continue;
        size_t at = count++;
        for (; at > 0 && inside[at - 1]->place > r->place; at--) inside[at] = inside[at - 1];
        inside[at] = r;
    }
    if (!count) return false;
    for (size_t i = 0; i < count; i++) values[i] = inside[i]->value;
    sleet_value row[3 + AGGREGATES];
    const sleet_values expected = {row, row_of(device, start, end, values, count, row)};
    const sleet_tuple *out;
    while ((out = sleet_harness_tuple(h, NULL, (*next)++)) && out->values[0].i64 != device) {
    }
    CHECK(out && sleet_values_equal(sleet_tuple_values(out), expected));
    CHECK_INT(out->late_by, 0);
    return true;
}

static sleet_harness *start(uint64_t seed) {
    static const char value[] = "value";
    const sleet_aggregate aggregates[AGGREGATES] = {
        {.kind = SLEET_COUNT},        {SLEET_SUM, .field = value},  {SLEET_MIN, .field = value},
        {SLEET_MAX, .field = value},  {SLEET_MEAN, .field = value}, {SLEET_FIRST, .field = value},
        {SLEET_LAST, .field = value},
    };
    const sleet_window_config config = {
        .key = SLEET_FIELDS("device"),
        .size = run.by_count ? 0 : run.size,
        .slide = run.by_count ? 0 : run.slide,
        .count = run.by_count ? (size_t)run.size : 0,
        .count_slide = run.by_count ? (size_t)run.slide : 0,
        .aggregates = {aggregates, run.applies ? 0 : AGGREGATES},
        .apply = run.applies ? apply : NULL,
    };
    const sleet_fields *applied =
        SLEET_FIELDS("device", run.by_count ? "start" : "ts", "end", "count", "sum", "min", "max",
                     "mean", "first", "last");
    return bolt_start(&(sleet_harness_config){
        .bolt = {.type = &sleet_window_operator,
                 .config = &config,
                 .fields = run.applies ? applied : NULL},
        .inputs = SLEET_HARNESS_INPUTS({.fields = SLEET_FIELDS("device", "ts", "value"),
                                        .time = "ts",
                                        .descending = run.descending,
                                        .lateness = LATENESS}),
        .options = {.state = scratch_path(scratch_printf("state%d", (int)seed)),
                    .credit_bytes = 1024},
    });
}

static void check_seed(uint64_t seed) {
    random_seed(seed);
    invent(seed);
    sleet_harness *h = start(seed);
    bolt_run_with_crashes(h, READINGS, 1, 4, feed);

    size_t rows = 0, late = 0;
    const int64_t most = TIME_MAX / run.slide, direction = run.descending && !run.by_count ? -1 : 1;
    for (int64_t device = 0; device < DEVICES; device++) {
        size_t next = 0;
        for (int64_t window = -most; window <= most; window++)
            rows += check_window(h, device, direction * window * run.slide, &next);
    }
    for (size_t i = 0; i < READINGS; i++) late += run.readings[i].late;
    CHECK_INT(sleet_harness_count(h, NULL), rows);
    CHECK_INT(sleet_harness_counter(h, "late"), late);
}

static void it_agrees_with_the_model_through_crashes(void) {
    for (uint64_t seed = 1; seed <= SEEDS; seed++) check_seed(seed);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST(it_agrees_with_the_model_through_crashes)};
    return RUN_SUITE("window model", cases, argc, argv);
}
