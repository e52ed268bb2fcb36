#include "store/merge/blobs.h"

#include "store/counter_sets.h"
#include "store/format/event_chunk.h"
#include "store/tables/stored_scan.h"

/* Returns the part of the blob from the column `index` on. */
static struct cursor seek_column(const struct blob_editor *editor, size_t index)
{
    struct cursor blob = cursor_over(editor->blob.items, editor->blob.count);

    for (size_t skipped = 0; skipped < index; skipped++)
        cursor_take(&blob, cursor_number(&blob));
    return blob;
}

/* The result lasts until the next call. Its `failed` is set if the blob is damaged. */
static struct cursor read_column(struct blob_editor *editor, size_t index)
{
    return columns_unpack(&editor->column, seek_column(editor, index), 1) ? editor->column.cursors[0]
                                                                          : (struct cursor){.failed = true};
}

/* Replaces a column with `start`, followed by the unread part of `rest`, the cursor that read_column gave for it. */
static bool replace_column(struct blob_editor *editor, size_t index, struct buffer *start, struct cursor rest)
{
    CLEANUP(buffer_deinit) struct buffer joined = {0};
    CLEANUP(buffer_deinit) struct buffer packed = {0};
    struct cursor after = seek_column(editor, index + 1);
    struct buffer blob = {0};

    buffer_put(start, rest.next, cursor_left(&rest));
    columns_join(&joined, start, 1);
    if (rest.failed || !columns_compress(&editor->compressor, cursor_over(joined.items, joined.count), &packed))
        return false;
    buffer_put(&blob, editor->blob.items, (size_t)(seek_column(editor, index).next - editor->blob.items));
    buffer_put(&blob, packed.items, packed.count);
    buffer_put(&blob, after.next, cursor_left(&after));
    buffer_deinit(&editor->blob);
    editor->blob = blob;
    return true;
}

static bool translate_counter_sets(struct blob_editor *editor)
{
    CLEANUP(buffer_deinit) struct buffer translated = {0};
    struct cursor column = read_column(editor, COUNTER_SET_STACKS);

    for (uint64_t old_id = 0, previous = 0; cursor_left(&column);) {
        old_id = cursor_difference(&column, old_id);
        uint64_t id = old_id;
        if (!source_translate(editor->source, ID_STACK, &id))
            return false;
        buffer_put_difference(&translated, id, previous);
        previous = id;
    }
    return replace_column(editor, COUNTER_SET_STACKS, &translated, column);
}

/* Each time is stored as a difference from the one before, so delaying the first delays them all. */
static bool translate_scan(struct blob_editor *editor)
{
    CLEANUP(buffer_deinit) struct buffer first = {0};
    struct cursor column = read_column(editor, SCAN_TIMES);

    if (cursor_left(&column))
        buffer_put_difference(&first, cursor_difference(&column, (uint64_t)editor->source->delay_ms), 0);
    return replace_column(editor, SCAN_TIMES, &first, column);
}

/* A chunk's times are differences too. A first event at 0 ms has no entry in their column, and must be given one. */
static bool translate_event_chunk(struct blob_editor *editor)
{
    CLEANUP(buffer_deinit) struct buffer first_kind = {0};
    CLEANUP(buffer_deinit) struct buffer first_time = {0};
    struct cursor kinds = read_column(editor, CHUNK_KINDS);
    uint64_t kind = cursor_number(&kinds);

    buffer_put_number(&first_kind, kind | CHUNK_TIME_MOVES);
    if (!(kind & CHUNK_TIME_MOVES) && !replace_column(editor, CHUNK_KINDS, &first_kind, kinds))
        return false;
    struct cursor times = read_column(editor, CHUNK_TIMES);
    uint64_t ms = kind & CHUNK_TIME_MOVES ? cursor_number(&times) : 0;
    buffer_put_number(&first_time, ms + (uint64_t)editor->source->delay_ms);
    return replace_column(editor, CHUNK_TIMES, &first_time, times);
}

static bool leave_as_it_is(struct blob_editor *editor UNUSED)
{
    return true;
}

blob_translator *blob_find_translator(const char *table)
{
    static const struct {
        const char *table;
        blob_translator *translate;
    } translators[] = {
        {"tally_pages", translate_counter_sets},
        {"scan_pages", translate_scan},
        {"event_chunks", translate_event_chunk},
        {"survivor_chunks", translate_event_chunk},
        {"levels", leave_as_it_is},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(translators); index++)
        if (strcmp(translators[index].table, table) == 0)
            return translators[index].translate;
    return NULL;
}

void blob_editor_deinit(struct blob_editor *editor)
{
    buffer_deinit(&editor->blob);
    columns_deinit(&editor->column);
    ZSTD_freeCCtx(editor->compressor);
}
