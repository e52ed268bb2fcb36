"""Multiplies large matrices with MKL, goes on to lighter work, and prints its RSS in bytes.

With the argument "free", it calls mkl_free_buffers in between.
"""

import ctypes
import sys

import torch
from pacing import work_until_told

torch.set_num_threads(8)
matrices = [torch.rand(2000, 2000, dtype=kind) for kind in (torch.float32, torch.float64)]
products = [matrix @ matrix for matrix in matrices]
if "free" in sys.argv:
    ctypes.CDLL(torch._C.__file__).MKL_Free_Buffers()
work_until_told(lambda: torch.rand(100).sum())
