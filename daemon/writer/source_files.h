/* Reading source files as one process saw them, with its rights, and after it may have ended.
 *
 * A wrong text is worse than none, so a file that may have changed since the process loaded its code is not read. The
 * paths come from the process, and are not trusted. */
#pragma once

#include "process/credentials.h"
#include "store/stacks.h"

struct source_files {
    int32_t pid;
    struct credentials user;
    int64_t loaded_unix_ns; /* the process read none of its code before this */
    /* Both are -1 if the process sees the daemon's files. `mounts` keeps its mount namespace alive after its end. */
    int root;
    int mounts;
    bool is_unreachable; /* it has another root, which could not be kept open */
    char *first_folder;  /* its working directories, for relative paths; either may be NULL */
    char *latest_folder;
    char *command_text; /* what follows the -c of Python's command line, or NULL */
    bool has_read_command;
};

/* When a running process began, or the ancestor that it is a fork of. 0 if that is not known. */
int64_t source_files_find_start(int32_t pid);

/* Call it while the process is alive. `user` is copied, and is NULL for the daemon's own. */
void source_files_init(struct source_files *files, int32_t pid, const struct credentials *user, int64_t loaded_unix_ns);
/* Call it now and then while a process that runs Python is alive. */
void source_files_follow_python(struct source_files *files);
void source_files_deinit(struct source_files *files);

/* The text of a frame's line, as source_text_extract gives it, or NULL. The caller frees it. `is_called_by_python` says
 * whether a line of Python is outside the frame. */
char *source_files_read(const struct source_files *files, const struct frame *frame, bool is_called_by_python);
