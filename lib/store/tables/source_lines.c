#include "store/tables/source_lines.h"

#include "store/batch_encoding.h"
#include "store/format/sqlite.h"

void batch_clear_source_lines(struct batch *batch, uint32_t process_id)
{
    PUT(batch, CLEAR_SOURCE_LINES, NUMBER(process_id));
}

void batch_put_source_line(struct batch *batch, uint32_t process_id, const char *file, uint32_t line,
                           const char *line_text)
{
    PUT(batch, PUT_SOURCE_LINE, NUMBER(process_id), TEXT(file), NUMBER(line), TEXT(line_text));
}

/* A finding is still useful without its text, so a table that is missing or cannot be read counts as empty. */
char *source_lines_find(struct recording *recording, const struct process *process, const char *file, uint32_t line)
{
    static const char sql[] = "SELECT text FROM main.source_lines WHERE process_id = ? AND file = ? AND line = ?";
    AUTO_FINALIZE sqlite3_stmt *search = NULL;

    if (!file || !line || sqlite3_prepare_v2(recording->database.connection, sql, -1, &search, NULL) != SQLITE_OK)
        return NULL;
    sqlite3_bind_int64(search, 1, process->row.id);
    sqlite3_bind_text(search, 2, file, -1, SQLITE_STATIC);
    sqlite3_bind_int64(search, 3, line);
    return sqlite3_step(search) == SQLITE_ROW ? text_copy(column_text(search, 0)) : NULL;
}
