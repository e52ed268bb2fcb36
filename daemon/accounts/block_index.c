#include "daemon/accounts/block_index.h"

/* The blocks that start in one aligned cell of this size form a list. */
enum { CELL_SHIFT = 14 };

/* A link is the index of an entry plus one, and 0 ends a list. */
struct entry {
    uint64_t address;
    uint32_t number; /* the low bits of the block's, which tell it from a later block at the same address */
    uint32_t next;
};

struct block_index {
    struct map lists; /* the first link of each cell */
    VECTOR(struct entry) entries;
    size_t most_entries;
};

struct search {
    struct live_set *set;
    uint64_t first_address;
    uint64_t last_address;
    address_list *found;
};

bool block_index_add(struct block_index *index, const struct live_block *block)
{
    uint64_t cell = block->address >> CELL_SHIFT;

    *VECTOR_ADD(&index->entries) =
        (struct entry){block->address, (uint32_t)block->number, map_get(&index->lists, cell)};
    map_put(&index->lists, cell, (uint32_t)index->entries.count);
    return index->entries.count < index->most_entries;
}

struct block_index *block_index_create(const struct live_set *set)
{
    struct block_index *index = memory_allocate(1, sizeof *index);

    index->most_entries = MIN(set->count + set->capacity / 2, UINT32_MAX);
    for (size_t place = 0; place < set->capacity; place++)
        if (set->blocks[place].address)
            block_index_add(index, &set->blocks[place]);
    return index;
}

void block_index_destroy(struct block_index *index)
{
    if (!index)
        return;
    map_deinit(&index->lists);
    VECTOR_FREE(&index->entries);
    free(index);
}

static void search_cell(struct block_index *index, const struct search *search, uint64_t cell)
{
    uint32_t link = map_get(&index->lists, cell);
    uint32_t kept = 0;

    if (!link)
        return;
    while (link) {
        struct entry *entry = &index->entries.items[link - 1];
        const struct live_block *block = live_set_slot(search->set, entry->address);
        bool is_live = block->address && (uint32_t)block->number == entry->number;
        uint32_t next = entry->next;

        if (is_live && entry->address >= search->first_address && entry->address <= search->last_address) {
            *VECTOR_ADD(search->found) = entry->address;
        } else if (is_live) {
            entry->next = kept;
            kept = link;
        }
        link = next;
    }
    if (kept)
        map_put(&index->lists, cell, kept);
    else
        map_remove(&index->lists, cell);
}

/* For a range that has more cells than the index has. */
static void search_used_cells(struct block_index *index, const struct search *search)
{
    address_list cells = {0};

    for (size_t place = 0; place < index->lists.capacity; place++) {
        struct map_entry list = index->lists.entries[place];

        if (list.value && list.key >= search->first_address >> CELL_SHIFT &&
            list.key <= search->last_address >> CELL_SHIFT)
            *VECTOR_ADD(&cells) = list.key;
    }
    VECTOR_EACH (cell, &cells)
        search_cell(index, search, *cell);
    VECTOR_FREE(&cells);
}

void block_index_take(struct block_index *index, struct live_set *set, uint64_t start, uint64_t size,
                      address_list *found)
{
    if (!size)
        return;
    struct search search = {set, start, start + MIN(size - 1, UINT64_MAX - start), found};
    if (size >> CELL_SHIFT > index->lists.capacity) {
        search_used_cells(index, &search);
        return;
    }
    for (uint64_t cell = start >> CELL_SHIFT; cell <= search.last_address >> CELL_SHIFT; cell++)
        search_cell(index, &search, cell);
}
