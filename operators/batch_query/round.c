#include "round.h"

#include <stdlib.h>

enum { QUERY_BYTES_MAX = 64 << 20, BLOCK_CELLS = 1024 };

typedef struct found_row {
    size_t key_index;
    const sleet_value *values;
} found_row;

sleet_status round_split(lookup_round *round, size_t partition_size) {
    const size_t count = round->count ? (round->count - 1) / partition_size + 1 : 1;
    round->partitions = calloc(count, sizeof *round->partitions);
    if (!round->partitions) return SLEET_ERR_MEMORY;

    round->partition_count = count;
    atomic_init(&round->unanswered, count);
    for (size_t i = 0; i < count; i++) {
        const size_t first = i * partition_size, left = round->count - first;
        round->partitions[i] = (lookup_partition){
            .round = round, .first = first, .count = left < partition_size ? left : partition_size};
    }
    return SLEET_OK;
}

void round_release(lookup_round *round) {
    for (size_t i = 0; i < round->partition_count; i++) partition_clear(&round->partitions[i]);
    free(round->partitions);
    round->partitions = NULL;
    round->partition_count = 0;
}

const lookup_partition *round_failure(const lookup_round *round) {
    for (size_t i = 0; i < round->partition_count; i++)
        if (round->partitions[i].status != SLEET_OK) return &round->partitions[i];
    return NULL;
}

void partition_clear(lookup_partition *partition) {
    sleet_buffer_release(&partition->found);
    sleet_arena_release(&partition->arena);
    partition->found_bytes = partition->room_cells = 0;
    partition->refusals = NULL;
}

static sleet_value *take_room(lookup_partition *partition, size_t bytes) {
    const size_t cells = bytes / sizeof(sleet_value) + 1;
    if (partition->room_cells < cells) {
        const size_t block = cells + (partition->count > 1 ? BLOCK_CELLS : 0);
        partition->room = sleet_arena_alloc(&partition->arena, block, sizeof(sleet_value));
        partition->room_cells = partition->room ? block : 0;
        if (!partition->room) return NULL;
    }
    partition->room_cells -= cells;
    return partition->room + partition->room_cells;
}

static sleet_status check_index(const sleet_store_call *call, size_t key_index) {
    const size_t count = ((const lookup_call *)call)->partition->count;
    if (key_index < count) return SLEET_OK;
    return sleet_error_set(call->err, SLEET_ERR_INVALID, "the store answered key %zu of %zu",
                           key_index, count);
}

sleet_status sleet_store_refuse(sleet_store_call *call, size_t key_index, const char *reason) {
    SLEET_TRY(check_index(call, key_index));
    lookup_partition *partition = ((lookup_call *)call)->partition;
    sleet_arena *arena = &partition->arena;
    if (!partition->refusals)
        partition->refusals = sleet_arena_alloc(arena, partition->count, sizeof(const char *));
    if (!partition->refusals) return SLEET_ERR_MEMORY;
    const size_t length = sleet_utf8_prefix((sleet_str){reason, strlen(reason)});
    partition->refusals[key_index] = sleet_arena_printf(arena, "%.*s", (int)length, reason);
    return arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

sleet_status sleet_store_answer(sleet_store_call *call, size_t key_index, const sleet_value *row) {
    SLEET_TRY(check_index(call, key_index));
    lookup_partition *partition = ((lookup_call *)call)->partition;
    const sleet_values values = {row, call->columns->count};
    const size_t bytes = sleet_values_footprint(values);
    if (bytes > SLEET_TUPLE_BYTES_MAX) return sleet_store_refuse(call, key_index, ROW_TOO_LARGE);
    partition->found_bytes += bytes + sizeof(found_row);
    if (partition->found_bytes > QUERY_BYTES_MAX)
        return sleet_error_set(call->err, SLEET_ERR_LIMIT,
                               "the rows for %zu keys pass 64 MiB; lower `partition_size`",
                               partition->count);

    sleet_value *room = take_room(partition, bytes);
    if (!room) return SLEET_ERR_MEMORY;
    const found_row found = {key_index, sleet_values_copy_to(values, room).items};
    return sleet_buffer_append(&partition->found, &found, sizeof found);
}

/* A counting sort by key, which keeps each key's rows in the store's order. */
sleet_status partition_succeed(lookup_partition *partition, size_t width) {
    const found_row *found = (const found_row *)partition->found.data;
    const size_t found_count = partition->found.size / sizeof *found;
    sleet_value *cells = sleet_arena_alloc(&partition->arena, found_count * width, sizeof *cells);
    size_t *ends = sleet_arena_alloc(&partition->arena, partition->count, sizeof *ends);
    if (partition->arena.exhausted) return SLEET_ERR_MEMORY;

    for (size_t i = 0; i < found_count; i++) ends[found[i].key_index]++;
    size_t start = 0;
    for (size_t key = 0; key < partition->count; key++) {
        const size_t row_count = ends[key];
        const char *refusal = partition->refusals ? partition->refusals[key] : NULL;
        partition->round->answers[partition->first + key] =
            refusal ? (sleet_answer){.failure = refusal, .refused = true}
                    : (sleet_answer){.rows = cells + start * width, .row_count = row_count};
        ends[key] = start;
        start += row_count;
    }
    for (size_t i = 0; i < found_count; i++)
        memcpy(cells + ends[found[i].key_index]++ * width, found[i].values, width * sizeof *cells);

    sleet_buffer_release(&partition->found);
    return SLEET_OK;
}

void partition_fail(lookup_partition *partition, sleet_status status, const char *message) {
    partition_clear(partition);
    const char *kept = sleet_arena_text(&partition->arena, message);
    partition->status = status;
    partition->failure = kept ? kept : sleet_status_text(status);
    for (size_t key = 0; key < partition->count; key++)
        partition->round->answers[partition->first + key] =
            (sleet_answer){.failure = partition->failure};
}

static bool is_whole(double number) {
    return number >= -0x1p63 && number < 0x1p63 && number == (double)(int64_t)number;
}

sleet_str sleet_store_spell(const sleet_value *value, char room[SLEET_NUMBER_TEXT_MAX]) {
    _Static_assert((int)SLEET_TIME_TEXT_MAX <= (int)SLEET_NUMBER_TEXT_MAX, "a time must fit");
    if (sleet_value_has_data(value))
        return (sleet_str){value->size ? value->data : "", value->size};
    if (value->type == SLEET_NULL) return (sleet_str){"", 0};
    if (value->type == SLEET_BOOL)
        return value->u64 ? (sleet_str){"true", 4} : (sleet_str){"false", 5};
    if (value->type == SLEET_TIME) return (sleet_str){room, sleet_time_format(value->time, room)};

    const bool whole = value->type == SLEET_F64 && is_whole(value->f64);
    const sleet_value number = whole ? sleet_i64((int64_t)value->f64) : *value;
    return (sleet_str){room, sleet_number_format(&number, room)};
}
