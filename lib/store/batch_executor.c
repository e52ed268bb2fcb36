#include "store/batch_executor.h"

#include "store/batch_encoding.h"
#include "store/format/sqlite.h"

static int bind_value(struct batch_executor *executor, sqlite3_stmt *statement, int parameter, struct batch_value value)
{
    switch (value.tag) {
    case BATCH_NUMBER:
        return sqlite3_bind_int64(statement, parameter, (int64_t)value.number);
    case BATCH_TEXT:
        return sqlite3_bind_text64(statement, parameter, value.bytes, value.number, SQLITE_STATIC, SQLITE_UTF8);
    case BATCH_COLUMNS:
        if (!columns_compress(&executor->compressor, cursor_over(value.bytes, value.number), &executor->packed))
            memory_run_out();
        return sqlite3_bind_blob64(statement, parameter, executor->packed.items, executor->packed.count, SQLITE_STATIC);
    case BATCH_PACKED:
        return sqlite3_bind_blob64(statement, parameter, value.bytes, value.number, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, parameter);
    }
}

static bool run_change(struct batch_executor *executor, struct cursor *changes)
{
    uint64_t number = cursor_number(changes);
    uint64_t count = cursor_number(changes);
    sqlite3_stmt **statement = &executor->statements[number];

    if (!*statement &&
        sqlite3_prepare_v2(executor->database.connection, schema_statements[number], -1, statement, NULL) != SQLITE_OK)
        return false;
    for (int parameter = 1; parameter <= (int)count; parameter++)
        if (bind_value(executor, *statement, parameter, batch_decode_value(changes)) != SQLITE_OK)
            return false;
    sqlite3_step(*statement);
    return sqlite3_reset(*statement) == SQLITE_OK;
}

bool batch_executor_run(struct batch_executor *executor, const struct batch *batch, struct error *error)
{
    struct cursor changes = cursor_over(batch->bytes.items, batch->bytes.count);

    while (cursor_left(&changes))
        if (!run_change(executor, &changes))
            return database_report_write_failure(&executor->database, error);
    return true;
}

bool batch_executor_drain(struct batch_executor *executor, struct batch *batch, struct error *error)
{
    bool succeeded = batch_executor_run(executor, batch, error);

    batch->bytes.count = 0;
    return succeeded;
}

void batch_executor_deinit(struct batch_executor *executor)
{
    for (size_t index = 0; index < STATEMENT_COUNT; index++)
        sqlite3_finalize(executor->statements[index]);
    ZSTD_freeCCtx(executor->compressor);
    buffer_deinit(&executor->packed);
}
