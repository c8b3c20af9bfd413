/* A batch against a model that keeps its rows as plain values. */
#include "support/check.h"
#include "support/files.h"
#include "tuple/samples.h"

#include <sleet/batch.h>

enum { SEEDS = 60, STEPS = 25, WIDTH_MAX = 48, TEXT_MAX = SLEET_BATCH_TEXT + 100 };

typedef struct model_row {
    sleet_value values[WIDTH_MAX];
    sleet_duration late_by;
} model_row;

typedef struct modelled {
    sleet_batch batch;
    size_t count, width;
    model_row rows[SLEET_BATCH_ROWS_MAX];
} modelled;

/* Both are used again by every seed, as a worker's batches are. */
static modelled subject, source;

static void release_batches(void *unused) {
    (void)unused;
    sleet_batch_release(&subject.batch);
    sleet_batch_release(&source.batch);
}

static sleet_value long_text(size_t size) {
    static char text[TEXT_MAX];
    for (size_t i = text[1] ? TEXT_MAX : 0; i < TEXT_MAX; i++) text[i] = (char)(i % 251);
    return sleet_binary(text + random_below(TEXT_MAX - size + 1), size);
}

static sleet_value any_value(void) {
    return random_below(3000) ? sample_value() : long_text(random_below(TEXT_MAX));
}

/* Stricter than sleet_value_equal, to which 7 and 7.0 are the same. */
static bool is_identical(sleet_value a, sleet_value b) {
    if (a.type != b.type || a.size != b.size) return false;
    return sleet_value_has_data(&a) ? memcmp(a.data, b.data, a.size) == 0 : a.u64 == b.u64;
}

static void check_rows(const modelled *m) {
    CHECK_INT(m->batch.count, m->count);
    CHECK_INT(m->batch.width, m->width);
    CHECK(m->count <= m->batch.capacity);
    bool same = true;
    for (size_t row = 0; row < m->count; row++) {
        sleet_value values[WIDTH_MAX];
        sleet_batch_row(&m->batch, row, values);
        for (size_t i = 0; i < m->width; i++)
            same &= is_identical(values[i], m->rows[row].values[i]);
        same &= m->batch.late_by[row] == m->rows[row].late_by;
    }
    for (size_t row = m->count; row < m->batch.capacity; row++) same &= m->batch.late_by[row] == 0;
    CHECK(same);
}

/* The steps */

static void start(modelled *m, size_t width) {
    CHECK_OK(sleet_batch_start(&m->batch, width, random_below(SLEET_BATCH_ROWS_MAX + 100)));
    m->count = 0;
    m->width = width;
}

static void append_some(modelled *m) {
    for (size_t more = random_below(400); more && !sleet_batch_is_full(&m->batch); more--) {
        model_row *row = &m->rows[m->count++];
        for (size_t i = 0; i < m->width; i++) row->values[i] = any_value();
        row->late_by = (sleet_duration)random_below(3);
        CHECK_OK(sleet_batch_append(&m->batch, row->values, row->late_by));
    }
}

static void keep_some(modelled *m) {
    uint16_t rows[SLEET_BATCH_ROWS_MAX];
    const uint64_t quarters = random_below(5);
    size_t count = 0;
    for (size_t row = 0; row < m->count; row++) {
        if (random_below(4) >= quarters) continue;
        m->rows[count] = m->rows[row];
        rows[count++] = (uint16_t)row;
    }
    sleet_batch_keep(&m->batch, rows, count);
    m->count = count;
}

static void widen(modelled *m) {
    const size_t more = random_below(4);
    if (m->width + more > WIDTH_MAX) return;
    CHECK_OK(sleet_batch_widen(&m->batch, more));
    for (const size_t end = m->width + more; m->width < end; m->width++)
        for (size_t row = 0; row < m->count; row++) {
            const sleet_value value = m->rows[row].values[m->width] = any_value();
            CHECK_OK(
                sleet_batch_set(&m->batch, sleet_batch_column(&m->batch, m->width), row, value));
        }
}

/* In any order, and some of them twice. It takes what appending them one by one would have. */
static void append_rows_of_another(modelled *m) {
    start(&source, m->width);
    append_some(&source);
    uint16_t rows[2 * SLEET_BATCH_ROWS_MAX];
    const size_t count = source.count ? random_below(sizeof rows / sizeof *rows) : 0;
    for (size_t i = 0; i < count; i++) rows[i] = (uint16_t)random_below(source.count);

    size_t fit = 0, text_bytes = m->batch.text.size, taken;
    for (; fit < count && m->count < m->batch.capacity && text_bytes < SLEET_BATCH_TEXT; fit++) {
        m->rows[m->count++] = source.rows[rows[fit]];
        for (size_t i = 0; i < m->width; i++) text_bytes += source.rows[rows[fit]].values[i].size;
    }
    CHECK_OK(sleet_batch_append_rows(&m->batch, &source.batch, rows, count, &taken));
    CHECK_INT(taken, fit);
    CHECK_INT(m->batch.text.size, text_bytes);
    check_rows(&source);
    memset(source.batch.text.data, 0, source.batch.text.size); /* the copies borrow nothing */
}

static void check_hashes(modelled *m) {
    size_t columns[3];
    const size_t count = m->width ? random_below(4) : 0;
    for (size_t i = 0; i < count; i++) columns[i] = random_below(m->width);
    uint64_t hashes[SLEET_BATCH_ROWS_MAX];
    sleet_batch_hash(&m->batch, (sleet_key_columns){columns, count}, hashes);
    for (size_t row = 0; row < m->count; row++) {
        sleet_value key[3];
        for (size_t i = 0; i < count; i++) key[i] = m->rows[row].values[columns[i]];
        CHECK(hashes[row] == sleet_values_hash((sleet_values){key, count}));
    }
}

static void it_agrees_with_the_model(void) {
    static void (*const steps[])(modelled *) = {append_some, keep_some, widen,
                                                append_rows_of_another, check_hashes};
    test_defer(release_batches, NULL);
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        random_seed(seed);
        start(&subject, random_below(seed % 3 ? 5 : WIDTH_MAX));
        for (int step = 0; step < STEPS; step++) {
            steps[random_below(sizeof steps / sizeof *steps)](&subject);
            check_rows(&subject);
        }
    }
}

static size_t capacity_for(size_t width, size_t rows) {
    CHECK_OK(sleet_batch_start(&subject.batch, width, rows));
    return subject.batch.capacity;
}

static void wide_rows_come_fewer_to_a_batch(void) {
    test_defer(release_batches, NULL);
    CHECK_INT(capacity_for(3, 0), 8);
    CHECK_INT(capacity_for(3, 9), 16);
    CHECK_INT(capacity_for(16, SIZE_MAX), SLEET_BATCH_ROWS_MAX);
    CHECK_INT(capacity_for(64, SLEET_BATCH_ROWS), 64);

    enum { WIDTH = 10000 };
    CHECK_INT(capacity_for(WIDTH, SLEET_BATCH_ROWS), 8);
    sleet_value *values = scratch_alloc(WIDTH * sizeof *values);
    for (size_t row = 0; row < 8; row++) {
        for (size_t i = 0; i < WIDTH; i++) values[i] = sleet_u64(row * WIDTH + i);
        CHECK_OK(sleet_batch_append(&subject.batch, values, 0));
    }
    for (size_t row = 0; row < 8; row++) {
        sleet_batch_row(&subject.batch, row, values);
        for (size_t i = 0; i < WIDTH; i++) CHECK(values[i].u64 == row * WIDTH + i);
    }
}

static void a_batch_without_room_takes_no_row(void) {
    test_defer(release_batches, NULL);
    const sleet_value one = sleet_i64(1);
    CHECK(sleet_batch_is_full(&subject.batch));
    CHECK_STATUS(sleet_batch_append(&subject.batch, &one, 0), SLEET_ERR_LIMIT);
    for (size_t room = capacity_for(1, 8); room; room--)
        CHECK_OK(sleet_batch_append(&subject.batch, &one, 0));
    CHECK_STATUS(sleet_batch_append(&subject.batch, &one, 0), SLEET_ERR_LIMIT);
    CHECK_INT(subject.batch.count, 8);
}

static void text_fills_a_batch_and_has_a_limit(void) {
    test_defer(release_batches, NULL);
    sleet_batch *batch = &subject.batch;
    CHECK_OK(sleet_batch_start(batch, 1, SLEET_BATCH_ROWS));
    CHECK_OK(sleet_batch_append(batch, (sleet_value[]){long_text(SLEET_BATCH_TEXT - 1)}, 0));
    CHECK(!sleet_batch_is_full(batch));
    const sleet_value huge = sleet_string("never read", (size_t)1 << 31);
    CHECK_STATUS(sleet_batch_append(batch, &huge, 0), SLEET_ERR_LIMIT);
    CHECK_STATUS(sleet_batch_reserve_text(batch, SIZE_MAX), SLEET_ERR_LIMIT);
    CHECK_STATUS(sleet_batch_reserve_text(batch, ((size_t)1 << 31) - 10), SLEET_ERR_LIMIT);
    CHECK_INT(batch->count, 1);
    CHECK_OK(sleet_batch_append(batch, (sleet_value[]){long_text(1)}, 0));
    CHECK(sleet_batch_is_full(batch));
}

static void a_short_copy_writes_its_bytes_and_no_others(void) {
    for (size_t size = 0; size < 70; size++) {
        char actual[80] = {0}, expected[80] = {0};
        const char *text = long_text(size).data;
        memcpy(expected + 4, text, size);
        CHECK(sleet_copy_short(actual + 4, text, size) == actual + 4 + size);
        CHECK(memcmp(actual, expected, sizeof actual) == 0);
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(it_agrees_with_the_model),
        TEST(wide_rows_come_fewer_to_a_batch),
        TEST(a_batch_without_room_takes_no_row),
        TEST(text_fills_a_batch_and_has_a_limit),
        TEST(a_short_copy_writes_its_bytes_and_no_others),
    };
    return RUN_SUITE("batch", cases, argc, argv);
}
