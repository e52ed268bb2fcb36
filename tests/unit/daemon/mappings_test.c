#include "daemon/accounts/mappings.h"

#include <unistd.h>

#include "tests/unit/base/unit.h"

enum { PAGES = 64, ROUNDS = 20000, LONGEST = 12 };

#define ALL_NUMBERS UINT64_MAX

/* What the visits have said of each mapping, by its number. */
static struct account {
    uint64_t address;
    uint64_t size;
    bool gone;
} accounts[ROUNDS];

static uint64_t page(uint64_t number)
{
    return number * (uint64_t)getpagesize();
}

static void note(void *unused, const struct live_block *block, uint64_t start, uint64_t released, bool gone)
{
    struct account *account = &accounts[block->number];

    (void)unused;
    assert_false(account->gone);
    assert_true(start >= account->address);
    assert_int_equal(block->size, account->size - released);
    *account = (struct account){block->address, block->size, gone};
}

static void add(struct mappings *mappings, uint64_t number, uint64_t address, uint64_t size)
{
    accounts[number] = (struct account){address, size, false};
    mappings_add(mappings, &(struct live_block){.address = address, .size = size, .number = number});
}

static void unmap(struct mappings *mappings, uint64_t address, uint64_t size)
{
    mappings_remove(mappings, address, size, ALL_NUMBERS, note, NULL);
}

TEST(a_mapping_lives_until_its_last_page_goes)
{
    CLEANUP(mappings_deinit) struct mappings mappings = {0};

    add(&mappings, 0, page(10), page(4) + 1);
    unmap(&mappings, page(12), 1);
    assert_int_equal(accounts[0].size, page(3) + 1);
    unmap(&mappings, page(8), page(5));
    assert_int_equal(accounts[0].address, page(13));
    unmap(&mappings, page(13), page(1));
    assert_int_equal(accounts[0].size, 1);
    assert_false(accounts[0].gone);
    unmap(&mappings, page(14), page(1));
    assert_true(accounts[0].gone);
    assert_null(mappings.pieces);
}

TEST(a_mapping_that_came_after_the_call_began_is_spared)
{
    CLEANUP(mappings_deinit) struct mappings mappings = {0};

    add(&mappings, 0, page(1), page(1));
    add(&mappings, 1, page(3), page(1));
    add(&mappings, 2, page(2), page(1));
    mappings_remove(&mappings, page(1), page(3), 2, note, NULL);
    assert_true(accounts[0].gone && accounts[1].gone);
    assert_int_equal(accounts[2].size, page(1));
}

TEST(empty_and_overflowing_ranges_do_no_harm)
{
    CLEANUP(mappings_deinit) struct mappings mappings = {0};

    add(&mappings, 0, page(1), 0);
    assert_null(mappings.pieces);
    add(&mappings, 1, page(1), page(1));
    unmap(&mappings, page(1), 0);
    assert_false(accounts[1].gone);
    add(&mappings, 2, UINT64_MAX - page(1) + 1, page(2));
    unmap(&mappings, page(1), UINT64_MAX - page(1));
    assert_true(accounts[1].gone && accounts[2].gone);
}

/* The model is the owner of each page, and how many of its bytes were asked for. */
struct page_model {
    uint64_t owner;
    uint64_t bytes;
};

static void assert_agrees(const struct page_model *model, uint64_t number)
{
    uint64_t size = 0;
    uint64_t first = 0;

    for (uint64_t index = PAGES + LONGEST; index--;) {
        if (model[index].bytes && model[index].owner == number) {
            size += model[index].bytes;
            first = index;
        }
    }
    assert_int_equal(accounts[number].size, size);
    assert_int_equal(accounts[number].gone, !size);
    if (size)
        assert_int_equal(accounts[number].address, page(first));
}

TEST(random_calls_agree_with_a_model_of_pages)
{
    CLEANUP(mappings_deinit) struct mappings mappings = {0};
    struct page_model model[PAGES + LONGEST] = {0};
    struct page_model before[PAGES + LONGEST];
    unsigned seed = 1;

    for (uint64_t number = 0; number < ROUNDS; number++) {
        uint64_t first = 1 + (uint64_t)rand_r(&seed) % (PAGES - 1);
        bool maps = rand_r(&seed) % 3 == 0;
        uint64_t size = 1 + (uint64_t)rand_r(&seed) % page(maps ? LONGEST : 3);

        memcpy(before, model, sizeof model);
        unmap(&mappings, page(first), size);
        if (maps)
            add(&mappings, number, page(first), size);
        for (uint64_t index = 0; page(index) < size; index++) {
            uint64_t left = size - page(index);

            model[first + index] = (struct page_model){number, maps * (left < page(1) ? left : page(1))};
        }
        for (size_t index = 0; index < ARRAY_LENGTH(before); index++)
            if (before[index].bytes)
                assert_agrees(model, before[index].owner);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mapping_lives_until_its_last_page_goes),
        cmocka_unit_test(a_mapping_that_came_after_the_call_began_is_spared),
        cmocka_unit_test(empty_and_overflowing_ranges_do_no_harm),
        cmocka_unit_test(random_calls_agree_with_a_model_of_pages),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
