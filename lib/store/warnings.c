#include "store/warnings.h"

#include <ctype.h>

#include "base/terminal.h"
#include "base/text.h"
#include "base/units.h"

enum { COMMAND_WIDTH = 80, MAX_PIDS_LISTED = 6 };

/* The warnings that one text stands for. */
struct warning_group {
    const struct warning_row *first;
    size_t count; /* how many processes have the warning, or how many rows if it is about the whole recording */
    bool figures_differ;
    int32_t pids[MAX_PIDS_LISTED];
};

struct grouping {
    const struct recording *recording;
    VECTOR(struct warning_group) groups; /* by id less one */
    struct interner wordings;
    struct interner titles;
    struct map repeats;   /* from a wording and a process image to how many such warnings it has had */
    struct map group_ids; /* from a wording and that count to a group */
    struct map members;   /* the pairs of a group and a process title that were seen */
};

char *warning_describe(const struct recording *recording, const struct warning_row *row)
{
    const struct process *process = recording_find_process(recording, row->process_id);

    if (!process)
        return text_copy(row->message);
    AUTO_FREE char *command = text_elide(process->row.command, COMMAND_WIDTH);
    return text_format("%s (%s): %s", process->title, command, row->message);
}

/* Messages that are the same but for their digits have the same id. */
static uint32_t find_wording(struct grouping *grouping, const char *message)
{
    AUTO_FREE char *wording = text_copy(message);
    size_t length = 0;

    for (const char *next = message; *next; next++)
        if (!isdigit((unsigned char)*next))
            wording[length++] = *next;
    return interner_add(&grouping->wordings, wording, length);
}

/* Two warnings of one process image are never put in one group, since they are about different things. */
static uint32_t find_group(struct grouping *grouping, const struct warning_row *row)
{
    uint32_t wording = find_wording(grouping, row->message);
    uint32_t repeat = 0;

    if (row->process_id) {
        repeat = map_get(&grouping->repeats, map_key_of_pair(wording, row->process_id)) + 1;
        map_put(&grouping->repeats, map_key_of_pair(wording, row->process_id), repeat);
    }
    return map_number(&grouping->group_ids, map_key_of_pair(wording, repeat));
}

static void add_row(struct grouping *grouping, const struct warning_row *row)
{
    const struct process *process = recording_find_process(grouping->recording, row->process_id);
    uint32_t id = find_group(grouping, row);
    struct warning_group *group = VECTOR_AT(&grouping->groups, id - 1);

    if (!group->first)
        group->first = row;
    group->figures_differ |= strcmp(row->message, group->first->message) != 0;
    if (process) {
        /* The images before and after an exec are one process, and have one title. */
        uint64_t member = map_key_of_pair(id, interner_add_text(&grouping->titles, process->title));

        if (map_get(&grouping->members, member))
            return;
        map_put(&grouping->members, member, 1);
        if (group->count < MAX_PIDS_LISTED)
            group->pids[group->count] = process->row.pid;
    }
    group->count++;
}

static char *describe_group(const struct recording *recording, const struct warning_group *group)
{
    const struct process *example = recording_find_process(recording, group->first->process_id);
    const char *message = group->first->message;
    AUTO_FREE char *pids = NULL;

    if (group->count == 1)
        return warning_describe(recording, group->first);
    if (!example)
        return text_format("%s (and %s more like it)", message, count_format(group->count - 1).text);
    if (group->figures_differ || group->count > MAX_PIDS_LISTED || recording->has_several_hosts)
        return text_format("each of %s processes, such as %s: %s", count_format(group->count).text, example->title,
                           message);
    for (size_t index = 0; index < group->count; index++)
        text_append(&pids, ", ", "%d", group->pids[index]);
    return text_format("each of %zu processes (pids %s): %s", group->count, pids, message);
}

void warning_texts_add_folded(struct warning_texts *texts, const struct recording *recording,
                              const struct warning_row *rows, size_t count)
{
    struct grouping grouping = {.recording = recording};

    for (size_t index = 0; index < count; index++)
        add_row(&grouping, &rows[index]);
    VECTOR_EACH (group, &grouping.groups)
        *VECTOR_ADD(texts) = describe_group(recording, group);
    VECTOR_FREE(&grouping.groups);
    interner_deinit(&grouping.wordings);
    interner_deinit(&grouping.titles);
    map_deinit(&grouping.repeats);
    map_deinit(&grouping.group_ids);
    map_deinit(&grouping.members);
}

void warning_texts_deinit(struct warning_texts *texts)
{
    VECTOR_FREE_EACH(texts, free);
}
