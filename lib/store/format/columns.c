#include "store/format/columns.h"

enum {
    COMPRESSION_LEVEL = 1,
    MAX_COLUMN_BYTES = 64 << 20, /* far above what is written; bounds what a damaged file can make us allocate */
};

static void put_column(struct buffer *blob, const void *bytes, size_t size)
{
    buffer_put_number(blob, size);
    buffer_put(blob, bytes, size);
}

static struct cursor take_column(struct cursor *blob)
{
    size_t size = cursor_number(blob);
    const void *bytes = cursor_take(blob, size);

    return cursor_over(bytes, blob->failed ? 0 : size);
}

void columns_join(struct buffer *blob, const struct buffer *columns, size_t count)
{
    for (size_t index = 0; index < count; index++)
        put_column(blob, columns[index].items, columns[index].count);
}

void columns_join_and_free(struct buffer *blob, struct buffer *columns, size_t count)
{
    columns_join(blob, columns, count);
    for (size_t index = 0; index < count; index++)
        buffer_deinit(&columns[index]);
}

bool columns_compress(ZSTD_CCtx **context, struct cursor joined, struct buffer *packed)
{
    CLEANUP(buffer_deinit) struct buffer frame = {0};

    if (!*context)
        *context = ZSTD_createCCtx();
    if (!*context)
        memory_run_out();
    ZSTD_CCtx_setParameter(*context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(*context, ZSTD_c_checksumFlag, 1);
    packed->count = 0;
    while (cursor_left(&joined) && !joined.failed) {
        struct cursor column = take_column(&joined);

        VECTOR_RESERVE(&frame, ZSTD_compressBound(cursor_left(&column)));
        size_t size = ZSTD_compress2(*context, frame.items, frame.capacity, column.next, cursor_left(&column));
        if (ZSTD_isError(size))
            return false;
        put_column(packed, frame.items, size);
    }
    return !joined.failed;
}

size_t columns_count(struct cursor blob)
{
    size_t count = 0;

    for (; cursor_left(&blob) && !blob.failed; count++)
        take_column(&blob);
    return count;
}

bool columns_unpack(struct unpacked_columns *columns, struct cursor packed, size_t count)
{
    if (!columns->context)
        columns->context = ZSTD_createDCtx();
    if (!columns->context)
        memory_run_out();
    memset(columns->cursors, 0, sizeof columns->cursors);
    for (size_t index = 0; index < count; index++) {
        struct cursor frame = take_column(&packed);
        struct buffer *storage = &columns->storage[index];
        unsigned long long size = ZSTD_getFrameContentSize(frame.next, cursor_left(&frame));

        if (packed.failed || size > MAX_COLUMN_BYTES)
            return false;
        VECTOR_RESERVE(storage, size);
        if (ZSTD_decompressDCtx(columns->context, storage->items, size, frame.next, cursor_left(&frame)) != size)
            return false;
        columns->cursors[index] = cursor_over(storage->items, size);
    }
    return true;
}

bool columns_failed(const struct unpacked_columns *columns)
{
    for (size_t index = 0; index < COLUMNS_MAX; index++)
        if (columns->cursors[index].failed)
            return true;
    return false;
}

void columns_deinit(struct unpacked_columns *columns)
{
    for (size_t index = 0; index < COLUMNS_MAX; index++)
        buffer_deinit(&columns->storage[index]);
    ZSTD_freeDCtx(columns->context);
    columns->context = NULL;
}
