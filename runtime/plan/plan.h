/* The plan is a topology that has been validated, with names turned into indices and tasks placed
 * on workers. Every process makes the same one, and none changes it afterwards. */
#ifndef RUNTIME_PLAN_H
#define RUNTIME_PLAN_H

#include <sleet/operator.h>
#include <sleet/options.h>

/* A node's streams: one for each reason, those for several reasons, and then its own. */
enum { STREAM_REJECTS = SLEET_REASON_COUNT, STREAM_REPLAYABLE, STREAM_LOSSES, STREAM_DEFAULT };

enum { PLAN_TASKS_MAX = SLEET_KEY_GROUPS, PLAN_WORKERS_MAX = SLEET_KEY_GROUPS };

typedef struct plan_node plan_node;

/* One subscription. It has a channel from every task of `from` to every task of `to`, whatever the
 * grouping, so that all tasks of a bolt see the same watermarks, barriers and ends. */
typedef struct plan_edge {
    const sleet_input *input;
    plan_node *from, *to;
    size_t stream; /* among those of `from` */
    const sleet_schema *schema;
    sleet_grouping grouping; /* never the default */
    const sleet_fields *key; /* of a fields or partial-key grouping */
    sleet_key_columns key_columns;
    sleet_key_columns hashed_columns; /* of the key_hash that the bolt sees */
    const size_t *read_columns;       /* see sleet_declare_reads */
    uint32_t first_channel;
} plan_edge;

struct plan_node {
    const char *name;
    const sleet_component *component;
    const sleet_operator *type;
    plan_edge *inputs;
    size_t input_count;

    /* What the operator declared. */
    sleet_schema *streams;
    size_t stream_count;
    const sleet_fields *key; /* NULL if none was declared; empty if all tuples share one key */
    size_t read_count;       /* see sleet_declare_reads */
    unsigned traits;
    sleet_duration idle_after;
    const char *caveat, *place;
    sleet_encoder *encoder; /* NULL unless other workers encode its rows */
    const void *encoder_config;
    const sleet_fields *exclusives, *files_read; /* or NULL */
    const char *file_written;                    /* or NULL */
    const char *early_call;                      /* the first call in `declare` that needs a task */

    uint32_t task_count, first_task; /* tasks are numbered through the whole plan */
    bool *paced_with;                /* by node: the spouts that this one must not outrun */
    bool paced_by_share;
};

/* A fact about the topology that saved state depends on. */
typedef struct plan_setting {
    const char *component, *name, *value;
    struct plan_setting *next;
    unsigned oldest; /* of a layout: the first version that can be restored; else 0 */
} plan_setting;

/* The settings that the runtime names itself. Checkpoints store these words. */
#define SETTING_INPUTS "inputs"     /* every component has it */
#define SETTING_OPERATOR "operator" /* every one that saves state has it */
#define SETTING_LAYOUT "layout"     /* see sleet_declare_layout */
#define SETTING_DRAINED "drained"   /* only in a manifest; see change.h */

const plan_setting *setting_find(const plan_setting *list, const char *component, const char *name);

typedef struct plan {
    const char *name;
    sleet_options options; /* with the defaults filled in */
    int (*sync)(int fd);   /* fsync; under a test's clock NULL, or a simulated disk's */
    sleet_mode mode;
    sleet_duration ack_timeout;
    size_t max_pending;

    plan_node *nodes; /* each after all that feed it */
    size_t node_count;
    uint32_t worker_count, task_count, channel_count;
    uint32_t *worker_of_task;

    plan_setting *settings;
    uint64_t fingerprint; /* of all that two workers must agree on */
    sleet_arena arena;
} plan;

/* The topology and what the options point to are borrowed. */
sleet_status plan_new(const sleet_topology *topology, const sleet_options *options, plan **out,
                      sleet_error *err);
void plan_free(plan *p);

/* The node with this name, or NULL. */
plan_node *plan_find(const plan *p, const char *name);

static inline bool node_is_spout(const plan_node *node) {
    return node->type->next != NULL;
}

static inline const char *node_kind(const plan_node *node) {
    return node_is_spout(node) ? "spout" : "bolt";
}

/* Sets the error to: bolt "name": message. */
sleet_status node_error(const plan_node *node, sleet_error *err, sleet_status status,
                        const char *format, ...) SLEET_PRINTF(4, 5);

/* Whether it carries a stream of the component's own, and not a side stream. */
static inline bool edge_carries_data(const plan_edge *edge) {
    return edge->stream >= STREAM_DEFAULT;
}

/* Whether a bolt subscribes to such a stream of the node's. */
bool node_feeds_a_bolt(const plan *p, const plan_node *node);

static inline uint32_t edge_channel(const plan_edge *edge, uint32_t source, uint32_t target) {
    return edge->first_channel + source * edge->to->task_count + target;
}

/* The fields that give the key group of the edge's tuples; see sleet_input_partition. */
static inline const sleet_fields *edge_hashed_fields(const plan_edge *edge) {
    if (edge->grouping != SLEET_BY_FIELDS) return NULL;
    return edge->to->key && !edge->to->type->process_columns ? edge->to->key : edge->key;
}

static inline uint64_t hash_of(const sleet_value *values, sleet_key_columns key) {
    uint64_t hash = 0;
    for (size_t i = 0; i < key.count; i++) hash = sleet_value_hash(&values[key.items[i]], hash);
    return hash;
}

/* Each task owns a run of key groups. */
static inline uint32_t task_of_group(uint32_t key_group, uint32_t task_count) {
    return key_group * task_count / SLEET_KEY_GROUPS;
}

static inline uint32_t first_group_of_task(uint32_t task, uint32_t task_count) {
    return (task * SLEET_KEY_GROUPS + task_count - 1) / task_count;
}

#endif
