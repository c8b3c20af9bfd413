/* Word count, with a spout and two bolts of its own. It saves no state; running_total.c does.
 *
 *     word-count --workers 2 */
#include <sleet/sleet.h>

#include <ctype.h>

static const char *const verses[] = {
    "the rain turns to sleet",
    "the sleet turns to snow",
    "the snow turns to rain",
};
enum { VERSE_COUNT = sizeof verses / sizeof *verses, REPEATS = 100000 };

/* A spout: each call emits one line. Its state is how many it has emitted. */
static sleet_status recite(sleet_context *ctx) {
    size_t *position = sleet_state(ctx);
    if (*position == (size_t)VERSE_COUNT * REPEATS) return SLEET_END;
    return sleet_emit(ctx, SLEET_VALUES(sleet_text(verses[(*position)++ % VERSE_COUNT])));
}

static const sleet_operator verse_operator = {
    .name = "verses",
    .state_size = sizeof(size_t),
    .next = recite,
};

/* A bolt without state is one function. */
static sleet_status split(sleet_context *ctx, const sleet_tuple *in) {
    sleet_str line;
    SLEET_TRY(sleet_get_string(sleet_tuple_at(in, 0), &line));
    for (size_t start = 0, end = 0; end <= line.size; end++) {
        if (end < line.size && !isspace((unsigned char)line.data[end])) continue;
        if (end > start)
            SLEET_TRY(sleet_emit(ctx, SLEET_VALUES(sleet_string(line.data + start, end - start))));
        start = end + 1;
    }
    return SLEET_OK;
}

/* A bolt with state is a table of callbacks. Each of its tasks counts a share of the words. */
typedef struct counter {
    sleet_table *counts;
} counter;

static sleet_status count_open(sleet_context *ctx) {
    counter *self = sleet_state(ctx);
    return sleet_table_new(sizeof(uint64_t), &self->counts);
}

static sleet_status count_word(sleet_context *ctx, const sleet_tuple *in) {
    const counter *self = sleet_state(ctx);
    uint64_t *count = sleet_table_insert(self->counts, sleet_tuple_values(in), in->key_hash);
    if (!count) return SLEET_ERR_MEMORY;
    ++*count;
    return SLEET_OK;
}

static sleet_status count_end(sleet_context *ctx) {
    const sleet_table *counts = ((counter *)sleet_state(ctx))->counts;
    for (const uint64_t *count = NULL; (count = sleet_table_next(counts, count));) {
        const sleet_value word = sleet_table_key(counts, count).items[0];
        SLEET_TRY(sleet_emit(ctx, SLEET_VALUES(word, sleet_u64(*count))));
    }
    return SLEET_OK;
}

static void count_close(sleet_context *ctx) {
    sleet_table_free(((counter *)sleet_state(ctx))->counts);
}

static const sleet_operator count_operator = {
    .name = "count",
    .state_size = sizeof(counter),
    .open = count_open,
    .process = count_word,
    .end = count_end,
    .close = count_close,
};

static const sleet_topology word_count = {
    .name = "word-count",
    .components = SLEET_COMPONENTS(
        {.name = "lines", .type = &verse_operator, .fields = SLEET_FIELDS("line")},
        {.name = "words",
         SLEET_BOLT(split),
         .inputs = SLEET_INPUTS({.from = "lines", .grouping = SLEET_BY_SHUFFLE}),
         .fields = SLEET_FIELDS("word"),
         .parallelism = SLEET_PER_WORKER},
        {.name = "counts",
         .type = &count_operator,
         .inputs = SLEET_INPUTS({.from = "words", .fields = SLEET_FIELDS("word")}),
         .fields = SLEET_FIELDS("word", "count")},
        {.name = "out", SLEET_FILE_SINK(.path = "-"), .inputs = SLEET_INPUTS({.from = "counts"})}),
};

int main(int argc, char **argv) {
    return sleet_main(&word_count, argc, argv);
}
