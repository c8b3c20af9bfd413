/* The subcommands that speak to running jobs. argv[0] is the subcommand's name, and each returns
 * the exit code. */
#ifndef COMMAND_JOBS_H
#define COMMAND_JOBS_H

int command_status(int argc, char *const argv[]);
int command_stop(int argc, char *const argv[]);

#endif
