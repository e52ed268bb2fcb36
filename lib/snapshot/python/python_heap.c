#include "snapshot/python/python_heap.h"

enum { OLDER_MINOR = 9, FIRST_MINOR = 10, MINOR_SHIFT = 16, MAJOR_SHIFT = 24, MAJOR = 3 };

/* Py_Version came in 3.11, and Py_NewRef in 3.10. */
static unsigned find_minor(struct memory_source *source, uint32_t module)
{
    uint64_t version = memory_source_find_export(source, module, "Py_Version");

    if (!version)
        return memory_source_find_export(source, module, "Py_NewRef") ? FIRST_MINOR : OLDER_MINOR;
    uint64_t number = memory_source_word(source, version);
    uint8_t minor = (uint8_t)(number >> MINOR_SHIFT);
    return number >> MAJOR_SHIFT == MAJOR && minor ? minor : UINT8_MAX;
}

/* Fills in what depends on the version. Returns whether the interpreter has been started. */
static bool read_runtime(struct python_heap *python)
{
    struct memory_source *source = python->source;
    const struct python_layout *layout = python_layout_find(python->minor, false);
    struct python_debug_offsets offsets;

    if (!layout)
        return false;
    uint64_t finalizing = layout->runtime_finalizing;
    uint64_t main_interpreter = layout->runtime_main_interpreter;
    if (!finalizing) {
        memory_source_read(source, python->runtime, &offsets, sizeof offsets);
        if (memcmp(offsets.cookie, "xdebugpy", sizeof offsets.cookie) != 0)
            return false;
        layout = python_layout_find(python->minor, offsets.free_threaded != 0);
        finalizing = offsets.finalizing;
        main_interpreter = offsets.first_interpreter + WORD;
    }
    /* In a build whose objects have a header of yet another size, this field is somewhere else. */
    uint64_t code_type = memory_source_find_export(source, python->module, "PyCode_Type");
    if (!layout ||
        memory_source_word(source, code_type + PYTHON_TYPE_BASIC_SIZE + layout->header_extra) != layout->code_size)
        return false;
    python->layout = layout;
    python->is_finalizing = memory_source_word(source, python->runtime + finalizing) != 0;
    return python->is_finalizing || memory_source_word(source, python->runtime + main_interpreter);
}

/* A program that links libpython may have its own copy of _PyRuntime, and an extension may bring a second libpython
 * that is never started. So this tries each runtime with each interpreter, until it finds a pair that runs. */
static void find_interpreter(struct python_heap *python)
{
    struct memory_source *source = python->source;
    AUTO_FREE_VECTOR VECTOR(uint64_t) runtimes = {0};
    AUTO_FREE_VECTOR VECTOR(uint32_t) modules = {0};

    for (uint32_t module = 0; module < source->modules.count; module++) {
        uint64_t runtime = memory_source_find_export(source, module, "_PyRuntime");

        if (!runtime)
            continue;
        *VECTOR_ADD(&runtimes) = runtime;
        if (memory_source_find_export(source, module, "Py_IsInitialized"))
            *VECTOR_ADD(&modules) = module;
    }
    VECTOR_EACH (module, &modules) {
        const struct source_module *place = &source->modules.items[*module];
        struct python_heap candidate = {source, python->map, .minor = find_minor(source, *module), .module = *module};

        VECTOR_EACH (runtime, &runtimes) {
            bool is_own = *runtime >= place->start && *runtime < place->end;

            if (!is_own && runtimes.count == modules.count)
                continue;
            candidate.runtime = *runtime;
            bool is_started = read_runtime(&candidate);
            if (is_started || !python->minor)
                *python = candidate;
            if (is_started)
                return;
        }
    }
}

void python_heap_init(struct python_heap *python, struct memory_source *source, struct heap_map *map)
{
    /* A table may be larger than all memory in use, since its empty stretches need never have been touched. */
    enum { MOST_UNTOUCHED = 4, SPARE_WORDS = 1 << 20, MOST_PASSES = 16 };
    uint64_t words = (source->anonymous_bytes + source->unread_bytes) / WORD;

    *python = (struct python_heap){.source = source, .map = map};
    find_interpreter(python);
    python->longest_array = words * MOST_UNTOUCHED + SPARE_WORDS;
    python->array_words_left = python->longest_array * MOST_PASSES;
}

void python_heap_deinit(struct python_heap *python)
{
    VECTOR_FREE_EACH(&python->types, python_type_free);
    VECTOR_FREE(&python->block_types);
    map_deinit(&python->type_numbers);
    free(python->non_types);
    *python = (struct python_heap){0};
}
