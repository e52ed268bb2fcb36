#include "store/tables/stored_scan.h"

#include "store/batch_encoding.h"
#include "store/format/sqlite.h"

enum { HELD_BY_ROOT = 4 }; /* a flag in the column of verdicts */

const char *const verdict_names[VERDICTS] = {"lost", "indirect", "possible", "reachable", "growing", "unscanned"};
const char *const root_names[ROOT_KINDS] = {"global",  "stack",     "registers", "tls",   "mapping",
                                            "earlier", "anonymous", "pool",      "kernel"};

void batch_put_scan(struct batch *batch, const struct scan_row *scan)
{
    PUT(batch, CLEAR_SCAN_BLOBS, NUMBER(scan->process_id));
    PUT(batch, CLEAR_ROOTS, NUMBER(scan->process_id));
    PUT(batch, PUT_SCAN, NUMBER(scan->process_id), NUMBER(scan->ms), NUMBER(scan->at_exit), NUMBER(scan->held_ms),
        NUMBER(scan->took_ms));
}

void batch_put_root(struct batch *batch, uint32_t process_id, uint32_t number, const struct root_row *root)
{
    PUT(batch, PUT_ROOT, NUMBER(process_id), NUMBER(number), TEXT(root_names[root->kind]), NUMBER(root->binary_id),
        NUMBER(root->address_id), NUMBER(root->tid), NUMBER(root->stack_id), NUMBER(root->start));
}

void batch_put_scan_blob(struct batch *batch, uint32_t process_id, size_t number, const struct scanned_block *blocks,
                         size_t count)
{
    CLEANUP(buffer_deinit) struct buffer blob = {0};
    struct buffer columns[SCAN_COLUMNS] = {0};
    struct scanned_block previous = {0};

    for (const struct scanned_block *block = blocks; block < blocks + count; block++) {
        buffer_put_number(&columns[SCAN_VERDICTS], block->verdict | (block->held_by_root ? HELD_BY_ROOT : 0));
        buffer_put_difference(&columns[SCAN_HOLDERS], block->holder, previous.holder);
        buffer_put_difference(&columns[SCAN_COUNTER_SETS], block->counter_set, previous.counter_set);
        buffer_put_number(&columns[SCAN_SIZES], block->size);
        buffer_put_difference(&columns[SCAN_TIMES], (uint64_t)block->allocated_ms, (uint64_t)previous.allocated_ms);
        previous = *block;
    }
    columns_join_and_free(&blob, columns, SCAN_COLUMNS);
    /* A whole scan is one batch, and may have many millions of blocks, so each blob is compressed at once. */
    CLEANUP(buffer_deinit) struct buffer packed = {0};
    ZSTD_CCtx *compressor = NULL;
    if (!columns_compress(&compressor, cursor_over(blob.items, blob.count), &packed))
        memory_run_out();
    ZSTD_freeCCtx(compressor);
    PUT(batch, PUT_SCAN_BLOB, NUMBER(process_id), NUMBER(number), PACKED(packed));
}

static bool read_scan(sqlite3_stmt *row, void *context)
{
    struct stored_scan *scan = context;

    scan->exists = true;
    scan->row = (struct scan_row){column_u32(row, 0), column_i64(row, 1), sqlite3_column_int(row, 2),
                                  column_i64(row, 3), column_i64(row, 4)};
    return true;
}

static bool read_root(sqlite3_stmt *row, void *context)
{
    struct stored_scan *scan = context;
    enum root_kind kind = column_enum(row, 0, root_names, ROOT_KINDS, ROOT_KINDS);

    *VECTOR_ADD(&scan->roots) = (struct root_row){kind,
                                                  column_u32(row, 1),
                                                  column_u32(row, 2),
                                                  sqlite3_column_int(row, 3),
                                                  column_u32(row, 4),
                                                  column_u64(row, 5)};
    return kind != ROOT_KINDS;
}

static bool read_scan_blob(sqlite3_stmt *row, void *context)
{
    CLEANUP(columns_deinit) struct unpacked_columns blob = {0};
    struct stored_scan *scan = context;
    struct scanned_block block = {0};
    struct cursor *columns = blob.cursors;

    if (!columns_unpack(&blob, column_blob(row, 0), SCAN_COLUMNS))
        return false;
    while (cursor_left(&columns[SCAN_VERDICTS])) {
        uint64_t verdict = cursor_number(&columns[SCAN_VERDICTS]);

        block.verdict = verdict % HELD_BY_ROOT;
        block.held_by_root = verdict & HELD_BY_ROOT;
        block.holder = (uint32_t)cursor_difference(&columns[SCAN_HOLDERS], block.holder);
        block.counter_set = (uint32_t)cursor_difference(&columns[SCAN_COUNTER_SETS], block.counter_set);
        block.size = cursor_number(&columns[SCAN_SIZES]);
        block.allocated_ms = (int64_t)cursor_difference(&columns[SCAN_TIMES], (uint64_t)block.allocated_ms);
        if (block.held_by_root ? block.holder - 1 >= scan->roots.count : block.holder > scan->blocks.count)
            return false;
        *VECTOR_ADD(&scan->blocks) = block;
    }
    return !columns_failed(&blob);
}

bool stored_scan_load(struct stored_scan *scan, struct recording *recording, const struct process *process,
                      struct error *error)
{
    static const char row[] = "SELECT process_id, ms, at_exit, held_ms, took_ms FROM main.scans WHERE process_id = ?";
    static const char roots[] = "SELECT kind, binary_id, address_id, tid, stack_id, start_address FROM main.scan_roots"
                                " WHERE process_id = ? ORDER BY number";
    static const char blobs[] = "SELECT data FROM main.scan_pages WHERE process_id = ? ORDER BY page";

    return database_select(&recording->database, row, process->row.id, read_scan, scan, error) &&
           database_select(&recording->database, roots, process->row.id, read_root, scan, error) &&
           database_select(&recording->database, blobs, process->row.id, read_scan_blob, scan, error);
}

void stored_scan_deinit(struct stored_scan *scan)
{
    VECTOR_FREE(&scan->blocks);
    VECTOR_FREE(&scan->roots);
}
