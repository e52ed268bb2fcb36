#include "inject/backtrace.h"

#include "wire/unwind_accessors.h"

enum { BLOCK_SIZE = 1024, CACHED_BLOCKS = 256 };

/* libunwind reads a word at a time, and each read from another process is a system call, so whole blocks are cached. */
struct walk {
    const struct target *target;
    const cpu_registers *registers;
    uint64_t block_numbers[CACHED_BLOCKS];
    uint8_t blocks[CACHED_BLOCKS][BLOCK_SIZE];
};

/* This never fails with UNW_ENOINFO, which would make libunwind guess at a frame that has no unwind data. */
static int find_procedure(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *procedure, int need_rules,
                          void *context)
{
    const struct target_module *module = target_module_at(((struct walk *)context)->target, address);

    if (!module || !module->functions.count)
        return -UNW_EINVAL;
    unw_dyn_info_t table = {
        .start_ip = module->start,
        .end_ip = module->end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = module->image.bias + module->functions.base,
                  .table_data = module->image.bias + module->functions.entries,
                  .table_len = module->functions.count},
    };
    return search_unwind_table(space, address, &table, procedure, need_rules, context) == 0 ? 0 : -UNW_EINVAL;
}

static int access_memory(unw_addr_space_t space UNUSED, unw_word_t address, unw_word_t *value, int write, void *context)
{
    struct walk *walk = context;
    uint64_t number = address / BLOCK_SIZE;
    size_t slot = number % CACHED_BLOCKS;

    if (write || !number)
        return -UNW_EINVAL;
    if (address % BLOCK_SIZE > BLOCK_SIZE - sizeof *value)
        return target_read(walk->target, address, value, sizeof *value) ? 0 : -UNW_EINVAL;
    if (walk->block_numbers[slot] != number &&
        !target_read(walk->target, number * BLOCK_SIZE, walk->blocks[slot], BLOCK_SIZE))
        return -UNW_EINVAL;
    walk->block_numbers[slot] = number;
    memcpy(value, walk->blocks[slot] + address % BLOCK_SIZE, sizeof *value);
    return 0;
}

static int access_register(unw_addr_space_t space UNUSED, unw_regnum_t number, unw_word_t *value, int write,
                           void *context)
{
    return !write && registers_get_dwarf(((struct walk *)context)->registers, (size_t)number, value) ? 0 : -UNW_EBADREG;
}

void backtrace_take(struct backtrace *backtrace, const struct target *target, const cpu_registers *registers)
{
    static unw_accessors_t accessors = UNWIND_ACCESSORS(find_procedure, access_memory, access_register);
    static unw_addr_space_t space;
    static struct walk walk;
    unw_cursor_t cursor;
    unw_word_t address = 0;
    unw_word_t stack_pointer = 0;

    walk.target = target;
    walk.registers = registers;
    memset(walk.block_numbers, 0, sizeof walk.block_numbers);
    backtrace->frames[0] = registers_get(registers, REGISTER_PC);
    backtrace->is_in_handler = false;
    backtrace->count = 1;
    if (!space)
        space = unw_create_addr_space(&accessors, 0);
    if (!space || unw_init_remote(&cursor, space, &walk) != 0)
        return;
    while (backtrace->count < BACKTRACE_MAX_FRAMES && unw_step(&cursor) > 0 &&
           unw_get_reg(&cursor, UNW_REG_IP, &address) == 0 && address &&
           unw_get_reg(&cursor, UNW_REG_SP, &stack_pointer) == 0) {
        backtrace->is_in_handler = registers_read_signal_frame(&backtrace->interrupted, target, address, stack_pointer);
        if (backtrace->is_in_handler)
            return;
        backtrace->frames[backtrace->count++] = address - 1;
    }
}
