#include "analysis/holders/named_holders.h"

#include "base/text.h"

static bool is_graph_node(const char *type)
{
    return type && (strstr(type, "torch::autograd::generated::") || strstr(type, "torch::autograd::CppNode") ||
                    strstr(type, "torch::autograd::PyNode"));
}

/* A view is an array whose base is another array. So where there are views, the arrays outnumber their buffers. */
static bool may_be_views(const struct holder_row *row, const struct holder_row *outermost)
{
    if (!text_is_same(row->type, "ndarray") || !outermost->stacks.count)
        return false;
    uint64_t buffers = outermost->stacks.items[0].blocks;
    VECTOR_EACH (content, &row->contents)
        if (strcmp(content->type, "ndarray") == 0)
            return content->count > buffers + buffers / 2 + 1 &&
                   outermost->stacks.items[0].bytes > outermost->retained_bytes / 2;
    return false;
}

static enum holder_means find_means_of_row(const struct holder_row *row, const struct holder_row *outermost)
{
    if (is_graph_node(row->type))
        return MEANS_GRAPHS;
    if (strstr(row->path, ".__traceback__") && !strstr(outermost->path, ".__traceback__"))
        return MEANS_TRACEBACKS;
    return may_be_views(row, outermost) ? MEANS_VIEWS : MEANS_PLAIN;
}

/* The rows inside a holder that have most of its memory tell how that is kept. */
static enum holder_means find_means(const struct stored_snapshot *snapshot, const struct holder_row *outermost)
{
    AUTO_FREE bool *is_inside = memory_allocate(snapshot->holders.count + 1, sizeof *is_inside); /* by number */

    VECTOR_EACH (row, &snapshot->holders) {
        bool is_large = is_inside[row->parent] && row->retained_bytes >= outermost->retained_bytes / 2;

        is_inside[row - snapshot->holders.items + 1] = is_large || row == outermost;
        if (is_large && find_means_of_row(row, outermost) != MEANS_PLAIN)
            return find_means_of_row(row, outermost);
    }
    VECTOR_EACH (content, &outermost->contents)
        if (is_graph_node(content->type))
            return MEANS_GRAPHS;
    return MEANS_PLAIN;
}

struct named_holders named_holders_make(struct holder_shares shares)
{
    struct named_holders holders = {0};

    VECTOR_EACH (share, &shares) {
        const struct holder_row *row = share->holder;
        const char *variable = holder_find_sole_variable(row);

        holders.total_bytes = shares.total_bytes;
        holders.ms = shares.snapshot->row.ms;
        *VECTOR_ADD(&holders) = (struct named_holder){
            .path = text_copy(variable ?: row->path),
            .type = text_copy(row->type),
            .label = variable ? text_copy(variable) : label_holder(row),
            .contents = label_main_types(row),
            .kind = row->kind,
            .role = holder_find_role(row),
            .means = find_means(shares.snapshot, row),
            .is_shared = row->shared_by.count && !variable,
            .bytes = share->bytes,
            .retained_bytes = row->retained_bytes,
        };
    }
    VECTOR_FREE(&shares);
    return holders;
}

void named_holders_deinit(struct named_holders *holders)
{
    VECTOR_EACH (holder, holders) {
        free(holder->path);
        free(holder->type);
        free(holder->label);
        free(holder->contents.telling);
        free(holder->contents.largest);
    }
    VECTOR_FREE(holders);
}

const struct named_holder *named_holders_find_main(const struct named_holders *holders)
{
    return holders->count && share_is_most(holders->items->bytes, holders->total_bytes) ? holders->items : NULL;
}

const char *named_holders_find_path(const struct named_holders *holders)
{
    const struct named_holder *holder = named_holders_find_main(holders);

    return holder && holder->kind != HOLDER_LOST ? holder->path : NULL;
}
