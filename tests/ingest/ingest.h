/* Running sleet-ingest in the test's scratch folder, and reading what it left there. */
#ifndef TESTS_INGEST_H
#define TESTS_INGEST_H

#include "support/check.h"
#include "support/files.h"
#include "support/process.h"

extern const char ingest_program[];

/* The arguments are words with single spaces between them. `config` may be NULL. */
process *ingest_start(const char *arguments, const process_config *config);
process *ingest(const char *arguments);

/* The arguments with another value for a flag that they have. */
const char *with_value(const char *arguments, const char *flag, const char *value);

/* Runs a job that must succeed, into out.csv and summary.json. */
process *ingest_ok(const char *arguments);

/* A count in summary.json. Unless the job was stopped, `read` must be the sum of its six parts. */
uint64_t summary(const char *name);

/* The number after "name": in JSON text. */
uint64_t json_count(const char *json, const char *name);

/* A file in the scratch folder: as it is, and with all lines but the first in order. */
const char *contents(const char *name);
const char *sorted_rows(const char *name);

/* 0 if there is no such file. */
uint64_t file_size(const char *name);

/* Equal for files with the same lines in any order. */
uint64_t hash_of_lines(const char *name);

#endif
