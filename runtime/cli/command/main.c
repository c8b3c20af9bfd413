/* The sleet command. */
#include "runtime/cli/command/commands.h"
#include "runtime/transport/cluster_key.h"

#include <err.h>
#include <sleet/cluster.h>
#include <stdlib.h>
#include <string.h>

typedef enum operands { SOURCE, SOURCE_AND_FLAGS, NEW_FILE, ITS_OWN } operands;

typedef struct command {
    const char *name;
    int (*run)(int argc, char *const argv[]);
    operands takes;
    const char *summary;
} command;

static const char *const synopses[] = {
    [SOURCE] = "FILE.c",
    [SOURCE_AND_FLAGS] = "FILE.c [FLAG]...",
    [NEW_FILE] = "FILE",
    [ITS_OWN] = "[NAME|PID]",
};

static int command_keygen(int argc, char *const argv[]) {
    (void)argc;
    sleet_error err;
    const sleet_status status = cluster_key_create(argv[1], &err);
    if (status != SLEET_OK)
        errx(status == SLEET_ERR_INVALID ? EXIT_WRONG_CALL : EXIT_FAILURE, "%s", err.message);
    warnx("wrote \"%s\"; keep it secret, and give it to every process as --cluster-key", argv[1]);
    return EXIT_SUCCESS;
}

static const command commands[] = {
    {"new", command_new, SOURCE, "write a short topology to start from"},
    {"run", command_run, SOURCE_AND_FLAGS, "compile it and run it"},
    {"check", command_check, SOURCE_AND_FLAGS, "validate it and print its plan"},
    {"graph", command_graph, SOURCE_AND_FLAGS, "print it as a Graphviz graph"},
    {"build", command_build, SOURCE, "compile it to the program FILE"},
    {"nomad", command_nomad, SOURCE_AND_FLAGS, "build it, and print a job file for Nomad"},
    {"keygen", command_keygen, NEW_FILE, "make the key for a job that spans hosts"},
    {"status", command_status, ITS_OWN, "show running jobs, and what they wait for"},
    {"stop", command_stop, ITS_OWN, "stop a job cleanly; --drain writes out its open rows"},
};
static const command *const commands_end = commands + sizeof commands / sizeof *commands;

static int print_help(FILE *out, int code) {
    fputs("Usage: sleet COMMAND ...\nWrites, runs and watches stream topologies.\n\n", out);
    for (const command *c = commands; c < commands_end; c++)
        fprintf(out, "  %-6s %-16s %s\n", c->name, synopses[c->takes], c->summary);
    fprintf(out,
            "  --help, --version\n\nEach FLAG goes to the topology:\n%s\n"
            "CC names the compiler. CFLAGS and LDLIBS add flags, files and libraries.\n",
            sleet_options_help());
    return code;
}

static bool asks_for_help(const char *argument) {
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static bool is_c_file(const char *path) {
    const char *name = basename(path);
    const char *extension = strrchr(name, '.');
    return extension && extension > name && strcmp(extension, ".c") == 0;
}

static int dispatch(const command *c, int argc, char *const argv[]) {
    if (c->takes == ITS_OWN) return c->run(argc, argv);
    if (argc > 1 && asks_for_help(argv[1])) return print_help(stdout, EXIT_SUCCESS);
    if (argc > 1 && c->takes != NEW_FILE && !is_c_file(argv[1]))
        warnx("\"%s\" is not the name of a C file, such as mine.c", argv[1]);
    else if (argc > 1 && c->takes == NEW_FILE && argv[1][0] == '-')
        warnx("unexpected argument \"%s\"", argv[1]);
    else if (argc > 2 && c->takes != SOURCE_AND_FLAGS)
        warnx("unexpected argument \"%s\"", argv[2]);
    else if (argc > 1)
        return c->run(argc, argv);
    fprintf(stderr, "Usage: sleet %s %s\n", c->name, synopses[c->takes]);
    return EXIT_WRONG_CALL;
}

int main(int argc, char **argv) {
    if (argc < 2) return print_help(stderr, EXIT_WRONG_CALL);
    if (asks_for_help(argv[1]) || strcmp(argv[1], "help") == 0)
        return print_help(stdout, EXIT_SUCCESS);
    if (strcmp(argv[1], "--version") == 0) {
        printf("sleet %s\n", sleet_version());
        return EXIT_SUCCESS;
    }
    for (const command *c = commands; c < commands_end; c++)
        if (strcmp(argv[1], c->name) == 0) return dispatch(c, argc - 1, argv + 1);
    warnx("unknown command \"%s\"; see sleet --help", argv[1]);
    return EXIT_WRONG_CALL;
}
