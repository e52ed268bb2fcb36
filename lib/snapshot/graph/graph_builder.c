#include "snapshot/graph/graph_builder.h"

#include "snapshot/graph/confirm_lost.h"
#include "snapshot/graph/edges.h"
#include "snapshot/graph/reachability.h"
#include "snapshot/graph/unreached.h"

/* The only pointer to any block may be in memory that was not read, or may have moved where no hashes show it. */
static bool may_miss_pointers(const struct memory_source *source, const struct page_hashes *before)
{
    return source->unread_bytes || (!source->is_still && !before->pages.count);
}

bool graph_build(struct object_graph *graph, struct python_heap *python, const struct python_frames *frames,
                 const struct page_hashes *before, size_t most_edges)
{
    CLEANUP(draft_graph_deinit) struct draft_graph draft = {.graph = graph, .python = python};

    if (!edges_read(&draft, frames, most_edges))
        return false;
    reachability_mark(&draft);
    unreached_judge(&draft);
    free(draft.unexplained);
    draft.unexplained = NULL;
    for (uint32_t node = 1; node < graph->node_count && may_miss_pointers(python->source, before); node++)
        unreached_doubt(&draft, node);
    if (!python->source->is_still)
        confirm_lost(&draft, before);
    reachability_finish(&draft);
    return true;
}
