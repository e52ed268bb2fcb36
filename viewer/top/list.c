/* The table of groups. */
#include <sys/param.h>

#include "base/units.h"
#include "client/output/identity.h"
#include "viewer/top/draw.h"
#include "viewer/top/labels.h"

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

/* The column that orders the rows is always there. */
static struct layout plan(const struct view *view)
{
    static const enum top_figure by_need[TOP_FIGURES] = {TOP_LIVE_BYTES, TOP_GROWTH,    TOP_CALL_RATE,
                                                         TOP_GAINED,     TOP_BYTE_RATE, TOP_LIVE_BLOCKS};
    enum grouping by = view->top_rows.groups.query.by;
    bool is_long = grouping_has_function(by);
    struct layout layout = {.has_pid = view->feed->reading->process_count > 1 && (by == BY_SITE || by == BY_THREAD)};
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
    struct pen pen = {.line = line};
    enum grouping by = view->top_rows.groups.query.by;

    for (enum top_figure figure = 0; figure < TOP_FIGURES; figure++) {
        bool is_order = figure == view->order;

        if (!layout->shows[figure])
            continue;
        pen_fill(&pen, INK_TITLE, " ", pen.column + CELL_WIDTH - (int)strlen(titles[figure]) - is_order);
        pen_write(&pen, is_order ? INK_CHOSEN_TITLE : INK_TITLE, "%s%s", is_order ? screen_symbol("▼", "*") : "",
                  titles[figure]);
        if (is_order)
            pen_write(&pen, INK_TITLE, "%*s%*s", SHARE_WIDTH, "%", layout->has_bar ? BAR_WIDTH + 1 : 0, "");
    }
    if (layout->has_pid)
        pen_write(&pen, INK_TITLE, "  %*s", PID_WIDTH, "PID");
    if (layout->has_module)
        pen_write(&pen, INK_TITLE, "  %-*s", MODULE_WIDTH, "MODULE");
    pen_write(&pen, INK_TITLE, "  %s", identity_title(by));
    pen_fill(&pen, INK_TITLE, " ", screen_columns());
}

static void draw_share(struct pen *pen, const struct layout *layout, double part, double whole)
{
    int filled = part > 0 ? (int)(part / whole * BAR_WIDTH + 0.5) : 0;
    double scale = part > 0 ? UINT32_MAX / whole : 0;

    pen_write(pen, INK_FAINT, "%*s", SHARE_WIDTH,
              part > 0 ? share_format((uint64_t)MAX(part * scale, 1), (uint64_t)(whole * scale)).text : "");
    if (!layout->has_bar)
        return;
    int end = pen->column + 1 + BAR_WIDTH;
    pen_write(pen, INK_PLAIN, " ");
    pen_fill(pen, INK_ACCENT, screen_symbol("■", "#"), pen->column + filled);
    pen_fill(pen, INK_PLAIN, " ", end);
}

/* A stack is told from the first in the list, and the first from the second. */
static char *label_row(const struct view *view, const struct top_row *row)
{
    const struct top_rows *top_rows = &view->top_rows;
    size_t other = row == top_rows->rows.items;

    if (row->group_key.by != BY_STACK)
        return label_group(top_rows->groups.analysis, &row->group_key);
    return label_stack(top_rows->groups.analysis, row->group->stack_id,
                       other < top_rows->rows.count ? top_rows->rows.items[other].group->stack_id : 0,
                       view->by != BY_PYTHON);
}

static void draw_name(struct pen *pen, const struct view *view, const struct layout *layout, const struct top_row *row)
{
    AUTO_FREE char *name = label_row(view, row);

    if (layout->has_pid)
        pen_write(pen, INK_FAINT, "  %*d", PID_WIDTH, row->group->pid);
    pen_write(pen, INK_PLAIN, "  ");
    if (layout->has_module) {
        struct frame owner = analysis_owner_frame(view->top_rows.groups.analysis, row->group->stack_id);
        AUTO_FREE char *module = label_module(owner.module, MODULE_WIDTH);
        int end = pen->column + MODULE_WIDTH + 2;

        pen_fit(pen, INK_FAINT, MODULE_WIDTH, module);
        pen_fill(pen, INK_PLAIN, " ", end);
    }
    if (row->group_key.by == BY_STACK)
        pen_write(pen, INK_PLAIN, "%s", name);
    else
        pen_fit(pen, INK_PLAIN, pen_room(pen), name);
    pen_fill(pen, INK_PLAIN, " ", screen_columns());
}

static void draw_figures(struct pen *pen, const struct view *view, const struct layout *layout,
                         const struct top_row *row, double whole)
{
    for (enum top_figure figure = 0; figure < TOP_FIGURES; figure++) {
        double value = row->values[figure];
        AUTO_FREE char *text = label_figure(figure, value);

        if (!layout->shows[figure])
            continue;
        pen_write(pen,
                  !*text                      ? INK_FAINT
                  : !figure_is_change(figure) ? INK_PLAIN
                  : value > 0                 ? INK_RISING
                                              : INK_GOOD,
                  " %*s", CELL_WIDTH - 1, *text ? text : "-");
        if (figure == view->order)
            draw_share(pen, layout, value, whole);
    }
}

static void draw_rows(struct view *view, const struct layout *layout, struct area area)
{
    const struct top_rows *top_rows = &view->top_rows;
    size_t length = view->page_length = (size_t)MAX(area.end - area.first, 1);
    double whole = 0; /* a share of a change is of all that rose */

    VECTOR_EACH (row, &top_rows->rows)
        whole += MAX(row->values[view->order], 0);
    view->first_row = MIN(MIN(view->first_row, view->selected), MAX(top_rows->rows.count, length) - length);
    view->first_row = MAX(view->first_row + length, view->selected + 1) - length;
    for (size_t index = view->first_row; index < MIN(top_rows->rows.count, view->first_row + length); index++) {
        struct pen pen = {.line = area.first++, .is_selected = index == view->selected};

        draw_figures(&pen, view, layout, &top_rows->rows.items[index], whole);
        draw_name(&pen, view, layout, &top_rows->rows.items[index]);
    }
}

void list_draw(struct view *view, struct area area)
{
    struct layout layout = plan(view);
    const struct top_row *selection = view_selection(view);
    int height = area.end - area.first;

    draw_titles(view, &layout, area.first++);
    if (!selection) {
        pen_write(&(struct pen){.line = area.first + 1, .column = 1}, INK_FAINT,
                  "Nothing here is live in %s, and nothing was allocated lately.", view->heap);
        return;
    }
    /* A short list leaves its room to the preview. */
    int preview = height < LINES_FOR_PREVIEW ? 1 : MIN(height * PREVIEW_PERCENT / 100, LONGEST_PREVIEW);
    int split = area.first + (int)MIN((size_t)MAX(height - 1 - preview, 1), view->top_rows.rows.count + 1);
    AUTO_FREE char *title =
        text_format("%s of row %s of %s", selection->group_key.by == BY_STACK ? "Stack" : "Heaviest stack",
                    count_format(view->selected + 1).text, count_format(view->top_rows.rows.count).text);
    draw_rows(view, &layout, (struct area){area.first, split});
    preview_draw(view->top_rows.groups.analysis, selection->group->stack_id, title, (struct area){split, area.end});
}
