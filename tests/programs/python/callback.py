"""Python calls C, which calls Python, which allocates."""

import ctypes

libc = ctypes.CDLL(None)


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(left, right):
    inner()
    return 0


def inner():
    libc.malloc(700001)


def outer():
    libc.lfind(b"a", b"b", ctypes.byref(ctypes.c_size_t(1)), 1, compare)


outer()
