#include "snapshot/holders/breakdown.h"

#include "base/sort.h"
#include "base/text.h"

enum {
    MOST_LEVELS = 6,         /* deeper branches hang side by side, and only count as contents */
    MOST_BRANCHES = 1 << 16, /* further ones hang straight from their holder in the same way */
    MOST_CONTENTS = 8,
    MOST_RANKED_CONTENTS = 200, /* a leading type is looked for among so many */
    LEADING_LEVELS = 4,
    MOST_INNER_ROWS = 3000,
    MOST_ROWS_OF_LEVEL = 12,
    LEAST_SHARE_OF_HOLDER = 200, /* an inner row has at least one part in so many of the outermost holder */
    SAMPLES = 4,
    MOST_STEPS_TO_OBJECT = 64,
    LEAST_SPARSE_BYTES = 16 << 10, /* a smaller block is taken to be resident */
};

/* The blocks of one type that are dominated by those of the parent branch. A holder's own branch has no type, and its
 * index is the holder's number. */
struct branch {
    uint32_t parent;
    uint32_t type;
    uint32_t holder;
    uint32_t base;    /* the branch from which the objects below this one hang: itself, unless it is too deep */
    uint32_t charged; /* the branch that gets the untyped blocks below this one, or 0 */
    uint32_t latest_child;
    uint32_t first_child;
    uint32_t next_sibling;
    uint32_t level;
    uint32_t samples[SAMPLES]; /* its first nodes, to name it by */
    uint32_t count;
    uint32_t blocks;
    uint64_t bytes;
    uint64_t untouched_bytes;
    uint64_t total_bytes; /* with the branches below */
};

struct breakdown {
    struct stored_snapshot *result;
    const struct subject *subject;
    VECTOR(struct branch) branches;
    uint32_t *type_of_holder; /* 0 if it has none */
    struct map children;      /* from a branch and a type to a branch */
    size_t most_rows;
};

static enum type_kind kind_of_type(const struct breakdown *breakdown, uint32_t type)
{
    return breakdown->subject->map->types.items[type].kind;
}

static bool is_python_branch(const struct breakdown *breakdown, uint32_t index)
{
    return kind_of_type(breakdown, breakdown->branches.items[index].type) == TYPE_PYTHON;
}

static uint32_t add_branch(struct breakdown *breakdown, uint32_t parent, uint32_t type)
{
    uint32_t index = (uint32_t)breakdown->branches.count;
    struct branch *branch = VECTOR_ADD(&breakdown->branches);
    struct branch *above = &breakdown->branches.items[parent];
    enum type_kind kind = kind_of_type(breakdown, type);

    *branch = (struct branch){.parent = parent,
                              .type = type,
                              .holder = above->holder,
                              .base = above->base,
                              .next_sibling = above->first_child,
                              .level = above->level + 1};
    above->first_child = index;
    if (kind == TYPE_CLASS && is_python_branch(breakdown, parent))
        branch->charged = parent;
    else if (kind == TYPE_CLASS || kind == TYPE_PYTHON)
        branch->charged = index;
    if (branch->charged == index && branch->level < MOST_LEVELS)
        branch->base = index;
    map_put(&breakdown->children, map_key_of_pair(parent, type), index);
    return index;
}

static uint32_t find_branch(struct breakdown *breakdown, uint32_t parent, uint32_t type)
{
    struct branch *above = &breakdown->branches.items[parent];

    if (above->latest_child && breakdown->branches.items[above->latest_child].type == type)
        return above->latest_child;
    uint32_t index = map_get(&breakdown->children, map_key_of_pair(parent, type));

    if (!index && breakdown->branches.count >= MOST_BRANCHES && parent != above->holder)
        return find_branch(breakdown, above->holder, type);
    if (!index)
        index = add_branch(breakdown, parent, type);
    breakdown->branches.items[parent].latest_child = index;
    return index;
}

/* The branch of a block with a type, whose dominator is in the branch `above`. */
static uint32_t place_block(struct breakdown *breakdown, uint32_t node, uint32_t above)
{
    const struct branch *outer = &breakdown->branches.items[above];
    uint32_t type = subject_type(breakdown->subject, node);

    /* The links of a chain are one branch, but a list of lists has two. */
    if (type == outer->type && outer->level && !subject_has_trait(breakdown->subject, node, TRAIT_BUILTIN))
        return above;
    if (kind_of_type(breakdown, type) == TYPE_CLASS && is_python_branch(breakdown, outer->charged))
        return find_branch(breakdown, outer->charged, type);
    return find_branch(breakdown, outer->base, type);
}

/* Returns the branch in which the blocks that this one dominates go on. */
static uint32_t add_block(struct breakdown *breakdown, uint32_t node, uint32_t above)
{
    const struct subject *subject = breakdown->subject;
    const struct heap_block *block = subject_block(subject, node);
    enum type_kind kind = kind_of_type(breakdown, block->type);
    uint32_t charged = breakdown->branches.items[above].charged;
    bool is_charged_above = charged && kind != TYPE_PYTHON && kind != TYPE_CLASS;

    if (block->origin == ORIGIN_GLOBAL)
        return above;
    uint32_t index = is_charged_above ? charged : place_block(breakdown, node, above);
    struct branch *branch = &breakdown->branches.items[index];
    uint64_t bytes = subject_bytes(subject, node);
    uint64_t start = heap_block_address(block);

    if (!is_charged_above && !block->is_part) {
        if (branch->count < SAMPLES && (index != above || !branch->count))
            branch->samples[branch->count] = node;
        branch->count++;
    }
    branch->blocks += heap_block_count(block);
    branch->bytes += bytes;
    if (UNLIKELY(bytes >= LEAST_SPARSE_BYTES) && block->origin != ORIGIN_GUESSED)
        branch->untouched_bytes += bytes - memory_source_resident(subject->source, start, start + bytes);
    return is_charged_above ? above : index;
}

/* The branch for a block that no other block of its holder dominates. If the holder is one object, that is a buffer
 * that only seemed to be shared, and it belongs to the nearest object on its path. */
static uint32_t place_outermost(struct breakdown *breakdown, uint32_t node, uint32_t holder)
{
    const struct subject *subject = breakdown->subject;
    uint32_t own_type = breakdown->type_of_holder[holder];
    uint32_t object = node;

    if (kind_of_type(breakdown, own_type) != TYPE_PYTHON || subject_block(subject, node)->verdict != BLOCK_REACHABLE)
        return holder;
    for (unsigned steps = 0; steps < MOST_STEPS_TO_OBJECT && !subject_block(subject, object)->is_object; steps++)
        object = subject->paths->previous[object];
    if (object == node || !subject_block(subject, object)->is_object)
        return holder;
    uint32_t own = find_branch(breakdown, holder, own_type);

    return subject_type(subject, object) == own_type ? own : find_branch(breakdown, own, subject_type(subject, object));
}

static void grow_branches(struct breakdown *breakdown, const struct dominator_tree *tree, uint32_t *labels)
{
    for (uint32_t holder = 0; holder <= breakdown->result->holders.count; holder++)
        *VECTOR_ADD(&breakdown->branches) = (struct branch){.holder = holder, .base = holder};
    labels[0] = 0;
    for (uint32_t position = 1; position < tree->count; position++) {
        uint32_t holder = labels[position];
        uint32_t above = labels[tree->dominator[position]];

        if (!holder)
            continue;
        if (breakdown->branches.items[above].holder != holder)
            above = place_outermost(breakdown, tree->nodes[position], holder);
        labels[position] = add_block(breakdown, tree->nodes[position], above);
    }
    for (size_t index = breakdown->branches.count - 1; index; index--) {
        struct branch *branch = &breakdown->branches.items[index];

        branch->total_bytes += branch->bytes;
        breakdown->branches.items[branch->parent].total_bytes += branch->total_bytes;
    }
}

/* `numbers` goes with the row's contents, and is by type. */
static void sum_branch(const struct breakdown *breakdown, uint32_t index, struct holder_row *row, struct map *numbers)
{
    const struct branch *branch = &breakdown->branches.items[index];

    if (branch->blocks) {
        struct type_row *content = VECTOR_FOR_KEY(&row->contents, numbers, branch->type);

        if (!content->type)
            *content = census_name_type(breakdown->result, &breakdown->subject->map->types.items[branch->type]);
        content->count += branch->count;
        content->bytes += branch->bytes;
    }
    row->blocks += branch->blocks;
    row->retained_bytes += branch->bytes;
    row->resident_bytes += branch->bytes - branch->untouched_bytes;
    for (uint32_t child = branch->first_child; child; child = breakdown->branches.items[child].next_sibling)
        sum_branch(breakdown, child, row, numbers);
}

/* Returns the child that has most of a branch's bytes, or 0. */
static uint32_t find_main_child(const struct breakdown *breakdown, uint32_t index)
{
    const struct branch *branches = breakdown->branches.items;

    for (uint32_t child = branches[index].first_child; child; child = branches[child].next_sibling)
        if (branches[child].total_bytes > branches[index].total_bytes / 2)
            return child;
    return 0;
}

/* Whether the type is the holder's own, or that of its items. Those say what piles up, however small they are. */
static bool is_leading_type(const struct breakdown *breakdown, uint32_t index, const struct type_row *content)
{
    for (unsigned level = 0; index && level < LEADING_LEVELS; level++) {
        const struct block_type *type = &breakdown->subject->map->types.items[breakdown->branches.items[index].type];

        if (type->kind == TYPE_PYTHON && text_is_same(type->name, content->type) &&
            text_is_same(type->module, content->type_module))
            return true;
        index = find_main_child(breakdown, index);
    }
    return false;
}

static void fill_row(const struct breakdown *breakdown, uint32_t index, struct holder_row *row)
{
    CLEANUP(map_deinit) struct map numbers = {0};
    size_t kept = MOST_CONTENTS;

    sum_branch(breakdown, index, row, &numbers);
    VECTOR_SORT(&row->contents, census_compare_types);
    if (row->contents.count <= MOST_CONTENTS)
        return;
    for (size_t rank = MOST_CONTENTS; rank < MIN(row->contents.count, MOST_RANKED_CONTENTS); rank++)
        if (is_leading_type(breakdown, index, &row->contents.items[rank]))
            row->contents.items[kept++] = row->contents.items[rank];
    row->contents.items = memory_resize(row->contents.items, kept, sizeof *row->contents.items);
    row->contents.count = kept;
    row->contents.capacity = kept;
}

/* Several fields may have values of one type, and then the branch has no one path. */
static const char *describe_branch(const struct breakdown *breakdown, const struct branch *branch)
{
    AUTO_FREE char *first = paths_describe(breakdown->subject->paths, branch->samples[0]);
    AUTO_FREE char *second = NULL;
    bool has_third = false;

    for (size_t index = 1; index < SAMPLES && branch->samples[index]; index++) {
        AUTO_FREE char *path = paths_describe(breakdown->subject->paths, branch->samples[index]);

        if (text_is_same(path, first) || text_is_same(path, second))
            continue;
        has_third = second;
        second = second ?: text_copy(path);
    }
    if (second)
        text_append(&first, " and ", "%s", has_third ? "others" : second);
    return stored_snapshot_keep(breakdown->result, first);
}

struct sized_branch {
    uint64_t bytes;
    uint32_t index;
};

struct sized_branches {
    VECTOR(struct sized_branch) list;
};

/* Lists the branches that get a row right below this one's. An instance's dict and the like are passed over. */
static void list_inner_branches(const struct breakdown *breakdown, uint32_t index, struct sized_branches *inner)
{
    const struct branch *branches = breakdown->branches.items;
    const struct branch *holder = &branches[branches[index].holder];
    uint32_t own_type = breakdown->type_of_holder[branches[index].holder];
    uint64_t least_bytes = MAX(LEAST_HOLDER_BYTES, holder->total_bytes / LEAST_SHARE_OF_HOLDER);

    for (uint32_t child = branches[index].first_child; child; child = branches[child].next_sibling) {
        const struct branch *branch = &branches[child];
        bool is_holder_itself = branch->level == 1 && branch->type == own_type;

        if (branch->total_bytes < least_bytes || !branch->samples[0] || !branch->charged ||
            branch->level >= MOST_LEVELS)
            continue;
        if (is_holder_itself || paths_role(breakdown->subject->paths, branch->samples[0]) == NODE_INTERNAL)
            list_inner_branches(breakdown, child, inner);
        else
            *VECTOR_ADD(&inner->list) = (struct sized_branch){branch->total_bytes, child};
    }
}

static void add_inner_rows(struct breakdown *breakdown, uint32_t index, uint32_t parent)
{
    struct stored_snapshot *result = breakdown->result;
    AUTO_FREE_VECTOR struct sized_branches inner = {0};

    list_inner_branches(breakdown, index, &inner);
    VECTOR_SORT_BY(&inner.list, bytes, SORT_DESCENDING);
    inner.list.count = MIN(inner.list.count, MOST_ROWS_OF_LEVEL);
    VECTOR_EACH (sized, &inner.list) {
        if (result->holders.count >= breakdown->most_rows)
            return;
        const struct branch *branch = &breakdown->branches.items[sized->index];
        struct type_row names = census_name_type(result, &breakdown->subject->map->types.items[branch->type]);
        struct holder_row row = {.parent = parent,
                                 .path = describe_branch(breakdown, branch),
                                 .type = names.type,
                                 .type_module = names.type_module,
                                 .kind = result->holders.items[parent - 1].kind};

        fill_row(breakdown, sized->index, &row);
        *VECTOR_ADD(&result->holders) = row;
        add_inner_rows(breakdown, sized->index, (uint32_t)result->holders.count);
    }
}

void breakdown_add(const struct holder_groups *groups, const struct dominator_tree *tree, uint32_t *labels)
{
    struct stored_snapshot *result = groups->result;
    uint32_t outermost = (uint32_t)result->holders.count;
    struct breakdown breakdown = {
        .result = result, .subject = groups->subject, .most_rows = outermost + MOST_INNER_ROWS};
    AUTO_FREE bool *is_sum = memory_allocate(outermost + 1, sizeof *is_sum);
    AUTO_FREE uint32_t *type_of_holder = memory_allocate(outermost + 1, sizeof *type_of_holder);

    VECTOR_EACH (group, &groups->list)
        if (group->bytes)
            type_of_holder[group->row] = group->type;
    breakdown.type_of_holder = type_of_holder;
    /* The blocks of a sum have nothing in common, so there are no paths to break it down by. */
    VECTOR_EACH (group, &groups->list)
        is_sum[group->row] |= !group->fallback;
    grow_branches(&breakdown, tree, labels);
    for (uint32_t holder = 1; holder <= outermost; holder++) {
        fill_row(&breakdown, holder, &result->holders.items[holder - 1]);
        if (!is_sum[holder])
            add_inner_rows(&breakdown, holder, holder);
    }
    VECTOR_FREE(&breakdown.branches);
    map_deinit(&breakdown.children);
}
