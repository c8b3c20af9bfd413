/* Frames between nodes: losses show, and a batch comes back as it left. */
#include "runtime/transport/columns.h"
#include "runtime/transport/peer_links.h"
#include "support/check.h"

static struct {
    transport *ends[2];
    peer_links peers[2];
} pair;

static void release_pair(void *unused) {
    (void)unused;
    for (size_t i = 0; i < 2; i++) {
        peer_links_release(&pair.peers[i]);
        transport_free(pair.ends[i]);
    }
}

static void connect_pair(void) {
    CHECK_OK(transport_new_pair(&pair.ends[0], &pair.ends[1]));
    for (uint32_t i = 0; i < 2; i++) {
        CHECK_OK(peer_links_init(&pair.peers[i], pair.ends[i], i, 1, 0, &test_error));
        CHECK_OK(peer_links_connect(&pair.peers[i], 1 - i, "", &test_error));
    }
    test_defer(release_pair, NULL);
}

static void send_number(uint64_t number) {
    CHECK_OK(peer_links_send(&pair.peers[0], 1, FRAME_COMMIT, SLEET_VALUES(sleet_u64(number)),
                             &test_error));
}

static sleet_status receive(frame *f) {
    return peer_links_receive(&pair.peers[1], f, &test_error);
}

static void a_lost_last_frame_shows_at_the_next_heartbeats(void) {
    connect_pair();
    frame f;
    sleet_str lost;
    send_number(7);
    send_number(8);
    CHECK_OK(receive(&f));
    CHECK_INT(f.body[0].u64, 7);
    CHECK_OK(pair.ends[1]->receive(pair.ends[1], &lost, NULL));
    CHECK_STATUS(receive(&f), SLEET_AGAIN);
    for (int i = 0; i < 2; i++) CHECK_OK(peer_links_beat(&pair.peers[0], &test_error));
    CHECK_STATUS(receive(&f), SLEET_ERR_WORKER);
    CHECK_TEXT(test_error.message, "frames from worker 0 were lost: number 2 came in place of 1");
}

static void frames_of_another_epoch_are_dropped(void) {
    connect_pair();
    frame f;
    pair.peers[1].epoch = 1;
    send_number(7);
    CHECK_STATUS(receive(&f), SLEET_AGAIN);
}

static void a_truncated_or_misshapen_frame_is_an_error(void) {
    connect_pair();
    frame f;
    sleet_str whole;
    send_number(UINT64_MAX);
    CHECK_OK(pair.ends[1]->receive(pair.ends[1], &whole, NULL));
    for (size_t size = 0; size < whole.size; size++) {
        CHECK_OK(pair.ends[0]->send(pair.ends[0], 1, (sleet_str){pair.peers[0].encoded.data, size},
                                    NULL));
        CHECK_STATUS(receive(&f), SLEET_ERR_WORKER);
    }
    CHECK_OK(peer_links_send(&pair.peers[0], 1, FRAME_COMMIT, SLEET_VALUES(sleet_text("7")), NULL));
    CHECK_STATUS(receive(&f), SLEET_ERR_WORKER);
    CHECK_TEXT(test_error.message, "a damaged frame arrived");
}

static sleet_value random_value(void) {
    static const char text[] = "the quick brown fox\0jumps over it";
    const sleet_type type = (sleet_type)random_below(SLEET_BINARY + 1);
    if (type >= SLEET_STRING)
        return (sleet_value){type, (uint32_t)random_below(sizeof text), {.data = text}};
    return (sleet_value){
        type, 0, {type == SLEET_NULL ? 0 : random_next() >> (type == SLEET_BOOL ? 63 : 0)}};
}

static void add_random_tuple(message *batch, size_t width) {
    sleet_value values[4];
    for (size_t i = 0; i < width; i++) values[i] = random_value();
    const sleet_values list = {values, width};
    const sleet_anchor anchors[] = {{random_next(), random_next()}, {random_next(), random_next()}};
    const size_t anchor_count = random_below(3);
    const sleet_tuple tuple = {
        .values = sleet_values_copy_to(
                      list, message_claim(batch, message_align(sleet_values_footprint(list))))
                      .items,
        .id = message_id_copy_to(anchors, anchor_count,
                                 message_claim(batch, message_id_bytes(anchor_count))),
        .key_hash = random_next(),
        .late_by = (sleet_duration)random_below(2),
    };
    *message_add(batch) = tuple;
}

static void check_same(const sleet_tuple *a, const sleet_tuple *b, size_t width) {
    for (size_t i = 0; i < width; i++)
        CHECK(a->values[i].type == b->values[i].type &&
              sleet_value_equal(&a->values[i], &b->values[i]));
    CHECK(a->key_hash == b->key_hash && a->late_by == b->late_by && !a->id == !b->id);
    CHECK(!a->id || !b->id ||
          (a->id->count == b->id->count &&
           memcmp(a->id->anchors, b->id->anchors, a->id->count * sizeof(sleet_anchor)) == 0));
}

static void a_full_batch_survives_its_columns(void) {
    message_pool pool = {0};
    sleet_buffer scratch = {0};
    for (uint64_t seed = 1; seed <= 20; seed++) {
        random_seed(seed);
        const sleet_fields fields = {(const char *[]){"a", "b", "c", "d"}, seed % 5};
        const sleet_origin origin = {.schema =
                                         &(sleet_schema){"c", "s", &fields, SLEET_NO_FIELD, false}};
        message *sent = message_new_batch(&pool, 0), *got;
        sent->origin = origin;
        while (sent->room > 320) add_random_tuple(sent, fields.count);

        sleet_value body[BATCH_BODY_SIZE];
        CHECK_OK(columns_encode(sent, 3, &scratch, body));
        CHECK_OK(columns_decode(body, &origin, &pool, &got));
        CHECK_INT(got->count, sent->count);
        for (size_t i = 0; i < sent->count; i++)
            check_same(&sent->tuples[i], &got->tuples[i], fields.count);
        message_free(&pool, got);
        for (size_t column = BATCH_TYPES; column < BATCH_BODY_SIZE; column++) {
            if (!body[column].size) continue;
            body[column].size--;
            CHECK_STATUS(columns_decode(body, &origin, &pool, &got), SLEET_ERR_MALFORMED);
            body[column].size++;
        }
        message_free(&pool, sent);
    }
    sleet_buffer_release(&scratch);
    message_pool_release(&pool);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_lost_last_frame_shows_at_the_next_heartbeats),
        TEST(frames_of_another_epoch_are_dropped),
        TEST(a_truncated_or_misshapen_frame_is_an_error),
        TEST(a_full_batch_survives_its_columns),
    };
    return RUN_SUITE("frames", cases, argc, argv);
}
