/* Acked mode: a spout that replays what fails, and a bolt that fails now and then.
 * Every order is printed at least once.
 *
 *     replay --workers 2 */
#include <sleet/sleet.h>

enum { ORDERS = 1000, FAILS_EVERY = 7 };

/* An order's message id is its number. A real spout leaves unacked messages in its broker, where
 * they outlast this process; this one starts over if its worker is restarted. */
typedef struct order_book {
    uint64_t last_sent;
    uint64_t to_replay[ORDERS];
    size_t replay_count;
    uint64_t *acked, *replayed;
} order_book;

static sleet_status orders_open(sleet_context *ctx) {
    order_book *book = sleet_state(ctx);
    SLEET_TRY(sleet_counter(ctx, "acked", &book->acked));
    return sleet_counter(ctx, "replayed", &book->replayed);
}

/* The spout ends once this has returned SLEET_END and nothing that it sent can still fail. */
static sleet_status orders_next(sleet_context *ctx) {
    order_book *book = sleet_state(ctx);
    if (!book->replay_count && book->last_sent == ORDERS) return SLEET_END;
    const uint64_t order =
        book->replay_count ? book->to_replay[--book->replay_count] : ++book->last_sent;
    return sleet_emit_with(ctx, SLEET_VALUES(sleet_u64(order)),
                           &(sleet_emit_options){.message_id = order});
}

static sleet_status orders_ack(sleet_context *ctx, uint64_t order) {
    (void)order;
    const order_book *book = sleet_state(ctx);
    ++*book->acked;
    return SLEET_OK;
}

static sleet_status orders_fail(sleet_context *ctx, uint64_t order) {
    order_book *book = sleet_state(ctx);
    book->to_replay[book->replay_count++] = order;
    ++*book->replayed;
    return SLEET_OK;
}

static const sleet_operator order_operator = {
    .name = "orders",
    .state_size = sizeof(order_book),
    .open = orders_open,
    .next = orders_next,
    .ack = orders_ack,
    .fail = orders_fail,
};

/* SLEET_OK acks the input, and what was emitted is anchored to it. SLEET_NACK fails it. */
static sleet_status ship(sleet_context *ctx, const sleet_tuple *in) {
    uint64_t *attempts = sleet_state(ctx);
    return ++*attempts % FAILS_EVERY ? sleet_forward(ctx, in) : SLEET_NACK;
}

static const sleet_operator shipping_operator = {
    .name = "shipping",
    .state_size = sizeof(uint64_t),
    .process = ship,
};

static const sleet_topology replay = {
    .name = "replay",
    .acked = true,
    .max_pending = 100,
    .components = SLEET_COMPONENTS(
        {.name = "orders", .type = &order_operator, .fields = SLEET_FIELDS("order")},
        {.name = "shipping",
         .type = &shipping_operator,
         .inputs = SLEET_INPUTS({.from = "orders", .grouping = SLEET_BY_SHUFFLE}),
         .parallelism = SLEET_PER_WORKER},
        {.name = "out", SLEET_FILE_SINK(.path = "-"), SLEET_FROM("shipping")}),
};

int main(int argc, char **argv) {
    return sleet_main(&replay, argc, argv);
}
