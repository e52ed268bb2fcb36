#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "elf/range_index.h"

enum { RANGE_COUNT = 500, SPAN = 3000, MAX_SIZE = 60 };

static void test_empty(void **state)
{
    struct range_index index = {0};

    (void)state;
    range_index_sort(&index);
    range_index_link(&index);
    assert_null(range_index_first(&index, 0));
    range_index_deinit(&index);
}

static void check_point(const struct range_index *index, uint64_t point)
{
    const struct range *previous = NULL;
    size_t holders = 0;

    for (size_t position = 0; position < index->ranges.count; position++)
        holders += point - index->ranges.items[position].start < index->ranges.items[position].size;
    for (const struct range *range = range_index_first(index, point); range;
         range = range_index_next(index, range, point)) {
        assert_in_range(point, range->start, range->start + range->size - 1);
        assert_true(!previous || range->start < previous->start ||
                    (range->start == previous->start && range->value < previous->value));
        previous = range;
        holders--;
    }
    assert_int_equal(holders, 0);
}

static void test_agrees_with_a_scan(void **state)
{
    const uint64_t bases[] = {0, UINT64_C(1) << 63};
    struct range_index index = {0};
    unsigned seed = 1;

    (void)state;
    for (uint32_t value = 0; value < RANGE_COUNT; value++) {
        uint64_t start = bases[value % ARRAY_LENGTH(bases)] + (uint64_t)rand_r(&seed) % SPAN;

        range_index_add(&index, start, (uint64_t)rand_r(&seed) % MAX_SIZE, value);
    }
    range_index_sort(&index);
    range_index_link(&index);
    for (size_t base = 0; base < ARRAY_LENGTH(bases); base++) {
        for (uint64_t point = 0; point < SPAN + MAX_SIZE; point++)
            check_point(&index, bases[base] + point);
    }
    range_index_deinit(&index);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_empty),
        cmocka_unit_test(test_agrees_with_a_scan),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
