#include "runtime/monitor/control.h"

#include "runtime/storage/files.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { REQUESTS_PER_TURN = 16 };

/* bind makes the file a moment before a connection to it can succeed, and `sleet` removes a job's
 * socket that refuses one. So the socket takes its name only once it is bound. */
static bool bind_and_publish(const control *c) {
    struct sockaddr_un draft = c->address;
    memcpy(strrchr(draft.sun_path, '.'), ".new", sizeof ".new");
    unlink(draft.sun_path); /* a killed job's, whose pid this process has now */
    return bind(c->fd, (struct sockaddr *)&draft, sizeof draft) == 0 &&
           rename(draft.sun_path, c->address.sun_path) == 0;
}

sleet_status control_open(control *c, sleet_error *err) {
    char folder[JOBS_FOLDER_MAX];
    *c = (control){.fd = -1};
    SLEET_TRY(jobs_folder_open(folder, err));
    c->address = jobs_folder_address(folder, getpid());
    c->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (c->fd >= 0 && bind_and_publish(c)) return SLEET_OK;
    const sleet_status status = file_error(err, "listen at", c->address.sun_path);
    if (c->fd >= 0) close(c->fd);
    c->fd = -1;
    return status;
}

/* A caller that has gone, or does not read, loses its answer. */
static void answer(const control *c, const caller *to, const char *text) {
    sendto(c->fd, text, strnlen(text, ANSWER_BYTES_MAX), MSG_NOSIGNAL,
           (const struct sockaddr *)&to->address, to->size);
}

static void answer_names(const control *c, const caller *to, const plan *p) {
    char topology[200], program[200], both[sizeof topology + sizeof program];
    sleet_printable(p->name, topology, sizeof topology);
    sleet_printable(program_invocation_short_name, program, sizeof program);
    snprintf(both, sizeof both, "%s\t%s", topology, program);
    answer(c, to, both);
}

static void answer_status(const control *c, const caller *to, const view *v, const char *page) {
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out) return;
    view_print_status(v, page, out);
    if (fclose(out) == 0) answer(c, to, text);
    free(text);
}

void control_serve(control *c, const view *v, const char *page) {
    for (int i = 0; c->fd >= 0 && i < REQUESTS_PER_TURN; i++) {
        char request[16] = "";
        caller from = {.size = sizeof from.address};
        if (recvfrom(c->fd, request, sizeof request - 1, 0, (struct sockaddr *)&from.address,
                     &from.size) < 0)
            return;
        if (strcmp(request, ASK_NAMES) == 0) answer_names(c, &from, v->plan);
        if (strcmp(request, ASK_STATUS) == 0) answer_status(c, &from, v, page);
        const bool drains = strcmp(request, ASK_DRAIN) == 0;
        c->wants_drain |= drains;
        if (drains || strcmp(request, ASK_STOP) == 0)
            c->stoppers[c->stop_count++ % STOPPERS_MAX] = from;
    }
}

void control_close(control *c, const char *failure) {
    if (c->fd < 0) return;
    unlink(c->address.sun_path);
    for (size_t i = 0; i < c->stop_count && i < STOPPERS_MAX; i++)
        answer(c, &c->stoppers[i], failure ? failure : ANSWER_STOPPED);
    close(c->fd);
}
