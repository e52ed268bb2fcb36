/* The virtual tables that unpack a recording's blobs: allocations, live_blocks and stack_frames. They are eponymous,
 * so nothing about them is written in the file. Beside virtual_tables_register, this has what the three share. */
#pragma once

#include "store/format/sqlite.h"
#include "store/sql/unpacked_file.h"

/* Is told, as a statement is prepared, what the answer will lack because events were dropped. It may be NULL. */
typedef void table_listener(void *context, const char *message);

/* Returns a SQLite result code. */
int virtual_tables_register(sqlite3 *database, table_listener *listener, void *context);

struct table_kind {
    const char *name;
    const char *declaration;
    const sqlite3_module *module;
    size_t cursor_size; /* a cursor starts as zeros */
    enum block_set blocks;
};

struct table {
    sqlite3_vtab base;
    const struct table_kind *kind;
    sqlite3 *database;
    struct connection *connection;
};

/* The first member of each table's cursor. */
struct table_cursor {
    sqlite3_vtab_cursor base;
    struct unpacked_file *unpacked;
    bool ended;
};

extern const struct table_kind allocations_table;
extern const struct table_kind live_blocks_table;
extern const struct table_kind stack_frames_table;

int table_connect(sqlite3 *database, void *context, int argument_count, const char *const *arguments,
                  sqlite3_vtab **result, char **message);
int table_disconnect(sqlite3_vtab *table);
int table_open(sqlite3_vtab *table, sqlite3_vtab_cursor **result);
int table_close(sqlite3_vtab_cursor *cursor);
int table_ended(sqlite3_vtab_cursor *cursor);
int table_fail(sqlite3_vtab *table, const struct error *error);

/* The methods of a table. Its own file defines the six functions that are not declared above. */
#define TABLE_MODULE                                                                                               \
    {                                                                                                              \
        .xConnect = table_connect, .xBestIndex = plan_query, .xDisconnect = table_disconnect, .xOpen = table_open, \
        .xClose = close_cursor, .xFilter = start_query, .xNext = next_row, .xEof = table_ended,                    \
        .xColumn = read_column, .xRowid = read_rowid                                                               \
    }

/* Tells the listener if a set lacks blocks whose events were dropped. */
void table_check_dropped(const sqlite3_vtab *table, enum block_set set);

/* Estimates how many blocks a set has, for planning. The result is at least 1. */
double table_count_blocks(const sqlite3_vtab *table, enum block_set set);

/* Makes a usable `column = value` the plan's next argument, if the query has one. SQLite will not check it again. */
bool table_plan_equality(sqlite3_index_info *plan, int column, int *argument_count);
/* Returns the id that equals `value`, or else a number that is no id. */
int64_t table_read_id(sqlite3_value *value);
