/* A view as the text that `sleet status` prints. */
#include "runtime/monitor/view.h"

#include "runtime/clock.h"
#include "runtime/monitor/wording.h"
#include <inttypes.h>
#include <unistd.h>

enum { REJECTS_SHOWN_MAX = 20 };

static void print_heading(const view *v, const char *page, FILE *out) {
    const plan *p = v->plan;
    char name[256];
    fprintf(out, "%s (pid %d): %s, up %s, %" PRIu32 " worker%s, %" PRIu32 " restart%s\n",
            sleet_printable(p->name, name, sizeof name), getpid(), v->phase,
            words_for_duration(v->uptime).text, p->worker_count, plural_ending(p->worker_count),
            v->restarts, plural_ending(v->restarts));
    if (v->checkpoint)
        fprintf(out, "checkpoint %" PRIu64 ", %s ago\n", v->checkpoint,
                words_for_duration(v->checkpoint_age).text);
    if (v->size_bytes > 0)
        fprintf(out, "read %sB of %sB\n", words_for_amount(v->read_bytes).text,
                words_for_amount(v->size_bytes).text);
    if (page) fprintf(out, "monitor at %s\n", page);
}

static words age_of(const view *v, sleet_time at) {
    return words_for_duration(time_max(sleet_time_sub(v->wall_time, at), 0));
}

static void print_findings(const view *v, FILE *out) {
    static const char marks[] = {
        [SEVERITY_NOTE] = '-', [SEVERITY_WARNING] = '*', [SEVERITY_FAULT] = '!'};
    fprintf(out, "\n%s.\n", v->verdict);
    for (const finding *f = v->findings; f; f = f->next) {
        fprintf(out, "%c %s", marks[f->severity], f->text);
        if (f->at)
            fprintf(out, " (%s ago, at %s)", age_of(v, f->at).text,
                    words_for_time(f->at - f->at % SLEET_SECONDS(1)).text);
        fprintf(out, f->advice ? "\n  %s\n" : "\n", f->advice);
    }
}

static void print_count(const char *name, uint64_t count, FILE *out) {
    if (count) fprintf(out, ", %s %" PRIu64, name, count);
}

static void print_balance(const sleet_balance *b, FILE *out) {
    const char *noun = b->of_rows ? "row" : "reading";
    fprintf(out, "%" PRIu64 " %s%s", b->entered, noun, plural_ending(b->entered));
    if (b->added) fprintf(out, " and %" PRIu64 " added on the way", b->added);
    fprintf(out, " for \"%s\": %s %" PRIu64, b->component, b->is_output ? "written" : "used",
            b->arrived);
    for (int reason = 0; reason < SLEET_REASON_COUNT; reason++)
        print_count(sleet_reason_name((sleet_reason)reason), b->set_aside[reason], out);
    print_count("filtered", b->filtered, out);
    print_count("under way", b->pending, out);
    fputc('\n', out);
}

static void print_device(device_list which, const device_view *d, FILE *out) {
    fprintf(out, "  %s: ", d->name);
    if (which == DEVICES_CLOCK_OFF) fputs(words_for_offset(d->measure).text, out);
    if (which == DEVICES_REJECTED) fprintf(out, "%" PRId64, d->measure);
    if (which == DEVICES_SILENT) fprintf(out, "for %s", words_for_duration(d->measure).text);
    if (d->usual_pause) fprintf(out, ", usually every %s", words_for_period(d->usual_pause).text);
    fputc('\n', out);
}

static void print_devices(const view *v, FILE *out) {
    static const char *const headings[DEVICE_LIST_COUNT] = {
        [DEVICES_KNOWN] = "Devices heard",
        [DEVICES_SILENT] = "Devices gone silent",
        [DEVICES_CLOCK_OFF] = "Devices whose clocks are off",
        [DEVICES_REJECTED] = "Devices with rejects",
    };
    const char *gap = "\n";
    for (device_list which = 0; which < DEVICE_LIST_COUNT; which++) {
        const device_ranking *list = &v->devices[which];
        if (!list->total) continue;
        fprintf(out, "%s%s: %" PRIu64 "\n", gap, headings[which], list->total);
        for (size_t i = 0; i < list->count; i++) print_device(which, &list->items[i], out);
        gap = "";
    }
    if (v->has_resumed && !*gap)
        fprintf(out,
                "These lists began again with the workers, %s ago. Devices that were silent by "
                "then may be missing.\n",
                words_for_duration(v->devices_age).text);
}

static void print_rejects(const view *v, FILE *out) {
    if (v->reject_count) fputs("\nRejects, each with its latest sample:\n", out);
    for (size_t i = 0; i < v->reject_count && i < REJECTS_SHOWN_MAX; i++) {
        const reject_view *r = &v->rejects[i];
        char shown[2 * LATEST_TEXT_MAX]; /* an older release's may not be printable */
        fprintf(out, "  %" PRIu64 " %s in \"%s\"", r->count, sleet_reason_name(r->reason),
                r->component);
        if (r->at) fprintf(out, ", %s ago", age_of(v, r->at).text);
        fprintf(out, ": %s\n", sleet_printable(r->sample, shown, sizeof shown));
    }
    if (v->reject_count > REJECTS_SHOWN_MAX)
        fprintf(out, "  and %zu more kinds\n", v->reject_count - REJECTS_SHOWN_MAX);
}

/* In characters, not bytes. */
static int width_of(const char *text) {
    int width = 0;
    for (; *text; text++) width += (*text & 0xC0) != 0x80;
    return width;
}

static void print_row(const node_view *n, int name_width, FILE *out) {
    uint64_t set_aside = 0;
    for (int reason = 0; reason < SLEET_REASON_COUNT; reason++)
        set_aside += n->counts.set_aside[reason];
    fprintf(out, "%s%*s  %-10s %6s %6s %6s %6s %6s %4.0f%% %6.0f%%", n->node->name,
            name_width - width_of(n->node->name), "", n->condition,
            words_for_amount((double)n->counts.received).text,
            words_for_amount(n->received_rate).text,
            words_for_amount((double)n->counts.emitted).text,
            words_for_amount(n->emitted_rate).text, words_for_amount((double)set_aside).text,
            100 * n->shares[LOAD_BUSY], 100 * n->shares[LOAD_BLOCKED]);
    if (n->has_watermark) fprintf(out, "  %s", words_for_time(n->watermark).text);
    if (n->held_by && n->node->input_count > 1) fprintf(out, "  held by \"%s\"", n->held_by->name);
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
    print_findings(v, out);
    if (v->balances.count) fputc('\n', out);
    for (size_t i = 0; i < v->balances.count; i++) print_balance(&v->balances.items[i], out);
    print_devices(v, out);
    print_rejects(v, out);
    print_table(v, out);
}
