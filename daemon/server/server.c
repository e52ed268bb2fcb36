#include "daemon/server/server.h"

#include <signal.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/say.h"
#include "config.h"
#include "daemon/server/control.h"
#include "daemon/server/fatal_error.h"
#include "daemon/server/listener.h"
#include "daemon/server/requests.h"
#include "process/proc.h"
#include "process/program.h"
#include "store/cap/size_cap.h"

enum {
    TICK_MS = 50,
    FAST_TICK_MS = 2, /* while a request waits */
    PROGRESS_INTERVAL_MS = 250,
    /* Helpers that end when their parent does are waited for this long, before `run` returns without them. */
    STRAGGLER_TIMEOUT_MS = 400,
};

static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};

enum phase { PHASE_RECORDING, PHASE_STOPPING, PHASE_CLOSING };

struct server {
    struct server_setup *setup;
    uv_loop_t loop;
    uv_async_t wake_up;
    uv_timer_t tick;
    int64_t next_watch_ms;
    bool was_silent;
    uv_poll_t control;
    uv_signal_t signals[ARRAY_LENGTH(stop_signals)];
    uv_thread_t closer;
    _Atomic bool is_closed;
    struct acceptor acceptor;
    struct process_table process_table;
    struct symbolizer *symbolizer;
    struct requests requests;
    struct snapshot_gate snapshot_gate;
    enum phase phase;

    bool front_waits; /* the command has ended, and the process that the user started waits for the recording */
    int64_t command_ended_ms;
    int64_t next_progress_ms;
    uint64_t staying_ticket; /* of the commit after which `run` may return while the daemon stays */

    bool cancelled;
    bool written;
    struct error *error;
};

static void close_handle(uv_handle_t *handle, void *unused UNUSED)
{
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void close_recording(void *context)
{
    struct server *server = context;
    struct error later;

    endpoint_destroy(server->setup->metrics);
    symbolizer_finish(server->symbolizer);
    server->written = writer_finish(server->process_table.services.writer, server->error);
    if (!server->written)
        fatal_error_note(server->error);
    if (server->cancelled)
        local_staging_discard(&server->setup->staging);
    else if (!local_staging_deliver(&server->setup->staging, server->written ? server->error : &later))
        server->written = false;
    server->is_closed = true;
    uv_async_send(&server->wake_up);
}

/* Closing is slow, so it gets a thread. libuv's own pool would abort if no thread could be started, which is likely
 * when memory has run out. */
static void begin_closing(struct server *server)
{
    acceptor_close(&server->acceptor);
    server->phase = PHASE_CLOSING;
    if (uv_thread_create(&server->closer, close_recording, server) == 0)
        return;
    close_recording(server);
    uv_walk(&server->loop, close_handle, NULL);
}

static void stop_recording(struct server *server)
{
    if (server->phase != PHASE_RECORDING)
        return;
    server->phase = PHASE_STOPPING;
    acceptor_admit(&server->acceptor);
    acceptor_close(&server->acceptor);
    process_table_abandon(&server->process_table);
    uv_async_send(&server->wake_up);
}

/* Unlike the end of an attach, this does not wait for snapshots. */
static void stop(struct server *server)
{
    server->snapshot_gate.is_closed = true;
    stop_recording(server);
}

/* Lets `run` return once the file has all of the processes that have ended, with their names. */
static void release_front(struct server *server)
{
    struct writer *writer = server->process_table.services.writer;

    if (!server->staying_ticket && timebase_now_ms() - server->command_ended_ms > STRAGGLER_TIMEOUT_MS &&
        !process_table_is_catching_up(&server->process_table) && !symbolizer_backlog(server->symbolizer)) {
        launches_review(server->process_table.services.launches, true);
        server->staying_ticket = writer_request_commit_for_reader(writer);
    }
    if (server->staying_ticket && writer_has_committed(writer, server->staying_ticket)) {
        control_send(server->setup->control, CONTROL_STAYING, 0, NULL);
        server->front_waits = false;
    }
}

static void on_tick(uv_timer_t *handle);

static void review(struct server *server)
{
    struct process_table *process_table = &server->process_table;

    if (server->front_waits && timebase_now_ms() >= server->next_progress_ms) {
        control_send(server->setup->control, CONTROL_WORKING, (int64_t)symbolizer_backlog(server->symbolizer), NULL);
        server->next_progress_ms = timebase_now_ms() + PROGRESS_INTERVAL_MS;
    }
    if (server->is_closed) {
        uv_thread_join(&server->closer);
        uv_walk(&server->loop, close_handle, NULL);
    }
    if (server->phase == PHASE_CLOSING)
        return;
    if (writer_has_failed(process_table->services.writer))
        stop(server);
    process_table_check_lives(process_table);
    launches_check_lives(process_table->services.launches);
    acceptor_admit(&server->acceptor);
    process_table_review(process_table);
    if (process_table->watched_has_left)
        control_send(server->setup->control, CONTROL_TARGET_LEFT, 0, NULL);
    process_table->watched_has_left = false;
    bool owes_replies = requests_review(&server->requests);
    if (owes_replies)
        uv_timer_start(&server->tick, on_tick, FAST_TICK_MS, TICK_MS);
    bool settled = !process_table->entries.count && !acceptor_is_expecting(&server->acceptor) && !owes_replies &&
                   (process_table->command_ended || server->phase == PHASE_STOPPING);
    bool expecting = launches_review(process_table->services.launches, settled);
    if (settled && (!expecting || server->phase == PHASE_STOPPING))
        begin_closing(server);
    else if (server->front_waits && server->phase == PHASE_RECORDING)
        release_front(server);
}

static void on_wake_up(uv_async_t *handle)
{
    review(handle->loop->data);
}

static void warn_if_silent(struct server *server)
{
    if (!listener_clear_silence(server->setup->socket_path) || server->was_silent)
        return;
    server->was_silent = true;
    writer_warn(server->process_table.services.writer, 0, false,
                "memtrackd was stopped or silent for more than %d s, so programs went on without waiting for it",
                WIRE_SILENCE_MS / MS_PER_SECOND);
}

static void on_tick(uv_timer_t *handle)
{
    struct server *server = handle->loop->data;

    /* Ticks come much faster while a request waits. */
    if (server->phase == PHASE_RECORDING && timebase_now_ms() >= server->next_watch_ms) {
        server->next_watch_ms = timebase_now_ms() + TICK_MS / 2;
        warn_if_silent(server);
        process_table_wake_readers(&server->process_table);
    }
    review(server);
}

static void on_signal(uv_signal_t *handle, int number UNUSED)
{
    stop(handle->loop->data);
}

static void on_control(uv_poll_t *handle, int status UNUSED, int events UNUSED)
{
    struct server *server = handle->loop->data;
    struct control_message message = {0};

    uv_poll_stop(handle);
    /* The channel closes if the user kills the memtrackd that they started, and that ends the recording. */
    if (!control_receive(server->setup->control, &message) || message.kind == CONTROL_CANCEL) {
        server->cancelled = message.kind == CONTROL_CANCEL;
        stop(server);
        return;
    }
    if (message.kind == CONTROL_FINISH)
        stop_recording(server);
    server->process_table.command_ended = message.kind == CONTROL_COMMAND_ENDED;
    server->process_table.command_status = exit_status_from_wait((int)message.number);
    server->command_ended_ms = timebase_now_ms();
    server->front_waits = true;
    review(server);
}

/* Under `serve`, one missed process does not make the recording incomplete, since unrelated programs share it. */
static void on_missed(void *context, int32_t pid, const char *reason)
{
    struct server *server = context;
    bool is_shared = server->setup->role == SERVER_FOR_ALL;

    if (is_shared)
        say("dropped process %d: %s", pid, reason);
    writer_warn(server->process_table.services.writer, 0, !is_shared, "process %d was not traced: %s", pid, reason);
}

/* Under `serve`, a refused peer may be any user, who must not be able to write warnings into the file. */
static void on_refused(void *context, int32_t pid, const char *reason)
{
    struct server *server = context;

    if (server->setup->role == SERVER_FOR_ALL)
        say("dropped process %d: %s", pid, reason);
    else
        on_missed(server, pid, reason);
}

static void on_greeted(void *context, const struct greeting *greeting)
{
    struct server *server = context;
    struct error error;

    if (!process_table_admit(&server->process_table, greeting, &error))
        on_refused(server, greeting->peer.pid, error.message);
}

static void on_requested(void *context, const struct greeting *greeting)
{
    requests_add(&((struct server *)context)->requests, greeting);
}

static void on_readable(void *context)
{
    review(context);
}

static void describe_recording(const struct server_setup *setup, struct writer *writer)
{
    const struct append_state *append_state = &setup->append_state;
    struct batch batch = {0};

    batch_put_text_fact(&batch, "version", PACKAGE_VERSION);
    batch_put_text_fact(&batch, "host", proc_host());
    batch_put_text_fact(&batch, "socket", setup->socket_path);
    if (setup->has_only_streams || !hold_is_supported())
        batch_put_number_fact(&batch, "scans_only_at_exit", 1);
    if (!append_state->started_unix_ms)
        batch_put_number_fact(&batch, "started_unix_ms", clock_ms(CLOCK_REALTIME) - timebase_now_ms());
    batch_put_number_fact(&batch, "finished", 0);
    writer_submit(writer, &batch, 0);
    /* A daemon that was killed has left the sites of its processes out of date. */
    for (uint32_t id = 1; !append_state->finished && id <= append_state->processes; id++)
        writer_submit(writer, &batch, id);
    /* Once the daemon says that it is ready, `memtrack mark` must find its socket in the file. */
    for (uint64_t ticket = writer_request_commit(writer); !writer_has_committed(writer, ticket);)
        uv_sleep(1);
}

/* Returns the recording's absolute path, for commands that run in another folder. While the file is staged elsewhere,
 * its path is a link, which is not resolved because the staged file will be gone in the end. */
static const char *find_lasting_path(const struct server_setup *setup)
{
    AUTO_FREE char *folder = setup->staging.path && setup->path[0] != '/' ? getcwd(NULL, 0) : NULL;
    char *path = setup->staging.path ? NULL : realpath(setup->path, NULL);

    if (folder)
        return text_format("%s/%s", folder, setup->path);
    return path ? path : setup->path;
}

static bool start_services(struct server *server)
{
    struct server_setup *setup = server->setup;
    struct services *services = &server->process_table.services;
    const char *local_path = setup->staging.path ? setup->staging.path : setup->path;

    server->snapshot_gate.takes_automatic = !setup->no_snapshots;
    services->snapshot_gate = &server->snapshot_gate;
    services->stack_table = stack_table_create(&setup->append_state);
    services->planner = planner_create(services->stack_table);
    services->writer = writer_start(setup->store, local_path, setup->max_size, services->stack_table);
    if (!services->writer)
        return false;
    server->symbolizer =
        symbolizer_start(services->stack_table, setup->append_state.strings, writer_submit_names, services->writer);
    server->process_table.heartbeat = heartbeat_start();
    if (!server->symbolizer || !server->process_table.heartbeat)
        return false;
    fatal_error_prepare(local_path, setup->control, services->writer);
    services->launches = launches_create(services->writer, setup->role == SERVER_FOR_ALL);
    server->requests = (struct requests){
        .process_table = &server->process_table, .symbolizer = server->symbolizer, .path = find_lasting_path(setup)};
    describe_recording(setup, services->writer);
    return !setup->metrics || endpoint_start(setup->metrics, local_path);
}

static void start_handles(struct server *server)
{
    static const struct acceptor_events acceptor_events = {on_greeted, on_requested, on_refused, on_missed,
                                                           on_readable};

    server->loop.data = server;
    server->process_table.wake_up = &server->wake_up;
    uv_async_init(&server->loop, &server->wake_up, on_wake_up);
    uv_timer_init(&server->loop, &server->tick);
    uv_timer_start(&server->tick, on_tick, TICK_MS, TICK_MS);
    for (size_t index = 0; index < ARRAY_LENGTH(stop_signals); index++) {
        uv_signal_init(&server->loop, &server->signals[index]);
        uv_signal_start(&server->signals[index], on_signal, stop_signals[index]);
    }
    if (server->setup->control >= 0) {
        uv_poll_init(&server->loop, &server->control, server->setup->control);
        uv_poll_start(&server->control, UV_READABLE, on_control);
    }
    acceptor_open(&server->acceptor, &server->loop, server->setup->listener, server->setup->admits_all_users,
                  &acceptor_events, server);
}

/* Each binary and each process takes a few descriptors. A write past the limit on file sizes must fail, not kill. */
void server_prepare_process(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static void announce(struct server *server)
{
    const struct server_setup *setup = server->setup;
    sigset_t none;

    if (setup->role == SERVER_FOR_RUN)
        launches_expect(server->process_table.services.launches,
                        &(struct launch){.pid = setup->pid, .obstacle = program_obstacle(setup->command_path)},
                        setup->command_path);
    if (setup->role == SERVER_FOR_ALL)
        say("listening at %s, and recording in %s", setup->socket_path, setup->path);
    else
        control_send(setup->control, CONTROL_READY, 0, NULL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

bool server_run(struct server_setup *setup, struct error *error)
{
    /* The process ends with the recording, and freeing millions of stacks would only delay that. */
    static struct server server;
    const struct append_state *append_state = &setup->append_state;

    setup->max_size = setup->max_size ? setup->max_size : SIZE_CAP_DEFAULT_BYTES;
    if (!store_writer_limit(setup->store, setup->max_size, error)) {
        store_writer_close(setup->store);
        return false;
    }
    server = (struct server){.setup = setup, .error = error};
    server.process_table = (struct process_table){
        .last_process_id = append_state->processes,
        .quota = setup->quota,
        .acts_as_peers = setup->role == SERVER_FOR_ALL,
        .watched_pid = setup->role == SERVER_FOR_ATTACH ? setup->pid : 0,
        .command_pid = setup->role == SERVER_FOR_RUN ? setup->pid : 0,
    };
    timebase_start(append_state->started_unix_ms
                       ? MAX(clock_ms(CLOCK_REALTIME) - append_state->started_unix_ms, append_state->duration_ms + 1)
                       : 0);
    if (uv_loop_init(&server.loop) != 0 || !start_services(&server))
        return error_set(error, "cannot start the daemon's threads; raise the limits on processes and open files");
    start_handles(&server);
    announce(&server);
    uv_run(&server.loop, UV_RUN_DEFAULT);
    if (server.cancelled)
        store_writer_remove_file(setup->path);
    return server.written;
}
