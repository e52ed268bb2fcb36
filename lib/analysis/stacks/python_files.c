#include "analysis/stacks/python_files.h"

#include <ctype.h>

#include "base/text.h"

/* The longest script that an installer writes, setuptools' old one, has 33 lines. */
enum { LONGEST_LAUNCHER_LINES = 40 };

#define PACKAGES_FOLDER "-packages/"

struct package {
    bool is_started;  /* it was started as the program */
    bool runs_others; /* it is a framework, by a rule or because it started another package */
};

struct file {
    const char *path;
    enum python_origin origin; /* as far as its path tells */
    uint32_t package;

    /* What a script of the user's was seen to do. */
    bool has_own_work;       /* it does more than a launcher would */
    bool looks_generated;    /* it calls what a script that an installer wrote would call */
    uint32_t calling_line;   /* the line that calls into installed code */
    uint32_t called_package; /* the package that this line calls, unless that is a framework */
    uint32_t imported_package;
    bool imports_several;
};

struct survey {
    const struct stack_tree *stacks;
    const struct wrappers *wrappers;
    struct interner paths;
    struct interner package_names;
    VECTOR(struct file) files;       /* by the id of the path; the first stands for none */
    VECTOR(struct package) packages; /* by the id of the name; the first stands for none */
    uint32_t *file_ids;              /* by address */
    uint32_t *callers;               /* by node: the nearest line of Python outside it, or 0 */
};

static bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);

    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

bool python_is_entry_point(const char *function)
{
    return function && (strcmp(function, "main") == 0 || ends_with(function, "_main") || strcmp(function, "cli") == 0 ||
                        strcmp(function, "bootstrap") == 0);
}

/* Returns where the top-level package's name begins in the path of an installed file. */
static const char *find_package_name(const char *path)
{
    const char *name = path;

    for (const char *folder = strstr(path, PACKAGES_FOLDER); folder; folder = strstr(name, PACKAGES_FOLDER))
        name = folder + strlen(PACKAGES_FOLDER);
    return name;
}

static uint32_t add_package(struct survey *survey, const char *path)
{
    const char *name = find_package_name(path);
    uint32_t id = interner_add(&survey->package_names, name, strcspn(name, "/."));

    if (id == survey->packages.count) {
        const struct wrappers *wrappers = survey->wrappers;
        uint32_t rule = wrappers_match(&wrappers->rules, RULE_FRAMEWORK, interner_text(&survey->package_names, id));

        VECTOR_ADD(&survey->packages)->runs_others = wrappers_role(wrappers, rule) != ROLE_OWNER;
    }
    return id;
}

static enum python_origin judge_path(const struct wrappers *wrappers, const char *path)
{
    uint32_t rule = wrappers_match(&wrappers->rules, RULE_LIBRARY, path);

    if (text_starts_with(path, "<frozen importlib._bootstrap") || strcmp(path, "<frozen zipimport>") == 0)
        return PYTHON_IMPORTER;
    if (wrappers_role(wrappers, rule) == ROLE_OWNER)
        return *path == '<' ? PYTHON_NO_FILE : PYTHON_OWN;
    return ends_with(wrappers->rules.items[rule - 1].glob, PACKAGES_FOLDER "*") ? PYTHON_PACKAGE : PYTHON_LIBRARY;
}

static uint32_t add_file(struct survey *survey, const char *path)
{
    uint32_t id = interner_add_text(&survey->paths, path ? path : "");

    if (id == survey->files.count) {
        struct file file = {.path = interner_text(&survey->paths, id),
                            .origin = path ? judge_path(survey->wrappers, path) : PYTHON_LIBRARY};

        if (file.origin == PYTHON_PACKAGE)
            file.package = add_package(survey, file.path);
        *VECTOR_ADD(&survey->files) = file;
    }
    return id;
}

static void add_files(struct survey *survey)
{
    const struct stack_tree *stacks = survey->stacks;

    for (uint32_t id = 1; id < stacks->addresses.count; id++) {
        if (!stacks->addresses.items[id].python)
            continue;
        const struct symbol_row *symbol = &stacks->symbols.items[stacks->addresses.items[id].first_symbol];
        const char *function = stacks->strings.items[symbol->function_id];

        survey->file_ids[id] = add_file(survey, stacks->strings.items[symbol->file_id]);
        bool suits_launcher = function && symbol->line <= LONGEST_LAUNCHER_LINES &&
                              (strcmp(function, "<module>") == 0 || ends_with(function, "load_entry_point"));
        survey->files.items[survey->file_ids[id]].has_own_work |= !suits_launcher;
    }
}

static struct file *file_of(const struct survey *survey, uint32_t node)
{
    return &survey->files.items[survey->file_ids[survey->stacks->nodes.items[node].address_id]];
}

static const struct symbol_row *symbol_of(const struct survey *survey, uint32_t node)
{
    return stack_tree_symbol(survey->stacks, (struct frame_position){node, 0});
}

static const char *function_of(const struct survey *survey, uint32_t node)
{
    const char *function = survey->stacks->strings.items[symbol_of(survey, node)->function_id];

    return function ? function : "";
}

/* Whether the script is ENVIRONMENT/bin/NAME, and the module is in that environment. Only the folder's own name is
 * compared, since the script's path is as the user typed it. */
static bool share_environment(const char *script, const char *module)
{
    const char *end = strrchr(script, '/');

    if (!end || end - script < (ptrdiff_t)strlen("/bin") || !text_starts_with(end - strlen("/bin"), "/bin/"))
        return false;
    end -= strlen("/bin");
    while (end - script >= 2 && text_starts_with(end - 2, "/./"))
        end -= 2;
    const char *slash = memrchr(script, '/', (size_t)(end - script));
    const char *name = slash ? slash + 1 : script;
    AUTO_FREE char *folder = text_format("/%.*s/", (int)(end - name), name);
    for (const char *found = strstr(module, folder); found; found = strstr(found + 1, folder)) {
        const char *rest = found + strlen(folder);

        if (text_starts_with(rest, "lib/python") || text_starts_with(rest, "lib64/python") ||
            text_starts_with(rest, "site-packages/"))
            return true;
    }
    return false;
}

/* Whether the script is named after the package, as "my-shop-server" is after "my_shop". */
static bool is_named_after(const char *script, const char *package)
{
    const char *name = basename(script);

    for (; *package; package++, name++)
        if (tolower((unsigned char)*name) != tolower((unsigned char)*package) && (*name != '-' || *package != '_'))
            return false;
    return true;
}

/* Notes that a script's line `caller` calls a library's line `node`. A launcher does so from only one line. */
static void note_call(struct survey *survey, uint32_t caller, uint32_t node)
{
    struct file *script = file_of(survey, caller);
    const struct file *called = file_of(survey, node);
    bool is_entry_point = python_is_entry_point(function_of(survey, node));
    uint32_t line = symbol_of(survey, caller)->line;

    if (script->has_own_work || (!called->package && !is_entry_point))
        return;
    script->has_own_work = script->calling_line && script->calling_line != line;
    script->calling_line = line;
    script->looks_generated |= is_entry_point;
    if (!called->package)
        return;
    bool is_framework = survey->packages.items[called->package].runs_others;
    if (!is_framework)
        script->called_package = called->package;
    if (!script->looks_generated && !strchr(basename(script->path), '.'))
        script->looks_generated = share_environment(script->path, called->path) ||
                                  is_named_after(script->path, interner_text(&survey->package_names, called->package));
}

static uint32_t skip_standard_library(const struct survey *survey, uint32_t node)
{
    while (file_of(survey, node)->origin == PYTHON_IMPORTER || file_of(survey, node)->origin == PYTHON_LIBRARY)
        node = survey->callers[node];
    return node;
}

/* `node` is the top level of an installed module, which is being imported or run. */
static void note_module(struct survey *survey, uint32_t node)
{
    uint32_t package = file_of(survey, node)->package;
    uint32_t caller = survey->callers[node];
    uint32_t asker = skip_standard_library(survey, caller);
    struct file *asking = file_of(survey, asker);
    bool is_run = !caller || strcmp(function_of(survey, caller), "_run_code") == 0;

    if (asking->package == package)
        return;
    if (is_run ||
        (asking->package && wrappers_match(&survey->wrappers->rules, RULE_STARTER, function_of(survey, asker)))) {
        survey->packages.items[package].is_started = true;
        survey->packages.items[asking->package].runs_others = true;
    } else if (asking->origin == PYTHON_OWN) {
        asking->imports_several |= asking->imported_package && asking->imported_package != package;
        asking->imported_package = package;
        asking->looks_generated |= !strchr(basename(asking->path), '.') &&
                                   is_named_after(asking->path, interner_text(&survey->package_names, package));
    }
}

static void read_stacks(struct survey *survey)
{
    const struct stack_tree *stacks = survey->stacks;

    for (uint32_t node = 1; node < stacks->nodes.count; node++) {
        uint32_t parent = stacks->nodes.items[node].parent;
        uint32_t caller = survey->file_ids[stacks->nodes.items[parent].address_id] ? parent : survey->callers[parent];
        const struct file *file = file_of(survey, node);

        survey->callers[node] = caller;
        if (file->origin == PYTHON_NONE)
            continue;
        if (file->package && strcmp(function_of(survey, node), "<module>") == 0)
            note_module(survey, node);
        else if (file_of(survey, caller)->origin == PYTHON_OWN && file->origin != PYTHON_OWN)
            note_call(survey, caller, node);
    }
}

/* A launcher's package is best known by what it imports, since what it calls may be a decorator's wrapper. But a
 * recording that began late has no imports. */
static void find_launchers(struct survey *survey)
{
    VECTOR_EACH (file, &survey->files) {
        if (file->origin != PYTHON_OWN || file->has_own_work || !file->looks_generated)
            continue;
        bool imports_one = file->imported_package && !file->imports_several;
        file->origin = PYTHON_LAUNCHER;
        survey->packages.items[imports_one ? file->imported_package : file->called_package].is_started = true;
    }
}

static struct python_file conclude(const struct survey *survey, const struct file *file)
{
    const struct package *package = &survey->packages.items[file->package];

    if (file->package && package->runs_others)
        return (struct python_file){PYTHON_FRAMEWORK, file->package};
    if (file->package && package->is_started)
        return (struct python_file){PYTHON_APPLICATION, file->package};
    return (struct python_file){file->origin, file->package};
}

struct python_file *python_files_classify(const struct stack_tree *stacks, const struct wrappers *wrappers)
{
    struct python_file *files = memory_allocate(stacks->addresses.count, sizeof *files);

    if (!stacks->has_python)
        return files;
    AUTO_FREE uint32_t *file_ids = memory_allocate(stacks->addresses.count, sizeof *file_ids);
    AUTO_FREE uint32_t *callers = memory_allocate(stacks->nodes.count, sizeof *callers);
    struct survey survey = {.stacks = stacks, .wrappers = wrappers, .file_ids = file_ids, .callers = callers};
    *VECTOR_ADD(&survey.files) = (struct file){.path = "", .origin = PYTHON_NONE};
    *VECTOR_ADD(&survey.packages) = (struct package){0};
    add_files(&survey);
    read_stacks(&survey);
    find_launchers(&survey);
    for (uint32_t id = 1; id < stacks->addresses.count; id++)
        files[id] = conclude(&survey, &survey.files.items[file_ids[id]]);
    VECTOR_FREE(&survey.files);
    VECTOR_FREE(&survey.packages);
    interner_deinit(&survey.paths);
    interner_deinit(&survey.package_names);
    return files;
}
