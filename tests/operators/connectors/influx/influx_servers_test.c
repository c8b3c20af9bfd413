/* The sink against InfluxDB and VictoriaMetrics. */
#include "influx_servers.h"

#include "support/bolt.h"
#include <math.h>
#include <sleet/influx.h>

#define AT(ms) sleet_timestamp(SLEET_SECONDS(1704067200) + SLEET_MILLIS(ms))

/* Its input has the tag, "ts" and two fields. */
static sleet_harness *start_sink(const char *url, const char *measurement, const char *tag,
                                 const char *first, const char *second) {
    return bolt_start(&(sleet_harness_config){
        .bolt = {SLEET_INFLUX_SINK(.url = url, .measurement = measurement,
                                   .tags = SLEET_FIELDS(tag), .refusals_max = 20)},
        .inputs = SLEET_HARNESS_INPUTS(
            {.fields = SLEET_FIELDS(tag, "ts", first, second), .time = "ts"})});
}

static sleet_harness *start_plain_sink(const char *url, const char *measurement) {
    return start_sink(url, measurement, "device", "a", "b");
}

/* What docs/influx.md tells a reader to do. */
static const char *percent_decoded(const char *text) {
    char *plain = scratch_alloc(strlen(text));
    for (char *at = plain; *text;) {
        const int code = !strncmp(text, "%0A", 3)   ? '\n'
                         : !strncmp(text, "%5C", 3) ? '\\'
                         : !strncmp(text, "%25", 3) ? '%'
                                                    : 0;
        *at++ = (char)(code ? code : *text);
        text += code ? 3 : 1;
    }
    return plain;
}

/* VictoriaMetrics shows a new series some time after it has answered. */
static const char *await_points(const influx_server *server, const char *measurement,
                                const char *const *columns, const char *expected) {
    const sleet_time give_up_at = monotonic_now() + SLEET_SECONDS(20);
    for (;;) {
        const char *points = influx_read(server, measurement, "|", columns);
        if (!strcmp(percent_decoded(points), expected) || monotonic_now() > give_up_at)
            return points;
    }
}

static void check_points(const influx_server *server, const char *measurement,
                         const char *const *columns, const char *expected) {
    CHECK_TEXT(await_points(server, measurement, columns, expected), expected);
}

/* Names */

static void check_names_that_the_protocol_holds(const influx_server *server) {
    static const char *const names[] = {
        "a,b",   "two words", " edges ", "k=v",   "say \"hi\"", "\"",     "C:\\new", "a\\\"b",
        "tab\t", "cr\rcr",    "100%",    "#hash", "007",        "żółć €", "x v=1 1",
    };
    const char *measurement = "my rows,\\x=1", *tag = "the device,\"=\\id", *field = "a b,c=\\d";
    sleet_harness *sink = start_sink(server->url, measurement, tag, field, "b");
    const char *expected = "";
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        QUEUE(sink, 0, sleet_text(names[i]), AT(i), sleet_u64(i), sleet_null());
        expected = scratch_printf("%s%s|%zu\n", expected, names[i], i);
    }
    FINISH(sink);
    check_points(server, measurement, ARGS(tag, field), expected);
}

static const char *random_name(void) {
    static const char *const pieces[] = {"\\", "\\", "\"", ",",  " ",  "=", "\n",
                                         "\r", "%",  "0A", "5C", "25", "n", "é"};
    const char *name = "";
    for (uint64_t count = 1 + random_below(6); count--;)
        name = scratch_printf("%s%s", name, pieces[random_below(sizeof pieces / sizeof *pieces)]);
    return name;
}

/* The text stands before the number, which would show it if the text had spilt over. */
static void check_random_names(const influx_server *server, bool keeps_text) {
    sleet_harness *sink = start_plain_sink(server->url, "random");
    const char *expected = "";
    random_seed(16);
    for (int i = 0; i < 400; i++) {
        const char *name = random_name(), *text = random_name();
        QUEUE(sink, 0, sleet_text(name), AT(i), sleet_text(text), sleet_i64(i + 1));
        expected = scratch_printf("%s%s|%s|%d\n", expected, name, keeps_text ? text : "", i + 1);
    }
    FINISH(sink);
    CHECK_INT(sleet_harness_count(sink, "failed"), 0);
    const char *const *columns = ARGS("device", keeps_text ? "a" : "none", "b");
    const char *points = await_points(server, "random", columns, expected);
    const char *decoded = percent_decoded(points);
    size_t same = 0;
    while (expected[same] && decoded[same] == expected[same]) same++;
    same -= same < 30 ? same : 30; /* a failure then shows the first difference */
    CHECK_TEXT(scratch_printf("%.90s", decoded + same), scratch_printf("%.90s", expected + same));
}

/* Values */

static void check_values(const influx_server *server) {
    sleet_harness *sink = start_plain_sink(server->url, "values");
    QUEUE(sink, 0, sleet_text("p1"), AT(1), sleet_i64(20), sleet_u64(7));
    QUEUE(sink, 0, sleet_text("p1"), AT(2), sleet_f64(20.5), sleet_f64(NAN));
    QUEUE(sink, 0, sleet_text("p1"), AT(3), sleet_null(), sleet_f64(-INFINITY));
    QUEUE(sink, 0, sleet_text("p1"), AT(4), sleet_text("ERR"), sleet_i64(-8));
    QUEUE(sink, 0, sleet_null(), AT(5), sleet_f64(1.5e-7), sleet_null());
    QUEUE(sink, 0, sleet_text("p1"), AT(2), sleet_null(), sleet_i64(9)); /* a late partner */
    FINISH(sink);
    CHECK_INT(sleet_harness_count(sink, "failed"), 1);
    const char *failed = sleet_harness_take(sink, "failed");
    CHECK_CONTAINS(failed, "holds numbers");
    CHECK_CONTAINS(failed, "ERR");
    check_points(server, "values", ARGS("device", "ts", "a", "b"),
                 "p1|1704067200001|20|7\n"
                 "p1|1704067200002|20.5|9\n"
                 "p1|1704067200004||-8\n"
                 "|1704067200005|1.5e-07|\n");

    sink = start_plain_sink(server->url, "warming");
    PUSH(sink, 0, sleet_text("p1"), AT(1), sleet_text("Unavailable"), sleet_i64(1));
    PUSH(sink, 0, sleet_text("p1"), AT(2), sleet_i64(20), sleet_i64(2));
    FINISH(sink);
    CHECK_INT(sleet_harness_count(sink, "failed"), 1);
    check_points(server, "warming", ARGS("device", "ts", "a", "b"),
                 "p1|1704067200001||1\n"
                 "p1|1704067200002|20|2\n");
}

static void check_large_integers(const influx_server *server) {
    sleet_harness *sink = start_plain_sink(server->url, "large");
    QUEUE(sink, 0, sleet_text("p1"), AT(1), sleet_u64(9007199254740993), sleet_bool(true));
    QUEUE(sink, 0, sleet_text("p1"), AT(2), sleet_u64(UINT64_MAX), sleet_bool(true));
    FINISH(sink);
    CHECK_CONTAINS(sleet_harness_take(sink, "failed"), "a=18446744073709551615u");
    check_points(server, "large", ARGS("a", "b"), "9007199254740993|True\n");
}

/* Refusals */

static void check_partial_write(const influx_server *server) {
    sleet_harness *before = start_plain_sink(server->url, "partial");
    PUSH(before, 0, sleet_text("p1"), AT(0), sleet_i64(0), sleet_text("text"));
    FINISH(before);

    sleet_harness *sink = start_plain_sink(server->url, "partial");
    const char *expected = "0\n";
    for (int i = 1; i <= 300; i++) {
        const bool conflicts = i == 1 || i == 150 || i == 151 || i == 300;
        QUEUE(sink, 0, sleet_text("p1"), AT(i), sleet_i64(i),
              conflicts ? sleet_i64(1) : sleet_null());
        if (!conflicts) expected = scratch_printf("%s%d\n", expected, i);
    }
    FINISH(sink);
    CHECK_INT(sleet_harness_count(sink, "failed"), 4);
    const char *failed = sleet_harness_take(sink, "failed");
    CHECK_CONTAINS(failed, "field type conflict");
    CHECK_CONTAINS(failed, "partial,device=p1 a=1,b=1 1704067200001000000\n");
    CHECK_CONTAINS(failed, " a=150,b=1 ");
    CHECK_CONTAINS(failed, " a=151,b=1 ");
    CHECK_CONTAINS(failed, " a=300,b=1 ");
    check_points(server, "partial", ARGS("a"), expected);
}

static const char *failure_at(const char *url, const char *measurement) {
    sleet_harness *sink = start_plain_sink(url, measurement);
    for (int i = 0; i < 50; i++)
        QUEUE(sink, 0, sleet_text("p1"), AT(i), sleet_null(), sleet_i64(i));
    CHECK_STATUS(sleet_harness_finish(sink, &test_error), SLEET_ERR_INVALID);
    CHECK_INT(sleet_harness_count(sink, "failed"), 0);
    return test_error.message;
}

static void check_faults_of_the_set_up(const influx_server *server) {
    CHECK_CONTAINS(failure_at(server->url, "partial"), "nearly every row is refused");
    CHECK_CONTAINS(failure_at(scratch_printf("%ss", server->url), "m"), "database not found");
    CHECK_CONTAINS(failure_at(scratch_printf("%s?rp=week", server->url), "m"),
                   "retention policy not found");
}

/* A server takes a while to start, so each serves all of its checks. */

static void influxdb_reads_back_what_was_written(void) {
    const influx_server server = influx_start(INFLUXDB);
    check_names_that_the_protocol_holds(&server);
    check_random_names(&server, true);
    check_values(&server);
    check_large_integers(&server);
    check_partial_write(&server);
    check_faults_of_the_set_up(&server);
}

static void victoria_metrics_reads_back_what_was_written(void) {
    influx_server server = influx_start(VICTORIA);
    check_names_that_the_protocol_holds(&server);
    check_random_names(&server, false);
    server.url = scratch_printf("influx://127.0.0.1:%s/plant", server.port); /* version 1 */
    check_values(&server);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(influxdb_reads_back_what_was_written),
        TEST(victoria_metrics_reads_back_what_was_written),
    };
    return RUN_SUITE("influx_servers", cases, argc, argv);
}
