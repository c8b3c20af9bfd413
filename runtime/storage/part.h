/* A part is a file in which one worker keeps its checkpoints. Each checkpoint appends chunks to it,
 * and the manifest says how much of it counts. A chunk's header tells whose records follow, so a
 * reader can pass over those of other workers. docs/storage.md has the format. */
#ifndef RUNTIME_PART_H
#define RUNTIME_PART_H

#include "runtime/storage/manifest.h"

typedef enum chunk_kind {
    CHUNK_TASK, /* records that a task saves at every checkpoint, each after a one-byte tag */
    CHUNK_KEYS, /* entries of one key group, each of which replaces the key's earlier ones */
} chunk_kind;

/* A tag below SLEET_KEY_GROUPS is the key group of an operator's own record. */
enum {
    TAG_METRIC = 0xfe, /* a record of the account */
    TAG_TASK = 0xff,   /* [component, first group, end group, ended, watermark] comes first */
};

/* A key's entry is the key as a record, the size of the key's records, and then those. */
typedef uint32_t entry_size; /* little-endian */

/* Whose records a chunk has. */
typedef struct chunk_label {
    chunk_kind kind;
    uint64_t component; /* see component_hash */
    uint32_t first_group, end_group;
} chunk_label;

typedef struct part_chunk {
    chunk_label label;
    uint64_t offset, size, checksum; /* of its body */
} part_chunk;

static inline uint64_t component_hash(const char *name) {
    return sleet_values_hash(SLEET_VALUES(sleet_text(name)));
}

/* Appends a chunk that will begin at `offset` in its file. A part's checksum is the sum of what
 * this adds to `*sum`. */
sleet_status chunk_encode(chunk_label label, sleet_str body, uint64_t offset, sleet_buffer *out,
                          uint64_t *sum);

/* Reading. Damage gives SLEET_ERR_STATE, with a message that names the file. */

typedef struct part_reader {
    const part_entry *entry;
    const char *folder;
    int fd;
    uint64_t offset; /* of the next header */
    uint64_t sum;
    bool is_from_start;
} part_reader;

/* part_reader_close is due even if this fails. */
sleet_status part_reader_open(part_reader *r, const char *folder, const part_entry *entry,
                              sleet_error *err);
void part_reader_close(part_reader *r);

/* Goes to the chunk that begins at `offset`. */
void part_reader_seek(part_reader *r, uint64_t offset);

/* Reads the next header and not its body. SLEET_END after the last. */
sleet_status part_reader_next(part_reader *r, part_chunk *out, sleet_error *err);

/* Replaces what `body` holds. */
sleet_status part_reader_load(const part_reader *r, const part_chunk *c, sleet_buffer *body,
                              sleet_error *err);

/* In format 1 a part is the records of its tasks, with no headers. This maps and checks one. */
sleet_status part_map(const char *folder, const part_entry *entry, sleet_str *out,
                      sleet_error *err);

/* Checks every byte of a checkpoint's parts. */
sleet_status parts_check(const char *folder, const manifest *m, sleet_error *err);

#endif
