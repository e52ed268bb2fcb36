/* The modules of one process, and the way from its return addresses to the stack table's stacks. */
#pragma once

#include "base/map.h"
#include "daemon/symbols/stack_table.h"

struct loaded_module {
    struct module_row row;
    uint64_t bias;
};

struct remembered_step {
    uint64_t address;
    uint32_t parent;
    uint32_t stack_id;
};

struct address_space {
    struct stack_table *stack_table;
    VECTOR(struct loaded_module) modules; /* by address */
    uint32_t loads;
    struct wire_module tracer;
    struct map python_ids; /* of addresses, by frame */
    bool saw_cut;
    bool saw_stray; /* an address outside all modules */
    /* Both hold run-time addresses, and are emptied when those change their meaning. */
    struct map address_ids;
    struct remembered_step *steps; /* a cache, which grows as it misses */
    uint32_t step_shift;           /* turns a hash into an index there */
    uint64_t step_misses;
    /* What it has brought to the stack table, which keeps that after the process has ended. */
    struct map binaries; /* the ids of all that it has loaded, as a set */
    struct stack_table_size added;
    uint64_t python_text_bytes;
};

/* A ring's latest stack: each of its outer parts, after the root. The hash of a part's addresses picks its remembered
 * step, so the lookups for one stack do not wait for each other. All zeros is empty. */
struct stack_path {
    uint32_t depth;
    uint32_t capacity;
    struct path_part {
        uint32_t id;
        uint32_t hash;
    } * parts;
};

/* Makes room for a stack of that depth. Fails if no stack can be so deep. */
bool stack_path_grow(struct stack_path *path, uint32_t depth);

static inline void stack_path_deinit(struct stack_path *path)
{
    free(path->parts);
    *path = (struct stack_path){0};
}

void address_space_init(struct address_space *space, struct stack_table *stack_table);
void address_space_deinit(struct address_space *space);

/* Fills in the row's number and addresses, and adds it to the batch. */
void address_space_load(struct address_space *space, struct module_row row, const struct wire_module *module,
                        struct batch *batch);
void address_space_unload(struct address_space *space, uint64_t start, int64_t ms, struct batch *batch);
void address_space_add_python(struct address_space *space, uint64_t frame, const struct python_line *line);
/* Returns NULL for an address outside all modules. */
const struct loaded_module *address_space_find(const struct address_space *space, uint64_t address);

void address_space_extend_slowly(struct address_space *space, struct stack_path *path, const uint64_t *frames,
                                 uint32_t count);

static inline uint32_t stack_path_hash(uint32_t outer_hash, uint64_t address)
{
    return (uint32_t)((outer_hash + address) * 0x9e3779b97f4a7c15 >> 32);
}

/* Applies a change of stack, as wire/records.h describes it. Fails if that is impossible. */
static inline bool address_space_follow(struct address_space *space, struct stack_path *path, uint32_t kept,
                                        const uint64_t *frames, uint32_t count)
{
    if (kept > path->depth || (kept + count >= path->capacity && !stack_path_grow(path, kept + count)))
        return false;
    const struct remembered_step *steps = space->steps;
    uint32_t shift = space->step_shift;
    struct path_part *part = &path->parts[kept];
    for (struct path_part now = *part; count; count--) {
        now.hash = stack_path_hash(now.hash, frames[count - 1]);
        const struct remembered_step *step = &steps[now.hash >> shift];

        if (step->address != frames[count - 1] || step->parent != now.id)
            break;
        now.id = step->stack_id;
        *++part = now;
    }
    path->depth = (uint32_t)(part - path->parts);
    if (count)
        address_space_extend_slowly(space, path, frames, count);
    return true;
}
