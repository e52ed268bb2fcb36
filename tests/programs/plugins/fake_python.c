/* Exports what makes a module a Python interpreter, but is none. */
#include "../scenario.h"

#ifndef PYTHON_VERSION
#define PYTHON_VERSION 0x030c00f0
#endif

const unsigned long Py_Version = PYTHON_VERSION;
char PyCode_Type[512];
char _PyRuntime[4096];

void _PyEval_EvalFrameDefault(void);

void _PyEval_EvalFrameDefault(void)
{
    LEAK(LEAKS, 24); /* @leak */
}

void plugin_run(void)
{
    _PyEval_EvalFrameDefault();
}
