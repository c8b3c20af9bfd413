/* Telling a service manager how the job is, by the protocol of sd_notify(3). */
#ifndef RUNTIME_NOTIFY_H
#define RUNTIME_NOTIFY_H

/* Sends a state such as "READY=1" to $NOTIFY_SOCKET, if that is set. A failure is ignored. */
void notify_service_manager(const char *state);

#endif
