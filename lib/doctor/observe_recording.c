#include "doctor/observe.h"

#include "base/text.h"

enum { LOADER_EXIT_CODE = 127 };

bool recorded_is_plain_fork(const struct process *process)
{
    VECTOR_EACH (load, &process->modules)
        if (load->stack_id)
            return false;
    return process->row.origin == STARTED_BY_FORK;
}

static bool is_same_load(const struct module_row *one, const struct module_row *other)
{
    return one->binary_id == other->binary_id && one->start == other->start;
}

/* A module with no stack was inherited, not opened by the child. */
static const struct module_row *find_inherited(const struct process *child, const struct module_row *original)
{
    VECTOR_EACH (load, &child->modules)
        if (!load->stack_id && is_same_load(load, original))
            return load;
    return NULL;
}

static bool has_all_inherited(const struct process *earlier, const struct process *child)
{
    VECTOR_EACH (load, &child->modules) {
        bool found = load->stack_id;

        VECTOR_EACH (original, &earlier->modules)
            found |= is_same_load(load, original);
        if (!found)
            return false;
    }
    return true;
}

/* Returns the latest earlier image that has all the child's inherited modules at the same addresses, or NULL. */
static const struct process *find_ancestor(const struct recording *recording, const struct process *child)
{
    for (const struct process *later = child; later > recording->processes.items; later--)
        if (has_all_inherited(later - 1, child) && !recorded_is_plain_fork(later - 1))
            return later - 1;
    return NULL;
}

/* Returns the process's modules in the order of loading and then NULL, or NULL if that order is not known. A forked
 * child lists what it inherited by address, so the order of those has to come from the image that loaded them. */
static const struct module_row **list_loads(const struct recording *recording, const struct process *process)
{
    bool is_fork = process->row.origin == STARTED_BY_FORK;
    const struct process *ancestor = is_fork ? find_ancestor(recording, process) : NULL;
    AUTO_FREE const struct module_row **earlier = ancestor ? list_loads(recording, ancestor) : NULL;
    CLEANUP(map_deinit) struct map taken = {0};

    if (is_fork && !earlier)
        return NULL;
    const struct module_row **loads = memory_allocate(process->modules.count + 1, sizeof(struct module_row *));
    size_t count = 0;
    for (size_t index = 0; earlier && earlier[index]; index++) {
        const struct module_row *inherited = find_inherited(process, earlier[index]);

        if (inherited && !map_get(&taken, inherited->number)) {
            map_put(&taken, inherited->number, 1);
            loads[count++] = inherited;
        }
    }
    VECTOR_EACH (load, &process->modules)
        if (load->stack_id || !is_fork)
            loads[count++] = load;
    return loads;
}

/* A stack names a binary, not one load of it, so it proves that a load ran only if the binary was loaded once. */
static bool is_known_to_have_run(const struct analysis *analysis, uint32_t binary_id)
{
    size_t loads = 0;

    VECTOR_EACH (process, &analysis->recording->processes)
        VECTOR_EACH (load, &process->modules)
            if (load->binary_id == binary_id && ++loads > 1)
                return false;
    VECTOR_EACH (address, &analysis->stacks.addresses)
        if (address->binary_id == binary_id)
            return true;
    return false;
}

static char *describe_opener(struct analysis *analysis, uint32_t stack_id)
{
    struct frame_position position;

    if (!stack_id || stack_id >= analysis->stacks.nodes.count)
        return NULL;
    struct frame frame = analysis_python_frame(analysis, stack_id);
    if (!frame.file && attribution_find_opener(analysis->attribution, stack_id, &position))
        frame = analysis_frame(analysis, position);
    if (frame.file && frame.line)
        return text_format("%s:%u", basename(frame.file), frame.line);
    return text_copy(frame.module);
}

static void inspect(struct observation *observation, struct elf_cache *elf_cache, const struct binary_row *binary)
{
    struct file_error failure;
    const struct object *object = elf_cache_open(elf_cache, 0, binary->path, &failure);

    if (!object)
        observation->obstacle = text_copy(failure.error.message);
    else if (strcmp(binary->build_id ? binary->build_id : "", object->build_id ? object->build_id : "") != 0)
        observation->obstacle = text_format("%s has changed since it was recorded", binary->path);
    else
        observation->object = object;
}

bool recorded_build_model(struct model *model, struct analysis *analysis, const struct process *process)
{
    AUTO_FREE const struct module_row **loads = list_loads(analysis->recording, process);

    for (size_t index = 0; loads && loads[index]; index++) {
        const struct module_row *load = loads[index];
        const struct binary_row *binary = &analysis->recording->binaries.items[load->binary_id - 1];
        bool was_unloaded = load->unloaded_ms != STORE_UNKNOWN;

        /* The vDSO has no file. */
        if (!binary->path || !strchr(binary->path, '/'))
            continue;
        struct observation *observation = VECTOR_ADD(&model->observations);
        *observation = (struct observation){
            .path = text_copy(binary->path),
            .opener = was_unloaded ? describe_opener(analysis, load->stack_id) : NULL,
            .loaded_ms = load->loaded_ms < 0 ? 0 : load->loaded_ms,
            .unloaded_ms = was_unloaded ? load->unloaded_ms : STILL_LOADED,
            .start = load->start,
            .end = load->end,
            .ran = was_unloaded && is_known_to_have_run(analysis, load->binary_id),
        };
        inspect(observation, model->elf_cache, binary);
    }
    if (!model->observations.count)
        return false;
    model->pid = process->row.pid;
    model->died_in_loader = process->row.exit_code == LOADER_EXIT_CODE;
    model_follow_observations(model);
    return true;
}
