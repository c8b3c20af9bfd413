/* lookup_bench URL KEYS: looks up that many distinct keys in the table that `run` makes, through
 * BatchQuery with no cache, and through libpq with one prepared query for each key. */
#include <libpq-fe.h>
#include <sleet/postgres.h>
#include <sleet/sleet.h>
#include <stdlib.h>

enum { KEY_SIZE = 32, SITES = 100, STEP = 7919 };

typedef struct workload {
    const char *url;
    long long keys;
} workload;

static double seconds(void) {
    return (double)sleet_deadline_after(0, -1).at / 1e9;
}

static _Noreturn void stop(const char *why) {
    fprintf(stderr, "lookup_bench: %s\n", why);
    exit(1);
}

/* Visits each device once, out of order, as long as STEP does not divide their number. */
static long long device_at(const workload *work, long long place, char key[KEY_SIZE]) {
    const long long device = place * STEP % work->keys;
    snprintf(key, KEY_SIZE, "dev-%lld", device);
    return device;
}

static void one_per_key(const workload *work) {
    const double start = seconds();
    PGconn *connection = PQconnectdb(work->url);
    PQclear(
        PQprepare(connection, "one", "SELECT site, model FROM devices WHERE device = $1", 1, NULL));
    for (long long i = 0; i < work->keys; i++) {
        char key[KEY_SIZE];
        const long long device = device_at(work, i, key);
        PGresult *row = PQexecPrepared(connection, "one", 1, (const char *[]){key}, NULL, NULL, 0);
        if (PQntuples(row) != 1 || strtoll(PQgetvalue(row, 0, 0), NULL, 10) != device % SITES)
            stop("one query per key gave a wrong answer");
        PQclear(row);
    }
    PQfinish(connection);
    printf("one_per_key\t%.0f\tkeys/s\n", (double)work->keys / (seconds() - start));
}

static sleet_status next_key(sleet_context *ctx) {
    long long *place = sleet_state(ctx);
    const workload *work = sleet_config(ctx);
    if (*place == work->keys) return SLEET_END;
    char key[KEY_SIZE];
    const long long device = device_at(work, (*place)++, key);
    return sleet_emit(ctx, SLEET_VALUES(sleet_text(key), sleet_i64(device % SITES)));
}

static sleet_status check_site(sleet_context *ctx, const sleet_tuple *in) {
    if (sleet_value_equal(&in->values[1], &in->values[2])) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_INVALID, "a wrong answer");
}

static void batched(const workload *work, const char *name, size_t connections) {
    static const sleet_operator keys = {
        .name = "keys", .state_size = sizeof(long long), .next = next_key};
    const sleet_topology topology = {
        .name = "lookup",
        .components = SLEET_COMPONENTS(
            {.name = "keys",
             .type = &keys,
             .config = work,
             .fields = SLEET_FIELDS("device", "expected")},
            {.name = "rows",
             .inputs = SLEET_INPUTS({.from = "keys"}),
             SLEET_BATCH_QUERY(.store = SLEET_POSTGRES(.url = work->url, .table = "devices"),
                               .key = SLEET_FIELDS("device"),
                               .columns = SLEET_FIELDS("site", "model"),
                               .cache_bytes_max = SLEET_NO_CACHE, .connections = connections)},
            {.name = "check", .inputs = SLEET_INPUTS({.from = "rows"}), SLEET_BOLT(check_site)})};

    const double start = seconds();
    sleet_error err = {"out of memory"};
    sleet_job *job;
    sleet_report *report;
    if (sleet_job_new(&topology, NULL, &job, &err) != SLEET_OK ||
        sleet_job_finish(job, &err) != SLEET_OK || sleet_job_report(job, &report) != SLEET_OK)
        stop(err.message);
    if (sleet_report_counter(report, "check", "received") != (uint64_t)work->keys)
        stop("rows are missing");
    sleet_report_free(report);
    sleet_job_free(job);
    printf("%s\t%.0f\tkeys/s\n", name, (double)work->keys / (seconds() - start));
}

int main(int argc, char **argv) {
    if (argc != 3) stop("usage: lookup_bench URL KEYS");
    const workload work = {argv[1], strtoll(argv[2], NULL, 10)};
    if (work.keys % STEP == 0) stop("KEYS must not be a multiple of 7919");
    one_per_key(&work);
    batched(&work, "serial", 1);
    batched(&work, "parallel", 4);
    return 0;
}
