#include "analysis/stacks/user_lines.h"

#include "analysis/stacks/names.h"
#include "analysis/stacks/python_files.h"

/* The user's line is the line of a stack with the highest rank, and the innermost if several have that rank. */
enum rank {
    RANK_NONE,
    RANK_STANDARD_LIBRARY,
    RANK_LAUNCHER,
    RANK_PACKAGE,
    RANK_NO_FILE,
    RANK_FIRST_PACKAGE, /* the outermost package that is not a framework: the best guess at an application */
    RANK_APPLICATION,
    RANK_OWN_FILE,
};

/* What a native frame or a marker says about the frames inside it. */
enum meaning { MEANS_NOTHING, MEANS_GAP, MEANS_OTHER_THREAD, MEANS_IMPORT, MEANS_LOADER };

struct pass {
    const struct stack_tree *stacks;
    struct python_file *files; /* by address */
    uint8_t *meanings;         /* by address */
    struct user_lines lines;
};

static enum meaning find_meaning(const struct stack_tree *stacks, const struct wrappers *wrappers,
                                 const struct address *address, const bool *loaders)
{
    for (uint32_t level = 0; level < address->symbol_count; level++) {
        const char *function = stacks->strings.items[stacks->symbols.items[address->first_symbol + level].function_id];

        if (!address->binary_id && name_is_marker(function))
            return strcmp(function, MARKER_OTHER_THREAD) == 0 ? MEANS_OTHER_THREAD : MEANS_GAP;
        /* The `import` rules name only C functions, so the many C++ functions need not be tried. */
        if (function && !strchr(function, ':') &&
            wrappers_role(wrappers, wrappers_match(&wrappers->rules, RULE_IMPORT, function)) != ROLE_OWNER)
            return MEANS_IMPORT;
    }
    return loaders[address->binary_id] ? MEANS_LOADER : MEANS_NOTHING;
}

static const struct python_file *file_of(const struct pass *pass, uint32_t node)
{
    return &pass->files[pass->stacks->nodes.items[node].address_id];
}

/* `best` is the user's line among the callers, and `so_far` its rank. */
static enum rank rank_line(const struct pass *pass, uint32_t node, uint32_t best, enum rank so_far)
{
    const struct python_file *file = file_of(pass, node);
    bool is_same_package = file->package == file_of(pass, best)->package;

    switch (file->origin) {
    case PYTHON_OWN:
        return RANK_OWN_FILE;
    case PYTHON_APPLICATION:
        /* A package that is the application in another process is only a library to the application that calls it. */
        return so_far != RANK_APPLICATION || is_same_package ? RANK_APPLICATION : RANK_PACKAGE;
    case PYTHON_NO_FILE:
        return RANK_NO_FILE;
    case PYTHON_PACKAGE:
        return so_far < RANK_NO_FILE || is_same_package ? RANK_FIRST_PACKAGE : RANK_PACKAGE;
    case PYTHON_FRAMEWORK:
        return RANK_PACKAGE;
    case PYTHON_LAUNCHER:
        return RANK_LAUNCHER;
    default:
        return RANK_STANDARD_LIBRARY;
    }
}

/* Whether a `python -c` only calls a library's main function, as those that start multiprocessing's workers do. */
static bool is_launched_by_command(const struct pass *pass, uint32_t node, uint32_t command)
{
    const struct stack_tree *stacks = pass->stacks;
    const struct symbol_row *symbol = stack_tree_symbol(stacks, (struct frame_position){node, 0});

    if (pass->lines.python_nodes[stacks->nodes.items[command].parent] ||
        !python_is_entry_point(stacks->strings.items[symbol->function_id]))
        return false;
    uint32_t caller = stacks->nodes.items[node].parent;
    while (file_of(pass, caller)->origin == PYTHON_NONE)
        caller = stacks->nodes.items[caller].parent;
    return caller == command;
}

static void enter_python(struct pass *pass, uint32_t node)
{
    uint32_t *best = &pass->lines.python_nodes[node];
    struct stack_traits *traits = &pass->lines.traits[node];
    enum python_origin origin = file_of(pass, node)->origin;

    if (traits->rank == RANK_NO_FILE && is_launched_by_command(pass, node, *best))
        traits->rank = RANK_NONE;
    enum rank rank = rank_line(pass, node, *best, traits->rank);
    if (rank >= traits->rank) {
        *best = node;
        traits->rank = rank;
        traits->is_inferred = false;
    }
    /* A module of the user's may do the program's whole work while it is being imported. */
    if (origin == PYTHON_IMPORTER)
        traits->is_import = true;
    else if (rank >= RANK_APPLICATION)
        traits->is_import = false;
}

static bool is_outermost(const struct pass *pass, uint32_t node)
{
    const struct stack_node *nodes = pass->stacks->nodes.items;
    uint32_t parent = nodes[node].parent;

    return !parent || pass->meanings[nodes[parent].address_id] == MEANS_GAP;
}

static void enter_native(struct pass *pass, uint32_t node, enum meaning meaning)
{
    struct stack_traits *traits = &pass->lines.traits[node];

    /* The loader also allocates for each new thread. It is starting the program only if nothing called it. */
    if (meaning == MEANS_IMPORT || (meaning == MEANS_LOADER && is_outermost(pass, node)))
        traits->is_import = true;
    else if (meaning == MEANS_OTHER_THREAD)
        traits->is_inferred = true;
}

struct user_lines user_lines_find(const struct stack_tree *stacks, const struct wrappers *wrappers, const bool *loaders)
{
    AUTO_FREE struct python_file *files = python_files_classify(stacks, wrappers);
    AUTO_FREE uint8_t *meanings = memory_allocate(stacks->addresses.count, sizeof *meanings);
    struct pass pass = {
        .stacks = stacks,
        .files = files,
        .meanings = meanings,
        .lines.python_nodes = memory_allocate(stacks->nodes.count, sizeof(uint32_t)),
        .lines.traits = memory_allocate(stacks->nodes.count, sizeof(struct stack_traits)),
    };

    for (uint32_t id = 1; id < stacks->addresses.count; id++)
        if (!stacks->addresses.items[id].python)
            meanings[id] = (uint8_t)find_meaning(stacks, wrappers, &stacks->addresses.items[id], loaders);
    for (uint32_t node = 1; node < stacks->nodes.count; node++) {
        struct stack_node frame = stacks->nodes.items[node];

        pass.lines.python_nodes[node] = pass.lines.python_nodes[frame.parent];
        pass.lines.traits[node] = pass.lines.traits[frame.parent];
        if (files[frame.address_id].origin != PYTHON_NONE)
            enter_python(&pass, node);
        else
            enter_native(&pass, node, meanings[frame.address_id]);
    }
    return pass.lines;
}

void user_lines_deinit(struct user_lines *lines)
{
    free(lines->python_nodes);
    free(lines->traits);
}
