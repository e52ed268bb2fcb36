#include "analysis/findings/advice.h"

#include <fnmatch.h>

#include "base/constants.h"
#include "base/lines.h"
#include "base/text.h"
#include "base/units.h"

/* The size classes of the fact `large-blocks`: above 128 KiB, and up to 32 MiB. */
enum { FIRST_LARGE_CLASS = 18, LAST_LARGE_CLASS = 25 };

EMBED_TEXT(built_in_advice, "data/advice.txt");

/* What a `when` line can test. data/advice.txt explains each. */
enum fact { FACT_UNDER, FACT_LARGE_BLOCKS, FACT_FREE, FACT_FREE_PERCENT, FACT_GLIBC_ARENAS, FACTS };

static const char *const fact_names[FACTS] = {"under", "large-blocks", "free", "free-percent", "glibc-arenas"};

/* What the rules are tried on: a process, or with no `breakdown` only the stack of `finding`. */
struct subject {
    struct analysis *analysis;
    const struct rss_breakdown *breakdown;
    const struct free_space *free_spaces;
    size_t free_space_count;
    struct finding *finding; /* if set, it is about the stack or the only free space, and gets the remedies */
    bool has_failed;
    struct error *error;
};

struct count {
    const struct stack_tree *stacks;
    const bool *matching; /* by stack; NULL to count large blocks */
    const struct heap_row *heaps;
    uint64_t bytes[UINT8_MAX + 1]; /* by heap */
};

static void count_counter_set(const struct counter_set *counter_set, void *context)
{
    struct count *count = context;
    const struct counter_set_key *key = &counter_set->key;

    if (count->matching)
        count->bytes[key->heap] +=
            key->stack_id < count->stacks->nodes.count && count->matching[key->stack_id] ? counter_set->peak_bytes : 0;
    else if (count->heaps[key->heap].traits.is_program_malloc && key->size_class >= FIRST_LARGE_CLASS &&
             key->size_class <= LAST_LARGE_CLASS)
        count->bytes[key->heap] += counter_set->bytes;
}

/* Counts the bytes of the matching stacks, or of large blocks, in the heap that has most. */
static uint64_t count_bytes(struct subject *subject, const bool *matching)
{
    struct count count = {
        .stacks = &subject->analysis->stacks, .matching = matching, .heaps = subject->breakdown->process->heaps.items};
    uint64_t most = 0;

    subject->has_failed |= !recording_visit_counter_sets(subject->analysis->recording, subject->breakdown->process,
                                                         count_counter_set, &count, subject->error);
    for (size_t heap = 0; heap < ARRAY_LENGTH(count.bytes); heap++)
        most = MAX(most, count.bytes[heap]);
    return most;
}

static uint64_t measure_under(struct subject *subject, const char *names, uint64_t least)
{
    struct analysis *analysis = subject->analysis;
    const struct heap_row *heaps = subject->breakdown->process->heaps.items;

    if (MAX(heaps[HEAP_MALLOC].peak_bytes, heaps[HEAP_MMAP].peak_bytes) < least)
        return 0;
    AUTO_FREE bool *matching = filter_match_functions(&analysis->stacks, names);
    return matching ? count_bytes(subject, matching) : 0;
}

static bool is_under(const struct analysis *analysis, uint32_t stack_id, const char *names)
{
    struct frame frame;

    for (struct frame_position position = {stack_id, 0}; stack_tree_next_frame(&analysis->stacks, &position, &frame);) {
        AUTO_FREE char *words = text_copy(names);

        for (char *rest = words; frame.function && rest;)
            if (strstr(frame.function, strsep(&rest, " ")))
                return true;
    }
    return false;
}

/* A fact that is surely less than `least` may be given as 0. A stack that matches passes whatever its size. */
static uint64_t measure(struct subject *subject, const struct free_space *free_space, enum fact fact, const char *names,
                        uint64_t least)
{
    if (!subject->breakdown)
        return fact == FACT_UNDER && is_under(subject->analysis, subject->finding->stack_id, names) ? least : 0;
    if (fact == FACT_UNDER)
        return subject->finding ? 0 : measure_under(subject, names, least);
    if (fact == FACT_LARGE_BLOCKS)
        return count_bytes(subject, NULL);
    if (!free_space)
        return 0;
    const struct memory_row *sample = subject->breakdown->most_free;
    if (fact == FACT_FREE_PERCENT)
        return free_space->is_wasteful ? PERCENT : free_space->most * PERCENT / MAX(sample->rss, 1);
    return fact == FACT_GLIBC_ARENAS ? sample->glibc_arenas : free_space->most;
}

struct rule {
    struct advice advice;
    const struct free_space *free_space;
    bool applies;
    uint64_t size; /* the value of its first fact */
};

/* A condition is a fact, then for `under` the names of functions, and last the least amount. */
static void check_condition(struct subject *subject, struct rule *rule, const char *condition)
{
    const char *amount = strrchr(condition, ' ');
    enum fact fact = 0;
    uint64_t least = 0;
    struct error unused;

    while (fact < FACTS && !line_take_keyword(&condition, fact_names[fact]))
        fact++;
    rule->applies = fact != FACTS && amount && size_parse(amount + 1, &least, &unused);
    if (!rule->applies)
        return;
    AUTO_FREE char *names = text_format("%.*s", (int)MAX(amount - condition, 0), condition);
    uint64_t value = measure(subject, rule->free_space, fact, names, least);
    rule->applies = value >= least;
    rule->size = rule->size ? rule->size : value;
}

static void choose_free_space(const struct subject *subject, struct rule *rule, const char *glob)
{
    for (size_t index = 0; index < subject->free_space_count; index++) {
        const struct free_space *free_space = &subject->free_spaces[index];

        if (fnmatch(glob, free_space->name, 0) == 0 && (!rule->free_space || free_space->most > rule->free_space->most))
            rule->free_space = free_space;
    }
    rule->applies = rule->free_space;
}

/* The caller frees the result. */
static char *fill_gap(const char *text, const char *gap, const char *filling)
{
    const char *found = strstr(text, gap);

    return found ? text_format("%.*s%s%s", (int)(found - text), text, filling, found + strlen(gap)) : text_copy(text);
}

static void add_sentence(struct rule *rule, const char *text)
{
    AUTO_FREE char *sized = fill_gap(text, "{}", size_format(rule->size).text);
    AUTO_FREE char *named = fill_gap(sized, "{name}", rule->free_space ? rule->free_space->name : "");

    text_append(&rule->advice.text, " ", "%s", named);
}

static void advice_deinit(struct advice *advice)
{
    free(advice->name);
    free(advice->text);
}

typedef VECTOR(struct rule) rule_vector;

static void apply_line(struct subject *subject, struct rule *rule, const char *line)
{
    if (line_take_keyword(&line, "for")) {
        choose_free_space(subject, rule, line);
    } else if (line_take_keyword(&line, "when")) {
        check_condition(subject, rule, line);
    } else if (line_take_keyword(&line, "say")) {
        add_sentence(rule, line);
    } else if (line_take_keyword(&line, "try")) {
        add_sentence(rule, line);
        if (subject->finding)
            finding_advise(subject->finding, "%s", line);
    }
}

static void apply_rules(struct subject *subject, rule_vector *rules)
{
    CLEANUP(lines_deinit) struct lines lines = {.rest = built_in_advice};
    struct rule *rule = NULL;

    while (lines_next(&lines)) {
        const char *line = lines.line;

        if (line_take_keyword(&line, "advice")) {
            rule = VECTOR_ADD(rules);
            *rule = (struct rule){.advice.name = text_copy(line), .applies = true};
        } else if (rule && rule->applies) {
            apply_line(subject, rule, line);
        }
    }
}

/* Keeps in `best`, for each rule, the process with the largest first fact. Every process yields all rules, in order. */
static bool consider_process(struct analysis *analysis, const struct process *process, rule_vector *best,
                             struct error *error)
{
    CLEANUP(rss_breakdown_deinit) struct rss_breakdown breakdown = {0};
    CLEANUP(free_spaces_deinit) struct free_spaces free_spaces = {0};
    AUTO_FREE_VECTOR rule_vector rules = {0};

    if (!rss_breakdown_load(&breakdown, analysis, process, error) ||
        !free_spaces_find(&free_spaces, analysis, &breakdown, error))
        return false;
    struct subject subject = {analysis, &breakdown, free_spaces.items, free_spaces.count, .error = error};
    apply_rules(&subject, &rules);
    for (size_t index = 0; index < rules.count; index++) {
        struct rule *kept = VECTOR_AT(best, index);
        struct rule *rule = &rules.items[index];

        if (rule->applies && rule->size > kept->size) {
            advice_deinit(&kept->advice);
            *kept = *rule;
            kept->advice.process = process;
        } else {
            advice_deinit(&rule->advice);
        }
    }
    return !subject.has_failed;
}

bool advice_gather(struct advice_list *list, struct analysis *analysis, struct error *error)
{
    AUTO_FREE_VECTOR rule_vector best = {0};
    bool is_read = true;

    VECTOR_EACH (process, &analysis->recording->processes)
        if (is_read && filter_has_process(&analysis->filter, process))
            is_read = consider_process(analysis, process, &best, error);
    VECTOR_EACH (rule, &best)
        if (rule->applies)
            *VECTOR_ADD(list) = rule->advice;
    return is_read;
}

void advice_list_deinit(struct advice_list *list)
{
    VECTOR_EACH (advice, list)
        advice_deinit(advice);
    VECTOR_FREE(list);
}

/* Applies the rules only for the remedies that they give the subject's finding. */
static bool add_remedies(struct subject subject)
{
    AUTO_FREE_VECTOR rule_vector rules = {0};

    apply_rules(&subject, &rules);
    VECTOR_EACH (rule, &rules)
        advice_deinit(&rule->advice);
    return !subject.has_failed;
}

bool advice_add_for_stack(struct finding *finding, struct analysis *analysis)
{
    size_t known = finding->advice.count;

    add_remedies((struct subject){analysis, .finding = finding});
    return finding->advice.count > known;
}

bool advice_add_for_free_space(struct finding *finding, struct analysis *analysis,
                               const struct rss_breakdown *breakdown, const struct free_space *free_space,
                               struct error *error)
{
    return add_remedies((struct subject){analysis, breakdown, free_space, 1, finding, .error = error});
}
