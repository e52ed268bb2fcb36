#include "tracer/x86_64/rules.h"

#include "tracer/lock.h"
#include "tracer/modules.h"
#include "tracer/x86_64/libunwind.h"

enum { FIRST_CAPACITY = 4096, GROWTH = 4, WORD = 8 };

/* libunwind steps the frame with these in place of real registers, and what comes out shows what it did with them.
 * No real address is this high. They are odd, so that a rule that rounds a register cannot pass for a plain offset. */
#define MARK_SP UINT64_C(0x4000010000000001)
#define MARK_BP UINT64_C(0x4000020000000001)
#define MARK_OTHER UINT64_C(0x4000030000000001)
#define MARK_LOWEST UINT64_C(0x4000000000000000)
#define LOADED UINT64_C(0x0100000000000000) /* a load from a marked address gives the address plus this */

static union {
    struct rule_table table;
    char space[sizeof(struct rule_table) + sizeof(struct rule_entry)];
} empty;

struct rule_table *_Atomic rule_table = &empty.table;

/* Under the lock. */
static size_t rule_count;
static bool has_stray_rules; /* for addresses outside all modules */

static bool read_marked(struct walk_source *source, unw_word_t address, unw_word_t *value)
{
    (void)source;
    *value = address + LOADED;
    return address >= MARK_LOWEST;
}

static bool is_offset(uint64_t value, uint64_t base, int64_t limit, int64_t *offset)
{
    *offset = (int64_t)(value - base);
    return *offset >= -limit && *offset <= limit && *offset % WORD == 0;
}

static union rule classify(uint64_t cfa, uint64_t return_address, uint64_t bp)
{
    union rule rule = {.kind = RULE_IRREGULAR};
    int64_t cfa_offset = 0;
    int64_t bp_offset = 0;
    enum rule_kind kind = RULE_THROUGH_BP;

    if (is_offset(cfa, MARK_SP, INT32_MAX, &cfa_offset) && cfa_offset > 0)
        kind = RULE_FROM_SP;
    else if (is_offset(cfa, MARK_BP, INT32_MAX, &cfa_offset))
        kind = RULE_FROM_BP;
    else if (!is_offset(cfa, MARK_BP + LOADED, INT32_MAX, &cfa_offset))
        return rule;
    if (return_address != cfa - WORD + LOADED)
        return rule;
    if (bp != MARK_BP && !is_offset(bp - LOADED, kind == RULE_THROUGH_BP ? MARK_BP : cfa, INT16_MAX, &bp_offset))
        return rule;
    /* The walk checks that the frame can be read, from its stack pointer up to the CFA, and reads nothing above. */
    if (kind == RULE_THROUGH_BP ? cfa_offset > 0 || bp_offset > 0 : bp != MARK_BP && bp_offset >= 0)
        return rule;
    return (union rule){
        .cfa_offset = (int32_t)cfa_offset, .bp_offset = (int16_t)bp_offset, .kind = kind, .saves_bp = bp != MARK_BP};
}

static union rule ask_libunwind(uintptr_t return_address)
{
    struct walk_source source = {.read = read_marked};

    for (size_t number = 0; number < COUNT_OF(source.registers); number++)
        source.registers[number] = MARK_OTHER;
    source.registers[UNW_X86_64_RSP] = MARK_SP;
    source.registers[UNW_X86_64_RBP] = MARK_BP;
    source.registers[UNW_X86_64_RIP] = return_address - 1; /* a call may be a function's last instruction */
    libunwind_begin(&source);
    switch (libunwind_step()) {
    case STEP_MOVED:
        return classify(libunwind_register(UNW_REG_SP), libunwind_register(UNW_REG_IP),
                        libunwind_register(UNW_X86_64_RBP));
    case STEP_END:
        return (union rule){.kind = RULE_END};
    default:
        return (union rule){.kind = source.lacks_unwind_data ? RULE_NO_DATA : RULE_IRREGULAR};
    }
}

static struct rule_entry *find_entry(struct rule_table *table, uint64_t address)
{
    for (uint64_t index = rules_hash(address);; index++) {
        struct rule_entry *entry = &table->entries[index & table->mask];

        if (!entry->address || entry->address == address)
            return entry;
    }
}

static void put(struct rule_table *table, uint64_t address, uint64_t rule)
{
    struct rule_entry *entry = find_entry(table, address);

    rule_count += !entry->address;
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

    while (capacity < rule_count * GROWTH)
        capacity *= 2;
    struct rule_table *table = system_map_file(NULL, table_size(capacity), PROT_READ | PROT_WRITE,
                                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (!table)
        return false;
    system_own(table, table_size(capacity));
    table->mask = capacity - 1;
    rule_count = 0;
    for (struct rule_entry *entry = old->entries; entry < old->entries + old_capacity; entry++)
        if (entry->rule)
            put(table, entry->address, entry->rule);
    atomic_store_explicit(&rule_table, table, memory_order_release);
    if (old != &empty.table)
        syscall(SYS_madvise, old, table_size(old_capacity), MADV_DONTNEED);
    return true;
}

COLD union rule rules_learn(uintptr_t return_address)
{
    KEEP_ERRNO;

    if (return_address == WIRE_FRAME_NONE)
        return (union rule){.kind = RULE_END};
    lock_take();
    union rule rule = ask_libunwind(return_address);
    if (rule.kind == RULE_NO_DATA && !modules_find(return_address))
        has_stray_rules = true;
    if (rule_count * 2 < rule_table->mask || grow())
        put(rule_table, return_address, rule.word);
    lock_release();
    return rule;
}

void rules_forget(struct range range, bool unloaded)
{
    struct rule_table *table = rule_table;

    if (!unloaded && !has_stray_rules)
        return;
    for (struct rule_entry *entry = table->entries; entry <= table->entries + table->mask; entry++)
        if (range_contains(range, atomic_load_explicit(&entry->address, memory_order_relaxed) - 1))
            atomic_store_explicit(&entry->rule, 0, memory_order_relaxed);
}
