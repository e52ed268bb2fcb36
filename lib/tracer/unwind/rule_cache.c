#include "tracer/unwind/rule_cache.h"

#include "tracer/cpu.h"
#include "tracer/modules/module_list.h"
#include "tracer/system/lock.h"

enum { FIRST_CAPACITY = 4096, GROWTH = 4 };

static union {
    struct rule_table table;
    char space[sizeof(struct rule_table) + sizeof(struct rule_entry)];
} empty;

struct rule_table *_Atomic rule_table = &empty.table;

/* Under the lock. Some rules are for addresses outside all modules, and so go stale when a module is loaded there. */
static bool has_stray_rules;

static struct rule_entry *find_entry(struct rule_table *table, uint64_t address)
{
    for (uint64_t index = rule_cache_hash(address);; index++) {
        struct rule_entry *entry = &table->entries[index & table->mask];

        if (!entry->address || entry->address == address)
            return entry;
    }
}

static void put(struct rule_table *table, uint64_t address, uint64_t rule)
{
    struct rule_entry *entry = find_entry(table, address);

    if (!entry->address)
        table->count++;
    atomic_store_explicit(&entry->rule, rule, memory_order_relaxed);
    atomic_store_explicit(&entry->address, address, memory_order_release);
}

static size_t table_size(size_t capacity)
{
    return sizeof(struct rule_table) + capacity * sizeof(struct rule_entry);
}

/* The old table is never unmapped, since a reader may still be in it; its pages are given back. */
static bool grow(void)
{
    struct rule_table *old = rule_table;
    size_t old_capacity = old->mask + 1;
    size_t capacity = FIRST_CAPACITY;

    while (capacity < old->count * GROWTH)
        capacity *= 2;
    struct rule_table *table = system_map_file(NULL, table_size(capacity), PROT_READ | PROT_WRITE,
                                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (!table)
        return false;
    system_own(table, table_size(capacity));
    table->mask = capacity - 1;
    for (struct rule_entry *entry = old->entries; entry < old->entries + old_capacity; entry++)
        if (entry->rule)
            put(table, entry->address, entry->rule);
    atomic_store_explicit(&rule_table, table, memory_order_release);
    if (old != &empty.table)
        system_call(SYS_madvise, old, table_size(old_capacity), MADV_DONTNEED);
    return true;
}

struct lookup {
    uintptr_t return_address;
    union rule rule;
};

static void read_and_keep(void *context)
{
    struct lookup *lookup = context;
    uintptr_t call = lookup->return_address - 1; /* a call may be a function's last instruction */
    const struct module *module = module_list_find(call);

    lookup->rule = frame_rule_read(module, call);
    has_stray_rules |= !module;
    if (rule_table->count * 2 < rule_table->mask || grow())
        put(rule_table, lookup->return_address, lookup->rule.word);
}

COLD union rule rule_cache_learn(uintptr_t return_address)
{
    KEEP_ERRNO;
    struct lookup lookup = {.return_address = return_address};

    if (return_address == WIRE_FRAME_NONE)
        return (union rule){.kind = RULE_END};
    HOLD_LOCK;
    own_stack_run(read_and_keep, &lookup);
    return lookup.rule;
}

void rule_cache_forget(struct range range, bool unloaded)
{
    struct rule_table *table = rule_table;

    if (!unloaded && !has_stray_rules)
        return;
    for (struct rule_entry *entry = table->entries; entry <= table->entries + table->mask; entry++)
        if (range_contains(range, atomic_load_explicit(&entry->address, memory_order_relaxed) - 1))
            atomic_store_explicit(&entry->rule, 0, memory_order_relaxed);
}
