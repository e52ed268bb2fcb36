#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/memory.h"
#include "elf/source_path.h"

static void assert_resolves(const char *directory, const char *file, const char *expected)
{
    AUTO_FREE char *path = source_path_resolve(directory, file);

    assert_string_equal(path, expected);
}

static void test_absolute_directory(void **state)
{
    (void)state;
    assert_resolves("/project", "./main.c", "/project/main.c");
    assert_resolves("/project/build/", "../source/main.c", "/project/source/main.c");
    assert_resolves("/", "../main.c", "/../main.c");
    assert_resolves("/project", "/bin/../lib/vector", "/bin/../lib/vector");
}

static void test_relative_or_missing_directory(void **state)
{
    (void)state;
    assert_resolves("./malloc", "./malloc/arena.c", "malloc/arena.c");
    assert_resolves("./csu", "../sysdeps/start.S", "sysdeps/start.S");
    assert_resolves("..", "../../main.c", "../../main.c");
    assert_resolves(NULL, "main.c", "main.c");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_absolute_directory),
        cmocka_unit_test(test_relative_or_missing_directory),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
