"""After some small batches, one asks for far more than the limit on the address space allows, and the job dies.

Right answer: a request for 16 GiB failed at the marked line.
"""

import resource
from pathlib import Path

import torch


def attention(length):
    return torch.zeros(length, length)  # /* @allocates */


mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + (4 << 30), resource.getrlimit(resource.RLIMIT_AS)[1]))
for length in [128] * 50 + [65536]:
    attention(length)
