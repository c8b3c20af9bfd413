#include "probe.h"

#include "pattern.h"

sleet_status probe_open(file_probe *probe, const char *path, uint64_t inode) {
    probe->content = (file_content){.fd = -1};
    probe->size = 0;
    SLEET_TRY(content_open(&probe->content, path));
    if (probe->content.stamp.inode != inode)
        return sleet_error_set(&probe->content.fault, SLEET_ERR_NOT_FOUND, "was replaced just now");
    /* An archive that is being written may not have its whole magic number yet. */
    if (path_is_packed(path) && probe->content.stamp.size < UNPACK_MAGIC_BYTES) return SLEET_OK;
    size_t size = sizeof probe->head;
    sleet_status status;
    do status = content_read(&probe->content, 0, probe->head, &size);
    while (status == SLEET_AGAIN);
    if (status == SLEET_OK) probe->size = size;
    return status;
}

void probe_close(file_probe *probe) {
    content_release(&probe->content);
}

file_head probe_head(const file_probe *probe) {
    return head_of((sleet_str){probe->head, probe->size});
}

static sleet_status check(file_probe *probe, const file_fingerprint *fingerprint) {
    sleet_status status;
    do status = content_check(&probe->content, fingerprint);
    while (status == SLEET_AGAIN);
    return status;
}

probe_match probe_compare(file_probe *probe, const input_file *file) {
    const file_head *head = &file->head;
    if (head->size ? !head_begins(head, (sleet_str){probe->head, probe->size})
                   : !file->fingerprint.size)
        return PROBE_DIFFERS;
    const bool is_long = probe->size == UNPACK_HEAD_BYTES && file->fingerprint.size > probe->size;
    if (probe->content.unpacker && is_long && head->size) return PROBE_HOLDS;
    const sleet_status status = check(probe, &file->fingerprint);
    if (status == SLEET_OK) return PROBE_HOLDS;
    return status == SLEET_END && head->size == UNPACK_HEAD_BYTES ? PROBE_HOLDS_PART
                                                                  : PROBE_DIFFERS;
}

/* The size of the content. Of an archive, that is as much as can be unpacked. */
static uint64_t measure(file_probe *probe) {
    if (!probe->content.unpacker) return probe->content.stamp.size;
    char block[UNPACK_HEAD_BYTES];
    for (uint64_t total = 0;;) {
        size_t size = sizeof block;
        const sleet_status status = content_read(&probe->content, total, block, &size);
        if (status == SLEET_AGAIN) continue;
        if (status != SLEET_OK || size == 0) return total;
        total += size;
    }
}

bool probe_is_copy(file_probe *probe, file_probe *other, bool by_head) {
    if (probe->size > other->size || memcmp(probe->head, other->head, probe->size) != 0)
        return false;
    if (by_head && probe->content.unpacker) return true;
    file_fingerprint whole;
    return content_fingerprint(&probe->content, measure(probe), &whole) == SLEET_OK &&
           check(other, &whole) == SLEET_OK;
}
