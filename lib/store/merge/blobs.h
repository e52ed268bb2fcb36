/* Translates the ids and times inside packed blobs. Columns that hold neither are copied without being unpacked. */
#pragma once

#include "store/format/columns.h"
#include "store/merge/source.h"

/* Start with the source, and zeros. */
struct blob_editor {
    const struct source *source;
    struct buffer blob; /* the packed blob, which a translator changes in place */
    struct unpacked_columns column;
    ZSTD_CCtx *compressor;
};

/* Fails on a damaged blob. */
typedef bool blob_translator(struct blob_editor *editor);

/* Returns NULL for a table whose blobs this version does not know. */
blob_translator *blob_find_translator(const char *table);
void blob_editor_deinit(struct blob_editor *editor);
