#include "snapshot/heap_map.h"

#include "tests/unit/base/unit.h"

enum { BLOCKS = 20000, FINDERS = 3, RUNS = 4 };

struct range {
    uint64_t start;
    uint64_t size;
};

/* Mostly nothing or a few words, and now and then megabytes or gigabytes. */
static uint64_t random_length(unsigned *seed)
{
    enum { SMALL_WORDS = 16, LARGE_WORDS = 1 << 20, LARGE_EVERY = 500, HUGE_EVERY = 5000, HUGE_FACTOR = 1 << 10 };
    uint64_t words = (uint64_t)rand_r(seed) % (rand_r(seed) % LARGE_EVERY ? SMALL_WORDS : LARGE_WORDS);

    return (rand_r(seed) % HUGE_EVERY ? words : (words + LARGE_WORDS) * HUGE_FACTOR) * WORD;
}

static void blocks_are_found_whatever_their_sizes_and_order(void **state UNUSED)
{
    CLEANUP(heap_map_deinit) struct heap_map map = {0};
    AUTO_FREE struct range *ranges = memory_allocate(BLOCKS + 1, sizeof *ranges);
    unsigned seed = 1;

    ranges[0].size = WORD;
    for (size_t number = 1; number <= BLOCKS; number++) {
        ranges[number].start = ranges[number - 1].start + ranges[number - 1].size + random_length(&seed);
        ranges[number].size = WORD + random_length(&seed);
    }
    heap_map_init(&map, BLOCKS);
    for (size_t run = 0; run < FINDERS * RUNS; run++) {
        for (size_t number = 1 + run; number <= BLOCKS; number += FINDERS * RUNS)
            heap_map_add(&map, ranges[number].start, ranges[number].size, ORIGIN_MALLOC);
        if ((run + 1) % RUNS == 0)
            heap_map_finish(&map);
    }

    assert_true(map.has_huge_blocks);
    for (size_t number = 1; number <= BLOCKS; number++) {
        const struct range *range = &ranges[number];
        uint64_t end = range->start + range->size;
        bool is_followed = number < BLOCKS && range[1].start == end;

        assert_int_equal(heap_map_size(&map, &map.blocks.items[number]), range->size);
        assert_int_equal(heap_map_find(&map, range->start), number);
        assert_int_equal(heap_map_find(&map, range->start + range->size / 2), number);
        assert_int_equal(heap_map_find(&map, end - 1), number);
        assert_int_equal(heap_map_find(&map, end), is_followed ? number + 1 : 0);
    }
}

static void of_two_blocks_that_overlap_the_lower_stays(void **state UNUSED)
{
    enum { START = 4096, SIZE = 64 };
    CLEANUP(heap_map_deinit) struct heap_map map = {0};

    heap_map_init(&map, BLOCKS);
    heap_map_add(&map, START + WORD, SIZE, ORIGIN_PYMALLOC);
    heap_map_finish(&map);
    heap_map_add(&map, START, SIZE, ORIGIN_MALLOC);
    heap_map_finish(&map);
    assert_int_equal(map.blocks.count, 2);
    assert_int_equal(heap_map_find(&map, START), 1);
    assert_int_equal(heap_map_find(&map, START + SIZE), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_found_whatever_their_sizes_and_order),
        cmocka_unit_test(of_two_blocks_that_overlap_the_lower_stays),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
