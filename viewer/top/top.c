#include "base/units.h"
#include "client/commands/command.h"
#include "viewer/top/draw.h"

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
        pen_write(&(struct pen){0}, INK_WARNING, "Too small: top needs %dx%d.", LEAST_COLUMNS, LEAST_LINES);
    } else {
        struct area body = {heading_draw(view), screen_lines() - 1};

        (view->page == PAGE_LIST ? list_draw : page_draw)(view, body);
        keys_draw(view, body.end);
    }
    screen_show();
}

/* A pause holds the findings too, once there are any to hold. */
static bool is_judging(const struct view *view)
{
    return !view->feed->is_paused || !view->judging->latest;
}

/* Returns whether there is anything new to draw. */
static bool take_news(struct view *view)
{
    bool has_reading = feed_poll(view->feed);

    if (has_reading)
        view_count(view);
    bool has_findings = is_judging(view) && judging_poll(view->judging, view->feed);
    return has_reading || has_findings;
}

/* A key acts on the rows that were drawn, since a new reading is taken only while no key waits. */
static void follow(struct view *view)
{
    view_count(view);
    draw(view);
    for (;;) {
        int wait_ms = feed_wait_ms(view->feed);
        int key = screen_read_key(is_judging(view) ? judging_wait_ms(view->judging, wait_ms) : wait_ms);

        if (key != PRESS_NONE && !view_press(view, key))
            return;
        if (key != PRESS_NONE || take_news(view))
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
    for (const struct tab *tab = tabs; tab < tabs + TABS; tab++)
        if (tab->by == by)
            return true;
    return error_set(error, "--by: top cannot group by %s; use module, site, python, component, thread or process",
                     grouping_names[by]);
}

static bool check_terminal(struct error *error)
{
    return (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)) ||
           error_set(error, "top needs a terminal; over ssh add -t, and in a script use 'memtrack growth' or "
                            "'memtrack hotspots', which also read a recording in progress");
}

static enum exit_status run(struct options *options, struct error *error)
{
    CLEANUP(feed_deinit) struct feed feed = {.options = options, .interval_ms = DEFAULT_INTERVAL_MS};
    CLEANUP(judging_deinit) struct judging judging = {.options = options};
    CLEANUP(view_deinit)
    struct view view = {.feed = &feed,
                        .judging = &judging,
                        .by = options->has_grouping ? options->grouping : BY_MODULE,
                        .heap = text_copy(options->filter.heap ? options->filter.heap : "malloc")};
    int order = 0;

    if (!find_interval(options, &feed.interval_ms, error) || !check_grouping(view.by, error) ||
        !options_find_sort(options, sort_keys, &order, error) ||
        !feed_open(&feed, options->operands.count ? options->operands.items[0] : NULL, error) ||
        !check_terminal(error) || !screen_open(error))
        return STATUS_FAILED;
    /* The first reading has checked that the heap exists. A key chooses another. */
    options->filter.heap = feed.reading->report.analysis->filter.heap = NULL;
    judging.path = feed.path;
    judging.interval_ms = feed.interval_ms;
    view.order = order;
    follow(&view);
    screen_close();
    return STATUS_DONE;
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
