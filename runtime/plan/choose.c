#include <sleet/operator.h>

sleet_status sleet_components_choose(sleet_components *components, sleet_arena *arena,
                                     sleet_error *err) {
    if (!components->items) return SLEET_OK;
    sleet_component *all =
        sleet_arena_copy(arena, components->items, components->count * sizeof *all);
    if (!all) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    components->items = all;
    for (sleet_component *each = all; each < all + components->count; each++) {
        if (!each->name || !each->type || !each->type->choose || !each->config) continue;
        sleet_error cause = {0};
        const sleet_status status = each->type->choose(each, arena, &cause);
        if (status != SLEET_OK)
            return sleet_error_set(err, status, "component \"%s\": %s", each->name, cause.message);
    }
    return SLEET_OK;
}
