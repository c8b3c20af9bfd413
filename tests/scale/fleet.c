#include "fleet.h"

#include "runtime/storage/manifest.h"
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ARGUMENTS_MAX = 64 };

static const char *jobs_setting(void) {
    return scratch_printf("SLEET_JOBS_DIR=%s", scratch_path("jobs"));
}

fleet fleet_of(const char *job) {
    if (!file_size("job.key")) CHECK_EXIT(RUN(SLEET, "keygen", scratch_path("job.key")), 0);
    return (fleet){.program = ingest_program, .job = scratch_printf("%s" FLEET_FLAGS, job)};
}

fleet fleet_with(fleet f, const char *flag, const char *value) {
    f.job = with_value(f.job, flag, value);
    return f;
}

process *fleet_start(const fleet *f, const host *on, const char *more) {
    const char *argv[ARGUMENTS_MAX + 1] = {"nsenter", on ? on->entrance : NULL, f->program};
    size_t count = 3;
    for (char *words = (char *)scratch_printf("%s %s", f->job, more); words;) {
        CHECK(count < ARGUMENTS_MAX);
        const char *word = strsep(&words, " ");
        if (*word) argv[count++] = word;
    }
    return process_start(&(process_config){.argv = on ? argv : argv + 2,
                                           .env = ARGS(jobs_setting()),
                                           .folder = scratch_path("."),
                                           .input_pipe = f->input_pipe});
}

static const char *listen_flag(const host *on) {
    return scratch_printf("--listen %s", on ? on->address : "127.0.0.1");
}

process *fleet_coordinator(const fleet *f, const host *on) {
    static const char announcement[] = "waiting for workers at ";
    process *coordinator = fleet_start(f, on, listen_flag(on));
    WAIT_UNTIL(strstr(process_err(coordinator), announcement) || !process_running(coordinator),
               PATIENCE);
    const char *log = process_err(coordinator);
    CHECK_CONTAINS(log, announcement);
    const char *address = strstr(log, announcement) + strlen(announcement);
    const char *draft =
        scratch_file("draft", scratch_printf("%.*s", (int)strcspn(address, "\n"), address));
    CHECK(rename(draft, scratch_path("address")) == 0);
    return coordinator;
}

process *fleet_agent(const fleet *f, const host *on, const char *more) {
    return fleet_start(f, on, scratch_printf("%s --worker-of @address %s", listen_flag(on), more));
}

process *fleet_ask(const process *coordinator, const host *on, const char *command) {
    const fleet asker = {.program = SLEET, .job = command};
    process *asking = fleet_start(&asker, on, scratch_printf("%d", coordinator->pid));
    process_wait(asking, PATIENCE);
    return asking;
}

void fleet_await_exit(process *child, int expected) {
    process_wait(child, PATIENCE);
    CHECK_EXIT(child, expected);
}

pid_t fleet_freeze(process *agent) {
    pid_t worker = 0;
    WAIT_UNTIL(process_children(agent, &worker, 1), PATIENCE);
    CHECK(kill(-agent->pid, SIGSTOP) == 0);
    return worker;
}

/* 0 unless the current epoch's workers wrote it. */
static uint64_t last_checkpoint(void) {
    manifest m;
    uint32_t epoch;
    const bool is_current =
        manifest_read(scratch_path("state"), &m, NULL) == SLEET_OK && m.part_count &&
        part_name_parse(m.parts[0].name, &epoch) &&
        access(scratch_path(scratch_printf("state/epoch-%u", epoch)), F_OK) == 0;
    const uint64_t number = is_current ? m.number : 0;
    manifest_release(&m);
    return number;
}

void fleet_await_checkpoint(void) {
    uint64_t first;
    WAIT_UNTIL((first = last_checkpoint()), PATIENCE);
    const sleet_time quiet_at = monotonic_now() + SLEET_SECONDS(1);
    WAIT_UNTIL(last_checkpoint() >= (monotonic_now() < quiet_at ? first + 2 : first), PATIENCE);
}

static void close_fd(void *what) {
    close(*(int *)what);
}

int file_hold(const char *pattern) {
    glob_t found;
    CHECK(glob(scratch_path(pattern), 0, NULL, &found) == 0);
    int *fd = scratch_alloc(sizeof *fd);
    *fd = open(found.gl_pathv[0], O_RDONLY | O_CLOEXEC);
    globfree(&found);
    test_defer(close_fd, fd);
    return *fd;
}

bool file_is_nameless(int fd) {
    struct stat about;
    return fstat(fd, &about) == 0 && about.st_nlink == 0;
}
