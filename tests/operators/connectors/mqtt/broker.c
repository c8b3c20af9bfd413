#include "broker.h"

#include "support/check.h"
#include "support/files.h"

#include <signal.h>
#include <sleet/buffer.h>

#define PATIENCE SLEET_SECONDS(60)

static test_broker choose_port(void) {
    const int port = free_port();
    return (test_broker){.port = port, .url = scratch_printf("mqtt://127.0.0.1:%d", port)};
}

static void await_listening(const test_broker *broker) {
    WAIT_UNTIL(port_listens(broker->port) || !process_running(broker->server), PATIENCE);
    if (!process_running(broker->server)) CHECK_EXIT(broker->server, -1);
}

test_broker broker_prepare(const char *settings) {
    test_broker broker = choose_port();

    /* Started by root, it would become a user who cannot enter the scratch folder. */
    broker.config_path = scratch_file(
        scratch_printf("mosquitto-%d.conf", broker.port),
        scratch_printf("user root\npersistence true\npersistence_location %s/\n"
                       "persistence_file %d.db\nmax_queued_messages 0\nset_tcp_nodelay true\n"
                       "log_type error\nlog_type warning\nlog_type notice\nlog_type subscribe\n"
                       "listener %d 127.0.0.1\n%s\n",
                       scratch_path(""), broker.port, broker.port,
                       settings ? settings : "allow_anonymous true"));
    return broker;
}

void broker_start(test_broker *broker) {
    broker->server = START(MOSQUITTO, "-c", broker->config_path);
    await_listening(broker);
}

test_broker broker_start_nats(void) {
    test_broker broker = choose_port();
    broker.config_path =
        scratch_file("nats.conf", scratch_printf("server_name: test\nlisten: \"127.0.0.1:-1\"\n"
                                                 "jetstream { store_dir: \"%s\" }\n"
                                                 "mqtt { listen: \"127.0.0.1:%d\" }\n",
                                                 scratch_path("nats"), broker.port));
    broker.server = START(NATS_SERVER, "-c", broker.config_path);
    await_listening(&broker);
    return broker;
}

test_broker broker_start_scripted(const char *script) {
    test_broker broker = choose_port();
    char *json = memcpy(scratch_alloc(strlen(script) + 1), script, strlen(script) + 1);
    for (char *quote; (quote = strchr(json, '\''));) *quote = '"';
    const char *program = SOURCE_DIR "/tests/operators/connectors/mqtt/scripted_broker.py";
    broker.server = START("/usr/bin/python3", program, scratch_printf("%d", broker.port), json);
    await_listening(&broker);
    return broker;
}

void broker_stop(test_broker *broker) {
    process_signal(broker->server, SIGTERM);
    process_wait(broker->server, PATIENCE);
    CHECK_EXIT(broker->server, 0);
}

process *broker_start_publishing(const test_broker *broker, const char *topic, const char *lines) {
    static int files_made;
    return process_start(&(process_config){
        .argv = ARGS("mosquitto_pub", "-h", "127.0.0.1", "-p", scratch_printf("%d", broker->port),
                     "--nodelay", "-q", "1", "-t", topic, "-l"),
        .input_file = scratch_file(scratch_printf("messages-%d", files_made++), lines),
    });
}

void broker_publish(const test_broker *broker, const char *topic, const char *lines) {
    process *publisher = broker_start_publishing(broker, topic, lines);
    process_wait(publisher, PATIENCE);
    CHECK_EXIT(publisher, 0);
}

const char *numbered_readings(int first, int count) {
    sleet_buffer lines = {0};
    for (int n = first; n < first + count; n++)
        CHECK_OK(sleet_buffer_printf(&lines, "{\"ts\":%d,\"value\":%d}\n", n, n));
    const char *text = scratch_printf("%s", lines.data);
    sleet_buffer_release(&lines);
    return text;
}

void make_certificate(const char *name) {
    CHECK_EXIT(RUN("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                   "ec_paramgen_curve:prime256v1", "-nodes", "-days", "2", "-subj",
                   scratch_printf("/CN=%s", name), "-addext", "subjectAltName=IP:127.0.0.1",
                   "-keyout", scratch_path(scratch_printf("%s.key", name)), "-out",
                   scratch_path(scratch_printf("%s.crt", name))),
               0);
}
