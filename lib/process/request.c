#include "process/request.h"

#include <errno.h>
#include <stdio.h>
#include <sys/un.h>

#include "base/constants.h"
#include "base/memory.h"
#include "wire/message.h"

enum { REPLY_TIMEOUT_S = 30, SCAN_TIMEOUT_S = 900 };

char *request_default_socket(void)
{
    const char *folder = getenv("XDG_RUNTIME_DIR");

    return folder && folder[0] == '/' ? text_format("%s/memtrack/socket", folder)
                                      : text_format("/tmp/memtrack-%u/socket", geteuid());
}

/* A greeting is answered at once, however busy the daemon is. A scan or a snapshot takes longer the larger the
 * process is. */
static time_t choose_timeout_s(enum wire_origin request)
{
    if (request == WIRE_REQUEST_GREETING || request == WIRE_REQUEST_LOOKUP)
        return WIRE_SILENCE_MS / MS_PER_SECOND;
    bool reads_process =
        request == WIRE_REQUEST_SCAN || request == WIRE_REQUEST_SNAPSHOT || request == WIRE_REQUEST_STILL_SNAPSHOT;
    return reads_process ? SCAN_TIMEOUT_S : REPLY_TIMEOUT_S;
}

static int connect_to(const char *path, time_t timeout_s, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct timeval timeout = {.tv_sec = timeout_s};

    if (strlen(path) >= sizeof address.sun_path) {
        error_set(error, "the socket path %s is longer than %zu bytes; choose a shorter one", path,
                  sizeof address.sun_path - 1);
        return -1;
    }
    memcpy(address.sun_path, path, strlen(path));
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection >= 0 && setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
        setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
        connect(connection, (struct sockaddr *)&address, sizeof address) == 0)
        return connection;
    error_set(error, "cannot reach memtrackd at %s: %s; %s", path, strerror(errno),
              errno == EACCES ? "be its user, or have it started with --allow-users"
                              : "check the path, or start one with 'memtrackd serve --socket PATH'");
    cleanup_close(&connection);
    return -1;
}

int request_send(const char *socket_path, enum wire_origin request, const char *text, int descriptor,
                 struct error *error)
{
    struct wire_request message = {.hello = {.magic = WIRE_MAGIC, .version = WIRE_VERSION, .origin = request}};
    int connection = connect_to(socket_path, choose_timeout_s(request), error);

    snprintf(message.text, sizeof message.text, "%s", text ? text : "");
    /* If the daemon has already refused the connection, its reason is waiting to be read. */
    if (connection >= 0)
        wire_send_message(connection, &message, sizeof message, descriptor);
    return connection;
}

bool request_await(int connection, struct wire_reply *reply, struct error *error)
{
    ssize_t size = recv(connection, reply, sizeof *reply, MSG_WAITALL);
    bool timed_out = size < 0 && errno == EAGAIN;

    close(connection);
    if (timed_out)
        return error_set(error, "memtrackd did not answer in time; see whether it is stopped");
    if (size != sizeof *reply)
        return error_set(error, "memtrackd hung up without an answer; see its log for the reason");
    reply->text[sizeof reply->text - 1] = '\0';
    return reply->granted || error_set(error, "memtrackd refused: %s", reply->text);
}

bool request_make(const char *socket_path, enum wire_origin request, const char *text, struct wire_reply *reply,
                  struct error *error)
{
    int connection = request_send(socket_path, request, text, -1, error);

    return connection >= 0 && request_await(connection, reply, error);
}
