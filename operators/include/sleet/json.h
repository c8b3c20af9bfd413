/* JSON records, for files and for payloads; see docs/formats.md.
 *     SLEET_FILE_SPOUT(.path = "log.jsonl", .format = &sleet_json_format, .time = "ts",
 *                      .fields = SLEET_FIELDS("ts", "sensor.celsius")) */
#ifndef SLEET_JSON_H
#define SLEET_JSON_H

#include <sleet/record.h>

SLEET_BEGIN_API

extern const sleet_format sleet_json_format;

SLEET_END_API
#endif
