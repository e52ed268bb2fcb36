#include "viewer/top/view.h"

#include "viewer/top/cells.h"
#include "viewer/top/screen.h"

const struct tab tabs[TABS] = {
    {BY_MODULE, 'm', "Module"},       {BY_SITE, 's', "Site"},     {BY_PYTHON, 'p', "Python"},
    {BY_COMPONENT, 'c', "Component"}, {BY_THREAD, 't', "Thread"}, {BY_PROCESS, 'r', "Process"},
};

size_t tab_find(enum grouping by)
{
    size_t tab = 0;

    while (tab < TABS && tabs[tab].by != by)
        tab++;
    return tab;
}

bool view_has_figure(const struct view *view, enum top_figure figure)
{
    return view->feed->snapshots[SNAPSHOT_ORIGIN] || !figure_is_change(figure);
}

static enum grouping find_grouping(const struct view *view)
{
    if (!view->depth)
        return view->by;
    return view->path[view->depth - 1].by == BY_SITE ? BY_STACK : BY_SITE;
}

static void select_row(struct view *view, size_t index)
{
    size_t count = view->top_rows.rows.count;

    view->selected = count ? MIN(index, count - 1) : 0;
    if (count)
        view->path[view->depth] = view->top_rows.rows.items[view->selected].group_key;
    else
        view->is_pinned = false;
}

static size_t find_pinned(struct view *view)
{
    VECTOR_EACH (row, &view->top_rows.rows)
        if (group_key_matches(&view->path[view->depth], view->top_rows.groups.analysis, row->group_key.process_id,
                              &row->group_key.key))
            return (size_t)(row - view->top_rows.rows.items);
    return view->selected;
}

void view_count(struct view *view)
{
    const struct feed *feed = view->feed;

    if (view->generation != feed->generation) {
        view->generation = feed->generation;
        view->depth = 0;
        view->is_pinned = false;
        view->panel = PANEL_LIST;
    }
    if (!view_has_figure(view, view->order))
        view->order = TOP_LIVE_BYTES;
    top_rows_deinit(&view->top_rows);
    view->top_rows = (struct top_rows){
        .now = feed->snapshots[SNAPSHOT_NOW],
        .earlier = feed->snapshots[SNAPSHOT_EARLIER],
        .origin = feed->snapshots[SNAPSHOT_ORIGIN],
        .heap = view->heap,
        .scopes = view->path,
        .scope_count = view->depth,
        .order = view->order,
        .groups = {.analysis = feed->refresh->report.analysis, .query.by = find_grouping(view)},
    };
    top_rows_count(&view->top_rows);
    select_row(view, view->is_pinned ? find_pinned(view) : 0);
}

static void start_over(struct view *view, size_t depth)
{
    view->depth = depth;
    view->is_pinned = false;
    view->panel = PANEL_LIST;
    view_count(view);
}

static void toggle_panel(struct view *view, enum panel panel)
{
    view->panel = view->panel == panel ? PANEL_LIST : panel;
    view->first_line = 0;
}

static void open_stack(struct view *view)
{
    if (view->panel != PANEL_STACK) {
        if (!view_selection(view))
            return;
        view->is_pinned = true;
        view->stack_id = view_selection(view)->group->stack_id;
    }
    toggle_panel(view, PANEL_STACK);
}

static void go_in(struct view *view)
{
    if (view->panel != PANEL_LIST || !view_selection(view))
        return;
    if (find_grouping(view) == BY_STACK)
        open_stack(view);
    else
        start_over(view, view->depth + 1);
}

static void go_back(struct view *view)
{
    if (view->panel != PANEL_LIST) {
        view->panel = PANEL_LIST;
        return;
    }
    view->is_pinned = view->depth > 0;
    if (view->depth)
        view->depth--;
    view_count(view);
}

static void choose_tab(struct view *view, size_t tab)
{
    view->by = tabs[tab % TABS].by;
    start_over(view, 0);
}

static void step_order(struct view *view, unsigned step)
{
    do
        view->order = (view->order + step) % TOP_FIGURES;
    while (!view_has_figure(view, view->order));
    start_over(view, view->depth);
}

static void step_heap(struct view *view)
{
    const struct refresh *refresh = view->feed->refresh;
    const struct chart *current = refresh_find_heap(refresh, view->heap);
    size_t next = current ? (size_t)(current - refresh->heaps.items + 1) % refresh->heaps.count : 0;

    free(view->heap);
    view->heap = text_copy(refresh->heaps.items[next].name);
    start_over(view, 0);
}

static void move_by(struct view *view, int64_t step)
{
    size_t target = (size_t)MAX((int64_t)(view->panel == PANEL_LIST ? view->selected : view->first_line) + step, 0);

    if (view->panel != PANEL_LIST) {
        view->first_line = target;
        return;
    }
    view->is_pinned = true;
    select_row(view, target);
}

static void press_movement(struct view *view, int key)
{
    const int64_t page = (int64_t)MAX(view->page_length, 1);
    const int64_t steps[][2] = {
        {PRESS_UP, -1},           {'k', -1},
        {PRESS_DOWN, 1},          {'j', 1},
        {PRESS_PAGE_UP, -page},   {'g', -INT32_MAX},
        {PRESS_PAGE_DOWN, page},  {'G', INT32_MAX},
        {PRESS_HOME, -INT32_MAX}, {PRESS_END, INT32_MAX},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(steps); index++)
        if (steps[index][0] == key)
            move_by(view, steps[index][1]);
}

bool view_press(struct view *view, int key)
{
    press_movement(view, key);
    for (size_t tab = 0; tab < TABS; tab++)
        if (key == tabs[tab].key)
            choose_tab(view, tab);
    switch (key) {
    case PRESS_ENTER:
    case PRESS_RIGHT:
        go_in(view);
        break;
    case PRESS_ESCAPE:
    case PRESS_BACKSPACE:
    case PRESS_LEFT:
        go_back(view);
        break;
    case '\t':
    case PRESS_BACK_TAB:
        choose_tab(view, tab_find(view->by) + (key == '\t' ? 1 : TABS - 1));
        break;
    case '>':
    case '.':
        step_order(view, 1);
        break;
    case '<':
    case ',':
        step_order(view, TOP_FIGURES - 1);
        break;
    case 'h':
        step_heap(view);
        break;
    case 'z':
        feed_reset_origin(view->feed);
        view_count(view);
        break;
    case ' ':
        view->feed->is_paused = !view->feed->is_paused;
        break;
    case 'f':
        open_stack(view);
        break;
    case 'a':
        if (view->panel == PANEL_STACK)
            view->shows_all_frames = !view->shows_all_frames;
        break;
    case 'l':
        toggle_panel(view, PANEL_FINDINGS);
        break;
    case 'w':
    case '?':
        toggle_panel(view, key == 'w' ? PANEL_WARNINGS : PANEL_HELP);
        break;
    default:
        break;
    }
    return key != 'q' && key != PRESS_HANG_UP;
}

void view_deinit(struct view *view)
{
    top_rows_deinit(&view->top_rows);
    free(view->heap);
}
