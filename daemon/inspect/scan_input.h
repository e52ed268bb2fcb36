/* A recorded process in the terms of lib/scan: a target, and a source of blocks for each heap. A copy of the live
 * blocks would double the daemon's memory, so the sources lend the blocks themselves. From graph_init to graph_deinit,
 * the accounts' live sets must therefore not be used. */
#pragma once

#include "daemon/accounts/accounts.h"
#include "daemon/traced/process.h"
#include "scan/address_space.h"

/* All zeros is empty. It must not move once it has been read. */
struct scan_input {
    struct traced_process *process;
    struct accounts *accounts;
    struct scan_target target;
    struct block_sources sources;
    struct address_space space;
};

/* Fills in all that a sample of resident memory needs. Fails as address_space_read does. */
bool scan_input_read(struct scan_input *input, struct traced_process *process, struct accounts *accounts,
                     struct process_maps earlier, struct error *error);
/* Adds what only a scan needs, such as the threads that have been stopped for it. */
void scan_input_complete(struct scan_input *input, const struct held_thread *threads, size_t count);
void scan_input_deinit(struct scan_input *input);

/* A scan's block carries the rest of the live block as its source's data. */
union lent_block {
    struct live_block live;
    struct scan_block scanned;
};

static inline struct scan_block as_scan_block(const struct live_block *block)
{
    return (union lent_block){.live = *block}.scanned;
}

static inline struct live_block as_live_block(const struct scan_block *block)
{
    return (union lent_block){.scanned = *block}.live;
}
