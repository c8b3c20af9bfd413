#include "mqtt_credentials.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static sleet_status cannot_read(sleet_context *ctx, const char *setting, const char *path) {
    return sleet_fail(ctx, SLEET_ERR_IO, "cannot read %s \"%s\": %s", setting, path,
                      strerror(errno));
}

static sleet_status read_password_file(mqtt_credentials *self, sleet_context *ctx,
                                       const char *path) {
    FILE *file = fopen(path, "re");
    if (!file) return cannot_read(ctx, "password_file", path);
    self->password = calloc(UINT16_MAX + 1, 1); /* the longest that MQTT carries */
    const bool read = self->password && fgets(self->password, UINT16_MAX + 1, file);
    fclose(file);
    if (!read) return sleet_fail(ctx, SLEET_ERR_IO, "\"%s\" holds no password", path);
    self->password[strcspn(self->password, "\r\n")] = '\0';
    return SLEET_OK;
}

static sleet_status read_login(mqtt_credentials *self, sleet_context *ctx,
                               const sleet_mqtt_broker *broker) {
    const char *variable = broker->password_env ? broker->password_env : "SLEET_MQTT_PASSWORD";
    const char *password = getenv(variable);
    if (broker->password_file) {
        SLEET_TRY(read_password_file(self, ctx, broker->password_file));
    } else if (password) {
        self->password = strdup(password);
        if (!self->password) return SLEET_ERR_MEMORY;
    } else if (broker->password_env) {
        /* The name is not shown, in case it is the password itself. */
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "the environment lacks the variable that password_env names");
    }

    self->username =
        sleet_arena_text(sleet_context_arena(ctx),
                         broker->username ? broker->username : getenv("SLEET_MQTT_USERNAME"));
    if (self->password && !self->username)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "there is a password but no username; set username or "
                          "SLEET_MQTT_USERNAME");
    return SLEET_OK;
}

static sleet_status check_readable(sleet_context *ctx, const char *setting, const char *path) {
    return !path || access(path, R_OK) == 0 ? SLEET_OK : cannot_read(ctx, setting, path);
}

sleet_status mqtt_credentials_read(mqtt_credentials *self, sleet_context *ctx,
                                   const sleet_mqtt_broker *broker, uint64_t id_seed) {
    SLEET_TRY(check_readable(ctx, "ca_file", broker->ca_file));
    SLEET_TRY(check_readable(ctx, "cert_file", broker->cert_file));
    SLEET_TRY(check_readable(ctx, "key_file", broker->key_file));
    SLEET_TRY(read_login(self, ctx, broker));

    /* A broker need only take ids of 1 to 23 letters and digits. */
    self->client_id = broker->client_id ? broker->client_id
                                        : sleet_arena_printf(sleet_context_arena(ctx),
                                                             "sleet%016" PRIx64, id_seed);
    return self->client_id ? SLEET_OK : SLEET_ERR_MEMORY;
}

void mqtt_credentials_release(mqtt_credentials *self) {
    if (self->password) explicit_bzero(self->password, strlen(self->password));
    free(self->password);
}

/* Without this, OpenSSL would ask on the terminal for an encrypted key's pass phrase. */
static int no_pass_phrase(char *phrase, int size, int writing, void *client) {
    (void)size, (void)writing, (void)client;
    *phrase = '\0';
    return 0;
}

static int set_tls(const sleet_mqtt_broker *broker, struct mosquitto *client) {
    if (!broker->ca_file) mosquitto_int_option(client, MOSQ_OPT_TLS_USE_OS_CERTS, 1);

    /* It insists on a file or a folder of authorities, even beside the system's. */
    return mosquitto_tls_set(client, broker->ca_file, broker->ca_file ? NULL : "/etc/ssl/certs",
                             broker->cert_file, broker->key_file, no_pass_phrase);
}

sleet_status mqtt_credentials_apply(const mqtt_credentials *self, const sleet_mqtt_broker *broker,
                                    bool tls, struct mosquitto *client, sleet_error *err) {
    int result = mosquitto_username_pw_set(client, self->username, self->password);
    if (result == MOSQ_ERR_SUCCESS && tls) result = set_tls(broker, client);
    if (result == MOSQ_ERR_SUCCESS) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_INVALID, "cannot use the credentials: %s",
                           mosquitto_strerror(result));
}
