#include "fake_store.h"

#include "support/files.h"
#include "support/process.h"

static fake_state *state_of(const sleet_store_call *call) {
    return ((const fake_config *)call->config)->state;
}

fake_state *fake_state_new(void) {
    return memset(scratch_alloc(sizeof(fake_state)), 0, sizeof(fake_state));
}

static sleet_status health(const sleet_store_call *call) {
    if (state_of(call)->broken)
        return sleet_error_set(call->err, SLEET_ERR_INVALID, "no such table");
    return state_of(call)->down ? sleet_error_set(call->err, SLEET_ERR_IO, "it is down") : SLEET_OK;
}

static sleet_status connect(const sleet_store_call *call) {
    *(fake_state **)call->connection = state_of(call);
    state_of(call)->connects++;
    return health(call);
}

static void disconnect(void *connection) {
    (*(fake_state **)connection)->disconnects++;
}

static sleet_status describe(const sleet_store_call *call, sleet_arena *arena,
                             const sleet_fields **columns) {
    (void)call;
    *columns = sleet_arena_fields(arena, SLEET_FIELDS("owner", "place"));
    return SLEET_OK;
}

static sleet_status pause_briefly(const sleet_store_call *call) {
    sleep_for(SLEET_MILLIS(1));
    return sleet_deadline_left(&call->deadline) ? SLEET_OK : SLEET_ERR_TIMEOUT;
}

static sleet_status query(sleet_store_call *call, const sleet_values *keys, size_t count) {
    fake_state *state = state_of(call);
    SLEET_TRY(health(call));
    state->queries++;
    state->keys += (int)count;
    if ((int)count > state->largest) state->largest = (int)count;
    for (state->under_way++; state->under_way < state->company;) SLEET_TRY(pause_briefly(call));

    for (size_t i = count; i--;) {
        const int64_t key = keys[i].items[0].i64;
        while (key && key == state->silent_key) SLEET_TRY(pause_briefly(call));
        for (int64_t place = 0; place < key % 4; place++)
            SLEET_TRY(sleet_store_answer(
                call, i, SLEET_VALUES(sleet_i64(key + state->offset), sleet_i64(place)).items));
    }
    if (state->failures <= 0) return SLEET_OK;
    state->failures--;
    return sleet_error_set(call->err, SLEET_ERR_IO, "the line dropped");
}

const sleet_store_type fake_store = {
    .name = "fake",
    .config_size = sizeof(fake_config),
    .connection_size = sizeof(fake_state *),
    .connect = connect,
    .disconnect = disconnect,
    .describe = describe,
    .query = query,
};
