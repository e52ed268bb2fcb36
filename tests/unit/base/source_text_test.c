#include "base/memory.h"
#include "base/source_text.h"
#include "tests/unit/base/unit.h"

static void assert_line(const char *contents, uint32_t number, const char *expected)
{
    AUTO_FREE char *line = source_text_extract(contents, strlen(contents), number);

    assert_string_equal(line ? line : "(none)", expected ? expected : "(none)");
}

TEST(a_line_reads_the_same_however_it_was_saved)
{
    assert_line("\xef\xbb\xbf"
                "a = 1\r\nb = 2\r\n",
                1, "a = 1");
    assert_line("a\r\n\r\n\t b =\t2 \r\nc", 3, "b = 2");
    assert_line("a\rb\rc", 3, "c");
    assert_line("a\n\f\nc\n", 3, "c");
    assert_line("s = 'caf\xc3\xa9'", 1, "s = 'caf\xc3\xa9'");
    assert_line("# coding: latin-1\ns = 'caf\xe9'", 2, "s = 'caf\xc3\xa9'");
    assert_line("# coding: koi8-r\ns = '\xe9'", 2, "s = '\\xe9'");
}

TEST(what_is_no_line_of_text_gives_none)
{
    assert_line("", 1, NULL);
    assert_line("a\n", 0, NULL);
    assert_line("a\n", 2, NULL);
    assert_line("a\n  \nb", 2, NULL);
    assert_line("a\n", UINT32_MAX, NULL);
    assert_null(source_text_extract("a\0b", 3, 1));
}

TEST(a_long_line_is_cut_between_characters_after_its_secrets_are_hidden)
{
    char contents[9000] = "f(password='";
    char *next = stpcpy((char *)memset(contents + strlen(contents), 'x', 500) + 500, "'), ");

    while (next + 3 < contents + sizeof contents)
        next = stpcpy(next, "\xc3\xa9");
    AUTO_FREE char *line = source_text_extract(contents, strlen(contents), 1);
    assert_contains(line, "f(password='***'), \xc3\xa9");
    assert_string_equal(line + strlen(line) - 5, "\xc3\xa9...");
    assert_in_range(strlen(line), 200, 203);
}

TEST(secrets_are_hidden_and_code_is_not)
{
    static const char *const cases[][2] = {
        {"c = Client(token=\"abc123\", name=\"shop\")", "c = Client(token=\"***\", name=\"shop\")"},
        {"c = connect('postgres://me:abc@db/x', 'main')", "c = connect('postgres://me:***@db/x', 'main')"},
        {"get(url, headers={'Authorization': 'Bearer abc'})", "get(url, headers={'Authorization': '***'})"},
        {"password: str = b'abc'", "password: str = b'***'"},
        {"f(api_key=env.get('KEY', 'abc'), mode='r')", "f(api_key=env.get('***', '***'), mode='r')"},
        {"f(password=123456, size=123456)", "f(password=***, size=123456)"},
        {"load('hf_abcdefghijklmnopqrstuv')", "load('***')"},
        {"x = load()  # password=abc", "x = load()  # password=***"},
        {"char *password = strdup(\"abc\"); // secret: abc", "char *password = strdup(\"***\"); // secret: ***"},
        {"token = model.sample(logits[-1], 1024)", NULL},
        {"cache[key] = Session(token=token, user='me')", NULL},
        {"rows = sorted(rows, key=lambda row: row['size'])", NULL},
        {"part = data[start:end] @ weights", NULL},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++)
        assert_line(cases[index][0], 1, cases[index][1] ? cases[index][1] : cases[index][0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_reads_the_same_however_it_was_saved),
        cmocka_unit_test(what_is_no_line_of_text_gives_none),
        cmocka_unit_test(a_long_line_is_cut_between_characters_after_its_secrets_are_hidden),
        cmocka_unit_test(secrets_are_hidden_and_code_is_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
