/* Divides a process's life into periods, and notes for each period how much every changed counter set held at its end,
 * and at its lowest. Reports on growth are made from these. The accounts flag changes and keep each set's floor. */
#pragma once

#include "daemon/accounts/counter_table.h"
#include "store/tables/usage_levels.h"

struct usage_sampler {
    uint32_t process_id;
    int64_t started_ms;
    struct period period; /* the open one */
    int64_t due_ms;       /* when that ends */
    bool is_in_file;      /* a save has written the open period as far as it went */
    struct batch closed;  /* ended periods wait here for a save, since they name counter sets that the file may lack */
};

void usage_sampler_init(struct usage_sampler *sampler, uint32_t process_id, int64_t ms);
/* Ends the open period with the millisecond `last_ms`, and begins one at `ms`. */
void usage_sampler_start_period(struct usage_sampler *sampler, struct counter_table *counters, int64_t last_ms,
                                int64_t ms);
/* Adds the periods that have ended, and the open one up to `ms`. */
void usage_sampler_save(struct usage_sampler *sampler, struct counter_table *counters, int64_t ms, struct batch *batch);
void usage_sampler_deinit(struct usage_sampler *sampler);
