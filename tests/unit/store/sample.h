/* Makes recordings for tests. It counts in the plainest way, so that its figures can judge the readers'. */
#pragma once

#include "store/recording.h"
#include "store/write/writer.h"

enum { SAMPLE_PROCESSES = 2, SAMPLE_THREADS = 2, SAMPLE_FIRST_PID = 100, SAMPLE_FIRST_TID = 500 };

struct sample_block {
    uint32_t counter_set;
    uint64_t size;
    int64_t allocated_ms;
};

struct sample_process {
    struct process_row row;
    struct heap_row heaps[HEAP_COUNT];
    VECTOR(struct counter_set) counter_sets;
    VECTOR(struct sample_block) blocks;
    struct chunk_writer chunk;
};

/* The next event goes to `process`, from `thread`, at `ms`. */
struct sample {
    char *folder;
    char *path;
    struct store_writer *writer;
    struct batch batch;
    struct sample_process processes[SAMPLE_PROCESSES];
    struct sample_process *process;
    uint32_t thread;
    int64_t ms;
    uint32_t binaries;
    uint32_t addresses;
    uint32_t levels;
    uint32_t strings;
    uint32_t nodes;
};

/* cmocka's setup and teardown. */
int sample_create(void **state);
int sample_destroy(void **state);

#define SAMPLE_TEST(name) cmocka_unit_test_setup_teardown(name, sample_create, sample_destroy)

uint32_t sample_binary(struct sample *sample, const char *path);
/* Adds a stack: a new address, called from `parent`. Each string gets a new id, even for a text seen before. */
uint32_t sample_call(struct sample *sample, uint32_t parent, uint32_t binary, const char *function, uint32_t line);
/* The same, for a call made by `inlined`, which comes from `file` and was inlined into `function`. */
uint32_t sample_inlined_call(struct sample *sample, uint32_t parent, uint32_t binary, const char *function,
                             const char *inlined, const char *file);

/* Returns the block's number. Its address is SAMPLE_ADDRESS of that. */
uint64_t sample_allocate(struct sample *sample, uint8_t heap, uint32_t stack_id, uint64_t size);
void sample_free(struct sample *sample, uint64_t block);
void sample_trim_front(struct sample *sample, uint64_t block, uint64_t released);

#define SAMPLE_ADDRESS(block) (((uint64_t)(block) + 1) << 20)

void sample_commit(struct sample *sample);
/* Finishes the file, if that is not done yet, and opens it. */
struct recording *sample_open(struct sample *sample);
