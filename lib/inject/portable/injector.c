#include "inject/injector.h"

static enum injector_result refuse(struct error *error)
{
    error_set(error, "only the x86-64 build can attach; start the program with 'memtrackd run' instead");
    return INJECTOR_FAILED;
}

bool injector_check(int32_t pid, struct error *error)
{
    (void)pid;
    return refuse(error) == INJECTOR_DONE;
}

enum injector_result injector_attach(int32_t pid, const struct injector_settings *settings, struct error *error)
{
    (void)pid;
    (void)settings;
    return refuse(error);
}

enum injector_result injector_detach(int32_t pid, const struct injector_settings *settings, struct error *error)
{
    (void)pid;
    (void)settings;
    return refuse(error);
}
