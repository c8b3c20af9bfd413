/* The whole text of a table's file, as UTF-8, taken at a moment when nobody was writing it. */
#ifndef CSV_STORE_TABLE_FILE_H
#define CSV_STORE_TABLE_FILE_H

#include "operators/formats/csv/csv.h"

#include <sleet/csv_store.h>
#include <sys/stat.h>

/* All zeros is none. */
typedef struct table_file {
    csv_text text;
    sleet_buffer storage;
    struct stat version;
} table_file;

/* Release the file whether or not this succeeds. */
sleet_status table_file_read(table_file *file, const sleet_store_call *call);
void table_file_release(table_file *file);

bool table_file_has_changed(const table_file *file, const char *path);

#endif
