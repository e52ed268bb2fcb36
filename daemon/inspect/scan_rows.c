#include "daemon/inspect/scan_rows.h"

#include "base/sort.h"
#include "daemon/inspect/scan_input.h"
#include "process/timebase.h"
#include "scan/verdicts.h"

/* Looking up a global's name takes time, so only the globals that hold the most get one. */
enum { BLOCKS_PER_ROW = 1 << 16, MAX_NAMED_GLOBALS = 1000 };

struct scan_saver {
    struct batch *rows;
    const struct modules *modules;
    const struct accounts *accounts;
    struct interner roots;      /* gives each distinct root its number */
    uint64_t least_named_bytes; /* what a global must hold to be named */
    VECTOR(struct scanned_block) unsaved;
    size_t saved_rows;
};

static uint64_t find_least_named_bytes(const struct graph *graph, const struct verdict_list *list,
                                       const uint64_t *held_bytes)
{
    VECTOR(struct { uint64_t bytes; }) globals = {0};

    for (size_t position = 0; position < list->first_container; position++) {
        struct block_verdict verdict = list->by_block[list->order[position]];

        if (verdict.held_by_root &&
            graph->roots.items[graph->root_pointers.items[verdict.holder].root].kind == ROOT_GLOBAL)
            VECTOR_ADD(&globals)->bytes = held_bytes[position];
    }
    VECTOR_SORT_BY(&globals, bytes, SORT_DESCENDING);
    uint64_t least = globals.count > MAX_NAMED_GLOBALS ? globals.items[MAX_NAMED_GLOBALS - 1].bytes : 0;
    VECTOR_FREE(&globals);
    return least;
}

/* Returns the number of the root that has the pointer, and adds a row if that root is new. */
static uint32_t save_root(struct scan_saver *saver, const struct graph *graph, const struct root_pointer *pointer,
                          uint64_t held_bytes)
{
    struct stack_table *stack_table = saver->modules->stack_table;
    struct root_row root = graph->roots.items[pointer->root];
    size_t known = saver->roots.strings.count;
    bool is_named =
        root.kind == ROOT_GLOBAL && held_bytes >= saver->least_named_bytes && known < (size_t)MAX_NAMED_GLOBALS * 2;
    const struct loaded_module *module = is_named ? modules_find_by_address(saver->modules, pointer->address) : NULL;

    if (module) {
        stack_table_lock(stack_table);
        root.address_id = stack_table_find_address(stack_table, module->row.binary_id, pointer->address - module->bias);
        stack_table_unlock(stack_table);
    }
    uint64_t key[] = {root.kind,          root.binary_id, root.address_id,
                      (uint32_t)root.tid, root.stack_id,  root.stack_id ? 0 : root.start};
    uint32_t number = interner_add(&saver->roots, key, sizeof key);
    if (number > known)
        batch_put_root(saver->rows, saver->accounts->process_id, number, &root);
    return number;
}

static void flush_blocks(struct scan_saver *saver)
{
    if (saver->unsaved.count)
        batch_put_scan_blob(saver->rows, saver->accounts->process_id, saver->saved_rows++, saver->unsaved.items,
                            saver->unsaved.count);
    saver->unsaved.count = 0;
}

static void save_block(struct scan_saver *saver, struct live_block block, struct block_verdict verdict)
{
    int64_t now_ms = saver->accounts->ms;
    uint32_t age_ms = (uint32_t)now_ms - block.allocated_ms;

    *VECTOR_ADD(&saver->unsaved) = (struct scanned_block){block.size,     now_ms - age_ms, block.counter_set,
                                                          verdict.holder, verdict.verdict, verdict.held_by_root};
    if (saver->unsaved.count == BLOCKS_PER_ROW)
        flush_blocks(saver);
}

/* The program's mappings are roots themselves, and so are reachable. */
static void save_mapping(void *context, const struct live_block *block, uint64_t start UNUSED, uint64_t end UNUSED,
                         bool is_first)
{
    if (is_first && block->counter_set < BACKING_COUNTER_SET)
        save_block(context, *block, (struct block_verdict){.verdict = VERDICT_REACHABLE});
}

void scan_rows_add(struct batch *rows, struct scan_row scan, struct graph *graph, const struct modules *modules,
                   const struct accounts *accounts)
{
    CLEANUP(verdict_list_deinit) struct verdict_list list;
    struct scan_saver saver = {.rows = rows, .modules = modules, .accounts = accounts};

    verdict_list_init(&list, graph);
    graph_free_pointers(graph);
    AUTO_FREE uint64_t *held_bytes = verdict_list_sum_held_bytes(&list, graph);
    saver.least_named_bytes = find_least_named_bytes(graph, &list, held_bytes);
    scan.took_ms = timebase_now_ms() - scan.ms;
    batch_put_scan(rows, &scan);
    for (size_t position = 0; position < list.count; position++) {
        const struct scan_block *block = &graph->blocks[list.order[position]];
        struct block_verdict verdict = list.by_block[list.order[position]];

        if (verdict.held_by_root)
            verdict.holder = save_root(&saver, graph, &graph->root_pointers.items[verdict.holder],
                                       position < list.first_container ? held_bytes[position] : block->size);
        save_block(&saver, as_live_block(block), verdict);
    }
    mappings_visit(&accounts->mappings, save_mapping, &saver);
    flush_blocks(&saver);
    VECTOR_FREE(&saver.unsaved);
    interner_deinit(&saver.roots);
}
