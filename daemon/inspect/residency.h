/* Accounting for a process's resident memory. */
#pragma once

#include "daemon/inspect/areas.h"
#include "daemon/inspect/resident_log.h"
#include "daemon/inspect/sharing.h"

/* What is kept from one sample of a process to the next. All zeros is one that has had none. */
struct residency {
    /* The free memory at which pins were last looked for, by heap. That of malloc stands for all allocators. */
    uint64_t pinned[WIRE_MAX_HEAPS];
    struct resident_log log;
};

/* Adds a sample to the image's rows. */
void residency_sample(struct inspected *inspected, const struct areas *areas, struct residency *residency,
                      struct sharing *sharing);
void residency_deinit(struct residency *residency);
