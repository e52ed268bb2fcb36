/* The pages that are lines of text: a stack, the findings, the warnings, and the help. */
#include <sys/param.h>

#include "base/terminal.h"
#include "base/text.h"
#include "base/units.h"
#include "client/output/places.h"
#include "client/output/stack_text.h"
#include "viewer/top/draw.h"
#include "viewer/top/labels.h"

enum { KEY_WIDTH = 14, MODULE_WIDTH = 22, ROOM_FOR_WIDE_LABEL = 100, LEAST_WRAP = 20, PREVIEWED_NEIGHBOURS = 6 };
enum { FIELD_LABEL_WIDTH = 8 };

struct line {
    char *label;
    char *text;
    enum ink ink;
    size_t frames; /* that it stands for */
    bool is_python;
    bool is_kept; /* in a preview */
};

/* All zeros is empty. */
struct sheet {
    struct line *items;
    size_t count;
    size_t capacity;
};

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

static void sheet_deinit(struct sheet *sheet)
{
    VECTOR_EACH (line, sheet) {
        free(line->label);
        free(line->text);
    }
    VECTOR_FREE(sheet);
}

static void add_wrapped(struct sheet *sheet, enum ink ink, const char *label, const char *text, int width)
{
    AUTO_FREE char *printable = text_printable(text);
    struct line *line = NULL;

    for (char *rest = printable, *word; (word = strsep(&rest, " "));) {
        if (!line || text_width(line->text) + 1 + text_width(word) > (size_t)MAX(width, LEAST_WRAP)) {
            const char *own_label = line ? "" : label;

            line = VECTOR_ADD(sheet);
            *line = (struct line){.label = text_copy(own_label), .ink = ink};
        }
        text_append(&line->text, " ", "%s", word);
    }
}

static int find_module_width(void)
{
    return screen_columns() >= ROOM_FOR_WIDE_LABEL ? MODULE_WIDTH : KEY_WIDTH + 1;
}

static char *describe_frame(const struct frame *frame)
{
    AUTO_FREE char *with_path = frame->python ? place_python(*frame) : NULL;

    if (with_path && (int)strlen(with_path) < screen_columns() - find_module_width() - 1)
        return text_copy(with_path);
    return place_line(frame);
}

/* The line of Python that the stack is blamed on stands out. */
static void add_frames(struct sheet *sheet, struct analysis *analysis, uint32_t stack_id, bool is_whole)
{
    struct stack_walk walk =
        is_whole ? (struct stack_walk){analysis, .position = {stack_id, 0}} : stack_walk_start(analysis, stack_id);
    struct frame blamed = analysis_python_frame(analysis, stack_id);
    struct frame frame;

    while (stack_walk_next(&walk, &frame)) {
        size_t run = is_whole ? 0 : stack_walk_skip_unnamed(&walk, &frame);
        bool is_blamed = blamed.python && frame.python && frame.file == blamed.file && frame.line == blamed.line;
        enum ink python_ink = is_blamed ? INK_BLAMED : INK_ACCENT;
        struct line *line = VECTOR_ADD(sheet);

        *line = (struct line){
            .label = label_module(frame.python ? "Python" : frame.module, find_module_width()),
            .text = describe_frame(&frame),
            .ink = frame.python     ? python_ink
                   : frame.function ? INK_PLAIN
                                    : INK_FAINT,
            .frames = 1 + run,
            .is_python = frame.python,
        };
        blamed.python &= !is_blamed;
        if (run)
            text_append(&line->text, " ", "and %zu more with no name", run);
    }
    if (!sheet->count)
        add_wrapped(sheet, INK_FAINT, "", "[no stack]", 0);
}

static void draw_line(const struct line *line, int number, int label_width, enum ink label_ink)
{
    struct pen pen = {.line = number, .column = 1};

    pen_fit(&pen, label_ink, label_width, line->label);
    pen.column = label_width + 2;
    pen_fit(&pen, line->ink, pen_room(&pen), line->text);
}

static void draw_rule(int line, const char *title)
{
    const char *dash = screen_symbol("─", "-");
    struct pen pen = {.line = line};

    pen_write(&pen, INK_FAINT, "%s %s ", dash, title);
    pen_fill(&pen, INK_FAINT, dash, screen_columns());
}

/* A gap before a line takes a line too. */
static void keep_if_room(struct sheet *sheet, size_t index, size_t *room)
{
    if (index >= sheet->count || sheet->items[index].is_kept)
        return;
    bool joins_above = !index || sheet->items[index - 1].is_kept;
    bool joins_below = index + 1 < sheet->count && sheet->items[index + 1].is_kept;
    size_t cost = 2 - joins_above - joins_below;
    if (cost <= *room) {
        sheet->items[index].is_kept = true;
        *room -= cost;
    }
}

/* In the order of need: the owner, the blamed line, the Python around it, and then the rest. */
static void choose_lines(struct sheet *sheet, size_t room)
{
    size_t blamed = 0;

    while (blamed < sheet->count && sheet->items[blamed].ink != INK_BLAMED)
        blamed++;
    keep_if_room(sheet, 0, &room);
    keep_if_room(sheet, blamed, &room);
    for (size_t step = 1; blamed < sheet->count && step <= PREVIEWED_NEIGHBOURS; step++) {
        if (step <= blamed && sheet->items[blamed - step].is_python)
            keep_if_room(sheet, blamed - step, &room);
        keep_if_room(sheet, step, &room);
        if (blamed + step < sheet->count && sheet->items[blamed + step].is_python)
            keep_if_room(sheet, blamed + step, &room);
    }
    for (size_t index = 1; index < sheet->count; index++)
        keep_if_room(sheet, index, &room);
}

void preview_draw(struct analysis *analysis, uint32_t stack_id, const char *title, struct area area)
{
    CLEANUP(sheet_deinit) struct sheet sheet = {0};
    size_t skipped = 0;

    draw_rule(area.first++, title);
    add_frames(&sheet, analysis, stack_id, false);
    choose_lines(&sheet, (size_t)MAX(area.end - area.first, 0));
    VECTOR_EACH (line, &sheet) {
        if (!line->is_kept) {
            skipped += line->frames;
            continue;
        }
        if (skipped)
            pen_write(&(struct pen){.line = area.first++, .column = find_module_width() + 2}, INK_FAINT,
                      "... %zu more frame%s", skipped, plural(skipped));
        skipped = 0;
        draw_line(line, area.first++, find_module_width(), INK_FAINT);
    }
}

static void add_warnings(struct sheet *sheet, const struct feed *feed)
{
    const struct report *report = &feed->reading->report;
    int width = screen_columns() - 4;

    if (feed->trouble)
        add_wrapped(sheet, INK_WARNING, "-", feed->trouble, width);
    if (!report->recording->complete)
        add_wrapped(sheet, INK_WARNING, "-", "This recording is incomplete: some records were lost.", width);
    VECTOR_EACH (warning, &report->warnings)
        add_wrapped(sheet, INK_PLAIN, "-", *warning, width);
    if (!sheet->count)
        add_wrapped(sheet, INK_PLAIN, "", "There are none.", width);
}

static void add_finding(struct sheet *sheet, const struct finding_text *text, size_t number, int width)
{
    AUTO_FREE char *label = text_format("%zu.", number);

    add_wrapped(sheet, INK_RISING, label, text->headline, width);
    VECTOR_EACH (row, &text->rows)
        add_wrapped(sheet, row->field == FIELD_SOURCE ? INK_STRONG : INK_PLAIN, row->label, row->text, width);
    add_wrapped(sheet, INK_PLAIN, "", "", width);
}

static void add_findings(struct sheet *sheet, const struct judgement *judgement)
{
    int width = screen_columns() - FIELD_LABEL_WIDTH - 3;

    if (!judgement) {
        add_wrapped(sheet, INK_PLAIN, "", LOOKING_FOR_FINDINGS, width);
        return;
    }
    VECTOR_EACH (text, &judgement->findings)
        add_finding(sheet, text, (size_t)(text - judgement->findings.items) + 1, width);
    const char *const sentences[] = {judgement->verdict, judgement->remainder, judgement->unscanned};
    for (size_t index = 0; index < ARRAY_LENGTH(sentences); index++)
        if (sentences[index])
            add_wrapped(sheet, INK_PLAIN, "", sentences[index], width);
}

static int find_label_width(enum page page)
{
    switch (page) {
    case PAGE_STACK:
        return find_module_width();
    case PAGE_HELP:
        return KEY_WIDTH;
    case PAGE_FINDINGS:
        return FIELD_LABEL_WIDTH;
    default:
        return 1;
    }
}

static char *make_title(const struct view *view)
{
    const struct judgement *judgement = view->judging->latest;

    switch (view->page) {
    case PAGE_STACK:
        return text_copy("Frames, innermost first");
    case PAGE_HELP:
        return text_copy("Keys and columns");
    case PAGE_FINDINGS:
        if (!judgement || judgement->is_final || judgement->has_failed)
            return text_copy("Findings");
        return text_format("Findings up to %s", duration_format(judgement->duration_ms).text);
    default:
        return text_copy("Warnings");
    }
}

void page_draw(struct view *view, struct area area)
{
    struct analysis *analysis = view->top_rows.groups.analysis;
    CLEANUP(sheet_deinit) struct sheet sheet = {0};
    size_t length = view->page_length = (size_t)MAX(area.end - area.first - 1, 1);
    int label_width = find_label_width(view->page);
    AUTO_FREE char *title = make_title(view);

    if (view->page == PAGE_STACK)
        add_frames(&sheet, analysis, view->stack_id, view->shows_all_frames);
    for (size_t index = 0; view->page == PAGE_HELP && index < ARRAY_LENGTH(help); index++)
        add_wrapped(&sheet, INK_PLAIN, help[index][0], help[index][1], screen_columns() - KEY_WIDTH - 2);
    if (view->page == PAGE_WARNINGS)
        add_warnings(&sheet, view->feed);
    if (view->page == PAGE_FINDINGS)
        add_findings(&sheet, view->judging->latest);
    view->first_line = MIN(view->first_line, MAX(sheet.count, length) - length);
    size_t end = MIN(sheet.count, view->first_line + length);
    if (sheet.count > length)
        text_append(&title, ": ", "lines %zu to %zu of %zu", view->first_line + 1, end, sheet.count);
    draw_rule(area.first++, title);
    for (size_t index = view->first_line; index < end; index++)
        draw_line(&sheet.items[index], area.first++, label_width, view->page == PAGE_HELP ? INK_ACCENT : INK_FAINT);
}
