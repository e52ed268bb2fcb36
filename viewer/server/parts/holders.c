/* The panels of holders and of objects by type, with the rows of `memtrack holders` and `memtrack objects`. All levels
 * are sent at once, so opening a row needs no request, and works in a saved page too. */
#include "analysis/holders/holder_list.h"
#include "base/sort.h"
#include "base/text.h"
#include "client/output/snapshot_text.h"
#include "viewer/server/parts/parts.h"

enum { CONTENTS_WIDTH = 80, CONTENTS_LISTED = 6 };

/* Merging files of `memtrack snapshot` gives one process an image for each of them. */
static bool is_same_process(const struct process *one, const struct process *other)
{
    return one == other || (one->row.origin == STARTED_BY_SNAPSHOT && other->row.origin == STARTED_BY_SNAPSHOT &&
                            one->row.pid == other->row.pid && text_is_same(one->row.host, other->row.host));
}

/* Loads the snapshots of the query's process and window into an empty set, which then has one pair or none. A window
 * with a start asks for a change. A process with only one snapshot gets that one instead. */
static bool load_set(struct snapshot_set *set, struct session *session, const struct query *query, struct error *error)
{
    struct analysis *analysis = session->report->analysis;

    /* The page always has a heap chosen, but a holder keeps memory in all of them. */
    analysis->filter.heap = session->filter.heap;
    VECTOR_EACH (process, &analysis->recording->processes) {
        if (is_same_process(process, query->process)) {
            analysis->filter.process_id = process->row.id;
            break;
        }
    }
    if (!snapshot_set_load(set, analysis, query->has_start, error))
        return false;
    if (!set->unpaired)
        return true;
    analysis->filter.windowed = false;
    return snapshot_set_load(set, analysis, false, error);
}

static int compare_times(const void *left, const void *right)
{
    const struct snapshot_row *one = left;
    const struct snapshot_row *other = right;

    return ASCENDING(one->ms, other->ms);
}

/* Lists the snapshots that the user can choose from. */
static bool put_choices(struct json *json, struct recording *recording, const struct process *chosen,
                        struct error *error)
{
    AUTO_FREE_VECTOR struct snapshot_rows rows = {0};

    VECTOR_EACH (process, &recording->processes)
        if (is_same_process(process, chosen) && !snapshot_rows_load(&rows, recording, process, error))
            return false;
    VECTOR_SORT(&rows, compare_times);
    JSON_ARRAY (json, "choices")
        VECTOR_EACH (row, &rows)
            if (!row->is_tearing_down)
                part_put_moment(json, snapshot_reason_names[row->reason], row->ms);
    return true;
}

static void put_snapshot(struct json *json, const char *key, const struct snapshot_row *row)
{
    if (!row->number) {
        json_put_null(json, key);
        return;
    }
    JSON_OBJECT (json, key) {
        json_put_signed(json, "ms", row->ms);
        json_put_text(json, "reason", snapshot_reason_names[row->reason]);
        json_put_count(json, "anonymous_bytes", row->anonymous_bytes);
        json_put_count(json, "understood_bytes", MIN(row->understood_bytes, row->anonymous_bytes));
        json_put_count(json, "free_bytes", row->free_bytes);
        json_put_flag(json, "has_much_free", snapshot_has_much_free(row));
    }
}

static void put_subject(struct json *json, const struct snapshot_set *set)
{
    static const struct snapshot_pair none = {0};
    const struct snapshot_pair *pair = set->count ? set->items : &none;

    put_snapshot(json, "earlier", &pair->earlier.row);
    put_snapshot(json, "later", &pair->later.row);
}

static void put_type(struct json *json, const struct type_entry *entry)
{
    AUTO_FREE char *type = label_type(entry->type, entry->type_module);

    json_put_text(json, "type", type);
    json_put_signed(json, "count", change_of(entry->count));
    json_put_signed(json, "bytes", change_of(entry->bytes));
    json_put_count(json, "bytes_now", entry->bytes.after);
}

static const char *find_heap(const struct holder_entry *entry)
{
    VECTOR_EACH (stack, &entry->holder->stacks)
        if (stack->stack_id == entry->stack_id)
            return entry->process->heaps.items[stack->heap].name;
    return HEAP_NAME_MALLOC;
}

static void put_allocation(struct json *json, const struct holder_entry *entry, struct frame_list *frames)
{
    AUTO_FREE char *line = label_line(&entry->line);
    AUTO_FREE char *search = entry->line.function ? label_frame(&entry->line) : NULL;

    JSON_OBJECT (json, "allocation") {
        json_put_text(json, "line", line);
        json_put_count(json, "bytes", entry->line_bytes);
        json_put_flag(json, "is_most", entry->line_bytes >= entry->bytes.after / 2);
        json_put_text(json, "heap", find_heap(entry));
        json_put_text(json, "search", search ? search : "");
        frame_list_put_stack(frames, json, "stack", entry->stack_id);
    }
}

/* Members that most rows do not need are left out, since there may be thousands of rows. */
static void put_holder(struct json *json, const struct holder_entry *entry, bool is_change, struct frame_list *frames)
{
    const struct holder_row *holder = entry->holder;
    AUTO_FREE char *label = label_holder(holder);
    AUTO_FREE char *what = label_contents(entry, is_change, CONTENTS_WIDTH);

    json_put_text(json, "path", holder->path);
    json_put_text(json, "label", label);
    json_put_text(json, "kind", holder_kind_names[holder->kind]);
    json_put_text(json, "what", what);
    json_put_signed(json, "bytes", change_of(entry->bytes));
    json_put_count(json, "bytes_now", entry->bytes.after);
    JSON_FIRST_OBJECTS (json, "contents", content, entry->contents.items, MIN(entry->contents.count, CONTENTS_LISTED))
        put_type(json, content);
    if (holder->shared_by.count)
        json_put_texts(json, "shared_by", holder->shared_by.items, holder->shared_by.count);
    if (!is_change && holder_is_mostly_untouched(holder))
        json_put_count(json, "resident_bytes", holder->resident_bytes);
    if (entry->stack_id)
        put_allocation(json, entry, frames);
    if (entry->inner.count)
        JSON_OBJECTS (json, "inner", inner, &entry->inner)
            put_holder(json, inner, is_change, frames);
}

bool part_write_holders(struct json *json, struct session *session, const struct query *query, struct error *error)
{
    struct analysis *analysis = session->report->analysis;
    CLEANUP(snapshot_set_deinit) struct snapshot_set set = {0};
    CLEANUP(holder_list_deinit) struct holder_list holders = {0};
    CLEANUP(frame_list_deinit) struct frame_list frames = {.tree = &session->lines};

    if (!load_set(&set, session, query, error) || !put_choices(json, analysis->recording, query->process, error))
        return false;
    AUTO_FREE char *notes = set.count ? snapshot_text_join_notes(set.items) : NULL;
    holder_list_find(&holders, &set, analysis, HOLDER_LIST_MAX_DEPTH);
    put_subject(json, &set);
    json_put_text(json, "notes", notes);
    json_put_flag(json, "has_only_types", set.count && !snapshot_pair_has_holders(set.items));
    JSON_OBJECTS (json, "rows", entry, &holders)
        put_holder(json, entry, set.is_change, &frames);
    frame_list_put_frames(&frames, json);
    return true;
}

bool part_write_objects(struct json *json, struct session *session, const struct query *query, struct error *error)
{
    CLEANUP(snapshot_set_deinit) struct snapshot_set set = {0};
    AUTO_FREE_VECTOR struct type_list types = {0};
    int64_t total = 0;

    if (!load_set(&set, session, query, error))
        return false;
    type_list_find(&types, &set);
    put_subject(json, &set);
    VECTOR_EACH (entry, &types)
        total += change_of(entry->bytes);
    json_put_signed(json, "total", total);
    JSON_OBJECTS (json, "rows", entry, &types)
        put_type(json, entry);
    return true;
}
