/* Chooses the holders of a graph: the few nodes that answer the question of what keeps the memory.
 *
 *     candidates   follows the best paths to where memory piles up
 *     dominators   tells what each node retains
 *     keepers      gives each block its one holder, or the set of those that share it
 *     *_groups     join those that have the same path, and make the outermost rows
 *     breakdown    fills in their contents, and adds the rows inside them */
#pragma once

#include "snapshot/holders/paths.h"
#include "store/tables/stored_snapshot.h"

/* Adds the rows of the holders, and drops the graph's edges to make room. Returns, for each node, the number of the
 * outermost holder that is charged with it, or 0. The caller frees that. */
uint32_t *holders_find(struct stored_snapshot *result, struct object_graph *graph, struct paths *paths,
                       const struct heap_map *map, const struct memory_source *source);
