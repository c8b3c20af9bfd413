/* librdkafka's mock cluster, on loopback and inside the test's own process, which no test kills. It
 * has two brokers and the topic "t", and goes when the test ends. */
#ifndef TESTS_KAFKA_MOCK_H
#define TESTS_KAFKA_MOCK_H

#include "operators/connectors/rig.h"

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <sleet/kafka.h>

enum { ALL_BROKERS = -1 };
enum { PRODUCE_REQUEST = 0, FETCH_REQUEST = 1, COMMIT_REQUEST = 8 };

typedef struct mock {
    rd_kafka_mock_cluster_t *cluster;
    const char *brokers;
    const char *url; /* of "t" */
} mock;

/* The ways in which a topic may not be there yet, and what the log says of each. */
enum { ABSENCE_COUNT = 2 };
extern const struct absence {
    rd_kafka_resp_err_t error;
    const char *cause;
} absences[ABSENCE_COUNT];

/* Broker 1 leads the even partitions, and broker 2 the odd ones. */
mock *mock_start(int partitions);

void mock_set_down(const mock *kafka, int broker);
void mock_set_up(const mock *kafka, int broker);

/* Has kcat send each line as a message, with KEY|PAYLOAD for one with a key. An empty key or
 * payload is null. With a partition of -1 the key decides. */
void mock_send(const mock *kafka, const char *topic, int partition, const char *lines);

/* Sends to "t" a reading {"ts": n, "value": n} for each n from `first` to `last`. */
void mock_send_readings(const mock *kafka, int partition, int first, int last);

/* Sends to "t" more than the mock retains, so that all earlier messages are deleted. */
void mock_overflow(const mock *kafka, int partition);

/* What kcat prints for the whole topic, with its -f format. */
const char *mock_read(const mock *kafka, const char *topic, const char *format);

/* The group's offset in a partition of "t", or -1. */
int64_t mock_committed(const mock *kafka, const char *group, int partition);

/* A spout's config for mock_send_readings. */
sleet_kafka_spout_config mock_spout(const mock *kafka);

size_t count_lines(const char *text);

#endif
