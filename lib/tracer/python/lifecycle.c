/* Follows the interpreter from its loading to its unloading: finds it, hooks it once it has started, and unhooks it. */
#include "tracer/python.h"
#include "tracer/python/interpreter.h"
#include "tracer/python/objects.h"
#include "tracer/python/thread_state.h"
#include "tracer/record/record.h"
#include "tracer/system/lock.h"
#include "tracer/system/symbols.h"

typedef void deallocator(void *object);

/* The lock guards these two. */
static bool is_hooked;
static deallocator *free_code;

void python_notice(const struct module *module)
{
    if (session.python == WIRE_PYTHON_OFF || !symbols_find(module->link_map, PYTHON_EVALUATOR))
        return;
    const char *obstacle = python_describe(module);
    if (obstacle) {
        record_problem(WIRE_PROBLEM_PYTHON, 0, module->description.start, obstacle);
        return;
    }
    python_threads_forget();
    python_objects_notice(module);
    python.found = true;
    if (*python.main)
        python_started();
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

void python_started(void)
{
    HOLD_LOCK;
    if (python.found && !is_hooked) {
        is_hooked = true;
        if (*code_deallocator() != note_freed_code)
            free_code = *code_deallocator();
        *code_deallocator() = note_freed_code;
        python_objects_hook();
    }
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
    static _Atomic uintptr_t waited_for; /* one wait is enough for each shutdown */

    if (python.found && atomic_exchange(&waited_for, *python.finalizing) != *python.finalizing)
        threads_let_finish();
}
