/* What the CSV scanner must find, worked out a byte at a time. */
#ifndef TESTS_CSV_MODEL_H
#define TESTS_CSV_MODEL_H

#include "operators/formats/csv/csv.h"

/* As csv_scan. */
csv_result csv_model_scan(csv_scanner *scanner, const csv_text *text, char delimiter);

#endif
