#include "analysis/findings/finding.h"

#include <limits.h>

#include "analysis/stacks/names.h"
#include "base/text.h"
#include "base/units.h"

const char *const finding_kind_names[FINDING_KINDS] = {
    "lost",    "growing",       "grew",   "garbage", "allocator_free", "pool_free",
    "filling", "copy_on_write", "shared", "stacks",  "unexplained",    "out_of_memory",
};

struct finding *finding_add(struct finding_list *list, enum finding_kind kind, const struct process *process,
                            uint64_t bytes)
{
    struct finding *finding = VECTOR_ADD(list);

    *finding = (struct finding){.kind = kind, .process = process, .processes = 1, .bytes = bytes};
    return finding;
}

void finding_remove(struct finding_list *list, struct finding *finding)
{
    finding_deinit(finding);
    list->count--;
    memmove(finding, finding + 1, (size_t)(list->items + list->count - finding) * sizeof *finding);
}

bool finding_shares_line(const struct finding *one, const struct finding *other)
{
    if (one->line.line != other->line.line || !text_is_same(one->line.file, other->line.file))
        return false;
    return (one->line.file && one->line.line) || (text_is_same(one->line.function, other->line.function) &&
                                                  text_is_same(one->line.module, other->line.module) &&
                                                  (one->line.function || one->line.offset == other->line.offset));
}

void finding_locate(struct finding *finding, struct analysis *analysis, uint32_t stack_id)
{
    if (!stack_id || stack_id >= analysis->stacks.nodes.count)
        return;
    finding->stack_id = stack_id;
    finding->module = analysis_owner_frame(analysis, stack_id).module;
    finding->line = analysis_user_frame(analysis, stack_id);
    finding->is_inferred = attribution_is_inferred(analysis->attribution, stack_id);
}

void finding_advise(struct finding *finding, const char *format, ...)
{
    char *sentence = TEXT_FORMAT_ARGUMENTS(format);

    *VECTOR_ADD(&finding->advice) = sentence;
}

void finding_guess(struct finding *finding, const char *sentence)
{
    if (finding->advice.count < CHAR_BIT * sizeof finding->guesses)
        finding->guesses |= 1U << finding->advice.count;
    finding_advise(finding, "%s", sentence);
}

void finding_replace_guesses(struct finding *finding, char *sentence)
{
    size_t kept = 0;

    VECTOR_EACH (old, &finding->advice) {
        if (finding->guesses & 1)
            free(*old);
        else
            finding->advice.items[kept++] = *old;
        finding->guesses >>= 1;
    }
    finding->advice.count = kept;
    *VECTOR_ADD_FIRST(&finding->advice) = sentence;
}

void finding_deinit(struct finding *finding)
{
    named_holders_deinit(&finding->holders);
    VECTOR_FREE_EACH(&finding->advice, free);
    free(finding->source);
    free(finding->what);
    free(finding->headline);
}

char *finding_describe(const struct finding *finding)
{
    char *text = text_format("%s%s %s", finding->is_estimate ? "About " : "", size_format(finding->bytes).text,
                             finding->headline);

    if (finding_rate(finding))
        text_append(&text, ", ", "%s %s a second", finding->kind == FINDING_GROWING ? "by" : "and rises by",
                    size_format(finding_rate(finding)).text);
    return text;
}

char *finding_describe_line(const struct finding *finding)
{
    const struct frame *line = &finding->line;
    char *text = line->function && !line->python ? name_fold(line->function) : text_copy(line->function);

    if (line->file && line->line)
        text_append(&text, " at ", "%s:%u", line->file, line->line);
    else if (line->module && text)
        text_append(&text, " in ", "%s", line->module);
    else if (line->module)
        text = text_format("%s+0x%llx", line->module, (unsigned long long)line->offset);
    return text;
}
