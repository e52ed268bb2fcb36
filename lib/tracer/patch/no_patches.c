/* Stands in for patches.c in a build without entry patches, for which the daemon plans none. */
#include "tracer/patch/patches.h"

void patches_apply(const struct wire_patch *plans UNUSED, uint32_t request UNUSED)
{
}

void patches_adopt(const struct wire_patch *plan UNUSED)
{
}

bool patches_remove(void)
{
    return true;
}

void patches_forget(struct range module UNUSED)
{
}
