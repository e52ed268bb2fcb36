#include "daemon/accounts/mappings.h"

#include <search.h>

#include "base/memory.h"

struct mapping {
    struct live_block block;
    uint64_t serial;
    uint64_t requested_end;
    struct piece *first;
};

struct piece {
    uint64_t start;
    uint64_t end;
    struct mapping *mapping;
    struct piece *previous; /* among the mapping's pieces, by address */
    struct piece *next;
};

/* Ranges that overlap are equal, so a search finds one of those that overlap its key. */
static int compare_pieces(const void *left, const void *right)
{
    const struct piece *one = left;
    const struct piece *other = right;

    if (one->end <= other->start)
        return -1;
    return one->start >= other->end;
}

static uint64_t end_of_pages(uint64_t address, uint64_t size)
{
    uint64_t page_mask = (uint64_t)getpagesize() - 1;
    uint64_t end = (address + size + page_mask) & ~page_mask;

    return end < address ? UINT64_MAX : end;
}

/* Returns the pointer that leads to a piece in its mapping's list. */
static struct piece **link_to(const struct piece *piece)
{
    return piece->previous ? &piece->previous->next : &piece->mapping->first;
}

static void add_piece(struct mappings *mappings, struct piece contents)
{
    struct piece *piece = memory_allocate(1, sizeof *piece);

    *piece = contents;
    if (piece->next)
        piece->next->previous = piece;
    *link_to(piece) = piece;
    if (!tsearch(piece, &mappings->pieces, compare_pieces))
        memory_run_out();
}

static void free_piece(void *memory)
{
    struct piece *piece = memory;

    if (piece->next)
        piece->next->previous = piece->previous;
    *link_to(piece) = piece->next;
    if (!piece->mapping->first)
        free(piece->mapping);
    free(piece);
}

void mappings_add(struct mappings *mappings, const struct live_block *block)
{
    uint64_t end = end_of_pages(block->address, block->size);

    if (end <= block->address)
        return;
    struct mapping *mapping = memory_allocate(1, sizeof *mapping);
    *mapping =
        (struct mapping){.block = *block, .serial = mappings->added++, .requested_end = block->address + block->size};
    add_piece(mappings, (struct piece){.start = block->address, .end = end, .mapping = mapping});
}

/* Takes a range, which lies within the piece, out of it. */
static void cut(struct mappings *mappings, struct piece *piece, uint64_t start, uint64_t end, unmap_visitor *visit,
                void *context)
{
    struct mapping *mapping = piece->mapping;
    uint64_t counted_end = MIN(end, mapping->requested_end);
    uint64_t released = counted_end > start ? counted_end - start : 0;
    bool whole = start == piece->start && end == piece->end;
    bool gone = whole && !piece->previous && !piece->next;

    mapping->block.size -= released;
    if (gone)
        visit(context, &mapping->block, start, released, true);
    if (whole) {
        tdelete(piece, &mappings->pieces, compare_pieces);
        free_piece(piece);
    } else if (start == piece->start) {
        piece->start = end;
    } else {
        uint64_t old_end = piece->end;

        piece->end = start;
        if (end < old_end)
            add_piece(mappings, (struct piece){end, old_end, mapping, piece, piece->next});
    }
    if (!gone) {
        mapping->block.address = mapping->first->start;
        visit(context, &mapping->block, start, released, false);
    }
}

static struct piece *find_lowest(const struct mappings *mappings, uint64_t start, uint64_t end)
{
    struct piece *lowest = NULL;

    while (start < end) {
        struct piece **found = tfind(&(struct piece){.start = start, .end = end}, &mappings->pieces, compare_pieces);

        if (!found)
            break;
        lowest = *found;
        end = lowest->start;
    }
    return lowest;
}

void mappings_remove(struct mappings *mappings, uint64_t address, uint64_t size, uint64_t earlier_mappings,
                     unmap_visitor *visit, void *context)
{
    uint64_t end = end_of_pages(address, size);

    while (address < end) {
        struct piece *lowest = find_lowest(mappings, address, end);

        if (!lowest)
            return;
        uint64_t start = MAX(address, lowest->start);
        address = MIN(end, lowest->end);
        if (lowest->mapping->serial < earlier_mappings)
            cut(mappings, lowest, start, address, visit, context);
    }
}

const struct live_block *mappings_find(const struct mappings *mappings, uint64_t address)
{
    const struct piece *piece = find_lowest(mappings, address, address + 1);

    return piece ? &piece->mapping->block : NULL;
}

uint64_t mappings_size_from(const struct mappings *mappings, uint64_t address)
{
    const struct piece *piece = find_lowest(mappings, address, address + 1);
    uint64_t end = piece ? MIN(piece->end, piece->mapping->requested_end) : 0;

    return end > address ? end - address : 0;
}

void mappings_visit(const struct mappings *mappings, piece_visitor *visit, void *context)
{
    for (const struct piece *piece = find_lowest(mappings, 0, UINT64_MAX); piece;
         piece = find_lowest(mappings, piece->end, UINT64_MAX))
        visit(context, &piece->mapping->block, piece->start, piece->end, !piece->previous);
}

void mappings_deinit(struct mappings *mappings)
{
    tdestroy(mappings->pieces, free_piece);
    mappings->pieces = NULL;
}
