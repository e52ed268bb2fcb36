/* top's main panel: the table of groups, with a preview of the selected row's stack below it. */
#include "base/units.h"
#include "client/output/group_columns.h"
#include "viewer/top/cells.h"
#include "viewer/top/draw.h"

enum {
    CELL_WIDTH = 11,
    BAR_WIDTH = 8,
    SHARE_WIDTH = 5,
    LEAST_NAME_WIDTH = 30,
    MODULE_WIDTH = 15,
    ROOM_FOR_MODULE = 60,
    PID_WIDTH = 7,
    LINES_FOR_PREVIEW = 16,
    PREVIEW_PERCENT = 40,
    LONGEST_PREVIEW = 16,
};

static const char *const titles[TOP_FIGURES] = {
    [TOP_LIVE_BYTES] = "LIVE", [TOP_LIVE_BLOCKS] = "BLOCKS", [TOP_GAINED] = "GAINED",
    [TOP_GROWTH] = "GROWTH/s", [TOP_CALL_RATE] = "CALLS/s",  [TOP_BYTE_RATE] = "BYTES/s",
};

struct layout {
    bool shows[TOP_FIGURES];
    bool has_bar;
    bool has_pid;
    bool has_module;
};

/* Chooses the columns that fit, the most useful first. The column that sorts the rows is always shown. */
static struct layout plan(const struct view *view)
{
    static const enum top_figure by_need[TOP_FIGURES] = {TOP_LIVE_BYTES, TOP_GROWTH,    TOP_CALL_RATE,
                                                         TOP_GAINED,     TOP_BYTE_RATE, TOP_LIVE_BLOCKS};
    enum grouping by = view->top_rows.groups.query.by;
    bool is_long = grouping_has_function(by);
    struct layout layout = {.has_pid = view->feed->refresh->process_count > 1 && (by == BY_SITE || by == BY_THREAD)};
    int room = screen_columns() - CELL_WIDTH - SHARE_WIDTH - 2 - (layout.has_pid ? PID_WIDTH + 2 : 0);
    int least = is_long ? MAX(screen_columns() / 2 - PID_WIDTH, LEAST_NAME_WIDTH) : LEAST_NAME_WIDTH - SHARE_WIDTH;

    layout.shows[view->order] = true;
    for (size_t index = 0; index < TOP_FIGURES; index++) {
        if (!layout.shows[by_need[index]] && view_has_figure(view, by_need[index]) && room - CELL_WIDTH >= least) {
            layout.shows[by_need[index]] = true;
            room -= CELL_WIDTH;
        }
    }
    layout.has_bar = room - BAR_WIDTH - 1 >= (is_long ? least + MODULE_WIDTH : LEAST_NAME_WIDTH);
    room -= layout.has_bar ? BAR_WIDTH + 1 : 0;
    layout.has_module = by == BY_SITE && room >= ROOM_FOR_MODULE && !(view->depth && view->path[0].by == BY_MODULE);
    return layout;
}

static void draw_titles(const struct view *view, const struct layout *layout, int line)
{
    struct screen_cursor cursor = {.line = line};
    enum grouping by = view->top_rows.groups.query.by;

    for (enum top_figure figure = 0; figure < TOP_FIGURES; figure++) {
        bool is_order = figure == view->order;

        if (!layout->shows[figure])
            continue;
        screen_fill(&cursor, ATTR_TITLE, " ",
                    cursor.column + CELL_WIDTH - (int)strlen(titles[figure]) - (is_order ? 1 : 0));
        screen_print(&cursor, is_order ? ATTR_CHOSEN_TITLE : ATTR_TITLE, "%s%s",
                     is_order ? screen_symbol("▼", "*") : "", titles[figure]);
        if (is_order)
            screen_print(&cursor, ATTR_TITLE, "%*s%*s", SHARE_WIDTH, "%", layout->has_bar ? BAR_WIDTH + 1 : 0, "");
    }
    if (layout->has_pid)
        screen_print(&cursor, ATTR_TITLE, "  %*s", PID_WIDTH, "PID");
    if (layout->has_module)
        screen_print(&cursor, ATTR_TITLE, "  %-*s", MODULE_WIDTH, "MODULE");
    screen_print(&cursor, ATTR_TITLE, "  %s", grouping_title(by));
    screen_fill(&cursor, ATTR_TITLE, " ", screen_columns());
}

static void draw_share(struct screen_cursor *cursor, const struct layout *layout, double part, double whole)
{
    int filled = part > 0 ? (int)(part / whole * BAR_WIDTH + 0.5) : 0;
    double scale = part > 0 ? UINT32_MAX / whole : 0;

    screen_print(cursor, ATTR_FAINT, "%*s", SHARE_WIDTH,
                 part > 0 ? share_format((uint64_t)MAX(part * scale, 1), (uint64_t)(whole * scale)).text : "");
    if (!layout->has_bar)
        return;
    int end = cursor->column + 1 + BAR_WIDTH;
    screen_print(cursor, ATTR_PLAIN, " ");
    screen_fill(cursor, ATTR_ACCENT, screen_symbol("■", "#"), cursor->column + filled);
    screen_fill(cursor, ATTR_PLAIN, " ", end);
}

/* A stack is labelled by how it differs from the first stack, and the first by how it differs from the second. */
static char *cell_for_row(const struct view *view, const struct top_row *row)
{
    const struct top_rows *top_rows = &view->top_rows;
    size_t other = row == top_rows->rows.items ? 1 : 0;

    if (row->group_key.by != BY_STACK)
        return cell_for_group(top_rows->groups.analysis, &row->group_key);
    return cell_for_stack(top_rows->groups.analysis, row->group->stack_id,
                          other < top_rows->rows.count ? top_rows->rows.items[other].group->stack_id : 0,
                          view->by != BY_PYTHON);
}

static void draw_name(struct screen_cursor *cursor, const struct view *view, const struct layout *layout,
                      const struct top_row *row)
{
    AUTO_FREE char *name = cell_for_row(view, row);

    if (layout->has_pid)
        screen_print(cursor, ATTR_FAINT, "  %*d", PID_WIDTH, row->group->pid);
    screen_print(cursor, ATTR_PLAIN, "  ");
    if (layout->has_module) {
        struct frame owner = analysis_owner_frame(view->top_rows.groups.analysis, row->group->stack_id);
        AUTO_FREE char *module = cell_for_module(owner.module, MODULE_WIDTH);
        int end = cursor->column + MODULE_WIDTH + 2;

        screen_print_elided(cursor, ATTR_FAINT, MODULE_WIDTH, module);
        screen_fill(cursor, ATTR_PLAIN, " ", end);
    }
    if (row->group_key.by == BY_STACK)
        screen_print(cursor, ATTR_PLAIN, "%s", name);
    else
        screen_print_elided(cursor, ATTR_PLAIN, screen_room(cursor), name);
    screen_fill(cursor, ATTR_PLAIN, " ", screen_columns());
}

static enum attribute choose_attribute(enum top_figure figure, double value)
{
    if (!figure_is_change(figure))
        return ATTR_PLAIN;
    return value > 0 ? ATTR_RISING : ATTR_GOOD;
}

static void draw_figures(struct screen_cursor *cursor, const struct view *view, const struct layout *layout,
                         const struct top_row *row, double whole)
{
    for (enum top_figure figure = 0; figure < TOP_FIGURES; figure++) {
        double value = row->values[figure];
        AUTO_FREE char *text = cell_for_figure(figure, value);

        if (!layout->shows[figure])
            continue;
        screen_print(cursor, *text ? choose_attribute(figure, value) : ATTR_FAINT, " %*s", CELL_WIDTH - 1,
                     *text ? text : "-");
        if (figure == view->order)
            draw_share(cursor, layout, value, whole);
    }
}

static void draw_rows(struct view *view, const struct layout *layout, struct area area)
{
    const struct top_rows *top_rows = &view->top_rows;
    size_t length = (size_t)MAX(area.end - area.first, 1);
    double whole = 0; /* for a change, shares are of the sum of the rises */

    view->page_length = length;
    VECTOR_EACH (row, &top_rows->rows)
        whole += MAX(row->values[view->order], 0);
    view->first_row = MIN(MIN(view->first_row, view->selected), MAX(top_rows->rows.count, length) - length);
    view->first_row = MAX(view->first_row + length, view->selected + 1) - length;
    for (size_t index = view->first_row; index < MIN(top_rows->rows.count, view->first_row + length); index++) {
        struct screen_cursor cursor = {.line = area.first++, .is_selected = index == view->selected};

        draw_figures(&cursor, view, layout, &top_rows->rows.items[index], whole);
        draw_name(&cursor, view, layout, &top_rows->rows.items[index]);
    }
}

void list_draw(struct view *view, struct area area)
{
    struct layout layout = plan(view);
    const struct top_row *selection = view_selection(view);
    int height = area.end - area.first;

    draw_titles(view, &layout, area.first++);
    if (!selection) {
        screen_print(&(struct screen_cursor){.line = area.first + 1, .column = 1}, ATTR_FAINT,
                     "Nothing here is live in %s, and nothing was allocated lately.", view->heap);
        return;
    }
    /* A short list leaves its room to the preview. */
    int preview = height < LINES_FOR_PREVIEW ? 1 : MIN(height * PREVIEW_PERCENT / PERCENT, LONGEST_PREVIEW);
    int split = area.first + (int)MIN((size_t)MAX(height - 1 - preview, 1), view->top_rows.rows.count + 1);
    AUTO_FREE char *title =
        text_format("%s of row %s of %s", selection->group_key.by == BY_STACK ? "Stack" : "Heaviest stack",
                    count_format(view->selected + 1).text, count_format(view->top_rows.rows.count).text);
    draw_rows(view, &layout, (struct area){area.first, split});
    preview_draw(view->top_rows.groups.analysis, selection->group->stack_id, title, (struct area){split, area.end});
}
