/* The subcommands of `sleet`. In each, argv[0] is its name and the result is the exit code. */
#ifndef RUNTIME_COMMANDS_H
#define RUNTIME_COMMANDS_H

enum { EXIT_WRONG_CALL = 2 };

int command_status(int argc, char *const argv[]);
int command_stop(int argc, char *const argv[]);

/* In all the rest, argv[1] is a name that ends in ".c". */
int command_new(int argc, char *const argv[]);
int command_build(int argc, char *const argv[]);

/* These return only if the program could not be started: it takes this process's place. */
int command_run(int argc, char *const argv[]);
int command_check(int argc, char *const argv[]);
int command_graph(int argc, char *const argv[]);
int command_nomad(int argc, char *const argv[]);

#endif
