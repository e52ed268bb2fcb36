"""Each call leaks one int, as an extension that forgets a Py_DECREF does."""

import ctypes
import sys

make_int = ctypes.pythonapi.PyLong_FromLong
make_int.restype = ctypes.c_void_p  # so ctypes never takes the reference over


def mark(name):
    getattr(ctypes.CDLL(None), "memtrack_mark", len)(name.encode())


def call(number):
    make_int(100000 + number)  # /* @leak */


if "--wait" in sys.argv:
    print("waiting", flush=True)
    sys.stdin.read(1)
call(0)
mark("before")
for number in range(1000):
    call(number)
mark("after")
call(0)
print("done")
