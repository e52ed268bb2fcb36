#include "client/output/snapshot_records.h"

#include <inttypes.h>

#include "base/text.h"
#include "client/output/group_columns.h"

static void write_snapshot(struct json *json, const struct snapshot_row *row)
{
    json_put_count(json, "snapshot", row->number);
    json_put_signed(json, "ms", row->ms);
    json_put_text(json, "reason", snapshot_reason_names[row->reason]);
    json_put_flag(json, "tearing_down", row->is_tearing_down);
    json_put_flag(json, "still", row->was_still);
    json_put_signed(json, "held_ms", row->held_ms);
    json_put_signed(json, "took_ms", row->took_ms);
    json_put_count(json, "blocks", row->blocks);
    json_put_count(json, "anonymous_bytes", row->anonymous_bytes);
    json_put_count(json, "understood_bytes", row->understood_bytes);
    json_put_count(json, "live_bytes", row->live_bytes);
    json_put_count(json, "free_bytes", row->free_bytes);
    json_put_text(json, "notes", row->notes);
}

static void write_side(struct json *json, const char *key, const struct snapshot_set *set, bool is_earlier)
{
    JSON_ARRAY (json, key) {
        VECTOR_EACH (pair, set) {
            const struct snapshot_row *row = is_earlier ? &pair->earlier.row : &pair->later.row;

            if (!row->process_id)
                continue;
            JSON_OBJECT (json, NULL) {
                json_put_signed(json, "pid", pair->process->row.pid);
                json_put_count(json, "process_id", pair->process->row.id);
                write_snapshot(json, row);
            }
        }
    }
}

static void finish(struct records *records, const struct snapshot_set *set, size_t omitted)
{
    write_side(&records->extras, "snapshots", set, false);
    if (set->is_change)
        write_side(&records->extras, "earlier_snapshots", set, true);
    records_finish(records, omitted);
}

static void put_contents(struct records *records, const struct type_list *contents)
{
    struct json *json = &records->json;
    AUTO_FREE char *list = NULL;

    if (!records_are_json(records)) {
        VECTOR_EACH (content, contents)
            text_append(&list, "; ", "%s: %" PRId64 " in %" PRId64 " bytes", content->type, change_of(content->count),
                        change_of(content->bytes));
        records_put_text(records, list);
        return;
    }
    JSON_OBJECTS (json, records_next_key(records), content, contents) {
        json_put_text(json, "type", content->type);
        json_put_text(json, "type_module", content->type_module);
        json_put_signed(json, "count", change_of(content->count));
        json_put_signed(json, "bytes", change_of(content->bytes));
    }
}

static void put_shared_by(struct records *records, const struct holder_row *holder)
{
    AUTO_FREE char *list = NULL;

    if (records_are_json(records)) {
        json_put_texts(&records->json, records_next_key(records), holder->shared_by.items, holder->shared_by.count);
        return;
    }
    VECTOR_EACH (path, &holder->shared_by)
        text_append(&list, "; ", "%s", *path);
    records_put_text(records, list);
}

static void put_before_after(struct records *records, struct before_after figure)
{
    records_put_count(records, figure.before);
    records_put_count(records, figure.after);
}

static void put_holder(struct records *records, const struct holder_entry *entry, const struct holder_entry *parent,
                       size_t depth, bool is_change)
{
    const struct holder_row *holder = entry->holder;

    process_put_values(records, entry->process);
    records_put_text(records, holder->path);
    records_put_text(records, holder->type);
    records_put_text(records, holder->type_module);
    records_put_text(records, holder_kind_names[holder->kind]);
    records_put_signed(records, change_of(entry->bytes));
    records_put_optional(records, !is_change, holder->resident_bytes);
    records_put_signed(records, change_of(entry->blocks));
    put_contents(records, &entry->contents);
    put_shared_by(records, holder);
    records_put_text(records, entry->line.function);
    records_put_text(records, entry->line.file);
    records_put_optional(records, entry->line.line, entry->line.line);
    records_put_count(records, depth);
    records_put_text(records, parent ? parent->holder->path : NULL);
    if (is_change)
        put_before_after(records, entry->bytes);
    VECTOR_EACH (inner, &entry->inner)
        put_holder(records, inner, entry, depth + 1, is_change);
}

void snapshot_records_print_holders(struct report *report, const struct snapshot_set *set,
                                    const struct holder_list *holders)
{
    CLEANUP(records_deinit) struct records records = {.report = report};
    size_t count = report_list_length(report, holders->count, 1);

    records_add_columns(&records, PROCESS_KEYS, "path", "type", "type_module", "kind", "retained_bytes",
                        "resident_bytes", "blocks", "contents", "shared_by", "function", "file", "line", "depth",
                        "parent", NULL);
    if (set->is_change)
        records_add_columns(&records, "bytes_before", "bytes_after", NULL);
    for (size_t index = 0; index < count; index++)
        put_holder(&records, &holders->items[index], NULL, 1, set->is_change);
    finish(&records, set, holders->count - count);
}

void snapshot_records_print_objects(struct report *report, const struct snapshot_set *set,
                                    const struct type_list *objects)
{
    CLEANUP(records_deinit) struct records records = {.report = report};
    size_t count = report_list_length(report, objects->count, 1);

    records_add_columns(&records, PROCESS_KEYS, "type", "type_module", "count", "bytes", NULL);
    if (set->is_change)
        records_add_columns(&records, "count_before", "count_after", "bytes_before", "bytes_after", NULL);
    for (size_t index = 0; index < count; index++) {
        const struct type_entry *entry = &objects->items[index];

        process_put_values(&records, entry->process);
        records_put_text(&records, entry->type);
        records_put_text(&records, entry->type_module);
        records_put_signed(&records, change_of(entry->count));
        records_put_signed(&records, change_of(entry->bytes));
        if (set->is_change) {
            put_before_after(&records, entry->count);
            put_before_after(&records, entry->bytes);
        }
    }
    finish(&records, set, objects->count - count);
}

/* `holder` is NULL in a row by type. */
static void put_difference(struct records *records, const struct holder_row *holder, const struct type_entry *entry)
{
    process_put_values(records, entry->process);
    records_put_text(records, holder ? "path" : "type");
    records_put_text(records, holder ? holder->path : NULL);
    records_put_text(records, entry->type);
    records_put_text(records, entry->type_module);
    records_put_text(records, holder ? holder_kind_names[holder->kind] : NULL);
    records_put_signed(records, change_of(entry->count));
    records_put_signed(records, change_of(entry->bytes));
    put_before_after(records, entry->bytes);
}

void snapshot_records_print_diff(struct report *report, const struct snapshot_set *set,
                                 const struct holder_list *holders, const struct type_list *objects)
{
    CLEANUP(records_deinit) struct records records = {.report = report};
    size_t holder_count = report_list_length(report, holders->count, 1);
    size_t type_count = report_list_length(report, objects->count, 1);

    records_add_columns(&records, PROCESS_KEYS, "by", "path", "type", "type_module", "kind", "blocks_delta",
                        "bytes_delta", "bytes_before", "bytes_after", NULL);
    for (size_t index = 0; index < holder_count; index++) {
        const struct holder_entry *entry = &holders->items[index];
        const struct holder_row *holder = entry->holder;

        put_difference(
            &records, holder,
            &(struct type_entry){entry->process, holder->type, holder->type_module, entry->blocks, entry->bytes});
    }
    for (size_t index = 0; index < type_count; index++)
        put_difference(&records, NULL, &objects->items[index]);
    finish(&records, set, holders->count - holder_count + objects->count - type_count);
}
