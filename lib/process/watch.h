/* Noticing the end of a process that is not our child. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each is -1 if it does not apply or is not known. */
struct exit_status {
    int32_t code;
    int32_t signal;
};

#define EXIT_STATUS_UNKNOWN ((struct exit_status){-1, -1})

static inline bool exit_status_is_known(struct exit_status status)
{
    return status.code >= 0 || status.signal >= 0;
}

struct exit_status exit_status_from_wait(int wait_status);

/* A pidfd, which becomes readable when the process ends; -1 if it is gone or the kernel has none. */
int process_open(int32_t pid);
/* Our own copy of a descriptor of the process, or -1, as always before Linux 5.6. It needs the right to use ptrace. */
int process_copy_descriptor(int32_t pid, int descriptor);
/* A zombie counts as ended. */
bool process_has_ended(int32_t pid);
/* The status is known while the process is a zombie, and on Linux 6.15 or later after that too. `pidfd` may be -1. */
struct exit_status process_exit_status(int32_t pid, int pidfd);
