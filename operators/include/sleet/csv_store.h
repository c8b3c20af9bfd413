/* A CSV file as a store. It is read into memory, and read again whenever it has changed. */
#ifndef SLEET_CSV_STORE_H
#define SLEET_CSV_STORE_H

#include <sleet/store.h>

SLEET_BEGIN_API

enum { SLEET_CSV_STORE_BYTES_MAX = 64 << 20 };

/* A key finds the rows whose key cells are spelt the same: 7 finds "7", and not "007". Any other
 * column holds numbers if all its values are numbers with no zeros in front, and else text. */
typedef struct sleet_csv_store_config {
    const char *path;
    const sleet_fields *key;  /* the key columns, where their names are not the key fields' */
    const sleet_fields *text; /* further columns that stay as typed, such as a version 1.10 */

    char delimiter;       /* whichever of comma, semicolon, tab and | the header has */
    const char *encoding; /* a name that iconv knows, such as "windows-1252": UTF-8 */
} sleet_csv_store_config;

/* .store = SLEET_CSV(.path = "devices.csv") */
extern const sleet_store_type sleet_csv_store;
#define SLEET_CSV(...) SLEET_STORE(sleet_csv_store, sleet_csv_store_config, __VA_ARGS__)

SLEET_END_API
#endif
