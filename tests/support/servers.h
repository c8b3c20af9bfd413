/* PostgreSQL, PgBouncer and Redis on loopback, each empty and the test's own. They and their files
 * go when the test ends. Where a server is not installed, the test is skipped. */
#ifndef TESTS_SERVERS_H
#define TESTS_SERVERS_H

#include "support/process.h"

#define SERVER_PASSWORD "hunter2-secret"

typedef struct test_server {
    const char *url; /* with the password in it */
    int port;
    const char *folder;
    bool is_redis;
    process *running;
} test_server;

/* Each returns once the server answers. */
void server_start_postgres(test_server *server);
void server_start_redis(test_server *server);

/* PgBouncer in transaction mode, whose clients take turns at one session of `postgres`. */
void server_start_pgbouncer(test_server *pooler, const test_server *postgres);

/* Stops it cleanly, which drops its clients. */
void server_stop(test_server *server);

/* Stops it if it runs, and starts it on the same port with the same data. */
void server_restart(test_server *server);

/* While it is frozen, its connections stay open and nothing is answered. */
void server_freeze(test_server *server);
void server_thaw(test_server *server);

/* Runs SQL, or Redis commands on a line each, and returns what psql or redis-cli prints: a line
 * for each row, with | between its values. An error in SQL fails the test. */
const char *server_ask(const test_server *server, const char *commands);

#endif
