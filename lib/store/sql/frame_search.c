#include "store/sql/frame_search.h"

#include "store/format/sqlite.h"

enum { SEARCHES = 4 }; /* a statement may name stack_frames several times */

/* An answer is valid only while it has its search's stamp, so a search can be reused without clearing its arrays. */
struct answer {
    uint32_t stamp;
    uint32_t value;
};

struct search {
    struct frame_conditions conditions;
    uint32_t stamp;
    struct answer *by_address; /* whether a frame at the address meets the conditions */
    struct answer *by_node;    /* what frame_search returns for the node */
};

struct frame_memo {
    const struct stack_tree *stacks;
    struct search searches[SEARCHES];
    uint32_t stamp;
};

struct frame_memo *frame_memo_create(const struct stack_tree *stacks)
{
    struct frame_memo *memo = memory_allocate(1, sizeof *memo);

    memo->stacks = stacks;
    return memo;
}

void frame_conditions_deinit(struct frame_conditions *conditions)
{
    for (size_t index = 0; index < conditions->count; index++)
        free(conditions->items[index].pattern);
    conditions->count = 0;
}

void frame_memo_destroy(struct frame_memo *memo)
{
    for (size_t index = 0; memo && index < SEARCHES; index++) {
        frame_conditions_deinit(&memo->searches[index].conditions);
        free(memo->searches[index].by_address);
        free(memo->searches[index].by_node);
    }
    free(memo);
}

static bool same_conditions(const struct frame_conditions *left, const struct frame_conditions *right)
{
    for (size_t index = 0; index < left->count && index < right->count; index++)
        if (left->items[index].text != right->items[index].text ||
            left->items[index].test != right->items[index].test ||
            strcmp(left->items[index].pattern, right->items[index].pattern) != 0)
            return false;
    return left->count == right->count;
}

static struct search *find_search(struct frame_memo *memo, const struct frame_conditions *conditions)
{
    for (size_t index = 0; index < SEARCHES; index++)
        if (same_conditions(&memo->searches[index].conditions, conditions))
            return &memo->searches[index];
    memo->stamp++;
    struct search *search = &memo->searches[memo->stamp % SEARCHES];
    if (!search->by_node) {
        search->by_address = memory_allocate(memo->stacks->addresses.count, sizeof(struct answer));
        search->by_node = memory_allocate(memo->stacks->nodes.count, sizeof(struct answer));
    }
    search->stamp = memo->stamp;
    frame_conditions_deinit(&search->conditions);
    search->conditions = *conditions;
    for (size_t index = 0; index < conditions->count; index++)
        search->conditions.items[index].pattern = text_copy(conditions->items[index].pattern);
    return search;
}

static bool meets(const struct frame *frame, const struct text_condition *condition)
{
    const char *text = frame_text(frame, condition->text);

    if (!text)
        return false;
    if (condition->test == TEST_LIKE)
        return sqlite3_strlike(condition->pattern, text, 0) == 0;
    if (condition->test == TEST_GLOB)
        return sqlite3_strglob(condition->pattern, text) == 0;
    return strcmp(condition->pattern, text) == 0;
}

static bool node_matches(const struct frame_memo *memo, struct search *search, uint32_t node)
{
    struct answer *answer = &search->by_address[memo->stacks->nodes.items[node].address_id];
    struct frame_position position = {node, 0};
    struct frame frame;

    if (answer->stamp == search->stamp)
        return answer->value;
    *answer = (struct answer){search->stamp, false};
    while (!answer->value && position.node == node && stack_tree_next_frame(memo->stacks, &position, &frame)) {
        answer->value = true;
        for (size_t index = 0; index < search->conditions.count && answer->value; index++)
            answer->value = meets(&frame, &search->conditions.items[index]);
    }
    return answer->value;
}

uint32_t frame_search(struct frame_memo *memo, const struct frame_conditions *conditions, uint32_t node)
{
    if (!conditions->count)
        return node;
    struct search *search = find_search(memo, conditions);
    const struct stack_node *nodes = memo->stacks->nodes.items;
    uint32_t last = node;
    while (last && search->by_node[last].stamp != search->stamp && !node_matches(memo, search, last))
        last = nodes[last].parent;
    uint32_t found = search->by_node[last].stamp == search->stamp ? search->by_node[last].value : last;
    for (; node != last; node = nodes[node].parent)
        search->by_node[node] = (struct answer){search->stamp, found};
    return found;
}
