#include "inject/injector.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "config.h"
#include "inject/access.h"
#include "inject/jumps.h"
#include "inject/preflight.h"
#include "inject/remote_library.h"
#include "inject/thread_search.h"
#include "inject/watchdog.h"
#include "process/proc.h"
#include "process/request.h"
#include "process/watch.h"
#include "wire/injection.h"

enum { TIMEOUT_MS = 2000, PAUSE_US = 5000, MAX_ATTEMPTS = 3 };

_Static_assert(sizeof(struct wire_injection) <= SCRATCH_SIZE, "the injection fits the scratch memory");

struct job {
    const struct injector_settings *settings;
    bool (*carry_out)(struct job *job);
    struct target target;
    struct borrowed_thread thread;
    uint64_t entry; /* the address of WIRE_ENTRY_NAME in the target; 0 while the tracer is not loaded */
    struct wire_injection injection;
    int daemon;     /* the connection that was given the control socket, or -1 */
    bool try_again; /* the process changed between the reading of its modules and the patching */
    bool has_ended; /* the worker was not killed */
    enum injector_result result;
    struct error error;
};

static bool explain_outcome(struct job *job, enum wire_outcome outcome)
{
    struct error *error = &job->error;
    const char *reason = strerror(job->injection.error_number);

    if (outcome == WIRE_NO_DAEMON && (job->injection.error_number == EMFILE || job->injection.error_number == ENOMEM))
        outcome = WIRE_NO_RESOURCES;
    if (outcome == WIRE_ALREADY_RECORDING || outcome == WIRE_NOT_RECORDING)
        job->result = INJECTOR_NEEDLESS;
    switch (outcome) {
    case WIRE_DONE:
        return true;
    case WIRE_ALREADY_RECORDING:
        return error_set(error, "it is already being recorded; end that with 'memtrack detach %d'", job->target.pid);
    case WIRE_NOT_RECORDING:
        return error_set(error, "it is not being recorded; check the pid");
    case WIRE_NO_RESOURCES:
        return error_set(error, "the tracer cannot start in it: %s; raise its limits", reason);
    case WIRE_NO_DAEMON:
        return error_set(error, "it cannot reach memtrackd: %s; give a --socket that it can reach", reason);
    case WIRE_CODE_NOT_RESTORED:
        return error_set(error, "the recording has ended, but some jumps remain in its code, where they do no harm");
    default:
        return error_set(error, "it holds the tracer of another version of memtrack; use that version, or restart it");
    }
}

static bool call_tracer(struct job *job, enum wire_operation operation)
{
    struct borrowed_thread *thread = &job->thread;
    struct wire_injection *injection = &job->injection;
    size_t count = injection->patch_count;

    injection->operation = operation;
    thread->failed |= !target_write(&job->target, thread->scratch, injection, sizeof *injection);
    int outcome = (int)borrowed_thread_call_closing(thread, job->entry, (call_arguments){thread->scratch});
    if (thread->failed || !target_read(&job->target, thread->scratch, injection, sizeof *injection))
        return error_set(&job->error, process_has_ended(job->target.pid)
                                          ? "it ended at that very moment"
                                          : "a call into it did not return, and was given up; try again");
    injection->patch_count = count; /* a count from the target is not trusted */
    return explain_outcome(job, outcome);
}

static void fill_injection(struct job *job)
{
    const struct injector_settings *settings = job->settings;
    struct wire_injection *injection = &job->injection;
    struct patch_list patches = {0};
    size_t size = 0;
    AUTO_FREE char *command = proc_read(job->target.live_tid, "cmdline", &size);

    *injection = (struct wire_injection){
        .version = WIRE_VERSION,
        .transport = settings->transport,
        .follows_children = settings->follows_children,
        .self_check = settings->self_check,
        .sample_bytes = settings->sample_bytes,
        .checks = settings->checks,
        .scans_at_exit = settings->scans_at_exit,
        .python = settings->python,
        .rank = proc_rank(job->target.live_tid),
        .command_size = MIN(size, sizeof injection->command),
    };
    if (command)
        memcpy(injection->command, command, injection->command_size);
    snprintf(injection->socket_path, sizeof injection->socket_path, "%s", settings->socket_path);
    snprintf(injection->hooks, sizeof injection->hooks, "%s", settings->hooks ? settings->hooks : "");
    target_list_patches(&job->target, settings->checks, &patches);
    VECTOR_EACH (patch, &patches)
        if (injection->patch_count < WIRE_MAX_PATCHES)
            injection->patches[injection->patch_count++] = *patch;
    VECTOR_FREE(&patches);
}

/* Before Linux 5.6 a descriptor cannot be taken from another process, and the tracer uses the socket's path. */
static bool hand_over_control_socket(struct job *job)
{
    AUTO_CLOSE int control_socket = process_copy_descriptor(job->target.pid, job->injection.control_socket);

    job->injection.uses_control_socket = control_socket >= 0;
    if (control_socket >= 0)
        job->daemon =
            request_send(job->settings->socket_path, WIRE_REQUEST_CONTROL_SOCKET, NULL, control_socket, &job->error);
    return control_socket < 0 || job->daemon >= 0;
}

/* The tracer learns of new modules from the loader's calls to malloc, so nothing works unless malloc is patched. */
static bool check_patches(struct job *job)
{
    for (size_t index = 0; index < job->injection.patch_count; index++) {
        const struct wire_patch *patch = &job->injection.patches[index];

        job->try_again = patch->refusal == WIRE_REFUSAL_CHANGED;
        if (strcmp(patch->name, "malloc") == 0 && patch->heap_kind == WIRE_KIND_MALLOC && patch->refusal)
            return error_set(&job->error,
                             "its malloc cannot be patched, because %s; start it with 'memtrackd run' instead",
                             patch_refusal_text(patch->refusal));
    }
    job->try_again = false;
    return true;
}

static bool start_tracer(struct job *job)
{
    struct wire_injection *injection = &job->injection;
    const char *libunwind = getenv(WIRE_ENV_LIBUNWIND);
    const uint32_t abandon[] = {WIRE_VERSION, WIRE_ABANDON};

    if (!job->entry)
        job->entry = remote_library_load_tracer(&job->thread, job->settings->tracer_path, &job->error);
    if (!job->entry)
        return false;
    borrowed_thread_set_undo(&job->thread, job->entry, abandon, sizeof abandon);
    injection->libunwind = remote_library_open(&job->thread, libunwind ? libunwind : LIBUNWIND_FILE);
    return call_tracer(job, WIRE_PREPARE) && hand_over_control_socket(job) && check_patches(job) &&
           jumps_write(&job->thread, injection->patches, injection->patch_count, &job->error) &&
           call_tracer(job, WIRE_START);
}

/* This keeps trying for a while, since a process that has only just started has yet to load libc. */
static bool read_target(struct job *job)
{
    uint64_t deadline_ns = deadline_in_ms(TIMEOUT_MS);

    while (preflight_check(job->target.pid, &job->error)) {
        if (target_read_modules(&job->target, &job->error)) {
            job->entry = target_find_export(&job->target, MODULE_TRACER, WIRE_ENTRY_NAME);
            return true;
        }
        if (deadline_has_passed(deadline_ns))
            break;
        usleep(PAUSE_US);
    }
    return false;
}

static bool borrow(struct job *job, bool trusts_seccomp)
{
    if (thread_search_borrow(&job->thread, &job->target, trusts_seccomp, &job->error))
        return true;
    tracee_await_stragglers();
    job->try_again = target_is_stale(&job->target);
    if (job->try_again)
        error_set(&job->error, "it keeps running other programs; try again");
    return false;
}

static void give_back(struct job *job)
{
    borrowed_thread_end(&job->thread);
    tracee_await_stragglers();
}

static bool attach(struct job *job)
{
    struct wire_reply reply;

    if (!read_target(job))
        return false;
    fill_injection(job);
    if (!borrow(job, job->settings->trusts_seccomp))
        return false;
    bool started = start_tracer(job);
    give_back(job);
    if (started && job->daemon >= 0)
        return request_await(job->daemon, &reply, &job->error);
    cleanup_close(&job->daemon);
    job->daemon = -1;
    return started;
}

static bool detach(struct job *job)
{
    uint32_t sandbox = WIRE_SANDBOX_NONE;

    if (!read_target(job))
        return false;
    uint64_t address = target_find_export(&job->target, MODULE_TRACER, WIRE_SANDBOX_NAME);
    if (address)
        target_read(&job->target, address, &sandbox, sizeof sandbox);
    if (!job->entry || sandbox == WIRE_SANDBOX_NOT_RECORDING)
        return explain_outcome(job, WIRE_NOT_RECORDING);
    if (sandbox == WIRE_SANDBOX_RECORDING)
        return error_set(&job->error, "its seccomp filter might kill it for that; end its memtrackd instead");
    job->injection = (struct wire_injection){.version = WIRE_VERSION};
    snprintf(job->injection.socket_path, sizeof job->injection.socket_path, "%s", job->settings->socket_path);
    if (!borrow(job, true))
        return false;
    bool stopped = call_tracer(job, WIRE_STOP);
    give_back(job);
    return stopped;
}

static void work(struct job *job)
{
    AUTO_CLOSE int lock = access_lock(job->target.pid, TIMEOUT_MS);

    for (int attempt = 0; attempt == 0 || (job->try_again && attempt < MAX_ATTEMPTS); attempt++) {
        job->try_again = false;
        if (job->carry_out(job))
            job->result = INJECTOR_DONE;
    }
    target_deinit(&job->target);
}

/* The work is done by a process that the watchdog can kill. It is in a session of its own and blocks all signals, so
 * that Ctrl-C does not leave it half done. When it ends, the kernel also lets go of any thread that never stopped. */
static enum injector_result run_in_worker(int32_t pid, const struct injector_settings *settings,
                                          bool (*carry_out)(struct job *job), struct error *error)
{
    struct job *job = mmap(NULL, sizeof *job, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sigset_t all;
    sigset_t before;

    if (job == MAP_FAILED) {
        error_set(error, "out of memory");
        return INJECTOR_FAILED;
    }
    job->settings = settings;
    job->carry_out = carry_out;
    job->target = (struct target){.pid = pid, .rules = settings->rules, .memory = -1};
    job->daemon = -1;
    job->result = INJECTOR_FAILED;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t worker = fork();
    if (worker == 0) {
        setsid();
        signal(SIGCHLD, SIG_DFL);
        if (watchdog_create(&job->error))
            work(job);
        job->has_ended = true;
        _exit(0);
    }
    if (worker > 0)
        waitpid(worker, NULL, 0);
    if (worker < 0)
        error_set(&job->error, "memtrack cannot start a process: %s; raise its limits", strerror(errno));
    else if (!job->has_ended)
        error_set(&job->error, "the injector was killed, or stood still for too long; try again");
    sigprocmask(SIG_SETMASK, &before, NULL);
    enum injector_result result = job->result;
    *error = job->error;
    munmap(job, sizeof *job);
    return result;
}

enum injector_result injector_attach(int32_t pid, const struct injector_settings *settings, struct error *error)
{
    return run_in_worker(pid, settings, attach, error);
}

enum injector_result injector_detach(int32_t pid, const struct injector_settings *settings, struct error *error)
{
    return run_in_worker(pid, settings, detach, error);
}
