#include "token.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* The messages name neither the file nor the variable, in case that is the token itself. */

static sleet_status keep(const char *text, influx_token *out, sleet_error *err) {
    const size_t size = strlen(text);
    if (size >= sizeof out->text)
        return sleet_error_set(err, SLEET_ERR_INVALID, "the token is longer than %zu bytes",
                               sizeof out->text - 1);
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)text[i] < ' ')
            return sleet_error_set(err, SLEET_ERR_INVALID, "the token holds a control character");
    memcpy(out->text, text, size + 1);
    return SLEET_OK;
}

static sleet_status read_first_line(const char *path, influx_token *out, sleet_error *err) {
    FILE *file = fopen(path, "re");
    if (!file)
        return sleet_error_set(err, SLEET_ERR_INVALID, "cannot read the token's file: %s",
                               strerror(errno));
    char line[sizeof out->text + 1];
    if (!fgets(line, sizeof line, file)) *line = '\0';
    fclose(file);
    line[strcspn(line, "\r\n")] = '\0';
    const sleet_status status =
        *line ? keep(line, out, err)
              : sleet_error_set(err, SLEET_ERR_INVALID, "the token's file has no first line");
    explicit_bzero(line, sizeof line);
    return status;
}

sleet_status influx_token_read(const sleet_influx_sink_config *config, influx_token *out,
                               sleet_error *err) {
    if (config->token_file) return read_first_line(config->token_file, out, err);
    const char *value = getenv(config->token_env ? config->token_env : "SLEET_INFLUX_TOKEN");
    if (!value && config->token_env)
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "the environment lacks the variable that token_env names");
    return keep(value ? value : "", out, err);
}

bool influx_token_is_login(const influx_token *token) {
    return strchr(token->text, ':');
}

void influx_token_hide(const influx_token *token, char *text) {
    const char *colon = strchr(token->text, ':');
    const char *secret = colon ? colon + 1 : token->text;
    const size_t size = strlen(secret);
    for (char *at = text; size && (at = strstr(at, secret)); at += size) memset(at, '*', size);
}
