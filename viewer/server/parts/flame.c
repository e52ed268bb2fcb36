/* A flame graph, pruned to what can be seen. Only the branches that are wide enough are ever worked out. */
#include "base/sort.h"
#include "viewer/server/parts/parts.h"

enum {
    NARROWEST_SHARE = 400, /* a frame below 1/400 of the graph, about three pixels, is left out */
    MAX_FRAMES = 900,      /* ties may add a few; more take a browser too long to draw */
    MAX_DEPTH = 2048,
    KEY_BASE = 36,
};

/* A frame's width is the sum of both amounts. Only the measure `change` has a loss. */
struct flame_weight {
    uint64_t gained;
    uint64_t lost;
};

struct flame_frame {
    uint32_t depth;
    uint32_t label; /* 0 at the root */
    struct flame_weight weight;
};

/* In depth-first order, the widest child first. */
typedef VECTOR(struct flame_frame) flame_vector;

/* One of the calls that a frame of the graph stands for. They all have the same label. */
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
    struct flame_weight held; /* including its callees. This and the next two are unused in an inverted graph */
    uint32_t first_callee;
    uint32_t next_callee;
    uint32_t slot; /* while a frame is split: its place among the successors, plus one */
};

struct builder {
    flame_vector *flame;
    const struct flame_tree *tree;
    bool inverted;
    struct call_state *calls;
    uint32_t *branch_by_label; /* while a frame is split: an index plus one */
    member_vector successors;  /* the callees, or in an inverted graph the callers, of the frame that is being split */
    uint64_t narrowest;
};

static uint64_t flame_width(struct flame_weight weight)
{
    return weight.gained + weight.lost;
}

static void flame_weight_add(struct flame_weight *sum, struct flame_weight weight)
{
    sum->gained += weight.gained;
    sum->lost += weight.lost;
}

static void builder_deinit(struct builder *builder)
{
    free(builder->calls);
    free(builder->branch_by_label);
    VECTOR_FREE(&builder->successors);
}

/* Links each call to its callees and adds up their weights. A callee's id is always higher than its caller's. */
static void link_callees(struct builder *builder, const struct flame_weight *weights)
{
    for (uint32_t id = (uint32_t)builder->tree->calls.count - 1; id; id--) {
        struct call_state *call = &builder->calls[id];
        struct call_state *caller = &builder->calls[builder->tree->calls.items[id].caller];

        flame_weight_add(&call->held, weights[id]);
        if (!flame_width(call->held))
            continue;
        flame_weight_add(&caller->held, call->held);
        call->next_callee = caller->first_callee;
        caller->first_callee = id;
    }
}

static void find_callees(struct builder *builder, const member_vector *members)
{
    VECTOR_EACH (member, members)
        for (uint32_t id = builder->calls[member->call].first_callee; id; id = builder->calls[id].next_callee)
            *VECTOR_ADD(&builder->successors) = (struct member){id, builder->calls[id].held};
}

static void find_callers(struct builder *builder, const member_vector *members)
{
    VECTOR_EACH (member, members) {
        uint32_t id = builder->tree->calls.items[member->call].caller;
        uint32_t *slot = &builder->calls[id].slot;

        if (!id)
            continue;
        if (!*slot) {
            VECTOR_ADD(&builder->successors)->call = id;
            *slot = (uint32_t)builder->successors.count;
        }
        flame_weight_add(&builder->successors.items[*slot - 1].weight, member->weight);
    }
    VECTOR_EACH (successor, &builder->successors)
        builder->calls[successor->call].slot = 0;
}

static int compare_branches(const void *left_pointer, const void *right_pointer, void *context)
{
    const struct branch *left = left_pointer;
    const struct branch *right = right_pointer;
    const struct label *labels = context;

    return DESCENDING(flame_width(left->weight), flame_width(right->weight))
               ?: strcmp(labels[left->label].name, labels[right->label].name);
}

/* Groups the successors by label, and empties their list. Only the branches that are wide enough get their members. */
static void sort_into_branches(struct builder *builder, branch_vector *branches)
{
    const struct flame_tree_call *calls = builder->tree->calls.items;

    VECTOR_EACH (successor, &builder->successors) {
        uint32_t *number = &builder->branch_by_label[calls[successor->call].label];

        if (!*number) {
            VECTOR_ADD(branches)->label = calls[successor->call].label;
            *number = (uint32_t)branches->count;
        }
        flame_weight_add(&branches->items[*number - 1].weight, successor->weight);
    }
    if (!branches->count)
        return;
    VECTOR_EACH (successor, &builder->successors) {
        struct branch *branch = &branches->items[builder->branch_by_label[calls[successor->call].label] - 1];

        if (flame_width(branch->weight) >= builder->narrowest)
            *VECTOR_ADD(&branch->members) = *successor;
    }
    VECTOR_EACH (branch, branches)
        builder->branch_by_label[branch->label] = 0;
    builder->successors.count = 0;
    qsort_r(branches->items, branches->count, sizeof *branches->items, compare_branches, builder->tree->labels.items);
}

/* Takes the next key from `*focus` and returns its branch. Returns NULL at the focus's end, or if no branch has it. */
static const struct branch *follow_focus(const struct builder *builder, const branch_vector *branches,
                                         const char **focus)
{
    char *end = NULL;

    if (!*focus)
        return NULL;
    unsigned long key = strtoul(*focus, &end, KEY_BASE);
    *focus = *end == '.' ? end + 1 : NULL;
    VECTOR_EACH (branch, branches)
        if (builder->tree->labels.items[branch->label].key == key)
            return branch;
    return NULL;
}

/* Adds a frame whose successors have been found. Until the focus is reached, no branch is too narrow. */
static void add_frame(struct builder *builder, struct flame_frame frame, const char *focus)
{
    AUTO_FREE_VECTOR branch_vector branches = {0};

    *VECTOR_ADD(builder->flame) = frame;
    sort_into_branches(builder, &branches);
    const struct branch *chosen = follow_focus(builder, &branches, &focus);
    if (!chosen && !builder->narrowest)
        builder->narrowest = MAX(flame_width(frame.weight) / NARROWEST_SHARE, 1);
    VECTOR_EACH (branch, &branches) {
        if (frame.depth < MAX_DEPTH &&
            (chosen ? branch == chosen : flame_width(branch->weight) >= builder->narrowest)) {
            if (builder->inverted)
                find_callers(builder, &branch->members);
            else
                find_callees(builder, &branch->members);
            VECTOR_FREE(&branch->members);
            add_frame(builder, (struct flame_frame){frame.depth + 1, branch->label, branch->weight},
                      chosen ? focus : NULL);
        }
        VECTOR_FREE(&branch->members);
    }
}

/* Keeps the MAX_FRAMES widest frames. No frame is wider than its parent, so what is left is still a tree. */
static void keep_widest(flame_vector *flame)
{
    if (flame->count <= MAX_FRAMES)
        return;
    AUTO_FREE uint64_t *widths = memory_allocate(flame->count, sizeof *widths);
    for (size_t index = 0; index < flame->count; index++)
        widths[index] = flame_width(flame->items[index].weight);
    qsort_r(widths, flame->count, sizeof *widths, sort_compare_fields, &(struct sort_field){0, SORT_DESCENDING});
    VECTOR_KEEP_IF(frame, flame, flame_width(frame->weight) >= widths[MAX_FRAMES - 1]);
}

/* `weights` gives, for each call of the tree, the weight of the stacks that end there. If the query has a focus, the
 * branches beside the path to it are left out, and widths are judged against the deepest frame found on that path. */
static void flame_build(flame_vector *flame, const struct flame_tree *tree, const struct flame_weight *weights,
                        const struct query *query)
{
    CLEANUP(builder_deinit)
    struct builder builder = {
        .flame = flame,
        .tree = tree,
        .inverted = query->inverted,
        .calls = memory_allocate(tree->calls.count, sizeof(struct call_state)),
        .branch_by_label = memory_allocate(tree->labels.count, sizeof(uint32_t)),
    };
    struct flame_frame root = {0};

    for (uint32_t id = 0; id < tree->calls.count; id++) {
        flame_weight_add(&root.weight, weights[id]);
        if (query->inverted && id && flame_width(weights[id]))
            *VECTOR_ADD(&builder.successors) = (struct member){id, weights[id]};
    }
    if (!query->inverted) {
        link_callees(&builder, weights);
        find_callees(&builder, &(member_vector){&(struct member){0}, 1, 1});
    }
    add_frame(&builder, root, query->focus);
    keep_widest(flame);
}

/* Returns the weight of the stacks that end at each call of the tree. The caller frees it. */
static struct flame_weight *weigh_calls(struct session *session, struct flame_tree *tree)
{
    const struct measurement *measurement = &session->measurement;
    uint32_t *calls = session->call_by_stack;

    VECTOR_EACH (stack, &measurement->stacks)
        if (stack->weight && !calls[stack->stack_id])
            calls[stack->stack_id] = call_tree_add_stack(&session->functions, stack->stack_id);
    flame_tree_update(tree);
    struct flame_weight *weights = memory_allocate(tree->calls.count, sizeof *weights);
    VECTOR_EACH (stack, &measurement->stacks) {
        struct flame_weight *sum = &weights[tree->calls.items[calls[stack->stack_id]].shown];

        if (stack->weight < 0)
            sum->lost += -(uint64_t)stack->weight;
        else
            sum->gained += (uint64_t)stack->weight;
    }
    return weights;
}

/* A search that ends in a line number must match the end of the text, so that app.py:4 does not find app.py:47. */
static bool text_matches(const char *text, const char *search)
{
    const char *colon = strrchr(search, ':');
    bool is_line = colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")];

    if (!is_line)
        return strcasestr(text, search);
    return strlen(text) >= strlen(search) && strcasecmp(text + strlen(text) - strlen(search), search) == 0;
}

static bool label_matches(const struct label *label, const char *search)
{
    const char *const texts[] = {label->name, label->frame.module, label->frame.python ? label->frame.file : NULL};

    for (size_t index = 0; index < ARRAY_LENGTH(texts); index++)
        if (texts[index] && text_matches(texts[index], search))
            return true;
    return false;
}

/* Adds up the stacks that have a matching frame, including frames that are too narrow to draw. */
static uint64_t weigh_matches(const struct flame_tree *tree, const struct flame_weight *weights, const char *search)
{
    AUTO_FREE bool *labels = memory_allocate(tree->labels.count, sizeof *labels);
    AUTO_FREE bool *calls = memory_allocate(tree->calls.count, sizeof *calls);
    uint64_t width = 0;

    for (size_t id = 1; id < tree->labels.count; id++)
        labels[id] = label_matches(&tree->labels.items[id], search);
    for (size_t id = 1; id < tree->calls.count; id++) {
        calls[id] = calls[tree->calls.items[id].caller] || labels[tree->calls.items[id].label];
        width += calls[id] ? flame_width(weights[id]) : 0;
    }
    return width;
}

bool part_write_flame(struct json *json, struct session *session, const struct query *query, struct error *error)
{
    struct flame_tree *tree = &session->flame_trees[query->frames];
    AUTO_FREE_VECTOR flame_vector flame = {0};
    CLEANUP(map_deinit) struct map number_by_label = {0};

    if (!measurement_update(&session->measurement, session->report, query, error))
        return false;
    AUTO_FREE struct flame_weight *weights = weigh_calls(session, tree);
    flame_build(&flame, tree, weights, query);
    json_put_known(json, "exit_ms", session->measurement.exit_ms);
    JSON_ARRAY (json, "labels") {
        VECTOR_EACH (frame, &flame) {
            const struct label *label = &tree->labels.items[frame->label];

            if (map_get(&number_by_label, frame->label))
                continue;
            map_number(&number_by_label, frame->label);
            JSON_OBJECT (json, NULL) {
                part_put_frame(json, label->name ? label->name : "", &label->frame);
                json_put_count(json, "key", label->key);
            }
        }
    }
    JSON_ARRAY (json, "frames") {
        VECTOR_EACH (frame, &flame) {
            JSON_ARRAY (json, NULL) {
                json_put_count(json, NULL, frame->depth);
                json_put_count(json, NULL, map_get(&number_by_label, frame->label) - 1);
                json_put_count(json, NULL, frame->weight.gained);
                json_put_count(json, NULL, frame->weight.lost);
            }
        }
    }
    json_put_count(json, "frameless", flame_width(weights[0]));
    json_put_optional(json, "matched", query->search, query->search ? weigh_matches(tree, weights, query->search) : 0);
    return true;
}
