/* The two files of a checkpoint, as if their checksums matched. A part's records go on to the
 * operators' own restore callbacks. */
#include "fuzz/fuzz.h"
#include "fuzz/stage.h"

#include "runtime/worker/snapshot.h"
#define XXH_INLINE_ALL
#include <xxhash.h>

static void read_as_manifest(sleet_str bytes) {
    XXH64_canonical_t checksum;
    XXH64_canonicalFromHash(&checksum, XXH3_64bits(bytes.data, bytes.size));
    sleet_buffer file = {0};
    REQUIRE(sleet_buffer_append(&file, bytes.data, bytes.size) == SLEET_OK);
    REQUIRE(sleet_buffer_append(&file, &checksum, sizeof checksum) == SLEET_OK);

    manifest m;
    sleet_error err = {""};
    const sleet_status status = manifest_decode((sleet_str){file.data, file.size}, &m, &err);
    REQUIRE(status == SLEET_OK || (status == SLEET_ERR_STATE && err.message[0]));
    for (size_t i = 0; status == SLEET_OK && i < m.part_count; i++)
        REQUIRE(!strchr(m.parts[i].name, '/'));
    manifest_release(&m);
    sleet_buffer_release(&file);
}

static void read_as_part(sleet_str bytes) {
    stage s;
    stage_open(&s);
    sleet_error err;
    const sleet_status status = snapshot_restore_part(s.worker, bytes, &err);
    REQUIRE(status == SLEET_OK || status >= SLEET_ERR_INVALID);
    stage_close(&s);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const sleet_str bytes = {(const char *)data, size};
    if (size && data[0] == TAG_TASK)
        read_as_part(bytes);
    else
        read_as_manifest(bytes);
    return 0;
}
