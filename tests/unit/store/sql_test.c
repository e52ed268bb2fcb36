#include "base/text.h"
#include "store/sql/query.h"
#include "store/sql/virtual_table.h"
#include "tests/unit/base/unit.h"
#include "tests/unit/store/sample.h"

/* Stack 2 is parse < main. Stack 4 is grow (inlined) < load < parse < main. Stack 3 is only passed through. */
static void fill(struct sample *sample)
{
    uint32_t program = sample_binary(sample, "/opt/program");
    uint32_t plugin = sample_binary(sample, "/opt/plugin.so");
    uint32_t outer = sample_call(sample, 0, program, "main", 1);
    uint32_t parse = sample_call(sample, outer, program, "parse", 2);
    uint32_t load =
        sample_inlined_call(sample, sample_call(sample, outer, program, "parse", 3), plugin, "load", "grow", "grow.h");

    sample_allocate(sample, HEAP_MALLOC, parse, 10);
    sample_allocate(sample, HEAP_MALLOC, load, 20);
    sample->ms = 7;
    sample_free(sample, 0);
    sample->process++;
    sample->thread = 2;
    sample_trim_front(sample, sample_allocate(sample, HEAP_MMAP, load, 8192), 4096);
}

static void destroy_query(struct query **query)
{
    query_destroy(*query);
}

/* Returns the values with spaces between them and "; " between rows, or else the error. */
static char *ask(struct recording *recording, const char *sql)
{
    struct error error;
    CLEANUP(destroy_query) struct query *query = query_create(recording, sql, &error);
    enum read_result result = READ_FAILED;
    char *text = text_copy("");

    while (query && (result = query_next(query, &error)) == READ_ITEM) {
        for (size_t column = 0; column < query_column_count(query); column++) {
            struct query_value value = query_value(query, column);

            text_append(&text, column ? " " : "; ", "%s", value.type == VALUE_NULL ? "null" : value.bytes);
        }
    }
    if (result == READ_FAILED)
        text_append(&text, "", "%s", error.message);
    return text;
}

TEST(the_tables_hold_every_block_and_frame)
{
    fill(*state);
    CLEANUP(cleanup_recording) struct recording *recording = sample_open(*state);

    assert_made_text(ask(recording, "SELECT * FROM allocations"),
                     "100 500 malloc 1048576 10 2 0 7 1 1 1; 100 500 malloc 2097152 20 4 0 null 1 2 1; "
                     "101 501 mmap 1048576 8192 4 7 null 2 1 1");
    assert_made_text(ask(recording, "SELECT address, size FROM live_blocks"), "2097152 20; 1052672 4096");
    assert_made_text(ask(recording, "SELECT stack_id, depth, module, function, line, inlined FROM stack_frames"),
                     "2 0 program parse 2 0; 2 1 program main 1 0; 4 0 plugin.so grow 1 1; 4 1 plugin.so load 2 0; "
                     "4 2 program parse 3 0; 4 3 program main 1 0");
}

/* A materialized copy is filtered by SQLite alone, so it judges the conditions that the tables apply themselves. */
TEST(conditions_select_what_sqlite_would)
{
    static const char *const conditions[] = {
        "pid = 101",
        "pid = '100'",
        "pid = 100.5",
        "pid = NULL",
        "process_id = 2.0",
        "pid IN (100, 101)",
        "stack_id = 4",
        "stack_id = 3",
        "stack_id = -1",
        "stack_id = 1e30",
        "stack_id IN (2, 4, 99)",
        "stack_id = 2 OR pid = 101",
        "function = 'parse'",
        "function = 'load'",
        "function = 'MAIN' COLLATE NOCASE",
        "function LIKE 'P%'",
        "function GLOB '*r*' AND module = 'plugin.so'",
        "function IN ('main', 'grow')",
        "function = 'grow' OR depth = 3",
        "file IS NULL",
        "depth = 0",
        "depth < 2",
        "depth <= '2'",
        "depth < 1.5",
        "function = 'main' AND depth < 3",
    };
    static const char *const joins[] = {"allocations JOIN stack_frames", "allocations CROSS JOIN stack_frames",
                                        "stack_frames CROSS JOIN allocations", "stack_frames CROSS JOIN live_blocks"};

    fill(*state);
    CLEANUP(cleanup_recording) struct recording *recording = sample_open(*state);
    for (size_t join = 0; join < ARRAY_LENGTH(joins); join++) {
        for (size_t index = 0; index < ARRAY_LENGTH(conditions); index++) {
            AUTO_FREE char *sql =
                text_format("SELECT pid, id, depth FROM %s USING (stack_id) WHERE %s ORDER BY 1, 2, 3", joins[join],
                            conditions[index]);
            AUTO_FREE char *plain = text_format("WITH allocations AS (SELECT * FROM main.allocations LIMIT 99),"
                                                " live_blocks AS (SELECT * FROM main.live_blocks LIMIT 99),"
                                                " stack_frames AS (SELECT * FROM main.stack_frames LIMIT 99) %s",
                                                sql);
            AUTO_FREE char *expected = ask(recording, plain);

            assert_null(strstr(expected, "error"));
            assert_made_text(ask(recording, sql), expected);
        }
    }
}

TEST(a_query_changes_nothing_and_explains_its_errors)
{
    static const char *const refusals[][2] = {
        {"DELETE FROM sites", "read-only"},
        {"CREATE TEMP TABLE t(a)", "read-only"},
        {"COMMIT", "read-only"},
        {"ATTACH ':memory:' AS other", "read-only"},
        {"SELECT 1; SELECT 2", "more than one"},
        {" -- nothing", "empty"},
        {"SELECT * FROM allocation", "allocations"},
        {"SELECT sise FROM allocations", "table_info"},
        {"SELEC 1", "syntax error"},
    };
    CLEANUP(cleanup_recording) struct recording *recording = sample_open(*state);

    for (size_t index = 0; index < ARRAY_LENGTH(refusals); index++) {
        AUTO_FREE char *answer = ask(recording, refusals[index][0]);

        assert_contains(answer, refusals[index][1]);
    }
    assert_made_text(ask(recording, "SELECT 1; -- done"), "1");
}

static int count_frames(sqlite3_stmt *statement)
{
    assert_int_equal(sqlite3_step(statement), SQLITE_ROW);
    int count = sqlite3_column_int(statement, 0);
    sqlite3_reset(statement);
    return count;
}

TEST(a_connection_sees_what_is_committed_later)
{
    static const char sql[] = "SELECT count(*) FROM stack_frames CROSS JOIN allocations USING (stack_id)";
    struct sample *sample = *state;
    sqlite3_stmt *statement = NULL;
    sqlite3 *database = NULL;

    fill(sample);
    sample_commit(sample);
    assert_int_equal(sqlite3_open(sample->path, &database), SQLITE_OK);
    assert_int_equal(virtual_tables_register(database, NULL, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_prepare_v2(database, sql, -1, &statement, NULL), SQLITE_OK);
    assert_int_equal(count_frames(statement), 10);
    sample_allocate(sample, HEAP_MALLOC, sample_call(sample, 1, 1, "later", 0), 1);
    sample_commit(sample);
    assert_int_equal(count_frames(statement), 12);
    sqlite3_finalize(statement);
    assert_int_equal(sqlite3_close(database), SQLITE_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SAMPLE_TEST(the_tables_hold_every_block_and_frame),
        SAMPLE_TEST(conditions_select_what_sqlite_would),
        SAMPLE_TEST(a_query_changes_nothing_and_explains_its_errors),
        SAMPLE_TEST(a_connection_sees_what_is_committed_later),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
