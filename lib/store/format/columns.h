/* Blobs that are packed by column. A blob is a run of columns, and a column is a length followed by that many bytes.
 * In a batch the bytes are plain ("joined"). In the file each column is one zstd frame ("packed"). */
#pragma once

#include <zstd.h>

#include "base/bytes.h"

/* These append columns to a joined blob. */
void columns_join(struct buffer *blob, const struct buffer *columns, size_t count);
void columns_join_and_free(struct buffer *blob, struct buffer *columns, size_t count);
/* Replaces the contents of `packed` with the packed form of a joined blob. Creates `*context` if it is NULL. */
bool columns_compress(ZSTD_CCtx **context, struct cursor joined, struct buffer *packed);

enum { COLUMNS_MAX = 13 };

/* The columns of one blob, ready to be read. All zeros is empty. It can be reused for the next blob. */
struct unpacked_columns {
    struct buffer storage[COLUMNS_MAX];
    struct cursor cursors[COLUMNS_MAX];
    ZSTD_DCtx *context;
};

/* Returns how many columns a blob has. */
size_t columns_count(struct cursor blob);
/* Fails on a damaged blob, or one with fewer than `count` columns. */
bool columns_unpack(struct unpacked_columns *columns, struct cursor packed, size_t count);
/* Whether any read since the unpacking ran past the end of its column. */
bool columns_failed(const struct unpacked_columns *columns);
void columns_deinit(struct unpacked_columns *columns);
