/* The heap errors of one process image: frees that contradict its accounts, and damage that --check has found. */
#pragma once

#include "daemon/accounts/accounts.h"
#include "daemon/traced/process.h"
#include "store/tables/error_rows.h"
#include "wire/guard.h"

/* A free site says where a block was freed. It is a return address, or this bit and a stack's id. */
#define FREE_SITE_IS_STACK (UINT64_C(1) << 63)

struct freed_block {
    uint64_t address;
    uint64_t size : 63;
    uint64_t freed_again : 1;
    uint64_t free_site;
    uint32_t counter_set;
    uint32_t older; /* the distance back to the previous free in the same bucket, or 0 */
};

/* The latest frees of malloc's blocks, which tell a double free from an invalid one. Noting a free must be cheap, so
 * the hash buckets are brought up to date only when a free is looked for. */
struct recent_frees {
    struct freed_block *blocks; /* a circular buffer, which doubles when it is full, up to a limit */
    uint64_t mask;              /* its size less one */
    uint64_t next_growth;       /* the `count` at which it doubles */
    uint64_t count;             /* of all frees so far */
    uint64_t indexed;           /* how many of them the buckets know */
    uint64_t *buckets;          /* for each, what `count` was just after its latest free */
};

struct heap_errors {
    struct traced_process *process;
    struct accounts *accounts;
    struct recent_frees frees;
    struct interner keys; /* gives each kind and set of stacks the number of its row */
    struct error_rows rows;
    bool has_unsaved;
    unsigned saved_kinds; /* a bit for each kind that the file says is watched for, and one more bit; 0 before a save */
};

void heap_errors_init(struct heap_errors *errors, struct traced_process *process, struct accounts *accounts);
void heap_errors_deinit(struct heap_errors *errors);
/* Call it once the process turns out to be checked, so that more frees are remembered from then on. */
void heap_errors_forget_frees(struct heap_errors *errors);

/* These two are the rare paths of heap_errors_note_free. */
void heap_errors_judge_free(struct heap_errors *errors, const struct origin *origin, uint64_t address,
                            uint64_t free_site, const struct live_block *block);
void heap_errors_grow(struct heap_errors *errors);

/* Call it before the accounts free or release `block`, which is an empty slot if no block has the address. */
static inline void heap_errors_note_free(struct heap_errors *errors, const struct origin *origin, uint64_t address,
                                         uint64_t free_site, const struct live_block *block)
{
    struct recent_frees *frees = &errors->frees;

    if (UNLIKELY(!block->address || block->form != origin->detail >> WIRE_FORM_SHIFT))
        heap_errors_judge_free(errors, origin, address, free_site, block);
    if (!block->address || origin->heap != HEAP_MALLOC)
        return;
    frees->blocks[frees->count++ & frees->mask] = (struct freed_block){
        .address = address, .size = block->size, .free_site = free_site, .counter_set = block->counter_set};
    if (UNLIKELY(frees->count == frees->next_growth))
        heap_errors_grow(errors);
}

/* `stack_id` is 0 for damage that a scan has found. */
void heap_errors_note_damage(struct heap_errors *errors, enum wire_damage damage, uint64_t address, int64_t offset,
                             uint32_t stack_id);
/* Adds the rows that have changed. */
void heap_errors_save(struct heap_errors *errors, struct batch *batch);
