#include "client/commands/why.h"

#include <inttypes.h>

#include "analysis/leaks/reference_chain.h"
#include "analysis/stacks/labels.h"
#include "base/text.h"
#include "base/units.h"
#include "client/output/findings.h"
#include "client/output/prose.h"

enum { LINKS_AT_EACH_END = 8 };

static const char *module_of(const struct analysis *analysis, const struct root_row *root)
{
    return root && root->binary_id - 1 < analysis->recording->binaries.count
               ? analysis->recording->binaries.items[root->binary_id - 1].name
               : NULL;
}

static char *describe_thread(const struct reference_chain *path, const char *part)
{
    const char *name = NULL;

    VECTOR_EACH (thread, &path->process->threads)
        if (thread->tid == path->root->tid)
            name = thread->name;
    return name ? text_format("the %s of thread %d (%s)", part, path->root->tid, name)
                : text_format("the %s of thread %d", part, path->root->tid);
}

static char *describe_site(struct analysis *analysis, uint32_t stack_id)
{
    char *text = label_site(analysis, stack_id);
    struct frame python = analysis_python_frame(analysis, stack_id);
    AUTO_FREE char *line = label_line(&python);

    if (python.python)
        text_append(&text, ", from ", "%s", line);
    return text;
}

static char *describe_root(struct analysis *analysis, const struct reference_chain *path)
{
    const struct root_row *root = path->root;
    const char *module = module_of(analysis, root) ? module_of(analysis, root) : "an unknown module";
    AUTO_FREE char *site =
        root && root->stack_id < analysis->stacks.nodes.count ? describe_site(analysis, root->stack_id) : NULL;

    switch (root ? root->kind : ROOT_KINDS) {
    case ROOT_GLOBAL:
        return path->global ? text_format("the global %s in %s", path->global, module)
                            : text_format("a global in %s", module);
    case ROOT_STACK:
        return describe_thread(path, "stack or TLS");
    case ROOT_REGISTERS:
        return describe_thread(path, "registers");
    case ROOT_TLS:
        return describe_thread(path, "TLS");
    case ROOT_MAPPING:
        return text_format("memory mapped by %s", site ? site : "an unknown caller");
    case ROOT_EARLIER:
        return text_format("memory at 0x%" PRIx64 " from before the %s", root->start,
                           process_origin_names[path->process->row.origin]);
    case ROOT_ANONYMOUS:
        return text_format("anonymous memory at 0x%" PRIx64, root->start);
    case ROOT_POOL:
        return text_copy("a pool's own records");
    case ROOT_KERNEL:
        return text_copy("the kernel, as the data of an epoll event or a timer");
    default:
        return text_copy("no root");
    }
}

static char *describe_link(struct analysis *analysis, const struct chain_link *link)
{
    AUTO_FREE char *site = describe_site(analysis, link->stack_id);

    if (link->amount.blocks > 1)
        return text_format("-> %s linked %s blocks by %s", count_format(link->amount.blocks).text, link->heap, site);
    return text_format("-> %s of %s by %s", size_format(link->amount.bytes).text, link->heap, site);
}

static const struct named_holders *holders_of_row(const struct row_holders *holders, const struct group *row)
{
    return &holders->by_row.items[row - holders->groups->rows.items];
}

/* Where a snapshot names the holders, the chain to a small part of a row would only mislead. */
static void find_chain(struct reference_chain *path, const struct leaks *leaks, const struct group *row,
                       const struct named_holders *holders)
{
    reference_chain_find(path, leaks, row);
    if (!path->process || (holders->count && path->bytes < row->figures[FIGURE_LIVE_BYTES] / 2))
        path->is_certain = false;
}

/* The caller frees the result. */
static char *describe_share(const struct named_holder *holder)
{
    const char *verb = holder->kind == HOLDER_REACHABLE ? "held by " : "in ";

    return text_format("%s is %s%s", size_format(holder->bytes).text, holder->is_shared ? "" : verb, holder->label);
}

static void put_holder_notes(struct table *table, const struct named_holders *holders)
{
    VECTOR_EACH (holder, holders) {
        AUTO_FREE char *share = describe_share(holder);

        table_put_note(table, "%s, in the snapshot at %s", share, duration_format(holders->ms).text);
    }
}

static void put_chain_notes(struct table *table, struct analysis *analysis, const struct reference_chain *path)
{
    if (!path->root && path->links.count == 1)
        return;
    AUTO_FREE char *root = describe_root(analysis, path);
    table_put_note(table, "%s is held by %s:", size_format(path->bytes).text, path->root ? root : "a lost block");
    for (size_t index = 0; index < path->links.count; index++) {
        bool is_shown = index < LINKS_AT_EACH_END || index + LINKS_AT_EACH_END >= path->links.count;
        AUTO_FREE char *line = is_shown ? describe_link(analysis, &path->links.items[index]) : NULL;

        if (is_shown || index == LINKS_AT_EACH_END)
            table_put_note(table, "%s", is_shown ? line : "-> ... (--json has the whole chain)");
    }
}

bool why_put_notes(struct table *table, const struct leaks *leaks, const struct row_holders *all,
                   const struct group *row)
{
    const struct named_holders *holders = holders_of_row(all, row);
    CLEANUP(reference_chain_deinit) struct reference_chain path = {0};

    find_chain(&path, leaks, row, holders);
    put_holder_notes(table, holders);
    if (path.is_certain)
        put_chain_notes(table, leaks->groups->analysis, &path);
    if (path.is_certain || holders->count)
        return true;
    table_put_note(table, path.process ? "Python keeps these blocks, and no snapshot shows a variable that has most."
                                       : "No scan has seen these blocks, and no snapshot shows what holds them.");
    return false;
}

static void write_chain(struct records *records, const struct reference_chain *path,
                        const struct named_holders *holders)
{
    struct analysis *analysis = records->report->analysis;
    struct json *json = &records->json;
    const struct root_row *root = path->is_certain ? path->root : NULL;
    AUTO_FREE char *description = root ? describe_root(analysis, path) : text_copy(named_holders_find_path(holders));

    json_put_text(json, "holder", named_holders_find_path(holders));
    findings_write_holders(json, "holders", holders);
    json_put_text(json, "root", description);
    json_put_text(json, "root_kind", root ? root_names[root->kind] : NULL);
    json_put_text(json, "global", root ? path->global : NULL);
    json_put_text(json, "module", module_of(analysis, root));
    json_put_count(json, "bytes", !root && holders->count ? holders->items->bytes : path->bytes);
    json_put_flag(json, "chain_is_certain", path->is_certain);
    JSON_OBJECTS (json, "chain", link, &path->links) {
        json_put_text(json, "heap", link->heap);
        json_put_count(json, "blocks", link->amount.blocks);
        json_put_count(json, "bytes", link->amount.bytes);
        records_write_site(records, link->stack_id);
    }
}

void why_put_value(struct records *records, const struct leaks *leaks, const struct row_holders *all,
                   const struct group *row)
{
    struct analysis *analysis = leaks->groups->analysis;
    const struct named_holders *holders = holders_of_row(all, row);
    CLEANUP(reference_chain_deinit) struct reference_chain path = {0};

    find_chain(&path, leaks, row, holders);
    if (records_are_json(records) && (path.process || holders->count)) {
        JSON_OBJECT (&records->json, records_next_key(records))
            write_chain(records, &path, holders);
        return;
    }
    AUTO_FREE char *description = path.is_certain ? describe_root(analysis, &path) : NULL;
    for (size_t index = 0; path.is_certain && index < path.links.count; index++) {
        AUTO_FREE char *text = describe_link(analysis, &path.links.items[index]);

        text_append(&description, " ", "%s", text);
    }
    for (size_t index = 0; !path.is_certain && index < holders->count; index++)
        text_append(&description, "; ", "%s", holders->items[index].path);
    records_put_text(records, description);
}

static bool has_holders(const struct findings *findings)
{
    VECTOR_EACH (finding, &findings->list)
        if (finding->holders.count && finding->line_row && finding->is_rising)
            return true;
    return false;
}

void why_suggest(struct report *report, const struct leaks *leaks, bool has_unknown_holder)
{
    const struct options *options = report->options;
    bool is_growing = leaks->totals[VERDICT_GROWING].blocks;
    bool has_chains =
        !report->analysis->stacks.has_python && leaks->scanned_growing_bytes > leaks->totals[VERDICT_GROWING].bytes / 2;

    if (options->why ? !has_unknown_holder : !is_growing)
        return;
    bool can_scan = leaks_can_scan(report->analysis) && !(options->why && options->scan);
    if (!options->why && (has_holders(&report->findings) || (has_chains && !can_scan)))
        prose_suggest(report, "What holds it", "leaks", "--why", NULL);
    else if (can_scan)
        prose_suggest(report, "What holds it", "leaks", "--scan --why", NULL);
    else if (options->why && !options->scan)
        prose_print(report, STYLE_PLAIN,
                    "For more holders, run memtrack snapshot PID while the program has the memory.");
}
