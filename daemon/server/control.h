/* The messages between the process that the user started and the daemon behind it, on a SOCK_SEQPACKET pair. */
#pragma once

#include "base/error.h"

/* memtrackd exits with its command's status, so its own failures have statuses that few commands use. */
enum {
    EXIT_WRONG_CALL = 2,
    EXIT_OWN_FAILURE = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128
};

enum control_kind {
    /* From the daemon. */
    CONTROL_READY,
    CONTROL_TARGET_LEFT, /* the process that was attached to is no longer being recorded */
    CONTROL_WORKING,     /* `number` addresses are still to be named */
    CONTROL_STAYING,     /* all that has ended is in the file; other processes are still being recorded */
    CONTROL_DONE,
    CONTROL_FAILED,
    /* To the daemon. */
    CONTROL_COMMAND_ENDED, /* `number` is its wait status */
    CONTROL_FINISH,        /* the attach is over */
    CONTROL_CANCEL,        /* nothing could be recorded, so the file is removed */
};

struct control_message {
    enum control_kind kind;
    int64_t number;
    struct error error;
};

/* Never blocks. `error` may be NULL. */
void control_send(int channel, enum control_kind kind, int64_t number, const struct error *error);
/* Fails once the other side is gone. */
bool control_receive(int channel, struct control_message *message);
