/* Keeping passwords out of a command that is stored. Each of its arguments is ended by a zero or a
 * newline, and the last by a zero.
 *
 * A password is what stands between the colon and the @ of a URL's user; and the value of a flag or
 * parameter whose name ends in "password", "token" or "secret". */
#ifndef RUNTIME_PASSWORDS_H
#define RUNTIME_PASSWORDS_H

#include <sleet/buffer.h>
#include <sleet/value.h>

/* Appends `command`, with each password replaced by the one that `source` has for the same name and
 * host, or else by nothing. */
sleet_status passwords_replace(sleet_str command, sleet_str source, sleet_buffer *out);

#endif
