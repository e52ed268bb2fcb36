/* What is above and below every page: the state of the recording, its totals, the tabs, and the keys. */
#include <sys/param.h>

#include "base/terminal.h"
#include "base/text.h"
#include "base/units.h"
#include "viewer/top/draw.h"
#include "viewer/top/labels.h"

enum { NAME_WIDTH = 8, LONGEST_NAME = 16, VALUE_WIDTH = 10, FIGURES_WIDTH = 48, LEAST_CHART = 10, LEVELS = 7, GAP = 2 };
enum { LINES_FOR_WHOLE_FINDING = 18, NOTABLE_LAG_MS = 5000 };

static void draw_state(const struct view *view, int line)
{
    const struct feed *feed = view->feed;
    const struct recording *recording = feed->reading->report.recording;
    bool is_live = recording->being_written && !feed->is_paused && !feed->trouble;
    const char *state = !recording->being_written ? (recording->finished ? "finished" : "abandoned")
                        : feed->is_paused         ? "paused"
                        : feed->trouble           ? "stalled"
                                                  : "recording";
    AUTO_FREE char *status = text_format("%s %s at %s ", is_live ? screen_symbol("●", "*") : screen_symbol("■", "="),
                                         state, duration_format(recording->duration_ms).text);
    int status_column = screen_columns() - (int)text_width(status);
    struct pen pen = {.line = line};

    pen_write(&pen, INK_STRONG, " memtrack top  ");
    pen_fit(&pen, INK_PLAIN, status_column - pen.column - GAP, recording->path);
    pen.column = MAX(status_column, pen.column);
    pen_write(&pen, is_live ? INK_GOOD : INK_WARNING, "%s", status);
}

static void draw_subject(const struct view *view, int line)
{
    const struct reading *reading = view->feed->reading;
    const struct filter *filter = &reading->report.analysis->filter;
    struct pen pen = {.line = line, .column = 1};

    if (filter->module)
        pen_write(&pen, INK_ACCENT, "--module %s  ", filter->module);
    if (filter->under)
        pen_write(&pen, INK_ACCENT, "--under %s  ", filter->under);
    if (!reading->first_process) {
        pen_write(&pen, INK_FAINT, "No process has connected yet.");
        return;
    }
    pen_write(&pen, INK_FAINT, "%s", reading->first_process->title);
    if (reading->process_count > 1)
        pen_write(&pen, INK_FAINT, " and %zu more", reading->process_count - 1);
    pen_write(&pen, INK_FAINT, ": ");
    pen_fit(&pen, INK_FAINT, pen_room(&pen) - 1, reading->first_process->row.command);
}

/* A full block would join the chart above. */
static void draw_chart(struct pen *pen, const struct history *history, int width)
{
    static const char *const levels[LEVELS][2] = {{"▁", "_"}, {"▂", "."}, {"▃", ","}, {"▄", "-"},
                                                  {"▅", "~"}, {"▆", "+"}, {"▇", "#"}};
    uint64_t highest = 1;

    for (size_t point = 0; point < HISTORY_POINTS; point++)
        highest = MAX(highest, history->points[point]);
    for (int cell = 0; cell < width; cell++) {
        uint64_t most = 0;

        for (int point = cell * HISTORY_POINTS / width; point < (cell + 1) * HISTORY_POINTS / width; point++)
            most = MAX(most, history->points[point]);
        size_t level = (size_t)((double)most / (double)highest * (LEVELS - 1) + 0.5);
        pen_write(pen, INK_ACCENT, "%s", screen_symbol(levels[level][0], levels[level][1]));
    }
}

/* The pen ends where the figures go. */
static struct pen draw_level(const struct view *view, int line, const char *name, uint64_t bytes,
                             const struct history *history)
{
    int name_width = (int)MIN(MAX(strlen(view->heap), NAME_WIDTH), LONGEST_NAME);
    struct pen pen = {.line = line, .column = 1};

    pen_fit(&pen, INK_STRONG, name_width, name);
    pen.column = 1 + name_width;
    pen_write(&pen, INK_STRONG, "%*s  ", VALUE_WIDTH, size_format(bytes).text);
    int width = MIN(pen_room(&pen) - FIGURES_WIDTH, HISTORY_POINTS / 2);
    if (width >= LEAST_CHART) {
        draw_chart(&pen, history ? history : &(struct history){0}, width);
        pen.column += GAP;
    }
    return pen;
}

static void draw_heap(const struct view *view, int line)
{
    const double *totals = view->top_rows.heap_totals;
    struct pen pen = draw_level(view, line, view->heap, (uint64_t)totals[TOP_LIVE_BYTES],
                                reading_find_heap(view->feed->reading, view->heap));
    AUTO_FREE char *growth = label_figure(TOP_GROWTH, totals[TOP_GROWTH]);
    AUTO_FREE char *calls = label_figure(TOP_CALL_RATE, totals[TOP_CALL_RATE]);
    AUTO_FREE char *bytes = label_figure(TOP_BYTE_RATE, totals[TOP_BYTE_RATE]);

    if (view_has_figure(view, TOP_GROWTH) && *growth)
        pen_write(&pen, totals[TOP_GROWTH] > 0 ? INK_RISING : INK_GOOD, "%s/s  ", growth);
    if (*calls)
        pen_write(&pen, INK_PLAIN, "%s calls/s for %s/s", calls, *bytes ? bytes : "0 B");
    else
        pen_write(&pen, INK_FAINT, "no calls");
}

static void draw_resident(const struct view *view, int line)
{
    const struct history *resident = &view->feed->reading->resident;
    const struct top_rows *top_rows = &view->top_rows;
    struct pen pen = draw_level(view, line, resident->name, resident->latest, resident);

    if (top_rows->earlier)
        pen_write(&pen, INK_FAINT, "rates over %s", duration_format(top_rows->now->ms - top_rows->earlier->ms).text);
    else
        pen_write(&pen, INK_FAINT, "rates since the start");
    if (top_rows->origin)
        pen_write(&pen, INK_FAINT, ", gains over %s", duration_format(top_rows->now->ms - top_rows->origin->ms).text);
}

/* A short screen has the first of the two lines. They keep their room, so that the rows do not jump. */
static int draw_top_finding(const struct view *view, int line)
{
    const struct judgement *judgement = view->judging->latest;
    int lines = screen_lines() < LINES_FOR_WHOLE_FINDING ? 1 : 2;
    struct pen pen = {.line = line, .column = 1};

    if (judgement && !judgement->has_failed &&
        view->feed->reading->report.recording->duration_ms - judgement->duration_ms > NOTABLE_LAG_MS)
        pen_write(&pen, INK_FAINT, "At %s: ", duration_format(judgement->duration_ms).text);
    if (!judgement || !judgement->findings.count) {
        pen_fit(&pen, judgement && judgement->has_failed ? INK_WARNING : INK_PLAIN, pen_room(&pen) - 1,
                judgement ? judgement->verdict : LOOKING_FOR_FINDINGS);
        return lines;
    }
    const struct finding_text *first = judgement->findings.items;
    size_t others = judgement->findings.count - 1;
    AUTO_FREE char *hint = others ? text_format("  l: this and %zu more", others) : text_copy("  l: what to change");
    pen_fit(&pen, INK_RISING, pen_room(&pen) - 1, first->headline);
    if (pen_room(&pen) > (int)strlen(hint))
        pen_write(&pen, INK_FAINT, "%s", hint);
    if (lines == 1)
        return lines;
    const char *source = finding_text_find(first, FIELD_SOURCE);
    const char *where = first->rows.count ? first->rows.items->text : "";
    pen = (struct pen){.line = line + 1, .column = 1};
    int room = pen_room(&pen) - 1;
    int source_width = source ? MIN((int)text_width(source) + GAP, room / 2) : 0;
    pen_fit(&pen, INK_ACCENT, room - source_width, where);
    pen.column += GAP;
    pen_fit(&pen, INK_STRONG, pen_room(&pen) - 1, source ? source : "");
    return lines;
}

static bool draw_warning(const struct view *view, int line)
{
    const struct report *report = &view->feed->reading->report;
    const char *trouble = view->feed->trouble;
    size_t count = report->warnings.count + (trouble != NULL);
    struct pen pen = {.line = line, .column = 1};

    if (!count)
        return false;
    pen_write(&pen, INK_WARNING, "%s", report->recording->complete ? "" : "Incomplete. ");
    pen_write(&pen, INK_WARNING, "%zu warning%s (w): ", count, plural(count));
    pen_fit(&pen, INK_WARNING, pen_room(&pen) - 1, trouble ? trouble : report->warnings.items[0]);
    return true;
}

static void draw_tabs(const struct view *view, int line)
{
    struct pen pen = {.line = line};

    for (const struct tab *tab = tabs; tab < tabs + TABS; tab++) {
        pen.is_selected = tab->by == view->by;
        if (pen.is_selected || !view->depth)
            pen_write(&pen, INK_FAINT, " %s ", tab->title);
    }
    pen.is_selected = false;
    for (size_t level = 0; level < view->depth; level++) {
        AUTO_FREE char *name = label_group(view->top_rows.groups.analysis, &view->path[level]);

        pen_write(&pen, INK_FAINT, " %s ", screen_symbol("›", ">"));
        pen_fit(&pen, INK_STRONG, (pen_room(&pen) - 1) / (int)(view->depth - level), name);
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
    line += draw_warning(view, line);
    draw_tabs(view, ++line);
    return line + 1;
}

/* The least needed come last, and are left out where there is no room. */
void keys_draw(const struct view *view, int line)
{
    bool is_list = view->page == PAGE_LIST;
    bool is_live = view->feed->reading->report.recording->being_written;
    const struct {
        bool applies;
        const char *key;
        const char *meaning;
    } hints[] = {
        {true, "q", "quit"},
        {view->page != PAGE_HELP, "?", "help"},
        {is_list, "Enter", "open"},
        {is_list, "l", "findings"},
        {!is_list || view->depth, "Esc", "back"},
        {view->page == PAGE_STACK, "a", view->shows_all_frames ? "fewer frames" : "all frames"},
        {is_list && !view->depth, "Tab", "group"},
        {is_list, "< >", "sort"},
        {is_list, "f", "frames"},
        {is_list && view->feed->reading->heaps.count > 1, "h", "heap"},
        {is_live, "Space", view->feed->is_paused ? "resume" : "pause"},
        {is_list && is_live, "z", "zero gains"},
    };
    struct pen pen = {.line = line, .column = 1};

    for (size_t index = 0; index < ARRAY_LENGTH(hints); index++) {
        if (!hints[index].applies || (int)(strlen(hints[index].key) + strlen(hints[index].meaning)) >= pen_room(&pen))
            continue;
        pen_write(&pen, INK_ACCENT, "%s ", hints[index].key);
        pen_write(&pen, INK_FAINT, "%s  ", hints[index].meaning);
    }
}
