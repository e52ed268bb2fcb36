"""An extension keeps a reference too many to an int on each call. All 32 bytes of it are inside pymalloc's arenas.

Right answer: about 30 MiB of ints keeps growing at the marked line, and nothing in neighbours().
"""

import ctypes

add_reference = ctypes.pythonapi.Py_IncRef
add_reference.argtypes = [ctypes.py_object]
add_reference.restype = None


def neighbours(row):
    return sum([row + distance for distance in range(500, 510)])


def offset_of(row):
    add_reference(row + 4096)  # /* @allocates */


for row in range(1_000_000):
    neighbours(row)
    offset_of(row)
