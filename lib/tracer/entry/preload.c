#include "tracer/entry/preload.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>

#include "config.h"
#include "tracer/entry/other_tools.h"
#include "tracer/entry/startup.h"
#include "tracer/lifecycle/session_control.h"
#include "tracer/process/process_exit.h"
#include "wire/rank.h"

static bool has_value(char *const *environment, const char *name, const char *value)
{
    const char *found = system_find_variable(environment, name);

    return found && strcmp(found, value) == 0;
}

static enum wire_python find_python_mode(char *const *environment)
{
    if (has_value(environment, WIRE_ENV_PYTHON, "objects"))
        return WIRE_PYTHON_OBJECTS;
    if (has_value(environment, WIRE_ENV_PYTHON, "off"))
        return WIRE_PYTHON_OFF;
    return has_value(environment, WIRE_ENV_PYTHON, "frames") ? WIRE_PYTHON_FRAMES : WIRE_PYTHON_SAMPLE;
}

static bool configure(char *const *environment)
{
    const char *path = system_find_variable(environment, WIRE_ENV_SOCKET);
    const char *only_pid = system_find_variable(environment, WIRE_ENV_ONLY_PID);
    const char *hooks = system_find_variable(environment, WIRE_ENV_HOOKS);
    const char *sample = system_find_variable(environment, WIRE_ENV_SAMPLE);

    if (!path || strlen(path) >= sizeof session.address.sun_path || getauxval(AT_SECURE) ||
        (only_pid && wire_parse_decimal(only_pid, 0) != (uint64_t)system_pid()))
        return false;
    session.address.sun_family = AF_UNIX;
    memcpy(session.address.sun_path, path, strlen(path) + 1);
    session.follows_children = !only_pid;
    session.rank = wire_find_rank(environment);
    session.self_check = has_value(environment, WIRE_ENV_SELF_CHECK, "1");
    session.checks = has_value(environment, WIRE_ENV_CHECK, "1");
    if (sample && !session.checks && wire_parse_decimal(sample, 0) <= WIRE_MAX_SAMPLE_BYTES)
        session.sample_bytes = wire_parse_decimal(sample, 0);
    session.scans_at_exit = !has_value(environment, WIRE_ENV_SCAN, "off");
    session.python = find_python_mode(environment);
    if (hooks)
        memcpy(session.hooks, hooks, strnlen(hooks, sizeof session.hooks));
    session.transport =
        has_value(environment, WIRE_ENV_TRANSPORT, "stream") ? WIRE_TRANSPORT_STREAM : WIRE_TRANSPORT_SHARED;
    session.clock = has_value(environment, WIRE_ENV_CLOCK, "counter") ? WIRE_CLOCK_COUNTER : session_choose_clock();
    return true;
}

/* Returns the size of the arguments with their NULs. The kernel lays them end to end. */
static size_t measure_arguments(char *const *arguments)
{
    size_t size = 0;

    for (char *const *argument = arguments; *argument && *argument == *arguments + size; argument++)
        size += strlen(*argument) + 1;
    return size;
}

static void start(char *const *arguments, char *const *environment)
{
    KEEP_ERRNO;
    const char *libunwind = system_find_variable(environment, WIRE_ENV_LIBUNWIND);

    atomic_store(&wiped_page->generation, GENERATION_OFF);
    real_resolve();
    /* The wiped page is needed even with no recording: another thread may fork while an exec holds the lock. */
    if (!real_is_interposed() || !system_create_wiped_page() || !configure(environment))
        return;
    session_keep_command(*arguments ? *arguments : "", measure_arguments(arguments));
    const char *obstacle = other_tools_find();
    if (obstacle)
        startup_decline(obstacle);
    else if (startup_set_up(system_open(libunwind ? libunwind : LIBUNWIND_FILE)))
        startup_begin(WIRE_ORIGIN_EXEC, NULL, 0);
}

void preload_start_late(void)
{
    KEEP_ERRNO;

    real_resolve();
    if (environ && session_generation() == GENERATION_UNSTARTED)
        start((char *const[]){program_invocation_name, NULL}, environ);
}

/* The library is linked with -z initfirst, so this runs before every other constructor, libc's included. Its exit
 * handler is therefore the last to run. */
__attribute__((constructor)) static void construct(int count UNUSED, char **arguments, char **environment)
{
    real_resolve();
    if (real_is_interposed())
        other_tools_put_first(arguments, environment);
    if (session_generation() == GENERATION_UNSTARTED)
        start(arguments, environment);
    if (session_is_running())
        process_exit_watch();
}
