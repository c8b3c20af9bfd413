#include "runtime/storage/part.h"

#include "runtime/storage/files.h"
#include <fcntl.h>
#include <limits.h>
#include <sleet/codec.h>
#include <sleet/thread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

enum { WRITE_BYTES = 128 << 10 };

typedef struct synced_file {
    int fd;
    const char *name;
    struct synced_file *next;
} synced_file;

struct part_writer {
    part_entry entry;
    synced_file own; /* and after it the operators' */
    sleet_buffer pending;
    XXH3_state_t *hash;
    sleet_arena arena;

    pthread_t thread;
    bool syncing;
    waker *waker;
    atomic_bool synced; /* set last by the thread; the next two are then valid */
    sleet_status sync_status;
    sleet_error sync_error;
};

sleet_status part_writer_new(const char *folder, const char *name, part_writer **out,
                             sleet_error *err) {
    part_writer *p = *out = calloc(1, sizeof *p);
    if (!p) return SLEET_ERR_MEMORY;
    snprintf(p->entry.name, sizeof p->entry.name, "%s", name);
    p->own = (synced_file){-1, sleet_arena_printf(&p->arena, "%s/%s", folder, name), NULL};
    p->hash = XXH3_createState();
    if (!p->own.name || !p->hash) return SLEET_ERR_MEMORY;
    XXH3_64bits_reset(p->hash);
    p->own.fd = open(p->own.name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return p->own.fd >= 0 ? SLEET_OK : file_error(err, "write", p->own.name);
}

static sleet_status write_pending(part_writer *p, sleet_error *err) {
    const sleet_str bytes = {p->pending.data, p->pending.size};
    if (!bytes.size) return SLEET_OK;
    XXH3_64bits_update(p->hash, bytes.data, bytes.size);
    p->entry.size += bytes.size;
    p->pending.size = 0;
    return file_write(p->own.fd, bytes, p->own.name, err);
}

sleet_status part_write(part_writer *p, uint8_t tag, sleet_values record, sleet_error *err) {
    SLEET_TRY(sleet_buffer_append(&p->pending, &tag, sizeof tag));
    SLEET_TRY(sleet_values_encode(record, &p->pending));
    return p->pending.size >= WRITE_BYTES ? write_pending(p, err) : SLEET_OK;
}

sleet_status part_add_file(part_writer *p, int fd, const char *name, sleet_error *err) {
    synced_file *added = sleet_arena_alloc(&p->arena, 1, sizeof *added);
    const char *kept_name = sleet_arena_text(&p->arena, name);
    if (p->arena.exhausted) return SLEET_ERR_MEMORY;
    *added = (synced_file){fcntl(fd, F_DUPFD_CLOEXEC, 0), kept_name, p->own.next};
    if (added->fd < 0) return file_error(err, "sync", name);
    p->own.next = added;
    return SLEET_OK;
}

static void *sync_files(void *state) {
    part_writer *p = state;
    const synced_file *file = &p->own;
    do {
        if (fdatasync(file->fd) != 0)
            p->sync_status = file_error(&p->sync_error, "sync", file->name);
    } while (p->sync_status == SLEET_OK && (file = file->next));
    waker_raise(p->waker, &p->synced);
    return NULL;
}

sleet_status part_finish(part_writer *p, waker *when_synced, part_entry *out, sleet_error *err) {
    SLEET_TRY(write_pending(p, err));
    if (when_synced && !p->syncing) {
        p->waker = when_synced;
        SLEET_TRY(sleet_thread_start(&p->thread, sync_files, p, err));
        p->syncing = true;
    }
    if (p->syncing && !atomic_load(&p->synced)) return SLEET_AGAIN;
    if (p->sync_status != SLEET_OK)
        return sleet_error_set(err, p->sync_status, "%s", p->sync_error.message);
    *out = p->entry;
    out->checksum = XXH3_64bits_digest(p->hash);
    return SLEET_OK;
}

void part_writer_free(part_writer *p) {
    if (!p) return;
    if (p->syncing) pthread_join(p->thread, NULL);
    for (const synced_file *file = &p->own; file; file = file->next)
        if (file->fd >= 0) close(file->fd);
    XXH3_freeState(p->hash);
    sleet_buffer_release(&p->pending);
    sleet_arena_release(&p->arena);
    free(p);
}

sleet_status part_map(const char *folder, const part_entry *entry, sleet_str *out,
                      sleet_error *err) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, entry->name);
    if (file_map(path, out, err) != SLEET_OK) return SLEET_ERR_STATE;
    const bool whole = out->size == entry->size;
    if (whole && XXH3_64bits(out->data, out->size) == entry->checksum) return SLEET_OK;
    file_unmap(*out);
    return sleet_error_set(err, SLEET_ERR_STATE, "%s is damaged: its %s does not match", path,
                           whole ? "checksum" : "size");
}
