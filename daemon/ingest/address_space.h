/* The modules of one process, and the way from its return addresses to the catalog's stacks. */
#pragma once

#include "base/map.h"
#include "daemon/catalog.h"

struct loaded_module {
    struct module_row row;
    uint64_t bias;
};

struct remembered_step {
    uint64_t address;
    uint32_t parent;
    uint32_t stack_id;
};

enum { REMEMBERED_STEP_BITS = 14 };

struct address_space {
    struct catalog *catalog;
    VECTOR(struct loaded_module) modules; /* by address */
    uint32_t loads;
    bool saw_cut;
    bool saw_stray; /* an address outside all modules */
    /* Both hold run-time addresses, and are emptied when those change their meaning. */
    struct map address_ids;
    struct remembered_step steps[1 << REMEMBERED_STEP_BITS];
};

/* A lane's latest stack: the id of each of its outer parts, after the root. */
struct stack_path {
    uint32_t depth;
    uint32_t ids[WIRE_MAX_FRAMES + 1];
};

void address_space_deinit(struct address_space *space);

/* Fills in the row's number and addresses, and adds it to the batch. */
void address_space_load(struct address_space *space, struct module_row row, const struct wire_module *module,
                        struct batch *batch);
void address_space_unload(struct address_space *space, uint64_t start, int64_t ms, struct batch *batch);
/* Returns NULL for an address outside all modules. */
const struct loaded_module *address_space_find(const struct address_space *space, uint64_t address);

void address_space_extend_slowly(struct address_space *space, struct stack_path *path, const uint64_t *frames,
                                 uint32_t count);

static inline struct remembered_step *address_space_step(struct address_space *space, uint32_t parent, uint64_t address)
{
    return &space->steps[(address ^ (uint64_t)parent << 24) * 0x9e3779b97f4a7c15 >> (64 - REMEMBERED_STEP_BITS)];
}

/* Applies a change of stack, as wire/records.h describes it. Fails if that is impossible. */
static inline bool address_space_follow(struct address_space *space, struct stack_path *path, uint32_t kept,
                                        const uint64_t *frames, uint32_t count)
{
    if (kept > path->depth || kept + count > WIRE_MAX_FRAMES)
        return false;
    uint32_t *id = &path->ids[kept];
    for (uint32_t parent = *id; count; count--) {
        const struct remembered_step *step = address_space_step(space, parent, frames[count - 1]);

        if (step->address != frames[count - 1] || step->parent != parent)
            break;
        parent = step->stack_id;
        *++id = parent;
    }
    path->depth = (uint32_t)(id - path->ids);
    if (count)
        address_space_extend_slowly(space, path, frames, count);
    return true;
}
