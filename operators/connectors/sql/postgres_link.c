#include "postgres_link.h"

#include <stdlib.h>
#include <sys/socket.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define DEFAULT_HOST_TIMEOUT SLEET_SECONDS(5)

/* Lost connections, shutdowns, cancels, exhausted resources, deadlocks, locks, a standby that is
 * not yet promoted, and two sessions that make the same table or column. */
static const char *const passing_states[] = {"08",    "57",    "53",    "58",    "40",    "55P03",
                                             "25006", "25P03", "42P07", "42710", "42701", "23505"};

/* Bad data, constraints, checks in views and triggers, a row too large, and two rows that are one
 * to the server but not to us, as under a key that ignores case. */
static const char *const refusing_states[] = {"22",    "23",    "27",    "44",    "P0001",
                                              "P0002", "P0003", "P0004", "54000", "21000"};

/* A wrong user, password or database. While connecting, libpq has the SQLSTATE only as text. */
static const char *const login_failure_states[] = {" 28000: ", " 28P01: ", " 3D000: ", " 42501: "};

sleet_status postgres_link_check_url(const char *url, sleet_error *err) {
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    const bool parsed = options != NULL;
    PQconninfoFree(options);

    /* libpq would take the rest of such a password for the host or the port, and print it. */
    const char *authority = strstr(url, "://"), *at = strrchr(url, '@');
    const bool misread =
        authority && at > authority && authority + 3 + strcspn(authority + 3, "@/") != at;
    if (parsed && !misread) return SLEET_OK;
    return sleet_error_set(
        err, SLEET_ERR_INVALID,
        "`url` is not of the form postgresql://user:password@host:port/database"
        "?option=value; inside a part write @ as %%40, / as %%2F and %% as %%25");
}

static sleet_status fail(const postgres_link *link, sleet_status status, const char *cause) {
    const char *host = PQhost(link->connection), *port = PQport(link->connection);
    return sleet_error_set(link->err, status, "PostgreSQL at %s:%s: %.*s", host ? host : "?",
                           port ? port : "?", (int)strcspn(cause, "\n"), cause);
}

static sleet_status lost(const postgres_link *link) {
    return fail(link, SLEET_ERR_IO, PQerrorMessage(link->connection));
}

static sleet_status await_until(const postgres_link *link, const sleet_deadline *deadline,
                                sleet_readiness readiness) {
    const sleet_status status =
        sleet_deadline_wait(deadline, PQsocket(link->connection), readiness);
    return status == SLEET_OK ? status : fail(link, status, "no answer within `timeout`");
}

static sleet_status await(const postgres_link *link, sleet_readiness readiness) {
    return await_until(link, link->deadline, readiness);
}

static sleet_status connect_failure(const postgres_link *link) {
    const char *message = PQerrorMessage(link->connection);
    for (size_t i = 0; i < COUNT(login_failure_states); i++) {
        const char *state = strstr(message, login_failure_states[i]);
        if (state) return fail(link, SLEET_ERR_INVALID, state + strlen(login_failure_states[i]));
    }
    const bool bad_option = strncmp(message, "invalid ", strlen("invalid ")) == 0;
    const char *cause = strstr(message, " failed: ");
    return fail(link,
                bad_option || PQconnectionNeedsPassword(link->connection) ? SLEET_ERR_INVALID
                                                                          : SLEET_ERR_IO,
                cause ? cause + strlen(" failed: ") : message);
}

static void ignore_notice(void *state, const char *message) {
    (void)state;
    (void)message;
}

/* Connecting. libpq goes on to its next host when one refuses, but in its asynchronous calls it
 * waits for a silent one without end. So we start again without the first, until one is left. */

enum { HOSTS, ADDRESSES, PORTS, LIST_COUNT };

typedef struct host_lists {
    const char *lists[LIST_COUNT]; /* with commas; NULL leaves one to the URL */
    size_t count;
    sleet_duration timeout; /* `connect_timeout` */
    sleet_arena arena;
} host_lists;

static size_t items_in(const char *list) {
    size_t count = 1;
    for (; list && (list = strchr(list, ',')); list++) count++;
    return count;
}

/* libpq has merged the URL with the environment and the service file. */
static sleet_status read_hosts(const postgres_link *link, host_lists *out) {
    static const char *const keywords[LIST_COUNT] = {"host", "hostaddr", "port"};
    PQconninfoOption *options = PQconninfo(link->connection);
    if (!options) return SLEET_ERR_MEMORY;
    out->timeout = DEFAULT_HOST_TIMEOUT;
    for (const PQconninfoOption *option = options; option->keyword; option++) {
        for (size_t i = 0; i < LIST_COUNT; i++)
            if (strcmp(option->keyword, keywords[i]) == 0)
                out->lists[i] = sleet_arena_text(&out->arena, option->val);
        const bool is_timeout = option->val && strcmp(option->keyword, "connect_timeout") == 0;
        const long seconds = is_timeout ? strtol(option->val, NULL, 10) : 0;
        if (seconds > 0 && seconds < INT32_MAX) out->timeout = SLEET_SECONDS(seconds);
    }
    PQconninfoFree(options);
    const size_t hosts = items_in(out->lists[HOSTS]), addresses = items_in(out->lists[ADDRESSES]);
    out->count = hosts > addresses ? hosts : addresses;
    return out->arena.exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

static void drop_first_host(host_lists *hosts) {
    for (size_t i = 0; i < LIST_COUNT; i++) {
        const char *comma = hosts->lists[i] ? strchr(hosts->lists[i], ',') : NULL;
        if (comma) hosts->lists[i] = comma + 1;
    }
    /* An empty value would leave the URL's whole list in force. */
    if (hosts->lists[PORTS] && !*hosts->lists[PORTS]) hosts->lists[PORTS] = "5432";
}

static sleet_status connect_first(postgres_link *link, const char *url, host_lists *hosts) {
    const char *const names[] = {
        "fallback_application_name", "dbname", "client_encoding", "host", "hostaddr", "port", NULL};
    const char *const values[] = {
        "sleet", url, "UTF8", hosts->lists[HOSTS], hosts->lists[ADDRESSES], hosts->lists[PORTS],
        NULL};
    PQfinish(link->connection);
    link->connection = PQconnectStartParams(names, values, 1);
    if (!link->connection) return SLEET_ERR_MEMORY;
    PQsetNoticeProcessor(link->connection, ignore_notice, NULL);
    PQsetErrorVerbosity(link->connection, PQERRORS_VERBOSE);
    SLEET_TRY(read_hosts(link, hosts));

    const sleet_duration share = sleet_deadline_left(link->deadline) / (int64_t)hosts->count;
    const sleet_deadline deadline =
        sleet_deadline_after(hosts->count > 1 && hosts->timeout < share ? hosts->timeout : share,
                             link->deadline->cancel_fd);
    for (PostgresPollingStatusType step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK;
         step = PQconnectPoll(link->connection)) {
        if (step == PGRES_POLLING_FAILED || PQstatus(link->connection) == CONNECTION_BAD)
            return connect_failure(link);
        SLEET_TRY(await_until(link, &deadline,
                              step == PGRES_POLLING_READING ? SLEET_READABLE : SLEET_WRITABLE));
    }
    PQsetErrorVerbosity(link->connection, PQERRORS_TERSE);
    return PQsetnonblocking(link->connection, 1) == 0 ? SLEET_OK : lost(link);
}

sleet_status postgres_link_open(postgres_link *link, const char *url) {
    host_lists hosts = {0};
    sleet_status status;
    while ((status = connect_first(link, url, &hosts)) == SLEET_ERR_TIMEOUT && hosts.count > 1 &&
           sleet_deadline_left(link->deadline))
        drop_first_host(&hosts);
    sleet_arena_release(&hosts.arena);
    return status;
}

/* The timeouts end what the server still does for a client that gave up or vanished. */
void postgres_link_add_settings(postgres_link *link, postgres_access access) {
    const sleet_duration limit_ms =
        sleet_deadline_left(link->deadline) / SLEET_MILLIS(1) * 2 + 1000;
    sql_add(&link->sql,
            "SELECT set_config('TimeZone', 'UTC', true), set_config('DateStyle', 'ISO', true),"
            " set_config('extra_float_digits', '3', true), set_config('bytea_output', 'hex', true),"
            " set_config('client_min_messages', 'error', true), set_config('jit', 'off', true),"
            " set_config('idle_in_transaction_session_timeout', '5min', true),"
            " set_config('statement_timeout', '%d', true)%s",
            limit_ms < INT32_MAX ? (int)limit_ms : 0,
            access == POSTGRES_READ_ONLY ? ", set_config('transaction_read_only', 'on', true)"
                                         : "");
}

void postgres_link_close(postgres_link *link) {
    /* Unsent bytes must not make PQfinish wait. */
    if (PQtransactionStatus(link->connection) == PQTRANS_ACTIVE)
        shutdown(PQsocket(link->connection), SHUT_RDWR);
    PQclear(link->result);
    PQfinish(link->connection);
    sql_release(&link->sql);
}

bool postgres_link_failed_with(const postgres_link *link, const char *state) {
    const char *actual = PQresultErrorField(link->result, PG_DIAG_SQLSTATE);
    return actual && strncmp(actual, state, strlen(state)) == 0;
}

static bool failed_with_any(const postgres_link *link, const char *const *states, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (postgres_link_failed_with(link, states[i])) return true;
    return false;
}

static sleet_status judge_result(const postgres_link *link) {
    if (link->result && PQresultStatus(link->result) != PGRES_FATAL_ERROR) return SLEET_OK;
    if (!postgres_link_failed_with(link, "")) return lost(link);
    const bool passing = failed_with_any(link, passing_states, COUNT(passing_states));
    return fail(link, passing ? SLEET_ERR_IO : SLEET_ERR_INVALID,
                PQresultErrorField(link->result, PG_DIAG_MESSAGE_PRIMARY));
}

/* The server gives this as a broken constraint, though the row is sound and a partition is due. */
static bool lacks_partition(const postgres_link *link) {
    const char *function = PQresultErrorField(link->result, PG_DIAG_SOURCE_FUNCTION);
    return function && strcmp(function, "ExecFindPartition") == 0;
}

sleet_status postgres_link_blame_rows(const postgres_link *link, sleet_status status) {
    if (!failed_with_any(link, refusing_states, COUNT(refusing_states))) return status;
    const char *detail = PQresultErrorField(link->result, PG_DIAG_MESSAGE_DETAIL);
    if (lacks_partition(link))
        return sleet_error_set(link->err, SLEET_ERR_IO, "%s. %s", link->err->message,
                               detail ? detail : "");
    return sleet_error_set(link->err, SLEET_NACK, "%s",
                           PQresultErrorField(link->result, PG_DIAG_MESSAGE_PRIMARY));
}

/* In a pipeline a NULL result ends only one statement, and the last is followed by a sync. */
static bool is_last(const postgres_link *link, const PGresult *result) {
    if (result) return PQresultStatus(result) == PGRES_PIPELINE_SYNC;
    return PQpipelineStatus(link->connection) == PQ_PIPELINE_OFF;
}

/* Sends what is queued, and keeps the first error or else the last result. */
static sleet_status exchange(postgres_link *link) {
    PQclear(link->result);
    link->result = NULL;
    for (int unsent; (unsent = PQflush(link->connection));) {
        if (unsent < 0) return lost(link);
        SLEET_TRY(await(link, SLEET_WRITABLE));
    }
    for (;;) {
        while (PQisBusy(link->connection)) {
            SLEET_TRY(await(link, SLEET_READABLE));
            if (!PQconsumeInput(link->connection)) return lost(link);
        }
        PGresult *next = PQgetResult(link->connection);
        if (is_last(link, next)) {
            PQclear(next);
            return judge_result(link);
        }
        if (!next && PQstatus(link->connection) == CONNECTION_BAD) return lost(link);
        if (!next) continue;
        const bool failed = link->result && PQresultStatus(link->result) == PGRES_FATAL_ERROR;
        PQclear(failed ? next : link->result);
        if (!failed) link->result = next;
        if (PQresultStatus(link->result) == PGRES_COPY_IN) return SLEET_OK;
    }
}

sleet_status postgres_link_run(postgres_link *link, const char *sql, const char *const *parameters,
                               size_t count) {
    if (!sql) return SLEET_ERR_MEMORY;
    const int sent = parameters ? PQsendQueryParams(link->connection, sql, (int)count, NULL,
                                                    parameters, NULL, NULL, 0)
                                : PQsendQuery(link->connection, sql);
    return sent ? exchange(link) : lost(link);
}

/* All statements of a pipeline up to its sync are one transaction, and one round trip. */
sleet_status postgres_link_read(postgres_link *link, const char *sql, const char *const *parameters,
                                size_t count) {
    postgres_link_add_settings(link, POSTGRES_READ_ONLY);
    const char *settings = sql_finish(&link->sql);
    if (!settings) return SLEET_ERR_MEMORY;
    PGconn *connection = link->connection;
    const bool sent =
        PQenterPipelineMode(connection) &&
        PQsendQueryParams(connection, settings, 0, NULL, NULL, NULL, NULL, 0) &&
        PQsendQueryParams(connection, sql, (int)count, NULL, parameters, NULL, NULL, 0) &&
        PQpipelineSync(connection);
    const sleet_status status = sent ? exchange(link) : lost(link);
    if (sleet_fault_of(status) == SLEET_FAULT_PASSING) return status;
    return PQexitPipelineMode(connection) ? status : lost(link);
}

sleet_status postgres_link_copy(postgres_link *link, const char *sql, sleet_str rows) {
    SLEET_TRY(postgres_link_run(link, sql, NULL, 0));
    if (PQputCopyData(link->connection, rows.data, (int)rows.size) != 1 ||
        PQputCopyEnd(link->connection, NULL) != 1)
        return lost(link);
    return exchange(link);
}

void postgres_link_add_bytea(sql_text *text, sleet_str bytes) {
    static const char digits[] = "0123456789abcdef";
    sql_add_bytes(text, "\\\\x", 3);
    for (size_t i = 0; i < bytes.size; i++) {
        const unsigned char byte = (unsigned char)bytes.data[i];
        sql_add_bytes(text, (const char[]){digits[byte >> 4], digits[byte & 15]}, 2);
    }
}

void postgres_link_add_escaped(sql_text *text, sleet_str plain, const char *special,
                               const char *escapes) {
    size_t added = 0;
    for (size_t i = 0; i < plain.size; i++) {
        const char *match = strchr(special, plain.data[i]);
        if (!match) continue;
        sql_add_bytes(text, plain.data + added, i - added);
        if (*match)
            sql_add_bytes(text, (const char[]){'\\', escapes[match - special]}, 2);
        else
            sql_add_bytes(text, "\\000", 4);
        added = i + 1;
    }
    sql_add_bytes(text, plain.data + added, plain.size - added);
}

void postgres_link_add_element(sql_text *array, sleet_str bytes, bool is_bytea) {
    sql_add_bytes(array, "\"", 1);
    if (is_bytea)
        postgres_link_add_bytea(array, bytes);
    else
        postgres_link_add_escaped(array, bytes, "\"\\", "\"\\");
    sql_add_bytes(array, "\"", 1);
}
