#include "snapshot/holders/kept_groups.h"

#include "base/sort.h"
#include "base/text.h"
#include "snapshot/holders/paths_roles.h"

enum { MOST_NAMED_SETS = 1000, MOST_STEPS_TO_OWNER = 64, MOST_SIZE_RATIO = 8 };

struct grouping {
    struct holder_groups *groups;
    const struct keepers *keepers;
    const struct candidates *candidates;
    uint32_t *group_of_keeper;
    const char **path_of_keeper; /* NULL until it is needed */
    uint32_t code_group;
    uint32_t small_group;
    uint32_t native_group;
};

struct sized_keeper {
    uint64_t bytes;
    uint32_t index;
};

static const char *path_of_keeper(struct grouping *grouping, uint32_t index)
{
    const struct keeper *keeper = &grouping->keepers->list.items[index];

    if (keeper->kind == KEEPER_CODE)
        return HOLDER_CODE_PATH;
    if (keeper->kind == KEEPER_LIBRARIES)
        return HOLDER_LIBRARY_PATH;
    if (!keeper->node)
        return HOLDER_THREAD_PATH;
    if (!grouping->path_of_keeper[index]) {
        AUTO_FREE char *path = paths_describe(grouping->groups->subject->paths, keeper->node);

        grouping->path_of_keeper[index] = stored_snapshot_keep(grouping->groups->result, path);
    }
    return grouping->path_of_keeper[index];
}

/* A size class says nothing about a holder, and changes as it grows. */
static uint32_t shown_type(const struct subject *subject, uint32_t node)
{
    uint32_t type = subject_type(subject, node);
    enum type_kind kind = subject->map->types.items[type].kind;

    return kind == TYPE_PYTHON || kind == TYPE_CLASS ? type : 0;
}

static uint32_t group_of_holder(struct grouping *grouping, uint32_t index)
{
    const struct subject *subject = grouping->groups->subject;
    const struct keeper *keeper = &grouping->keepers->list.items[index];
    uint32_t node = keeper->node;
    bool is_code_object = subject_has_trait(subject, node, TRAIT_CODE) && subject_has_trait(subject, node, TRAIT_WHOLE);
    bool is_table = keeper->is_interpreters && keeper->native_bytes > keeper->bytes / 2;

    if (is_code_object || (is_table && keeper->bytes < LEAST_MINOR_BYTES))
        return grouping->code_group;
    return holder_groups_find(grouping->groups, path_of_keeper(grouping, index), shown_type(subject, node),
                              HOLDER_REACHABLE, grouping->small_group);
}

/* The group of an open candidate or of one of its small variables, or 0 if that is the rest of the candidate. */
static uint32_t plain_group(const struct grouping *grouping, const struct keeper *keeper)
{
    const struct subject *subject = grouping->groups->subject;
    uint32_t owner = grouping->candidates->list.items[keeper->candidate].node;

    if (keeper->is_code || subject_has_trait(subject, owner, TRAIT_CODE))
        return grouping->code_group;
    if (keeper->kind == KEEPER_LIBRARIES || keeper->has_native_global)
        return grouping->native_group;
    return owner ? 0 : grouping->small_group;
}

static uint32_t group_of_rest(struct grouping *grouping, uint32_t index, uint64_t bytes)
{
    const struct subject *subject = grouping->groups->subject;
    const struct candidate *candidate = &grouping->candidates->list.items[index];
    bool is_namespace = candidate->role == NODE_NAMESPACE;

    if (bytes < (is_namespace ? LEAST_MINOR_BYTES : LEAST_HOLDER_BYTES))
        return grouping->small_group;
    AUTO_FREE char *name = paths_describe(subject->paths, candidate->node);
    AUTO_FREE char *path = text_format(is_namespace ? "small variables of %s" : "the rest of %s", name);

    return holder_groups_find(grouping->groups, path, is_namespace ? 0 : shown_type(subject, candidate->node),
                              HOLDER_REACHABLE, grouping->small_group);
}

static void group_single_keepers(struct grouping *grouping)
{
    const struct keepers *keepers = grouping->keepers;
    size_t candidate_count = grouping->candidates->list.count;
    AUTO_FREE uint64_t *rest_bytes = memory_allocate(candidate_count, sizeof *rest_bytes);
    AUTO_FREE uint32_t *rest_groups = memory_allocate(candidate_count, sizeof *rest_groups);

    for (uint32_t index = 1; index < keepers->list.count; index++) {
        const struct keeper *keeper = &keepers->list.items[index];
        uint32_t *group = &grouping->group_of_keeper[index];

        if (keeper->kind == KEEPER_SET)
            continue;
        if (keeper->kind != KEEPER_HOLDER)
            *group = plain_group(grouping, keeper);
        else if (keeper->bytes >= LEAST_SIBLING_BYTES)
            *group = group_of_holder(grouping, index);
        else
            *group = grouping->small_group;
        if (!*group)
            rest_bytes[keeper->candidate] += keeper->bytes;
    }
    for (uint32_t index = 1; index < keepers->list.count; index++) {
        uint32_t candidate = keepers->list.items[index].candidate;

        if (grouping->group_of_keeper[index] || keepers->list.items[index].kind == KEEPER_SET)
            continue;
        if (!rest_groups[candidate])
            rest_groups[candidate] = group_of_rest(grouping, candidate, rest_bytes[candidate]);
        grouping->group_of_keeper[index] = rest_groups[candidate];
    }
}

/* The paths are in the order of their texts, which does not change with the keepers' sizes. */
static uint32_t find_shared_group(struct grouping *grouping, const char *const *paths, size_t count, bool has_more)
{
    AUTO_FREE char *path = text_copy("shared by");

    for (size_t index = 0; index < count; index++) {
        const char *separator = index + 1 == count && !has_more ? " and " : ", ";

        text_append(&path, index ? separator : " ", "%s", paths[index]);
    }
    if (has_more)
        text_append(&path, " ", "and others");
    uint32_t group = holder_groups_find(grouping->groups, path, 0, HOLDER_REACHABLE, grouping->small_group);

    memcpy(grouping->groups->list.items[group].shared_by, paths, count * sizeof *paths);
    return group;
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* A native global, or an object that the interpreter keeps for native code, such as the record of pybind11's state. */
static bool is_native_keeper(const struct grouping *grouping, uint32_t index)
{
    const struct keeper *keeper = &grouping->keepers->list.items[index];
    const struct paths *paths = grouping->groups->subject->paths;

    return keeper->has_native_global || keeper->kind == KEEPER_LIBRARIES ||
           (keeper->node && path_is_in_interpreter(paths, paths->previous[keeper->node]));
}

/* One stale word is enough to make several of the libraries' globals lead to the native memory of a Python holder.
 * Which ones those are changes from run to run, and helps nobody. */
static bool has_idle_native_names(const struct grouping *grouping, const struct keeper *set)
{
    const struct subject *subject = grouping->groups->subject;
    size_t natives = 0;
    size_t objects = 0;

    for (size_t member = 0; member < MOST_NAMED_KEEPERS && set->members[member]; member++) {
        if (is_native_keeper(grouping, set->members[member]))
            natives++;
        else if (subject_block(subject, grouping->keepers->list.items[set->members[member]].node)->is_object)
            objects++;
    }
    return natives > 1 && objects && !subject_block(subject, set->node)->is_object;
}

static uint32_t group_of_named_set(struct grouping *grouping, const struct keeper *set)
{
    bool hides_natives = has_idle_native_names(grouping, set);
    const char *paths[MOST_NAMED_KEEPERS];
    size_t count = 0;

    for (size_t member = 0; member < MOST_NAMED_KEEPERS && set->members[member]; member++) {
        bool is_hidden = hides_natives && is_native_keeper(grouping, set->members[member]);
        const char *path = stored_snapshot_keep(
            grouping->groups->result, is_hidden ? HOLDER_LIBRARY_PATH : path_of_keeper(grouping, set->members[member]));
        size_t index = 0;

        while (index < count && paths[index] != path)
            index++;
        if (index == count)
            paths[count++] = path;
    }
    /* What the same variable of several threads shares is freed when that variable is. */
    if (count == 1 && !set->has_more_members && grouping->keepers->list.items[set->members[0]].kind == KEEPER_HOLDER)
        return group_of_holder(grouping, set->members[0]);
    qsort(paths, count, sizeof *paths, compare_texts);
    return find_shared_group(grouping, paths, count, set->has_more_members);
}

/* The group for a set that is too small to be named. */
static uint32_t sum_for_set(const struct grouping *grouping, const struct keeper *set)
{
    for (size_t member = 0; member < MOST_NAMED_KEEPERS; member++)
        if (grouping->keepers->list.items[set->members[member]].is_code)
            return grouping->code_group;
    return set->has_native_global ? grouping->native_group : grouping->small_group;
}

/* A holder may share its memory in many small pieces, each with other keepers. Those add up under its own name. */
static void group_small_sets(struct grouping *grouping)
{
    const struct keepers *keepers = grouping->keepers;
    AUTO_FREE uint64_t *shared_bytes = memory_allocate(keepers->list.count, sizeof *shared_bytes);
    AUTO_FREE uint32_t *shared_groups = memory_allocate(keepers->list.count, sizeof *shared_groups);

    for (uint32_t index = 1; index < keepers->list.count; index++)
        if (!grouping->group_of_keeper[index])
            shared_bytes[keepers->list.items[index].members[0]] += keepers->list.items[index].bytes;
    for (uint32_t index = 1; index < keepers->list.count; index++) {
        uint32_t first = keepers->list.items[index].members[0];
        const struct keeper *member = &keepers->list.items[first];

        if (grouping->group_of_keeper[index])
            continue;
        if (!shared_groups[first] && !member->is_code && member->node && shared_bytes[first] >= LEAST_MINOR_BYTES) {
            const char *path = path_of_keeper(grouping, first);

            shared_groups[first] = find_shared_group(grouping, &path, 1, true);
        }
        grouping->group_of_keeper[index] = shared_groups[first] ?: sum_for_set(grouping, &keepers->list.items[index]);
    }
}

/* Returns the member of a set through which the best path to its largest block goes, or 0 if that is too far off. */
static uint32_t member_on_path(const struct grouping *grouping, const struct keeper *set)
{
    const uint32_t *previous = grouping->groups->subject->paths->previous;
    uint32_t node = set->node;

    for (unsigned steps = 0; node && steps < MOST_STEPS_TO_OWNER; steps++) {
        for (size_t index = 0; index < MOST_NAMED_KEEPERS; index++)
            if (grouping->keepers->list.items[set->members[index]].node == node)
                return set->members[index];
        node = previous[node];
    }
    return 0;
}

/* For native memory that Python shares with native keepers, returns the likeliest owner in Python. Otherwise 0. */
static uint32_t python_owner(const struct grouping *grouping, const struct keeper *set)
{
    const struct subject *subject = grouping->groups->subject;
    uint32_t owner = 0;
    size_t objects = 0;
    size_t count = 0;

    if (set->kind != KEEPER_SET || set->has_more_members || subject_block(subject, set->node)->is_object)
        return 0;
    for (; count < MOST_NAMED_KEEPERS && set->members[count]; count++) {
        if (subject_block(subject, grouping->keepers->list.items[set->members[count]].node)->is_object) {
            owner = set->members[count];
            objects++;
        }
    }
    if (objects == count)
        return 0;
    if (objects > 1)
        owner = member_on_path(grouping, set);
    return subject_block(subject, grouping->keepers->list.items[owner].node)->is_object ? owner : 0;
}

/* Old words in native memory point to some of a holder's buffers by chance, since those took the place of freed blocks.
 * A library that really kept them would have most of them. So the lesser part goes to the holder, unless
 * its blocks are much smaller than the holder's: then the stale word is the holder's, and they are the library's. */
static void group_stale_sets(struct grouping *grouping)
{
    const struct keeper *list = grouping->keepers->list.items;

    for (uint32_t index = 1; index < grouping->keepers->list.count; index++) {
        uint32_t owner = list[index].bytes ? python_owner(grouping, &list[index]) : 0;

        if (list[owner].kind != KEEPER_HOLDER || list[index].bytes > list[owner].bytes)
            continue;
        if (list[index].bytes / list[index].blocks * MOST_SIZE_RATIO >= list[owner].bytes / list[owner].blocks)
            grouping->group_of_keeper[index] = grouping->group_of_keeper[owner];
    }
}

/* What a few Python holders share is as likely to be growing as what one keeps alone. */
static bool is_worth_naming(const struct keepers *keepers, const struct keeper *set)
{
    bool is_minor = set->has_more_members || set->has_native_global;

    for (size_t member = 0; member < MOST_NAMED_KEEPERS; member++)
        is_minor |= keepers->list.items[set->members[member]].is_code;
    return set->kind == KEEPER_SET && set->bytes >= (is_minor ? LEAST_MINOR_BYTES : LEAST_HOLDER_BYTES);
}

static void group_sets(struct grouping *grouping)
{
    const struct keepers *keepers = grouping->keepers;
    AUTO_FREE_VECTOR VECTOR(struct sized_keeper) large = {0};

    for (uint32_t index = 1; index < keepers->list.count; index++)
        if (!grouping->group_of_keeper[index] && is_worth_naming(keepers, &keepers->list.items[index]))
            *VECTOR_ADD(&large) = (struct sized_keeper){keepers->list.items[index].bytes, index};
    VECTOR_SORT_BY(&large, bytes, SORT_DESCENDING);
    large.count = MIN(large.count, MOST_NAMED_SETS);
    VECTOR_EACH (set, &large)
        grouping->group_of_keeper[set->index] = group_of_named_set(grouping, &keepers->list.items[set->index]);
    group_small_sets(grouping);
}

uint32_t *kept_groups_find(struct holder_groups *groups, const struct keepers *keepers,
                           const struct candidates *candidates)
{
    bool has_python = groups->subject->paths->python->minor;
    AUTO_FREE const char **paths = memory_allocate(keepers->list.count, sizeof *paths);
    struct grouping grouping = {
        .groups = groups, .keepers = keepers, .candidates = candidates, .path_of_keeper = paths};

    grouping.group_of_keeper = memory_allocate(keepers->list.count, sizeof *grouping.group_of_keeper);
    grouping.code_group = holder_groups_find(groups, HOLDER_CODE_PATH, 0, HOLDER_REACHABLE, 0);
    grouping.small_group = holder_groups_find(groups, HOLDER_SMALL_PATH, 0, HOLDER_REACHABLE, 0);
    grouping.native_group =
        has_python ? holder_groups_find(groups, HOLDER_NATIVE_PATH, 0, HOLDER_REACHABLE, 0) : grouping.small_group;
    group_single_keepers(&grouping);
    group_stale_sets(&grouping);
    group_sets(&grouping);
    for (uint32_t index = 1; index < keepers->list.count; index++)
        groups->list.items[grouping.group_of_keeper[index]].bytes += keepers->list.items[index].bytes;
    return grouping.group_of_keeper;
}
