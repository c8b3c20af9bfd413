/* The few file operations that checkpoints are made of. Their errors name the file. */
#ifndef RUNTIME_FILES_H
#define RUNTIME_FILES_H

#include <sleet/value.h>

/* Sets the error to: cannot `action` `path`: what errno says. */
sleet_status file_error(sleet_error *err, const char *action, const char *path);

sleet_status file_write(int fd, sleet_str bytes, const char *path, sleet_error *err);

/* Syncs a file or a folder. */
sleet_status file_sync(const char *path, sleet_error *err);

/* The same with a plan's `sync`, which may be NULL. */
sleet_status file_sync_by(int (*sync)(int fd), const char *path, sleet_error *err);

/* Makes a folder, and any above it that are missing. */
sleet_status folder_make(const char *path, sleet_error *err);

/* Syncs the folder that `path` is in, and each above it, so that a new one outlasts a power cut. */
sleet_status folder_sync_parents(int (*sync)(int fd), const char *path, sleet_error *err);

/* Maps a whole file for reading; SLEET_ERR_NOT_FOUND if there is none. */
sleet_status file_map(const char *path, sleet_str *out, sleet_error *err);
void file_unmap(sleet_str bytes);

#endif
