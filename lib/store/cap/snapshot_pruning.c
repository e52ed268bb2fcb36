#include "store/cap/snapshot_pruning.h"

#include <inttypes.h>

#include "store/batch_encoding.h"

#define SHORTENED_NOTE "Its smaller holders and types were left out to stay under --max-size."
#define DROPPED_WARNING "a snapshot was dropped to stay under --max-size; give a larger size to keep them all"

/* One change in a batch. Every statement of a snapshot begins with its process and its number. */
struct change {
    enum statement statement;
    uint64_t process_id;
    uint64_t snapshot;
    const uint8_t *start;
    size_t size;
};

static struct change take_change(struct cursor *changes)
{
    struct change change = {.start = changes->next};

    change.statement = (enum statement)cursor_number(changes);
    uint64_t count = cursor_number(changes);
    for (uint64_t index = 0; index < count; index++) {
        struct batch_value value = batch_decode_value(changes);

        if (index == 0)
            change.process_id = value.number;
        else if (index == 1)
            change.snapshot = value.number;
    }
    change.size = (size_t)(changes->next - change.start);
    return change;
}

static bool belongs_to_snapshot(enum statement statement)
{
    return statement == PUT_SNAPSHOT || statement == PUT_HOLDER || statement == PUT_HOLDER_CONTENT ||
           statement == PUT_SHARED_BY || statement == PUT_HOLDER_STACK || statement == PUT_OBJECT ||
           statement == ADD_SNAPSHOT_NOTE;
}

static bool has_snapshot(const struct batch *batch)
{
    struct cursor changes = cursor_over(batch->bytes.items, batch->bytes.count);

    while (cursor_left(&changes))
        if (take_change(&changes).statement == PUT_SNAPSHOT)
            return true;
    return false;
}

bool snapshot_pruning_shorten(const struct batch *batch, uint64_t bytes, struct batch *shortened)
{
    struct cursor changes = cursor_over(batch->bytes.items, batch->bytes.count);
    uint64_t snapshot_bytes = 0;
    bool is_cutting = false;
    bool has_cut = false;

    if (batch->bytes.count <= bytes || !has_snapshot(batch))
        return false;
    while (cursor_left(&changes)) {
        struct change change = take_change(&changes);
        bool starts_row = change.statement == PUT_HOLDER || change.statement == PUT_OBJECT;

        if (change.statement == PUT_SNAPSHOT) {
            snapshot_bytes = 0;
            is_cutting = false;
        }
        if (starts_row && snapshot_bytes > bytes && !is_cutting) {
            PUT(shortened, ADD_SNAPSHOT_NOTE, NUMBER(change.process_id), NUMBER(change.snapshot), TEXT(SHORTENED_NOTE));
            is_cutting = true;
            has_cut = true;
        }
        if (belongs_to_snapshot(change.statement))
            snapshot_bytes += change.size;
        if (!is_cutting || !belongs_to_snapshot(change.statement))
            buffer_put(&shortened->bytes, change.start, change.size);
    }
    return has_cut;
}

bool snapshot_pruning_remove(struct batch *batch)
{
    struct cursor changes = cursor_over(batch->bytes.items, batch->bytes.count);
    struct batch kept = {0};

    if (!has_snapshot(batch))
        return false;
    while (cursor_left(&changes)) {
        struct change change = take_change(&changes);

        if (change.statement == PUT_SNAPSHOT)
            batch_put_warning(&kept, &(struct warning_row){(uint32_t)change.process_id, .message = DROPPED_WARNING});
        else if (!belongs_to_snapshot(change.statement))
            buffer_put(&kept.bytes, change.start, change.size);
    }
    batch_deinit(batch);
    *batch = kept;
    return true;
}

/* A process's first snapshot outlasts those in the middle, since the change since then says most about a leak. Of the
 * latest ones, that of the smallest process goes first. */
bool snapshot_pruning_drop_one(const struct database *database, bool keeps_latest, struct error *error)
{
    static const char choose[] =
        "SELECT process_id, snapshot FROM (SELECT *, snapshot = (SELECT snapshot FROM snapshots AS other"
        " WHERE process_id = this.process_id ORDER BY tearing_down, snapshot DESC) AS latest, snapshot = (SELECT"
        " min(snapshot) FROM snapshots AS other WHERE process_id = this.process_id) AS earliest FROM snapshots AS this)"
        " WHERE NOT (latest AND ?) ORDER BY latest, earliest AND NOT latest, anonymous_bytes LIMIT 1";
    static const char *const tables[] = {"snapshots", "holders",       "holder_contents",
                                         "shared_by", "holder_stacks", "objects"};
    enum { PROCESS_ID, SNAPSHOT, COLUMN_COUNT };
    int64_t chosen[COLUMN_COUNT] = {0};

    if (!database_select_numbers(database, choose, keeps_latest, chosen, error))
        return false;
    if (!chosen[PROCESS_ID])
        return true;
    for (size_t index = 0; index < ARRAY_LENGTH(tables); index++) {
        AUTO_FREE char *drop = text_format("DELETE FROM %s WHERE process_id = %" PRId64 " AND snapshot = %" PRId64,
                                           tables[index], chosen[PROCESS_ID], chosen[SNAPSHOT]);

        if (!database_execute(database, drop, error))
            return false;
    }
    return database_execute(database,
                            "INSERT INTO warnings SELECT NULL, NULL, 0, '" DROPPED_WARNING "'"
                            " WHERE NOT EXISTS (SELECT 1 FROM warnings WHERE message = '" DROPPED_WARNING "')",
                            error);
}
