"""Reads Parquet files one at a time, sums each up with pandas, and keeps only the running totals."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 50_000
generator = np.random.default_rng(0)
stored = io.BytesIO()
pq.write_table(pa.table({"shop": [f"shop {number}" for number in generator.integers(0, 100, ROWS)],
                         "price": generator.random(ROWS), "count": generator.integers(1, 9, ROWS)}), stored)
totals = pd.Series(dtype=float)
for day in range(100):
    sales = pq.read_table(pa.BufferReader(stored.getvalue())).to_pandas()
    sales["paid"] = sales["price"] * sales["count"]
    totals = totals.add(sales.groupby("shop")["paid"].sum(), fill_value=0)
