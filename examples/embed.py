"""Embeds documents, and finds each one's nearest neighbour. See docs/tasks/killed-for-memory.md.

It compares all pairs at once, which takes 1.5 GiB. With --fixed it compares 1,000 documents at a time with the rest.
"""

import sys

import torch
from torch import Tensor, nn


def embed(count: int) -> Tensor:
    encoder = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 64))
    batches = [encoder(torch.rand(100, 256)) for _ in range(count // 100)]
    return nn.functional.normalize(torch.cat(batches))


def nearest(queries: Tensor, vectors: Tensor) -> Tensor:
    scores = queries @ vectors.T
    return scores.topk(2).indices[:, 1]


torch.set_num_threads(1)
with torch.no_grad():
    documents = embed(20_000)
    pieces = documents.split(1000) if "--fixed" in sys.argv else [documents]
    neighbours = torch.cat([nearest(piece, documents) for piece in pieces])
print(f"found {len(neighbours)} neighbours")
