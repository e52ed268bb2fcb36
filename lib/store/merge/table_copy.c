#include "store/merge/table_copy.h"

#include <fnmatch.h>

#include "base/secrets.h"
#include "base/text.h"
#include "store/format/schema.h"
#include "store/format/sqlite.h"
#include "store/merge/blobs.h"

enum treatment { AS_IS, PROCESS, COMMAND, ID, TIME, BLOB, NO_RULE };

/* A column follows the first rule whose glob matches TABLE.COLUMN. */
static const struct rule {
    const char *glob;
    enum treatment treatment;
    enum id_kind kind;
} rules[] = {
    {"processes.id", .treatment = PROCESS},
    {"processes.command", .treatment = COMMAND},
    {"*.process_id", .treatment = PROCESS},
    {"*[._]stack_id", ID, ID_STACK},
    {"*.binary_id", ID, ID_BINARY},
    {"*.address_id", ID, ID_ADDRESS},
    {"*.ms", .treatment = TIME},
    {"*.started_ms", .treatment = TIME},
    {"*.ended_ms", .treatment = TIME},
    {"*.loaded_ms", .treatment = TIME},
    {"*.unloaded_ms", .treatment = TIME},
    {"*.peak_ms", .treatment = TIME},
    {"*.last_ms", .treatment = TIME},
    {"*.held_ms", .treatment = AS_IS},
    {"*.took_ms", .treatment = AS_IS},
    {"*[._]id", .treatment = NO_RULE},
    {"*_ms", .treatment = NO_RULE},
    {"*", .treatment = AS_IS},
};

/* Of the tables that are left out here, merge.c handles the first two, and shared.c the others. */
static const char list_tables[] = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT IN"
                                  " ('recording', 'last_word',"
                                  " 'strings', 'binaries', 'addresses', 'symbols', 'stack_pages')";

struct copying {
    const struct database *merged;
    const char *table;
    VECTOR(struct rule) columns;
    sqlite3_stmt *select;
    sqlite3_stmt *insert;
    blob_translator *translate_blob;
    struct blob_editor editor;
};

static void copying_deinit(struct copying *copying)
{
    VECTOR_FREE(&copying->columns);
    sqlite3_finalize(copying->select);
    sqlite3_finalize(copying->insert);
    blob_editor_deinit(&copying->editor);
}

static struct rule find_rule(const struct copying *copying, int column)
{
    AUTO_FREE char *name = text_format("%s.%s", copying->table, sqlite3_column_name(copying->select, column));
    const char *type = sqlite3_column_decltype(copying->select, column);
    const struct rule *rule = rules;

    if (type && strcmp(type, "BLOB") == 0)
        return (struct rule){.treatment = copying->translate_blob ? BLOB : NO_RULE};
    while (fnmatch(rule->glob, name, 0) != 0)
        rule++;
    return *rule;
}

static bool report_no_rule(const struct copying *copying, const char *column, struct error *error)
{
    return error_set(error, "%s has %s%s%s, which this memtrack cannot merge; use the one that recorded it",
                     copying->editor.source->recording->path, copying->table, *column ? "." : "", column);
}

static bool prepare(struct copying *copying, struct error *error)
{
    const struct recording *recording = copying->editor.source->recording;
    AUTO_FREE char *select = text_format("SELECT * FROM main.%s", copying->table);
    AUTO_FREE char *names = NULL;
    AUTO_FREE char *parameters = NULL;
    bool has_process = false;

    if (sqlite3_prepare_v2(recording->database.connection, select, -1, &copying->select, NULL) != SQLITE_OK)
        return database_report_read_failure(&recording->database, error);
    for (int column = 0; column < sqlite3_column_count(copying->select); column++) {
        const char *name = sqlite3_column_name(copying->select, column);
        struct rule rule = find_rule(copying, column);

        *VECTOR_ADD(&copying->columns) = rule;
        if (rule.treatment == NO_RULE || strchr(name, '"'))
            return report_no_rule(copying, name, error);
        has_process |= rule.treatment == PROCESS;
        text_append(&names, ", ", "\"%s\"", name);
        text_append(&parameters, ", ", "?");
    }
    AUTO_FREE char *insert = text_format("INSERT INTO %s(%s) VALUES(%s)", copying->table, names, parameters);
    return (has_process &&
            sqlite3_prepare_v2(copying->merged->connection, insert, -1, &copying->insert, NULL) == SQLITE_OK) ||
           report_no_rule(copying, "", error);
}

static bool bind_blob(struct copying *copying, int column)
{
    struct cursor old = column_blob(copying->select, column);
    struct buffer *blob = &copying->editor.blob;

    blob->count = 0;
    buffer_put(blob, old.next, cursor_left(&old));
    return copying->translate_blob(&copying->editor) &&
           sqlite3_bind_blob64(copying->insert, column + 1, blob->items, blob->count, SQLITE_TRANSIENT) == SQLITE_OK;
}

/* A recording that memtrack 0.1.0 made may have secrets in its command lines. */
static bool bind_command(struct copying *copying, int column)
{
    const char *stored = column_text(copying->select, column);
    AUTO_FREE char *hidden = stored ? secrets_hide(stored, strlen(stored)) : NULL;

    return sqlite3_bind_text(copying->insert, column + 1, hidden, -1, SQLITE_TRANSIENT) == SQLITE_OK;
}

/* Fails on a value that makes no sense. */
static bool bind_column(struct copying *copying, int column)
{
    const struct source *source = copying->editor.source;
    struct rule rule = copying->columns.items[column];

    if (rule.treatment == AS_IS || sqlite3_column_type(copying->select, column) == SQLITE_NULL)
        return sqlite3_bind_value(copying->insert, column + 1, sqlite3_column_value(copying->select, column)) ==
               SQLITE_OK;
    if (rule.treatment == BLOB)
        return bind_blob(copying, column);
    if (rule.treatment == COMMAND)
        return bind_command(copying, column);
    uint64_t value = column_u64(copying->select, column);
    if ((rule.treatment == PROCESS && value - 1 >= source->recording->processes.count) ||
        (rule.treatment == ID && !source_translate(source, rule.kind, &value)))
        return false;
    if (rule.treatment != ID)
        value += rule.treatment == TIME ? (uint64_t)source->delay_ms : source->earlier_processes;
    return sqlite3_bind_int64(copying->insert, column + 1, (int64_t)value) == SQLITE_OK;
}

static bool copy_table(const struct database *merged, const struct source *source, const char *table,
                       struct error *error)
{
    CLEANUP(copying_deinit)
    struct copying copying = {
        .merged = merged, .table = table, .translate_blob = blob_find_translator(table), .editor.source = source};
    int result = SQLITE_OK;

    if (schema_lacks_table(&source->recording->database, table))
        return true;
    if (!prepare(&copying, error))
        return false;
    while ((result = sqlite3_step(copying.select)) == SQLITE_ROW) {
        for (size_t column = 0; column < copying.columns.count; column++)
            if (!bind_column(&copying, (int)column))
                return recording_report_damage(source->recording, error);
        sqlite3_step(copying.insert);
        result = sqlite3_reset(copying.insert);
        if (result == SQLITE_CONSTRAINT)
            return recording_report_damage(source->recording, error);
        if (result != SQLITE_OK)
            return database_report_write_failure(merged, error);
    }
    return result == SQLITE_DONE || database_report_read_failure(&source->recording->database, error);
}

bool table_copy_all(const struct database *merged, const struct source *source, struct error *error)
{
    AUTO_FINALIZE sqlite3_stmt *tables = NULL;

    if (sqlite3_prepare_v2(merged->connection, list_tables, -1, &tables, NULL) != SQLITE_OK)
        return database_report_write_failure(merged, error);
    while (sqlite3_step(tables) == SQLITE_ROW)
        if (!copy_table(merged, source, column_text(tables, 0), error))
            return false;
    return sqlite3_reset(tables) == SQLITE_OK || database_report_write_failure(merged, error);
}
