/* Readings that are queued upstream make no device silent, and no key expire. */
#include "support/check.h"
#include "support/files.h"

#include <sleet/fault.h>
#include <sleet/sleet.h>

#define START SLEET_HOURS(480000) /* of the clock, and the time of every reading */

static struct world {
    sleet_time now;
    sleet_job *job;
    const char *queued; /* a letter for each device that has a reading at the server */
    size_t filler;      /* how many readings of "z" come before those */
    bool live, server_is_away;
    sleet_outage outage;
    sleet_context *sibling;
    const char *alerts;
} world;

static sleet_status declare_source(sleet_context *ctx) {
    return sleet_declare_stream(ctx, &(sleet_stream){.fields = SLEET_FIELDS("device", "ts"),
                                                     .time = "ts",
                                                     .live = world.live,
                                                     .any_order = world.live});
}

static sleet_status emit_reading(sleet_context *ctx, const char *device) {
    sleet_watermark_advance(ctx, START);
    return sleet_emit(ctx, SLEET_VALUES(sleet_string(device, 1), sleet_timestamp(START)));
}

static sleet_status fetch(sleet_context *ctx) {
    if (world.server_is_away) {
        sleet_outage_note(&world.outage, ctx, "the broker", "refused");
        return SLEET_AGAIN;
    }
    sleet_outage_end(&world.outage, ctx, "the broker");
    if (!world.filler) return *world.queued ? emit_reading(ctx, world.queued++) : SLEET_AGAIN;
    world.filler--;
    return emit_reading(ctx, "z");
}

static sleet_status drop_filler(sleet_row *row) {
    row->keep = row->in[0].data[0] != 'z';
    return SLEET_OK;
}

static sleet_status by_wall_clock(sleet_row *row) {
    return sleet_row_wake_after(row, SLEET_MINUTES(5));
}

static sleet_status by_event_time(sleet_row *row) {
    return sleet_row_wake_at(row, row->time + SLEET_MINUTES(5));
}

static sleet_status tell_silent(sleet_row *row) {
    world.alerts = scratch_printf("%s%c", world.alerts, sleet_row_key(row).items[0].data[0]);
    return SLEET_OK;
}

static sleet_status tell_if_new(sleet_row *row) {
    bool *known = row->state;
    if (!*known) tell_silent(row);
    *known = true;
    return SLEET_OK;
}

static sleet_status note_sibling(sleet_context *ctx) {
    world.sibling = ctx;
    return SLEET_OK;
}

static sleet_status ignore(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx, (void)in;
    return SLEET_OK;
}

static void let_pass(int seconds) {
    for (int second = 0; second < seconds; second++, world.now += SLEET_SECONDS(1)) {
        sleet_status status;
        do status = sleet_job_step(world.job, 0, &test_error);
        while (status == SLEET_OK);
        CHECK_INT(status, SLEET_AGAIN);
    }
}

static void free_job(void *job) {
    sleet_job_free(job);
}

static const sleet_fields *const device = SLEET_FIELDS("device");
static sleet_keyed_bolt_config watch;
static const sleet_operator broker = {.declare = declare_source, .next = fetch},
                            sibling = {.open = note_sibling, .process = ignore};
static const sleet_topology topology = {
    .components =
        SLEET_COMPONENTS({.name = "in", .type = &broker, .idle_after = SLEET_SECONDS(10)},
                         {.name = "sibling", SLEET_FROM("in"), .type = &sibling},
                         {.name = "real",
                          SLEET_FROM("in"),
                          SLEET_FILTER(.reads = SLEET_FIELDS("device"), .apply = drop_filler)},
                         {.name = "watch",
                          SLEET_FROM("real"),
                          .type = &sleet_keyed_operator,
                          .config = &watch,
                          .parallelism = 2}),
};

/* The devices "a" and "b" report once, and then nothing comes for a minute. */
static void start(sleet_keyed_bolt_config config, bool live) {
    world = (struct world){.now = START, .live = live, .queued = "ab", .alerts = ""};
    watch = config;
    watch.key = device;
    const sleet_options options = {.clock = &world.now, .log_level = SLEET_LOG_ERROR};
    CHECK_OK(sleet_job_new(&topology, &options, &world.job, &test_error));
    test_defer(free_job, world.job);
    let_pass(60);
    world.alerts = "";
}

static void lose_the_server(void) {
    world.server_is_away = true;
    let_pass(1200);
    world.server_is_away = false;
}

/* The stall is over. Only "a" has a reading in the backlog, which takes half a minute to come. */
static void check_that_only_b_is_silent(int after_seconds) {
    let_pass(30);
    world.queued = "a";
    let_pass(5);
    CHECK_TEXT(world.alerts, "");
    let_pass(after_seconds - 35);
    CHECK_TEXT(world.alerts, "b");
}

#define WALL_TIMER \
    { .process = by_wall_clock, .wall_timer = tell_silent }
#define EVENT_TIMER \
    { .process = by_event_time, .event_timer = tell_silent }

static void a_wall_timer_waits_for_a_server_that_is_away(void) {
    start((sleet_keyed_bolt_config)WALL_TIMER, true);
    lose_the_server();
    check_that_only_b_is_silent(62);
}

static void so_does_an_event_timer_on_key_clocks(void) {
    start((sleet_keyed_bolt_config)EVENT_TIMER, true);
    lose_the_server();
    check_that_only_b_is_silent(62);
}

static void so_does_one_on_an_input_that_was_idle(void) {
    start((sleet_keyed_bolt_config)EVENT_TIMER, false);
    lose_the_server();
    let_pass(30);
    CHECK_TEXT(world.alerts, "");
    let_pass(300);
    CHECK_INT(strlen(world.alerts), 2);
}

static void a_wall_timer_waits_while_another_subscriber_blocks_the_source(void) {
    start((sleet_keyed_bolt_config)WALL_TIMER, true);
    sleet_input_pause(world.sibling, true);
    world.filler = 300000;
    let_pass(1200);
    CHECK(world.filler > 0);
    sleet_input_pause(world.sibling, false);
    check_that_only_b_is_silent(62);
}

static void a_key_does_not_expire_in_a_stall(void) {
    start((sleet_keyed_bolt_config){.process = tell_if_new,
                                    .state_size = sizeof(bool),
                                    .expire_after = SLEET_MINUTES(5)},
          true);
    lose_the_server();
    let_pass(30);
    world.queued = "a";
    let_pass(32);
    world.queued = "ab";
    let_pass(1);
    CHECK_TEXT(world.alerts, "b");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_wall_timer_waits_for_a_server_that_is_away),
        TEST(so_does_an_event_timer_on_key_clocks),
        TEST(so_does_one_on_an_input_that_was_idle),
        TEST(a_wall_timer_waits_while_another_subscriber_blocks_the_source),
        TEST(a_key_does_not_expire_in_a_stall),
    };
    return RUN_SUITE("stall", cases, argc, argv);
}
