#include "daemon/ingest/ingest.h"

/* The words that follow a record's stamp. */
enum { ADDRESS, SIZE, FRAMES };

static inline bool follow_stack(struct ingest *ingest, struct lane *lane, union wire_header header,
                                const uint64_t *frames, uint32_t count, struct origin *origin)
{
    if (!lane->thread || !address_space_follow(&ingest->space, &lane->path, header.kept, frames, count))
        return false;
    *origin = (struct origin){lane->path.parts[lane->path.depth].id, lane->thread};
    return true;
}

static bool ingest_release(struct ingest *ingest, const struct lane *lane, enum wire_type type, const uint64_t *body,
                           uint32_t words)
{
    if (!lane->thread || words != (type == WIRE_UNMAPPED ? 2 : 1))
        return false;
    struct release *release = &ingest->threads.items[lane->thread - 1].release;
    if (type == WIRE_RELEASE)
        *release = ledger_begin_release(&ingest->ledger, body[ADDRESS]);
    else if (type == WIRE_UNMAPPED)
        ledger_unmap(&ingest->ledger, *release, body[ADDRESS], body[SIZE]);
    else
        ledger_finish_release(&ingest->ledger, *release, body[ADDRESS], type == WIRE_RELEASED);
    return true;
}

static inline bool ingest_record(struct ingest *ingest, struct lane *lane, union wire_header header,
                                 const uint64_t *body, uint32_t words)
{
    struct origin origin;

    if (header.type == WIRE_FREE && words == 1) {
        ledger_free(&ingest->ledger, body[ADDRESS]);
        return true;
    }
    if (header.type == WIRE_ALLOCATE || header.type == WIRE_MAP) {
        if (words < FRAMES || !follow_stack(ingest, lane, header, body + FRAMES, words - FRAMES, &origin))
            return false;
        if (header.type == WIRE_MAP)
            ledger_map(&ingest->ledger, origin, body[ADDRESS], body[SIZE]);
        else if (body[ADDRESS])
            ledger_allocate(&ingest->ledger, origin, body[ADDRESS], body[SIZE]);
        return true;
    }
    switch (header.type) {
    case WIRE_RELEASE:
    case WIRE_RELEASED:
    case WIRE_KEPT:
    case WIRE_UNMAPPED:
        return ingest_release(ingest, lane, header.type, body, words);
    case WIRE_STACK:
        if (!follow_stack(ingest, lane, header, body, words, &origin))
            return false;
        ingest->threads.items[lane->thread - 1].loader_stack_id = origin.stack_id;
        return true;
    default:
        return ingest_note(ingest, lane, header, cursor_over(body, words * sizeof *body));
    }
}

static __attribute__((noinline)) void advance_time(struct ingest *ingest, uint64_t stamp)
{
    ledger_advance(&ingest->ledger, timebase_ms(&ingest->timebase, stamp));
    ingest->end_of_ms = timebase_end_of_ms(&ingest->timebase, ingest->ledger.ms);
}

bool ingest_lane(void *context, struct lane *lane, uint64_t limit)
{
    struct ingest *ingest = context;
    const uint64_t *record = lane->words.items + lane->next;
    const uint64_t *end = lane->words.items + lane->words.count;

    do {
        union wire_header header = {.word = record[0]};

        if (header.words < WIRE_PREFIX_WORDS || header.words > end - record)
            return false;
        if (__builtin_expect(record[1] >= ingest->end_of_ms, 0))
            advance_time(ingest, record[1]);
        if (!ingest_record(ingest, lane, header, record + WIRE_PREFIX_WORDS, header.words - WIRE_PREFIX_WORDS))
            return false;
        record += header.words;
    } while (end - record >= WIRE_PREFIX_WORDS && record[1] <= limit);
    lane->next = (size_t)(record - lane->words.items);
    return true;
}
