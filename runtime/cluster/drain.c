#include "runtime/cluster/drain.h"

#include "runtime/cluster/launch.h"
#include "runtime/cluster/passwords.h"
#include "runtime/log.h"
#include "runtime/storage/change.h"
#include "runtime/storage/files.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define COMMAND_FILE "command"
#define ORDER_FILE "drain"

/* Both files are runs of texts, each ended by a zero. The order's are names of components. */
enum { COMMAND_PROGRAM, COMMAND_STATE, COMMAND_FOLDER, COMMAND_CONFIG, COMMAND_ARGUMENTS };

static const char *path_in_state(const plan *p, const char *name, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/%s", p->options.state, name);
    return path;
}

static sleet_status append_text(sleet_buffer *texts, const char *text) {
    return sleet_buffer_append(texts, text, strlen(text) + 1);
}

/* The texts that `mark` ends, as a list in `arena` with NULL after its last. */
static sleet_fields split(sleet_str bytes, char mark, sleet_arena *arena) {
    const char **names = sleet_arena_alloc(arena, bytes.size + 1, sizeof *names);
    size_t count = 0;
    for (const char *end; names && (end = memchr(bytes.data, mark, bytes.size));) {
        const size_t size = (size_t)(end - bytes.data);
        names[count++] = sleet_arena_printf(arena, "%.*s", (int)size, bytes.data);
        bytes = (sleet_str){end + 1, bytes.size - size - 1};
    }
    return (sleet_fields){names, arena->exhausted ? 0 : count};
}

static sleet_status read_texts(const char *path, sleet_arena *arena, sleet_fields *out,
                               sleet_error *err) {
    sleet_str bytes;
    SLEET_TRY(file_map(path, &bytes, err));
    *out = split(bytes, '\0', arena);
    file_unmap(bytes);
    return arena->exhausted ? sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory") : SLEET_OK;
}

static sleet_status replace_file(const char *path, const sleet_buffer *texts, mode_t mode,
                                 sleet_error *err) {
    char draft[PATH_MAX + sizeof ".new"];
    snprintf(draft, sizeof draft, "%s.new", path);
    unlink(draft);
    const int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0) return file_error(err, "write", draft);
    sleet_status status = file_write(fd, (sleet_str){texts->data, texts->size}, draft, err);
    if (status == SLEET_OK && (fsync(fd) != 0 || rename(draft, path) != 0))
        status = file_error(err, "replace", path);
    close(fd);
    return status;
}

/* The kept command */

static sleet_status describe_command(const plan *p, char *const argv[], sleet_buffer *out) {
    char state[PATH_MAX], folder[PATH_MAX];
    const char *config = getenv(CONFIG_VARIABLE);
    const char *const head[COMMAND_ARGUMENTS] = {
        [COMMAND_PROGRAM] = program_invocation_short_name,
        [COMMAND_STATE] = realpath(p->options.state, state),
        [COMMAND_FOLDER] = getcwd(folder, sizeof folder),
        [COMMAND_CONFIG] = config,
    };
    for (size_t i = 0; i < COMMAND_ARGUMENTS; i++)
        SLEET_TRY(append_text(out, head[i] ? head[i] : ""));
    for (; *argv; argv++) SLEET_TRY(append_text(out, *argv));
    return SLEET_OK;
}

/* This process's command, and the file that keeps a command. */
typedef struct commands {
    sleet_buffer own, own_bare; /* with its passwords, and without */
    sleet_str kept;             /* empty if there is none */
    char path[PATH_MAX];
} commands;

static sleet_str bytes_of(const sleet_buffer *buffer) {
    return (sleet_str){buffer->data, buffer->size};
}

/* commands_release is due even if this fails. */
static sleet_status commands_read(commands *c, const plan *p, char *const argv[]) {
    *c = (commands){0};
    if (file_map(path_in_state(p, COMMAND_FILE, c->path), &c->kept, NULL) != SLEET_OK)
        c->kept = (sleet_str){"", 0};
    SLEET_TRY(describe_command(p, argv, &c->own));
    return passwords_replace(bytes_of(&c->own), (sleet_str){"", 0}, &c->own_bare);
}

static void commands_release(commands *c) {
    sleet_buffer_release(&c->own);
    sleet_buffer_release(&c->own_bare);
    file_unmap(c->kept);
}

static bool commands_differ(const commands *c) {
    return c->kept.size != c->own_bare.size ||
           memcmp(c->kept.data, c->own_bare.data, c->kept.size) != 0;
}

void drain_keep_command(const plan *p, char *const argv[]) {
    commands c;
    sleet_error err = {"out of memory"};
    sleet_status status = commands_read(&c, p, argv);
    if (status == SLEET_OK && commands_differ(&c))
        status = replace_file(c.path, &c.own_bare, S_IRUSR | S_IWUSR, &err);
    if (status != SLEET_OK)
        log_runtime(&p->options, SLEET_LOG_WARNING,
                    "%s; before you change this job, stop it with `sleet stop --drain`",
                    err.message);
    commands_release(&c);
}

/* Whether the kept command is this user's and this program's, and is not the present one. In a
 * folder that was copied or moved it is not run, since it would write to the original's outputs. */
static bool may_run_kept(const commands *c) {
    const size_t program_size = strlen(c->own.data) + 1;
    const size_t head_size = program_size + strlen(c->own.data + program_size) + 1;
    struct stat about;
    return commands_differ(c) && c->kept.size > head_size && !c->kept.data[c->kept.size - 1] &&
           memcmp(c->kept.data, c->own.data, head_size) == 0 && stat(c->path, &about) == 0 &&
           about.st_uid == geteuid();
}

/* The kept command with the passwords of the present one; or nothing, if it cannot be run. */
static sleet_fields find_old_command(const plan *p, char *const argv[], sleet_arena *arena) {
    commands c;
    sleet_buffer old = {0};
    sleet_fields texts = {0};
    if (commands_read(&c, p, argv) == SLEET_OK && may_run_kept(&c) &&
        passwords_replace(c.kept, bytes_of(&c.own), &old) == SLEET_OK)
        texts = split(bytes_of(&old), '\0', arena);
    sleet_buffer_release(&old);
    commands_release(&c);
    return texts;
}

/* Running it */

static sleet_status start_old_command(const sleet_fields *command, const sleet_fields *components,
                                      sleet_arena *arena, pid_t *out, sleet_error *err) {
    const char *order = sleet_arena_printf(arena, DRAIN_VARIABLE "=%d\n", getpid());
    for (size_t i = 0; order && i < components->count; i++)
        order = sleet_arena_printf(arena, "%s%s\n", order, components->names[i]);
    const char *const entries[] = {
        order,
        sleet_arena_printf(arena, CONFIG_VARIABLE "=%s", command->names[COMMAND_CONFIG]),
        sleet_arena_printf(arena, STATE_VARIABLE "=%s", command->names[COMMAND_STATE]),
    };
    if (arena->exhausted) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    return launch_self(&(launch_command){.argv = (char *const *)command->names + COMMAND_ARGUMENTS,
                                         .entries = {entries, sizeof entries / sizeof *entries},
                                         .folder = command->names[COMMAND_FOLDER]},
                       out, err);
}

/* Passes stop signals on to it. SLEET_AGAIN if either of the two was asked to stop. */
static sleet_status await_child(pid_t child, signals *s) {
    bool stops = false;
    int wait_status;
    while (!launch_reap(&child, &wait_status)) {
        wait_for_any(&s->fd, 1, SLEET_SECONDS(1));
        if (!signals_take(s)) continue;
        stops = true;
        kill(child, SIGTERM);
    }
    stops |= WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == DRAIN_EXIT_STOPPED;
    return stops ? SLEET_AGAIN : SLEET_OK;
}

/* It takes the lock, so that a job that is still running is named as the obstacle. */
static sleet_status list_undrained(const plan *p, sleet_arena *arena, sleet_fields *out,
                                   sleet_error *err) {
    manifest m;
    *out = (sleet_fields){0};
    if (manifest_read(p->options.state, &m, NULL) == SLEET_OK)
        change_list_undrained(p, &m, arena, out, NULL);
    manifest_release(&m);
    if (!out->count) return SLEET_OK;
    int lock_fd;
    const sleet_status status = state_folder_lock(&p->options, &lock_fd, err);
    if (lock_fd >= 0) close(lock_fd);
    return status;
}

static sleet_status run_old_command(const plan *p, char *const argv[], signals *s,
                                    sleet_arena *arena, sleet_error *err) {
    sleet_fields undrained;
    SLEET_TRY(list_undrained(p, arena, &undrained, err));
    if (!undrained.count) return SLEET_OK;
    const sleet_fields command = find_old_command(p, argv, arena);
    if (command.count <= COMMAND_ARGUMENTS) return SLEET_OK;

    char names[512];
    log_runtime(&p->options, SLEET_LOG_INFO,
                "the job has changed, so its old flags run once more, to drain %s",
                sleet_fields_format(&undrained, names, sizeof names));
    pid_t child = 0;
    sleet_error cause;
    if (start_old_command(&command, &undrained, arena, &child, &cause) != SLEET_OK) {
        log_runtime(&p->options, SLEET_LOG_ERROR, "%s", cause.message);
        return SLEET_OK;
    }
    return await_child(child, s);
}

sleet_status drain_for_change(const plan *p, char *const argv[], signals *s, sleet_error *err) {
    sleet_arena arena = {0};
    const sleet_status status = run_old_command(p, argv, s, &arena, err);
    sleet_arena_release(&arena);
    return status;
}

const sleet_fields *drain_join(sleet_arena *arena) {
    const char *variable = getenv(DRAIN_VARIABLE), *order = variable ? variable : "";
    const sleet_fields lines = split((sleet_str){order, strlen(order)}, '\n', arena);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!lines.count || strtol(lines.names[0], NULL, 10) != getppid()) _exit(EXIT_FAILURE);
    unsetenv(DRAIN_VARIABLE);

    /* The parent had blocked the stop signals, and planning may wait long for a store. */
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);

    const sleet_fields components = {lines.names + 1, lines.count - 1};
    const sleet_fields *kept = sleet_arena_copy(arena, &components, sizeof components);
    if (!kept) _exit(EXIT_FAILURE);
    return kept;
}

/* The order to the workers */

sleet_status drain_order(const plan *p, const sleet_fields *components, sleet_error *err) {
    sleet_buffer names = {0};
    sleet_status status = SLEET_OK;
    for (const plan_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if ((!components || sleet_fields_contains(components, node->name)) &&
            append_text(&names, node->name) != SLEET_OK)
            status = sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    char path[PATH_MAX];
    if (status == SLEET_OK)
        status = replace_file(path_in_state(p, ORDER_FILE, path), &names, 0666, err);
    sleet_buffer_release(&names);
    return status;
}

sleet_status drain_cancel(const plan *p, sleet_error *err) {
    char path[PATH_MAX];
    if (unlink(path_in_state(p, ORDER_FILE, path)) == 0 || errno == ENOENT) return SLEET_OK;
    return file_error(err, "remove", path);
}

sleet_status drain_obey(worker *w, sleet_error *err) {
    if (w->plan->mode != SLEET_CHECKPOINTED) return SLEET_OK;
    char path[PATH_MAX];
    sleet_fields components;
    const sleet_status status =
        read_texts(path_in_state(w->plan, ORDER_FILE, path), &w->arena, &components, err);
    if (status != SLEET_OK) return status == SLEET_ERR_NOT_FOUND ? SLEET_OK : status;
    w->draining = true;
    for (task *t = w->tasks; t < w->tasks + w->task_count; t++)
        t->bolt.keeps_open_rows = !sleet_fields_contains(&components, t->node->name);
    return SLEET_OK;
}
