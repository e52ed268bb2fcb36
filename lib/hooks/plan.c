#include "hooks/plan.h"

#include <stdio.h>

#include "base/text.h"
#include "elf/instructions.h"
#include "hooks/detection.h"

enum { MAX_DECODED_BYTES = 1 << 16, MAX_NAMED_EXPORTS = 3 };

static void choose_heap(struct wire_patch *patch, const struct allocator_detection *detection,
                        const struct hook_rule *rule, const char *module)
{
    const struct hook_family *family = hook_rule_family(detection->rules, rule);
    bool is_pool = family->kind == FAMILY_POOL || family->kind == FAMILY_USER;
    const char *name = is_pool || family->kind == FAMILY_ALLOCATOR ? family->name : detection->allocator;

    patch->heap_kind = is_pool || (!name && !detection->has_malloc) ? WIRE_KIND_POOL : WIRE_KIND_ALLOCATOR;
    snprintf(patch->heap, sizeof patch->heap, "%s", name ? name : module);
    patch->is_known = family->kind != FAMILY_USER && name;
    for (size_t index = 0; index < detection->rules->families.count; index++)
        patch->in_own_library |= detection->families[index].is_own_library && family->kind != FAMILY_USER;
}

static void plan_patch(struct wire_patch *patch, const struct code_image *image, const struct hook_match *match)
{
    size_t size = MIN(match->size, MAX_DECODED_BYTES);
    AUTO_FREE uint8_t *code = memory_allocate(size + WIRE_MAX_MOVED, 1);
    size_t available = code_image_read(image, match->address, code, size + WIRE_MAX_MOVED);
    const GElf_Phdr *segment = code_image_segment_at(image, match->address);

    patch->entry = match->address;
    patch->signature = match->rule->signature;
    patch->is_exported = image->soname && match->is_exported;
    patch->needs_care =
        !patch->is_exported || patch->heap_kind == WIRE_KIND_POOL || patch->signature.result == WIRE_RESULT_PAIR;
    for (size_t index = 0; index < WIRE_MAX_HELPERS; index++)
        patch->helpers[index] = match->helpers[index] ? (int64_t)(match->helpers[index] - match->address) : 0;
    memcpy(patch->name, match->name, sizeof patch->name);
    /* The tracer leaves patched pages readable and executable, which would break a writable segment. */
    if (!segment || segment->p_flags != (PF_R | PF_X))
        patch->refusal = WIRE_REFUSAL_PROTECTED;
    else
        patch->refusal = prologue_move(code, MIN(size, available), available, patch);
}

/* Whether a heap's frees can be recorded. For malloc, patching `free` is enough; any other heap needs them all. */
static bool can_free(const struct hook_plan *plan, const char *heap)
{
    VECTOR_EACH (patch, &plan->patches)
        if (patch->refusal && patch->refusal != WIRE_REFUSAL_PARTNER && patch->signature.action == WIRE_ACTION_FREE &&
            strcmp(patch->heap, heap) == 0 &&
            (patch->heap_kind == WIRE_KIND_POOL || !plan->exports_malloc || strcmp(patch->name, "free") == 0))
            return false;
    return true;
}

static void note_hidden_families(struct hook_plan *plan, const struct allocator_detection *detection)
{
    for (size_t index = 0; index < detection->rules->families.count; index++) {
        const struct hook_family *family = &detection->rules->families.items[index];
        const struct family_evidence *evidence = &detection->families[index];

        if (family->kind == FAMILY_POOL && evidence->has_clue && !evidence->has_free)
            *VECTOR_ADD(&plan->blind_spots) =
                text_format("has %s's own allocator but no symbols for it, so only the memory that "
                            "this takes is recorded, and not the blocks inside; use a build that is not stripped",
                            family->name);
    }
}

/* If one operator cannot be patched, none is. An address may be listed twice, from both symbol tables. */
static void plan_operators(struct hook_plan *plan, const struct allocator_detection *detection,
                           const struct code_image *image)
{
    VECTOR_EACH (match, &detection->forwarders) {
        struct wire_patch patch = {.heap_kind = WIRE_KIND_MALLOC};

        if (match > detection->forwarders.items && match->address == match[-1].address)
            continue;
        plan_patch(&patch, image, match);
        patch.signature.form = match->name[strlen("_Zn")] == 'a' ? WIRE_FORM_ARRAY : WIRE_FORM_NEW;
        if (patch.refusal) {
            plan->for_checks.count = 0;
            return;
        }
        *VECTOR_ADD(&plan->for_checks) = patch;
    }
}

static void note_unknown_export(struct hook_plan *plan, const char *heap_name, const char *function)
{
    struct doubted_heap *heap = NULL;

    VECTOR_EACH (other, &plan->doubted_heaps)
        if (strcmp(other->name, heap_name) == 0)
            heap = other;
    if (!heap) {
        heap = VECTOR_ADD(&plan->doubted_heaps);
        snprintf(heap->name, sizeof heap->name, "%s", heap_name);
    }
    if (heap->function_count < MAX_NAMED_EXPORTS)
        text_append(&heap->functions, ", ", "%s", function);
    else if (heap->function_count == MAX_NAMED_EXPORTS)
        text_append(&heap->functions, " ", "and more");
    heap->function_count++;
}

static bool records_blocks(enum wire_action action)
{
    return action != WIRE_ACTION_MEASURE && action != WIRE_ACTION_INTERNAL;
}

void hook_plan_init(struct hook_plan *plan, const struct hook_rules *rules, const struct code_image *image,
                    const char *name)
{
    CLEANUP(allocator_detection_deinit) struct allocator_detection detection;

    allocator_detection_init(&detection, rules, image);
    *plan = (struct hook_plan){
        .exports_malloc = detection.has_malloc && detection.exports_malloc,
        .is_program = image->is_program,
        .is_libc = image->soname && text_starts_with(image->soname, "libc.so."),
    };
    note_hidden_families(plan, &detection);
    if (prologue_is_supported)
        plan_operators(plan, &detection, image);
    VECTOR_EACH (export, &detection.unknown_exports) {
        struct wire_patch patch = {0};

        choose_heap(&patch, &detection, export->rule, name);
        note_unknown_export(plan, patch.heap, export->name);
    }
    VECTOR_EACH (match, &detection.matches) {
        struct wire_patch patch = {0};

        choose_heap(&patch, &detection, match->rule, name);
        if (!prologue_is_supported) {
            if (!plan->blind_spots.count && (patch.heap_kind == WIRE_KIND_POOL || !plan->exports_malloc))
                *VECTOR_ADD(&plan->blind_spots) = text_format(
                    "has the heap %s, which only an x86-64 build of memtrack with patches can hook", patch.heap);
        } else if (!match->is_clone) {
            plan_patch(&patch, image, match);
            *VECTOR_ADD(&plan->patches) = patch;
            *VECTOR_ADD(&plan->rules) = (size_t)(match->rule - rules->rules.items);
        } else if (!plan->exports_malloc && !detection.families[match->rule->family].is_own_library &&
                   records_blocks(match->rule->signature.action)) {
            /* An allocator's own library needs no such warning, since the callers of a clone are hooked there. */
            *VECTOR_ADD(&plan->blind_spots) = text_format("has a copy of %s that its compiler gave other arguments, so "
                                                          "calls of that copy are missing from the heap %s",
                                                          match->rule->function, patch.heap);
        }
    }
    VECTOR_EACH (patch, &plan->patches)
        if (wire_action_has_heap(patch->signature.action) && !patch->refusal && !can_free(plan, patch->heap))
            patch->refusal = WIRE_REFUSAL_PARTNER;
}

void hook_plan_deinit(struct hook_plan *plan)
{
    VECTOR_FREE_EACH(&plan->blind_spots, free);
    VECTOR_EACH (heap, &plan->doubted_heaps)
        free(heap->functions);
    VECTOR_FREE(&plan->doubted_heaps);
    VECTOR_FREE(&plan->patches);
    VECTOR_FREE(&plan->for_checks);
    VECTOR_FREE(&plan->rules);
}

void hook_plan_place(const struct hook_plan *plan, uint64_t bias, struct patch_list *patches)
{
    bool serves_malloc = plan->exports_malloc && (plan->is_libc || !patches->past_libc);

    patches->past_libc |= plan->is_libc;
    VECTOR_EACH (patch, &plan->patches) {
        struct wire_patch *placed = VECTOR_ADD(patches);

        *placed = *patch;
        placed->entry += bias;
        if ((serves_malloc && patch->heap_kind == WIRE_KIND_ALLOCATOR) ||
            !wire_action_has_heap(patch->signature.action))
            placed->heap_kind = WIRE_KIND_MALLOC;
    }
}

void hook_plan_place_checks(const struct hook_plan *plan, uint64_t bias, struct patch_list *patches)
{
    VECTOR_EACH (patch, &plan->for_checks) {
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
