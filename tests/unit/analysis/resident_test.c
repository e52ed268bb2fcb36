#include "analysis/rss/resident.h"

#include "store/cap/size_cap.h"
#include "tests/unit/base/unit.h"
#include "tests/unit/store/sample.h"

enum { SAMPLES = 40000, SIZE = 1 << 20, STEADY = 1, RISING, FLICKERING, FIRST_BRIEF };

static void put_point(struct sample *sample, uint32_t stack_id, int64_t ms, uint64_t resident_bytes)
{
    batch_put_resident(&sample->batch, 1, RESIDENT_BLOCKS, "mmap", stack_id,
                       &(struct resident_point){ms, resident_bytes != 0, resident_bytes ? SIZE : 0, resident_bytes});
}

static uint64_t read_point(const struct memory_history *history, uint32_t stack_id, int64_t ms)
{
    return resident_at(resident_find(history, RESIDENT_BLOCKS, "mmap", stack_id), ms).resident_bytes;
}

/* One series never changes, one rises, one comes and goes, and many last for one early sample each. */
TEST(thinning_keeps_what_each_remaining_sample_saw_and_little_else)
{
    enum { BRIEF_SERIES = 1000 };
    struct sample *sample = *state;
    CLEANUP(memory_history_deinit) struct memory_history history = {0};
    struct error error;
    size_t points = 0;

    assert_true(store_writer_limit(sample->writer, SIZE_CAP_DEFAULT_BYTES, &error));
    put_point(sample, STEADY, 0, SIZE / 4);
    for (int64_t ms = 0; ms < SAMPLES; ms++) {
        batch_put_memory(&sample->batch, &(struct memory_row){.process_id = 1, .ms = ms, .rss = (uint64_t)ms});
        put_point(sample, RISING, ms, (uint64_t)ms + 1);
        if (ms % 3 != 2)
            put_point(sample, FLICKERING, ms, ms % 3 == 0);
        if (ms < BRIEF_SERIES) {
            put_point(sample, FIRST_BRIEF + (uint32_t)ms, ms, 1);
            put_point(sample, FIRST_BRIEF + (uint32_t)ms, ms + 1, 0);
        }
    }
    sample_commit(sample);
    assert_true(store_writer_coarsen(sample->writer, 1, &error));
    CLEANUP(cleanup_recording) struct recording *recording = sample_open(sample);
    assert_true(memory_history_load(&history, recording, recording->processes.items, &error));

    assert_in_range(history.samples.count, 1, SAMPLES / 4);
    VECTOR_EACH (row, &history.samples) {
        assert_int_equal(read_point(&history, STEADY, row->ms), SIZE / 4);
        assert_int_equal(read_point(&history, RISING, row->ms), row->ms + 1);
        assert_int_equal(read_point(&history, FLICKERING, row->ms), row->ms % 3 == 0);
        assert_int_equal(read_point(&history, FIRST_BRIEF + (uint32_t)row->ms, row->ms), row->ms < BRIEF_SERIES);
    }
    VECTOR_EACH (series, &history.resident)
        points += series->points.count;
    assert_in_range(points, 1, 2 * history.samples.count);
    assert_in_range(history.resident.count, 1, BRIEF_SERIES / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SAMPLE_TEST(thinning_keeps_what_each_remaining_sample_saw_and_little_else),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
