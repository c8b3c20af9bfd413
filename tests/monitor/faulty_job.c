/* A job with something wrong, for the monitor's tests: fast and slow -> pair -> store.
 * FAULT in the environment says what:
 *   silent  the slow spout stops after ten readings
 *   outage  the store is away until the file REPAIRED exists
 *   hang    the store never returns from a callback
 *   slow    the store takes a millisecond for each tuple
 *   fail    the store fails the job at its end */
#include <sleet/sleet.h>

#include <stdlib.h>
#include <unistd.h>

#define STORE "<img src=x onerror=document.title='hit'> \"\\ &amp;"

static bool has(const char *fault) {
    const char *given = getenv("FAULT");
    return given && strcmp(given, fault) == 0;
}

static sleet_status read_sensor(sleet_context *ctx) {
    int64_t *count = sleet_state(ctx);
    const bool is_slow = strcmp(sleet_component_name(ctx), "slow") == 0;
    if (is_slow && has("silent") && *count == 10) return SLEET_AGAIN;
    if (!is_slow && *count == 3)
        SLEET_TRY(sleet_set_aside(ctx, &(sleet_reject){.detail = "the first"}));
    if (!is_slow && *count % 100 == 99) {
        static const char text[] = "</td><script>document.title='hit'</script>\x1b[2J\xff";
        SLEET_TRY(sleet_set_aside(
            ctx, &(sleet_reject){.detail = "no number", .text = {text, sizeof text - 1}}));
    }
    const sleet_time time = SLEET_SECONDS(++*count);
    SLEET_TRY(sleet_emit(ctx, SLEET_VALUES(sleet_timestamp(time))));
    sleet_watermark_advance(ctx, time);
    if (!has("slow")) usleep(50);
    return SLEET_OK;
}

/* Like a join, it emits only as the watermark moves. */
static sleet_status declare_pair(sleet_context *ctx) {
    sleet_declare_traits(ctx, SLEET_ALIGNS);
    return SLEET_OK;
}

static sleet_status take_half(sleet_context *ctx, const sleet_tuple *in) {
    return has("slow") ? sleet_forward(ctx, in) : SLEET_OK;
}

static sleet_status emit_pair(sleet_context *ctx, sleet_time watermark) {
    return sleet_emit(ctx, SLEET_VALUES(sleet_timestamp(watermark)));
}

/* Prometheus would refuse both names as those of metrics. */
static sleet_status open_store(sleet_context *ctx) {
    uint64_t *count;
    double *gauge;
    SLEET_TRY(sleet_counter(ctx, "valve_count", &count));
    SLEET_TRY(sleet_gauge(ctx, "delay_ms_total", SLEET_GAUGE_SUM, &gauge));
    *count = 7;
    *gauge = 2.5;
    return SLEET_OK;
}

static sleet_status reach_store(sleet_context *ctx) {
    const char *repaired = getenv("REPAIRED");
    const bool away = has("outage") && (!repaired || access(repaired, F_OK) != 0);
    sleet_input_pause(ctx, away);
    sleet_timer_set(ctx, away ? SLEET_MILLIS(20) : SLEET_FOREVER);
    if (away)
        sleet_trouble_set(ctx, "the depot is %s", "closed");
    else
        sleet_trouble_clear(ctx);
    return SLEET_OK;
}

static sleet_status store(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx, (void)in;
    while (has("hang")) pause();
    if (has("slow")) usleep(1000);
    return SLEET_OK;
}

static sleet_status end_store(sleet_context *ctx) {
    return has("fail") ? sleet_fail(ctx, SLEET_ERR_IO, "the depot burnt down") : SLEET_OK;
}

static const sleet_operator sensor = {"sensor", .state_size = sizeof(int64_t), .next = read_sensor};
static const sleet_operator pair = {"pair", .declare = declare_pair, .process = take_half,
                                    .watermark = emit_pair};
static const sleet_operator depot = {"depot",          .open = open_store,   .start = reach_store,
                                     .process = store, .timer = reach_store, .end = end_store};

static const sleet_topology faulty = {
    .name = "faulty",
    .components = SLEET_COMPONENTS(
        {.name = "fast", .type = &sensor, .fields = SLEET_FIELDS("ts"), .time = "ts"},
        {.name = "slow", .type = &sensor, .fields = SLEET_FIELDS("ts"), .time = "ts"},
        {.name = "pair", .type = &pair, .inputs = SLEET_INPUTS({.from = "fast"}, {.from = "slow"})},
        {.name = STORE, .type = &depot, .inputs = SLEET_INPUTS({.from = "pair"})}),
};

int main(int argc, char **argv) {
    return sleet_main(&faulty, argc, argv);
}
