/* What an operator tells the plan. These calls belong in `declare`, and copy their arguments.
 * Elsewhere they declare nothing, and those with a status return SLEET_ERR_INVALID. */
#ifndef SLEET_DECLARE_H
#define SLEET_DECLARE_H

#include <sleet/batch.h>
#include <sleet/context.h>
#include <sleet/topology.h>

SLEET_BEGIN_API

/* The default stream has number 0. Named streams are numbered from 1 as they are declared, and the
 * component's own `streams` follow them. */
sleet_status sleet_declare_stream(sleet_context *ctx, const sleet_stream *stream);

/* Tuples with equal values in these fields, which every input must have, must meet in one task.
 * The plan groups the inputs by the key or by a part of it, but a tuple's key_hash is always that
 * of the whole key. NULL puts all tuples in one task. */
sleet_status sleet_declare_key(sleet_context *ctx, const sleet_fields *key);

/* The fields that the bolt reads, which every input must have. They are resolved here, once, and
 * the next two calls go by their places in this list, in any callback. */
sleet_status sleet_declare_reads(sleet_context *ctx, const sleet_fields *fields);

/* The column of each of those fields in this input; NULL if the bolt has declared none. */
const size_t *sleet_read_columns(const sleet_context *ctx, size_t input);

/* An input's value for the one at `index`, or NULL. Hand it to a typed getter. */
const sleet_value *sleet_read(const sleet_context *ctx, const sleet_tuple *in, size_t index);

typedef enum sleet_trait {
    SLEET_ONE_TASK = 1 << 0,      /* more than one task is refused */
    SLEET_SCALES = 1 << 1,        /* one task per worker by default, though it has no key */
    SLEET_ALIGNS = 1 << 2,        /* it buffers until all inputs catch up: pause spouts far ahead */
    SLEET_REPLAY_SAFE = 1 << 3,   /* it may run in acked mode, though it saves state */
    SLEET_ALIGNS_BY_KEY = 1 << 4, /* as SLEET_ALIGNS, on key clocks; see sleet_progress_set */
    SLEET_PASSES_THROUGH = 1 << 5, /* as SLEET_SCALES; its input is grouped for the next bolt */
    SLEET_WHOLE_KEY = 1 << 6,      /* it is grouped by all of its key, whatever bolt follows it */
    SLEET_PIECEWISE = 1 << 7, /* its output for a few tuples is right without its saved state */
    SLEET_REOPENS = 1 << 8,   /* SIGHUP wakes it, so that it can open its file again */

    /* For spouts. */
    SLEET_LIVE = 1 << 9,       /* it has a live stream or a place; the plan sets this */
    SLEET_PIPED = 1 << 10,     /* in place of SLEET_LIVE: a pipe, which as a rule carries a file */
    SLEET_REWINDS = 1 << 11,   /* without a checkpoint, it reads its old input again */
    SLEET_REPLAYING = 1 << 12, /* it gives only what an earlier job set aside */
} sleet_trait;

/* Adds sleet_trait values, joined by |. */
void sleet_declare_traits(sleet_context *ctx, unsigned traits);

/* Those of all the job's components together. In `declare` it has those declared so far. */
unsigned sleet_job_traits(const sleet_context *ctx);

/* The broker that a spout reads, or the file or table that a sink fills, in words that differ for
 * any other and hold no password. A program with both has a state folder by default, whose name
 * is a hash of these words. They must therefore stay the same from release to release. */
sleet_status sleet_declare_place(sleet_context *ctx, const char *place);

/* A setting that saved state depends on. If the checkpoint was made with another value, the job
 * first drains under its old settings, and this component then starts empty. So declare only what
 * `restore` cannot take over. A setting that only one of the two has is no difference. */
sleet_status sleet_declare_setting(sleet_context *ctx, const char *name, const char *format, ...)
    SLEET_PRINTF(3, 4);

/* The same for a list, which may gain items and change their order, but not lose one. */
sleet_status sleet_declare_list(sleet_context *ctx, const char *name, const sleet_fields *items);

/* Whether the job's state folder has a checkpoint. It reads the folder, so ask it while planning or
 * starting. */
bool sleet_job_resumes(const sleet_context *ctx);

/* In `restore`: the value that the checkpoint has for one of this component's settings, in the
 * context's arena; or NULL. It too reads the folder. */
const char *sleet_saved_setting(sleet_context *ctx, const char *name);

/* Settings that may change between runs, but that all processes of one run must agree on. A worker
 * on another host that has other values is refused. */
void sleet_declare_agreed(sleet_context *ctx, sleet_values settings);

/* The version of the operator's saved records, from 1: the setting "layout". A checkpoint of a
 * version from `oldest` on is accepted, so `restore` must tell their records apart. */
sleet_status sleet_declare_layout(sleet_context *ctx, unsigned version, unsigned oldest);

/* Keeps names that `declare` has found by reading its input, such as the metrics in a file. Reading
 * is slow, and may give other names a moment later. So the run's later plans, including those of
 * its workers, get the same names from sleet_finding, which is NULL until then. `question` says
 * what was looked for, and where. */
sleet_status sleet_declare_finding(sleet_context *ctx, const char *question,
                                   const sleet_fields *names);
const sleet_fields *sleet_finding(sleet_context *ctx, const char *question);

/* Appends the rows as a sink would write them. `config` is as given to sleet_declare_encoder.
 * It changes no cell, but may reserve room behind the batch's text. */
typedef sleet_status sleet_encoder(const void *config, sleet_batch *rows, sleet_buffer *out);

/* For a sink with `process_columns`: lets other workers turn their rows into bytes, and so share
 * that work. Such a batch arrives `encoded`, with the bytes as its text. The sink calls the encoder
 * itself for any other. `config` is borrowed, so make it in the context's arena. */
void sleet_declare_encoder(sleet_context *ctx, sleet_encoder *encode, const void *config);

/* Something outside the job that serves one component only, in words for a message: "the port
 * 5555". A topology in which two components declare the same words is refused. */
sleet_status sleet_declare_exclusive(sleet_context *ctx, const char *resource);

/* The files that the component reads, and the one that it writes. A topology that would write one
 * of its own inputs, under any name, is refused. */
sleet_status sleet_declare_files_read(sleet_context *ctx, const sleet_fields *paths);
sleet_status sleet_declare_file_written(sleet_context *ctx, const char *path);

/* The default for the component's `idle_after`: a live source has one. */
void sleet_declare_idle_after(sleet_context *ctx, sleet_duration idle_after);

/* Says that under checkpoints this source or sink gives less than exactly once, and what is left:
 * "at least once: rows since the last checkpoint are sent again after a restart". */
sleet_status sleet_declare_caveat(sleet_context *ctx, const char *caveat);

/* What a bolt does with a tuple that is behind its watermark. */
typedef enum sleet_late_rule {
    SLEET_LATE_DEFAULT = 0, /* keep it, unless the sources of all inputs state a lateness */
    SLEET_LATE_KEEP,
    SLEET_LATE_REJECT, /* set it aside as `late` */
} sleet_late_rule;

/* What follows from a bolt's inputs. These work in any callback. */

/* Whether the rule keeps late tuples. */
bool sleet_keeps_late(const sleet_context *ctx, sleet_late_rule rule);
/* Whether any input is live. */
bool sleet_inputs_live(const sleet_context *ctx);
/* Whether any is live and states no lateness. Keys then go by their own clocks, even if the config
 * does not ask for that. */
bool sleet_inputs_need_key_clocks(const sleet_context *ctx);

/* Whether there are inputs, and each is `whole`. */
bool sleet_inputs_whole(const sleet_context *ctx);

/* Whether the job takes no new input. In a run that only drains, it is true from `open` on. */
bool sleet_is_draining(const sleet_context *ctx);

/* Where a live source states no lateness, its watermarks, and each key's, trail by this much. It is
 * also how long a row then waits for its partners. */
#define SLEET_LIVE_WAIT SLEET_SECONDS(5)

/* For a bolt that treats all its inputs as one stream. Fails, naming them, if two differ in their
 * fields, their event time or its direction. It works in any callback. */
sleet_status sleet_inputs_check_alike(sleet_context *ctx);

SLEET_END_API
#endif
