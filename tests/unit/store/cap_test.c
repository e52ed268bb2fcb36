#include <sys/stat.h>

#include "store/cap/size_cap.h"
#include "store/events/block_reader.h"
#include "store/tables/dropped_events.h"
#include "store/tables/usage_levels.h"
#include "tests/unit/base/unit.h"
#include "tests/unit/store/sample.h"

enum { SLOTS = 3000, STEPS_PER_COMMIT = 2000, NEVER = -1, CHECKED_BLOCKS = 200 };

/* What became of a block. */
struct fate {
    uint64_t size;
    uint64_t trimmed;
    uint64_t freed_event;
    int64_t freed_ms;
};

struct model {
    VECTOR(struct fate) fates;
    uint64_t slots[SLOTS]; /* a block's number plus one */
};

static uint64_t size_on_disk(const char *path, const char *suffix)
{
    AUTO_FREE char *name = text_format("%s%s", path, suffix);
    struct stat status;

    return stat(name, &status) == 0 ? (uint64_t)status.st_size : 0;
}

/* Low slots are reused soon, and high ones hardly ever. Sizes are random, so that little is saved by compression. */
static void take_step(struct sample *sample, struct model *model, unsigned *seed)
{
    uint64_t *slot = &model->slots[rand_r(seed) % (1 + rand_r(seed) % (1 + rand_r(seed) % SLOTS))];
    struct fate *fate = *slot ? &model->fates.items[*slot - 1] : NULL;

    if (!fate) {
        uint64_t size = (1U << 30) + (uint64_t)rand_r(seed) % (1U << 30);

        *slot = sample_allocate(sample, HEAP_MMAP, 1, size) + 1;
        *VECTOR_ADD(&model->fates) = (struct fate){size, 0, UINT64_MAX, NEVER};
    } else if (!fate->trimmed && rand_r(seed) % 4 == 0) {
        sample_trim_front(sample, *slot - 1, fate->trimmed = fate->size / 2);
    } else {
        fate->freed_event = sample->process->chunk.now.events;
        fate->freed_ms = sample->ms;
        sample_free(sample, *slot - 1);
        *slot = 0;
    }
}

/* Exactly the blocks that were not freed among the dropped events are left. */
static void check_events(struct recording *recording, uint32_t id, const struct model *model,
                         struct dropped_events dropped)
{
    struct error error;
    struct event event;
    CLEANUP(cleanup_event_reader)
    struct event_reader *reader = event_reader_create(recording, &recording->processes.items[id - 1], 0, &error);

    VECTOR_EACH (fate, &model->fates) {
        if (fate->freed_event < dropped.events)
            continue;
        do
            assert_int_equal(event_reader_next(reader, &event, &error), READ_ITEM);
        while (event.kind != EVENT_ALLOCATE);
        assert_int_equal(event.block, fate - model->fates.items);
        assert_int_equal(event.size, fate->size);
    }
}

/* The oldest blocks that are left have the same figures as before any events were dropped. */
static void check_blocks(struct recording *recording, const struct sample_process *made, const struct model *model)
{
    struct error error;
    struct dropped_events dropped;
    struct block block;

    assert_true(dropped_events_load(&dropped, recording, made->row.id, &error));
    assert_in_range(dropped.events, made->row.events / 4, made->row.events - 1);
    assert_false(dropped.lost_live);
    check_events(recording, made->row.id, model, dropped);
    CLEANUP(cleanup_block_reader)
    struct block_reader *reader = block_reader_create(recording, &recording->processes.items[made->row.id - 1], &error);
    for (size_t number = 0, checked = 0; number < model->fates.count && checked < CHECKED_BLOCKS; number++) {
        const struct fate *fate = &model->fates.items[number];

        if (fate->freed_event < dropped.events)
            continue;
        checked++;
        assert_int_equal(block_reader_next(reader, &block, &error), READ_ITEM);
        assert_int_equal(block.number, number);
        assert_int_equal(block.size, fate->size);
        assert_int_equal(block.address, SAMPLE_ADDRESS(number));
        assert_int_equal(block.live_address, SAMPLE_ADDRESS(number) + fate->trimmed);
        assert_int_equal(block.live_size, fate->size - fate->trimmed);
        assert_int_equal(block.allocated_ms, made->blocks.items[number].allocated_ms);
        assert_int_equal(block.freed_ms, fate->freed_ms);
    }
}

TEST(blocks_outlive_their_dropped_events)
{
    struct sample *sample = *state;
    struct model models[SAMPLE_PROCESSES] = {0};
    struct error error;
    unsigned seed = 1;

    assert_true(store_writer_limit(sample->writer, SIZE_CAP_LEAST_BYTES, &error));
    sample_call(sample, 0, sample_binary(sample, "/opt/program"), "main", 1);
    for (; sample->ms < 200; sample->ms++) {
        size_t index = (size_t)rand_r(&seed) % SAMPLE_PROCESSES;

        sample->process = &sample->processes[index];
        for (int step = 0; step < STEPS_PER_COMMIT; step++)
            take_step(sample, &models[index], &seed);
        sample_commit(sample);
        assert_in_range(size_on_disk(sample->path, "") + size_on_disk(sample->path, "-wal") +
                            size_on_disk(sample->path, "-shm"),
                        1, SIZE_CAP_LEAST_BYTES);
    }
    CLEANUP(cleanup_recording) struct recording *recording = sample_open(sample);
    for (size_t index = 0; index < SAMPLE_PROCESSES; index++) {
        check_blocks(recording, &sample->processes[index], &models[index]);
        VECTOR_FREE(&models[index].fates);
    }
}

struct summary {
    size_t periods;
    size_t levels;
    uint64_t last_bytes;
    uint64_t least_floor;
    int64_t least_start_ms;
};

static bool summarise(const struct period *period, void *context)
{
    struct summary *summary = context;

    summary->periods++;
    summary->levels += period->levels.count;
    summary->last_bytes = period->levels.items->bytes;
    if (period->levels.items->floor < summary->least_floor)
        *summary = (struct summary){summary->periods, summary->levels, summary->last_bytes, period->levels.items->floor,
                                    period->start_ms};
    return true;
}

/* One counter set grows and dips once; another holds something in every other period. */
TEST(merged_periods_keep_floors_and_forget_what_came_and_went)
{
    enum { PERIODS = 8 * PERIODS_PER_LIFE, DIP_MS = 1003, DIP = 7, BASE = 1000 };
    struct sample *sample = *state;
    struct summary summary = {.least_floor = UINT64_MAX};
    CLEANUP(period_deinit) struct period period = {0};
    struct error error;

    assert_true(store_writer_limit(sample->writer, SIZE_CAP_DEFAULT_BYTES, &error));
    for (uint64_t ms = 0; ms < PERIODS; ms++) {
        period.start_ms = (int64_t)ms;
        period.end_ms = period.start_ms + 1;
        period.levels.count = 0;
        *VECTOR_ADD(&period.levels) = (struct counter_set_level){0, true, 1, BASE + ms, ms == DIP_MS ? DIP : BASE + ms};
        *VECTOR_ADD(&period.levels) = (struct counter_set_level){5, ms % 2 == 0, ms % 2 == 0, ms % 2 == 0, 0};
        batch_put_period(&sample->batch, 1, &period);
    }
    sample_commit(sample);
    assert_true(store_writer_coarsen(sample->writer, 1, &error));
    CLEANUP(cleanup_recording) struct recording *recording = sample_open(sample);
    assert_true(usage_levels_visit(recording, 1, summarise, &summary, &error));
    assert_int_equal(summary.periods, PERIODS_PER_LIFE + 1);
    assert_int_equal(summary.levels, summary.periods + 2);
    assert_int_equal(summary.last_bytes, BASE + PERIODS - 1);
    assert_int_equal(summary.least_floor, DIP);
    assert_int_equal(summary.least_start_ms, DIP_MS / 8 * 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SAMPLE_TEST(blocks_outlive_their_dropped_events),
        SAMPLE_TEST(merged_periods_keep_floors_and_forget_what_came_and_went),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
