/* Sends one message on a Unix socket, perhaps with a descriptor. It avoids libc's wrappers, for the tracer's sake. */
#pragma once

#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

#include "wire/system_call.h"

/* `descriptor` may be -1. */
static inline bool wire_send_message(int socket, const void *bytes, size_t size, int descriptor)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof descriptor)];
    } control = {.space = {0}};
    struct iovec part = {(void *)bytes, size};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    int on = 1;

    if (descriptor >= 0) {
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(sizeof descriptor);
        memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    /* gVisor adds no credentials to a message that is sent before the daemon accepts, unless the sender asks. */
    system_call(SYS_setsockopt, socket, SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
    return system_call(SYS_sendmsg, socket, &message, MSG_NOSIGNAL) == (long)size;
}
