#include "daemon/writer/source_keeper.h"

#include "analysis/findings/findings.h"
#include "base/clock.h"
#include "base/mutex.h"
#include "base/search.h"
#include "base/sort.h"
#include "daemon/writer/source_files.h"
#include "process/timebase.h"
#include "store/tables/source_lines.h"

enum {
    SHORTEST_PAUSE_MS = 1000,
    PAUSE_FACTOR = 30,
    /* A build starts thousands of brief processes. Only the largest few of each round are looked into. */
    LONG_LIFE_MS = 5000,
    MOST_BRIEF_PROCESSES = 16,
    MOST_LINES = 100, /* of one process */
};

struct followed_process {
    uint32_t id;
    /* The process's own thread takes this to change `files`, and gives way if the writer is reading them. */
    pthread_mutex_t reading;
    struct source_files files;
    /* These are under the keeper's lock. */
    uint64_t bytes;
    bool is_brief;
    bool has_changed;
    bool has_ended;
};

typedef VECTOR(struct followed_process *) process_list;

struct source_keeper {
    pthread_mutex_t lock;
    process_list processes; /* in the order of their ids */
    bool has_changes;
    /* Only the writer's thread uses these. */
    struct wrappers wrappers;
    int64_t next_ms;
};

struct source_keeper *source_keeper_create(void)
{
    struct source_keeper *keeper = memory_allocate(1, sizeof *keeper);
    struct error ignored; /* a report will show the error of a bad rule */

    pthread_mutex_init(&keeper->lock, NULL);
    keeper->next_ms = timebase_now_ms() + SHORTEST_PAUSE_MS;
    wrappers_add_built_in(&keeper->wrappers);
    wrappers_add_configured(&keeper->wrappers, &ignored);
    return keeper;
}

static void destroy_process(struct followed_process *process)
{
    source_files_deinit(&process->files);
    free(process);
}

void source_keeper_destroy(struct source_keeper *keeper)
{
    VECTOR_FREE_EACH(&keeper->processes, destroy_process);
    wrappers_deinit(&keeper->wrappers);
    free(keeper);
}

/* A forked child runs code that its parent loaded. */
static int64_t find_load_time(struct source_keeper *keeper, const struct process_row *row)
{
    int64_t loaded_ns = 0;

    if (row->origin == STARTED_BY_EXEC)
        return clock_ns(CLOCK_REALTIME);
    pthread_mutex_lock(&keeper->lock);
    for (size_t index = keeper->processes.count; index && !loaded_ns && row->origin == STARTED_BY_FORK; index--)
        if (keeper->processes.items[index - 1]->files.pid == row->parent_pid)
            loaded_ns = keeper->processes.items[index - 1]->files.loaded_unix_ns;
    pthread_mutex_unlock(&keeper->lock);
    return loaded_ns ? loaded_ns : source_files_find_start(row->pid);
}

void source_keeper_add_process(struct source_keeper *keeper, const struct process_row *process,
                               const struct credentials *user)
{
    struct followed_process *followed = memory_allocate(1, sizeof *followed);

    followed->id = process->id;
    pthread_mutex_init(&followed->reading, NULL);
    source_files_init(&followed->files, process->pid, user, find_load_time(keeper, process));
    AUTO_LOCK(&keeper->lock);
    *VECTOR_ADD(&keeper->processes) = followed;
}

void source_keeper_note_save(struct source_keeper *keeper, const struct process_row *process, uint64_t bytes,
                             bool has_python)
{
    pthread_mutex_lock(&keeper->lock);
    struct followed_process **items = keeper->processes.items;
    size_t below = BINARY_SEARCH(index, keeper->processes.count, items[index]->id < process->id);
    struct followed_process *followed =
        below < keeper->processes.count && items[below]->id == process->id ? items[below] : NULL;
    if (followed) {
        followed->bytes = bytes;
        followed->is_brief = timebase_now_ms() - process->started_ms < LONG_LIFE_MS;
        followed->has_changed = true;
        followed->has_ended = process->ending != NOT_ENDED;
        keeper->has_changes = true;
    }
    pthread_mutex_unlock(&keeper->lock);
    /* The entry is safe to use without the lock, since it is not destroyed before the process has ended. */
    if (followed && has_python && process->ending == NOT_ENDED && pthread_mutex_trylock(&followed->reading) == 0) {
        source_files_follow_python(&followed->files);
        pthread_mutex_unlock(&followed->reading);
    }
}

bool source_keeper_is_due(struct source_keeper *keeper)
{
    AUTO_LOCK(&keeper->lock);
    return keeper->has_changes && timebase_now_ms() >= keeper->next_ms;
}

bool source_keeper_has_ended_process(struct source_keeper *keeper)
{
    AUTO_LOCK(&keeper->lock);
    VECTOR_EACH (process, &keeper->processes)
        if ((*process)->has_ended)
            return true;
    return false;
}

static int compare_sizes(const void *left, const void *right)
{
    return DESCENDING((*(struct followed_process *const *)left)->bytes,
                      (*(struct followed_process *const *)right)->bytes);
}

static void choose_processes(struct source_keeper *keeper, process_list *chosen)
{
    process_list brief = {0};

    pthread_mutex_lock(&keeper->lock);
    VECTOR_EACH (process, &keeper->processes) {
        process_list *list = (*process)->is_brief ? &brief : chosen;

        if ((*process)->has_changed)
            *VECTOR_ADD(list) = *process;
        (*process)->has_changed = false;
    }
    keeper->has_changes = false;
    VECTOR_SORT(&brief, compare_sizes);
    pthread_mutex_unlock(&keeper->lock);
    for (size_t index = 0; index < brief.count && index < MOST_BRIEF_PROCESSES; index++)
        *VECTOR_ADD(chosen) = brief.items[index];
    VECTOR_FREE(&brief);
}

static void drop_ended_processes(struct source_keeper *keeper)
{
    process_list ended = {0};
    size_t kept = 0;

    pthread_mutex_lock(&keeper->lock);
    VECTOR_EACH (process, &keeper->processes) {
        if ((*process)->has_ended && !(*process)->has_changed)
            *VECTOR_ADD(&ended) = *process;
        else
            keeper->processes.items[kept++] = *process;
    }
    keeper->processes.count = kept;
    pthread_mutex_unlock(&keeper->lock);
    VECTOR_FREE_EACH(&ended, destroy_process);
}

/* The process's last save may have come after the writer took its batches. */
static void retry_if_behind(struct source_keeper *keeper, struct followed_process *followed,
                            const struct process *process)
{
    AUTO_LOCK(&keeper->lock);
    if (followed->has_ended && (!process || process->row.ending == NOT_ENDED)) {
        followed->has_changed = true;
        keeper->has_changes = true;
    }
}

static bool is_called_by_python(const struct stack_tree *stacks, uint32_t node)
{
    do
        node = stacks->nodes.items[node].parent;
    while (node && !stack_tree_address(stacks, node)->python);
    return node;
}

/* A text that was read earlier is still right, even if its file has since been edited. */
static void put_line(struct batch *batch, struct analysis *analysis, const struct process *process,
                     const struct source_files *files, uint32_t stack_id)
{
    struct frame_position position = attribution_find_user_line(analysis->attribution, stack_id).position;
    struct frame frame = analysis_frame(analysis, position);

    if (!frame.file || !frame.line)
        return;
    AUTO_FREE char *text = source_lines_find(analysis->recording, process, frame.file, frame.line);
    if (!text)
        text = source_files_read(files, &frame, is_called_by_python(&analysis->stacks, position.node));
    if (text)
        batch_put_source_line(batch, process->row.id, frame.file, frame.line, text);
}

static void put_process(struct batch *batch, struct analysis *analysis, struct suppressions *suppressions,
                        const struct process *process, struct followed_process *followed)
{
    CLEANUP(findings_deinit) struct findings findings = {0};
    struct error ignored; /* a report on the process will meet the same error, and show it */

    analysis->filter.process_id = process->row.id;
    if (!findings_gather(&findings, analysis, suppressions, &ignored))
        return;
    batch_clear_source_lines(batch, process->row.id);
    AUTO_LOCK(&followed->reading);
    for (size_t index = 0; index < findings.list.count && index < MOST_LINES; index++)
        put_line(batch, analysis, process, &followed->files, findings.list.items[index].stack_id);
}

static void put_processes(struct source_keeper *keeper, const process_list *chosen, const char *path,
                          struct batch *batch)
{
    AUTO_FREE uint32_t *ids = memory_allocate(chosen->count, sizeof *ids);
    CLEANUP(suppressions_deinit) struct suppressions suppressions = {0};
    struct error ignored;

    for (size_t index = 0; index < chosen->count; index++)
        ids[index] = chosen->items[index]->id;
    CLEANUP(cleanup_recording) struct recording *recording = recording_open_part(path, ids, chosen->count, &ignored);
    CLEANUP(cleanup_analysis)
    struct analysis *analysis =
        recording ? analysis_create(recording, &keeper->wrappers, &(struct filter){0}, &ignored) : NULL;
    if (!analysis)
        return;
    suppressions_add_built_in(&suppressions);
    VECTOR_EACH (followed, chosen) {
        const struct process *process = recording_find_process(recording, (*followed)->id);

        if (process)
            put_process(batch, analysis, &suppressions, process, *followed);
        retry_if_behind(keeper, *followed, process);
    }
}

void source_keeper_refresh(struct source_keeper *keeper, const char *path, struct batch *batch)
{
    int64_t start_ms = timebase_now_ms();
    process_list chosen = {0};

    choose_processes(keeper, &chosen);
    if (chosen.count)
        put_processes(keeper, &chosen, path, batch);
    VECTOR_FREE(&chosen);
    drop_ended_processes(keeper);
    int64_t now_ms = timebase_now_ms();
    keeper->next_ms = now_ms + SHORTEST_PAUSE_MS + (now_ms - start_ms) * PAUSE_FACTOR;
}
