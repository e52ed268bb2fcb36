"""The first rows of each Parquet file are kept as a preview. A slice is a view, so all of the file's buffers stay.

Right answer: about 90 MiB of Arrow's keeps growing, from the line that reads the file.
"""

import io
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

stored = io.BytesIO()
pq.write_table(pa.table({"x": np.random.rand(60_000), "y": np.random.rand(60_000)}), stored)
previews = {}
for day in range(100):
    points = pq.read_table(pa.BufferReader(stored.getvalue()))  # /* @allocates */
    previews[day] = points.slice(0, 5)
    time.sleep(0.008)
