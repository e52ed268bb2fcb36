#include "daemon/ingest/lanes.h"

enum { MAX_RINGS_AHEAD = 4, STAMP_WORD = 1 };

struct waiting {
    uint64_t stamp;
    struct lane *lane;
};

uint64_t *lanes_extend(struct lanes *lanes, uint32_t index, uint32_t words)
{
    if (index >= WIRE_LANES || words > wire_ring_size(index))
        return NULL;
    if (!lanes->lanes[index])
        lanes->lanes[index] = memory_allocate(1, sizeof(struct lane));
    lanes->count = index < lanes->count ? lanes->count : index + 1;
    struct lane *lane = lanes->lanes[index];
    lane->is_common = index == WIRE_COMMON_LANE;
    if (lane->words.count > (size_t)wire_ring_size(index) * MAX_RINGS_AHEAD)
        return NULL;
    VECTOR_RESERVE(&lane->words, lane->words.count + words + 1);
    lane->words.count += words;
    lanes->words_received += words;
    return lane->words.items + lane->words.count - words;
}

/* Whether the lane's next record is due, and under which stamp. */
static bool peek(struct waiting *waiting, uint64_t horizon)
{
    const struct lane *lane = waiting->lane;

    if (lane->words.count - lane->next <= STAMP_WORD)
        return false;
    uint64_t stamp = lane->words.items[lane->next + STAMP_WORD];
    waiting->stamp = stamp < horizon ? stamp : horizon;
    return stamp <= horizon || lane->next < lane->overdue;
}

static void sift_down(struct waiting *heap, size_t count, size_t index)
{
    struct waiting moving = heap[index];

    for (size_t child; (child = 2 * index + 1) < count; index = child) {
        child += child + 1 < count && heap[child + 1].stamp < heap[child].stamp;
        if (moving.stamp <= heap[child].stamp)
            break;
        heap[index] = heap[child];
    }
    heap[index] = moving;
}

static void drop_handled(struct lane *lane)
{
    lane->words.count -= lane->next;
    if (lane->next)
        memmove(lane->words.items, lane->words.items + lane->next, lane->words.count * sizeof(uint64_t));
    lane->next = 0;
    lane->overdue = lane->words.count;
}

bool lanes_merge(struct lanes *lanes, uint64_t horizon, lane_handler *handle, void *context)
{
    struct waiting heap[WIRE_LANES];
    size_t count = 0;

    for (uint32_t index = 0; index < lanes->count; index++) {
        heap[count].lane = lanes->lanes[index];
        count += heap[count].lane && peek(&heap[count], horizon);
    }
    for (size_t index = count / 2; index--;)
        sift_down(heap, count, index);
    while (count) {
        uint64_t limit = count > 1 ? heap[1].stamp : horizon;

        if (!handle(context, heap[0].lane, count > 2 && heap[2].stamp < limit ? heap[2].stamp : limit))
            return false;
        if (!peek(&heap[0], horizon))
            heap[0] = heap[--count];
        sift_down(heap, count, 0);
    }
    for (uint32_t index = 0; index < lanes->count; index++)
        if (lanes->lanes[index])
            drop_handled(lanes->lanes[index]);
    return true;
}

void lanes_trim(struct lanes *lanes)
{
    for (uint32_t index = 0; index < lanes->count; index++)
        if (lanes->lanes[index] && !lanes->lanes[index]->words.count)
            VECTOR_FREE(&lanes->lanes[index]->words);
}

void lanes_deinit(struct lanes *lanes)
{
    for (uint32_t index = 0; index < lanes->count; index++) {
        if (!lanes->lanes[index])
            continue;
        VECTOR_FREE(&lanes->lanes[index]->words);
        stack_path_deinit(&lanes->lanes[index]->path);
        free(lanes->lanes[index]);
    }
    memset(lanes, 0, sizeof *lanes);
}
