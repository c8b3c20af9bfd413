#include "mqtt_link.h"

#include <errno.h>
#include <fcntl.h>
#include <mqtt_protocol.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#define CONNECT_TIMEOUT SLEET_SECONDS(10)
#define PROBATION SLEET_SECONDS(2)
enum { DISCONNECT_MS = 1000, DISCONNECT_READS_MAX = 4096, SHORT_CONNECTIONS_TOLERATED = 1 };
enum { NOT_ANSWERED = -1 };

sleet_status mqtt_link_open(mqtt_link *link, sleet_context *ctx, const sleet_mqtt_broker *broker) {
    link->ctx = ctx;
    link->broker = broker;
    link->version = broker->version;
    link->probation = sleet_deadline_after(0, -1);
    SLEET_TRY(mqtt_address_parse(ctx, broker, &link->address));
    link->name = sleet_arena_printf(sleet_context_arena(ctx), "the broker %s", link->address.name);
    if (!link->name) return SLEET_ERR_MEMORY;
    if (!link->id_seed && getrandom(&link->id_seed, sizeof link->id_seed, 0) < 0)
        return sleet_fail(ctx, SLEET_ERR_IO, "cannot draw a client id: %s", strerror(errno));
    SLEET_TRY(mqtt_credentials_read(&link->credentials, ctx, broker, link->id_seed));
    link->library_open = mosquitto_lib_init() == MOSQ_ERR_SUCCESS;
    return link->library_open ? SLEET_OK
                              : sleet_fail(ctx, SLEET_ERR_IO, "libmosquitto cannot start");
}

void mqtt_link_close(mqtt_link *link) {
    if (link->library_open) mosquitto_lib_cleanup();
    mqtt_credentials_release(&link->credentials);
}

/* A connection in use */

sleet_status mqtt_link_lose(mqtt_link *link, const char *cause) {
    if (!*link->trouble.message) sleet_error_set(&link->trouble, SLEET_AGAIN, "%s", cause);
    return SLEET_AGAIN;
}

void mqtt_link_note_busy(mqtt_link *link, const char *cause) {
    sleet_outage_note(&link->outage, link->ctx, link->name, cause);
    link->probation = sleet_deadline_after(PROBATION, -1);
}

bool mqtt_link_note_working(mqtt_link *link) {
    if (link->outage.failures && sleet_deadline_left(&link->probation)) return false;
    sleet_outage_end(&link->outage, link->ctx, link->name);
    if (link->up) return false;
    link->up = true;
    sleet_wake(link->ctx);
    return true;
}

sleet_duration mqtt_link_poll_timeout(const mqtt_link *link) {
    const sleet_duration for_pings = SLEET_SECONDS(link->terms.keepalive_s) / 8;
    return link->outage.failures && for_pings > PROBATION / 4 ? PROBATION / 4 : for_pings;
}

sleet_status mqtt_link_check(mqtt_link *link, int result) {
    if (result != MOSQ_ERR_SUCCESS) return mqtt_link_lose(link, mosquitto_strerror(result));
    return mosquitto_socket(link->client) < 0 ? mqtt_link_lose(link, "it closed the connection")
                                              : SLEET_OK;
}

struct pollfd mqtt_link_watch(const mqtt_link *link) {
    return (struct pollfd){
        .fd = mosquitto_socket(link->client),
        .events = mosquitto_want_write(link->client) ? POLLIN | POLLOUT : POLLIN,
    };
}

/* libmosquitto writes each packet by itself. The cork joins them into few TCP segments. */
sleet_status mqtt_link_write(mqtt_link *link) {
    if (!mosquitto_want_write(link->client)) return SLEET_OK;
    const int fd = mosquitto_socket(link->client);
    setsockopt(fd, IPPROTO_TCP, TCP_CORK, &(int){1}, sizeof(int));
    SLEET_TRY(mqtt_link_check(link, mosquitto_loop_write(link->client, 1)));
    setsockopt(fd, IPPROTO_TCP, TCP_CORK, &(int){0}, sizeof(int));
    return SLEET_OK;
}

/* Closing a socket that has unread bytes resets it, and the broker may then miss the last
 * acknowledgements. So a duplicate stays open until the broker has closed its end. */
static void disconnect_gracefully(mqtt_link *link) {
    struct pollfd kept = {fcntl(mosquitto_socket(link->client), F_DUPFD_CLOEXEC, 0), POLLIN, 0};
    if (kept.fd < 0) return;
    mosquitto_disconnect(link->client);
    mosquitto_loop_write(link->client, 1);
    char unread[16384];
    for (int i = 0; i < DISCONNECT_READS_MAX; i++)
        if (poll(&kept, 1, DISCONNECT_MS) <= 0 || read(kept.fd, unread, sizeof unread) <= 0) break;
    close(kept.fd);
}

/* Connecting */

static sleet_status probe_one(mqtt_link *link, const struct addrinfo *at, int *failure) {
    const int fd = socket(at->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    *failure = fd < 0 || connect(fd, at->ai_addr, at->ai_addrlen) != 0 ? errno : 0;
    sleet_status waited = SLEET_OK;
    if (*failure == EINPROGRESS) {
        *failure = ETIMEDOUT;
        waited = link->role->wait(link, &(struct pollfd){fd, POLLOUT, 0}, CONNECT_TIMEOUT);
        if (waited == SLEET_OK)
            getsockopt(fd, SOL_SOCKET, SO_ERROR, failure, &(socklen_t){sizeof *failure});
    }
    if (fd >= 0) close(fd);
    if (waited == SLEET_END) return SLEET_END;
    return *failure ? SLEET_AGAIN : SLEET_OK;
}

/* libmosquitto can send MQTT 5 properties only with a connect that blocks, for minutes if the host
 * is silent. This first connection can be given up, so that the job can always be stopped. */
static sleet_status probe(mqtt_link *link) {
    char port[8];
    snprintf(port, sizeof port, "%d", link->address.port);
    struct addrinfo *found;
    const int unresolved = getaddrinfo(link->address.host, port,
                                       &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (unresolved) return mqtt_link_lose(link, gai_strerror(unresolved));

    sleet_status status = SLEET_AGAIN;
    int failure = 0;
    for (const struct addrinfo *at = found; at && status == SLEET_AGAIN; at = at->ai_next)
        status = probe_one(link, at, &failure);
    freeaddrinfo(found);
    return status == SLEET_AGAIN ? mqtt_link_lose(link, strerror(failure)) : status;
}

static void on_connect(struct mosquitto *client, void *data, int code, int flags,
                       const mosquitto_property *properties) {
    (void)client;
    mqtt_link *link = data;
    link->connack_code = code;
    link->session_present = flags & 1;
    link->terms = mqtt_terms_asked(link->session_expiry_s, (uint16_t)link->address.keepalive_s);
    mqtt_terms_amend(&link->terms, properties);
}

/* The code is either that of the broker's DISCONNECT, or one of libmosquitto's own errors, which
 * are all smaller and which the call in progress returns too. */
static void on_disconnect(struct mosquitto *client, void *data, int code) {
    (void)client;
    mqtt_link *link = data;
    if (code < MQTT_RC_UNSPECIFIED) return;
    link->disconnect_code = code;
    mqtt_link_lose(link, mqtt_reason_text(code));
}

/* The cause of a TLS failure is told nowhere else. */
static void on_log(struct mosquitto *client, void *data, int level, const char *text) {
    (void)client;
    mqtt_link *link = data;
    if (level != MOSQ_LOG_ERR) return;
    mqtt_link_lose(link, text);
    if (strstr(text, "certificate") || strstr(text, "key file") || strstr(text, "unknown ca"))
        link->certificate_refused = true;
}

static sleet_status new_client(mqtt_link *link, sleet_error *err) {
    struct mosquitto *client =
        mosquitto_new(link->credentials.client_id, link->session_expiry_s == 0, link);
    link->client = client;
    if (!client)
        return sleet_error_set(err, SLEET_ERR_IO, "cannot make an MQTT client: %s",
                               strerror(errno));
    mosquitto_threaded_set(client, true);
    mosquitto_int_option(client, MOSQ_OPT_TCP_NODELAY, 1);
    mosquitto_int_option(client, MOSQ_OPT_RECEIVE_MAXIMUM, link->max_unacked);
    mosquitto_int_option(client, MOSQ_OPT_SEND_MAXIMUM, link->max_unacked);
    mosquitto_int_option(client, MOSQ_OPT_PROTOCOL_VERSION,
                         link->version == SLEET_MQTT_5 ? MQTT_PROTOCOL_V5 : MQTT_PROTOCOL_V311);
    mosquitto_connect_v5_callback_set(client, on_connect);
    mosquitto_disconnect_callback_set(client, on_disconnect);
    mosquitto_log_callback_set(client, on_log);
    link->role->attach(client);
    return mqtt_credentials_apply(&link->credentials, link->broker, link->address.tls, client, err);
}

static sleet_status send_connect(mqtt_link *link) {
    mosquitto_property *properties = NULL;
    int result = MOSQ_ERR_SUCCESS;
    if (link->version == SLEET_MQTT_5 && link->session_expiry_s)
        result = mosquitto_property_add_int32(&properties, MQTT_PROP_SESSION_EXPIRY_INTERVAL,
                                              link->session_expiry_s);
    if (result == MOSQ_ERR_SUCCESS)
        result = mosquitto_connect_bind_v5(link->client, link->address.host, link->address.port,
                                           link->address.keepalive_s, NULL, properties);
    const sleet_status status = mqtt_link_check(link, result);
    mosquitto_property_free_all(&properties);
    return status;
}

/* Some brokers hang up on a version that they do not know. So does a proxy whose broker is away,
 * and in 3.1.1 a sink would not hear of refused messages, so only the user may draw that
 * conclusion. */
static sleet_status lose_unanswered(mqtt_link *link) {
    return mqtt_link_lose(
        link, link->version == SLEET_MQTT_5
                  ? "it hangs up without an answer; if it lacks MQTT 5, set version 3.1.1"
                  : "it hangs up without an answer");
}

/* Nothing is written once the answer is in: messages may have come along with it. */
static sleet_status await_connack(mqtt_link *link) {
    while (link->connack_code == NOT_ANSWERED) {
        SLEET_TRY(mqtt_link_check(link, mosquitto_loop_write(link->client, 1)));
        struct pollfd watch = mqtt_link_watch(link);
        const sleet_status waited = link->role->wait(link, &watch, CONNECT_TIMEOUT);
        if (waited != SLEET_OK)
            return waited == SLEET_END ? waited : mqtt_link_lose(link, "it does not answer");
        const int result = mosquitto_loop_read(link->client, 1);
        if (link->connack_code > 0)
            return mqtt_link_lose(link, mqtt_reason_text(link->connack_code));
        if (link->connack_code == NOT_ANSWERED &&
            (result == MOSQ_ERR_CONN_LOST || watch.revents & (POLLERR | POLLHUP)))
            return lose_unanswered(link);
        SLEET_TRY(mqtt_link_check(link, result));
    }
    return SLEET_OK;
}

/* Once a login has been accepted it is right, so a later refusal is transient. */
static bool is_set_up_wrongly(const mqtt_link *link) {
    return !link->ever_accepted && (link->certificate_refused ||
                                    mqtt_connect_fault(link->connack_code) == SLEET_FAULT_SETUP);
}

/* Connections that keep ending at once, as those of two clients with one id do, are one outage: it
 * is over only when one of them has lasted. */
static sleet_status serve(mqtt_link *link, sleet_error *err) {
    const sleet_deadline lasted = sleet_deadline_after(PROBATION, -1);
    if (link->short_connections > SHORT_CONNECTIONS_TOLERATED) link->probation = lasted;
    link->ever_accepted = true;
    mosquitto_log_callback_set(link->client, NULL); /* or it formats a line for each packet */

    const sleet_status status = link->role->serve(link, err);
    if (status == SLEET_END) disconnect_gracefully(link);
    const bool was_short = status == SLEET_AGAIN && link->up && sleet_deadline_left(&lasted);
    if (was_short)
        link->short_connections++;
    else if (link->up)
        link->short_connections = 0;
    return status;
}

/* SLEET_OK to connect again at once, and SLEET_AGAIN to do so after a pause. */
static sleet_status connect_and_serve(mqtt_link *link, sleet_error *err) {
    SLEET_TRY(probe(link));
    SLEET_TRY(new_client(link, err));
    sleet_status status = send_connect(link);
    if (status == SLEET_OK) status = await_connack(link);
    if (status == SLEET_OK) return serve(link, err);

    if (link->version == SLEET_MQTT_5 && mqtt_refuses_version(link->connack_code)) {
        sleet_log(link->ctx, SLEET_LOG_INFO, "%s refuses MQTT 5; using 3.1.1", link->name);
        link->version = SLEET_MQTT_3_1_1;
        return SLEET_OK;
    }
    if (status == SLEET_AGAIN && is_set_up_wrongly(link))
        return sleet_error_set(err, SLEET_ERR_IO, "cannot connect to %s: %s", link->name,
                               link->trouble.message);
    return status;
}

sleet_status mqtt_link_run(mqtt_link *link, sleet_error *err) {
    for (;;) {
        link->connack_code = NOT_ANSWERED;
        link->disconnect_code = 0;
        link->certificate_refused = false;
        *link->trouble.message = '\0';
        const sleet_status status = connect_and_serve(link, err);
        mosquitto_destroy(link->client); /* drops the acknowledgements that were held back */
        link->client = NULL;
        if (status == SLEET_OK) continue;
        link->up = false;
        if (status != SLEET_AGAIN) return status;

        const sleet_duration pause =
            sleet_outage_note(&link->outage, link->ctx, link->name, link->trouble.message);
        sleet_wake(link->ctx);
        if (link->role->wait(link, &(struct pollfd){.fd = -1}, pause) == SLEET_END)
            return SLEET_END;
    }
}
