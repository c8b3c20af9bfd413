#include "support/check.h"
#include "support/process.h"

static void test_example_prints_rows_from_inside_its_own_loop(void) {
    const process *embed = RUN(BIN_DIR "/embed");
    CHECK_EXIT(embed, 0);
    CHECK_TEXT(process_out(embed), "2 repeats; readings at 0 1 3 4 10 18 20 21\n"
                                   "p1 at 0: 20.5 C 3.25 l/s\n"
                                   "p2 at 3: 31 C 1.5 l/s\n"
                                   "the link is closed\n"
                                   "p1 at 10: 21 C 3.5 l/s\n"
                                   "p1 at 20: 3.75 l/s\n"
                                   "p2 at 18: 30 C\n"
                                   "p2 at 21: 30.5 C 1.25 l/s\n"
                                   "10 used, 2 repeats, 0 late\n");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST(test_example_prints_rows_from_inside_its_own_loop)};
    return RUN_SUITE("embed", cases, argc, argv);
}
