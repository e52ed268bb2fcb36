#include "client/output/json.h"

#include <math.h>

#include "tests/unit/base/unit.h"

static char *encode_text(enum json_style style, const char *text)
{
    struct json json = {.style = style};

    json_put_text(&json, NULL, text);
    return json_take_text(&json);
}

static char *encode_real(double real)
{
    struct json json = {0};

    json_put_real(&json, NULL, real);
    return json_take_text(&json);
}

static char *encode_sample(enum json_style style)
{
    struct json json = {.style = style};

    JSON_OBJECT (&json, NULL) {
        JSON_ARRAY (&json, "numbers") {
            json_put_count(&json, NULL, UINT64_MAX);
            json_put_signed(&json, NULL, INT64_MIN);
            json_put_optional(&json, NULL, false, 1);
        }
        json_put_texts(&json, "none", NULL, 0);
        json.needs_newline = true;
        json_put_flag(&json, "last", true);
    }
    return json_take_text(&json);
}

TEST(values_are_separated_by_style)
{
    assert_made_text(
        encode_sample(JSON_SPACED),
        "{\"numbers\": [18446744073709551615, -9223372036854775808, null], \"none\": [],\n\"last\": true}");
    assert_made_text(encode_sample(JSON_COMPACT),
                     "{\"numbers\":[18446744073709551615,-9223372036854775808,null],\"none\":[],\n\"last\":true}");
}

TEST(any_bytes_become_ascii)
{
    assert_made_text(encode_text(JSON_SPACED, NULL), "null");
    assert_made_text(encode_text(JSON_SPACED, "a\"\\/\n\t\033"), "\"a\\\"\\\\/\\n\\t\\u001B\"");
    assert_made_text(encode_text(JSON_SPACED, "ö\xf0\x9f\x98\x80"), "\"\\u00F6\\uD83D\\uDE00\"");
    assert_made_text(encode_text(JSON_SPACED, "cut \xe6\x97"), "\"cut \\\\xe6\\\\x97\"");
}

TEST(the_printable_style_keeps_utf8_and_spells_out_controls)
{
    assert_made_text(encode_text(JSON_PRINTABLE, "ö\n\xff\""), "\"ö\\\\x0a\\\\xff\\\"\"");
}

TEST(reals_read_back_exactly)
{
    assert_made_text(encode_real(1), "1.0");
    assert_made_text(encode_real(0.1), "0.1");
    assert_made_text(encode_real(0.1 + 0.2), "0.30000000000000004");
    assert_made_text(encode_real(1e100), "1e100");
    assert_made_text(encode_real(-1e-7), "-1e-7");
    assert_made_text(encode_real(INFINITY), "null");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_separated_by_style),
        cmocka_unit_test(any_bytes_become_ascii),
        cmocka_unit_test(the_printable_style_keeps_utf8_and_spells_out_controls),
        cmocka_unit_test(reals_read_back_exactly),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
