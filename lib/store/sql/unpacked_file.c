#include "store/sql/unpacked_file.h"

#include "store/format/sqlite.h"

struct unpacked_file *unpacked_file_acquire(struct unpacked_file **current, sqlite3 *database, struct error *error)
{
    unsigned version = 0;
    bool known = sqlite3_file_control(database, "main", SQLITE_FCNTL_DATA_VERSION, &version) == SQLITE_OK;

    if (!*current || !known || (*current)->data_version != version) {
        struct recording *recording = recording_borrow(database, error);

        if (!recording)
            return NULL;
        unpacked_file_release(*current);
        *current = memory_allocate(1, sizeof **current);
        **current = (struct unpacked_file){.references = 1, .data_version = version, .recording = recording};
    }
    (*current)->references++;
    return *current;
}

static void block_index_deinit(struct block_index *index)
{
    VECTOR_FREE(&index->blocks);
    map_deinit(&index->first_by_stack);
}

void unpacked_file_release(struct unpacked_file *unpacked)
{
    if (!unpacked)
        return;
    unpacked->references--;
    if (unpacked->references)
        return;
    for (size_t set = 0; set < BLOCK_SETS; set++)
        block_index_deinit(&unpacked->indexes[set]);
    frame_memo_destroy(unpacked->frame_memo);
    free(unpacked->frame_counts);
    free(unpacked->used_stacks);
    stack_tree_deinit(&unpacked->stacks);
    recording_close(unpacked->recording);
    free(unpacked);
}

static void use_stack(struct unpacked_file *unpacked, uint32_t stack_id)
{
    if (stack_id < unpacked->stacks.nodes.count)
        unpacked->used_stacks[stack_id] = true;
}

static void use_stack_of_counter_set(const struct counter_set *counter_set, void *context)
{
    use_stack(context, counter_set->key.stack_id);
}

static bool find_used_stacks(struct unpacked_file *unpacked, struct error *error)
{
    unpacked->used_stacks = memory_allocate(unpacked->stacks.nodes.count, sizeof *unpacked->used_stacks);
    VECTOR_EACH (process, &unpacked->recording->processes) {
        if (!recording_visit_counter_sets(unpacked->recording, process, use_stack_of_counter_set, unpacked, error))
            return false;
        VECTOR_EACH (module, &process->modules)
            use_stack(unpacked, module->stack_id);
    }
    return true;
}

bool unpacked_file_load_stacks(struct unpacked_file *unpacked, struct error *error)
{
    struct stack_tree *stacks = &unpacked->stacks;

    if (unpacked->used_stacks)
        return true;
    if (!stack_tree_load(stacks, unpacked->recording, error) || !find_used_stacks(unpacked, error)) {
        stack_tree_deinit(stacks);
        free(unpacked->used_stacks);
        unpacked->used_stacks = NULL;
        return false;
    }
    unpacked->frame_memo = frame_memo_create(stacks);
    unpacked->frame_counts = memory_allocate(stacks->nodes.count, sizeof *unpacked->frame_counts);
    for (uint32_t id = 1; id < stacks->nodes.count; id++)
        unpacked->frame_counts[id] =
            unpacked->frame_counts[stacks->nodes.items[id].parent] + stack_tree_address(stacks, id)->symbol_count;
    return true;
}

static bool gather_blocks(struct unpacked_file *unpacked, enum block_set set, uint32_t process_index,
                          struct error *error)
{
    struct recording *recording = unpacked->recording;
    CLEANUP(cleanup_block_reader)
    struct block_reader *reader = block_reader_create(recording, &recording->processes.items[process_index], error);
    enum read_result result = READ_FAILED;
    struct block block;

    while (reader && (result = block_reader_next(reader, &block, error)) == READ_ITEM)
        if (block_set_has(set, &block))
            *VECTOR_ADD(&unpacked->indexes[set].blocks) = (struct indexed_block){block, process_index, 0};
    return result == READ_END;
}

const struct block_index *unpacked_file_index_blocks(struct unpacked_file *unpacked, enum block_set set,
                                                     struct error *error)
{
    struct block_index *index = &unpacked->indexes[set];

    if (index->built)
        return index;
    for (uint32_t process = 0; process < unpacked->recording->processes.count; process++) {
        if (!gather_blocks(unpacked, set, process, error)) {
            block_index_deinit(index);
            return NULL;
        }
    }
    /* Link the blocks from the last to the first, so that each list is in the order of allocation. */
    for (size_t number = index->blocks.count; number; number--) {
        struct indexed_block *entry = &index->blocks.items[number - 1];

        entry->next = map_get(&index->first_by_stack, entry->block.key.stack_id);
        map_put(&index->first_by_stack, entry->block.key.stack_id, (uint32_t)number);
    }
    index->built = true;
    return index;
}
