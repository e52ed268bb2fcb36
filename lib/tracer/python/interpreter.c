#include "tracer/python/interpreter.h"

#include <string.h>

#include "tracer/python.h"
#include "tracer/python/objects.h"
#include "tracer/python/thread_state.h"
#include "tracer/record/record.h"
#include "tracer/system/lock.h"
#include "tracer/system/symbols.h"

enum { FIRST_MINOR = 10, MINOR_SHIFT = 16, MAJOR_SHIFT = 24, MAJOR = 3 };

typedef void deallocator(void *object);

struct python_interpreter python;

/* Under the lock. */
static bool is_hooked;
static deallocator *free_code;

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

    if (version)
        return python_word(version, 0) >> MAJOR_SHIFT == MAJOR ? (uint8_t)(python_word(version, 0) >> MINOR_SHIFT)
                                                               : UINT8_MAX;
    return symbols_find(library, "Py_NewRef") ? FIRST_MINOR : 0;
}

/* `usual` is the version's layout with a GIL. Returns NULL if the table that the version should have is not there. */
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

/* Returns NULL, or why the interpreter cannot be read. */
static const char *describe(const struct module *module)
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
    /* Where the header of every object has yet another size, this field is somewhere else. */
    if (!layout || python_word(code_type, PYTHON_TYPE_BASIC_SIZE + layout->header_extra) != layout->code_size)
        return "the interpreter is an unusual build";
    python.layout = *layout;
    python.link_map = module->link_map;
    python.code_type = code_type;
    python.finalizing =
        (const void *)(runtime + (layout->runtime_finalizing ? layout->runtime_finalizing : offsets->finalizing));
    python.main =
        (const void *)(runtime + (layout->runtime_finalizing ? layout->runtime_main_interpreter
                                                             : offsets->first_interpreter + sizeof(uintptr_t)));
    python.runtime = runtime;
    /* In 3.10 the main interpreter is a block of malloc. */
    python.is_permanent = module->link_map == _r_debug.r_map && minor > FIRST_MINOR;
    locate_collector(layout, offsets);
    python.tls_id = module->tls_id;
    python.tls_size = module->tls_size;
    return NULL;
}

void python_notice(const struct module *module)
{
    if (session.python == WIRE_PYTHON_OFF || !symbols_find(module->link_map, PYTHON_EVALUATOR))
        return;
    const char *obstacle = describe(module);
    if (obstacle) {
        record_problem(WIRE_PROBLEM_PYTHON, 0, module->description.start, obstacle);
        return;
    }
    python_threads_forget();
    python_objects_notice(module);
    python.found = true;
    if (*python.main)
        python_hook();
}

static void note_freed_code(void *code)
{
    ++*python_code_epoch((uintptr_t)code);
    python.codes_freed++;
    free_code(code);
}

static _Atomic(deallocator *) *code_deallocator(void)
{
    return (_Atomic(deallocator *) *)(python.code_type + python_offset(PYTHON_TYPE_DEALLOCATOR));
}

void python_hook(void)
{
    lock_take();
    if (python.found && !is_hooked) {
        is_hooked = true;
        if (*code_deallocator() != note_freed_code)
            free_code = *code_deallocator();
        *code_deallocator() = note_freed_code;
        python_objects_hook();
    }
    lock_release();
}

void python_forget(struct range range, bool still_there)
{
    if (!python.found || !range_contains(range, (uintptr_t)python.link_map->l_ld))
        return;
    python.found = false;
    python_is_running = false;
    if (is_hooked && still_there && *code_deallocator() == note_freed_code)
        *code_deallocator() = free_code;
    python_objects_unhook(still_there);
    is_hooked = false;
}

void python_before_unmapping(void)
{
    static _Atomic uintptr_t waited_for;

    if (python.found && atomic_exchange(&waited_for, *python.finalizing) != *python.finalizing)
        threads_let_finish();
}
