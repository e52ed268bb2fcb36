#include "viewer/server/flame.h"

#include <sys/param.h>

enum {
    NARROWEST_SHARE = 400, /* about three pixels */
    MAX_FRAMES = 900,      /* or so: more take a browser too long to draw */
    MAX_DEPTH = 2048,
    KEY_BASE = 36,
};

/* A frame of the graph stands for some calls with one label. */
struct member {
    uint32_t call;
    struct flame_weight weight;
};

typedef VECTOR(struct member) member_vector;

struct branch {
    uint32_t label;
    struct flame_weight weight;
    member_vector members;
};

typedef VECTOR(struct branch) branch_vector;

struct call_state {
    struct flame_weight held; /* with all its callees; like the next two, only from the callers down */
    uint32_t first_callee;
    uint32_t next_callee;
    uint32_t slot; /* while a frame is split: its place among the successors, plus one */
};

struct building {
    struct flame *flame;
    const struct outline *outline;
    bool inverted;
    struct call_state *calls;
    uint32_t *branch_by_label; /* while a frame is split: an index plus one */
    member_vector successors;
    uint64_t narrowest;
};

static void building_deinit(struct building *building)
{
    free(building->calls);
    free(building->branch_by_label);
    VECTOR_FREE(&building->successors);
}

/* A callee's id is always higher than its caller's. */
static void link_callees(struct building *building, const struct flame_weight *weights)
{
    for (uint32_t id = (uint32_t)building->outline->calls.count - 1; id; id--) {
        struct call_state *call = &building->calls[id];
        struct call_state *caller = &building->calls[building->outline->calls.items[id].caller];

        flame_weight_add(&call->held, weights[id]);
        if (!flame_width(call->held))
            continue;
        flame_weight_add(&caller->held, call->held);
        call->next_callee = caller->first_callee;
        caller->first_callee = id;
    }
}

static void find_callees(struct building *building, const member_vector *members)
{
    VECTOR_EACH (member, members)
        for (uint32_t id = building->calls[member->call].first_callee; id; id = building->calls[id].next_callee)
            *VECTOR_ADD(&building->successors) = (struct member){id, building->calls[id].held};
}

static void find_callers(struct building *building, const member_vector *members)
{
    VECTOR_EACH (member, members) {
        uint32_t id = building->outline->calls.items[member->call].caller;
        uint32_t *slot = &building->calls[id].slot;

        if (!id)
            continue;
        if (!*slot) {
            VECTOR_ADD(&building->successors)->call = id;
            *slot = (uint32_t)building->successors.count;
        }
        flame_weight_add(&building->successors.items[*slot - 1].weight, member->weight);
    }
    VECTOR_EACH (successor, &building->successors)
        building->calls[successor->call].slot = 0;
}

static int compare_branches(const void *left_pointer, const void *right_pointer, void *context)
{
    const struct branch *left = left_pointer;
    const struct branch *right = right_pointer;
    const struct label *labels = context;

    if (flame_width(left->weight) != flame_width(right->weight))
        return flame_width(left->weight) > flame_width(right->weight) ? -1 : 1;
    return strcmp(labels[left->label].name, labels[right->label].name);
}

/* Takes the successors. Only the branches that are wide enough get their members. */
static void sort_into_branches(struct building *building, branch_vector *branches)
{
    const struct outline_call *calls = building->outline->calls.items;

    VECTOR_EACH (successor, &building->successors) {
        uint32_t *number = &building->branch_by_label[calls[successor->call].label];

        if (!*number) {
            VECTOR_ADD(branches)->label = calls[successor->call].label;
            *number = (uint32_t)branches->count;
        }
        flame_weight_add(&branches->items[*number - 1].weight, successor->weight);
    }
    if (!branches->count)
        return;
    VECTOR_EACH (successor, &building->successors) {
        struct branch *branch = &branches->items[building->branch_by_label[calls[successor->call].label] - 1];

        if (flame_width(branch->weight) >= building->narrowest)
            *VECTOR_ADD(&branch->members) = *successor;
    }
    VECTOR_EACH (branch, branches)
        building->branch_by_label[branch->label] = 0;
    building->successors.count = 0;
    qsort_r(branches->items, branches->count, sizeof *branches->items, compare_branches,
            building->outline->labels.items);
}

/* Returns NULL at the end of the focus, or where the graph has no such frame. */
static const struct branch *follow_focus(const struct building *building, const branch_vector *branches,
                                         const char **focus)
{
    char *end = NULL;

    if (!*focus)
        return NULL;
    unsigned long key = strtoul(*focus, &end, KEY_BASE);
    *focus = *end == '.' ? end + 1 : NULL;
    VECTOR_EACH (branch, branches)
        if (building->outline->labels.items[branch->label].key == key)
            return branch;
    return NULL;
}

/* Adds a frame whose successors have been found. Until the focus is reached, no branch is too narrow. */
static void add_frame(struct building *building, struct flame_frame frame, const char *focus)
{
    branch_vector branches = {0};

    *VECTOR_ADD(building->flame) = frame;
    sort_into_branches(building, &branches);
    const struct branch *chosen = follow_focus(building, &branches, &focus);
    if (!chosen && !building->narrowest)
        building->narrowest = MAX(flame_width(frame.weight) / NARROWEST_SHARE, 1);
    VECTOR_EACH (branch, &branches) {
        if (frame.depth < MAX_DEPTH &&
            (chosen ? branch == chosen : flame_width(branch->weight) >= building->narrowest)) {
            (building->inverted ? find_callers : find_callees)(building, &branch->members);
            VECTOR_FREE(&branch->members);
            add_frame(building, (struct flame_frame){frame.depth + 1, branch->label, branch->weight},
                      chosen ? focus : NULL);
        }
        VECTOR_FREE(&branch->members);
    }
    VECTOR_FREE(&branches);
}

static int compare_widths(const void *left, const void *right)
{
    return (*(const uint64_t *)left < *(const uint64_t *)right) - (*(const uint64_t *)left > *(const uint64_t *)right);
}

/* No frame is wider than the one that holds it, so what is left is still a tree. */
static void keep_widest(struct flame *flame)
{
    size_t kept = 0;

    if (flame->count <= MAX_FRAMES)
        return;
    AUTO_FREE uint64_t *widths = memory_allocate(flame->count, sizeof *widths);
    for (size_t index = 0; index < flame->count; index++)
        widths[index] = flame_width(flame->items[index].weight);
    qsort(widths, flame->count, sizeof *widths, compare_widths);
    VECTOR_EACH (frame, flame)
        if (flame_width(frame->weight) >= widths[MAX_FRAMES - 1])
            flame->items[kept++] = *frame;
    flame->count = kept;
}

void flame_build(struct flame *flame, const struct outline *outline, const struct flame_weight *weights,
                 const struct query *query)
{
    CLEANUP(building_deinit)
    struct building building = {
        .flame = flame,
        .outline = outline,
        .inverted = query->inverted,
        .calls = memory_allocate(outline->calls.count, sizeof(struct call_state)),
        .branch_by_label = memory_allocate(outline->labels.count, sizeof(uint32_t)),
    };
    struct flame_frame root = {0};

    for (uint32_t id = 0; id < outline->calls.count; id++) {
        flame_weight_add(&root.weight, weights[id]);
        if (query->inverted && id && flame_width(weights[id]))
            *VECTOR_ADD(&building.successors) = (struct member){id, weights[id]};
    }
    if (!query->inverted) {
        link_callees(&building, weights);
        find_callees(&building, &(member_vector){&(struct member){0}, 1, 1});
    }
    add_frame(&building, root, query->focus);
    keep_widest(flame);
}
