#include "port.h"

#include "operators/connectors/descriptor.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

enum { BLOCK_BYTES = 16 << 10 };

#define WIRE_GAP SLEET_MILLIS(50) /* a USB adapter holds bytes back for up to 16 ms */
#define RETRY_PAUSE_MIN SLEET_MILLIS(10)
#define RETRY_PAUSE_MAX SLEET_SECONDS(1)

static const struct {
    unsigned baud;
    speed_t speed;
} rates[] = {
    {300, B300},       {600, B600},       {1200, B1200},       {2400, B2400},
    {4800, B4800},     {9600, B9600},     {19200, B19200},     {38400, B38400},
    {57600, B57600},   {115200, B115200}, {230400, B230400},   {460800, B460800},
    {500000, B500000}, {921600, B921600}, {1000000, B1000000}, {2000000, B2000000},
};
enum { RATE_COUNT = sizeof rates / sizeof *rates };

/* B0 if there is no such rate. */
static speed_t speed_of(unsigned baud) {
    for (size_t i = 0; i < RATE_COUNT; i++)
        if (rates[i].baud == baud) return rates[i].speed;
    return B0;
}

static bool is_standard_input(const sleet_framed_spout_config *config) {
    return config->path && strcmp(config->path, "-") == 0;
}

const char *port_name(const sleet_context *ctx) {
    const sleet_framed_spout_config *config = sleet_config(ctx);
    if (!config->path) return "the input that `open` gives";
    return is_standard_input(config) ? "standard input" : config->path;
}

/* Planning */

static sleet_status refuse_baud(sleet_context *ctx, unsigned baud) {
    char list[RATE_COUNT * sizeof ", 4000000"];
    for (size_t i = 0, size = 0; i < RATE_COUNT; i++)
        size +=
            (size_t)snprintf(list + size, sizeof list - size, "%s%u", i ? ", " : "", rates[i].baud);
    return sleet_fail(ctx, SLEET_ERR_INVALID, "`baud` is %u, and must be one of %s", baud, list);
}

/* A path that is absent is waited for, as an adapter that is not plugged in yet. */
static sleet_status check_path(sleet_context *ctx, const sleet_framed_spout_config *config) {
    struct stat info;
    if (is_standard_input(config) || stat(config->path, &info) != 0) return SLEET_OK;
    if (!S_ISCHR(info.st_mode) && !S_ISFIFO(info.st_mode))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "%s is neither a serial port nor a FIFO; SLEET_FILE_SPOUT reads files, "
                          "and `open` can connect to a socket",
                          config->path);
    if (S_ISFIFO(info.st_mode) && (config->baud || config->line))
        return sleet_fail(ctx, SLEET_ERR_INVALID, "%s is a FIFO, which has no `baud` or `line`",
                          config->path);
    return SLEET_OK;
}

sleet_status port_check(sleet_context *ctx) {
    const sleet_framed_spout_config *config = sleet_config(ctx);
    const char *line = config->line;
    if (!config->path == !config->open || (config->path && !config->path[0]))
        return sleet_fail(ctx, SLEET_ERR_INVALID, "give the input as one of `path` and `open`");
    if (config->baud && speed_of(config->baud) == B0) return refuse_baud(ctx, config->baud);
    if (line && (strlen(line) != 3 || !strchr("78", line[0]) || !strchr("NEO", line[1]) ||
                 !strchr("12", line[2])))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "`line` is \"%s\", and must be 7 or 8 data bits, the parity N, E or O, "
                          "and 1 or 2 stop bits, as in \"8N1\"",
                          line);
    if (config->frame_gap < 0)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "`frame_gap` must not be negative");
    return config->path ? check_path(ctx, config) : SLEET_OK;
}

/* Opening */

static bool set_up_terminal(const sleet_framed_spout_config *config, int fd) {
    struct termios mode;
    if (tcgetattr(fd, &mode) != 0) return !config->baud && !config->line;
    /* A terminal that somebody types at keeps its Ctrl-C. */
    if (is_standard_input(config) && !config->baud && !config->line) return true;
    const tcflag_t shape = CSIZE | PARENB | PARODD | CSTOPB;
    tcflag_t wanted = mode.c_cflag & shape;
    if (config->line || config->baud) {
        const char *line = config->line ? config->line : "8N1";
        wanted = (line[0] == '7' ? CS7 : CS8) | (line[1] == 'N' ? 0 : PARENB) |
                 (line[1] == 'O' ? PARODD : 0) | (line[2] == '2' ? CSTOPB : 0);
    }
    cfmakeraw(&mode);
    mode.c_cflag = (mode.c_cflag & ~shape) | wanted | CLOCAL | CREAD;
    if (config->baud) cfsetspeed(&mode, speed_of(config->baud));
    return tcsetattr(fd, TCSANOW, &mode) == 0;
}

/* -1 with errno set. */
static int open_input(const sleet_framed_spout_config *config) {
    const int fd = config->path ? descriptor_open(config->path) : config->open(config->open_state);
    if (fd < 0) return fd;
    /* A file would be read again and again: `echo > fifo` makes one where the FIFO is missing. */
    struct stat info;
    const bool is_file = config->path && !is_standard_input(config) && fstat(fd, &info) == 0 &&
                         S_ISREG(info.st_mode);
    if (!is_file && set_up_terminal(config, fd)) return fd;
    const int error = is_file ? ENOSTR : errno;
    close(fd);
    errno = error;
    return -1;
}

/* The silence that parts two frames, or 0. By default only a hardware port has one, since it goes
 * on sending while nobody listens. It is known by having modem lines. */
static sleet_duration gap_of(const sleet_framed_spout_config *config, int fd) {
    if (config->frame_gap) return config->frame_gap == SLEET_FOREVER ? 0 : config->frame_gap;
    return ioctl(fd, TIOCMGET, &(int){0}) == 0 ? WIRE_GAP : 0;
}

static bool is_fifo(int fd) {
    struct stat info;
    return fstat(fd, &info) == 0 && S_ISFIFO(info.st_mode);
}

/* The intake thread */

typedef struct port {
    const sleet_context *ctx;
    const sleet_framed_spout_config *config;
    int fd;
    bool has_ended; /* once in this run */
    bool is_away;
    sleet_duration pause;
} port;

static sleet_status wait_to_retry(port *p, sleet_journal *journal, const char *cause) {
    if (!p->is_away)
        sleet_log(p->ctx, SLEET_LOG_WARNING, "cannot read %s: %s; waiting for it",
                  port_name(p->ctx), cause);
    sleet_trouble_set(p->ctx, "cannot read %s: %s", port_name(p->ctx), cause);
    p->is_away = true;
    const sleet_status status = sleet_journal_wait(journal, &(struct pollfd){.fd = -1}, p->pause);
    p->pause = 2 * p->pause < RETRY_PAUSE_MAX ? 2 * p->pause : RETRY_PAUSE_MAX;
    return status == SLEET_END ? status : SLEET_OK;
}

/* A FIFO is opened anew before it is closed, or it would drop what its next writer has sent. */
static sleet_status read_until_end(port *p, sleet_journal *journal, sleet_error *err) {
    const int fd = open_input(p->config), error = errno;
    if (p->fd >= 0) close(p->fd);
    p->fd = fd;
    if (fd < 0) return wait_to_retry(p, journal, strerror(error));
    sleet_trouble_clear(p->ctx);

    const sleet_duration gap = gap_of(p->config, fd);
    const bool is_new = p->has_ended || p->config->open;
    descriptor_intake in = {.fd = fd,
                            .block_bytes = BLOCK_BYTES,
                            .first_mark = gap      ? BLOCK_JOINED
                                          : is_new ? BLOCK_OPENED
                                                   : BLOCK_RESUMED,
                            .first_gap_mark = BLOCK_OPENED,
                            .gap_mark = BLOCK_PAUSED,
                            .gap = gap};
    SLEET_TRY(descriptor_copy(&in, journal, err));
    p->has_ended = true;
    if (in.gave_bytes) p->is_away = false, p->pause = RETRY_PAUSE_MIN;
    if (is_standard_input(p->config))
        return in.error ? sleet_error_set(err, SLEET_ERR_IO, "cannot read standard input: %s",
                                          strerror(in.error))
                        : SLEET_END;
    if (p->config->path && is_fifo(fd)) return SLEET_OK;

    /* While it is held open, an adapter that is plugged in again gets another name. */
    close(fd);
    p->fd = -1;
    return wait_to_retry(p, journal, in.error ? strerror(in.error) : "it was closed");
}

sleet_status port_take_in(sleet_journal *journal, void *state, sleet_error *err) {
    port p = {.ctx = state, .config = sleet_config(state), .fd = -1, .pause = RETRY_PAUSE_MIN};
    sleet_status status;
    do status = read_until_end(&p, journal, err);
    while (status == SLEET_OK);
    if (p.fd >= 0) close(p.fd);
    return status;
}
