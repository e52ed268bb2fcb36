#include "daemon/decode/queue.h"

static inline void apply_free(struct accounts *accounts, struct heap_errors *errors, const struct queued_call *call)
{
    struct live_block *block = live_set_slot(&accounts->states[call->origin.heap].blocks, call->address);

    heap_errors_note_free(errors, &call->origin, call->address, call->free_site, block);
    call->ring->latest_counter_set = block->address ? block->counter_set + 1 : 0;
    accounts->thread = call->origin.thread;
    accounts_free(accounts, &call->origin, block);
}

void queue_empty(struct queue *queue, struct accounts *accounts, struct heap_errors *errors)
{
    for (uint32_t index = 0; index < queue->allocation_count; index++) {
        struct queued_call *call = queue->allocations[index];

        call->counter_set = counter_table_find(&accounts->counters, &call->origin, call->size, false);
    }
    /* The block in the first slot that a free searches is usually the one that it frees. */
    for (uint32_t index = 0; index < queue->free_count && accounts->counters.count; index++)
        counter_table_prefetch(&accounts->counters, queue->freed[index]->counter_set);
    for (const struct queued_call *call = queue->calls; call < queue->calls + queue->count; call++) {
        if (call->is_free) {
            apply_free(accounts, errors, call);
        } else {
            accounts_allocate(accounts, &call->origin, call->address, call->size, call->counter_set);
            call->ring->latest_counter_set = call->counter_set + 1;
        }
    }
    queue->count = queue->allocation_count = queue->free_count = 0;
}
