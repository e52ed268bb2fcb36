/* Joins whole recordings into one.
 *
 * Every process image stays what it was, under a new id. Times are moved to the start of the earliest recording, by the
 * machines' wall clocks. Equal binaries, addresses and stacks become one, so that rows can span the recordings. */
#pragma once

#include "store/batch.h"
#include "store/recording.h"

struct merge_plan {
    const char *const *inputs;
    size_t input_count;
    const char *output;
    bool replaces;
    /* Works out the table `sites`, which is out of date in a recording that was not finished. */
    bool (*fill_sites)(struct recording *recording, const uint32_t *process_ids, size_t count, struct batch *batch,
                       struct error *error);
};

/* After a failure, whatever was at `output` is still there. */
bool merge_recordings(const struct merge_plan *plan, struct error *error);
