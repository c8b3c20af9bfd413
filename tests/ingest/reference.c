#include "reference.h"

#include <inttypes.h>

static const char *decimal(uint64_t number) {
    return scratch_printf("%" PRIu64, number);
}

/* `trait` may be NULL, which ends the arguments. */
static reference make(uint64_t devices, uint64_t seconds, const char *trait) {
    const process *made =
        RUN(WORKLOAD, "gen", scratch_path("in"), decimal(devices), decimal(seconds), "1", trait);
    CHECK_EXIT(made, 0);
    return (reference){json_count(process_out(made), "read"),
                       json_count(process_out(made), "duplicates")};
}

reference reference_make(uint64_t devices, uint64_t seconds) {
    return make(devices, seconds, NULL);
}

reference reference_make_fleet(uint64_t devices, uint64_t seconds) {
    return make(devices, seconds, "fleet");
}

void reference_reorder(reference_order order) {
    static const char *const filters[] = {
        [REFERENCE_AS_GENERATED] = "cat",
        [REFERENCE_BY_DEVICE] = "sort -s -t, -k1,1",
        [REFERENCE_NEWEST_FIRST] = "sort -s -t, -k2,2r",
        [REFERENCE_SHUFFLED] = "shuf --random-source=$file",
    };
    const char *script = scratch_printf("for file in *.csv; do\n"
                                        "    { head -1 $file; tail -n +2 $file | %s; } > next\n"
                                        "    mv next $file\n"
                                        "done",
                                        filters[order]);
    CHECK_EXIT(process_run(&(process_config){.argv = ARGS("sh", "-ec", script),
                                             .env = ARGS("LC_ALL=C"),
                                             .folder = scratch_path("in")}),
               0);
}

void reference_check_rows(uint64_t may_be_lost) {
    const process *checked =
        RUN(WORKLOAD, "check", scratch_path("in"), scratch_path("out.csv"), decimal(may_be_lost));
    CHECK_CONTAINS(process_out(checked),
                   scratch_printf("right: %" PRIu64 " rows", summary("rows")));
    CHECK_EXIT(checked, 0);
}

void reference_check_exact(reference expected) {
    reference_check_rows(0);
    CHECK_INT(summary("read"), expected.read);
    CHECK_INT(summary("duplicates"), expected.duplicates);
    CHECK_INT(summary("used"), expected.read - expected.duplicates);
}
