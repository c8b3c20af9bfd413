/* Devices' JSON through sleet-ingest's flags, and where the hints for a wrong guess lead. */
#include "ingest.h"

#define JOB "--series v=in.json --out - --out-time s "

static const char *rows(const char *json, const char *flags) {
    scratch_file("in.json", json);
    const process *job = ingest(scratch_printf(JOB "--strict%s%s", *flags ? " " : "", flags));
    CHECK_EXIT(job, 0);
    return process_out(job);
}

/* What the job says when it can use none of the readings. */
static const char *complaint(const char *json) {
    scratch_file("in.json", json);
    const process *job = ingest(JOB "--no-progress");
    CHECK_EXIT(job, 1);
    return process_err(job);
}

static void an_array_in_a_document_holds_its_readings(void) {
    static const char json[] =
        "{\"device\":\"d\",\"readings\":[{\"ts\":1,\"value\":2},{\"ts\":2,\"value\":3}]}";
    CHECK_CONTAINS(complaint(json), "(--records)");
    CHECK_TEXT(rows(json, "--records readings"), "device,ts,v\nd,1,2\nd,2,3\n");
}

static void a_member_that_is_no_json_costs_no_other(void) {
    CHECK_TEXT(rows("{\"device\":\"d\",\"ts\":1,\"in\":18.6,\"out\":nan}", "--value in,out"),
               "device,ts,v.in,v.out\nd,1,18.6,\n");
    CHECK_TEXT(rows("{\"device\":\"d\",\"ts\":1,\"value\":1,\"other\":00.0}", ""),
               "device,ts,v\nd,1,1\n");
}

static void a_senml_pack_asks_for_its_format(void) {
    static const char pack[] = "[{\"bn\":\"d1/\",\"bt\":1710000000,\"n\":\"temp\",\"v\":20.5},"
                               "{\"n\":\"temp\",\"t\":60,\"v\":20.7}]";
    CHECK_CONTAINS(complaint(pack), "set `format` (--format) to senml");
    CHECK_TEXT(rows(pack, "--format senml"),
               "device,ts,temp\nd1,1710000000,20.5\nd1,1710000060,20.7\n");
}

#define INDENTED(n) "  {\n    \"device\": \"d\",\n    \"ts\": " #n ",\n    \"value\": " #n "\n  }"

static void indented_records_may_be_in_an_array_or_in_a_row(void) {
    static const char both[] = "device,ts,v\nd,1,1\nd,2,2\n";
    CHECK_TEXT(rows("[\n" INDENTED(1) ",\n" INDENTED(2) "\n]\n", ""), both);
    CHECK_TEXT(rows(INDENTED(1) "\n" INDENTED(2), ""), both);
}

static void a_default_column_that_is_absent_gets_its_flag(void) {
    CHECK_CONTAINS(complaint("{\"id\":9,\"ts\":1,\"value\":1}"), "has no \"device\" (--key)");
    scratch_file("in.csv", "device,when,value\nd,1,1\n");
    CHECK_CONTAINS(process_err(ingest("--series v=in.csv --out -")), "no column \"ts\" (--time)");

    scratch_file("devices.csv", "id,room\nd,hall\n");
    const process *job = ingest("--series v=in.csv --time when --devices devices.csv --out -");
    CHECK_CONTAINS(process_err(job), "no column \"device\"");
    CHECK(!strstr(process_err(job), "(--key)"));
}

static void records_are_refused_for_csv(void) {
    scratch_file("in.csv", "device,ts,value\nd,1,1\n");
    const process *job = ingest("--series v=in.csv --records readings --out -");
    CHECK_EXIT(job, 2);
    CHECK_CONTAINS(process_err(job), "CSV has no arrays for `records` (--records)");
}

static void a_search_for_metrics_that_reads_nothing_gives_the_first_cause(void) {
    static const struct {
        const char *name, *text, *cause;
    } files[] = {
        {"a.jsonl", "{device:\"d\"}\nhello\n", "a.jsonl:1: not JSON: a member's name must"},
        {"b.jsonl", "\nhello\n", "b.jsonl:2: not JSON"},
        {"c.jsonl", "{\"device\":\"d\"\n", "c.jsonl:1: not JSON"},
        {"d.csv", "device,ts,m,value\nd,1,\"t,1\n", "d.csv:2: a quote is not closed"},
    };
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        scratch_file(files[i].name, files[i].text);
        const process *job =
            ingest(scratch_printf("--series v=%s --metric m --out -", files[i].name));
        CHECK_EXIT(job, 2);
        CHECK_CONTAINS(process_err(job), files[i].cause);
        CHECK(!strstr(process_err(job), "--metrics"));
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(an_array_in_a_document_holds_its_readings),
        TEST(a_member_that_is_no_json_costs_no_other),
        TEST(a_senml_pack_asks_for_its_format),
        TEST(indented_records_may_be_in_an_array_or_in_a_row),
        TEST(a_default_column_that_is_absent_gets_its_flag),
        TEST(records_are_refused_for_csv),
        TEST(a_search_for_metrics_that_reads_nothing_gives_the_first_cause),
    };
    return RUN_SUITE("ingest_documents", cases, argc, argv);
}
