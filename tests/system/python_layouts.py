"""Compares the table of CPython's offsets with what an interpreter's own headers say."""

import json
from pathlib import Path

import pytest
from harness import SOURCE, output_of, tool

FRAME, TABLE = "_PyInterpreterFrame", "_PyRuntimeState, debug_offsets"
ANY = range(10, 100)

# What the tracer believes, the minor versions for which it does, and the same in the terms of the headers.
OFFSETS = [
    ("PYTHON_OBJECT_TYPE + layout->header_extra", ANY, "PyObject, ob_type"),
    ("PYTHON_OBJECT_SIZE + layout->header_extra", ANY, "PyVarObject, ob_size"),
    ("PYTHON_BYTES_DATA + layout->header_extra", ANY, "PyBytesObject, ob_sval"),
    ("PYTHON_STRING_STATE + layout->header_extra", ANY, "PyASCIIObject, state"),
    ("PYTHON_TYPE_BASIC_SIZE + layout->header_extra", ANY, "PyTypeObject, tp_basicsize"),
    ("PYTHON_TYPE_DEALLOCATOR + layout->header_extra", ANY, "PyTypeObject, tp_dealloc"),
    ("PYTHON_THREAD_INTERPRETER", ANY, "PyThreadState, interp"),
    ("layout->runtime_finalizing", ANY[:3], "_PyRuntimeState, _finalizing"),
    ("layout->runtime_main_interpreter", ANY[:3], "_PyRuntimeState, interpreters.main"),
    ("layout->interpreter_collecting", ANY[:3], "PyInterpreterState, gc.collecting"),
    ("layout->runtime_gil_holder", [10, 11], "_PyRuntimeState, ceval.gil.last_holder"),
    ("layout->interpreter_gil_holder", [12], "PyInterpreterState, _gil.last_holder"),
    ("layout->table_collector", ANY[3:], f"{TABLE}.interpreter_state.gc"),
    ("layout->table_collecting", ANY[3:], f"{TABLE}.gc.collecting"),
    ("layout->table_gil_holder", ANY[3:], f"{TABLE}.interpreter_state.gil_runtime_state_holder"),
    ("offsetof(struct _gil_runtime_state, last_holder) + 16", ANY, "struct _gil_runtime_state, switch_number"),
    ("layout->thread_id", ANY, "PyThreadState, thread_id"),
    ("layout->thread_frame", [10], "PyThreadState, frame"),
    ("layout->thread_frame", ANY[3:], "PyThreadState, current_frame"),
    ("layout->thread_c_frame", ANY[:3], "PyThreadState, cframe"),
    ("layout->c_frame_frame", [11, 12], "_PyCFrame, current_frame"),
    ("layout->c_frame_previous", [10], "CFrame, previous"),
    ("layout->c_frame_previous", [11], "_PyCFrame, previous"),
    ("layout->frame_previous", [10], "PyFrameObject, f_back"),
    ("layout->frame_previous", ANY[1:], f"{FRAME}, previous"),
    ("layout->frame_code", [10], "PyFrameObject, f_code"),
    ("layout->frame_code", [11, 12], f"{FRAME}, f_code"),
    ("layout->frame_code", ANY[3:], f"{FRAME}, f_executable"),
    ("layout->frame_position", [10], "PyFrameObject, f_lasti"),
    ("layout->frame_position", [11, 12], f"{FRAME}, prev_instr"),
    ("layout->frame_position", ANY[3:], f"{FRAME}, instr_ptr"),
    ("layout->frame_is_entry", [11], f"{FRAME}, is_entry"),
    ("layout->frame_owner", ANY[1:], f"{FRAME}, owner"),
    ("layout->code_size", ANY[1:], "PyCodeObject, co_code_adaptive"),
    ("layout->code_file", ANY, "PyCodeObject, co_filename"),
    ("layout->code_name", ANY, "PyCodeObject, co_name"),
    ("layout->code_lines", ANY, "PyCodeObject, co_linetable"),
    ("layout->code_first_line", ANY, "PyCodeObject, co_firstlineno"),
    ("layout->code_first_traceable", ANY[1:], "PyCodeObject, _co_firsttraceable"),
    ("layout->code_executors", ANY[3:], "PyCodeObject, co_executors"),
    ("layout->tuple_items", ANY, "PyTupleObject, ob_item"),
    ("layout->heap_type_name", ANY, "PyHeapTypeObject, ht_name"),
    ("layout->heap_type_name + PYTHON_HEAP_SLOTS", ANY, "PyHeapTypeObject, ht_slots"),
    ("layout->heap_type_name + PYTHON_HEAP_QUALNAME", ANY, "PyHeapTypeObject, ht_qualname"),
    ("layout->heap_type_name + PYTHON_HEAP_KEYS", ANY, "PyHeapTypeObject, ht_cached_keys"),
    ("layout->heap_type_name + PYTHON_HEAP_MODULE", ANY, "PyHeapTypeObject, ht_module"),
]
# The fields of enum python_field that only snapshots read.
OBJECT_FIELDS = {
    "PyTypeObject": {"TYPE_NAME": "tp_name", "TYPE_ITEM_SIZE": "tp_itemsize", "TYPE_FLAGS": "tp_flags",
                     "TYPE_WEAK_LIST_OFFSET": "tp_weaklistoffset", "TYPE_MEMBERS": "tp_members", "TYPE_BASE": "tp_base",
                     "TYPE_DICT": "tp_dict", "TYPE_DICT_OFFSET": "tp_dictoffset", "TYPE_BASES": "tp_bases",
                     "TYPE_MRO": "tp_mro", "TYPE_SUBCLASSES": "tp_subclasses", "TYPE_DOC": "tp_doc"},
    "PyListObject": {"LIST_ITEMS": "ob_item", "LIST_CAPACITY": "allocated"},
    "PyDictObject": {"DICT_KEYS": "ma_keys", "DICT_VALUES": "ma_values"},
    "PySetObject": {"SET_MASK": "mask", "SET_TABLE": "table", "SET_SMALL_TABLE": "smalltable"},
    "PyByteArrayObject": {"BYTEARRAY_CAPACITY": "ob_alloc", "BYTEARRAY_DATA": "ob_bytes"},
}
OFFSETS += [(f"PYTHON_{ours} + layout->header_extra", ANY, f"{struct}, {theirs}")
            for struct, fields in OBJECT_FIELDS.items() for ours, theirs in fields.items()]
FREE_THREADED_OFFSETS = [
    ("layout->frame_copy", ANY[4:], f"{FRAME}, tlbc_index"),
    ("layout->code_copies", ANY[4:], "PyCodeObject, co_tlbc"),
    ("PYTHON_COPIES_DATA", ANY[4:], "_PyCodeArray, entries"),
]

DESCRIBE = """if True:
    import json, sys, sysconfig
    print(json.dumps([sys.version_info.minor, sys.abiflags, sysconfig.get_path("include")]))
    """

CHECKER = """
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <pycore_interp.h>
#include <pycore_runtime.h>
#include <pycore_object.h>
#if PY_MINOR_VERSION >= 14
#include <pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <pycore_frame.h>
#endif
#include "python/layout.h"
#define COMPARE(ours, theirs) if ((ours) != (theirs)) printf("%s is not %zu\\n", #ours, (size_t)(theirs));
int main(void)
{
    const struct python_layout *layout = python_layout_find(PY_MINOR_VERSION, IS_FREE_THREADED);
    PyASCIIObject string = {.state = {.kind = 1, .compact = 1, .ascii = 1}};

    COMPARE(0x64 << layout->string_flags_shift, python_int((uintptr_t)&string.state, 0))
    COMPARE(layout->ascii_data, sizeof(PyASCIIObject))
    COMPARE(layout->compact_data, sizeof(PyCompactUnicodeObject))
    COMPARE(PYTHON_IS_HEAP_TYPE, Py_TPFLAGS_HEAPTYPE)
    COMPARE(PYTHON_IS_READY, Py_TPFLAGS_READY)
    COMPARE(PYTHON_HAS_GC, Py_TPFLAGS_HAVE_GC)
    COMPARE(PYTHON_IS_METATYPE, Py_TPFLAGS_TYPE_SUBCLASS)
#if PY_MINOR_VERSION >= 13
    COMPARE(PYTHON_HAS_INLINE_VALUES, Py_TPFLAGS_INLINE_VALUES)
    COMPARE(PYTHON_HAS_MANAGED_DICT | PYTHON_HAS_MANAGED_WEAK_LIST, Py_TPFLAGS_PREHEADER)
    COMPARE(layout->managed_dict, -MANAGED_DICT_OFFSET)
#endif
    COMPARISONS
    puts("done");
}
"""


def compare_with(headers, minor, is_free_threaded):
    offsets = OFFSETS + (FREE_THREADED_OFFSETS if is_free_threaded else [])
    comparisons = [f"COMPARE({ours}, offsetof({theirs}))" for ours, minors, theirs in offsets if minor in minors]
    Path("checker.c").write_text(CHECKER.replace("COMPARISONS", "\n".join(comparisons)))
    defines = ["-DIS_FREE_THREADED=1", "-DPy_GIL_DISABLED=1"] if is_free_threaded else ["-DIS_FREE_THREADED=0"]
    folders = [SOURCE / "lib", headers, headers / "internal", headers / "internal/mimalloc"]
    output_of(tool("gcc", "gcc"), "-w", "-D_GNU_SOURCE", *defines, *(f"-I{folder}" for folder in folders),
              "checker.c", SOURCE / "lib/python/layout.c", "-o", "checker")
    assert output_of("./checker") == "done\n"


def assert_layouts_match_headers(python):
    """The headers of either build of a version describe its free-threaded one."""
    minor, flags, headers = json.loads(output_of(python, "-c", DESCRIBE))
    if not Path(headers, "Python.h").exists():
        pytest.skip("Python's headers are missing: apt-get install libpython3-dev")
    if "t" not in flags:
        compare_with(Path(headers), minor, is_free_threaded=False)
    if minor >= 13:
        compare_with(Path(headers), minor, is_free_threaded=True)
