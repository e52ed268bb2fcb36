#include "hooks/detection.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/sort.h"
#include "base/text.h"
#include "wire/protocol.h"

/* The C++ runtime's operator delete is one jump to free, and so has at most this many bytes. */
enum { LARGEST_FORWARDER = 16 };

struct search {
    struct allocator_detection *detection;
    bool has_malloc;
    bool has_free;
    bool has_new;
    uint64_t delete_size; /* the size of operator delete; 0 if there is none */
    bool has_runtime;
    VECTOR(const struct hook_rule *) export_rules; /* the RULE_EXPORTS rules that apply to the module */
};

static void note_standard_symbol(struct search *search, const struct code_symbol *symbol)
{
    search->has_malloc |= strcmp(symbol->name, "malloc") == 0;
    search->detection->exports_malloc |= strcmp(symbol->name, "malloc") == 0 && symbol->is_exported;
    search->has_free |= strcmp(symbol->name, "free") == 0;
    search->has_new |= strcmp(symbol->name, "_Znwm") == 0;
    if (text_starts_with(symbol->name, "_ZdlPv") && (!search->delete_size || strcmp(symbol->name, "_ZdlPv") == 0))
        search->delete_size = symbol->size ? symbol->size : 1;
}

static void note_match(struct search *search, const struct code_symbol *symbol, const struct hook_rule *rule,
                       bool is_clone, bool is_shared)
{
    struct family_evidence *evidence = &search->detection->families[rule->family];

    evidence->has_clue |= rule->kind == RULE_CLUE;
    evidence->is_excluded |= rule->kind == RULE_UNLESS;
    if (rule->kind != RULE_HOOK)
        return;
    bool frees = rule->signature.action == WIRE_ACTION_FREE && !is_clone;
    evidence->has_free |= frees && !is_shared;
    evidence->has_shared_free |= frees && is_shared;
    evidence->has_allocation |= rule->signature.action == WIRE_ACTION_ALLOCATE && !is_shared;
    note_standard_symbol(search, symbol);
    struct hook_match *match = VECTOR_ADD(&search->detection->matches);
    *match = (struct hook_match){.rule = rule,
                                 .address = symbol->address,
                                 .size = symbol->size,
                                 .is_exported = symbol->is_exported,
                                 .is_clone = is_clone};
    snprintf(match->name, sizeof match->name, "%s", strstr(rule->function, "::") ? rule->function : symbol->name);
}

static void note_symbol(const struct code_symbol *symbol, void *context)
{
    struct search *search = context;
    struct allocator_detection *detection = search->detection;
    const char *suffix = strpbrk(symbol->name, ".@");
    bool is_clone = suffix && (text_starts_with(suffix, ".constprop") || text_starts_with(suffix, ".isra"));
    bool is_entry = !suffix || ((is_clone || text_starts_with(suffix, ".lto_priv")) && !strstr(suffix, ".cold"));

    if (!symbol->is_function || !is_entry)
        return;
    AUTO_FREE char *stem = suffix ? text_format("%.*s", (int)(suffix - symbol->name), symbol->name) : NULL;
    const char *name = stem ? stem : symbol->name;
    const struct hook_rule *rule = hook_rules_match(detection->rules, name);
    while (rule) {
        /* A user's rule replaces all others. */
        const struct hook_rule *earlier = hook_rule_is_users(detection->rules, rule)
                                              ? NULL
                                              : hook_rules_match_before(detection->rules, name, rule->family);

        note_match(search, symbol, rule, is_clone, earlier != NULL);
        rule = earlier;
    }
}

/* Sorts by address. Of the matches at one address, a user's rule comes first, and then the earliest rule. */
static int compare_matches(const void *left_pointer, const void *right_pointer, void *rules)
{
    const struct hook_match *left = left_pointer;
    const struct hook_match *right = right_pointer;
    int users_first = DESCENDING(hook_rule_is_users(rules, left->rule), hook_rule_is_users(rules, right->rule));
    int by_rule = users_first ?: ASCENDING(left->rule, right->rule);

    return ASCENDING(left->address, right->address) ?: by_rule ?: DESCENDING(left->is_exported, right->is_exported);
}

static bool soname_matches(const struct code_image *image, const char *glob)
{
    return image->soname && fnmatch(glob, image->soname, 0) == 0;
}

/* The `new` in a copy of the C++ runtime does not count, since it only calls malloc, where the block is recorded. */
static bool has_own_new(const struct search *search, const struct code_image *image)
{
    bool is_runtime = soname_matches(image, "libc++*") || search->has_runtime;

    return search->has_new && search->delete_size &&
           (search->detection->allocator || !is_runtime || search->delete_size > LARGEST_FORWARDER);
}

/* A name that families share proves nothing alone: several libraries define a sdallocx that only calls free. */
static bool has_family(const struct allocator_detection *detection, size_t family)
{
    const struct family_evidence *evidence = &detection->families[family];
    bool has_more = evidence->has_allocation || (evidence->has_clue && detection->has_malloc);

    return !evidence->is_excluded && (evidence->has_free || (evidence->has_shared_free && has_more));
}

static bool is_operator(const char *function)
{
    return text_starts_with(function, "_Z") || strstr(function, "size_returning");
}

static bool applies(const struct search *search, const struct code_image *image, const struct hook_rule *rule)
{
    const struct allocator_detection *detection = search->detection;

    switch (hook_rule_family(detection->rules, rule)->kind) {
    case FAMILY_STANDARD:
        return detection->has_malloc || (is_operator(rule->function) && has_own_new(search, image));
    case FAMILY_SYSTEM:
        return detection->has_malloc && detection->exports_malloc;
    case FAMILY_USER:
        return true;
    default:
        return has_family(detection, rule->family);
    }
}

static bool is_forwarder(const struct code_image *image, const struct hook_match *match)
{
    return (soname_matches(image, "libstdc++*") || soname_matches(image, "libc++*")) && match->is_exported &&
           !match->is_clone && (text_starts_with(match->name, "_Zn") || text_starts_with(match->name, "_Zd"));
}

/* An alias of a hooked function counts as known. */
static bool is_known(const struct allocator_detection *detection, const struct code_symbol *symbol)
{
    VECTOR_EACH (match, &detection->matches)
        if (match->address == symbol->address)
            return true;
    VECTOR_EACH (rule, &detection->rules->rules)
        if (rule->kind == RULE_IGNORE && fnmatch(rule->function, symbol->name, 0) == 0)
            return true;
    VECTOR_EACH (export, &detection->unknown_exports)
        if (strncmp(export->name, symbol->name, sizeof export->name - 1) == 0)
            return true;
    return hook_rules_match(detection->rules, symbol->name);
}

static void check_export(const struct code_symbol *symbol, void *context)
{
    struct search *search = context;

    /* .symtab may have a name with its version, and the dynamic symbols have it without. */
    if (!symbol->is_function || !symbol->is_exported || strchr(symbol->name, '@'))
        return;
    VECTOR_EACH (rule, &search->export_rules) {
        if (fnmatch((*rule)->function, symbol->name, 0) != 0)
            continue;
        if (!is_known(search->detection, symbol)) {
            struct unknown_export *export = VECTOR_ADD(&search->detection->unknown_exports);

            export->rule = *rule;
            snprintf(export->name, sizeof export->name, "%s", symbol->name);
        }
        return;
    }
}

static void apply_module_rules(struct search *search, const struct code_image *image)
{
    struct allocator_detection *detection = search->detection;

    VECTOR_EACH (rule, &detection->rules->rules) {
        if (rule->kind == RULE_SONAME && soname_matches(image, rule->function))
            detection->families[rule->family].is_own_library = true;
        if (rule->kind == RULE_EXPORTS && applies(search, image, rule) &&
            (!rule->soname || soname_matches(image, rule->soname)))
            *VECTOR_ADD(&search->export_rules) = rule;
    }
    if (search->export_rules.count)
        code_image_visit_symbols(image, check_export, search);
    VECTOR_FREE(&search->export_rules);
}

static void note_helper(const struct code_symbol *symbol, void *context)
{
    struct hook_match *match = context;

    for (size_t index = 0; index < WIRE_MAX_HELPERS && match->rule->helpers[index]; index++)
        if (symbol->is_function && strcmp(symbol->name, match->rule->helpers[index]) == 0)
            match->helpers[index] = symbol->address;
}

void allocator_detection_init(struct allocator_detection *detection, const struct hook_rules *rules,
                              const struct code_image *image)
{
    struct search search = {.detection = detection};
    size_t kept = 0;

    *detection = (struct allocator_detection){
        .rules = rules, .families = memory_allocate(rules->families.count, sizeof *detection->families)};
    /* An old loader exports an allocator too, which it uses only while it starts up. */
    if (!soname_matches(image, WIRE_TRACER_NAME) && !soname_matches(image, "ld-*"))
        code_image_visit_symbols(image, note_symbol, &search);
    detection->has_malloc = search.has_malloc && search.has_free;
    for (size_t index = 0; index < rules->families.count; index++) {
        const struct hook_family *family = &rules->families.items[index];

        search.has_runtime |= family->kind == FAMILY_STANDARD && detection->families[index].has_clue;
        if (family->kind == FAMILY_ALLOCATOR && has_family(detection, index) &&
            (!detection->allocator || detection->families[index].has_free))
            detection->allocator = family->name;
    }
    if (detection->matches.count)
        qsort_r(detection->matches.items, detection->matches.count, sizeof(struct hook_match), compare_matches,
                (void *)rules);
    VECTOR_EACH (match, &detection->matches) {
        if (!applies(&search, image, match->rule)) {
            if (is_forwarder(image, match))
                *VECTOR_ADD(&detection->forwarders) = *match;
        } else if (!kept || match->address != detection->matches.items[kept - 1].address) {
            detection->matches.items[kept++] = *match;
        }
    }
    detection->matches.count = kept;
    VECTOR_EACH (match, &detection->matches)
        if (match->rule->helpers[0])
            code_image_visit_symbols(image, note_helper, match);
    if (kept)
        apply_module_rules(&search, image);
}

void allocator_detection_deinit(struct allocator_detection *detection)
{
    VECTOR_FREE(&detection->matches);
    VECTOR_FREE(&detection->forwarders);
    VECTOR_FREE(&detection->unknown_exports);
    free(detection->families);
}
