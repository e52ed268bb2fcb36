/* Verdicts and holders, on graphs that are built by hand. */
#include "python/object.h"
#include "tests/unit/scan/fake_heaps.h"

/* The addresses of blocks. */
enum { A = 0x10000, B = 0x20000, C = 0x30000, D = 0x40000, E = 0x50000 };
enum { SIZE = 100, MIDDLE = 60, ARENA_SIZE = 0x8000 };

struct link {
    uint64_t from; /* a block's address, or a root_kind */
    uint64_t to;
};

static struct fake_heaps fake;
static struct graph graph;
static struct verdict_list list;

static int set_up(void **state)
{
    (void)state;
    fake_heaps_init(&fake);
    list = (struct verdict_list){0};
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    verdict_list_deinit(&list);
    graph_deinit(&graph);
    fake_heaps_deinit(&fake);
    return 0;
}

/* Adds malloc's blocks from A up to `last`, in an order that needs sorting. */
static void add_blocks_up_to(uint64_t last)
{
    for (uint64_t address = last; address >= A; address -= A)
        fake_heaps_add(&fake, HEAP_MALLOC, HEAP_NONE, address, SIZE);
}

static void start_graph(void)
{
    struct error error;

    assert_true(graph_init(&graph, &fake.sources, &error));
}

static uint32_t pointer_to(uint64_t address)
{
    uint32_t pointer = 0;

    assert_true(graph_find_pointer(&graph, address, &pointer));
    return pointer;
}

/* The links end with one that leads to 0. */
static void judge(const struct link *links)
{
    if (!graph.nodes)
        start_graph();
    for (const struct link *link = links; link->to; link++)
        if (link->from < ROOT_KINDS)
            graph_add_root(&graph, &(struct root_row){.kind = (enum root_kind)link->from}, 0, pointer_to(link->to));
    for (size_t block = 0; block < graph.block_count; block++) {
        for (const struct link *link = links; link->to; link++)
            if (link->from == graph.blocks[block].address && !graph.nodes[block].is_container)
                *VECTOR_ADD(&graph.pointers) = pointer_to(link->to);
        graph_end_block(&graph, block);
    }
    verdict_list_init(&list, &graph);
}

#define JUDGE(...) judge((const struct link[]){__VA_ARGS__, {0}})
#define assert_verdict(address, expected) assert_int_equal(verdict_at(&graph, &list, address).verdict, expected)
#define assert_holder(address, holder) \
    assert_int_equal(holder_of(&graph, &list, verdict_at(&graph, &list, address)), holder)
#define assert_root(address, expected) \
    assert_int_equal(root_of(&graph, verdict_at(&graph, &list, address))->kind, expected)

TEST(a_chain_from_a_root_is_reachable_and_the_rest_is_lost)
{
    add_blocks_up_to(D);
    JUDGE({ROOT_STACK, C}, {C, A}, {A, D}, {B, A});
    assert_verdict(C, VERDICT_REACHABLE);
    assert_verdict(A, VERDICT_REACHABLE);
    assert_verdict(D, VERDICT_REACHABLE);
    assert_verdict(B, VERDICT_LOST);
    assert_root(C, ROOT_STACK);
    assert_holder(A, C);
    assert_holder(D, A);
    assert_int_equal(verdict_at(&graph, &list, B).holder, 0);
}

TEST(what_needs_an_interior_pointer_is_possibly_lost)
{
    add_blocks_up_to(D);
    JUDGE({ROOT_GLOBAL, A + MIDDLE}, {A, B}, {ROOT_GLOBAL, C}, {C, D + 1});
    assert_verdict(A, VERDICT_POSSIBLE);
    assert_verdict(B, VERDICT_POSSIBLE);
    assert_verdict(C, VERDICT_REACHABLE);
    assert_verdict(D, VERDICT_POSSIBLE);
}

TEST(a_longer_chain_of_start_pointers_beats_an_interior_pointer)
{
    add_blocks_up_to(B);
    JUDGE({ROOT_GLOBAL, A + MIDDLE}, {ROOT_STACK, B}, {B, A});
    assert_verdict(A, VERDICT_REACHABLE);
    assert_holder(A, B);
}

TEST(only_an_address_inside_a_block_is_a_pointer)
{
    enum { LARGE = 1 << 20 };

    add_blocks_up_to(A);
    fake_heaps_add(&fake, HEAP_MALLOC, HEAP_NONE, B, 0);
    fake_heaps_add(&fake, HEAP_MALLOC, HEAP_NONE, C, LARGE);
    start_graph();
    assert_null(graph_find_block(&graph, A - 1));
    assert_non_null(graph_find_block(&graph, A + SIZE - 1));
    assert_null(graph_find_block(&graph, A + SIZE));
    assert_non_null(graph_find_block(&graph, B));
    assert_null(graph_find_block(&graph, B + 1));
    assert_non_null(graph_find_block(&graph, C + LARGE - 1));
    assert_null(graph_find_block(&graph, C + LARGE));
}

TEST(a_pointer_past_the_length_of_an_array_is_one_to_its_start)
{
    add_blocks_up_to(B);
    start_graph();
    graph_find_header(&graph, 0, (const uint64_t[]){(SIZE - WORD) / 4}, 1, false);
    graph_find_header(&graph, 1, (const uint64_t[]){(SIZE - WORD) / 4 + 1}, 1, false);
    JUDGE({ROOT_GLOBAL, A + WORD}, {ROOT_GLOBAL, B + WORD});
    assert_verdict(A, VERDICT_REACHABLE);
    assert_verdict(B, VERDICT_POSSIBLE);
}

TEST(the_list_of_pythons_collector_holds_an_object_only_if_nothing_else_does)
{
    const uint64_t object[] = {PYTHON_LOWEST_ADDRESS, PYTHON_LOWEST_ADDRESS, 1, PYTHON_LOWEST_ADDRESS};

    add_blocks_up_to(C);
    start_graph();
    graph_find_header(&graph, 0, object, ARRAY_LENGTH(object), true);
    graph_find_header(&graph, 1, object, ARRAY_LENGTH(object), true);
    JUDGE({ROOT_GLOBAL, A}, {ROOT_GLOBAL, B}, {ROOT_STACK, C}, {C, A + PYTHON_GC_HEADER_WORDS * WORD});
    assert_verdict(A, VERDICT_REACHABLE);
    assert_holder(A, C);
    assert_verdict(B, VERDICT_REACHABLE);
    assert_root(B, ROOT_GLOBAL);
}

TEST(what_a_lost_block_holds_is_indirectly_lost_whatever_its_address)
{
    add_blocks_up_to(D);
    JUDGE({C, A + MIDDLE}, {A, B}, {C, D});
    assert_verdict(C, VERDICT_LOST);
    assert_verdict(A, VERDICT_INDIRECT);
    assert_verdict(B, VERDICT_INDIRECT);
    assert_verdict(D, VERDICT_INDIRECT);
    assert_holder(A, C);
    assert_holder(B, A);
}

TEST(a_cycle_has_one_lost_block_unless_another_lost_block_points_to_that)
{
    add_blocks_up_to(E);
    JUDGE({A, B}, {B, A}, {C, D}, {D, C}, {E, C});
    assert_verdict(A, VERDICT_LOST);
    assert_verdict(B, VERDICT_INDIRECT);
    assert_verdict(E, VERDICT_LOST);
    assert_verdict(C, VERDICT_INDIRECT);
    assert_verdict(D, VERDICT_INDIRECT);
    assert_int_equal(list.count, 5);
}

TEST(a_global_is_named_before_other_roots_and_the_chain_is_a_shortest_one)
{
    add_blocks_up_to(D);
    JUDGE({ROOT_STACK, A}, {ROOT_GLOBAL, A}, {A, B}, {B, C}, {C, D}, {A, C});
    assert_root(A, ROOT_GLOBAL);
    assert_holder(C, A);
    assert_holder(D, C);
}

TEST(a_block_is_charged_with_all_that_it_holds)
{
    add_blocks_up_to(E);
    JUDGE({ROOT_GLOBAL, A}, {A, B}, {B, C}, {D, E}, {D, C});
    graph_free_pointers(&graph);
    AUTO_FREE uint64_t *bytes = verdict_list_sum_held_bytes(&list, &graph);
    const uint64_t expected[] = {3 * SIZE, 2 * SIZE, SIZE, 2 * SIZE, SIZE};
    assert_memory_equal(bytes, expected, sizeof expected);
}

TEST(an_arena_is_reachable_and_its_blocks_are_judged_one_by_one)
{
    fake_heaps_add(&fake, POOL, HEAP_NONE, A, SIZE);
    fake_heaps_add(&fake, POOL, HEAP_NONE, A + 2 * SIZE, SIZE);
    fake_heaps_add(&fake, HEAP_MALLOC, POOL, A, ARENA_SIZE);
    JUDGE({ROOT_GLOBAL, A + 2 * SIZE});
    assert_int_equal(graph.blocks[0].size, ARENA_SIZE);
    assert_int_equal(list.by_block[0].verdict, VERDICT_REACHABLE);
    assert_int_equal(list.first_container, 2);
    assert_verdict(A, VERDICT_LOST);
    assert_verdict(A + 2 * SIZE, VERDICT_REACHABLE);
    assert_null(graph_find_block(&graph, A + SIZE));
}

TEST(a_block_that_a_pool_only_passes_on_shares_the_verdict_of_the_inner_block)
{
    /* The pool's heap is lent first here, so that the blocks of equal size must be swapped. */
    fake_heaps_add(&fake, POOL, HEAP_NONE, A, SIZE);
    fake_heaps_add(&fake, OTHER_HEAP, POOL, A, SIZE);
    fake_heaps_add(&fake, POOL, HEAP_NONE, B + WORD, SIZE);
    fake_heaps_add(&fake, HEAP_MALLOC, POOL, B, SIZE + WORD);
    fake_heaps_add(&fake, POOL, HEAP_NONE, C, SIZE);
    fake_heaps_add(&fake, HEAP_MALLOC, HEAP_NONE, C, SIZE + WORD);
    JUDGE({ROOT_TLS, B + WORD});
    assert_int_equal(block_describe(&fake.sources, &graph.blocks[0]).heap, OTHER_HEAP);
    assert_int_equal(list.by_block[0].verdict, VERDICT_LOST);
    assert_int_equal(root_of(&graph, list.by_block[2])->kind, ROOT_TLS);
    assert_int_equal(list.by_block[4].verdict, VERDICT_REACHABLE);
    assert_verdict(C, VERDICT_LOST);
}

TEST(nothing_is_called_lost_that_a_doubted_heap_has_or_holds)
{
    add_blocks_up_to(B);
    fake_heaps_add(&fake, OTHER_HEAP, HEAP_NONE, C, SIZE);
    fake_heaps_add(&fake, OTHER_HEAP, HEAP_NONE, D, SIZE);
    fake.sources.heaps.items[OTHER_HEAP].is_doubted = true;
    JUDGE({C, A}, {ROOT_GLOBAL, D});
    assert_verdict(C, VERDICT_UNSCANNED);
    assert_verdict(A, VERDICT_UNSCANNED);
    assert_verdict(D, VERDICT_REACHABLE);
    assert_verdict(B, VERDICT_LOST);
    assert_int_equal(list.count, 2);
}

TEST(only_the_heaps_that_can_be_scanned_are_borrowed_and_they_are_given_back)
{
    for (unsigned heap = 0; heap < FAKE_HEAPS; heap++)
        fake_heaps_add(&fake, (uint8_t)heap, HEAP_NONE, A + heap * A, SIZE);
    fake.sources.heaps.items[POOL].is_sampled = true;
    fake.sources.heaps.items[OTHER_HEAP].traits.is_host_memory = false;
    start_graph();
    assert_int_equal(graph.block_count, 1);
    assert_int_equal(graph.blocks[0].address, A);
    graph_deinit(&graph);
    assert_int_equal(fake.taken_back, 1);
}

TEST(too_many_blocks_are_refused_before_any_is_borrowed)
{
    struct error error;

    fake.sources.heaps.items[HEAP_MALLOC].block_count = GRAPH_MAX_BLOCKS;
    assert_false(graph_init(&graph, &fake.sources, &error));
    assert_contains(error.message, "live blocks");
}

TEST(many_blocks_are_sorted_by_address_and_can_be_grouped_by_hash)
{
    enum { COUNT = 300000, STRIDE = 7919, SPACING = 128, SLICES = 5 };

    for (uint64_t index = 0; index < COUNT; index++)
        fake_heaps_add(&fake, HEAP_MALLOC, HEAP_NONE, A + index * STRIDE % COUNT * SPACING, SIZE);
    start_graph();
    for (uint64_t index = 0; index < COUNT; index++)
        assert_ptr_equal(graph_find_block(&graph, A + index * SPACING + MIDDLE), &graph.blocks[index]);
    blocks_group_by_hash(graph.blocks, COUNT);
    for (size_t index = 1; index < COUNT; index++)
        assert_true(hash_integer(graph.blocks[index - 1].address) / (UINT64_MAX / SLICES) <=
                    hash_integer(graph.blocks[index].address) / (UINT64_MAX / SLICES));
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_chain_from_a_root_is_reachable_and_the_rest_is_lost),
        CASE(what_needs_an_interior_pointer_is_possibly_lost),
        CASE(a_longer_chain_of_start_pointers_beats_an_interior_pointer),
        CASE(only_an_address_inside_a_block_is_a_pointer),
        CASE(a_pointer_past_the_length_of_an_array_is_one_to_its_start),
        CASE(the_list_of_pythons_collector_holds_an_object_only_if_nothing_else_does),
        CASE(what_a_lost_block_holds_is_indirectly_lost_whatever_its_address),
        CASE(a_cycle_has_one_lost_block_unless_another_lost_block_points_to_that),
        CASE(a_global_is_named_before_other_roots_and_the_chain_is_a_shortest_one),
        CASE(a_block_is_charged_with_all_that_it_holds),
        CASE(an_arena_is_reachable_and_its_blocks_are_judged_one_by_one),
        CASE(a_block_that_a_pool_only_passes_on_shares_the_verdict_of_the_inner_block),
        CASE(nothing_is_called_lost_that_a_doubted_heap_has_or_holds),
        CASE(only_the_heaps_that_can_be_scanned_are_borrowed_and_they_are_given_back),
        CASE(too_many_blocks_are_refused_before_any_is_borrowed),
        CASE(many_blocks_are_sorted_by_address_and_can_be_grouped_by_hash),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
