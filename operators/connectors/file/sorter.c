#include "sorter.h"

#include <errno.h>
#include <fcntl.h>
#include <sleet/merge.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    /* More would hold the worker up for longer at a time, and save little. */
    MEMORY_BYTES_MAX = 64 << 20,
    TRANSFER_BYTES_MIN = 4 << 10,
    TRANSFER_BYTES_MAX = 64 << 10,
    RADIX_BITS = 11,
    PREFETCH_ROWS = 16,
};

/* A packed row is this, and then for each field but the time its type in a byte and its word. A
 * string or a binary has its size in four bytes and its data in place of the word. */
typedef struct row_head {
    uint32_t size; /* with the head */
    uint32_t origin;
    sleet_time time; /* mirrored if the stream is descending */
} row_head;

typedef struct sort_entry {
    sleet_time time;
    uint32_t offset, size; /* of the packed row */
} sort_entry;

typedef struct sorted_run {
    uint64_t offset, end; /* of the part of it that is still on disk */
    sleet_buffer bytes;
    size_t front; /* where its next row begins in `bytes` */
    size_t lent;  /* the size of that row, once the merger has its time */
} sorted_run;

struct row_sorter {
    sleet_context *ctx;
    const sleet_schema *schema;
    size_t memory_bytes;

    sleet_buffer rows;           /* packed, in the order in which they came */
    sleet_buffer entries, spare; /* a sort_entry for each, and the radix sort's other array */
    sleet_buffer outgoing;

    int fd;
    const char *folder;
    uint64_t file_size;
    sleet_buffer runs;

    sleet_merger *merger;
    size_t transfer_bytes;
    sleet_value values[];
};

sleet_status sorter_new(sleet_context *ctx, size_t memory_bytes, row_sorter **out) {
    const sleet_schema *schema = sleet_output_schema(ctx, 0);
    row_sorter *sorter = calloc(1, sizeof *sorter + schema->fields->count * sizeof(sleet_value));
    if (!sorter) return SLEET_ERR_MEMORY;
    sorter->ctx = ctx;
    sorter->schema = schema;
    sorter->memory_bytes = memory_bytes < MEMORY_BYTES_MAX ? memory_bytes : MEMORY_BYTES_MAX;
    sorter->fd = -1;
    *out = sorter;
    return SLEET_OK;
}

static sorted_run *runs_of(const row_sorter *sorter, size_t *count) {
    *count = sorter->runs.size / sizeof(sorted_run);
    return (sorted_run *)sorter->runs.data;
}

static void release_gathered(row_sorter *sorter) {
    sleet_buffer_release(&sorter->rows);
    sleet_buffer_release(&sorter->entries);
    sleet_buffer_release(&sorter->spare);
    sleet_buffer_release(&sorter->outgoing);
}

void sorter_free(row_sorter *sorter) {
    if (!sorter) return;
    size_t count;
    sorted_run *runs = runs_of(sorter, &count);
    for (size_t i = 0; i < count; i++) sleet_buffer_release(&runs[i].bytes);
    sleet_buffer_release(&sorter->runs);
    release_gathered(sorter);
    sleet_merger_free(sorter->merger);
    if (sorter->fd >= 0) close(sorter->fd);
    free(sorter);
}

/* Packed rows */

static char *pack_value(char *to, sleet_value value) {
    *to++ = (char)value.type;
    if (!sleet_value_has_data(&value)) return mempcpy(to, &value.u64, sizeof value.u64);
    return sleet_copy_short(mempcpy(to, &value.size, sizeof value.size), value.data, value.size);
}

static const char *unpack_value(const char *from, sleet_value *value) {
    *value = (sleet_value){.type = (sleet_type)*from++};
    if (!sleet_value_has_data(value)) {
        memcpy(&value->u64, from, sizeof value->u64);
        return from + sizeof value->u64;
    }
    memcpy(&value->size, from, sizeof value->size);
    value->data = from + sizeof value->size;
    return value->data + value->size;
}

static sleet_status pack_row(row_sorter *sorter, const sleet_batch *batch, size_t row,
                             row_head *head) {
    const size_t size_max = sizeof *head + batch->width * (1 + sizeof(uint64_t)) + batch->text.size;
    sleet_buffer *rows = &sorter->rows;
    if (rows->capacity - rows->size < size_max) SLEET_TRY(sleet_buffer_reserve(rows, size_max));
    char *const begin = rows->data + rows->size, *end = begin + sizeof *head;
    for (size_t i = 0; i < batch->width; i++) {
        const sleet_value value = sleet_batch_get(batch, sleet_batch_column(batch, i), row);
        if (i == sorter->schema->time_field)
            head->time = sleet_time_mirror(value.time, sorter->schema->descending);
        else
            end = pack_value(end, value);
    }
    head->size = (uint32_t)(end - begin);
    memcpy(begin, head, sizeof *head);
    rows->size += head->size;
    return SLEET_OK;
}

static void unpack_row(row_sorter *sorter, const char *row, uint32_t *origin) {
    const sleet_schema *schema = sorter->schema;
    row_head head;
    memcpy(&head, row, sizeof head);
    *origin = head.origin;
    row += sizeof head;
    for (size_t i = 0; i < schema->fields->count; i++) {
        if (i == schema->time_field)
            sorter->values[i] = sleet_timestamp(sleet_time_mirror(head.time, schema->descending));
        else
            row = unpack_value(row, &sorter->values[i]);
    }
}

/* Sorting in memory */

static size_t digit_of(const sort_entry *entry, sleet_time least, unsigned shift) {
    return ((uint64_t)entry->time - (uint64_t)least) >> shift & ((1u << RADIX_BITS) - 1);
}

static void sort_by_digit(const sort_entry *from, sort_entry *to, size_t count, sleet_time least,
                          unsigned shift) {
    uint32_t places[1 << RADIX_BITS] = {0};
    for (size_t i = 0; i < count; i++) places[digit_of(&from[i], least, shift)]++;
    for (uint32_t digit = 0, before = 0; digit < 1 << RADIX_BITS; digit++) {
        before += places[digit];
        places[digit] = before - places[digit];
    }
    for (size_t i = 0; i < count; i++) to[places[digit_of(&from[i], least, shift)]++] = from[i];
}

/* An LSD radix sort, which is stable, over only the bits in which the times differ. */
static sleet_status sort_entries(row_sorter *sorter) {
    const sort_entry *entries = (const sort_entry *)sorter->entries.data;
    const size_t count = sorter->entries.size / sizeof *entries;
    sleet_time least = SLEET_TIME_MAX;
    for (size_t i = 0; i < count; i++)
        if (entries[i].time < least) least = entries[i].time;
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++) differing |= (uint64_t)entries[i].time - (uint64_t)least;

    sorter->spare.size = 0;
    SLEET_TRY(sleet_buffer_reserve(&sorter->spare, sorter->entries.size));
    sorter->spare.size = sorter->entries.size;
    for (unsigned shift = differing ? (unsigned)__builtin_ctzll(differing) : 0;
         shift < 64 && differing >> shift; shift += RADIX_BITS) {
        const sleet_buffer from = sorter->entries, to = sorter->spare;
        sort_by_digit((const sort_entry *)from.data, (sort_entry *)to.data, count, least, shift);
        sorter->entries = to;
        sorter->spare = from;
    }
    return SLEET_OK;
}

/* Appends rows to `out` in the order of the entries, from entry `*next` on, until it has `size`
 * bytes or there are no more. */
static sleet_status copy_in_order(const row_sorter *sorter, size_t *next, size_t size,
                                  sleet_buffer *out) {
    const sort_entry *entries = (const sort_entry *)sorter->entries.data;
    const size_t count = sorter->entries.size / sizeof *entries;
    const char *rows = sorter->rows.data;
    for (; *next < count && out->size < size; ++*next) {
        const sort_entry *entry = &entries[*next];
        if (*next + PREFETCH_ROWS < count) {
            const sort_entry *soon = entry + PREFETCH_ROWS;
            __builtin_prefetch(rows + soon->offset);
            __builtin_prefetch(rows + soon->offset + soon->size - 1);
        }
        SLEET_TRY(sleet_buffer_append(out, rows + entry->offset, entry->size));
    }
    return SLEET_OK;
}

/* The file of runs */

static sleet_status disk_failure(row_sorter *sorter, const char *verb) {
    return sleet_fail(sorter->ctx, SLEET_ERR_IO,
                      "cannot %s a temporary file in %s, to sort the input by time: %s; it needs "
                      "about twice the input's size there%s",
                      verb, sorter->folder, strerror(errno),
                      sleet_state_id(sorter->ctx) ? "" : ", and TMPDIR names another folder");
}

static sleet_status open_file(row_sorter *sorter) {
    const char *temporary = getenv("TMPDIR");
    sorter->folder = temporary && *temporary ? temporary : "/tmp";
    if (sleet_state_id(sorter->ctx)) SLEET_TRY(sleet_state_folder(sorter->ctx, &sorter->folder));
    sleet_buffer path = {0};
    SLEET_TRY(sleet_buffer_printf(&path, "%s/sleet-sort-XXXXXX", sorter->folder));
    sorter->fd = mkostemp(path.data, O_CLOEXEC);
    const sleet_status status =
        sorter->fd < 0 || unlink(path.data) != 0 ? disk_failure(sorter, "make") : SLEET_OK;
    sleet_buffer_release(&path);
    return status;
}

static sleet_status write_outgoing(row_sorter *sorter) {
    for (size_t done = 0; done < sorter->outgoing.size;) {
        const ssize_t size =
            write(sorter->fd, sorter->outgoing.data + done, sorter->outgoing.size - done);
        if (size < 0 && errno != EINTR) return disk_failure(sorter, "write");
        if (size > 0) done += (size_t)size;
    }
    sorter->file_size += sorter->outgoing.size;
    sorter->outgoing.size = 0;
    return SLEET_OK;
}

static sleet_status write_run(row_sorter *sorter) {
    if (sorter->fd < 0) SLEET_TRY(open_file(sorter));
    SLEET_TRY(sort_entries(sorter));
    const sorted_run run = {.offset = sorter->file_size,
                            .end = sorter->file_size + sorter->rows.size};
    for (size_t next = 0; sorter->file_size < run.end;) {
        SLEET_TRY(copy_in_order(sorter, &next, TRANSFER_BYTES_MAX, &sorter->outgoing));
        SLEET_TRY(write_outgoing(sorter));
    }
    sorter->rows.size = sorter->entries.size = 0;
    return sleet_buffer_append(&sorter->runs, &run, sizeof run);
}

/* Makes sure that the run has `size` bytes in memory from its front on. */
static sleet_status load(row_sorter *sorter, sorted_run *run, size_t size) {
    sleet_buffer *bytes = &run->bytes;
    if (bytes->size - run->front >= size) return SLEET_OK;
    bytes->size -= run->front;
    if (run->front) memmove(bytes->data, bytes->data + run->front, bytes->size);
    run->front = 0;
    const size_t wanted = size > sorter->transfer_bytes ? size : sorter->transfer_bytes;
    SLEET_TRY(sleet_buffer_reserve(bytes, wanted - bytes->size));
    while (bytes->size < size) {
        const uint64_t left = run->end - run->offset, room = wanted - bytes->size;
        const ssize_t got = pread(sorter->fd, bytes->data + bytes->size,
                                  (size_t)(left < room ? left : room), (off_t)run->offset);
        if (got == 0) errno = ENODATA;
        if (got <= 0) return disk_failure(sorter, "read");
        bytes->size += (size_t)got;
        run->offset += (uint64_t)got;
    }
    return SLEET_OK;
}

/* Gathering */

sleet_status sorter_add(row_sorter *sorter, const sleet_batch *rows, uint32_t origin) {
    if (sorter->rows.size + 2 * sorter->entries.size >= sorter->memory_bytes)
        SLEET_TRY(write_run(sorter));
    SLEET_TRY(sleet_buffer_reserve(&sorter->entries, rows->count * sizeof(sort_entry)));
    sort_entry *entries = (sort_entry *)(sorter->entries.data + sorter->entries.size);
    for (size_t row = 0; row < rows->count; row++) {
        const uint32_t offset = (uint32_t)sorter->rows.size;
        row_head head = {.origin = origin};
        SLEET_TRY(pack_row(sorter, rows, row, &head));
        entries[row] = (sort_entry){head.time, offset, head.size};
    }
    sorter->entries.size += rows->count * sizeof(sort_entry);
    return SLEET_OK;
}

/* An input that fits in memory is one run, which never goes to disk. */
static sleet_status keep_run(row_sorter *sorter) {
    SLEET_TRY(sort_entries(sorter));
    sleet_buffer_release(&sorter->spare);
    SLEET_TRY(sleet_buffer_append(&sorter->runs, &(sorted_run){0}, sizeof(sorted_run)));
    sleet_buffer *bytes = &((sorted_run *)sorter->runs.data)->bytes;
    SLEET_TRY(sleet_buffer_reserve(bytes, sorter->rows.size));
    return copy_in_order(sorter, &(size_t){0}, SIZE_MAX, bytes);
}

sleet_status sorter_finish(row_sorter *sorter) {
    SLEET_TRY(sorter->fd < 0 ? keep_run(sorter) : write_run(sorter));
    release_gathered(sorter);
    const size_t count = sorter->runs.size / sizeof(sorted_run);
    sorter->transfer_bytes = TRANSFER_BYTES_MAX;
    while (sorter->transfer_bytes > TRANSFER_BYTES_MIN &&
           sorter->transfer_bytes > sorter->memory_bytes / count)
        sorter->transfer_bytes /= 2;
    return sleet_merger_new(&(sleet_merger_config){.input_count = count}, &sorter->merger);
}

/* Merging. The merger gets only the time of each run's front row, which stays where it is. Of equal
 * times it takes the earliest run's, so the merge is stable too. */

static sleet_status offer_next_row(row_sorter *sorter, sorted_run *run, size_t input) {
    run->front += run->lent;
    if (run->front == run->bytes.size && run->offset == run->end) {
        sleet_merger_end(sorter->merger, input);
        return SLEET_OK;
    }
    row_head head;
    SLEET_TRY(load(sorter, run, sizeof head));
    memcpy(&head, run->bytes.data + run->front, sizeof head);
    SLEET_TRY(load(sorter, run, head.size));
    run->lent = head.size;
    const sleet_merger_row row = {.input = input, .key = SLEET_VALUES(sleet_timestamp(head.time))};
    return sleet_merger_push(sorter->merger, &row, sleet_context_error(sorter->ctx));
}

sleet_status sorter_next(row_sorter *sorter, const sleet_value **values, uint32_t *origin) {
    sorted_run *runs = (sorted_run *)sorter->runs.data;
    sleet_merger_row first;
    sleet_status status;
    while ((status = sleet_merger_pop(sorter->merger, &first)) == SLEET_AGAIN)
        SLEET_TRY(offer_next_row(sorter, &runs[first.input], first.input));
    SLEET_TRY(status);
    const sorted_run *run = &runs[first.input];
    unpack_row(sorter, run->bytes.data + run->front, origin);
    *values = sorter->values;
    return SLEET_OK;
}
