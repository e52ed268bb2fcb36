"""Each batch is joined to all the earlier ones. Every block is soon freed, and the one that replaces it is larger.

Right answer: about 45 MiB keeps growing at the marked line.
The cause is that of https://github.com/TimeCopilot/timecopilot/issues/104
"""

import numpy as np
import pandas as pd


def forecast():
    return pd.DataFrame(np.random.rand(10_000, 4), columns=["low", "median", "mean", "high"])


forecasts = forecast()
for series in range(150):
    batch = forecast()
    forecasts = pd.concat([forecasts, batch], ignore_index=True)  # /* @allocates */
