#include "store/stacks.h"

#include "store/format/columns.h"
#include "store/format/sqlite.h"

enum { STACK_PARENTS, STACK_ADDRESSES, STACK_COLUMNS };

struct loading {
    struct stack_tree *tree;
    size_t binary_count;
    struct unpacked_columns blob;
};

void stack_blob_join(struct buffer *blob, uint32_t first_id, const struct stack_node *nodes, size_t count)
{
    struct buffer columns[STACK_COLUMNS] = {0};

    for (size_t index = 0; index < count; index++) {
        buffer_put_number(&columns[STACK_PARENTS], first_id + index - nodes[index].parent);
        buffer_put_number(&columns[STACK_ADDRESSES], nodes[index].address_id);
    }
    columns_join_and_free(blob, columns, STACK_COLUMNS);
}

static bool read_string(sqlite3_stmt *row, void *context)
{
    struct stack_tree *tree = context;

    *VECTOR_ADD(&tree->strings) = text_copy(column_text(row, 1));
    return column_u64(row, 0) == tree->strings.count - 1;
}

static bool read_address(sqlite3_stmt *row, void *context)
{
    struct loading *loading = context;

    *VECTOR_ADD(&loading->tree->addresses) = (struct address){.binary_id = column_u32(row, 1),
                                                              .symbol_count = 1,
                                                              .offset = column_u64(row, 2),
                                                              .python = sqlite3_column_int(row, 3)};
    loading->tree->has_python |= sqlite3_column_int(row, 3);
    return column_u64(row, 0) == loading->tree->addresses.count - 1 && column_u32(row, 1) <= loading->binary_count;
}

static bool read_symbol(sqlite3_stmt *row, void *context)
{
    struct stack_tree *tree = context;
    struct symbol_row symbol = {
        .address_id = column_u32(row, 0),
        .function_id = column_u32(row, 1),
        .file_id = column_u32(row, 2),
        .line = column_u32(row, 3),
        .inlined = sqlite3_column_int(row, 4),
    };

    if (!symbol.address_id || symbol.address_id >= tree->addresses.count || symbol.function_id >= tree->strings.count ||
        symbol.file_id >= tree->strings.count)
        return false;
    struct address *address = &tree->addresses.items[symbol.address_id];
    if (!address->first_symbol)
        address->first_symbol = (uint32_t)tree->symbols.count;
    symbol.level = (uint32_t)tree->symbols.count - address->first_symbol;
    address->symbol_count = symbol.level + 1;
    *VECTOR_ADD(&tree->symbols) = symbol;
    return true;
}

static bool read_blob(sqlite3_stmt *row, void *context)
{
    struct loading *loading = context;
    struct stack_tree *tree = loading->tree;
    struct cursor *columns = loading->blob.cursors;
    uint64_t count = column_u64(row, 1);

    if (column_u64(row, 0) != tree->nodes.count ||
        !columns_unpack(&loading->blob, column_blob(row, 2), STACK_COLUMNS) ||
        count > cursor_left(&columns[STACK_PARENTS]))
        return false;
    VECTOR_RESERVE(&tree->nodes, tree->nodes.count + count);
    for (uint64_t index = 0; index < count; index++) {
        uint32_t id = (uint32_t)tree->nodes.count;
        uint64_t distance = cursor_number(&columns[STACK_PARENTS]);
        uint32_t address_id = (uint32_t)cursor_number(&columns[STACK_ADDRESSES]);

        /* A caller must come before its callee, or a walk up the stack might never end. */
        if (!distance || distance > id || address_id >= tree->addresses.count)
            return false;
        tree->nodes.items[tree->nodes.count++] = (struct stack_node){(uint32_t)(id - distance), address_id};
    }
    return !columns_failed(&loading->blob);
}

bool stack_tree_load(struct stack_tree *tree, struct recording *recording, struct error *error)
{
    static const char strings[] = "SELECT id, text FROM main.strings ORDER BY id";
    static const char addresses[] = "SELECT id, binary_id, offset, python FROM main.addresses ORDER BY id";
    static const char symbols[] =
        "SELECT address_id, function_id, file_id, line, inlined FROM main.symbols ORDER BY address_id, level";
    static const char blobs[] = "SELECT first_id, count, data FROM main.stack_pages ORDER BY first_id";
    struct loading loading = {.tree = tree, .binary_count = recording->binaries.count};

    tree->binaries = recording->binaries.items;
    *VECTOR_ADD(&tree->nodes) = (struct stack_node){0};
    *VECTOR_ADD(&tree->addresses) = (struct address){.symbol_count = 1};
    *VECTOR_ADD(&tree->symbols) = (struct symbol_row){0};
    *VECTOR_ADD(&tree->strings) = NULL;
    bool loaded = database_select(&recording->database, strings, 0, read_string, tree, error) &&
                  database_select(&recording->database, addresses, 0, read_address, &loading, error) &&
                  database_select(&recording->database, symbols, 0, read_symbol, tree, error) &&
                  database_select(&recording->database, blobs, 0, read_blob, &loading, error);
    columns_deinit(&loading.blob);
    return loaded;
}

void stack_tree_deinit(struct stack_tree *tree)
{
    VECTOR_FREE_EACH(&tree->strings, free);
    VECTOR_FREE(&tree->symbols);
    VECTOR_FREE(&tree->addresses);
    VECTOR_FREE(&tree->nodes);
}

bool stack_tree_next_frame(const struct stack_tree *tree, struct frame_position *position, struct frame *frame)
{
    if (!position->node || position->node >= tree->nodes.count)
        return false;
    const struct address *address = stack_tree_address(tree, position->node);
    const struct symbol_row *symbol = stack_tree_symbol(tree, *position);
    const struct binary_row *binary = address->binary_id ? &tree->binaries[address->binary_id - 1] : NULL;

    *frame = (struct frame){
        .module = binary ? binary->name : NULL,
        .module_path = binary ? binary->path : NULL,
        .offset = address->offset,
        .function = tree->strings.items[symbol->function_id],
        .file = tree->strings.items[symbol->file_id],
        .line = symbol->line,
        .inlined = symbol->inlined,
        .python = address->python,
    };
    position->level++;
    if (position->level == address->symbol_count)
        *position = (struct frame_position){tree->nodes.items[position->node].parent, 0};
    return true;
}
