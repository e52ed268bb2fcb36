/* The merge with Python's frames needs the stack pointers of native frames, which plain libunwind is slow to give. */
#include "tracer/python.h"

#include "tracer/modules/module_headers.h"
#include "tracer/record/record.h"
#include "tracer/system/symbols.h"

_Atomic bool python_is_running;

void python_notice(const struct module *module)
{
    if (session.python != WIRE_PYTHON_OFF && symbols_find(module->link_map, PYTHON_EVALUATOR))
        record_problem(WIRE_PROBLEM_PYTHON, 0, 0, "only an x86-64 build of memtrack with the fast unwinder reads them");
}

void python_forget(struct range range UNUSED, bool still_there UNUSED)
{
}

uint8_t python_pool_of_mapping(uintptr_t caller UNUSED, size_t size UNUSED, int flags UNUSED)
{
    return 0;
}

void python_before_unmapping(void)
{
}

bool python_is_collecting_slowly(const struct call *call UNUSED)
{
    return false;
}
