/* Keyed state: a block of memory for each key that a task has seen, with timers, clocks, expiry and
 * a limit. TimeJoin, Dedup, Window and BatchQuery stand on it.
 *
 * A worker looks a key up once, and gives it a small number. That id travels with a batch that is
 * passed on inside the worker, so the bolts further down find their blocks without hashing or
 * comparing. Ids are used again once no task has a block for them, and are never saved or sent.
 *
 * The operator says what a block means, and so writes it in the config's `save`. Its `restore` gets
 * the records of its own `save` first, and then the latest of each key that was not removed, from
 * which it makes the block and sets its timers again.
 *
 * A call that asks for what the config did not provide fails the job, whatever it returns. */
#ifndef SLEET_KEYED_H
#define SLEET_KEYED_H

#include <sleet/batch.h>
#include <sleet/context.h>

SLEET_BEGIN_API

typedef struct sleet_keyed sleet_keyed;

enum { SLEET_KEY_TIMERS_MAX = 4 };

typedef struct sleet_keyed_config {
    const sleet_fields *key; /* fields of every input; NULL for one key that has no values */
    size_t block_size;       /* a new block is zeroed, and aligned for any type */
    size_t bytes_max;        /* see sleet_keyed_is_over_limit: no limit */

    size_t timers;   /* how many timers in event time each key has: none */
    bool wall_timer; /* whether each key also has SLEET_WALL_TIMER */

    /* Gives each key a watermark for each input: its greatest time, less `lateness`. */
    bool key_clocks;
    sleet_duration lateness;

    /* A key that has had no tuple for this long, on the clock of sleet_keyed_now, is removed:
     * never. While `is_busy` is true of it, it is kept and asked about again as much later. */
    sleet_duration expire_after;
    bool (*is_busy)(sleet_context *ctx, void *block);

    /* Sets up a new block, where zeros will not do. Like `is_busy` and `release`, it must not make
     * or remove a key. */
    void (*init)(sleet_context *ctx, void *block);

    /* Frees what a block owns, when its key is removed or expires, and after the task's `close`. */
    void (*release)(sleet_context *ctx, void *block);

    /* Writes all of one block's records with sleet_save, under sleet_keyed_group. It follows the
     * operator's own `save`, and is called for the blocks that have changed since they were last
     * written, and now and then for others. They replace all the key's earlier records, and may be
     * restored beside much newer ones, so they must depend on no other. */
    sleet_status (*save)(sleet_context *ctx, void *block);

    /* For an operator that makes keys of its own with sleet_keyed_block: the group of such a block,
     * which never changes, or SLEET_KEY_GROUPS for one whose key has the config's fields. */
    uint32_t (*group)(sleet_context *ctx, const void *block);
} sleet_keyed_config;

/* For `open`. A task has at most one, which the runtime frees after `close`. */
sleet_status sleet_keyed_open(sleet_context *ctx, const sleet_keyed_config *config,
                              sleet_keyed **out);

/* Blocks. One stays at its address until its key is removed. */

/* Writes the block of each row of an input, made if its key is new. */
sleet_status sleet_keyed_blocks(sleet_keyed *keyed, sleet_batch *in, void **blocks);

/* With many keys, most of the time goes in waiting for memory. A loop over the rows hides that if
 * it starts loading the block that is this many rows ahead, and what that points to half as many
 * ahead. This call does the first for the loop's `row`; sleet_keyed_blocks has done it for the rows
 * at the start. */
enum { SLEET_KEYED_AHEAD = 24 };
void sleet_keyed_prefetch(const sleet_keyed *keyed, void *const *blocks, size_t row, size_t count);

/* The same for one key; NULL when memory is out. */
void *sleet_keyed_block(sleet_keyed *keyed, sleet_values key);

/* The block must not be used again. Later rows of a batch may have it too, so remove keys once the
 * rows are done. */
void sleet_keyed_remove(sleet_keyed *keyed, void *block);

size_t sleet_keyed_count(const sleet_keyed *keyed);

/* Walks the blocks: start `*cursor` at 0. NULL after the last. Keys may come and go meanwhile. */
void *sleet_keyed_next(const sleet_keyed *keyed, size_t *cursor);

/* Lent until the key is removed. Of keys that are equal, such as 7 and 7.0, it is the one that the
 * worker saw first. */
sleet_values sleet_keyed_key(const sleet_keyed *keyed, const void *block);

/* The group that the key's tuples fall in. The key must have the fields of sleet_input_partition,
 * as it does if it is the one given to sleet_declare_key. */
uint32_t sleet_keyed_group(const sleet_keyed *keyed, const void *block);

/* Writes the key, and its id, as the first cells of row `out->count`. Only this call may write them
 * again. */
sleet_status sleet_keyed_write_key(const sleet_keyed *keyed, const void *block, sleet_batch *out);

/* What changed since the last `save`: a block that was handed out by sleet_keyed_blocks, _block or
 * _take_due, or that was marked. For the whole, a key that was removed counts too. Mark a block
 * that is altered in any other way, or a restart undoes that. */
bool sleet_keyed_block_changed(const sleet_keyed *keyed, const void *block);
bool sleet_keyed_changed(const sleet_keyed *keyed);
void sleet_keyed_mark_changed(sleet_keyed *keyed, const void *block);

/* Memory. The count covers the blocks, their keys and timers, and all that is added to it here. */

/* realloc for what a block owns, or free with a `size` of 0. NULL also when memory is out. */
void *sleet_keyed_resize(sleet_keyed *keyed, void *memory, size_t old_size, size_t size);

/* Counts memory that the operator holds by other means, or with a negative number gives it back. */
void sleet_keyed_account(sleet_keyed *keyed, ptrdiff_t bytes);

size_t sleet_keyed_bytes(const sleet_keyed *keyed);

/* The operator then makes room, or fails the job: only it knows what is safe to forget. */
bool sleet_keyed_is_over_limit(const sleet_keyed *keyed);

/* Timers. Those in event time are numbered from 0, and the operator takes them as its watermark
 * rises. When a wall timer is due, the runtime calls the operator's `timer`, which must take it.
 * A timer that the keys do not have is never due. */

enum { SLEET_WALL_TIMER = SLEET_KEY_TIMERS_MAX };

/* The clock of wall timers and expiry. It starts at 0 in each run, and stands still while the
 * task's output is full: a slow sink does not make a key silent. */
sleet_time sleet_keyed_now(const sleet_keyed *keyed);

/* Has the timer due at `time` at the latest; SLEET_TIME_MAX is never. A timer only moves earlier,
 * which makes this cheap to call for every tuple. To put one off, set it again when it is due. */
sleet_status sleet_keyed_wake_by(sleet_keyed *keyed, void *block, size_t timer, sleet_time time);

/* The block whose timer is earliest, if that is at most `through`, or NULL. It clears the timer. */
void *sleet_keyed_take_due(sleet_keyed *keyed, size_t timer, sleet_time through);

/* The time of the earliest timer, or SLEET_TIME_MAX. */
sleet_time sleet_keyed_first_due(sleet_keyed *keyed, size_t timer);

/* A block that sleet_keyed_take_due will probably give soon, or NULL. It is in the cache, so
 * calling this after each take lets an operator start loading what the block points to. */
const void *sleet_keyed_upcoming(const sleet_keyed *keyed, size_t timer);

/* Key clocks. Times are mirrored on a descending stream, as all watermarks are. */

/* Moves the key's clock for a tuple of this input, and returns how late that is by it. On a live
 * input the clock never passes the time of arrival, so one time far ahead makes no other late. */
sleet_duration sleet_keyed_observe(const sleet_keyed *keyed, void *block, size_t input,
                                   sleet_time time);

/* The least of the key's watermarks over the inputs that have not ended. Without key clocks it is
 * the task's watermark. */
sleet_time sleet_keyed_watermark(const sleet_keyed *keyed, void *block);

/* The key's watermarks by input, for `save` and `restore`. NULL without key clocks. */
sleet_time *sleet_keyed_watermarks(const sleet_keyed *keyed, void *block);

SLEET_END_API
#endif
