/* --join asof against DuckDB's ASOF JOIN, on random files in no order. */
#include "ingest.h"

#include <stdio.h>

enum { SEEDS = 8, DEVICES = 5, SPAN_MS = 400 };

/* On PATH, or where the benchmark installs it. */
static const char *find_duckdb(void) {
    const process *search = RUN("sh", "-c",
                                "PATH=$PATH:${SLEET_PEERS:-$HOME/.cache/sleet-peers}/duckdb/env/"
                                "bin; printf %s \"$(command -v duckdb)\"");
    if (!*process_out(search)) skip_test("DuckDB is not installed");
    return process_out(search);
}

/* Values rise with the line, so that the later of two ties is the greater. */
static void write_series(const char *name) {
    FILE *file = fopen(scratch_path(name), "w");
    CHECK(file);
    fputs("device,ts,value\n", file);
    for (uint64_t line = 0, count = 1 + random_below(600); line < count; line++)
        fprintf(file, "d%d,%lld,%d\n", (int)random_below(DEVICES),
                1704067200000LL + (long long)random_below(SPAN_MS), (int)line);
    CHECK_INT(fclose(file), 0);
}

static const char query[] =
    "CREATE MACRO series(path) AS TABLE SELECT device, ts, max(value) AS value FROM read_csv(path) "
    "GROUP BY ALL;"
    "COPY (SELECT a.device, a.ts, a.value AS a, if(a.ts - b.ts <= %d, b.value, NULL) AS b,"
    "             if(a.ts - c.ts <= %d, c.value, NULL) AS c"
    "      FROM series('a.csv') a"
    "      ASOF LEFT JOIN series('b.csv') b ON a.device = b.device AND a.ts >= b.ts"
    "      ASOF LEFT JOIN series('c.csv') c ON a.device = c.device AND a.ts >= c.ts) TO "
    "'expected.csv'";

static void it_agrees_with_duckdb(void) {
    const char *duckdb = find_duckdb();
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        random_seed(seed);
        write_series("a.csv");
        write_series("b.csv");
        write_series("c.csv");
        const int max_gap = seed % 2 ? 1 + (int)random_below(10) : SPAN_MS;
        CHECK_EXIT(process_run(&(process_config){
                       .argv = ARGS(duckdb, "-bail", "-c", scratch_printf(query, max_gap, max_gap)),
                       .folder = scratch_path(".")}),
                   0);
        ingest_ok(scratch_printf("--join asof --max-gap %s --workers %d%s --series a=a.csv "
                                 "--series b=b.csv --series c=c.csv --out-time ms",
                                 seed % 2 ? scratch_printf("%dms", max_gap) : "forever",
                                 1 + (int)(seed % 3), seed / 2 % 2 ? " --lateness 1s" : ""));
        CHECK_TEXT(sorted_rows("out.csv"), sorted_rows("expected.csv"));
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST(it_agrees_with_duckdb)};
    return RUN_SUITE("ingest asof", cases, argc, argv);
}
