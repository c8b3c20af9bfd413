#include "mock.h"

#include <pthread.h>
#include <stdlib.h>

const struct absence absences[ABSENCE_COUNT] = {
    {RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, "there is no such topic"},
    {RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, "the brokers do not allow it"},
};

static rd_kafka_t *new_handle(rd_kafka_type_t type, const char *const settings[]) {
    char cause[256];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, NULL);
    for (; *settings; settings += 2)
        CHECK_INT(rd_kafka_conf_set(conf, settings[0], settings[1], cause, sizeof cause), 0);
    rd_kafka_t *handle = rd_kafka_new(type, conf, cause, sizeof cause);
    CHECK(handle);
    return handle;
}

/* A mock takes up to a second to go, which the next test need not wait for. */
static pthread_t stoppers[64];
static size_t stopper_count;

static void *destroy(void *cluster) {
    rd_kafka_t *host = rd_kafka_mock_cluster_handle(cluster);
    rd_kafka_mock_cluster_destroy(cluster);
    rd_kafka_destroy(host);
    return NULL;
}

static void await_stoppers(void) {
    while (stopper_count) pthread_join(stoppers[--stopper_count], NULL);
}

static void stop(void *cluster) {
    if (stopper_count == sizeof stoppers / sizeof *stoppers) await_stoppers();
    if (!stopper_count) atexit(await_stoppers);
    stopper_count += pthread_create(&stoppers[stopper_count], NULL, destroy, cluster) == 0;
}

mock *mock_start(int partitions) {
    mock *kafka = scratch_alloc(sizeof *kafka);
    rd_kafka_t *host = new_handle(RD_KAFKA_PRODUCER, ARGS("client.id", "host"));
    kafka->cluster = rd_kafka_mock_cluster_new(host, 2);
    CHECK(kafka->cluster);
    test_defer(stop, kafka->cluster);
    kafka->brokers = rd_kafka_mock_cluster_bootstraps(kafka->cluster);
    kafka->url = scratch_printf("kafka://%s/t", kafka->brokers);
    CHECK_INT(rd_kafka_mock_topic_create(kafka->cluster, "t", partitions, 2), 0);
    for (int i = 0; i < partitions; i++)
        CHECK_INT(rd_kafka_mock_partition_set_leader(kafka->cluster, "t", i, 1 + i % 2), 0);
    return kafka;
}

void mock_set_down(const mock *kafka, int broker) {
    CHECK_INT(rd_kafka_mock_broker_set_down(kafka->cluster, broker), 0);
}

void mock_set_up(const mock *kafka, int broker) {
    CHECK_INT(rd_kafka_mock_broker_set_up(kafka->cluster, broker), 0);
}

/* Naming an empty file keeps kcat from the user's own configuration. */
#define KCAT(kafka, topic) \
    "kcat", "-F", scratch_file("kcat.conf", ""), "-b", (kafka)->brokers, "-t", topic

void mock_send(const mock *kafka, const char *topic, int partition, const char *lines) {
    const process_config kcat = {
        .argv = ARGS(KCAT(kafka, topic), "-P", "-Z", "-K|", "-p", scratch_printf("%d", partition)),
        .input_file = scratch_file("to-send", lines),
    };
    CHECK_EXIT(process_run(&kcat), 0);
}

void mock_send_readings(const mock *kafka, int partition, int first, int last) {
    char *lines = scratch_alloc((size_t)(last - first + 1) * 48), *end = lines;
    for (int n = first; n <= last; n++) end += sprintf(end, "{\"ts\":%d,\"value\":%d}\n", n, n);
    mock_send(kafka, "t", partition, lines);
}

void mock_overflow(const mock *kafka, int partition) {
    enum { LINES = 7, LINE_BYTES = 900000 };
    char *lines =
        memset(scratch_alloc((size_t)LINES * LINE_BYTES), 'x', (size_t)LINES * LINE_BYTES);
    for (size_t i = 1; i <= LINES; i++) lines[i * LINE_BYTES - 1] = '\n';
    mock_send(kafka, "t", partition, lines);
}

const char *mock_read(const mock *kafka, const char *topic, const char *format) {
    const process *kcat =
        RUN(KCAT(kafka, topic), "-C", "-e", "-X", "fetch.wait.max.ms=10", "-f", format);
    CHECK_EXIT(kcat, 0);
    return process_out(kcat);
}

int64_t mock_committed(const mock *kafka, const char *group, int partition) {
    rd_kafka_t *onlooker =
        new_handle(RD_KAFKA_CONSUMER, ARGS("bootstrap.servers", kafka->brokers, "group.id", group));
    rd_kafka_topic_partition_list_t *asked = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(asked, "t", partition);
    const rd_kafka_resp_err_t error = rd_kafka_committed(onlooker, asked, 60000);
    const int64_t offset = asked->elems[0].offset;
    rd_kafka_topic_partition_list_destroy(asked);
    rd_kafka_destroy(onlooker);
    CHECK_INT(error, 0);
    return offset < 0 ? -1 : offset;
}

sleet_kafka_spout_config mock_spout(const mock *kafka) {
    static const char *const names[] = {"ts", "value"};
    static const sleet_fields fields = {names, 2};
    return (sleet_kafka_spout_config){.url = kafka->url,
                                      .fields = &fields,
                                      .time = "ts",
                                      .time_unit = SLEET_UNIT_S,
                                      .lateness = SLEET_NO_TIME};
}

size_t count_lines(const char *text) {
    size_t count = 0;
    for (; *text; text++) count += *text == '\n';
    return count;
}
