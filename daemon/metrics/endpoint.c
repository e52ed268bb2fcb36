#include "daemon/metrics/endpoint.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>

#include "base/http.h"
#include "base/memory.h"
#include "base/say.h"
#include "base/units.h"
#include "daemon/metrics/exposition.h"
#include "process/timebase.h"

enum {
    MAX_CONNECTIONS = 32,
    IDLE_SECONDS = 30,
    /* A page is served again for this many times as long as it took to make, however often it is asked for. */
    REUSE_FACTOR = 10,
};

struct endpoint {
    int listener; /* libmicrohttpd takes it when the server starts */
    struct MHD_Daemon *server;
    const char *path;
    char *page;
    int64_t stale_ms;
};

static int listen_at(const struct addrinfo *address, const char *name, struct error *error)
{
    int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int on = 1;

    if (descriptor >= 0 && setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(descriptor, address->ai_addr, address->ai_addrlen) == 0 && listen(descriptor, SOMAXCONN) == 0)
        return descriptor;
    error_set(error, "cannot serve metrics at %s: %s; choose another address with --metrics", name, strerror(errno));
    cleanup_close(&descriptor);
    return -1;
}

static bool resolve(const char *address, struct addrinfo **found, struct error *error)
{
    const char *colon = strrchr(address, ':');
    const char *port = colon ? colon + 1 : address;
    int length = colon ? (int)(colon - address) : 0;
    bool in_brackets = length > 1 && address[0] == '[' && colon[-1] == ']';
    AUTO_FREE char *host =
        length ? text_format("%.*s", length - 2 * in_brackets, address + in_brackets) : text_copy("127.0.0.1");
    uint64_t number = 0;

    if (!count_parse(port, UINT16_MAX, &number, error) || (!in_brackets && strpbrk(host, ":/[]")))
        return error_set(error, "--metrics: '%s' is not an address; write HOST:PORT, such as 127.0.0.1:9464", address);
    int failure =
        getaddrinfo(host, port, &(struct addrinfo){.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM}, found);
    return !failure ||
           error_set(error, "--metrics: cannot find the host '%s': %s; give one of this machine's addresses", host,
                     gai_strerror(failure));
}

struct endpoint *endpoint_create(const char *address, struct error *error)
{
    struct addrinfo *found = NULL;
    int listener = -1;

    if (!resolve(address, &found, error))
        return NULL;
    for (const struct addrinfo *candidate = found; candidate && listener < 0; candidate = candidate->ai_next)
        listener = listen_at(candidate, address, error);
    freeaddrinfo(found);
    if (listener < 0)
        return NULL;
    struct endpoint *endpoint = memory_allocate(1, sizeof *endpoint);
    endpoint->listener = listener;
    return endpoint;
}

static http_result reply(struct MHD_Connection *connection, unsigned status, const char *text)
{
    struct MHD_Response *response = MHD_create_response_from_buffer(strlen(text), (char *)text, MHD_RESPMEM_MUST_COPY);

    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    http_result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

// NOLINTBEGIN(readability-non-const-parameter): the signature is libmicrohttpd's
static http_result on_request(void *context, struct MHD_Connection *connection, const char *url, const char *method,
                              const char *version UNUSED, const char *upload UNUSED, size_t *upload_size UNUSED,
                              void **state UNUSED)
// NOLINTEND(readability-non-const-parameter)
{
    struct endpoint *endpoint = context;
    int64_t start_ms = timebase_now_ms();
    struct error error;

    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "metrics can only be read\n");
    if (strcmp(url, "/metrics") != 0)
        return reply(connection, MHD_HTTP_NOT_FOUND, "the metrics are at /metrics\n");
    if (!endpoint->page || start_ms >= endpoint->stale_ms) {
        free(endpoint->page);
        endpoint->page = exposition_make(endpoint->path, &error);
        if (!endpoint->page)
            return reply(connection, MHD_HTTP_INTERNAL_SERVER_ERROR, error.message);
        endpoint->stale_ms = start_ms + (timebase_now_ms() - start_ms + 1) * REUSE_FACTOR;
    }
    return reply(connection, MHD_HTTP_OK, endpoint->page);
}

static void announce(int listener)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";

    getsockname(listener, (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    bool needs_brackets = strchr(host, ':');
    say("serving metrics at http://%s%s%s:%s/metrics", needs_brackets ? "[" : "", host, needs_brackets ? "]" : "",
        port);
}

bool endpoint_start(struct endpoint *endpoint, const char *path)
{
    endpoint->path = path;
    endpoint->server = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request, endpoint,
                                        MHD_OPTION_LISTEN_SOCKET, endpoint->listener, MHD_OPTION_CONNECTION_LIMIT,
                                        MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (endpoint->server)
        announce(endpoint->listener);
    return endpoint->server;
}

void endpoint_destroy(struct endpoint *endpoint)
{
    if (!endpoint)
        return;
    if (endpoint->server)
        MHD_stop_daemon(endpoint->server);
    else
        close(endpoint->listener);
    free(endpoint->page);
    free(endpoint);
}
