/* Runs the changes of a batch as SQL statements, which it prepares once and keeps. */
#pragma once

#include "store/batch.h"
#include "store/format/schema.h"

/* Start with the database, which the executor does not own, and zeros. */
struct batch_executor {
    struct database database;
    struct sqlite3_stmt *statements[STATEMENT_COUNT];
    ZSTD_CCtx *compressor;
    struct buffer packed;
};

/* These leave transactions to the caller. The second also empties the batch. */
bool batch_executor_run(struct batch_executor *executor, const struct batch *batch, struct error *error);
bool batch_executor_drain(struct batch_executor *executor, struct batch *batch, struct error *error);
void batch_executor_deinit(struct batch_executor *executor);
