/* `memtrack attach` and `memtrack detach`. */
#include "daemon/cli/handlers.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/say.h"
#include "base/text.h"
#include "base/units.h"
#include "daemon/cli/exit_summary.h"
#include "daemon/cli/private_daemon.h"
#include "inject/access.h"
#include "inject/injector.h"
#include "inject/preflight.h"
#include "process/installation.h"
#include "process/proc.h"
#include "process/request.h"
#include "process/timebase.h"
#include "process/watch.h"

enum { LOOK_INTERVAL_MS = 100, PAUSE_TIMEOUT_MS = 2000 };

struct attachment {
    const struct options *options;
    struct hook_rules rules;
    struct injector_settings settings;
    struct private_daemon daemon;
    struct wire_reply welcome; /* from the daemon at --socket */
    struct pid_list attached;
    size_t other_programs; /* how many descendants were left alone because they run another program */
    int signals;
};

/* Leaves out this process and its children, which are among the descendants in `memtrack attach $$ --children`. */
static void list_descendants(int32_t pid, struct pid_list *found)
{
    CLEANUP(pid_list_deinit) struct pid_list descendants = {0};

    proc_list_descendants(pid, &descendants);
    VECTOR_EACH (descendant, &descendants)
        if (*descendant != getpid() && proc_status_number(*descendant, "PPid") != getpid() &&
            !process_has_ended(*descendant))
            *VECTOR_ADD(found) = *descendant;
}

/* From here on, a signal ends the attach in good order. */
static int catch_signals(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGQUIT);
    /* Under nohup, a hang-up is no reason to stop. */
    if (signal(SIGHUP, SIG_IGN) == SIG_IGN)
        sigdelset(&signals, SIGHUP);
    else
        signal(SIGHUP, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

static bool find_daemon(struct attachment *attachment, struct error *error)
{
    const struct options *options = attachment->options;
    struct private_daemon *daemon = &attachment->daemon;

    if (options->socket) {
        attachment->settings.socket_path = options->socket;
        return request_make(options->socket, WIRE_REQUEST_GREETING, NULL, &attachment->welcome, error);
    }
    AUTO_FREE char *name = proc_thread_name(options->pid, options->pid);
    if (!private_socket_create(&daemon->socket, error))
        return false;
    attachment->settings.socket_path = daemon->socket.path;
    return private_daemon_start(daemon, options, (struct server_setup){.role = SERVER_FOR_ATTACH, .pid = options->pid},
                                name ? name : "unknown", error);
}

/* Our own shell is a descendant when we are run from a terminal that the target started, or from its subshell. */
static bool is_our_ancestor(int32_t pid)
{
    for (long ancestor = getppid(); ancestor > 0; ancestor = proc_status_number((int32_t)ancestor, "PPid"))
        if (ancestor == pid)
            return true;
    return false;
}

static bool stat_program(int32_t pid, struct stat *status)
{
    AUTO_FREE char *path = text_format("/proc/%d/exe", pid);

    return stat(path, status) == 0;
}

/* Servers give their workers other titles, so the programs' files are compared. The kernel hides the file of a worker
 * that has changed its user, and then the names are compared. */
static bool run_the_same_program(int32_t first, int32_t second)
{
    struct stat first_file;
    struct stat second_file;

    if (stat_program(first, &first_file) && stat_program(second, &second_file))
        return first_file.st_dev == second_file.st_dev && first_file.st_ino == second_file.st_ino;
    AUTO_FREE char *first_name = proc_thread_name(first, first);
    AUTO_FREE char *second_name = proc_thread_name(second, second);
    return first_name && text_is_same(first_name, second_name);
}

static bool is_interrupted(const struct attachment *attachment)
{
    return poll(&(struct pollfd){.fd = attachment->signals, .events = POLLIN}, 1, 0) > 0;
}

/* Notes a descendant that is left out. Otherwise the recording's reports would seem to speak for all the workers. */
static void note_in_recording(const struct attachment *attachment, const char *failure)
{
    struct wire_reply reply;
    struct error ignored;

    request_make(attachment->settings.socket_path, WIRE_REQUEST_LEFT_OUT, failure, &reply, &ignored);
}

/* A descendant that cannot be attached to is no reason to give up the others. */
static void attach_to_descendants(struct attachment *attachment)
{
    const struct options *options = attachment->options;
    CLEANUP(pid_list_deinit) struct pid_list found = {0};
    AUTO_FREE char *first_failure = NULL;
    size_t failures = 0;
    struct error error;

    list_descendants(options->pid, &found);
    VECTOR_EACH (pid, &found) {
        if (is_interrupted(attachment))
            break;
        if (is_our_ancestor(*pid))
            continue;
        if (!options->children && !run_the_same_program(options->pid, *pid)) {
            attachment->other_programs++;
            continue;
        }
        enum injector_result result = injector_attach(*pid, &attachment->settings, &error);
        if (result == INJECTOR_DONE)
            *VECTOR_ADD(&attachment->attached) = *pid;
        if (result != INJECTOR_FAILED || process_has_ended(*pid))
            continue;
        AUTO_FREE char *failure = text_format("pid %d: %s", *pid, error.message);
        note_in_recording(attachment, failure);
        if (!first_failure)
            first_failure = text_copy(failure);
        failures++;
    }
    if (failures == 1)
        say("warning: one of its descendants is not recorded, %s", first_failure);
    else if (failures)
        say("warning: %zu of its descendants are not recorded, such as %s", failures, first_failure);
}

/* A snapshot's pause, such as the one after a detach, would look like a debugger. */
static bool check_between_pauses(int32_t pid, struct error *error)
{
    AUTO_CLOSE int lock = access_lock(pid, PAUSE_TIMEOUT_MS);

    return preflight_check(pid, error);
}

static bool attach_all(struct attachment *attachment, struct error *error)
{
    const struct options *options = attachment->options;

    if (!check_between_pauses(options->pid, error))
        return error_prefix(error, "cannot attach to %d: ", options->pid);
    attachment->settings.tracer_path = installation_find_tracer(error);
    if (!attachment->settings.tracer_path || !find_daemon(attachment, error))
        return false;
    if (injector_attach(options->pid, &attachment->settings, error) != INJECTOR_DONE) {
        if (!options->socket)
            private_daemon_cancel(&attachment->daemon);
        return error_prefix(error, "cannot attach to %d: ", options->pid);
    }
    *VECTOR_ADD(&attachment->attached) = options->pid;
    if (options->children || !options->no_children)
        attach_to_descendants(attachment);
    return true;
}

static void announce(const struct attachment *attachment)
{
    const struct options *options = attachment->options;
    size_t children = attachment->attached.count - 1;
    AUTO_FREE char *others = children ? text_format(" and %zu of its descendants", children) : text_copy("");
    const char *scope = children || !options->no_children ? " --children" : "";
    AUTO_FREE char *until = NULL;

    if (options->duration_ms)
        until = text_format("for %s, or until Ctrl-C", duration_format(options->duration_ms).text);
    else
        until = options->socket ? text_format("until 'memtrack detach %d%s'", options->pid, scope)
                                : text_copy("until Ctrl-C");
    if (attachment->other_programs)
        say("leaving out %zu descendant%s with another program; --children takes all", attachment->other_programs,
            plural(attachment->other_programs));
    say("recording pid %d%s in %s %s", options->pid, others,
        options->socket ? attachment->welcome.text : attachment->daemon.path, until);
}

/* Any message from the private daemon at this point means that the recording is over. */
static void wait_for_end(const struct attachment *attachment)
{
    const struct options *options = attachment->options;
    struct pollfd watched[] = {{.fd = attachment->signals, .events = POLLIN},
                               {.fd = options->socket ? -1 : attachment->daemon.control, .events = POLLIN}};

    timebase_start(0);
    while (!process_has_ended(options->pid)) {
        int64_t left_ms = options->duration_ms ? options->duration_ms - timebase_now_ms() : LOOK_INTERVAL_MS;

        if (left_ms <= 0 || poll(watched, ARRAY_LENGTH(watched), (int)MIN(left_ms, LOOK_INTERVAL_MS)) > 0)
            return;
    }
}

/* Returns false if a process that is still running could not be detached. */
static bool detach_all(const struct pid_list *pids, const struct injector_settings *settings, size_t *detached)
{
    struct error error;
    bool all = true;

    VECTOR_EACH (pid, pids) {
        enum injector_result result = injector_detach(*pid, settings, &error);

        if (result == INJECTOR_DONE)
            (*detached)++;
        if (result == INJECTOR_FAILED && !process_has_ended(*pid)) {
            say("cannot detach from %d: %s", *pid, error.message);
            all = false;
        }
    }
    return all;
}

/* A process that cannot be reached now restores its own code when it finds the daemon gone. */
static bool finish(struct attachment *attachment)
{
    const struct options *options = attachment->options;
    CLEANUP(pid_list_deinit) struct pid_list found = {0};
    size_t count = 0;

    bool detached = detach_all(&attachment->attached, &attachment->settings, &count);
    VECTOR_EACH (pid, &attachment->attached)
        if (!options->no_children && (*pid == options->pid || process_has_ended(options->pid)))
            list_descendants(*pid, &found);
    detached &= detach_all(&found, &attachment->settings, &count);
    if (options->socket)
        return exit_summary_for_shared(options->socket, options->pid, attachment->welcome.ms - 1, options->quiet) &&
               detached;
    if (!detached)
        say("the recording ends all the same, and the code is restored at the process's next allocation");
    control_send(attachment->daemon.control, CONTROL_FINISH, 0, NULL);
    enum control_kind last_message =
        exit_summary_for_private(attachment->daemon.control, attachment->daemon.path, false, options->quiet);
    if (last_message != CONTROL_STAYING)
        private_socket_remove(&attachment->daemon.socket);
    return last_message != CONTROL_FAILED;
}

int attach_to_process(const struct options *options)
{
    static struct attachment attachment;
    struct error error;

    attachment = (struct attachment){.options = options, .signals = catch_signals()};
    attachment.settings = (struct injector_settings){
        .rules = &attachment.rules,
        .hooks = options->hooks,
        .checks = options->check,
        .sample_bytes = options->sample_bytes,
        .scans_at_exit = !options->no_scan,
        .python = options->python,
        .transport = options->transport,
        .follows_children = !options->no_children,
        .self_check = options->self_check,
        .trusts_seccomp = options->trusts_seccomp,
    };
    hook_rules_add_built_in(&attachment.rules);
    if ((options->hooks && !hook_rules_add_specs(&attachment.rules, options->hooks, &error)) ||
        !attach_all(&attachment, &error)) {
        private_socket_remove(&attachment.daemon.socket);
        say("%s", error.message);
        return EXIT_WRONG_CALL;
    }
    if (!options->quiet)
        announce(&attachment);
    if (options->socket && !options->duration_ms)
        return 0;
    wait_for_end(&attachment);
    return finish(&attachment) ? 0 : EXIT_WRONG_CALL;
}

int detach_from_process(const struct options *options)
{
    CLEANUP(hook_rules_deinit) struct hook_rules rules = {0};
    CLEANUP(pid_list_deinit) struct pid_list found = {0};
    struct injector_settings settings = {.socket_path = "", .rules = &rules};
    struct error error;

    hook_rules_add_built_in(&rules);
    enum injector_result result = injector_detach(options->pid, &settings, &error);
    size_t count = result == INJECTOR_DONE ? 1 : 0;
    if (options->children && result != INJECTOR_FAILED)
        list_descendants(options->pid, &found);
    bool all = detach_all(&found, &settings, &count);
    if (!count)
        say("cannot detach from %d: %s", options->pid, error.message);
    else if (!options->quiet)
        say("detached from %zu process%s", count, count == 1 ? "" : "es");
    return count && all ? 0 : EXIT_WRONG_CALL;
}
