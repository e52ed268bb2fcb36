#include "analysis/reports/blind_spots.h"

/* Mappings of up to 32 KiB are mostly generated code, guard pages and buffers, and not an allocator's chunks. */
enum { SMALLEST_CHUNK_CLASS = 16, SMALLEST_TOTAL = 1 << 20 };

struct count {
    struct analysis *analysis;
    uint64_t *bytes; /* by binary */
};

static void count_mapping(const struct counter_set *counter_set, void *context)
{
    struct count *count = context;
    struct analysis *analysis = count->analysis;
    const struct counter_set_key *key = &counter_set->key;
    struct owner owner;

    if (key->heap == HEAP_MMAP && !key->of_file && !key->pool && key->size_class >= SMALLEST_CHUNK_CLASS &&
        analysis_has_stack(analysis, key->stack_id, &owner) &&
        !attribution_is_loader(analysis->attribution, owner.position))
        count->bytes[owner.binary_id] += MAX(counter_set->peak_bytes, counter_set->live_bytes);
}

bool blind_spots_list(struct analysis *analysis, struct blind_spots *spots, struct error *error)
{
    struct recording *recording = analysis->recording;
    size_t binaries = recording->binaries.count + 1;
    AUTO_FREE uint64_t *most = memory_allocate(binaries, sizeof *most);

    VECTOR_EACH (process, &recording->processes) {
        if (!filter_has_process(&analysis->filter, process) ||
            process->heaps.items[HEAP_MMAP].peak_bytes < SMALLEST_TOTAL)
            continue;
        AUTO_FREE uint64_t *bytes = memory_allocate(binaries, sizeof *bytes);
        if (!recording_visit_counter_sets(recording, process, count_mapping, &(struct count){analysis, bytes}, error))
            return false;
        for (size_t id = 1; id < binaries; id++)
            most[id] = MAX(most[id], bytes[id]);
    }
    for (uint32_t id = 1; id < binaries; id++)
        if (most[id] >= SMALLEST_TOTAL)
            *VECTOR_ADD(spots) = (struct blind_spot){&recording->binaries.items[id - 1], most[id],
                                                     analysis_is_interpreter(analysis, id)};
    return true;
}
