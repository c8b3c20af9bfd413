/* What a CSV file's header and the lines right below it say about its rows. All that they show is
 * kept in the dialect, and so in checkpoints. */
#ifndef FORMAT_HEADING_H
#define FORMAT_HEADING_H

#include "header.h"
#include "operators/formats/dialect.h"

#include <sleet/record.h>

/* For the header in the scanner: takes the offset from UTC that the name of a time's column gives,
 * unless the rules state a zone. Fails if the name has a zone and no offset. */
sleet_status heading_take_zone(const sleet_record_rules *rules, const header_search *search,
                               const csv_scanner *scanner, const csv_layout *layout, dialect *seen,
                               sleet_error *err);

/* For the record in the scanner, which stands below a header: whether it is a further line of that
 * header, and no row. */
bool heading_goes_on(const csv_scanner *scanner, const csv_layout *layout, dialect *seen);

/* Learns from the file's first row. The record is in the scanner, and `text` begins with it. */
void heading_note_row(const csv_scanner *scanner, sleet_str text, const csv_layout *layout,
                      dialect *seen);

/* The header's layout as the rows have it. `*skipped` is their cells before the header's first. */
csv_layout heading_row_layout(csv_layout layout, const dialect *seen, size_t *skipped);

#endif
