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
