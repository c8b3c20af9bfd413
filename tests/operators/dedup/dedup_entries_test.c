/* What Dedup remembers of a key: equal keys must give equal entries, and others different ones. */
#include "operators/dedup/entry.h"
#include "support/check.h"
#include "support/files.h"

#include <float.h>
#include <math.h>

enum { WIDTH = 2, KEYS_MAX = 1500 };

typedef struct key {
    sleet_value values[WIDTH];
    uint64_t offset; /* of its time, into its generation */
    dedup_entry entry;
} key;

static key keys[KEYS_MAX];
static size_t key_count;

static void add(sleet_value first, sleet_value second, uint64_t offset) {
    CHECK(key_count < KEYS_MAX);
    keys[key_count++] = (key){.values = {first, second}, .offset = offset};
}

static void add_value(sleet_value value) {
    add(sleet_null(), value, 0);
}

static void make_entry(key *of, sleet_duration window) {
    static const size_t columns[WIDTH] = {0, 1};
    sleet_batch batch = {0};
    sleet_buffer scratch = {0};
    CHECK_OK(sleet_batch_start(&batch, WIDTH, 1));
    for (size_t i = 0; i < WIDTH; i++)
        CHECK_OK(sleet_batch_set(&batch, sleet_batch_column(&batch, i), 0, of->values[i]));
    batch.count = 1;
    CHECK_OK(entries_make(&batch, (sleet_key_columns){columns, WIDTH}, &of->offset, window,
                          &scratch, &of->entry));
    sleet_batch_release(&batch);
    sleet_buffer_release(&scratch);
}

/* Compares each key with each other, and empties the list. */
static void check_keys(sleet_duration window) {
    const key *const end = keys + key_count;
    key_count = 0;
    for (key *a = keys; a < end; a++) {
        make_entry(a, window);
        for (const key *b = keys; b < a; b++) {
            const bool equal =
                a->offset == b->offset && sleet_values_equal((sleet_values){a->values, WIDTH},
                                                             (sleet_values){b->values, WIDTH});
            if (equal != (a->entry.low == b->entry.low && a->entry.high == b->entry.high))
                fail_test(__FILE__, __LINE__, "keys %td and %td", b - keys, a - keys);
        }
    }
}

static void add_with_neighbours(double number) {
    add_value(sleet_f64(number));
    add_value(sleet_f64(-number));
    add_value(sleet_f64(nextafter(number, 0)));
    add_value(sleet_f64(nextafter(number, INFINITY)));
}

static void decimals_differ_from_their_neighbours_and_from_their_counts(void) {
    static const double scales[] = {1, 10, 1e2, 1e4, 1e6, 1e7};
    random_seed(1);
    for (int i = 0; i < 40; i++) {
        const uint64_t count = i < 12 ? (uint64_t)i : random_next() >> (10 + random_below(50));
        add_value(sleet_u64(count));
        add_value(sleet_u64(count << 1));
        for (size_t k = 0; k < sizeof scales / sizeof *scales; k++)
            add_with_neighbours((double)count / scales[k]);
    }
    check_keys(SLEET_SECONDS(60));
}

static void extreme_numbers_compare_by_value(void) {
    static const double doubles[] = {0, NAN, INFINITY, DBL_MAX, DBL_TRUE_MIN, 1e9, 999999999.99};
    for (size_t i = 0; i < sizeof doubles / sizeof *doubles; i++) add_with_neighbours(doubles[i]);
    for (int bit = 0; bit <= 64; bit++) {
        add_with_neighbours(ldexp(1, bit));
        for (uint64_t word = (bit < 64 ? UINT64_C(1) << bit : 0) - 1, i = 0; i < 3; i++, word++) {
            add_value(sleet_u64(word));
            add_value(sleet_i64((int64_t)word));
            add_value(sleet_i64((int64_t)(0 - word)));
            add_value(sleet_timestamp((sleet_time)word));
        }
    }
    add_value(sleet_null());
    add_value(sleet_bool(false));
    add_value(sleet_bool(true));
    check_keys(SLEET_SECONDS(60));
}

/* Zeros at the end are the hard case, since entries are padded with them. */
static void strings_around_the_limit_differ_in_every_byte(void) {
    static const char zeros[ENTRY_BYTES_MAX + 4];
    for (size_t size = 0; size <= sizeof zeros; size++) {
        for (uint64_t offset = 0; offset <= SLEET_MILLIS(256); offset += SLEET_MILLIS(128)) {
            add(sleet_null(), sleet_string(zeros, size), offset);
            add(sleet_null(), sleet_string(scratch_alloc(size), size), offset);
            add(sleet_null(), sleet_binary(zeros, size), offset);
        }
        for (size_t place = 0; place < size; place++) {
            char *text = scratch_alloc(size);
            text[place] = 1;
            add_value(sleet_string(text, size));
            add(sleet_string(text, size), sleet_null(), 0);
            add(sleet_string(text, size), sleet_f64(0.1 + 0.2), 1);
            add(sleet_string(zeros, place), sleet_string(zeros, size - place), 0);
        }
    }
    check_keys(SLEET_SECONDS(60));
}

static void times_differ_to_the_nanosecond_in_any_window(void) {
    static const sleet_duration windows[] = {
        1, 999999, 1000000, 1000001, SLEET_SECONDS(60), SLEET_HOURS(8760), SLEET_FOREVER};
    for (size_t i = 0; i < sizeof windows / sizeof *windows; i++) {
        const uint64_t window = (uint64_t)windows[i], milli = SLEET_MILLIS(1),
                       last = window / milli;
        const uint64_t millis[] = {0, 1, 2, 255, 256, last - 1, last};
        const uint64_t nanos[] = {0, 1, 2, 1000, milli - 1};
        for (size_t m = 0; m < sizeof millis / sizeof *millis; m++)
            for (size_t n = 0; n < sizeof nanos / sizeof *nanos; n++) {
                const uint64_t offset = (millis[m] * milli + nanos[n]) % window;
                add(sleet_null(), sleet_i64(0), offset);
                add(sleet_null(), sleet_i64(1), offset);
                add(sleet_null(), sleet_f64(0.1 + 0.2), offset);
            }
        check_keys(windows[i]);
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(decimals_differ_from_their_neighbours_and_from_their_counts),
        TEST(extreme_numbers_compare_by_value),
        TEST(strings_around_the_limit_differ_in_every_byte),
        TEST(times_differ_to_the_nanosecond_in_any_window),
    };
    return RUN_SUITE("dedup entries", cases, argc, argv);
}
