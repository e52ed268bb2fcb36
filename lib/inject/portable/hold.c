#include "inject/hold.h"

#include <stdlib.h>

bool hold_is_supported(void)
{
    return false;
}

bool hold_process(int32_t pid, hold_work *work, void *context, struct error *error)
{
    (void)pid;
    (void)work;
    (void)context;
    return error_set(error, "only the x86-64 build of memtrack can stop threads that are still running");
}

int holder_main(const char *pid)
{
    (void)pid;
    return EXIT_FAILURE;
}
