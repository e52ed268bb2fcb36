#include "daemon/traced/stack_resolver.h"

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

static size_t step_count(const struct stack_resolver *resolver)
{
    return (size_t)1 << (HASH_BITS - resolver->step_shift);
}

static void make_steps(struct stack_resolver *resolver, uint32_t bits)
{
    free(resolver->steps);
    resolver->step_shift = HASH_BITS - bits;
    resolver->steps = memory_allocate(step_count(resolver), sizeof *resolver->steps);
}

/* The cache starts small, since most processes have few stacks and there may be thousands of processes. */
static void grow_steps_if_due(struct stack_resolver *resolver)
{
    uint32_t bits = HASH_BITS - resolver->step_shift;

    if (bits < MOST_STEP_BITS && resolver->step_misses > step_count(resolver))
        make_steps(resolver, bits + MORE_STEP_BITS);
}

void stack_resolver_init(struct stack_resolver *resolver, const struct modules *modules)
{
    *resolver = (struct stack_resolver){.modules = modules};
    make_steps(resolver, FIRST_STEP_BITS);
}

void stack_resolver_deinit(struct stack_resolver *resolver)
{
    free(resolver->steps);
    map_deinit(&resolver->python_ids);
    map_deinit(&resolver->address_ids);
}

void stack_resolver_empty_caches(struct stack_resolver *resolver)
{
    map_deinit(&resolver->address_ids);
    memset(resolver->steps, 0, step_count(resolver) * sizeof *resolver->steps);
    resolver->saw_address_outside_modules = false;
}

void stack_resolver_add_python(struct stack_resolver *resolver, uint64_t frame, const struct python_line *line)
{
    if (map_get(&resolver->python_ids, frame))
        return;
    map_put(&resolver->python_ids, frame, stack_table_add_python_line(resolver->modules->stack_table, line));
    resolver->python_text_bytes += strlen(line->function) + strlen(line->file);
}

/* A return address is looked up by the byte before it, which is part of the call instruction. */
static uint32_t find_address(struct stack_resolver *resolver, uint64_t address)
{
    uint32_t id = map_get(&resolver->address_ids, address);

    if (!id && address & WIRE_PYTHON_FRAME)
        id = map_get(&resolver->python_ids, address);
    if (id)
        return id;
    const struct loaded_module *module = modules_find_by_address(resolver->modules, address - 1);
    if (module)
        id =
            stack_table_find_address(resolver->modules->stack_table, module->row.binary_id, address - 1 - module->bias);
    else
        id = stack_table_find_address(resolver->modules->stack_table, 0, address);
    resolver->saw_cut_stack |= address == WIRE_FRAME_CUT;
    resolver->saw_address_outside_modules |= !module && address >= WIRE_MARKER_COUNT;
    map_put(&resolver->address_ids, address, id);
    return id;
}

void stack_resolver_extend(struct stack_resolver *resolver, struct stack_path *path, const uint64_t *frames,
                           uint32_t count)
{
    struct stack_table *stack_table = resolver->modules->stack_table;
    const struct wire_module *tracer = &resolver->modules->tracer;

    resolver->step_misses += count;
    grow_steps_if_due(resolver);
    stack_table_lock(stack_table);
    struct stack_table_size before = stack_table_size(stack_table);
    while (count) {
        uint64_t address = frames[--count];
        uint32_t parent = path->parts[path->depth].id;
        uint32_t hash = stack_path_hash(path->parts[path->depth].hash, address);
        bool is_left_out = address == WIRE_FRAME_NONE || (address > tracer->start && address <= tracer->end);
        uint32_t id =
            is_left_out ? parent : stack_table_find_stack(stack_table, parent, find_address(resolver, address));

        resolver->steps[hash >> resolver->step_shift] = (struct cached_step){address, parent, id};
        path->parts[++path->depth] = (struct path_part){id, hash};
    }
    struct stack_table_size after = stack_table_size(stack_table);
    stack_table_unlock(stack_table);
    resolver->added.addresses += after.addresses - before.addresses;
    resolver->added.nodes += after.nodes - before.nodes;
}
