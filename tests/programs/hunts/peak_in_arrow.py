"""Memory is at its highest inside Arrow's own allocator. malloc has a lower peak, later.

Right answer: `peak` leads with 122 MiB of Arrow's, from the marked line.
"""

import time

import numpy as np
import pyarrow as pa

prices = pa.table({name: np.arange(100_000.0) for name in ("open", "high", "low", "close")})
positions = pa.array(np.arange(4_000_000, dtype=np.int32) % len(prices))
resampled = prices.take(positions)  # /* @allocates */
time.sleep(0.3)
del resampled
pa.default_memory_pool().release_unused()
weights = np.ones(4_000_000)
time.sleep(0.3)
