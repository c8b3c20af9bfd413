#include "runtime/transport/cluster_key.h"

#include "runtime/text_file.h"
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zmq.h>

#define KEY_HEADING "sleet-cluster-key 1"
enum { Z85_KEY_SIZE = 41 };

static sleet_status cannot(const char *verb, const char *path, sleet_status status,
                           sleet_error *err) {
    return sleet_error_set(err, status, "cannot %s the key %s: %s", verb, path, strerror(errno));
}

sleet_status cluster_key_create(const char *path, sleet_error *err) {
    char public_key[Z85_KEY_SIZE], secret_key[Z85_KEY_SIZE];
    if (zmq_curve_keypair(public_key, secret_key) != 0)
        return cannot("draw", path, SLEET_ERR_IO, err);
    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) return cannot("create", path, SLEET_ERR_INVALID, err);
    const bool written =
        dprintf(fd, KEY_HEADING "\npublic %s\nsecret %s\n", public_key, secret_key) > 0 &&
        fsync(fd) == 0;
    const sleet_status status = written ? SLEET_OK : cannot("write", path, SLEET_ERR_IO, err);
    if (!written) unlink(path);
    close(fd);
    return status;
}

static bool parse(FILE *file, cluster_key *out) {
    char public_key[Z85_KEY_SIZE], secret_key[Z85_KEY_SIZE], derived[Z85_KEY_SIZE], more;
    return fscanf(file, KEY_HEADING " public %40s secret %40s %c", public_key, secret_key, &more) ==
               2 &&
           strlen(secret_key) == Z85_KEY_SIZE - 1 && zmq_curve_public(derived, secret_key) == 0 &&
           strcmp(derived, public_key) == 0 && zmq_z85_decode(out->public_key, public_key) &&
           zmq_z85_decode(out->secret_key, secret_key);
}

sleet_status cluster_key_read(const char *path, cluster_key *out, sleet_error *err) {
    struct stat about;
    if (stat(path, &about) != 0) return cannot("read", path, SLEET_ERR_INVALID, err);
    if (!S_ISREG(about.st_mode))
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "the key %s is not a regular file, and is read more than once",
                               path);
    FILE *file = text_file_open(path);
    if (!file) return cannot("read", path, SLEET_ERR_INVALID, err);
    const bool is_whole = parse(file, out);
    fclose(file);
    if (!is_whole)
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "%s is damaged, or is no key that `sleet keygen` made", path);
    if (!(about.st_mode & S_IROTH)) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_INVALID,
                           "every user can read the key %s; give it mode 600", path);
}
