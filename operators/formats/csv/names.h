/* What loggers put in a column's name besides the name. */
#ifndef FORMAT_CSV_NAMES_H
#define FORMAT_CSV_NAMES_H

#include <sleet/value.h>

typedef enum zone_mention { ZONE_UNNAMED, ZONE_BY_OFFSET, ZONE_BY_NAME } zone_mention;

/* How a name ends: "Date Time, GMT-08:00" gives an offset, in seconds east of Greenwich, and
 * "Date-Time (EST)" only a name. */
zone_mention name_zone(sleet_str name, int *offset);

/* The name without what differs from one export to the next: that zone, a HOBO logger's serial
 * numbers, or the # that makes a header a comment. */
sleet_str name_bare(sleet_str name);

#endif
