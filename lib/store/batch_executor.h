/* Runs the changes in a batch on a connection. */
#pragma once

#include <zstd.h>

#include "store/batch.h"
#include "store/format/schema.h"
#include "store/format/sqlite.h"

/* Start with the connection, and zeros. */
struct applier {
    sqlite3 *database;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    ZSTD_CCtx *compressor;
    struct buffer packed;
};

/* Returns a SQLite result code. */
int applier_apply(struct applier *applier, const struct batch *batch);
void applier_deinit(struct applier *applier);
