/* Files that gzip and zstd have packed. */
#include "operators/formats/reading.h"
#include "support/jobs.h"
#include "support/process.h"

#include <unistd.h>

static const struct {
    const char *program, *suffix;
} packers[] = {{"gzip", ".gz"}, {"zstd", ".zst"}};

/* Packs a scratch file, and returns the path of what takes its place. */
static const char *pack(size_t packer, const char *name) {
    CHECK_EXIT(RUN(packers[packer].program, "-qkf", scratch_path(name)), 0);
    CHECK(unlink(scratch_path(name)) == 0);
    return scratch_printf("%s%s", scratch_path(name), packers[packer].suffix);
}

/* Times rise, by `jitter` out of order, and one line in a thousand is bad. */
static void write_log(const char *name, size_t lines, size_t jitter) {
    FILE *file = fopen(scratch_path(name), "w");
    CHECK(file);
    fputs("device,ts,value,note\n", file);
    for (size_t i = 0; i < lines; i++)
        fprintf(file, "%s,%zu%s,%zu,%016llx\n", name, i + random_below(jitter),
                i % 1000 == 999 ? "?" : "", i, (unsigned long long)random_next());
    fclose(file);
}

static void check_same(const reading *r, const reading *plain) {
    CHECK_INT(r->row_count, plain->row_count);
    CHECK(strcmp(r->rows.data, plain->rows.data) == 0);
    CHECK(strcmp(r->rejects.data, plain->rejects.data) == 0);
}

static reading *read_through_crashes(const sleet_component *spout, size_t total) {
    remove_tree(scratch_path("state"));
    reading *r = reading_new(spout, scratch_path("state"));
    for (size_t done = 0; done < total * 3 / 4; done = r->row_count + r->reject_count) {
        reading_await(r, done + 1 + random_below(total / 5));
        reading_crash(r);
        CHECK_OK(reading_open(r));
    }
    CHECK_OK(reading_finish(r));
    reading_close(r);
    return r;
}

static void test_archives_give_the_rows_of_their_files_in_any_order_and_through_crashes(void) {
    enum { LINES = 12000 };
    random_seed(1);
    const struct {
        size_t jitter;
        sleet_duration lateness;
    } ways[] = {{5, 0}, {LINES, 0}, {5, SLEET_SECONDS(2)}};
    for (size_t i = 0; i < 3; i++) {
        const char *const names[] = {"a.csv", "b.csv", "c.csv"};
        for (size_t n = 0; n < 3; n++) write_log(names[n], LINES, ways[i].jitter);
        const sleet_component *spout =
            SPOUT(.path = scratch_path("?.csv*"), READINGS, .lateness = ways[i].lateness,
                  .sort_bytes_max = 1 << 20);
        const reading *plain = reading_run(spout);
        CHECK_INT(plain->row_count + plain->reject_count, 3 * LINES);
        const char *gzip = pack(0, "a.csv"), *zstd = pack(1, "c.csv");
        check_same(reading_run(spout), plain);
        check_same(read_through_crashes(spout, (size_t)3 * LINES), plain);
        CHECK(unlink(gzip) == 0 && unlink(zstd) == 0);
    }
}

static void test_members_and_frames_follow_one_another(void) {
    for (size_t packer = 0; packer < 2; packer++) {
        const char *const parts[] = {"device,ts,value\na,1,", "", "1\na,2,2"};
        for (size_t i = 0; i < 3; i++) {
            scratch_file("part", parts[i]);
            size_t size;
            const char *bytes = read_file(pack(packer, "part"), &size);
            write_bytes("all", i ? "a" : "w", bytes, size);
        }
        if (packer == 0) write_bytes("all", "a", "\0\0\0", 3);
        CHECK_TEXT(READ(.path = scratch_path("all"), READINGS)->rows.data,
                   "\"a\" 1 1\n\"a\" 2 2\n");
    }
}

static void test_a_cut_or_damaged_archive_fails_until_it_is_mended(void) {
    for (size_t packer = 0; packer < 2; packer++) {
        random_seed(2);
        write_log("a.csv", 20000, 1);
        const reading *plain = READ(.path = scratch_path("a.csv"), READINGS);
        size_t size;
        const char *path = pack(packer, "a.csv");
        char *bytes = read_file(path, &size);
        remove_tree(scratch_path("state"));
        reading *r = reading_new(SPOUT(.path = path, READINGS), scratch_path("state"));

        write_bytes(basename(path), "w", bytes, size - 1);
        CHECK_CONTAINS(reading_failure(r), scratch_printf("%s is cut short", path));
        reading_close(r);
        bytes[size - 2] ^= 1;
        write_bytes(basename(path), "w", bytes, size);
        CHECK_CONTAINS(reading_failure(r), scratch_printf("%s cannot be unpacked", path));
        CHECK_INT(r->row_count, 0);
        reading_close(r);
        bytes[size - 2] ^= 1;
        write_bytes(basename(path), "w", bytes, size);
        CHECK_OK(reading_finish(r));
        check_same(r, plain);
        reading_close(r);
    }
}

static void test_a_line_that_unpacks_past_the_limit_is_one_reject(void) {
    const char *path = scratch_file("a.csv", "device,ts,value\na,1,1\n");
    CHECK(truncate(path, 20 << 20) == 0);
    append_text("a.csv", "\na,2,2\n");
    const reading *r = READ(.path = pack(1, "a.csv"), READINGS);
    CHECK_TEXT(r->rows.data, "\"a\" 1 1\n\"a\" 2 2\n");
    CHECK_INT(r->reject_count, 1);
    CHECK_CONTAINS(r->rejects.data, "longer than 1048576 bytes");
}

static uint64_t bytes_read(void) {
    FILE *file = fopen("/proc/self/io", "r");
    if (!file) skip_test("the kernel does not count reads");
    unsigned long long count = 0;
    const int found = fscanf(file, "rchar: %llu", &count);
    fclose(file);
    CHECK_INT(found, 1);
    return count;
}

static void test_many_archives_that_take_turns_are_not_unpacked_again_for_each(void) {
    enum { FILES = 40, LINES = 25000 };
    random_seed(3);
    write_log("a", LINES, 1);
    size_t size;
    const char *bytes = read_file(pack(1, "a"), &size);
    for (int i = 0; i < FILES; i++) write_bytes(scratch_printf("%d.csv.zst", i), "w", bytes, size);
    const sleet_topology topology = {
        .components = SLEET_COMPONENTS({.name = "in",
                                        SLEET_FILE_SPOUT(.path = scratch_path("*.csv.zst"),
                                                         READINGS, .lateness = SLEET_NO_TIME)})};
    const uint64_t before = bytes_read();
    sleet_job *job;
    CHECK_OK(sleet_job_new(&topology, &(sleet_options){.log_level = SLEET_LOG_ERROR}, &job,
                           &test_error));
    const sleet_status status = sleet_job_finish(job, &test_error);
    const uint64_t count = job_count(job, "in", "read");
    sleet_job_free(job);
    CHECK_OK(status);
    CHECK_INT(count, FILES * LINES);
    CHECK(bytes_read() - before < (uint64_t)5 * FILES * size);
}

static void test_a_packed_file_in_another_encoding_resumes(void) {
    random_seed(4);
    write_log("plain", 10000, 1);
    CHECK_EXIT(RUN("iconv", "-f", "UTF-8", "-t", "UTF-16", "-o", scratch_path("a.csv"),
                   scratch_path("plain")),
               0);
    check_same(read_through_crashes(SPOUT(.path = pack(0, "a.csv"), READINGS, .encoding = "UTF-16"),
                                    10000),
               READ(.path = scratch_path("plain"), READINGS));
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_archives_give_the_rows_of_their_files_in_any_order_and_through_crashes),
        TEST(test_members_and_frames_follow_one_another),
        TEST(test_a_cut_or_damaged_archive_fails_until_it_is_mended),
        TEST(test_a_line_that_unpacks_past_the_limit_is_one_reject),
        TEST(test_many_archives_that_take_turns_are_not_unpacked_again_for_each),
        TEST(test_a_packed_file_in_another_encoding_resumes),
    };
    return RUN_SUITE("file_archive", cases, argc, argv);
}
