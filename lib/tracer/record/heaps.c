#include "tracer/record/heaps.h"

#include <string.h>

#include "tracer/record/record.h"
#include "tracer/system/lock.h"

/* Under the lock. The entries of malloc and mmap are never searched, so a pool with one of those names stays apart. */
static struct heap {
    char name[WIRE_HEAP_NAME_SIZE];
    uint64_t kind;
    uint64_t sample_bytes;
} heaps[WIRE_MAX_HEAPS];
static uint8_t heap_count = WIRE_FIRST_NAMED_HEAP;
static bool has_refused;

static void announce_sampling(const struct heap *heap)
{
    struct wire_sampled_heap sampled = {(uint64_t)(heap - heaps), heap->sample_bytes};

    if (heap->sample_bytes)
        record_note(WIRE_SAMPLED_HEAP, &sampled, sizeof sampled, NULL, 0);
}

static void announce(const struct heap *heap)
{
    record_note(WIRE_HEAP, &heap->kind, sizeof heap->kind, heap->name, strlen(heap->name));
    announce_sampling(heap);
}

uint8_t heaps_find(const char *name, enum wire_heap_kind kind)
{
    uint8_t number = WIRE_FIRST_NAMED_HEAP;

    HOLD_LOCK;
    while (number < heap_count && strncmp(heaps[number].name, name, WIRE_HEAP_NAME_SIZE - 1) != 0)
        number++;
    if (number == WIRE_MAX_HEAPS) {
        record_problem(WIRE_PROBLEM_MANY_HEAPS, 0, 0, "");
        has_refused = true;
        number = 0;
    } else if (number == heap_count) {
        memcpy(heaps[number].name, name, strnlen(name, WIRE_HEAP_NAME_SIZE - 1));
        heaps[number].kind = kind;
        lock_order_stores();
        announce(&heaps[heap_count++]);
    }
    return number;
}

void heaps_set_sampling(uint8_t number, uint64_t sample_bytes)
{
    if (heaps[number].sample_bytes == sample_bytes)
        return;
    heaps[number].sample_bytes = sample_bytes;
    announce_sampling(&heaps[number]);
}

bool heaps_is_sampled(uint8_t number)
{
    return heaps[number].sample_bytes;
}

bool heaps_is_pool(uint8_t number)
{
    return heaps[number].kind == WIRE_KIND_POOL || heaps[number].kind == WIRE_KIND_DECLARED;
}

void heaps_announce_again(void)
{
    for (size_t number = WIRE_FIRST_NAMED_HEAP; number < heap_count; number++)
        announce(&heaps[number]);
    if (has_refused)
        record_problem(WIRE_PROBLEM_MANY_HEAPS, 0, 0, "");
}
