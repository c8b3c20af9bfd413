/* The reference workload on loopback, while workers and coordinators die, leave and are replaced.
 */
#include "fleet.h"
#include "supply.h"

#include <signal.h>

#define TWO_WORKERS SUPPLIED_JOB " --workers 2"

/* The folder of a job that spanned hosts is like any other. */
static void finish_on_one_machine(supply *s) {
    supply_finish(s);
    CHECK_EXIT(ingest(SUPPLIED_JOB " --state state --workers 3"), 0);
    supply_check_exact(s);
}

static void rows_stay_exact_while_each_kind_of_process_is_lost(void) {
    supply s = supply_make(7);
    const fleet f = fleet_of(FOLLOWING TWO_WORKERS);
    process *coordinator = fleet_coordinator(&f, NULL);
    process *steady = fleet_agent(&f, NULL, ""), *other = fleet_agent(&f, NULL, "");

    supply_give_and_await(&s);
    const int output = file_hold("out.csv");
    pid_t worker = 0;
    WAIT_UNTIL(process_children(steady, &worker, 1), PATIENCE);
    CHECK(kill(worker, SIGKILL) == 0);
    AWAIT_LOG(coordinator, "died of signal 9");
    supply_give_and_await(&s);
    CHECK(!file_is_nameless(output)); /* no copy, since every old writer is gone */

    process_signal(other, SIGTERM);
    fleet_await_exit(other, 0);
    AWAIT_LOG(coordinator, "left, or was cut off");
    other = fleet_agent(&f, NULL, "");
    supply_give_and_await(&s);

    process_signal(coordinator, SIGKILL);
    coordinator = fleet_coordinator(&f, NULL);
    supply_give_and_await(&s);
    CHECK(!strstr(process_err(coordinator), "epoch 1:"));

    process_signal(coordinator, SIGTERM);
    fleet_await_exit(coordinator, 0);
    coordinator = fleet_coordinator(&f, NULL);
    supply_give_and_await(&s);

    WAIT_UNTIL(strstr(process_out(fleet_ask(coordinator, NULL, "status")), "running"), PATIENCE);
    CHECK_EXIT(fleet_ask(coordinator, NULL, "stop"), 0);
    fleet_await_exit(coordinator, 0);
    fleet_await_exit(steady, 0);
    fleet_await_exit(other, 0);
    finish_on_one_machine(&s);
}

static void a_frozen_coordinator_that_wakes_steps_aside(void) {
    supply s = supply_make(4);
    const fleet f = fleet_of(FOLLOWING TWO_WORKERS);
    process *old = fleet_coordinator(&f, NULL);
    process *agents[] = {fleet_agent(&f, NULL, ""), fleet_agent(&f, NULL, "")};
    supply_give_and_await(&s);
    process_signal(old, SIGSTOP);

    process *successor = fleet_coordinator(&f, NULL);
    supply_give_and_await(&s);
    fleet_await_checkpoint();
    process_signal(old, SIGCONT);
    fleet_await_exit(old, 1);
    CHECK_CONTAINS(process_err(old), "the job in state has been taken over");

    supply_give_and_await(&s);
    CHECK_EXIT(fleet_ask(successor, NULL, "stop"), 0);
    for (size_t i = 0; i < 2; i++) fleet_await_exit(agents[i], 0);
    finish_on_one_machine(&s);
}

static void a_coordinator_that_cannot_run_the_job_takes_nothing_over(void) {
    scratch_file("t.csv", "device,ts,value\na,1700000000,1\n");
    const fleet f = fleet_of("--series t=t.csv --out out.csv --follow");
    process *coordinator = fleet_coordinator(&f, NULL);
    fleet_agent(&f, NULL, "");
    fleet_await_checkpoint();

    process *misfit = fleet_start(&f, NULL, "--listen 127.0.0.1 --dedup off");
    fleet_await_exit(misfit, 1);
    CHECK_CONTAINS(process_err(misfit), "does not fit this job");
    process *twin = fleet_start(&f, NULL, scratch_printf("--listen %s", contents("address")));
    fleet_await_exit(twin, 1);
    CHECK_CONTAINS(process_err(twin), "Address already in use");
    CHECK_CONTAINS(process_err(ingest("--series t=t.csv --out out.csv --state state")), "in use");
    fleet_await_checkpoint();
    CHECK(process_running(coordinator));
}

/* The agent repeats the news in each heartbeat, and the coordinator acts on the last. */
static void a_coordinator_that_stalls_still_learns_how_a_worker_died(void) {
    scratch_file("t.csv", "device,ts,value\na,1700000000,1\n");
    const fleet f = fleet_of("--series t=t.csv --out out.csv --follow");
    const fleet lenient = fleet_with(f, "--hang-timeout", "1m");
    process *coordinator = fleet_coordinator(&lenient, NULL);
    process *agent = fleet_agent(&lenient, NULL, "");
    fleet_await_checkpoint();
    pid_t worker = 0;
    CHECK(process_children(agent, &worker, 1));
    process_signal(coordinator, SIGSTOP);
    CHECK(kill(worker, SIGKILL) == 0);
    CHECK_EXIT(RUN("sleep", "0.6"), 0);
    process_signal(coordinator, SIGCONT);
    AWAIT_LOG(coordinator, "; restarting");
    CHECK_CONTAINS(process_err(coordinator), "worker 0 died of signal 9");
}

#ifdef WITH_MONITOR
static const char *fetch(int port, const char *path) {
    return process_out(RUN("curl", "-s", "--noproxy", "*", "-w", " %{http_code}",
                           scratch_printf("http://127.0.0.1:%d/%s", port, path)));
}

static void the_monitor_shows_remote_workers(void) {
    scratch_file("t.csv", "device,ts,value\na,1700000000,1\n");
    const fleet f = fleet_of("--series t=t.csv --out out.csv --follow");
    const int port = free_port();
    const fleet watched = {f.program, scratch_printf("%s --monitor %d", f.job, port), false};
    fleet_coordinator(&watched, NULL);
    WAIT_UNTIL(strstr(fetch(port, "readyz"), " 503"), PATIENCE);
    fleet_agent(&f, NULL, "");
    WAIT_UNTIL(strstr(fetch(port, "readyz"), " 200"), PATIENCE);
    WAIT_UNTIL(strstr(fetch(port, "metrics"), "component=\"read t\"} 1\n"), PATIENCE);
}
#endif

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(rows_stay_exact_while_each_kind_of_process_is_lost),
        TEST(a_frozen_coordinator_that_wakes_steps_aside),
        TEST(a_coordinator_that_cannot_run_the_job_takes_nothing_over),
        TEST(a_coordinator_that_stalls_still_learns_how_a_worker_died),
#ifdef WITH_MONITOR
        TEST(the_monitor_shows_remote_workers),
#endif
    };
    return RUN_SUITE("scale_takeover", cases, argc, argv);
}
