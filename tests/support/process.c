#include "support/process.h"

#include "support/check.h"
#include "support/files.h"
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { EXIT_NOT_STARTED = 127, SIGNALLED = 128 };

#define POLL_PERIOD SLEET_MILLIS(5)
#define STOP_TIMEOUT SLEET_SECONDS(10)

/* Time */

sleet_time monotonic_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return SLEET_SECONDS(now.tv_sec) + now.tv_nsec;
}

void sleep_for(sleet_duration duration) {
    struct timespec left = {(time_t)(duration / SLEET_SECONDS(1)),
                            (long)(duration % SLEET_SECONDS(1))};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}

void wait_step(const char *file, int line, const char *condition, sleet_time deadline) {
    if (monotonic_now() > deadline) fail_test(file, line, "waited in vain for %s", condition);
    sleep_for(POLL_PERIOD);
}

/* Starting and ending */

/* Leaves it a zombie, so that its pid, which also names its process group, stays ours. */
bool process_running(process *child) {
    siginfo_t about = {0};
    if (!child->ended &&
        waitid(P_PID, (id_t)child->pid, &about, WEXITED | WNOHANG | WNOWAIT) == 0 && about.si_pid) {
        child->ended = true;
        child->status = about.si_status + (about.si_code == CLD_EXITED ? 0 : SIGNALLED);
    }
    return !child->ended;
}

static bool ends_within(process *child, sleet_duration timeout) {
    const sleet_time deadline = sleet_time_add(monotonic_now(), timeout);
    while (process_running(child) && monotonic_now() < deadline) sleep_for(POLL_PERIOD);
    return child->ended;
}

static void end_process(void *started) {
    process *child = started;
    process_close_input(child);
    if (child->stop_signal) {
        process_signal(child, child->stop_signal);
        kill(-child->pid, SIGCONT);
        ends_within(child, STOP_TIMEOUT);
    }
    kill(-child->pid, SIGKILL);
    kill(child->pid, SIGKILL);
    waitpid(child->pid, NULL, 0);
}

static _Noreturn void become(const process_config *config, const int streams[3]) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, config->stop_signal ? config->stop_signal : SIGKILL);
    /* What the test ignores, or inherited as ignored, must reach the program. */
    for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
    for (int fd = 0; fd < 3; fd++) dup2(streams[fd], fd);
    for (const char *const *setting = config->env; setting && *setting; setting++)
        putenv((char *)*setting);
    if (!config->folder || chdir(config->folder) == 0)
        execvp(config->argv[0], (char *const *)config->argv);
    perror(config->argv[0]);
    _exit(EXIT_NOT_STARTED);
}

static int open_or_fail(const char *path, int flags) {
    const int fd = open(path, flags | O_CLOEXEC, 0644);
    if (fd < 0) fail_test(__FILE__, __LINE__, "cannot open %s: %s", path, strerror(errno));
    return fd;
}

process *process_start(const process_config *config) {
    static unsigned serial;
    serial++;
    process *child = scratch_alloc(sizeof *child);
    child->name = scratch_printf("%s", config->argv[0]);
    child->out_path = scratch_path(scratch_printf(".process-%u.out", serial));
    child->err_path = scratch_path(scratch_printf(".process-%u.err", serial));
    child->stop_signal = config->stop_signal;

    int input[2] = {-1, -1};
    if (config->input_pipe)
        CHECK(pipe2(input, O_CLOEXEC) == 0);
    else
        input[0] = open_or_fail(config->input_file ? config->input_file : "/dev/null", O_RDONLY);
    child->input = input[1];
    const int streams[3] = {input[0], open_or_fail(child->out_path, O_WRONLY | O_CREAT),
                            open_or_fail(child->err_path, O_WRONLY | O_CREAT)};

    /* The pipe closes at exec, and only from then on may the caller's signals arrive. */
    int started[2];
    CHECK(pipe2(started, O_CLOEXEC) == 0);
    child->pid = fork();
    if (child->pid == 0) become(config, streams);
    for (int fd = 0; fd < 3; fd++) close(streams[fd]);
    close(started[1]);
    char nothing;
    while (read(started[0], &nothing, 1) < 0 && errno == EINTR) {
    }
    close(started[0]);
    CHECK(child->pid > 0);
    test_defer(end_process, child);
    return child;
}

int process_wait(process *child, sleet_duration timeout) {
    process_close_input(child);
    if (!ends_within(child, timeout))
        fail_test(__FILE__, __LINE__, "%s has not ended; its standard error:\n%s", child->name,
                  process_err(child));
    return child->status;
}

process *process_run(const process_config *config) {
    process *child = process_start(config);
    process_wait(child, SLEET_MINUTES(2));
    return child;
}

void check_exit(const char *file, int line, const process *child, int expected) {
    if (!child->ended) fail_test(file, line, "%s was not waited for", child->name);
    if (child->status != expected)
        fail_test(file, line, "%s ended with %d, not %d; its standard error:\n%s", child->name,
                  child->status, expected, process_err(child));
    check_passed();
}

void process_signal(process *child, int signal_number) {
    if (process_running(child)) kill(child->pid, signal_number);
}

/* Input and output */

const char *process_out(const process *child) {
    return read_file(child->out_path, NULL);
}

const char *process_err(const process *child) {
    return read_file(child->err_path, NULL);
}

void process_write(process *child, const char *text) {
    const sighandler_t before = signal(SIGPIPE, SIG_IGN);
    const int written = dprintf(child->input, "%s", text);
    signal(SIGPIPE, before);
    if (written < 0)
        fail_test(__FILE__, __LINE__, "%s takes no input; its standard error:\n%s", child->name,
                  process_err(child));
}

void process_close_input(process *child) {
    if (child->input >= 0) close(child->input);
    child->input = -1;
}

/* Other processes */

/* The parent of a live process, or -1. */
static pid_t parent_of(pid_t pid) {
    char text[512];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    FILE *file = fopen(text, "re");
    if (!file) return -1;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    const char *name_end = strrchr(text, ')'); /* pid (name) state parent ... */
    if (!name_end || strchr("ZX", name_end[2])) return -1;
    return (pid_t)strtol(name_end + 3, NULL, 10);
}

bool pid_alive(pid_t pid) {
    return parent_of(pid) >= 0;
}

size_t process_children(const process *parent, pid_t *pids, size_t capacity) {
    DIR *all = opendir("/proc");
    CHECK(all);
    size_t count = 0;
    for (const struct dirent *entry; count < capacity && (entry = readdir(all));) {
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && parent_of(pid) == parent->pid) pids[count++] = pid;
    }
    closedir(all);
    return count;
}

/* Ports */

static struct sockaddr_in loopback(int port) {
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

int free_port(void) {
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const bool bound = bind(fd, (struct sockaddr *)&address, size) == 0 &&
                       getsockname(fd, (struct sockaddr *)&address, &size) == 0;
    close(fd);
    CHECK(bound);
    return ntohs(address.sin_port);
}

bool port_listens(int port) {
    const struct sockaddr_in address = loopback(port);
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const bool connected = connect(fd, (const struct sockaddr *)&address, sizeof address) == 0;
    close(fd);
    return connected;
}
