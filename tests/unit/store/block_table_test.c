#include "store/events/block_table.h"
#include "tests/unit/base/unit.h"

enum { NUMBERS = 200000 };

static void add(struct block_table *table, uint64_t number)
{
    *(uint64_t *)block_table_add(table, number) = ~number;
}

static void check_item(const uint64_t *item, uint64_t number, bool is_live)
{
    assert_int_equal(item != NULL, is_live);
    assert_true(!item || *item == ~number);
}

/* Adds about one number in `spacing`, and removes young and old blocks at random. */
static void check_against_model(unsigned spacing)
{
    CLEANUP(block_table_deinit) struct block_table table = block_table_make(sizeof(uint64_t));
    AUTO_FREE bool *is_live = memory_allocate(NUMBERS, sizeof *is_live);
    unsigned seed = spacing;
    size_t index = 0;

    for (uint64_t number = 0; number < NUMBERS; number++) {
        is_live[number] = rand_r(&seed) % spacing == 0;
        if (is_live[number])
            add(&table, number);
        for (int attempt = 0; attempt < 3; attempt++) {
            uint64_t chosen = number - rand_r(&seed) % (attempt ? 8 : NUMBERS) % (number + 1);

            check_item(block_table_remove(&table, chosen), chosen, is_live[chosen]);
            is_live[chosen] = false;
        }
    }
    assert_in_range(table.all.count, table.count, table.count * 2 + 5000);
    for (uint64_t number = 0; number < NUMBERS; number++)
        check_item(block_table_find(&table, number), number, is_live[number]);
    block_table_compact(&table);
    for (uint64_t number = 0; number < NUMBERS; number++) {
        if (!is_live[number])
            continue;
        assert_int_equal(table.numbers.items[index], number);
        check_item((uint64_t *)table.all.items + index++, number, true);
    }
    assert_int_equal(index, table.count);
}

TEST(each_release_finds_its_block)
{
    check_against_model(1);
}

TEST(numbers_may_have_gaps)
{
    check_against_model(3);
}

/* Only a damaged file has such numbers. A block may then be missed, but no other is given in its place. */
TEST(numbers_out_of_order_do_no_harm)
{
    CLEANUP(block_table_deinit) struct block_table table = block_table_make(sizeof(uint64_t));
    const uint64_t numbers[] = {7, UINT64_MAX, 0, 1, 500, 3, 3, UINT64_MAX / 2, 9, 2};

    for (size_t added = 0; added < ARRAY_LENGTH(numbers); added++) {
        add(&table, numbers[added]);
        if (added % 2)
            block_table_compact(&table);
        for (size_t index = 0; index < ARRAY_LENGTH(numbers); index++) {
            const uint64_t *item = block_table_find(&table, numbers[index]);

            assert_true(!item || *item == ~numbers[index]);
        }
    }
    block_table_clear(&table);
    assert_null(block_table_find(&table, 2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_release_finds_its_block),
        cmocka_unit_test(numbers_may_have_gaps),
        cmocka_unit_test(numbers_out_of_order_do_no_harm),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
