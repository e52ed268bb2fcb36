"""A C function returns a string for its caller to free. With c_char_p, ctypes copies it and forgets the pointer.

Right answer: 57 MiB is lost, from the marked line.
The cause is that of https://github.com/krypton-byte/neonize/pull/186
"""

import ctypes
import time

duplicate = ctypes.CDLL(None).strdup
duplicate.argtypes = [ctypes.c_char_p]
duplicate.restype = ctypes.c_char_p
DOCUMENT = b"word " * 4000


def translate(text):
    return duplicate(text).decode()  # /* @allocates */


for request in range(3000):
    translate(DOCUMENT)
    if request % 5 == 0:
        time.sleep(0.0015)
