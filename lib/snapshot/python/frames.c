#include "snapshot/python/frames.h"

#include "base/clock.h"
#include "base/text.h"
#include "python/frame_layout.h"

enum {
    MOST_INTERPRETERS = 1 << 10,
    MOST_THREADS = 1 << 16,
    MOST_LOCALS = 1 << 21,
    LARGEST_CHUNK = 1 << 24,
    FRAMES_BETWEEN_CLOCKS = 16,
};

struct interpreter_offsets {
    uint64_t first; /* in the runtime */
    uint64_t next;
    uint64_t threads;
};

static struct interpreter_offsets find_interpreter_offsets(struct python_heap *python)
{
    const struct python_frame_layout *layout = python_frame_layout_find(python->minor);
    struct memory_source *source = python->source;

    if (layout->interpreter_threads)
        return (struct interpreter_offsets){.first = python->layout->runtime_main_interpreter - WORD,
                                            .threads = layout->interpreter_threads};
    return (struct interpreter_offsets){
        memory_source_word(source, python->runtime + offsetof(struct python_debug_offsets, first_interpreter)),
        memory_source_word(source, python->runtime + PYTHON_TABLE_INTERPRETER_NEXT),
        memory_source_word(source, python->runtime + PYTHON_TABLE_INTERPRETER_THREADS),
    };
}

/* Returns false if the address was there already, which ends the walk of a list that has been bent into a loop. */
static bool add_new(struct map *seen, uint64_t address)
{
    size_t known = seen->count;

    return map_number(seen, address) > known;
}

static void list_threads(struct python_frames *frames, struct python_heap *python, int64_t deadline_ns)
{
    CLEANUP(map_deinit) struct map seen = {0};
    struct memory_source *source = python->source;
    struct interpreter_offsets offsets = find_interpreter_offsets(python);
    uint64_t interpreter = memory_source_word(source, python->runtime + offsets.first);

    for (unsigned count = 0; interpreter && count < MOST_INTERPRETERS; count++) {
        uint64_t thread = memory_source_word(source, interpreter + offsets.threads);

        while (thread && memory_source_word(source, thread + PYTHON_THREAD_INTERPRETER) == interpreter &&
               add_new(&seen, thread)) {
            if (frames->threads.count == MOST_THREADS || clock_ns(CLOCK_MONOTONIC) > deadline_ns) {
                frames->is_incomplete = true;
                return;
            }
            *VECTOR_ADD(&frames->threads) = thread;
            thread = memory_source_word(source, thread + PYTHON_THREAD_NEXT);
        }
        interpreter = memory_source_word(source, interpreter + offsets.next);
    }
}

static bool is_chunk(const struct memory_source *source, uint64_t address, const struct python_stack_chunk *chunk)
{
    if (chunk->size < PYTHON_SMALLEST_STACK_CHUNK || chunk->size > LARGEST_CHUNK || !powerof2(chunk->size) ||
        chunk->top >= chunk->size / WORD || (address | chunk->previous) % source->page_size)
        return false;
    const struct source_region *region = memory_source_region(source, address);
    return region && region->kind == REGION_ANONYMOUS && address + chunk->size <= region->end;
}

/* Claims the chunk at an address, if there is one, and those before it. */
static void claim_chunks(struct python_heap *python, struct map *seen, uint64_t address)
{
    struct python_stack_chunk chunk;

    while (address && address % python->source->page_size == 0) {
        uint64_t start = address;

        if (!memory_source_read(python->source, address, &chunk, sizeof chunk) ||
            !is_chunk(python->source, address, &chunk) ||
            heap_map_next_gap(python->map, &start, address + chunk.size) != address + chunk.size || start != address ||
            !add_new(seen, address))
            return;
        heap_map_claim(python->map, address, address + chunk.size, ORIGIN_GLOBAL);
        address = chunk.previous;
    }
}

/* The first chunk of a list leaves one word free before its first frame. */
static bool begins_with_frame(struct python_heap *python, uint64_t address, const struct python_stack_chunk *chunk)
{
    return python_frame_code(python, address + sizeof *chunk + (chunk->previous ? 0 : WORD));
}

static void claim_chunks_in_gap(struct python_heap *python, struct map *seen, uint64_t start, uint64_t end)
{
    struct memory_source *source = python->source;
    struct word_run run = {.address = start};
    struct python_stack_chunk chunk;

    while (memory_source_next_run(source, &run, end)) {
        uint64_t run_end = run.address + run.count * WORD;

        for (uint64_t page = roundup(run.address, source->page_size); page + sizeof chunk <= run_end;
             page += source->page_size) {
            memcpy(&chunk, run.words + (page - run.address) / WORD, sizeof chunk);
            if (is_chunk(source, page, &chunk) && begins_with_frame(python, page, &chunk))
                claim_chunks(python, seen, page);
        }
    }
}

/* No thread leads to the chunks of a suspended greenlet, so they are recognised by their shape. */
static void claim_chunks_of_greenlets(struct python_heap *python, struct map *seen)
{
    VECTOR_EACH (region, &python->source->regions) {
        if (region->kind != REGION_ANONYMOUS)
            continue;
        for (uint64_t start = region->start; start < region->end;) {
            uint64_t end = heap_map_next_gap(python->map, &start, region->end);

            if (start < end)
                claim_chunks_in_gap(python, seen, start, end);
            start = end;
        }
    }
}

static const struct source_module *find_greenlet_module(const struct memory_source *source)
{
    VECTOR_EACH (module, &source->modules)
        if (text_starts_with(module->name, "_greenlet."))
            return module;
    return NULL;
}

/* A greenlet's state has these four words somewhere: the bounds of its C stack, and a copy of the part that is saved.
 */
static void mark_saved_stack(struct heap_map *map, const uint64_t *words, size_t count)
{
    struct {
        uint64_t start, stop, copy, saved;
    } stack;

    for (size_t index = 0; index + sizeof stack / WORD <= count; index++) {
        memcpy(&stack, words + index, sizeof stack);
        if (!stack.start || stack.stop <= stack.start || !stack.saved || stack.saved > stack.stop - stack.start)
            continue;
        struct heap_block *copy = &map->blocks.items[heap_map_find(map, stack.copy)];
        if (stack.copy && heap_block_address(copy) == stack.copy && heap_map_size(map, copy) >= stack.saved)
            copy->is_data = true;
    }
}

/* The copy of a suspended greenlet's C stack has as many stale pointers as a thread's, so they are made doubtful. A
 * greenlet's state is a C++ object, and so begins with a pointer into the module. */
static void mark_saved_stacks(struct python_heap *python, const struct source_module *module)
{
    enum { FEWEST_WORDS = 16, MOST_WORDS = 64 };
    uint64_t words[MOST_WORDS];

    VECTOR_EACH (block, &python->map->blocks) {
        if (block->words < FEWEST_WORDS || block->words > MOST_WORDS ||
            memory_source_word(python->source, heap_block_address(block)) - module->start >=
                module->end - module->start)
            continue;
        memory_source_read(python->source, heap_block_address(block), words, (size_t)block->words * WORD);
        mark_saved_stack(python->map, words, block->words);
    }
}

void python_frames_claim(struct python_heap *python)
{
    CLEANUP(python_frames_deinit) struct python_frames frames = {0};
    CLEANUP(map_deinit) struct map seen = {0};
    const struct source_module *greenlet = find_greenlet_module(python->source);

    if (greenlet)
        mark_saved_stacks(python, greenlet);
    if (!python->layout || !python_frame_layout_find(python->minor)->frame_object)
        return;
    list_threads(&frames, python, INT64_MAX);
    /* All words of a thread's state are tried, because later releases of 3.13 and 3.14 added a spare chunk to it. */
    unsigned size = python_frame_layout_find(python->minor)->thread_size;
    VECTOR_EACH (thread, &frames.threads)
        for (unsigned offset = 0; offset < size; offset += WORD)
            claim_chunks(python, &seen, memory_source_word(python->source, *thread + offset));
    if (greenlet)
        claim_chunks_of_greenlets(python, &seen);
}

struct frame_capture {
    struct python_frames *frames;
    uint64_t globals;
    uint32_t height; /* how many frames of the thread are inside this one */
};

static void add_local(void *context, const struct python_slot *slot)
{
    const struct frame_capture *capture = context;

    *VECTOR_ADD(&capture->frames->locals) = (struct python_local){*slot, capture->globals, capture->height};
}

static uint64_t innermost_frame(struct python_heap *python, uint64_t thread)
{
    const struct python_layout *layout = python->layout;

    if (layout->thread_frame)
        return memory_source_word(python->source, thread + layout->thread_frame);
    uint64_t c_frame = memory_source_word(python->source, thread + layout->thread_c_frame);
    return memory_source_word(python->source, c_frame + layout->c_frame_frame);
}

static void capture_thread(struct python_frames *frames, struct python_heap *python, uint64_t thread,
                           int64_t deadline_ns)
{
    CLEANUP(map_deinit) struct map seen = {0};
    unsigned globals_offset = python_frame_layout_find(python->minor)->frame_globals;
    struct frame_capture capture = {.frames = frames};
    size_t first = frames->locals.count;

    for (uint64_t frame = innermost_frame(python, thread); frame && add_new(&seen, frame);
         frame = memory_source_word(python->source, frame + python->layout->frame_previous)) {
        if (frames->locals.count > MOST_LOCALS || seen.count > MOST_LOCALS ||
            (seen.count % FRAMES_BETWEEN_CLOCKS == 1 && clock_ns(CLOCK_MONOTONIC) > deadline_ns)) {
            frames->is_incomplete = true;
            break;
        }
        capture.globals = memory_source_word(python->source, frame + globals_offset);
        if (python_running_frame_visit_slots(python, frame, add_local, &capture))
            capture.height++;
    }
    for (size_t index = first; index < frames->locals.count; index++)
        frames->locals.items[index].depth = capture.height - 1 - frames->locals.items[index].depth;
}

void python_frames_capture(struct python_frames *frames, struct python_heap *python, int64_t deadline_ns)
{
    frames->locals.count = 0;
    frames->threads.count = 0;
    frames->is_incomplete = false;
    if (!python->layout)
        return;
    list_threads(frames, python, deadline_ns);
    /* The list has the newest thread first. The main thread is the one least to be missed. */
    for (size_t left = frames->threads.count; left && !frames->is_incomplete; left--)
        capture_thread(frames, python, frames->threads.items[left - 1], deadline_ns);
}

void python_frames_deinit(struct python_frames *frames)
{
    VECTOR_FREE(&frames->locals);
    VECTOR_FREE(&frames->threads);
}

void python_frames_visit(const struct python_frames *frames, reference_visitor *visit, void *context)
{
    VECTOR_EACH (local, &frames->locals)
        visit(context, local->slot.object, local->slot.kind);
}
