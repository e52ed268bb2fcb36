#include "hooks/survey.h"

#include <stdio.h>

#include "base/text.h"
#include "wire/protocol.h"

/* The C++ runtime's operator delete is one jump to free. */
enum { LARGEST_FORWARDER = 16 };

struct search {
    struct hook_survey *survey;
    bool has_malloc;
    bool has_free;
    bool has_new;
    uint64_t delete_size; /* 0 if it has none */
    bool has_runtime;
};

static void note_standard_symbol(struct search *search, const struct code_symbol *symbol)
{
    search->has_malloc |= strcmp(symbol->name, "malloc") == 0;
    search->survey->exports_malloc |= strcmp(symbol->name, "malloc") == 0 && symbol->is_exported;
    search->has_free |= strcmp(symbol->name, "free") == 0;
    search->has_new |= strcmp(symbol->name, "_Znwm") == 0;
    if (text_starts_with(symbol->name, "_ZdlPv") && (!search->delete_size || strcmp(symbol->name, "_ZdlPv") == 0))
        search->delete_size = symbol->size ? symbol->size : 1;
}

static void note_symbol(const struct code_symbol *symbol, void *context)
{
    struct search *search = context;
    struct hook_survey *survey = search->survey;
    const char *suffix = symbol->is_function ? strpbrk(symbol->name, ".@") : NULL;
    bool is_clone = suffix && (text_starts_with(suffix, ".constprop") || text_starts_with(suffix, ".isra")) &&
                    !strstr(suffix, ".cold");

    if (!symbol->is_function ||
        (suffix && !is_clone && (!text_starts_with(suffix, ".lto_priv") || strstr(suffix, ".cold"))))
        return;
    AUTO_FREE char *stem = suffix ? text_format("%.*s", (int)(suffix - symbol->name), symbol->name) : NULL;
    const struct hook_rule *rule = hook_rules_match(survey->rules, stem ? stem : symbol->name);
    if (!rule)
        return;
    struct family_evidence *evidence = &survey->families[rule->family];
    evidence->has_clue |= rule->kind == RULE_CLUE;
    evidence->is_excluded |= rule->kind == RULE_UNLESS;
    if (rule->kind != RULE_HOOK)
        return;
    evidence->has_free |= rule->signature.action == WIRE_ACTION_FREE && !is_clone;
    note_standard_symbol(search, symbol);
    struct hook_match *match = VECTOR_ADD(&survey->matches);
    *match = (struct hook_match){rule, symbol->address, symbol->size, symbol->is_exported, is_clone, ""};
    snprintf(match->name, sizeof match->name, "%s", strstr(rule->function, "::") ? rule->function : symbol->name);
}

/* Of the names that share an address, the first in the rules wins, unless one is the user's. */
static int compare_matches(const void *left_pointer, const void *right_pointer, void *rules)
{
    const struct hook_match *left = left_pointer;
    const struct hook_match *right = right_pointer;
    int users = (hook_rule_family(rules, right->rule)->kind == FAMILY_USER) -
                (hook_rule_family(rules, left->rule)->kind == FAMILY_USER);

    if (left->address != right->address)
        return left->address < right->address ? -1 : 1;
    if (left->rule != right->rule)
        return users ? users : left->rule < right->rule ? -1 : 1;
    return right->is_exported - left->is_exported;
}

/* A copy of the C++ runtime passes `new` on to malloc, where it is seen. */
static bool has_own_new(const struct search *search, const struct code_image *image)
{
    bool is_runtime = (image->soname && text_starts_with(image->soname, "libc++")) || search->has_runtime;

    return search->has_new && search->delete_size &&
           (search->survey->allocator || !is_runtime || search->delete_size > LARGEST_FORWARDER);
}

static bool applies(const struct search *search, const struct code_image *image, const struct hook_rule *rule)
{
    const struct hook_survey *survey = search->survey;

    switch (hook_rule_family(survey->rules, rule)->kind) {
    case FAMILY_STANDARD:
        return survey->has_malloc || (text_starts_with(rule->function, "_Z") && has_own_new(search, image));
    case FAMILY_SYSTEM:
        return survey->has_malloc && survey->exports_malloc;
    case FAMILY_USER:
        return true;
    default:
        return survey->families[rule->family].has_free && !survey->families[rule->family].is_excluded;
    }
}

static bool is_forwarder(const struct code_image *image, const struct hook_match *match)
{
    return image->soname &&
           (text_starts_with(image->soname, "libstdc++") || text_starts_with(image->soname, "libc++")) &&
           match->is_exported && !match->is_clone &&
           (text_starts_with(match->name, "_Zn") || text_starts_with(match->name, "_Zd"));
}

/* An old loader exports an allocator that it uses only while it starts up. */
static bool is_exempt(const struct code_image *image)
{
    return image->soname && (strcmp(image->soname, WIRE_TRACER_NAME) == 0 || text_starts_with(image->soname, "ld-"));
}

void hook_survey_init(struct hook_survey *survey, const struct hook_rules *rules, const struct code_image *image)
{
    struct search search = {.survey = survey};
    size_t kept = 0;

    *survey = (struct hook_survey){.rules = rules,
                                   .families = memory_allocate(rules->families.count, sizeof *survey->families)};
    if (!is_exempt(image))
        code_image_visit_symbols(image, note_symbol, &search);
    survey->has_malloc = search.has_malloc && search.has_free;
    for (size_t index = 0; index < rules->families.count; index++) {
        const struct hook_family *family = &rules->families.items[index];

        search.has_runtime |= family->kind == FAMILY_STANDARD && survey->families[index].has_clue;
        if (family->kind == FAMILY_ALLOCATOR && survey->families[index].has_free &&
            !survey->families[index].is_excluded)
            survey->allocator = family->name;
    }
    if (survey->matches.count)
        qsort_r(survey->matches.items, survey->matches.count, sizeof(struct hook_match), compare_matches,
                (void *)rules);
    VECTOR_EACH (match, &survey->matches) {
        if (!applies(&search, image, match->rule)) {
            if (is_forwarder(image, match))
                *VECTOR_ADD(&survey->forwarders) = *match;
        } else if (!kept || match->address != survey->matches.items[kept - 1].address) {
            survey->matches.items[kept++] = *match;
        }
    }
    survey->matches.count = kept;
}

void hook_survey_deinit(struct hook_survey *survey)
{
    VECTOR_FREE(&survey->matches);
    VECTOR_FREE(&survey->forwarders);
    free(survey->families);
}
