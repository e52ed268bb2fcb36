"""A PyTorch process that carries out each line of its input, and answers with one line."""

from __future__ import annotations

import select
import sys
import time

import torch
from resnet18 import resnet18

torch.set_num_threads(1)
torch.manual_seed(0)
model = resnet18().eval()
image = torch.rand(1, 3, 224, 224)
small = torch.rand(16)


def infer() -> float:
    return sum(model(image).double().abs().sum().item() for _ in range(10))


def small_tensors() -> float:
    return sum((small + small).sum().item() for _ in range(100000))


def watch() -> float:
    """Works in steps of microseconds until the next line comes. Returns the seconds that the longest took."""
    print("watching", flush=True)
    longest = 0.0
    last = time.perf_counter()
    while not select.select([sys.stdin], [], [], 0)[0]:
        torch.add(small, small)
        now = time.perf_counter()
        longest = max(longest, now - last)
        last = now
    sys.stdin.readline()
    return longest


with torch.no_grad():
    model(image)
    print("ready", flush=True)
    for line in sys.stdin:
        print({"infer": infer, "small": small_tensors, "watch": watch}[line.strip()](), flush=True)
