#include "analysis/holders/holder_shares.h"
#include "tests/unit/base/unit.h"

enum { ALL_BYTES = 1000 };

static uint64_t take_all(const struct holder_stack_row *stack UNUSED, void *context UNUSED)
{
    return UINT64_MAX;
}

/* One variable has some of a stack's memory alone, and shares the rest with another. Returns the largest share. */
static uint64_t find_largest_share(uint64_t alone)
{
    const char *sharers[] = {"app.history", "app.latest"};
    struct holder_stack_row stacks[] = {{.bytes = alone}, {.bytes = ALL_BYTES - alone}};
    struct holder_row holders[] = {
        {.path = "app.history", .stacks = {.items = &stacks[0], .count = 1}},
        {.path = "shared by app.history and app.latest",
         .stacks = {.items = &stacks[1], .count = 1},
         .shared_by = {.items = sharers, .count = 2}},
    };
    struct stored_snapshot snapshot = {.holders = {.items = holders, .count = 2}};
    struct snapshot_series series = {.items = &snapshot, .count = 1};
    struct holder_shares shares =
        holder_shares_find(&series, &(struct holder_query){.bytes = ALL_BYTES, .limit = take_all});

    assert_true(shares.count);
    uint64_t bytes = shares.items->bytes;
    VECTOR_FREE(&shares);
    return bytes;
}

TEST(a_holder_is_given_what_it_shares_only_if_it_has_most_alone)
{
    assert_int_equal(find_largest_share(600), ALL_BYTES);
    assert_int_equal(find_largest_share(400), 600);
}

TEST(a_snapshot_with_one_holder_is_chosen_over_a_later_one_with_several)
{
    const char *sharers[] = {"app.history", "app.latest"};
    struct holder_stack_row stacks[] = {{.bytes = ALL_BYTES / 4}, {.bytes = ALL_BYTES}};
    struct holder_row alone = {.path = "app.history", .stacks = {.items = &stacks[0], .count = 1}};
    struct holder_row shared = {.path = "shared by app.history and app.latest",
                                .stacks = {.items = &stacks[1], .count = 1},
                                .shared_by = {.items = sharers, .count = 2}};
    struct stored_snapshot snapshots[] = {{.row.ms = 25, .holders = {.items = &alone, .count = 1}},
                                          {.row.ms = 100, .holders = {.items = &shared, .count = 1}}};
    struct snapshot_series series = {.items = snapshots, .count = 2};
    struct holder_shares shares =
        holder_shares_find(&series, &(struct holder_query){.bytes = ALL_BYTES, .rise = {0, 100}, .limit = take_all});

    assert_int_equal(shares.count, 1);
    assert_ptr_equal(shares.items->holder, &alone);
    VECTOR_FREE(&shares);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_holder_is_given_what_it_shares_only_if_it_has_most_alone),
        cmocka_unit_test(a_snapshot_with_one_holder_is_chosen_over_a_later_one_with_several),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
