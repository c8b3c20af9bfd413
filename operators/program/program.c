/* Settles a program's state folder and where its rejects go. Every worker is told the folder, and
 * comes to the same topology from the same arguments. */
#include "replay.h"
#include "state_home.h"

#include <signal.h>
#include <sleet/file_sink.h>
#include <sleet/program.h>
#include <strings.h>
#include <sys/stat.h>

/* The file in the state folder is renamed at this size, so the two hold twice as much at most. */
#define KEPT_BYTES_MAX (UINT64_C(64) << 20)

typedef struct job {
    sleet_topology topology;
    sleet_component *components; /* the topology's, with room for one more */
    sleet_options options;
    sleet_program_options program;
    bool is_live, reads_broker;
    sleet_file_sink_config rejects;
    sleet_arena arena;
} job;

/* The state folder */

/* A job across hosts needs a folder that all of them mount, which only the user can name. */
static bool may_choose_state(const job *self) {
    const sleet_options *options = &self->options;
    return !options->state && !options->no_state && !self->topology.acked && !options->listen &&
           !options->worker_of && options->action != SLEET_PRINT_NOMAD_JOB;
}

/* Plans the spouts alone, which is cheap: a bolt may have to reach a store in order to declare
 * itself. What is wrong with a spout is left for the real plan to say. */
static void look_at_spouts(job *self, sleet_outline *outlines) {
    const sleet_components all = self->topology.components;
    sleet_component *spouts = sleet_arena_alloc(&self->arena, all.count, sizeof *spouts);
    size_t count = 0;
    for (size_t i = 0; spouts && i < all.count; i++)
        if (all.items[i].type && all.items[i].type->next) spouts[count++] = all.items[i];
    const sleet_topology alone = {.name = self->topology.name, .components = {spouts, count}};
    sleet_options quiet = self->options;
    quiet.log_level = SLEET_LOG_ERROR;
    sleet_error ignored;
    if (sleet_topology_outline(&alone, &quiet, &self->arena, outlines, &ignored) != SLEET_OK)
        return;
    for (size_t i = 0; i < count; i++) {
        self->is_live |= (outlines[i].traits & (SLEET_LIVE | SLEET_PIPED)) != 0;
        self->reads_broker |= outlines[i].place != NULL;
    }
}

static sleet_status settle_state(job *self, sleet_error *err) {
    const size_t count = self->topology.components.count;
    sleet_outline *outlines = sleet_arena_alloc(&self->arena, count, sizeof *outlines);
    if (!outlines) return SLEET_ERR_MEMORY;
    if (may_choose_state(self)) self->options.state = sleet_inherited_state();
    if (self->options.state || may_choose_state(self)) look_at_spouts(self, outlines);
    if (!self->reads_broker || !may_choose_state(self)) return SLEET_OK;

    /* Operators are asked as in a job with state, in which they wait for what is away. */
    sleet_options trial = self->options;
    trial.state = ".";
    SLEET_TRY(sleet_topology_outline(&self->topology, &trial, &self->arena, outlines, err));
    return state_home_settle(&self->topology, outlines, &self->options, &self->arena, err);
}

/* The rejects */

static bool carries_rejects(const sleet_input *input) {
    return input->stream &&
           sleet_fields_contains(SLEET_FIELDS("rejects", "replayable_rejects", "replayable_losses"),
                                 input->stream);
}

/* Whether a bolt takes this component's rejects, or it is itself such a bolt. */
static bool is_looked_after(const sleet_components *all, const sleet_component *component) {
    for (const sleet_component *bolt = all->items; bolt < all->items + all->count; bolt++)
        for (size_t i = 0; i < bolt->inputs.count; i++) {
            const sleet_input *input = &bolt->inputs.items[i];
            if (input->from && component->name && carries_rejects(input) &&
                (bolt == component || strcmp(input->from, "*") == 0 ||
                 strcmp(input->from, component->name) == 0))
                return true;
        }
    return false;
}

static sleet_status add_rejects_sink(job *self, const sleet_input *inputs, size_t count) {
    sleet_components *all = &self->topology.components;
    const char *name = "rejects";
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].name && strcmp(all->items[i].name, name) == 0) name = "kept rejects";
    self->components[all->count++] = (sleet_component){
        .name = name,
        .type = &sleet_file_sink_operator,
        .config = &self->rejects,
        .inputs = {sleet_arena_copy(&self->arena, inputs, count * sizeof *inputs), count},
    };
    return self->arena.exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

static sleet_status keep_rejects_in_state(job *self) {
    const sleet_components *all = &self->topology.components;
    sleet_input *inputs = sleet_arena_alloc(&self->arena, all->count, sizeof *inputs);
    size_t count = 0;
    for (size_t i = 0; inputs && i < all->count; i++)
        if (!is_looked_after(all, &all->items[i]))
            inputs[count++] = (sleet_input){all->items[i].name, .stream = "replayable_losses"};
    self->rejects = (sleet_file_sink_config){
        .path = sleet_arena_printf(&self->arena, "%s/rejects.jsonl", self->options.state),
        .bytes_max = KEPT_BYTES_MAX,
    };
    return count ? add_rejects_sink(self, inputs, count) : SLEET_OK;
}

static sleet_status write_rejects_to_file(job *self) {
    const char *dot = strrchr(self->program.rejects, '.');
    const bool is_csv = dot && (strcasecmp(dot, ".csv") == 0 || strcasecmp(dot, ".tsv") == 0);
    self->rejects = (sleet_file_sink_config){
        .path = self->program.rejects,
        .format = is_csv ? SLEET_WRITE_CSV : SLEET_WRITE_JSON_LINES,
        .raw = self->program.raw_rejects,
    };
    const sleet_input all = {.from = "*", .stream = is_csv ? "rejects" : "replayable_rejects"};
    return add_rejects_sink(self, &all, 1);
}

static bool are_one_file(const char *a, const char *b) {
    struct stat first, second;
    return a && b && stat(a, &first) == 0 && stat(b, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static sleet_status settle_rejects(job *self) {
    /* What a replay sets aside once more is in its file already. */
    if (are_one_file(self->program.rejects, self->program.replay)) return SLEET_OK;
    if (self->program.rejects) return write_rejects_to_file(self);
    return self->is_live && self->options.state ? keep_rejects_in_state(self) : SLEET_OK;
}

/* The run */

static sleet_status prepare(job *self, sleet_error *err) {
    sleet_components *all = &self->topology.components;
    SLEET_TRY(sleet_components_choose(all, &self->arena, err));
    self->components = sleet_arena_alloc(&self->arena, all->count + 1, sizeof *self->components);
    if (!self->components) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < all->count; i++) self->components[i] = all->items[i];
    all->items = self->components;

    SLEET_TRY(self->program.replay
                  ? replay_prepare(self->program.replay, &self->topology, self->components,
                                   &self->options, &self->arena, err)
                  : settle_state(self, err));
    return settle_rejects(self);
}

sleet_status sleet_program_run(const sleet_topology *topology, const sleet_options *options,
                               const sleet_program_options *program, char *const argv[],
                               sleet_report **report, sleet_error *err) {
    signal(SIGHUP, SIG_IGN); /* planning may wait for a store */
    job self = {.topology = *topology};
    if (options) self.options = *options;
    if (program) self.program = *program;
    sleet_buffer findings = {0};
    if (!self.options.findings) self.options.findings = &findings;
    if (report) *report = NULL;
    sleet_status status = prepare(&self, err);
    if (self.arena.exhausted) status = sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    if (status == SLEET_OK)
        status = sleet_cluster_run(&self.topology, &self.options, argv, report, err);
    sleet_arena_release(&self.arena);
    sleet_buffer_release(&findings);
    return status;
}

bool sleet_report_has_losses(const sleet_report *report) {
    for (sleet_reason reason = 0; reason < (sleet_reason)SLEET_REASON_COUNT; reason++)
        if (reason != SLEET_DUPLICATE &&
            sleet_report_counter(report, NULL, sleet_reason_name(reason)))
            return true;
    return sleet_report_counter(report, NULL, "expired") ||
           sleet_report_counter(report, NULL, "sessions_lost");
}
