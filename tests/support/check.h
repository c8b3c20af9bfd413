/* A thin layer over CUnit: checks that show the values, a seeded generator, and a suite's main. */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <CUnit/CUnit.h>
#include <sleet/status.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct test_case {
    const char *name;
    void (*run)(void);
} test_case;

#define TEST(function) \
    { #function, function }

/* Runs the cases, or only those whose names contain argv[1]. Returns the exit code. */
int run_suite(const char *name, const test_case *cases, size_t count, int argc, char **argv);
#define RUN_SUITE(name, cases, argc, argv) \
    run_suite(name, cases, sizeof(cases) / sizeof *(cases), argc, argv)

/* Ends the running test as failed, or as skipped. */
_Noreturn void fail_test(const char *file, int line, const char *format, ...) SLEET_PRINTF(3, 4);
_Noreturn void skip_test(const char *why);

/* Calls `clean_up(what)` when the running test ends, however it ends: the last registered first,
 * and before the scratch folder goes. The test's own stack is gone by then. */
void test_defer(void (*clean_up)(void *what), void *what);

/* A check that fails ends its test. */
#define CHECK(condition) \
    ((condition) ? check_passed() : fail_test(__FILE__, __LINE__, "%s", #condition))
#define CHECK_INT(actual, expected) \
    check_int(__FILE__, __LINE__, #actual, (int64_t)(actual), (int64_t)(expected))
#define CHECK_TEXT(actual, expected) check_text(__FILE__, __LINE__, actual, expected)
#define CHECK_CONTAINS(text, part) check_contains(__FILE__, __LINE__, text, part)

/* Pass &test_error to the call, and a failure shows its message. */
extern sleet_error test_error;
#define CHECK_STATUS(call, expected) check_status(__FILE__, __LINE__, #call, call, expected)
#define CHECK_OK(call) CHECK_STATUS(call, SLEET_OK)

void check_passed(void);
void check_int(const char *file, int line, const char *what, int64_t actual, int64_t expected);
void check_text(const char *file, int line, const char *actual, const char *expected);
void check_contains(const char *file, int line, const char *text, const char *part);
void check_status(const char *file, int line, const char *call, sleet_status actual,
                  sleet_status expected);

/* A test that fails after random_seed prints the seed. */
void random_seed(uint64_t seed);
uint64_t random_next(void);
size_t random_below(uint64_t bound); /* at most UINT32_MAX, so that every system draws alike */

#endif
