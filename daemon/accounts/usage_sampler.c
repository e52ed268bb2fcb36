#include <sys/param.h>

#include "daemon/accounts/accounts.h"

enum { SHORTEST_PERIOD_MS = 8 };

static void read_counter_set(struct period *period, struct counter_set *counter_set, uint32_t number, bool ends_period)
{
    /* The low bits of the count are enough to tell that it has moved. */
    uint32_t trace = (uint32_t)counter_set->allocs << 1 | (counter_set->live_blocks != 0);
    bool allocated = (trace ^ counter_set->trace) >> 1;

    if ((allocated || counter_set->floor != UINT64_MAX) && (trace | counter_set->trace) & 1)
        *VECTOR_ADD(&period->levels) =
            (struct counter_set_level){number, allocated, counter_set->live_blocks, counter_set->live_bytes,
                                       MIN(counter_set->floor, counter_set->live_bytes)};
    if (ends_period) {
        counter_set->trace = trace;
        counter_set->floor = UINT64_MAX;
    }
}

static void put_period(struct accounts *accounts, struct batch *batch, bool ends_period)
{
    struct period *period = &accounts->usage_sampler.period;
    uint8_t *marks = accounts->marks.items;

    period->levels.count = 0;
    period->end_ms = accounts->ms + 1;
    for (size_t group = 0; group < accounts->marks.count; group++) {
        uint64_t word = 0;

        /* Most are not marked, and there are whole words of them. */
        if (group % sizeof word == 0) {
            memcpy(&word, marks + group, sizeof word);
            if (!(word & UINT64_MAX / UINT8_MAX * MARK_IN_PERIOD)) {
                group += sizeof word - 1;
                continue;
            }
        }
        if (!(marks[group] & MARK_IN_PERIOD))
            continue;
        uint32_t first = (uint32_t)group * COUNTER_SETS_PER_MARK;
        for (uint32_t number = first; number < MIN(first + COUNTER_SETS_PER_MARK, accounts->counter_set_count);
             number++)
            read_counter_set(period, accounts_counter_set(accounts, number), number, ends_period);
        marks[group] &= ends_period ? MARK_UNSAVED : MARK_CHANGED;
    }
    /* What a save has written of it must be replaced, even by nothing. */
    if (period->levels.count || accounts->usage_sampler.is_in_file)
        batch_put_period(batch, accounts->process_id, period);
    accounts->usage_sampler.is_in_file = !ends_period && (period->levels.count || accounts->usage_sampler.is_in_file);
}

void usage_sampler_start_period(struct accounts *accounts, int64_t ms)
{
    struct usage_sampler *usage_sampler = &accounts->usage_sampler;

    put_period(accounts, &usage_sampler->closed, true);
    usage_sampler->period.start_ms = ms;
    usage_sampler->due_ms = ms + MAX((ms - accounts->started_ms) / PERIODS_PER_LIFE, SHORTEST_PERIOD_MS);
}

void usage_sampler_save(struct accounts *accounts, struct batch *batch)
{
    struct usage_sampler *usage_sampler = &accounts->usage_sampler;

    buffer_put(&batch->bytes, usage_sampler->closed.bytes.items, usage_sampler->closed.bytes.count);
    batch_deinit(&usage_sampler->closed);
    put_period(accounts, batch, false);
}

void usage_sampler_deinit(struct usage_sampler *usage_sampler)
{
    period_deinit(&usage_sampler->period);
    batch_deinit(&usage_sampler->closed);
}
