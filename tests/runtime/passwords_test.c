/* The command that a state folder keeps has no passwords, and gets them back for a drain. */
#include "runtime/cluster/passwords.h"
#include "support/check.h"
#include "support/files.h"

/* With | for the zero between arguments. */
static sleet_str command(const char *text) {
    char *bytes = (char *)scratch_printf("%s", text);
    for (char *at = bytes; (at = strchr(at, '|'));) *at++ = '\0';
    return (sleet_str){bytes, strlen(text) + 1};
}

static const char *replaced(const char *text, const char *source) {
    sleet_buffer out = {0};
    CHECK_OK(passwords_replace(command(text), command(source), &out));
    for (size_t i = 0; i + 1 < out.size; i++)
        if (!out.data[i]) out.data[i] = '|';
    const char *result = scratch_printf("%s", out.data);
    sleet_buffer_release(&out);
    return result;
}

static void each_is_taken_out_and_put_back(void) {
    static const char *const pairs[][2] = {
        {"--out|postgresql://ann:s:e@cret@db/plant", "--out|postgresql://ann:@db/plant"},
        {"--out=postgresql://db/p?password=a&sslpassword=b&user=ann\n--strict\n",
         "--out=postgresql://db/p?password=&sslpassword=&user=ann\n--strict\n"},
        {"--devices=redis://:one@cache|--out=redis://:two@other",
         "--devices=redis://:@cache|--out=redis://:@other"},
        {"--kafka-set|sasl.password=a b&c|--strict", "--kafka-set|sasl.password=|--strict"},
        {"--API-Token|-abc|--secret|--strict", "--API-Token||--secret|--strict"},
        {"--mqtt-password-file|f|--series|t=mqtt://ann@host:1883/a:b@c|password",
         "--mqtt-password-file|f|--series|t=mqtt://ann@host:1883/a:b@c|password"},
    };
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        CHECK_TEXT(replaced(pairs[i][0], ""), pairs[i][1]);
        CHECK_TEXT(replaced(pairs[i][1], pairs[i][0]), pairs[i][0]);
    }
}

static void one_goes_only_to_its_own_user_and_host(void) {
    CHECK_TEXT(replaced("p://ann:@a/x|p://bob:@a/x|p://ann:@b/x|p://b/x?password=",
                        "--out=p://ann:new@a/y|p://a/x?password=other"),
               "p://ann:new@a/x|p://bob:@a/x|p://ann:@b/x|p://b/x?password=");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(each_is_taken_out_and_put_back),
        TEST(one_goes_only_to_its_own_user_and_host),
    };
    return RUN_SUITE("passwords", cases, argc, argv);
}
