/* Accounting for a process's resident memory. */
#pragma once

#include "daemon/inspect/areas.h"
#include "daemon/inspect/resident_log.h"
#include "daemon/inspect/sharing.h"

/* What is kept from one sample of a process to the next. All zeros is one that has had none. */
struct residency {
    uint64_t pinned; /* the free memory at which pins were last looked for */
    struct resident_log log;
};

/* Adds a sample to the image's rows. */
void residency_sample(struct ingest *ingest, const struct areas *areas, struct residency *residency,
                      struct sharing *sharing);
void residency_deinit(struct residency *residency);
