/* Whole scans of a real process, with no daemon and no tracer.
 *
 * The target is this program, run again. A sanitizer's terabytes of shadow memory would take long to read, so it is
 * built without one. The target makes its blocks in a mapping at a fixed address. Stale copies of their addresses on
 * its stack would change the verdicts, so the scan is told of a thread that uses none of the stack. */
#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#include "tests/unit/scan/fake_heaps.h"

#define HEAP_START UINT64_C(0x2345670000)

enum { HEAP_SIZE = 1 << 16, BLOCK_SIZE = 64, SPACING = 256, PROGRAM_ID = 7, MAPPING_STACK_ID = 9, THREAD_ID = 11 };

/* The blocks, by what holds them. The first lies some way into the mapping. */
enum {
    BY_GLOBAL = 1,
    BY_BLOCK,
    BY_INTERIOR,
    BY_MAPPING,
    BY_KERNEL,
    BY_REGISTER,
    BY_FREE_SPACE,
    BY_NOTHING,
    BY_LOST,
    BLOCKS
};

/* What the target tells the test about itself. */
struct layout {
    uint64_t program_start;
    uint64_t program_end;
    uint64_t global;
    uint64_t mapping;
    uint64_t above_frames; /* an address in its stack */
};

extern char __executable_start[];
extern char _end[];

static volatile uint64_t global;
static struct layout layout;
static pid_t child;
static int to_child;

static struct fake_heaps fake;
static struct held_thread thread;
static struct scan_target target;
static struct address_space space;
static struct graph graph;
static struct verdict_list list;

static uint64_t address_of(uint64_t block)
{
    return HEAP_START + block * SPACING;
}

static void store_pointer(volatile void *place, unsigned block, unsigned offset)
{
    *(volatile uint64_t *)place = address_of(block) + offset;
}

static int be_target(char **argv)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    volatile char *heap =
        mmap((void *)HEAP_START, HEAP_SIZE, PROT_READ | PROT_WRITE, flags | MAP_FIXED_NOREPLACE, -1, 0);
    void *mapping = mmap(NULL, HEAP_SIZE, PROT_READ | PROT_WRITE, flags, -1, 0);
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = address_of(BY_KERNEL)};
    char byte = 0;

    if (heap == MAP_FAILED || mapping == MAP_FAILED)
        return 1;
    store_pointer(&global, BY_GLOBAL, 0);
    store_pointer(mapping, BY_MAPPING, 0);
    store_pointer(heap + BY_GLOBAL * SPACING, BY_BLOCK, 0);
    store_pointer(heap + BY_BLOCK * SPACING + BLOCK_SIZE - WORD, BY_INTERIOR, BLOCK_SIZE - 1);
    store_pointer(heap + BY_GLOBAL * SPACING + BLOCK_SIZE, BY_FREE_SPACE, 0);
    store_pointer(heap + BY_NOTHING * SPACING, BY_LOST, 0);
    epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, STDIN_FILENO, &event);
    layout = (struct layout){(uintptr_t)__executable_start, (uintptr_t)_end, (uintptr_t)&global, (uintptr_t)mapping,
                             (uintptr_t)argv};
    if (write(STDOUT_FILENO, &layout, sizeof layout) != sizeof layout)
        return 1;
    return (int)read(STDIN_FILENO, &byte, 1);
}

static int start_target(void **state)
{
    int input[2];
    int output[2];

    (void)state;
    assert_int_equal(pipe2(input, O_CLOEXEC), 0);
    assert_int_equal(pipe2(output, O_CLOEXEC), 0);
    child = fork();
    if (!child) {
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        execl("/proc/self/exe", "process_test", "target", NULL);
        _exit(1);
    }
    close(input[0]);
    close(output[1]);
    to_child = input[1];
    assert_int_equal(read(output[0], &layout, sizeof layout), sizeof layout);
    close(output[0]);

    fake_heaps_init(&fake);
    for (unsigned block = BY_GLOBAL; block < BLOCKS; block++)
        fake_heaps_add(&fake, OTHER_HEAP, HEAP_NONE, address_of(block), BLOCK_SIZE);
    *VECTOR_ADD(&fake.sources.heaps.items[OTHER_HEAP].ranges) =
        (struct heap_range){HEAP_START, HEAP_START + HEAP_SIZE, HEAP_NONE, 0};
    *VECTOR_ADD(&fake.sources.heaps.items[HEAP_MMAP].ranges) =
        (struct heap_range){layout.mapping, layout.mapping + HEAP_SIZE, HEAP_NONE, MAPPING_STACK_ID};
    thread =
        (struct held_thread){THREAD_ID, .lowest_used = layout.above_frames, .registers = {0, address_of(BY_REGISTER)}};
    target = (struct scan_target){.pid = child, .threads = {&thread, 1}};
    *VECTOR_ADD(&target.modules) =
        (struct target_module){layout.program_start, layout.program_end, "test", .binary_id = PROGRAM_ID};
    list = (struct verdict_list){0};
    return 0;
}

static int end_target(void **state)
{
    (void)state;
    close(to_child);
    waitpid(child, NULL, 0);
    verdict_list_deinit(&list);
    graph_deinit(&graph);
    address_space_deinit(&space);
    VECTOR_FREE(&target.modules);
    fake_heaps_deinit(&fake);
    return 0;
}

static struct scan_caveats scan(void)
{
    struct error error;

    assert_true(address_space_read(&space, &target, &fake.sources, &error));
    assert_true(graph_init(&graph, &fake.sources, &error));
    struct scan_caveats caveats = scan_read_pointers(&graph, &target, &space);
    verdict_list_init(&list, &graph);
    return caveats;
}

static struct block_verdict verdict_on(unsigned block)
{
    return verdict_at(&graph, &list, address_of(block));
}

TEST(each_block_gets_its_verdict_and_its_holder)
{
    assert_false(scan().has_blocks_in_roots);
    assert_int_equal(verdict_on(BY_GLOBAL).verdict, VERDICT_REACHABLE);
    assert_int_equal(root_of(&graph, verdict_on(BY_GLOBAL))->binary_id, PROGRAM_ID);
    assert_int_equal(graph.root_pointers.items[verdict_on(BY_GLOBAL).holder].address, layout.global);
    assert_int_equal(holder_of(&graph, &list, verdict_on(BY_BLOCK)), address_of(BY_GLOBAL));
    assert_int_equal(verdict_on(BY_INTERIOR).verdict, VERDICT_POSSIBLE);
    assert_int_equal(root_of(&graph, verdict_on(BY_MAPPING))->stack_id, MAPPING_STACK_ID);
    assert_int_equal(root_of(&graph, verdict_on(BY_REGISTER))->tid, THREAD_ID);
    assert_int_equal(root_of(&graph, verdict_on(BY_KERNEL))->kind, ROOT_KERNEL);
    assert_int_equal(verdict_on(BY_FREE_SPACE).verdict, VERDICT_LOST);
    assert_int_equal(verdict_on(BY_NOTHING).verdict, VERDICT_LOST);
    assert_int_equal(verdict_on(BY_LOST).verdict, VERDICT_INDIRECT);
}

TEST(free_space_is_a_root_if_it_may_have_blocks_that_no_source_knows)
{
    target.has_unlisted_blocks = true;
    scan();
    assert_int_equal(verdict_on(BY_FREE_SPACE).verdict, VERDICT_REACHABLE);
    assert_int_equal(verdict_on(BY_NOTHING).verdict, VERDICT_LOST);
}

TEST(the_free_space_of_a_doubted_heap_is_a_root)
{
    fake.sources.heaps.items[OTHER_HEAP].is_doubted = true;
    scan();
    assert_int_equal(verdict_on(BY_FREE_SPACE).verdict, VERDICT_REACHABLE);
    assert_int_equal(verdict_on(BY_NOTHING).verdict, VERDICT_UNSCANNED);
}

TEST(a_pools_mapping_holds_only_what_a_pool_took)
{
    fake.sources.heaps.items[HEAP_MMAP].ranges.items->pool = POOL;
    scan();
    assert_int_equal(verdict_on(BY_MAPPING).verdict, VERDICT_LOST);
}

TEST(the_globals_of_an_allocator_are_not_roots)
{
    target.modules.items->is_allocator = true;
    scan();
    assert_int_equal(verdict_on(BY_GLOBAL).verdict, VERDICT_LOST);
}

static uint64_t include_next_word(void *context, const struct scan_block *block)
{
    (void)context;
    return block->size + WORD;
}

TEST(a_block_is_read_up_to_its_usable_size)
{
    fake.sources.usable_size = include_next_word;
    scan();
    assert_int_equal(holder_of(&graph, &list, verdict_on(BY_FREE_SPACE)), address_of(BY_GLOBAL));
}

TEST(blocks_of_malloc_in_memory_that_nobody_claims_are_a_caveat)
{
    fake.sources.heaps.items[OTHER_HEAP].ranges.count = 0;
    fake.sources.heaps.items[OTHER_HEAP].traits.is_program_malloc = true;
    assert_true(scan().has_blocks_in_roots);
    assert_int_equal(verdict_on(BY_FREE_SPACE).verdict, VERDICT_REACHABLE);
}

TEST(a_process_that_has_ended_is_an_error)
{
    struct error error;
    siginfo_t status;

    kill(child, SIGKILL);
    waitid(P_PID, (id_t)child, &status, WEXITED | WNOWAIT);
    assert_false(address_space_read(&space, &target, &fake.sources, &error));
    assert_contains(error.message, "it has ended");
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, start_target, end_target)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(each_block_gets_its_verdict_and_its_holder),
        CASE(free_space_is_a_root_if_it_may_have_blocks_that_no_source_knows),
        CASE(the_free_space_of_a_doubted_heap_is_a_root),
        CASE(a_pools_mapping_holds_only_what_a_pool_took),
        CASE(the_globals_of_an_allocator_are_not_roots),
        CASE(a_block_is_read_up_to_its_usable_size),
        CASE(blocks_of_malloc_in_memory_that_nobody_claims_are_a_caveat),
        CASE(a_process_that_has_ended_is_an_error),
    };

    return argc > 1 ? be_target(argv) : cmocka_run_group_tests(tests, NULL, NULL);
}
