/* Heap errors: frees that the accounts contradict, and damage that --check has found. */
#pragma once

#include "base/interner.h"
#include "daemon/accounts/accounts.h"
#include "store/tables/heap_errors.h"
#include "wire/guard.h"

struct ingest;

/* Where a block was freed: a return address, or this bit and a stack's id. */
#define FREE_SITE_IS_STACK (UINT64_C(1) << 63)

struct freed_block {
    uint64_t address;
    uint64_t size : 63;
    uint64_t freed_again : 1;
    uint64_t free_site;
    uint32_t counter_set;
    uint32_t older; /* the distance back to the previous one in its bucket, or 0 */
};

/* Frees of malloc's blocks go into a ring. It is indexed only once there is a request to reply. */
struct misuse {
    struct freed_block *ring;
    uint64_t mask;        /* its size less one; it doubles when it is full, up to its limit */
    uint64_t next_growth; /* the count of frees at which it does */
    uint64_t frees;
    uint64_t indexed;
    uint64_t *buckets; /* the count of frees after the latest in each */

    bool checks;       /* the user asked for --check */
    bool misses_calls; /* some allocator function is not hooked */
    struct interner keys;
    struct error_rows rows;
    bool has_news;
    unsigned saved_kinds; /* those that it is watched for, and one bit more once they have been saved */
};

/* Forgets the frees so far. */
void misuse_start(struct misuse *misuse, bool checks);
void misuse_deinit(struct misuse *misuse);
bool misuse_has_guards(const struct ingest *ingest);

void misuse_judge_free(struct ingest *ingest, const struct origin *origin, uint64_t address, uint64_t free_site,
                       const struct live_block *block);

void misuse_grow_ring(struct misuse *misuse);

/* Goes before the accounts frees or releases `block`, which may be a free entry. */
static inline void misuse_note_free(struct misuse *misuse, struct ingest *ingest, const struct origin *origin,
                                    uint64_t address, uint64_t free_site, const struct live_block *block)
{
    if (__builtin_expect(!block->address || block->form != origin->detail >> WIRE_FORM_SHIFT, 0))
        misuse_judge_free(ingest, origin, address, free_site, block);
    if (!block->address || origin->heap != HEAP_MALLOC)
        return;
    misuse->ring[misuse->frees++ & misuse->mask] = (struct freed_block){
        .address = address, .size = block->size, .free_site = free_site, .counter_set = block->counter_set};
    if (__builtin_expect(misuse->frees == misuse->next_growth, 0))
        misuse_grow_ring(misuse);
}

/* `stack_id` is 0 for damage that a scan has found. */
void misuse_note_damage(struct ingest *ingest, enum wire_damage damage, uint64_t address, int64_t offset,
                        uint32_t stack_id);
void misuse_save(struct ingest *ingest);
