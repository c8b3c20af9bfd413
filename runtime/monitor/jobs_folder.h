/* How `sleet status` and `sleet stop` find running jobs. Each supervisor has a datagram socket,
 * named after its pid, in a folder that only its user can enter. A request is one word, and the
 * answer one datagram of text. */
#ifndef RUNTIME_JOBS_FOLDER_H
#define RUNTIME_JOBS_FOLDER_H

#include <sleet/status.h>
#include <sys/types.h>
#include <sys/un.h>

#define ASK_NAMES "names"   /* the topology's and the program's, with a tab between them */
#define ASK_STATUS "status" /* what to show */
#define ASK_STOP "stop"     /* answered when the job is over: ANSWER_STOPPED, or why it failed */
#define ASK_DRAIN "drain"   /* as ASK_STOP, but the open rows are written out first */
#define ANSWER_STOPPED "stopped"

enum { JOBS_FOLDER_MAX = 90, ANSWER_BYTES_MAX = 128 << 10 };

/* $SLEET_JOBS_DIR, or else /tmp/sleet-UID. It is made if need be, and refused unless private. */
sleet_status jobs_folder_open(char folder[JOBS_FOLDER_MAX], sleet_error *err);

struct sockaddr_un jobs_folder_address(const char folder[JOBS_FOLDER_MAX], pid_t pid);

#endif
