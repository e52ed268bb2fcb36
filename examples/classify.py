"""Classifies made-up images. See docs/tasks/which-library.md.

NumPy prepares each batch, in float64 by accident, and PyTorch runs the network.
"""

import numpy as np
import torch
from torch import Tensor, nn


def load_batch(generator: np.random.Generator) -> Tensor:
    pixels = generator.integers(256, size=(16, 3, 64, 64), dtype=np.uint8)
    scaled = (pixels / 255 - 0.45) / 0.22
    return torch.from_numpy(scaled).float()


def evaluate() -> None:
    model = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 32, 3), nn.ReLU(),
                          nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10))
    generator = np.random.default_rng(0)
    with torch.no_grad():
        for _ in range(100):
            batch = load_batch(generator)
            model(batch)


torch.set_num_threads(1)
evaluate()
