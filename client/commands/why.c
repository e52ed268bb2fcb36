#include "client/commands/why.h"

#include <inttypes.h>

#include "analysis/leaks/leaks.h"
#include "base/text.h"
#include "base/units.h"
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

void why_put_notes(struct table *table, const struct leaks *leaks, const struct group *row)
{
    struct analysis *analysis = leaks->groups->analysis;
    CLEANUP(reference_chain_deinit) struct reference_chain path = {0};

    reference_chain_find(&path, leaks, row);
    if (!path.process) {
        table_put_note(table, "No scan has seen these blocks, so what holds them is not known.");
        return;
    }
    if (!path.root && path.links.count == 1)
        return;
    AUTO_FREE char *root = describe_root(analysis, &path);
    table_put_note(table, "%s is held by %s:", size_format(path.bytes).text, path.root ? root : "a lost block");
    for (size_t index = 0; index < path.links.count; index++) {
        bool is_shown = index < LINKS_AT_EACH_END || index + LINKS_AT_EACH_END >= path.links.count;
        AUTO_FREE char *line = is_shown ? describe_link(analysis, &path.links.items[index]) : NULL;

        if (is_shown || index == LINKS_AT_EACH_END)
            table_put_note(table, "%s", is_shown ? line : "-> ... (--json has the whole chain)");
    }
}

static void write_chain(struct records *records, const struct reference_chain *path, const char *root)
{
    struct json *json = &records->json;

    json_put_text(json, "root", path->root ? root : NULL);
    json_put_text(json, "root_kind", path->root ? root_names[path->root->kind] : NULL);
    json_put_text(json, "global", path->global);
    json_put_text(json, "module", module_of(records->report->analysis, path->root));
    json_put_count(json, "bytes", path->bytes);
    JSON_ARRAY (json, "chain") {
        VECTOR_EACH (link, &path->links) {
            JSON_OBJECT (json, NULL) {
                json_put_text(json, "heap", link->heap);
                json_put_count(json, "blocks", link->amount.blocks);
                json_put_count(json, "bytes", link->amount.bytes);
                records_write_site(records, link->stack_id);
            }
        }
    }
}

void why_put_value(struct records *records, const struct leaks *leaks, const struct group *row)
{
    struct analysis *analysis = leaks->groups->analysis;
    CLEANUP(reference_chain_deinit) struct reference_chain path = {0};

    reference_chain_find(&path, leaks, row);
    if (!path.process) {
        records_put_text(records, NULL);
        return;
    }
    AUTO_FREE char *description = describe_root(analysis, &path);
    if (records_are_json(records)) {
        JSON_OBJECT (&records->json, records_next_key(records))
            write_chain(records, &path, description);
        return;
    }
    VECTOR_EACH (link, &path.links) {
        AUTO_FREE char *text = describe_link(analysis, link);

        text_append(&description, " ", "%s", text);
    }
    records_put_text(records, description);
}

void why_suggest(struct report *report, const struct leaks *leaks)
{
    const struct options *options = report->options;

    if (leaks_can_scan(report->analysis) && !(options->why && options->scan))
        prose_suggest(report, "What holds it", "leaks", "--scan --why", NULL);
    else if (leaks->scanned_growing_bytes > leaks->totals[VERDICT_GROWING].bytes / 2 && !options->why)
        prose_suggest(report, "What holds it", "leaks", "--why", NULL);
}
