/* Each thread has one block of static TLS, whose size is fixed at the start: what the first modules need, and a
 * surplus. A module that comes later needs a part of the surplus if any code reaches its variables by the initial-exec
 * model. */
#include <inttypes.h>

#include "base/sort.h"
#include "base/text.h"
#include "doctor/binding.h"
#include "doctor/checks.h"

/* The surplus is 1,664 bytes with the default tunables. */
enum { SURPLUS_PER_NAMESPACE = 288, BLOCK_ALIGNMENT = 64, LOW_ROOM = 128, TUNABLE_STEP = 1024 };

struct tls_block {
    uint64_t size;
    uint64_t alignment;
    uint64_t used;
    uint64_t used_at_start;
    uint64_t optional_left;
    module_set first_users;
    module_set later_users;
};

static void tls_block_deinit(struct tls_block *block)
{
    VECTOR_FREE(&block->first_users);
    VECTOR_FREE(&block->later_users);
}

static uint64_t end_after(uint64_t used, const struct module *module)
{
    return roundup(used + module->file.object->tls_size, module->file.object->tls_alignment);
}

static uint64_t room_left(const struct tls_block *block)
{
    return block->size > block->used ? block->size - block->used : 0;
}

/* The loader remembers the largest gap that alignment has left, and fills it with later modules. */
static void lay_out_start(struct tls_block *block, const struct model *model)
{
    const struct environment *environment = &model->environment;
    uint64_t gap_start = 0;
    uint64_t gap_end = 0;

    VECTOR_EACH (module, &model->openings.items[0]->scope) {
        const struct object *object = (*module)->file.object;

        if (!object || !object->tls_size)
            continue;
        module_set_add(&block->first_users, *module);
        block->alignment = MAX(block->alignment, object->tls_alignment);
        if (end_after(gap_start, *module) <= gap_end) {
            gap_start = end_after(gap_start, *module);
            continue;
        }
        uint64_t end = end_after(block->used, *module);
        if (end - object->tls_size - block->used > gap_end - gap_start) {
            gap_start = block->used;
            gap_end = end - object->tls_size;
        }
        block->used = end;
    }
    block->used_at_start = block->used;
    block->optional_left = environment->optional_static_tls;
    block->size =
        roundup(block->used + environment->namespaces * SURPLUS_PER_NAMESPACE + block->optional_left, block->alignment);
}

static void add_new_user(const struct tls_block *block, module_set *new_users, struct module *module)
{
    if (module && module->file.object->tls_size && !module->opening->is_start &&
        !module_set_has(&block->later_users, module))
        module_set_add(new_users, module);
}

/* The loader relocates a module's needs before the module, so the scope is walked backwards. */
static void find_new_users(const struct model *model, const struct tls_block *block, const struct opening *opening,
                           module_set *needing, module_set *preferring)
{
    for (size_t left = opening->scope.count; left; left--) {
        struct module *module = opening->scope.items[left - 1];
        const struct object *object = module->file.object;

        if (!object || (module->opening != opening && !module->opening->has_failed))
            continue;
        if (object->needs_static_tls || object->prefers_static_tls)
            add_new_user(block, object->needs_static_tls ? needing : preferring, module);
        VECTOR_EACH (reference, &object->references)
            if (reference->needs_static_tls || reference->prefers_static_tls)
                add_new_user(block, reference->needs_static_tls ? needing : preferring,
                             binding_assume(model, module, reference));
    }
}

static int compare_sizes(const void *left, const void *right)
{
    const struct module *const *one = left;
    const struct module *const *other = right;

    return DESCENDING((*one)->file.object->tls_size, (*other)->file.object->tls_size);
}

/* Sorts `users` in place, the largest first, and lists them with their sizes. */
static char *describe_users(const struct examination *examination, module_set *users)
{
    CLEANUP(text_list_deinit) text_list names = {0};

    VECTOR_SORT(users, compare_sizes);
    VECTOR_EACH (user, users)
        *VECTOR_ADD(&names) =
            text_format("%s (%" PRIu64 " bytes)", module_label(examination, *user), (*user)->file.object->tls_size);
    return describe_names(examination, &names);
}

static void report_failure(struct examination *examination, struct tls_block *block, struct opening *opening,
                           module_set *new_users, uint64_t end, const struct module *misaligned)
{
    AUTO_FREE char *needs = describe_users(examination, new_users);
    AUTO_FREE char *earlier = describe_users(examination, &block->later_users);
    const struct module *subject = misaligned ? misaligned : new_users->items[0];
    const struct object *object = subject->file.object;
    struct doctor_finding *finding = doctor_finding_add_failure(examination, DOCTOR_STATIC_TLS, opening, subject->name);

    doctor_finding_name_modules(finding, new_users);
    doctor_finding_name_modules(finding, &block->later_users);
    doctor_finding_say(finding, "The loader \"cannot allocate memory in static TLS block\" for %s:", needs);
    if (misaligned)
        doctor_finding_say(finding, "%s needs an alignment of %" PRIu64 ", and the block has %" PRIu64 ".",
                           subject->name, object->tls_alignment, block->alignment);
    else
        doctor_finding_say(finding, "there is room for %" PRIu64 " bytes.", room_left(block));
    if (*earlier)
        doctor_finding_say(finding, "The rest went to %s.", earlier);
    doctor_finding_advise(finding, "static_tls", subject->file.path);
    if (object->allocators.known && object_find_export(object, "malloc", NULL))
        doctor_finding_advise(finding, "static_tls_allocator",
                              text_starts_with(object->real_path, "/usr/lib") ? object->allocators.known
                                                                              : subject->file.path);
    if (!misaligned) {
        uint64_t wanted = examination->model->environment.optional_static_tls + end - block->size + block->alignment;
        AUTO_FREE char *tunable = text_format("%" PRIu64, roundup(wanted, TUNABLE_STEP));

        doctor_finding_advise(finding, "static_tls_tunable", tunable);
    }
    doctor_finding_advise(finding, "static_tls_rebuild", "");
}

/* Code that uses TLS descriptors takes static TLS while the optional part lasts, and can do without. */
static void place_if_room(struct tls_block *block, struct module *module)
{
    uint64_t end = end_after(block->used, module);

    if (module_set_has(&block->later_users, module) || end > block->size || end - block->used > block->optional_left)
        return;
    block->optional_left -= end - block->used;
    block->used = end;
    module_set_add(&block->later_users, module);
}

/* When modules are unloaded, the loader takes back only the end of the used part. */
static void release_unloaded(struct tls_block *block, const struct module *newcomer)
{
    size_t kept = 0;
    uint64_t end = block->used_at_start;

    for (size_t index = 0; index < block->later_users.count; index++)
        if (modules_coexist(block->later_users.items[index], newcomer))
            kept = index + 1;
    if (kept == block->later_users.count)
        return;
    for (size_t index = 0; index < kept; index++)
        end = end_after(end, block->later_users.items[index]);
    block->later_users.count = kept;
    block->used = end;
}

static void follow_opening(struct examination *examination, struct tls_block *block, struct opening *opening)
{
    AUTO_FREE_VECTOR module_set needing = {0};
    AUTO_FREE_VECTOR module_set preferring = {0};
    const struct module *misaligned = NULL;

    release_unloaded(block, opening->scope.items[0]);
    find_new_users(examination->model, block, opening, &needing, &preferring);
    uint64_t end = block->used;
    VECTOR_EACH (module, &needing) {
        end = end_after(end, *module);
        if ((*module)->file.object->tls_alignment > block->alignment)
            misaligned = *module;
    }
    if (needing.count && (end > block->size || misaligned) && opening->outcome != OUTCOME_LOADED)
        report_failure(examination, block, opening, &needing, end, misaligned);
    if (opening->has_failed)
        return;
    block->used = end;
    VECTOR_EACH (module, &needing)
        module_set_add(&block->later_users, *module);
    VECTOR_EACH (module, &preferring)
        place_if_room(block, *module);
}

static void report_use(struct examination *examination, struct tls_block *block)
{
    bool is_exceeded = block->used > block->size;
    bool is_low = block->later_users.count && !is_exceeded && room_left(block) < LOW_ROOM;
    AUTO_FREE char *first = describe_users(examination, &block->first_users);
    AUTO_FREE char *later = describe_users(examination, &block->later_users);
    struct doctor_finding *finding =
        doctor_finding_add(examination, DOCTOR_STATIC_TLS, is_low ? SEVERITY_NOTE : SEVERITY_INFO, NULL);

    doctor_finding_name_modules(finding, &block->later_users);
    doctor_finding_name_modules(finding, &block->first_users);
    if (is_exceeded)
        doctor_finding_say(finding,
                           "Static TLS: more is in use than there is by default, so a tunable must have raised it.");
    else
        doctor_finding_say(finding, "Static TLS: %" PRIu64 " of the %" PRIu64 " bytes for dlopen are free.",
                           room_left(block), block->size - block->used_at_start);
    if (*later)
        doctor_finding_say(finding, "Taken by %s.", later);
    /* The modules of the start take none of the room for dlopen, so they are listed only on request. */
    if (examination->diagnosis->is_verbose)
        doctor_finding_say(finding, "Set aside at the start for %s.", first);
    doctor_finding_advise(finding, is_low ? "static_tls_low" : "none", "");
}

void check_static_tls(struct examination *examination)
{
    CLEANUP(tls_block_deinit) struct tls_block block = {.alignment = BLOCK_ALIGNMENT};

    lay_out_start(&block, examination->model);
    VECTOR_EACH (opening, &examination->model->openings)
        if (!(*opening)->is_start)
            follow_opening(examination, &block, *opening);
    if (block.first_users.count && examination->model->modules.count > 1)
        report_use(examination, &block);
}
