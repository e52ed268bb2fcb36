import ctypes
import sys


def recurse(depth):
    return recurse(depth - 1) if depth else ctypes.CDLL(None).malloc(700001)


sys.setrecursionlimit(5000)
recurse(3000)
