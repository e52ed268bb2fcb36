/* Turns the return addresses of one process image into the ids of stacks in the stack table.
 *
 * A stack's id follows from its caller's id and one address. Such steps are cached here, so that the usual stack needs
 * neither the stack table nor its lock. */
#pragma once

#include "daemon/traced/modules.h"

struct cached_step {
    uint64_t address;
    uint32_t parent;
    uint32_t stack_id;
};

struct stack_resolver {
    const struct modules *modules;
    struct map python_ids; /* the stack table's address ids, by the frame that the tracer sends for a line of Python */
    bool saw_cut_stack;
    bool saw_address_outside_modules;
    /* These two caches are keyed by run-time addresses, so a load or an unload can make them wrong. */
    struct map address_ids;
    struct cached_step *steps; /* it grows as it misses */
    uint32_t step_shift;       /* turns a hash into an index in `steps` */
    uint64_t step_misses;
    /* What this process has added to the stack table, which keeps it after the process has ended. */
    struct stack_table_size added;
    uint64_t python_text_bytes;
};

/* The latest stack of a ring. Part N is the stack of its N outermost frames. A part's hash, which picks its cached
 * step, depends only on addresses, so the processor can run the lookups of one stack at the same time. All zeros is
 * empty. */
struct stack_path {
    uint32_t depth;
    uint32_t capacity;
    struct path_part {
        uint32_t id;
        uint32_t hash;
    } * parts;
};

/* Makes room for a stack of that depth. Fails if no tracer sends a stack so deep. */
bool stack_path_grow(struct stack_path *path, uint32_t depth);

static inline void stack_path_deinit(struct stack_path *path)
{
    free(path->parts);
    *path = (struct stack_path){0};
}

void stack_resolver_init(struct stack_resolver *resolver, const struct modules *modules);
void stack_resolver_deinit(struct stack_resolver *resolver);

/* Call it after an unload, and after a load if `saw_address_outside_modules` is set. */
void stack_resolver_empty_caches(struct stack_resolver *resolver);
void stack_resolver_add_python(struct stack_resolver *resolver, uint64_t frame, const struct python_line *line);

/* The part of stack_resolver_follow that handles the frames for which no step is cached. */
void stack_resolver_extend(struct stack_resolver *resolver, struct stack_path *path, const uint64_t *frames,
                           uint32_t count);

static inline uint32_t stack_path_hash(uint32_t outer_hash, uint64_t address)
{
    return (uint32_t)((outer_hash + address) * 0x9e3779b97f4a7c15 >> 32);
}

/* Keeps the `kept` outermost frames of the path, and adds `frames`, which come innermost first. Fails if the path has
 * fewer frames than that, or would get too many. */
static inline bool stack_resolver_follow(struct stack_resolver *resolver, struct stack_path *path, uint32_t kept,
                                         const uint64_t *frames, uint32_t count)
{
    if (kept > path->depth || (kept + count >= path->capacity && !stack_path_grow(path, kept + count)))
        return false;
    const struct cached_step *steps = resolver->steps;
    uint32_t shift = resolver->step_shift;
    struct path_part *part = &path->parts[kept];
    for (struct path_part now = *part; count; count--) {
        now.hash = stack_path_hash(now.hash, frames[count - 1]);
        const struct cached_step *step = &steps[now.hash >> shift];

        if (step->address != frames[count - 1] || step->parent != now.id)
            break;
        now.id = step->stack_id;
        *++part = now;
    }
    path->depth = (uint32_t)(part - path->parts);
    if (count)
        stack_resolver_extend(resolver, path, frames, count);
    return true;
}
