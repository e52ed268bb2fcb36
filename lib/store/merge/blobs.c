#include "store/merge/blobs.h"

#include "store/format/event_chunk.h"
#include "store/inspections.h"
#include "store/pages.h"

/* From a column to the end of the blob. */
static struct cursor seek_column(const struct blob_editor *editor, size_t index)
{
    struct cursor blob = cursor_over(editor->blob.items, editor->blob.count);

    for (; index; index--)
        cursor_take(&blob, cursor_number(&blob));
    return blob;
}

/* The result lasts until the next call, and has failed if the blob is damaged. */
static struct cursor read_column(struct blob_editor *editor, size_t index)
{
    return columns_unpack(&editor->column, seek_column(editor, index), 1) ? editor->column.cursors[0]
                                                                          : (struct cursor){.failed = true};
}

/* The column becomes `start`, and then what is left of `rest`, which read_column gave. */
static bool replace_column(struct blob_editor *editor, size_t index, struct buffer *start, struct cursor rest)
{
    CLEANUP(buffer_deinit) struct buffer joined = {0};
    CLEANUP(buffer_deinit) struct buffer packed = {0};
    struct cursor after = seek_column(editor, index + 1);
    struct buffer blob = {0};

    buffer_put(start, rest.next, cursor_left(&rest));
    columns_join(&joined, start, 1);
    if (rest.failed || (!editor->compressor && !(editor->compressor = ZSTD_createCCtx())) ||
        !columns_compress(editor->compressor, cursor_over(joined.items, joined.count), &packed))
        return false;
    buffer_put(&blob, editor->blob.items, (size_t)(seek_column(editor, index).next - editor->blob.items));
    buffer_put(&blob, packed.items, packed.count);
    buffer_put(&blob, after.next, cursor_left(&after));
    buffer_deinit(&editor->blob);
    editor->blob = blob;
    return true;
}

/* For a column of differences. */
static bool translate_stacks(struct blob_editor *editor, size_t index)
{
    CLEANUP(buffer_deinit) struct buffer translated = {0};
    struct cursor column = read_column(editor, index);

    for (uint64_t old_id = 0, previous = 0; cursor_left(&column);) {
        uint64_t id = old_id = cursor_difference(&column, old_id);

        if (!source_translate(editor->source, ID_STACK, &id))
            return false;
        buffer_put_difference(&translated, id, previous);
        previous = id;
    }
    return replace_column(editor, index, &translated, column);
}

/* In a column of differences, all move with the first. */
static bool delay_times(struct blob_editor *editor, size_t index)
{
    CLEANUP(buffer_deinit) struct buffer first = {0};
    struct cursor column = read_column(editor, index);

    if (cursor_left(&column))
        buffer_put_difference(&first, cursor_difference(&column, (uint64_t)editor->source->delay_ms), 0);
    return replace_column(editor, index, &first, column);
}

static bool translate_counter_set_page(struct blob_editor *editor)
{
    return translate_stacks(editor, COUNTER_SET_STACKS);
}

static bool translate_scan_page(struct blob_editor *editor)
{
    return delay_times(editor, SCAN_TIMES);
}

/* A first event at 0 ms has no time of its own, and needs one now. */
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

static bool leave_as_it_is(struct blob_editor *editor)
{
    (void)editor;
    return true;
}

blob_translator *blob_find_translator(const char *table)
{
    static const struct {
        const char *table;
        blob_translator *translate;
    } translators[] = {
        {"tally_pages", translate_counter_set_page},
        {"scan_pages", translate_scan_page},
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
