#include "store/warnings.h"

#include <ctype.h>
#include <limits.h>

#include "base/terminal.h"
#include "base/text.h"
#include "base/units.h"

enum { COMMAND_WIDTH = 80, MAX_PIDS_LISTED = 6 };

/* The warnings that one text stands for. */
struct fold {
    const struct warning_row *first;
    size_t count; /* of processes, or of rows if they are about the whole recording */
    bool figures_differ;
    int32_t pids[MAX_PIDS_LISTED];
};

struct folding {
    const struct recording *recording;
    VECTOR(struct fold) folds; /* by id less one */
    struct interner wordings;
    struct interner titles;
    struct map repeats;  /* from a wording and a process image to how many such warnings it has had */
    struct map fold_ids; /* from a wording and that number */
    struct map members;  /* from a fold and a title to 1 */
};

static uint64_t pair(uint32_t first, uint32_t second)
{
    return (uint64_t)first << (sizeof second * CHAR_BIT) | second;
}

char *warning_describe(const struct recording *recording, const struct warning_row *row)
{
    const struct process *process = recording_find_process(recording, row->process_id);

    if (!process)
        return text_copy(row->message);
    AUTO_FREE char *command = text_elide(process->row.command, COMMAND_WIDTH);
    return text_format("%s (%s): %s", process->title, command, row->message);
}

/* Messages that are the same but for their digits have the same id. */
static uint32_t find_wording(struct folding *folding, const char *message)
{
    AUTO_FREE char *wording = text_copy(message);
    size_t length = 0;

    for (const char *next = message; *next; next++)
        if (!isdigit((unsigned char)*next))
            wording[length++] = *next;
    return interner_add(&folding->wordings, wording, length);
}

/* Two warnings of one process image are never folded together, since they are about different things. */
static uint32_t find_fold(struct folding *folding, const struct warning_row *row)
{
    uint32_t wording = find_wording(folding, row->message);
    uint32_t repeat = 0;

    if (row->process_id) {
        repeat = map_get(&folding->repeats, pair(wording, row->process_id)) + 1;
        map_put(&folding->repeats, pair(wording, row->process_id), repeat);
    }
    uint32_t id = map_get(&folding->fold_ids, pair(wording, repeat));
    if (id)
        return id;
    *VECTOR_ADD(&folding->folds) = (struct fold){.first = row};
    id = (uint32_t)folding->folds.count;
    map_put(&folding->fold_ids, pair(wording, repeat), id);
    return id;
}

static void add_row(struct folding *folding, const struct warning_row *row)
{
    const struct process *process = recording_find_process(folding->recording, row->process_id);
    uint32_t id = find_fold(folding, row);
    struct fold *fold = &folding->folds.items[id - 1];

    fold->figures_differ |= strcmp(row->message, fold->first->message) != 0;
    if (process) {
        /* The images before and after an exec are one process, and have one title. */
        uint64_t member = pair(id, interner_add_text(&folding->titles, process->title));

        if (map_get(&folding->members, member))
            return;
        map_put(&folding->members, member, 1);
        if (fold->count < MAX_PIDS_LISTED)
            fold->pids[fold->count] = process->row.pid;
    }
    fold->count++;
}

static char *describe_fold(const struct recording *recording, const struct fold *fold)
{
    const struct process *example = recording_find_process(recording, fold->first->process_id);
    const char *message = fold->first->message;
    AUTO_FREE char *pids = NULL;

    if (fold->count == 1)
        return warning_describe(recording, fold->first);
    if (!example)
        return text_format("%s (and %s more like it)", message, count_format(fold->count - 1).text);
    if (fold->figures_differ || fold->count > MAX_PIDS_LISTED || recording->has_several_hosts)
        return text_format("each of %s processes, such as %s: %s", count_format(fold->count).text, example->title,
                           message);
    for (size_t index = 0; index < fold->count; index++)
        text_append(&pids, ", ", "%d", fold->pids[index]);
    return text_format("each of %zu processes (pids %s): %s", fold->count, pids, message);
}

void warning_texts_add_folded(struct warning_texts *texts, const struct recording *recording,
                              const struct warning_row *rows, size_t count)
{
    struct folding folding = {.recording = recording};

    for (size_t index = 0; index < count; index++)
        add_row(&folding, &rows[index]);
    VECTOR_EACH (fold, &folding.folds)
        *VECTOR_ADD(texts) = describe_fold(recording, fold);
    VECTOR_FREE(&folding.folds);
    interner_deinit(&folding.wordings);
    interner_deinit(&folding.titles);
    map_deinit(&folding.repeats);
    map_deinit(&folding.fold_ids);
    map_deinit(&folding.members);
}

void warning_texts_deinit(struct warning_texts *texts)
{
    VECTOR_EACH (text, texts)
        free(*text);
    VECTOR_FREE(texts);
}
