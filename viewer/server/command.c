#include <limits.h>
#include <signal.h>

#include "base/units.h"
#include "viewer/server/server.h"
#include "viewer/viewer.h"

static bool parse_port(const char *text, uint16_t *port, struct error *error)
{
    uint64_t number = 0;

    if (text && !count_parse(text, UINT16_MAX, &number, error))
        return error_set(error, "--port: '%s' is not a port; use a number up to %u", text, UINT16_MAX);
    *port = (uint16_t)number;
    return true;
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

static enum exit_status run(struct options *options, struct error *error)
{
    CLEANUP(report_deinit) struct report report = {.options = options};
    CLEANUP(session_deinit) struct session session = {.report = &report};
    CLEANUP(server_stop) struct server server = {.session = &session};
    sigset_t endings;

    session_reuse_freed_memory();
    if (!parse_port(options->port, &server.port, error) || !report_analyse(&report, error))
        return STATUS_FAILED;
    session_prepare(&session);
    session_disconnect(&session);
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    if (!server_start(&server, error))
        return STATUS_FAILED;
    announce(&server);
    sigwait(&endings, &(int){0});
    /* Stopping the server waits for the reply in progress. With the signals unblocked, a second Ctrl-C does not. */
    pthread_sigmask(SIG_UNBLOCK, &endings, NULL);
    return STATUS_DONE;
}

const struct command view_command = {
    .name = "view",
    .operands = "[FILE]",
    .max_operands = 1,
    .option_sets = OPTIONS_FILTER | OPTIONS_VIEW,
    .purpose = "explore a recording in a browser, even while it is being written",
    .description = "Serves a page with the findings, memory over time, flame graphs and sites, and\n"
                   "prints its address. It listens on 127.0.0.1 only, and the address holds a\n"
                   "secret token. --from and --to set the window that the page opens on.\n",
    .examples = "  memtrack view run.db\n"
                "  memtrack view run.db --port 8080 --under 'libdnnl*'\n",
    .run = run,
};
