#include "support/check.h"
#include "support/files.h"

#include <sleet/merge.h>

static void free_merger(void *merger) {
    sleet_merger_free(merger);
}

static sleet_merger *new_merger(sleet_merger_config config) {
    sleet_merger *merger;
    CHECK_OK(sleet_merger_new(&config, &merger));
    test_defer(free_merger, merger);
    return merger;
}

/* A label that begins with x is a delete marker's. */
static sleet_status push(sleet_merger *merger, size_t input, int64_t key, int64_t version,
                         const char *label) {
    const sleet_merger_row row = {input, SLEET_VALUES(sleet_i64(key)),
                                  SLEET_VALUES(sleet_text(label)), version,
                                  .marker = label[0] == 'x'};
    return sleet_merger_push(merger, &row, &test_error);
}

/* The labels that can leave, hidden ones in brackets, then "end" or the input that it waits for. */
static const char *pop_all(sleet_merger *merger) {
    const char *labels = "";
    sleet_merger_row row;
    sleet_status status;
    while ((status = sleet_merger_pop(merger, &row)) == SLEET_OK)
        labels = scratch_printf(row.hidden ? "%s(%.*s) " : "%s%.*s ", labels,
                                (int)row.values.items[0].size, row.values.items[0].data);
    return status == SLEET_END ? scratch_printf("%send", labels)
                               : scratch_printf("%s?%zu", labels, row.input);
}

static void it_asks_for_the_input_that_it_needs(void) {
    sleet_merger *merger = new_merger((sleet_merger_config){.input_count = 3});
    CHECK_TEXT(pop_all(merger), "?0");
    CHECK_OK(push(merger, 0, 5, 0, "a5"));
    CHECK_OK(push(merger, 1, 3, 0, "b3"));
    CHECK_OK(push(merger, 1, 5, 0, "b5"));
    CHECK_TEXT(pop_all(merger), "?2");
    sleet_merger_end(merger, 2);
    CHECK_TEXT(pop_all(merger), "b3 a5 ?0");
    CHECK_OK(push(merger, 0, 5, 0, "a5'"));
    sleet_merger_end(merger, 0);
    CHECK_TEXT(pop_all(merger), "a5' b5 ?1");
    sleet_merger_end(merger, 1);
    CHECK_TEXT(pop_all(merger), "end");
    CHECK_TEXT(pop_all(new_merger((sleet_merger_config){0})), "end");
}

static void no_key_is_a_sentinel(void) {
    for (int descending = 0; descending < 2; descending++) {
        sleet_merger *merger = new_merger((sleet_merger_config){2, .descending = descending});
        for (size_t input = 0; input < 2; input++) {
            CHECK_OK(push(merger, input, descending ? INT64_MAX : INT64_MIN, 0, input ? "b" : "a"));
            CHECK_OK(push(merger, input, descending ? INT64_MIN : INT64_MAX, 0, input ? "d" : "c"));
            sleet_merger_end(merger, input);
        }
        CHECK_TEXT(pop_all(merger), "a b c d end");
    }
}

static void an_unsorted_input_is_reported(void) {
    sleet_merger *merger = new_merger((sleet_merger_config){.input_count = 1});
    CHECK_OK(push(merger, 0, 5, 0, "a"));
    CHECK_TEXT(pop_all(merger), "a ?0");
    CHECK_STATUS(push(merger, 0, 4, 0, "b"), SLEET_ERR_MALFORMED);
    CHECK_CONTAINS(test_error.message, "input 0 is not sorted");
    CHECK_STATUS(push(merger, 1, 6, 0, "c"), SLEET_ERR_INVALID);
    CHECK_OK(push(merger, 0, 6, 0, "d"));
    sleet_merger_end(merger, 0);
    CHECK_STATUS(push(merger, 0, 7, 0, "e"), SLEET_ERR_INVALID);
    CHECK_TEXT(pop_all(merger), "d end");
}

static const char *compact(size_t max_versions, bool keep_markers) {
    sleet_merger *merger = new_merger(
        (sleet_merger_config){2, .max_versions = max_versions, .keep_markers = keep_markers});
    CHECK_OK(push(merger, 0, 1, 30, "new30"));
    CHECK_OK(push(merger, 0, 1, 10, "new10"));
    CHECK_OK(push(merger, 0, 2, 20, "x20"));
    CHECK_STATUS(push(merger, 0, 2, 21, "unsorted"), SLEET_ERR_MALFORMED);
    CHECK_OK(push(merger, 1, 1, 30, "old30"));
    CHECK_OK(push(merger, 1, 1, 20, "old20"));
    CHECK_OK(push(merger, 1, 2, 21, "old21"));
    CHECK_OK(push(merger, 1, 2, 20, "old20"));
    CHECK_OK(push(merger, 1, 2, 5, "x5"));
    CHECK_OK(push(merger, 1, 3, 5, "old5"));
    sleet_merger_end(merger, 0);
    sleet_merger_end(merger, 1);
    return pop_all(merger);
}

static void compaction_keeps_the_newest_versions_above_a_marker(void) {
    CHECK_TEXT(compact(2, false), "new30 (old30) old20 (new10) old21 (x20) (old20) (x5) old5 end");
    CHECK_TEXT(compact(1, true), "new30 (old30) (old20) (new10) old21 x20 (old20) (x5) old5 end");
    CHECK_TEXT(compact(SLEET_ALL_VERSIONS, false),
               "new30 (old30) old20 new10 old21 (x20) (old20) (x5) old5 end");
}

static void a_marker_hides_its_own_version_wherever_that_stands(void) {
    sleet_merger *merger = new_merger((sleet_merger_config){2, .max_versions = 1});
    CHECK_OK(push(merger, 0, 1, 10, "a"));
    sleet_merger_end(merger, 0);
    CHECK_OK(push(merger, 1, 1, 10, "b"));
    CHECK_TEXT(pop_all(merger), "?1");
    CHECK_OK(push(merger, 1, 1, 10, "x"));
    sleet_merger_end(merger, 1);
    CHECK_TEXT(pop_all(merger), "(x) (a) (b) end");
}

static void a_thousand_inputs_come_out_in_order(void) {
    enum { INPUTS = 1000, ROWS = 30000 };
    random_seed(1);
    sleet_merger *merger = new_merger((sleet_merger_config){.input_count = INPUTS});
    int64_t keys[INPUTS] = {0}, last_rank = -1;
    size_t pushed = 0, popped = 0;
    sleet_merger_row row;
    for (sleet_status status; (status = sleet_merger_pop(merger, &row)) != SLEET_END;) {
        if (status == SLEET_OK) {
            const int64_t rank = row.key.items[0].i64 * INPUTS + (int64_t)row.input;
            CHECK(rank >= last_rank);
            last_rank = rank;
            popped++;
        } else if (pushed == ROWS) {
            sleet_merger_end(merger, row.input);
        } else {
            CHECK_OK(push(merger, row.input, keys[row.input] += (int64_t)random_below(9), 0, ""));
            pushed++;
        }
    }
    CHECK_INT(popped, ROWS);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(it_asks_for_the_input_that_it_needs),
        TEST(no_key_is_a_sentinel),
        TEST(an_unsorted_input_is_reported),
        TEST(compaction_keeps_the_newest_versions_above_a_marker),
        TEST(a_marker_hides_its_own_version_wherever_that_stands),
        TEST(a_thousand_inputs_come_out_in_order),
    };
    return RUN_SUITE("merger", cases, argc, argv);
}
