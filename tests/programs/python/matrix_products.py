"""Multiplies large matrices with MKL, goes on to lighter work, and prints its RSS in bytes.

With the argument "free", it calls mkl_free_buffers in between.
"""

import ctypes
import os
import sys
import time

import torch

torch.set_num_threads(8)
matrices = [torch.rand(2000, 2000, dtype=kind) for kind in (torch.float32, torch.float64)]
products = [matrix @ matrix for matrix in matrices]
if "free" in sys.argv:
    ctypes.CDLL(torch._C.__file__).MKL_Free_Buffers()
for _ in range(100):
    for _ in range(200):
        torch.rand(100).sum()
    time.sleep(0.01)
with open("/proc/self/statm") as statm:
    print(int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE"))
