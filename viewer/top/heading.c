/* What is above and below every panel: the state of the recording, its totals, the tabs, and the keys. */
#include "base/units.h"
#include "viewer/top/cells.h"
#include "viewer/top/draw.h"

enum { NAME_WIDTH = 8, LONGEST_NAME = 16, VALUE_WIDTH = 10, FIGURES_WIDTH = 48, LEAST_CHART = 10, GAP = 2 };
enum { LINES_FOR_WHOLE_FINDING = 18, NOTABLE_LAG_MS = 5000 };

static const char *describe_state(const struct feed *feed)
{
    const struct recording *recording = feed->refresh->report.recording;

    if (!recording->being_written)
        return recording->finished ? "finished" : "abandoned";
    if (feed->is_paused)
        return "paused";
    return feed->failure ? "stalled" : "recording";
}

static void draw_state(const struct view *view, int line)
{
    const struct feed *feed = view->feed;
    const struct recording *recording = feed->refresh->report.recording;
    bool is_live = recording->being_written && !feed->is_paused && !feed->failure;
    AUTO_FREE char *status = text_format("%s %s at %s ", is_live ? screen_symbol("●", "*") : screen_symbol("■", "="),
                                         describe_state(feed), duration_format(recording->duration_ms).text);
    int status_column = screen_columns() - (int)text_width(status);
    struct screen_cursor cursor = {.line = line};

    screen_print(&cursor, ATTR_STRONG, " memtrack top  ");
    screen_print_elided(&cursor, ATTR_PLAIN, status_column - cursor.column - GAP, recording->path);
    cursor.column = MAX(status_column, cursor.column);
    screen_print(&cursor, is_live ? ATTR_GOOD : ATTR_WARNING, "%s", status);
}

static void draw_subject(const struct view *view, int line)
{
    const struct refresh *refresh = view->feed->refresh;
    const struct filter *filter = &refresh->report.analysis->filter;
    struct screen_cursor cursor = {.line = line, .column = 1};

    if (filter->module)
        screen_print(&cursor, ATTR_ACCENT, "--module %s  ", filter->module);
    if (filter->under)
        screen_print(&cursor, ATTR_ACCENT, "--under %s  ", filter->under);
    if (!refresh->first_process) {
        screen_print(&cursor, ATTR_FAINT, "No process has connected yet.");
        return;
    }
    screen_print(&cursor, ATTR_FAINT, "%s", refresh->first_process->title);
    if (refresh->process_count > 1)
        screen_print(&cursor, ATTR_FAINT, " and %zu more", refresh->process_count - 1);
    screen_print(&cursor, ATTR_FAINT, ": ");
    screen_print_elided(&cursor, ATTR_FAINT, screen_room(&cursor) - 1, refresh->first_process->row.command);
}

static void draw_chart(struct screen_cursor *cursor, const struct chart *chart, int width)
{
    uint64_t highest = 0;

    for (size_t point = 0; point < CHART_POINTS; point++)
        highest = MAX(highest, chart->points[point]);
    for (int cell = 0; cell < width; cell++) {
        uint64_t most = 0;

        for (int point = cell * CHART_POINTS / width; point < (cell + 1) * CHART_POINTS / width; point++)
            most = MAX(most, chart->points[point]);
        screen_print(cursor, ATTR_ACCENT, "%s", sparkline_bar(most, highest, SPARKLINE_SHORT, screen_has_unicode()));
    }
}

/* Draws a name, an amount and its chart. Returns the cursor, which is where the figures go. */
static struct screen_cursor draw_level(const struct view *view, int line, const char *name, uint64_t bytes,
                                       const struct chart *chart)
{
    int name_width = (int)MIN(MAX(strlen(view->heap), NAME_WIDTH), LONGEST_NAME);
    struct screen_cursor cursor = {.line = line, .column = 1};

    screen_print_elided(&cursor, ATTR_STRONG, name_width, name);
    cursor.column = 1 + name_width;
    screen_print(&cursor, ATTR_STRONG, "%*s  ", VALUE_WIDTH, size_format(bytes).text);
    int width = MIN(screen_room(&cursor) - FIGURES_WIDTH, CHART_POINTS / 2);
    if (width >= LEAST_CHART) {
        draw_chart(&cursor, chart ? chart : &(struct chart){0}, width);
        cursor.column += GAP;
    }
    return cursor;
}

static void draw_heap(const struct view *view, int line)
{
    const double *totals = view->top_rows.heap_totals;
    struct screen_cursor cursor = draw_level(view, line, view->heap, (uint64_t)totals[TOP_LIVE_BYTES],
                                             refresh_find_heap(view->feed->refresh, view->heap));
    AUTO_FREE char *growth = cell_for_figure(TOP_GROWTH, totals[TOP_GROWTH]);
    AUTO_FREE char *calls = cell_for_figure(TOP_CALL_RATE, totals[TOP_CALL_RATE]);
    AUTO_FREE char *bytes = cell_for_figure(TOP_BYTE_RATE, totals[TOP_BYTE_RATE]);

    if (view_has_figure(view, TOP_GROWTH) && *growth)
        screen_print(&cursor, totals[TOP_GROWTH] > 0 ? ATTR_RISING : ATTR_GOOD, "%s/s  ", growth);
    if (*calls)
        screen_print(&cursor, ATTR_PLAIN, "%s calls/s for %s/s", calls, *bytes ? bytes : "0 B");
    else
        screen_print(&cursor, ATTR_FAINT, "no calls");
}

static void draw_resident(const struct view *view, int line)
{
    const struct chart *resident = &view->feed->refresh->resident;
    const struct top_rows *top_rows = &view->top_rows;
    struct screen_cursor cursor = draw_level(view, line, resident->name, resident->latest, resident);

    if (top_rows->earlier)
        screen_print(&cursor, ATTR_FAINT, "rates over %s",
                     duration_format(top_rows->now->ms - top_rows->earlier->ms).text);
    else
        screen_print(&cursor, ATTR_FAINT, "rates since the start");
    if (top_rows->origin)
        screen_print(&cursor, ATTR_FAINT, ", gains over %s",
                     duration_format(top_rows->now->ms - top_rows->origin->ms).text);
}

/* Draws the first finding, and returns how many lines it reserves: two, or one on a short screen. It reserves them even
 * with no finding, so that the rows below do not jump. */
static int draw_top_finding(const struct view *view, int line)
{
    const struct findings_update *update = view->findings_feed->latest;
    int lines = screen_lines() < LINES_FOR_WHOLE_FINDING ? 1 : 2;
    struct screen_cursor cursor = {.line = line, .column = 1};

    if (update && !update->has_failed &&
        view->feed->refresh->report.recording->duration_ms - update->duration_ms > NOTABLE_LAG_MS)
        screen_print(&cursor, ATTR_FAINT, "At %s: ", duration_format(update->duration_ms).text);
    if (!update || !update->findings.count) {
        screen_print_elided(&cursor, update && update->has_failed ? ATTR_WARNING : ATTR_PLAIN, screen_room(&cursor) - 1,
                            update ? update->verdict : LOOKING_FOR_FINDINGS);
        return lines;
    }
    const struct finding_text *first = update->findings.items;
    size_t others = update->findings.count - 1;
    AUTO_FREE char *hint = others ? text_format("  l: this and %zu more", others) : text_copy("  l: what to change");
    screen_print_elided(&cursor, ATTR_RISING, screen_room(&cursor) - 1, first->headline);
    if (screen_room(&cursor) > (int)strlen(hint))
        screen_print(&cursor, ATTR_FAINT, "%s", hint);
    if (lines == 1)
        return lines;
    const char *source = finding_text_find(first, FIELD_SOURCE);
    const char *where = first->rows.count ? first->rows.items->text : "";
    cursor = (struct screen_cursor){.line = line + 1, .column = 1};
    int room = screen_room(&cursor) - 1;
    int source_width = source ? MIN((int)text_width(source) + GAP, room / 2) : 0;
    screen_print_elided(&cursor, ATTR_ACCENT, room - source_width, where);
    cursor.column += GAP;
    screen_print_elided(&cursor, ATTR_STRONG, screen_room(&cursor) - 1, source ? source : "");
    return lines;
}

static bool draw_warning(const struct view *view, int line)
{
    const struct report *report = &view->feed->refresh->report;
    const char *failure = view->feed->failure;
    size_t count = failure ? report->warnings.count + 1 : report->warnings.count;
    struct screen_cursor cursor = {.line = line, .column = 1};

    if (!count)
        return false;
    screen_print(&cursor, ATTR_WARNING, "%s", report->recording->complete ? "" : "Incomplete. ");
    screen_print(&cursor, ATTR_WARNING, "%zu warning%s (w): ", count, plural(count));
    screen_print_elided(&cursor, ATTR_WARNING, screen_room(&cursor) - 1, failure ? failure : report->warnings.items[0]);
    return true;
}

static void draw_tabs(const struct view *view, int line)
{
    struct screen_cursor cursor = {.line = line};

    for (const struct tab *tab = tabs; tab < tabs + TABS; tab++) {
        cursor.is_selected = tab->by == view->by;
        if (cursor.is_selected || !view->depth)
            screen_print(&cursor, ATTR_FAINT, " %s ", tab->title);
    }
    cursor.is_selected = false;
    for (size_t level = 0; level < view->depth; level++) {
        AUTO_FREE char *name = cell_for_group(view->top_rows.groups.analysis, &view->path[level]);

        screen_print(&cursor, ATTR_FAINT, " %s ", screen_symbol("›", ">"));
        screen_print_elided(&cursor, ATTR_STRONG, (screen_room(&cursor) - 1) / (int)(view->depth - level), name);
    }
}

int heading_draw(const struct view *view)
{
    int line = 0;

    draw_state(view, line++);
    draw_subject(view, line++);
    draw_heap(view, line++);
    draw_resident(view, line++);
    line += draw_top_finding(view, line);
    if (draw_warning(view, line))
        line++;
    draw_tabs(view, line + 1);
    return line + 2;
}

/* The hints are in order of importance, and those that do not fit are left out. */
void keys_draw(const struct view *view, int line)
{
    bool is_list = view->panel == PANEL_LIST;
    bool is_live = view->feed->refresh->report.recording->being_written;
    const struct {
        bool applies;
        const char *key;
        const char *meaning;
    } hints[] = {
        {true, "q", "quit"},
        {view->panel != PANEL_HELP, "?", "help"},
        {is_list, "Enter", "open"},
        {is_list, "l", "findings"},
        {!is_list || view->depth, "Esc", "back"},
        {view->panel == PANEL_STACK, "a", view->shows_all_frames ? "fewer frames" : "all frames"},
        {is_list && !view->depth, "Tab", "group"},
        {is_list, "< >", "sort"},
        {is_list, "f", "frames"},
        {is_list && view->feed->refresh->heaps.count > 1, "h", "heap"},
        {is_live, "Space", view->feed->is_paused ? "resume" : "pause"},
        {is_list && is_live, "z", "zero gains"},
    };
    struct screen_cursor cursor = {.line = line, .column = 1};

    for (size_t index = 0; index < ARRAY_LENGTH(hints); index++) {
        if (!hints[index].applies ||
            (int)(strlen(hints[index].key) + strlen(hints[index].meaning)) >= screen_room(&cursor))
            continue;
        screen_print(&cursor, ATTR_ACCENT, "%s ", hints[index].key);
        screen_print(&cursor, ATTR_FAINT, "%s  ", hints[index].meaning);
    }
}
