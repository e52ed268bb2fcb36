"""Trains a small network, and keeps each step's validation loss for a plot. See docs/tasks/job-keeps-growing.md.

The losses are kept as tensors, so each keeps its autograd graph. With --fixed they are kept as numbers.
"""

import sys

import torch
from torch import nn


def train(steps: int, fixed: bool) -> None:
    model = nn.Sequential(nn.Linear(64, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    val_x, val_y = torch.rand(256, 64), torch.randint(10, (256,))
    history = []
    for _ in range(steps):
        x, y = torch.rand(32, 64), torch.randint(10, (32,))
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
        val_loss = nn.functional.cross_entropy(model(val_x), val_y)
        history.append(val_loss.item() if fixed else val_loss)
    print(f"trained for {len(history)} steps")


torch.set_num_threads(1)
train(steps=300, fixed="--fixed" in sys.argv)
