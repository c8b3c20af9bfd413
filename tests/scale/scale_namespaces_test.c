/* The reference workload across network namespaces. The coordinator's host routes between the
 * workers' hosts. */
#include "fleet.h"
#include "supply.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { HOST_COUNT = 3 };

/* Stops the job that follows its files, and runs it to its end on the same hosts. */
static void finish(supply *s, const host *hosts, const process *coordinator) {
    CHECK_EXIT(fleet_ask(coordinator, &hosts[0], "stop"), 0);
    supply_finish(s);
    const fleet f = fleet_of(SUPPLIED_JOB " --workers 2");
    process *last = fleet_coordinator(&f, &hosts[0]);
    process *agents[] = {fleet_agent(&f, &hosts[1], ""), fleet_agent(&f, &hosts[2], "")};
    fleet_await_exit(last, 0);
    for (size_t i = 0; i < 2; i++) fleet_await_exit(agents[i], 0);
    supply_check_exact(s);
}

static void links_are_cut_and_healed(void) {
    host hosts[HOST_COUNT];
    hosts_make_star(hosts, HOST_COUNT);
    supply s = supply_make(6);
    const fleet f = fleet_of(FOLLOWING SUPPLIED_JOB " --workers 2");
    process *coordinator = fleet_coordinator(&f, &hosts[0]);
    process *cut = fleet_agent(&f, &hosts[1], "");
    fleet_agent(&f, &hosts[2], "");
    supply_give_and_await(&s);

    host_run(&hosts[0], "ip link set link1 down");
    supply_give(&s);
    AWAIT_LOG(cut, "is silent");
    AWAIT_LOG(coordinator, "left, or was cut off");
    host_run(&hosts[0], "ip link set link1 up");
    supply_give_and_await(&s);

    /* Now both reach the coordinator, but not each other. */
    host_run(&hosts[0], "echo 0 > /proc/sys/net/ipv4/ip_forward");
    supply_give(&s);
    AWAIT_LOG(coordinator, "cannot reach worker");
    host_run(&hosts[0], "echo 1 > /proc/sys/net/ipv4/ip_forward");
    supply_give_and_await(&s);
    finish(&s, hosts, coordinator);
}

static bool has_closed_an_output(pid_t worker) {
    const char *script =
        scratch_printf("ls -l /proc/%d/fd | grep -c 'out.csv\\|rejects.jsonl'", worker);
    return strcmp(process_out(RUN("sh", "-c", script)), "2\n") != 0;
}

/* With one worker, the stale one needs nobody to go on reading. Its sinks then find that their
 * files have lost their names, as in a rotation, and must not take over the new ones. */
static void a_frozen_worker_comes_back_and_gets_no_file_back(void) {
    host hosts[HOST_COUNT];
    hosts_make_star(hosts, HOST_COUNT);
    supply s = supply_make(5);
    const fleet f = fleet_of(FOLLOWING SUPPLIED_JOB);
    process *coordinator = fleet_coordinator(&f, &hosts[0]), *old = fleet_agent(&f, &hosts[1], "");
    supply_give_and_await(&s);
    fleet_await_checkpoint();
    const pid_t stale = fleet_freeze(old);
    const int rows = file_hold("out.csv"), rejects = file_hold("rejects.jsonl");
    const off_t rows_size = lseek(rows, 0, SEEK_END), rejects_size = lseek(rejects, 0, SEEK_END);

    process *successor = fleet_agent(&f, &hosts[2], "");
    supply_give_and_await(&s);
    CHECK(kill(stale, SIGCONT) == 0);
    WAIT_UNTIL(has_closed_an_output(stale), PATIENCE);
    CHECK_INT(lseek(rows, 0, SEEK_END), rows_size);
    CHECK_INT(lseek(rejects, 0, SEEK_END), rejects_size);
    supply_give_and_await(&s);

    /* Its agent wakes too, ends it, and is a spare until it is needed. */
    process_signal(old, SIGCONT);
    WAIT_UNTIL(!pid_alive(stale), PATIENCE);
    process_signal(successor, SIGKILL);
    supply_give_and_await(&s);
    finish(&s, hosts, coordinator);
}

static void a_wrong_key_or_none_is_refused(void) {
    host hosts[2];
    hosts_make_star(hosts, 2);
    scratch_file("t.csv", "device,ts,value\na,1700000000,1\n");
    const fleet f = fleet_of("--series t=t.csv --out out.csv");
    CHECK_EXIT(RUN(SLEET, "keygen", scratch_path("other.key")), 0);
    process *coordinator = fleet_coordinator(&f, &hosts[0]);

    const fleet other = fleet_with(f, "--cluster-key", "other.key");
    process *stranger = fleet_agent(&other, &hosts[1], "");
    fleet_await_exit(stranger, 2);
    CHECK_CONTAINS(process_err(stranger), "refuses this worker's key");
    const fleet keyless = {.program = f.program,
                           .job = "--series t=t.csv --out out.csv --state state"};
    process *unlocked = fleet_start(&keyless, &hosts[1], "--worker-of @address");
    fleet_await_exit(unlocked, 2);
    CHECK_CONTAINS(process_err(unlocked), "is beyond loopback, so this worker needs --listen");
    CHECK(!file_size("out.csv"));

    fleet_await_exit(fleet_agent(&f, &hosts[1], ""), 0);
    fleet_await_exit(coordinator, 0);
}

/* As a firewall would that has only the coordinator's own port open. */
static void a_port_that_is_blocked_is_named(void) {
    host hosts[2];
    hosts_make_star(hosts, 2);
    scratch_file("t.csv", "device,ts,value\na,1700000000,1\n");
    const fleet f = fleet_with(fleet_of("--series t=t.csv --out out.csv"), "--hang-timeout", "1s");
    if (RUN("ip", "rule", "list")->status != 0) skip_test("the kernel has no routing rules");
    host_run(&hosts[0], "ip rule add ipproto tcp dport 7401 blackhole");
    host_run(&hosts[1], "ip rule add ipproto tcp dport 7402-65534 blackhole");
    process *coordinator = fleet_start(&f, &hosts[0], "--listen 10.77.0.1:7400");
    process *agent =
        fleet_start(&f, &hosts[1], "--listen 10.77.1.2:7401 --worker-of 10.77.0.1:7400");

    AWAIT_LOG(coordinator,
              "worker 0 has not reached the coordinator's second port, tcp://10.77.0.1:");
    host_run(&hosts[1], "ip rule delete ipproto tcp dport 7402-65534 blackhole");
    AWAIT_LOG(coordinator, "the coordinator cannot reach worker 0 at tcp://10.77.1.2:7401");
    host_run(&hosts[0], "ip rule delete ipproto tcp dport 7401 blackhole");
    fleet_await_exit(coordinator, 0);
    fleet_await_exit(agent, 0);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(links_are_cut_and_healed),
        TEST(a_frozen_worker_comes_back_and_gets_no_file_back),
        TEST(a_wrong_key_or_none_is_refused),
        TEST(a_port_that_is_blocked_is_named),
    };
    return RUN_SUITE("scale_namespaces", cases, argc, argv);
}
