/* The one CURVE key pair that all processes of a job share, and the file that holds it. */
#ifndef RUNTIME_CLUSTER_KEY_H
#define RUNTIME_CLUSTER_KEY_H

#include <sleet/status.h>
#include <stdint.h>

enum { KEY_BYTES = 32 };

typedef struct cluster_key {
    uint8_t public_key[KEY_BYTES], secret_key[KEY_BYTES];
} cluster_key;

/* Draws a pair, and writes it to a new file that only its owner can read. */
sleet_status cluster_key_create(const char *path, sleet_error *err);

/* Refuses a file that all users can read. No message shows what the file holds. */
sleet_status cluster_key_read(const char *path, cluster_key *out, sleet_error *err);

#endif
