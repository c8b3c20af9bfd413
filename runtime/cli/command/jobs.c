/* `sleet status` and `sleet stop`, which reach running jobs as jobs_folder.h describes. */
#include "runtime/cli/command/commands.h"

#include "runtime/monitor/jobs_folder.h"
#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <sleet/buffer.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { ANSWER_WAIT_MS = 3000, STOP_LOOK_MS = 250, STOP_LOOKS_BEFORE_HINT = 20 };

typedef struct job {
    pid_t pid;
    struct sockaddr_un address;
    int fd;
    bool answers;
    char name[200], program[200];
} job;

typedef struct subcommand {
    const char *name, *flags, *summary;
    int (*act)(const job *chosen);
    int exit_after_list; /* when there are several jobs and none was named */
} subcommand;

/* Talking to one job */

static bool send_request(const job *j, const char *request) {
    return send(j->fd, request, strlen(request), MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

static bool await_answer(const job *j, int timeout_ms, char *text, size_t size) {
    poll(&(struct pollfd){.fd = j->fd, .events = POLLIN}, 1, timeout_ms);
    const ssize_t length = recv(j->fd, text, size - 1, MSG_DONTWAIT);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* A socket that nobody holds is that of a job that was killed, and is removed. */
static bool connect_to(job *j, const char *folder) {
    j->address = jobs_folder_address(folder, j->pid);
    const struct sockaddr unnamed = {.sa_family = AF_UNIX}; /* the kernel picks a name */
    j->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (j->fd < 0) return false;
    if (bind(j->fd, &unnamed, sizeof unnamed.sa_family) == 0 &&
        connect(j->fd, (const struct sockaddr *)&j->address, sizeof j->address) == 0)
        return true;
    if (errno == ECONNREFUSED) unlink(j->address.sun_path);
    close(j->fd);
    return false;
}

static void learn_names(job *j) {
    j->answers = send_request(j, ASK_NAMES);
    char both[sizeof j->name + sizeof j->program];
    j->answers = j->answers && await_answer(j, ANSWER_WAIT_MS, both, sizeof both);
    const char *tab = j->answers ? strchr(both, '\t') : NULL;
    if (!tab) return;
    snprintf(j->name, sizeof j->name, "%.*s", (int)(tab - both), both);
    snprintf(j->program, sizeof j->program, "%s", tab + 1);
}

/* Choosing */

static sleet_status find_jobs(sleet_buffer *jobs, sleet_error *err) {
    char folder[JOBS_FOLDER_MAX];
    SLEET_TRY(jobs_folder_open(folder, err));
    struct dirent **entries;
    const int count = scandir(folder, &entries, NULL, versionsort);
    if (count < 0)
        return sleet_error_set(err, SLEET_ERR_IO, "cannot read %s: %s", folder, strerror(errno));
    sleet_status status = SLEET_OK;
    for (int i = 0; i < count; i++) {
        char *suffix;
        job found = {.pid = (pid_t)strtol(entries[i]->d_name, &suffix, 10)};
        if (strcmp(suffix, ".job") == 0 && connect_to(&found, folder)) {
            learn_names(&found);
            if (sleet_buffer_append(jobs, &found, sizeof found) != SLEET_OK)
                status = sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
        }
        free(entries[i]);
    }
    free(entries);
    return status;
}

static bool is_called(const job *j, const char *wanted) {
    char pid[16];
    snprintf(pid, sizeof pid, "%d", j->pid);
    return !wanted || strcmp(wanted, pid) == 0 ||
           (j->answers && (strcmp(wanted, j->name) == 0 || strcmp(wanted, j->program) == 0));
}

static void list_jobs(const job *jobs, size_t count, FILE *out) {
    fprintf(out, "%8s  %-24s %s\n", "PID", "TOPOLOGY", "PROGRAM");
    for (const job *j = jobs; j < jobs + count; j++)
        fprintf(out, "%8d  %-24s %s\n", j->pid, j->answers ? j->name : "(does not answer)",
                j->program);
}

static int complain_of_silence(const job *j) {
    fprintf(stderr, "sleet: job %d does not answer; is it suspended?\n", j->pid);
    return EXIT_FAILURE;
}

static int choose_and_act(const subcommand *command, const job *jobs, size_t count,
                          const char *wanted) {
    if (!count) {
        fputs("sleet: no job of this user's is running\n", stderr);
        return EXIT_FAILURE;
    }
    const job *chosen = NULL;
    size_t matches = 0;
    for (const job *j = jobs; j < jobs + count; j++)
        if (is_called(j, wanted)) chosen = j, matches++;
    if (matches == 1) return chosen->answers ? command->act(chosen) : complain_of_silence(chosen);

    const int exit_code = wanted ? EXIT_FAILURE : command->exit_after_list;
    if (matches || !wanted)
        fprintf(stderr, "sleet: %zu jobs %s; choose one with `sleet %s %s`\n", matches,
                wanted ? "have that name" : "are running", command->name,
                wanted ? "PID" : "NAME|PID");
    else
        fprintf(stderr, "sleet: no job is called \"%s\"; these are running:\n", wanted);
    list_jobs(jobs, count, exit_code == EXIT_SUCCESS ? stdout : stderr);
    return exit_code;
}

static int run(const subcommand *command, int argc, char *const argv[]) {
    const char *wanted = argc > 1 ? argv[1] : NULL;
    if (argc > 2 || (wanted && wanted[0] == '-')) {
        const bool asked = strcmp(wanted, "--help") == 0 || strcmp(wanted, "-h") == 0;
        fprintf(asked ? stdout : stderr,
                "Usage: sleet %s %s[NAME|PID]\n%s\nNAME is a job's or a program's. It may be "
                "left out while only one job runs.\n",
                command->name, command->flags, command->summary);
        return asked ? EXIT_SUCCESS : EXIT_WRONG_CALL;
    }
    sleet_buffer found = {0};
    sleet_error err;
    const sleet_status status = find_jobs(&found, &err);
    const job *jobs = (const job *)found.data;
    const size_t count = found.size / sizeof *jobs;
    if (status != SLEET_OK) fprintf(stderr, "sleet: %s\n", err.message);
    const int exit_code =
        status == SLEET_OK ? choose_and_act(command, jobs, count, wanted) : EXIT_FAILURE;
    for (size_t i = 0; i < count; i++) close(jobs[i].fd);
    sleet_buffer_release(&found);
    return exit_code;
}

/* The two subcommands */

static int show(const job *j) {
    char text[ANSWER_BYTES_MAX + 1];
    if (!send_request(j, ASK_STATUS) || !await_answer(j, ANSWER_WAIT_MS, text, sizeof text))
        return complain_of_silence(j);
    fputs(text, stdout);
    return EXIT_SUCCESS;
}

/* Probes by connecting again. A failed send would discard the job's unread last answer. */
static bool is_there(const job *j) {
    const int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const bool there = connect(probe, (const struct sockaddr *)&j->address, sizeof j->address) == 0;
    close(probe);
    return there;
}

static int stop_by(const char *request, const job *j) {
    if (!send_request(j, request)) return complain_of_silence(j);
    sleet_error outcome;
    for (int looks = 1, there = true;
         !await_answer(j, STOP_LOOK_MS, outcome.message, sizeof outcome.message) && there;
         looks++) {
        there = is_there(j);
        if (looks == STOP_LOOKS_BEFORE_HINT)
            fprintf(stderr, "sleet: still stopping; `sleet status %d` says what it waits for\n",
                    j->pid);
    }
    if (strcmp(outcome.message, ANSWER_STOPPED) == 0) {
        printf("Stopped %s (pid %d).\n", j->name, j->pid);
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "sleet: %s (pid %d) did not stop cleanly: %s\n", j->name, j->pid,
            outcome.message[0] ? outcome.message : "it ended without an answer");
    return EXIT_FAILURE;
}

static int stop(const job *j) {
    return stop_by(ASK_STOP, j);
}

static int drain(const job *j) {
    return stop_by(ASK_DRAIN, j);
}

int command_status(int argc, char *const argv[]) {
    static const subcommand command = {"status", "", "Shows a running job, and what holds it up.",
                                       show, EXIT_SUCCESS};
    return run(&command, argc, argv);
}

int command_stop(int argc, char *const argv[]) {
    subcommand command = {"stop", "[--drain] ",
                          "Stops a running job cleanly, and waits until it has.\n"
                          "With --drain the job first writes out the rows that are still open.",
                          stop, EXIT_FAILURE};
    enum { ARGUMENTS_MAX = 3 }; /* one more than is right, which is enough to refuse the call */
    char *others[ARGUMENTS_MAX];
    int count = 0;
    for (int i = 0; i < argc && count < ARGUMENTS_MAX; i++) {
        if (strcmp(argv[i], "--drain") == 0)
            command.act = drain;
        else
            others[count++] = argv[i];
    }
    return run(&command, count, others);
}
