#include "analysis/reports/modules.h"
#include "tests/unit/base/unit.h"
#include "tests/unit/store/sample.h"

struct answer {
    struct recording *recording;
    struct wrappers wrappers;
    struct groups groups;
};

static void answer_deinit(struct answer *answer)
{
    groups_deinit(&answer->groups);
    analysis_destroy(answer->groups.analysis);
    wrappers_deinit(&answer->wrappers);
    recording_close(answer->recording);
    *answer = (struct answer){0};
}

#define ANSWER(name) CLEANUP(answer_deinit) struct answer name = {0}

static struct group *ask(struct answer *answer, struct sample *sample, struct filter filter, struct group_query query)
{
    struct error error;

    answer_deinit(answer);
    answer->recording = sample_open(sample);
    wrappers_add_built_in(&answer->wrappers);
    answer->groups.query = query;
    assert_non_null(answer->groups.analysis = analysis_create(answer->recording, &answer->wrappers, &filter, &error));
    assert_true(groups_add_all(&answer->groups, &error));
    groups_rank(&answer->groups, 0);
    return answer->groups.rows.items;
}

static const struct filter everything;
static const struct group_query by_site = {.by = BY_SITE, .weight = FIGURE_BYTES, .with_sizes = true};

TEST(the_owner_is_the_first_frame_past_the_wrappers)
{
    struct sample *sample = *state;
    uint32_t program = sample_binary(sample, "/opt/program");
    uint32_t libc = sample_binary(sample, "/lib/libc.so.6");
    uint32_t cut = sample_call(sample, 0, 0, "[stack cut]", 0);
    uint32_t inlined = sample_inlined_call(sample, cut, program, "work", "allocate", "/usr/include/c++/12/vector");
    uint32_t wrapped = sample_call(sample, inlined, libc, "strdup", 0);
    uint32_t all_wrappers = sample_call(sample, sample_call(sample, cut, libc, "puts", 0), libc, "buffer", 0);
    uint32_t stripped = sample_call(sample, sample_call(sample, wrapped, program, NULL, 0), program, NULL, 0);
    uint32_t loader = sample_call(sample, wrapped, sample_binary(sample, "/lib/ld-linux.so.2"), "map", 0);
    uint32_t c10 = sample_binary(sample, "/lib/libc10.so.1.13");
    uint32_t tensor = sample_call(sample, sample_call(sample, wrapped, c10, "c10::Tensor::make()", 0), c10, NULL, 0);
    struct frame_position opener;
    struct frame caller;
    ANSWER(answer);

    ask(&answer, sample, everything, by_site);
    struct analysis *analysis = answer.groups.analysis;
    assert_string_equal(analysis_owner_frame(analysis, wrapped).function, "work");
    assert_string_equal(analysis_owner_frame(analysis, all_wrappers).function, "buffer");
    assert_string_equal(analysis_owner_frame(analysis, cut).function, "[stack cut]");
    assert_string_equal(analysis_owner_frame(analysis, loader).function, "map");
    assert_string_equal(analysis_owner_frame(analysis, tensor).function, "c10::Tensor::make()");
    assert_null(analysis_owner_frame(analysis, 0).module);
    assert_true(attribution_find_named_caller(
        analysis->attribution, attribution_find_owner(analysis->attribution, stripped).position, &caller));
    assert_string_equal(caller.function, "work");
    assert_true(attribution_find_opener(analysis->attribution, loader, &opener));
    assert_string_equal(analysis_frame(analysis, opener).function, "work");
}

/* Two addresses on line 5 of work, one on line 6, and two with no name; the second process repeats one. */
static void fill_sites(struct sample *sample)
{
    uint32_t program = sample_binary(sample, "/opt/program");
    uint32_t plugin = sample_binary(sample, "/opt/plugin.so");
    uint32_t caller = sample_call(sample, 0, program, "int ns::start<int>(Tensor)", 1);
    uint32_t first = sample_call(sample, 0, program, "work", 5);
    uint32_t second = sample_call(sample, caller, program, "work", 5);

    sample_allocate(sample, HEAP_MALLOC, first, 500);
    sample_allocate(sample, HEAP_MALLOC, second, 400);
    sample_allocate(sample, HEAP_MALLOC, sample_call(sample, 0, program, "work", 6), 30);
    sample_allocate(sample, HEAP_MALLOC, sample_call(sample, caller, plugin, NULL, 0), 2);
    sample_allocate(sample, HEAP_MALLOC, sample_call(sample, 0, plugin, NULL, 0), 1);
    sample_allocate(sample, HEAP_MMAP, first, 50);
    sample->thread = 2;
    sample_allocate(sample, HEAP_MALLOC, second, 200);
    sample->process++;
    sample_allocate(sample, HEAP_MALLOC, first, 70);
}

TEST(a_site_is_a_line_in_one_heap_and_process)
{
    static const uint64_t expected[] = {1100, 70, 50, 30, 2, 1};
    uint64_t sizes[SIZE_CLASSES];
    ANSWER(answer);

    fill_sites(*state);
    struct group *rows = ask(&answer, *state, everything, by_site);
    assert_int_equal(answer.groups.rows.count, ARRAY_LENGTH(expected));
    for (size_t index = 0; index < ARRAY_LENGTH(expected); index++)
        assert_int_equal(rows[index].figures[FIGURE_BYTES], expected[index]);
    assert_int_equal(rows[0].stack_id, 3); /* heaviest only once its two threads are added */
    groups_count_sizes(&answer.groups, &rows[0], sizes);
    assert_int_equal(sizes[size_class_of(512)], 2);
    assert_int_equal(sizes[size_class_of(256)], 1);
}

TEST(no_grouping_adds_heaps_together)
{
    static const size_t expected_rows[GROUPING_COUNT] = {
        [BY_SITE] = 6, [BY_MODULE] = 3,  [BY_FUNCTION] = 4,  [BY_STACK] = 7,  [BY_THREAD] = 4,
        [BY_HEAP] = 2, [BY_PROCESS] = 3, [BY_COMPONENT] = 3, [BY_PYTHON] = 2,
    };
    ANSWER(answer);

    fill_sites(*state);
    for (enum grouping by = 0; by < GROUPING_COUNT; by++) {
        uint64_t bytes[HEAP_COUNT] = {0};

        ask(&answer, *state, everything, (struct group_query){.by = by});
        assert_int_equal(answer.groups.rows.count, expected_rows[by]);
        VECTOR_EACH (row, &answer.groups.rows)
            bytes[row->total] += row->figures[FIGURE_BYTES];
        assert_int_equal(bytes[HEAP_MALLOC], 1203);
        assert_int_equal(bytes[HEAP_MMAP], 50);
    }
}

TEST(filters_narrow_the_totals)
{
    static const struct {
        struct filter filter;
        uint64_t bytes;
    } examples[] = {
        {{.pid = SAMPLE_FIRST_PID + 1}, 70},
        {{.heap = "mmap"}, 50},
        {{.module = "plugin"}, 3},
        {{.under = "ns::start"}, 602},
        {{.under = "*(Tensor)"}, 602},
        {{.under = "*Tensor*"}, 0},
        {{.under = "program", .module = "plug*"}, 2},
    };
    ANSWER(answer);

    fill_sites(*state);
    for (size_t index = 0; index < ARRAY_LENGTH(examples); index++) {
        ask(&answer, *state, examples[index].filter, by_site);
        assert_int_equal(answer.groups.totals.items[0].figures[FIGURE_BYTES], examples[index].bytes);
    }
}

static struct filter window(int64_t from_ms, int64_t to_ms)
{
    return (struct filter){.windowed = true, .from_ms = from_ms, .to_ms = to_ms};
}

static const struct group_query all_figures = {.by = BY_STACK, .about = ALL_OR_PEAK_BLOCKS, .processes_apart = true};

TEST(a_window_has_its_own_counts_and_peak)
{
    struct sample *sample = *state;
    ANSWER(answer);

    sample_free(sample, sample_allocate(sample, HEAP_MALLOC, 0, 9000));
    uint64_t older = sample_allocate(sample, HEAP_MALLOC, 0, 100);
    sample->ms = 10;
    uint64_t brief = sample_allocate(sample, HEAP_MALLOC, 0, 20);
    sample->ms = 15;
    sample_allocate(sample, HEAP_MALLOC, 0, 3);
    sample_free(sample, older);
    sample_free(sample, brief);
    uint64_t freed_later = sample_allocate(sample, HEAP_MALLOC, 0, 40);
    sample->ms = 30;
    sample_allocate(sample, HEAP_MALLOC, 0, 5000);
    sample_free(sample, freed_later);
    assert_memory_equal(ask(&answer, sample, window(10, 30), all_figures)->figures,
                        ((uint64_t[FIGURE_COUNT]){3, 63, 1, 0, 1, 3, 3, 123}), sizeof(uint64_t[FIGURE_COUNT]));
    assert_int_equal(answer.groups.totals.items[0].peak_ms, 15);
    assert_int_equal(ask(&answer, sample, window(20, 25), all_figures)->figures[FIGURE_PEAK_BYTES], 43);
    assert_int_equal(answer.groups.totals.items[0].peak_ms, 20);
}

TEST(a_window_over_everything_agrees_with_the_counter_sets)
{
    enum { STACKS = 30, SLOTS = 50, STEPS = 5000 };
    struct sample *sample = *state;
    uint64_t slots[SLOTS] = {0};
    unsigned seed = 1;
    ANSWER(counted);
    ANSWER(replayed);

    for (uint32_t stack = 0; stack < STACKS; stack++)
        sample_call(sample, stack, 0, NULL, 0);
    for (int step = 0; step < STEPS; step++, sample->ms += step % 5 == 0) {
        uint64_t *slot = &slots[rand_r(&seed) % SLOTS];

        if (*slot && step % 7 == 0 && sample->process->blocks.items[*slot - 1].size > 1) {
            sample_trim_front(sample, *slot - 1, 1);
            continue;
        }
        if (*slot)
            sample_free(sample, *slot - 1);
        *slot = 1 + sample_allocate(sample, step % HEAP_COUNT, rand_r(&seed) % STACKS, rand_r(&seed) % 4096);
        if (step % 1000 == 0)
            sample_commit(sample);
    }
    struct group *expected = ask(&counted, sample, everything, all_figures);
    struct group *rows = ask(&replayed, sample, window(0, INT64_MAX), all_figures);
    assert_int_equal(replayed.groups.rows.count, STACKS * HEAP_COUNT);
    for (size_t index = 0; index < replayed.groups.rows.count; index++)
        assert_memory_equal(rows[index].figures, expected[index].figures, sizeof rows->figures);
    assert_int_equal(replayed.groups.totals.items[0].peak_ms, counted.groups.totals.items[0].peak_ms);
    for (size_t top = 40; top; top /= 3) {
        struct group *shuffled = counted.groups.rows.items;
        struct group heaviest = shuffled[0];

        shuffled[0] = shuffled[counted.groups.rows.count - 1];
        shuffled[counted.groups.rows.count - 1] = heaviest;
        groups_rank(&counted.groups, top);
        assert_int_equal(counted.groups.rows.count, top);
        for (size_t index = 0; index < top; index++)
            assert_int_equal(shuffled[index].stack_id, rows[index].stack_id);
    }
}

TEST(a_window_is_set_by_marks_or_times)
{
    struct sample *sample = *state;
    struct filter filter = {0};
    struct error error;

    batch_put_mark(&sample->batch, &(struct mark_row){"step", 10, 0});
    batch_put_mark(&sample->batch, &(struct mark_row){"warm", 20, 0});
    batch_put_mark(&sample->batch, &(struct mark_row){"step", 30, 0});
    CLEANUP(cleanup_recording) struct recording *recording = sample_open(sample);
    assert_true(filter_set_window(&filter, recording, "warm", "step", &error));
    assert_true(filter.from_ms == 20 && filter.to_ms == 30);
    assert_true(filter_set_window(&filter, recording, "step", "1.5s", &error));
    assert_true(filter.from_ms == 10 && filter.to_ms == 1500);
    assert_false(filter_set_window(&filter, recording, "1s", "warm", &error));
    assert_false(filter_set_window(&filter, recording, "cold", NULL, &error));
    assert_contains(error.message, "'cold'");
}

TEST(a_module_loaded_twice_is_counted_once)
{
    struct sample *sample = *state;
    AUTO_FREE_VECTOR struct module_uses uses = {0};
    struct error error;
    ANSWER(answer);

    fill_sites(sample);
    batch_put_module(&sample->batch, &(struct module_row){1, 1, 2, 0, 0, 5, 6, 1});
    batch_put_module(&sample->batch, &(struct module_row){1, 2, 2, 0, 0, 7, 8, 1});
    ask(&answer, sample, everything, by_site);
    assert_true(modules_list(answer.groups.analysis, &uses, &error));
    assert_int_equal(uses.count, 1);
    assert_true(uses.items->loads == 2 && uses.items->loaded_ms == 5 && uses.items->unloaded_ms == 8);
    assert_int_equal(uses.items->figures[FIGURE_BYTES], 3);
    assert_int_equal(uses.items->opener.node, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SAMPLE_TEST(the_owner_is_the_first_frame_past_the_wrappers),
        SAMPLE_TEST(a_site_is_a_line_in_one_heap_and_process),
        SAMPLE_TEST(no_grouping_adds_heaps_together),
        SAMPLE_TEST(filters_narrow_the_totals),
        SAMPLE_TEST(a_window_has_its_own_counts_and_peak),
        SAMPLE_TEST(a_window_over_everything_agrees_with_the_counter_sets),
        SAMPLE_TEST(a_window_is_set_by_marks_or_times),
        SAMPLE_TEST(a_module_loaded_twice_is_counted_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
