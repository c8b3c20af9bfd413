/* A journal's file is either refused, or recovered to batches that can all be read.
 *
 * No fuzzer finds a checksum, so the input is a recipe: pieces that each have
 * a byte of kind and one of length. A piece is appended as a batch, as raw bytes, or overwrites
 * part of the file. */
#include "fuzz/fuzz.h"
#include "operators/connectors/journal/entry.h"
#include "operators/connectors/journal/segment_log.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void follow_recipe(segment_log *files, sleet_str recipe) {
    segment *file = &files->writer;
    while (recipe.size >= 2) {
        const unsigned kind = (unsigned char)recipe.data[0], wanted = (unsigned char)recipe.data[1];
        const sleet_str piece = {recipe.data + 2,
                                 wanted < recipe.size - 2 ? wanted : recipe.size - 2};
        recipe = (sleet_str){piece.data + piece.size, recipe.size - 2 - piece.size};
        if (kind % 4 < 2) {
            REQUIRE(segment_append(file, piece, 1 + kind / 4, NULL) == SLEET_OK);
            continue;
        }
        const uint64_t at = kind % 4 == 2 ? file->offset : file->offset * kind / 256;
        REQUIRE(pwrite(file->fd, piece.data, piece.size, (off_t)at) == (ssize_t)piece.size);
        if (at + piece.size > file->offset) file->offset = at + piece.size;
    }
}

static void read_everything(segment_log *files) {
    sleet_buffer batch = {0};
    while (files->reader.next < files->writer.next) {
        REQUIRE(segment_log_read(files, &batch, NULL) == SLEET_OK);
        sleet_str rest = {batch.data, batch.size};
        for (sleet_journal_entry entry; entry_decode(&rest, &entry);)
            REQUIRE(entry.payload.data + entry.payload.size <= batch.data + batch.size);
    }
    sleet_buffer_release(&batch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char folder[] = "/dev/shm/sleet-journal-XXXXXX"; /* in memory, where a sync costs nothing */
    REQUIRE(mkdtemp(folder));
    segment_log files;
    segment_log_found found;
    REQUIRE(segment_log_open(&files, NULL, folder, UINT64_MAX, 0, &found, NULL) == SLEET_OK);
    follow_recipe(&files, (sleet_str){(const char *)data, size});
    segment_log_close(&files);

    const sleet_status status = segment_log_open(&files, NULL, folder, UINT64_MAX, 0, &found, NULL);
    REQUIRE(status == SLEET_OK || status == SLEET_ERR_STATE);
    if (status == SLEET_OK) {
        REQUIRE(found.bytes == files.writer.offset);
        read_everything(&files);
    }
    segment_log_close(&files);
    char marker[PATH_MAX];
    snprintf(marker, sizeof marker, "%s/%0*d.newest", folder, SEGMENT_NAME_DIGITS, 0);
    REQUIRE(unlink(files.writer.path) == 0 && unlink(marker) == 0 && rmdir(folder) == 0);
    return 0;
}
