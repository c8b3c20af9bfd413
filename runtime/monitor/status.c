#include "runtime/monitor/view.h"

#include "runtime/log.h"
#include "runtime/monitor/wording.h"
#include <inttypes.h>
#include <unistd.h>

enum { REJECTS_SHOWN_MAX = 3 };

static void print_heading(const view *v, const char *page, FILE *out) {
    const plan *p = v->plan;
    char name[256];
    snprintf(name, sizeof name, "%s", p->name);
    log_make_printable(name);
    fprintf(out, "%s (pid %d): %s, up %s, %" PRIu32 " worker%s, %" PRIu32 " restart%s\n", name,
            getpid(), v->phase, words_for_duration(v->uptime).text, p->worker_count,
            p->worker_count == 1 ? "" : "s", v->restarts, v->restarts == 1 ? "" : "s");
    if (v->checkpoint)
        fprintf(out, "checkpoint %" PRIu64 ", %s ago\n", v->checkpoint,
                words_for_duration(v->checkpoint_age).text);
    if (v->size_bytes > 0)
        fprintf(out, "read %sB of %sB\n", words_for_amount(v->read_bytes).text,
                words_for_amount(v->size_bytes).text);
    if (page) fprintf(out, "monitor at %s\n", page);
}

/* In characters, not bytes. */
static int width_of(const char *text) {
    int width = 0;
    for (; *text; text++) width += (*text & 0xC0) != 0x80;
    return width;
}

static void print_row(const node_view *n, int name_width, FILE *out) {
    uint64_t set_aside = 0;
    for (int reason = 0; reason < SLEET_REASON_COUNT; reason++) set_aside += n->set_aside[reason];
    fprintf(out, "%s%*s  %-10s %6s %6s %6s %6s %6s %4.0f%% %6.0f%%", n->node->name,
            name_width - width_of(n->node->name), "", n->condition,
            words_for_amount((double)n->received).text, words_for_amount(n->received_rate).text,
            words_for_amount((double)n->emitted).text, words_for_amount(n->emitted_rate).text,
            words_for_amount((double)set_aside).text, 100 * n->shares[LOAD_BUSY],
            100 * n->shares[LOAD_BLOCKED]);
    if (n->has_watermark) fprintf(out, "  %s", words_for_time(n->watermark).text);
    if (n->held_by && n->node->input_count > 1) fprintf(out, "  held by \"%s\"", n->held_by);
    fputc('\n', out);
}

static void print_table(const view *v, FILE *out) {
    const node_view *const end = v->nodes + v->plan->node_count;
    int name_width = width_of("COMPONENT");
    for (const node_view *n = v->nodes; n < end; n++)
        if (width_of(n->node->name) > name_width) name_width = width_of(n->node->name);
    fprintf(out, "\n%-*s  %-10s %6s %6s %6s %6s %6s %5s %7s  %s\n", name_width, "COMPONENT",
            "STATE", "IN", "IN/S", "OUT", "OUT/S", "ASIDE", "BUSY", "BLOCKED", "WATERMARK");
    for (const node_view *n = v->nodes; n < end; n++) print_row(n, name_width, out);
}

void view_print_status(const view *v, const char *page, FILE *out) {
    print_heading(v, page, out);
    if (v->findings || v->is_ready) fputs(v->findings ? "\n" : "\nNothing holds it up.\n", out);
    for (const finding *f = v->findings; f; f = f->next)
        fprintf(out, "%c %s\n", f->is_fault ? '!' : '-', f->text);
    print_table(v, out);
    for (size_t i = 0; i < v->reject_count && i < REJECTS_SHOWN_MAX; i++) {
        const reject_view *r = &v->rejects[i];
        fprintf(out, "%s  %s ago, %s in \"%s\": %s\n", i ? "" : "\nLatest rejects:\n",
                words_for_duration(v->wall_time > r->at ? v->wall_time - r->at : 0).text, r->reason,
                r->component, r->text);
    }
}
