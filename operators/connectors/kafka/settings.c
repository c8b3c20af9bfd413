#include "settings.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define NAME_CHARACTERS LOWER_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._-"

enum { TOPIC_BYTES_MAX = 249, FILE_BYTES_MAX = 1 << 20 };

static bool consists_of(const char *text, const char *characters) {
    return *text && !text[strspn(text, characters)];
}

/* The URL */

static sleet_status refuse_url(sleet_context *ctx, const char *fault) {
    return sleet_fail(ctx, SLEET_ERR_INVALID, "the url %s; write kafka://host[:port][,...]/topic",
                      fault);
}

static bool is_broker(const char *text, const char *end) {
    const bool bracketed = *text == '['; /* an IPv6 address */
    const size_t size =
        bracketed ? strspn(++text, "0123456789abcdefABCDEF:.") : strspn(text, NAME_CHARACTERS);
    text += size;
    if (!size || (bracketed && *text++ != ']')) return false;
    if (text == end) return true;
    if (*text++ != ':' || text + strspn(text, "0123456789") != end) return false;
    const long port = strtol(text, NULL, 10);
    return port >= 1 && port <= UINT16_MAX;
}

static sleet_status parse_url(sleet_context *ctx, const char *url, kafka_address *out) {
    static const char scheme[] = "kafka://";
    if (!url) return refuse_url(ctx, "is missing");
    if (strncmp(url, scheme, strlen(scheme)) != 0) return refuse_url(ctx, "has another scheme");
    if (strchr(url, '@'))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "the url holds credentials, which other users could see; give "
                          "sasl.username and sasl.password in a settings file");

    const char *brokers = url + strlen(scheme), *slash = strchr(brokers, '/');
    if (!slash || !slash[1]) return refuse_url(ctx, "names no topic");
    for (const char *broker = brokers, *end; broker <= slash; broker = end + 1) {
        end = broker + strcspn(broker, ",/");
        if (!is_broker(broker, end))
            return refuse_url(ctx, "has a broker without a host, or without a port up to 65535");
    }
    out->topic = slash + 1;
    if (!consists_of(out->topic, NAME_CHARACTERS) || strlen(out->topic) > TOPIC_BYTES_MAX)
        return refuse_url(ctx, "needs a topic of at most 249 letters, digits, '.', '_' and '-'");
    out->brokers =
        sleet_arena_printf(sleet_context_arena(ctx), "%.*s", (int)(slash - brokers), brokers);
    return out->brokers ? SLEET_OK : SLEET_ERR_MEMORY;
}

/* Settings */

typedef struct draft {
    sleet_context *ctx;
    rd_kafka_conf_t *conf;
    const kafka_preset *presets[2];
} draft;

static bool still_holds(const rd_kafka_conf_t *conf, const kafka_preset *preset) {
    char value[4096] = "";
    size_t size = sizeof value;
    rd_kafka_conf_get(conf, preset->name, value, &size);
    return strncmp(value, preset->value, sizeof value - 1) == 0;
}

/* Reading the values back sees through librdkafka's several names and spellings for one setting. */
static const kafka_preset *find_broken(const draft *self) {
    for (size_t i = 0; i < sizeof self->presets / sizeof *self->presets; i++)
        for (const kafka_preset *preset = self->presets[i]; preset->name; preset++)
            if (preset->fixed_because && !still_holds(self->conf, preset)) return preset;
    return NULL;
}

static char *trim(char *text) {
    char *end = text + strlen(text);
    while (end > text && isspace((unsigned char)end[-1])) *--end = '\0';
    while (isspace((unsigned char)*text)) text++;
    return text;
}

/* `where` and `number` name the line in messages. */
static sleet_status apply(const draft *self, char *line, const char *where, size_t number) {
    const char *name = trim(strsep(&line, "="));
    char unshown[8]; /* librdkafka's own words repeat the value */
    const rd_kafka_conf_res_t result =
        line ? rd_kafka_conf_set(self->conf, name, trim(line), unshown, sizeof unshown)
             : RD_KAFKA_CONF_UNKNOWN;
    const kafka_preset *broken = find_broken(self);
    if (result == RD_KAFKA_CONF_OK && !broken) return SLEET_OK;

    sleet_error *err = sleet_context_error(self->ctx);
    if (broken)
        sleet_error_set(err, SLEET_OK, "%s cannot be changed: %s", name, broken->fixed_because);
    else if (result == RD_KAFKA_CONF_INVALID)
        sleet_error_set(err, SLEET_OK, "this librdkafka does not take that value for %s", name);
    else if (line && strchr(name, '.') && consists_of(name, LOWER_AND_DIGITS "._"))
        sleet_error_set(err, SLEET_OK, "librdkafka has no setting %s", name);
    else
        sleet_error_set(err, SLEET_OK, "it is not NAME=VALUE with a name that librdkafka knows");
    return sleet_error_set(err, SLEET_ERR_INVALID, "%s%zu: %s", where, number, err->message);
}

static sleet_status apply_lines(const draft *self, char *text, const char *path) {
    const char *where = sleet_arena_printf(sleet_context_arena(self->ctx), "%s:", path);
    if (!where) return SLEET_ERR_MEMORY;
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    for (size_t number = 1; text; number++) {
        char *line = trim(strsep(&text, "\n"));
        if (*line && *line != '#') SLEET_TRY(apply(self, line, where, number));
    }
    return SLEET_OK;
}

/* Returns the fault, if any. A pipe will not do: it would be empty for the second reader. */
static const char *read_text(const char *path, char text[FILE_BYTES_MAX + 1]) {
    struct stat about;
    if (stat(path, &about) != 0) return strerror(errno);
    if (!S_ISREG(about.st_mode)) return "it is not a regular file";
    if (about.st_size > FILE_BYTES_MAX) return "it has more than 1 MiB";
    FILE *file = fopen(path, "re");
    if (!file) return strerror(errno);
    const size_t size = fread(text, 1, FILE_BYTES_MAX, file);
    const char *fault = ferror(file) ? strerror(errno) : NULL;
    fclose(file);
    return fault || size == strlen(text) ? fault : "it is not UTF-8 text";
}

static sleet_status apply_file(const draft *self, const char *path) {
    char *text = calloc(FILE_BYTES_MAX + 1, 1);
    if (!text) return SLEET_ERR_MEMORY;
    const char *fault = read_text(path, text);
    const sleet_status status = fault
                                    ? sleet_fail(self->ctx, SLEET_ERR_INVALID,
                                                 "cannot read the settings in %s: %s", path, fault)
                                    : apply_lines(self, text, path);
    free(text);
    return status;
}

static sleet_status fill(const draft *self, const kafka_settings *settings) {
    sleet_error *err = sleet_context_error(self->ctx);
    for (size_t i = 0; i < sizeof self->presets / sizeof *self->presets; i++)
        for (const kafka_preset *preset = self->presets[i]; preset->name; preset++)
            if (*preset->value && rd_kafka_conf_set(self->conf, preset->name, preset->value,
                                                    err->message, sizeof err->message))
                return SLEET_ERR_INVALID;

    if (settings->file) SLEET_TRY(apply_file(self, settings->file));
    for (size_t i = 0; i < sleet_fields_count(settings->list); i++) {
        const char *given = settings->list->names[i];
        char *line = strdup(given ? given : "");
        const sleet_status status = line ? apply(self, line, "setting ", i + 1) : SLEET_ERR_MEMORY;
        free(line);
        SLEET_TRY(status);
    }
    return SLEET_OK;
}

sleet_status kafka_settings_read(sleet_context *ctx, const kafka_settings *settings,
                                 kafka_address *address, rd_kafka_conf_t **out) {
    SLEET_TRY(parse_url(ctx, settings->url, address));
    const kafka_preset common[] = {
        {"metadata.broker.list", address->brokers, "the url names the brokers"},
        {"test.mock.num.brokers", "0", "the url names the brokers"},
        {"enabled_events", "0", "Sleet serves librdkafka's events itself"},
        {"log.queue", "false", "Sleet serves librdkafka's events itself"},
        {"client.id", "sleet", NULL},
        {"allow.auto.create.topics", "false", NULL},
        {"reconnect.backoff.max.ms", "2000", NULL},
        {"socket.keepalive.enable", "true", NULL},
        {0},
    };
    const draft self = {ctx, rd_kafka_conf_new(), {common, settings->presets}};
    const sleet_status status = fill(&self, settings);
    if (status == SLEET_OK && out)
        *out = self.conf;
    else
        rd_kafka_conf_destroy(self.conf);
    return status;
}
