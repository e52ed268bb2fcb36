#include "store/sql/snapshot.h"

#include "store/format/sqlite.h"

struct snapshot *snapshot_acquire(struct snapshot **current, sqlite3 *database, struct error *error)
{
    unsigned version = 0;
    bool known = sqlite3_file_control(database, "main", SQLITE_FCNTL_DATA_VERSION, &version) == SQLITE_OK;

    if (!*current || !known || (*current)->data_version != version) {
        struct recording *recording = recording_borrow(database, error);

        if (!recording)
            return NULL;
        snapshot_release(*current);
        *current = memory_allocate(1, sizeof **current);
        **current = (struct snapshot){.references = 1, .data_version = version, .recording = recording};
    }
    (*current)->references++;
    return *current;
}

static void block_index_deinit(struct block_index *index)
{
    VECTOR_FREE(&index->blocks);
    map_deinit(&index->first_by_stack);
}

void snapshot_release(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    snapshot->references--;
    if (snapshot->references)
        return;
    for (size_t set = 0; set < BLOCK_SETS; set++)
        block_index_deinit(&snapshot->indexes[set]);
    frame_memo_destroy(snapshot->frame_memo);
    free(snapshot->frame_counts);
    free(snapshot->used_stacks);
    stack_tree_deinit(&snapshot->stacks);
    recording_close(snapshot->recording);
    free(snapshot);
}

static void use_stack(struct snapshot *snapshot, uint32_t stack_id)
{
    if (stack_id < snapshot->stacks.nodes.count)
        snapshot->used_stacks[stack_id] = true;
}

static void use_stack_of_counter_set(const struct counter_set *counter_set, void *context)
{
    use_stack(context, counter_set->key.stack_id);
}

static bool find_used_stacks(struct snapshot *snapshot, struct error *error)
{
    snapshot->used_stacks = memory_allocate(snapshot->stacks.nodes.count, sizeof *snapshot->used_stacks);
    VECTOR_EACH (process, &snapshot->recording->processes) {
        if (!recording_visit_counter_sets(snapshot->recording, process, use_stack_of_counter_set, snapshot, error))
            return false;
        VECTOR_EACH (module, &process->modules)
            use_stack(snapshot, module->stack_id);
    }
    return true;
}

bool snapshot_load_stacks(struct snapshot *snapshot, struct error *error)
{
    struct stack_tree *stacks = &snapshot->stacks;

    if (snapshot->used_stacks)
        return true;
    if (!stack_tree_load(stacks, snapshot->recording, error) || !find_used_stacks(snapshot, error)) {
        stack_tree_deinit(stacks);
        free(snapshot->used_stacks);
        snapshot->used_stacks = NULL;
        return false;
    }
    snapshot->frame_memo = frame_memo_create(stacks);
    snapshot->frame_counts = memory_allocate(stacks->nodes.count, sizeof *snapshot->frame_counts);
    for (uint32_t id = 1; id < stacks->nodes.count; id++)
        snapshot->frame_counts[id] =
            snapshot->frame_counts[stacks->nodes.items[id].parent] + stack_tree_address(stacks, id)->symbol_count;
    return true;
}

static bool gather_blocks(struct snapshot *snapshot, enum block_set set, uint32_t process_index, struct error *error)
{
    struct recording *recording = snapshot->recording;
    CLEANUP(cleanup_block_reader)
    struct block_reader *reader = block_reader_create(recording, &recording->processes.items[process_index], error);
    enum read_result result = READ_FAILED;
    struct block block;

    while (reader && (result = block_reader_next(reader, &block, error)) == READ_ITEM)
        if (block_set_has(set, &block))
            *VECTOR_ADD(&snapshot->indexes[set].blocks) = (struct indexed_block){block, process_index, 0};
    return result == READ_END;
}

const struct block_index *snapshot_index_blocks(struct snapshot *snapshot, enum block_set set, struct error *error)
{
    struct block_index *index = &snapshot->indexes[set];

    if (index->built)
        return index;
    for (uint32_t process = 0; process < snapshot->recording->processes.count; process++) {
        if (!gather_blocks(snapshot, set, process, error)) {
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
