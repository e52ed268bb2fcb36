#include "store/events/block_reader.h"

#include "store/format/database.h"

#ifndef BLOCKS_PER_WINDOW
#define BLOCKS_PER_WINDOW (1 << 23)
#endif

struct trim {
    uint64_t address;
    uint64_t released;
};

/* Blocks whose numbers follow one another. There is only one run, unless events were dropped. */
struct run {
    uint64_t first_block;
    size_t first_index;
};

struct block_reader {
    struct recording *recording;
    const struct process *process;
    int64_t from_ms;
    struct event_reader *events;
    struct counter_set_keys keys;

    /* What became of a window of blocks. */
    VECTOR(struct run) runs;
    VECTOR(int64_t) freed_ms;
    VECTOR(struct trim) trims;
    struct map trim_by_block;
};

struct block_reader *block_reader_create(struct recording *recording, const struct process *process, int64_t from_ms,
                                         struct error *error)
{
    struct block_reader *reader = memory_allocate(1, sizeof *reader);

    *reader = (struct block_reader){.recording = recording, .process = process, .from_ms = from_ms};
    if (recording_load_counter_set_keys(recording, process, &reader->keys, error) &&
        (reader->events = event_reader_create(recording, process, from_ms, 0, error)))
        return reader;
    block_reader_destroy(reader);
    return NULL;
}

static void note_trim(struct block_reader *reader, const struct event *event)
{
    uint32_t number = map_get(&reader->trim_by_block, event->block);

    if (!number) {
        *VECTOR_ADD(&reader->trims) = (struct trim){0};
        number = (uint32_t)reader->trims.count;
        map_put(&reader->trim_by_block, event->block, number);
    }
    reader->trims.items[number - 1].address = event->address;
    reader->trims.items[number - 1].released += event->size;
}

/* Returns NULL for a block that is not in the window. */
static int64_t *find_freed_ms(const struct block_reader *reader, uint64_t block)
{
    const struct run *runs = reader->runs.items;
    size_t high = reader->runs.count;

    if (!high || block < runs->first_block)
        return NULL;
    size_t low = block >= runs[high - 1].first_block ? high - 1 : 0;
    while (low + 1 < high) {
        size_t middle = low + (high - low) / 2;

        *(runs[middle].first_block <= block ? &low : &high) = middle;
    }
    size_t end = high < reader->runs.count ? runs[high].first_index : reader->freed_ms.count;
    uint64_t offset = block - runs[low].first_block;
    return offset < end - runs[low].first_index ? &reader->freed_ms.items[runs[low].first_index + offset] : NULL;
}

static void add_to_window(struct block_reader *reader, uint64_t block)
{
    if (!find_freed_ms(reader, block - 1))
        *VECTOR_ADD(&reader->runs) = (struct run){block, reader->freed_ms.count};
    *VECTOR_ADD(&reader->freed_ms) = STORE_UNKNOWN;
}

static bool load_window(struct block_reader *reader, uint64_t first_block, struct error *error)
{
    CLEANUP(cleanup_event_reader)
    struct event_reader *events = event_reader_create(reader->recording, reader->process, 0, first_block, error);
    enum read_result result = READ_FAILED;
    struct event event;

    reader->runs.count = 0;
    reader->freed_ms.count = 0;
    reader->trims.count = 0;
    map_deinit(&reader->trim_by_block);
    while (events && (result = event_reader_next(events, &event, error)) == READ_ITEM) {
        int64_t *freed_ms = event.kind == EVENT_ALLOCATE ? NULL : find_freed_ms(reader, event.block);

        if (event.kind == EVENT_ALLOCATE && event.block >= first_block && reader->freed_ms.count < BLOCKS_PER_WINDOW)
            add_to_window(reader, event.block);
        else if (freed_ms && event.kind == EVENT_FREE)
            *freed_ms = event.ms;
        else if (freed_ms)
            note_trim(reader, &event);
    }
    return result == READ_END;
}

enum read_result block_reader_next(struct block_reader *reader, struct block *block, struct error *error)
{
    struct event event;

    do {
        enum read_result result = event_reader_next(reader->events, &event, error);

        if (result != READ_ITEM)
            return result;
    } while (event.kind != EVENT_ALLOCATE || event.ms < reader->from_ms);
    if (!find_freed_ms(reader, event.block) && !load_window(reader, event.block, error))
        return READ_FAILED;
    const int64_t *freed_ms = find_freed_ms(reader, event.block);
    if (event.counter_set >= reader->keys.count || !freed_ms) {
        recording_report_damage(reader->recording, error);
        return READ_FAILED;
    }
    uint32_t trim = map_get(&reader->trim_by_block, event.block);
    *block = (struct block){
        .number = event.block,
        .key = reader->keys.items[event.counter_set],
        .address = event.address,
        .size = event.size / event.weight,
        .weight = event.weight,
        .allocated_ms = event.ms,
        .freed_ms = *freed_ms,
        .live_address = trim ? reader->trims.items[trim - 1].address : event.address,
        .live_size = event.size / event.weight - (trim ? reader->trims.items[trim - 1].released : 0),
    };
    return READ_ITEM;
}

void block_reader_destroy(struct block_reader *reader)
{
    if (!reader)
        return;
    event_reader_destroy(reader->events);
    VECTOR_FREE(&reader->keys);
    VECTOR_FREE(&reader->runs);
    VECTOR_FREE(&reader->freed_ms);
    VECTOR_FREE(&reader->trims);
    map_deinit(&reader->trim_by_block);
    free(reader);
}
