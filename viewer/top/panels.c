/* The panels that are lines of text: a stack, the findings, the warnings, and the help. */
#include "analysis/stacks/call_tree.h"
#include "base/text.h"
#include "base/units.h"
#include "viewer/top/cells.h"
#include "viewer/top/draw.h"

enum { KEY_WIDTH = 14, MODULE_WIDTH = 22, ROOM_FOR_WIDE_LABEL = 100, LEAST_WRAP = 20, PREVIEWED_NEIGHBOURS = 6 };
enum { FIELD_LABEL_WIDTH = 8 };

struct text_line {
    char *label;
    char *text;
    enum attribute attribute;
    size_t frames; /* how many frames the line stands for */
    bool is_python;
    bool is_kept; /* the line fits in the preview */
};

typedef VECTOR(struct text_line) line_vector;

static const char *const help[][2] = {
    {"Up Down", "choose a row; also j, k, Page Up, Page Down, Home and End"},
    {"Enter Right", "open it: its sites, then a site's stacks, then the frames"},
    {"Esc Left", "go back"},
    {"f", "the frames of the row's heaviest stack; then a shows all of them"},
    {"Tab", "group by module (m), site (s), Python line (p), component (c), thread (t) or process (r)"},
    {"< >", "sort by another column, which also brings back a hidden one"},
    {"h", "the next heap"},
    {"z", "count gains from now on"},
    {"Space", "pause"},
    {"l", "all that memtrack leaks finds, with what to change"},
    {"w", "the recording's warnings"},
    {"q", "quit"},
    {"", ""},
    {"LIVE BLOCKS", "what is allocated now, in the processes that are running"},
    {"GAINED", "the change in live bytes since top started, or since z"},
    {"GROWTH/s", "the change in live bytes, over the last 5 to 10 seconds"},
    {"CALLS/s", "allocations, over the same time"},
    {"BYTES/s", "the bytes that they asked for"},
};

static void lines_deinit(line_vector *lines)
{
    VECTOR_EACH (line, lines) {
        free(line->label);
        free(line->text);
    }
    VECTOR_FREE(lines);
}

static void add_wrapped(line_vector *lines, enum attribute attribute, const char *label, const char *text, int width)
{
    AUTO_FREE char *printable = text_printable(text);
    AUTO_FREE char *wrapped = text_wrap(printable, (size_t)MAX(width, LEAST_WRAP), false);

    for (char *rest = wrapped; rest; label = "")
        *VECTOR_ADD(lines) =
            (struct text_line){text_copy(label), text_copy(strsep(&rest, "\n")), .attribute = attribute};
}

static int find_module_width(void)
{
    return screen_columns() >= ROOM_FOR_WIDE_LABEL ? MODULE_WIDTH : KEY_WIDTH + 1;
}

static char *describe_frame(const struct frame *frame)
{
    AUTO_FREE char *with_path = frame->python ? label_python_path(*frame) : NULL;

    if (with_path && (int)strlen(with_path) < screen_columns() - find_module_width() - 1)
        return text_copy(with_path);
    return label_line(frame);
}

/* Adds a line for each frame, and highlights the line of Python that the stack is attributed to. */
static void add_frames(line_vector *lines, struct analysis *analysis, uint32_t stack_id, bool is_whole)
{
    struct stack_walk walk =
        is_whole ? (struct stack_walk){analysis, .position = {stack_id, 0}} : stack_walk_start(analysis, stack_id);
    struct frame blamed = analysis_python_frame(analysis, stack_id);
    struct frame frame;

    while (stack_walk_next(&walk, &frame)) {
        size_t run = is_whole ? 0 : stack_walk_skip_unnamed(&walk, &frame);
        bool is_blamed = blamed.python && frame.python && frame.file == blamed.file && frame.line == blamed.line;
        enum attribute python_attribute = is_blamed ? ATTR_BLAMED : ATTR_ACCENT;
        enum attribute native_attribute = frame.function ? ATTR_PLAIN : ATTR_FAINT;
        struct text_line *line = VECTOR_ADD(lines);

        *line = (struct text_line){
            .label = cell_for_module(frame.python ? "Python" : frame.module, find_module_width()),
            .text = describe_frame(&frame),
            .attribute = frame.python ? python_attribute : native_attribute,
            .frames = 1 + run,
            .is_python = frame.python,
        };
        if (is_blamed)
            blamed.python = false; /* only the innermost match is highlighted */
        if (run)
            text_append(&line->text, " ", "and %zu more with no name", run);
    }
    if (!lines->count)
        add_wrapped(lines, ATTR_FAINT, "", "[no stack]", 0);
}

static void draw_line(const struct text_line *line, int number, int label_width, enum attribute label_attribute)
{
    struct screen_cursor cursor = {.line = number, .column = 1};

    screen_print_elided(&cursor, label_attribute, label_width, line->label);
    cursor.column = label_width + 2;
    screen_print_elided(&cursor, line->attribute, screen_room(&cursor), line->text);
}

static void draw_rule(int line, const char *title)
{
    const char *dash = screen_symbol("─", "-");
    struct screen_cursor cursor = {.line = line};

    screen_print(&cursor, ATTR_FAINT, "%s %s ", dash, title);
    screen_fill(&cursor, ATTR_FAINT, dash, screen_columns());
}

/* Keeps a line for the preview if there is room. The "... more frames" of a gap before it takes a line too. */
static void keep_if_room(line_vector *lines, size_t index, size_t *room)
{
    if (index >= lines->count || lines->items[index].is_kept)
        return;
    bool joins_above = !index || lines->items[index - 1].is_kept;
    bool joins_below = index + 1 < lines->count && lines->items[index + 1].is_kept;
    size_t cost = (joins_above ? 1 : 2) - (joins_below ? 1 : 0);
    if (cost <= *room) {
        lines->items[index].is_kept = true;
        *room -= cost;
    }
}

/* Chooses the lines of a preview: first the owner, then the highlighted line, the Python around it, and the rest. */
static void choose_lines(line_vector *lines, size_t room)
{
    size_t blamed = 0;

    while (blamed < lines->count && lines->items[blamed].attribute != ATTR_BLAMED)
        blamed++;
    keep_if_room(lines, 0, &room);
    keep_if_room(lines, blamed, &room);
    for (size_t step = 1; blamed < lines->count && step <= PREVIEWED_NEIGHBOURS; step++) {
        if (step <= blamed && lines->items[blamed - step].is_python)
            keep_if_room(lines, blamed - step, &room);
        keep_if_room(lines, step, &room);
        if (blamed + step < lines->count && lines->items[blamed + step].is_python)
            keep_if_room(lines, blamed + step, &room);
    }
    for (size_t index = 1; index < lines->count; index++)
        keep_if_room(lines, index, &room);
}

void preview_draw(struct analysis *analysis, uint32_t stack_id, const char *title, struct area area)
{
    CLEANUP(lines_deinit) line_vector lines = {0};
    size_t skipped = 0;

    draw_rule(area.first++, title);
    add_frames(&lines, analysis, stack_id, false);
    choose_lines(&lines, (size_t)MAX(area.end - area.first, 0));
    VECTOR_EACH (line, &lines) {
        if (!line->is_kept) {
            skipped += line->frames;
            continue;
        }
        if (skipped)
            screen_print(&(struct screen_cursor){.line = area.first++, .column = find_module_width() + 2}, ATTR_FAINT,
                         "... %zu more frame%s", skipped, plural(skipped));
        skipped = 0;
        draw_line(line, area.first++, find_module_width(), ATTR_FAINT);
    }
}

static void add_warnings(line_vector *lines, const struct feed *feed)
{
    const struct report *report = &feed->refresh->report;
    int width = screen_columns() - 4;

    if (feed->failure)
        add_wrapped(lines, ATTR_WARNING, "-", feed->failure, width);
    if (!report->recording->complete)
        add_wrapped(lines, ATTR_WARNING, "-", "This recording is incomplete: some records were lost.", width);
    VECTOR_EACH (warning, &report->warnings)
        add_wrapped(lines, ATTR_PLAIN, "-", *warning, width);
    if (!lines->count)
        add_wrapped(lines, ATTR_PLAIN, "", "There are none.", width);
}

static void add_finding(line_vector *lines, const struct finding_text *text, size_t number, int width)
{
    add_wrapped(lines, ATTR_RISING, unit_text("%zu.", number).text, text->headline, width);
    VECTOR_EACH (row, &text->rows)
        add_wrapped(lines, row->field == FIELD_SOURCE ? ATTR_STRONG : ATTR_PLAIN, row->label, row->text, width);
    add_wrapped(lines, ATTR_PLAIN, "", "", width);
}

static void add_findings(line_vector *lines, const struct findings_update *update)
{
    int width = screen_columns() - FIELD_LABEL_WIDTH - 3;

    if (!update) {
        add_wrapped(lines, ATTR_PLAIN, "", LOOKING_FOR_FINDINGS, width);
        return;
    }
    VECTOR_EACH (text, &update->findings)
        add_finding(lines, text, (size_t)(text - update->findings.items) + 1, width);
    const char *const sentences[] = {update->verdict, update->remainder, update->unscanned};
    for (size_t index = 0; index < ARRAY_LENGTH(sentences); index++)
        if (sentences[index])
            add_wrapped(lines, ATTR_PLAIN, "", sentences[index], width);
}

void panel_draw(struct view *view, struct area area)
{
    const struct findings_update *update = view->findings_feed->latest;
    CLEANUP(lines_deinit) line_vector lines = {0};
    size_t length = (size_t)MAX(area.end - area.first - 1, 1);
    AUTO_FREE char *title = NULL;
    int label_width = 1;

    if (view->panel == PANEL_STACK) {
        title = text_copy("Frames, innermost first");
        label_width = find_module_width();
        add_frames(&lines, view->top_rows.groups.analysis, view->stack_id, view->shows_all_frames);
    } else if (view->panel == PANEL_HELP) {
        title = text_copy("Keys and columns");
        label_width = KEY_WIDTH;
        for (size_t index = 0; index < ARRAY_LENGTH(help); index++)
            add_wrapped(&lines, ATTR_PLAIN, help[index][0], help[index][1], screen_columns() - KEY_WIDTH - 2);
    } else if (view->panel == PANEL_FINDINGS) {
        title = text_copy("Findings");
        if (update && !update->is_final && !update->has_failed)
            text_append(&title, " up to ", "%s", duration_format(update->duration_ms).text);
        label_width = FIELD_LABEL_WIDTH;
        add_findings(&lines, update);
    } else {
        title = text_copy("Warnings");
        add_warnings(&lines, view->feed);
    }
    view->page_length = length;
    view->first_line = MIN(view->first_line, MAX(lines.count, length) - length);
    size_t end = MIN(lines.count, view->first_line + length);
    if (lines.count > length)
        text_append(&title, ": ", "lines %zu to %zu of %zu", view->first_line + 1, end, lines.count);
    draw_rule(area.first++, title);
    for (size_t index = view->first_line; index < end; index++)
        draw_line(&lines.items[index], area.first++, label_width, view->panel == PANEL_HELP ? ATTR_ACCENT : ATTR_FAINT);
}
