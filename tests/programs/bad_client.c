/* bad_client FAULT: a child breaks the protocol of the daemon that records it. Then the parent leaks. */
#include <sys/socket.h>
#include <sys/un.h>

#include "scenario.h"
#include "wire/protocol.h"

static void fill_with_garbage(unsigned char *bytes, size_t size)
{
    for (size_t index = 0; index < size; index++)
        bytes[index] = (unsigned char)(index * 151 + 199);
}

static int connect_to_daemon(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *path = getenv(WIRE_ENV_SOCKET);
    int connection = socket(AF_UNIX, SOCK_STREAM, 0);

    CHECK(path);
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    CHECK(connect(connection, (struct sockaddr *)&address, sizeof address) == 0);
    return connection;
}

static void misbehave(const char *fault)
{
    struct wire_hello hello = {.magic = WIRE_MAGIC, .version = WIRE_VERSION, .pid = getpid(), .token = 1};
    struct wire_stream_frame frame = {.ring = 1, .words = 64};
    unsigned char garbage[4096];
    int connection = connect_to_daemon();

    fill_with_garbage(garbage, sizeof garbage);
    hello.version += is(fault, "version") ? 1000 : 0;
    hello.transport = is(fault, "no-memory") ? WIRE_TRANSPORT_SHARED : WIRE_TRANSPORT_STREAM;
    if (!is(fault, "garbage"))
        send(connection, &hello, is(fault, "short-hello") ? sizeof hello / 2 : sizeof hello, MSG_NOSIGNAL);
    if (is(fault, "records"))
        send(connection, &frame, sizeof frame, MSG_NOSIGNAL);
    if (!is(fault, "short-hello"))
        send(connection, garbage, sizeof garbage, MSG_NOSIGNAL);
}

int main(int count, char **arguments)
{
    CHECK(count == 2);
    pid_t child = fork();
    if (child == 0) {
        misbehave(arguments[1]);
        _exit(0);
    }
    CHECK(exit_code_of(child) == 0);
    LEAK(LEAKS, 92); /* @leak */
    return 0;
}
