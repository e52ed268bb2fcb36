#include "analysis/findings/side_effects.h"

#include <sys/param.h>

/* With more free memory than this many times the blocks, the allocator is the larger problem. */
enum { LARGEST_FACTOR = 3 };

static bool is_of_blocks(const struct finding *finding)
{
    return finding->kind <= FINDING_GREW && !finding->is_trivial;
}

static bool rose_together(const struct finding *one, const struct finding *other)
{
    int64_t overlap_ms = MIN(one->to_ms, other->to_ms) - MAX(one->from_ms, other->from_ms);

    return overlap_ms > 0 && 2 * overlap_ms > other->to_ms - other->from_ms;
}

/* The largest finding of blocks that is on the line which pins the free memory, or that rose along with it. */
static struct finding *find_cause(struct finding *first, struct finding *end, const struct finding *free_memory)
{
    struct finding *cause = NULL;
    uint64_t bytes = 0;

    for (struct finding *finding = first; finding < end; finding++) {
        if (!is_of_blocks(finding) ||
            !(finding_shares_line(finding, free_memory) || rose_together(finding, free_memory)))
            continue;
        bytes += finding->bytes;
        cause = !cause || finding->bytes > cause->bytes ? finding : cause;
    }
    return free_memory->bytes / LARGEST_FACTOR <= bytes ? cause : NULL;
}

void findings_fold_side_effects(struct finding_list *list, size_t first)
{
    for (size_t index = list->count; index-- > first;) {
        struct finding *finding = &list->items[index];
        bool is_free = finding->kind == FINDING_ALLOCATOR_FREE || finding->kind == FINDING_POOL_FREE;
        struct finding *cause = is_free ? find_cause(list->items + first, list->items + list->count, finding) : NULL;

        if (!cause)
            continue;
        cause->pinned_bytes += finding->bytes;
        finding_remove(list, finding);
    }
}
