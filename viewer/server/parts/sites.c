#include "analysis/reports/diff.h"
#include "base/text.h"
#include "viewer/server/parts/parts.h"

/* The page can sort the table by any column, so it is sent the heaviest rows by each of them. */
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

/* A row of the page's table. */
struct site {
    const struct groups *groups;
    struct group row;
    uint64_t verdict_bytes[VERDICTS]; /* only for leaks */
    int64_t deltas[DELTAS];           /* only for a change */
};

struct listing {
    VECTOR(struct site) sites; /* the rows that are sent */
    size_t count;              /* of all rows, sent or not */
};

/* Returns a key by which the page remembers that a row is open. Titles may be equal, as those of overloads are. */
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

/* Returns what the table shows of a row. For a line of Python that is shorter than the title, which has the path. */
static char *make_name(const struct site *site)
{
    struct analysis *analysis = site->groups->analysis;
    struct frame python = analysis_python_frame(analysis, site->row.stack_id);

    if (site->groups->query.by == BY_MODULE)
        return text_copy(label_owner_module(analysis, site->row.stack_id));
    return site->groups->query.by == BY_PYTHON && python.python ? label_line(&python)
                                                                : label_group(site->groups, &site->row);
}

static void put_site(struct json *json, const struct site *site, const char *name, enum view_measure measure,
                     struct frame_list *frames)
{
    enum grouping by = site->groups->query.by;
    uint32_t stack_id = site->row.stack_id;
    struct frame python = analysis_python_frame(site->groups->analysis, stack_id);
    AUTO_FREE char *line = python.python && grouping_has_line(by) ? label_line(&python) : NULL;
    AUTO_FREE char *title = label_group(site->groups, &site->row);
    AUTO_FREE char *key = make_key(site->groups, &site->row, title);

    json_put_text(json, "name", name ? name : title);
    json_put_text(json, "module",
                  grouping_has_module(by) ? analysis_owner_frame(site->groups->analysis, stack_id).module : NULL);
    json_put_text(json, "python", line);
    json_put_text(json, "title", title);
    json_put_text(json, "key", key);
    JSON_OBJECT (json, "figures") {
        if (measure == VIEW_CHANGE) {
            json_put_signed(json, "change", site->deltas[DELTA_BYTES]);
            json_put_signed(json, "blocks_change", site->deltas[DELTA_BLOCKS]);
        } else {
            for (const struct column *column = measure == VIEW_LEAKED ? leak_columns : usual_columns; column->key;
                 column++)
                json_put_count(json, column->key, site->row.figures[column->figure]);
        }
    }
    frame_list_put_stack(frames, json, "stack", stack_id);
    if (measure == VIEW_LEAKED)
        JSON_OBJECT (json, "kinds")
            for (enum verdict verdict = 0; verdict < VERDICTS; verdict++)
                if (site->verdict_bytes[verdict])
                    json_put_count(json, verdict_names[verdict], site->verdict_bytes[verdict]);
}

/* Rows with equal names, such as lines of Python in two files of one name, are called by their titles instead. */
static void put_sites(struct json *json, const struct listing *listing, enum view_measure measure,
                      struct frame_list *frames)
{
    CLEANUP(interner_deinit) struct interner names = {0};
    AUTO_FREE size_t *uses = memory_allocate(listing->sites.count + 1, sizeof *uses);

    VECTOR_EACH (site, &listing->sites) {
        AUTO_FREE char *name = make_name(site);

        uses[interner_add_text(&names, name)]++;
    }
    JSON_OBJECTS (json, "rows", site, &listing->sites) {
        AUTO_FREE char *name = make_name(site);

        put_site(json, site, uses[interner_add_text(&names, name)] == 1 ? name : NULL, measure, frames);
    }
}

/* Lists the heaviest of `rows` by each column. Their ids are their indexes. A copy is ranked, since the session keeps
 * the groups for later requests. */
static void list_rows(struct listing *listing, const struct groups *groups, const struct group *rows, size_t count,
                      const struct column *columns)
{
    AUTO_FREE struct group *copies = memory_allocate(count, sizeof *copies);
    AUTO_FREE bool *is_listed = memory_allocate(count, sizeof *is_listed);

    listing->count = count;
    for (const struct column *column = columns; column->key; column++) {
        struct groups ranked = {.query.weight = column->figure, .rows.items = copies, .rows.count = count};

        for (size_t index = 0; index < count; index++) {
            copies[index] = rows[index];
            copies[index].tier = 0;
        }
        groups_rank(&ranked, ROWS_PER_COLUMN);
        VECTOR_EACH (row, &ranked.rows) {
            if (!is_listed[row->id] && (row->figures[column->figure] || count <= ROWS_PER_COLUMN)) {
                *VECTOR_ADD(&listing->sites) = (struct site){groups, .row = *row};
                is_listed[row->id] = true;
            }
        }
    }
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

/* leaks.h gives a site one row for each verdict, and another for what a pool took there. The page joins them. */
static void list_leaks(struct listing *listing, const struct groups *groups)
{
    AUTO_FREE struct group *joined = memory_allocate(groups->rows.count, sizeof *joined);
    AUTO_FREE uint64_t(*verdict_bytes)[VERDICTS] = memory_allocate(groups->rows.count, sizeof *verdict_bytes);
    CLEANUP(map_deinit) struct map number_by_identity = {0};

    VECTOR_EACH (row, &groups->rows) {
        if (!selection_is_leak(row))
            continue;
        struct counter_set_key key = {.stack_id = row->stack_id, .thread = row->thread};
        uint32_t identity = groups_identify(groups->analysis, groups->query.by, &key);
        uint32_t index = map_number(&number_by_identity, identity) - 1;
        if (index < listing->count) {
            join_row(&joined[index], row);
        } else {
            joined[index] = *row;
            joined[index].id = index;
            listing->count++;
        }
        verdict_bytes[index][leak_verdict(row)] += row->figures[FIGURE_LIVE_BYTES];
    }
    list_rows(listing, groups, joined, listing->count, leak_columns);
    VECTOR_EACH (site, &listing->sites)
        memcpy(site->verdict_bytes, verdict_bytes[site->row.id], sizeof site->verdict_bytes);
}

static void list_differences(struct listing *listing, const struct measurement *measurement)
{
    AUTO_FREE_VECTOR struct diff_rows differences = {0};
    CLEANUP(map_deinit) struct map listed = {0};

    for (enum delta order = DELTA_BLOCKS; order <= DELTA_BYTES; order++) {
        differences.count = 0;
        diff_rows_find(&differences, &measurement->earlier, &measurement->groups, true, order);
        listing->count = 0;
        VECTOR_EACH (difference, &differences) {
            if (!difference->deltas[DELTA_BYTES] && !difference->deltas[DELTA_BLOCKS])
                continue;
            listing->count++;
            if (listing->count > ROWS_PER_COLUMN || map_get(&listed, (uintptr_t)difference->row))
                continue;
            map_put(&listed, (uintptr_t)difference->row, true);
            struct site site = {difference->side, .row = *difference->row};
            memcpy(site.deltas, difference->deltas, sizeof site.deltas);
            *VECTOR_ADD(&listing->sites) = site;
        }
    }
}

bool part_write_sites(struct json *json, struct session *session, const struct query *query, struct error *error)
{
    const struct measurement *measurement = &session->measurement;
    const struct groups *groups = &measurement->groups;
    CLEANUP(frame_list_deinit) struct frame_list frames = {.tree = &session->lines};
    struct listing listing = {0};
    int64_t total = 0;

    if (!measurement_update(&session->measurement, session->report, query, error))
        return false;
    if (query->measure == VIEW_CHANGE)
        list_differences(&listing, measurement);
    else if (query->measure == VIEW_LEAKED)
        list_leaks(&listing, groups);
    else
        list_rows(&listing, groups, groups->rows.items, groups->rows.count, usual_columns);
    VECTOR_EACH (stack, &measurement->stacks)
        total += stack->weight;
    bool has_peak = query->measure == VIEW_PEAK && groups->totals.count;
    json_put_known(json, "exit_ms", measurement->exit_ms);
    put_sites(json, &listing, query->measure, &frames);
    frame_list_put_frames(&frames, json);
    json_put_count(json, "count", listing.count);
    json_put_signed(json, "total", total);
    json_put_known(json, "peak_ms", has_peak ? groups->totals.items->peak_ms : STORE_UNKNOWN);
    VECTOR_FREE(&listing.sites);
    return true;
}
