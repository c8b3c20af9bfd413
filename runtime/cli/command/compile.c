/* Compiles a C file against the Sleet that this program belongs to. No shell is involved. */
#include "runtime/cli/command/commands.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sleet/api.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* An argument vector that owns its strings and ends in NULL. */
typedef struct words {
    char **items;
    size_t count;
} words;

SLEET_PRINTF(2, 3) static const char *words_add(words *list, const char *format, ...) {
    char **items = reallocarray(list->items, list->count + 2, sizeof *items);
    va_list arguments;
    va_start(arguments, format);
    if (!items || vasprintf(&items[list->count], format, arguments) < 0)
        errx(EXIT_FAILURE, "out of memory");
    va_end(arguments);
    list->items = items;
    items[++list->count] = NULL;
    return items[list->count - 1];
}

static void words_split(words *list, const char *text) {
    static const char blanks[] = " \t\n";
    while (text && *(text += strspn(text, blanks))) {
        const size_t length = strcspn(text, blanks);
        words_add(list, "%.*s", (int)length, text);
        text += length;
    }
}

static void words_free(words *list) {
    for (size_t i = 0; i < list->count; i++) free(list->items[i]);
    free(list->items);
}

static int stem_length(const char *source) {
    return (int)(strlen(source) - strlen(".c"));
}

/* Keeps the compiler from taking a file's name for an option or a response file. */
static const char *path_guard(const char *path) {
    return path[0] == '-' || path[0] == '@' ? "./" : "";
}

static void add_sleet(words *call) {
    char bin[PATH_MAX];
    if (!realpath("/proc/self/exe", bin)) err(EXIT_FAILURE, "cannot find my own folder");
    *strrchr(bin, '/') = '\0';
    words_add(call, "-I%s/%s", bin, BIN_TO_INCLUDE);
    words_add(call, "-L%s/%s", bin, BIN_TO_LIB);
    words_split(call, "-Xlinker -rpath -Xlinker"); /* -Wl would split the path at commas */
    words_add(call, "%s/%s", bin, BIN_TO_LIB);
    words_split(call, "-Wl,--as-needed " LINK_FLAGS " -lm -pthread");
}

/* All but the output. */
static words compiler_call(const char *source) {
    struct stat file;
    if (stat(source, &file) != 0) err(EXIT_WRONG_CALL, "cannot read \"%s\"", source);
    if (S_ISDIR(file.st_mode)) errx(EXIT_WRONG_CALL, "\"%s\" is a folder", source);

    words call = {0};
    words_split(&call, getenv("CC"));
    if (call.count == 0) words_add(&call, "cc");
    words_split(&call, "-std=gnu11 -O2 -g -Wall -Werror=implicit-function-declaration");
    words_split(&call, getenv("CFLAGS"));
    words_add(&call, "%s%s", path_guard(source), source);
    add_sleet(&call);
    words_split(&call, getenv("LDLIBS"));
    return call;
}

/* Standard input and output are the topology's, so the compiler gets neither. */
static int run_compiler(const words *call) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    signal(SIGCHLD, SIG_DFL); /* were it ignored, there would be no status to wait for */
    pid_t pid;
    const int error = posix_spawnp(&pid, call->items[0], &files, &attributes, call->items, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error) {
        warnx("cannot start the compiler \"%s\": %s; install gcc or set CC", call->items[0],
              strerror(error));
        return EXIT_FAILURE;
    }
    int status;
    return waitpid(pid, &status, 0) == pid && status == 0 ? EXIT_SUCCESS : EXIT_WRONG_CALL;
}

int command_build(int argc, char *const argv[]) {
    (void)argc;
    const char *source = argv[1];
    words call = compiler_call(source);
    words_add(&call, "-o");
    words_add(&call, "%s%.*s", path_guard(source), stem_length(source), source);
    const int code = run_compiler(&call);
    words_free(&call);
    return code;
}

/* Leaves the program as an open file without a name, so that no way of ending it leaves litter. */
static int compile_unnamed(words *call, int *program) {
    const char *temporary = getenv("TMPDIR");
    if (!temporary || !temporary[0]) temporary = "/tmp";
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/sleet-run-XXXXXX", temporary);
    if (!mkdtemp(folder)) {
        warn("cannot make a folder in \"%s\"", temporary);
        return EXIT_FAILURE;
    }
    words_add(call, "-o");
    const char *path = words_add(call, "%s/program", folder);
    int code = run_compiler(call);
    if (code == EXIT_SUCCESS && (*program = open(path, O_RDONLY | O_CLOEXEC)) < 0) {
        warn("the compiler made no program");
        code = EXIT_FAILURE;
    }
    unlink(path);
    rmdir(folder);
    return code;
}

/* A signal that ends this process waits until the temporary folder is gone. */
static int compile_undisturbed(const char *source, int *program) {
    words call = compiler_call(source);
    sigset_t endings, before;
    sigemptyset(&endings);
    sigaddset(&endings, SIGHUP);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, &before);
    const int code = compile_unnamed(&call, program);
    sigprocmask(SIG_SETMASK, &before, NULL);
    words_free(&call);
    return code;
}

static int compile_and_become(int argc, char *const argv[], const char *flag) {
    int program = -1;
    const int code = compile_undisturbed(argv[1], &program);
    if (code != EXIT_SUCCESS) return code;

    words call = {0};
    const char *name = basename(argv[1]);
    words_add(&call, "%.*s", stem_length(name), name);
    words_split(&call, flag);
    for (int i = 2; i < argc; i++) words_add(&call, "%s", argv[i]);
    fexecve(program, call.items, environ);
    warn("cannot start the program%s",
         errno == EACCES ? " (set TMPDIR to a folder that is not mounted noexec)" : "");
    words_free(&call);
    return EXIT_FAILURE;
}

int command_run(int argc, char *const argv[]) {
    return compile_and_become(argc, argv, NULL);
}

int command_check(int argc, char *const argv[]) {
    return compile_and_become(argc, argv, "--check");
}

int command_graph(int argc, char *const argv[]) {
    return compile_and_become(argc, argv, "--graph");
}

/* The job file names the program, so this one is kept. */
int command_nomad(int argc, char *const argv[]) {
    const int code = command_build(argc, argv);
    if (code != EXIT_SUCCESS) return code;
    words call = {0};
    const char *program = words_add(&call, "%.*s", stem_length(argv[1]), argv[1]);
    words_add(&call, "--nomad");
    for (int i = 2; i < argc; i++) words_add(&call, "%s", argv[i]);
    execv(program, call.items);
    warn("cannot start \"%s\"", program);
    words_free(&call);
    return EXIT_FAILURE;
}
