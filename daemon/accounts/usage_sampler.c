#include "daemon/accounts/usage_sampler.h"

enum { SHORTEST_PERIOD_MS = 8 };

static void read_counter_set(struct period *period, struct counter_table *counters, uint32_t number, bool ends_period)
{
    struct counter_set *counter_set = counter_table_get(counters, number);
    /* The trace is the low bits of the count of allocations, and then a bit that says whether any block is live. */
    uint32_t trace = (uint32_t)counter_set->allocs << 1 | (counter_set->live_blocks != 0);
    bool allocated = (trace ^ counter_set->trace) >> 1;
    bool has_freed = counter_set->floor != UINT64_MAX;
    bool had_or_has_blocks = (trace | counter_set->trace) & 1;

    if ((allocated || has_freed) && had_or_has_blocks)
        *VECTOR_ADD(&period->levels) =
            (struct counter_set_level){number, allocated, counter_set->live_blocks, counter_set->live_bytes,
                                       MIN(counter_set->floor, counter_set->live_bytes)};
    if (ends_period && has_freed && had_or_has_blocks)
        counter_table_keep_floor(counters, number);
    if (ends_period) {
        counter_set->trace = trace;
        counter_set->floor = UINT64_MAX;
    }
}

static void put_period(struct usage_sampler *sampler, struct counter_table *counters, int64_t last_ms,
                       struct batch *batch, bool ends_period)
{
    const uint64_t flag_in_every_byte = UINT64_MAX / UINT8_MAX * CHANGED_IN_PERIOD;
    struct period *period = &sampler->period;
    uint8_t *changes = counters->changes.items;

    period->levels.count = 0;
    period->end_ms = last_ms + 1;
    /* Most groups have not changed, so their flags are tested a word at a time. */
    for (size_t start = 0; start < counters->changes.count; start += sizeof(uint64_t)) {
        uint64_t word = 0;

        memcpy(&word, changes + start, sizeof word);
        for (size_t group = start; word & flag_in_every_byte && group < start + sizeof word; group++) {
            uint32_t first = (uint32_t)group * COUNTER_SETS_PER_GROUP;

            if (!(changes[group] & CHANGED_IN_PERIOD))
                continue;
            for (uint32_t number = first; number < MIN(first + COUNTER_SETS_PER_GROUP, counters->count); number++)
                read_counter_set(period, counters, number, ends_period);
            if (ends_period)
                changes[group] &= ~CHANGED_IN_PERIOD;
        }
    }
    /* What an earlier save wrote of this period must be replaced, even by nothing. */
    bool is_written = period->levels.count || sampler->is_in_file;
    if (is_written)
        batch_put_period(batch, sampler->process_id, period);
    sampler->is_in_file = is_written && !ends_period;
}

void usage_sampler_init(struct usage_sampler *sampler, uint32_t process_id, int64_t ms)
{
    *sampler = (struct usage_sampler){process_id, ms, .period.start_ms = ms, .due_ms = ms + SHORTEST_PERIOD_MS};
}

void usage_sampler_start_period(struct usage_sampler *sampler, struct counter_table *counters, int64_t last_ms,
                                int64_t ms)
{
    put_period(sampler, counters, last_ms, &sampler->closed, true);
    sampler->period.start_ms = ms;
    sampler->due_ms = ms + MAX((ms - sampler->started_ms) / PERIODS_PER_LIFE, SHORTEST_PERIOD_MS);
}

void usage_sampler_save(struct usage_sampler *sampler, struct counter_table *counters, int64_t ms, struct batch *batch)
{
    buffer_put(&batch->bytes, sampler->closed.bytes.items, sampler->closed.bytes.count);
    batch_deinit(&sampler->closed);
    put_period(sampler, counters, ms, batch, false);
}

void usage_sampler_deinit(struct usage_sampler *sampler)
{
    period_deinit(&sampler->period);
    batch_deinit(&sampler->closed);
}
