#include "influx_servers.h"

#include "support/check.h"
#include "support/files.h"
#include <string.h>

#define PATIENCE SLEET_MINUTES(2)

static const char servers[] = SOURCE_DIR "/tests/operators/connectors/influx/servers.py";
static const char mock[] = SOURCE_DIR "/tests/operators/connectors/influx/mock.py";

influx_server influx_start(const char *kind) {
    const bool is_influxdb = strcmp(kind, INFLUXDB) == 0;
    if (RUN("sh", "-c", "command -v \"$0\"", is_influxdb ? "influxd" : VICTORIA)->status != 0)
        skip_test(scratch_printf("%s is not installed", kind));
    influx_server server = {.kind = kind, .port = scratch_printf("%d", free_port())};
    server.url = scratch_printf("influx://127.0.0.1:%s/plant%s", server.port,
                                is_influxdb ? "" : "?org=acme");
    influx_resume(&server);
    return server;
}

void influx_resume(influx_server *server) {
    server->running =
        START(servers, "serve", server->kind, server->port, scratch_path(server->kind));
    process *waiting = START(servers, "await", server->kind, server->port);
    WAIT_UNTIL(!process_running(waiting) || !process_running(server->running), PATIENCE);
    if (!process_running(server->running)) CHECK_EXIT(server->running, -1);
    CHECK_EXIT(waiting, 0);
}

const char *influx_read(const influx_server *server, const char *measurement, const char *separator,
                        const char *const *columns) {
    enum { FIXED = 6, WORDS_MAX = 20 };
    const char *words[WORDS_MAX + 1] = {servers,      "read",      server->kind,
                                        server->port, measurement, separator};
    for (size_t i = 0; columns[i] && FIXED + i < WORDS_MAX; i++) words[FIXED + i] = columns[i];
    const process *reader = process_run(&(process_config){.argv = words});
    CHECK_EXIT(reader, 0);
    return process_out(reader);
}

process *influx_start_mock(int port, const char *certificate, const char *key) {
    process *running = START(mock, scratch_printf("%d", port), certificate, key);
    WAIT_UNTIL(strstr(process_out(running), "ready\n") || !process_running(running), PATIENCE);
    if (!process_running(running)) CHECK_EXIT(running, -1);
    return running;
}
