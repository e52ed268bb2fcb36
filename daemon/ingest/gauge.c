#include <sys/param.h>

#include "daemon/ingest/ledger.h"

enum { SHORTEST_PERIOD_MS = 8 };

static void read_tally(struct period *period, struct tally *tally, uint32_t number, bool ends_period)
{
    /* The low bits of the count are enough to tell that it has moved. */
    uint32_t trace = (uint32_t)tally->allocs << 1 | (tally->live_blocks != 0);
    bool allocated = (trace ^ tally->trace) >> 1;

    if ((allocated || tally->floor != UINT64_MAX) && (trace | tally->trace) & 1)
        *VECTOR_ADD(&period->levels) = (struct tally_level){number, allocated, tally->live_blocks, tally->live_bytes,
                                                            MIN(tally->floor, tally->live_bytes)};
    if (ends_period) {
        tally->trace = trace;
        tally->floor = UINT64_MAX;
    }
}

static void put_period(struct ledger *ledger, struct batch *batch, bool ends_period)
{
    struct period *period = &ledger->gauge.period;
    uint8_t *marks = ledger->marks.items;

    period->levels.count = 0;
    period->end_ms = ledger->ms + 1;
    for (size_t group = 0; group < ledger->marks.count; group++) {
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
        uint32_t first = (uint32_t)group * TALLIES_PER_MARK;
        for (uint32_t number = first; number < MIN(first + TALLIES_PER_MARK, ledger->tally_count); number++)
            read_tally(period, ledger_tally(ledger, number), number, ends_period);
        marks[group] &= ends_period ? MARK_UNSAVED : MARK_CHANGED;
    }
    /* What a save has written of it must be replaced, even by nothing. */
    if (period->levels.count || ledger->gauge.is_in_file)
        batch_put_period(batch, ledger->process_id, period);
    ledger->gauge.is_in_file = !ends_period && (period->levels.count || ledger->gauge.is_in_file);
}

void gauge_start_period(struct ledger *ledger, int64_t ms)
{
    struct gauge *gauge = &ledger->gauge;

    put_period(ledger, &gauge->closed, true);
    gauge->period.start_ms = ms;
    gauge->due_ms = ms + MAX((ms - ledger->started_ms) / PERIODS_PER_LIFE, SHORTEST_PERIOD_MS);
}

void gauge_save(struct ledger *ledger, struct batch *batch)
{
    struct gauge *gauge = &ledger->gauge;

    buffer_put(&batch->bytes, gauge->closed.bytes.items, gauge->closed.bytes.count);
    batch_deinit(&gauge->closed);
    put_period(ledger, batch, false);
}

void gauge_deinit(struct gauge *gauge)
{
    period_deinit(&gauge->period);
    batch_deinit(&gauge->closed);
}
