/* A sink's helper thread. It does one job at a time, and tries again while the database is away. */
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
 * woken whenever there is news. */
sleet_status writer_new(sleet_context *task, const char *name, const sink_driver *driver,
                        const sink_target *target, const sleet_database_sink_config *config,
                        sink_writer **out);

/* Cancels the job. What is not committed is rolled back. */
void writer_free(sink_writer *writer);

/* The last job must be done. The batch is the writer's until this one is. */
void writer_submit(sink_writer *writer, sink_command command);

/* SLEET_AGAIN until the job is done, and then its status. The caller frees the refusals. */
sleet_status writer_poll(sink_writer *writer, writer_report *report, sleet_error *err);

#endif
