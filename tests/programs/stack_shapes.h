/* What the scenarios about stacks share. Their tests tell stacks apart by the size that each allocates. */
#pragma once

#include "scenario.h"

/* The first round meets each frame for the first time; later ones reuse what the unwinder has kept. */
enum { ROUNDS = 10 };

static NOINLINE __attribute__((unused)) void allocate(size_t size)
{
    free(keep(malloc(size)));
    stay_on_stack();
}
