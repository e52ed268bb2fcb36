#include "analysis/leaks/reference_chain.h"

static const char *name_root(const struct analysis *analysis, const struct root_row *root)
{
    const struct stack_tree *stacks = &analysis->stacks;

    if (root->address_id >= stacks->addresses.count)
        return NULL;
    return stacks->strings
        .items[stacks->symbols.items[stacks->addresses.items[root->address_id].first_symbol].function_id];
}

/* Returns an id for each root, by its number. The elements of one global array are separate roots, but share an id. */
static uint32_t *identify_roots(const struct analysis *analysis, const struct stored_scan *scan)
{
    CLEANUP(interner_deinit) struct interner names = {0};
    uint32_t *ids = memory_allocate(scan->roots.count + 1, sizeof *ids);

    for (size_t index = 0; index < scan->roots.count; index++) {
        const struct root_row *root = &scan->roots.items[index];
        const char *name = name_root(analysis, root);
        AUTO_FREE char *key = root->kind == ROOT_GLOBAL ? text_format("%u %s", root->binary_id, name ? name : "")
                                                        : text_format("%zu", index);

        ids[index + 1] = interner_add_text(&names, key);
    }
    return ids;
}

static void add_to_chain(struct reference_chain *chain, struct analysis *analysis, const struct kept_scan *kept,
                         const struct scanned_block *block)
{
    const struct counter_set_key *key = &kept->keys.items[block->counter_set];
    struct chain_link *last = chain->links.count ? &chain->links.items[chain->links.count - 1] : NULL;

    if (!last ||
        attribution_find_owner(analysis->attribution, last->stack_id).site_id !=
            attribution_find_owner(analysis->attribution, key->stack_id).site_id ||
        analysis_python_frame(analysis, last->stack_id).line != analysis_python_frame(analysis, key->stack_id).line) {
        last = VECTOR_ADD(&chain->links);
        *last = (struct chain_link){.stack_id = key->stack_id, .heap = kept->process->heaps.items[key->heap].name};
    }
    amount_add(&last->amount, 1, block->size);
}

static void search_scan(struct reference_chain *chain, struct analysis *analysis, const struct kept_scan *kept,
                        uint32_t row)
{
    const struct stored_scan *scan = &kept->scan;
    const struct scanned_block *blocks = scan->blocks.items;
    AUTO_FREE uint32_t *root_ids = identify_roots(analysis, scan);
    AUTO_FREE uint64_t *of_root = memory_allocate(scan->roots.count + 1, sizeof *of_root);
    AUTO_FREE size_t *first_of_root = memory_allocate(scan->roots.count + 1, sizeof *first_of_root);
    /* By a block's number: the row's bytes in it and beneath it, and the block directly under it with most of those. */
    AUTO_FREE uint64_t *weights = memory_allocate(scan->blocks.count + 1, sizeof *weights);
    AUTO_FREE size_t *heaviest = memory_allocate(scan->blocks.count + 1, sizeof *heaviest);
    uint32_t best = 0;

    /* Each block comes after its holder, so going backwards finishes a block's weight before passing it up. */
    for (size_t number = scan->blocks.count; number; number--) {
        const struct scanned_block *block = &blocks[number - 1];
        bool is_first = block->held_by_root || !block->holder;
        uint32_t root = block->held_by_root ? root_ids[block->holder] : 0;
        size_t *choice = is_first ? &first_of_root[root] : &heaviest[block->holder];

        if (kept->rows[number - 1] == row + 1)
            weights[number] += block->size ? block->size : 1;
        if (is_first)
            of_root[root] += weights[number];
        else
            weights[block->holder] += weights[number];
        *choice = weights[number] > weights[*choice] ? number : *choice;
        best = of_root[root] > of_root[best] ? root : best;
    }
    if (of_root[best] <= chain->bytes)
        return;
    size_t number = first_of_root[best];
    chain->links.count = 0;
    chain->process = kept->process;
    chain->bytes = of_root[best];
    chain->root = best ? &scan->roots.items[blocks[number - 1].holder - 1] : NULL;
    chain->global = best ? name_root(analysis, chain->root) : NULL;
    for (; number; number = kept->rows[number - 1] == row + 1 ? 0 : heaviest[number])
        add_to_chain(chain, analysis, kept, &blocks[number - 1]);
}

static bool is_made_by_interpreter(struct analysis *analysis, uint32_t stack_id)
{
    return stack_id && stack_id < analysis->stacks.nodes.count &&
           (analysis_is_interpreter(analysis, stack_tree_address(&analysis->stacks, stack_id)->binary_id) ||
            analysis_is_interpreter(analysis, attribution_find_owner(analysis->attribution, stack_id).binary_id));
}

static bool passes_through_python(const struct reference_chain *chain, struct analysis *analysis)
{
    const struct root_row *root = chain->root;

    if (!analysis_has_interpreter(analysis, chain->process))
        return false;
    if (!root || root->kind == ROOT_EARLIER || root->kind == ROOT_ANONYMOUS || root->kind == ROOT_POOL)
        return true;
    if (root->kind == ROOT_GLOBAL ? analysis_is_interpreter(analysis, root->binary_id)
                                  : is_made_by_interpreter(analysis, root->stack_id))
        return true;
    VECTOR_EACH (link, &chain->links)
        if (process_find_heap(chain->process, link->heap)->traits.holds_python_objects ||
            is_made_by_interpreter(analysis, link->stack_id))
            return true;
    return false;
}

void reference_chain_find(struct reference_chain *chain, const struct leaks *leaks, const struct group *row)
{
    VECTOR_EACH (kept, &leaks->scans)
        if (!row->process || row->process == kept->process)
            search_scan(chain, leaks->groups->analysis, kept, row->id);
    bool is_lost = leak_verdict(row) == VERDICT_LOST || leak_verdict(row) == VERDICT_INDIRECT;
    chain->is_certain = chain->process && (is_lost || !passes_through_python(chain, leaks->groups->analysis));
}
