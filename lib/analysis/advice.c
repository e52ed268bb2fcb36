#include "analysis/advice.h"

#include <sys/param.h>

#include "analysis/footprint.h"
#include "base/lines.h"
#include "base/text.h"
#include "base/units.h"

enum { PERCENT = 100, FIRST_LARGE_CLASS = 18, LAST_LARGE_CLASS = 25 };

EMBED_TEXT(built_in_advice, "data/advice.txt");

struct evidence {
    struct analysis *analysis;
    const struct process *process;
    struct footprint footprint;
    struct timeline timeline;
    bool has_failed;
    struct error *error;
};

struct count {
    const struct stack_table *stacks;
    const bool *matching;          /* by stack; NULL to count large blocks */
    uint64_t bytes[UINT8_MAX + 1]; /* by heap */
};

static void count_tally(const struct tally *tally, void *context)
{
    struct count *count = context;
    const struct tally_key *key = &tally->key;

    if (count->matching)
        count->bytes[key->heap] +=
            key->stack_id < count->stacks->nodes.count && count->matching[key->stack_id] ? tally->peak_bytes : 0;
    else if (key->heap == HEAP_MALLOC && key->size_class >= FIRST_LARGE_CLASS && key->size_class <= LAST_LARGE_CLASS)
        count->bytes[key->heap] += tally->bytes;
}

/* In the heap that has most. */
static uint64_t count_bytes(struct evidence *evidence, const bool *matching)
{
    struct count count = {.stacks = &evidence->analysis->stacks, .matching = matching};
    uint64_t most = 0;

    evidence->has_failed |= !recording_visit_tallies(evidence->analysis->recording, evidence->process, count_tally,
                                                     &count, evidence->error);
    for (size_t heap = 0; heap < ARRAY_LENGTH(count.bytes); heap++)
        most = MAX(most, count.bytes[heap]);
    return most;
}

static uint64_t measure_under(struct evidence *evidence, const char *names, uint64_t least)
{
    struct analysis *analysis = evidence->analysis;
    const struct heap_row *heaps = evidence->process->heaps.items;

    if (MAX(heaps[HEAP_MALLOC].peak_bytes, heaps[HEAP_MMAP].peak_bytes) < least)
        return 0;
    AUTO_FREE bool *matching = filter_match_functions(&analysis->stacks, names);
    return matching ? count_bytes(evidence, matching) : 0;
}

/* What is resident is known only for all pools together, and what is reserved for each. */
static uint64_t measure_idle(const struct evidence *evidence, const char *heap)
{
    const struct memory_row *sample = evidence->footprint.last;
    uint64_t idle = 0;

    if (!sample)
        return 0;
    VECTOR_EACH (point, &evidence->timeline)
        if (point->ms <= sample->ms && strcmp(point->heap, heap) == 0)
            idle = (uint64_t)MAX(point->reserved_bytes - (int64_t)point->live_bytes, 0);
    return MIN(idle, sample->parts[PART_POOL_FREE]);
}

/* A fact that is surely less than `least` may be given as 0. */
static uint64_t measure(struct evidence *evidence, const char *fact, uint64_t least)
{
    const struct memory_row *sample = evidence->footprint.idlest;
    uint64_t idle = sample && sample->glibc_arenas ? sample->parts[PART_ALLOCATOR_FREE] : 0;

    if (line_take_keyword(&fact, "under"))
        return measure_under(evidence, fact, least);
    if (line_take_keyword(&fact, "idle"))
        return measure_idle(evidence, fact);
    if (strcmp(fact, "large-blocks") == 0)
        return count_bytes(evidence, NULL);
    if (strcmp(fact, "glibc-arenas") == 0)
        return sample ? sample->glibc_arenas : 0;
    if (strcmp(fact, "glibc-free-percent") == 0)
        return idle && sample->rss ? idle * PERCENT / sample->rss : 0;
    return strcmp(fact, "glibc-free") == 0 ? idle : 0;
}

struct rule {
    struct advice advice;
    bool applies;
    uint64_t size; /* of the first fact */
};

static void check_condition(struct evidence *evidence, struct rule *rule, const char *condition)
{
    const char *amount = strrchr(condition, ' ');
    AUTO_FREE char *fact = text_format("%.*s", amount ? (int)(amount - condition) : 0, condition);
    uint64_t least = 0;
    struct error unused;

    rule->applies = amount && size_parse(amount + 1, &least, &unused);
    uint64_t value = rule->applies ? measure(evidence, fact, least) : 0;
    rule->applies &= value >= least;
    rule->size = rule->size ? rule->size : value;
}

static void add_sentence(struct rule *rule, const char *text)
{
    const char *gap = strstr(text, "{}");

    if (gap)
        text_append(&rule->advice.text, " ", "%.*s%s%s", (int)(gap - text), text, size_format(rule->size).text,
                    gap + strlen("{}"));
    else
        text_append(&rule->advice.text, " ", "%s", text);
}

static void advice_deinit(struct advice *advice)
{
    free(advice->name);
    free(advice->text);
}

typedef VECTOR(struct rule) rule_vector;

static void apply_rules(struct evidence *evidence, rule_vector *rules)
{
    CLEANUP(lines_deinit) struct lines lines = {.rest = built_in_advice};
    struct rule *rule = NULL;

    while (lines_next(&lines)) {
        const char *line = lines.line;

        if (line_take_keyword(&line, "advice"))
            *(rule = VECTOR_ADD(rules)) = (struct rule){{evidence->process, text_copy(line), NULL}, true, 0};
        else if (rule && rule->applies && line_take_keyword(&line, "when"))
            check_condition(evidence, rule, line);
        else if (rule && rule->applies && line_take_keyword(&line, "say"))
            add_sentence(rule, line);
    }
}

/* Each process yields all the rules, in the same order. */
static bool consider_process(struct analysis *analysis, const struct process *process, rule_vector *best,
                             struct error *error)
{
    struct evidence evidence = {.analysis = analysis, .process = process, .error = error};
    rule_vector rules = {0};

    evidence.has_failed = !footprint_load(&evidence.footprint, analysis, process, error) ||
                          !timeline_load(&evidence.timeline, analysis->recording, process, error);
    if (!evidence.has_failed)
        apply_rules(&evidence, &rules);
    for (size_t index = 0; index < rules.count; index++) {
        struct rule *kept = index < best->count ? &best->items[index] : VECTOR_ADD(best);
        bool is_better = rules.items[index].applies && rules.items[index].size > kept->size;

        advice_deinit(is_better ? &kept->advice : &rules.items[index].advice);
        *kept = is_better ? rules.items[index] : *kept;
    }
    VECTOR_FREE(&rules);
    footprint_deinit(&evidence.footprint);
    timeline_deinit(&evidence.timeline);
    return !evidence.has_failed;
}

bool advice_gather(struct advice_list *list, struct analysis *analysis, struct error *error)
{
    rule_vector best = {0};
    bool is_read = true;

    VECTOR_EACH (process, &analysis->recording->processes)
        is_read = is_read && (!filter_has_process(&analysis->filter, process) ||
                              consider_process(analysis, process, &best, error));
    VECTOR_EACH (rule, &best)
        if (rule->applies)
            *VECTOR_ADD(list) = rule->advice;
    VECTOR_FREE(&best);
    return is_read;
}

void advice_list_deinit(struct advice_list *list)
{
    VECTOR_EACH (advice, list)
        advice_deinit(advice);
    VECTOR_FREE(list);
}
