/* `memtrack view` and its read-only web server. It listens on 127.0.0.1, which other users of the machine and any site
 * open in the browser can reach, so a request needs the token, and a Host header that names this machine. */
#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/random.h>

#include "base/http.h"
#include "base/units.h"
#include "viewer/server/replies.h"
#include "viewer/viewer.h"

enum { IDLE_SECONDS = 300, TOKEN_BYTES = 16 };

/* Start with the first two fields, and zeros. */
struct server {
    struct session *session; /* the server's own thread uses it until server_stop */
    uint16_t port;           /* 0 for any, until it has started */
    char token[2 * TOKEN_BYTES + 1];
    struct MHD_Daemon *daemon;
};

static const char *const local_names[] = {"127.0.0.1", "localhost", "[::1]"};

/* The rest of the Content-Security-Policy is inside the page, so that it also applies to a saved page. */
static const char *const headers[][2] = {
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy", "frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    {"X-Content-Type-Options", "nosniff"},
};

static http_result respond(struct MHD_Connection *connection, unsigned status, const char *type, const char *body)
{
    struct MHD_Response *response = MHD_create_response_from_buffer(strlen(body), (char *)body, MHD_RESPMEM_MUST_COPY);

    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    for (size_t index = 0; index < ARRAY_LENGTH(headers); index++)
        MHD_add_response_header(response, headers[index][0], headers[index][1]);
    http_result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static http_result refuse(struct MHD_Connection *connection, unsigned status, const char *reason)
{
    return respond(connection, status, "text/plain; charset=utf-8", reason);
}

/* Whether a Host header names this machine. Any port will do, since ssh may forward another. */
static bool is_local(const char *host)
{
    for (size_t index = 0; host && index < ARRAY_LENGTH(local_names); index++) {
        size_t length = strlen(local_names[index]);

        if (strncasecmp(host, local_names[index], length) != 0)
            continue;
        const char *port = host + length;
        return !*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]);
    }
    return false;
}

/* Compares in constant time, so that the time of a refusal says nothing about the token. */
static bool is_token(const struct server *server, const char *text)
{
    int difference = 0;

    if (!text || strlen(text) != sizeof server->token - 1)
        return false;
    for (size_t index = 0; index < sizeof server->token; index++)
        difference |= text[index] ^ server->token[index];
    return !difference;
}

/* Keeps a copy of the value in `values`, which is indexed by enum parameter. Unknown names are ignored. */
static http_result add_parameter(void *values, enum MHD_ValueKind kind UNUSED, const char *name, const char *value)
{
    char **copies = values;

    for (enum parameter parameter = 0; parameter < PARAMS; parameter++) {
        if (strcmp(name, parameter_names[parameter]) == 0) {
            free(copies[parameter]);
            copies[parameter] = text_valid_utf8(value ? value : "");
        }
    }
    return MHD_YES;
}

static http_result send_data(struct session *session, struct MHD_Connection *connection)
{
    char *values[PARAMS] = {0};
    struct request request;
    struct error error;

    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_parameter, values);
    memcpy(request.values, values, sizeof values);
    bool is_readable = session_connect(session, &error);
    AUTO_FREE char *text = is_readable ? reply_make(session, &request) : reply_make_error(&error);
    session_disconnect(session);
    for (enum parameter parameter = 0; parameter < PARAMS; parameter++)
        free(values[parameter]);
    return respond(connection, is_readable ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE, "application/json", text);
}

static http_result handle(void *context, struct MHD_Connection *connection, const char *path, const char *method,
                          const char *version UNUSED, const char *upload UNUSED, size_t *upload_size, void **state)
{
    struct server *server = context;

    if (!is_local(MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST)))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "memtrack view answers only to 127.0.0.1 and localhost. From another machine, use ssh -L.\n");
    if (!is_token(server, MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "token")))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "The token is missing or out of date. Open the whole address that memtrack view printed.\n");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "memtrack view only reads.\n");
    /* libmicrohttpd calls this once for the headers and again after any body. A reply at the first call would make it
     * close the connection. */
    if (!*state || *upload_size) {
        *state = server;
        *upload_size = 0;
        return MHD_YES;
    }
    if (strcmp(path, "/") == 0)
        return respond(connection, MHD_HTTP_OK, "text/html; charset=utf-8", page_html());
    if (strcmp(path, "/data") == 0)
        return send_data(server->session, connection);
    return refuse(connection, MHD_HTTP_NOT_FOUND, "There is no such page.\n");
}

static bool make_token(struct server *server, struct error *error)
{
    uint8_t bytes[TOKEN_BYTES];

    if (getentropy(bytes, sizeof bytes) != 0)
        return error_set(error, "cannot make a random token: %s; use 'memtrack export --format html'", strerror(errno));
    for (size_t index = 0; index < sizeof bytes; index++)
        snprintf(server->token + 2 * index, sizeof "ff", "%02x", bytes[index]);
    return true;
}

static bool listen_on_loopback(struct server *server, int descriptor)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(server->port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;

    if (descriptor < 0 || setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){true}, sizeof(int)) != 0 ||
        bind(descriptor, (struct sockaddr *)&address, size) != 0 || listen(descriptor, SOMAXCONN) != 0 ||
        getsockname(descriptor, (struct sockaddr *)&address, &size) != 0)
        return false;
    server->port = ntohs(address.sin_port);
    return true;
}

static bool server_start(struct server *server, struct error *error)
{
    if (!make_token(server, error))
        return false;
    int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (!listen_on_loopback(server, descriptor)) {
        error_set(error, "cannot listen on 127.0.0.1:%u: %s; choose another --port, or leave it out", server->port,
                  strerror(errno));
        cleanup_close(&descriptor);
        return false;
    }
    /* libmicrohttpd now owns the descriptor. */
    server->daemon = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, handle, server,
                                      MHD_OPTION_LISTEN_SOCKET, descriptor, MHD_OPTION_CONNECTION_TIMEOUT,
                                      (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    return server->daemon ||
           error_set(error, "cannot start the web server; check the limits on threads and open files");
}

static void server_stop(struct server *server)
{
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
}

static void announce(const struct server *server)
{
    char host[HOST_NAME_MAX + 1] = "HOST";

    printf("http://127.0.0.1:%u/?token=%s\n", server->port, server->token);
    fflush(stdout);
    terminal_print_line(stderr, "memtrack: open that address to see %s; Ctrl-C ends this", server->session->path);
    if (getenv("SSH_CONNECTION") && gethostname(host, sizeof host - 1) == 0)
        terminal_print_line(stderr, "memtrack: on your own machine, first run: ssh -N -L %u:127.0.0.1:%u %s",
                            server->port, server->port, host);
}

static bool run(struct report *report, struct error *error)
{
    CLEANUP(session_deinit) struct session session = {.report = report};
    CLEANUP(server_stop) struct server server = {.session = &session};
    const char *port_text = report->options->port;
    uint64_t port = 0;
    sigset_t endings;

    session_reuse_freed_memory();
    if (port_text && !count_parse(port_text, UINT16_MAX, &port, error))
        return error_set(error, "--port: '%s' is not a port; use a number up to %u", port_text, UINT16_MAX);
    server.port = (uint16_t)port;
    if (!report_analyse(report, error))
        return false;
    session_prepare(&session);
    session_disconnect(&session);
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    if (!server_start(&server, error))
        return false;
    announce(&server);
    sigwait(&endings, &(int){0});
    /* Stopping the server waits for the reply in progress. With the signals unblocked, a second Ctrl-C does not. */
    pthread_sigmask(SIG_UNBLOCK, &endings, NULL);
    return true;
}

const struct command view_command = {
    .name = "view",
    .operands = "[FILE]",
    .max_operands = 1,
    .option_sets = OPTIONS_FILTER | OPTIONS_VIEW,
    .reads_snapshots = true,
    .purpose = "explore a recording in a browser, even while it is being written",
    .description = "Serves a page with the findings, memory over time, holders, flame graphs and\n"
                   "sites, and prints its address. It listens on 127.0.0.1 only, and the address\n"
                   "holds a secret token. --from and --to set the window that the page opens on.\n",
    .examples = "  memtrack view run.db\n"
                "  memtrack view run.db --port 8080 --under 'libdnnl*'\n",
    .run = run,
};
