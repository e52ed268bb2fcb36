#include "daemon/server.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "config.h"
#include "daemon/control.h"
#include "daemon/namer.h"
#include "daemon/roster.h"
#include "process/program.h"

enum {
    TICK_MS = 50,
    PROGRESS_INTERVAL_MS = 250,
    /* Helpers that end when their parent does are waited for this long, before `run` returns without them. */
    STRAGGLER_PATIENCE_MS = 400,
    HOST_NAME_SIZE = 256,
};

static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};

enum phase { PHASE_RECORDING, PHASE_STOPPING, PHASE_CLOSING };

struct server {
    const struct server_setup *setup;
    uv_loop_t loop;
    uv_async_t wake_up;
    uv_timer_t tick;
    uv_poll_t control;
    uv_signal_t signals[ARRAY_LENGTH(stop_signals)];
    uv_work_t closing;
    struct door door;
    struct roster roster;
    struct namer *namer;
    enum phase phase;

    bool front_waits; /* for word on the recording, now that the command has ended */
    int64_t command_ended_ms;
    int64_t next_progress_ms;
    uint64_t staying_ticket;

    bool cancelled;
    bool written;
    struct error *error;
};

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void close_recording(uv_work_t *work)
{
    struct server *server = work->data;

    namer_finish(server->namer);
    server->written = scribe_finish(server->roster.services.scribe, server->error);
}

static void after_closing(uv_work_t *work, int status)
{
    (void)status;
    uv_walk(work->loop, close_handle, NULL);
}

static void stop(struct server *server)
{
    if (server->phase != PHASE_RECORDING)
        return;
    server->phase = PHASE_STOPPING;
    door_admit(&server->door);
    door_close(&server->door);
    roster_abandon(&server->roster);
    uv_async_send(&server->wake_up);
}

/* Lets `run` return once the file has all of the processes that have ended, with their names. */
static void release_front(struct server *server)
{
    struct scribe *scribe = server->roster.services.scribe;

    if (!server->staying_ticket && timebase_now_ms() - server->command_ended_ms > STRAGGLER_PATIENCE_MS &&
        !roster_is_catching_up(&server->roster) && !namer_backlog(server->namer)) {
        launches_review(server->roster.services.launches, true);
        server->staying_ticket = scribe_request_commit(scribe);
    }
    if (server->staying_ticket && scribe_has_committed(scribe, server->staying_ticket)) {
        control_send(server->setup->control, CONTROL_STAYING, 0, NULL);
        server->front_waits = false;
    }
}

static void review(struct server *server)
{
    struct roster *roster = &server->roster;

    if (server->front_waits && timebase_now_ms() >= server->next_progress_ms) {
        control_send(server->setup->control, CONTROL_WORKING, (int64_t)namer_backlog(server->namer), NULL);
        server->next_progress_ms = timebase_now_ms() + PROGRESS_INTERVAL_MS;
    }
    if (server->phase == PHASE_CLOSING)
        return;
    if (scribe_has_failed(roster->services.scribe))
        stop(server);
    roster_check_lives(roster);
    launches_check_lives(roster->services.launches);
    door_admit(&server->door);
    roster_review(roster);
    bool settled = !roster->members.count && !door_is_expecting(&server->door) &&
                   (roster->command_ended || server->phase == PHASE_STOPPING);
    bool expecting = launches_review(roster->services.launches, settled);
    if (settled && (!expecting || server->phase == PHASE_STOPPING)) {
        door_close(&server->door);
        server->phase = PHASE_CLOSING;
        uv_queue_work(&server->loop, &server->closing, close_recording, after_closing);
    } else if (server->front_waits && server->phase == PHASE_RECORDING) {
        release_front(server);
    }
}

static void on_wake_up(uv_async_t *handle)
{
    review(handle->loop->data);
}

static void on_tick(uv_timer_t *handle)
{
    review(handle->loop->data);
}

static void on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    stop(handle->loop->data);
}

static void on_control(uv_poll_t *handle, int status, int events)
{
    struct server *server = handle->loop->data;
    struct control_message message = {0};

    (void)status;
    (void)events;
    uv_poll_stop(handle);
    /* Killing the memtrackd that one can see ends the recording. */
    if (!control_receive(server->setup->control, &message) || message.kind == CONTROL_CANCEL) {
        server->cancelled = message.kind == CONTROL_CANCEL;
        stop(server);
        return;
    }
    server->roster.command_ended = true;
    server->roster.command_status = exit_status_from_wait((int)message.number);
    server->command_ended_ms = timebase_now_ms();
    server->front_waits = true;
    review(server);
}

static void on_refused(void *context, int32_t pid, const char *reason)
{
    struct server *server = context;

    scribe_warn(server->roster.services.scribe, 0, true, "process %d was not traced: %s", pid, reason);
}

static void on_greeted(void *context, const struct greeting *greeting)
{
    struct server *server = context;
    struct error error;

    if (!roster_admit(&server->roster, greeting, &error))
        on_refused(server, greeting->peer.pid, error.message);
}

static void on_knocked(void *context)
{
    review(context);
}

static void describe_recording(struct scribe *scribe)
{
    struct batch batch = {0};
    char host[HOST_NAME_SIZE] = "";
    struct timeval now;

    gethostname(host, sizeof host - 1);
    gettimeofday(&now, NULL);
    batch_put_text_fact(&batch, "version", PACKAGE_VERSION);
    batch_put_text_fact(&batch, "host", host);
    batch_put_number_fact(&batch, "started_unix_ms", now.tv_sec * 1000 + now.tv_usec / 1000 - timebase_now_ms());
    batch_put_number_fact(&batch, "finished", 0);
    scribe_submit(scribe, &batch, 0);
}

static bool start_services(struct server *server)
{
    struct services *services = &server->roster.services;

    services->catalog = catalog_create();
    if (!(services->scribe = scribe_start(server->setup->writer, server->setup->path, services->catalog)) ||
        !(server->namer = namer_start(services->catalog, services->scribe)))
        return false;
    services->launches = launches_create(services->scribe);
    describe_recording(services->scribe);
    return true;
}

static void start_handles(struct server *server)
{
    static const struct door_events door_events = {on_greeted, on_refused, on_knocked};

    server->loop.data = server;
    server->closing.data = server;
    server->roster.wake_up = &server->wake_up;
    uv_async_init(&server->loop, &server->wake_up, on_wake_up);
    uv_timer_init(&server->loop, &server->tick);
    uv_timer_start(&server->tick, on_tick, TICK_MS, TICK_MS);
    for (size_t index = 0; index < ARRAY_LENGTH(stop_signals); index++) {
        uv_signal_init(&server->loop, &server->signals[index]);
        uv_signal_start(&server->signals[index], on_signal, stop_signals[index]);
    }
    uv_poll_init(&server->loop, &server->control, server->setup->control);
    uv_poll_start(&server->control, UV_READABLE, on_control);
    door_open(&server->door, &server->loop, server->setup->listener, &door_events, server);
}

/* Each binary and each process takes a few descriptors. A file that may not grow is an error, not a signal. */
static void prepare_process(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

bool server_run(const struct server_setup *setup, struct error *error)
{
    /* The process ends with the recording, and freeing millions of stacks would only delay that. */
    static struct server server;

    server = (struct server){.setup = setup, .roster.command_pid = setup->command_pid, .error = error};
    prepare_process();
    timebase_start();
    if (uv_loop_init(&server.loop) != 0 || !start_services(&server))
        return error_set(error, "cannot start the daemon's threads; raise the limits on processes and open files");
    start_handles(&server);
    launches_expect(server.roster.services.launches,
                    &(struct launch){.pid = setup->command_pid, .obstacle = program_obstacle(setup->command_path)},
                    setup->command_path);
    control_send(setup->control, CONTROL_READY, 0, NULL);
    uv_run(&server.loop, UV_RUN_DEFAULT);
    if (server.cancelled)
        writer_remove_file(setup->path);
    return server.written;
}
