/* A program for the cluster tests: numbers -> relay -> total. The environment sets it up:
 *   COUNT    how many numbers each spout task emits; without it they never end
 *   TROUBLE  what the relay does at number 1000: crash, exit, hang or error
 *   ONCE     a file; the trouble happens only while that does not exist, and makes it
 *   CLOSING  the sink crashes as it closes
 *   RELAPSE  the sink crashes after the first checkpoint of each attempt
 *   CHATTY   the relay prints its first number
 *   SLOW     the sink sleeps for each thousand tuples
 *   FICKLE   each process builds another topology */
#include <sleet/sleet.h>

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct tally {
    uint64_t count, sum, from_afar;
} tally;

static sleet_status numbers_next(sleet_context *ctx) {
    static const char padding[200];
    tally *t = sleet_state(ctx);
    const char *count = getenv("COUNT");
    if (count && t->count == strtoull(count, NULL, 10)) return SLEET_END;
    return sleet_emit(ctx, SLEET_VALUES(sleet_u64(++t->count), sleet_i64(getpid()),
                                        sleet_binary(padding, sizeof padding)));
}

static sleet_status make_trouble(sleet_context *ctx, const char *trouble) {
    const char *once = getenv("ONCE");
    if (once && open(once, O_CREAT | O_EXCL | O_CLOEXEC, 0600) < 0) return SLEET_OK;
    if (strcmp(trouble, "crash") == 0) abort();
    if (strcmp(trouble, "exit") == 0) _exit(3);
    while (strcmp(trouble, "hang") == 0) pause();
    return sleet_fail(ctx, SLEET_ERR_IO, "the valve is stuck");
}

static sleet_status relay(sleet_context *ctx, const sleet_tuple *in) {
    if (in->values[0].u64 == 1 && getenv("CHATTY")) puts("one");
    if (in->values[0].u64 == 1000 && getenv("TROUBLE"))
        SLEET_TRY(make_trouble(ctx, getenv("TROUBLE")));
    return sleet_emit(
        ctx, SLEET_VALUES(in->values[0], sleet_bool(in->values[1].i64 != getpid()), in->values[2]));
}

static sleet_status total_process(sleet_context *ctx, const sleet_tuple *in) {
    tally *t = sleet_state(ctx);
    t->sum += in->values[0].u64;
    t->from_afar += in->values[1].u64;
    if (++t->count % 1000) return SLEET_OK;
    if (t->count % 100000 == 1000) sleet_log(ctx, SLEET_LOG_INFO, "at %" PRIu64, t->count);
    if (getenv("SLOW")) usleep(5000);
    return SLEET_OK;
}

static sleet_status total_end(sleet_context *ctx) {
    const tally *t = sleet_state(ctx);
    printf("count %" PRIu64 " sum %" PRIu64 " from afar %" PRIu64 "\n", t->count, t->sum,
           t->from_afar);
    return SLEET_OK;
}

static uint64_t restored_from;

static sleet_status total_start(sleet_context *ctx) {
    restored_from = sleet_checkpoint_number(ctx);
    return SLEET_OK;
}

static sleet_status total_commit(sleet_context *ctx, uint64_t checkpoint) {
    (void)ctx;
    if (getenv("RELAPSE") && checkpoint > restored_from) abort();
    return SLEET_OK;
}

static void total_close(sleet_context *ctx) {
    (void)ctx;
    if (getenv("CLOSING")) abort();
}

static sleet_status save(sleet_context *ctx) {
    return sleet_save(ctx, sleet_home_group(ctx),
                      SLEET_VALUES(sleet_binary(sleet_state(ctx), sizeof(tally))));
}

static sleet_status restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    memcpy(sleet_state(ctx), record.items->data, sizeof(tally));
    return SLEET_OK;
}

static const sleet_operator numbers = {
    .state_size = sizeof(tally), .next = numbers_next, .save = save, .restore = restore};
static const sleet_operator total = {.state_size = sizeof(tally),
                                     .start = total_start,
                                     .close = total_close,
                                     .commit = total_commit,
                                     .process = total_process,
                                     .end = total_end,
                                     .save = save,
                                     .restore = restore};

int main(int argc, char **argv) {
    char field[32];
    snprintf(field, sizeof field, "padding%d", getenv("FICKLE") ? getpid() : 0);
    const sleet_topology topology = {
        .name = "subject",
        .workers = 2,
        .components = SLEET_COMPONENTS(
            {.name = "numbers",
             .type = &numbers,
             .fields = SLEET_FIELDS("n", "pid", field),
             .parallelism = 2},
            {.name = "relay",
             SLEET_BOLT(relay),
             .inputs = SLEET_INPUTS({.from = "numbers"}),
             .parallelism = SLEET_PER_WORKER},
            {.name = "total", .type = &total, .inputs = SLEET_INPUTS({.from = "relay"})}),
    };
    return sleet_main(&topology, argc, argv);
}
