/* The reference workload, in the folder "in" of the test's scratch folder. */
#ifndef TESTS_REFERENCE_H
#define TESTS_REFERENCE_H

#include "ingest.h"

#define REFERENCE_JOB \
    "--series temperature=in/temperature.csv --series humidity=in/humidity.csv " \
    "--series voltage=in/voltage.csv --devices in/devices.db --out out.csv --out-time ms " \
    "--summary summary.json"

typedef struct reference {
    uint64_t read, duplicates;
} reference;

reference reference_make(uint64_t devices, uint64_t seconds);

/* The same with every habit of real devices, such as jitter, wrong clocks and outages. */
reference reference_make_fleet(uint64_t devices, uint64_t seconds);

typedef enum reference_order {
    REFERENCE_AS_GENERATED,
    REFERENCE_BY_DEVICE,
    REFERENCE_NEWEST_FIRST,
    REFERENCE_SHUFFLED,
    REFERENCE_ORDER_COUNT,
} reference_order;

/* Rewrites the input's files in this order. The first leaves them as they are. */
void reference_reorder(reference_order order);

/* Checks out.csv, which may lack this many readings. */
void reference_check_rows(uint64_t may_be_lost);

/* Checks out.csv and summary.json of a job with --dedup exact. */
void reference_check_exact(reference expected);

#endif
