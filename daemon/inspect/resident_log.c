#include "daemon/inspect/resident_log.h"

#include "base/sort.h"

enum {
    SMALLEST_SERIES = 1 << 20,
    MOST_OF_BLOCKS = 48, /* this and the next limit how many series of one kind are kept at a time */
    MOST_OF_OTHER_KINDS = 8,
    UNTOUCHED_DISCOUNT = 16,   /* in the ranking, so that reservations do not crowd out what is resident */
    SMALLEST_CHANGE = 1 << 16, /* a change is saved if it is this large, and at least one part in CHANGE_SHARE */
    CHANGE_SHARE = 256,
};

static uint64_t pack_key(struct resident_key key)
{
    return map_key_of_pair(key.stack_id, key.number << CHAR_BIT | key.kind);
}

void resident_log_add(struct resident_log *log, struct resident_key key, const char *name, struct resident_point amount)
{
    struct resident_entry *entry = VECTOR_FOR_KEY(&log->entries, &log->numbers, pack_key(key));

    if (!entry->name)
        *entry = (struct resident_entry){.key = key, .name = text_copy(name)};
    entry->now.blocks += amount.blocks;
    entry->now.bytes += amount.bytes;
    entry->now.resident_bytes += amount.resident_bytes;
}

void resident_log_repeat(struct resident_log *log, enum resident_kind kind, uint32_t number)
{
    VECTOR_EACH (entry, &log->entries)
        if (entry->key.kind == kind && entry->key.number == number)
            entry->now = entry->saved;
}

static bool is_empty(const struct resident_point *point)
{
    return !point->bytes && !point->resident_bytes;
}

/* A heap's counters already describe blocks that are resident, so blocks start a series only if much of them is not. */
static bool deserves_series(const struct resident_entry *entry)
{
    const struct resident_point *now = &entry->now;

    if (entry->key.kind != RESIDENT_BLOCKS)
        return now->resident_bytes >= SMALLEST_SERIES;
    if (entry->key.is_of_ranges || !is_empty(&entry->saved))
        return now->bytes >= SMALLEST_SERIES;
    return now->bytes >= now->resident_bytes + SMALLEST_SERIES;
}

static bool differs(uint64_t one, uint64_t other)
{
    return MAX(one, other) - MIN(one, other) >= MAX(SMALLEST_CHANGE, one / CHANGE_SHARE);
}

void resident_log_save(struct resident_log *log, struct batch *batch, uint32_t process_id, int64_t ms)
{
    size_t counts[RESIDENT_KINDS] = {0};
    size_t kept = 0;

    VECTOR_EACH (entry, &log->entries)
        entry->rank = entry->now.resident_bytes + entry->now.bytes / UNTOUCHED_DISCOUNT;
    VECTOR_SORT_BY(&log->entries, rank, SORT_DESCENDING);
    map_deinit(&log->numbers);
    VECTOR_EACH (entry, &log->entries) {
        enum resident_kind kind = entry->key.kind;
        size_t most = kind == RESIDENT_BLOCKS || kind == RESIDENT_OBJECTS ? MOST_OF_BLOCKS : MOST_OF_OTHER_KINDS;

        if (deserves_series(entry) && counts[kind] < most)
            counts[kind]++;
        else
            entry->now = (struct resident_point){0};
        if (differs(entry->now.bytes, entry->saved.bytes) ||
            differs(entry->now.resident_bytes, entry->saved.resident_bytes)) {
            entry->saved = entry->now;
            entry->saved.ms = ms;
            batch_put_resident(batch, process_id, kind, entry->name, entry->key.stack_id, &entry->saved);
        }
        if (is_empty(&entry->saved)) {
            free(entry->name);
            continue;
        }
        entry->now = (struct resident_point){0};
        log->entries.items[kept++] = *entry;
        map_put(&log->numbers, pack_key(entry->key), (uint32_t)kept);
    }
    log->entries.count = kept;
}

void resident_log_deinit(struct resident_log *log)
{
    VECTOR_EACH (entry, &log->entries)
        free(entry->name);
    VECTOR_FREE(&log->entries);
    map_deinit(&log->numbers);
}
