#include "base/terminal.h"
#include "tests/unit/base/unit.h"

TEST(controls_become_text)
{
    assert_made_text(text_printable("a\033[2J\n\177"), "a\\x1b[2J\\x0a\\x7f");
    assert_made_text(text_printable("\xc2\x9b"), "\\xc2\\x9b");
    assert_made_text(text_printable("\xe2\x80\xa8"), "\\xe2\\x80\\xa8");
    assert_made_text(text_printable("größe 日本 \xf0\x9f\x98\x80"), "größe 日本 \xf0\x9f\x98\x80");
}

TEST(invalid_utf8_becomes_text)
{
    assert_made_text(text_valid_utf8("\xff\n"), "\\xff\n");
    assert_made_text(text_valid_utf8("cut \xe6\x97"), "cut \\xe6\\x97");
    assert_made_text(text_valid_utf8("overlong \xc0\x80"), "overlong \\xc0\\x80");
    assert_made_text(text_valid_utf8("surrogate \xed\xa0\x80"), "surrogate \\xed\\xa0\\x80");
    assert_made_text(text_valid_utf8("\xf4\x90\x80\x80"), "\\xf4\\x90\\x80\\x80");
}

TEST(eliding_keeps_both_ends_and_whole_characters)
{
    assert_made_text(text_elide("0123456789", 10), "0123456789");
    assert_made_text(text_elide("0123456789", 8), "01...789");
    assert_made_text(text_elide("ääääääää", 7), "ää...ää");
    for (size_t width = 3; width < 14; width++) {
        AUTO_FREE char *elided = text_elide("日本語の関数名", width);

        assert_in_range(text_width(elided), width - 1, width);
        assert_made_text(text_printable(elided), elided);
    }
}

TEST(wrapping_breaks_at_spaces)
{
    assert_made_text(text_wrap("one two three", 7, false), "one two\nthree");
    assert_made_text(text_wrap("日本 日本", 8, false), "日本\n日本");
    assert_made_text(text_wrap("a 0123456789 b", 8, false), "a\n0123456789\nb");
    assert_made_text(text_wrap("a 0123456789 b", 8, true), "a\n01...789\nb");
    assert_made_text(text_wrap("", 8, true), "");
}

TEST(a_sparkline_reaches_its_top_at_the_highest_value)
{
    assert_string_equal(sparkline_bar(0, 0, SPARKLINE_FULL, true), "▁");
    assert_string_equal(sparkline_bar(9, 9, SPARKLINE_FULL, true), "█");
    assert_string_equal(sparkline_bar(9, 9, SPARKLINE_SHORT, true), "▇");
    assert_string_equal(sparkline_bar(6, 7, SPARKLINE_FULL, false), "*");
    assert_string_equal(sparkline_bar(9, 9, SPARKLINE_SHORT, false), "#");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(controls_become_text),
        cmocka_unit_test(invalid_utf8_becomes_text),
        cmocka_unit_test(eliding_keeps_both_ends_and_whole_characters),
        cmocka_unit_test(wrapping_breaks_at_spaces),
        cmocka_unit_test(a_sparkline_reaches_its_top_at_the_highest_value),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
