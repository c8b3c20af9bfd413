/* InfluxDB, VictoriaMetrics and the mock of version 2, on loopback, each empty and the test's own.
 * Where a server is not installed, the test is skipped. */
#ifndef TESTS_INFLUX_SERVERS_H
#define TESTS_INFLUX_SERVERS_H

#include "support/process.h"

#define INFLUXDB "influxdb"
#define VICTORIA "victoria-metrics"

typedef struct influx_server {
    const char *kind, *port;
    const char *url; /* version 1 for InfluxDB, and version 2 for VictoriaMetrics */
    process *running;
} influx_server;

influx_server influx_start(const char *kind);

/* Once it has ended: starts it again on the same port with the same data. */
void influx_resume(influx_server *server);

/* A line for each point, in order of time. The column "ts" is the time in milliseconds. */
const char *influx_read(const influx_server *server, const char *measurement, const char *separator,
                        const char *const *columns);

/* See mock.py. It speaks TLS if it is given a certificate and a key. */
process *influx_start_mock(int port, const char *certificate, const char *key);

#endif
