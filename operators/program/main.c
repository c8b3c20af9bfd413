#include <sleet/program.h>

#include <errno.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2 };

typedef struct command {
    sleet_options options;
    sleet_program_options program;
    bool strict;
} command;

static void print_help(const sleet_topology *topology) {
    printf("Usage: %s [OPTION]...\nRuns the Sleet topology \"%s\".\n\n%s"
           "  --rejects FILE          list what is set aside (a live job: in its state folder)\n"
           "  --replay FILE           read such a list again, in place of the sources\n"
           "  --strict                exit with 3 if anything but duplicates was set aside\n"
           "  --help, --version\n\nCtrl-C or SIGTERM stops it cleanly.\n",
           program_invocation_short_name, topology->name ? topology->name : "sleet",
           sleet_options_help());
}

static bool is_flag(const char *argument, const char *name) {
    return strcspn(argument, "=") == strlen(name) && strncmp(argument, name, strlen(name)) == 0;
}

/* Reads "--name FILE" or "--name=FILE". */
static sleet_status read_file_flag(const char *name, char *const argv[], int *index,
                                   const char **out, sleet_error *err) {
    const char *joined = strchr(argv[(*index)++], '=');
    const char *value = joined ? joined + 1 : argv[(*index)++];
    if (!value || !*value || (!joined && strncmp(value, "--", 2) == 0))
        return sleet_error_set(err, SLEET_ERR_INVALID, "%s needs a value", name);
    if (*out) return sleet_error_set(err, SLEET_ERR_INVALID, "%s is given twice; keep one", name);
    *out = value;
    return SLEET_OK;
}

static sleet_status read_flag(command *c, int argc, char *const argv[], int *index,
                              sleet_error *err) {
    if (is_flag(argv[*index], "--rejects"))
        return read_file_flag("--rejects", argv, index, &c->program.rejects, err);
    if (is_flag(argv[*index], "--replay"))
        return read_file_flag("--replay", argv, index, &c->program.replay, err);
    if (strcmp(argv[*index], "--strict") != 0)
        return sleet_options_parse(&c->options, argc, argv, index, err);
    c->strict = true;
    ++*index;
    return SLEET_OK;
}

static int run(const sleet_topology *topology, const command *c, char *const argv[]) {
    sleet_error err;
    sleet_report *report;
    const sleet_status status =
        sleet_program_run(topology, &c->options, &c->program, argv, &report, &err);
    if (status != SLEET_OK) {
        sleet_options_log(&c->options, SLEET_LOG_ERROR, err.message);
        return status == SLEET_ERR_INVALID ? EXIT_USAGE : EXIT_FAILURE;
    }
    sleet_report_print(report, stderr);
    const bool fails = c->strict && sleet_report_has_losses(report);
    sleet_report_free(report);
    return fails ? SLEET_EXIT_LOSS : EXIT_SUCCESS;
}

static int refuse(const command *c, const sleet_error *cause) {
    sleet_error err;
    sleet_error_set(&err, SLEET_ERR_INVALID, "%s; see --help", cause->message);
    sleet_options_log(&c->options, SLEET_LOG_ERROR, err.message);
    return EXIT_USAGE;
}

static int parse_and_run(const sleet_topology *topology, const sleet_command_line *line,
                         char *const argv[]) {
    command c = {0};
    for (int index = 1; index < line->argc;) {
        const int first = index;
        const char *flag = line->argv[first];
        if (strcmp(flag, "--help") == 0 || strcmp(flag, "-h") == 0) {
            print_help(topology);
            return EXIT_SUCCESS;
        }
        if (strcmp(flag, "--version") == 0) {
            printf("%s (Sleet %s)\n", program_invocation_short_name, sleet_version());
            return EXIT_SUCCESS;
        }
        sleet_error err;
        if (read_flag(&c, line->argc, line->argv, &index, &err) != SLEET_OK) {
            sleet_command_line_blame(line, first, &err);
            return refuse(&c, &err);
        }
    }
    return run(topology, &c, argv);
}

int sleet_main(const sleet_topology *topology, int argc, char *const argv[]) {
    sleet_command_line line;
    sleet_error err;
    const int exit_code = sleet_command_line_read(argc, argv, &line, &err) == SLEET_OK
                              ? parse_and_run(topology, &line, argv)
                              : refuse(&(command){0}, &err);
    sleet_command_line_release(&line);
    return exit_code;
}
