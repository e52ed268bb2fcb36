#include "analysis/reports/selection.h"
#include "base/units.h"
#include "viewer/top/draw.h"
#include "viewer/viewer.h"

enum { DEFAULT_INTERVAL_MS = 1000, LEAST_INTERVAL_MS = 100, LEAST_LINES = 11, LEAST_COLUMNS = 40 };

static const struct sort_key sort_keys[] = {
    {"live", TOP_LIVE_BYTES},
    {"blocks", TOP_LIVE_BLOCKS},
    {"gained", TOP_GAINED},
    {"growth", TOP_GROWTH},
    {"calls", TOP_CALL_RATE},
    {"bytes", TOP_BYTE_RATE},
    {0},
};

static void draw(struct view *view)
{
    screen_begin();
    if (screen_lines() < LEAST_LINES || screen_columns() < LEAST_COLUMNS) {
        screen_print(&(struct screen_cursor){0}, ATTR_WARNING, "Too small: top needs %dx%d.", LEAST_COLUMNS,
                     LEAST_LINES);
    } else {
        struct area body = {heading_draw(view), screen_lines() - 1};

        if (view->panel == PANEL_LIST)
            list_draw(view, body);
        else
            panel_draw(view, body);
        keys_draw(view, body.end);
    }
    screen_show();
}

/* A pause also stops the findings from changing, once the first have arrived. */
static bool polls_findings(const struct view *view)
{
    return !view->feed->is_paused || !view->findings_feed->latest;
}

/* Returns whether there is anything new to draw. */
static bool poll_feeds(struct view *view)
{
    bool has_refresh = feed_poll(view->feed);

    if (has_refresh)
        view_count(view);
    bool has_findings = polls_findings(view) && findings_feed_poll(view->findings_feed);
    return has_refresh || has_findings;
}

/* The main loop. A refresh is taken only while no key is waiting, so a key always acts on the rows that were drawn. */
static void follow(struct view *view)
{
    view_count(view);
    draw(view);
    for (;;) {
        int wait_ms = feed_wait_ms(view->feed);
        int key = screen_read_key(polls_findings(view) ? findings_feed_wait_ms(view->findings_feed, wait_ms) : wait_ms);

        if (key != PRESS_NONE && !view_press(view, key))
            return;
        if (key != PRESS_NONE || poll_feeds(view))
            draw(view);
    }
}

static bool find_interval(const struct options *options, int64_t *ms, struct error *error)
{
    if (options->interval && !duration_parse(options->interval, ms, error))
        return error_prefix(error, "--interval: ");
    return *ms >= LEAST_INTERVAL_MS ||
           error_set(error, "--interval: '%s' is too short; give at least %dms", options->interval, LEAST_INTERVAL_MS);
}

static bool check_grouping(enum grouping by, struct error *error)
{
    return tab_find(by) < TABS ||
           error_set(error, "--by: top cannot group by %s; use module, site, python, component, thread or process",
                     grouping_names[by]);
}

static bool check_terminal(struct error *error)
{
    return (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)) ||
           error_set(error, "top needs a terminal; over ssh add -t, and in a script use 'memtrack growth' or "
                            "'memtrack hotspots', which also read a recording in progress");
}

static bool run(struct report *report, struct error *error)
{
    struct options *options = report->options;
    CLEANUP(feed_deinit) struct feed feed = {.options = options, .interval_ms = DEFAULT_INTERVAL_MS};
    CLEANUP(findings_feed_deinit) struct findings_feed findings_feed = {.feed = &feed};
    CLEANUP(view_deinit)
    struct view view = {.feed = &feed,
                        .findings_feed = &findings_feed,
                        .by = options->has_grouping ? options->grouping : BY_MODULE,
                        .heap = text_copy(selection_heap_name(&options->filter))};
    int order = 0;

    if (!find_interval(options, &feed.interval_ms, error) || !check_grouping(view.by, error) ||
        !options_find_sort(options, sort_keys, &order, error) ||
        !feed_open(&feed, options->operands.count ? options->operands.items[0] : NULL, error) ||
        !check_terminal(error) || !screen_open(error))
        return false;
    /* The first refresh has checked that the heap exists. From now on all heaps are read, since a key switches them. */
    options->filter.heap = NULL;
    feed.refresh->report.analysis->filter.heap = NULL;
    view.order = order;
    follow(&view);
    screen_close();
    return true;
}

const struct command top_command = {
    .name = "top",
    .operands = "[FILE]",
    .max_operands = 1,
    .option_sets = OPTIONS_TOP,
    .purpose = "watch a recording in progress",
    .description = "Shows the top finding of 'memtrack leaks', who holds memory now, who is gaining\n"
                   "it and who allocates most, and keeps that up to date. l shows all findings.\n"
                   "Enter opens a row, down to its stack; ? lists the keys.\n"
                   "Sort keys: live (the default), blocks, gained, growth, calls, bytes.\n",
    .examples = "  memtrack top run.db\n"
                "  memtrack top run.db --by python --sort gained\n",
    .run = run,
};
