/* The first stage of the pipeline. The decoder takes the records of one process image from its rings, in the order of
 * their stamps, and checks each. It hands allocations and frees to the accounts, and notes the rest in the
 * traced_process. It belongs to the image's thread. */
#pragma once

#include "daemon/decode/notes.h"
#include "process/timebase.h"

struct decoder;

struct decoder *decoder_create(const struct decoder_links *links);
void decoder_destroy(struct decoder *decoder);

/* Decodes the records that are stamped up to `last_stamp`. Returns false at one that makes no sense. */
bool decoder_run(struct decoder *decoder, struct rings *rings, uint64_t last_stamp, struct timebase timebase);
