/* Fields and Tuple, with the behaviour that Storm's users expect of them. */
#include "support/check.h"
#include "support/files.h"
#include <sleet/codec.h>

static const sleet_fields *const reading_fields = SLEET_FIELDS("device", "ts", "litres", "note");
static const sleet_message_id id = SLEET_LIST(sleet_anchor, {.root = 5, .edge = 6});

/* A tuple with all that it points to, to be changed at will. */
typedef struct fixture {
    char device[3];
    sleet_value values[4];
    sleet_schema schema;
    sleet_origin origin;
    sleet_tuple tuple;
} fixture;

static fixture *new_reading(void) {
    fixture *made = scratch_alloc(sizeof *made);
    *made = (fixture){
        .device = "p1",
        .values = {sleet_string(made->device, 2), sleet_timestamp(99), sleet_f64(0.5),
                   sleet_null()},
        .schema = {"pumps", "flow", reading_fields, .time_field = 1, .descending = true},
        .origin = {&made->schema, .input = 1, .source_task = 2, .target_task = 3, .created = 4,
                   .batched = true},
        .tuple = {made->values, &made->origin, &id, .key_hash = UINT64_MAX, .late_by = 8},
    };
    return made;
}

static void fields_look_up_both_ways(void) {
    CHECK_INT(sleet_fields_count(reading_fields), 4);
    for (size_t i = 0; i < 4; i++)
        CHECK_INT(sleet_fields_index(reading_fields, sleet_fields_name(reading_fields, i)), i);
    CHECK_TEXT(sleet_fields_name(reading_fields, 0), "device");
    CHECK(!sleet_fields_name(reading_fields, 4));
    CHECK(sleet_fields_index(reading_fields, "Device") == SLEET_NO_FIELD);
    CHECK(sleet_fields_contains(reading_fields, "ts") &&
          !sleet_fields_contains(reading_fields, "t"));
    CHECK(!sleet_fields_contains(NULL, "ts") && !sleet_fields_contains(reading_fields, NULL));
}

static void fields_are_equal_in_names_and_order(void) {
    CHECK(sleet_fields_equal(SLEET_FIELDS("a", "b"), SLEET_FIELDS("a", scratch_printf("b"))));
    CHECK(!sleet_fields_equal(SLEET_FIELDS("a", "b"), SLEET_FIELDS("b", "a")));
    CHECK(!sleet_fields_equal(SLEET_FIELDS("a", "b"), SLEET_FIELDS("a")));
    CHECK(sleet_fields_equal(NULL, &(sleet_fields){0}));
}

static void bad_fields_are_refused(void) {
    CHECK_OK(sleet_fields_check(reading_fields, &test_error));
    CHECK_OK(sleet_fields_check(NULL, &test_error));
    CHECK_STATUS(sleet_fields_check(SLEET_FIELDS("a", "b", "a"), &test_error), SLEET_ERR_INVALID);
    CHECK_TEXT(test_error.message, "field \"a\" is repeated");
    CHECK_STATUS(sleet_fields_check(SLEET_FIELDS("a", ""), &test_error), SLEET_ERR_INVALID);
    CHECK_TEXT(test_error.message, "field 2 of 2 has no name");
    CHECK_STATUS(sleet_fields_check(SLEET_FIELDS(NULL), NULL), SLEET_ERR_INVALID);
    CHECK_STATUS(sleet_fields_check(&(sleet_fields){.count = SLEET_FIELDS_MAX + 1}, &test_error),
                 SLEET_ERR_LIMIT);
    CHECK_TEXT(test_error.message, "there are 4097 fields; the most is 4096");
}

static void an_unknown_name_is_shown_with_the_choices(void) {
    const sleet_fields *fields = SLEET_FIELDS("device", "ts");
    size_t indices[2];
    CHECK_OK(sleet_fields_resolve(fields, SLEET_FIELDS("ts", "device"), indices, &test_error));
    CHECK(indices[0] == 1 && indices[1] == 0);
    CHECK_STATUS(sleet_fields_resolve(fields, SLEET_FIELDS("ts", "devce"), NULL, &test_error),
                 SLEET_ERR_NOT_FOUND);
    CHECK_TEXT(test_error.message, "no field \"devce\"; the fields are \"device\", \"ts\"");
}

static void a_list_of_names_is_cut_to_fit(void) {
    const sleet_fields *fields = SLEET_FIELDS("a", "\xc3\xa9\xc3\xa9z");
    char text[16];
    CHECK_TEXT(sleet_fields_format(fields, text, 13), "\"a\", \"\xc3\xa9\xc3\xa9z\"");
    CHECK_TEXT(sleet_fields_format(fields, text, 12), "\"a\", \"\xc3\xa9...");
    CHECK_TEXT(sleet_fields_format(fields, text, 11), "\"a\", \"...");
    CHECK_TEXT(sleet_fields_format(fields, text, 1), "");
    CHECK_TEXT(sleet_fields_format(NULL, text, sizeof text), "(none)");
}

static void selection_follows_the_order_asked_for(void) {
    const sleet_fields *fields = SLEET_FIELDS("a", "b");
    const sleet_values longer = SLEET_VALUES(sleet_i64(1), sleet_i64(2), sleet_i64(3));
    sleet_value out[2];
    CHECK_OK(sleet_fields_select(fields, SLEET_FIELDS("b", "a"), longer, out));
    CHECK(out[0].i64 == 2 && out[1].i64 == 1);
    CHECK_STATUS(sleet_fields_select(fields, SLEET_FIELDS("c"), longer, out), SLEET_ERR_NOT_FOUND);
    CHECK_STATUS(sleet_fields_select(fields, SLEET_FIELDS("b"), SLEET_VALUES(sleet_null()), out),
                 SLEET_ERR_NOT_FOUND);

    CHECK_OK(sleet_tuple_select(&new_reading()->tuple, SLEET_FIELDS("litres", "device"), out));
    CHECK(
        sleet_values_equal((sleet_values){out, 2}, SLEET_VALUES(sleet_f64(0.5), sleet_text("p1"))));
}

static void a_tuple_is_read_by_position_or_name(void) {
    const sleet_tuple *tuple = &new_reading()->tuple;
    CHECK_INT(sleet_tuple_size(tuple), 4);
    CHECK_INT(sleet_tuple_time(tuple), 99);
    CHECK(sleet_tuple_contains(tuple, "note") && !sleet_tuple_contains(tuple, "site"));
    CHECK(sleet_tuple_named(tuple, "litres") == sleet_tuple_at(tuple, 2));
    double litres = 0;
    CHECK_OK(sleet_get_f64(sleet_tuple_named(tuple, "litres"), &litres));
    CHECK_STATUS(sleet_get_f64(sleet_tuple_named(tuple, "device"), &litres), SLEET_ERR_TYPE);
    CHECK_STATUS(sleet_get_f64(sleet_tuple_named(tuple, "site"), &litres), SLEET_ERR_NOT_FOUND);
    CHECK_STATUS(sleet_get_f64(sleet_tuple_at(tuple, 4), &litres), SLEET_ERR_NOT_FOUND);
    CHECK(litres == 0.5);
}

static void tuples_compare_by_source_fields_and_values(void) {
    enum { CHANGES = 5 };
    fixture *changed[CHANGES], *same = new_reading();
    for (int i = 0; i < CHANGES; i++) changed[i] = new_reading();
    changed[0]->schema.component = "valves";
    changed[1]->schema.stream = "default";
    changed[2]->schema.fields = SLEET_FIELDS("device", "ts", "litres", "remark");
    changed[3]->origin.source_task = 0;
    changed[4]->values[3] = sleet_i64(0);
    for (int i = 0; i < CHANGES; i++) CHECK(!sleet_tuple_equal(&changed[i]->tuple, &same->tuple));
    same->origin.target_task = 0;
    same->origin.created = 0;
    CHECK(sleet_tuple_equal(&same->tuple, &new_reading()->tuple));
}

static void check_detached_reading(sleet_tuple *copy) {
    CHECK(sleet_tuple_equal(copy, &new_reading()->tuple));
    const sleet_origin *origin = copy->origin;
    CHECK(!copy->id && copy->key_hash == UINT64_MAX && copy->late_by == 8);
    CHECK(origin->input == 1 && origin->target_task == 3 && origin->created == 4 &&
          origin->batched);
    CHECK(origin->schema->time_field == 1 && origin->schema->descending);
    sleet_tuple_free(copy);
}

static void a_copy_keeps_its_origin_and_is_unanchored(void) {
    fixture *original = new_reading();
    char component[] = "pumps", first_name[] = "device";
    original->schema.component = component;
    original->schema.fields = SLEET_FIELDS(first_name, "ts", "litres", "note");
    sleet_tuple *copy;
    CHECK_OK(sleet_tuple_copy(&original->tuple, &copy));
    component[0] = first_name[0] = '?';
    memset(original, 0, sizeof *original);
    check_detached_reading(copy);
}

static void a_copy_borrows_nothing_from_the_schema(void) {
    fixture *original = new_reading();
    original->schema.key = original->schema.added = original->schema.metrics = reading_fields;
    original->schema.metric = "note";
    sleet_tuple *copy;
    CHECK_OK(sleet_tuple_copy(&original->tuple, &copy));
    const sleet_schema *schema = copy->origin->schema;
    CHECK(!schema->key && !schema->added && !schema->metric && !schema->metrics);
    sleet_tuple_free(copy);
}

/* The bytes last until the test ends. */
static sleet_str encoded(const sleet_tuple *tuple) {
    sleet_buffer buffer = {0};
    CHECK_OK(sleet_tuple_encode(tuple, &buffer));
    const sleet_str bytes = {memcpy(scratch_alloc(buffer.size), buffer.data, buffer.size),
                             buffer.size};
    sleet_buffer_release(&buffer);
    return bytes;
}

static void the_released_encoding_stays(void) {
    static const char bytes[] = "\x9d\xa5pumps\xa3hot\xc0\xc2"       /* the schema */
                                "\x03\x01\x02\xd6\xff\0\0\0\x09\xc3" /* the origin */
                                "\x07\x08\xa1n\x05"; /* key_hash, late_by, a name and a value */
    sleet_tuple *tuple;
    CHECK_OK(sleet_tuple_decode((sleet_str){bytes, sizeof bytes - 1}, &tuple));
    const sleet_origin *origin = tuple->origin;
    CHECK_TEXT(origin->schema->component, "pumps");
    CHECK_TEXT(origin->schema->stream, "hot");
    CHECK(origin->input == 3 && origin->source_task == 1 && origin->target_task == 2);
    CHECK(origin->created == SLEET_SECONDS(9) && origin->batched);
    CHECK(tuple->key_hash == 7 && tuple->late_by == 8);
    CHECK_INT(sleet_tuple_named(tuple, "n")->i64, 5);
    sleet_tuple_free(tuple);

    CHECK_STATUS(sleet_tuple_decode((sleet_str){bytes, 4}, &tuple), SLEET_ERR_MALFORMED);
    CHECK(!tuple);
}

static void a_tuple_survives_encoding(void) {
    sleet_tuple *decoded;
    CHECK_OK(sleet_tuple_decode(encoded(&new_reading()->tuple), &decoded));
    check_detached_reading(decoded);
}

static void an_empty_tuple_and_a_lone_null_survive_encoding(void) {
    const sleet_fields *shapes[] = {NULL, SLEET_FIELDS("note")};
    for (size_t size = 0; size < 2; size++) {
        fixture *small = new_reading();
        small->schema.fields = shapes[size];
        small->schema.time_field = SLEET_NO_FIELD;
        small->values[0] = sleet_null();
        sleet_tuple *decoded;
        CHECK_OK(sleet_tuple_decode(encoded(&small->tuple), &decoded));
        CHECK(sleet_tuple_size(decoded) == size && sleet_tuple_equal(decoded, &small->tuple));
        CHECK(decoded->origin->schema->time_field == SLEET_NO_FIELD);
        sleet_tuple_free(decoded);
    }
}

static void every_truncation_and_a_trailing_byte_are_refused(void) {
    const sleet_str whole = encoded(&new_reading()->tuple);
    sleet_tuple *decoded;
    for (size_t size = 0; size <= whole.size + 1; size++)
        if (size != whole.size)
            CHECK_STATUS(sleet_tuple_decode((sleet_str){whole.data, size}, &decoded),
                         SLEET_ERR_MALFORMED);
}

static void a_damaged_tuple_is_refused_or_sound(void) {
    const sleet_str whole = encoded(&new_reading()->tuple);
    char *damaged = scratch_alloc(whole.size);
    size_t refused = 0;
    for (size_t change = 0; change < whole.size * 256; change++) {
        memcpy(damaged, whole.data, whole.size);
        damaged[change / 256] = (char)change;
        sleet_tuple *decoded;
        if (sleet_tuple_decode((sleet_str){damaged, whole.size}, &decoded) != SLEET_OK) {
            refused++;
            continue;
        }
        const sleet_schema *schema = decoded->origin->schema;
        CHECK_OK(sleet_fields_check(schema->fields, &test_error));
        if (schema->time_field != SLEET_NO_FIELD)
            CHECK_OK(sleet_get_time(sleet_tuple_at(decoded, schema->time_field), &(sleet_time){0}));
        sleet_tuple_free(decoded);
    }
    CHECK(refused > 0);
}

static void an_oversized_tuple_is_refused(void) {
    fixture *large = new_reading();
    const size_t room = SLEET_TUPLE_BYTES_MAX - large->values[0].size;
    large->values[3] = sleet_binary(scratch_alloc(room + 1), room);
    sleet_str bytes = encoded(&large->tuple);
    sleet_tuple *decoded;
    CHECK_OK(sleet_tuple_decode(bytes, &decoded));
    sleet_tuple_free(decoded);

    large->values[3].size++;
    CHECK_STATUS(sleet_tuple_encode(&large->tuple, &(sleet_buffer){0}), SLEET_ERR_LIMIT);
    CHECK_STATUS(sleet_tuple_copy(&large->tuple, &decoded), SLEET_ERR_LIMIT);

    /* The binary comes last, so the byte before its data is the lowest of its length. */
    ((unsigned char *)bytes.data)[bytes.size++ - room - 1]++;
    CHECK_STATUS(sleet_tuple_decode(bytes, &decoded), SLEET_ERR_LIMIT);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(fields_look_up_both_ways),
        TEST(fields_are_equal_in_names_and_order),
        TEST(bad_fields_are_refused),
        TEST(an_unknown_name_is_shown_with_the_choices),
        TEST(a_list_of_names_is_cut_to_fit),
        TEST(selection_follows_the_order_asked_for),
        TEST(a_tuple_is_read_by_position_or_name),
        TEST(tuples_compare_by_source_fields_and_values),
        TEST(a_copy_keeps_its_origin_and_is_unanchored),
        TEST(a_copy_borrows_nothing_from_the_schema),
        TEST(a_tuple_survives_encoding),
        TEST(the_released_encoding_stays),
        TEST(an_empty_tuple_and_a_lone_null_survive_encoding),
        TEST(every_truncation_and_a_trailing_byte_are_refused),
        TEST(a_damaged_tuple_is_refused_or_sound),
        TEST(an_oversized_tuple_is_refused),
    };
    return RUN_SUITE("tuple", cases, argc, argv);
}
