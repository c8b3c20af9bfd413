/* What a bolt can ask about its inputs taken together. */
#include <sleet/declare.h>

sleet_status sleet_inputs_check_alike(sleet_context *ctx) {
    for (size_t input = 1; input < sleet_input_count(ctx); input++) {
        const sleet_schema *a = sleet_input_schema(ctx, 0), *b = sleet_input_schema(ctx, input);
        char a_fields[400], b_fields[400];
        if (!sleet_fields_equal(a->fields, b->fields))
            return sleet_fail(
                ctx, SLEET_ERR_INVALID,
                "its inputs must have the same fields: \"%s\" has %s; \"%s\" has %s", a->component,
                sleet_fields_format(a->fields, a_fields, sizeof a_fields), b->component,
                sleet_fields_format(b->fields, b_fields, sizeof b_fields));
        if (a->time_field != b->time_field || a->descending != b->descending)
            return sleet_fail(ctx, SLEET_ERR_INVALID,
                              "inputs \"%s\" and \"%s\" must have their event time in the same "
                              "field and the same direction",
                              a->component, b->component);
    }
    return SLEET_OK;
}

enum { LIVE = 1 << 0, ANY_ORDER = 1 << 1 };

/* Whether an input that has an event time has all of these properties. */
static bool any_input_is(const sleet_context *ctx, unsigned wanted) {
    for (size_t i = 0; i < sleet_input_count(ctx); i++) {
        const sleet_schema *input = sleet_input_schema(ctx, i);
        const unsigned has = (input->live ? LIVE : 0) | (input->any_order ? ANY_ORDER : 0);
        if (input->time_field != SLEET_NO_FIELD && (has & wanted) == wanted) return true;
    }
    return false;
}

bool sleet_keeps_late(const sleet_context *ctx, sleet_late_rule rule) {
    return rule == SLEET_LATE_DEFAULT ? any_input_is(ctx, ANY_ORDER) : rule == SLEET_LATE_KEEP;
}

bool sleet_inputs_live(const sleet_context *ctx) {
    return any_input_is(ctx, LIVE);
}

bool sleet_inputs_need_key_clocks(const sleet_context *ctx) {
    return any_input_is(ctx, LIVE | ANY_ORDER);
}

bool sleet_inputs_whole(const sleet_context *ctx) {
    for (size_t i = 0; i < sleet_input_count(ctx); i++)
        if (!sleet_input_schema(ctx, i)->whole) return false;
    return sleet_input_count(ctx) > 0;
}
