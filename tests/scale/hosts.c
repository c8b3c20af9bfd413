#include "hosts.h"

#include "support/check.h"
#include "support/files.h"
#include <string.h>

void host_run(const host *h, const char *command) {
    CHECK_EXIT(RUN("nsenter", h->entrance, "sh", "-ec", command), 0);
}

const host *host_new(void) {
    process *keeper =
        START("unshare", "--net", "sh", "-ec", "ip link set lo up; echo up; exec sleep infinity");
    WAIT_UNTIL(strstr(process_out(keeper), "up") || !process_running(keeper), SLEET_MINUTES(1));
    if (!process_running(keeper)) skip_test("network namespaces need root and iproute2");
    host *h = scratch_alloc(sizeof *h);
    *h = (host){scratch_printf("--net=/proc/%d/ns/net", keeper->pid), keeper->pid, "127.0.0.1"};
    return h;
}

void hosts_make_star(host *hosts, size_t count) {
    hosts[0] = *host_new();
    hosts[0].address = "10.77.0.1";
    host_run(&hosts[0], "ip address add 10.77.0.1 dev lo; echo 1 > /proc/sys/net/ipv4/ip_forward");
    for (size_t i = 1; i < count; i++) {
        hosts[i] = *host_new();
        hosts[i].address = scratch_printf("10.77.%zu.2", i);
        host_run(&hosts[0], scratch_printf("n=%zu; ip link add link$n type veth peer eth0 netns %d;"
                                           "ip address add 10.77.$n.1/24 dev link$n;"
                                           "ip link set link$n up",
                                           i, hosts[i].pid));
        host_run(&hosts[i],
                 scratch_printf("n=%zu; ip address add 10.77.$n.2/24 dev eth0;"
                                "ip link set eth0 up; ip route add default via 10.77.$n.1",
                                i));
    }
}
