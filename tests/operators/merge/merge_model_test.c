/* Merge against a model that sorts everything at the end, and compacts by looking at all pairs. */
#include "support/bolt.h"

#include <sleet/merge.h>
#include <stdlib.h>

enum { SEEDS = 45, ROWS = 400, INPUTS_MAX = 5, LATENESS = 3 };

typedef struct row {
    size_t input, step;
    int64_t rank; /* what orders it, least first, in either direction */
    int64_t version;
    bool marker, late;
} row;

typedef struct scenario {
    bool by_time, descending, keep_markers;
    size_t inputs, max_versions;
    row rows[ROWS];
} scenario;

static scenario run;

static void invent(uint64_t seed) {
    run = (scenario){.by_time = seed % 3 == 0,
                     .descending = random_below(2),
                     .inputs = 1 + random_below(INPUTS_MAX),
                     .max_versions = seed % 3 == 1 ? 1 + random_below(3) : 0};
    run.keep_markers = run.max_versions && random_below(2);
    const size_t busy_inputs = 1 + random_below(run.inputs);
    row front[INPUTS_MAX] = {0};
    for (size_t step = 0; step < ROWS; step++) {
        const size_t input = random_below(busy_inputs);
        row *next = &run.rows[step];
        *next = (row){input, step, front[input].rank, .version = front[input].version};
        next->marker = run.max_versions && !random_below(8);
        if (!random_below(3)) {
            next->rank += 1 + (int64_t)random_below(2);
            next->version = 0;
        }
        if (run.max_versions) next->version -= (int64_t)random_below(3);
        if (!random_below(10) && front[input].rank > 0) {
            next->rank = front[input].rank - 1 - (int64_t)random_below(6);
            next->late = !run.by_time || next->rank < front[input].rank - LATENESS;
        } else {
            front[input] = *next;
        }
    }
}

static void feed(sleet_harness *h, size_t step) {
    const row *r = &run.rows[step];
    QUEUE(h, r->input, sleet_timestamp(run.descending ? -r->rank : r->rank), sleet_i64(r->version),
          sleet_bool(r->marker), sleet_u64(step));
}

static int output_order(const void *left, const void *right) {
    const row *a = left, *b = right;
    if (a->rank != b->rank) return (int)(a->rank - b->rank);
    if (a->version != b->version) return (int)(b->version - a->version);
    if (a->marker != b->marker) return b->marker - a->marker;
    return a->input != b->input ? (int)a->input - (int)b->input : (int)a->step - (int)b->step;
}

/* The rows are sorted. */
static bool survives(const row *candidate) {
    if (!run.max_versions) return true;
    size_t newer_versions = 0;
    int64_t counted = INT64_MAX;
    for (const row *other = run.rows; other < candidate; other++) {
        if (other->late || other->rank != candidate->rank) continue;
        if (other->marker || other->version == candidate->version) return false;
        newer_versions += other->version != counted;
        counted = other->version;
    }
    return candidate->marker ? run.keep_markers : newer_versions < run.max_versions;
}

static sleet_harness *start(uint64_t seed) {
    const sleet_harness_input input = {.fields = SLEET_FIELDS("ts", "version", "gone", "step"),
                                       .time = "ts",
                                       .descending = run.descending,
                                       .lateness = LATENESS};
    const sleet_harness_input inputs[INPUTS_MAX] = {input, input, input, input, input};
    return bolt_start(&(sleet_harness_config){
        .bolt = {SLEET_MERGE(.key = run.by_time ? NULL : SLEET_FIELDS("ts"),
                             .descending = !run.by_time && run.descending,
                             .max_versions = run.max_versions,
                             .version = run.max_versions ? "version" : NULL,
                             .deleted = run.max_versions ? "gone" : NULL,
                             .keep_markers = run.keep_markers)},
        .inputs = {inputs, run.inputs},
        .options = {.state = scratch_path(scratch_printf("state%d", (int)seed)),
                    .credit_bytes = 1024},
    });
}

static void check_seed(uint64_t seed) {
    random_seed(seed);
    invent(seed);
    sleet_harness *h = start(seed);
    bolt_run_with_crashes(h, ROWS, 1, 1, feed);

    qsort(run.rows, ROWS, sizeof *run.rows, output_order);
    size_t emitted = 0, late = 0;
    for (const row *r = run.rows; r < run.rows + ROWS; r++) {
        late += r->late;
        if (r->late || !survives(r)) continue;
        const sleet_tuple *out = sleet_harness_tuple(h, NULL, emitted++);
        CHECK(out);
        CHECK_INT(out->values[3].u64, r->step);
        CHECK_INT(out->late_by, 0);
    }
    CHECK_INT(sleet_harness_count(h, NULL), emitted);
    CHECK_INT(sleet_harness_counter(h, "late"), late);
    CHECK_INT(sleet_harness_counter(h, "overwritten"), ROWS - emitted - late);
}

static void it_agrees_with_the_model_through_crashes(void) {
    for (uint64_t seed = 1; seed <= SEEDS; seed++) check_seed(seed);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST(it_agrees_with_the_model_through_crashes)};
    return RUN_SUITE("merge model", cases, argc, argv);
}
