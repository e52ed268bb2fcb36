#include "hooks/plan.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/text.h"
#include "elf/prologue.h"
#include "wire/protocol.h"

enum { MAX_DECODED_BYTES = 1 << 16 };

struct match {
    const struct hook_rule *rule;
    uint64_t address;
    uint64_t size;
    char name[WIRE_NAME_SIZE];
};

struct search {
    const struct hook_rules *rules;
    VECTOR(struct match) matches;
    bool has_malloc;
    bool has_free;
};

static void note_symbol(const struct code_symbol *symbol, void *context)
{
    struct search *search = context;
    const struct hook_rule *rule = symbol->is_function ? hook_rules_match(search->rules, symbol->name) : NULL;

    if (!rule)
        return;
    search->has_malloc |= strcmp(symbol->name, "malloc") == 0;
    search->has_free |= strcmp(symbol->name, "free") == 0;
    struct match *match = VECTOR_ADD(&search->matches);
    *match = (struct match){.rule = rule, .address = symbol->address, .size = symbol->size};
    snprintf(match->name, sizeof match->name, "%s", symbol->name);
}

/* Of the names that share an address, the first in the rules comes first. */
static int compare_matches(const void *left_pointer, const void *right_pointer)
{
    const struct match *left = left_pointer;
    const struct match *right = right_pointer;

    if (left->address != right->address)
        return left->address < right->address ? -1 : 1;
    return (left->rule > right->rule) - (left->rule < right->rule);
}

static void plan_patch(struct wire_patch *patch, const struct code_image *image, const struct match *match)
{
    size_t size = MIN(match->size, MAX_DECODED_BYTES);
    AUTO_FREE uint8_t *code = memory_allocate(size + WIRE_MAX_MOVED, 1);
    size_t available = code_image_read(image, match->address, code, size + WIRE_MAX_MOVED);
    const GElf_Phdr *segment = code_image_segment_at(image, match->address);

    patch->entry = match->address;
    patch->signature = match->rule->signature;
    patch->in_program = !image->soname;
    memcpy(patch->name, match->name, sizeof patch->name);
    /* The tracer leaves patched pages readable and executable, which would break a writable segment. */
    if (!segment || segment->p_flags != (PF_R | PF_X))
        patch->refusal = WIRE_REFUSAL_PROTECTED;
    else
        patch->refusal = prologue_move(code, MIN(size, available), available, patch);
}

static void refuse_without_free(struct hook_plan *plan)
{
    bool has_free = false;

    VECTOR_EACH (patch, &plan->patches)
        has_free |= patch->signature.action == WIRE_ACTION_FREE && !patch->refusal && strcmp(patch->name, "free") == 0;
    VECTOR_EACH (patch, &plan->patches)
        if (!has_free && patch->signature.action <= WIRE_ACTION_FREE && !patch->refusal)
            patch->refusal = WIRE_REFUSAL_PARTNER;
}

/* An old loader exports an allocator that it uses only while it starts up. */
static bool is_exempt(const struct code_image *image)
{
    return image->soname && (strcmp(image->soname, WIRE_TRACER_NAME) == 0 || text_starts_with(image->soname, "ld-"));
}

void hook_plan_init(struct hook_plan *plan, const struct hook_rules *rules, const struct code_image *image)
{
    struct search search = {.rules = rules};

    *plan = (struct hook_plan){0};
    if (prologue_is_supported && !is_exempt(image))
        code_image_visit_symbols(image, note_symbol, &search);
    if (search.has_malloc && search.has_free) {
        qsort(search.matches.items, search.matches.count, sizeof(struct match), compare_matches);
        VECTOR_EACH (match, &search.matches)
            if (match == search.matches.items || match->address != match[-1].address)
                plan_patch(VECTOR_ADD(&plan->patches), image, match);
        refuse_without_free(plan);
    }
    VECTOR_FREE(&search.matches);
}

void hook_plan_deinit(struct hook_plan *plan)
{
    VECTOR_FREE(&plan->patches);
}

void hook_plan_place(const struct hook_plan *plan, uint64_t bias, struct patch_list *patches)
{
    VECTOR_EACH (patch, &plan->patches) {
        struct wire_patch *placed = VECTOR_ADD(patches);

        *placed = *patch;
        placed->entry += bias;
    }
}

const char *patch_refusal_text(enum wire_refusal refusal)
{
    static const char *const texts[WIRE_REFUSALS] = {
        [WIRE_REFUSAL_TOO_SHORT] = "it is too short to hold a jump",
        [WIRE_REFUSAL_IMMOVABLE] = "its first instructions cannot be moved",
        [WIRE_REFUSAL_JUMPED_INTO] = "it jumps back into its first instructions",
        [WIRE_REFUSAL_PARTNER] = "the function that frees its blocks cannot be patched",
        [WIRE_REFUSAL_CHANGED] = "its code in memory is not what is in its file; another tool may have patched it",
        [WIRE_REFUSAL_NO_ROOM] = "there is no room for a trampoline near it",
        [WIRE_REFUSAL_PROTECTED] = "its code may not be changed",
    };

    return refusal < WIRE_REFUSALS && texts[refusal] ? texts[refusal] : "of an unknown reason";
}
