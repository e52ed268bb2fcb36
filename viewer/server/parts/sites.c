#include "analysis/reports/diff.h"
#include "base/text.h"
#include "client/output/identity.h"
#include "viewer/server/answers.h"
#include "viewer/server/values.h"

/* The page sorts the table, so it gets the heaviest rows by each of its columns. */
enum { ROWS_PER_COLUMN = 40 };

struct column {
    const char *key;
    enum figure figure;
};

static const struct column usual_columns[] = {
    {"peak", FIGURE_PEAK_BYTES}, {"live", FIGURE_LIVE_BYTES},         {"allocated", FIGURE_BYTES},
    {"calls", FIGURE_ALLOCS},    {"short_lived", FIGURE_SHORT_LIVED}, {0},
};
static const struct column leak_columns[] = {
    {"leaked", FIGURE_LIVE_BYTES}, {"blocks", FIGURE_LIVE_BLOCKS}, {"rate", FIGURE_RATE}, {0}};

struct listing {
    struct frame_list frames;
    json_t *rows;
    size_t count; /* listed or not */
};

/* The bytes of a row of leaks, by verdict. */
struct verdict_bytes {
    uint64_t bytes[VERDICTS];
};

/* Rows may read alike, as those of two overloaded functions do. The page knows the open ones by this. */
static char *make_key(const struct groups *groups, const struct group *row, const char *title)
{
    enum grouping by = groups->query.by;
    struct frame owner = analysis_owner_frame(groups->analysis, row->stack_id);
    char *key = text_copy(title);

    if (grouping_has_module(by) && owner.module_path)
        text_append(&key, " ", "%s", owner.module_path);
    if (grouping_has_function(by) && owner.function)
        text_append(&key, " ", "%s", owner.function);
    if (grouping_has_line(by) && owner.file)
        text_append(&key, " ", "%s", owner.file);
    if (by == BY_STACK)
        text_append(&key, " ", "%u", row->stack_id);
    return key;
}

/* Lines of Python in two files of one name are told apart by their paths. */
static void lengthen_equal_names(json_t *rows)
{
    json_auto_t *first_by_name = json_object();
    size_t index = 0;
    json_t *row = NULL;

    json_array_foreach(rows, index, row)
    {
        const char *name = json_string_value(json_object_get(row, "name"));
        json_t *first = json_object_get(first_by_name, name);

        if (!first) {
            json_object_set(first_by_name, name, row);
            continue;
        }
        json_object_set(first, "name", json_object_get(first, "title"));
        json_object_set(row, "name", json_object_get(row, "title"));
    }
}

static json_t *add_row(struct listing *listing, const struct groups *groups, const struct group *row, json_t *figures)
{
    json_t *value = value_of_identity(groups, row);
    AUTO_FREE char *title = identity_describe(groups, row);
    AUTO_FREE char *key = make_key(groups, row, title);

    json_object_set_new(value, "title", value_of_text(title));
    json_object_set_new(value, "key", value_of_text(key));
    json_object_set_new(value, "figures", figures);
    json_object_set_new(value, "stack", frame_list_add_stack(&listing->frames, row->stack_id));
    json_array_append_new(listing->rows, value);
    return value;
}

static void add_group(struct listing *listing, const struct groups *groups, const struct group *row,
                      const struct column *columns, const struct verdict_bytes *verdicts)
{
    json_t *figures = json_object();

    for (const struct column *column = columns; column->key; column++)
        json_object_set_new(figures, column->key, json_integer(as_json(row->figures[column->figure])));
    json_t *value = add_row(listing, groups, row, figures);
    if (!verdicts)
        return;
    json_t *kinds = json_object();
    for (enum verdict verdict = 0; verdict < VERDICTS; verdict++)
        if (verdicts[row->id].bytes[verdict])
            json_object_set_new(kinds, verdict_names[verdict], json_integer(as_json(verdicts[row->id].bytes[verdict])));
    json_object_set_new(value, "kinds", kinds);
}

/* Lists some of `rows`, whose ids are their indexes. A copy is ranked, since the groups may be asked for again. */
static void list_rows(struct listing *listing, const struct groups *groups, const struct group *rows,
                      const struct column *columns, const struct verdict_bytes *verdicts)
{
    AUTO_FREE struct group *copies = memory_allocate(listing->count, sizeof *copies);
    AUTO_FREE bool *is_listed = memory_allocate(listing->count, sizeof *is_listed);

    for (const struct column *column = columns; column->key; column++) {
        struct groups ranked = {.query.weight = column->figure, .rows.items = copies, .rows.count = listing->count};

        for (size_t index = 0; index < listing->count; index++) {
            copies[index] = rows[index];
            copies[index].tier = 0;
        }
        groups_rank(&ranked, ROWS_PER_COLUMN);
        VECTOR_EACH (row, &ranked.rows) {
            if (!is_listed[row->id] && (row->figures[column->figure] || listing->count <= ROWS_PER_COLUMN)) {
                add_group(listing, groups, row, columns, verdicts);
                is_listed[row->id] = true;
            }
        }
    }
}

static void list_groups(struct listing *listing, const struct groups *groups)
{
    listing->count = groups->rows.count;
    list_rows(listing, groups, groups->rows.items, usual_columns, NULL);
}

static void join_row(struct group *joined, const struct group *row)
{
    for (size_t figure = 0; figure < FIGURE_COUNT; figure++)
        joined->figures[figure] += row->figures[figure];
    if (row->stack_weight >= joined->stack_weight) {
        joined->stack_weight = row->stack_weight;
        joined->stack_id = row->stack_id;
    }
}

/* leaks.h has a row for each verdict on a place, and another for what a pool took there. The page has one. */
static void list_leaks(struct listing *listing, const struct groups *groups)
{
    AUTO_FREE struct group *joined = memory_allocate(groups->rows.count, sizeof *joined);
    AUTO_FREE struct verdict_bytes *verdicts = memory_allocate(groups->rows.count, sizeof *verdicts);
    CLEANUP(map_deinit) struct map number_by_identity = {0};

    VECTOR_EACH (row, &groups->rows) {
        if (!leak_is_finding(row))
            continue;
        struct counter_set_key key = {.stack_id = row->stack_id, .thread = row->thread};
        uint32_t identity = groups_identify(groups->analysis, groups->query.by, &key);
        if (!map_get(&number_by_identity, identity)) {
            joined[listing->count] = *row;
            joined[listing->count].id = (uint32_t)listing->count;
            map_put(&number_by_identity, identity, (uint32_t)++listing->count);
        } else {
            join_row(&joined[map_get(&number_by_identity, identity) - 1], row);
        }
        verdicts[map_get(&number_by_identity, identity) - 1].bytes[leak_verdict(row)] +=
            row->figures[FIGURE_LIVE_BYTES];
    }
    list_rows(listing, groups, joined, leak_columns, verdicts);
}

static void list_differences(struct listing *listing, const struct ranked_groups *ranked_groups)
{
    CLEANUP(diff_rows_deinit) struct diff_rows differences = {0};
    CLEANUP(map_deinit) struct map listed = {0};

    for (enum delta order = DELTA_BLOCKS; order <= DELTA_BYTES; order++) {
        differences.count = 0;
        diff_rows_find(&differences, &ranked_groups->earlier, &ranked_groups->groups, true, order);
        listing->count = 0;
        VECTOR_EACH (difference, &differences) {
            const int64_t *deltas = difference->deltas;

            if ((!deltas[DELTA_BYTES] && !deltas[DELTA_BLOCKS]) || listing->count++ >= ROWS_PER_COLUMN ||
                map_get(&listed, (uintptr_t)difference->row))
                continue;
            map_put(&listed, (uintptr_t)difference->row, true);
            add_row(listing, difference->side, difference->row,
                    json_pack("{sI sI}", "change", (json_int_t)deltas[DELTA_BYTES], "blocks_change",
                              (json_int_t)deltas[DELTA_BLOCKS]));
        }
    }
}

json_t *answer_sites(struct session *session, const struct query *query, struct error *error)
{
    const struct ranked_groups *ranked_groups = &session->ranked_groups;
    int64_t total = 0;

    if (!ranked_groups_update(&session->ranked_groups, session->report, query, error))
        return NULL;
    struct listing listing = {.frames = {.tree = &session->lines, .frames = json_array()}, .rows = json_array()};
    if (query->measure == VIEW_CHANGE)
        list_differences(&listing, ranked_groups);
    else if (query->measure == VIEW_LEAKED)
        list_leaks(&listing, &ranked_groups->groups);
    else
        list_groups(&listing, &ranked_groups->groups);
    lengthen_equal_names(listing.rows);
    VECTOR_EACH (stack, &ranked_groups->stacks)
        total += stack->weight;
    bool has_peak = query->measure == VIEW_PEAK && ranked_groups->groups.totals.count;
    json_t *answer =
        json_pack("{so so sO sI sI so}", "exit_ms", value_of_known(ranked_groups->exit_ms), "rows", listing.rows,
                  "frames", listing.frames.frames, "count", as_json(listing.count), "total", (json_int_t)total,
                  "peak_ms", value_of_known(has_peak ? ranked_groups->groups.totals.items->peak_ms : STORE_UNKNOWN));
    frame_list_deinit(&listing.frames);
    return answer;
}
