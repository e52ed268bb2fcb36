#include "daemon/decode/address_space.h"

#include <sys/param.h>

enum { HASH_BITS = 32, FIRST_STEP_BITS = 9, MORE_STEP_BITS = 3, MOST_STEP_BITS = 15 };

bool stack_path_grow(struct stack_path *path, uint32_t depth)
{
    if (depth > WIRE_MAX_MERGED)
        return false;
    path->capacity = MIN(2 * depth, WIRE_MAX_MERGED) + 1;
    path->parts = memory_resize(path->parts, path->capacity, sizeof *path->parts);
    path->parts[0] = (struct path_part){0};
    return true;
}

static size_t step_count(const struct address_space *space)
{
    return (size_t)1 << (HASH_BITS - space->step_shift);
}

static void make_steps(struct address_space *space, uint32_t bits)
{
    free(space->steps);
    space->step_shift = HASH_BITS - bits;
    space->steps = memory_allocate(step_count(space), sizeof *space->steps);
}

/* Most processes have few stacks, and there may be thousands of processes. */
static void grow_steps_if_due(struct address_space *space)
{
    uint32_t bits = HASH_BITS - space->step_shift;

    if (bits < MOST_STEP_BITS && space->step_misses > step_count(space))
        make_steps(space, bits + MORE_STEP_BITS);
}

void address_space_init(struct address_space *space, struct stack_table *stack_table)
{
    *space = (struct address_space){.stack_table = stack_table};
    make_steps(space, FIRST_STEP_BITS);
}

void address_space_deinit(struct address_space *space)
{
    free(space->steps);
    VECTOR_FREE(&space->modules);
    map_deinit(&space->binaries);
    map_deinit(&space->python_ids);
    map_deinit(&space->address_ids);
}

static void forget_addresses(struct address_space *space)
{
    map_deinit(&space->address_ids);
    memset(space->steps, 0, step_count(space) * sizeof *space->steps);
    space->saw_stray = false;
}

/* How many modules start at or below `address`. */
static size_t count_below(const struct address_space *space, uint64_t address)
{
    size_t low = 0;
    size_t high = space->modules.count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (address < space->modules.items[middle].row.start)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

const struct loaded_module *address_space_find(const struct address_space *space, uint64_t address)
{
    size_t below = count_below(space, address);

    return below && address < space->modules.items[below - 1].row.end ? &space->modules.items[below - 1] : NULL;
}

void address_space_load(struct address_space *space, struct module_row row, const struct wire_module *module,
                        struct batch *batch)
{
    size_t index = count_below(space, module->start);

    row.number = ++space->loads;
    row.start = module->start;
    row.end = module->end;
    batch_put_module(batch, &row);
    map_put(&space->binaries, row.binary_id, 1);
    VECTOR_RESERVE(&space->modules, space->modules.count + 1);
    struct loaded_module *place = space->modules.items + index;
    memmove(place + 1, place, (space->modules.count++ - index) * sizeof *place);
    *place = (struct loaded_module){row, module->bias};
    if (module->flags & WIRE_MODULE_TRACER)
        space->tracer = *module;
    if (space->saw_stray)
        forget_addresses(space);
}

void address_space_unload(struct address_space *space, uint64_t start, int64_t ms, struct batch *batch)
{
    size_t below = count_below(space, start);

    if (!below || space->modules.items[below - 1].row.start != start)
        return;
    struct loaded_module *module = &space->modules.items[below - 1];
    module->row.unloaded_ms = ms;
    batch_put_module(batch, &module->row);
    memmove(module, module + 1, (space->modules.count-- - below) * sizeof *module);
    forget_addresses(space);
}

void address_space_add_python(struct address_space *space, uint64_t frame, const struct python_line *line)
{
    if (map_get(&space->python_ids, frame))
        return;
    map_put(&space->python_ids, frame, stack_table_add_python_line(space->stack_table, line));
    space->python_text_bytes += strlen(line->function) + strlen(line->file);
}

/* A return address is named by the byte before it, which is in the call. */
static uint32_t find_address(struct address_space *space, uint64_t address)
{
    uint32_t id = map_get(&space->address_ids, address);

    if (!id && address & WIRE_PYTHON_FRAME)
        id = map_get(&space->python_ids, address);

    if (id)
        return id;
    const struct loaded_module *module = address_space_find(space, address - 1);
    if (module)
        id = stack_table_find_address(space->stack_table, module->row.binary_id, address - 1 - module->bias);
    else
        id = stack_table_find_address(space->stack_table, 0, address);
    space->saw_cut |= address == WIRE_FRAME_CUT;
    space->saw_stray |= !module && address >= WIRE_MARKER_COUNT;
    map_put(&space->address_ids, address, id);
    return id;
}

void address_space_extend_slowly(struct address_space *space, struct stack_path *path, const uint64_t *frames,
                                 uint32_t count)
{
    space->step_misses += count;
    grow_steps_if_due(space);
    stack_table_lock(space->stack_table);
    struct stack_table_size before = stack_table_size(space->stack_table);
    while (count) {
        uint64_t address = frames[--count];
        uint32_t parent = path->parts[path->depth].id;
        uint32_t hash = stack_path_hash(path->parts[path->depth].hash, address);
        uint32_t id = address == WIRE_FRAME_NONE || (address > space->tracer.start && address <= space->tracer.end)
                          ? parent
                          : stack_table_find_stack(space->stack_table, parent, find_address(space, address));

        space->steps[hash >> space->step_shift] = (struct remembered_step){address, parent, id};
        path->parts[++path->depth] = (struct path_part){id, hash};
    }
    struct stack_table_size after = stack_table_size(space->stack_table);
    stack_table_unlock(space->stack_table);
    space->added.addresses += after.addresses - before.addresses;
    space->added.nodes += after.nodes - before.nodes;
}
