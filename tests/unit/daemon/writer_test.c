/* The writer's thread, with batches that are made by hand, and a real file. */
#include "daemon/writer/writer.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/resource.h>

#include "daemon/accounts/accounts.h"
#include "process/timebase.h"
#include "store/cap/size_cap.h"
#include "store/stacks.h"
#include "tests/unit/base/unit.h"

enum { THREADS = 4, MARKS_PER_THREAD = 500 };

static char *path;
static struct stack_table *stack_table;
static struct writer *writer;
static struct error error;

static int set_up(void **state)
{
    const char *folder = getenv("TMPDIR");

    (void)state;
    path = text_format("%s/memtrack-writer.%d.db", folder ? folder : "/tmp", getpid());
    stack_table = stack_table_create(&(struct append_state){0});
    struct store_writer *store = store_writer_create(path, true, &error);
    assert_non_null(store);
    assert_true(store_writer_limit(store, SIZE_CAP_DEFAULT_BYTES, &error));
    writer = writer_start(store, path, SIZE_CAP_DEFAULT_BYTES, stack_table);
    return writer ? 0 : -1;
}

static int tear_down(void **state)
{
    (void)state;
    stack_table_destroy(stack_table);
    store_writer_remove_file(path);
    free(path);
    return 0;
}

static void submit_mark(const char *name, int64_t ms)
{
    struct batch batch = {0};

    batch_put_mark(&batch, &(struct mark_row){name, ms, 0});
    writer_submit(writer, &batch, 0);
}

/* A process with one block. */
static void submit_process(void)
{
    CLEANUP(accounts_deinit) struct accounts accounts;
    struct origin origin = {.thread = 1};
    struct batch batch = {0};

    accounts_init(&accounts, 1, 0);
    accounts_allocate(&accounts, &origin, sizeof(void *), 1, counter_table_find(&accounts.counters, &origin, 1, false));
    batch_put_process(&batch, &(struct process_row){.id = 1, .command = "", .host = ""});
    batch_put_thread(&batch, &(struct thread_row){.process_id = 1, .number = 1, .name = ""});
    accounts_save(&accounts, &batch);
    writer_submit(writer, &batch, 1);
}

static void commit(void)
{
    for (uint64_t ticket = writer_request_commit(writer); !writer_has_committed(writer, ticket);)
        sched_yield();
}

TEST(a_commit_has_all_that_was_submitted_before_it_was_asked_for)
{
    submit_mark("first", 1);
    writer_warn(writer, 0, false, "warning %d", 1);
    commit();
    struct recording *recording = recording_open_own(path, &error);
    assert_non_null(recording);
    assert_false(recording->finished);
    assert_int_equal(recording->marks.count, 1);
    assert_string_equal(recording->warnings.items[0].message, "warning 1");
    recording_close(recording);
    assert_true(writer_finish(writer, &error));
}

static void *submit_marks(void *name)
{
    for (int ms = 0; ms < MARKS_PER_THREAD; ms++)
        submit_mark(name, ms);
    return NULL;
}

TEST(finishing_writes_the_batches_of_every_thread_and_the_shared_stacks)
{
    static char names[THREADS][2] = {"a", "b", "c", "d"};
    CLEANUP(stack_tree_deinit) struct stack_tree stacks = {0};
    pthread_t threads[THREADS];

    for (size_t index = 0; index < THREADS; index++)
        assert_int_equal(pthread_create(&threads[index], NULL, submit_marks, names[index]), 0);
    stack_table_lock(stack_table);
    uint32_t address_id = stack_table_find_address(stack_table, 0, WIRE_FRAME_CUT);
    uint32_t stack_id = stack_table_find_stack(stack_table, 0, address_id);
    stack_table_unlock(stack_table);
    for (size_t index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
    assert_true(writer_finish(writer, &error));

    CLEANUP(cleanup_recording) struct recording *recording = recording_open(path, &error);
    assert_non_null(recording);
    assert_true(recording->finished);
    assert_int_equal(recording->marks.count, THREADS * MARKS_PER_THREAD);
    assert_true(stack_tree_load(&stacks, recording, &error));
    assert_int_equal(stacks.nodes.count, stack_id + 1);
    assert_int_equal(stacks.nodes.items[stack_id].address_id, address_id);
}

TEST(after_a_failed_write_the_file_stays_as_it_was_last_committed)
{
    struct rlimit limit;

    submit_mark("kept", 1);
    commit();
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, limit.rlim_max});
    submit_mark("lost", 2);
    commit();
    while (!writer_has_failed(writer)) /* the store learns of a failed commit at its next one */
        commit();
    setrlimit(RLIMIT_FSIZE, &limit);
    submit_mark("too late", 3);
    assert_false(writer_finish(writer, &error));
    assert_contains(error.message, path);

    CLEANUP(cleanup_recording) struct recording *recording = recording_open(path, &error);
    assert_non_null(recording);
    assert_false(recording->finished);
    assert_int_equal(recording->marks.count, 1);
}

TEST(only_history_brings_the_next_round_of_saves)
{
    enum { MAX_SIZE = 4096, MARKS = 1000 };

    assert_true(writer_finish(writer, &error));
    writer = writer_start(store_writer_create(path, true, &error), path, MAX_SIZE, stack_table);
    submit_process();
    assert_int_equal(writer_save_round(writer), 0);
    for (int ms = 0; ms < MARKS; ms++)
        submit_mark("history", ms);
    assert_int_not_equal(writer_save_round(writer), 0);
    assert_true(writer_finish(writer, &error));
}

TEST(finishing_works_out_the_sites_of_a_changed_process)
{
    sqlite3_stmt *count = NULL;

    submit_process();
    assert_true(writer_finish(writer, &error));

    CLEANUP(cleanup_recording) struct recording *recording = recording_open(path, &error);
    assert_non_null(recording);
    sqlite3_prepare_v2(recording->database.connection, "SELECT allocs FROM sites", -1, &count, NULL);
    assert_int_equal(sqlite3_step(count), SQLITE_ROW);
    assert_int_equal(sqlite3_column_int(count, 0), 1);
    sqlite3_finalize(count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_commit_has_all_that_was_submitted_before_it_was_asked_for, set_up, tear_down),
        cmocka_unit_test_setup_teardown(finishing_writes_the_batches_of_every_thread_and_the_shared_stacks, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(after_a_failed_write_the_file_stays_as_it_was_last_committed, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(only_history_brings_the_next_round_of_saves, set_up, tear_down),
        cmocka_unit_test_setup_teardown(finishing_works_out_the_sites_of_a_changed_process, set_up, tear_down),
    };

    timebase_start(0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
