/* The decoder, fed with records by hand. It has accounts to fill, but no process, no writer and no file. */
#include "daemon/decode/decoder.h"

#include "tests/unit/base/unit.h"

enum { NO_SUCH_PID = INT32_MAX, FIRST_TID = 70, ADDRESS = 0x100000, SIZE = 48, RING = WIRE_COMMON_RING + 1 };
enum { MODULE = 0x400000, MODULE_SIZE = 0x1000, MAIN = MODULE + 0x10, CALLER = MODULE + 0x20, CALLEE = MODULE + 0x30 };

static struct fixture {
    struct source source;
    uint32_t latest_reply;
    struct stack_table *stack_table;
    struct planner *planner;
    struct batch rows;
    struct traced_process process;
    struct accounts accounts;
    struct heap_errors errors;
    struct decoder *decoder;
    struct rings rings;
    uint32_t ring; /* that the next record goes to */
    uint64_t stamp;
    bool is_time_stopped;
} at;

static void take_reply(struct source *source, uint32_t request, const struct wire_patch *patches, size_t count)
{
    (void)source;
    (void)patches;
    (void)count;
    at.latest_reply = request;
}

static void put_bytes(union wire_header header, const void *body, size_t size)
{
    header.words = (uint16_t)(WIRE_PREFIX_WORDS + (size + sizeof(uint64_t) - 1) / sizeof(uint64_t));
    uint64_t *words = rings_extend(&at.rings, at.ring, header.words);

    words[0] = header.word;
    if (!at.is_time_stopped)
        at.stamp++;
    words[RECORD_STAMP] = at.stamp;
    memcpy(words + WIRE_PREFIX_WORDS, body, size);
}

#define HEADER(...) ((union wire_header){.type = __VA_ARGS__})
#define PUT(header, ...) put_bytes((header), (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))

static void introduce_thread(uint32_t ring, int32_t tid, bool is_known)
{
    at.ring = ring;
    put_bytes(HEADER(WIRE_THREAD), &(struct wire_thread){tid, is_known, .name = "worker"}, sizeof(struct wire_thread));
}

static void load_module(uint64_t start)
{
    struct {
        struct wire_module module;
        char path[sizeof "/no/such/module.so"];
    } load = {{.start = start, .end = start + MODULE_SIZE, .bias = start}, "/no/such/module.so"};

    put_bytes(HEADER(WIRE_LOAD, .text_size = sizeof load.path - 1), &load, sizeof load);
}

/* A stamp is a millisecond. */
static bool decode_until(uint64_t last_stamp)
{
    return decoder_run(at.decoder, &at.rings, last_stamp, (struct timebase){at.stamp, (double)at.stamp, 1});
}

static bool decode(void)
{
    return decode_until(UINT64_MAX);
}

static uint32_t stack_of_block(uint64_t address)
{
    const struct live_block *block = live_set_slot(&at.accounts.states[HEAP_MALLOC].blocks, address);

    assert_int_equal(block->address, address);
    return accounts_counter_set(&at.accounts, block->counter_set)->key.stack_id;
}

static int set_up(void **state)
{
    static const struct source_methods methods = {.reply = take_reply};

    (void)state;
    at = (struct fixture){.source.methods = &methods, .stack_table = stack_table_create(&(struct append_state){0})};
    at.planner = planner_create(at.stack_table);
    traced_process_init(&at.process, (struct process_row){.id = 1, .pid = NO_SUCH_PID}, at.stack_table, &at.rows);
    accounts_init(&at.accounts, 1, 0);
    heap_errors_init(&at.errors, &at.process, &at.accounts);
    at.decoder = decoder_create(
        &(struct decoder_links){&at.process, &at.accounts, &at.errors, &at.rows, &at.source, at.planner, NULL});
    introduce_thread(RING, FIRST_TID, false);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    rings_deinit(&at.rings);
    decoder_destroy(at.decoder);
    heap_errors_deinit(&at.errors);
    accounts_deinit(&at.accounts);
    traced_process_deinit(&at.process);
    batch_deinit(&at.rows);
    planner_destroy(at.planner);
    stack_table_destroy(at.stack_table);
    return 0;
}

TEST(a_stack_that_is_sent_as_a_change_gets_the_id_of_the_whole_stack)
{
    PUT(HEADER(WIRE_ALLOCATE), ADDRESS, SIZE, CALLEE, CALLER, MAIN);
    PUT(HEADER(WIRE_ALLOCATE, .kept = 2), ADDRESS + SIZE, SIZE);
    PUT(HEADER(WIRE_ALLOCATE, .kept = 1), ADDRESS + 2 * SIZE, SIZE, CALLEE, CALLER);
    assert_true(decode());
    assert_int_not_equal(stack_of_block(ADDRESS), stack_of_block(ADDRESS + SIZE));
    assert_int_equal(stack_of_block(ADDRESS), stack_of_block(ADDRESS + 2 * SIZE));
}

TEST(a_stack_follows_its_module_and_not_its_addresses)
{
    load_module(MODULE);
    PUT(HEADER(WIRE_ALLOCATE), ADDRESS, SIZE, MAIN);
    PUT(HEADER(WIRE_UNLOAD), MODULE);
    PUT(HEADER(WIRE_ALLOCATE), ADDRESS + SIZE, SIZE, MAIN);
    load_module(MODULE + MODULE_SIZE);
    PUT(HEADER(WIRE_ALLOCATE), ADDRESS + 2 * SIZE, SIZE, MAIN + MODULE_SIZE);
    assert_true(decode());
    assert_int_not_equal(stack_of_block(ADDRESS), stack_of_block(ADDRESS + SIZE));
    assert_int_equal(stack_of_block(ADDRESS), stack_of_block(ADDRESS + 2 * SIZE));
    assert_null(modules_find_by_address(&at.process.modules, MAIN));
    assert_int_equal(modules_find_by_address(&at.process.modules, MAIN + MODULE_SIZE)->row.number, 2);
}

TEST(records_of_two_threads_are_applied_in_the_order_of_their_stamps)
{
    introduce_thread(RING + 1, FIRST_TID + 1, false);
    PUT(HEADER(WIRE_ALLOCATE), ADDRESS, SIZE, MAIN);
    uint64_t allocated = at.stamp;
    at.ring = RING;
    PUT(HEADER(WIRE_FREE), ADDRESS, CALLER);
    assert_true(decode_until(allocated));
    assert_int_equal(at.accounts.heaps[HEAP_MALLOC].live_bytes, SIZE);
    assert_int_equal(at.accounts.ms, allocated);
    assert_true(decode());
    assert_int_equal(at.accounts.heaps[HEAP_MALLOC].live_bytes, 0);
    assert_int_equal(at.errors.rows.count, 0);
}

TEST(a_thread_keeps_its_number_in_another_ring_but_a_reused_tid_gets_a_new_one)
{
    introduce_thread(RING + 1, FIRST_TID, true);
    introduce_thread(RING + 2, FIRST_TID, false);
    assert_true(decode());
    assert_int_equal(at.rings.rings[RING + 1]->thread, 1);
    assert_int_equal(at.rings.rings[RING + 2]->thread, 2);
    assert_string_equal(threads_get(&at.process.threads, 2)->name, "worker");
}

TEST(a_thread_is_moving_a_block_from_the_start_of_a_realloc_to_its_new_block)
{
    PUT(HEADER(WIRE_ALLOCATE), ADDRESS, SIZE, MAIN);
    PUT(HEADER(WIRE_RELEASE), ADDRESS, CALLER);
    PUT(HEADER(WIRE_RELEASE, .heap = HEAP_MMAP), 0, CALLER);
    PUT(HEADER(WIRE_UNMAPPED, .heap = HEAP_MMAP), ADDRESS, SIZE);
    PUT(HEADER(WIRE_RELEASED), ADDRESS);
    assert_true(decode());
    assert_true(threads_get(&at.process.threads, 1)->is_moving_block);
    PUT(HEADER(WIRE_ALLOCATE, .kept = 1), ADDRESS + SIZE, SIZE + 1);
    assert_true(decode());
    assert_false(threads_get(&at.process.threads, 1)->is_moving_block);
    assert_int_equal(at.accounts.heaps[HEAP_MALLOC].live_bytes, SIZE + 1);
}

TEST(bad_frees_become_errors_unless_the_recording_was_paused)
{
    PUT(HEADER(WIRE_ALLOCATE), ADDRESS, SIZE, MAIN);
    PUT(HEADER(WIRE_FREE, .detail = WIRE_FORM_NEW << WIRE_FORM_SHIFT), ADDRESS, CALLER);
    PUT(HEADER(WIRE_FREE), ADDRESS, CALLER);
    PUT(HEADER(WIRE_FREE), ADDRESS + 1, CALLER);
    PUT(HEADER(WIRE_PAUSE), 0);
    PUT(HEADER(WIRE_FREE), ADDRESS + 2, CALLEE);
    assert_true(decode());
    assert_int_equal(at.errors.rows.count, 3);
    assert_int_equal(at.errors.rows.items[0].kind, ERROR_MISMATCHED_FREE);
    assert_int_equal(at.errors.rows.items[1].kind, ERROR_DOUBLE_FREE);
    assert_int_equal(at.errors.rows.items[2].kind, ERROR_INVALID_FREE);
}

TEST(a_request_gets_its_reply_and_a_warning_is_given_once)
{
    enum { REQUEST = 7 };

    PUT(HEADER(WIRE_PAUSE), 0);
    PUT(HEADER(WIRE_PAUSE), 0);
    PUT(HEADER(WIRE_PROBLEM), WIRE_PROBLEM_NO_REPLY, 0);
    PUT(HEADER(WIRE_SYNC_REQUEST), REQUEST);
    assert_true(decode());
    assert_int_equal(at.latest_reply, REQUEST);
    assert_int_equal(at.process.warnings.texts.strings.count, 1);
    assert_false(at.process.warnings.has_lost);
}

TEST(a_warning_of_lost_records_is_kept_past_the_limit_on_warnings)
{
    enum { PLENTY = 1000 };
    struct warnings *warnings = &at.process.warnings;

    for (int number = 0; number < PLENTY; number++)
        warnings_add(warnings, false, "number %d", number);
    size_t limit = warnings->texts.strings.count;
    assert_in_range(limit, 1, PLENTY - 1);
    warnings_add(warnings, true, "lost");
    warnings_add(warnings, true, "lost again");
    assert_int_equal(warnings->texts.strings.count, limit + 1);
}

TEST(a_command_line_is_joined_and_loses_its_secrets)
{
    static const char arguments[] = "serve\0--password=hunter2";

    put_bytes(HEADER(WIRE_COMMAND, .text_size = sizeof arguments), arguments, sizeof arguments);
    assert_true(decode());
    assert_string_equal(at.process.row.command, "serve --password=***");
}

TEST(records_that_make_no_sense_are_refused)
{
    const struct {
        union wire_header header;
        size_t words;
        uint32_t ring;
    } cases[] = {
        {HEADER(WIRE_ALLOCATE), 1, RING},
        {HEADER(WIRE_ALLOCATE), 2, RING + 1}, /* no thread has introduced itself there */
        {HEADER(WIRE_ALLOCATE, .kept = 1), 2, RING},
        {HEADER(WIRE_ALLOCATE, .heap = HEAP_MMAP), 2, RING},
        {HEADER(WIRE_ALLOCATE, .heap = HEAP_COUNT), 2, RING},
        {HEADER(WIRE_FREE, .backed_heap = HEAP_COUNT + 1), 2, RING},
        {HEADER(WIRE_FREE), 1, RING},
        {HEADER(WIRE_MARK, .text_size = UINT8_MAX), 2, RING},
        {HEADER(UINT8_MAX), 2, RING},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        tear_down(NULL);
        set_up(NULL);
        at.ring = cases[index].ring;
        put_bytes(cases[index].header, (const uint64_t[]){ADDRESS, SIZE}, cases[index].words * sizeof(uint64_t));
        if (decode())
            fail_msg("case %zu was accepted", index);
    }
}

TEST(a_block_gets_the_time_of_its_own_record)
{
    PUT(HEADER(WIRE_ALLOCATE), ADDRESS, SIZE, MAIN);
    uint64_t allocated = at.stamp;
    PUT(HEADER(WIRE_ALLOCATE), ADDRESS + SIZE, SIZE, MAIN);
    assert_true(decode());
    assert_int_equal(live_set_slot(&at.accounts.states[HEAP_MALLOC].blocks, ADDRESS)->allocated_ms, allocated);
}

TEST(the_calls_of_one_millisecond_keep_their_order_however_many_they_are)
{
    enum { BLOCKS = 1000 };

    at.is_time_stopped = true;
    for (uint64_t index = 0; index < BLOCKS; index++)
        PUT(HEADER(WIRE_ALLOCATE), ADDRESS + index * SIZE, SIZE, MAIN);
    PUT(HEADER(WIRE_RELEASE), ADDRESS + (BLOCKS - 1) * SIZE, CALLER);
    PUT(HEADER(WIRE_RELEASED), ADDRESS + (BLOCKS - 1) * SIZE);
    assert_true(decode());
    assert_int_equal(at.accounts.heaps[HEAP_MALLOC].live_blocks, BLOCKS - 1);
}

TEST(a_mark_is_later_than_the_events_before_it)
{
    at.is_time_stopped = true;
    PUT(HEADER(WIRE_ALLOCATE), ADDRESS, SIZE, MAIN);
    put_bytes(HEADER(WIRE_MARK, .text_size = 1), "a", 1);
    put_bytes(HEADER(WIRE_MARK, .text_size = 1), "b", 1);
    assert_true(decode());
    assert_int_equal(at.accounts.ms, at.stamp + 1);
}

TEST(a_realloc_that_fails_or_returns_null_moves_nothing)
{
    PUT(HEADER(WIRE_ALLOCATE), 0, SIZE, MAIN);
    PUT(HEADER(WIRE_ALLOCATE), ADDRESS, SIZE, MAIN);
    PUT(HEADER(WIRE_RELEASE), ADDRESS, CALLER);
    PUT(HEADER(WIRE_KEPT), ADDRESS);
    assert_true(decode());
    assert_false(threads_get(&at.process.threads, 1)->is_moving_block);
    assert_int_equal(at.accounts.heaps[HEAP_MALLOC].allocs, 1);
}

TEST(a_mapping_of_a_file_is_still_one_after_it_has_moved)
{
    enum { MOVED = 2 * ADDRESS };

    PUT(HEADER(WIRE_MAP, .heap = WIRE_MAPPING_OF_FILE), ADDRESS, SIZE, MAIN);
    PUT(HEADER(WIRE_RELEASE, .heap = HEAP_MMAP), 0, CALLER);
    PUT(HEADER(WIRE_UNMAPPED, .heap = HEAP_MMAP), ADDRESS, SIZE);
    PUT(HEADER(WIRE_MAP, .heap = WIRE_MAPPING_MOVED), MOVED, SIZE, MAIN);
    assert_true(decode());
    assert_true(accounts_key(&at.accounts, mappings_find(&at.accounts.mappings, MOVED))->of_file);
}

TEST(a_timing_goes_to_the_call_before_it)
{
    PUT(HEADER(WIRE_ALLOCATE), ADDRESS, SIZE, MAIN);
    PUT(HEADER(WIRE_ALLOCATE), ADDRESS + SIZE, SIZE, CALLER);
    PUT(HEADER(WIRE_TIMING), 1);
    assert_true(decode());
    assert_int_equal(accounts_counter_set(&at.accounts, 0)->nanoseconds, 0);
    assert_int_not_equal(accounts_counter_set(&at.accounts, 1)->nanoseconds, 0);
}

TEST(a_record_that_is_cut_short_is_refused)
{
    PUT(HEADER(WIRE_ALLOCATE), ADDRESS, SIZE, MAIN);
    at.rings.rings[RING]->words.count--;
    assert_false(decode());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_stack_that_is_sent_as_a_change_gets_the_id_of_the_whole_stack, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_stack_follows_its_module_and_not_its_addresses, set_up, tear_down),
        cmocka_unit_test_setup_teardown(records_of_two_threads_are_applied_in_the_order_of_their_stamps, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_thread_keeps_its_number_in_another_ring_but_a_reused_tid_gets_a_new_one,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_thread_is_moving_a_block_from_the_start_of_a_realloc_to_its_new_block, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(bad_frees_become_errors_unless_the_recording_was_paused, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_request_gets_its_reply_and_a_warning_is_given_once, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_warning_of_lost_records_is_kept_past_the_limit_on_warnings, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_command_line_is_joined_and_loses_its_secrets, set_up, tear_down),
        cmocka_unit_test_setup_teardown(records_that_make_no_sense_are_refused, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_block_gets_the_time_of_its_own_record, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_calls_of_one_millisecond_keep_their_order_however_many_they_are, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_mark_is_later_than_the_events_before_it, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_realloc_that_fails_or_returns_null_moves_nothing, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_mapping_of_a_file_is_still_one_after_it_has_moved, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_timing_goes_to_the_call_before_it, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_record_that_is_cut_short_is_refused, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
