#include "runtime/monitor/jobs_folder.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

sleet_status jobs_folder_open(char folder[JOBS_FOLDER_MAX], sleet_error *err) {
    /* Not under $TMPDIR or $XDG_RUNTIME_DIR: a job that cron starts must be found from a shell. */
    const char *chosen = getenv("SLEET_JOBS_DIR");
    if (!chosen || !chosen[0])
        snprintf(folder, JOBS_FOLDER_MAX, "/tmp/sleet-%u", geteuid());
    else if (snprintf(folder, JOBS_FOLDER_MAX, "%s", chosen) >= JOBS_FOLDER_MAX)
        return sleet_error_set(err, SLEET_ERR_LIMIT, "SLEET_JOBS_DIR is longer than %d bytes",
                               JOBS_FOLDER_MAX - 1);
    struct stat info;
    if ((mkdir(folder, S_IRWXU) != 0 && errno != EEXIST) || lstat(folder, &info) != 0)
        return sleet_error_set(err, SLEET_ERR_IO, "cannot make %s: %s; set SLEET_JOBS_DIR", folder,
                               strerror(errno));
    if (S_ISDIR(info.st_mode) && info.st_uid == geteuid() && !(info.st_mode & (S_IRWXG | S_IRWXO)))
        return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_IO,
                           "%s is not a folder of this user's with mode 700; make it one, or set "
                           "SLEET_JOBS_DIR",
                           folder);
}

struct sockaddr_un jobs_folder_address(const char folder[JOBS_FOLDER_MAX], pid_t pid) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%.*s/%d.job", JOBS_FOLDER_MAX - 1, folder,
             pid);
    return address;
}
