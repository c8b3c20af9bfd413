#include "mqtt_link.h"

#include <errno.h>
#include <fcntl.h>
#include <mqtt_protocol.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sleet/thread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define CONNECT_TIMEOUT SLEET_SECONDS(10)
#define RETRY_LEAST SLEET_MILLIS(50)
#define RETRY_MOST SLEET_SECONDS(2)
enum { GOODBYE_MS = 1000, GOODBYE_READS_MOST = 4096 };

/* Credentials */

static sleet_status cannot_read(mqtt_link *link, const char *setting, const char *path) {
    return sleet_fail(link->ctx, SLEET_ERR_IO, "cannot read %s \"%s\": %s", setting, path,
                      strerror(errno));
}

static sleet_status read_password_file(mqtt_link *link, const char *path) {
    FILE *file = fopen(path, "re");
    if (!file) return cannot_read(link, "password_file", path);
    link->password = calloc(UINT16_MAX + 1, 1); /* the longest that MQTT carries */
    const bool read = link->password && fgets(link->password, UINT16_MAX + 1, file);
    fclose(file);
    if (!read) return sleet_fail(link->ctx, SLEET_ERR_IO, "\"%s\" holds no password", path);
    link->password[strcspn(link->password, "\r\n")] = '\0';
    return SLEET_OK;
}

static sleet_status read_credentials(mqtt_link *link) {
    const sleet_mqtt_broker *broker = link->broker;
    const char *variable = broker->password_env ? broker->password_env : "SLEET_MQTT_PASSWORD";
    const char *password = getenv(variable);
    if (broker->password_file) {
        SLEET_TRY(read_password_file(link, broker->password_file));
    } else if (password) {
        link->password = strdup(password);
        if (!link->password) return SLEET_ERR_MEMORY;
    } else if (broker->password_env) {
        /* The name is not shown, in case it is the password itself. */
        return sleet_fail(link->ctx, SLEET_ERR_INVALID,
                          "the environment lacks the variable that password_env names");
    }

    link->username =
        sleet_arena_text(sleet_context_arena(link->ctx),
                         broker->username ? broker->username : getenv("SLEET_MQTT_USERNAME"));
    if (link->password && !link->username)
        return sleet_fail(link->ctx, SLEET_ERR_INVALID,
                          "there is a password but no username; set username or "
                          "SLEET_MQTT_USERNAME");
    return SLEET_OK;
}

static sleet_status check_readable(mqtt_link *link, const char *setting, const char *path) {
    return !path || access(path, R_OK) == 0 ? SLEET_OK : cannot_read(link, setting, path);
}

sleet_status mqtt_link_open(mqtt_link *link, sleet_context *ctx, const sleet_mqtt_broker *broker) {
    link->ctx = ctx;
    link->broker = broker;
    SLEET_TRY(mqtt_address_parse(ctx, broker, &link->address));
    SLEET_TRY(check_readable(link, "ca_file", broker->ca_file));
    SLEET_TRY(check_readable(link, "cert_file", broker->cert_file));
    SLEET_TRY(check_readable(link, "key_file", broker->key_file));
    SLEET_TRY(read_credentials(link));
    link->library_open = mosquitto_lib_init() == MOSQ_ERR_SUCCESS;
    return link->library_open ? SLEET_OK
                              : sleet_fail(ctx, SLEET_ERR_IO, "libmosquitto cannot start");
}

void mqtt_link_close(mqtt_link *link) {
    if (link->library_open) mosquitto_lib_cleanup();
    if (link->password) explicit_bzero(link->password, strlen(link->password));
    free(link->password);
}

/* A connection in use */

/* Keeps the first reason, which is the most exact. */
static sleet_status lose(mqtt_link *link, const char *reason) {
    if (!*link->trouble.message) sleet_error_set(&link->trouble, SLEET_AGAIN, "%s", reason);
    return SLEET_AGAIN;
}

sleet_status mqtt_link_check(mqtt_link *link, int result) {
    if (result != MOSQ_ERR_SUCCESS) return lose(link, mosquitto_strerror(result));
    return mosquitto_socket(link->client) < 0 ? lose(link, "it closed the connection") : SLEET_OK;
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
static void say_goodbye(mqtt_link *link) {
    struct pollfd kept = {fcntl(mosquitto_socket(link->client), F_DUPFD_CLOEXEC, 0), POLLIN, 0};
    if (kept.fd < 0) return;
    mosquitto_disconnect(link->client);
    mosquitto_loop_write(link->client, 1);
    char unread[16384];
    for (int i = 0; i < GOODBYE_READS_MOST; i++)
        if (poll(&kept, 1, GOODBYE_MS) <= 0 || read(kept.fd, unread, sizeof unread) <= 0) break;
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
    if (unresolved) return lose(link, gai_strerror(unresolved));

    sleet_status status = SLEET_AGAIN;
    int failure = 0;
    for (const struct addrinfo *at = found; at && status == SLEET_AGAIN; at = at->ai_next)
        status = probe_one(link, at, &failure);
    freeaddrinfo(found);
    return status == SLEET_AGAIN ? lose(link, strerror(failure)) : status;
}

static void on_connect(struct mosquitto *client, void *data, int code, int flags) {
    (void)client;
    mqtt_link *link = data;
    link->answer = code;
    link->session_present = flags & 1;
}

/* The cause of a TLS failure is told nowhere else. */
static void on_log(struct mosquitto *client, void *data, int level, const char *text) {
    (void)client;
    mqtt_link *link = data;
    if (level != MOSQ_LOG_ERR) return;
    lose(link, text);
    if (strstr(text, "certificate") || strstr(text, "key file") || strstr(text, "unknown ca"))
        link->certificate_refused = true;
}

/* Without this, OpenSSL would ask on the terminal for an encrypted key's pass phrase. */
static int no_pass_phrase(char *phrase, int size, int writing, void *client) {
    (void)size, (void)writing, (void)client;
    *phrase = '\0';
    return 0;
}

static int set_tls(const mqtt_link *link) {
    const sleet_mqtt_broker *broker = link->broker;
    if (!broker->ca_file) mosquitto_int_option(link->client, MOSQ_OPT_TLS_USE_OS_CERTS, 1);

    /* It insists on a file or a folder of authorities, even beside the system's. */
    return mosquitto_tls_set(link->client, broker->ca_file,
                             broker->ca_file ? NULL : "/etc/ssl/certs", broker->cert_file,
                             broker->key_file, no_pass_phrase);
}

static sleet_status new_client(mqtt_link *link, sleet_error *err) {
    struct mosquitto *client = mosquitto_new(link->client_id, link->session_expiry_s == 0, link);
    link->client = client;
    if (!client)
        return sleet_error_set(err, SLEET_ERR_IO, "cannot make an MQTT client: %s",
                               strerror(errno));
    mosquitto_threaded_set(client, true);
    mosquitto_int_option(client, MOSQ_OPT_TCP_NODELAY, 1);
    mosquitto_int_option(client, MOSQ_OPT_RECEIVE_MAXIMUM, link->max_unacked);
    mosquitto_int_option(client, MOSQ_OPT_SEND_MAXIMUM, link->max_unacked);
    mosquitto_int_option(client, MOSQ_OPT_PROTOCOL_VERSION,
                         link->broker->version == SLEET_MQTT_5 ? MQTT_PROTOCOL_V5
                                                               : MQTT_PROTOCOL_V311);
    mosquitto_connect_with_flags_callback_set(client, on_connect);
    mosquitto_log_callback_set(client, on_log);
    link->role->attach(client);

    int result = mosquitto_username_pw_set(client, link->username, link->password);
    if (result == MOSQ_ERR_SUCCESS && link->address.tls) result = set_tls(link);
    if (result == MOSQ_ERR_SUCCESS) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_INVALID, "cannot use the credentials: %s",
                           mosquitto_strerror(result));
}

static sleet_status send_connect(mqtt_link *link) {
    mosquitto_property *properties = NULL;
    int result = MOSQ_ERR_SUCCESS;
    if (link->broker->version == SLEET_MQTT_5 && link->session_expiry_s)
        result = mosquitto_property_add_int32(&properties, MQTT_PROP_SESSION_EXPIRY_INTERVAL,
                                              link->session_expiry_s);
    if (result == MOSQ_ERR_SUCCESS)
        result = mosquitto_connect_bind_v5(link->client, link->address.host, link->address.port,
                                           link->address.keepalive_s, NULL, properties);
    const sleet_status status = mqtt_link_check(link, result);
    mosquitto_property_free_all(&properties);
    return status;
}

/* Nothing is written once the answer is in: messages may have come along with it. */
static sleet_status await_answer(mqtt_link *link) {
    while (link->answer < 0) {
        SLEET_TRY(mqtt_link_check(link, mosquitto_loop_write(link->client, 1)));
        struct pollfd watch = mqtt_link_watch(link);
        const sleet_status waited = link->role->wait(link, &watch, CONNECT_TIMEOUT);
        if (waited != SLEET_OK)
            return waited == SLEET_END ? waited : lose(link, "it does not answer");
        const int result = mosquitto_loop_read(link->client, 1);
        if (link->answer > 0) break;
        SLEET_TRY(mqtt_link_check(link, result));
        if (link->answer < 0 && watch.revents & (POLLERR | POLLHUP))
            return lose(link, "it closed the connection");
    }
    if (link->answer == 0) return SLEET_OK;
    return lose(link, link->answer >= MQTT_RC_UNSPECIFIED ? mosquitto_reason_string(link->answer)
                                                          : mosquitto_connack_string(link->answer));
}

/* Whether to try again would be to repeat a mistake in the settings. */
static bool is_refused_for_good(const mqtt_link *link) {
    switch (link->answer) {
    case CONNACK_REFUSED_PROTOCOL_VERSION:
    case CONNACK_REFUSED_IDENTIFIER_REJECTED:
    case CONNACK_REFUSED_BAD_USERNAME_PASSWORD:
    case CONNACK_REFUSED_NOT_AUTHORIZED:
    case MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION:
    case MQTT_RC_CLIENTID_NOT_VALID:
    case MQTT_RC_BAD_USERNAME_OR_PASSWORD:
    case MQTT_RC_NOT_AUTHORIZED:
    case MQTT_RC_BANNED: return true;
    default: return link->certificate_refused;
    }
}

static sleet_status connect_and_serve(mqtt_link *link, sleet_error *err) {
    SLEET_TRY(probe(link));
    SLEET_TRY(new_client(link, err));
    sleet_status status = send_connect(link);
    if (status == SLEET_OK) status = await_answer(link);
    if (status == SLEET_AGAIN && !link->ever_accepted && is_refused_for_good(link))
        return sleet_error_set(err, SLEET_ERR_IO, "cannot connect to the broker %s: %s",
                               link->address.name, link->trouble.message);
    SLEET_TRY(status);

    link->ever_accepted = true;
    mosquitto_log_callback_set(link->client, NULL); /* or it formats a line for each packet */
    status = link->role->serve(link, err);
    if (status == SLEET_END) say_goodbye(link);
    return status;
}

sleet_status mqtt_link_run(mqtt_link *link, sleet_error *err) {
    sleet_error told = {""};
    sleet_duration delay = RETRY_LEAST;
    for (;;) {
        link->answer = -1;
        link->certificate_refused = false;
        *link->trouble.message = '\0';
        const sleet_deadline lasted = sleet_deadline_after(RETRY_MOST, -1);
        const sleet_status status = connect_and_serve(link, err);
        mosquitto_destroy(link->client); /* drops the acknowledgements that were held back */
        link->client = NULL;
        const bool was_up = atomic_exchange(&link->up, false);
        if (status != SLEET_AGAIN) return status;

        if (was_up || strcmp(told.message, link->trouble.message) != 0)
            sleet_log(link->ctx, SLEET_LOG_WARNING, "waiting for the broker %s: %s",
                      link->address.name, link->trouble.message);
        sleet_trouble_set(link->ctx, "waiting for the broker %s: %s", link->address.name,
                          link->trouble.message);
        told = link->trouble;
        sleet_wake(link->ctx);

        /* Not after a short connection, such as two clients with one id give each other. */
        if (was_up && !sleet_deadline_left(&lasted)) delay = RETRY_LEAST;
        if (link->role->wait(link, &(struct pollfd){.fd = -1}, delay) == SLEET_END)
            return SLEET_END;
        delay = 2 * delay < RETRY_MOST ? 2 * delay : RETRY_MOST;
    }
}
