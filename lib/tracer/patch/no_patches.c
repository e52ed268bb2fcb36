/* Stands in for patches.c in a build without entry patches, for which the daemon plans none. */
#include "tracer/patch/patches.h"

void patches_apply(const struct wire_patch *plans, uint32_t request)
{
    (void)plans;
    (void)request;
}

void patches_adopt(const struct wire_patch *plan)
{
    (void)plan;
}

bool patches_remove(void)
{
    return true;
}

void patches_forget(struct range module)
{
    (void)module;
}
