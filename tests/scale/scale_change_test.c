/* Draining, changing and poison records in a job that spans hosts. */
#include "fleet.h"

#include <string.h>

static void a_job_is_drained_on_request_and_then_changed(void) {
    scratch_file("t.csv", "device,ts,value\na,1700000000,1\n");
    scratch_file("h.csv", "device,ts,value\nb,1700000000,2\nno reading\n");
    const char *flags = "--workers 2 --max-wait 10m --follow --out out.csv --series t=t.csv";
    const fleet both = fleet_of(scratch_printf("%s --series h=h.csv", flags));
    process *coordinator = fleet_coordinator(&both, NULL);
    process *agents[] = {fleet_agent(&both, NULL, ""), fleet_agent(&both, NULL, "")};
    WAIT_UNTIL(strstr(process_err(agents[0]), "no reading") ||
                   strstr(process_err(agents[1]), "no reading"),
               PATIENCE);
    const process *stop = process_run(
        &(process_config){.argv = ARGS(SLEET, "stop", "--drain"),
                          .env = ARGS(scratch_printf("SLEET_JOBS_DIR=%s", scratch_path("jobs")))});
    CHECK_EXIT(stop, 0);
    for (size_t i = 0; i < 2; i++) fleet_await_exit(agents[i], 0);
    fleet_await_exit(coordinator, 0);
    CHECK_CONTAINS(contents("out.csv"), "b,2023-11-14T22:13:20Z,,2\n");

    const fleet one = fleet_of(flags);
    coordinator = fleet_coordinator(&one, NULL);
    CHECK_CONTAINS(process_err(coordinator), "\"read h\" is removed");
    for (size_t i = 0; i < 2; i++) fleet_agent(&one, NULL, "");
    WAIT_UNTIL(file_size("out.1.csv"), PATIENCE);
    CHECK_EXIT(fleet_ask(coordinator, NULL, "stop"), 0);
}

static void an_agent_finds_a_poison_record(void) {
#ifdef FRAGILE_JOB
    scratch_file("in.csv", "device,litres\na,4\ncrash,8\nc,12\n");
    fleet f = fleet_of("--rejects rejects.jsonl");
    f.program = FRAGILE_JOB;
    process *coordinator = fleet_coordinator(&f, NULL);
    fleet_agent(&f, NULL, "");
    fleet_await_exit(coordinator, 0);
    CHECK_TEXT(contents("out.csv"), "device,gallons\na,1\nc,3\n");
    CHECK_CONTAINS(contents("rejects.jsonl"), "crashed or hung its worker");
#else
    skip_test("it is built with the tests of MQTT and SQLite");
#endif
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_job_is_drained_on_request_and_then_changed),
        TEST(an_agent_finds_a_poison_record),
    };
    return RUN_SUITE("scale_change", cases, argc, argv);
}
