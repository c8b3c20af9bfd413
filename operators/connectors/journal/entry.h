/* An entry as it is stored, on disk and in memory: the msgpack array [arrived, source, payload,
 * size]. Its number follows from its place. */
#ifndef JOURNAL_ENTRY_H
#define JOURNAL_ENTRY_H

#include <sleet/buffer.h>
#include <sleet/journal.h>

sleet_status entry_encode(const sleet_journal_entry *entry, sleet_buffer *out);

/* Reads the entry at the front of `bytes`, which it borrows from, and moves past it. */
bool entry_decode(sleet_str *bytes, sleet_journal_entry *out);

#endif
