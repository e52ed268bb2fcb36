#include "analysis/stacks/attribution.h"
#include "tests/unit/base/unit.h"

/* A table of stacks that is made in memory. Answers are cached, so add all stacks before asking about any. */
struct tree {
    struct recording recording;
    struct stack_tree stacks;
    struct wrappers wrappers;
    struct attribution *attribution;
};

static void tree_deinit(struct tree *tree)
{
    attribution_destroy(tree->attribution);
    wrappers_deinit(&tree->wrappers);
    stack_tree_deinit(&tree->stacks);
    VECTOR_FREE(&tree->recording.binaries);
}

static struct tree tree_make(void)
{
    struct tree tree = {0};

    *VECTOR_ADD(&tree.stacks.nodes) = (struct stack_node){0};
    *VECTOR_ADD(&tree.stacks.addresses) = (struct address){.symbol_count = 1};
    *VECTOR_ADD(&tree.stacks.symbols) = (struct symbol_row){0};
    *VECTOR_ADD(&tree.stacks.strings) = NULL;
    wrappers_add_built_in(&tree.wrappers);
    return tree;
}

#define TREE(name) CLEANUP(tree_deinit) struct tree name = tree_make()
#define PACKAGES "/srv/venv/lib/python3.12/site-packages/"

static uint32_t add_string(struct tree *tree, const char *text)
{
    if (!text)
        return 0;
    *VECTOR_ADD(&tree->stacks.strings) = text_copy(text);
    return (uint32_t)tree->stacks.strings.count - 1;
}

/* Makes the latest frame's code inlined into `function`, or names that frame if it has no name yet. */
static void add_symbol(struct tree *tree, const char *function, const char *file, uint32_t line)
{
    struct symbol_row symbol = {.function_id = add_string(tree, function), .line = line};

    symbol.file_id = add_string(tree, file);
    *VECTOR_ADD(&tree->stacks.symbols) = symbol;
    tree->stacks.addresses.items[tree->stacks.addresses.count - 1].symbol_count++;
}

static uint32_t native(struct tree *tree, uint32_t parent, const char *module, const char *function, const char *file)
{
    struct stack_tree *stacks = &tree->stacks;

    if (module)
        *VECTOR_ADD(&tree->recording.binaries) = (struct binary_row){.name = basename(module), .path = module};
    *VECTOR_ADD(&stacks->nodes) = (struct stack_node){parent, (uint32_t)stacks->addresses.count};
    *VECTOR_ADD(&stacks->addresses) = (struct address){
        .binary_id = module ? (uint32_t)tree->recording.binaries.count : 0,
        .first_symbol = (uint32_t)stacks->symbols.count,
    };
    add_symbol(tree, function, file, file ? 1 : 0);
    return (uint32_t)stacks->nodes.count - 1;
}

static uint32_t python(struct tree *tree, uint32_t parent, const char *file, const char *function, uint32_t line)
{
    uint32_t node = native(tree, parent, NULL, function, file);

    tree->stacks.addresses.items[node].python = true;
    tree->stacks.symbols.items[tree->stacks.symbols.count - 1].line = line;
    tree->stacks.has_python = true;
    return node;
}

static uint32_t import(struct tree *tree, uint32_t parent, const char *file)
{
    return python(tree, python(tree, parent, "<frozen importlib._bootstrap>", "_find_and_load", 1), file, "<module>",
                  1);
}

static struct attribution *attribution_of(struct tree *tree)
{
    if (!tree->attribution)
        tree->attribution = attribution_create(&tree->recording, &tree->stacks, &tree->wrappers);
    return tree->attribution;
}

static uint32_t line_of(struct tree *tree, uint32_t stack_id)
{
    return attribution_find_user_line(attribution_of(tree), stack_id).position.node;
}

TEST(the_native_line_is_the_innermost_in_the_programs_own_code)
{
    TREE(tree);
    uint32_t start = native(&tree, 0, "/usr/bin/shop", "main", "/src/main.c");
    uint32_t system = native(&tree, start, "/usr/lib/x86_64-linux-gnu/libxml2.so.2", "parse", "parser.c");
    uint32_t conda = native(&tree, start, "/home/me/miniforge3/envs/a/lib/libz.so.1", "inflate", "inflate.c");
    uint32_t plugin = native(&tree, system, "/home/me/build/libplugin.so", "visit", "/src/plugin.c");
    uint32_t wrapper = native(&tree, plugin, "/home/me/build/libplugin.so", "xmalloc", "/src/plugin.c");
    uint32_t no_lines = native(&tree, plugin, "/opt/vendor/libstripped.so", "work", NULL);
    uint32_t header = native(&tree, start, "/usr/bin/shop", "resize", "/usr/include/eigen3/Eigen/Matrix.h");
    add_symbol(&tree, "solve", "/src/solve.cc", 7);
    uint32_t foreign = native(&tree, 0, "/usr/lib/libpool.so", "work", "pool.c");
    uint32_t foreign_wrapper = native(&tree, foreign, "/lib/libc.so.6", "strdup", "strdup.c");

    assert_int_equal(line_of(&tree, system), start);
    assert_int_equal(line_of(&tree, conda), start);
    assert_int_equal(line_of(&tree, wrapper), plugin);
    assert_int_equal(line_of(&tree, no_lines), plugin);
    assert_int_equal(line_of(&tree, foreign_wrapper), foreign);
    assert_int_equal(line_of(&tree, 0), 0);
    struct owner line = attribution_find_user_line(tree.attribution, header);
    assert_int_equal(stack_tree_symbol(&tree.stacks, line.position)->line, 7);
    assert_int_not_equal(line.site_id, attribution_find_owner(tree.attribution, header).site_id);
    assert_int_equal(attribution_find_user_line(tree.attribution, plugin).site_id,
                     attribution_find_owner(tree.attribution, plugin).site_id);
}

TEST(a_load_is_an_import_but_a_threads_storage_is_not)
{
    static const char loader[] = "/lib64/ld-linux-x86-64.so.2";
    TREE(tree);
    uint32_t start = native(&tree, 0, "/opt/program", "main", "/src/main.c");
    uint32_t opening = native(&tree, native(&tree, start, "/lib/libc.so.6", "dlopen", NULL), loader, NULL, NULL);
    uint32_t constructor = native(&tree, opening, "/opt/plugin.so", "init", "/src/plugin.c");
    uint32_t linked = native(&tree, native(&tree, 0, loader, NULL, NULL), "/opt/libearly.so", "init", NULL);
    uint32_t storage =
        native(&tree, native(&tree, start, "/lib/libc.so.6", "pthread_create", NULL), loader, NULL, NULL);
    uint32_t interpreter = native(&tree, start, "/usr/bin/python3", "Py_InitializeFromConfig", NULL);

    assert_true(attribution_is_import(attribution_of(&tree), constructor));
    assert_true(attribution_is_import(tree.attribution, linked));
    assert_true(attribution_is_import(tree.attribution, interpreter));
    assert_false(attribution_is_import(tree.attribution, storage));
    assert_false(attribution_is_import(tree.attribution, start));
    assert_false(attribution_is_import(tree.attribution, 0));
}

TEST(the_users_code_beneath_an_import_is_the_program)
{
    TREE(tree);
    uint32_t script = python(&tree, 0, "/srv/main.py", "<module>", 1);
    uint32_t library = import(&tree, script, PACKAGES "pandas/__init__.py");
    uint32_t generated = python(&tree, library, "<string>", "<module>", 1);
    uint32_t own = import(&tree, script, "/srv/loop.py");
    uint32_t called = python(&tree, own, PACKAGES "pandas/io.py", "read", 1);
    uint32_t late = import(&tree, called, PACKAGES "openpyxl/__init__.py");

    assert_true(attribution_is_import(attribution_of(&tree), library));
    assert_true(attribution_is_import(tree.attribution, generated));
    assert_true(attribution_is_import(tree.attribution, late));
    assert_false(attribution_is_import(tree.attribution, called));
    assert_int_equal(line_of(&tree, generated), script);
    assert_int_equal(line_of(&tree, late), own);
}

TEST(a_short_script_of_the_users_is_no_launcher)
{
    TREE(tree);
    uint32_t in_home = python(&tree, 0, "/home/me/bin/report", "<module>", 4);
    uint32_t reads = python(&tree, in_home, PACKAGES "pandas/io.py", "read_csv", 1);
    uint32_t first = python(&tree, 0, "/srv/venv/bin/nightly", "<module>", 4);
    uint32_t first_call = python(&tree, first, PACKAGES "pandas/io.py", "read_csv", 1);
    uint32_t second = python(&tree, 0, "/srv/venv/bin/nightly", "<module>", 5);
    uint32_t second_call = python(&tree, second, PACKAGES "pandas/io.py", "to_csv", 1);

    assert_int_equal(line_of(&tree, reads), in_home);
    assert_int_equal(line_of(&tree, first_call), first);
    assert_int_equal(line_of(&tree, second_call), second);
}

/* The recording began late, so it has no imports. */
TEST(the_first_package_beneath_the_frameworks_is_taken_for_the_application)
{
    TREE(tree);
    uint32_t script = python(&tree, 0, "/srv/venv/./bin/serve", "<module>", 8);
    uint32_t server = python(&tree, script, PACKAGES "gunicorn/app/wsgiapp.py", "run", 1);
    uint32_t view = python(&tree, python(&tree, server, PACKAGES "flask/app.py", "dispatch", 1),
                           PACKAGES "shop/views.py", "index", 1);
    uint32_t library = python(&tree, view, PACKAGES "pandas/io.py", "read", 1);
    uint32_t generated = python(&tree, view, "<string>", "__init__", 1);
    uint32_t own = python(&tree, library, "/etc/shop/hooks.py", "hook", 1);

    assert_int_equal(line_of(&tree, server), server);
    assert_int_equal(line_of(&tree, library), view);
    assert_int_equal(line_of(&tree, generated), view);
    assert_int_equal(line_of(&tree, own), own);
}

TEST(a_package_that_runs_another_is_not_the_application)
{
    TREE(tree);
    uint32_t tool =
        python(&tree, python(&tree, 0, "<frozen runpy>", "_run_code", 1), PACKAGES "tool/__main__.py", "<module>", 1);
    uint32_t shop = python(&tree, python(&tree, tool, "<frozen runpy>", "_run_code", 1), PACKAGES "shop/__main__.py",
                           "<module>", 1);
    uint32_t back = python(&tree, shop, PACKAGES "tool/api.py", "log", 1);

    assert_int_equal(line_of(&tree, back), shop);
}

TEST(a_line_is_inferred_only_across_the_marker)
{
    TREE(tree);
    uint32_t caller = python(&tree, 0, "/srv/main.py", "<module>", 1);
    uint32_t worker =
        native(&tree, native(&tree, caller, NULL, MARKER_OTHER_THREAD, NULL), "/lib/libarrow.so", "f", NULL);

    assert_int_equal(line_of(&tree, worker), caller);
    assert_true(attribution_is_inferred(tree.attribution, worker));
    assert_false(attribution_is_inferred(tree.attribution, caller));
    assert_int_equal(attribution_find_owner(tree.attribution, worker).position.node, worker);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_native_line_is_the_innermost_in_the_programs_own_code),
        cmocka_unit_test(a_load_is_an_import_but_a_threads_storage_is_not),
        cmocka_unit_test(the_users_code_beneath_an_import_is_the_program),
        cmocka_unit_test(a_short_script_of_the_users_is_no_launcher),
        cmocka_unit_test(the_first_package_beneath_the_frameworks_is_taken_for_the_application),
        cmocka_unit_test(a_package_that_runs_another_is_not_the_application),
        cmocka_unit_test(a_line_is_inferred_only_across_the_marker),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
