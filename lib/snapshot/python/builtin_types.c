#include "snapshot/python/builtin_types.h"

#define FUNCTION                                                                                               \
    "__globals__ __builtins__ __name__ __qualname__ __code__ __defaults__ __kwdefaults__ __closure__ __doc__ " \
    "__dict__ - __module__ __annotations__"
#define CODE "- co_consts co_names co_exceptiontable - - - - - - + + co_filename co_name co_qualname co_linetable -"
#define DESCRIPTOR "__objclass__ __name__ __qualname__"
#define FUTURE "_loop + + _callbacks _exception + _result _source_traceback _cancel_message"
#define TASK "_fut_waiter _coro + +"
#define BUFFERED "raw - - - - = - - - - - ="
#define EIGHT "+ + + + + + + + "

/* A type whose references are all in tp_members, such as slice or functools.partial, needs no entry. */
// clang-format off
static const struct builtin_type builtin_types[] = {
    {"int", PYTHON_INTEGER, .fields = ""},
    {"float", PYTHON_NUMBER, .fields = ""},
    {"complex", PYTHON_NUMBER, .fields = ""},
    {"str", PYTHON_STRING, .fields = ""},
    {"bytes", PYTHON_BYTES, .fields = ""},
    {"bytearray", PYTHON_BYTEARRAY, .fields = ""},
    {"array.array", PYTHON_ARRAY, .fields = ""},
    {"numpy.ndarray", PYTHON_NUMPY_ARRAY, .fields = "- - - - base dtype - - ?"},
    {"memoryview", .fields = "- +"},
    {"managedbuffer", .fields = "- - ~ obj"},
    {"_io.BytesIO", .fields = "+"},
    {"_io.BufferedReader", .fields = BUFFERED},
    {"_io.BufferedWriter", .fields = BUFFERED},
    {"_io.BufferedRandom", .fields = BUFFERED},
    {"_thread.lock", PYTHON_OTHER, "=", 10, 12},
    {"_thread.RLock", PYTHON_OTHER, "=", 10, 13},
    {"datetime.date", .fields = ""},
    {"datetime.timedelta", .fields = ""},
    {"range", .fields = "start stop step +"},
    {"range_iterator", .fields = ""},

    {"tuple", PYTHON_TUPLE, .fields = ""},
    {"list", PYTHON_LIST, .fields = ""},
    {"dict", PYTHON_DICT, .fields = ""},
    {"frozendict", PYTHON_DICT, .fields = ""},
    {"collections.OrderedDict", PYTHON_ORDERED_DICT, .fields = ""},
    {"set", PYTHON_SET, .fields = ""},
    {"frozenset", PYTHON_SET, .fields = ""},
    {"collections.deque", PYTHON_DEQUE, .fields = ""},
    {"_queue.SimpleQueue", PYTHON_OTHER, "= - +", 10, 12},
    {"mappingproxy", .fields = "+"},
    {"dict_keys", .fields = "+"},
    {"dict_values", .fields = "+"},
    {"dict_items", .fields = "+"},

    {"list_iterator", .fields = "- +"},
    {"list_reverseiterator", .fields = "- +"},
    {"tuple_iterator", .fields = "- +"},
    {"str_iterator", .fields = "- +"},
    {"str_ascii_iterator", .fields = "- +"},
    {"bytes_iterator", .fields = "- +"},
    {"iterator", .fields = "- +"},
    {"reversed", .fields = "- +"},
    {"set_iterator", .fields = "+"},
    {"dict_keyiterator", .fields = "+ - - +"},
    {"dict_valueiterator", .fields = "+ - - +"},
    {"dict_itemiterator", .fields = "+ - - +"},
    {"callable_iterator", .fields = "+ +"},
    {"enumerate", .fields = "- + + +"},
    {"zip", .fields = "- + +"},
    {"map", .fields = "+ +"},
    {"filter", .fields = "+ +"},

    {"type", PYTHON_TYPE, .fields = ""},
    {"module", PYTHON_MODULE, "__dict__ ? ? - +", 10, 14},
    {"module", PYTHON_MODULE, "__dict__ ? - + - - - - - ?", 15, 0},
    {"function", PYTHON_FUNCTION, FUNCTION, 10, 11},
    {"function", PYTHON_FUNCTION, FUNCTION " __type_params__", 12, 13},
    {"function", PYTHON_FUNCTION, FUNCTION " __annotate__ __type_params__", 14, 0},
    {"code", PYTHON_CODE, "- - - - co_code co_consts co_names + + + ? co_filename co_name co_linetable - - ? ? ~", 10, 10},
    {"code", PYTHON_CODE, CODE " co_code ? - ?", 11, 11},
    {"code", PYTHON_CODE, CODE " ? - ? - ?", 12, 12},
    {"code", PYTHON_CODE, CODE " ? ? - ? - ?", 13, 13},
    {"code", PYTHON_CODE, CODE " ? ? - ? - - ? ?", 14, 0},
    {"cell", PYTHON_CELL, .fields = "cell_contents"},
    {"method", PYTHON_METHOD, .fields = "__func__ __self__"},
    {"builtin_function_or_method", .fields = "? __self__ __module__"},
    {"builtin_method", .fields = "? __self__ __module__ - - +"},
    {"method-wrapper", .fields = "+ __self__"},
    {"property", .fields = "fget fset fdel __doc__ +"},
    {"method_descriptor", .fields = DESCRIPTOR " ?"},
    {"classmethod_descriptor", .fields = DESCRIPTOR " ?"},
    {"getset_descriptor", .fields = DESCRIPTOR " ?"},
    {"member_descriptor", .fields = DESCRIPTOR},
    {"wrapper_descriptor", .fields = DESCRIPTOR},
    {"_abc._abc_data", .fields = "+ + +"},

    {"BaseException", PYTHON_EXCEPTION, "__dict__ args __traceback__ __context__ __cause__", 10, 10},
    {"BaseException", PYTHON_EXCEPTION, "__dict__ args + __traceback__ __context__ __cause__", 11, 0},
    {"traceback", PYTHON_TRACEBACK, .fields = "tb_next tb_frame"},
    {"frame", PYTHON_FRAME, .fields = ""},
    {"generator", PYTHON_GENERATOR, .fields = ""},
    {"coroutine", PYTHON_GENERATOR, .fields = ""},
    {"async_generator", PYTHON_GENERATOR, .fields = ""},
    {"coroutine_wrapper", .fields = "+"},
    {"async_generator_asend", .fields = "+ +"},
    {"async_generator_athrow", .fields = "+ +"},
    {"_asyncio.FutureIter", .fields = "+"},
    {"_asyncio.Future", PYTHON_OTHER, FUTURE " - - - - + + +", 10, 10},
    {"_asyncio.Future", PYTHON_OTHER, FUTURE " - - - - +", 11, 12},
    {"_asyncio.Future", PYTHON_OTHER, FUTURE " +", 13, 13},
    {"_asyncio.Future", PYTHON_OTHER, FUTURE " + _asyncio_awaited_by", 14, 0},
    {"_asyncio.Task", PYTHON_OTHER, FUTURE " - - - - + + + - " TASK, 10, 10},
    {"_asyncio.Task", PYTHON_OTHER, FUTURE " - - - - + " TASK, 11, 12},
    {"_asyncio.Task", PYTHON_OTHER, FUTURE " + - - " TASK, 13, 13},
    {"_asyncio.Task", PYTHON_OTHER, FUTURE " + _asyncio_awaited_by - - " TASK, 14, 0},

    {"functools._lru_cache_wrapper", PYTHON_LRU_CACHE, .fields = "- - - - - - - + - __wrapped__ - - + + +"},
    {"functools._lru_list_elem", PYTHON_LRU_LINK, .fields = "- - - + +"},
    {"weakref", PYTHON_OTHER, "- __callback__", 10, 10},
    {"weakproxy", PYTHON_OTHER, "- +", 10, 10},
    {"weakcallableproxy", PYTHON_OTHER, "- +", 10, 10},
    {"weakref.ReferenceType", .fields = "- __callback__"},
    {"weakref.ProxyType", .fields = "- +"},
    {"weakref.CallableProxyType", .fields = "- +"},
    {"_contextvars.Context", .fields = "+ +"},
    {"_contextvars.ContextVar", .fields = "name +"},
    {"_contextvars.Token", .fields = "+ var old_value"},
    {"hamt", .fields = "+"},
    {"hamt_array_node", .fields = EIGHT EIGHT EIGHT EIGHT},
    {"hamt_bitmap_node", PYTHON_HAMT_NODE, .fields = ""},
    {"hamt_collision_node", PYTHON_HAMT_NODE, .fields = ""},
};
// clang-format on

const struct builtin_type *builtin_type_find(const char *name, unsigned minor)
{
    for (const struct builtin_type *type = builtin_types; type < builtin_types + ARRAY_LENGTH(builtin_types); type++)
        if (minor >= type->first_minor && (!type->last_minor || minor <= type->last_minor) &&
            strcmp(type->name, name) == 0)
            return type;
    return NULL;
}
