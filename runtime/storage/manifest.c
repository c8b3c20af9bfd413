#include "runtime/storage/manifest.h"

#include "runtime/record.h"
#include "runtime/storage/files.h"
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sleet/codec.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

static const char magic[] = "sleet-checkpoint";

enum { HEAD_ID, HEAD_NUMBER, HEAD_FINISHED, HEAD_PARTS, HEAD_SETTINGS, HEAD_SIZE };

void part_name_format(uint64_t number, uint32_t worker_index, uint32_t epoch,
                      char name[PART_NAME_MAX]) {
    const int size =
        snprintf(name, PART_NAME_MAX, PART_PREFIX "%" PRIu64 "-%" PRIu32, number, worker_index);
    if (epoch) snprintf(name + size, PART_NAME_MAX - (size_t)size, "-%" PRIu32, epoch);
}

bool part_name_parse(const char *name, uint32_t *epoch) {
    int end = 0;
    *epoch = 0;
    sscanf(name, PART_PREFIX "%*[0-9]-%*[0-9]%n-%" SCNu32 "%n", &end, epoch, &end);
    return end && !name[end];
}

sleet_status part_entry_encode(const part_entry *entry, sleet_buffer *out) {
    return sleet_values_encode(SLEET_VALUES(sleet_text(entry->name), sleet_u64(entry->size),
                                            sleet_u64(entry->checksum), sleet_u64(entry->tasks_at)),
                               out);
}

static sleet_status decode_entry(sleet_str *bytes, part_entry *out) {
    sleet_value record[4] = {0};
    sleet_str rest = *bytes;
    if (record_read(&rest, "suuu", record) == SLEET_OK)
        *bytes = rest;
    else
        SLEET_TRY(record_read(bytes, "suu", record)); /* format 1 has no `tasks_at` */
    if (record[0].size >= PART_NAME_MAX) return SLEET_ERR_MALFORMED;
    *out =
        (part_entry){.size = record[1].u64, .checksum = record[2].u64, .tasks_at = record[3].u64};
    memcpy(out->name, record[0].data, record[0].size);
    const bool is_part =
        strncmp(out->name, PART_PREFIX, strlen(PART_PREFIX)) == 0 && !strchr(out->name, '/');
    return is_part && out->tasks_at <= out->size ? SLEET_OK : SLEET_ERR_MALFORMED;
}

sleet_status worker_parts_decode(sleet_str bytes, worker_parts *out) {
    for (out->count = 0; bytes.size && out->count < WORKER_PARTS_MAX; out->count++)
        SLEET_TRY(decode_entry(&bytes, &out->items[out->count]));
    return bytes.size ? SLEET_ERR_MALFORMED : SLEET_OK;
}

static sleet_status encode(const manifest *m, sleet_buffer *out) {
    size_t setting_count = 0;
    for (const plan_setting *s = m->settings; s; s = s->next) setting_count++;
    SLEET_TRY(sleet_values_encode(SLEET_VALUES(sleet_text(magic), sleet_u64(m->format)), out));
    SLEET_TRY(sleet_values_encode(SLEET_VALUES(sleet_text(m->state_id), sleet_u64(m->number),
                                               sleet_bool(m->finished), sleet_u64(m->part_count),
                                               sleet_u64(setting_count)),
                                  out));
    for (const part_entry *part = m->parts; part < m->parts + m->part_count; part++)
        SLEET_TRY(part_entry_encode(part, out));
    for (const plan_setting *s = m->settings; s; s = s->next)
        SLEET_TRY(sleet_values_encode(
            SLEET_VALUES(sleet_text(s->component), sleet_text(s->name), sleet_text(s->value)),
            out));
    SLEET_TRY(account_encode(&m->account, out));

    XXH64_canonical_t checksum;
    XXH64_canonicalFromHash(&checksum, XXH3_64bits(out->data, out->size));
    return sleet_buffer_append(out, &checksum, sizeof checksum);
}

static sleet_status decode_settings(sleet_str *bytes, uint64_t count, manifest *m) {
    sleet_arena *arena = &m->account.arena;
    plan_setting *last = NULL;
    for (uint64_t i = 0; i < count; i++) {
        sleet_value record[3];
        SLEET_TRY(record_read(bytes, "sss", record));
        const plan_setting read = {value_keep_text(&record[0], arena),
                                   value_keep_text(&record[1], arena),
                                   value_keep_text(&record[2], arena), NULL, 0};
        plan_setting *kept = sleet_arena_copy(arena, &read, sizeof read);
        if (arena->exhausted) return SLEET_ERR_MEMORY;
        if (last)
            last->next = kept;
        else
            m->settings = kept;
        last = kept;
    }
    return SLEET_OK;
}

static sleet_status decode_body(sleet_str bytes, manifest *m) {
    sleet_value head[HEAD_SIZE];
    SLEET_TRY(record_read(&bytes, "sutuu", head));
    if (head[HEAD_ID].size != STATE_ID_LENGTH || head[HEAD_PARTS].u64 > PARTS_MAX)
        return SLEET_ERR_MALFORMED;
    memcpy(m->state_id, head[HEAD_ID].data, STATE_ID_LENGTH);
    m->number = head[HEAD_NUMBER].u64;
    m->finished = head[HEAD_FINISHED].u64;
    for (; m->part_count < head[HEAD_PARTS].u64; m->part_count++)
        SLEET_TRY(decode_entry(&bytes, &m->parts[m->part_count]));
    SLEET_TRY(decode_settings(&bytes, head[HEAD_SETTINGS].u64, m));
    return account_merge_encoded(&m->account, bytes);
}

sleet_status manifest_decode(sleet_str bytes, manifest *out, sleet_error *err) {
    *out = (manifest){0};
    sleet_str body = bytes;
    sleet_value opening[2];
    XXH64_canonical_t checksum;
    if (record_read(&body, "su", opening) != SLEET_OK || !value_is_text(&opening[0], magic) ||
        body.size < sizeof checksum)
        return sleet_error_set(err, SLEET_ERR_STATE, "is damaged, or is no Sleet checkpoint");
    body.size -= sizeof checksum;
    memcpy(&checksum, body.data + body.size, sizeof checksum);
    if (XXH64_hashFromCanonical(&checksum) != XXH3_64bits(bytes.data, bytes.size - sizeof checksum))
        return sleet_error_set(err, SLEET_ERR_STATE, "is damaged: its checksum does not match");
    if (opening[1].u64 > CHECKPOINT_FORMAT)
        return sleet_error_set(err, SLEET_ERR_STATE,
                               "has format %" PRIu64
                               ", and this Sleet reads up to %d; use the newer Sleet that made it",
                               opening[1].u64, CHECKPOINT_FORMAT);
    out->format = opening[1].u64;
    const sleet_status status = decode_body(body, out);
    if (status == SLEET_OK) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_STATE, "cannot be read: %s", sleet_status_text(status));
}

sleet_status manifest_read(const char *folder, manifest *out, sleet_error *err) {
    *out = (manifest){0};
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" MANIFEST_FILE, folder);
    sleet_str bytes;
    SLEET_TRY(file_map(path, &bytes, err));
    sleet_error cause;
    const sleet_status status = manifest_decode(bytes, out, &cause);
    file_unmap(bytes);
    struct stat info;
    if (stat(path, &info) == 0) out->written_at = SLEET_SECONDS(info.st_mtime);
    return status == SLEET_OK ? SLEET_OK
                              : sleet_error_set(err, status, "%s %s", path, cause.message);
}

void manifest_release(manifest *m) {
    account_release(&m->account);
}

static sleet_status write_draft(const manifest *m, const char *path, const plan *p,
                                sleet_error *err) {
    const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0) return file_error(err, "write", path);
    sleet_buffer bytes = {0};
    sleet_status status = encode(m, &bytes) == SLEET_OK
                              ? file_write(fd, (sleet_str){bytes.data, bytes.size}, path, err)
                              : sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    if (status == SLEET_OK && p->sync && p->sync(fd) != 0) status = file_error(err, "sync", path);
    sleet_buffer_release(&bytes);
    close(fd);
    return status;
}

sleet_status manifest_write(const manifest *m, const char *drafts, const plan *p,
                            sleet_error *err) {
    const char *folder = p->options.state;
    char draft[PATH_MAX], path[PATH_MAX];
    snprintf(draft, sizeof draft, "%s/" MANIFEST_FILE ".new", drafts);
    snprintf(path, sizeof path, "%s/" MANIFEST_FILE, folder);
    SLEET_TRY(write_draft(m, draft, p, err));
    /* The parts' names must be on disk before a manifest that lists them. */
    SLEET_TRY(file_sync_by(p->sync, folder, err));
    if (rename(draft, path) != 0) return file_error(err, "replace", path);
    return file_sync_by(p->sync, folder, err);
}
