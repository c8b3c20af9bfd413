#include "flags.h"

#define GLOBAL(kind, member) FLAG_##kind, false, offsetof(arguments, member)
#define EACH(kind, member) FLAG_##kind, true, offsetof(series, member)

/* clang-format off */
const flag flags[] = {
    {"Input and output",
     "--series", "NAME=SOURCE", GLOBAL(SERIES, series),
     "a file, a quoted glob, -, or an mqtt://, kafka:// or zmq+tcp:// URL"},
    {0, "--out", "TARGET", GLOBAL(REPEATED, outs),
     ".csv, .jsonl, .db, -, postgresql://, influx://, mqtt://, kafka://, zmq+tcp://"},
    {0, "--rejects", "FILE.jsonl", GLOBAL(TEXT, rejects), "each reading set aside, and why"},
    {0, "--replay", "FILE.jsonl", GLOBAL(TEXT, replay), "read such a file in place of the sources"},
    {0, "--strict", "", GLOBAL(SWITCH, strict), "exit with 3 if more than duplicates is set aside"},
    {0, "--summary", "FILE.json", GLOBAL(TEXT, summary), "the closing counts"},
    {0, "--print-c", "", GLOBAL(SWITCH, print_c), "print this job as a C program, for sleet run"},

    {"Reading: for all series before the first --series, and after one for it alone",
     "--key", "COL[,COL]|none", EACH(COLUMNS, typed.key), "the columns that name the device (device)"},
    {0, "--time", "COL[,COL]", EACH(COLUMNS, typed.time), "the columns that make up the time (ts)"},
    {0, "--value", "COL[,COL]|*", EACH(COLUMNS, typed.values), "the columns to keep (value)"},
    {0, "--metric", "COL", EACH(TEXT, metric),
     "the column that names the quantity (a {level} that is no key)"},
    {0, "--metrics", "NAME[,NAME]", EACH(LIST, metrics), "the quantities (all that files have)"},
    {0, "--records", "PATH", EACH(TEXT, records), "an array, each of whose elements is a record"},
    {0, "--repeat-within", "TIME", EACH(PERIOD, repeat_within),
     "the same key and values this close are one reading"},
    {0, "--time-format", "FORMAT", EACH(TEXT, time_format), "as for strptime, such as %Y%m%d%H"},
    {0, "--time-zone", "ZONE", EACH(TEXT, time_zone), "for times without an offset (UTC)"},
    {0, "--time-unit", "auto|s|ms|us|ns|days", EACH(CHOICE, time_unit),
     "for times that are numbers (by magnitude)"},
    {0, "--date-order", "auto|dmy|mdy|ymd", EACH(CHOICE, date_order), "how to read 03/04/2024"},
    {0, "--max-future", "TIME", EACH(PERIOD, max_future),
     "a time this far ahead is malformed (files 1d; live 5m with --lateness)"},
    {0, "--format", "auto|csv|json|msgpack|text|senml|influx", EACH(CHOICE, format),
     "(files by extension, MQTT and Kafka json, ZeroMQ msgpack)"},
    {0, "--header", "auto|none", EACH(CHOICE, header), "with none, the columns are 1, 2, 3"},
    {0, "--delimiter", "CHAR|tab|space", EACH(DELIMITER, delimiter), "(as the header shows)"},
    {0, "--decimal", "auto|point|comma", EACH(CHOICE, decimal), "how to read 1,234"},
    {0, "--missing", "WORD[,WORD]", EACH(LIST, missing), "further words for no value, as -999"},
    {0, "--encoding", "NAME", EACH(TEXT, encoding), "such as windows-1252 (UTF-8)"},
    {0, "--max-record-bytes", "SIZE", EACH(BYTES, record_bytes_max),
     "a longer record is malformed (1M)"},
    {0, "--sort-memory", "SIZE", EACH(BYTES, sort_memory),
     "a file further out of order is sorted on disk (32M)"},
    {0, "--follow", "", EACH(SWITCH, follow), "wait for more lines, and for more files"},

    {"Messages: for all series or for one, in the same way",
     "--arrival-time", "", EACH(SWITCH, arrival_time),
     "a message without a time takes that of its arrival"},
    {0, "--journal-limit", "SIZE", EACH(BYTES, journal_limit), "intake waits at this (1G)"},
    {0, "--skip-retained", "", EACH(SWITCH, skip_retained), "ignore MQTT's retained messages"},
    {0, "--mqtt-version", "5|3.1.1", EACH(CHOICE, mqtt_version), "(5)"},
    {0, "--mqtt-user", "NAME", EACH(TEXT, access.username), "($SLEET_MQTT_USERNAME)"},
    {0, "--mqtt-password-file", "FILE", EACH(TEXT, access.password_file),
     "its first line ($SLEET_MQTT_PASSWORD)"},
    {0, "--mqtt-ca", "FILE", EACH(TEXT, access.ca_file), "whom mqtts:// trusts (the system's list)"},
    {0, "--mqtt-cert", "FILE", EACH(TEXT, access.cert_file), "the client's certificate"},
    {0, "--mqtt-key", "FILE", EACH(TEXT, access.key_file), "and its key"},
    {0, "--mqtt-client-id", "ID", EACH(TEXT, access.client_id), "(drawn once per state folder)"},
    {0, "--kafka-config", "FILE", EACH(TEXT, access.settings_file),
     "librdkafka's settings, a NAME=VALUE on each line"},
    {0, "--kafka-set", "NAME=VALUE", EACH(SETTING, access.settings),
     "one more of them; keep passwords in the file"},
    {0, "--kafka-key", "", EACH(SWITCH, kafka_key), "a message's key is its --key column"},
    {0, "--skip-expired", "", EACH(SWITCH, skip_expired),
     "go on where Kafka has deleted unread messages"},

    {"Event time",
     "--lateness", "TIME", GLOBAL(DURATION, lateness), "set aside what is further out of order (none is)"},
    {0, "--late", "auto|keep|reject", GLOBAL(CHOICE, late),
     "late readings (rejected only under --lateness)"},
    {0, "--clock", "stream|device", GLOBAL(CHOICE, clock),
     "whose newest reading lateness counts from (stream)"},
    {0, "--descending", "", GLOBAL(SWITCH, descending), "time runs from the newest reading to the oldest"},
    {0, "--idle-after", "TIME", GLOBAL(PERIOD, idle_after),
     "a pipe or live series this long silent holds no row back (10s)"},
    {0, "--max-wait", "TIME", GLOBAL(PERIOD, max_wait),
     "the longest a live row waits (5s; with --lateness, 30s)"},
    {0, "--forget-after", "TIME", GLOBAL(PERIOD, forget_after),
     "drop a silent device's state (live and unfilled, 1h)"},

    {"Duplicates: readings with the same key, time and values",
     "--dedup", "auto|bloom|exact|off", GLOBAL(CHOICE, dedup), "each is confirmed; auto is off with --ties all (auto)"},
    {0, "--dedup-window", "TIME", GLOBAL(PERIOD, dedup_window), "how long to remember (60s)"},
    {0, "--fpp", "RATE", GLOBAL(RATE, fpp), "saves memory; may drop this share of new readings (none)"},
    {0, "--dedup-memory", "SIZE", GLOBAL(BYTES, dedup_memory),
     "per series and worker; then it forgets early (256M)"},

    {"Rows",
     "--layout", "auto|wide|long", GLOBAL(CHOICE, layout),
     "long is key, time, metric, value (wide if the columns are known)"},
    {0, "--tolerance", "TIME", GLOBAL(DURATION, tolerance), "readings this close share a row (0s)"},
    {0, "--join", "outer|inner|left|asof", GLOBAL(CHOICE, join), "which rows to make (outer)"},
    {0, "--ties", "last|all", GLOBAL(CHOICE, ties), "readings of one key and time to keep (last)"},
    {0, "--fill", "none|previous|linear", GLOBAL(CHOICE, fill), "what goes in empty cells (none)"},
    {0, "--max-gap", "TIME", GLOBAL(PERIOD, max_gap), "fill, or join as-of, over no longer gap (forever)"},
    {0, "--mark-filled", "", GLOBAL(SWITCH, mark_filled), "add a column COL.filled for each"},
    {0, "--join-memory", "SIZE", GLOBAL(BYTES, join_memory),
     "per worker; then silent devices go, or it fails (1G; live 256M)"},

    {"Device details",
     "--devices", "STORE", GLOBAL(TEXT, devices), "FILE.csv, FILE.db, postgresql://... or redis://..."},
    {0, "--devices-table", "NAME", GLOBAL(TEXT, devices_table),
     "in Redis, the hashes NAME:KEY (devices)"},
    {0, "--devices-query", "SELECT", GLOBAL(TEXT, devices_query), "in place of a table"},
    {0, "--devices-key", "COL[,COL]", GLOBAL(LIST, devices_key), "its key columns (named as --key)"},
    {0, "--devices-columns", "COL[,COL]", GLOBAL(LIST, devices_columns), "(all others)"},
    {0, "--unknown-devices", "keep|reject", GLOBAL(CHOICE, unknown_devices),
     "rows whose key it lacks (keep)"},
    {0, "--devices-cache", "TIME", GLOBAL(PERIOD, devices_cache_for),
     "how long an answer serves (5m; for unknown keys 30s)"},
    {0, "--devices-retry", "TIME", GLOBAL(PERIOD, devices_retry_for),
     "how long to wait for a store that is away (forever)"},

    {"Writing",
     "--out-time", "iso|s|ms|us|ns", GLOBAL(CHOICE, out_time), "how times are written (iso)"},
    {0, "--out-format", "auto|csv|json|influx", GLOBAL(CHOICE, out_format),
     "(by extension; else csv)"},
    {0, "--out-delimiter", "CHAR|tab", GLOBAL(DELIMITER, out_delimiter), "(a comma)"},
    {0, "--keep", "TIME", GLOBAL(PERIOD, keep),
     "remove older files of an --out such as %Y-%m-%d.csv (forever)"},
    {0, "--raw", "", GLOBAL(SWITCH, raw), "put no ' before text that looks like a formula"},
    {0, "--out-table", "NAME", GLOBAL(TEXT, out_table), "a table, or InfluxDB's measurement (readings)"},
    {0, "--on-conflict", "merge|reject", GLOBAL(CHOICE, on_conflict),
     "rows whose key and time the table has (merge)"},
    {0, "--type", "COL=number|text|bool", GLOBAL(SETTING, types),
     "of a table's column (that of most of its first values)"},
    {0, "--influx-token-file", "FILE", GLOBAL(TEXT, influx_token_file),
     "its first line: a token, or USER:PASSWORD ($SLEET_INFLUX_TOKEN)"},
    {0, "--influx-ca", "FILE", GLOBAL(TEXT, influx_ca), "whom influxs:// trusts (the system's list)"},
    {0, "--max-refusals", "COUNT", GLOBAL(COUNT, refusals_max),
     "stop when a server refuses this many rows and few go in (1000)"},
    {0},
};
/* clang-format on */

enum { HELP_COLUMN = 32 };

static void print_flag(const flag *shown, FILE *out) {
    if (shown->heading) fprintf(out, "\n%s:\n", shown->heading);
    int width = fprintf(out, "  %s %s", shown->name, shown->argument);
    if (width >= HELP_COLUMN) fputc('\n', out), width = 0;
    fprintf(out, "%*s%s\n", HELP_COLUMN - width, "", shown->help);
}

void arguments_print_help(FILE *out) {
    fputs("usage: sleet-ingest --series NAME=SOURCE ... --out TARGET [options]\n"
          "\n"
          "Drops repeated readings, aligns the series into one row for each device and time, adds\n"
          "the devices' details, and accounts for every reading. For example:\n"
          "\n"
          "  sleet-ingest --series temp=temp.csv --series flow='flow/*.csv' --out rows.csv\n"
          "\n"
          "Defaults are in brackets. A TIME is such as 500ms, 1h30m or forever; a SIZE such as "
          "64M.\n"
          "--series, --out, --type and --kafka-set may be repeated.\n",
          out);
    for (const flag *each = flags; each->name; each++) print_flag(each, out);
    fprintf(out, "\nRunning:\n%s", sleet_options_help());
    fputs("\nExit status: 0 if the job ran, 1 if it failed or could use no reading, 2 for a wrong "
          "call,\n3 if --strict is given and anything but duplicates was set aside.\n",
          out);
}

void arguments_print_version(FILE *out) {
    static const char *const titles[SLEET_AT_UNKNOWN] = {
        "CSV", "SQLite", "PostgreSQL", "Redis", "InfluxDB", "MQTT", "Kafka", "ZeroMQ"};
    const void *found;
    fprintf(out, "sleet-ingest %s\nconnectors: JSON", sleet_version());
    for (sleet_location_kind kind = 0; kind < SLEET_AT_UNKNOWN; kind++) {
        const char *part = kind == SLEET_AT_REDIS ? "store" : "sink_operator";
        if (sleet_location_load(kind, part, &found, NULL) == SLEET_OK)
            fprintf(out, " %s", titles[kind]);
    }
    fputc('\n', out);
}
