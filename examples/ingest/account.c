#include "account.h"

#include "hints.h"
#include "topology.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The summary's counts. They are the report's balances, which the monitor shows too. */
typedef struct account {
    uint64_t read, used, duplicates, late, malformed, overwritten, unmatched; /* readings */
    uint64_t failed;  /* readings that a bolt failed before they were in a row */
    uint64_t pending; /* readings in open rows, which a stopped job has saved */
    uint64_t rows, late_rows, unknown_rows, failed_rows;
    uint32_t restarts;
    bool finished;
} account;

/* `rows` are those of the output that refused the most, and each refusal is a failed row. A row
 * with only a cell refused is both. */
static void count_rows(const arguments *args, const sleet_report *report, account *counts) {
    uint64_t most_refused = 0;
    for (size_t i = 0; i < args->outs->count; i++) {
        const out_name out = name_of_out(i);
        const sleet_balance rows = sleet_report_balance(report, out.text);
        counts->failed_rows += sleet_report_counter(report, out.text, "failed");
        if (i && rows.set_aside[SLEET_FAILED] <= most_refused) continue;
        most_refused = rows.set_aside[SLEET_FAILED];
        counts->rows = rows.arrived;
    }
}

/* In the long layout each reading that is neither malformed nor a duplicate is a row at once, so
 * what a lookup or an output sets aside there are rows. */
static sleet_balance balance_of_readings(const arguments *args, const sleet_report *report) {
    if (args->layout != SLEET_LAYOUT_LONG) return sleet_report_balance(report, JOIN);
    const sleet_balance all = sleet_report_balance(report, name_of_out(0).text);
    sleet_balance readings = {.entered = all.entered, .arrived = all.entered};
    for (int reason = 0; reason < SLEET_UNMATCHED; reason++) {
        readings.set_aside[reason] = all.set_aside[reason];
        readings.arrived -= all.set_aside[reason];
    }
    return readings;
}

static account take_account(const arguments *args, const sleet_report *report) {
    const sleet_balance readings = balance_of_readings(args, report);
    account counts = {
        .read = readings.entered + readings.added, /* a replay adds some behind the readers */
        .used = readings.arrived,
        .duplicates = readings.set_aside[SLEET_DUPLICATE],
        .late = readings.set_aside[SLEET_LATE],
        .malformed = readings.set_aside[SLEET_MALFORMED],
        .overwritten = readings.set_aside[SLEET_OVERWRITTEN],
        .unmatched = readings.set_aside[SLEET_UNMATCHED],
        .failed = readings.set_aside[SLEET_FAILED],
        .pending = readings.pending,
        .late_rows = sleet_report_counter(report, JOIN, "late_rows"),
        .unknown_rows = sleet_report_counter(report, DEVICES, "missing"),
        .failed_rows = sleet_report_counter(report, DEVICES, "failed"),
        .restarts = sleet_report_restarts(report),
        .finished = sleet_report_outcome(report) != SLEET_STOPPED,
    };
    count_rows(args, report, &counts);
    return counts;
}

static bool write_summary(const account *counts, const char *path) {
    FILE *out = strcmp(path, "-") == 0 ? stdout : fopen(path, "w");
    if (!out) return false;
    fprintf(out,
            "{\"read\": %" PRIu64 ", \"used\": %" PRIu64 ", \"duplicates\": %" PRIu64
            ", \"late\": %" PRIu64 ", \"malformed\": %" PRIu64 ", \"overwritten\": %" PRIu64
            ", \"unmatched\": %" PRIu64 ", \"failed\": %" PRIu64 ", \"pending\": %" PRIu64
            ", \"rows\": %" PRIu64 ", \"late_rows\": %" PRIu64 ", \"unknown_rows\": %" PRIu64
            ", \"failed_rows\": %" PRIu64 ", \"restarts\": %" PRIu32 ", \"finished\": %s}\n",
            counts->read, counts->used, counts->duplicates, counts->late, counts->malformed,
            counts->overwritten, counts->unmatched, counts->failed, counts->pending, counts->rows,
            counts->late_rows, counts->unknown_rows, counts->failed_rows, counts->restarts,
            counts->finished ? "true" : "false");
    return fclose(out) == 0;
}

static void print_counts(const account *counts) {
    fprintf(stderr,
            "read %" PRIu64 ": used %" PRIu64 ", duplicates %" PRIu64 ", late %" PRIu64
            ", malformed %" PRIu64 ", overwritten %" PRIu64 ", unmatched %" PRIu64,
            counts->read, counts->used, counts->duplicates, counts->late, counts->malformed,
            counts->overwritten, counts->unmatched);
    if (counts->failed) fprintf(stderr, ", failed %" PRIu64, counts->failed);
    if (counts->pending) fprintf(stderr, ", pending %" PRIu64, counts->pending);
    fprintf(stderr, "; rows %" PRIu64 ", restarts %" PRIu32 "\n", counts->rows, counts->restarts);
}

/* Why readings were set aside, and what would keep them */

/* Begins a paragraph, unless the count is 0. */
static bool explain(uint64_t count, const char *what, const char *first) {
    if (count) fprintf(stderr, "%" PRIu64 " %s\n", count, what);
    if (count && first) hints_print_message("  first: ", first, stderr);
    return count > 0;
}

/* Rounded up by whole seconds. */
static sleet_duration lateness_needed(const arguments *args, const sleet_report *report) {
    const sleet_duration more = sleet_time_join_late_by(report, JOIN), second = SLEET_SECONDS(1);
    const sleet_duration round_up = (second - more % second) % second;
    return sleet_time_add(sleet_duration_or(args->lateness, SLEET_SECONDS(5)),
                          sleet_time_add(more, round_up));
}

static void advise_on_disorder(const arguments *args, const sleet_report *report,
                               const account *counts) {
    char needed[SLEET_TIME_TEXT_MAX];
    sleet_duration_format(lateness_needed(args, report), needed);
    fprintf(stderr, "  --lateness %s would keep them, and so would --late keep\n", needed);
    if (arguments_has_key(args) && args->clock == CLOCK_OF_STREAM)
        fputs("  --clock device suits a file sorted by device, or devices whose clocks differ\n",
              stderr);
    if (counts->late > counts->used)
        fputs(args->descending ? "  --descending is wrong if the files are oldest first\n"
                               : "  --descending suits files that are newest first\n",
              stderr);
}

static void explain_late(const arguments *args, const sleet_report *report, const account *counts) {
    if (explain(counts->late, "late: further out of order than --lateness allows",
                sleet_report_first(report, NULL, SLEET_LATE)))
        advise_on_disorder(args, report, counts);
    explain(counts->late_rows, "of the rows are of readings that came after their row had left",
            NULL);
}

static const char *advice_on_duplicates(const arguments *args) {
    for (size_t i = 0; i < args->series_count; i++)
        if (args->series[i].repeat_within) return "they include repeats under --repeat-within";
    return args->fpp > 0 && args->clock == CLOCK_OF_STREAM
               ? "without --fpp no new reading is mistaken for one; --dedup off passes all on"
               : "--dedup off passes them on";
}

static bool reads_a_glob(const arguments *args) {
    for (const series *each = args->series; each < args->series + args->series_count; each++)
        if (sleet_location_kind_of(each->source) == SLEET_AT_FILE && strchr(each->source, '*'))
            return true;
    return false;
}

static void advise_on_ties(const arguments *args) {
    fputs("  if they are from different devices, --key COL keeps them apart\n"
          "  if they are of different quantities, --metric COL keeps them apart\n"
          "  if the time of day is in a column of its own, --time DATE,TIME reads both\n",
          stderr);
    if (reads_a_glob(args))
        fputs(
            "  if only the files' names tell them apart, write {device} or {metric} for that part "
            "of the path\n",
            stderr);
}

static void explain_readings(const arguments *args, const sleet_report *report,
                             const account *counts) {
    if (explain(counts->malformed, "malformed: could not be read",
                sleet_report_first(report, NULL, SLEET_MALFORMED)))
        fputs("  --help lists the options that say how a series is written, under Reading\n",
              stderr);
    if (explain(counts->duplicates, "duplicate: same key, time and values as an earlier reading",
                sleet_report_first(report, NULL, SLEET_DUPLICATE)))
        fprintf(stderr, "  %s\n", advice_on_duplicates(args));
    explain_late(args, report, counts);
    if (explain(sleet_report_counter(report, NULL, "restamped"),
                "restamped: a time in 1970 took that of its arrival", NULL))
        fputs("  --time-unit s keeps such times, if they are in seconds\n", stderr);
    if (explain(counts->overwritten, "overwritten: a later reading has the same key and time",
                sleet_report_first(report, NULL, SLEET_OVERWRITTEN)))
        advise_on_ties(args);
    if (explain(counts->unmatched, "unmatched: a series that the row needs has no reading then",
                sleet_report_first(report, JOIN, SLEET_UNMATCHED)))
        fputs(args->join == SLEET_JOIN_ASOF
                  ? "  --join outer would keep them\n"
                  : "  --join outer would keep them; a wider --tolerance may pair them\n",
              stderr);
    explain(counts->failed, "failed: a component could not take them",
            sleet_report_first(report, NULL, SLEET_FAILED));
}

typedef struct shown_name {
    char text[256];
} shown_name;

static shown_name shown(const char *name) {
    shown_name result;
    sleet_printable(name, result.text, sizeof result.text);
    return result;
}

/* A reader's fields are the key, the time and the values, unless it turns those into metrics. */
static void name_empty_columns(const arguments *args, const series *source, const char *reader,
                               const sleet_report *report) {
    if (args->layout == SLEET_LAYOUT_LONG || source->metric || series_takes_all_values(source))
        return;
    const size_t first_value = sleet_fields_count(source->key) + 1;
    for (size_t i = 0; i < source->values->count; i++)
        if (!sleet_record_field_has_values(report, reader, first_value + i))
            fprintf(stderr, "The series \"%s\" has no \"%s\" in any reading: check --value.\n",
                    shown(source->name).text, shown(source->values->names[i]).text);
}

/* An empty file, a wrong topic or a mistyped name leaves a column empty, which no count shows. */
static void name_empty_source(const arguments *args, const series *source,
                              const sleet_report *report, sleet_arena *names) {
    size_t index = 0, sources = 0;
    for (const series *each = args->series; each < args->series + args->series_count; each++) {
        if (each == source) index = sources;
        sources += strcmp(each->name, source->name) == 0;
    }
    const char *reader = name_of_reader(source, index, names);
    if (!reader) return;
    const uint64_t read = sleet_report_counter(report, reader, "read");
    if (read > sleet_report_counter(report, reader, "malformed"))
        name_empty_columns(args, source, reader, report);
    if (!read)
        fprintf(stderr, "The series \"%s\" has no readings%s%s.\n", shown(source->name).text,
                sources > 1 ? " in " : "",
                sources > 1 ? shown(sleet_location_shown(source->source).text).text : "");
}

static void name_empty_sources(const arguments *args, const sleet_report *report) {
    sleet_arena names = {0};
    for (size_t i = 0; i < args->series_count; i++)
        name_empty_source(args, &args->series[i], report, &names);
    sleet_arena_release(&names);
}

static void explain_brokers_losses(const sleet_report *report) {
    explain(sleet_report_counter(report, NULL, "expired"), "expired: Kafka had deleted them unread",
            NULL);
    explain(sleet_report_counter(report, NULL, "sessions_lost"),
            "of the MQTT sessions were lost, and with them what was published meanwhile", NULL);
}

static void explain_rows(const arguments *args, const sleet_report *report, const account *counts) {
    if (!args->unknown_devices)
        explain(counts->unknown_rows, "of the rows have no details: --devices lacks their key",
                NULL);
    else if (explain(counts->unknown_rows, "of the rows were left out: --devices lacks their key",
                     sleet_report_first(report, DEVICES, SLEET_UNMATCHED)))
        fputs("  --unknown-devices keep would keep them\n", stderr);
    explain(sleet_report_counter(report, DEVICES, "failed"),
            "of the rows failed: --devices could not answer their key",
            sleet_report_first(report, DEVICES, SLEET_FAILED));
    for (size_t i = 0; i < args->outs->count; i++) {
        const out_name out = name_of_out(i);
        char what[sizeof(shown_name) + 96];
        const uint64_t cells = sleet_report_counter(report, out.text, "failed_cells");
        snprintf(what, sizeof what, "of the rows failed: --out %s refused them%s",
                 shown(sleet_location_shown(args->outs->names[i]).text).text,
                 cells ? ", or one of their cells" : "");
        explain(sleet_report_counter(report, out.text, "failed"), what,
                sleet_report_first(report, out.text, SLEET_FAILED));
        if (cells) fputs("  such a cell is null, and the rest of its row is written\n", stderr);
    }
}

int account_close(const arguments *args, const sleet_report *report) {
    if (sleet_report_outcome(report) == SLEET_NOT_RUN) return EXIT_SUCCESS;
    const account counts = take_account(args, report);
    print_counts(&counts);
    explain_readings(args, report, &counts);
    explain_brokers_losses(report);
    explain_rows(args, report, &counts);
    if (counts.read && !args->replay) name_empty_sources(args, report);
    if (!args->rejects && counts.late + counts.malformed + counts.overwritten + counts.unmatched +
                              counts.failed + counts.failed_rows)
        fputs(sleet_report_counter(report, "rejects", "received")
                  ? "All that is set aside is in the state folder's rejects.jsonl, for --replay.\n"
                  : "--rejects FILE.jsonl lists all that is set aside.\n",
              stderr);
    if (!counts.finished)
        fputs(sleet_report_mode(report) == SLEET_CHECKPOINTED
                  ? "Stopped. The same command goes on from here.\n"
                  : "Stopped before the end of the input.\n",
              stderr);

    if (args->summary && !write_summary(&counts, args->summary)) {
        fprintf(stderr, "sleet-ingest: cannot write %s: %s\n", args->summary, strerror(errno));
        return EXIT_FAILURE;
    }
    if (args->strict && sleet_report_has_losses(report)) return SLEET_EXIT_LOSS;
    if (args->replay && !counts.malformed) return EXIT_SUCCESS;
    if (counts.used || counts.pending || (!counts.finished && !counts.read)) return EXIT_SUCCESS;
    fputs(counts.read ? "sleet-ingest: no reading could be used\n"
                      : "sleet-ingest: the input has no readings\n",
          stderr);
    return EXIT_FAILURE;
}
