/* Reads a forked child, whose memory is at the same addresses as ours. */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "process/proc.h"
#include "snapshot/source/memory_source.h"
#include "tests/programs/chance.h"
#include "tests/unit/base/unit.h"
#include "wire/records.h"

/* The pattern is larger than the cache. Its every seventh page is left untouched. */
enum { PATTERN_SIZE = 12 << 20, SPARE_SIZE = 1 << 20, HOLE_EVERY = 7, LARGEST_PAGE = 1 << 16 };
enum order {
    ORDER_NOTHING = 'n',
    ORDER_TOUCH = 't',
    ORDER_DROP_CONSTANTS = 'd',
    ORDER_COUNT = 'c',
    ORDER_RAISE = 'r',
    ORDER_EXEC = 'e'
};

static const char constants[LARGEST_PAGE] __attribute__((aligned(LARGEST_PAGE))) = "only in the file";
static uint64_t zeroed_global[LARGEST_PAGE];
static struct wire_range tracer_ranges[WIRE_OWN_RANGES];

static size_t page_size;
static uint64_t *pattern;
static uint64_t *untouched;
static uint64_t *shared;
static uint64_t *tracers;
static volatile uint64_t *counter; /* shared with the child, which keeps a private copy in the pattern's first word */
static pid_t child;
static int orders[2];
static struct memory_source source;

static uint64_t address_of(const volatile void *pointer)
{
    return (uintptr_t)pointer;
}

static uint64_t *map(size_t size, int flags)
{
    uint64_t *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);

    assert_ptr_not_equal(memory, MAP_FAILED);
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

static bool is_hole(size_t word)
{
    return word * WORD / page_size % HOLE_EVERY == HOLE_EVERY - 1;
}

/* Each page has one word that could be a chunk's header, so a copy must not take it for mere numbers. */
static uint64_t expected(size_t word)
{
    enum { SMALL_WORD_EVERY = 512 };

    if (is_hole(word))
        return 0;
    return word % SMALL_WORD_EVERY == SMALL_WORD_EVERY - 1 ? word : hash_integer(word + 1);
}

static void count_signal(int number UNUSED)
{
    ++*counter;
}

/* Ends if a signal is lost. */
static _Noreturn void raise_signals(void)
{
    signal(SIGUSR1, count_signal);
    for (uint64_t sent = *counter; *counter == sent; sent++)
        raise(SIGUSR1);
    _exit(1);
}

static _Noreturn void obey(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    for (char order = 0; read(orders[1], &order, 1) == 1;) {
        if (order == ORDER_TOUCH)
            untouched[SPARE_SIZE / WORD / 2] = 1;
        else if (order == ORDER_DROP_CONSTANTS)
            madvise((void *)constants, sizeof constants, MADV_DONTNEED);
        else if (order == ORDER_EXEC)
            execlp("sleep", "sleep", "1000", NULL);
        if (write(orders[1], &order, 1) != 1)
            break;
        if (order == ORDER_RAISE)
            raise_signals();
        while (order == ORDER_COUNT)
            *(volatile uint64_t *)pattern = ++*counter;
    }
    _exit(0);
}

/* An exec is answered by the closing of the socket. */
static void give(enum order order)
{
    char byte = (char)order;

    assert_int_equal(write(orders[0], &byte, 1), 1);
    assert_int_equal(read(orders[0], &byte, 1), order != ORDER_EXEC);
}

static int map_memory(void **state UNUSED)
{
    page_size = (size_t)getpagesize();
    pattern = map(PATTERN_SIZE, MAP_PRIVATE);
    untouched = map(SPARE_SIZE, MAP_PRIVATE);
    tracers = map(SPARE_SIZE, MAP_PRIVATE);
    shared = map(SPARE_SIZE, MAP_SHARED);
    counter = map(WORD, MAP_SHARED);
    for (size_t word = 0; word < PATTERN_SIZE / WORD; word++)
        if (!is_hole(word))
            pattern[word] = expected(word);
    memset(shared, 1, SPARE_SIZE / 2);
    tracer_ranges[1] = (struct wire_range){address_of(tracers), SPARE_SIZE};
    return 0;
}

static int start_child(void **state UNUSED)
{
    struct error error;

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, orders), 0);
    child = fork();
    if (!child)
        obey();
    close(orders[1]);
    give(ORDER_NOTHING);
    struct scan_target target = {.pid = child, .tracer_ranges = address_of(tracer_ranges)};
    if (!memory_source_open_process(&source, &target, &error))
        fail_msg("%s", error.message);
    return 0;
}

static void end_child(void)
{
    if (child) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    child = 0;
}

static int clean_up(void **state UNUSED)
{
    end_child();
    close(orders[0]);
    memory_source_deinit(&source);
    return 0;
}

static void assert_word(size_t word)
{
    assert_int_equal(memory_source_word(&source, address_of(pattern + word)), expected(word));
}

/* The first word is left out, since the child may count in it. */
static void assert_runs_have_the_pattern(size_t step)
{
    size_t found = 0;
    size_t wanted = 0;

    for (size_t first = 1; first < PATTERN_SIZE / WORD; first += step) {
        uint64_t end = address_of(pattern + MIN(first + step, PATTERN_SIZE / WORD));

        for (struct word_run run = {.address = address_of(pattern + first)};
             memory_source_next_run(&source, &run, end);) {
            assert_memory_equal(run.words, (const void *)(uintptr_t)run.address, run.count * WORD);
            found += run.count;
        }
    }
    for (size_t word = 1; word < PATTERN_SIZE / WORD; word++)
        wanted += !is_hole(word);
    assert_int_equal(found, wanted);
}

TEST(reads_in_any_order_give_the_memory)
{
    enum { STRIDE = 61, RANDOM_READS = 20000 };
    uint64_t chance = 1;

    for (size_t word = 0; word < PATTERN_SIZE / WORD; word += STRIDE) {
        assert_word(word);
        assert_word(PATTERN_SIZE / WORD - 1 - word);
    }
    for (int count = 0; count < RANDOM_READS; count++)
        assert_word(chance_below(&chance, PATTERN_SIZE / WORD));
    uint64_t across[2] = {expected(page_size / WORD - 1), expected(page_size / WORD)};
    uint64_t unaligned = memory_source_word(&source, address_of(pattern) + page_size - 3);
    assert_memory_equal(&unaligned, (const char *)across + WORD - 3, WORD);
    assert_runs_have_the_pattern(STRIDE);
    assert_runs_have_the_pattern(PATTERN_SIZE);
}

TEST(regions_say_what_memory_is_for)
{
    uint64_t word = 1;

    assert_int_equal(memory_source_region(&source, address_of(pattern))->kind, REGION_ANONYMOUS);
    assert_int_equal(memory_source_region(&source, address_of(shared))->kind, REGION_SHARED);
    assert_int_equal(memory_source_region(&source, address_of(__builtin_frame_address(0)))->kind, REGION_STACK);
    const struct source_region *bss = memory_source_region(&source, address_of(&zeroed_global[LARGEST_PAGE - 1]));
    assert_int_equal(bss->kind, REGION_MODULE);
    assert_contains(source.modules.items[bss->module].name, "source_test");
    assert_null(memory_source_region(&source, address_of(tracers)));
    assert_false(memory_source_read(&source, address_of(tracers), &word, sizeof word));
    assert_int_equal(word, 0);
    assert_int_equal(
        memory_source_resident(&source, address_of(pattern) + 1, address_of(pattern) + HOLE_EVERY * page_size),
        (HOLE_EVERY - 1) * page_size - 1);
}

static char *describe_child_memory(void)
{
    AUTO_FREE char *rollup = proc_read(child, "smaps_rollup", NULL);
    const char *rss = strstr(rollup, "Rss:");

    return text_format("%.*s, tables %ld", (int)strcspn(rss, "\n"), rss, proc_status_number(child, "VmPTE"));
}

/* The child's pages of the pattern are shared with us until either writes to them. */
static bool is_exclusive(uint64_t address)
{
    const struct source_region *region = memory_source_region(&source, address);

    return page_states_get(&region->states, (address - region->start) / page_size) & PAGE_EXCLUSIVE;
}

TEST(reading_makes_no_page_resident_and_ends_no_sharing)
{
    char text[sizeof "only in the file"];

    give(ORDER_DROP_CONSTANTS);
    while (proc_state(child) != 'S')
        sched_yield();
    AUTO_FREE char *before = describe_child_memory();
    assert_runs_have_the_pattern(PATTERN_SIZE);
    for (size_t offset = 0; offset < SPARE_SIZE; offset += page_size) {
        assert_int_equal(memory_source_word(&source, address_of(untouched) + offset), 0);
        assert_int_equal(memory_source_word(&source, address_of(shared) + offset), 0);
    }
    assert_true(memory_source_text(&source, address_of(constants), text, sizeof text));
    assert_string_equal(text, constants);
    assert_false(memory_source_text(&source, address_of(constants), text, sizeof text - 1));
    assert_made_text(describe_child_memory(), before);
    memory_source_refresh(&source);
    assert_false(is_exclusive(address_of(pattern)));
}

TEST(a_page_that_is_written_later_is_seen)
{
    uint64_t middle = address_of(untouched) + SPARE_SIZE / 2;
    struct word_run run = {.address = address_of(untouched)};

    assert_int_equal(memory_source_word(&source, middle), 0);
    give(ORDER_TOUCH);
    memory_source_forget(&source);
    assert_int_equal(memory_source_word(&source, middle), 1);
    assert_true(memory_source_next_run(&source, &run, address_of(untouched) + SPARE_SIZE));
    assert_int_equal(run.address, middle);
    assert_int_equal(memory_source_resident(&source, middle, middle + 1), 0);
    memory_source_refresh(&source);
    assert_int_equal(memory_source_resident(&source, middle, middle + 1), 1);
}

static void assert_fails(void)
{
    assert_int_equal(memory_source_word(&source, address_of(pattern)), 0);
    assert_true(memory_source_has_failed(&source));
}

TEST(the_end_of_the_process_is_a_failure)
{
    end_child();
    assert_fails();
}

TEST(an_exec_is_a_failure)
{
    give(ORDER_EXEC);
    assert_fails();
}

TEST(cancelling_is_a_failure)
{
    atomic_bool is_cancelled = false;

    source.is_cancelled = &is_cancelled;
    assert_word(0);
    is_cancelled = true;
    assert_fails();
}

static void await_counting(void *context UNUSED, int64_t deadline_ns UNUSED)
{
    for (uint64_t before = *counter; *counter == before;)
        sched_yield();
}

static void note_if_held(void *context, int64_t deadline_ns UNUSED)
{
    *(bool *)context = proc_state(child) == 't';
}

static void require_holds(void)
{
    if (!hold_is_supported())
        skip();
}

/* A busy machine may make any one hold fail. */
TEST(a_hold_stops_the_process_and_lets_it_go_on)
{
    bool was_stopped = false;

    require_holds();
    give(ORDER_COUNT);
    while (!memory_source_hold(&source, note_if_held, &was_stopped))
        assert_false(memory_source_has_failed(&source));
    assert_true(was_stopped);
    assert_int_equal(source.threads.count, 1);
    assert_int_equal(memory_source_region(&source, source.threads.items[0].lowest_used)->kind, REGION_STACK);
    await_counting(NULL, 0);
}

TEST(holds_lose_no_signal)
{
    enum { HOLDS = 20 };
    bool was_stopped = false;

    require_holds();
    give(ORDER_RAISE);
    for (int count = 0; count < HOLDS; count++)
        memory_source_hold(&source, note_if_held, &was_stopped);
    for (uint64_t before = *counter; *counter < before + 2; sched_yield())
        assert_int_equal(waitpid(child, NULL, WNOHANG), 0);
}

TEST(the_process_goes_on_while_late_work_is_still_running)
{
    give(ORDER_COUNT);
    assert_false(memory_source_hold(&source, await_counting, NULL));
    assert_int_equal(source.threads.count, 0);
}

TEST(a_hold_fails_where_it_is_forbidden_or_a_debugger_is_there)
{
    bool was_stopped = true;
    struct error error;

    source.must_not_be_stopped = true;
    assert_false(memory_source_hold(&source, note_if_held, &was_stopped));
    assert_false(was_stopped);
    assert_false(memory_source_hold_throughout(&source, note_if_held, &was_stopped, &error));
    require_holds();
    source.must_not_be_stopped = false;
    was_stopped = true;
    assert_int_equal(ptrace(PTRACE_SEIZE, child, NULL, NULL), 0);
    assert_false(memory_source_hold(&source, note_if_held, &was_stopped));
    assert_false(was_stopped);
    assert_false(memory_source_hold_throughout(&source, note_if_held, &was_stopped, &error));
    assert_contains(error.message, "already being debugged");
}

TEST(a_copy_outlives_its_process)
{
    char text[sizeof "only in the file"];

    give(ORDER_DROP_CONSTANTS);
    give(ORDER_COUNT);
    await_counting(NULL, 0);
    assert_false(memory_source_copy(&source, PATTERN_SIZE / 2));
    assert_true(memory_source_copy(&source, UINT64_MAX));
    end_child();
    memory_source_refresh(&source);
    assert_runs_have_the_pattern(PATTERN_SIZE);
    assert_true(memory_source_text(&source, address_of(constants), text, sizeof text));
    assert_string_equal(text, constants);
    assert_false(memory_source_has_failed(&source));
    if (source.is_still)
        assert_in_range(
            memory_source_word(&source, address_of(counter)) - memory_source_word(&source, address_of(pattern)), 0, 1);
}

#define WITH_CHILD(test) cmocka_unit_test_setup_teardown(test, start_child, clean_up)

int main(int count, char **arguments)
{
    enum { AUTOMAKE_SKIP = 77 };
    const struct CMUnitTest tests[] = {
        WITH_CHILD(reads_in_any_order_give_the_memory),
        WITH_CHILD(regions_say_what_memory_is_for),
        WITH_CHILD(reading_makes_no_page_resident_and_ends_no_sharing),
        WITH_CHILD(a_page_that_is_written_later_is_seen),
        WITH_CHILD(the_end_of_the_process_is_a_failure),
        WITH_CHILD(an_exec_is_a_failure),
        WITH_CHILD(cancelling_is_a_failure),
        WITH_CHILD(a_hold_stops_the_process_and_lets_it_go_on),
        WITH_CHILD(holds_lose_no_signal),
        WITH_CHILD(the_process_goes_on_while_late_work_is_still_running),
        WITH_CHILD(a_hold_fails_where_it_is_forbidden_or_a_debugger_is_there),
        WITH_CHILD(a_copy_outlives_its_process),
    };

    if (count == 2 && strcmp(arguments[0], HOLDER_NAME) == 0)
        _exit(holder_main(arguments[1]));
    if (sizeof(void *) != WORD)
        return AUTOMAKE_SKIP;
    return cmocka_run_group_tests(tests, map_memory, NULL);
}
