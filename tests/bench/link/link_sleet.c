/* Sleet's link between two workers.
 *
 *   link_sleet throughput   four-field tuples from a spout to a bolt in the other worker
 *   link_sleet latency      10,000 tuples a second to the other worker and back
 *
 * The plan deals single tasks to the workers in turn. Each task reports its process, so that main
 * can check that the tuples did cross. */
#include "link.h"

#include <sleet/sleet.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { TUPLES_PER_CALL = 256, STAMP = 1, SEQUENCE = 3 };

typedef struct task {
    uint64_t next, count;
    int64_t began;
    int pacer;
} task;

static int64_t delays[PINGS];

static sleet_status report(sleet_context *ctx, const char *name, double value) {
    double *gauge;
    SLEET_TRY(sleet_gauge(ctx, name, SLEET_GAUGE_MAX, &gauge));
    *gauge = value;
    return SLEET_OK;
}

static sleet_status open_task(sleet_context *ctx) {
    task *self = sleet_state(ctx);
    self->count = scaled(strcmp(sleet_topology_name(ctx), "latency") == 0 ? PINGS : TUPLES);
    return report(ctx, "process", getpid());
}

static sleet_status emit_next(sleet_context *ctx, task *self, int64_t stamp) {
    const uint64_t i = self->next++;
    return sleet_emit(ctx, SLEET_VALUES(sleet_string(DEVICE, sizeof DEVICE - 1), sleet_i64(stamp),
                                        sleet_f64((double)i / 4), sleet_u64(i)));
}

static sleet_status check_order(sleet_context *ctx, task *self, const sleet_tuple *in) {
    if (in->values[SEQUENCE].u64 == self->next++) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_WORKER, "a tuple out of order");
}

/* Throughput */

static sleet_status flood(sleet_context *ctx) {
    task *self = sleet_state(ctx);
    for (int i = 0; i < TUPLES_PER_CALL && self->next < self->count; i++)
        SLEET_TRY(emit_next(ctx, self, START_MS + (int64_t)self->next));
    return self->next < self->count ? SLEET_OK : SLEET_END;
}

static sleet_status count_tuple(sleet_context *ctx, const sleet_tuple *in) {
    task *self = sleet_state(ctx);
    if (!self->began) self->began = now_ns();
    SLEET_TRY(check_order(ctx, self, in));
    if (self->next < self->count) return SLEET_OK;
    return report(ctx, "rate", (double)self->count * 1e3 / (double)(now_ns() - self->began));
}

/* Latency */

static sleet_status start_pacer(sleet_context *ctx) {
    task *self = sleet_state(ctx);
    const struct timespec period = {.tv_nsec = SLEET_SECONDS(1) / PINGS_PER_SECOND};
    self->pacer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (timerfd_settime(self->pacer, 0, &(struct itimerspec){period, period}, NULL) == 0)
        return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_IO, "cannot make a timer");
}

static sleet_status ping(sleet_context *ctx) {
    task *self = sleet_state(ctx);
    uint64_t due;
    if (read(self->pacer, &due, sizeof due) != sizeof due) due = 0;
    for (; due && self->next < self->count; due--) SLEET_TRY(emit_next(ctx, self, now_ns()));
    if (self->next == self->count) return SLEET_END;
    SLEET_TRY(sleet_wake_when(ctx, self->pacer, SLEET_READABLE));
    return SLEET_AGAIN;
}

static sleet_status time_ping(sleet_context *ctx, const sleet_tuple *in) {
    task *self = sleet_state(ctx);
    delays[self->next] = now_ns() - in->values[STAMP].i64;
    SLEET_TRY(check_order(ctx, self, in));
    if (self->next < self->count) return SLEET_OK;
    SLEET_TRY(report(ctx, "median", percentile_us(delays, self->count, 50)));
    return report(ctx, "p99", percentile_us(delays, self->count, 99));
}

#define TASK(...) \
    .type = &(const sleet_operator) { \
        .name = "task", .state_size = sizeof(task), .open = open_task, __VA_ARGS__ \
    }
#define FIELDS .fields = SLEET_FIELDS("device", "stamp", "value", "sequence")

static const sleet_topology throughput = {
    .name = "throughput",
    .workers = 2,
    .components = SLEET_COMPONENTS(
        {.name = "source", FIELDS, TASK(.next = flood)},
        {.name = "far", .inputs = SLEET_INPUTS({.from = "source"}), TASK(.process = count_tuple)}),
};

static const sleet_topology latency = {
    .name = "latency",
    .workers = 2,
    .components = SLEET_COMPONENTS(
        {.name = "source", FIELDS, TASK(.start = start_pacer, .next = ping)},
        {.name = "far", .inputs = SLEET_INPUTS({.from = "source"}), TASK(.process = sleet_forward)},
        {.name = "near", .inputs = SLEET_INPUTS({.from = "far"}), TASK(.process = time_ping)}),
};

static bool print_figures(const sleet_report *account, bool of_latency) {
    const double far = sleet_report_gauge(account, "far", "process");
    if (far == sleet_report_gauge(account, "source", "process") ||
        far == sleet_report_gauge(account, "near", "process"))
        return false;
    if (of_latency)
        printf("sleet median\t%.1f\tus\nsleet p99\t%.1f\tus\n",
               sleet_report_gauge(account, "near", "median"),
               sleet_report_gauge(account, "near", "p99"));
    else
        printf("sleet rate\t%.3f\tM tuples/s\n", sleet_report_gauge(account, "far", "rate"));
    return sleet_report_counter(account, of_latency ? "near" : "far", "received") ==
           scaled(of_latency ? PINGS : TUPLES);
}

int main(int argc, char **argv) {
    const bool of_latency = asks_for_latency(argc, argv);
    sleet_report *account;
    sleet_error err;
    require(sleet_cluster_run(of_latency ? &latency : &throughput, NULL, argv, &account, &err) ==
                SLEET_OK,
            err.message);
    require(print_figures(account, of_latency), "not every tuple crossed between the workers");
    sleet_report_free(account);
    return EXIT_SUCCESS;
}
