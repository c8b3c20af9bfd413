/* Each reject goes back in at the point where it fell out. A line or a message is given to the
 * spout that could not read it. A tuple is emitted again by the component that made it, to the one
 * bolt that set it aside, so that no other output gets it twice.
 *
 * To that end each operator is replaced by a stand-in: a copy with a few callbacks changed. It
 * declares what the real one does, so all streams and columns are those of the real job. */
#include "replay.h"

#include "reject_file.h"

#include <inttypes.h>
#include <sleet/buffer.h>
#include <sys/stat.h>

enum { REJECTS_PER_CALL = 256 };

typedef struct stand_in {
    sleet_operator type; /* first, so that the component's type leads here */
    const sleet_operator *real;
    const char *path;

    /* Those that this component gives back, in the file's order. */
    const kept_reject **rejects;
    size_t count, given;
} stand_in;

/* The stand-in is ours and not constant, although the runtime sees it so. */
static stand_in *stand_in_of(const sleet_context *ctx) {
    return (stand_in *)sleet_component_type(ctx);
}

static bool is_from(const kept_reject *kept, const char *component) {
    return strcmp(kept->component, component) == 0;
}

/* Giving back */

static sleet_status set_aside_again(sleet_context *ctx, const kept_reject *kept, const char *why) {
    sleet_reject reject = kept->reject;
    sleet_error detail;
    sleet_error_set(&detail, SLEET_OK, "%s:%" PRIu64 " cannot be replayed: %s",
                    stand_in_of(ctx)->path, kept->file_line, why);
    reject.reason = SLEET_FAILED;
    reject.detail = detail.message;
    return sleet_set_aside(ctx, &reject);
}

static sleet_status give_tuple(sleet_context *ctx, const kept_reject *kept) {
    sleet_emit_options options = {.subscriber = kept->component};
    SLEET_TRY(sleet_stream_find(ctx, kept->stream, &options.stream));
    const sleet_schema *schema = sleet_output_schema(ctx, options.stream);
    sleet_value values[SLEET_FIELDS_MAX];
    sleet_arena arena = {0};
    const char *fault = kept_reject_values(kept, schema, &arena, values);
    sleet_status status = SLEET_ERR_MEMORY;
    if (!arena.exhausted)
        status =
            fault ? set_aside_again(ctx, kept, fault)
                  : sleet_emit_with(ctx, (sleet_values){values, schema->fields->count}, &options);
    sleet_arena_release(&arena);
    return status;
}

static bool is_later_record(const kept_reject *kept, const kept_reject *before) {
    const sleet_reject *a = &before->reject, *b = &kept->reject;
    return is_from(kept, before->component) && a->record && a->record < b->record &&
           a->line == b->line && a->arrived == b->arrived && strcmp(a->source, b->source) == 0;
}

/* Gives the spout the next reject, along with those for other records of its message. */
static sleet_status give_message(sleet_context *ctx, stand_in *self) {
    const kept_reject *kept = self->rejects[self->given++];
    if (kept->reject.cut) return set_aside_again(ctx, kept, "only its beginning was kept");
    if (!self->real->replay) return set_aside_again(ctx, kept, "its spout has no `replay`");
    sleet_buffer group = {0};
    sleet_status status = sleet_buffer_append(&group, &kept->reject, sizeof kept->reject);
    while (status == SLEET_OK && self->given < self->count &&
           is_later_record(self->rejects[self->given], kept)) {
        kept = self->rejects[self->given++];
        status = sleet_buffer_append(&group, &kept->reject, sizeof kept->reject);
    }
    if (status == SLEET_OK)
        status = self->real->replay(ctx, (const sleet_reject *)group.data,
                                    group.size / sizeof kept->reject);
    sleet_buffer_release(&group);
    return status;
}

/* A component's first task does it all. SLEET_END when nothing is left. */
static sleet_status give_back(sleet_context *ctx) {
    stand_in *self = stand_in_of(ctx);
    for (int i = 0; i < REJECTS_PER_CALL; i++) {
        if (sleet_task_index(ctx) != 0 || self->given == self->count) return SLEET_END;
        const bool is_own = is_from(self->rejects[self->given], sleet_component_name(ctx));
        SLEET_TRY(is_own ? give_message(ctx, self) : give_tuple(ctx, self->rejects[self->given++]));
    }
    return SLEET_OK;
}

/* The stand-ins' callbacks */

static sleet_status declare_spout(sleet_context *ctx) {
    const sleet_operator *real = stand_in_of(ctx)->real;
    sleet_declare_traits(ctx, SLEET_REPLAYING);
    return real->declare ? real->declare(ctx) : SLEET_OK;
}

static sleet_status end_bolt(sleet_context *ctx) {
    const sleet_operator *real = stand_in_of(ctx)->real;
    const sleet_status status = give_back(ctx);
    if (status != SLEET_END) return status == SLEET_OK ? SLEET_AGAIN : status;
    return real->end ? real->end(ctx) : SLEET_OK;
}

/* A bolt with state refuses replayed tuples: a mean of those alone would replace the true one. */
static sleet_status refuse_rows(sleet_context *ctx, sleet_batch *in) {
    (void)in;
    return sleet_fail(ctx, SLEET_NACK,
                      "its results depend on earlier tuples, which a replay lacks");
}

static sleet_status refuse_tuple(sleet_context *ctx, const sleet_tuple *in) {
    (void)in;
    return refuse_rows(ctx, NULL);
}

static sleet_operator spout_standing_in(const sleet_operator *real) {
    return (sleet_operator){
        .name = real->name,
        .declare = declare_spout,
        .state_size = real->state_size,
        .next = give_back,
        .close = real->replay ? real->close : NULL,
    };
}

static sleet_operator bolt_standing_in(const sleet_operator *real, unsigned traits) {
    sleet_operator type = *real;
    type.end = end_bolt;
    if (!real->save || traits & (SLEET_REPLAY_SAFE | SLEET_PIECEWISE)) return type;
    type.process_batch = NULL;
    type.process = real->process_columns ? NULL : refuse_tuple;
    type.process_columns = real->process_columns ? refuse_rows : NULL;
    return type;
}

/* Planning */

static size_t index_of(const sleet_components *all, const char *name) {
    size_t index = 0;
    while (index < all->count && strcmp(all->items[index].name, name) != 0) index++;
    return index;
}

/* A duplicate is in the output already. An overwritten reading lost to a later one, and would win
 * if it came alone. */
static bool is_wanted(const kept_reject *kept) {
    return kept->reject.reason != SLEET_DUPLICATE && kept->reject.reason != SLEET_OVERWRITTEN;
}

/* Finds the component that gives the reject back. */
static sleet_status find_giver(const sleet_components *all, const char *path,
                               const kept_reject *kept, size_t *out, sleet_error *err) {
    *out = index_of(all, kept->component);
    if (*out == all->count)
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "%s:%" PRIu64
                               ": \"%s\" set this aside, and the job has no such component; give "
                               "the job that component again, or delete its lines",
                               path, kept->file_line, kept->component);
    const sleet_component *component = &all->items[*out];
    if (component->type->next) return SLEET_OK;
    for (size_t i = 0; i < component->inputs.count; i++) {
        const sleet_input *input = &component->inputs.items[i];
        *out = index_of(all, input->from);
        if (*out < all->count && strcmp(input->from, kept->reject.source) == 0 &&
            strcmp(input->stream ? input->stream : "default", kept->stream) == 0)
            return SLEET_OK;
    }
    return sleet_error_set(err, SLEET_ERR_INVALID,
                           "%s:%" PRIu64
                           ": this came to \"%s\" from \"%s\", which is none of its inputs now",
                           path, kept->file_line, kept->component, kept->reject.source);
}

static sleet_status deal_out(const reject_file *file, const sleet_components *all,
                             stand_in *stand_ins, sleet_arena *arena, sleet_error *err) {
    for (const kept_reject *kept = file->items; kept && kept < file->items + file->count; kept++) {
        if (!is_wanted(kept)) continue;
        size_t index;
        SLEET_TRY(find_giver(all, file->path, kept, &index, err));
        stand_in *giver = &stand_ins[index];
        if (!giver->rejects)
            giver->rejects = sleet_arena_alloc(arena, file->count, sizeof(const kept_reject *));
        if (!giver->rejects) return SLEET_ERR_MEMORY;
        giver->rejects[giver->count++] = kept;
    }
    return SLEET_OK;
}

sleet_status replay_prepare(const char *path, sleet_topology *topology, sleet_component *components,
                            sleet_options *options, sleet_arena *arena, sleet_error *err) {
    struct stat about;
    if (stat(path, &about) == 0 && !S_ISREG(about.st_mode)) /* the worker must read it too */
        return sleet_error_set(err, SLEET_ERR_INVALID, "cannot replay %s: it is no regular file",
                               path);
    if (options->listen || options->worker_of)
        return sleet_error_set(err, SLEET_ERR_INVALID, "a replay runs on one machine");
    topology->acked = false;
    options->state = options->monitor = NULL; /* the live job may have both */
    options->workers = 1;

    const size_t count = topology->components.count;
    sleet_outline *outlines = sleet_arena_alloc(arena, count, sizeof *outlines);
    stand_in *stand_ins = sleet_arena_alloc(arena, count, sizeof *stand_ins);
    if (arena->exhausted) return SLEET_ERR_MEMORY;
    SLEET_TRY(sleet_topology_outline(topology, options, arena, outlines, err));
    for (size_t i = 0; i < count; i++) {
        const sleet_operator *real = components[i].type;
        stand_ins[i] = (stand_in){
            .type =
                real->next ? spout_standing_in(real) : bolt_standing_in(real, outlines[i].traits),
            .real = real,
            .path = path,
        };
        components[i].type = &stand_ins[i].type;
        if (real->next) components[i].timer_every = 0;
    }
    reject_file file;
    SLEET_TRY(reject_file_read(path, arena, &file, err));
    return deal_out(&file, &topology->components, stand_ins, arena, err);
}
