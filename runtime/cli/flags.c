/* The flags that all Sleet programs share. */
#include "runtime/monitor/log.h"
#include "runtime/plan/plan.h"

#include <sleet/cluster.h>
#include <sleet/text.h>

typedef struct flag {
    const char *name;
    sleet_status (*read)(sleet_options *options, const char *value, sleet_error *err);
} flag;

static sleet_status read_workers(sleet_options *options, const char *value, sleet_error *err) {
    sleet_value number;
    if (sleet_number_parse((sleet_str){value, strlen(value)}, &number) != SLEET_OK ||
        number.type != SLEET_I64 || number.i64 < 1 || number.i64 > PLAN_WORKERS_MAX)
        return sleet_error_set(err, SLEET_ERR_INVALID, "\"%s\" is not a whole number from 1 to %d",
                               value, PLAN_WORKERS_MAX);
    options->workers = (int)number.i64;
    return SLEET_OK;
}

static sleet_status read_state(sleet_options *options, const char *value, sleet_error *err) {
    options->state = value;
    return value[0] ? SLEET_OK : sleet_error_set(err, SLEET_ERR_INVALID, "the name is empty");
}

static sleet_status read_period(const char *value, sleet_duration *out, sleet_error *err) {
    SLEET_TRY(sleet_duration_parse(value, out, err));
    return *out ? SLEET_OK : sleet_error_set(err, SLEET_ERR_INVALID, "it must be more than 0");
}

static sleet_status read_checkpoint_every(sleet_options *options, const char *value,
                                          sleet_error *err) {
    return read_period(value, &options->checkpoint_every, err);
}

static sleet_status read_hang_timeout(sleet_options *options, const char *value, sleet_error *err) {
    return read_period(value, &options->hang_timeout, err);
}

static sleet_status read_log_level(sleet_options *options, const char *value, sleet_error *err) {
    for (options->log_level = SLEET_LOG_DEBUG; options->log_level <= SLEET_LOG_ERROR;
         options->log_level++)
        if (strcmp(value, log_level_name(options->log_level)) == 0) return SLEET_OK;
    options->log_level = SLEET_LOG_INFO;
    return sleet_error_set(err, SLEET_ERR_INVALID,
                           "\"%s\" is not one of debug, info, warning, error", value);
}

static const flag flags[] = {
    {"--workers", read_workers},
    {"--state", read_state},
    {"--checkpoint-every", read_checkpoint_every},
    {"--hang-timeout", read_hang_timeout},
    {"--log-level", read_log_level},
};

const char *sleet_options_help(void) {
    return "  --workers N             worker processes (1, or as the topology says)\n"
           "  --state DIR             keep checkpoints here; the same command then resumes\n"
           "  --checkpoint-every D    how often (1s)\n"
           "  --hang-timeout D        with --state, restart a worker silent this long (30s)\n"
           "  --log-level LEVEL       debug, info, warning or error (info)\n";
}

sleet_status sleet_options_parse(sleet_options *options, int argc, char *const argv[], int *index,
                                 sleet_error *err) {
    const char *argument = argv[*index];
    const size_t length = strcspn(argument, "=");
    for (const flag *f = flags; f < flags + sizeof flags / sizeof *flags; f++) {
        if (strlen(f->name) != length || strncmp(argument, f->name, length) != 0) continue;
        const bool joined = argument[length] == '=';
        if (!joined && (*index + 1 >= argc || strncmp(argv[*index + 1], "--", 2) == 0))
            return sleet_error_set(err, SLEET_ERR_INVALID, "%s needs a value", f->name);
        const char *value = joined ? argument + length + 1 : argv[*index + 1];
        *index += joined ? 1 : 2;
        sleet_error cause;
        if (f->read(options, value, &cause) == SLEET_OK) return SLEET_OK;
        return sleet_error_set(err, SLEET_ERR_INVALID, "%s: %s", f->name, cause.message);
    }
    return sleet_error_set(err, SLEET_ERR_NOT_FOUND, "unknown option \"%s\"", argument);
}
