#include "support/check.h"
#include "support/files.h"
#include "tuple/samples.h"
#include <jansson.h>
#include <sleet/codec.h>
#include <stdlib.h>

enum { CAPACITY = 40 };

static void release_buffer(void *buffer) {
    sleet_buffer_release(buffer);
}

static sleet_buffer *new_buffer(void) {
    sleet_buffer *buffer = scratch_alloc(sizeof *buffer);
    test_defer(release_buffer, buffer);
    return buffer;
}

/* From pairs of hex digits with one character between them. */
static sleet_str from_hex(const char *hex) {
    const size_t size = (strlen(hex) + 1) / 3;
    char *bytes = scratch_alloc(size);
    for (size_t i = 0; i < size; i++) bytes[i] = (char)strtoul(hex + 3 * i, NULL, 16);
    return (sleet_str){bytes, size};
}

static bool same_bytes(sleet_str a, sleet_str b) {
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

/* Decodes from an allocation of just that size, so that ASan sees a read past its end. */
static void check_refused(sleet_str bytes, sleet_status expected) {
    char *exact = bytes.size ? malloc(bytes.size) : NULL;
    if (exact) memcpy(exact, bytes.data, bytes.size);
    sleet_str rest = {exact, bytes.size};
    sleet_value out[CAPACITY];
    const sleet_status status = sleet_values_decode(&rest, out, CAPACITY, &(size_t){0});
    const bool stayed = rest.data == exact && rest.size == bytes.size;
    free(exact);
    CHECK_STATUS(status, expected);
    CHECK(stayed);
}

static void the_encoding_is_plain_msgpack(void) {
    sleet_buffer *buffer = new_buffer();
    CHECK_OK(sleet_values_encode(
        SLEET_VALUES(sleet_null(), sleet_bool(true), sleet_i64(-33), sleet_u64(256), sleet_f64(3),
                     sleet_text("p1"), sleet_binary("", 0), sleet_timestamp(SLEET_SECONDS(1))),
        buffer));
    CHECK(same_bytes((sleet_str){buffer->data, buffer->size},
                     from_hex("98 c0 c3 d0 df cd 01 00 cb 40 08 00 00 00 00 00 00 a2 70 31 c4 00 "
                              "d6 ff 00 00 00 01")));
}

static sleet_values sample_list(sleet_value *room) {
    const size_t count = random_below(CAPACITY + 1);
    for (size_t i = 0; i < count; i++) room[i] = sample_value();
    return (sleet_values){room, count};
}

static void random_lists_come_back_one_after_another(void) {
    enum { LISTS = 3000 };
    sleet_buffer *buffer = new_buffer();
    sleet_value room[CAPACITY], out[CAPACITY];
    random_seed(3);
    for (int i = 0; i < LISTS; i++) CHECK_OK(sleet_values_encode(sample_list(room), buffer));

    sleet_str rest = {buffer->data, buffer->size};
    random_seed(3);
    for (int i = 0; i < LISTS; i++) {
        const sleet_values sent = sample_list(room);
        sleet_values got = {out, 0};
        CHECK_OK(sleet_values_decode(&rest, out, sent.count, &got.count));
        CHECK(sleet_values_equal(sent, got));
        for (size_t j = 0; j < sent.count; j++) {
            const bool fits = room[j].type == SLEET_U64 && room[j].u64 <= INT64_MAX;
            CHECK_INT(out[j].type, fits ? SLEET_I64 : room[j].type);
            CHECK(sleet_value_has_data(&out[j]) ? out[j].data != NULL : out[j].u64 == room[j].u64);
        }
    }
    CHECK_INT(rest.size, 0);
}

static void every_truncation_is_refused(void) {
    sleet_buffer *buffer = new_buffer();
    sleet_value room[CAPACITY];
    random_seed(4);
    for (int i = 0; i < 100; i++) {
        buffer->size = 0;
        CHECK_OK(sleet_values_encode(sample_list(room), buffer));
        for (size_t size = 0; size < buffer->size; size++)
            check_refused((sleet_str){buffer->data, size}, SLEET_ERR_MALFORMED);
    }
}

static void wrong_bytes_get_their_own_status(void) {
    static const struct {
        const char *hex;
        sleet_status status;
    } cases[] = {
        {"01", SLEET_ERR_MALFORMED},
        {"80", SLEET_ERR_MALFORMED},
        {"91 c1", SLEET_ERR_MALFORMED},
        {"dc 00 29", SLEET_ERR_LIMIT},
        {"dd ff ff ff ff", SLEET_ERR_LIMIT},
        {"91 db ff ff ff ff 61", SLEET_ERR_MALFORMED},
        {"91 c6 ff ff ff ff 61", SLEET_ERR_MALFORMED},
        {"91 c9 ff ff ff ff ff", SLEET_ERR_MALFORMED},
        {"91 90", SLEET_ERR_TYPE},
        {"91 dd ff ff ff ff", SLEET_ERR_TYPE},
        {"91 df ff ff ff ff", SLEET_ERR_TYPE},
        {"91 d4 01 00", SLEET_ERR_TYPE},
        {"91 d4 ff 00", SLEET_ERR_MALFORMED},                      /* a time of one byte */
        {"91 d7 ff ee 6b 28 00 00 00 00 00", SLEET_ERR_MALFORMED}, /* 10^9 nanoseconds */
        /* One nanosecond past each end of time. */
        {"91 c7 0c ff 32 f2 d8 00 00 00 00 02 25 c1 7d 04", SLEET_ERR_RANGE},
        {"91 c7 0c ff 08 a7 f1 ff ff ff ff fd da 3e 82 fb", SLEET_ERR_RANGE},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        check_refused(from_hex(cases[i].hex), cases[i].status);
}

static void large_values_and_the_ends_of_time_come_back(void) {
    const size_t size = SLEET_TUPLE_BYTES_MAX + 1;
    const sleet_values sent =
        SLEET_VALUES(sleet_binary(scratch_alloc(size), size), sleet_timestamp(SLEET_TIME_MIN),
                     sleet_timestamp(SLEET_TIME_MAX));
    sleet_buffer *buffer = new_buffer();
    CHECK_OK(sleet_values_encode(sent, buffer));
    sleet_value out[3];
    sleet_values got = {out, 0};
    CHECK_OK(sleet_values_decode(&(sleet_str){buffer->data, buffer->size}, out, 3, &got.count));
    CHECK(sleet_values_equal(sent, got));
}

static void a_refused_list_leaves_the_buffer_as_it_was(void) {
    sleet_buffer *buffer = new_buffer();
    CHECK_OK(sleet_values_encode((sleet_values){0}, buffer));
    CHECK_STATUS(sleet_values_encode(SLEET_VALUES(sleet_binary("", SIZE_MAX)), buffer),
                 SLEET_ERR_LIMIT);
    CHECK_STATUS(
        sleet_values_encode(SLEET_VALUES(sleet_i64(1), {.type = SLEET_BINARY + 1}), buffer),
        SLEET_ERR_TYPE);
    CHECK(same_bytes((sleet_str){buffer->data, buffer->size}, from_hex("90")));
}

/* msgpack-test-suite, by Yusuke Kawasaki */

static sleet_status expected_time(const json_t *parts, sleet_value *out) {
    const int64_t seconds = json_integer_value(json_array_get(parts, 0));
    if (llabs(seconds) > SLEET_TIME_MAX / SLEET_SECONDS(1)) return SLEET_ERR_RANGE;
    *out = sleet_timestamp(SLEET_SECONDS(seconds) + json_integer_value(json_array_get(parts, 1)));
    return SLEET_OK;
}

static sleet_status expected_value(const json_t *entry, sleet_value *out) {
    const json_t *given;
    if (json_object_get(entry, "nil")) {
        *out = sleet_null();
    } else if ((given = json_object_get(entry, "bool"))) {
        *out = sleet_bool(json_is_true(given));
    } else if ((given = json_object_get(entry, "bignum"))) {
        const char *text = json_string_value(given);
        *out =
            *text == '-' ? sleet_i64(strtoll(text, NULL, 10)) : sleet_u64(strtoull(text, NULL, 10));
    } else if ((given = json_object_get(entry, "number"))) {
        *out = json_is_real(given) ? sleet_f64(json_real_value(given))
                                   : sleet_i64(json_integer_value(given));
    } else if ((given = json_object_get(entry, "string"))) {
        *out = sleet_text(json_string_value(given));
    } else if ((given = json_object_get(entry, "binary"))) {
        const sleet_str bytes = from_hex(json_string_value(given));
        *out = sleet_binary(bytes.data, bytes.size);
    } else {
        given = json_object_get(entry, "timestamp");
        return given ? expected_time(given, out) : SLEET_ERR_TYPE;
    }
    return SLEET_OK;
}

/* Each listed encoding must give the value, and ours must be among them. Returns their number. */
static size_t check_entry(const json_t *entry, sleet_buffer *buffer) {
    sleet_value expected = sleet_null(), got;
    const sleet_status status = expected_value(entry, &expected);
    buffer->size = 0;
    CHECK_OK(sleet_values_encode((sleet_values){&expected, 1}, buffer));
    bool listed = false;
    const json_t *encodings = json_object_get(entry, "msgpack");
    for (size_t i = 0; i < json_array_size(encodings); i++) {
        sleet_str bytes = from_hex(json_string_value(json_array_get(encodings, i)));
        listed |= same_bytes(bytes, (sleet_str){buffer->data + 1, buffer->size - 1});
        CHECK_STATUS(sleet_value_decode(&bytes, &got), status);
        if (status != SLEET_OK) continue;
        CHECK(bytes.size == 0 && sleet_value_equal(&got, &expected));
        CHECK(sleet_value_hash(&got, 0) == sleet_value_hash(&expected, 0));
    }
    CHECK(listed || status != SLEET_OK);
    return json_array_size(encodings);
}

static void the_public_suite_passes(void) {
    json_t *groups =
        json_load_file(shared_data("msgpack-test-suite/msgpack-test-suite.json"), 0, NULL);
    sleet_buffer *buffer = new_buffer();
    size_t encodings = 0;
    for (void *at = json_object_iter(groups); at; at = json_object_iter_next(groups, at)) {
        const json_t *group = json_object_iter_value(at);
        for (size_t i = 0; i < json_array_size(group); i++)
            encodings += check_entry(json_array_get(group, i), buffer);
    }
    json_decref(groups);
    CHECK_INT(encodings, 233);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(the_encoding_is_plain_msgpack),
        TEST(random_lists_come_back_one_after_another),
        TEST(every_truncation_is_refused),
        TEST(wrong_bytes_get_their_own_status),
        TEST(large_values_and_the_ends_of_time_come_back),
        TEST(a_refused_list_leaves_the_buffer_as_it_was),
        TEST(the_public_suite_passes),
    };
    return RUN_SUITE("codec", cases, argc, argv);
}
