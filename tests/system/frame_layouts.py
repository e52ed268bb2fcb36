"""Compares the snapshots' table of the offsets in threads and frames with what an interpreter's own headers say."""

import json
from pathlib import Path

import pytest
from harness import SOURCE, output_of, tool
from python_layouts import ANY, DESCRIBE, FRAME, TABLE

# What a snapshot believes, the minor versions for which it does, and the same in the terms of the headers.
OFFSETS = [
    ("PYTHON_THREAD_NEXT", ANY, "PyThreadState, next"),
    ("layout->runtime_main_interpreter - 8", ANY[:3], "_PyRuntimeState, interpreters.head"),
    ("0", ANY[:3], "PyInterpreterState, next"),
    ("frames->interpreter_threads", [10], "PyInterpreterState, tstate_head"),
    ("frames->interpreter_threads", [11, 12], "PyInterpreterState, threads.head"),
    ("PYTHON_TABLE_INTERPRETER_NEXT", ANY[3:], f"{TABLE}.interpreter_state.next"),
    ("PYTHON_TABLE_INTERPRETER_THREADS", ANY[3:], f"{TABLE}.interpreter_state.threads_head"),
    ("offsetof(struct python_stack_chunk, size)", ANY[1:], "_PyStackChunk, size"),
    ("offsetof(struct python_stack_chunk, top)", ANY[1:], "_PyStackChunk, top"),
    ("sizeof(struct python_stack_chunk)", ANY[1:], "_PyStackChunk, data"),
    ("frames->frame_function", [11], f"{FRAME}, f_func"),
    ("frames->frame_function", ANY[2:], f"{FRAME}, f_funcobj"),
    ("frames->frame_globals", ANY[1:], f"{FRAME}, f_globals"),
    ("frames->frame_names", ANY[1:], f"{FRAME}, f_locals"),
    ("frames->frame_object", ANY[1:], f"{FRAME}, frame_obj"),
    ("frames->frame_slots", ANY[1:], f"{FRAME}, localsplus"),
    ("PYTHON_FRAME_STACK_TOP", ANY[1:4], f"{FRAME}, stacktop"),
    ("PYTHON_FRAME_STACK_TOP", ANY[4:], f"{FRAME}, stackpointer"),
]
# The same for the fields of objects, which a free-threaded build has later.
FIELDS = [
    ("frames->frame_globals", [10], "PyFrameObject, f_globals"),
    ("frames->frame_names", [10], "PyFrameObject, f_locals"),
    ("frames->frame_slots", [10], "PyFrameObject, f_localsplus"),
    ("PYTHON_3_10_FRAME_BUILTINS", [10], "PyFrameObject, f_builtins"),
    ("PYTHON_3_10_FRAME_STACK", [10], "PyFrameObject, f_valuestack"),
    ("PYTHON_3_10_FRAME_STACK_DEPTH", [10], "PyFrameObject, f_stackdepth"),
    ("frames->frame_object_back", ANY, "PyFrameObject, f_back"),
    ("frames->frame_object_trace", ANY, "PyFrameObject, f_trace"),
    ("PYTHON_FRAME_OBJECT_FRAME", ANY[1:], "PyFrameObject, f_frame"),
    ("frames->frame_object_extras", [11, 12], "PyFrameObject, _f_frame_data"),
    ("frames->frame_object_extras", ANY[3:], "PyFrameObject, f_extra_locals"),
    ("frames->frame_object_data", ANY[1:], "PyFrameObject, _f_frame_data"),
    ("frames->generator_weak_list", ANY, "PyGenObject, gi_weakreflist"),
    ("frames->generator_exception_link", ANY, "PyGenObject, gi_exc_state.previous_item"),
    ("frames->generator_origin", [10], "PyCoroObject, cr_origin"),
    ("frames->generator_origin", [10], "PyAsyncGenObject, ag_finalizer"),
    ("frames->generator_origin", ANY[1:], "PyGenObject, gi_origin_or_finalizer"),
    ("frames->generator_state", ANY[1:], "PyGenObject, gi_frame_state"),
    ("frames->generator_frame", ANY[1:], "PyGenObject, gi_iframe"),
    ("frames->code_arguments", ANY, "PyCodeObject, co_argcount"),
    ("frames->code_stack_size", ANY, "PyCodeObject, co_stacksize"),
    ("frames->code_variables", ANY[1:], "PyCodeObject, co_nlocalsplus"),
    ("frames->code_free_variables", ANY[1:], "PyCodeObject, co_nfreevars"),
    ("PYTHON_CODE_VARIABLE_NAMES", ANY[1:], "PyCodeObject, co_localsplusnames"),
    ("PYTHON_CODE_QUALIFIED_NAME", ANY[1:], "PyCodeObject, co_qualname"),
    ("PYTHON_3_10_CODE_LOCAL_NAMES", [10], "PyCodeObject, co_varnames"),
    ("PYTHON_3_10_CODE_FREE_NAMES", [10], "PyCodeObject, co_freevars"),
    ("PYTHON_3_10_CODE_CELL_NAMES", [10], "PyCodeObject, co_cellvars"),
    ("PYTHON_FUNCTION_GLOBALS", ANY, "PyFunctionObject, func_globals"),
    ("PYTHON_FUNCTION_CODE", ANY, "PyFunctionObject, func_code"),
    ("PYTHON_FUNCTION_DEFAULTS", ANY, "PyFunctionObject, func_defaults"),
    ("PYTHON_FUNCTION_KEYWORD_DEFAULTS", ANY, "PyFunctionObject, func_kwdefaults"),
    ("PYTHON_FUNCTION_CLOSURE", ANY, "PyFunctionObject, func_closure"),
]
VALUES = [
    ("frames->state_running", ANY[1:], "FRAME_EXECUTING"),
    ("frames->state_cleared", ANY[1:], "FRAME_CLEARED"),
    ("frames->thread_size >= offsetof(PyThreadState, datastack_limit)", ANY[1:], "true"),
    ("PYTHON_TAG_UNCOUNTED", ANY[4:], "Py_TAG_REFCNT"),
]

CHECKER = """
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <pycore_interp.h>
#include <pycore_runtime.h>
#if PY_MINOR_VERSION >= 11
#include <pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <pycore_interpframe_structs.h>
#include <pycore_stackref.h>
#endif
#include "python/frame_layout.h"
#include "python/layout.h"
#define COMPARE(ours, theirs) if ((ours) != (theirs)) printf("%s is not %zu\\n", #ours, (size_t)(theirs));
int main(void)
{
    const struct python_layout *layout = python_layout_find(PY_MINOR_VERSION, IS_FREE_THREADED);
    const struct python_frame_layout *frames = python_frame_layout_find(PY_MINOR_VERSION);

    COMPARE(frames->minor, PY_MINOR_VERSION)
    COMPARISONS
    puts("done");
}
"""


def assert_frame_layouts_match_headers(python):
    minor, flags, headers = json.loads(output_of(python, "-c", DESCRIBE))
    headers = Path(headers)
    if not (headers / "Python.h").exists():
        pytest.skip("Python's headers are missing: apt-get install libpython3-dev")
    pairs = [(ours, f"offsetof({theirs})") for ours, minors, theirs in OFFSETS if minor in minors]
    pairs += [(f"{ours} + layout->header_extra", f"offsetof({theirs})")
              for ours, minors, theirs in FIELDS if minor in minors]
    pairs += [(ours, theirs) for ours, minors, theirs in VALUES if minor in minors]
    comparisons = "\n".join(f"COMPARE({ours}, {theirs})" for ours, theirs in pairs)
    Path("checker.c").write_text(CHECKER.replace("COMPARISONS", comparisons))
    folders = [SOURCE / "lib", headers, headers / "internal", headers / "internal/mimalloc"]
    output_of(tool("gcc", "gcc"), "-w", "-D_GNU_SOURCE", f"-DIS_FREE_THREADED={int('t' in flags)}",
              *(f"-I{folder}" for folder in folders), "checker.c", SOURCE / "lib/python/layout.c",
              SOURCE / "lib/python/frame_layout.c", "-o", "checker")
    assert output_of("./checker") == "done\n"
