/* --repeat-within: one radio burst is one reading. */
#include "ingest.h"

static void a_burst_is_its_first_reading_in_any_order(void) {
    enum { LINES = 5 };
    const char *lines[LINES] = {"p,16180,5.5\n", "p,16470,5.5\n", "p,16760,5.5\n", "p,18500,5.5\n",
                                "q,16470,5.5\n"};
    random_seed(1);
    for (int round = 0; round < 6; round++) {
        const char *text = "device,ts,value\n";
        for (size_t i = 0; i < LINES; i++) text = scratch_printf("%s%s", text, lines[i]);
        scratch_file("in.csv", text);
        ingest_ok(scratch_printf("--time-unit ms --repeat-within 2s --series r=in.csv "
                                 "--out-time ms --workers %d",
                                 1 + round % 2));
        CHECK_TEXT(sorted_rows("out.csv"), "device,ts,r\np,16180,5.5\np,18500,5.5\nq,16470,5.5\n");
        CHECK_INT(summary("duplicates"), 2);
        for (size_t i = 1; i < LINES; i++) {
            const size_t other = random_below(i + 1);
            const char *line = lines[i];
            lines[i] = lines[other];
            lines[other] = line;
        }
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_burst_is_its_first_reading_in_any_order),
    };
    return RUN_SUITE("ingest repeats", cases, argc, argv);
}
