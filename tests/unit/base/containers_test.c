#include "base/bytes.h"
#include "base/error.h"
#include "base/interner.h"
#include "base/text.h"
#include "tests/unit/base/unit.h"

TEST(map_agrees_with_an_array_through_random_changes)
{
    enum { KEYS = 500, CHANGES = 50000, KEY_SHIFT = 33 };
    CLEANUP(map_deinit) struct map map = {0};
    uint32_t expected[KEYS] = {0};
    unsigned seed = 1;
    size_t count = 0;

    for (uint32_t change = 1; change <= CHANGES; change++) {
        uint64_t key = (uint64_t)rand_r(&seed) % KEYS;

        expected[key] = rand_r(&seed) % 2 ? change : 0;
        if (expected[key])
            map_put(&map, key << KEY_SHIFT, change);
        else
            map_remove(&map, key << KEY_SHIFT);
    }
    for (uint64_t key = 0; key < KEYS; key++) {
        assert_int_equal(map_get(&map, key << KEY_SHIFT), expected[key]);
        count += expected[key] != 0;
    }
    assert_int_equal(map.count, count);
}

TEST(vector_keeps_its_items_as_it_grows)
{
    VECTOR(size_t) vector = {0};
    size_t expected = 0;

    for (size_t number = 0; number < 1000; number++)
        *VECTOR_ADD(&vector) += number;
    VECTOR_EACH (item, &vector)
        assert_int_equal(*item, expected++);
    assert_int_equal(expected, 1000);
    VECTOR_FREE(&vector);
    assert_int_equal(vector.count, 0);
}

TEST(interner_gives_equal_bytes_one_id)
{
    CLEANUP(interner_deinit) struct interner interner = {0};

    assert_int_equal(interner_add_text(&interner, NULL), 0);
    assert_int_equal(interner_add_text(&interner, "a"), 1);
    assert_int_equal(interner_add(&interner, "a\0b", 3), 2);
    assert_int_equal(interner_add_text(&interner, ""), 3);
    assert_int_equal(interner_add(&interner, "ab", 1), 1);
    assert_string_equal(interner_text(&interner, 1), "a");
    assert_null(interner_text(&interner, 0));
}

TEST(numbers_and_differences_round_trip)
{
    static const uint64_t values[] = {0, 1, 127, 128, 1ULL << 32, 1ULL << 63, UINT64_MAX};
    CLEANUP(buffer_deinit) struct buffer buffer = {0};

    for (size_t index = 0; index < ARRAY_LENGTH(values); index++) {
        buffer_put_number(&buffer, values[index]);
        buffer_put_difference(&buffer, values[index], 200);
    }
    struct cursor cursor = cursor_over(buffer.items, buffer.count);
    for (size_t index = 0; index < ARRAY_LENGTH(values); index++) {
        assert_int_equal(cursor_number(&cursor), values[index]);
        assert_int_equal(cursor_difference(&cursor, 200), values[index]);
    }
    assert_false(cursor.failed);
    assert_int_equal(cursor_left(&cursor), 0);
}

TEST(a_cursor_never_reads_past_its_end)
{
    struct cursor unfinished = cursor_over("\x80\x80", 2);
    struct cursor two = cursor_over("ab", 2);

    assert_int_equal(cursor_number(&unfinished), 0);
    assert_true(unfinished.failed);
    assert_null(cursor_take(&two, 3));
    assert_true(two.failed);
}

TEST(texts_and_errors_are_joined)
{
    AUTO_FREE char *text = NULL;
    struct error error;

    text_append(&text, ", ", "%d", 1);
    text_append(&text, ", ", "%s", "two");
    assert_false(error_set(&error, "%s", text));
    assert_false(error_prefix(&error, "list: "));
    assert_string_equal(error.message, "list: 1, two");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array_through_random_changes),
        cmocka_unit_test(vector_keeps_its_items_as_it_grows),
        cmocka_unit_test(interner_gives_equal_bytes_one_id),
        cmocka_unit_test(numbers_and_differences_round_trip),
        cmocka_unit_test(a_cursor_never_reads_past_its_end),
        cmocka_unit_test(texts_and_errors_are_joined),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
