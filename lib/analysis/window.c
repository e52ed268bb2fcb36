#include "analysis/window.h"

#include <sys/param.h>

#include "analysis/replayed.h"
#include "store/dropped.h"
#include "store/events.h"

/* Peaks are kept as the daemon keeps them: see struct tally. */
struct counter {
    struct tally tally;
    uint64_t held_blocks; /* live now, whenever they were allocated */
    uint64_t held_bytes;
};

struct heap_level {
    uint64_t bytes;
    uint64_t peak_bytes;
    uint64_t peak_epoch;
    int64_t peak_ms;
};

struct replay {
    int64_t from_ms;
    int64_t to_ms;
    bool stops_at_end;
    bool entered;
    VECTOR(struct counter) counters; /* by tally */
    VECTOR(struct heap_level) heaps;
    struct replayed live;
};

static void replay_deinit(struct replay *replay)
{
    VECTOR_FREE(&replay->counters);
    VECTOR_FREE(&replay->heaps);
    replayed_deinit(&replay->live);
}

static void add_counter(const struct tally *tally, void *context)
{
    VECTOR_ADD(&((struct replay *)context)->counters)->tally.key = tally->key;
}

static bool in_window(const struct replay *replay, int64_t ms)
{
    return ms >= replay->from_ms && ms < replay->to_ms;
}

static void note_peak(struct heap_level *heap, int64_t ms)
{
    heap->peak_bytes = heap->bytes;
    heap->peak_epoch++;
    heap->peak_ms = ms;
}

/* What is live as the window opens is its first peak. */
static void enter_window(struct replay *replay)
{
    VECTOR_EACH (heap, &replay->heaps)
        note_peak(heap, replay->from_ms);
    replay->entered = true;
}

static void save_peak_share(const struct replay *replay, struct counter *counter)
{
    uint64_t epoch = replay->heaps.items[counter->tally.key.heap].peak_epoch;

    if (counter->tally.peak_epoch == epoch)
        return;
    counter->tally.peak_epoch = epoch;
    counter->tally.peak_blocks = counter->held_blocks;
    counter->tally.peak_bytes = counter->held_bytes;
}

/* The changes wrap around, so that a release is a negated amount. */
static void change_live(struct replay *replay, const struct replayed_block *block, uint64_t blocks, uint64_t bytes)
{
    struct counter *counter = &replay->counters.items[block->tally];

    save_peak_share(replay, counter);
    counter->held_blocks += blocks;
    counter->held_bytes += bytes;
    replay->heaps.items[counter->tally.key.heap].bytes += bytes;
    if (in_window(replay, block->allocated_ms)) {
        counter->tally.live_blocks += blocks;
        counter->tally.live_bytes += bytes;
    }
}

static void allocate(struct replay *replay, const struct event *event)
{
    struct replayed_block *block = replayed_add(&replay->live, event->block);
    struct tally *tally = &replay->counters.items[event->tally].tally;
    struct heap_level *heap = &replay->heaps.items[tally->key.heap];

    *block = (struct replayed_block){event->size, event->ms, event->tally};
    change_live(replay, block, event->weight, event->size);
    if (!in_window(replay, event->ms))
        return;
    tally->allocs += event->weight;
    tally->bytes += event->size;
    if (heap->bytes > heap->peak_bytes)
        note_peak(heap, event->ms);
}

static void release(struct replay *replay, const struct event *event)
{
    struct replayed_block *block = replayed_find(&replay->live, event->block);

    if (!block)
        return; /* it was allocated after the window */
    if (event->kind == EVENT_TRIM) {
        change_live(replay, block, 0, -event->size);
        block->size -= event->size;
        return;
    }
    change_live(replay, block, -event->weight, -block->size);
    if (in_window(replay, block->allocated_ms) && event->ms - SHORT_LIVED_MS < block->allocated_ms)
        replay->counters.items[block->tally].tally.short_lived += event->weight;
    replayed_remove(&replay->live, event->block, block);
}

static bool replay_events(struct replay *replay, struct recording *recording, const struct process *process,
                          struct error *error)
{
    CLEANUP(cleanup_event_reader) struct event_reader *events = event_reader_create(recording, process, 0, 0, error);
    enum read_result result = READ_FAILED;
    struct event event;

    while (events && (result = event_reader_next(events, &event, error)) == READ_ITEM) {
        if (event.ms < 0 || (event.kind == EVENT_ALLOCATE && event.tally >= replay->counters.count))
            return recording_report_damage(recording, error);
        if (replay->stops_at_end && event.ms >= replay->to_ms)
            break;
        if (!replay->entered && event.ms >= replay->from_ms)
            enter_window(replay);
        if (event.kind != EVENT_ALLOCATE)
            release(replay, &event);
        else if (event.ms < replay->to_ms)
            allocate(replay, &event);
    }
    if (!replay->entered)
        enter_window(replay);
    return result != READ_FAILED;
}

bool window_visit_tallies(struct recording *recording, const struct process *process, const struct filter *filter,
                          int64_t *peak_ms, tally_visitor *visit, void *context, struct error *error)
{
    CLEANUP(replay_deinit)
    struct replay replay = {.from_ms = filter->from_ms, .to_ms = filter->to_ms, .stops_at_end = filter->stops_at_end};

    while (replay.heaps.count < process->heaps.count)
        VECTOR_ADD(&replay.heaps);
    if (!recording_visit_tallies(recording, process, add_counter, &replay, error) ||
        !replay_events(&replay, recording, process, error) ||
        !dropped_check(recording, process->row.id, MAX(filter->from_ms, filter->base_ms), error))
        return false;
    VECTOR_EACH (heap, &replay.heaps)
        *peak_ms++ = heap->peak_ms;
    VECTOR_EACH (counter, &replay.counters) {
        save_peak_share(&replay, counter);
        visit(&counter->tally, context);
    }
    return true;
}
