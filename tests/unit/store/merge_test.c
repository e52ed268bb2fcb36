#include "store/events/block_reader.h"
#include "store/format/schema.h"
#include "store/format/sqlite.h"
#include "store/merge/shared.h"
#include "store/merge/table_copy.h"
#include "store/write/atomic_recording.h"
#include "tests/unit/base/unit.h"
#include "tests/unit/store/sample.h"

enum { DELAY_MS = 5000, LATER_MS = 7 };

/* Copies the sample's tables into a new file that has the schema and `addition`. */
static bool copy_sample(struct sample *sample, struct atomic_recording *merged, const char *addition,
                        struct error *error)
{
    CLEANUP(shared_rows_deinit) struct shared_rows shared = {0};
    CLEANUP(batch_deinit) struct batch batch = {0};
    sqlite3 *original = NULL;

    recording_close(sample_open(sample));
    assert_int_equal(sqlite3_open(sample->path, &original), SQLITE_OK);
    assert_int_equal(sqlite3_exec(original, addition, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(original);
    CLEANUP(source_deinit) struct source source = {.recording = sample_open(sample), .delay_ms = DELAY_MS};
    assert_true(atomic_recording_begin(merged, sample->path, error));
    assert_true(schema_create(&merged->database, error));
    assert_true(database_execute(&merged->database, addition, error) &&
                shared_rows_add(&shared, &source, &batch, error));
    return table_copy_all(&merged->database, &source, error);
}

/* A chunk stores no time for an event at 0 ms. */
TEST(events_at_the_very_start_are_moved_too)
{
    struct sample *sample = *state;
    CLEANUP(atomic_recording_deinit) struct atomic_recording merged = {0};
    struct error error;
    struct block block;

    uint64_t first = sample_allocate(sample, HEAP_MALLOC, 0, 1);
    sample->ms = LATER_MS;
    sample_free(sample, first);
    assert_true(copy_sample(sample, &merged, "", &error));
    CLEANUP(cleanup_recording) struct recording *copy = recording_borrow(merged.database.connection, &error);
    CLEANUP(cleanup_block_reader)
    struct block_reader *blocks = block_reader_create(copy, copy->processes.items, &error);
    assert_int_equal(block_reader_next(blocks, &block, &error), READ_ITEM);
    assert_int_equal(block.allocated_ms, DELAY_MS);
    assert_int_equal(block.freed_ms, DELAY_MS + LATER_MS);
}

TEST(a_new_table_that_belongs_to_no_process_needs_a_rule)
{
    CLEANUP(atomic_recording_deinit) struct atomic_recording merged = {0};
    struct error error;

    assert_false(copy_sample(*state, &merged, "CREATE TABLE novel(name TEXT)", &error));
    assert_contains(error.message, "has novel, which");
}

TEST(a_new_table_of_a_process_needs_none)
{
    CLEANUP(atomic_recording_deinit) struct atomic_recording merged = {0};
    AUTO_FINALIZE sqlite3_stmt *latest = NULL;
    struct error error;

    assert_true(
        copy_sample(*state, &merged, "CREATE TABLE novel AS SELECT id AS process_id, 0 AS ms FROM processes", &error));
    assert_int_equal(sqlite3_prepare_v2(merged.database.connection, "SELECT max(ms) FROM novel", -1, &latest, NULL),
                     SQLITE_OK);
    assert_int_equal(sqlite3_step(latest), SQLITE_ROW);
    assert_int_equal(sqlite3_column_int(latest, 0), DELAY_MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SAMPLE_TEST(events_at_the_very_start_are_moved_too),
        SAMPLE_TEST(a_new_table_that_belongs_to_no_process_needs_a_rule),
        SAMPLE_TEST(a_new_table_of_a_process_needs_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
