/* Whatever is in a blob's columns, the reports give an answer or say that the file is damaged. The columns are changed
 * before they are compressed, since a checksum would catch nearly every change after it. */
#include "store/cap/pruning.h"
#include "store/format/sqlite.h"
#include "store/tables/stored_scan.h"
#include "store/tables/usage_levels.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/store/sample.h"

const unsigned fuzz_rounds = 400;
const size_t fuzz_longest = 24;

enum { ROUNDS = 6, ROUND_MS = 1000, PAGE = 4096, RARELY = 16 };

static const char *const tables[] = {"stack_pages",     "tally_pages", "event_chunks",
                                     "survivor_chunks", "levels",      "scan_pages"};

static void put_period(struct sample *sample, uint32_t round)
{
    CLEANUP(period_deinit) struct period period = {.start_ms = sample->ms, .end_ms = sample->ms + 1};
    uint64_t bytes = (uint64_t)(round + 1) * PAGE;

    for (uint32_t counter_set = 0; counter_set < 2; counter_set++)
        *VECTOR_ADD(&period.levels) = (struct counter_set_level){counter_set, true, round + 1, bytes, bytes};
    batch_put_period(&sample->batch, 1, &period);
}

static void fill(struct sample *sample)
{
    uint32_t binary = sample_binary(sample, "/opt/program");
    uint32_t outer = sample_call(sample, 0, binary, "main", 1);
    uint32_t inner = sample_call(sample, outer, binary, "work", 2);
    struct scanned_block scanned[ROUNDS];

    for (uint32_t round = 0; round < ROUNDS; round++, sample->ms += ROUND_MS) {
        sample->thread = 1;
        sample_allocate(sample, HEAP_MALLOC, inner, PAGE);
        scanned[round] = (struct scanned_block){PAGE, sample->ms, 0, round + !round, VERDICT_REACHABLE, !round};
        sample_trim_front(sample, sample_allocate(sample, HEAP_MMAP, outer, PAGE + PAGE), PAGE);
        uint64_t passed = sample_allocate(sample, HEAP_MALLOC, outer, round);
        sample->thread = 2;
        sample_free(sample, passed);
        put_period(sample, round);
        if (round % 2)
            sample_commit(sample);
    }
    batch_put_number_fact(&sample->batch, "duration_ms", sample->ms);
    batch_put_scan(&sample->batch, &(struct scan_row){.process_id = 1, .ms = sample->ms, .at_exit = true});
    batch_put_root(&sample->batch, 1, 1, &(struct root_row){.kind = ROOT_GLOBAL, .binary_id = binary, .address_id = 1});
    batch_put_scan_blob(&sample->batch, 1, 0, scanned, ROUNDS);
}

static void drop_first_chunk(sqlite3 *database)
{
    CLEANUP(batch_executor_deinit) struct batch_executor executor = {.database = {database, "the sample"}};
    struct error error;

    REQUIRE(pruning_drop_events(&executor, 1, true, &error), error.message);
}

static sqlite3 *make_recording(void)
{
    void *sample = NULL;
    sqlite3 *database = NULL;
    sqlite3_int64 size = 0;

    sample_create(&sample);
    fill(sample);
    struct recording *recording = sample_open(sample);
    uint8_t *image = sqlite3_serialize(recording->database.connection, "main", &size, 0);
    recording_close(recording);
    sample_destroy(&sample);
    sqlite3_open(":memory:", &database);
    sqlite3_deserialize(database, "main", image, size, size, SQLITE_DESERIALIZE_RESIZEABLE);
    drop_first_chunk(database);
    return database;
}

/* Leaves a blob that is already damaged as it is. */
static void edit_columns(struct buffer *blob, struct cursor *input)
{
    static ZSTD_CCtx *context;
    static struct unpacked_columns unpacked;
    CLEANUP(buffer_deinit) struct buffer joined = {0};
    size_t count = COLUMNS_MAX;

    while (count && !columns_unpack(&unpacked, cursor_over(blob->items, blob->count), count))
        count--;
    if (!count)
        return;
    for (size_t index = 0, chosen = fuzz_choose(input, count); index < count; index++) {
        CLEANUP(buffer_deinit) struct buffer column = {0};

        buffer_put(&column, unpacked.cursors[index].next, cursor_left(&unpacked.cursors[index]));
        if (index == chosen)
            fuzz_edit(&column, input);
        columns_join(&joined, &column, 1);
    }
    columns_compress(&context, cursor_over(joined.items, joined.count), blob);
}

/* The SQL function edit(blob). */
static void edit(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct cursor *input = sqlite3_user_data(context);
    struct buffer blob = {0};

    (void)count;
    buffer_put(&blob, sqlite3_value_blob(*values), (size_t)sqlite3_value_bytes(*values));
    (fuzz_choose(input, RARELY) == 1 ? fuzz_edit : edit_columns)(&blob, input);
    sqlite3_result_blob(context, blob.items, (int)blob.count, free);
}

static void execute(sqlite3 *database, const char *sql)
{
    REQUIRE(sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK, sqlite3_errmsg(database));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static sqlite3 *database;
    static struct cursor input;
    struct error error;

    if (!database)
        sqlite3_create_function(database = make_recording(), "edit", 1, SQLITE_UTF8, &input, edit, NULL, NULL);
    execute(database, "BEGIN");
    for (input = cursor_over(bytes, size); cursor_left(&input);) {
        const char *table = tables[fuzz_choose(&input, ARRAY_LENGTH(tables))];
        AUTO_FREE char *change = text_format("UPDATE %s SET data = edit(data) WHERE rowid = (SELECT rowid FROM %s"
                                             " LIMIT 1 OFFSET %zu %% (SELECT count(*) FROM %s))",
                                             table, table, fuzz_choose(&input, ROUNDS), table);

        execute(database, change);
        REQUIRE(sqlite3_changes(database) == 1, table);
    }
    struct recording *recording = recording_borrow(database, &error);
    REQUIRE(recording, error.message);
    REQUIRE(fuzz_read_recording(recording, &error) || (size && strstr(error.message, "damaged")), error.message);
    recording_close(recording);
    execute(database, "ROLLBACK");
    return 0;
}
