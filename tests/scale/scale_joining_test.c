/* Who may join a coordinator, and what those are told who may not. */
#include "fleet.h"

#include "runtime/transport/cluster_key.h"
#include "runtime/transport/sockets.h"
#include <sys/stat.h>
#include <zmq.h>

#define JOB "--series t=t.csv --out out.csv --summary summary.json"
#define READINGS "device,ts,value\na,1700000000,1\nb,1700000001,2\n"

/* The msgpack array [99]. */
static const char future_version[] = {(char)0x91, 99};

static fleet small_fleet(const char *more) {
    scratch_file("t.csv", READINGS);
    return fleet_of(scratch_printf(JOB " %s", more));
}

static void check_refused(process *child, const char *why) {
    fleet_await_exit(child, 2);
    CHECK_CONTAINS(process_err(child), why);
}

static void on_loopback_workers_need_no_key_and_may_come_first(void) {
    fleet f = small_fleet("");
    f.job = JOB " --state state --workers 2";
    process *agents[] = {fleet_agent(&f, NULL, ""), fleet_agent(&f, NULL, "")};
    AWAIT_LOG(agents[0], "waiting for the coordinator: address cannot be read");
    fleet_await_exit(fleet_coordinator(&f, NULL), 0);
    for (size_t i = 0; i < 2; i++) fleet_await_exit(agents[i], 0);
    CHECK_INT(summary("rows"), 2);

    process *latecomer = fleet_agent(&f, NULL, "");
    fleet_await_exit(latecomer, 0);
    CHECK_CONTAINS(process_err(latecomer), "the job in state has finished");
}

static void wrong_calls_are_refused_before_anything_starts(void) {
    static const struct {
        const char *flags, *why;
    } calls[] = {
        {"--state state --listen 192.0.2.1:7400", "beyond loopback, so it needs --cluster-key"},
        {"--state state --listen 192.0.2.1 --worker-of @address", "it needs --cluster-key"},
        {"--state state --listen 0.0.0.0:7400 --cluster-key job.key", "names no host"},
        {"--state state --listen 127.0.0.1:65536", "is not an address"},
        {"--state state --listen 7400 --cluster-key job.key", "is not an address"},
        {"--state state --listen 127.0.1:7400", "is not an address"},
        {"--state state --worker-of tcp://127.0.0.1:7400", "is not an address"},
        {"--state state --worker-of 127.0.0.1:7400,127.0.0.1:7401", "is not an address"},
        {"--state state --worker-of @", "the name is empty"},
        {"--state state --worker-of 127.0.0.1", "lacks a port"},
        {"--state state --worker-of @address --monitor 0", "--monitor is for the coordinator"},
        {"--listen 127.0.0.1", "--listen needs --state"},
        {"--cluster-key job.key", "--cluster-key needs --listen or --worker-of"},
        {"--state state --listen 127.0.0.1 --cluster-key t.csv", "no key that `sleet keygen` made"},
        {"--state state --listen 127.0.0.1 --cluster-key none", "cannot read the key none"},
        {"--state state --listen 127.0.0.1 --cluster-key pipe", "pipe is not a regular file"},
    };
    fleet f = small_fleet("");
    f.job = JOB;
    CHECK(mkfifo(scratch_path("pipe"), 0600) == 0);
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        check_refused(fleet_start(&f, NULL, calls[i].flags), calls[i].why);
    CHECK(!file_size("state") && !file_size("out.csv"));
}

static void a_key_is_private_and_is_never_replaced(void) {
    const fleet f = small_fleet("");
    const char *path = scratch_path("job.key"), *key = contents("job.key");
    struct stat about;
    CHECK(stat(path, &about) == 0);
    CHECK_INT(about.st_mode & ALLPERMS, 0600);
    check_refused(RUN(SLEET, "keygen", path), "File exists");
    CHECK_TEXT(contents("job.key"), key);
    const fleet keygen = {.program = SLEET, .job = "keygen"};
    check_refused(fleet_start(&keygen, NULL, "--force"), "unexpected argument \"--force\"");

    CHECK(chmod(path, 0644) == 0);
    check_refused(fleet_agent(&f, NULL, ""), "every user can read the key");
}

static void a_key_and_an_address_may_be_saved_with_a_byte_order_mark_and_crlf(void) {
    const fleet f = small_fleet("");
    process *coordinator = fleet_coordinator(&f, NULL);
    CHECK_EXIT(RUN("sed", "-i", "1s/^/\xEF\xBB\xBF/; s/$/\r/", scratch_path("job.key"),
                   scratch_path("address")),
               0);
    fleet_await_exit(fleet_agent(&f, NULL, ""), 0);
    fleet_await_exit(coordinator, 0);
}

static void a_worker_that_differs_is_refused_and_the_job_goes_on(void) {
    const fleet f = small_fleet("");
    CHECK_EXIT(RUN(SLEET, "keygen", scratch_path("other.key")), 0);
    process *coordinator = fleet_coordinator(&f, NULL);
    check_refused(fleet_agent(&f, NULL, "--tolerance 1s"), "it has another topology");
    check_refused(fleet_agent(&f, NULL, "--workers 3"), "--workers 3, and the coordinator 1");
    const fleet stranger = fleet_with(f, "--cluster-key", "other.key");
    check_refused(fleet_agent(&stranger, NULL, ""), "refuses this worker's key");
    const fleet keyless = {.program = f.program, .job = JOB " --state state"};
    check_refused(fleet_agent(&keyless, NULL, ""), "refuses this worker's key");
    /* A copy has the same id, but not the coordinator's lock. */
    CHECK_EXIT(RUN("cp", "-r", scratch_path("state"), scratch_path("copy")), 0);
    const fleet copied = fleet_with(f, "--state", "copy");
    check_refused(fleet_agent(&copied, NULL, ""), "is not the coordinator's folder");
    CHECK_CONTAINS(process_err(coordinator), "refused a worker on ");
    CHECK_CONTAINS(process_out(fleet_ask(coordinator, NULL, "status")),
                   "waiting for 1 of its 1 workers");

    fleet_await_exit(fleet_agent(&f, NULL, ""), 0);
    fleet_await_exit(coordinator, 0);
    CHECK_INT(summary("rows"), 2);
    CHECK_INT(summary("restarts"), 0);
}

/* A peer of the test's own making */

typedef struct peer {
    sockets sockets;
    cluster_key key;
    void *socket;
} peer;

static void close_peer(void *what) {
    peer *p = what;
    zmq_close(p->socket);
    sockets_close(&p->sockets);
}

static peer *open_peer(int type) {
    peer *p = scratch_alloc(sizeof *p);
    CHECK_OK(cluster_key_read(scratch_path("job.key"), &p->key, &test_error));
    CHECK_OK(sockets_open(&p->sockets, &p->key, &test_error));
    p->socket = sockets_new(&p->sockets, type);
    test_defer(close_peer, p);
    socket_set(p->socket, ZMQ_RCVTIMEO, PATIENCE / SLEET_MILLIS(1));
    return p;
}

static void both_ends_name_another_wire_version(void) {
    const fleet f = small_fleet("");
    process *coordinator = fleet_coordinator(&f, NULL);
    const peer *caller = open_peer(ZMQ_DEALER);
    CHECK_OK(sockets_connect(&caller->sockets, caller->socket,
                             scratch_printf(TCP_SCHEME "%s", contents("address")), &test_error));
    CHECK(zmq_send(caller->socket, "no msgpack", 10, 0) > 0);
    CHECK(zmq_send(caller->socket, future_version, sizeof future_version, 0) > 0);
    AWAIT_LOG(coordinator, "it speaks wire version 99");

    const peer *newer = open_peer(ZMQ_DEALER);
    char bound[ENDPOINT_TEXT_MAX];
    CHECK_OK(sockets_bind(&newer->sockets, newer->socket, TCP_SCHEME "127.0.0.1:0", bound,
                          &(int){0}, &test_error));
    scratch_file("address", bound + strlen(TCP_SCHEME));
    process *agent = fleet_agent(&f, NULL, "");
    CHECK(zmq_recv(newer->socket, bound, sizeof bound, 0) > 0);
    CHECK(zmq_send(newer->socket, future_version, sizeof future_version, 0) > 0);
    check_refused(agent, "speaks wire version 99");
}

/* Returns how the handshake ends for a client that knows the server's public key. */
static int handshake(const char *endpoint, const char *key_name) {
    peer *client = open_peer(ZMQ_PAIR);
    cluster_key own;
    CHECK_OK(cluster_key_read(scratch_path(key_name), &own, &test_error));
    void *push = sockets_new(&client->sockets, ZMQ_PUSH);
    zmq_setsockopt(push, ZMQ_CURVE_SERVERKEY, client->key.public_key, KEY_BYTES);
    zmq_setsockopt(push, ZMQ_CURVE_PUBLICKEY, own.public_key, KEY_BYTES);
    zmq_setsockopt(push, ZMQ_CURVE_SECRETKEY, own.secret_key, KEY_BYTES);
    zmq_socket_monitor(push, "inproc://handshake",
                       ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH);
    zmq_connect(client->socket, "inproc://handshake");
    zmq_connect(push, endpoint);
    uint16_t event = 0;
    zmq_recv(client->socket, &event, sizeof event, 0);
    zmq_socket_monitor(push, NULL, 0);
    zmq_close(push);
    return event;
}

static void a_workers_port_wants_the_secret_key_and_not_just_the_public_one(void) {
    const fleet f = small_fleet("--follow");
    CHECK_EXIT(RUN(SLEET, "keygen", scratch_path("other.key")), 0);
    const char *address = scratch_printf("127.0.0.1:%d", free_port());
    fleet_coordinator(&f, NULL);
    fleet_start(&f, NULL, scratch_printf("--listen %s --worker-of @address", address));
    fleet_await_checkpoint();
    const char *endpoint = scratch_printf(TCP_SCHEME "%s", address);
    CHECK_INT(handshake(endpoint, "other.key"), ZMQ_EVENT_HANDSHAKE_FAILED_AUTH);
    CHECK_INT(handshake(endpoint, "job.key"), ZMQ_EVENT_HANDSHAKE_SUCCEEDED);
}

static void an_operators_error_ends_every_process_with_its_message(void) {
    const fleet f = fleet_with(small_fleet(""), "--out", "/dev/full");
    process *coordinator = fleet_coordinator(&f, NULL), *agent = fleet_agent(&f, NULL, "");
    fleet_await_exit(coordinator, 1);
    fleet_await_exit(agent, 1);
    CHECK_CONTAINS(process_err(coordinator), "the disk is full");
    CHECK_CONTAINS(process_err(agent), "the disk is full");
}

static void a_coordinator_without_workers_can_be_stopped(void) {
    const fleet f = small_fleet("--workers 2");
    process *coordinator = fleet_coordinator(&f, NULL), *agent = fleet_agent(&f, NULL, "");
    WAIT_UNTIL(strstr(process_out(fleet_ask(coordinator, NULL, "status")), "waiting for 1 of"),
               PATIENCE);
    CHECK_EXIT(fleet_ask(coordinator, NULL, "stop"), 0);
    fleet_await_exit(coordinator, 0);
    fleet_await_exit(agent, 0);
    CHECK(!file_size("summary.json"));
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(on_loopback_workers_need_no_key_and_may_come_first),
        TEST(wrong_calls_are_refused_before_anything_starts),
        TEST(a_key_is_private_and_is_never_replaced),
        TEST(a_key_and_an_address_may_be_saved_with_a_byte_order_mark_and_crlf),
        TEST(a_worker_that_differs_is_refused_and_the_job_goes_on),
        TEST(both_ends_name_another_wire_version),
        TEST(a_workers_port_wants_the_secret_key_and_not_just_the_public_one),
        TEST(an_operators_error_ends_every_process_with_its_message),
        TEST(a_coordinator_without_workers_can_be_stopped),
    };
    return RUN_SUITE("scale_joining", cases, argc, argv);
}
