#include "daemon/cli/command.h"

#include <errno.h>
#include <inttypes.h>
#include <paths.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "doctor/allocator_choice.h"
#include "process/program.h"

/* Returns 0 or an errno. */
static int check_program(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return S_ISREG(status.st_mode) && eaccess(path, X_OK) == 0 ? 0 : EACCES;
}

static int report_failure(const char *name, int failure, struct error *error)
{
    if (failure == ENOENT) {
        error_set(error, "%s: command not found; check its name, PATH and, for a script, its #! line", name);
        return EXIT_NOT_FOUND;
    }
    error_set(error, "cannot run %s: %s; check that it is a program that you may execute", name, strerror(failure));
    return EXIT_CANNOT_RUN;
}

int command_find(struct command *command, const char *name, struct error *error)
{
    AUTO_FREE char *folders = text_copy(getenv("PATH") ? getenv("PATH") : _PATH_DEFPATH);
    int failure = ENOENT;

    if (strchr(name, '/')) {
        command->path = text_copy(name);
        failure = check_program(name);
        return failure ? report_failure(name, failure, error) : 0;
    }
    for (char *rest = folders; rest && *name;) {
        const char *folder = strsep(&rest, ":");
        AUTO_FREE char *path = text_format("%s/%s", *folder ? folder : ".", name);
        int result = check_program(path);

        if (!result) {
            command->path = text_copy(path);
            return 0;
        }
        if (result == EACCES && access(path, F_OK) == 0)
            failure = EACCES;
    }
    return report_failure(name, failure, error);
}

static void set_or_unset(const char *name, const char *value)
{
    if (value)
        setenv(name, value, true);
    else
        unsetenv(name);
}

static void set_environment(const struct options *options, const char *tracer, const char *socket)
{
    static const char *const python_modes[] = {
        [WIRE_PYTHON_OFF] = "off", [WIRE_PYTHON_FRAMES] = "frames", [WIRE_PYTHON_OBJECTS] = "objects"};
    const char *others = getenv("LD_PRELOAD");
    /* The tracer goes first, so that it stands in front of an allocator that is preloaded too. */
    AUTO_FREE char *preload = others && *others ? text_format("%s:%s", tracer, others) : text_copy(tracer);
    AUTO_FREE char *pid = text_format("%d", getpid());
    AUTO_FREE char *sample = options->sample_bytes ? text_format("%" PRIu64, options->sample_bytes) : NULL;

    set_or_unset("LD_PRELOAD", preload);
    set_or_unset(WIRE_ENV_SOCKET, socket);
    set_or_unset(WIRE_ENV_TRANSPORT, options->transport == WIRE_TRANSPORT_STREAM ? "stream" : NULL);
    set_or_unset(WIRE_ENV_ONLY_PID, options->no_children ? pid : NULL);
    set_or_unset(WIRE_ENV_PYTHON, python_modes[options->python]);
    set_or_unset(WIRE_ENV_CHECK, options->check ? "1" : NULL);
    set_or_unset(WIRE_ENV_SCAN, options->no_scan ? "off" : NULL);
    set_or_unset(WIRE_ENV_SAMPLE, sample);
    set_or_unset(WIRE_ENV_HOOKS, options->hooks);
    if (options->self_check)
        set_or_unset(WIRE_ENV_SELF_CHECK, "1");
}

static _Noreturn void become_command(const struct command *command, char **arguments,
                                     const struct inherited_signals *signals)
{
    char go = 0;

    if (read(command->gate, &go, 1) != 1)
        _exit(EXIT_OWN_FAILURE);
    sigaction(SIGCHLD, &signals->on_child, NULL);
    sigprocmask(SIG_SETMASK, &signals->mask, NULL);
    execvp(command->path, arguments);
    int failure = errno;
    send(command->gate, &failure, sizeof failure, MSG_NOSIGNAL);
    _exit(EXIT_CANNOT_RUN);
}

int command_prepare(struct command *command, const struct options *options, const char *tracer, const char *socket,
                    const struct inherited_signals *signals, struct error *error)
{
    AUTO_FREE char *allocator =
        options->allocator ? allocator_choice_find(options->allocator, command->path, error) : NULL;
    AUTO_FREE char *libraries = allocator ? text_format("%s:%s", tracer, allocator) : text_copy(tracer);
    int gate[2];

    if (options->allocator && !allocator) {
        error_prefix(error, "--allocator: ");
        return EXIT_OWN_FAILURE;
    }
    command->pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) == 0 ? fork() : -1;
    if (command->pid < 0) {
        error_set(error, "cannot start a process: %s; raise the limits on processes and open files", strerror(errno));
        return EXIT_OWN_FAILURE;
    }
    command->gate = command->pid ? gate[0] : gate[1];
    close(command->pid ? gate[1] : gate[0]);
    if (command->pid)
        return 0;
    if (!program_rejects_preload(command->path))
        set_environment(options, libraries, socket);
    become_command(command, options->command, signals);
}

int command_release(struct command *command, struct error *error)
{
    int failure = 0;

    send(command->gate, "", 1, MSG_NOSIGNAL);
    ssize_t size = recv(command->gate, &failure, sizeof failure, MSG_WAITALL);
    close(command->gate);
    return size == sizeof failure ? report_failure(command->path, failure, error) : 0;
}
