#include "daemon/accounts/block_notes.h"

struct thread_notes {
    uint32_t arena;
    /* A realloc is a free and then an allocation, but a block that does not move stays in its arena. */
    uint32_t resized_arena;
    uint64_t resized_address;
};

struct block_notes {
    struct map slack;                    /* by address */
    struct map arenas;                   /* by address */
    VECTOR(struct map) members;          /* by arena: the addresses of its blocks */
    VECTOR(struct thread_notes) threads; /* by number */
};

struct block_notes *block_notes_create(void)
{
    return memory_allocate(1, sizeof(struct block_notes));
}

void block_notes_destroy(struct block_notes *notes)
{
    if (!notes)
        return;
    map_deinit(&notes->slack);
    map_deinit(&notes->arenas);
    VECTOR_EACH (members, &notes->members)
        map_deinit(members);
    VECTOR_FREE(&notes->members);
    VECTOR_FREE(&notes->threads);
    free(notes);
}

void block_notes_set_arena(struct block_notes *notes, uint64_t address, uint32_t arena)
{
    uint32_t old_arena = map_get(&notes->arenas, address);

    if (old_arena) {
        map_remove(&notes->members.items[old_arena], address);
        map_remove(&notes->arenas, address);
    }
    if (!arena)
        return;
    map_put(VECTOR_AT(&notes->members, arena), address, 1);
    map_put(&notes->arenas, address, arena);
}

void block_notes_add(struct block_notes *notes, uint32_t thread, uint64_t address)
{
    if (thread >= notes->threads.count)
        return;
    struct thread_notes *own = &notes->threads.items[thread];
    block_notes_set_arena(notes, address, own->resized_address == address ? own->resized_arena : own->arena);
    own->resized_address = 0;
}

void block_notes_remove(struct block_notes *notes, uint32_t thread, const struct live_block *block)
{
    if (notes->slack.count)
        map_remove(&notes->slack, block->address);
    if (block->releasing && (notes->arenas.count || notes->threads.count)) {
        struct thread_notes *own = VECTOR_AT(&notes->threads, thread);

        own->resized_address = block->address;
        own->resized_arena = map_get(&notes->arenas, block->address);
    }
    block_notes_set_arena(notes, block->address, 0);
}

/* Slack matters for the pointers that it can hold, so less than a word of it is not worth a note. */
void block_notes_set_usable_size(struct block_notes *notes, const struct live_block *block, uint64_t usable_size)
{
    if (usable_size / sizeof(uint64_t) > block->size / sizeof(uint64_t))
        map_put(&notes->slack, block->address, (uint32_t)MIN(usable_size - block->size, UINT32_MAX));
}

uint64_t block_notes_slack(const struct block_notes *notes, uint64_t address)
{
    return map_get(&notes->slack, address);
}

void block_notes_bind_thread(struct block_notes *notes, uint32_t thread, uint32_t arena)
{
    VECTOR_AT(&notes->threads, thread)->arena = arena;
}

void block_notes_list_arena(const struct block_notes *notes, uint32_t arena, address_list *found)
{
    if (arena >= notes->members.count)
        return;
    const struct map *members = &notes->members.items[arena];
    for (size_t place = 0; place < members->capacity; place++)
        if (members->entries[place].value)
            *VECTOR_ADD(found) = members->entries[place].key;
}
