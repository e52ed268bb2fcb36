#include "analysis/findings/wording.h"

#include "analysis/leaks/leaks.h"
#include "analysis/stacks/labels.h"
#include "base/text.h"
#include "base/units.h"

enum {
    EARLY_SHARE = 4, /* a snapshot that has less than a quarter of a finding is said to be early */
    MINOR_SHARE = 6, /* shares are shown only if the main holder lacks over a sixth */
};

/* Takes ownership of `words`. If it is NULL, no row is added. */
static void add_row(struct finding_text *text, enum finding_field field, const char *label, char *words)
{
    if (words)
        *VECTOR_ADD(&text->rows) = (struct finding_row){field, label, words};
}

static char *describe_line(const struct finding *finding)
{
    char *text = finding_describe_line(finding);

    if (text && finding->is_inferred)
        text_append(&text, " ", "(inferred: it was calling the library whose own thread allocated)");
    return text;
}

static char *describe_contents(const struct finding *finding)
{
    char *text = text_copy(finding->what);

    if (finding->blocks)
        text_append(&text, ", ", "%s%s block%s", finding->is_estimate ? "about " : "",
                    count_format(finding->blocks).text, plural(finding->blocks));
    if (finding->module && finding->kind == FINDING_OUT_OF_MEMORY)
        text_append(&text, "; ", "the line calls into %s", finding->module);
    else if (finding->module)
        text_append(&text, ", ", "allocated by %s", finding->module);
    if (finding->is_estimate)
        text_append(&text, " ", "(estimated from a sample)");
    if (finding->pinned_bytes)
        text_append(&text, "; ", "they also pin %s of free memory between them",
                    size_format(finding->pinned_bytes).text);
    return text;
}

static char *describe_holder(const struct finding *finding, const struct named_holder *holder)
{
    char *text = text_copy(holder->role == ROLE_LOST ? "none: nothing points to them" : holder->label);

    if (holder->role != ROLE_LOST && holder->contents.telling && !strstr(finding->what, holder->contents.telling) &&
        !strstr(holder->label, holder->contents.telling))
        text_append(&text, ", ", "with %s objects", holder->contents.telling);
    return text;
}

static void add_holders(struct finding_text *text, const struct finding *first, const struct finding *finding)
{
    const struct named_holders *holders = &finding->holders;
    const struct named_holder *main_holder = named_holders_find_main(holders);

    if (main_holder && main_holder->bytes >= holders->total_bytes - holders->total_bytes / MINOR_SHARE) {
        add_row(text, FIELD_HOLDER, "Holder", describe_holder(finding, main_holder));
    } else {
        VECTOR_EACH (holder, holders) {
            AUTO_FREE char *name = describe_holder(finding, holder);

            add_row(text, FIELD_HOLDER, holder == holders->items ? "Holders" : "",
                    text_format("%s in %s", share_format(holder->bytes, holders->total_bytes).text, name));
        }
    }
    bool is_same_snapshot = first != finding && first->holders.count && first->holders.ms == holders->ms;
    if (holders->count && !is_same_snapshot && holders->total_bytes < finding->bytes / finding->processes / EARLY_SHARE)
        add_row(text, FIELD_HOLDER, "",
                text_format("(seen at %s, when there was only %s)", duration_format(holders->ms).text,
                            size_format(holders->total_bytes).text));
}

static bool shares_advice(const struct finding *earlier, const struct finding *finding, const char *sentence)
{
    for (; earlier < finding; earlier++)
        VECTOR_EACH (said, &earlier->advice)
            if (strcmp(*said, sentence) == 0)
                return true;
    return false;
}

static void add_advice(struct finding_text *text, const struct finding *first, const struct finding *finding)
{
    const char *label = "Change";

    VECTOR_EACH (sentence, &finding->advice) {
        if (shares_advice(first, finding, *sentence))
            continue;
        add_row(text, FIELD_ADVICE, label, text_copy(*sentence));
        label = "";
    }
}

/* Returns NULL if only one process passes the filter. */
static char *describe_process(const struct finding *finding, const struct analysis *analysis)
{
    size_t candidates = 0;

    VECTOR_EACH (process, &analysis->recording->processes)
        if (filter_has_process(&analysis->filter, process))
            candidates++;
    if (candidates <= 1)
        return NULL;
    AUTO_FREE char *label = label_process(finding->process);
    char *text = finding->processes > 1 ? text_format("%zu processes, most in", finding->processes) : NULL;
    text_append(&text, " ", "%s", label);
    return text;
}

struct finding_text finding_text_make(const struct findings *findings, const struct finding *finding,
                                      const struct analysis *analysis)
{
    AUTO_FREE char *summary = finding_describe(finding);
    struct finding_text text = {.headline = text_format("%s.", summary)};

    add_row(&text, FIELD_LINE, "Where", describe_line(finding));
    add_row(&text, FIELD_SOURCE, "", text_copy(finding->source));
    add_row(&text, FIELD_CONTENTS, "What", describe_contents(finding));
    add_holders(&text, findings->list.items, finding);
    add_row(&text, FIELD_PROCESS, "In", describe_process(finding, analysis));
    add_advice(&text, findings->list.items, finding);
    return text;
}

const char *finding_text_find(const struct finding_text *text, enum finding_field field)
{
    VECTOR_EACH (row, &text->rows)
        if (row->field == field)
            return row->text;
    return NULL;
}

void finding_text_deinit(struct finding_text *text)
{
    free(text->headline);
    VECTOR_EACH (row, &text->rows)
        free(row->text);
    VECTOR_FREE(&text->rows);
}

char *findings_describe_unscanned(const struct findings *findings, const struct analysis *analysis)
{
    const char *hint = leaks_can_scan(analysis) ? "; add --scan to memtrack leaks to do that now" : "";

    if (!findings->unscanned_processes)
        return NULL;
    return text_format("%s not searched for lost blocks%s.",
                       findings->is_scanned ? "Some processes were" : "Memory was",
                       analysis->recording->estimated ? ", which needs a recording without --sample" : hint);
}
