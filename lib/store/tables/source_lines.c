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

struct search {
    const char *file;
    uint32_t line;
    char *text;
};

static bool read_line(sqlite3_stmt *row, void *context)
{
    enum { FILE_COLUMN, LINE_COLUMN, TEXT_COLUMN };
    struct search *search = context;
    const char *file = column_text(row, FILE_COLUMN);

    if (!search->text && file && column_u32(row, LINE_COLUMN) == search->line && strcmp(file, search->file) == 0)
        search->text = text_copy(column_text(row, TEXT_COLUMN));
    return true;
}

/* A finding is still useful without its text, so a table that cannot be read counts as empty. */
char *source_lines_find(struct recording *recording, const struct process *process, const char *file, uint32_t line)
{
    struct search search = {file, line, NULL};
    struct error ignored;

    if (file && line)
        schema_select_optional(&recording->database, "source_lines",
                               "SELECT file, line, text FROM main.source_lines WHERE process_id = ?", process->row.id,
                               read_line, &search, &ignored);
    return search.text;
}
