/* `memtrackd serve`: the daemon itself, in the foreground. */
#include "daemon/cli/handlers.h"

#include <signal.h>

#include "base/say.h"
#include "daemon/server/public_socket.h"
#include "daemon/server/server.h"
#include "process/output_path.h"

static struct store_writer *open_file(struct server_setup *setup, bool force, struct error *error)
{
    if (force || access(setup->path, F_OK) != 0)
        return local_staging_create_writer(&setup->staging, setup->path, force, error);
    return local_staging_check_reopening(setup->path, error)
               ? store_writer_reopen(setup->path, &setup->append_state, error)
               : NULL;
}

int serve_programs(const struct options *options)
{
    static struct server_setup setup;
    struct public_socket socket;
    struct error error;
    sigset_t all;

    /* Signals wait until the event loop can handle them and stop in good order. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    server_prepare_process();
    if (!public_socket_create(&socket, options->socket, options->allows_users, &error)) {
        say("%s", error.message);
        return EXIT_OWN_FAILURE;
    }
    setup = (struct server_setup){
        .role = SERVER_FOR_ALL,
        .path = output_path_make(options->output, "serve", getpid()),
        .max_size = options->max_size,
        .quota = quota_make(options->quota ? options->quota : QUOTA_DEFAULT_BYTES),
        .socket_path = socket.path,
        .listener = socket.descriptor,
        .admits_all_users = options->allows_users,
        .no_snapshots = options->no_snapshots,
        .control = -1,
    };
    setup.metrics = options->metrics ? endpoint_create(options->metrics, &error) : NULL;
    if (setup.metrics || !options->metrics)
        setup.store = open_file(&setup, options->force, &error);
    bool served = setup.store && server_run(&setup, &error);
    public_socket_remove(&socket);
    if (!served)
        say("%s", error.message);
    else if (!options->quiet)
        say("stopped; %s is finished", setup.path);
    return served ? 0 : EXIT_OWN_FAILURE;
}
