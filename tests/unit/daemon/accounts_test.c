/* The accounts, driven directly: no records, no process and no file. */
#include "daemon/accounts/accounts.h"

#include "tests/unit/base/unit.h"

enum { POOL = HEAP_COUNT, PAGE = 1 << 16, ADDRESS = 100 * PAGE, OTHER_ADDRESS = 200 * PAGE, SIZE = 100 };
enum { ONE_STACK = 1, OTHER_STACK };

static const struct origin one = {.stack_id = ONE_STACK, .thread = 1};
static const struct origin other = {.stack_id = OTHER_STACK, .thread = 1};
static const struct origin mapper = {.stack_id = ONE_STACK, .thread = 1, .heap = HEAP_MMAP};
static const struct origin of_pool = {.stack_id = ONE_STACK, .thread = 1, .heap = POOL};
static const struct origin for_pool = {.stack_id = OTHER_STACK, .thread = 1, .backed_heap = POOL + 1};

#define ACCOUNTS(name)                             \
    CLEANUP(accounts_deinit) struct accounts name; \
    accounts_init(&(name), 1, 0)

/* Returns the number of the block's counter set. */
static uint32_t allocate(struct accounts *accounts, const struct origin *origin, uint64_t address, uint64_t size)
{
    uint32_t counter_set = counter_table_find(&accounts->counters, origin, size, false);

    accounts_allocate(accounts, origin, address, size, counter_set);
    return counter_set;
}

static void release(struct accounts *accounts, const struct origin *origin, uint64_t address)
{
    accounts_free(accounts, origin, live_set_slot(&accounts->states[origin->heap].blocks, address));
}

TEST(a_free_counts_against_the_stack_that_allocated)
{
    ACCOUNTS(accounts);
    uint32_t kept = allocate(&accounts, &one, ADDRESS, SIZE);
    uint32_t freed = allocate(&accounts, &other, OTHER_ADDRESS, SIZE + 1);

    release(&accounts, &one, OTHER_ADDRESS);
    assert_int_equal(accounts_counter_set(&accounts, kept)->live_bytes, SIZE);
    assert_int_equal(accounts_counter_set(&accounts, freed)->live_bytes, 0);
    assert_int_equal(accounts_counter_set(&accounts, freed)->bytes, SIZE + 1);
    assert_int_equal(accounts.heaps[HEAP_MALLOC].allocs, 2);
    assert_int_equal(accounts.heaps[HEAP_MALLOC].frees, 1);
    assert_int_equal(accounts.heaps[HEAP_MALLOC].live_bytes, SIZE);
}

TEST(counter_sets_differ_by_stack_thread_heap_size_class_and_function)
{
    ACCOUNTS(accounts);
    struct counter_table *counters = &accounts.counters;
    const struct origin origins[] = {
        one, other, mapper, of_pool, for_pool, {ONE_STACK, .thread = 2}, {ONE_STACK, 1, .detail = WIRE_BY_CALLOC}};

    for (size_t index = 0; index < ARRAY_LENGTH(origins); index++)
        assert_int_equal(counter_table_find(counters, &origins[index], SIZE, false), index);
    assert_int_equal(counter_table_find(counters, &one, SIZE + 1, false), 0);
    assert_int_equal(counter_table_find(counters, &one, (uint64_t)2 * SIZE, false), ARRAY_LENGTH(origins));
}

TEST(counter_sets_keep_their_figures_as_the_table_grows)
{
    enum { STACKS = 3 * COUNTER_SETS_PER_BLOB };
    ACCOUNTS(accounts);

    for (uint32_t stack = 0; stack < STACKS; stack++)
        allocate(&accounts, &(struct origin){stack + 1, .thread = 1}, ADDRESS + stack, stack);
    for (uint32_t stack = 0; stack < STACKS; stack++)
        assert_int_equal(accounts_counter_set(&accounts, stack)->live_bytes, stack);
}

TEST(a_counter_set_keeps_its_share_of_the_peak)
{
    enum { PEAK_MS = 50 };
    ACCOUNTS(accounts);
    uint32_t number = allocate(&accounts, &one, ADDRESS, SIZE);

    accounts_advance(&accounts, PEAK_MS);
    allocate(&accounts, &other, OTHER_ADDRESS, SIZE);
    accounts_advance(&accounts, PEAK_MS + 1);
    release(&accounts, &one, ADDRESS);
    allocate(&accounts, &one, ADDRESS, SIZE - 1);
    assert_int_equal(accounts.heaps[HEAP_MALLOC].peak_bytes, 2 * SIZE);
    assert_int_equal(accounts.heaps[HEAP_MALLOC].peak_ms, PEAK_MS);
    assert_int_equal(accounts_counter_set(&accounts, number)->peak_bytes, SIZE);
}

TEST(a_block_is_short_lived_by_its_age_and_time_never_goes_back)
{
    ACCOUNTS(accounts);
    uint32_t number = allocate(&accounts, &one, ADDRESS, SIZE);

    allocate(&accounts, &one, OTHER_ADDRESS, SIZE);
    accounts_advance(&accounts, SHORT_LIVED_MS - 1);
    release(&accounts, &one, ADDRESS);
    accounts_advance(&accounts, SHORT_LIVED_MS);
    accounts_advance(&accounts, 0);
    release(&accounts, &one, OTHER_ADDRESS);
    assert_int_equal(accounts_counter_set(&accounts, number)->short_lived, 1);
}

TEST(frees_and_allocations_that_do_not_match_are_counted_apart)
{
    ACCOUNTS(accounts);

    release(&accounts, &one, OTHER_ADDRESS);
    allocate(&accounts, &one, ADDRESS, SIZE);
    allocate(&accounts, &one, ADDRESS, 1);
    assert_int_equal(accounts.heaps[HEAP_MALLOC].earlier_frees, 1);
    assert_int_equal(accounts.states[HEAP_MALLOC].unseen_frees, 1);
    assert_int_equal(accounts.heaps[HEAP_MALLOC].live_bytes, 1);
}

TEST(a_realloc_that_fails_keeps_its_block)
{
    ACCOUNTS(accounts);

    allocate(&accounts, &one, ADDRESS, SIZE);
    accounts_finish_release(&accounts, accounts_begin_release(&accounts, HEAP_MALLOC, ADDRESS), HEAP_MALLOC, ADDRESS,
                            false);
    assert_int_equal(accounts.heaps[HEAP_MALLOC].live_bytes, SIZE);
    assert_false(live_set_slot(&accounts.states[HEAP_MALLOC].blocks, ADDRESS)->releasing);
}

TEST(a_realloc_does_not_free_the_block_that_another_thread_got_at_its_address)
{
    ACCOUNTS(accounts);

    allocate(&accounts, &one, ADDRESS, SIZE);
    struct release begun = accounts_begin_release(&accounts, HEAP_MALLOC, ADDRESS);
    allocate(&accounts, &other, ADDRESS, 1);
    accounts_finish_release(&accounts, begun, HEAP_MALLOC, ADDRESS, true);
    assert_int_equal(accounts.heaps[HEAP_MALLOC].live_bytes, 1);
    assert_int_equal(accounts.states[HEAP_MALLOC].unseen_frees, 0);
}

TEST(a_mapping_stays_one_block_until_its_last_page_is_gone)
{
    ACCOUNTS(accounts);
    const struct heap_row *heap = &accounts.heaps[HEAP_MMAP];

    accounts_map(&accounts, &mapper, ADDRESS, (uint64_t)3 * PAGE, true);
    assert_true(accounts_unmap(&accounts, accounts_begin_release(&accounts, HEAP_MMAP, 0), 0, ADDRESS + PAGE, PAGE));
    assert_int_equal(heap->live_blocks, 1);
    assert_int_equal(heap->live_bytes, 2 * PAGE);
    accounts_unmap(&accounts, accounts_begin_release(&accounts, HEAP_MMAP, 0), 0, ADDRESS, (uint64_t)3 * PAGE);
    assert_int_equal(heap->live_blocks, 0);
    assert_int_equal(heap->frees, 1);
}

TEST(what_an_allocator_maps_is_reserved_and_is_no_block)
{
    ACCOUNTS(accounts);

    assert_true(accounts_add_heap(&accounts, "jemalloc", WIRE_KIND_ALLOCATOR));
    accounts_map(&accounts, &(struct origin){.heap = HEAP_MMAP, .backed_heap = POOL + 1}, ADDRESS, PAGE, false);
    assert_int_equal(accounts.heaps[POOL].reserved_bytes, PAGE);
    assert_int_equal(accounts.heaps[HEAP_MMAP].allocs, 0);
}

/* A small backing is searched word by word, and a large one through an index. */
TEST(a_pool_loses_the_blocks_in_a_backing_that_is_freed_from_outside)
{
    for (uint64_t backing = (uint64_t)2 * SIZE; backing < PAGE; backing *= SIZE) {
        ACCOUNTS(accounts);

        assert_true(accounts_add_heap(&accounts, "pool", WIRE_KIND_POOL));
        assert_int_equal(accounts.heaps[POOL].traits.parent, HEAP_MMAP);
        allocate(&accounts, &for_pool, ADDRESS, backing);
        allocate(&accounts, &of_pool, ADDRESS + backing - sizeof(uint64_t), 1);
        allocate(&accounts, &of_pool, ADDRESS + backing, SIZE);
        assert_int_equal(accounts.heaps[POOL].traits.parent, HEAP_MALLOC);
        assert_int_equal(accounts.heaps[POOL].reserved_bytes, backing);
        release(&accounts, &one, ADDRESS);
        assert_int_equal(accounts.heaps[POOL].live_bytes, SIZE);
        assert_int_equal(accounts.heaps[POOL].reserved_bytes, 0);
    }
}

TEST(samples_stand_for_their_share_and_their_frees_take_the_same_away)
{
    enum { SAMPLES = 10000, INTERVAL = 250, EXPECTED = 30332 /* SAMPLES / (1 - e^(-SIZE / INTERVAL)) */, ERROR = 50 };
    ACCOUNTS(accounts);

    assert_true(accounts_sample_all(&accounts, INTERVAL));
    assert_false(accounts_sample_all(&accounts, INTERVAL + 1));
    assert_int_equal(accounts.heaps[HEAP_MMAP].sample_bytes, 0);
    for (uint64_t index = 0; index < SAMPLES; index++)
        allocate(&accounts, &one, ADDRESS + index * SIZE, SIZE);
    assert_in_range(accounts.heaps[HEAP_MALLOC].live_blocks, EXPECTED - ERROR, EXPECTED + ERROR);
    for (uint64_t index = 0; index < SAMPLES; index++)
        release(&accounts, &one, ADDRESS + index * SIZE);
    assert_int_equal(accounts.heaps[HEAP_MALLOC].live_bytes, 0);
}

TEST(a_period_lists_the_changed_counter_sets_with_their_lowest_level)
{
    enum { LATER_MS = 1000 };
    ACCOUNTS(accounts);
    CLEANUP(batch_deinit) struct batch batch = {0};
    const struct period *period = &accounts.usage_sampler.period;

    allocate(&accounts, &other, OTHER_ADDRESS, SIZE);
    allocate(&accounts, &one, ADDRESS, SIZE);
    accounts_advance(&accounts, LATER_MS);
    release(&accounts, &one, ADDRESS);
    uint32_t number = allocate(&accounts, &one, ADDRESS, SIZE);
    assert_int_equal(accounts_save(&accounts, &batch), 4);
    assert_int_equal(period->start_ms, LATER_MS);
    assert_int_equal(period->levels.count, 1);
    assert_int_equal(period->levels.items[0].counter_set, number);
    assert_int_equal(period->levels.items[0].bytes, SIZE);
    assert_int_equal(period->levels.items[0].floor, 0);
}

TEST(a_heap_can_be_doubted_before_it_exists_and_heaps_are_limited)
{
    ACCOUNTS(accounts);

    accounts_doubt_heap(&accounts, "pool");
    assert_true(accounts_add_heap(&accounts, "pool", WIRE_KIND_POOL));
    assert_true(accounts.states[POOL].is_doubted);
    assert_false(accounts.states[HEAP_MALLOC].is_doubted);
    while (accounts.heap_count < WIRE_MAX_HEAPS)
        assert_true(accounts_add_heap(&accounts, HEAP_NAME_MALLOC, WIRE_KIND_POOL));
    assert_string_equal(accounts.heaps[POOL + 1].name, "malloc-pool");
    assert_false(accounts_add_heap(&accounts, "one more", WIRE_KIND_POOL));
}

TEST(a_peak_that_is_only_equalled_keeps_its_time)
{
    ACCOUNTS(accounts);

    allocate(&accounts, &one, ADDRESS, SIZE);
    release(&accounts, &one, ADDRESS);
    accounts_advance(&accounts, 1);
    allocate(&accounts, &other, ADDRESS, SIZE);
    assert_int_equal(accounts.heaps[HEAP_MALLOC].peak_ms, 0);
}

TEST(a_realloc_is_an_earlier_free_only_if_its_block_is_unknown)
{
    ACCOUNTS(accounts);

    allocate(&accounts, &one, ADDRESS, SIZE);
    for (uint64_t earlier_frees = 0; earlier_frees < 2; earlier_frees++) {
        struct release begun = accounts_begin_release(&accounts, HEAP_MALLOC, ADDRESS);

        accounts_finish_release(&accounts, begun, HEAP_MALLOC, ADDRESS, true);
        assert_int_equal(accounts.heaps[HEAP_MALLOC].earlier_frees, earlier_frees);
    }
}

TEST(a_pool_that_frees_its_own_backing_reports_its_blocks_itself)
{
    ACCOUNTS(accounts);

    assert_true(accounts_add_heap(&accounts, "pool", WIRE_KIND_POOL));
    allocate(&accounts, &for_pool, ADDRESS, PAGE);
    allocate(&accounts, &of_pool, ADDRESS, SIZE);
    release(&accounts, &for_pool, ADDRESS);
    assert_int_equal(accounts.heaps[POOL].live_bytes, SIZE);
    assert_int_equal(accounts.states[HEAP_MALLOC].large_blocks.count, 0);
}

TEST(the_backing_of_a_pool_is_never_a_sample)
{
    ACCOUNTS(accounts);

    assert_true(accounts_sample_all(&accounts, PAGE));
    assert_true(accounts_add_heap(&accounts, "pool", WIRE_KIND_POOL));
    allocate(&accounts, &for_pool, ADDRESS, SIZE);
    assert_int_equal(accounts.heaps[HEAP_MALLOC].live_bytes, SIZE);
}

TEST(what_the_collector_frees_is_added_up_by_the_stack_that_allocated)
{
    ACCOUNTS(accounts);

    for (int count = 0; count < 2; count++) {
        allocate(&accounts, &one, ADDRESS, SIZE);
        allocate(&accounts, &other, OTHER_ADDRESS, SIZE);
        release(&accounts, &one, ADDRESS);
        release(&accounts, &(struct origin){.thread = 1, .detail = WIRE_BY_COLLECTOR}, OTHER_ADDRESS);
    }
    assert_int_equal(accounts.collections.stacks.count, 1);
    assert_int_equal(accounts.collections.stacks.items[0].row.stack_id, OTHER_STACK);
    assert_int_equal(accounts.collections.stacks.items[0].row.bytes, 2 * SIZE);
}

TEST(a_destroyed_arena_takes_only_the_blocks_that_it_had_at_the_start)
{
    enum { ARENA = 1 };
    ACCOUNTS(accounts);

    block_notes_bind_thread(accounts_notes(&accounts, HEAP_MALLOC), one.thread, ARENA);
    allocate(&accounts, &one, ADDRESS, SIZE);
    accounts_begin_arena_release(&accounts, HEAP_MALLOC, ARENA);
    allocate(&accounts, &one, OTHER_ADDRESS, 1);
    accounts_finish_arena_release(&accounts, HEAP_MALLOC, ARENA, true);
    assert_int_equal(accounts.heaps[HEAP_MALLOC].live_bytes, 1);
}

TEST(a_mapping_replaces_what_was_there)
{
    ACCOUNTS(accounts);

    accounts_map(&accounts, &mapper, ADDRESS, PAGE, false);
    accounts_map(&accounts, &mapper, ADDRESS, PAGE, false);
    assert_int_equal(accounts.heaps[HEAP_MMAP].live_bytes, PAGE);
}

TEST(counter_sets_are_saved_again_only_after_a_change)
{
    ACCOUNTS(accounts);
    CLEANUP(batch_deinit) struct batch batch = {0};

    allocate(&accounts, &one, ADDRESS, SIZE);
    counter_table_save(&accounts.counters, accounts.heaps, &batch);
    size_t saved = batch.bytes.count;
    counter_table_save(&accounts.counters, accounts.heaps, &batch);
    assert_int_equal(batch.bytes.count, saved);
    release(&accounts, &one, ADDRESS);
    counter_table_save(&accounts.counters, accounts.heaps, &batch);
    assert_true(batch.bytes.count > saved);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_free_counts_against_the_stack_that_allocated),
        cmocka_unit_test(counter_sets_differ_by_stack_thread_heap_size_class_and_function),
        cmocka_unit_test(counter_sets_keep_their_figures_as_the_table_grows),
        cmocka_unit_test(a_counter_set_keeps_its_share_of_the_peak),
        cmocka_unit_test(a_block_is_short_lived_by_its_age_and_time_never_goes_back),
        cmocka_unit_test(frees_and_allocations_that_do_not_match_are_counted_apart),
        cmocka_unit_test(a_realloc_that_fails_keeps_its_block),
        cmocka_unit_test(a_realloc_does_not_free_the_block_that_another_thread_got_at_its_address),
        cmocka_unit_test(a_mapping_stays_one_block_until_its_last_page_is_gone),
        cmocka_unit_test(what_an_allocator_maps_is_reserved_and_is_no_block),
        cmocka_unit_test(a_pool_loses_the_blocks_in_a_backing_that_is_freed_from_outside),
        cmocka_unit_test(samples_stand_for_their_share_and_their_frees_take_the_same_away),
        cmocka_unit_test(a_period_lists_the_changed_counter_sets_with_their_lowest_level),
        cmocka_unit_test(a_heap_can_be_doubted_before_it_exists_and_heaps_are_limited),
        cmocka_unit_test(a_peak_that_is_only_equalled_keeps_its_time),
        cmocka_unit_test(a_realloc_is_an_earlier_free_only_if_its_block_is_unknown),
        cmocka_unit_test(a_pool_that_frees_its_own_backing_reports_its_blocks_itself),
        cmocka_unit_test(the_backing_of_a_pool_is_never_a_sample),
        cmocka_unit_test(what_the_collector_frees_is_added_up_by_the_stack_that_allocated),
        cmocka_unit_test(a_destroyed_arena_takes_only_the_blocks_that_it_had_at_the_start),
        cmocka_unit_test(a_mapping_replaces_what_was_there),
        cmocka_unit_test(counter_sets_are_saved_again_only_after_a_change),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
