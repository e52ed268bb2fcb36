#include "daemon/server/control.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

void control_send(int channel, enum control_kind kind, int64_t number, const struct error *error)
{
    struct control_message message = {.kind = kind, .number = number};

    if (error)
        message.error = *error;
    send(channel, &message, offsetof(struct control_message, error) + strlen(message.error.message) + 1,
         MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool control_receive(int channel, struct control_message *message)
{
    ssize_t size = 0;

    /* If the peer closed with messages unread, one call fails with ECONNRESET before what it sent can be read. */
    do
        size = recv(channel, message, sizeof *message, 0);
    while (size < 0 && (errno == EINTR || errno == ECONNRESET));
    return size > (ssize_t)offsetof(struct control_message, error);
}
