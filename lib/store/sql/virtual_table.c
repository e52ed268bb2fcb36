#include "store/sql/virtual_table.h"

#include "base/text.h"
#include "store/tables/dropped_events.h"

enum { NO_SUCH_ID = -1 };

static const struct table_kind *const kinds[] = {&allocations_table, &live_blocks_table, &stack_frames_table};

/* What the tables of one SQLite connection share. */
struct connection {
    struct unpacked_file *unpacked;
    table_listener *listener;
    void *context;
    char *told;        /* the latest message, so that the listener does not get it twice */
    size_t references; /* one for each kind of table */
};

static void release_connection(void *context)
{
    struct connection *connection = context;

    connection->references--;
    if (connection->references)
        return;
    unpacked_file_release(connection->unpacked);
    free(connection->told);
    free(connection);
}

int virtual_tables_register(sqlite3 *database, table_listener *listener, void *context)
{
    struct connection *connection = memory_allocate(1, sizeof *connection);
    int result = SQLITE_OK;

    *connection = (struct connection){.listener = listener, .context = context, .references = 1};
    for (size_t index = 0; index < ARRAY_LENGTH(kinds) && result == SQLITE_OK; index++) {
        connection->references++;
        result = sqlite3_create_module_v2(database, kinds[index]->name, kinds[index]->module, connection,
                                          release_connection);
    }
    release_connection(connection);
    return result;
}

int table_connect(sqlite3 *database, void *context, int argument_count UNUSED, const char *const *arguments,
                  sqlite3_vtab **result, char **message UNUSED)
{
    const struct table_kind *const *kind = kinds;

    while (kind < kinds + ARRAY_LENGTH(kinds) - 1 && strcmp((*kind)->name, arguments[0]) != 0)
        kind++;
    int code = sqlite3_declare_vtab(database, (*kind)->declaration);
    if (code != SQLITE_OK)
        return code;
    struct table *table = memory_allocate(1, sizeof *table);
    *table = (struct table){.kind = *kind, .database = database, .connection = context};
    *result = &table->base;
    return SQLITE_OK;
}

int table_disconnect(sqlite3_vtab *table)
{
    free(table);
    return SQLITE_OK;
}

int table_open(sqlite3_vtab *base, sqlite3_vtab_cursor **result)
{
    struct table *table = (struct table *)base;
    struct error error;
    struct unpacked_file *unpacked = unpacked_file_acquire(&table->connection->unpacked, table->database, &error);

    if (!unpacked)
        return table_fail(base, &error);
    struct table_cursor *cursor = memory_allocate(1, table->kind->cursor_size);
    cursor->unpacked = unpacked;
    *result = &cursor->base;
    return SQLITE_OK;
}

int table_close(sqlite3_vtab_cursor *cursor)
{
    unpacked_file_release(((struct table_cursor *)cursor)->unpacked);
    free(cursor);
    return SQLITE_OK;
}

int table_ended(sqlite3_vtab_cursor *cursor)
{
    return ((struct table_cursor *)cursor)->ended;
}

int table_fail(sqlite3_vtab *table, const struct error *error)
{
    sqlite3_free(table->zErrMsg);
    table->zErrMsg = sqlite3_mprintf("%s", error->message);
    return SQLITE_CORRUPT_VTAB;
}

void table_check_dropped(const sqlite3_vtab *base, enum block_set set)
{
    const struct table *table = (const struct table *)base;
    struct connection *connection = table->connection;
    AUTO_FREE char *message = dropped_events_describe(&(struct database){table->database, ""}, set == ONLY_LIVE_BLOCKS);

    if (!message || !connection->listener || text_is_same(message, connection->told))
        return;
    free(connection->told);
    connection->told = text_copy(message);
    connection->listener(connection->context, message);
}

double table_count_blocks(const sqlite3_vtab *table, enum block_set set)
{
    static const char sql[] = "SELECT total(allocs), total(live_blocks) FROM main.heaps";
    struct database database = {((const struct table *)table)->database, ""};
    int64_t totals[BLOCK_SETS] = {0};
    struct error ignored;

    database_select_numbers(&database, sql, 0, totals, &ignored);
    return (double)MIN(MAX(totals[set], 1), UINT32_MAX);
}

bool table_plan_equality(sqlite3_index_info *plan, int column, int *argument_count)
{
    for (int index = 0; index < plan->nConstraint; index++) {
        const struct sqlite3_index_constraint *constraint = &plan->aConstraint[index];

        if (constraint->usable && constraint->iColumn == column && constraint->op == SQLITE_INDEX_CONSTRAINT_EQ) {
            plan->aConstraintUsage[index] = (struct sqlite3_index_constraint_usage){++*argument_count, .omit = true};
            return true;
        }
    }
    return false;
}

int64_t table_read_id(sqlite3_value *value)
{
    int type = sqlite3_value_numeric_type(value);
    int64_t id = sqlite3_value_int64(value);

    if (type != SQLITE_INTEGER && (type != SQLITE_FLOAT || sqlite3_value_double(value) != (double)id))
        return NO_SUCH_ID;
    return id >= 0 && id <= UINT32_MAX ? id : NO_SUCH_ID;
}
