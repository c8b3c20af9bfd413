/* Frames between nodes: losses show, and a batch comes back as it left. */
#include "runtime/transport/batch_frame.h"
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

typedef struct sent_row {
    sleet_value values[4];
    sleet_anchor anchors[2];
    size_t anchor_count;
    sleet_duration late_by;
} sent_row;

static void add_random_row(message *m, sent_row *row) {
    *row = (sent_row){.anchors = {{random_next(), random_next()}, {random_next(), random_next()}},
                      .anchor_count = random_below(3),
                      .late_by = (sleet_duration)random_below(2)};
    for (size_t i = 0; i < m->batch.width; i++) row->values[i] = random_value();
    CHECK_OK(sleet_batch_append(&m->batch, row->values, row->late_by));
    if (row->anchor_count)
        CHECK_OK(message_set_last_id(m, (sleet_message_id){row->anchors, row->anchor_count}));
}

static void check_same(const sent_row *sent, const message *got, size_t row) {
    sleet_value values[4];
    sleet_batch_row(&got->batch, row, values);
    for (size_t i = 0; i < got->batch.width; i++)
        CHECK(sent->values[i].type == values[i].type &&
              sleet_value_equal(&sent->values[i], &values[i]));
    const sleet_message_id id = message_id_of(got, row);
    CHECK(sent->late_by == got->batch.late_by[row] && sent->anchor_count == id.count);
    CHECK(!id.count || memcmp(sent->anchors, id.anchors, id.count * sizeof(sleet_anchor)) == 0);
}

static void a_batch_survives_its_frame(void) {
    static sent_row rows[SLEET_BATCH_ROWS];
    message_pool pool = {0};
    for (uint64_t seed = 1; seed <= 40; seed++) {
        random_seed(seed);
        const sleet_fields fields = {(const char *[]){"a", "b", "c", "d"}, (size_t)(seed % 5)};
        const sleet_origin origin = {
            .schema = &(sleet_schema){
                .component = "c", .stream = "s", .fields = &fields, .time_field = SLEET_NO_FIELD}};
        const size_t count = seed % 2 ? SLEET_BATCH_ROWS : 1 + random_below(SLEET_BATCH_ROWS);
        message *sent = message_new(&pool, MESSAGE_DATA, 0), *got = message_new(&pool, 0, 0);
        sent->origin = origin;
        CHECK_OK(sleet_batch_start(&sent->batch, fields.count, SLEET_BATCH_ROWS));
        for (size_t i = 0; i < count; i++) add_random_row(sent, &rows[i]);

        sleet_value body[BATCH_BODY_SIZE];
        batch_frame_write(sent, 3, body);
        CHECK_OK(batch_frame_read(body, &origin, got));
        CHECK(got->batch.count == count && got->batch.width == fields.count);
        for (size_t i = 0; i < count; i++) check_same(&rows[i], got, i);
        for (size_t part = BATCH_CELLS; part < BATCH_BODY_SIZE; part++) {
            if (!body[part].size) continue;
            message_free(&pool, got);
            got = message_new(&pool, MESSAGE_DATA, 0);
            body[part].size--;
            CHECK_STATUS(batch_frame_read(body, &origin, got), SLEET_ERR_MALFORMED);
            body[part].size++;
        }
        message_free(&pool, got);
        message_free(&pool, sent);
    }
    message_pool_release(&pool);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_lost_last_frame_shows_at_the_next_heartbeats),
        TEST(frames_of_another_epoch_are_dropped),
        TEST(a_truncated_or_misshapen_frame_is_an_error),
        TEST(a_batch_survives_its_frame),
    };
    return RUN_SUITE("frames", cases, argc, argv);
}
