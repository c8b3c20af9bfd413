#include "support/check.h"
#include "support/files.h"
#include "support/process.h"

#include <regex.h>

static bool has_line(const char *text, const char *pattern) {
    regex_t compiled;
    CHECK_INT(regcomp(&compiled, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);
    const bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

static void the_script_shows_joined_rows_with_their_sites(void) {
    const process *script = RUN(SOURCE_DIR "/examples/pipeline/run.sh", BIN_DIR "/example-pipeline",
                                scratch_printf("%d", free_port()));
    CHECK_EXIT(script, 0);
    const char *out = process_out(script);
    for (int second = 0; second < 5; second++) {
        CHECK(has_line(
            out, scratch_printf("^pump-1 +[^ ]+Z +2%d\\.5 +10%d(\\.0)? +north", second, second)));
        const char *litres = second == 2 ? "" : scratch_printf("20%d(\\.0)?", second);
        CHECK(has_line(out, scratch_printf("^pump-2 +[^ ]+Z +4%d\\.5 +%s +south", second, litres)));
    }
    CHECK(has_line(out, "\"malformed\".*plant/pump-2/temp.*oops"));
    CHECK(has_line(out, "celsius.*duplicate"));
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST(the_script_shows_joined_rows_with_their_sites)};
    return RUN_SUITE("pipeline", cases, argc, argv);
}
