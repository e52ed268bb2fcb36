#include "snapshot/holders/paths.h"

void paths_init(struct paths *paths UNUSED, struct python_heap *python UNUSED,
                const struct python_frames *frames UNUSED, const struct object_graph *graph UNUSED)
{
}

void paths_deinit(struct paths *paths UNUSED)
{
}

enum node_role paths_role(struct paths *paths UNUSED, uint32_t node UNUSED)
{
    return 0;
}

char *paths_describe(struct paths *paths UNUSED, uint32_t node UNUSED)
{
    return 0;
}
