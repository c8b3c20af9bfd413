#include "client.h"

#include "answer.h"
#include "token.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>

/* Longer than a message by the length of a token, so that no token is cut before it is hidden. */
enum { BODY_BYTES_MAX = sizeof(sleet_error) + sizeof(influx_token) };

struct influx_client {
    CURLM *multi; /* unlike curl_easy_perform, it can wait for a deadline's cancel_fd too */
    CURL *request;
    struct curl_slist *headers;
    influx_token token;
    char cause[CURL_ERROR_SIZE];
    char body[BODY_BYTES_MAX + 1]; /* the start of the last answer */
    size_t body_size;
};

static size_t take_body(const char *data, size_t size, size_t count, void *client) {
    influx_client *self = client;
    for (size_t i = 0; i < size * count && self->body_size < BODY_BYTES_MAX; i++)
        self->body[self->body_size++] = (char)((unsigned char)data[i] < ' ' ? ' ' : data[i]);
    return size * count;
}

/* Setting up */

static bool add_header(influx_client *self, const char *header) {
    struct curl_slist *longer = curl_slist_append(self->headers, header);
    if (longer) self->headers = longer;
    return longer;
}

#define SET(self, option, value) (curl_easy_setopt((self)->request, option, value) == CURLE_OK)

static bool set_token(influx_client *self) {
    if (!*self->token.text) return true;
    if (influx_token_is_login(&self->token)) return SET(self, CURLOPT_USERPWD, self->token.text);
    char header[sizeof "Authorization: Token " + sizeof self->token.text];
    snprintf(header, sizeof header, "Authorization: Token %s", self->token.text);
    const bool added = add_header(self, header);
    explicit_bzero(header, sizeof header);
    return added;
}

/* The empty proxy keeps libcurl from taking one from the environment, and it follows no redirect
 * unless told to. So the points and the token go only where the URL says. The empty Expect saves a
 * round trip for each large batch. */
static bool set_options(influx_client *self, const char *url, const char *ca_file) {
    return add_header(self, "Content-Type: text/plain; charset=utf-8") &&
           add_header(self, "Expect:") && set_token(self) &&
           SET(self, CURLOPT_HTTPHEADER, self->headers) && SET(self, CURLOPT_URL, url) &&
           SET(self, CURLOPT_PROXY, "") && SET(self, CURLOPT_USERAGENT, "sleet") &&
           SET(self, CURLOPT_NOSIGNAL, 1L) && SET(self, CURLOPT_ERRORBUFFER, self->cause) &&
           SET(self, CURLOPT_WRITEFUNCTION, take_body) && SET(self, CURLOPT_WRITEDATA, self) &&
           (!ca_file ||
            (SET(self, CURLOPT_CAINFO, ca_file) && SET(self, CURLOPT_CAPATH, (char *)NULL)));
}

sleet_status influx_client_new(const sleet_influx_sink_config *config, const char *write_url,
                               influx_client **out, sleet_error *err) {
    influx_client *self = calloc(1, sizeof *self);
    if (!self) return SLEET_ERR_MEMORY;
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        free(self);
        return sleet_error_set(err, SLEET_ERR_INVALID, "libcurl does not start");
    }
    self->multi = curl_multi_init();
    self->request = curl_easy_init();
    sleet_status status = self->multi && self->request
                              ? influx_token_read(config, &self->token, err)
                              : SLEET_ERR_MEMORY;
    if (status == SLEET_OK && !set_options(self, write_url, config->ca_file))
        status = sleet_error_set(err, SLEET_ERR_INVALID, "libcurl refuses its settings");
    if (status == SLEET_OK)
        *out = self;
    else
        influx_client_free(self);
    return status;
}

void influx_client_free(influx_client *client) {
    if (!client) return;
    curl_easy_cleanup(client->request);
    curl_multi_cleanup(client->multi);
    curl_slist_free_all(client->headers);
    curl_global_cleanup();
    explicit_bzero(&client->token, sizeof client->token);
    free(client);
}

/* Posting */

static CURLcode run_transfer(influx_client *self, const sleet_deadline *deadline) {
    struct curl_waitfd cancel = {.fd = deadline->cancel_fd, .events = CURL_WAIT_POLLIN};
    for (;;) {
        int running, queued;
        if (curl_multi_perform(self->multi, &running) != CURLM_OK) return CURLE_FAILED_INIT;
        const CURLMsg *done = curl_multi_info_read(self->multi, &queued);
        if (done) return done->data.result;

        const sleet_duration left = sleet_deadline_left(deadline);
        if (!left) return CURLE_OPERATION_TIMEDOUT;
        const int wait_ms = left < SLEET_SECONDS(1) ? (int)(left / SLEET_MILLIS(1)) + 1 : 1000;
        if (curl_multi_poll(self->multi, &cancel, 1, wait_ms, NULL) != CURLM_OK)
            return CURLE_FAILED_INIT;
    }
}

static CURLcode transfer(influx_client *self, sleet_str lines, const sleet_deadline *deadline) {
    if (!SET(self, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)lines.size) ||
        !SET(self, CURLOPT_POSTFIELDS, lines.data) ||
        curl_multi_add_handle(self->multi, self->request) != CURLM_OK)
        return CURLE_FAILED_INIT;
    const CURLcode code = run_transfer(self, deadline);
    curl_multi_remove_handle(self->multi, self->request);
    return code;
}

/* Any code that is not listed, such as that for an untrusted certificate, is a fault of the
 * set-up. */
static sleet_status status_of_transfer(CURLcode code) {
    switch (code) {
    case CURLE_OPERATION_TIMEDOUT: return SLEET_ERR_TIMEOUT;
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM: return SLEET_ERR_IO;
    case CURLE_OUT_OF_MEMORY: return SLEET_ERR_MEMORY;
    default: return SLEET_ERR_INVALID;
    }
}

sleet_status influx_client_post(influx_client *client, sleet_str lines,
                                const sleet_deadline *deadline, sleet_error *err) {
    client->body_size = 0;
    *client->cause = '\0';
    const CURLcode code = transfer(client, lines, deadline);
    if (code != CURLE_OK)
        return sleet_error_set(err, status_of_transfer(code), "%s",
                               *client->cause ? client->cause : curl_easy_strerror(code));

    long http_status = 0;
    curl_easy_getinfo(client->request, CURLINFO_RESPONSE_CODE, &http_status);
    client->body[client->body_size] = '\0';
    const sleet_status status = influx_answer_status(http_status, client->body);
    if (status == SLEET_OK) return SLEET_OK;

    influx_token_hide(&client->token, client->body);
    while (client->body_size && client->body[client->body_size - 1] == ' ') client->body_size--;
    return sleet_error_set(err, status, "HTTP %ld%s%s%.*s", http_status,
                           influx_answer_hint(http_status), client->body_size ? ": " : "",
                           (int)client->body_size, client->body);
}
