#include "store/batch_executor.h"

static int bind_value(struct applier *applier, sqlite3_stmt *statement, int parameter, struct cursor *values)
{
    uint64_t tag = cursor_number(values);
    uint64_t number = cursor_number(values);

    switch (tag) {
    case BATCH_NUMBER:
        return sqlite3_bind_int64(statement, parameter, (int64_t)number);
    case BATCH_TEXT:
        return sqlite3_bind_text64(statement, parameter, cursor_take(values, number), number, SQLITE_STATIC,
                                   SQLITE_UTF8);
    case BATCH_COLUMNS:
        if ((!applier->compressor && !(applier->compressor = ZSTD_createCCtx())) ||
            !columns_compress(applier->compressor, cursor_over(cursor_take(values, number), number), &applier->packed))
            memory_run_out();
        return sqlite3_bind_blob64(statement, parameter, applier->packed.items, applier->packed.count, SQLITE_STATIC);
    case BATCH_PACKED:
        return sqlite3_bind_blob64(statement, parameter, cursor_take(values, number), number, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, parameter);
    }
}

static int apply_change(struct applier *applier, struct cursor *changes)
{
    uint64_t number = cursor_number(changes);
    uint64_t count = cursor_number(changes);
    sqlite3_stmt **statement = &applier->statements[number];
    int result =
        *statement ? SQLITE_OK : sqlite3_prepare_v2(applier->database, schema_statements[number], -1, statement, NULL);

    for (int parameter = 1; result == SQLITE_OK && parameter <= (int)count; parameter++)
        result = bind_value(applier, *statement, parameter, changes);
    if (result != SQLITE_OK)
        return result;
    sqlite3_step(*statement);
    return sqlite3_reset(*statement);
}

int applier_apply(struct applier *applier, const struct batch *batch)
{
    struct cursor changes = cursor_over(batch->bytes.items, batch->bytes.count);
    int result = SQLITE_OK;

    while (result == SQLITE_OK && cursor_left(&changes))
        result = apply_change(applier, &changes);
    return result;
}

void applier_deinit(struct applier *applier)
{
    for (size_t index = 0; index < STATEMENT_COUNT; index++)
        sqlite3_finalize(applier->statements[index]);
    ZSTD_freeCCtx(applier->compressor);
    buffer_deinit(&applier->packed);
}
