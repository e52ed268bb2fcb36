"""Convolves inputs of ever new shapes, for each of which oneDNN caches primitives. Prints its RSS in bytes."""

import os
import sys

import torch

torch.set_num_threads(1)
layer = torch.nn.Conv2d(16, 16, 3).eval()
with torch.no_grad():
    for shape in range(int(sys.argv[1])):
        layer(torch.rand(2, 16, 20 + shape % 20, 20 + shape // 20))
with open("/proc/self/statm") as statm:
    print(int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE"))
