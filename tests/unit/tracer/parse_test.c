#include "wire/parse.h"

#include "tests/unit/base/unit.h"
#include "wire/rank.h"

TEST(digits_stop_at_the_first_that_is_not_of_the_base_or_would_overflow)
{
    const char *text = "7f0a-";

    assert_int_equal(wire_parse_digits(&text, DECIMAL), 7);
    assert_int_equal(wire_parse_digits(&text, HEXADECIMAL), 0xf0a);
    assert_string_equal(text, "-");
    text = "18446744073709551616";
    assert_int_equal(wire_parse_digits(&text, DECIMAL), UINT64_MAX / DECIMAL);
    assert_string_equal(text, "6");
}

TEST(a_decimal_is_the_whole_text)
{
    static const char *const bad[] = {"", "-1", " 1", "1k", "18446744073709551616"};

    assert_int_equal(wire_parse_decimal("18446744073709551615", 0), UINT64_MAX);
    assert_int_equal(wire_parse_decimal("0", 1), 0);
    for (size_t index = 0; index < sizeof bad / sizeof *bad; index++)
        assert_int_equal(wire_parse_decimal(bad[index], 99), 99);
}

TEST(the_rank_is_the_first_valid_one_of_the_innermost_launcher)
{
    assert_int_equal(wire_find_rank((char *[]){"SLURM_PROCID=1", "RANK=2147483647", NULL}), INT32_MAX);
    assert_int_equal(wire_find_rank((char *[]){"RANK=2147483648", "RANK=", "RANKS=4", "PMI_ID=0", NULL}), 0);
    assert_int_equal(wire_find_rank(NULL), WIRE_NO_RANK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(digits_stop_at_the_first_that_is_not_of_the_base_or_would_overflow),
        cmocka_unit_test(a_decimal_is_the_whole_text),
        cmocka_unit_test(the_rank_is_the_first_valid_one_of_the_innermost_launcher),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
