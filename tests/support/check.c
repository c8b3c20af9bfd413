#include "support/check.h"

#include "support/files.h"
#include <CUnit/Basic.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_SKIPPED = 77 };

sleet_error test_error;

typedef struct deferred {
    struct deferred *next;
    void (*clean_up)(void *what);
    void *what;
} deferred;

static struct {
    const test_case *cases;
    jmp_buf exit;
    deferred *deferred;
    unsigned skipped;
    bool seeded;
    uint64_t seed, random;
} suite;

void fail_test(const char *file, int line, const char *format, ...) {
    char message[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (suite.seeded) printf("(seed %" PRIu64 ") ", suite.seed);
    CU_assertImplementation(CU_FALSE, (unsigned)line, message, file, "", CU_FALSE);
    longjmp(suite.exit, 1);
}

void skip_test(const char *why) {
    printf("skipped (%s) ", why);
    suite.skipped++;
    longjmp(suite.exit, 1);
}

void test_defer(void (*clean_up)(void *what), void *what) {
    deferred *added = scratch_alloc(sizeof *added);
    *added = (deferred){suite.deferred, clean_up, what};
    suite.deferred = added;
}

void check_passed(void) {
    CU_PASS("checked");
}

void check_int(const char *file, int line, const char *what, int64_t actual, int64_t expected) {
    if (actual != expected)
        fail_test(file, line, "%s is %" PRId64 ", not %" PRId64, what, actual, expected);
    check_passed();
}

void check_text(const char *file, int line, const char *actual, const char *expected) {
    if (!actual || strcmp(actual, expected) != 0)
        fail_test(file, line, "got\n%s\nin place of\n%s", actual ? actual : "NULL", expected);
    check_passed();
}

void check_contains(const char *file, int line, const char *text, const char *part) {
    if (!text || !strstr(text, part))
        fail_test(file, line, "\"%s\" is not in\n%s", part, text ? text : "NULL");
    check_passed();
}

void check_status(const char *file, int line, const char *call, sleet_status actual,
                  sleet_status expected) {
    if (actual != expected)
        fail_test(file, line, "%s gave \"%s\", not \"%s\"; last message: %s", call,
                  sleet_status_text(actual), sleet_status_text(expected), test_error.message);
    check_passed();
}

void random_seed(uint64_t seed) {
    suite.seeded = true;
    suite.seed = suite.random = seed;
}

/* SplitMix64. */
uint64_t random_next(void) {
    uint64_t bits = suite.random += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

size_t random_below(uint64_t bound) {
    if (bound > UINT32_MAX) abort();
    return (size_t)(random_next() % bound);
}

/* The jobs of a test keep their default state folders in its scratch folder. */
static void leave_home(void) {
    unsetenv("STATE_DIRECTORY");
    setenv("XDG_STATE_HOME", scratch_path("state-home"), true);
}

static void run_current_case(void) {
    const test_case *current = suite.cases;
    while (strcmp(current->name, CU_get_current_test()->pName) != 0) current++;
    suite.seeded = false;
    test_error.message[0] = '\0';
    void (*volatile run)(void) = current->run;
    if (setjmp(suite.exit) == 0) {
        leave_home();
        run();
    }
    while (suite.deferred) { /* a clean-up that fails comes back here too */
        const deferred *last = suite.deferred;
        suite.deferred = last->next;
        last->clean_up(last->what);
    }
    scratch_clear();
}

int run_suite(const char *name, const test_case *cases, size_t count, int argc, char **argv) {
    setvbuf(stdout, NULL, _IONBF, 0);
    suite.cases = cases;
    if (CU_initialize_registry() != CUE_SUCCESS) return EXIT_FAILURE;
    CU_pSuite registered = CU_add_suite(name, NULL, NULL);
    for (size_t i = 0; i < count; i++) {
        const bool chosen = argc < 2 || strstr(cases[i].name, argv[1]);
        if (chosen && !CU_add_test(registered, cases[i].name, run_current_case))
            return EXIT_FAILURE;
    }
    CU_basic_set_mode(CU_BRM_VERBOSE);
    CU_basic_run_tests();
    const unsigned ran = CU_get_number_of_tests_run(), failures = CU_get_number_of_failures();
    CU_cleanup_registry();
    if (failures || !ran) return EXIT_FAILURE;
    return suite.skipped == ran ? EXIT_SKIPPED : EXIT_SUCCESS;
}
