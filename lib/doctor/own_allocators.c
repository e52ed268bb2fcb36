/* Finds the allocators that a file has in it, and which of them memtrack could not hook. */
#include "base/text.h"
#include "doctor/object.h"
#include "doctor/rules.h"
#include "hooks/detection.h"
#include "hooks/plan.h"

enum { SCAN_BYTES = 1 << 20, SCAN_OVERLAP = 256 };

static bool is_excluded(const struct allocator_detection *detection, const char *name)
{
    for (size_t index = 0; index < detection->rules->families.count; index++)
        if (detection->families[index].is_excluded && strcmp(detection->rules->families.items[index].name, name) == 0)
            return true;
    return false;
}

static const char *match_strings(const char *bytes, size_t size)
{
    VECTOR_EACH (section, doctor_rules()) {
        const char *text = section->kind == SECTION_ALLOCATOR ? section_get(section, "text")->text : NULL;

        /* The text counts only at the start of a string. */
        for (const char *hit = bytes; text && hit;) {
            hit = memmem(hit + 1, size - (size_t)(hit + 1 - bytes), text, strlen(text));
            if (hit && hit[-1] == '\0')
                return section->name;
        }
    }
    return NULL;
}

static const char *find_stripped(const struct code_image *image)
{
    AUTO_FREE char *bytes = memory_allocate(SCAN_BYTES + SCAN_OVERLAP, 1);

    VECTOR_EACH (segment, &image->segments) {
        if (segment->p_type != PT_LOAD || (segment->p_flags & PF_W))
            continue;
        for (uint64_t done = 0; done < segment->p_filesz; done += SCAN_BYTES) {
            size_t size = code_image_read(image, segment->p_vaddr + done, bytes, SCAN_BYTES + SCAN_OVERLAP);
            const char *name = size ? match_strings(bytes, size) : NULL;

            if (name)
                return name;
        }
    }
    return NULL;
}

static void find_blind_spots(struct object *object, const struct code_image *image, const struct hook_rules *rules)
{
    CLEANUP(hook_plan_deinit) struct hook_plan plan;

    hook_plan_init(&plan, rules, image, basename(object->real_path));
    VECTOR_EACH (text, &plan.blind_spots)
        *VECTOR_ADD(&object->allocators.blind_spots) = text_copy(*text);
    /* The tracer stands in front of an exported malloc, so that needs no patch. */
    VECTOR_EACH (patch, &plan.patches) {
        if (patch->refusal && patch->refusal != WIRE_REFUSAL_PARTNER && !plan.exports_malloc) {
            *VECTOR_ADD(&object->allocators.blind_spots) =
                text_format("has %s, of the heap %s, which cannot be hooked because %s", patch->name, patch->heap,
                            patch_refusal_text(patch->refusal));
            return;
        }
    }
}

void own_allocators_find(struct object *object, const struct code_image *image, const struct hook_rules *rules)
{
    struct own_allocators *own = &object->allocators;
    CLEANUP(allocator_detection_deinit) struct allocator_detection detection;

    allocator_detection_init(&detection, rules, image);
    own->has_malloc = detection.has_malloc;
    own->known = detection.allocator;
    /* The detection keeps one name for each address, and new may share malloc's. */
    own->has_new = detection.has_malloc && object_find_export(object, "_Znwm", NULL);
    VECTOR_EACH (match, &detection.matches)
        own->has_new |= text_starts_with(match->name, "_Zn");
    bool has_clue = false;
    for (size_t index = 0; index < rules->families.count; index++)
        has_clue |= detection.families[index].has_clue;
    if (has_clue || detection.matches.count)
        find_blind_spots(object, image, rules);
    /* An allocator has to get memory from the kernel, so most files need not be searched. */
    if (own->known || !(object_find_reference(object, "mmap") || object_find_reference(object, "mmap64") ||
                        object_find_reference(object, "sbrk")))
        return;
    const char *stripped = find_stripped(image);
    own->stripped = stripped && !is_excluded(&detection, stripped) ? stripped : NULL;
}
