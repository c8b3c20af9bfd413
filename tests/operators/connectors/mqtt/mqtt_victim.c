/* mqtt_victim URL STATE VERSION CA_FILE MODE prints each value that it reads, until it is killed.
 * In the mode "cut" the power fails at its first sync of messages: they never reach the disk. */
#include <signal.h>
#include <sleet/job.h>
#include <sleet/mqtt.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { JOURNAL_HEADER_BYTES = 16 };
static bool power_fails;

static bool holds_messages(int fd) {
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, "0.journal") &&
           lseek(fd, 0, SEEK_END) > JOURNAL_HEADER_BYTES;
}

/* Takes the place of libc's. The pause lets any early acknowledgement reach the broker. */
int fdatasync(int fildes) {
    if (power_fails && holds_messages(fildes)) {
        usleep(200000);
        if (ftruncate(fildes, JOURNAL_HEADER_BYTES) == 0) raise(SIGKILL);
    }
    return (int)syscall(SYS_fdatasync, fildes);
}

static sleet_status print(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx;
    int32_t value;
    SLEET_TRY(sleet_get_i32(sleet_tuple_at(in, 0), &value));
    printf("%d ", value);
    return fflush(stdout) == 0 ? SLEET_OK : SLEET_ERR_IO;
}

int main(int argc, char **argv) {
    if (argc != 6) return 2;
    power_fails = strcmp(argv[5], "cut") == 0;
    const sleet_topology topology = {
        .name = "victim",
        .components = SLEET_COMPONENTS(
            {.name = "in",
             SLEET_MQTT_SPOUT(.url = argv[1], .fields = SLEET_FIELDS("value"),
                              .version = *argv[3] == '5' ? SLEET_MQTT_5 : SLEET_MQTT_3_1_1,
                              .ca_file = *argv[4] ? argv[4] : NULL)},
            {.name = "print", .inputs = SLEET_INPUTS({.from = "in"}), SLEET_BOLT(print)}),
    };
    const sleet_options options = {.state = argv[2], .checkpoint_every = SLEET_HOURS(1)};
    sleet_error err;
    sleet_job *job = NULL;
    sleet_status status = sleet_job_new(&topology, &options, &job, &err);
    while (status == SLEET_OK || status == SLEET_AGAIN)
        status = sleet_job_step(job, SLEET_FOREVER, &err);
    fprintf(stderr, "%s\n", err.message);
    sleet_job_free(job);
    return 1;
}
