#include "analysis/findings/contents.h"

#include <fnmatch.h>

#include "analysis/stacks/names.h"
#include "base/lines.h"
#include "base/text.h"

EMBED_TEXT(built_in_contents, "data/contents.txt");

enum { NO_MATCH = INT32_MAX, LEAST_TYPE_SHARE = 6 };

/* The frames that the user's line called, innermost first. */
struct callees {
    VECTOR(struct frame) frames;
    VECTOR(char *) functions; /* folded; NULL for a frame with no name */
};

static void callees_deinit(struct callees *callees)
{
    VECTOR_EACH (function, &callees->functions)
        free(*function);
    VECTOR_FREE(&callees->functions);
    VECTOR_FREE(&callees->frames);
}

static void list_callees(struct callees *callees, struct analysis *analysis, uint32_t stack_id)
{
    struct frame_position end = attribution_find_user_line(analysis->attribution, stack_id).position;
    struct frame_position position = {stack_id, 0};
    struct frame frame;

    while (position.node >= end.node &&
           stack_table_next_frame(&analysis->stacks, analysis->recording, &position, &frame)) {
        *VECTOR_ADD(&callees->frames) = frame;
        *VECTOR_ADD(&callees->functions) = frame.function ? name_fold(frame.function) : NULL;
    }
}

/* Returns the depth of the innermost frame that a line of the rules matches. A heap that matches beats any frame. */
static int32_t match(const char *line, const struct callees *callees, const char *heap)
{
    if (line_take_keyword(&line, "heap"))
        return strcmp(line, heap) == 0 ? -1 : NO_MATCH;
    bool of_function = line_take_keyword(&line, "function");
    bool of_module = !of_function && line_take_keyword(&line, "module");
    bool of_file = !of_function && !of_module && line_take_keyword(&line, "file");

    for (size_t depth = 0; depth < callees->frames.count; depth++) {
        const struct frame *frame = &callees->frames.items[depth];
        const char *function = callees->functions.items[depth];

        if ((of_function && function && fnmatch(line, function, 0) == 0) ||
            (of_module && frame->module_path && module_matches(line, frame->module_path)) ||
            (of_file && frame->file && path_matches(line, frame->file)))
            return (int32_t)depth;
    }
    return NO_MATCH;
}

/* Returns the text of the rules from the start of the best one, or "" if none matches. */
static const char *choose_rule(const struct callees *callees, const char *heap)
{
    CLEANUP(lines_deinit) struct lines lines = {.rest = built_in_contents};
    int32_t best_depth = NO_MATCH;
    const char *best = "";
    const char *current = "";

    for (const char *start = lines.rest; lines_next(&lines); start = lines.rest) {
        int32_t depth = match(lines.line, callees, heap);

        current = text_starts_with(lines.line, "contents ") ? start : current;
        if (depth < best_depth) {
            best_depth = depth;
            best = current;
        }
    }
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
    CLEANUP(callees_deinit) struct callees callees = {0};
    struct heap_traits traits = analysis_find_heap(finding->process, finding->heap)->traits;
    size_t sentences = finding->advice.count;

    list_callees(&callees, analysis, finding->stack_id);
    CLEANUP(lines_deinit) struct lines lines = {.rest = choose_rule(&callees, finding->heap)};
    while (lines_next(&lines)) {
        const char *line = lines.line;

        if (line_take_keyword(&line, "contents")) {
            if (finding->what)
                break;
            finding->what = text_copy(line);
        } else if (line_take_keyword(&line, finding->kind == FINDING_LOST ? "lost" : "say")) {
            finding_advise(finding, "%s", line);
        }
    }
    /* A rule that gave advice says more than a type's name would, so its name for the blocks is kept. */
    const char *type = finding->advice.count == sentences ? find_type(finding, analysis, history) : NULL;
    if (type && (!finding->what || traits.holds_python_objects)) {
        free(finding->what);
        finding->what = text_copy(type);
    }
    if (!finding->what)
        finding->what = describe_unknown(finding, traits, analysis);
}
