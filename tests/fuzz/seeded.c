/* Drives a fuzz target with inputs that are the same in every run. */
#include "tests/fuzz/fuzz.h"
#include "tests/programs/chance.h"
#include "tests/unit/base/unit.h"

TEST(seeded_inputs_break_no_property)
{
    for (uint64_t seed = 0; seed < fuzz_rounds; seed++) {
        uint64_t chance = seed;
        size_t size = chance_below(&chance, fuzz_longest + 1);
        AUTO_FREE uint8_t *input = memory_allocate(size, 1);

        for (size_t index = 0; index < size; index++)
            input[index] = (uint8_t)chance_next(&chance);
        LLVMFuzzerTestOneInput(input, size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(seeded_inputs_break_no_property)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
