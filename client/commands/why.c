#include "client/commands/why.h"

#include <inttypes.h>

#include "analysis/leaks/leaks.h"
#include "base/text.h"
#include "base/units.h"
#include "client/output/page.h"
#include "client/output/places.h"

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
        name = thread->tid == path->root->tid ? thread->name : name;
    return name ? text_format("the %s of thread %d (%s)", part, path->root->tid, name)
                : text_format("the %s of thread %d", part, path->root->tid);
}

static char *describe_site(struct analysis *analysis, uint32_t stack_id)
{
    char *text = place_describe(analysis, attribution_find_owner(analysis->attribution, stack_id).position, true);
    struct frame python = analysis_python_frame(analysis, stack_id);
    AUTO_FREE char *line = place_line(&python);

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
    AUTO_FREE char *opening =
        text_format("%s is held by %s:", size_format(path.bytes).text, path.root ? root : "a lost block");
    table_put_note(table, opening);
    for (size_t index = 0; index < path.links.count; index++) {
        bool is_shown = index < LINKS_AT_EACH_END || index + LINKS_AT_EACH_END >= path.links.count;
        AUTO_FREE char *line = is_shown ? describe_link(analysis, &path.links.items[index]) : NULL;

        if (is_shown || index == LINKS_AT_EACH_END)
            table_put_note(table, is_shown ? line : "-> ... (--json has the whole chain)");
    }
}

static char *encode_link(struct records *records, const struct chain_link *link)
{
    AUTO_FREE char *site = records_encode_site(records, link->stack_id);
    AUTO_FREE char *heap = records_encode_json(link->heap);

    return text_format("{\"heap\": %s, \"blocks\": %" PRIu64 ", \"bytes\": %" PRIu64 ", %s}", heap, link->amount.blocks,
                       link->amount.bytes, site);
}

void why_put_value(struct records *records, const struct leaks *leaks, const struct group *row)
{
    struct analysis *analysis = leaks->groups->analysis;
    CLEANUP(reference_chain_deinit) struct reference_chain path = {0};
    bool is_json = records_are_json(records);
    AUTO_FREE char *chain = NULL;

    reference_chain_find(&path, leaks, row);
    if (!path.process) {
        records_put_null(records);
        return;
    }
    VECTOR_EACH (link, &path.links) {
        AUTO_FREE char *text = is_json ? encode_link(records, link) : describe_link(analysis, link);

        text_append(&chain, is_json ? ", " : " ", "%s", text);
    }
    AUTO_FREE char *description = describe_root(analysis, &path);
    AUTO_FREE char *root = records_encode_json(path.root ? description : NULL);
    AUTO_FREE char *kind = records_encode_json(path.root ? root_names[path.root->kind] : NULL);
    AUTO_FREE char *global = records_encode_json(path.global);
    AUTO_FREE char *module = records_encode_json(module_of(analysis, path.root));
    AUTO_FREE char *value =
        is_json ? text_format("{\"root\": %s, \"root_kind\": %s, \"global\": %s, \"module\": %s, \"bytes\": %" PRIu64
                              ", \"chain\": [%s]}",
                              root, kind, global, module, path.bytes, chain)
                : text_format("%s %s", description, chain);
    (is_json ? records_put_encoded : records_put_text)(records, value);
}

void why_suggest(struct report *report, const struct leaks *leaks)
{
    const struct options *options = report->options;

    if (leaks_can_scan(report->analysis) && !(options->why && options->scan))
        page_suggest(report, "What holds it", "leaks", "--scan --why", NULL);
    else if (leaks->scanned_growing_bytes > leaks->totals[VERDICT_GROWING].bytes / 2 && !options->why)
        page_suggest(report, "What holds it", "leaks", "--why", NULL);
}
