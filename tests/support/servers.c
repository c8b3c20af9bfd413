#include "support/servers.h"

#include "support/check.h"
#include "support/files.h"
#include <glob.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define START_TIMEOUT SLEET_SECONDS(60)

/* PostgreSQL refuses to run as root, so root runs it as nobody. */
static const char *const *unprivileged(const char *const *argv) {
    if (geteuid() != 0) return argv;
    const struct passwd *nobody = getpwnam("nobody");
    CHECK(nobody);
    const char *const before[] = {"setpriv", scratch_printf("--reuid=%u", nobody->pw_uid),
                                  scratch_printf("--regid=%u", nobody->pw_gid), "--clear-groups",
                                  "--pdeathsig=keep"};
    size_t count = 0;
    while (argv[count]) count++;
    const char **all = scratch_alloc(sizeof before + (count + 1) * sizeof *all);
    memcpy(all, before, sizeof before);
    memcpy(all + sizeof before / sizeof *before, argv, (count + 1) * sizeof *all);
    return all;
}

static const char *run_unprivileged(const char *const *argv) {
    const process *done = process_run(&(process_config){.argv = unprivileged(argv), .folder = "/"});
    CHECK_EXIT(done, 0);
    return process_out(done);
}

/* Not under the scratch folder, which nobody may not enter. */
static const char *new_folder(void) {
    const char *line = run_unprivileged(ARGS("mktemp", "-d", "/tmp/sleet-server-XXXXXX"));
    return scratch_printf("%.*s", (int)strcspn(line, "\n"), line);
}

static void remove_folder(void *path) {
    remove_tree(path);
}

static const char *postgres_program(const char *name) {
    glob_t found;
    if (glob("/usr/lib/postgresql/*/bin/postgres", 0, NULL, &found) != 0)
        skip_test("PostgreSQL is not installed");
    const char *newest = found.gl_pathv[found.gl_pathc - 1];
    const char *path =
        scratch_printf("%.*s/%s", (int)(strrchr(newest, '/') - newest), newest, name);
    globfree(&found);
    return path;
}

/* initdb is slow, so a suite runs it once and each test gets a copy. */
static char *first_cluster;

static void remove_first_cluster(void) {
    remove_tree(first_cluster);
    free(first_cluster);
}

static void copy_cluster(const char *folder) {
    const char *initdb = postgres_program("initdb");
    if (!first_cluster) {
        first_cluster = strdup(new_folder());
        CHECK(first_cluster && atexit(remove_first_cluster) == 0);
        const char *script =
            "echo \"$3\" > \"$2/password\" && \"$1\" -D \"$2/data\" -U sleet -E UTF8 --no-locale"
            " --no-sync --wal-segsize=1 -A password --pwfile=\"$2/password\"";
        run_unprivileged(ARGS("sh", "-c", script, "sh", initdb, first_cluster, SERVER_PASSWORD));
    }
    run_unprivileged(ARGS("cp", "-a", scratch_printf("%s/data", first_cluster), folder));
}

static process *run_client(const test_server *server, const char *commands) {
    return process_run(&(process_config){
        .argv = server->is_redis
                    ? ARGS("redis-cli", "-h", "127.0.0.1", "-p", scratch_printf("%d", server->port))
                    : ARGS(postgres_program("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", server->url),
        .env = ARGS("REDISCLI_AUTH=" SERVER_PASSWORD, "PGCLIENTENCODING=UTF8", "PGTZ=UTC"),
        .input_file = scratch_file(".server-commands", commands)});
}

const char *server_ask(const test_server *server, const char *commands) {
    const process *client = run_client(server, commands);
    CHECK_EXIT(client, 0);
    return process_out(client);
}

static bool is_ready(test_server *server) {
    if (!process_running(server->running)) CHECK_EXIT(server->running, -1);
    return server->is_redis ? strstr(process_out(server->running), "Ready to accept connections")
                            : strstr(process_err(server->running), "ready to accept connections");
}

static void launch(test_server *server) {
    const char *port = scratch_printf("%d", server->port);
    const process_config config = {
        .argv = unprivileged(server->is_redis
                                 ? ARGS("redis-server", "--bind", "127.0.0.1", "--port", port,
                                        "--save", "3600 1", "--requirepass", SERVER_PASSWORD)
                                 : ARGS(postgres_program("postgres"), "-D", "data", "-h",
                                        "127.0.0.1", "-p", port, "-k", "", "-F")),
        .folder = server->folder,
        .stop_signal = server->is_redis ? SIGKILL : SIGQUIT};
    server->running = process_start(&config);
    WAIT_UNTIL(is_ready(server), START_TIMEOUT);
}

static void prepare(test_server *server, bool is_redis) {
    *server = (test_server){.port = free_port(), .folder = new_folder(), .is_redis = is_redis};
    test_defer(remove_folder, (void *)server->folder);
    server->url = scratch_printf(is_redis ? "redis://:%s@127.0.0.1:%d"
                                          : "postgresql://sleet:%s@127.0.0.1:%d/postgres",
                                 SERVER_PASSWORD, server->port);
}

void server_start_postgres(test_server *server) {
    prepare(server, false);
    copy_cluster(server->folder);
    launch(server);
}

void server_start_redis(test_server *server) {
    if (RUN("redis-server", "--version")->status != 0) skip_test("Redis is not installed");
    prepare(server, true);
    launch(server);
}

void server_start_pgbouncer(test_server *pooler, const test_server *postgres) {
    static const char program[] = "/usr/sbin/pgbouncer";
    if (access(program, X_OK) != 0) skip_test("PgBouncer is not installed");
    prepare(pooler, false);
    const char *settings = scratch_printf(
        "[databases]\npostgres = host=127.0.0.1 port=%d user=sleet password=" SERVER_PASSWORD "\n"
        "[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n",
        postgres->port, pooler->port);
    const char *script = "echo \"$1\" > pgbouncer.ini && exec \"$0\" pgbouncer.ini";
    pooler->running = process_start(
        &(process_config){.argv = unprivileged(ARGS("sh", "-c", script, program, settings)),
                          .folder = pooler->folder});
    WAIT_UNTIL(strstr(process_err(pooler->running), "process up"), START_TIMEOUT);
}

void server_stop(test_server *server) {
    process_signal(server->running, SIGINT);
    process_wait(server->running, START_TIMEOUT);
}

void server_restart(test_server *server) {
    server_stop(server);
    launch(server);
}

/* Each of PostgreSQL's processes has a group of its own. */
static void signal_all(process *running, int signal_number) {
    if (!process_running(running)) return;
    process_signal(running, signal_number);
    pid_t children[256];
    const size_t count = process_children(running, children, sizeof children / sizeof *children);
    for (size_t i = 0; i < count; i++) kill(children[i], signal_number);
}

static void thaw(void *running) {
    signal_all(running, SIGCONT);
}

void server_freeze(test_server *server) {
    test_defer(thaw, server->running);
    signal_all(server->running, SIGSTOP);
}

void server_thaw(test_server *server) {
    thaw(server->running);
}
