/* A topology whose sink names one of its inputs is refused before anything is written. */
#include "support/check.h"
#include "support/files.h"

#include <sleet/sleet.h>
#include <unistd.h>

static const char *refusal(const char *in, const char *out) {
    const sleet_topology topology = {
        .components = SLEET_COMPONENTS(
            {.name = "in", SLEET_FILE_SPOUT(.path = scratch_path(in))},
            {.name = "out", SLEET_FROM("in"), SLEET_FILE_SINK(.path = scratch_path(out))})};
    sleet_job *job;
    const sleet_status status = sleet_job_new(&topology, NULL, &job, &test_error);
    if (status == SLEET_OK) sleet_job_free(job);
    return status == SLEET_OK ? "" : test_error.message;
}

static void an_input_is_not_overwritten_under_any_name(void) {
    const char *path = scratch_file("a.csv", "device,litres\np1,7\n");
    CHECK_INT(symlink(path, scratch_path("link")), 0);
    CHECK_CONTAINS(refusal("a.csv", "a.csv"), "a.csv is also an input, of \"in\"");
    CHECK_CONTAINS(refusal("a.csv", "link"), "link is also an input");
    CHECK_CONTAINS(refusal("*.csv", "./a.csv"), "a.csv is also an input");
    CHECK_TEXT(read_file(path, NULL), "device,litres\np1,7\n");
    scratch_file("b.csv", "");
    CHECK_TEXT(refusal("a.csv", "b.csv"), "");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST(an_input_is_not_overwritten_under_any_name)};
    return RUN_SUITE("own_input", cases, argc, argv);
}
