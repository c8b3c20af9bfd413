#include "support/check.h"
#include "support/files.h"
#include "tuple/samples.h"
#include <float.h>
#include <math.h>

#define CELL(value) (SLEET_VALUES(value).items)

static void getters_return_their_own_type(void) {
    bool truth = false;
    sleet_time time = 0;
    sleet_str data = {0};
    CHECK_OK(sleet_get_bool(CELL(sleet_bool(true)), &truth));
    CHECK(truth);
    CHECK_OK(sleet_get_time(CELL(sleet_timestamp(-5)), &time));
    CHECK_INT(time, -5);
    CHECK_OK(sleet_get_string(CELL(sleet_string("a\0b", 3)), &data));
    CHECK(data.size == 3 && memcmp(data.data, "a\0b", 3) == 0);
    CHECK_OK(sleet_get_binary(CELL(sleet_binary("\xff", 1)), &data));
    CHECK(data.size == 1 && data.data[0] == '\xff');
}

/* The types that each getter takes, as a bit for each. */
static void check_getters(const sleet_value *value, sleet_status refusal) {
    const unsigned integers = 1U << SLEET_I64 | 1U << SLEET_U64,
                   numbers = integers | 1U << SLEET_F64;
    const struct {
        sleet_status status;
        unsigned takes;
    } calls[] = {
        {sleet_get_bool(value, &(bool){0}), 1U << SLEET_BOOL},
        {sleet_get_i8(value, &(int8_t){0}), integers},
        {sleet_get_i16(value, &(int16_t){0}), integers},
        {sleet_get_i32(value, &(int32_t){0}), integers},
        {sleet_get_i64(value, &(int64_t){0}), integers},
        {sleet_get_u64(value, &(uint64_t){0}), integers},
        {sleet_get_f32(value, &(float){0}), numbers},
        {sleet_get_f64(value, &(double){0}), numbers},
        {sleet_get_time(value, &(sleet_time){0}), 1U << SLEET_TIME},
        {sleet_get_string(value, &(sleet_str){0}), 1U << SLEET_STRING},
        {sleet_get_binary(value, &(sleet_str){0}), 1U << SLEET_BINARY},
    };
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        CHECK_STATUS(calls[i].status,
                     value && calls[i].takes >> value->type & 1 ? SLEET_OK : refusal);
}

static void getters_refuse_every_other_type(void) {
    const sleet_values all =
        SLEET_VALUES(sleet_null(), sleet_bool(true), sleet_i64(1), sleet_u64(1), sleet_f64(1),
                     sleet_timestamp(1), sleet_text("1"), sleet_binary("1", 1));
    for (size_t i = 0; i < all.count; i++) check_getters(&all.items[i], SLEET_ERR_TYPE);
    check_getters(NULL, SLEET_ERR_NOT_FOUND);
}

#define CHECK_LIMITS(getter, type, least, most) \
    do { \
        type got = 0; \
        CHECK(getter(CELL(sleet_i64(least)), &got) == SLEET_OK && got == (least)); \
        CHECK(getter(CELL(sleet_u64(most)), &got) == SLEET_OK && got == (most)); \
        CHECK_STATUS(getter(CELL(sleet_i64((int64_t)(least)-1)), &got), SLEET_ERR_RANGE); \
        CHECK_STATUS(getter(CELL(sleet_i64((int64_t)(most) + 1)), &got), SLEET_ERR_RANGE); \
        CHECK_STATUS(getter(CELL(sleet_u64(UINT64_MAX)), &got), SLEET_ERR_RANGE); \
        CHECK(got == (most)); \
    } while (0)

static void narrow_getters_check_the_range(void) {
    CHECK_LIMITS(sleet_get_i8, int8_t, INT8_MIN, INT8_MAX);
    CHECK_LIMITS(sleet_get_i16, int16_t, INT16_MIN, INT16_MAX);
    CHECK_LIMITS(sleet_get_i32, int32_t, INT32_MIN, INT32_MAX);
    CHECK_STATUS(sleet_get_i64(CELL(sleet_u64(UINT64_C(1) << 63)), &(int64_t){0}), SLEET_ERR_RANGE);
    CHECK_STATUS(sleet_get_u64(CELL(sleet_i64(-1)), &(uint64_t){0}), SLEET_ERR_RANGE);

    float narrow = 0;
    CHECK(sleet_get_f32(CELL(sleet_f64(FLT_MAX)), &narrow) == SLEET_OK && narrow == FLT_MAX);
    CHECK_STATUS(sleet_get_f32(CELL(sleet_f64(-1e39)), &narrow), SLEET_ERR_RANGE);
    CHECK(sleet_get_f32(CELL(sleet_f64(INFINITY)), &narrow) == SLEET_OK && isinf(narrow));
    CHECK(sleet_get_f32(CELL(sleet_i64(-3)), &narrow) == SLEET_OK && narrow == -3);
}

static void order_is_total_and_exact(void) {
    const sleet_values rising = SLEET_VALUES(
        sleet_null(), sleet_bool(false), sleet_bool(true), sleet_f64(-INFINITY), sleet_f64(-0x1p64),
        sleet_i64(INT64_MIN), sleet_i64(INT64_MIN + 1), sleet_f64(-1.5), sleet_i64(-1),
        sleet_u64(0), sleet_f64(5e-324), sleet_f64(0x1p53), sleet_i64((INT64_C(1) << 53) + 1),
        sleet_f64(0x1p53 + 2), sleet_i64(INT64_MAX), sleet_f64(0x1p63),
        sleet_u64((UINT64_C(1) << 63) + 1), sleet_u64(UINT64_MAX), sleet_f64(0x1p64),
        sleet_f64(INFINITY), sleet_f64(NAN), sleet_timestamp(SLEET_TIME_MIN), sleet_timestamp(0),
        sleet_string(NULL, 0), sleet_text("a"), sleet_string("a\0", 2), sleet_text("b"),
        sleet_text("\xc3\xa9"), sleet_binary("", 0), sleet_binary("a", 1));
    for (size_t a = 0; a < rising.count; a++) {
        for (size_t b = 0; b < rising.count; b++) {
            CHECK_INT(sleet_value_compare(&rising.items[a], &rising.items[b]), (a > b) - (a < b));
            CHECK_INT(sleet_value_equal(&rising.items[a], &rising.items[b]), a == b);
        }
    }
}

static void numbers_are_equal_across_types(void) {
    const sleet_values left = SLEET_VALUES(sleet_i64(3), sleet_u64(3), sleet_f64(-0.0),
                                           sleet_f64(-0.0), sleet_f64(NAN), sleet_f64(-0x1p63));
    const sleet_values right = SLEET_VALUES(sleet_u64(3), sleet_f64(3), sleet_i64(0), sleet_f64(0),
                                            sleet_f64(-NAN), sleet_i64(INT64_MIN));
    CHECK(sleet_values_equal(left, right));
    CHECK(sleet_values_hash(left) == sleet_values_hash(right));
    CHECK(!sleet_values_equal(left, (sleet_values){right.items, right.count - 1}));
}

static void strings_differ_in_any_byte(void) {
    char left[40], right[40];
    memset(left, 'x', sizeof left);
    for (size_t size = 1; size <= sizeof left; size++) {
        for (size_t at = 0; at < sizeof left; at++) {
            memcpy(right, left, sizeof right);
            right[at] = 'y';
            CHECK_INT(
                sleet_value_equal(CELL(sleet_string(left, size)), CELL(sleet_string(right, size))),
                at >= size);
        }
    }
}

static void order_is_consistent_on_random_values(void) {
    random_seed(1);
    for (int i = 0; i < 100000; i++) {
        const sleet_value a = sample_value(), b = sample_value(), c = sample_value();
        const int order = sleet_value_compare(&a, &b);
        CHECK_INT(sleet_value_compare(&b, &a), -order);
        CHECK_INT(sleet_value_equal(&a, &b), order == 0);
        if (order <= 0 && sleet_value_compare(&b, &c) <= 0) CHECK(sleet_value_compare(&a, &c) <= 0);
    }
}

static void a_copy_owns_its_data(void) {
    char name[] = "pump";
    const sleet_values original =
        SLEET_VALUES(sleet_text(name), sleet_i64(7), sleet_string(NULL, 0), sleet_binary(name, 2));
    CHECK_INT(sleet_values_footprint(original), 4 * sizeof(sleet_value) + 6);
    const sleet_values copy =
        sleet_values_copy_to(original, scratch_alloc(sleet_values_footprint(original)));
    name[0] = 'j';
    CHECK(sleet_values_equal(copy, SLEET_VALUES(sleet_text("pump"), sleet_i64(7), sleet_text(""),
                                                sleet_binary("pu", 2))));
    CHECK_INT(sleet_values_copy_to((sleet_values){0}, NULL).count, 0);
}

static void each_type_has_a_name(void) {
    const char *names = "";
    for (int type = SLEET_NULL; type <= SLEET_BINARY; type++)
        names = scratch_printf("%s %s", names, sleet_type_name((sleet_type)type));
    CHECK_TEXT(names, " null bool int64 uint64 double time string binary");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(getters_return_their_own_type),
        TEST(getters_refuse_every_other_type),
        TEST(narrow_getters_check_the_range),
        TEST(order_is_total_and_exact),
        TEST(numbers_are_equal_across_types),
        TEST(strings_differ_in_any_byte),
        TEST(order_is_consistent_on_random_values),
        TEST(a_copy_owns_its_data),
        TEST(each_type_has_a_name),
    };
    return RUN_SUITE("value", cases, argc, argv);
}
