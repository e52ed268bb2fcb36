#include "base/units.h"
#include "tests/unit/base/unit.h"

struct example {
    const char *text;
    uint64_t value;
};

TEST(sizes_are_read_as_people_type_them)
{
    static const struct example examples[] = {
        {"0", 0},           {"4096", 4096},
        {"12 bytes", 12},   {"64M", 64 << 20},
        {"64MB", 64 << 20}, {" 64 MiB ", 64 << 20},
        {"1.5g", 3 << 29},  {".5k", 512},
        {"2T", 2ULL << 40}, {"18446744073709551615", UINT64_MAX},
    };
    struct error error;
    uint64_t bytes;

    for (size_t index = 0; index < ARRAY_LENGTH(examples); index++) {
        assert_true(size_parse(examples[index].text, &bytes, &error));
        assert_int_equal(bytes, examples[index].value);
    }
}

TEST(times_are_read_as_people_type_them)
{
    static const struct example examples[] = {
        {"0", 0},         {"90s", 90000}, {"2m", 120000},         {"500ms", 500}, {"1.5 h", 5400000},
        {"1m30s", 90000}, {"2.5", 2500},  {"1 min 5 sec", 65000}, {"0.0015s", 2},
    };
    struct error error;
    int64_t ms;

    for (size_t index = 0; index < ARRAY_LENGTH(examples); index++) {
        assert_true(duration_parse(examples[index].text, &ms, &error));
        assert_int_equal(ms, examples[index].value);
    }
}

TEST(nonsense_is_refused_by_name)
{
    static const char *const texts[] = {
        "", " ", "-1", "M", ".", "1,5", "1.2.3", "5 parsecs", "0x10", "1 2", "1m30", "99999999999999999999", "16E",
    };
    struct error error;
    uint64_t number;
    int64_t ms;

    for (size_t index = 0; index < ARRAY_LENGTH(texts); index++) {
        assert_false(size_parse(texts[index], &number, &error));
        assert_contains(error.message, texts[index]);
        assert_false(duration_parse(texts[index], &ms, &error));
        assert_false(count_parse(texts[index], UINT64_MAX, &number, &error));
    }
    assert_false(duration_parse("9223372036854775808ms", &ms, &error));
    assert_false(count_parse("11", 10, &number, &error));
}

TEST(figures_are_printed_in_units)
{
    assert_string_equal(size_format(1023).text, "1023 B");
    assert_string_equal(size_format(1536).text, "1.5 KiB");
    assert_string_equal(size_format((1 << 20) - 1).text, "1.0 MiB");
    assert_string_equal(size_format(UINT64_MAX).text, "16.0 EiB");
    assert_string_equal(duration_format(999).text, "999 ms");
    assert_string_equal(duration_format(1250).text, "1.25 s");
    assert_string_equal(duration_format(125000).text, "2m 05s");
    assert_string_equal(duration_format(3720000).text, "1h 02m");
    assert_string_equal(count_format(999).text, "999");
    assert_string_equal(count_format(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

TEST(a_share_is_all_or_nothing_only_when_exact)
{
    assert_string_equal(share_format(0, 0).text, "0%");
    assert_string_equal(share_format(1, 1000).text, "<1%");
    assert_string_equal(share_format(1, 3).text, "33%");
    assert_string_equal(share_format(999, 1000).text, ">99%");
    assert_string_equal(share_format(7, 7).text, "100%");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_read_as_people_type_them),
        cmocka_unit_test(times_are_read_as_people_type_them),
        cmocka_unit_test(nonsense_is_refused_by_name),
        cmocka_unit_test(figures_are_printed_in_units),
        cmocka_unit_test(a_share_is_all_or_nothing_only_when_exact),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
