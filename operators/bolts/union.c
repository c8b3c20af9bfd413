#include <sleet/bolts.h>

static sleet_status union_declare(sleet_context *ctx) {
    sleet_declare_traits(ctx, SLEET_PASSES_THROUGH);
    return sleet_inputs_check_alike(ctx);
}

const sleet_operator sleet_union_operator = {
    .name = "union",
    .declare = union_declare,
    .process_columns = sleet_emit_columns,
};
