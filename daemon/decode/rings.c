#include "daemon/decode/rings.h"

enum { MAX_RINGS_AHEAD = 4 };

struct waiting {
    uint64_t stamp;
    struct ring *ring;
};

uint64_t *rings_extend(struct rings *rings, uint32_t index, uint32_t words)
{
    if (index >= WIRE_RINGS || words > wire_ring_size(index))
        return NULL;
    if (!rings->rings[index])
        rings->rings[index] = memory_allocate(1, sizeof(struct ring));
    rings->count = MAX(rings->count, index + 1);
    struct ring *ring = rings->rings[index];
    ring->is_common = index == WIRE_COMMON_RING;
    if (ring->words.count > (size_t)wire_ring_size(index) * MAX_RINGS_AHEAD)
        return NULL;
    VECTOR_RESERVE(&ring->words, ring->words.count + words + 1);
    ring->words.count += words;
    rings->words_received += words;
    return ring->words.items + ring->words.count - words;
}

/* Returns whether the ring's next record is to be handled in this merge, and sets the stamp by which it is ordered. */
static bool peek(struct waiting *waiting, uint64_t last_stamp)
{
    const struct ring *ring = waiting->ring;

    if (ring->words.count - ring->next <= RECORD_STAMP)
        return false;
    uint64_t stamp = ring->words.items[ring->next + RECORD_STAMP];
    waiting->stamp = MIN(stamp, last_stamp);
    return stamp <= last_stamp || ring->next < ring->overdue;
}

static void sift_down(struct waiting *heap, size_t count, size_t index)
{
    struct waiting moving = heap[index];

    for (size_t child = 2 * index + 1; child < count; child = 2 * index + 1) {
        if (child + 1 < count && heap[child + 1].stamp < heap[child].stamp)
            child++;
        if (moving.stamp <= heap[child].stamp)
            break;
        heap[index] = heap[child];
        index = child;
    }
    heap[index] = moving;
}

static void drop_handled(struct ring *ring)
{
    ring->words.count -= ring->next;
    if (ring->next)
        memmove(ring->words.items, ring->words.items + ring->next, ring->words.count * sizeof(uint64_t));
    ring->next = 0;
    ring->overdue = ring->words.count;
}

bool rings_merge(struct rings *rings, uint64_t last_stamp, ring_handler *handle, void *context)
{
    struct waiting heap[WIRE_RINGS];
    size_t count = 0;

    for (uint32_t index = 0; index < rings->count; index++) {
        heap[count].ring = rings->rings[index];
        if (heap[count].ring && peek(&heap[count], last_stamp))
            count++;
    }
    for (size_t index = count / 2; index--;)
        sift_down(heap, count, index);
    while (count) {
        /* The earliest ring goes on until it reaches the stamp of the next, which is a child of it in the heap. */
        uint64_t limit = count > 1 ? heap[1].stamp : last_stamp;

        if (count > 2 && heap[2].stamp < limit)
            limit = heap[2].stamp;
        if (!handle(context, heap[0].ring, limit))
            return false;
        if (!peek(&heap[0], last_stamp))
            heap[0] = heap[--count];
        sift_down(heap, count, 0);
    }
    for (uint32_t index = 0; index < rings->count; index++)
        if (rings->rings[index])
            drop_handled(rings->rings[index]);
    return true;
}

void rings_trim(struct rings *rings)
{
    for (uint32_t index = 0; index < rings->count; index++)
        if (rings->rings[index] && !rings->rings[index]->words.count)
            VECTOR_FREE(&rings->rings[index]->words);
}

void rings_deinit(struct rings *rings)
{
    for (uint32_t index = 0; index < rings->count; index++) {
        if (!rings->rings[index])
            continue;
        VECTOR_FREE(&rings->rings[index]->words);
        stack_path_deinit(&rings->rings[index]->path);
        free(rings->rings[index]);
    }
    memset(rings, 0, sizeof *rings);
}
