/* A spout that emits when its caller pushes, not when the worker asks. */
#include "runtime/embedded/inlet.h"

#include "runtime/record.h"

enum { LAYOUT = 1 };

struct sleet_inlet {
    task *task;
    sleet_event_clock clock;
};

static sleet_inlet_config config_of(const sleet_context *ctx) {
    return *(const sleet_inlet_config *)sleet_config(ctx);
}

static sleet_status inlet_declare(sleet_context *ctx) {
    const sleet_component *component = ctx->node->component;
    if (!sleet_fields_count(component->fields))
        return sleet_fail(ctx, SLEET_ERR_INVALID, "an inlet's component must name its fields");
    if (config_of(ctx).lateness < SLEET_NO_TIME)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "lateness cannot be negative");
    sleet_declare_traits(ctx, SLEET_ONE_TASK);
    SLEET_TRY(sleet_declare_setting(ctx, SETTING_LAYOUT, "%d", LAYOUT));
    return sleet_declare_stream(ctx, &(sleet_stream){.fields = component->fields,
                                                     .time = component->time,
                                                     .descending = config_of(ctx).descending,
                                                     .live = config_of(ctx).live,
                                                     .any_order = !config_of(ctx).lateness,
                                                     .metric = config_of(ctx).metric,
                                                     .metrics = config_of(ctx).metrics});
}

static sleet_status inlet_open(sleet_context *ctx) {
    const sleet_inlet_config config = config_of(ctx);
    sleet_inlet *inlet = sleet_state(ctx);
    inlet->clock = (sleet_event_clock){
        sleet_duration_or(config.lateness, config.live ? SLEET_LIVE_WAIT : 0), SLEET_TIME_MIN};
    return SLEET_OK;
}

static sleet_status inlet_next(sleet_context *ctx) {
    (void)ctx;
    return SLEET_AGAIN;
}

static sleet_status inlet_save(sleet_context *ctx) {
    return sleet_save(ctx, sleet_home_group(ctx),
                      SLEET_VALUES(sleet_i64(ctx->task->out.watermark)));
}

static sleet_status inlet_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    if (!record_has_shape(record, "i")) return SLEET_ERR_STATE;
    sleet_watermark_advance(ctx, record.items->i64);
    return SLEET_OK;
}

const sleet_operator sleet_inlet_operator = {
    .name = "inlet",
    .config_size = sizeof(sleet_inlet_config),
    .declare = inlet_declare,
    .state_size = sizeof(sleet_inlet),
    .open = inlet_open,
    .next = inlet_next,
    .save = inlet_save,
    .restore = inlet_restore,
};

sleet_inlet *inlet_of(task *t) {
    if (t->node->type->next != inlet_next) return NULL;
    sleet_inlet *inlet = t->state;
    inlet->task = t; /* here, because a job that had already finished never opens it */
    return inlet;
}

sleet_status sleet_inlet_push(sleet_inlet *inlet, sleet_values values, sleet_error *err) {
    task *t = inlet->task;
    if (t->spout.exhausted || !task_may_emit(t)) return SLEET_END;
    if (task_is_full(t)) return SLEET_AGAIN;
    const sleet_status status = sleet_emit(&t->context, values);
    t->out.mistake = SLEET_OK; /* the caller is told, and still has the tuple */
    if (status != SLEET_OK) return context_blame(&t->context, status, err);

    const sleet_schema *schema = &t->node->streams[STREAM_DEFAULT];
    if (schema->time_field == SLEET_NO_FIELD) return SLEET_OK;
    sleet_time time = values.items[schema->time_field].time;
    if (schema->live && !schema->descending)
        time = time_min(time, sleet_trusted_time(&t->context, SLEET_TIME_MAX));
    sleet_event_clock_observe(&inlet->clock, sleet_time_mirror(time, schema->descending));
    sleet_watermark_advance(&t->context, inlet->clock.watermark);
    return SLEET_OK;
}

void sleet_inlet_watermark(sleet_inlet *inlet, sleet_time watermark) {
    sleet_watermark_advance(&inlet->task->context, watermark);
}

void sleet_inlet_end(sleet_inlet *inlet) {
    inlet->task->spout.exhausted = true;
}

uint64_t sleet_inlet_position(const sleet_inlet *inlet) {
    return *inlet->task->counts.emitted;
}
