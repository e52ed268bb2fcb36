/* The table of groups. */
#include <sys/param.h>

#include "base/text.h"
#include "base/units.h"
#include "client/identity.h"
#include "client/places.h"
#include "client/stack_text.h"
#include "viewer/top/draw.h"

enum {
    CELL_WIDTH = 11,
    BAR_WIDTH = 8,
    EIGHTHS = 8,
    SHARE_WIDTH = 5,
    LEAST_NAME_WIDTH = 30,
    MODULE_WIDTH = 20,
    ROOM_FOR_MODULE = 56,
    PID_WIDTH = 7,
    NAMED_CALLERS = 8,
    LINES_FOR_PREVIEW = 16,
    PREVIEW_PERCENT = 40,
    LONGEST_PREVIEW = 16,
    SMALL_RATE = 10,
};

static const char *const titles[VITALS] = {
    [VITAL_LIVE_BYTES] = "LIVE", [VITAL_LIVE_BLOCKS] = "BLOCKS", [VITAL_GAINED] = "GAINED",
    [VITAL_GROWTH] = "GROWTH/s", [VITAL_CALL_RATE] = "CALLS/s",  [VITAL_BYTE_RATE] = "BYTES/s",
};

struct layout {
    bool shows[VITALS];
    bool has_bar;
    bool has_pid;
    bool has_module;
};

static bool is_change(enum vital vital)
{
    return vital == VITAL_GAINED || vital == VITAL_GROWTH;
}

char *vital_format(enum vital vital, double value)
{
    uint64_t rounded = (uint64_t)MIN((value < 0 ? -value : value) + 0.5, (double)INT64_MAX);

    if (vital == VITAL_CALL_RATE && value > 0 && value < SMALL_RATE)
        return text_format("%.1f", MAX(value, 0.1));
    if (!rounded)
        return text_copy("");
    if (vital == VITAL_LIVE_BLOCKS || vital == VITAL_CALL_RATE)
        return text_copy(count_format(rounded).text);
    return text_format("%s%s", !is_change(vital) ? "" : value > 0 ? "+" : "-", size_format(rounded).text);
}

/* The stacks of one site differ in their callers. */
static char *describe_stack(struct analysis *analysis, uint32_t stack_id)
{
    struct stack_walk walk = stack_walk_start(analysis, stack_id);
    struct frame frame = analysis_python_frame(analysis, stack_id);
    char *text = frame.python ? place_line(&frame) : NULL;
    const char *separator = ": ";

    stack_walk_next(&walk, &frame);
    for (size_t count = 0; count < NAMED_CALLERS && stack_walk_next(&walk, &frame);) {
        AUTO_FREE char *name = frame.function ? place_line(&frame) : NULL;

        if (name) {
            text_append(&text, separator, "%s", name);
            separator = " < ";
            count++;
        }
    }
    return text ? text : text_copy("[no named caller]");
}

char *membership_describe(struct analysis *analysis, const struct membership *group)
{
    struct frame frame = group->by == BY_PYTHON ? analysis_python_frame(analysis, group->key.stack_id)
                                                : analysis_owner_frame(analysis, group->key.stack_id);
    struct group row = {.process = &analysis->recording->processes.items[group->process_id - 1],
                        .thread = group->key.thread,
                        .stack_id = group->key.stack_id};

    if (group->by == BY_STACK)
        return describe_stack(analysis, row.stack_id);
    if (group->by == BY_MODULE)
        return text_copy(frame.module ? frame.module : "[no module]");
    if (group->by == BY_PYTHON && frame.file)
        return place_line(&frame);
    return identity_describe(&(struct groups){.analysis = analysis, .question.by = group->by}, &row);
}

/* The column that orders the rows is always there. */
static struct layout plan(const struct view *view)
{
    static const enum vital by_need[VITALS] = {VITAL_LIVE_BYTES, VITAL_GROWTH,    VITAL_CALL_RATE,
                                               VITAL_GAINED,     VITAL_BYTE_RATE, VITAL_LIVE_BLOCKS};
    enum grouping by = view->vitals.groups.question.by;
    bool is_long = grouping_has_function(by);
    struct layout layout = {.has_pid = view->feed->reading->process_count > 1 && (by == BY_SITE || by == BY_THREAD)};
    int room = screen_columns() - CELL_WIDTH - SHARE_WIDTH - 2 - (layout.has_pid ? PID_WIDTH + 2 : 0);
    int least = is_long ? MAX(screen_columns() / 2 - PID_WIDTH, LEAST_NAME_WIDTH) : LEAST_NAME_WIDTH - SHARE_WIDTH;

    layout.shows[view->order] = true;
    for (size_t index = 0; index < VITALS; index++) {
        if (!layout.shows[by_need[index]] && view_has_vital(view, by_need[index]) && room - CELL_WIDTH >= least) {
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
    enum grouping by = view->vitals.groups.question.by;

    for (enum vital vital = 0; vital < VITALS; vital++) {
        bool is_order = vital == view->order;

        if (!layout->shows[vital])
            continue;
        pen_fill(&pen, INK_TITLE, " ", pen.column + CELL_WIDTH - (int)strlen(titles[vital]) - is_order);
        pen_write(&pen, is_order ? INK_CHOSEN_TITLE : INK_TITLE, "%s%s", is_order ? screen_symbol("▼", "*") : "",
                  titles[vital]);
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
    static const char *const eighths[EIGHTHS] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    int filled = part > 0 ? (int)(part / whole * BAR_WIDTH * EIGHTHS + 0.5) : 0;
    double scale = part > 0 ? UINT32_MAX / whole : 0;

    pen_write(pen, INK_FAINT, "%*s", SHARE_WIDTH,
              part > 0 ? share_format((uint64_t)MAX(part * scale, 1), (uint64_t)(whole * scale)).text : "");
    if (!layout->has_bar)
        return;
    int end = pen->column + 1 + BAR_WIDTH;
    pen_write(pen, INK_PLAIN, " ");
    pen_fill(pen, INK_ACCENT, screen_symbol("█", "#"), pen->column + filled / EIGHTHS);
    pen_write(pen, INK_ACCENT, "%s", screen_symbol(eighths[filled % EIGHTHS], ""));
    pen_fill(pen, INK_PLAIN, " ", end);
}

static void draw_name(struct pen *pen, struct analysis *analysis, const struct layout *layout,
                      const struct vital_row *row)
{
    AUTO_FREE char *name = membership_describe(analysis, &row->membership);
    const char *module = analysis_owner_frame(analysis, row->group->stack_id).module;

    if (layout->has_pid)
        pen_write(pen, INK_FAINT, "  %*d", PID_WIDTH, row->group->pid);
    pen_write(pen, INK_PLAIN, "  ");
    if (layout->has_module) {
        int end = pen->column + MODULE_WIDTH + 2;

        pen_fit(pen, INK_FAINT, MODULE_WIDTH, module ? module : "");
        pen_fill(pen, INK_PLAIN, " ", end);
    }
    if (row->membership.by == BY_STACK)
        pen_write(pen, INK_PLAIN, "%s", name);
    else
        pen_fit(pen, INK_PLAIN, pen_room(pen), name);
    pen_fill(pen, INK_PLAIN, " ", screen_columns());
}

static void draw_figures(struct pen *pen, const struct view *view, const struct layout *layout,
                         const struct vital_row *row, double whole)
{
    for (enum vital vital = 0; vital < VITALS; vital++) {
        double value = row->values[vital];
        AUTO_FREE char *text = vital_format(vital, value);

        if (!layout->shows[vital])
            continue;
        pen_write(pen,
                  !*text              ? INK_FAINT
                  : !is_change(vital) ? INK_PLAIN
                  : value > 0         ? INK_RISING
                                      : INK_GOOD,
                  " %*s", CELL_WIDTH - 1, *text ? text : "-");
        if (vital == view->order)
            draw_share(pen, layout, value, whole);
    }
}

static void draw_rows(struct view *view, const struct layout *layout, struct area area)
{
    const struct vitals *vitals = &view->vitals;
    size_t length = view->page_length = (size_t)MAX(area.end - area.first, 1);
    double whole = 0; /* a share of a change is of all that rose */

    VECTOR_EACH (row, &vitals->rows)
        whole += MAX(row->values[view->order], 0);
    view->first_row = MIN(MIN(view->first_row, view->selected), MAX(vitals->rows.count, length) - length);
    view->first_row = MAX(view->first_row + length, view->selected + 1) - length;
    for (size_t index = view->first_row; index < MIN(vitals->rows.count, view->first_row + length); index++) {
        struct pen pen = {.line = area.first++, .is_selected = index == view->selected};

        draw_figures(&pen, view, layout, &vitals->rows.items[index], whole);
        draw_name(&pen, vitals->groups.analysis, layout, &vitals->rows.items[index]);
    }
}

void list_draw(struct view *view, struct area area)
{
    struct layout layout = plan(view);
    const struct vital_row *selection = view_selection(view);
    int height = area.end - area.first;

    draw_titles(view, &layout, area.first++);
    if (!selection) {
        pen_write(&(struct pen){.line = area.first + 1, .column = 1}, INK_FAINT,
                  "Nothing here is live in %s, and nothing was allocated lately.", view->heap);
        return;
    }
    /* A short list leaves its room to the preview. */
    int preview = height < LINES_FOR_PREVIEW ? 1 : MIN(height * PREVIEW_PERCENT / 100, LONGEST_PREVIEW);
    int split = area.first + (int)MIN((size_t)MAX(height - 1 - preview, 1), view->vitals.rows.count + 1);
    AUTO_FREE char *title =
        text_format("%s of row %s of %s", selection->membership.by == BY_STACK ? "Stack" : "Heaviest stack",
                    count_format(view->selected + 1).text, count_format(view->vitals.rows.count).text);
    draw_rows(view, &layout, (struct area){area.first, split});
    preview_draw(view->vitals.groups.analysis, selection->group->stack_id, title, (struct area){split, area.end});
}
