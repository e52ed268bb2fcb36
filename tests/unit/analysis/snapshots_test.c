/* Snapshots on their way from a batch, through the file and its size cap, to the rows of a report. */
#include <sys/stat.h>

#include "analysis/holders/holder_list.h"
#include "analysis/rss/earlier.h"
#include "store/cap/size_cap.h"
#include "tests/unit/base/unit.h"
#include "tests/unit/store/sample.h"

static const char *const heap_names[] = {"malloc", "mmap"};

static struct stored_snapshot begin(uint32_t number, int64_t ms)
{
    return (struct stored_snapshot){.row = {.process_id = 1, .number = number, .ms = ms}};
}

/* It retains one block of the type "item" for every ten bytes. Returns its number. */
static uint32_t add_holder(struct stored_snapshot *snapshot, uint32_t parent, const char *path, uint64_t bytes)
{
    struct holder_row *holder = VECTOR_ADD(&snapshot->holders);

    *holder = (struct holder_row){parent,
                                  stored_snapshot_keep(snapshot, path),
                                  "list",
                                  "builtins",
                                  .retained_bytes = bytes,
                                  .blocks = bytes / 10};
    *VECTOR_ADD(&holder->contents) = (struct type_row){"item", NULL, bytes / 10, bytes};
    return (uint32_t)snapshot->holders.count;
}

static void store(struct sample *sample, struct stored_snapshot *snapshot)
{
    sample->ms = snapshot->row.ms;
    batch_put_snapshot(&sample->batch, snapshot, heap_names);
    stored_snapshot_deinit(snapshot);
    sample_commit(sample);
}

struct reading {
    struct recording *recording;
    struct wrappers wrappers;
    struct analysis *analysis;
    struct snapshot_set set;
    struct holder_list holders;
};

static void reading_deinit(struct reading *reading)
{
    holder_list_deinit(&reading->holders);
    snapshot_set_deinit(&reading->set);
    analysis_destroy(reading->analysis);
    wrappers_deinit(&reading->wrappers);
    recording_close(reading->recording);
}

static void read_holders(struct reading *reading, struct sample *sample, const char *from, const char *to)
{
    struct filter filter = {0};
    struct error error;

    reading->recording = sample_open(sample);
    wrappers_add_built_in(&reading->wrappers);
    assert_true(filter_set_window(&filter, reading->recording, from, to, &error));
    reading->analysis = analysis_create(reading->recording, &reading->wrappers, &filter, &error);
    assert_non_null(reading->analysis);
    assert_true(snapshot_set_load(&reading->set, reading->analysis, from != NULL, &error));
    holder_list_find(&reading->holders, &reading->set, reading->analysis, 2);
}

static void assert_change(const struct holder_entry *entry, const char *path, int64_t bytes)
{
    assert_string_equal(entry->holder->path, path);
    assert_int_equal(change_of(entry->bytes), bytes);
    assert_int_equal(change_of(entry->blocks), bytes / 10);
    assert_int_equal(entry->contents.count, 1);
    assert_int_equal(change_of(entry->contents.items->bytes), bytes);
}

TEST(a_holder_that_splits_or_joins_is_counted_once)
{
    CLEANUP(reading_deinit) struct reading reading = {0};
    struct stored_snapshot earlier = begin(1, 100);
    struct stored_snapshot later = begin(2, 200);

    uint32_t model = add_holder(&earlier, 0, "model", 1000);
    add_holder(&earlier, model, "model.weights", 900);
    add_holder(&earlier, model, "model.history", 100);
    add_holder(&later, 0, "model.history", 5100);
    add_holder(&later, 0, "model.weights", 900);

    add_holder(&earlier, 0, "app.users", 2000);
    uint32_t app = add_holder(&later, 0, "app", 2300);
    add_holder(&later, app, "app.users", 2000);
    add_holder(&later, app, "app.log", 300);

    add_holder(&earlier, 0, "dropped", 700);
    store(*state, &earlier);
    store(*state, &later);

    read_holders(&reading, *state, "0", NULL);
    assert_int_equal(reading.holders.count, 3);
    assert_change(&reading.holders.items[0], "model.history", 5000);
    assert_change(&reading.holders.items[1], "dropped", -700);
    assert_change(&reading.holders.items[2], "app", 300);
    assert_int_equal(reading.holders.items[2].inner.count, 1);
    assert_change(reading.holders.items[2].inner.items, "app.log", 300);
}

static void assert_chosen(struct sample *sample, const char *from, const char *to, uint32_t earlier, uint32_t later)
{
    CLEANUP(reading_deinit) struct reading reading = {0};

    read_holders(&reading, sample, from, to);
    assert_int_equal(reading.set.count, 1);
    assert_int_equal(reading.set.items->earlier.row.number, earlier);
    assert_int_equal(reading.set.items->later.row.number, later);
}

TEST(the_nearest_snapshots_are_chosen_and_tear_down_is_not)
{
    for (uint32_t number = 1; number <= 5; number++) {
        struct stored_snapshot snapshot = begin(number, (int64_t)number * 1000);

        snapshot.row.is_tearing_down = number == 5;
        store(*state, &snapshot);
    }
    assert_chosen(*state, NULL, NULL, 0, 4);
    assert_chosen(*state, NULL, "2.9s", 0, 2);
    assert_chosen(*state, "0", NULL, 1, 4);
    assert_chosen(*state, "1.9s", "2.9s", 2, 3);
    assert_chosen(*state, "2.1s", "3.1s", 2, 3);
    assert_chosen(*state, "2.1s", "2.2s", 2, 3);
    assert_chosen(*state, "4.9s", NULL, 3, 4);
}

TEST(the_line_is_the_one_whose_stacks_add_up_to_most)
{
    struct sample *sample = *state;
    CLEANUP(reading_deinit) struct reading reading = {0};
    struct stored_snapshot snapshot = begin(1, 100);
    uint32_t binary = sample_binary(sample, "/opt/program");
    uint32_t alone = sample_call(sample, 0, binary, "main", 7);
    uint32_t filling = sample_call(sample, 0, binary, "fill", 9);

    add_holder(&snapshot, 0, "cache", 1000);
    struct holder_row *holder = snapshot.holders.items;
    *VECTOR_ADD(&holder->stacks) = (struct holder_stack_row){alone, HEAP_MALLOC, 1, 400};
    *VECTOR_ADD(&holder->stacks) = (struct holder_stack_row){filling, HEAP_MALLOC, 1, 300};
    *VECTOR_ADD(&holder->stacks) = (struct holder_stack_row){filling, HEAP_MMAP, 1, 300};
    *VECTOR_ADD(&holder->stacks) = (struct holder_stack_row){UINT32_MAX, HEAP_MMAP, 1, 900};
    store(sample, &snapshot);

    read_holders(&reading, sample, NULL, NULL);
    assert_string_equal(reading.holders.items->line.function, "fill");
    assert_int_equal(reading.holders.items->line.line, 9);
    assert_int_equal(reading.holders.items->line_bytes, 600);
}

TEST(the_split_of_earlier_memory_fits_in_its_sample)
{
    struct stored_snapshot snapshot = begin(1, 100);
    struct memory_row sample = {.parts[PART_EARLIER] = 500};
    struct earlier_split split;
    struct error error;

    snapshot.row.earlier_live_bytes = 250;
    snapshot.row.earlier_free_bytes = 750;
    store(*state, &snapshot);
    CLEANUP(cleanup_recording) struct recording *recording = sample_open(*state);
    assert_true(earlier_split_find(&split, recording, &recording->processes.items[0], &sample, &error));
    assert_int_equal(split.live_bytes, 125);
    assert_int_equal(split.free_bytes, 375);
    assert_true(earlier_split_find(&split, recording, &recording->processes.items[1], &sample, &error));
    assert_false(split.is_known);
}

static uint64_t size_on_disk(const char *path, const char *suffix)
{
    AUTO_FREE char *name = text_format("%s%s", path, suffix);
    struct stat status;

    return stat(name, &status) == 0 ? (uint64_t)status.st_size : 0;
}

/* Each snapshot would fill the file by itself. */
TEST(under_a_cap_the_outermost_holders_of_the_latest_snapshot_stay)
{
    enum { SNAPSHOTS = 20, OUTERMOST = 20, INNER = 400 };
    struct sample *sample = *state;
    CLEANUP(reading_deinit) struct reading reading = {0};
    struct error error;

    assert_true(store_writer_limit(sample->writer, SIZE_CAP_LEAST_BYTES, &error));
    for (uint32_t number = 1; number <= SNAPSHOTS; number++) {
        struct stored_snapshot snapshot = begin(number, number);

        for (int outer = 0; outer < OUTERMOST; outer++) {
            uint32_t parent = add_holder(&snapshot, 0, "package.module.variable", 10000);

            for (int inner = 0; inner < INNER; inner++)
                add_holder(&snapshot, parent, "package.module.variable.attribute", 10);
        }
        store(sample, &snapshot);
        assert_in_range(size_on_disk(sample->path, "") + size_on_disk(sample->path, "-wal"), 1, SIZE_CAP_LEAST_BYTES);
    }
    read_holders(&reading, sample, NULL, NULL);
    assert_int_equal(reading.set.items->later.row.number, SNAPSHOTS);
    assert_int_equal(reading.holders.count, OUTERMOST);
    assert_non_null(strstr(reading.set.items->later.row.notes, "--max-size"));
    assert_true(reading.recording->complete);
    assert_int_equal(reading.recording->warnings.count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SAMPLE_TEST(a_holder_that_splits_or_joins_is_counted_once),
        SAMPLE_TEST(the_nearest_snapshots_are_chosen_and_tear_down_is_not),
        SAMPLE_TEST(the_line_is_the_one_whose_stacks_add_up_to_most),
        SAMPLE_TEST(the_split_of_earlier_memory_fits_in_its_sample),
        SAMPLE_TEST(under_a_cap_the_outermost_holders_of_the_latest_snapshot_stay),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
