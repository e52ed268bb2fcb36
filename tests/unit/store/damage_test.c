#include "store/events/block_reader.h"
#include "store/format/sqlite.h"
#include "store/stacks.h"
#include "tests/unit/base/unit.h"
#include "tests/unit/store/sample.h"

/* Reads all of the first process. */
static bool read_everything(sqlite3 *database, struct error *error)
{
    CLEANUP(cleanup_recording) struct recording *recording = recording_borrow(database, error);
    CLEANUP(stack_tree_deinit) struct stack_tree table = {0};
    enum read_result result = READ_FAILED;
    struct block block;

    if (!recording || !stack_tree_load(&table, recording, error))
        return false;
    CLEANUP(cleanup_block_reader)
    struct block_reader *reader = block_reader_create(recording, recording->processes.items, error);
    while (reader && (result = block_reader_next(reader, &block, error)) == READ_ITEM)
        continue;
    return result == READ_END;
}

static sqlite3 *make_recording(struct sample *sample)
{
    uint32_t binary = sample_binary(sample, "/opt/program");
    uint32_t stack = sample_call(sample, sample_call(sample, 0, binary, "main", 1), binary, "work", 2);
    sqlite3 *database = NULL;

    for (int chunk = 0; chunk < 3; chunk++, sample->ms++) {
        sample_free(sample, sample_allocate(sample, HEAP_MALLOC, stack, 100));
        sample_commit(sample);
    }
    recording_close(sample_open(sample));
    assert_int_equal(sqlite3_open(sample->path, &database), SQLITE_OK);
    return database;
}

static void check_damage(sqlite3 *database, const char *change, const char *expected)
{
    struct error error;

    assert_int_equal(sqlite3_exec(database, "BEGIN", NULL, NULL, NULL), SQLITE_OK);
    assert_true(read_everything(database, &error));
    assert_int_equal(sqlite3_exec(database, change, NULL, NULL, NULL), SQLITE_OK);
    if (read_everything(database, &error))
        fail_msg("nothing noticed: %s", change);
    assert_contains(error.message, expected);
    sqlite3_exec(database, "ROLLBACK", NULL, NULL, NULL);
}

TEST(damaged_blobs_are_reported)
{
    static const char *const tables[] = {"stack_pages", "tally_pages", "event_chunks"};
    static const char *const blobs[] = {"NULL", "zeroblob(50)", "substr(data, 1, length(data) - 1)", "substr(data, 2)",
                                        "CAST(substr(data, 1, length(data) - 4) || 'flip' AS BLOB)"};
    sqlite3 *database = make_recording(*state);

    for (size_t table = 0; table < ARRAY_LENGTH(tables); table++) {
        for (size_t blob = 0; blob < ARRAY_LENGTH(blobs); blob++) {
            AUTO_FREE char *change = text_format("UPDATE %s SET data = %s", tables[table], blobs[blob]);

            check_damage(database, change, "damaged");
        }
    }
    assert_int_equal(sqlite3_close(database), SQLITE_OK);
}

TEST(rows_that_disagree_are_reported)
{
    static const char *const changes[] = {
        "UPDATE stack_pages SET count = 1000000000000",
        "UPDATE tally_pages SET count = 2",
        "UPDATE event_chunks SET last_ms = -1 WHERE first_event = 2",
        "UPDATE event_chunks SET last_ms = NULL",
        "UPDATE symbols SET function_id = 99",
        "UPDATE addresses SET binary_id = 99",
        "DELETE FROM event_chunks WHERE first_event = 0",
        "DELETE FROM event_chunks WHERE first_event = 2",
        "DELETE FROM event_chunks WHERE first_event = 4",
        "DELETE FROM event_chunks",
        "DELETE FROM tally_pages",
        "DELETE FROM addresses WHERE id = 1",
        "DELETE FROM threads",
        "DELETE FROM heaps",
        "DROP TABLE strings",
    };
    sqlite3 *database = make_recording(*state);

    for (size_t index = 0; index < ARRAY_LENGTH(changes); index++)
        check_damage(database, changes[index], "damaged");
    check_damage(database, "PRAGMA user_version = 2", "format 2");
    assert_int_equal(sqlite3_close(database), SQLITE_OK);
}

/* The recording has one stack, whose id is 1. */
static void check_bad_caller(struct sample *sample, uint32_t caller)
{
    CLEANUP(stack_tree_deinit) struct stack_tree table = {0};
    struct error error;

    sample_call(sample, caller, 0, "main", 1);
    CLEANUP(cleanup_recording) struct recording *recording = sample_open(sample);
    assert_false(stack_tree_load(&table, recording, &error));
    assert_contains(error.message, "damaged");
}

TEST(a_stack_cannot_be_its_own_caller)
{
    check_bad_caller(*state, 1);
}

TEST(a_caller_cannot_come_after_its_stack)
{
    check_bad_caller(*state, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SAMPLE_TEST(damaged_blobs_are_reported),
        SAMPLE_TEST(rows_that_disagree_are_reported),
        SAMPLE_TEST(a_stack_cannot_be_its_own_caller),
        SAMPLE_TEST(a_caller_cannot_come_after_its_stack),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
