#include "snapshot/holders/holder_groups.h"

#include "base/sort.h"

enum { MOST_ROWS = 500 };

struct sized_group {
    uint64_t bytes;
    const char *path;
    uint32_t index;
};

struct sized_groups {
    VECTOR(struct sized_group) list;
};

void holder_groups_init(struct holder_groups *groups, struct stored_snapshot *result, const struct subject *subject)
{
    *groups = (struct holder_groups){.result = result, .subject = subject};
    VECTOR_ADD(&groups->list);
}

void holder_groups_deinit(struct holder_groups *groups)
{
    VECTOR_FREE(&groups->list);
    map_deinit(&groups->index_of_key);
}

uint32_t holder_groups_find(struct holder_groups *groups, const char *path, uint32_t type, enum holder_kind kind,
                            uint32_t fallback)
{
    uint32_t text = interner_add_text(&groups->result->texts, path);
    uint32_t index = map_number(&groups->index_of_key, map_key_of_pair(text, type * HOLDER_KINDS + kind));

    if (index == groups->list.count)
        *VECTOR_ADD(&groups->list) = (struct holder_group){
            .path = interner_text(&groups->result->texts, text), .type = type, .kind = kind, .fallback = fallback};
    return index;
}

static int compare_groups(const void *left, const void *right)
{
    const struct sized_group *one = left;
    const struct sized_group *other = right;

    return DESCENDING(one->bytes, other->bytes) ?: strcmp(one->path, other->path) ?: ASCENDING(one->index, other->index);
}

static void sort_groups(const struct holder_groups *groups, struct sized_groups *sorted)
{
    sorted->list.count = 0;
    for (uint32_t index = 1; index < groups->list.count; index++) {
        const struct holder_group *group = &groups->list.items[index];

        if (group->bytes)
            *VECTOR_ADD(&sorted->list) = (struct sized_group){group->bytes, group->path, index};
    }
    VECTOR_SORT(&sorted->list, compare_groups);
}

static void add_row(struct holder_groups *groups, struct holder_group *group)
{
    struct holder_row *row = VECTOR_ADD(&groups->result->holders);

    row->path = group->path;
    row->kind = group->kind;
    if (group->type) {
        struct type_row names = census_name_type(groups->result, &groups->subject->map->types.items[group->type]);

        row->type = names.type;
        row->type_module = names.type_module;
    }
    for (size_t index = 0; index < MOST_NAMED_KEEPERS && group->shared_by[index]; index++)
        *VECTOR_ADD(&row->shared_by) = group->shared_by[index];
    group->row = (uint32_t)groups->result->holders.count;
}

void holder_groups_add_rows(struct holder_groups *groups)
{
    AUTO_FREE_VECTOR struct sized_groups sorted = {0};
    struct holder_group *list = groups->list.items;

    sort_groups(groups, &sorted);
    for (size_t rank = 0; rank < sorted.list.count; rank++) {
        struct holder_group *group = &list[sorted.list.items[rank].index];

        if (group->fallback && (rank >= MOST_ROWS || group->bytes < LEAST_HOLDER_BYTES)) {
            list[group->fallback].bytes += group->bytes;
            group->bytes = 0;
        }
    }
    sort_groups(groups, &sorted);
    VECTOR_EACH (sized, &sorted.list)
        add_row(groups, &list[sized->index]);
    VECTOR_EACH (group, &groups->list)
        if (!group->row)
            group->row = list[group->fallback].row;
}
