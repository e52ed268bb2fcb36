#include "hooks/rules.h"

#include "base/lines.h"
#include "tests/unit/base/unit.h"

EMBED_TEXT(shipped_rules, "data/allocators.txt");

static const struct wire_signature *signature_of(const struct hook_rules *rules, const char *symbol)
{
    const struct hook_rule *rule = hook_rules_match(rules, symbol);

    if (!rule)
        fail_msg("no rule matches %s", symbol);
    return rule ? &rule->signature : NULL;
}

static void assert_bad_line(const char *line, const char *reason)
{
    CLEANUP(hook_rules_deinit) struct hook_rules rules = {0};
    AUTO_FREE char *text = text_format("# A comment.\nstandard\n\nalloc good(size)\n%s\n", line);
    AUTO_FREE char *place = text_format("mine.txt:5: '%s': ", line);
    struct error error;

    assert_false(hook_rules_add_text(&rules, "mine.txt", text, &error));
    assert_contains(error.message, place);
    assert_contains(error.message, reason);
}

TEST(the_shipped_file_parses_and_is_built_in)
{
    CLEANUP(hook_rules_deinit) struct hook_rules parsed = {0};
    CLEANUP(hook_rules_deinit) struct hook_rules built_in = {0};
    struct error error;

    if (!hook_rules_add_text(&parsed, "allocators.txt", shipped_rules, &error))
        fail_msg("%s", error.message);
    hook_rules_add_built_in(&built_in);
    assert_int_equal(built_in.rules.count, parsed.rules.count);
}

TEST(arguments_are_found_by_their_names)
{
    CLEANUP(hook_rules_deinit) struct hook_rules rules = {0};

    hook_rules_add_built_in(&rules);
    const struct wire_signature *array = signature_of(&rules, "reallocarray");
    assert_int_equal(array->action, WIRE_ACTION_REALLOCATE);
    assert_int_equal(array->block.argument, 1);
    assert_int_equal(array->count.argument, 2);
    assert_int_equal(array->size.argument, 3);
    assert_int_equal(array->stored.argument, 0);
    const struct wire_signature *aligned = signature_of(&rules, "posix_memalign");
    assert_int_equal(aligned->block.argument, 0);
    assert_int_equal(aligned->stored.argument, 1);
    assert_int_equal(aligned->stored.field, 1);
    assert_int_equal(aligned->size.argument, 3);
    assert_true(aligned->has_status);
}

TEST(new_and_delete_match_but_not_for_placement)
{
    static const char *const others[] = {"_ZnwmPv", "_ZdlPvS_", "malloc_trim", "xmalloc", "mallo", "m", ""};
    CLEANUP(hook_rules_deinit) struct hook_rules rules = {0};

    hook_rules_add_built_in(&rules);
    assert_int_equal(signature_of(&rules, "_Znwm")->action, WIRE_ACTION_ALLOCATE);
    assert_int_equal(signature_of(&rules, "_ZnamSt11align_val_tRKSt9nothrow_t")->size.argument, 1);
    assert_int_equal(signature_of(&rules, "_ZdaPvmSt11align_val_t")->action, WIRE_ACTION_FREE);
    for (size_t index = 0; index < ARRAY_LENGTH(others); index++)
        assert_null(hook_rules_match(&rules, others[index]));
}

TEST(patterns_match_from_any_place_and_the_last_rule_wins)
{
    CLEANUP(hook_rules_deinit) struct hook_rules rules = {0};
    struct error error;

    assert_true(hook_rules_add_text(
        &rules, "mine.txt", "allocator mine\nalloc *_get (pool, size)\nalloc my_get(size)\nfree f(block)", &error));
    assert_int_equal(signature_of(&rules, "their_get")->size.argument, 2);
    assert_int_equal(signature_of(&rules, "my_get")->size.argument, 1);
    assert_int_equal(signature_of(&rules, "f")->action, WIRE_ACTION_FREE);
    assert_string_equal(rules.families.items[rules.rules.items[0].family].name, "mine");
}

TEST(a_bad_line_is_named_with_its_fault)
{
    assert_bad_line("allocate f(size)", "write 'alloc FUNCTION(size)'");
    assert_bad_line("alloc f", "write 'alloc FUNCTION(size)'");
    assert_bad_line("alloc (size)", "write 'alloc FUNCTION(size)'");
    assert_bad_line("alloc f(, size)", "has no name");
    assert_bad_line("alloc f(size", "expected ',' or ')'");
    assert_bad_line("alloc f(size_t size)", "one word");
    assert_bad_line("alloc f(size, size)", "two arguments are named 'size'");
    assert_bad_line("alloc f(length)", "needs an argument named size");
    assert_bad_line("realloc f(size)", "needs an argument named block");
    assert_bad_line("free f(pointer)", "needs an argument named block");
    assert_bad_line("alloc f(block, size)", "takes no block");
    assert_bad_line("alloc f(a, b, c, d, e, f, g, h, i, j, k, l, m, n, size)", "more than 14 arguments");
    assert_bad_line("alloc f(size) -> status", "needs an argument &block");
    assert_bad_line("alloc f(size) const", "unexpected 'const'");
}

TEST(a_rule_needs_a_section)
{
    CLEANUP(hook_rules_deinit) struct hook_rules rules = {0};
    struct error error;

    assert_false(hook_rules_add_text(&rules, "mine.txt", "alloc f(size)", &error));
    assert_contains(error.message, "mine.txt:1:");
    assert_contains(error.message, "before the first section");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_shipped_file_parses_and_is_built_in),
        cmocka_unit_test(arguments_are_found_by_their_names),
        cmocka_unit_test(new_and_delete_match_but_not_for_placement),
        cmocka_unit_test(patterns_match_from_any_place_and_the_last_rule_wins),
        cmocka_unit_test(a_bad_line_is_named_with_its_fault),
        cmocka_unit_test(a_rule_needs_a_section),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
