#include "analysis/findings/contents.h"

#include "analysis/stacks/names.h"
#include "base/lines.h"
#include "base/text.h"

EMBED_TEXT(built_in_contents, "data/contents.txt");

enum { NO_MATCH = INT32_MAX, LEAST_TYPE_SHARE = 6 };

/* A frame that the user's line called, as the texts that rules match. Each may be NULL, and the function is folded. */
struct callee {
    char *function;
    const char *module_path;
    const char *file;
};

typedef VECTOR(struct callee) callee_vector;

/* Lists them innermost first. */
static void list_callees(callee_vector *callees, struct analysis *analysis, uint32_t stack_id)
{
    struct frame_position end = attribution_find_user_line(analysis->attribution, stack_id).position;
    struct frame_position position = {stack_id, 0};
    struct frame frame;

    while (position.node >= end.node && stack_tree_next_frame(&analysis->stacks, &position, &frame))
        *VECTOR_ADD(callees) =
            (struct callee){frame.function ? name_fold(frame.function) : NULL, frame.module_path, frame.file};
}

/* Returns the depth of the innermost frame that a line of the rules matches. A heap that matches beats any frame. */
static int32_t match(const char *line, const callee_vector *callees, const char *heap)
{
    if (line_take_keyword(&line, "heap"))
        return strcmp(line, heap) == 0 ? -1 : NO_MATCH;
    enum rule_subject subject = rule_take_subject(&line);

    for (size_t depth = 0; subject != RULE_SUBJECTS && depth < callees->count; depth++) {
        const struct callee *callee = &callees->items[depth];
        const char *texts[RULE_SUBJECTS] = {
            [RULE_MODULE] = callee->module_path, [RULE_FUNCTION] = callee->function, [RULE_FILE] = callee->file};

        if (texts[subject] && rule_matches(subject, line, texts[subject]))
            return (int32_t)depth;
    }
    return NO_MATCH;
}

/* Returns the text of the rules from the start of the best one, or "" if none matches. */
static const char *choose_rule(const struct finding *finding, struct analysis *analysis)
{
    AUTO_FREE_VECTOR callee_vector callees = {0};
    CLEANUP(lines_deinit) struct lines lines = {.rest = built_in_contents};
    int32_t best_depth = NO_MATCH;
    const char *best = "";
    const char *current = "";

    list_callees(&callees, analysis, finding->stack_id);
    for (const char *start = lines.rest; lines_next(&lines); start = lines.rest) {
        int32_t depth = match(lines.line, &callees, finding->heap);

        current = text_starts_with(lines.line, "contents ") ? start : current;
        if (depth < best_depth) {
            best_depth = depth;
            best = current;
        }
    }
    VECTOR_EACH (callee, &callees)
        free(callee->function);
    return best;
}

static char *describe_unknown(const struct finding *finding, struct heap_traits traits, struct analysis *analysis)
{
    if (traits.holds_python_objects ||
        analysis_is_interpreter(analysis, attribution_find_owner(analysis->attribution, finding->stack_id).binary_id))
        return text_copy("Python objects");
    if (traits.holds_ranges)
        return text_copy("anonymous mappings");
    return text_format("blocks from %s", finding->heap);
}

/* The Python type that had most on the finding's line, or NULL unless it had over a sixth of the finding's bytes. */
static const char *find_type(const struct finding *finding, struct analysis *analysis,
                             const struct memory_history *history)
{
    CLEANUP(interner_deinit) struct interner names = {0};
    AUTO_FREE uint64_t *sums = memory_allocate(history->resident.count + 1, sizeof *sums); /* by name */
    const char *best = NULL;
    uint64_t most = finding->bytes / LEAST_TYPE_SHARE;

    VECTOR_EACH (series, &history->resident) {
        struct finding other = {0};
        uint64_t bytes = 0;

        if (series->kind == RESIDENT_OBJECTS)
            finding_locate(&other, analysis, series->stack_id);
        if (!other.stack_id || !finding_shares_line(finding, &other))
            continue;
        VECTOR_EACH (point, &series->points)
            bytes = MAX(bytes, point->bytes);
        uint64_t *sum = &sums[interner_add_text(&names, series->name)];
        *sum += bytes;
        best = *sum > most ? series->name : best;
        most = MAX(most, *sum);
    }
    return best;
}

void contents_describe(struct finding *finding, struct analysis *analysis, const struct memory_history *history)
{
    struct heap_traits traits = process_find_heap(finding->process, finding->heap)->traits;
    size_t sentences = finding->advice.count;
    CLEANUP(lines_deinit) struct lines lines = {.rest = choose_rule(finding, analysis)};

    while (lines_next(&lines)) {
        const char *line = lines.line;

        if (line_take_keyword(&line, "contents")) {
            if (finding->what)
                break;
            finding->what = text_copy(line);
        } else if (line_take_keyword(&line, finding->kind == FINDING_LOST ? "lost" : "say")) {
            finding_advise(finding, "%s", line);
        } else if (finding->kind != FINDING_LOST && line_take_keyword(&line, "guess")) {
            finding_guess(finding, line);
        }
    }
    /* A rule that gave advice says more than a type's name would, so its name for the blocks is kept. */
    const char *type = finding->advice.count == sentences ? find_type(finding, analysis, history) : NULL;
    if (type && (!finding->what || traits.holds_python_objects)) {
        free(finding->what);
        finding->what = text_copy(type);
    }
    finding->is_vague = !finding->what;
    if (!finding->what)
        finding->what = describe_unknown(finding, traits, analysis);
}
