/* A build without a port of inject/registers.h can neither attach nor stop threads. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

#include "inject/hold.h"
#include "inject/injector.h"
#include "inject/preflight.h"

bool preflight_check(int32_t pid, struct error *error)
{
    return error_set(error,
                     "only an x86-64 build with ptrace can attach; start the program with 'memtrackd run' instead");
}

enum injector_result injector_attach(int32_t pid, const struct injector_settings *settings, struct error *error)
{
    preflight_check(pid, error);
    return INJECTOR_FAILED;
}

enum injector_result injector_detach(int32_t pid, const struct injector_settings *settings, struct error *error)
{
    return injector_attach(pid, settings, error);
}

bool hold_is_supported(void)
{
    return false;
}

bool hold_process(int32_t pid, hold_work *work, void *context, struct error *error)
{
    return error_set(error, "only an x86-64 build of memtrack with ptrace can stop threads that are still running");
}

bool hold_process_timed(int32_t pid, struct hold_timing *timing, hold_work *work, void *context, struct error *error)
{
    return hold_process(pid, work, context, error);
}

int holder_main(const char *pid)
{
    return EXIT_FAILURE;
}
// NOLINTEND(misc-unused-parameters)
