"""Reads a data set of 60 MiB into memory, shard by shard, and then trains on it for three epochs."""

import io

import numpy as np

generator = np.random.default_rng(0)
stored = io.BytesIO()
np.save(stored, generator.random((512, 256), np.float32))


def read_shard():
    return np.load(io.BytesIO(stored.getvalue()))


shards = [read_shard() for _ in range(120)]
weights = np.zeros(256, np.float32)
for epoch in range(3):
    for shard in shards:
        for start in range(0, len(shard), 8):
            batch = shard[start:start + 8]
            errors = (batch * weights).sum(axis=1) - batch[:, 0]
            weights -= 0.001 * (batch * errors[:, None]).mean(axis=0)
