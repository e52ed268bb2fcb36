/* The leak scan. It takes a target (target.h) and sources of blocks (blocks.h), and gives a graph and verdicts:
 *
 *     address_space_read   what each part of the target's memory is for
 *     graph_init           borrows the blocks from their sources
 *     scan_read_pointers   reads the target's memory, once and in the order of addresses
 *     verdict_list_init    judges the graph
 *
 * The target must stand still for the first three steps, and may go on during the last. The scan prints nothing. */
#pragma once

#include "scan/address_space.h"
#include "scan/verdicts.h"

/* Reasons why verdicts may be wrong, for the caller to put into words. */
struct scan_caveats {
    bool has_blocks_in_roots;   /* some of malloc's free space was read as roots, which may hide leaks */
    uint64_t partly_read_bytes; /* the size of the areas whose middles were skipped, which may make blocks look lost */
};

/* Adds the pointers and the roots to a new graph. `space->memory` must be open. */
struct scan_caveats scan_read_pointers(struct graph *graph, const struct scan_target *target,
                                       struct address_space *space);
