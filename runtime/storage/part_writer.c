#include "runtime/storage/part_writer.h"

#include "runtime/storage/files.h"
#include <fcntl.h>
#include <limits.h>
#include <sleet/thread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

enum { CHUNK_BYTES = 32 << 10, WRITE_BYTES = 64 << 10 };

/* Making and removing a file costs the disk more than an append, so small state shares one among
 * many checkpoints. Under a test's clock parts are replaced early, so that short tests see that. */
enum { PART_BYTES_MIN = 64 << 10, TEST_PART_BYTES_MIN = 4 << 10 };

typedef struct synced_file {
    int fd;
    const char *name;
    struct synced_file *next;
} synced_file;

/* What lasts for one checkpoint. */
typedef struct draft {
    char name[PART_NAME_MAX];
    bool is_kept;
    uint64_t began_at, checksum, digest;
    size_t digest_from; /* in the open chunk */
    synced_file *files; /* the operators' */
    sleet_arena arena;

    pthread_t thread;
    bool has_thread;
    waker *waker;
    atomic_bool synced; /* set last by the thread; the next two are then valid */
    sleet_status sync_status;
    sleet_error sync_error;
} draft;

struct part_writer {
    const plan *plan;
    part_entry earlier, current; /* one that has no size does not exist */
    int fd;                      /* of the current one, or -1 */
    char path[PATH_MAX];

    chunk_label label;
    sleet_buffer body, pending; /* of the open chunk, and the ended ones that are not yet written */
    draft draft;
};

part_writer *part_writer_new(const plan *p) {
    part_writer *w = calloc(1, sizeof *w);
    if (!w) return NULL;
    w->plan = p;
    w->fd = -1;
    return w;
}

static void release_draft(part_writer *w) {
    draft *d = &w->draft;
    if (d->has_thread) pthread_join(d->thread, NULL);
    for (const synced_file *file = d->files; file; file = file->next) close(file->fd);
    sleet_arena_release(&d->arena);
    sleet_buffer_release(&w->body);
    sleet_buffer_release(&w->pending);
    *d = (draft){0};
}

void part_writer_free(part_writer *w) {
    if (!w) return;
    release_draft(w);
    if (w->fd >= 0) close(w->fd);
    free(w);
}

void part_begin(part_writer *w, const char *name) {
    snprintf(w->draft.name, sizeof w->draft.name, "%s", name);
    w->draft.began_at = w->current.size;
}

void part_keep(part_writer *w) {
    w->draft.is_kept = true;
}

bool part_is_kept(const part_writer *w) {
    return w->draft.is_kept;
}

static sleet_status write_pending(part_writer *w, sleet_error *err) {
    if (w->fd < 0) {
        memcpy(w->current.name, w->draft.name, sizeof w->current.name);
        snprintf(w->path, sizeof w->path, "%s/%s", w->plan->options.state, w->current.name);
        w->fd = open(w->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
        if (w->fd < 0) return file_error(err, "write", w->path);
    }
    const sleet_str bytes = {w->pending.data, w->pending.size};
    w->current.size += bytes.size;
    w->pending.size = 0;
    return file_write(w->fd, bytes, w->path, err);
}

sleet_status part_end_chunk(part_writer *w, sleet_error *err) {
    const sleet_str body = {w->body.data, w->body.size};
    if (!body.size) return SLEET_OK;
    draft *d = &w->draft;
    if (w->label.kind == CHUNK_TASK)
        d->digest =
            XXH3_64bits_withSeed(body.data + d->digest_from, body.size - d->digest_from, d->digest);
    else
        d->is_kept = true;
    SLEET_TRY(
        chunk_encode(w->label, body, w->current.size + w->pending.size, &w->pending, &d->checksum));
    w->body.size = d->digest_from = 0;
    return d->is_kept && w->pending.size >= WRITE_BYTES ? write_pending(w, err) : SLEET_OK;
}

sleet_status part_end_large_chunk(part_writer *w, sleet_error *err) {
    return w->body.size >= CHUNK_BYTES ? part_end_chunk(w, err) : SLEET_OK;
}

sleet_status part_set_label(part_writer *w, chunk_label label, sleet_error *err) {
    if (label.kind != w->label.kind || label.component != w->label.component ||
        label.first_group != w->label.first_group)
        SLEET_TRY(part_end_chunk(w, err));
    w->label = label;
    return SLEET_OK;
}

sleet_buffer *part_body(part_writer *w) {
    return &w->body;
}

void part_begin_digest(part_writer *w, uint64_t seed) {
    w->draft.digest = seed;
    w->draft.digest_from = w->body.size;
}

uint64_t part_digest(const part_writer *w) {
    return w->draft.digest;
}

uint64_t part_checkpoint_size(const part_writer *w) {
    return w->current.size - w->draft.began_at + w->pending.size + w->body.size;
}

sleet_status part_add_file(part_writer *w, int fd, const char *name, sleet_error *err) {
    draft *d = &w->draft;
    synced_file *added = sleet_arena_alloc(&d->arena, 1, sizeof *added);
    const char *kept_name = sleet_arena_text(&d->arena, name);
    if (d->arena.exhausted) return SLEET_ERR_MEMORY;
    *added = (synced_file){fcntl(fd, F_DUPFD_CLOEXEC, 0), kept_name, d->files};
    if (added->fd < 0) return file_error(err, "sync", name);
    d->files = added;
    return SLEET_OK;
}

static sleet_status sync_files(const part_writer *w, sleet_error *err) {
    const synced_file own = {w->fd, w->path, w->draft.files};
    for (const synced_file *file = &own; file; file = file->next)
        if (w->plan->sync(file->fd) != 0) return file_error(err, "sync", file->name);
    return SLEET_OK;
}

static void *sync_and_wake(void *state) {
    part_writer *w = state;
    draft *d = &w->draft;
    d->sync_status = sync_files(w, &d->sync_error);
    waker_raise(d->waker, &d->synced);
    return NULL;
}

static sleet_status write_and_sync(part_writer *w, waker *when_synced, sleet_error *err) {
    draft *d = &w->draft;
    if (!d->has_thread) {
        SLEET_TRY(write_pending(w, err));
        if (!w->plan->sync) return SLEET_OK;
        /* Under a test's clock no thread is used, so that a simulation's seed repeats its run. */
        if (w->plan->options.clock) return sync_files(w, err);
        d->waker = when_synced;
        SLEET_TRY(sleet_thread_start(&d->thread, sync_and_wake, w, err));
        d->has_thread = true;
    }
    if (!atomic_load(&d->synced)) return SLEET_AGAIN;
    if (d->sync_status == SLEET_OK) return SLEET_OK;
    return sleet_error_set(err, d->sync_status, "%s", d->sync_error.message);
}

sleet_status part_finish(part_writer *w, waker *when_synced, sleet_error *err) {
    if (w->draft.is_kept) {
        SLEET_TRY(write_and_sync(w, when_synced, err));
        w->current.checksum += w->draft.checksum;
        w->current.tasks_at = w->draft.began_at;
    }
    release_draft(w);
    return SLEET_OK;
}

sleet_status part_list(const part_writer *w, sleet_buffer *out) {
    part_entry earlier = w->earlier;
    if (w->current.size) earlier.tasks_at = earlier.size;
    if (earlier.size) SLEET_TRY(part_entry_encode(&earlier, out));
    return w->current.size ? part_entry_encode(&w->current, out) : SLEET_OK;
}

bool part_retire_earlier(part_writer *w) {
    w->earlier = (part_entry){0};
    if (w->current.size < (w->plan->options.clock ? TEST_PART_BYTES_MIN : PART_BYTES_MIN))
        return false;
    w->earlier = w->current;
    w->current = (part_entry){0};
    close(w->fd);
    w->fd = -1;
    return true;
}
