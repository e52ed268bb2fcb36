#include "analysis/leaks/reference_chain.h"
#include "store/events/block_reader.h"
#include "tests/fuzz/fuzz.h"

static bool read_blocks(struct recording *recording, const struct process *process, struct error *error)
{
    CLEANUP(cleanup_block_reader) struct block_reader *reader = block_reader_create(recording, process, error);
    enum read_result result = READ_FAILED;
    struct block block;

    while (reader && (result = block_reader_next(reader, &block, error)) == READ_ITEM)
        continue;
    return result == READ_END;
}

static bool read_groups(struct analysis *analysis, struct error *error)
{
    CLEANUP(groups_deinit)
    struct groups groups = {.analysis = analysis,
                            .query = {.by = BY_SITE,
                                      .about = ALL_OR_PEAK_BLOCKS,
                                      .weight = FIGURE_BYTES,
                                      .processes_apart = true,
                                      .with_sizes = true}};

    return groups_add_all(&groups, error);
}

static bool read_leaks(struct analysis *analysis, struct error *error)
{
    CLEANUP(suppressions_deinit) struct suppressions suppressions = {0};
    CLEANUP(groups_deinit)
    struct groups groups = {.analysis = analysis,
                            .query = {.by = BY_STACK, .about = LIVE_BLOCKS, .weight = FIGURE_LIVE_BYTES}};
    CLEANUP(leaks_deinit) struct leaks leaks = {.groups = &groups, .suppressions = &suppressions, .keeps_scans = true};

    if (!leaks_add_all(&leaks, error))
        return false;
    groups_rank(&groups, 0);
    VECTOR_EACH (row, &groups.rows) {
        CLEANUP(reference_chain_deinit) struct reference_chain chain = {0};

        reference_chain_find(&chain, &leaks, row);
    }
    return true;
}

bool fuzz_read_recording(struct recording *recording, struct error *error)
{
    static const struct filter filters[] = {{0}, {.windowed = true, .from_ms = 1, .to_ms = INT64_MAX}};
    static const struct wrappers no_wrappers;
    bool is_read = true;

    /* One that fails does not keep the others from their turn. */
    VECTOR_EACH (process, &recording->processes)
        is_read &= read_blocks(recording, process, error);
    for (size_t index = 0; index < ARRAY_LENGTH(filters); index++) {
        CLEANUP(cleanup_analysis)
        struct analysis *analysis = analysis_create(recording, &no_wrappers, &filters[index], error);

        if (!analysis)
            return false;
        is_read &= read_groups(analysis, error);
        is_read &= read_leaks(analysis, error);
    }
    return is_read;
}
