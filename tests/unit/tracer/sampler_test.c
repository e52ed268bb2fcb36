#include "tracer/record/sampler.h"

#include <math.h>

#include "tests/unit/base/unit.h"

enum { MEAN = 4096, DRAWS = 200000, PLACES_IN_BUCKET = 4 };

/* What the sampler needs from the rest of the tracer. */
struct session session;
THREAD_LOCAL struct thread_locals thread_locals;
static struct wiped_page page = {.generation = GENERATION_FIRST};
struct wiped_page *wiped_page = &page;

void *system_map_file(void *address, size_t size, int protection, int flags, int descriptor, off_t offset)
{
    return mmap(address, size, protection, flags, descriptor, offset);
}

void *system_own(void *address, size_t size UNUSED)
{
    return address;
}

static const struct call malloc_call = {.heap = WIRE_HEAP_MALLOC};

/* The seed is fixed, so every run draws the same numbers. */
static void begin_session(uint64_t sample_bytes)
{
    session.sample_bytes = sample_bytes;
    page.generation++;
    sampler_reset();
    sampler_meet_thread();
    thread_locals.random = 1;
    if (sample_bytes)
        thread_locals.until_sampled = sampler_draw_gap(sample_bytes);
}

static bool is_sampled(size_t size)
{
    if (sampler_skips(&malloc_call, size))
        return false;
    sampler_take(&malloc_call, NULL, size);
    return true;
}

/* Allows four standard deviations of the binomial distribution. */
static void assert_share(unsigned count, double probability)
{
    double expected = DRAWS * probability;

    if (fabs(count - expected) > 4 * sqrt(expected * (1 - probability)) + 1)
        fail_msg("%u of %d, where about %.0f were expected", count, DRAWS, expected);
}

static const void *block_in_first_bucket(uintptr_t number)
{
    const void *block = (const void *)((number << SAMPLER_BUCKET_BITS | number) << 4);

    assert_int_equal(sampler_bucket(block), 0);
    return block;
}

TEST(gaps_are_exponential_for_the_smallest_and_the_largest_mean)
{
    static const uint64_t means[] = {1, MEAN, WIRE_MAX_SAMPLE_BYTES};
    static const double multiples[] = {0.01, 0.5, 1, 2, 6};

    begin_session(MEAN);
    for (size_t mean = 0; mean < ARRAY_LENGTH(means); mean++) {
        for (size_t multiple = 0; multiple < ARRAY_LENGTH(multiples); multiple++) {
            uint64_t limit = (uint64_t)(multiples[multiple] * (double)means[mean]);
            unsigned longer = 0;

            for (int draw = 0; draw < DRAWS; draw++)
                if (sampler_draw_gap(means[mean]) > limit)
                    longer++;
            assert_share(longer, exp(-(double)limit / (double)means[mean]));
        }
    }
}

/* The daemon weighs a block by the inverse of this probability. A loop of mixed sizes must not disturb it. */
TEST(a_block_is_sampled_by_its_own_size_whatever_comes_before_it)
{
    static const size_t sizes[] = {0, 1, 8 * MEAN, 16, MEAN, 300, MEAN - 1};
    unsigned counts[ARRAY_LENGTH(sizes)] = {0};

    begin_session(MEAN);
    for (int draw = 0; draw < DRAWS; draw++)
        for (size_t index = 0; index < ARRAY_LENGTH(sizes); index++)
            if (is_sampled(sizes[index]))
                counts[index]++;
    for (size_t index = 0; index < ARRAY_LENGTH(sizes); index++)
        assert_share(counts[index], 1 - exp(-fmax((double)sizes[index], 1) / MEAN));
}

TEST(the_block_that_holds_the_chosen_byte_is_sampled)
{
    begin_session(MEAN);
    thread_locals.until_sampled = 100;
    assert_false(sampler_skips(&malloc_call, 100));
    assert_false(sampler_skips(&malloc_call, SIZE_MAX));
    assert_true(sampler_skips(&malloc_call, 98));
    assert_true(sampler_skips(&malloc_call, 0));
    assert_false(sampler_skips(&malloc_call, 0));
}

TEST(backing_is_always_recorded_and_leaves_the_countdown_alone)
{
    const struct call backing = {.backed_heap = WIRE_FIRST_NAMED_HEAP + 1};

    begin_session(MEAN);
    thread_locals.until_sampled = 100;
    assert_false(sampler_skips(&backing, 1));
    sampler_take(&backing, NULL, 1);
    sampler_take(&malloc_call, NULL, WIRE_SIZE_OF_BACKING);
    assert_int_equal(thread_locals.until_sampled, 100);
}

TEST(a_later_session_without_sampling_skips_nothing)
{
    begin_session(WIRE_MAX_SAMPLE_BYTES);
    begin_session(0);
    assert_false(sampler_skips(&malloc_call, 0));
}

TEST(a_block_is_forgotten_once_and_only_in_its_own_heap)
{
    const struct call pool_call = {.heap = WIRE_FIRST_NAMED_HEAP};
    const void *block = block_in_first_bucket(1);

    begin_session(MEAN);
    sampler_take(&malloc_call, block, 1);
    sampler_remember(&malloc_call, block);
    assert_false(sampler_forget(&malloc_call, block_in_first_bucket(2)));
    assert_false(sampler_forget(&pool_call, block));
    assert_true(sampler_forget(&malloc_call, block));
    assert_false(sampler_may_have(block));
}

TEST(a_bucket_that_overflows_records_all_its_frees_until_the_next_session)
{
    const void *stranger = block_in_first_bucket(99);

    begin_session(MEAN);
    for (uintptr_t number = 1; number <= PLACES_IN_BUCKET; number++)
        sampler_remember(&malloc_call, block_in_first_bucket(number));
    assert_false(sampler_forget(&malloc_call, stranger));
    sampler_remember(&malloc_call, block_in_first_bucket(PLACES_IN_BUCKET + 1));
    assert_true(sampler_forget(&malloc_call, block_in_first_bucket(PLACES_IN_BUCKET + 1)));
    assert_true(sampler_forget(&malloc_call, stranger));
    begin_session(MEAN);
    sampler_remember(&malloc_call, stranger);
    assert_false(sampler_forget(&malloc_call, block_in_first_bucket(2)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gaps_are_exponential_for_the_smallest_and_the_largest_mean),
        cmocka_unit_test(a_block_is_sampled_by_its_own_size_whatever_comes_before_it),
        cmocka_unit_test(the_block_that_holds_the_chosen_byte_is_sampled),
        cmocka_unit_test(backing_is_always_recorded_and_leaves_the_countdown_alone),
        cmocka_unit_test(a_later_session_without_sampling_skips_nothing),
        cmocka_unit_test(a_block_is_forgotten_once_and_only_in_its_own_heap),
        cmocka_unit_test(a_bucket_that_overflows_records_all_its_frees_until_the_next_session),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
