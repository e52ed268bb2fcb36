#include "analysis/filter.h"

#include <fnmatch.h>

#include "analysis/stacks/names.h"
#include "base/shell.h"
#include "base/text.h"
#include "base/units.h"

static bool has_host(const struct filter *filter, const struct process_row *process)
{
    return !filter->host || (process->host && fnmatch(filter->host, process->host, FNM_CASEFOLD) == 0);
}

/* Whether a process has the pid, the rank and the host that the filter asks for. */
static bool selects(const struct filter *filter, const struct process_row *process)
{
    return (!filter->pid || filter->pid == process->pid) && (!filter->has_rank || filter->rank == process->rank) &&
           has_host(filter, process);
}

/* Of several marks with one name, this takes the first at or after `earliest_ms`, or else the last. It skips the marks
 * of processes that `makers` does not select. */
static bool find_mark(const struct filter *makers, const struct recording *recording, const char *name,
                      int64_t earliest_ms, int64_t *ms)
{
    bool found = false;

    VECTOR_EACH (mark, &recording->marks) {
        if (strcmp(mark->name, name) == 0 && (!found || *ms < earliest_ms) &&
            (!mark->process_id || selects(makers, &recording->processes.items[mark->process_id - 1].row))) {
            *ms = mark->ms;
            found = true;
        }
    }
    return found;
}

/* Each rank of a job makes the same marks at its own moments, so the selected processes' marks are tried first. */
static bool find_moment(const struct filter *filter, const struct recording *recording, const char *text,
                        int64_t earliest_ms, int64_t *ms, struct error *error)
{
    if (find_mark(filter, recording, text, earliest_ms, ms) ||
        find_mark(&(struct filter){0}, recording, text, earliest_ms, ms) || duration_parse(text, ms, error))
        return true;
    if (!recording->marks.count)
        return error_set(error, "'%s' is not a time, and %s has no marks; write a time like 500ms, 90s or 2m", text,
                         recording->path);
    AUTO_FREE char *operand = shell_quote_path(recording->path);
    return error_set(error,
                     "'%s' is neither a time like 90s nor a mark in %s; list the marks with: memtrack sql %s "
                     "'SELECT * FROM marks'",
                     text, recording->path, operand);
}

bool filter_set_window(struct filter *filter, const struct recording *recording, const char *from, const char *to,
                       struct error *error)
{
    filter->windowed = from || to;
    filter->from_ms = 0;
    filter->to_ms = INT64_MAX;
    if ((from && !find_moment(filter, recording, from, 0, &filter->from_ms, error)) ||
        (to && !find_moment(filter, recording, to, filter->from_ms, &filter->to_ms, error)))
        return false;
    return filter->from_ms <= filter->to_ms ||
           error_set(error, "the window would end at %s, before it begins at %s; swap its ends",
                     duration_format(filter->to_ms).text, duration_format(filter->from_ms).text);
}

static bool report_no_process(const struct filter *filter, const struct recording *recording, struct error *error)
{
    AUTO_FREE char *wanted = filter->pid ? text_format("with pid %d", filter->pid) : NULL;
    AUTO_FREE char *operand = shell_quote_path(recording->path);

    if (filter->has_rank)
        text_append(&wanted, " ", "of rank %d", filter->rank);
    if (filter->host)
        text_append(&wanted, " ", "on a host that matches '%s'", filter->host);
    return error_set(error, "%s has no process %s; list its processes with: memtrack summary %s", recording->path,
                     wanted, operand);
}

bool filter_check(const struct filter *filter, const struct recording *recording, struct error *error)
{
    bool has_process = !filter->pid && !filter->has_rank && !filter->host;
    bool has_heap = !filter->heap;

    VECTOR_EACH (process, &recording->processes) {
        has_process |= selects(filter, &process->row);
        VECTOR_EACH (heap, &process->heaps)
            has_heap |= filter_has_heap(filter, heap);
    }
    if (!has_process)
        return report_no_process(filter, recording, error);
    AUTO_FREE char *operand = shell_quote_path(recording->path);
    return has_heap ||
           error_set(error, "%s has no heap called '%s'; try malloc or mmap, or list them with: memtrack summary %s",
                     recording->path, filter->heap, operand);
}

uint64_t filter_find_sample_bytes(const struct filter *filter, const struct recording *recording)
{
    uint64_t largest = 0;

    VECTOR_EACH (process, &recording->processes)
        VECTOR_EACH (heap, &process->heaps)
            if (heap->sample_bytes > largest && filter_has_process(filter, process) && filter_has_heap(filter, heap))
                largest = heap->sample_bytes;
    return largest;
}

bool filter_overlaps(const struct filter *filter, int64_t start_ms, int64_t end_ms)
{
    return !filter->windowed || (start_ms < filter->to_ms && (end_ms == STORE_UNKNOWN || end_ms >= filter->from_ms));
}

bool filter_has_moment(const struct filter *filter, int64_t ms)
{
    return !filter->windowed || (ms >= filter->from_ms && ms < filter->to_ms);
}

bool filter_has_process(const struct filter *filter, const struct process *process)
{
    return selects(filter, &process->row) && (!filter->process_id || filter->process_id == process->row.id) &&
           (!filter->images || (process->row.id < filter->image_count && filter->images[process->row.id])) &&
           filter_overlaps(filter, process->row.started_ms, process->row.ended_ms);
}

bool filter_has_heap(const struct filter *filter, const struct heap_row *heap)
{
    return !filter->heap || strcmp(filter->heap, heap->name) == 0;
}

bool *filter_match_binaries(const struct recording *recording, const char *glob)
{
    bool *matches = memory_allocate(recording->binaries.count + 1, sizeof *matches);

    for (size_t index = 0; index < recording->binaries.count; index++)
        matches[index + 1] = module_matches(glob, recording->binaries.items[index].path);
    return matches;
}

/* Parameters and template arguments are matched only if the glob spells some out. Otherwise *Tensor* would match nearly
 * every function of PyTorch. */
static bool function_matches(const char *glob, const char *function)
{
    AUTO_FREE char *folded = name_fold(function);

    return fnmatch(glob, folded, 0) == 0 || strcmp(glob, function) == 0 ||
           (strpbrk(glob, "(<") && fnmatch(glob, function, 0) == 0);
}

static bool *match_addresses(const struct recording *recording, const struct stack_tree *stacks, const char *glob)
{
    AUTO_FREE bool *binaries = filter_match_binaries(recording, glob);
    AUTO_FREE bool *tried = memory_allocate(stacks->strings.count, sizeof *tried);
    AUTO_FREE bool *functions = memory_allocate(stacks->strings.count, sizeof *functions);
    bool *addresses = memory_allocate(stacks->addresses.count, sizeof *addresses);

    for (size_t id = 0; id < stacks->addresses.count; id++)
        addresses[id] = binaries[stacks->addresses.items[id].binary_id];
    VECTOR_EACH (symbol, &stacks->symbols) {
        const char *function = stacks->strings.items[symbol->function_id];

        if (function && !tried[symbol->function_id])
            functions[symbol->function_id] = function_matches(glob, function);
        tried[symbol->function_id] = true;
        if (stacks->addresses.items[symbol->address_id].python && stacks->strings.items[symbol->file_id])
            addresses[symbol->address_id] |= path_matches(glob, stacks->strings.items[symbol->file_id]);
        addresses[symbol->address_id] |= functions[symbol->function_id];
    }
    return addresses;
}

static bool *spread_to_stacks(const struct stack_tree *stacks, const bool *addresses)
{
    bool *matches = memory_allocate(stacks->nodes.count, sizeof *matches);

    for (size_t id = 1; id < stacks->nodes.count; id++)
        matches[id] = matches[stacks->nodes.items[id].parent] | addresses[stacks->nodes.items[id].address_id];
    return matches;
}

bool *filter_match_stacks(const struct recording *recording, const struct stack_tree *stacks, const char *glob)
{
    AUTO_FREE bool *addresses = match_addresses(recording, stacks, glob);

    return spread_to_stacks(stacks, addresses);
}

bool *filter_match_functions(const struct stack_tree *stacks, const char *names)
{
    AUTO_FREE char *words = text_copy(names);
    AUTO_FREE bool *strings = memory_allocate(stacks->strings.count, sizeof *strings);
    AUTO_FREE bool *addresses = memory_allocate(stacks->addresses.count, sizeof *addresses);

    for (char *rest = words; rest;) {
        const char *word = strsep(&rest, " ");

        for (size_t id = 1; id < stacks->strings.count; id++)
            strings[id] |= stacks->strings.items[id] && strstr(stacks->strings.items[id], word);
    }
    VECTOR_EACH (symbol, &stacks->symbols)
        addresses[symbol->address_id] |= strings[symbol->function_id];
    return memchr(addresses, true, stacks->addresses.count) ? spread_to_stacks(stacks, addresses) : NULL;
}
