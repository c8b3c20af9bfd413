#include "runtime/cluster/describe.h"

#include "runtime/storage/files.h"
#include <inttypes.h>
#include <sleet/text.h>
#include <stdio.h>

/* Writes users' text as the format needs it. */
typedef void text_writer(const char *text);

static void write_plain(const char *text) {
    for (; *text; text++) putchar((unsigned char)*text < ' ' || *text == '\x7f' ? ' ' : *text);
}

/* In a quoted label, Graphviz reads both backslash escapes and HTML entities. */
static void write_label(const char *text) {
    for (sleet_str rest = {text, strlen(text)}; rest.size;) {
        const size_t valid = sleet_utf8_prefix(rest), taken = valid ? valid : 1;
        for (size_t i = 0; i < valid; i++) {
            const char c = rest.data[i];
            if (c == '"' || c == '\\') putchar('\\');
            write_plain(c == '&' ? "&amp;" : (char[]){c, '\0'});
        }
        if (!valid) fputs("\xEF\xBF\xBD", stdout);
        rest = (sleet_str){rest.data + taken, rest.size - taken};
    }
}

static void write_fields(const sleet_fields *fields, text_writer *write) {
    for (size_t i = 0; i < sleet_fields_count(fields); i++) {
        if (i) write(", ");
        write(fields->names[i]);
    }
}

static void write_grouping(const plan_edge *edge, text_writer *write) {
    static const char *const names[] = {
        [SLEET_BY_SHUFFLE] = "shuffle", [SLEET_BY_LOCAL_OR_SHUFFLE] = "local or shuffle",
        [SLEET_BY_FIELDS] = "by ",      [SLEET_BY_PARTIAL_KEY] = "partial key ",
        [SLEET_BY_ALL] = "all",         [SLEET_BY_GLOBAL] = "global",
        [SLEET_BY_DIRECT] = "direct",   [SLEET_BY_CUSTOM] = "custom",
    };
    const bool keyed = edge->grouping == SLEET_BY_FIELDS || edge->grouping == SLEET_BY_PARTIAL_KEY;
    if (keyed && !sleet_fields_count(edge->key)) {
        write(names[SLEET_BY_GLOBAL]);
        return;
    }
    write(names[edge->grouping]);
    if (keyed) write_fields(edge->key, write);
}

static void print_count(size_t count, const char *noun) {
    printf("%zu %s%s", count, noun, count == 1 ? "" : "s");
}

static void write_type_and_tasks(const plan_node *node, text_writer *write) {
    write(node->type->name ? node->type->name : node_kind(node));
    write(", ");
    print_count(node->task_count, "task");
}

/* The plan */

static bool has_subscriber(const plan *p, const plan_node *node, size_t stream) {
    for (const plan_node *to = node + 1; to < p->nodes + p->node_count; to++)
        for (const plan_edge *edge = to->inputs; edge < to->inputs + to->input_count; edge++)
            if (edge->from == node && edge->stream == stream) return true;
    return false;
}

static void print_stream(const plan *p, const plan_node *node, size_t stream) {
    const sleet_schema *schema = &node->streams[stream];
    const bool read = has_subscriber(p, node, stream);
    /* Every component has these streams, used or not. */
    if (!read && stream <= STREAM_DEFAULT && !(stream == STREAM_DEFAULT && node_is_spout(node)))
        return;
    write_plain("  stream ");
    write_plain(schema->stream);
    write_plain(": ");
    write_fields(schema->fields, write_plain);
    if (schema->time_field != SLEET_NO_FIELD) {
        write_plain("; event time ");
        write_plain(schema->fields->names[schema->time_field]);
        write_plain(schema->descending ? ", newest first" : "");
    }
    puts(read ? "" : " (no subscriber)");
}

static void print_node(const plan *p, const plan_node *node) {
    printf("\n%s \"%s\": ", node_kind(node), node->name);
    write_type_and_tasks(node, write_plain);
    printf(" in worker%s", node->task_count > 1 ? "s" : "");
    for (uint32_t i = 0; i < node->task_count; i++)
        printf("%s %" PRIu32, i ? "," : "", p->worker_of_task[node->first_task + i]);
    putchar('\n');
    for (const plan_edge *edge = node->inputs; edge < node->inputs + node->input_count; edge++) {
        printf("  input \"%s\"", edge->from->name);
        if (edge->stream != STREAM_DEFAULT) {
            write_plain(", stream ");
            write_plain(edge->schema->stream);
        }
        write_plain(": ");
        write_grouping(edge, write_plain);
        putchar('\n');
    }
    for (size_t stream = 0; stream < node->stream_count; stream++) print_stream(p, node, stream);
}

static void print_guarantee(const plan *p) {
    static const char *const guarantees[] = {
        [SLEET_UNGUARDED] = "none: the job fails if a worker dies.\n"
                            "With --state DIR: exactly once",
        [SLEET_ACKED] = "at least once: spouts replay what is not acked.\n"
                        "With --state DIR: exactly once",
        [SLEET_CHECKPOINTED] = "exactly once, with a checkpoint every ",
    };
    char period[SLEET_TIME_TEXT_MAX] = "";
    if (p->mode == SLEET_CHECKPOINTED) sleet_duration_format(p->options.checkpoint_every, period);
    printf("\nGuarantee: %s%s", guarantees[p->mode], period);
    bool any = false;
    for (const plan_node *node = p->nodes; node < p->nodes + p->node_count; node++) {
        if (!node->caveat) continue;
        printf("%s\n  %s \"%s\": ", any ? "" : ", except for", node_kind(node), node->name);
        write_plain(node->caveat);
        any = true;
    }
    puts(any ? "" : ".");
}

static void print_plan(const plan *p) {
    write_plain("Topology \"");
    write_plain(p->name);
    write_plain("\" is valid: ");
    print_count(p->task_count, "task");
    write_plain(" in ");
    print_count(p->worker_count, "worker");
    puts(".");
    for (size_t i = 0; i < p->node_count; i++) print_node(p, &p->nodes[i]);
    print_guarantee(p);
}

/* The graph. Nodes go by number, so names appear only in labels. */

static void draw_node(const plan *p, const plan_node *node) {
    printf("  n%td [%slabel=\"", node - p->nodes, node_is_spout(node) ? "shape=ellipse, " : "");
    write_label(node->name);
    fputs("\\n", stdout);
    write_type_and_tasks(node, write_label);
    puts("\"];");
    for (const plan_edge *edge = node->inputs; edge < node->inputs + node->input_count; edge++) {
        printf("  n%td -> n%td [%slabel=\"", edge->from - p->nodes, node - p->nodes,
               edge_carries_data(edge) ? "" : "style=dashed, ");
        if (edge->stream != STREAM_DEFAULT) {
            write_label(edge->schema->stream);
            fputs("\\n", stdout);
        }
        write_grouping(edge, write_label);
        puts("\"];");
    }
}

static void draw_graph(const plan *p) {
    fputs("digraph sleet {\n  label=\"", stdout);
    write_label(p->name);
    puts("\";\n  rankdir=LR;\n  node [shape=box, style=rounded];\n  edge [fontsize=10];");
    for (size_t i = 0; i < p->node_count; i++) draw_node(p, &p->nodes[i]);
    puts("}");
}

sleet_status describe_plan(const plan *p, sleet_error *err) {
    (p->options.action == SLEET_PRINT_GRAPH ? draw_graph : print_plan)(p);
    return fflush(stdout) == 0 ? SLEET_OK : file_error(err, "write to", "standard output");
}
