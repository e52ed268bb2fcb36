#include "tests/unit/store/sample.h"

#include <sys/param.h>

#include "tests/unit/base/unit.h"

enum { BYTES_PER_ADDRESS = 16 };

static void start_process(struct sample *sample, uint32_t id)
{
    struct sample_process *process = &sample->processes[id - 1];

    *process = (struct sample_process){
        .row = {id, SAMPLE_FIRST_PID + (int32_t)id - 1, 1, STARTED_BY_EXEC, "program", 0, STORE_UNKNOWN, NOT_ENDED,
                STORE_UNKNOWN, STORE_UNKNOWN, 0},
        .heaps = {{.process_id = id, .number = HEAP_MALLOC, .name = "malloc"},
                  {.process_id = id, .number = HEAP_MMAP, .name = "mmap"}},
    };
    batch_put_process(&sample->batch, &process->row);
    for (uint32_t number = 1; number <= SAMPLE_THREADS; number++)
        batch_put_thread(&sample->batch, &(struct thread_row){id, number, SAMPLE_FIRST_TID + (int32_t)number - 1, "", 0,
                                                              STORE_UNKNOWN});
}

int sample_create(void **state)
{
    struct sample *sample = *state = memory_allocate(1, sizeof *sample);
    const char *temporary = getenv("TMPDIR");
    struct error error;

    sample->folder = text_format("%s/memtrack-test.XXXXXX", temporary ? temporary : "/tmp");
    assert_non_null(mkdtemp(sample->folder));
    sample->path = text_format("%s/sample.db", sample->folder);
    assert_non_null(sample->writer = store_writer_create(sample->path, false, &error));
    for (uint32_t id = 1; id <= SAMPLE_PROCESSES; id++)
        start_process(sample, id);
    sample->process = sample->processes;
    sample->thread = 1;
    return 0;
}

int sample_destroy(void **state)
{
    struct sample *sample = *state;

    if (sample->writer)
        store_writer_close(sample->writer);
    store_writer_remove_file(sample->path);
    int result = rmdir(sample->folder);
    for (size_t index = 0; index < SAMPLE_PROCESSES; index++) {
        VECTOR_FREE(&sample->processes[index].counter_sets);
        VECTOR_FREE(&sample->processes[index].blocks);
        chunk_writer_deinit(&sample->processes[index].chunk);
    }
    batch_deinit(&sample->batch);
    free(sample->path);
    free(sample->folder);
    free(sample);
    return result;
}

uint32_t sample_binary(struct sample *sample, const char *path)
{
    batch_put_binary(&sample->batch, &(struct binary_row){++sample->binaries, basename(path), path, NULL, path});
    return sample->binaries;
}

static uint32_t add_string(struct sample *sample, const char *text)
{
    if (!text)
        return 0;
    batch_put_string(&sample->batch, ++sample->strings, text);
    return sample->strings;
}

static uint32_t add_node(struct sample *sample, uint32_t parent, uint32_t binary)
{
    uint32_t address = ++sample->addresses;

    sample->levels = 0;
    batch_put_address(&sample->batch,
                      &(struct address_row){address, binary, (uint64_t)address * BYTES_PER_ADDRESS, false});
    batch_put_stack_blob(&sample->batch, ++sample->nodes, &(struct stack_node){parent, address}, 1);
    return sample->nodes;
}

static void add_symbol(struct sample *sample, const char *function, const char *file, uint32_t line, bool inlined)
{
    uint32_t function_id = add_string(sample, function);
    uint32_t file_id = add_string(sample, file);

    batch_put_symbol(&sample->batch,
                     &(struct symbol_row){sample->addresses, sample->levels++, function_id, file_id, line, inlined});
}

uint32_t sample_call(struct sample *sample, uint32_t parent, uint32_t binary, const char *function, uint32_t line)
{
    uint32_t node = add_node(sample, parent, binary);

    if (function)
        add_symbol(sample, function, line ? "/src/main.c" : NULL, line, false);
    return node;
}

uint32_t sample_inlined_call(struct sample *sample, uint32_t parent, uint32_t binary, const char *function,
                             const char *inlined, const char *file)
{
    uint32_t node = add_node(sample, parent, binary);

    add_symbol(sample, inlined, file, 1, true);
    add_symbol(sample, function, "/src/main.c", 2, false);
    return node;
}

static struct counter_set *find_counter_set(struct sample_process *process, struct counter_set_key key)
{
    VECTOR_EACH (counter_set, &process->counter_sets)
        if (counter_set->key.stack_id == key.stack_id && counter_set->key.thread == key.thread &&
            counter_set->key.heap == key.heap && counter_set->key.size_class == key.size_class)
            return counter_set;
    struct counter_set *counter_set = VECTOR_ADD(&process->counter_sets);
    counter_set->key = key;
    return counter_set;
}

static void note_peak(struct sample *sample, struct heap_row *heap)
{
    heap->peak_bytes = heap->live_bytes;
    heap->peak_ms = sample->ms;
    heap->peak_epoch++;
    VECTOR_EACH (counter_set, &sample->process->counter_sets) {
        if (counter_set->key.heap == heap->number) {
            counter_set->peak_blocks = counter_set->live_blocks;
            counter_set->peak_bytes = counter_set->live_bytes;
        }
    }
}

uint64_t sample_allocate(struct sample *sample, uint8_t heap, uint32_t stack_id, uint64_t size)
{
    struct sample_process *process = sample->process;
    struct counter_set *counter_set =
        find_counter_set(process, (struct counter_set_key){stack_id, sample->thread, heap, size_class_of(size), 0,
                                                           false, FUNCTION_MALLOC});
    uint32_t number = (uint32_t)(counter_set - process->counter_sets.items);
    uint64_t address = SAMPLE_ADDRESS(process->blocks.count);

    counter_set->allocs++;
    counter_set->bytes += size;
    counter_set->live_blocks++;
    counter_set->live_bytes += size;
    process->heaps[heap].allocs++;
    if ((process->heaps[heap].live_bytes += size) > process->heaps[heap].peak_bytes)
        note_peak(sample, &process->heaps[heap]);
    *VECTOR_ADD(&process->blocks) = (struct sample_block){number, size, sample->ms};
    return chunk_put_allocation(&process->chunk, sample->ms, number, address, size);
}

static struct counter_set *release(struct sample_process *process, struct sample_block *block, uint64_t bytes)
{
    struct counter_set *counter_set = &process->counter_sets.items[block->counter_set];

    block->size -= bytes;
    counter_set->live_bytes -= bytes;
    process->heaps[counter_set->key.heap].live_bytes -= bytes;
    return counter_set;
}

void sample_free(struct sample *sample, uint64_t block)
{
    struct sample_block *freed = &sample->process->blocks.items[block];
    struct counter_set *counter_set = release(sample->process, freed, freed->size);

    counter_set->live_blocks--;
    counter_set->short_lived += sample->ms - freed->allocated_ms < SHORT_LIVED_MS;
    chunk_put_free(&sample->process->chunk, sample->ms, block);
}

void sample_trim_front(struct sample *sample, uint64_t block, uint64_t released)
{
    release(sample->process, &sample->process->blocks.items[block], released);
    chunk_put_trim(&sample->process->chunk, sample->ms, block, SAMPLE_ADDRESS(block) + released, released);
}

static void put_process(struct batch *batch, struct sample_process *process)
{
    process->row.events = process->chunk.now.events;
    batch_put_process(batch, &process->row);
    batch_put_event_chunk(batch, process->row.id, &process->chunk);
    for (size_t heap = 0; heap < HEAP_COUNT; heap++)
        batch_put_heap(batch, &process->heaps[heap]);
    VECTOR_EACH (counter_set, &process->counter_sets)
        counter_set->peak_epoch = process->heaps[counter_set->key.heap].peak_epoch;
    for (size_t first = 0; first < process->counter_sets.count; first += COUNTER_SETS_PER_BLOB)
        batch_put_counter_set_blob(batch, process->row.id, first / COUNTER_SETS_PER_BLOB,
                                   process->counter_sets.items + first,
                                   MIN(process->counter_sets.count - first, COUNTER_SETS_PER_BLOB), process->heaps);
}

void sample_commit(struct sample *sample)
{
    struct error error;

    for (size_t index = 0; index < SAMPLE_PROCESSES; index++)
        put_process(&sample->batch, &sample->processes[index]);
    batch_put_number_fact(&sample->batch, "duration_ms", sample->ms);
    if (!store_writer_apply(sample->writer, &sample->batch, &error) ||
        !store_writer_commit(sample->writer, false, &error))
        fail_msg("%s", error.message);
    batch_deinit(&sample->batch);
}

struct recording *sample_open(struct sample *sample)
{
    struct error error;

    if (sample->writer) {
        batch_put_number_fact(&sample->batch, "finished", true);
        sample_commit(sample);
        store_writer_close(sample->writer);
        sample->writer = NULL;
    }
    struct recording *recording = recording_open(sample->path, &error);
    if (!recording)
        fail_msg("%s", error.message);
    return recording;
}
