#include <sys/param.h>

#include "analysis/growth/steady_state.h"
#include "analysis/growth/trend.h"
#include "analysis/leaks/suppressions.h"
#include "base/lines.h"
#include "tests/unit/base/unit.h"

EMBED_TEXT(built_in_suppressions, "data/suppressions.txt");

enum { STEP = 100000, NOISE = 1000, TICK_MS = 10, CALLS = 100, PROGRAMS = 2000, MAX_PHASES = 6 };

/* A simulated program is a list of phases. The test follows the memory of one of its lines. */
enum phase_kind {
    LEAK,       /* the line gains STEP at each tick */
    CHURN,      /* the line allocates, and stays level */
    OTHER_WORK, /* only other lines allocate */
    IDLE,
    IMPORT,
    FREE_ALL, /* in one tick */
};

struct phase {
    enum phase_kind kind;
    unsigned ticks;
};

struct program {
    struct phase phases[MAX_PHASES + 2]; /* up to the first with no ticks */
    unsigned slowness;                   /* how many times slower the machine is; 0 means 1 */
    unsigned ticks_per_step;             /* the line allocates once in this many ticks; 0 means 1 */
    uint64_t temporary;                  /* the most that the line also holds, at random, for a moment */
    bool is_running;
};

struct run {
    struct amount_history history;
    struct work_clock clock;
    uint64_t kept;
    uint64_t held;
    unsigned seed;
};

static void run_deinit(struct run *run)
{
    VECTOR_FREE(&run->history.readings);
    work_clock_deinit(&run->clock);
}

/* As in a recording, time in which nothing is allocated lengthens the last interval. */
static void pass_time(struct run *run, enum phase_kind kind, int64_t ms)
{
    struct work_clock *clock = &run->clock;
    struct span span = {clock->span.end_ms, clock->span.end_ms + ms};

    clock->span.end_ms = span.end_ms;
    if (kind != IDLE)
        *VECTOR_ADD(&clock->intervals) = (struct work_interval){span, CALLS, kind == IMPORT};
    else if (clock->intervals.count)
        clock->intervals.items[clock->intervals.count - 1].span.end_ms = span.end_ms;
}

static void take_step(struct run *run, const struct program *program, enum phase_kind kind)
{
    uint64_t least = kind == FREE_ALL ? 0 : run->kept;

    run->kept = kind == FREE_ALL ? 0 : run->kept + (kind == LEAK ? STEP : 0);
    run->held = run->kept + (kind == FREE_ALL ? 0 : (uint64_t)rand_r(&run->seed) % (program->temporary + 1));
    *VECTOR_ADD(&run->history.readings) = (struct reading){run->clock.span.end_ms, least, run->held, kind != FREE_ALL};
}

static void execute(struct run *run, const struct program *program)
{
    *run = (struct run){.history.noise = NOISE, .clock.has_ended = !program->is_running, .seed = 1};
    for (const struct phase *phase = program->phases; phase->ticks; phase++) {
        for (unsigned tick = 0; tick < phase->ticks; tick++) {
            bool is_due = tick % MAX(program->ticks_per_step, 1) == 0;

            if (phase->kind == FREE_ALL || (is_due && (phase->kind == LEAK || phase->kind == CHURN)))
                take_step(run, program, phase->kind);
            pass_time(run, phase->kind, (int64_t)TICK_MS * MAX(program->slowness, 1));
        }
    }
}

static struct trend judge(struct program program)
{
    CLEANUP(run_deinit) struct run run;

    execute(&run, &program);
    return trend_judge(&run.history, &run.clock);
}

#define TREND(...) judge((struct program){.phases = {__VA_ARGS__}}).kind

TEST(a_steady_rise_has_its_amount_and_its_rate)
{
    struct trend trend = judge((struct program){.phases = {{IMPORT, 100}, {LEAK, 300}}});

    assert_int_equal(trend.kind, TREND_GROWING);
    assert_int_equal(trend.gained, 300 * STEP);
    assert_int_equal(trend.bytes_per_second, STEP * 1000 / TICK_MS);
}

TEST(rare_steps_and_late_starts_are_growth)
{
    assert_int_equal(judge((struct program){.phases = {{LEAK, 500}}, .ticks_per_step = 100}).kind, TREND_GROWING);
    assert_int_equal(TREND({OTHER_WORK, 900}, {LEAK, 100}), TREND_GROWING);
    assert_int_equal(TREND({CHURN, 900}, {LEAK, 100}), TREND_GROWING);
    assert_int_equal(TREND({LEAK, 100}, {CHURN, 800}, {LEAK, 100}), TREND_GROWING);
}

TEST(a_rise_that_other_work_follows_grew)
{
    struct trend trend = judge((struct program){.phases = {{LEAK, 300}, {OTHER_WORK, 300}, {FREE_ALL, 1}}});

    assert_int_equal(trend.kind, TREND_GREW);
    assert_int_equal(trend.gained, 300 * STEP);
    assert_int_equal(trend.bytes_per_second, 0);
    assert_false(trend.is_released);
    assert_true(judge((struct program){.phases = {{LEAK, 300}, {FREE_ALL, 1}, {OTHER_WORK, 300}}}).is_released);
}

TEST(a_cache_that_has_filled_is_a_plateau)
{
    assert_int_equal(TREND({LEAK, 100}, {CHURN, 300}), TREND_PLATEAU);
    assert_int_equal(TREND({LEAK, 320}, {CHURN, 80}), TREND_PLATEAU);
    assert_int_equal(TREND({LEAK, 100}, {CHURN, 100}, {IDLE, 1000}, {FREE_ALL, 1}), TREND_PLATEAU);
}

TEST(a_cache_that_meets_ever_fewer_new_keys_is_a_plateau)
{
    enum { KEYS = 300, LOOKUPS_PER_TICK = 10 };

    for (unsigned ticks = 130; ticks < 1000; ticks += 10) {
        CLEANUP(run_deinit) struct run run = {.history.noise = NOISE, .clock.has_ended = true, .seed = ticks};
        bool is_cached[KEYS] = {0};

        for (unsigned tick = 0; tick < ticks; tick++) {
            for (unsigned lookup = 0; lookup < LOOKUPS_PER_TICK; lookup++) {
                int key = rand_r(&run.seed) % KEYS;

                run.held += is_cached[key] ? 0 : STEP;
                is_cached[key] = true;
            }
            if (run.held > run.kept)
                *VECTOR_ADD(&run.history.readings) = (struct reading){run.clock.span.end_ms, run.kept, run.held, true};
            run.kept = run.held;
            pass_time(&run, OTHER_WORK, TICK_MS);
        }
        assert_int_equal(trend_judge(&run.history, &run.clock).kind, TREND_PLATEAU);
    }
}

/* A cache of blocks of very different sizes, from which the oldest goes. */
TEST(an_amount_that_wanders_is_no_growth)
{
    enum { CAPACITY = 300, BLOCKS_PER_TICK = 10, TICKS = 300, SIZE_CLASS_COUNT = 8 };

    for (unsigned seed = 1; seed <= PROGRAMS; seed++) {
        CLEANUP(run_deinit) struct run run = {.history.noise = NOISE, .seed = seed};
        uint64_t sizes[CAPACITY] = {0};

        for (unsigned block = 0; block < TICKS * BLOCKS_PER_TICK;) {
            uint64_t least = run.held;

            do {
                run.held -= sizes[block % CAPACITY];
                least = MIN(least, run.held);
                sizes[block % CAPACITY] = (uint64_t)NOISE << rand_r(&run.seed) % SIZE_CLASS_COUNT;
                run.held += sizes[block % CAPACITY];
            } while (++block % BLOCKS_PER_TICK);
            *VECTOR_ADD(&run.history.readings) = (struct reading){run.clock.span.end_ms, least, run.held, true};
            pass_time(&run, CHURN, TICK_MS);
        }
        struct trend trend = trend_judge(&run.history, &run.clock);
        assert_false(trend_rose(&trend));
    }
}

TEST(a_cache_whose_estimate_drifts_upwards_is_a_plateau)
{
    for (unsigned filling = 60; filling < 200; filling++) {
        CLEANUP(run_deinit) struct run run;

        execute(&run, &(struct program){.phases = {{LEAK, filling}, {CHURN, 300}}});
        run.history.noise = 20 * STEP;
        for (size_t index = filling; index < run.history.readings.count; index++) {
            run.history.readings.items[index].least += (index - filling) * STEP / 20;
            run.history.readings.items[index].bytes += (index - filling) * STEP / 20;
        }
        assert_int_equal(trend_judge(&run.history, &run.clock).kind, TREND_PLATEAU);
    }
}

TEST(a_sawtooth_is_no_growth_wherever_it_ends)
{
    for (unsigned last = 1; last <= 100; last++) {
        struct program program = {
            .phases = {{LEAK, 100}, {FREE_ALL, 1}, {LEAK, 100}, {FREE_ALL, 1}, {LEAK, last}, {FREE_ALL, last % 2}}};

        assert_int_equal(judge(program).kind, TREND_FLAT);
    }
    assert_int_equal(TREND({LEAK, 100}, {FREE_ALL, 1}, {LEAK, 100}, {FREE_ALL, 1}), TREND_FLAT);
}

TEST(a_sawtooth_whose_troughs_rise_is_growth)
{
    for (unsigned ticks = 200; ticks < 400; ticks++) {
        CLEANUP(run_deinit) struct run run;

        execute(&run, &(struct program){.phases = {{LEAK, ticks}}, .is_running = true});
        for (size_t index = 0; index < ticks; index++) {
            run.history.readings.items[index].bytes += index % 20 * 100 * STEP;
            run.history.readings.items[index].least += (MAX(index % 20, 1) - 1) * 100 * STEP;
        }
        struct trend trend = trend_judge(&run.history, &run.clock);
        assert_int_equal(trend.kind, TREND_GROWING);
        assert_in_range(trend.gained, (ticks - 40) * STEP, (ticks + 40) * STEP);
    }
}

TEST(temporaries_neither_hide_a_leak_nor_pass_for_one)
{
    struct trend trend = judge((struct program){.phases = {{LEAK, 300}}, .temporary = 1000 * STEP});

    assert_int_equal(trend.kind, TREND_GROWING);
    assert_in_range(trend.gained, 295 * STEP, 305 * STEP);
    for (unsigned ticks = 30; ticks < 500; ticks++)
        assert_int_equal(judge((struct program){.phases = {{CHURN, ticks}}, .temporary = 1000 * STEP}).kind,
                         TREND_FLAT);
}

/* Each period ends with one copy of the buffer, or with the old and the new. */
TEST(a_buffer_that_is_replaced_by_ever_larger_ones_is_growth)
{
    for (unsigned ticks = 40; ticks < 300; ticks++) {
        CLEANUP(run_deinit) struct run run;

        execute(&run, &(struct program){.phases = {{LEAK, ticks}}});
        VECTOR_EACH (reading, &run.history.readings) {
            reading->least = size_class_of(reading->least) == size_class_of(reading->bytes) ? reading->least : 0;
            reading->bytes *= rand_r(&run.seed) % 4 ? 2 : 1;
        }
        struct trend trend = trend_judge(&run.history, &run.clock);
        assert_int_equal(trend.kind, TREND_GROWING);
        assert_in_range(trend.gained, (ticks - 5) * STEP, (ticks + 5) * STEP);
    }
}

TEST(one_large_step_is_no_part_of_a_rise)
{
    CLEANUP(run_deinit) struct run run;

    execute(&run, &(struct program){.phases = {{LEAK, 200}}});
    for (size_t index = 100; index < run.history.readings.count; index++) {
        run.history.readings.items[index].bytes += 5000 * STEP;
        run.history.readings.items[index].least += index > 100 ? 5000 * STEP : 0;
    }
    assert_in_range(trend_judge(&run.history, &run.clock).gained, 195 * STEP, 200 * STEP);
}

TEST(too_little_work_is_not_judged)
{
    CLEANUP(run_deinit) struct run run;

    execute(&run, &(struct program){.phases = {{IMPORT, 200}, {LEAK, 10}}, .is_running = true});
    assert_false(trend_can_be_judged(&run.clock));
    assert_int_not_equal(trend_judge(&run.history, &run.clock).kind, TREND_GROWING);
}

TEST(a_running_process_may_be_tearing_down_but_not_for_long)
{
    struct program program = {.phases = {{LEAK, 300}, {FREE_ALL, 1}, {IMPORT, 30}, {IDLE, 50}}, .is_running = true};

    assert_int_equal(judge(program).kind, TREND_GROWING);
    program.phases[3].ticks = 1000;
    assert_int_equal(judge(program).kind, TREND_FLAT);
}

TEST(a_leak_that_is_watched_never_stops_growing)
{
    for (unsigned ticks = 30; ticks < 600; ticks++) {
        struct trend trend = judge(
            (struct program){.phases = {{IMPORT, 200}, {LEAK, ticks}}, .temporary = 20 * STEP, .is_running = true});

        assert_int_equal(trend.kind, TREND_GROWING);
        assert_in_range(trend.gained, (ticks - 3) * STEP, (ticks + 3) * STEP);
    }
}

static struct program generate(unsigned *seed)
{
    struct program program = {.ticks_per_step = 1 + rand_r(seed) % 3 * 4, .temporary = rand_r(seed) % 3 * 5 * STEP};

    for (int index = 0, count = 1 + rand_r(seed) % MAX_PHASES; index < count; index++) {
        enum phase_kind kind = index ? rand_r(seed) % (FREE_ALL + 1) : LEAK;

        program.phases[index] = (struct phase){kind, kind == FREE_ALL ? 1 : 50 + rand_r(seed) % 300};
    }
    return program;
}

/* Adds a phase at the end of a program, but before its final freeing if it has one. */
static struct program add_tail(struct program program, struct phase tail)
{
    struct phase *end = program.phases;

    while (end->ticks)
        end++;
    if (end[-1].kind == FREE_ALL) {
        *end = end[-1];
        end--;
    }
    *end = tail;
    return program;
}

TEST(an_idle_tail_or_an_import_never_hides_a_leak)
{
    unsigned seed = 1;
    unsigned leaks = 0;

    for (unsigned number = 0; number < PROGRAMS; number++) {
        struct program program = generate(&seed);
        struct trend plain = judge(program);
        struct phase tails[] = {{IDLE, 1 + rand_r(&seed) % 5000}, {IMPORT, 1 + rand_r(&seed) % 1000}};

        leaks += trend_rose(&plain);
        for (size_t tail = 0; trend_rose(&plain) && tail < ARRAY_LENGTH(tails); tail++) {
            struct trend longer = judge(add_tail(program, tails[tail]));

            assert_true(trend_rose(&longer));
            assert_int_equal(longer.gained, plain.gained);
        }
    }
    assert_in_range(leaks, PROGRAMS / 4, PROGRAMS * 9 / 10);
}

TEST(a_slower_machine_never_changes_a_verdict)
{
    unsigned seed = 2;

    for (unsigned number = 0; number < PROGRAMS; number++) {
        struct program program = generate(&seed);
        struct trend fast = judge(program);

        program.slowness = 2 + rand_r(&seed) % 50;
        struct trend slow = judge(program);
        assert_int_equal(slow.kind, fast.kind);
        assert_int_equal(slow.gained, fast.gained);
    }
}

TEST(the_built_in_suppressions_are_all_valid)
{
    CLEANUP(suppressions_deinit) struct suppressions suppressions = {0};
    struct error error;

    assert_true(suppressions_add_text(&suppressions, "built in", built_in_suppressions, &error));
    assert_true(suppressions.rules.count > 0);
}

TEST(the_wait_for_a_last_snapshot_does_not_hide_the_tear_down)
{
    struct heap_row heap = {.name = "malloc"};
    struct process process = {.heaps = {.items = &heap, .count = 1}};
    struct timeline_row points[] = {
        {.heap = "malloc", .ms = 0},
        {.heap = "malloc", .ms = 1000, .live_bytes = STEP, .allocs = CALLS},
        {.heap = "malloc", .ms = 4000, .allocs = CALLS},
    };
    struct timeline timeline = {.items = points, .count = ARRAY_LENGTH(points)};
    struct span life = {0, 4000};

    assert_int_equal(steady_state_find_end(&timeline, &process, life, INT64_MAX), 4000);
    assert_int_equal(steady_state_find_end(&timeline, &process, life, 1010), 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_rise_has_its_amount_and_its_rate),
        cmocka_unit_test(rare_steps_and_late_starts_are_growth),
        cmocka_unit_test(a_rise_that_other_work_follows_grew),
        cmocka_unit_test(a_cache_that_has_filled_is_a_plateau),
        cmocka_unit_test(a_cache_that_meets_ever_fewer_new_keys_is_a_plateau),
        cmocka_unit_test(an_amount_that_wanders_is_no_growth),
        cmocka_unit_test(a_cache_whose_estimate_drifts_upwards_is_a_plateau),
        cmocka_unit_test(a_sawtooth_is_no_growth_wherever_it_ends),
        cmocka_unit_test(a_sawtooth_whose_troughs_rise_is_growth),
        cmocka_unit_test(temporaries_neither_hide_a_leak_nor_pass_for_one),
        cmocka_unit_test(a_buffer_that_is_replaced_by_ever_larger_ones_is_growth),
        cmocka_unit_test(one_large_step_is_no_part_of_a_rise),
        cmocka_unit_test(too_little_work_is_not_judged),
        cmocka_unit_test(a_running_process_may_be_tearing_down_but_not_for_long),
        cmocka_unit_test(a_leak_that_is_watched_never_stops_growing),
        cmocka_unit_test(an_idle_tail_or_an_import_never_hides_a_leak),
        cmocka_unit_test(a_slower_machine_never_changes_a_verdict),
        cmocka_unit_test(the_wait_for_a_last_snapshot_does_not_hide_the_tear_down),
        cmocka_unit_test(the_built_in_suppressions_are_all_valid),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
