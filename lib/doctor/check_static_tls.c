/* Each thread has one block of static TLS, whose size is fixed at the start: what the first modules need, and a
 * surplus. A module that comes later needs a part of the surplus if any code reaches its variables by the initial-exec
 * model. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "doctor/binding.h"
#include "doctor/checks.h"

/* The surplus is 1,664 bytes with the default tunables. */
enum { SURPLUS_PER_NAMESPACE = 288, BLOCK_ALIGNMENT = 64, LOW_ROOM = 128, TUNABLE_STEP = 1024 };

struct block {
    uint64_t size;
    uint64_t alignment;
    uint64_t used;
    uint64_t used_at_start;
    uint64_t optional_left;
    struct member_list first_users;
    struct member_list later_users;
};

static void block_deinit(struct block *block)
{
    member_list_deinit(&block->first_users);
    member_list_deinit(&block->later_users);
}

static uint64_t end_after(uint64_t used, const struct member *member)
{
    return roundup(used + member->file.object->tls_size, member->file.object->tls_alignment);
}

static uint64_t room_left(const struct block *block)
{
    return block->size > block->used ? block->size - block->used : 0;
}

/* The loader remembers the largest gap that alignment has left, and fills it with later modules. */
static void lay_out_start(struct block *block, const struct model *model)
{
    const struct environment *environment = &model->environment;
    uint64_t gap_start = 0;
    uint64_t gap_end = 0;

    VECTOR_EACH (member, &model->openings.items[0]->scope) {
        const struct object *object = (*member)->file.object;

        if (!object || !object->tls_size)
            continue;
        member_list_add(&block->first_users, *member);
        block->alignment = MAX(block->alignment, object->tls_alignment);
        if (end_after(gap_start, *member) <= gap_end) {
            gap_start = end_after(gap_start, *member);
            continue;
        }
        uint64_t end = end_after(block->used, *member);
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

static void add_claimant(const struct block *block, struct member_list *claimants, struct member *member)
{
    if (member && member->file.object->tls_size && !member->opening->is_start &&
        !member_list_has(&block->later_users, member))
        member_list_add(claimants, member);
}

/* The loader relocates a module's needs before the module. */
static void find_claimants(const struct model *model, const struct block *block, const struct opening *opening,
                           struct member_list *needing, struct member_list *preferring)
{
    for (size_t index = opening->scope.count; index--;) {
        struct member *member = opening->scope.items[index];
        const struct object *object = member->file.object;

        if (!object || (member->opening != opening && !member->opening->has_failed))
            continue;
        if (object->needs_static_tls || object->prefers_static_tls)
            add_claimant(block, object->needs_static_tls ? needing : preferring, member);
        VECTOR_EACH (reference, &object->references)
            if (reference->needs_static_tls || reference->prefers_static_tls)
                add_claimant(block, reference->needs_static_tls ? needing : preferring,
                             binding_assume(model, member, reference));
    }
}

static int compare_sizes(const void *left, const void *right)
{
    uint64_t left_size = (*(struct member *const *)left)->file.object->tls_size;
    uint64_t right_size = (*(struct member *const *)right)->file.object->tls_size;

    return (left_size < right_size) - (left_size > right_size);
}

/* Sorts them, the largest first. */
static char *describe_users(const struct examination *examination, struct member_list *users)
{
    AUTO_FREE char **names = memory_allocate(users->count, sizeof *names);

    if (users->count)
        qsort(users->items, users->count, sizeof(struct member *), compare_sizes);
    for (size_t index = 0; index < users->count; index++)
        names[index] = text_format("%s (%" PRIu64 " bytes)", member_label(examination, users->items[index]),
                                   users->items[index]->file.object->tls_size);
    char *text = describe_names(examination, (const char *const *)names, users->count);
    for (size_t index = 0; index < users->count; index++)
        free(names[index]);
    return text;
}

static void report_failure(struct examination *examination, struct block *block, struct opening *opening,
                           struct member_list *claimants, uint64_t end, const struct member *misaligned)
{
    const struct doctor_rules *doctor_rules = examination->doctor_rules;
    AUTO_FREE char *needs = describe_users(examination, claimants);
    AUTO_FREE char *earlier = describe_users(examination, &block->later_users);
    const struct member *subject = misaligned ? misaligned : claimants->items[0];
    const struct object *object = subject->file.object;
    struct doctor_finding *finding = doctor_finding_add_failure(examination, DOCTOR_STATIC_TLS, opening, subject->name);

    doctor_finding_name_members(finding, claimants);
    doctor_finding_name_members(finding, &block->later_users);
    doctor_finding_say(finding, "The loader \"cannot allocate memory in static TLS block\" for %s:", needs);
    if (misaligned)
        doctor_finding_say(finding, "%s needs an alignment of %" PRIu64 ", and the block has %" PRIu64 ".",
                           subject->name, object->tls_alignment, block->alignment);
    else
        doctor_finding_say(finding, "there is room for %" PRIu64 " bytes.", room_left(block));
    if (*earlier)
        doctor_finding_say(finding, "The rest went to %s.", earlier);
    doctor_rules_advise(doctor_rules, &finding->advice, "static_tls", subject->file.path);
    if (object->allocators.known && object_find_export(object, "malloc", NULL))
        doctor_rules_advise(doctor_rules, &finding->advice, "static_tls_allocator",
                            text_starts_with(object->real_path, "/usr/lib") ? object->allocators.known
                                                                            : subject->file.path);
    if (!misaligned) {
        uint64_t wanted = examination->model->environment.optional_static_tls + end - block->size + block->alignment;
        AUTO_FREE char *tunable = text_format("%" PRIu64, roundup(wanted, TUNABLE_STEP));

        doctor_rules_advise(doctor_rules, &finding->advice, "static_tls_tunable", tunable);
    }
    doctor_rules_advise(doctor_rules, &finding->advice, "static_tls_rebuild", "");
}

/* Code that uses TLS descriptors takes static TLS while the optional part lasts, and can do without. */
static void place_if_room(struct block *block, struct member *member)
{
    uint64_t end = end_after(block->used, member);

    if (member_list_has(&block->later_users, member) || end > block->size || end - block->used > block->optional_left)
        return;
    block->optional_left -= end - block->used;
    block->used = end;
    member_list_add(&block->later_users, member);
}

/* Only the end of the used part is given back. */
static void release_unloaded(struct block *block, const struct member *newcomer)
{
    size_t kept = 0;
    uint64_t end = block->used_at_start;

    for (size_t index = 0; index < block->later_users.count; index++)
        if (members_coexist(block->later_users.items[index], newcomer))
            kept = index + 1;
    if (kept == block->later_users.count)
        return;
    for (size_t index = 0; index < kept; index++)
        end = end_after(end, block->later_users.items[index]);
    block->later_users.count = kept;
    block->used = end;
}

static void follow_opening(struct examination *examination, struct block *block, struct opening *opening)
{
    CLEANUP(member_list_deinit) struct member_list needing = {0};
    CLEANUP(member_list_deinit) struct member_list preferring = {0};
    const struct member *misaligned = NULL;

    release_unloaded(block, opening->scope.items[0]);
    find_claimants(examination->model, block, opening, &needing, &preferring);
    uint64_t end = block->used;
    VECTOR_EACH (member, &needing) {
        end = end_after(end, *member);
        if ((*member)->file.object->tls_alignment > block->alignment)
            misaligned = *member;
    }
    if (needing.count && (end > block->size || misaligned) && opening->outcome != OUTCOME_LOADED)
        report_failure(examination, block, opening, &needing, end, misaligned);
    if (opening->has_failed)
        return;
    block->used = end;
    VECTOR_EACH (member, &needing)
        member_list_add(&block->later_users, *member);
    VECTOR_EACH (member, &preferring)
        place_if_room(block, *member);
}

static void report_use(struct examination *examination, struct block *block)
{
    bool is_exceeded = block->used > block->size;
    bool is_low = block->later_users.count && !is_exceeded && room_left(block) < LOW_ROOM;
    AUTO_FREE char *first = describe_users(examination, &block->first_users);
    AUTO_FREE char *later = describe_users(examination, &block->later_users);
    struct doctor_finding *finding =
        doctor_finding_add(examination, DOCTOR_STATIC_TLS, is_low ? SEVERITY_NOTE : SEVERITY_INFO);

    doctor_finding_name_members(finding, &block->later_users);
    doctor_finding_name_members(finding, &block->first_users);
    if (is_exceeded)
        doctor_finding_say(finding,
                           "Static TLS: more is in use than there is by default, so a tunable must have raised it.");
    else
        doctor_finding_say(finding, "Static TLS: %" PRIu64 " of the %" PRIu64 " bytes for dlopen are free.",
                           room_left(block), block->size - block->used_at_start);
    if (*later)
        doctor_finding_say(finding, "Taken by %s.", later);
    /* What was there at the start takes none of that room. */
    if (examination->diagnosis->is_verbose)
        doctor_finding_say(finding, "Set aside at the start for %s.", first);
    doctor_rules_advise(examination->doctor_rules, &finding->advice, is_low ? "static_tls_low" : "none", "");
}

void check_static_tls(struct examination *examination)
{
    CLEANUP(block_deinit) struct block block = {.alignment = BLOCK_ALIGNMENT};

    lay_out_start(&block, examination->model);
    VECTOR_EACH (opening, &examination->model->openings)
        if (!(*opening)->is_start)
            follow_opening(examination, &block, *opening);
    if (block.first_users.count && examination->model->members.count > 1)
        report_use(examination, &block);
}
