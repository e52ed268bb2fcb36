/* Packed blobs. A blob is a run of columns, each a length and that many bytes; in the file, each is one zstd frame. */
#pragma once

#include <zstd.h>

#include "base/bytes.h"

/* Appends the columns uncompressed, as a batch carries them. */
void columns_join(struct buffer *blob, const struct buffer *columns, size_t count);
void columns_join_and_free(struct buffer *blob, struct buffer *columns, size_t count);
/* Replaces the contents of `packed` with the compressed form of a joined blob. */
bool columns_compress(ZSTD_CCtx *context, struct cursor joined, struct buffer *packed);

enum { COLUMNS_MAX = 13 };

/* All zeros is empty. It can be filled again and again. */
struct unpacked_columns {
    struct buffer storage[COLUMNS_MAX];
    struct cursor cursors[COLUMNS_MAX];
    ZSTD_DCtx *context;
};

size_t columns_count(struct cursor blob);
/* Fails on a damaged blob, or one with fewer than `count` columns. */
bool columns_unpack(struct unpacked_columns *columns, struct cursor packed, size_t count);
/* Whether any read since the unpacking ran past the end of its column. */
bool columns_failed(const struct unpacked_columns *columns);
void columns_deinit(struct unpacked_columns *columns);
