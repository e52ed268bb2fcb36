"""Decodes a shard of images, keeps a thumbnail of each, and trains on those. See docs/tasks/rss-is-high.md.

The images are freed, but the thumbnails lie between them in the heap. With --fixed it calls malloc_trim afterwards.
"""

import ctypes
import sys

import torch
from torch import Tensor, nn


def load_thumbnails(count: int) -> list[Tensor]:
    images, thumbnails = [], []
    for _ in range(count):
        images.append(torch.rand(3, 96, 96))
        thumbnails.append(nn.functional.avg_pool2d(images[-1], 8))
    print(f"mean brightness {sum(float(image.mean()) for image in images) / count:.2f}")
    return thumbnails


torch.set_num_threads(1)
model = nn.Sequential(nn.Flatten(), nn.Linear(3 * 12 * 12, 256), nn.ReLU(), nn.Linear(256, 10))
dataset = load_thumbnails(3000)
if "--fixed" in sys.argv:
    ctypes.CDLL(None).malloc_trim(0)
for step in range(4000):
    start = step * 32 % (len(dataset) - 32)
    model(torch.stack(dataset[start:start + 32])).square().mean().backward()
