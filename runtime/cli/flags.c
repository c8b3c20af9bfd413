/* The flags that all Sleet programs share. */
#include "runtime/log.h"
#include "runtime/plan/plan.h"

#include <sleet/cluster.h>
#include <sleet/text.h>

typedef struct flag {
    const char *name;
    sleet_status (*read)(sleet_options *options, const char *value, sleet_error *err);
    void (*set)(sleet_options *options); /* instead, for one that takes no value */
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

static sleet_status read_name(const char *value, const char **out, sleet_error *err) {
    *out = value;
    return value[0] ? SLEET_OK : sleet_error_set(err, SLEET_ERR_INVALID, "the name is empty");
}

static sleet_status read_state(sleet_options *options, const char *value, sleet_error *err) {
    options->no_state = strcmp(value, "none") == 0;
    options->state = NULL;
    return options->no_state ? SLEET_OK : read_name(value, &options->state, err);
}

static sleet_status read_job_name(sleet_options *options, const char *value, sleet_error *err) {
    return read_name(value, &options->name, err);
}

static sleet_status read_listen(sleet_options *options, const char *value, sleet_error *err) {
    return read_name(value, &options->listen, err);
}

static sleet_status read_worker_of(sleet_options *options, const char *value, sleet_error *err) {
    return read_name(strcmp(value, "@") == 0 ? "" : value, &options->worker_of, err);
}

static sleet_status read_cluster_key(sleet_options *options, const char *value, sleet_error *err) {
    return read_name(value, &options->cluster_key_file, err);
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

static sleet_status read_monitor(sleet_options *options, const char *value, sleet_error *err) {
    options->monitor = value;
    return value[0] ? SLEET_OK : sleet_error_set(err, SLEET_ERR_INVALID, "the port is missing");
}

static void set_no_progress(sleet_options *options) {
    options->no_progress = true;
}

static void set_drain(sleet_options *options) {
    options->drain = true;
}

static void set_no_drain(sleet_options *options) {
    options->no_drain = true;
}

static void set_check(sleet_options *options) {
    options->action = SLEET_PRINT_PLAN;
}

static void set_graph(sleet_options *options) {
    options->action = SLEET_PRINT_GRAPH;
}

static void set_nomad(sleet_options *options) {
    options->action = SLEET_PRINT_NOMAD_JOB;
}

static const flag flags[] = {
    {"--name", .read = read_job_name},
    {"--drain", .set = set_drain},
    {"--no-drain", .set = set_no_drain},
    {"--workers", .read = read_workers},
    {"--state", .read = read_state},
    {"--checkpoint-every", .read = read_checkpoint_every},
    {"--hang-timeout", .read = read_hang_timeout},
    {"--log-level", .read = read_log_level},
    {"--monitor", .read = read_monitor},
    {"--no-progress", .set = set_no_progress},
    {"--check", .set = set_check},
    {"--graph", .set = set_graph},
    {"--listen", .read = read_listen},
    {"--worker-of", .read = read_worker_of},
    {"--cluster-key", .read = read_cluster_key},
    {"--nomad", .set = set_nomad},
};

const char *sleet_options_help(void) {
    return "  --config FILE           read flags from a file, one to a line\n"
           "  --name NAME             the job's, in `sleet status` and for its state folder\n"
           "  --workers N             worker processes (1, or as the topology says)\n"
           "  --state DIR|none        keep checkpoints here; the same command then resumes\n"
           "                          (from a broker to a file or a database: in ~/.local/state)\n"
           "  --checkpoint-every TIME how often (1s)\n"
           "  --drain                 take no new input; write out the open rows, and stop\n"
           "  --no-drain              after a change, drop the open rows that cannot be kept\n"
           "  --hang-timeout TIME     with --state, restart a worker silent this long (30s)\n"
           "  --log-level LEVEL       debug, info, warning or error (info)\n"
           "  --monitor [ADDR:]PORT   serve a live page and /metrics over HTTP (on loopback)\n"
           "  --no-progress           show no progress line on a terminal\n"
           "  --check                 validate, print the plan and start nothing\n"
           "  --graph                 the same, as a Graphviz graph\n"
           "  --listen HOST:PORT      be the coordinator alone; in a worker, its own address\n"
           "  --worker-of HOST:PORT   be a worker of that coordinator, or of the one in @FILE\n"
           "  --cluster-key FILE      from `sleet keygen`; needed beyond loopback\n"
           "  --nomad                 print a job file that runs this command on Nomad\n";
}

/* What follows the flag's name in `argument`: "" or "=VALUE". NULL if it is not that flag. */
static const char *after_name(const flag *f, const char *argument) {
    const size_t length = strlen(f->name);
    if (strncmp(argument, f->name, length) != 0) return NULL;
    return !argument[length] || argument[length] == '=' ? argument + length : NULL;
}

/* It asks argv, since `options` may hold a default that the program has set. */
static bool had_other_value(const flag *f, const char *value, char *const argv[], int position) {
    for (int i = 0; i < position; i++) {
        const char *rest = after_name(f, argv[i]);
        if (rest && strcmp(*rest ? rest + 1 : argv[i + 1], value) != 0) return true;
    }
    return false;
}

sleet_status sleet_options_parse(sleet_options *options, int argc, char *const argv[], int *index,
                                 sleet_error *err) {
    const char *argument = argv[*index];
    for (const flag *f = flags; f < flags + sizeof flags / sizeof *flags; f++) {
        const char *rest = after_name(f, argument);
        if (!rest) continue;
        const bool joined = *rest == '=';
        if (f->set) {
            if (joined)
                return sleet_error_set(err, SLEET_ERR_INVALID, "%s takes no value", f->name);
            f->set(options);
            ++*index;
            return SLEET_OK;
        }
        if (!joined && (*index + 1 >= argc || strncmp(argv[*index + 1], "--", 2) == 0))
            return sleet_error_set(err, SLEET_ERR_INVALID, "%s needs a value", f->name);
        const char *value = joined ? rest + 1 : argv[*index + 1];
        if (had_other_value(f, value, argv, *index))
            return sleet_error_set(err, SLEET_ERR_INVALID, "%s is given twice; keep one", f->name);
        *index += joined ? 1 : 2;
        sleet_error cause;
        if (f->read(options, value, &cause) == SLEET_OK) return SLEET_OK;
        return sleet_error_set(err, SLEET_ERR_INVALID, "%s: %s", f->name, cause.message);
    }
    return sleet_error_set(err, SLEET_ERR_NOT_FOUND, "unknown option \"%s\"", argument);
}

const char *sleet_version(void) {
    return SLEET_VERSION;
}
