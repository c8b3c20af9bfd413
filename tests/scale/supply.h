/* The reference workload, handed to a job a slice at a time, so that the job cannot end before a
 * test has disturbed it. SLEET_DEVICES and SLEET_SECONDS set the size (100, 200; in full 10000,
 * 1080). */
#ifndef TESTS_SUPPLY_H
#define TESTS_SUPPLY_H

#include "ingest/reference.h"

#define SUPPLIED_JOB \
    "--series temperature=temperature.csv --series humidity=humidity.csv " \
    "--series voltage=voltage.csv --devices in/devices.db --out out.csv --out-time ms " \
    "--lateness 5s " \
    "--summary summary.json --dedup exact --rejects rejects.jsonl"

/* After these flags it waits for more. Without them it reads what there is, and ends. */
#define FOLLOWING "--follow --idle-after forever "

typedef struct supply {
    reference workload;
    unsigned given, slices;
    uint64_t slice_of_output;
    uint64_t rejects_hash; /* of an undisturbed run */
} supply;

supply supply_make(unsigned slices);

/* Gives the next slice. The second returns once the job is writing that slice's rows. */
void supply_give(supply *s);
void supply_give_and_await(supply *s);

/* Gives all that is left. */
void supply_finish(supply *s);

/* Checks the rows, the rejects and the counts of a job that has finished. */
void supply_check_exact(const supply *s);

#endif
