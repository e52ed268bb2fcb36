#include "daemon/ingest/queue.h"

#include "daemon/ingest/ingest.h"

static inline void apply_free(struct ingest *ingest, const struct queued_call *call)
{
    struct live_block *block = live_set_slot(&ingest->ledger.states[call->origin.heap].blocks, call->address);

    misuse_note_free(&ingest->misuse, ingest, &call->origin, call->address, call->freer, block);
    if (__builtin_expect(call->origin.detail & WIRE_BY_COLLECTOR, 0))
        collections_note_free(&ingest->collections, &ingest->ledger, block);
    call->lane->latest_tally = block->address ? block->tally + 1 : 0;
    ingest->ledger.thread = call->origin.thread;
    ledger_free(&ingest->ledger, &call->origin, block);
}

void queue_empty(struct ingest *ingest)
{
    struct queue *queue = &ingest->queue;
    struct ledger *ledger = &ingest->ledger;

    for (uint32_t index = 0; index < queue->allocation_count; index++) {
        struct queued_call *call = queue->allocations[index];

        call->tally = ledger_find_tally(ledger, &call->origin, call->size, false);
    }
    /* The block at a free's home is usually the one that it frees. */
    for (uint32_t index = 0; index < queue->free_count && ledger->tally_count; index++)
        ledger_prefetch_tally(ledger, queue->freed[index]->tally);
    for (const struct queued_call *call = queue->calls; call < queue->calls + queue->count; call++) {
        if (call->is_free) {
            apply_free(ingest, call);
        } else {
            ledger_allocate(ledger, &call->origin, call->address, call->size, call->tally);
            call->lane->latest_tally = call->tally + 1;
        }
    }
    queue->count = queue->allocation_count = queue->free_count = 0;
}
