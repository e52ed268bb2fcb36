#include "tracer/python/interpreter.h"

#include <string.h>

#include "tracer/system/symbols.h"

enum { FIRST_MINOR = 10, MINOR_SHIFT = 16, MAJOR_SHIFT = 24, MAJOR = 3 };

struct python_interpreter python;

/* A program that links the library may have its own copy of the library's data. */
static uintptr_t find_data(const struct link_map *library, const char *name)
{
    void *copy = symbols_find(_r_debug.r_map, name);

    return (uintptr_t)(copy ? copy : symbols_find(library, name));
}

/* Py_Version came in 3.11, and Py_NewRef in 3.10. */
static unsigned find_minor(const struct link_map *library)
{
    uintptr_t version = find_data(library, "Py_Version");

    if (!version)
        return symbols_find(library, "Py_NewRef") ? FIRST_MINOR : 0;
    uintptr_t number = python_word(version, 0);
    return number >> MAJOR_SHIFT == MAJOR ? (uint8_t)(number >> MINOR_SHIFT) : UINT8_MAX;
}

/* Takes the version's layout with a GIL. Returns NULL if the version should have a table of offsets, and has none. */
static const struct python_layout *choose_build(const struct python_layout *usual,
                                                const struct python_debug_offsets *offsets)
{
    if (usual->runtime_finalizing)
        return usual;
    if (memcmp(offsets->cookie, "xdebugpy", sizeof offsets->cookie) != 0)
        return NULL;
    return python_layout_find(usual->minor, offsets->free_threaded != 0);
}

static void locate_collector(const struct python_layout *layout, const struct python_debug_offsets *offsets)
{
    uintptr_t table = (uintptr_t)offsets;

    if (layout->interpreter_collecting) {
        python.collecting = layout->interpreter_collecting;
        python.gil_holder = layout->runtime_gil_holder ? layout->runtime_gil_holder : layout->interpreter_gil_holder;
        return;
    }
    python.collecting = python_word(table, layout->table_collector) + python_word(table, layout->table_collecting);
    python.gil_holder = python_word(table, layout->table_gil_holder);
    /* A release candidate may have its table in another order. */
    if (python.collecting >= offsets->interpreter_size || python.gil_holder >= offsets->interpreter_size)
        python.collecting = 0;
}

const char *python_describe(const struct module *module)
{
    unsigned minor = find_minor(module->link_map);
    const struct python_layout *layout = python_layout_find(minor, false);
    uintptr_t code_type = find_data(module->link_map, "PyCode_Type");
    uintptr_t runtime = find_data(module->link_map, "_PyRuntime");
    const struct python_debug_offsets *offsets = (const void *)runtime;

    if (python.found)
        return "only the first interpreter in a process is read";
    if (!layout)
        return minor < FIRST_MINOR ? "the interpreter is older than 3.10"
                                   : "the interpreter is newer than this memtrack knows";
    layout = code_type && runtime ? choose_build(layout, offsets) : NULL;
    /* In a build whose objects have a header of yet another size, this field is somewhere else. */
    if (!layout || python_word(code_type, PYTHON_TYPE_BASIC_SIZE + layout->header_extra) != layout->code_size)
        return "the interpreter is an unusual build";
    python.layout = *layout;
    python.link_map = module->link_map;
    python.code_type = code_type;
    bool has_table = !layout->runtime_finalizing;
    size_t main_offset = has_table ? offsets->first_interpreter + sizeof(uintptr_t) : layout->runtime_main_interpreter;
    python.main = (const void *)(runtime + main_offset);
    python.finalizing = (const void *)(runtime + (has_table ? offsets->finalizing : layout->runtime_finalizing));
    python.runtime = runtime;
    /* In 3.10 the main interpreter is a block of malloc. */
    python.is_permanent = module->link_map == _r_debug.r_map && minor > FIRST_MINOR;
    locate_collector(layout, offsets);
    python.tls_id = module->tls_id;
    python.tls_size = module->tls_size;
    return NULL;
}
