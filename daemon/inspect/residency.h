/* Accounting for a process's resident memory. */
#pragma once

#include "daemon/inspect/areas.h"
#include "daemon/inspect/sharing.h"

/* Adds a sample to the image's rows. `pinned` is the free memory at which pins were last looked for, and starts as 0.
 */
void residency_sample(struct ingest *ingest, const struct areas *areas, uint64_t *pinned, struct sharing *sharing);
