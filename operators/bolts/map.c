/* Map and filter. A filter is a map that writes no field. */
#include "rows.h"

static void keep_config(void *config, sleet_arena *arena) {
    sleet_map_config *map = config;
    map->reads = sleet_arena_fields(arena, map->reads);
    map->writes = sleet_arena_fields(arena, map->writes);
}

static sleet_status declare(sleet_context *ctx) {
    const sleet_map_config *config = sleet_config(ctx);
    if (!config->apply) return sleet_fail(ctx, SLEET_ERR_INVALID, "it needs a function in `apply`");
    sleet_declare_traits(ctx, SLEET_PASSES_THROUGH);
    SLEET_TRY(rows_declare_reads(ctx, config->reads));
    return rows_declare_writes(ctx, config->writes);
}

static sleet_status declare_map(sleet_context *ctx) {
    const sleet_map_config *config = sleet_config(ctx);
    if (sleet_fields_count(config->writes)) return declare(ctx);
    return sleet_fail(ctx, SLEET_ERR_INVALID,
                      "a map needs `writes`, the fields that it adds or replaces; to write none, "
                      "use SLEET_FILTER");
}

static sleet_status declare_filter(sleet_context *ctx) {
    const sleet_map_config *config = sleet_config(ctx);
    if (!sleet_fields_count(config->writes)) return declare(ctx);
    return sleet_fail(ctx, SLEET_ERR_INVALID,
                      "a filter has no `writes`; use SLEET_MAP, which may drop tuples too");
}

static sleet_status map_open(sleet_context *ctx) {
    const sleet_map_config *config = sleet_config(ctx);
    row_runner *runner = sleet_state(ctx);
    runner->function = config->apply;
    return runner_open(ctx, runner, config->reads, config->writes, config->config);
}

static void map_close(sleet_context *ctx) {
    row_runner *runner = sleet_state(ctx);
    call_release(&runner->call);
}

static sleet_status map_process_columns(sleet_context *ctx, sleet_batch *in) {
    row_runner *runner = sleet_state(ctx);
    SLEET_TRY(runner_begin(runner, in));
    SLEET_TRY(runner_call_all(runner, NULL, NULL));
    return runner_finish(runner);
}

#define MAP_CALLBACKS \
    .config_size = sizeof(sleet_map_config), .keep_config = keep_config, \
    .state_size = sizeof(row_runner), .open = map_open, .close = map_close, \
    .process_columns = map_process_columns

const sleet_operator sleet_map_operator = {.name = "map", .declare = declare_map, MAP_CALLBACKS};
const sleet_operator sleet_filter_operator = {
    .name = "filter", .declare = declare_filter, MAP_CALLBACKS};
