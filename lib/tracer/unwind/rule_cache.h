/* The rule (see frame_rule.h) for each return address. Each is worked out once, and kept in a hash table that threads
 * read without a lock. */
#pragma once

#include <stdatomic.h>

#include "tracer/unwind/frame_rule.h"

struct rule_entry {
    _Atomic uint64_t address;
    _Atomic uint64_t rule;
};

/* A table that was outgrown reads as all zeros, which a reader takes for a miss. */
struct rule_table {
    _Alignas(sizeof(struct rule_entry)) _Atomic uint64_t mask;
    size_t count; /* under the lock */
    struct rule_entry entries[] __attribute__((aligned(sizeof(struct rule_entry))));
};

extern HIDDEN struct rule_table *_Atomic rule_table;

/* Works out the rule and stores it. Takes the lock, and keeps errno. */
union rule rule_cache_learn(uintptr_t return_address);
/* Drops the rules for `range`, where a module has been loaded or unloaded. Called with the lock held. */
void rule_cache_forget(struct range range, bool unloaded);

ALWAYS_INLINE uint64_t rule_cache_hash(uintptr_t address)
{
    return address * 0x9e3779b97f4a7c15 >> 32;
}

ALWAYS_INLINE union rule rule_cache_find(uintptr_t return_address)
{
    struct rule_table *table = atomic_load_explicit(&rule_table, memory_order_acquire);
    uint64_t mask = atomic_load_explicit(&table->mask, memory_order_relaxed);

    for (uint64_t index = rule_cache_hash(return_address);; index++) {
        struct rule_entry *entry = &table->entries[index & mask];
        uint64_t address = atomic_load_explicit(&entry->address, memory_order_acquire);

        if (LIKELY(address == return_address)) {
            union rule rule = {.word = atomic_load_explicit(&entry->rule, memory_order_relaxed)};

            return LIKELY(rule.kind != RULE_UNKNOWN) ? rule : rule_cache_learn(return_address);
        }
        if (!address || !mask)
            return rule_cache_learn(return_address);
    }
}
