/* The buffer, the arena and the error message. */
#include "support/check.h"
#include "support/files.h"
#include <sleet/arena.h>
#include <sleet/buffer.h>

static void a_buffer_grows_and_keeps_its_text(void) {
    sleet_buffer buffer = {0};
    CHECK_OK(sleet_buffer_append(&buffer, NULL, 0));
    CHECK(buffer.data && buffer.size == 0);
    const char *expected = "";
    for (int width = 0; width < 200; width++) {
        CHECK_OK(sleet_buffer_append(&buffer, "<", 1));
        CHECK_OK(sleet_buffer_printf(&buffer, "%*d", width, width));
        expected = scratch_printf("%s<%*d", expected, width, width);
        CHECK_TEXT(buffer.data, expected);
        CHECK_INT(buffer.size, strlen(expected));
    }
    CHECK_STATUS(sleet_buffer_reserve(&buffer, SIZE_MAX), SLEET_ERR_MEMORY);
    CHECK_TEXT(buffer.data, expected);
    sleet_buffer_release(&buffer);
    CHECK(!buffer.data && buffer.size == 0 && buffer.capacity == 0);
}

static void an_arena_makes_deep_copies(void) {
    sleet_arena arena = {0};
    char name[] = "device";
    const sleet_fields *fields = sleet_arena_fields(&arena, SLEET_FIELDS(name, "ts"));
    const char *text = sleet_arena_text(&arena, name);
    const char *printed = sleet_arena_printf(&arena, "%s %d", name, 7);
    name[0] = '?';
    CHECK(sleet_fields_equal(fields, SLEET_FIELDS("device", "ts")));
    CHECK_TEXT(text, "device");
    CHECK_TEXT(printed, "device 7");
    CHECK(!sleet_arena_text(&arena, NULL) && !sleet_arena_fields(&arena, NULL));
    CHECK(!sleet_arena_copy(&arena, NULL, 8) && !arena.exhausted);
    sleet_arena_release(&arena);
}

static void an_arena_gives_zeros_and_remembers_a_failure(void) {
    sleet_arena arena = {0};
    const int64_t *numbers = sleet_arena_alloc(&arena, 3, sizeof *numbers);
    CHECK((uintptr_t)numbers % _Alignof(max_align_t) == 0 && numbers[0] == 0 && numbers[2] == 0);
    CHECK(!sleet_arena_alloc(&arena, SIZE_MAX / 8 + 2, 8));
    CHECK(sleet_arena_alloc(&arena, 0, 8) && arena.exhausted);
    sleet_arena_release(&arena);
    CHECK(!arena.blocks && !arena.exhausted);
}

static void a_message_can_be_put_before_the_old_one(void) {
    sleet_error err;
    sleet_error_set(&err, SLEET_ERR_IO, "disk full");
    CHECK_STATUS(sleet_error_set(&err, SLEET_ERR_STATE, "saving: %s", err.message),
                 SLEET_ERR_STATE);
    CHECK_TEXT(err.message, "saving: disk full");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_buffer_grows_and_keeps_its_text),
        TEST(an_arena_makes_deep_copies),
        TEST(an_arena_gives_zeros_and_remembers_a_failure),
        TEST(a_message_can_be_put_before_the_old_one),
    };
    return RUN_SUITE("memory", cases, argc, argv);
}
