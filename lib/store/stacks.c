#include "store/stacks.h"

#include "store/format/database.h"
#include "store/pages.h"

struct loading {
    struct stack_table *table;
    size_t binary_count;
    struct unpacked_columns page;
};

static bool read_string(sqlite3_stmt *row, void *context)
{
    struct stack_table *table = ((struct loading *)context)->table;

    *VECTOR_ADD(&table->strings) = text_copy((const char *)sqlite3_column_text(row, 1));
    return column_count(row, 0) == table->strings.count - 1;
}

static bool read_address(sqlite3_stmt *row, void *context)
{
    struct loading *loading = context;

    *VECTOR_ADD(&loading->table->addresses) = (struct address){.binary_id = column_id(row, 1),
                                                               .symbol_count = 1,
                                                               .offset = column_count(row, 2),
                                                               .python = sqlite3_column_int(row, 3)};
    loading->table->has_python |= sqlite3_column_int(row, 3);
    return column_count(row, 0) == loading->table->addresses.count - 1 && column_id(row, 1) <= loading->binary_count;
}

static bool read_symbol(sqlite3_stmt *row, void *context)
{
    struct stack_table *table = ((struct loading *)context)->table;
    struct symbol_row symbol = {
        .address_id = column_id(row, 0),
        .function_id = column_id(row, 1),
        .file_id = column_id(row, 2),
        .line = column_id(row, 3),
        .inlined = sqlite3_column_int(row, 4),
    };

    if (!symbol.address_id || symbol.address_id >= table->addresses.count ||
        symbol.function_id >= table->strings.count || symbol.file_id >= table->strings.count)
        return false;
    struct address *address = &table->addresses.items[symbol.address_id];
    if (!address->first_symbol)
        address->first_symbol = (uint32_t)table->symbols.count;
    symbol.level = (uint32_t)table->symbols.count - address->first_symbol;
    address->symbol_count = symbol.level + 1;
    *VECTOR_ADD(&table->symbols) = symbol;
    return true;
}

static bool read_page(sqlite3_stmt *row, void *context)
{
    struct loading *loading = context;
    struct stack_table *table = loading->table;
    uint64_t count = column_count(row, 1);

    if (column_count(row, 0) != table->nodes.count ||
        !columns_unpack(&loading->page, column_blob(row, 2), STACK_COLUMNS) ||
        count > cursor_left(&loading->page.cursors[STACK_PARENTS]))
        return false;
    VECTOR_RESERVE(&table->nodes, table->nodes.count + count);
    for (; count; count--, table->nodes.count++) {
        struct stack_node *node = &table->nodes.items[table->nodes.count];

        if (!stack_page_next(&loading->page, (uint32_t)table->nodes.count, node) ||
            node->address_id >= table->addresses.count)
            return false;
    }
    return !columns_failed(&loading->page);
}

bool stack_table_load(struct stack_table *table, struct recording *recording, struct error *error)
{
    struct loading loading = {.table = table, .binary_count = recording->binaries.count};

    *VECTOR_ADD(&table->nodes) = (struct stack_node){0};
    *VECTOR_ADD(&table->addresses) = (struct address){.symbol_count = 1};
    *VECTOR_ADD(&table->symbols) = (struct symbol_row){0};
    *VECTOR_ADD(&table->strings) = NULL;
    bool loaded =
        select_rows(recording, "SELECT id, text FROM main.strings ORDER BY id", 0, read_string, &loading, error) &&
        select_rows(recording, "SELECT id, binary_id, offset, python FROM main.addresses ORDER BY id", 0, read_address,
                    &loading, error) &&
        select_rows(
            recording,
            "SELECT address_id, function_id, file_id, line, inlined FROM main.symbols ORDER BY address_id, level", 0,
            read_symbol, &loading, error) &&
        select_rows(recording, "SELECT first_id, count, data FROM main.stack_pages ORDER BY first_id", 0, read_page,
                    &loading, error);
    columns_deinit(&loading.page);
    return loaded;
}

void stack_table_deinit(struct stack_table *table)
{
    VECTOR_EACH (string, &table->strings)
        free(*string);
    VECTOR_FREE(&table->strings);
    VECTOR_FREE(&table->symbols);
    VECTOR_FREE(&table->addresses);
    VECTOR_FREE(&table->nodes);
}

bool stack_table_next_frame(const struct stack_table *table, const struct recording *recording,
                            struct frame_position *position, struct frame *frame)
{
    if (!position->node || position->node >= table->nodes.count)
        return false;
    const struct address *address = stack_table_address(table, position->node);
    const struct symbol_row *symbol = stack_table_symbol(table, *position);
    const struct binary_row *binary = address->binary_id ? &recording->binaries.items[address->binary_id - 1] : NULL;

    *frame = (struct frame){
        .module = binary ? binary->name : NULL,
        .module_path = binary ? binary->path : NULL,
        .offset = address->offset,
        .function = table->strings.items[symbol->function_id],
        .file = table->strings.items[symbol->file_id],
        .line = symbol->line,
        .inlined = symbol->inlined,
        .python = address->python,
    };
    if (++position->level == address->symbol_count)
        *position = (struct frame_position){table->nodes.items[position->node].parent, 0};
    return true;
}
