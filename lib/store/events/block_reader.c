#include "store/events/block_reader.h"

#include "store/events/block_table.h"

#ifndef BLOCKS_PER_PASS
#define BLOCKS_PER_PASS (1 << 23)
#endif

/* All the trims of one block together. */
struct trim {
    uint64_t address;
    uint64_t released;
};

struct block_reader {
    struct recording *recording;
    const struct process *process;
    struct event_reader *events;
    struct counter_set_keys keys;

    /* What became of the blocks that the latest look ahead covered. */
    struct block_table freed_ms; /* of int64_t */
    VECTOR(struct trim) trims;
    struct map trim_by_block; /* an index plus one */
};

struct block_reader *block_reader_create(struct recording *recording, const struct process *process,
                                         struct error *error)
{
    struct block_reader *reader = memory_allocate(1, sizeof *reader);

    *reader = (struct block_reader){
        .recording = recording, .process = process, .freed_ms = block_table_make(sizeof(int64_t))};
    if (recording_load_counter_set_keys(recording, process, &reader->keys, error))
        reader->events = event_reader_create(recording, process, 0, error);
    if (reader->events)
        return reader;
    block_reader_destroy(reader);
    return NULL;
}

static void add_trim(struct trim *sum, const struct event *event)
{
    sum->address = event->address;
    sum->released += event->size;
}

/* Reads to the end of the events, to learn what became of the next BLOCKS_PER_PASS blocks. */
static bool look_ahead(struct block_reader *reader, uint64_t first_block, struct error *error)
{
    CLEANUP(cleanup_event_reader)
    struct event_reader *events = event_reader_create(reader->recording, reader->process, first_block, error);
    enum read_result result = READ_FAILED;
    struct event event;

    block_table_clear(&reader->freed_ms);
    reader->trims.count = 0;
    map_deinit(&reader->trim_by_block);
    while (events && (result = event_reader_next(events, &event, error)) == READ_ITEM) {
        int64_t *freed_ms = event.kind == EVENT_ALLOCATE ? NULL : block_table_find(&reader->freed_ms, event.block);

        if (event.kind == EVENT_ALLOCATE && event.block >= first_block && reader->freed_ms.count < BLOCKS_PER_PASS)
            *(int64_t *)block_table_add(&reader->freed_ms, event.block) = STORE_UNKNOWN;
        else if (freed_ms && event.kind == EVENT_FREE)
            *freed_ms = event.ms;
        else if (freed_ms)
            add_trim(VECTOR_FOR_KEY(&reader->trims, &reader->trim_by_block, event.block), &event);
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
    } while (event.kind != EVENT_ALLOCATE);
    if (!block_table_find(&reader->freed_ms, event.block) && !look_ahead(reader, event.block, error))
        return READ_FAILED;
    const int64_t *freed_ms = block_table_find(&reader->freed_ms, event.block);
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
    block_table_deinit(&reader->freed_ms);
    VECTOR_FREE(&reader->trims);
    map_deinit(&reader->trim_by_block);
    free(reader);
}
