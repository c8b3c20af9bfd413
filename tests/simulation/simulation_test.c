/* Whatever goes wrong, a job ends, and with the output of an undisturbed run.
 * SLEET_SEEDS sets the number of seeds for each mode, and SLEET_FIRST_SEED the first. */
#include "simulation/cluster.h"
#include "simulation/scenario.h"
#include "support/check.h"
#include "support/files.h"

#include <inttypes.h>
#include <stdlib.h>

static uint64_t setting(const char *name, uint64_t fallback) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : fallback;
}

static int compare_rows(const void *a, const void *b) {
    return memcmp(a, b, sizeof(uint64_t));
}

/* Sorts the rows, and for "at least once" leaves one of each. */
static void normalize(sleet_buffer *rows, bool drop_repeats) {
    uint64_t *items = (uint64_t *)rows->data;
    const size_t count = rows->size / sizeof *items;
    if (!count) return;
    qsort(items, count, sizeof *items, compare_rows);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++)
        if (!drop_repeats || items[i] != items[kept - 1]) items[kept++] = items[i];
    rows->size = kept * sizeof *items;
}

static bool same_outside(outside *a, outside *b, bool acked) {
    normalize(&a->rows, acked);
    normalize(&b->rows, acked);
    return a->rows.size == b->rows.size &&
           (!a->rows.size || memcmp(a->rows.data, b->rows.data, a->rows.size) == 0) &&
           (!acked || memcmp(a->acked, b->acked, sizeof a->acked) == 0);
}

static bool same_counts(const sleet_report *a, const sleet_report *b, const char *component) {
    static const char *const names[] = {"received", "emitted", "late", "failed"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (sleet_report_counter(a, component, names[i]) !=
            sleet_report_counter(b, component, names[i]))
            return false;
    return true;
}

/* The state folder is in memory, since a real disk would take most of the time. */
static sleet_report *weather_storm(scenario *s, tally *t) {
    if (s->kind.acked) return simulate_storm(s, NULL, t);
    char folder[] = "/dev/shm/sleet-test-XXXXXX";
    CHECK(mkdtemp(folder));
    sleet_report *report = simulate_storm(s, scratch_printf("%s/state", folder), t);
    remove_tree(folder);
    return report;
}

static bool survives(uint64_t seed, scenario_kind kind, tally *t) {
    static scenario calm, stormy;
    scenario_init(&calm, seed, kind);
    sleet_report *expected = simulate_calm(&calm);
    kind.columns = true;
    scenario_init(&stormy, seed, kind);
    sleet_report *actual = weather_storm(&stormy, t);

    bool same = actual != NULL;
    for (size_t i = 0; same && i < calm.count; i++) {
        actor *a = &calm.actors[i], *b = &stormy.actors[i];
        if (!calm.has[a->role]) continue;
        same = (kind.acked || same_counts(expected, actual, a->name)) &&
               same_outside(&a->outside, &b->outside, kind.acked);
        t->encoded_batches += b->outside.encoded_batches;
    }
    if (!same && !kind.forgetful && !kind.left_out) {
        sleet_report_print(expected, stdout);
        if (actual) sleet_report_print(actual, stdout);
        if (!actual) puts(test_error.message);
    }
    sleet_report_free(expected);
    sleet_report_free(actual);
    scenario_release(&calm);
    scenario_release(&stormy);
    scratch_clear();
    return same;
}

static tally run_seeds(scenario_kind kind, uint64_t default_count) {
    tally t = {0};
    const uint64_t first = setting("SLEET_FIRST_SEED", 1),
                   count = setting("SLEET_SEEDS", default_count);
    for (uint64_t seed = first; seed < first + count; seed++) CHECK(survives(seed, kind, &t));
    printf("%" PRIu64 " seeds: %" PRIu64 " crashes, %" PRIu64 " hangs, %" PRIu64
           " lost frames, %" PRIu64 " job kills, %" PRIu64 " stops, %" PRIu64
           " in mid-checkpoint, %" PRIu64 " restores, %" PRIu64 " rescales ",
           count, t.crashes, t.hangs, t.lost_frames, t.job_kills, t.stops, t.mid_checkpoint,
           t.resumes, t.rescales);
    if (!kind.acked)
        printf("and %" PRIu64 " power cuts with %" PRIu64 " losses, %" PRIu64
               " deaths in a sync, %" PRIu64 " changes, %" PRIu64 " resets, %" PRIu64
               " restores from two parts, %" PRIu64 " dropped checkpoints ",
               t.power_cuts, t.disk_losses, t.deaths_in_sync, t.changes, t.resets,
               t.two_part_restores, t.dropped_checkpoints);
    return t;
}

static void checkpointed_jobs_give_exactly_the_undisturbed_output(void) {
    const tally t = run_seeds((scenario_kind){0}, 300);
    if (getenv("SLEET_SEEDS")) return;
    CHECK(t.crashes && t.hangs && t.lost_frames && t.job_kills && t.stops);
    CHECK(t.mid_checkpoint && t.resumes && t.rescales && t.encoded_batches);
    CHECK(t.power_cuts && t.disk_losses && t.deaths_in_sync && t.changes && t.resets);
    CHECK(t.two_part_restores && t.dropped_checkpoints);
}

static void acked_jobs_give_every_row_at_least_once(void) {
    const tally t = run_seeds((scenario_kind){.acked = true}, 100);
    if (!getenv("SLEET_SEEDS")) CHECK(t.crashes && t.hangs && t.lost_frames && t.job_kills);
}

static void a_seed_repeats_its_run(void) {
    tally first = {0}, second = {0};
    for (uint64_t seed = 1; seed <= 5; seed++) {
        CHECK(survives(seed, (scenario_kind){0}, &first));
        CHECK(survives(seed, (scenario_kind){0}, &second));
    }
    CHECK(memcmp(&first, &second, sizeof first) == 0);
}

static bool is_caught(scenario_kind kind, uint64_t seeds) {
    tally t = {0};
    uint64_t seed = 1;
    while (seed <= seeds && survives(seed, kind, &t)) seed++;
    printf("seed %" PRIu64 " ", seed);
    return seed <= seeds;
}

static void a_planted_fault_is_caught(void) {
    CHECK(is_caught((scenario_kind){.forgetful = true}, 50));
}

static void each_missing_sync_is_caught(void) {
    for (sync_kind kind = SYNC_NONE + 1; kind < SYNC_KIND_COUNT; kind++)
        CHECK(is_caught((scenario_kind){.left_out = kind}, 500));
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(checkpointed_jobs_give_exactly_the_undisturbed_output),
        TEST(acked_jobs_give_every_row_at_least_once),
        TEST(a_seed_repeats_its_run),
        TEST(a_planted_fault_is_caught),
        TEST(each_missing_sync_is_caught),
    };
    return RUN_SUITE("simulation", cases, argc, argv);
}
