#include "analysis/difference.h"
#include "viewer/answers.h"
#include "viewer/values.h"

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

static json_t *add_row(struct listing *listing, const struct groups *groups, const struct group *row, json_t *figures)
{
    json_t *value = value_of_identity(groups, row);

    json_object_set_new(value, "figures", figures);
    json_object_set_new(value, "stack", frame_list_add_stack(&listing->frames, row->stack_id));
    json_array_append_new(listing->rows, value);
    return value;
}

static void add_group(struct listing *listing, const struct groups *groups, const struct group *row,
                      const struct column *columns)
{
    json_t *figures = json_object();

    for (const struct column *column = columns; column->key; column++)
        json_object_set_new(figures, column->key, json_integer(as_json(row->figures[column->figure])));
    json_t *value = add_row(listing, groups, row, figures);
    if (columns == leak_columns)
        json_object_set_new(value, "kind", json_string(verdict_names[leak_verdict(row)]));
}

/* A copy is ranked, since the groups may be asked for again. */
static void list_groups(struct listing *listing, const struct groups *groups, const struct column *columns)
{
    AUTO_FREE struct group *copies = memory_allocate(groups->rows.count, sizeof *copies);
    AUTO_FREE bool *is_listed = memory_allocate(groups->rows.count, sizeof *is_listed);

    for (const struct column *column = columns; column->key; column++) {
        struct groups ranked = {.question.weight = column->figure, .rows.items = copies};

        VECTOR_EACH (row, &groups->rows) {
            if (columns == leak_columns && !leak_is_finding(row))
                continue;
            copies[ranked.rows.count] = *row;
            copies[ranked.rows.count++].tier = 0;
        }
        listing->count = ranked.rows.count;
        groups_rank(&ranked, ROWS_PER_COLUMN);
        VECTOR_EACH (row, &ranked.rows) {
            if (!is_listed[row->id] && (row->figures[column->figure] || listing->count <= ROWS_PER_COLUMN)) {
                add_group(listing, groups, row, columns);
                is_listed[row->id] = true;
            }
        }
    }
}

static void list_differences(struct listing *listing, const struct weighing *weighing)
{
    CLEANUP(differences_deinit) struct differences differences = {0};
    CLEANUP(map_deinit) struct map listed = {0};

    for (enum delta order = DELTA_BLOCKS; order <= DELTA_BYTES; order++) {
        differences.count = 0;
        differences_find(&differences, &weighing->earlier, &weighing->groups, true, order);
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
    const struct weighing *weighing = &session->weighing;
    int64_t total = 0;

    if (!weighing_update(&session->weighing, session->report, query, error))
        return NULL;
    struct listing listing = {.frames = {.tree = &session->lines, .frames = json_array()}, .rows = json_array()};
    if (query->measure == VIEW_CHANGE)
        list_differences(&listing, weighing);
    else
        list_groups(&listing, &weighing->groups, query->measure == VIEW_LEAKED ? leak_columns : usual_columns);
    VECTOR_EACH (stack, &weighing->stacks)
        total += stack->weight;
    bool has_peak = query->measure == VIEW_PEAK && weighing->groups.totals.count;
    json_t *answer = json_pack("{so sO sI sI so}", "rows", listing.rows, "frames", listing.frames.frames, "count",
                               as_json(listing.count), "total", (json_int_t)total, "peak_ms",
                               value_of_known(has_peak ? weighing->groups.totals.items->peak_ms : STORE_UNKNOWN));
    frame_list_deinit(&listing.frames);
    return answer;
}
