/* The journal's files, without the runtime. */
#include "operators/connectors/journal/entry.h"
#include "operators/connectors/journal/segment_log.h"
#include "support/check.h"
#include "support/files.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGE = 1 << 20, SMALL = 200, PER_BATCH = 3 };

static segment_log files;
static segment_log_found found;
static sleet_buffer batch;

static void close_files(void) {
    if (files.folder) segment_log_close(&files);
    files.folder = NULL;
    sleet_buffer_release(&batch);
}

static sleet_status reopen(uint64_t segment_bytes, uint64_t resume_at) {
    close_files();
    return segment_log_open(&files, NULL, scratch_path(""), segment_bytes, resume_at, &found,
                            &test_error);
}

static sleet_str str(const char *text) {
    return (sleet_str){text, strlen(text)};
}

static sleet_journal_entry sample(uint64_t number) {
    const sleet_str payload = str(scratch_printf("{\"value\":%d}", (int)number));
    return (sleet_journal_entry){
        .arrived = SLEET_SECONDS(1700000000) + (sleet_time)number,
        .source = str(number % 2 ? "plant/p1/temp" : ""),
        .payload = payload,
        .size = number == 4 ? 5000000 : payload.size,
    };
}

/* Returns by how much the files grew. */
static uint64_t append_batches(int count) {
    uint64_t total = 0;
    for (int i = 0; i < count; i++) {
        batch.size = 0;
        for (uint64_t k = 0; k < PER_BATCH; k++) {
            const sleet_journal_entry entry = sample(files.writer.next + k);
            CHECK_OK(entry_encode(&entry, &batch));
        }
        uint64_t grown;
        CHECK_OK(segment_log_append(&files, (sleet_str){batch.data, batch.size}, PER_BATCH, &grown,
                                    &test_error));
        total += grown;
    }
    return total;
}

static bool same(sleet_str a, sleet_str b) {
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static sleet_status read_samples(void) {
    while (files.reader.next < files.writer.next) {
        uint64_t number = files.reader.next;
        SLEET_TRY(segment_log_read(&files, &batch, &test_error));
        for (sleet_str rest = {batch.data, batch.size}; rest.size; number++) {
            const sleet_journal_entry expected = sample(number);
            sleet_journal_entry entry;
            CHECK(entry_decode(&rest, &entry));
            CHECK(entry.arrived == expected.arrived && entry.size == expected.size);
            CHECK(same(entry.source, expected.source) && same(entry.payload, expected.payload));
        }
        CHECK_INT(number, files.reader.next);
    }
    return SLEET_OK;
}

static const char *path_of(uint64_t first) {
    return scratch_path(scratch_printf("%020d.journal", (int)first));
}

static void write_bytes(const char *path, const char *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    CHECK(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static void entries_come_back_across_segments_and_runs(void) {
    CHECK_OK(reopen(SMALL, 0));
    uint64_t bytes = found.bytes;
    bytes += append_batches(5);
    CHECK_OK(read_samples());

    CHECK_OK(reopen(SMALL, 10));
    CHECK_INT(found.bytes, bytes);
    CHECK_INT(files.reader.next, 6);
    append_batches(2);
    CHECK_OK(read_samples());
    CHECK_INT(files.reader.next, 21);
}

static void trimming_keeps_the_segment_that_is_resumed_in(void) {
    CHECK_OK(reopen(SMALL, 0));
    uint64_t bytes = found.bytes, freed;
    bytes += append_batches(6);
    CHECK_OK(segment_log_trim(&files, 5, &freed, &test_error));
    CHECK_INT(freed, 0);
    CHECK_OK(segment_log_trim(&files, 12, &freed, &test_error));
    CHECK(access(path_of(6), F_OK) != 0);

    CHECK_OK(reopen(SMALL, 12));
    CHECK_INT(found.bytes, bytes - freed);
    CHECK_OK(read_samples());
    CHECK_STATUS(reopen(SMALL, 11), SLEET_ERR_STATE);
    CHECK_STATUS(reopen(SMALL, 19), SLEET_ERR_STATE);
    CHECK_CONTAINS(test_error.message, "does not reach entry 19");
}

/* Writes three batches, and gives the file's bytes and the offset of the last batch. */
static char *three_batches(size_t *size, size_t *last) {
    CHECK_OK(reopen(LARGE, 0));
    append_batches(2);
    *last = (size_t)files.writer.offset;
    append_batches(1);
    return read_file(path_of(0), size);
}

static void a_tail_cut_at_any_byte_costs_only_the_last_batch(void) {
    size_t size, last;
    const char *bytes = three_batches(&size, &last);
    for (size_t cut = last; cut < size; cut++) {
        write_bytes(path_of(0), bytes, cut);
        CHECK_OK(reopen(LARGE, 0));
        CHECK_INT(found.torn, cut - last);
        CHECK_INT(files.writer.next, 6);
    }
    append_batches(1);
    CHECK_OK(read_samples());
    CHECK_INT(files.reader.next, 9);
}

static void a_tail_that_never_reached_the_disk_is_torn(void) {
    size_t size, last;
    char *bytes = three_batches(&size, &last);
    memset(bytes + last, 0, size - last);
    write_bytes(path_of(0), bytes, size);
    CHECK_OK(reopen(LARGE, 0));
    CHECK_INT(files.writer.next, 6);

    /* A checkpoint that covers the batch proves that it had been synced. */
    write_bytes(path_of(0), bytes, size);
    CHECK_STATUS(reopen(LARGE, 9), SLEET_ERR_STATE);
}

static void a_wrong_bit_before_the_tail_is_an_error_naming_the_file(void) {
    size_t size, last;
    char *bytes = three_batches(&size, &last);
    for (size_t at = 0; at < last; at++) {
        bytes[at] ^= 4;
        write_bytes(path_of(0), bytes, size);
        bytes[at] ^= 4;
        CHECK_STATUS(reopen(LARGE, 0), SLEET_ERR_STATE);
        CHECK_CONTAINS(test_error.message, "00000000000000000000.journal");
        struct stat info;
        CHECK(stat(path_of(0), &info) == 0 && (size_t)info.st_size == size);
    }
}

static void an_earlier_segment_is_never_taken_for_torn(void) {
    CHECK_OK(reopen(SMALL, 0));
    append_batches(5);
    CHECK(truncate(path_of(6), 100) == 0);
    CHECK_OK(reopen(SMALL, 0));
    CHECK_STATUS(read_samples(), SLEET_ERR_STATE);
    CHECK_CONTAINS(test_error.message, "00000000000000000006.journal is damaged at byte 16");

    CHECK(unlink(path_of(6)) == 0);
    CHECK_OK(reopen(SMALL, 0));
    CHECK_STATUS(read_samples(), SLEET_ERR_IO);
    CHECK_CONTAINS(test_error.message, "00000000000000000006.journal: No such file");
}

static void a_later_format_is_refused_by_number(void) {
    write_bytes(path_of(0), "sleetjournal\2\0\0\0", 16);
    CHECK_STATUS(reopen(LARGE, 0), SLEET_ERR_STATE);
    CHECK_CONTAINS(test_error.message, "has format 2, and this Sleet reads 1");
}

/* The fixture is never made again: every later version must open these very bytes. */
static void the_format_1_fixture_opens(void) {
    for (uint64_t first = 0; first <= 6; first += 6) {
        size_t size;
        const char *bytes = read_file(
            scratch_printf(SOURCE_DIR "/tests/operators/connectors/journal/format-1/%020d.journal",
                           (int)first),
            &size);
        write_bytes(path_of(first), bytes, size);
    }
    CHECK_OK(reopen(LARGE, 0));
    CHECK_INT(found.torn, 0);
    CHECK_OK(read_samples());
    CHECK_INT(files.reader.next, 9);
}

static void a_newest_segment_that_was_deleted_is_missed(void) {
    CHECK_OK(reopen(SMALL, 0));
    append_batches(5);
    const char *newest = scratch_printf("%s", files.writer.path);
    CHECK(rename(newest, scratch_path("away")) == 0);
    CHECK_STATUS(reopen(SMALL, 0), SLEET_ERR_STATE);
    CHECK_CONTAINS(test_error.message, scratch_printf("%s was removed", newest));
    CHECK(rename(scratch_path("away"), newest) == 0);
    CHECK_OK(reopen(SMALL, 0));
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(entries_come_back_across_segments_and_runs),
        TEST(trimming_keeps_the_segment_that_is_resumed_in),
        TEST(a_tail_cut_at_any_byte_costs_only_the_last_batch),
        TEST(a_tail_that_never_reached_the_disk_is_torn),
        TEST(a_wrong_bit_before_the_tail_is_an_error_naming_the_file),
        TEST(an_earlier_segment_is_never_taken_for_torn),
        TEST(a_newest_segment_that_was_deleted_is_missed),
        TEST(a_later_format_is_refused_by_number),
        TEST(the_format_1_fixture_opens),
    };
    const int code = RUN_SUITE("segment_log", cases, argc, argv);
    close_files();
    return code;
}
