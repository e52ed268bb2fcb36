#include "store/events/block_reader.h"
#include "store/stacks.h"
#include "store/tables/memory_history.h"
#include "store/tables/oom_history.h"
#include "tests/unit/base/unit.h"
#include "tests/unit/store/sample.h"

TEST(frames_come_back_innermost_first)
{
    struct sample *sample = *state;
    uint32_t binary = sample_binary(sample, "/opt/program");
    uint32_t unnamed = sample_call(sample, sample_call(sample, 0, 0, "[stack cut]", 0), binary, NULL, 0);
    struct frame_position position = {sample_inlined_call(sample, unnamed, binary, "outer", "inner", "inner.h"), 0};
    CLEANUP(cleanup_recording) struct recording *recording = sample_open(sample);
    CLEANUP(stack_tree_deinit) struct stack_tree table = {0};
    struct frame frames[5];
    struct error error;
    size_t count = 0;

    assert_true(stack_tree_load(&table, recording, &error));
    while (stack_tree_next_frame(&table, &position, &frames[count]))
        count++;
    assert_int_equal(count, 4);
    assert_string_equal(frames[0].file, "inner.h");
    assert_true(frames[0].inlined && !frames[1].inlined);
    assert_string_equal(frames[1].function, "outer");
    assert_null(frames[2].function);
    assert_string_equal(frames[2].module, "program");
    assert_null(frames[3].module);
}

/* The build makes BLOCKS_PER_PASS small, so these blocks span many passes as well as many chunks. */
TEST(each_block_comes_back_with_its_fate)
{
    enum { BLOCKS = 200, LIFETIME = 31, SIZE = 4096, TRIMMED = 100 };
    struct sample *sample = *state;
    struct error error;
    struct block block;

    for (uint64_t number = 0; number < BLOCKS + LIFETIME; number++, sample->ms++) {
        if (number < BLOCKS)
            sample_allocate(sample, HEAP_MMAP, 0, SIZE + number);
        if (number >= LIFETIME && (number - LIFETIME) % 2)
            sample_free(sample, number - LIFETIME);
        else if (number >= LIFETIME)
            sample_trim_front(sample, number - LIFETIME, TRIMMED);
        if (number % 20 == 0)
            sample_commit(sample);
    }
    CLEANUP(cleanup_recording) struct recording *recording = sample_open(sample);
    CLEANUP(cleanup_block_reader)
    struct block_reader *reader = block_reader_create(recording, recording->processes.items, &error);
    for (int64_t number = 0; number < BLOCKS; number++) {
        assert_int_equal(block_reader_next(reader, &block, &error), READ_ITEM);
        assert_int_equal(block.number, number);
        assert_int_equal(block.address, SAMPLE_ADDRESS(number));
        assert_int_equal(block.allocated_ms, number);
        assert_int_equal(block.freed_ms, number % 2 ? number + LIFETIME : STORE_UNKNOWN);
        assert_int_equal(block.live_size, SIZE + number - (number % 2 ? 0 : TRIMMED));
    }
    assert_int_equal(block_reader_next(reader, &block, &error), READ_END);
}

static void check_counter_set(const struct counter_set *counter_set, void *context)
{
    const struct counter_set *expected = (*(const struct counter_set **)context)++;

    assert_int_equal(counter_set->key.stack_id, expected->key.stack_id);
    assert_int_equal(counter_set->key.size_class, expected->key.size_class);
    assert_int_equal(counter_set->bytes, expected->bytes);
    assert_int_equal(counter_set->short_lived, expected->short_lived);
    assert_int_equal(counter_set->live_bytes, expected->live_bytes);
    assert_int_equal(counter_set->peak_bytes, expected->peak_bytes);
}

TEST(counter_sets_come_back_across_blobs)
{
    struct sample *sample = *state;
    struct error error;

    for (uint32_t stack = COUNTER_SETS_PER_BLOB + 10; stack; stack--) {
        uint64_t block = sample_allocate(sample, HEAP_MALLOC, stack, (uint64_t)stack << 30);

        if (stack % 3)
            sample_free(sample, block);
    }
    CLEANUP(cleanup_recording) struct recording *recording = sample_open(sample);
    const struct counter_set *next = sample->process->counter_sets.items;
    assert_true(recording_visit_counter_sets(recording, recording->processes.items, check_counter_set, &next, &error));
    assert_int_equal(next - sample->process->counter_sets.items, COUNTER_SETS_PER_BLOB + 10);
    assert_true(recording->complete);
}

TEST(an_abandoned_recording_is_incomplete)
{
    struct sample *sample = *state;

    sample_commit(sample);
    store_writer_close(sample->writer);
    sample->writer = NULL;
    CLEANUP(cleanup_recording) struct recording *recording = sample_open(sample);
    assert_false(recording->complete);
    assert_contains(recording->warnings.items[0].message, "incomplete");
}

TEST(heaps_that_share_a_name_each_get_its_rows)
{
    struct sample *sample = *state;
    struct heap_row pool = {.process_id = 1, .number = HEAP_COUNT, .name = "malloc-pool", .kind = HEAP_KIND_POOL};
    CLEANUP(oom_history_deinit) struct oom_history history = {0};
    AUTO_FREE_VECTOR struct timeline timeline = {0};
    struct error error;

    sample_commit(sample);
    batch_put_heap(&sample->batch, &pool);
    pool.number++;
    batch_put_heap(&sample->batch, &pool);
    batch_put_timeline(&sample->batch, &(struct timeline_row){.process_id = 1, .heap = pool.name});
    batch_put_failure(&sample->batch, &pool, &(struct failure_row){.number = 1});
    CLEANUP(cleanup_recording) struct recording *recording = sample_open(sample);
    assert_true(timeline_load(&timeline, recording, recording->processes.items, &error));
    assert_int_equal(timeline.count, 2);
    assert_true(oom_history_load(&history, recording, recording->processes.items, &error));
    assert_int_equal(history.failures.count, 2);
    assert_int_equal(history.failures.items[1].heap, pool.number);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SAMPLE_TEST(frames_come_back_innermost_first),          SAMPLE_TEST(each_block_comes_back_with_its_fate),
        SAMPLE_TEST(counter_sets_come_back_across_blobs),       SAMPLE_TEST(an_abandoned_recording_is_incomplete),
        SAMPLE_TEST(heaps_that_share_a_name_each_get_its_rows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
