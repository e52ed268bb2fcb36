#include "python/line_table.h"

#include "tests/unit/base/unit.h"

/* What CPython 3.10 and 3.12 make of this function at line 7, and the lines that co_lines() gives:
 *
 *     def f(x):
 *         a = x
 *         (99 blank lines)
 *         for i in a:
 *             try:
 *                 g(i,
 *                   x)
 *             finally:
 *                 a = 1
 *         return a */
enum { FIRST_LINE = 7 };
static const uint8_t table_3_10[] = {0x04, 0x01, 0x08, 0x64, 0x02, 0x01, 0x04, 0x01,
                                     0x02, 0x01, 0x06, 0xff, 0x0c, 0x03, 0x04, 0x01};
static const int32_t lines_3_10[] = {8,   8,   108, 108, 108, 108, 109, 110, 110, 111, 110,
                                     110, 110, 113, 113, 113, 113, 113, 113, 114, 114};
static const uint8_t table_3_12[] = {0x80, 0x00, 0xd8, 0x08, 0x09, 0x80, 0x41, 0xf3, 0x48, 0x03, 0x00, 0x0e, 0x0f,
                                     0x88, 0x01, 0xf0, 0x02, 0x04, 0x09, 0x12, 0xdc, 0x0c, 0x0d, 0x88, 0x61, 0xd8,
                                     0x0e, 0x0f, 0xf4, 0x03, 0x01, 0x0d, 0x11, 0xf0, 0x06, 0x00, 0x11, 0x12, 0x89,
                                     0x41, 0xf0, 0x0b, 0x00, 0x0e, 0x0f, 0xf0, 0x0c, 0x00, 0x0c, 0x0d, 0x80, 0x48,
                                     0xf8, 0xf0, 0x03, 0x00, 0x11, 0x12, 0x89, 0x41, 0xfa};
static const int32_t lines_3_12[] = {7,   8,   8,   108, 108, 108, 108, 108, 109, 110, 110, 110,
                                     110, 110, 110, 111, 110, 110, 110, 110, 110, 113, 113, 113,
                                     108, 114, 114, 114, 113, 113, 113, 113, 113, 113};

/* The table is copied to a block of its exact size, so that ASan sees a read past its end. */
static int32_t find_line(const uint8_t *table, size_t size, unsigned minor, int64_t instruction)
{
    AUTO_FREE uint8_t *copy = memcpy(memory_allocate(size, 1), table, size);

    return python_find_line(&(struct python_line_search){.line = FIRST_LINE}, copy, size, minor, instruction);
}

static void assert_lines(const uint8_t *table, size_t size, unsigned minor, const int32_t *lines, size_t count)
{
    struct python_line_search resumed = {.line = FIRST_LINE};

    for (size_t index = 0; index < count; index++) {
        assert_int_equal(find_line(table, size, minor, (int64_t)index), lines[index]);
        assert_int_equal(python_find_line(&resumed, table, size, minor, (int64_t)index), lines[index]);
    }
    assert_true(resumed.position > 0);
}

TEST(real_tables_give_the_interpreters_lines_from_the_start_or_resumed)
{
    assert_lines(table_3_10, sizeof table_3_10, 10, lines_3_10, ARRAY_LENGTH(lines_3_10));
    assert_lines(table_3_12, sizeof table_3_12, 12, lines_3_12, ARRAY_LENGTH(lines_3_12));
}

TEST(an_old_entry_may_have_no_line_or_no_instructions)
{
    const uint8_t table[] = {2, 1, 2, 0x80, 0, 127, 2, 73, 2, 0xff};

    assert_lines(table, sizeof table, 10, (int32_t[]){8, 8, 208, 207}, 4);
}

TEST(an_entry_with_no_columns_has_a_signed_change_of_line)
{
    const uint8_t table[] = {0xe8, 0x48, 0x03, 0xe9, 0x03, 0xe0, 0, 0};

    assert_lines(table, sizeof table, 11, (int32_t[]){107, 106, 106, 108}, 4);
}

TEST(an_instruction_outside_the_table_gets_the_nearest_line)
{
    assert_int_equal(find_line(table_3_10, sizeof table_3_10, 10, -1), FIRST_LINE);
    assert_int_equal(find_line(table_3_10, sizeof table_3_10, 10, INT64_MAX), 114);
    assert_int_equal(find_line(table_3_12, sizeof table_3_12, 12, INT64_MAX), 113);
    assert_int_equal(find_line(table_3_12, 0, 12, 0), FIRST_LINE);
}

TEST(a_damaged_table_is_not_read_past_its_end)
{
    const uint8_t endless_number[] = {0xf0, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f};

    for (size_t size = 1; size < sizeof table_3_10; size++)
        find_line(table_3_10, size, 10, INT64_MAX);
    for (size_t size = 1; size < sizeof table_3_12; size++)
        find_line(table_3_12, size, 12, INT64_MAX);
    find_line(endless_number, sizeof endless_number, 12, INT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_tables_give_the_interpreters_lines_from_the_start_or_resumed),
        cmocka_unit_test(an_old_entry_may_have_no_line_or_no_instructions),
        cmocka_unit_test(an_entry_with_no_columns_has_a_signed_change_of_line),
        cmocka_unit_test(an_instruction_outside_the_table_gets_the_nearest_line),
        cmocka_unit_test(a_damaged_table_is_not_read_past_its_end),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
