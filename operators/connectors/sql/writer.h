/* A sink's helper thread. It runs one command at a time, and retries while the database is away. */
#ifndef SQL_WRITER_H
#define SQL_WRITER_H

#include "session.h"

typedef struct sink_writer sink_writer;

/* What has happened since the last poll. */
typedef struct writer_report {
    sleet_buffer refusals; /* as msgpack: for each, its reason and `is_cell`, and then its row */
    uint64_t retries;
    bool down;
} writer_report;

/* The database counts commits under `name`, and `config` has its defaults filled in. The task is
 * woken whenever there is something to report. */
sleet_status writer_new(sleet_context *task, const char *name, const sink_driver *driver,
                        const sink_target *target, const sleet_database_sink_config *config,
                        sink_writer **out);

/* Cancels the command. What is not committed is rolled back. */
void writer_free(sink_writer *writer);

/* The last command must be done. The batch is the writer's until this one is. */
void writer_submit(sink_writer *writer, sink_command command);

/* SLEET_AGAIN until the command is done, and then its status. The caller frees the refusals. */
sleet_status writer_poll(sink_writer *writer, writer_report *report, sleet_error *err);

#endif
